//! Both codecs against the obvious greedy parse, and against the rules that the format sets for writers.

use std::collections::{HashMap, HashSet};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{Coded, SLACK, Trained, fsst, onpair};

fn compress(bytes: &[u8], offsets: &[u32]) -> Option<Coded> {
    Trained::on(bytes, offsets).map(Trained::encode)
}

fn flatten(rows: &[Vec<u8>]) -> (Vec<u8>, Vec<u32>) {
    let mut offsets = vec![0];
    for row in rows {
        offsets.push(offsets[offsets.len() - 1] + row.len() as u32);
    }
    (rows.concat(), offsets)
}

fn random_bytes(rng: &mut StdRng, len: usize, alphabet: &[u8]) -> Vec<u8> {
    (0..len).map(|_| *alphabet.choose(rng).unwrap()).collect()
}

fn all_bytes() -> Vec<u8> {
    (0..=255).collect()
}

/// Rows of up to `max_words` words from a vocabulary, with a stray byte now and then.
fn phrases(
    rng: &mut StdRng,
    rows: usize,
    max_words: usize,
    vocabulary: usize,
    alphabet: &[u8],
) -> Vec<Vec<u8>> {
    let words: Vec<_> = (0..vocabulary)
        .map(|index| random_bytes(rng, 1 + (index + 6) % 20, alphabet))
        .collect();
    let mut phrase = || {
        let mut row = Vec::new();
        for _ in 0..rng.random_range(0..=max_words) {
            row.extend(words.choose(rng).unwrap());
            if rng.random_ratio(1, 30) {
                row.push(rng.random());
            }
        }
        row
    };
    (0..rows).map(|_| phrase()).collect()
}

fn columns() -> Vec<Vec<Vec<u8>>> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut columns = vec![
        vec![],
        vec![vec![]],
        vec![vec![]; 100],
        vec![vec![7]],
        vec![vec![0; 33]; 500],
    ];
    columns.push(vec![vec![255; 100_000]]);
    columns.push((0..20_000).map(|_| vec![rng.random()]).collect());
    for alphabet in [&b"ab"[..], &[0, 1, 255], b"etaoin shrdlu", &all_bytes()] {
        for (rows, max_words) in [(1, 9), (3, 5_000), (31, 4), (33, 40), (700, 1), (6_000, 5)] {
            for vocabulary in [1, 12, 900] {
                columns.push(phrases(&mut rng, rows, max_words, vocabulary, alphabet));
            }
        }
    }
    columns
}

/// The obvious parse: each piece with its code, or with `None` for a byte that starts no token.
fn greedy<'a>(
    codes: &HashMap<&[u8], usize>,
    mut value: &'a [u8],
) -> Vec<(&'a [u8], Option<usize>)> {
    let mut pieces = Vec::new();
    while !value.is_empty() {
        let len = (1..=value.len().min(16))
            .rfind(|&len| codes.contains_key(&value[..len]))
            .unwrap_or(1);
        pieces.push((&value[..len], codes.get(&value[..len]).copied()));
        value = &value[len..];
    }
    pieces
}

fn assert_decodes(expected: &[u8], decode: impl Fn(&mut [u8]) -> Option<usize>) {
    let mut out = vec![0xAA; expected.len() + SLACK];
    assert_eq!(decode(&mut out), Some(expected.len()));
    assert_eq!(&out[..expected.len()], expected);
    if !expected.is_empty() {
        assert_eq!(decode(&mut out[..expected.len() - 1]), None);
    }
}

fn check_onpair(rows: &[Vec<u8>], encoded: &onpair::Encoded) {
    let bounds = encoded.token_offsets.windows(2);
    let tokens: Vec<_> = bounds
        .map(|token| &encoded.tokens[token[0] as usize..token[1] as usize])
        .collect();
    assert!(tokens.is_sorted_by(|a, b| a < b));
    assert!(tokens.iter().all(|token| (1..=16).contains(&token.len())));
    assert_eq!(tokens.iter().filter(|token| token.len() == 1).count(), 256);
    assert!(encoded.tokens.len() >= encoded.token_offsets[tokens.len() - 1] as usize + 16);

    let table = onpair::TokenTable::new(&encoded.tokens, &encoded.token_offsets).unwrap();
    assert!(
        tokens
            .iter()
            .enumerate()
            .all(|(code, &token)| table.token(code as u16) == Some(token))
    );
    let code_of = tokens.iter().copied().zip(0..).collect();
    assert_eq!(encoded.row_offsets.len(), rows.len() + 1);
    for (row, bounds) in rows.iter().zip(encoded.row_offsets.windows(2)) {
        let codes = &encoded.codes[bounds[0] as usize..bounds[1] as usize];
        let expected: Vec<_> = greedy(&code_of, row)
            .iter()
            .map(|(_, code)| code.unwrap() as u16)
            .collect();
        assert_eq!(codes, expected);
        assert_eq!(table.parse(row), Some(expected));
        assert_decodes(row, |out| table.decode(codes, out));
    }
    assert_decodes(&rows.concat(), |out| table.decode(&encoded.codes, out));
}

