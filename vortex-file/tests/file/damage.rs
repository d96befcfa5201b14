//! Damaged and hostile files.

use rand::prelude::*;
use vortex_file::{ErrorKind, File, OpenOptions, column};
use vortex_testkit::{any_file, any_filter, any_stream, for_seeds};

use crate::fixtures::{folder, read};
use crate::{bytes_of, line_items};

#[test]
fn every_flipped_bit_is_found_and_so_is_every_cut() {
    let table = line_items(40).project(&[0, 1, 2]).unwrap();
    let whole = bytes_of(&table);
    for bit in 0..8 * whole.len() {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let Ok(file) = File::from_bytes(bytes) else {
            continue;
        };
        // A scan need not read the damaged bytes, but it never gives wrong values.
        if let Ok(found) = file.scan().into_batch() {
            assert!(found == table, "bit {bit}");
        }
        assert!(file.verify().is_err(), "bit {bit}");
    }
    for len in 0..whole.len() {
        assert!(
            File::from_bytes(whole[..len].to_vec()).is_err(),
            "{len} bytes"
        );
    }
}

#[test]
fn damage_is_named_on_every_path_and_spares_other_columns() {
    let table = line_items(100_000).project(&[0, 15]).unwrap();
    let mut bytes = bytes_of(&table);
    let intact = File::from_bytes(bytes.clone()).unwrap();
    let start = intact.segments(1).unwrap()[0].bytes.start;
    bytes[start as usize] ^= 1;
    let file = File::from_bytes(bytes).unwrap();
    let scans = [
        file.scan(),
        file.scan().take(&[0]),
        file.scan().filter(column("n12").eq(5_000_000)),
        file.scan().lookup([("key", table.column(0).slice(0, 1))]),
    ];
    for scan in scans {
        let expected = format!(
            "the bytes: column \"n12\": corrupt data: bytes {start}..{} do not match their checksum",
            start + 2048
        );
        assert_eq!(scan.into_batch().unwrap_err().to_string(), expected);
    }
    assert_eq!(
        file.scan().columns(["key"]).into_batch().unwrap(),
        table.project(&[0]).unwrap()
    );
}

#[test]
fn a_file_that_is_cut_while_it_is_open_gives_an_error() {
    let scratch = tempfile::tempdir().unwrap();
    let table = line_items(20_000);
    let path = scratch.path().join("cut.vortex");
    vortex_file::write(&path, table.schema(), [table]).unwrap();
    let file = File::open(&path).unwrap();
    std::fs::write(&path, b"VTXF").unwrap();
    let message = file.scan().into_batch().unwrap_err().to_string();
    assert!(message.contains("cut short"), "{message}");
}

#[test]
fn what_is_lacking_is_named() {
    let missing = File::open("no/such.vortex").unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));
    assert!(
        missing.to_string().starts_with("no/such.vortex: "),
        "{missing}"
    );

    let without_compressed_encodings = OpenOptions {
        registry: Default::default(),
        ..Default::default()
    };
    let bytes = bytes_of(&line_items(5000));
    let file = without_compressed_encodings.open_bytes(bytes).unwrap();
    let error = file.scan().columns(["n5"]).into_batch().unwrap_err();
    let message = error.to_string();
    assert!(
        message.ends_with("unsupported encoding fastlanes.bitpacked"),
        "{message}"
    );

    let strict = OpenOptions {
        require_checksums: true,
        ..Default::default()
    };
    let (_, without_checksums) = read(&folder("reference")).remove(0);
    let message = strict
        .open_bytes(without_checksums)
        .unwrap_err()
        .to_string();
    assert!(message.ends_with("the file has no checksums"), "{message}");
}

#[test]
fn files_without_checksums_give_values_or_errors() {
    let files = read(&folder("reference"));
    for_seeds(1500, |rng| {
        let (_, mut bytes) = files.choose(rng).unwrap().clone();
        let at = rng.random_range(0..bytes.len());
        bytes[at] ^= 1 << rng.random_range(0..8);
        any_file(&bytes);
    });
}

/// The fuzzers start from these, and what they find is added.
#[test]
fn the_fuzz_seeds_pass() {
    let seeds = folder("../../../fuzz/seeds");
    for (_, bytes) in read(&seeds.join("file")) {
        any_file(&bytes);
    }
    for (_, bytes) in read(&seeds.join("stream")) {
        any_stream(&bytes);
    }
    for (_, bytes) in read(&seeds.join("filter")) {
        any_filter(&String::from_utf8_lossy(&bytes));
    }
}
