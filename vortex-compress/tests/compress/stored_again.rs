//! Patches and nulls are folded into the node beneath them when it is stored. That must change no row.

use arrow_buffer::NullBuffer;
use vortex_array::{
    Array, Context, DType, Encoding, ErrorKind, Frame, PType, Result, Step, Value, Wire,
};
use vortex_codec::alp::Exponents;
use vortex_compress::encodings::{Alp, AlpRd, BitPacked, Rle};

use crate::{through_bytes, values_of};

/// The top 16 bits of 1.0 and of 2.0 as `f32`. Their other bits are zero.
const ONE: u16 = 0x3F80;
const TWO: u16 = 0x4000;

fn null_at(row: usize, array: Array) -> Array {
    let nulls: NullBuffer = (0..array.len()).map(|other| other != row).collect();
    array.with_nulls(Some(&nulls)).unwrap()
}

fn patch(array: Array, row: u8, value: Array) -> Array {
    array.patched(Array::from_values(vec![row]), value).unwrap()
}

#[track_caller]
fn assert_stays(array: &Array, expected: &[Value]) {
    assert_eq!(values_of(array), expected);
    let once = through_bytes(array);
    assert_eq!(values_of(&once), expected, "{once:?}");
    let twice = through_bytes(&once);
    assert_eq!(values_of(&twice), expected, "{twice:?}");
}

#[test]
fn a_patch_over_a_null_of_alp_keeps_its_value() {
    let digits = null_at(1, Array::from_values(vec![10i64, 20, 30]));
    let alp = Alp::of(digits, Exponents { up: 0, down: 0 }).unwrap();
    for base in [through_bytes(&alp), alp] {
        let patched = patch(base, 1, Array::from_values(vec![0.5f64]));
        assert_stays(&patched, &[10.0, 0.5, 30.0].map(Value::F64));
    }
}

#[test]
fn a_patch_over_a_null_of_alp_rd_keeps_its_value() {
    let codes = null_at(1, Array::from_values(vec![0u16; 3]));
    let left = AlpRd::left_parts(codes, vec![ONE.into()]).unwrap();
    let left = patch(left, 1, Array::from_values(vec![TWO]));
    let floats = AlpRd::of(left, Array::from_values(vec![0u32; 3]), 16).unwrap();
    assert_stays(&floats, &[1.0, 2.0, 1.0].map(Value::F32));
}

#[test]
fn patches_and_nulls_over_packed_bits_keep_their_order() {
    let packed = BitPacked::of(PType::U8.into(), &[1u8, 2, 3], 0, 2).unwrap();
    let wide = || Array::from_values(vec![200u8]);
    let patch_on_top = patch(null_at(1, packed.clone()), 1, wide());
    assert_stays(&patch_on_top, &[1, 200, 3].map(Value::Int));
    let null_on_top = null_at(1, patch(packed, 1, wide()));
    assert_stays(&null_on_top, &[Value::Int(1), Value::Null, Value::Int(3)]);
}

/// A stored node as another writer may make it.
#[derive(Clone, Debug)]
struct Verbatim(Wire);

impl Encoding for Verbatim {
    fn id(&self) -> &'static str {
        self.0.id
    }

    fn wire(&self, _: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(self.0.clone()))
    }

    fn execute(&self, _: &mut Frame<'_>) -> Result<Step> {
        panic!("it is only ever stored")
    }
}

#[test]
fn the_patches_of_a_sliced_alp_rd_keep_their_rows_and_nulls() {
    let metadata = [
        &[0x08, 16][..],             // The right part has 16 bits.
        &[0x10, 1],                  // There is one left part,
        &[0x18, 0x80, 0x7F],         // which is `ONE`.
        &[0x20, 1],                  // The codes are u16.
        &[0x2A, 4, 8, 2, 0x10, 100], // Two patches, whose positions count from 100.
    ];
    let wire = Wire {
        id: "vortex.alprd",
        metadata: metadata.concat(),
        children: vec![
            null_at(2, Array::from_values(vec![0u16; 3])),
            Array::from_values(vec![0u32; 3]),
            Array::from_values(vec![101u8, 102]),
            Array::from_values(vec![TWO, TWO]),
        ],
        ..Wire::default()
    };
    let dtype = DType::primitive(PType::F32, true);
    let loaded = through_bytes(&Array::new(Verbatim(wire), dtype, 3, Vec::new()));
    assert_stays(&loaded, &[Value::F32(1.0), Value::F32(2.0), Value::Null]);
    assert_eq!(through_bytes(&loaded).encoding().id(), "vortex.alprd");
}

#[test]
fn nulls_in_a_child_that_is_stored_without_them_are_refused() {
    let left = AlpRd::left_parts(Array::from_values(vec![0u16; 2]), vec![ONE.into()]).unwrap();
    let right = null_at(0, Array::from_values(vec![0u32; 2]));
    let values = null_at(0, Array::from_values(vec![7i32, 8]));
    let codes = Array::from_values(vec![0u16; 1024]);
    let starts = Array::from_values(vec![0u8]);
    for result in [
        AlpRd::of(left, right, 16),
        Rle::of(values, codes, starts, 2),
    ] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Invalid);
    }
}