fn check_fsst(rows: &[Vec<u8>], encoded: &fsst::Encoded) {
    let padded: Vec<_> = encoded
        .symbols
        .iter()
        .flat_map(|symbol| symbol.to_le_bytes())
        .collect();
    assert!(
        encoded
            .symbol_lengths
            .is_sorted_by_key(|&len| if len == 1 { 9 } else { len })
    );
    let mut slots = HashSet::new();
    let mut code_of = HashMap::new();
    for (code, (bytes, &len)) in padded.chunks(8).zip(&encoded.symbol_lengths).enumerate() {
        let (symbol, unused) = bytes.split_at(len.into());
        assert!(unused.iter().all(|&byte| byte == 0));
        assert!(len == 1 || !symbol.ends_with(&[0]));
        assert_eq!(code_of.insert(symbol, code), None);
        let prefix = encoded.symbols[code] % (1 << 24);
        assert!(len < 3 || slots.insert(((prefix * 2_971_215_073) ^ (prefix >> 15)) % 2048));
    }

    let table = fsst::SymbolTable::new(&padded, &encoded.symbol_lengths).unwrap();
    assert_eq!(encoded.row_offsets.len(), rows.len() + 1);
    for (index, (row, bounds)) in rows.iter().zip(encoded.row_offsets.windows(2)).enumerate() {
        let codes = &encoded.codes[bounds[0] as usize..bounds[1] as usize];
        let to_codes = |(piece, code): (&[u8], Option<usize>)| {
            code.map_or(vec![255, piece[0]], |c| vec![c as u8])
        };
        let expected: Vec<_> = greedy(&code_of, row)
            .into_iter()
            .flat_map(to_codes)
            .collect();
        assert_eq!(codes, expected);
        if index < 50 {
            assert_eq!(table.parse(row), Some(expected));
        }
        assert_decodes(row, |out| table.decode(codes, out));
    }
    assert_decodes(&rows.concat(), |out| table.decode(&encoded.codes, out));
}

#[test]
fn onpair_keeps_the_writer_rules() {
    for rows in columns() {
        let (bytes, offsets) = flatten(&rows);
        check_onpair(&rows, &onpair::encode(&bytes, &offsets));
    }
}

#[test]
fn fsst_keeps_the_writer_rules() {
    for rows in columns() {
        let (bytes, offsets) = flatten(&rows);
        check_fsst(&rows, &fsst::encode(&bytes, &offsets));
    }
}

#[test]
fn compress_is_deterministic_and_gives_what_its_codec_does() {
    for rows in columns() {
        let (bytes, offsets) = flatten(&rows);
        match compress(&bytes, &offsets) {
            Some(Coded::Fsst(encoded)) => assert_eq!(encoded, fsst::encode(&bytes, &offsets)),
            Some(Coded::OnPair(encoded)) => assert_eq!(encoded, onpair::encode(&bytes, &offsets)),
            None => assert_eq!(compress(&bytes, &offsets), None),
        }
    }
}

#[test]
fn compress_picks_from_the_data() {
    let mut rng = StdRng::seed_from_u64(2);
    let compress_rows = |rows: Vec<Vec<u8>>| {
        let (bytes, offsets) = flatten(&rows);
        (compress(&bytes, &offsets), bytes.len())
    };
    assert_eq!(compress_rows(vec![b"short".to_vec(); 3]).0, None);
    for rows in [40, 5_000] {
        let noise = (0..rows).map(|_| random_bytes(&mut rng, 16, &all_bytes()));
        assert_eq!(compress_rows(noise.collect()).0, None);
    }
    let (small, _) = compress_rows(
        (0..100)
            .map(|row| format!("item {}", row % 7).into_bytes())
            .collect(),
    );
    assert!(matches!(small, Some(Coded::Fsst(_))));
    for alphabet in [&b"etaoin shrdlu"[..], &all_bytes()] {
        let (Some(Coded::OnPair(large)), len) =
            compress_rows(phrases(&mut rng, 20_000, 6, 300, alphabet))
        else {
            panic!("a large vocabulary calls for OnPair");
        };
        assert!(large.codes.len() * 5 < len);
    }
}

