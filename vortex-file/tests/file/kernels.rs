//! The array toolkit against Arrow's kernels, and what it keeps encoded.

use vortex_file::Compressor;
use vortex_file::array::compute::Arithmetic;
use vortex_file::array::{Array, Context, ErrorKind, PType};
use vortex_file::compress::compress;
use vortex_testkit::{for_seeds, kernels_agree_when_forcing, kernels_agree_with_arrow};

#[test]
fn kernels_agree_with_arrow_in_each_encoding() {
    for encoding in Compressor::FORCIBLE {
        println!("forcing {encoding}");
        for_seeds(20, |rng| kernels_agree_when_forcing(rng, encoding));
    }
}

#[test]
fn kernels_agree_with_arrow_on_random_columns() {
    for_seeds(400, kernels_agree_with_arrow);
}

#[test]
fn adding_a_constant_moves_the_base() {
    let cx = &mut Context::default();
    let year = |row: i32| (row % 7 != 0).then_some(1990 + row * row % 31);
    let years: Array = (0..5000).map(year).collect();
    let packed = Compressor::forcing("for").compress(&years, cx).unwrap();
    let earlier = packed.arithmetic(Arithmetic::Subtract, 3000, cx).unwrap();
    assert!(earlier.tree().contains("fastlanes.for"), "{earlier:?}");
    assert_eq!(earlier.nbytes(), packed.nbytes());
    let expected = (0..5000).map(|row| Some(year(row)? - 3000));
    assert_eq!(earlier, expected.collect());

    // The bits have room for more than the greatest value, and only a real overflow is an error.
    let room = i32::MAX - (0..5000).filter_map(year).max().unwrap();
    assert!(packed.arithmetic(Arithmetic::Add, room, cx).is_ok());
    let overflow = packed.arithmetic(Arithmetic::Add, room + 1, cx);
    assert_eq!(overflow.unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn one_call_compresses_a_table_in_chunks() {
    let ids: Array = (0..300_000u64).collect();
    let flags: Array = (0..300_000).map(|row| row % 3 == 0).collect();
    let table = Array::from_fields([("id", ids), ("flag", flags)]).unwrap();
    let compressed = compress(&table).unwrap();
    assert_eq!(compressed, table);
    assert_eq!(compressed.dtype(), table.dtype());
    assert!(compressed.nbytes() <= 300_000 / 8);
    let lengths = compressed.child(0).children().iter().map(Array::len);
    assert!(lengths.eq([131_072, 131_072, 37_856]));
    assert!(compress(&table.slice(0..0).unwrap()).unwrap().is_empty());
}

#[test]
fn chunks_shrink_to_fit_the_memory_limit() {
    let numbers = Array::counting(PType::U64, 100_000).unwrap();
    let cx = &mut Context::new(None, 300_000);
    let compressed = Compressor::default().compress_in_chunks(&numbers, cx);
    assert_eq!(compressed.unwrap(), numbers);
}
