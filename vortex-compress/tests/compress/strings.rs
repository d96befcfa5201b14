//! Which strings go into zstd frames, and reading any rows of those.

use rand::prelude::*;
use vortex_array::encodings::VarBin;
use vortex_array::{Array, Context, DType, ErrorKind, Kind, Rows, Strings};
use vortex_buffer::BufferMut;
use vortex_compress::Compressor;

use crate::{through_bytes, values_of};

fn text(rows: impl Iterator<Item = String>) -> Array {
    let mut bytes = Vec::new();
    let mut offsets = vec![0u32];
    for row in rows {
        bytes.extend(row.bytes());
        offsets.push(bytes.len() as u32);
    }
    let dtype = DType::new(Kind::Utf8, false);
    VarBin::of(dtype, bytes.into(), Array::from_values(offsets)).unwrap()
}

/// Lines that share a long id with their neighbours and with no others, and a short one now and then.
fn log_lines(rng: &mut StdRng, len: usize) -> Array {
    let mut request = 0u128;
    text((0..len).map(|row| {
        if row % 20 == 0 {
            request = rng.random();
        }
        match row % 7 {
            0 => format!("é{row}"),
            _ => format!(
                "request {request:032x} of café {request} is at step {}",
                row % 20
            ),
        }
    }))
}

fn compressed(array: &Array) -> Array {
    let compressed = Compressor::default().compress(array, &mut Context::default());
    through_bytes(&compressed.unwrap())
}

#[test]
fn zstd_is_picked_only_where_it_is_much_smaller_than_tokens() {
    let mut rng = StdRng::seed_from_u64(1);
    let encoding_of = |array: Array| compressed(&array).encoding().id();
    assert_eq!(encoding_of(log_lines(&mut rng, 8000)), "vortex.zstd");
    assert_ne!(encoding_of(log_lines(&mut rng, 100)), "vortex.zstd");
    let ids = text((0..20_000).map(|row| format!("key {row}")));
    assert_ne!(encoding_of(ids), "vortex.zstd");

    let words: Vec<_> = (0..200)
        .map(|_| format!("{:x} ", rng.random::<u32>()))
        .collect();
    let sentence = |_| {
        (0..6)
            .map(|_| &words.choose(&mut rng).unwrap()[..])
            .collect()
    };
    assert_eq!(encoding_of(text((0..8000).map(sentence))), "vortex.onpair");
}

#[test]
fn any_rows_of_the_frames_are_read() {
    let mut rng = StdRng::seed_from_u64(2);
    let len = 9000;
    let plain = log_lines(&mut rng, len);
    let expected = values_of(&plain);
    let frames = compressed(&plain);
    assert_eq!(frames.encoding().id(), "vortex.zstd");
    assert_eq!(values_of(&frames), expected);

    for round in 0..40 {
        let start = rng.random_range(0..len);
        let span = start..rng.random_range(start..=len);
        let one_in = [1, 2, 10, 2000][round % 4];
        let rows: Vec<_> = span.filter(|_| rng.random_ratio(1, one_in)).collect();
        let picked = frames
            .select(&Rows::from_sorted(rows.clone()).unwrap())
            .unwrap();
        assert!(
            values_of(&picked)
                .iter()
                .eq(rows.iter().map(|&row| &expected[row]))
        );
    }
}

#[test]
fn the_content_of_a_frame_is_checked() {
    let read = |content: &[u8], len: usize| {
        let mut bytes = BufferMut::new(content.len()).unwrap();
        bytes.copy_from_slice(content);
        Strings::after_lengths(bytes, len, true, &mut Context::default())
    };
    let long = "é".repeat(100);
    let content = [b"\x02\0\0\0hi\0\0\0\0\xC8\0\0\0", long.as_bytes()].concat();
    let strings = read(&content, 3).unwrap();
    assert_eq!(
        [0, 1, 2].map(|row| strings.get(row)),
        [b"hi", &[][..], long.as_bytes()]
    );

    let assert_is_corrupt = |content: &[u8], len| {
        assert_eq!(read(content, len).unwrap_err().kind(), ErrorKind::Corrupt);
    };
    for len in [0, 2, 4, usize::MAX] {
        assert_is_corrupt(&content, len);
    }
    for end in 0..content.len() {
        assert_is_corrupt(&content[..end], 3);
    }
    assert_is_corrupt(b"\xFF\xFF\xFF\xFFhi", 1);
    // The next length would complete the first string's letter.
    assert_is_corrupt(
        &[b"\x01\0\0\0\xC3\xA9\0\0\0", &[b'a'; 0xA9][..]].concat(),
        2,
    );
}