#[test]
#[should_panic(expected = "never decrease")]
fn encoding_refuses_unordered_offsets() {
    onpair::encode(b"abcd", &[0, 3, 2, 4]);
}

#[test]
#[should_panic(expected = "past the bytes")]
fn encoding_refuses_offsets_past_the_bytes() {
    fsst::encode(b"abcd", &[0, 5]);
}

#[test]
fn onpair_rejects_bad_input() {
    let tokens = [b'a'; 40];
    for offsets in [
        &[][..],
        &[0],
        &[1, 2],
        &[0, 0],
        &[0, 17],
        &[0, 2, 1],
        &[0, u32::MAX, 0],
        &[0, 16, 25, 26],
    ] {
        assert!(
            onpair::TokenTable::new(&tokens, offsets).is_none(),
            "{offsets:?}"
        );
    }
    let offsets: Vec<u32> = (0..=65_537).collect();
    assert!(onpair::TokenTable::new(&[0; 70_000], &offsets).is_none());
    assert!(
        onpair::TokenTable::new(&[0; 70_000], &offsets[..65_537])
            .unwrap()
            .token(u16::MAX)
            .is_some()
    );

    let table = onpair::TokenTable::new(&tokens, &[0, 16, 24, 25]).unwrap();
    assert_eq!(table.token(3), None);
    for at in 0..20 {
        let mut codes = [1; 20];
        codes[at] = 3;
        assert_eq!(table.decode(&codes, &mut [0; 1000]), None);
    }
    assert_eq!(table.parse(b"a"), None);
    let mut unsorted = all_bytes();
    unsorted.swap(3, 4);
    unsorted.extend([0; 15]);
    assert_eq!(
        onpair::TokenTable::new(&unsorted, &offsets[..257])
            .unwrap()
            .parse(b"a"),
        None
    );
}

#[test]
fn fsst_rejects_bad_tables() {
    assert!(fsst::SymbolTable::new(&[1; 8], &[0]).is_none());
    assert!(fsst::SymbolTable::new(&[1; 8], &[9]).is_none());
    assert!(fsst::SymbolTable::new(&[1; 9], &[1]).is_none());
    assert!(fsst::SymbolTable::new(&[1; 2048], &[1; 256]).is_none());
    assert_eq!(
        fsst::SymbolTable::new(&[1; 16], &[2, 2])
            .unwrap()
            .parse(b"a"),
        None
    );
    assert_eq!(
        fsst::SymbolTable::new(b"a\0\0\0\0\0\0\0", &[2])
            .unwrap()
            .parse(b"a"),
        None
    );
}

#[test]
fn fsst_decodes_any_codes_as_the_obvious_loop_does() {
    let symbols: [&[u8]; 3] = [b"he", b"12345678", b"x"];
    let table =
        fsst::SymbolTable::new(b"he\0\0\0\0\0\x0012345678x\0\0\0\0\0\0\0", &[2, 8, 1]).unwrap();
    let obvious = |codes: &[u8]| {
        let mut codes = codes.iter();
        let mut out = Vec::new();
        while let Some(&code) = codes.next() {
            match code {
                255 => out.push(*codes.next()?),
                _ => out.extend(*symbols.get(usize::from(code))?),
            }
        }
        Some(out)
    };
    let mut rng = StdRng::seed_from_u64(3);
    for round in 0..3_000 {
        let mut codes = random_bytes(&mut rng, round % 40, &[0, 0, 1, 1, 2, 2, 255]);
        if round % 3 == 0 {
            codes.insert(
                rng.random_range(0..=codes.len()),
                *[3, 254].choose(&mut rng).unwrap(),
            );
        }
        match obvious(&codes) {
            Some(expected) => assert_decodes(&expected, |out| table.decode(&codes, out)),
            None => assert_eq!(table.decode(&codes, &mut [0; 400]), None),
        }
    }
}
