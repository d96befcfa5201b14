//! Filters that the base and the width of packed integers settle.

use arrow_buffer::i256;
use vortex_array::filter::{IntervalSet, ValuePredicate};
use vortex_array::{Context, PType};
use vortex_compress::encodings::{BitPacked, FrameOfReference};

#[test]
fn every_bound_gives_the_answer_of_the_decoded_values() {
    let cx = &mut Context::default();
    // With the last base, and with all eight bits, the values wrap around.
    for (base, width) in [
        (0i8, 3),
        (-128, 3),
        (-4, 3),
        (120, 3),
        (124, 3),
        (0, 8),
        (5, 0),
    ] {
        let distances = (0..1u16 << width).map(|distance| distance as i8);
        let values: Vec<i8> = distances
            .map(|distance| base.wrapping_add(distance))
            .collect();
        let mut array = BitPacked::of(PType::I8.into(), &values, base, width).unwrap();
        if base != 0 {
            array = FrameOfReference::of(array, base.into()).unwrap();
        }
        for bound in -129..=129 {
            let at_least = ValuePredicate::from(IntervalSet::at_least(i256::from_i128(bound)));
            let verdicts = array.matches(&at_least, cx).unwrap();
            let passing = verdicts.trues((0..values.len()).into(), cx).unwrap();
            let expected = values.iter().map(|&value| i128::from(value) >= bound);
            assert!(passing.iter().eq(expected), "{base}, {width} bits, {bound}");

            if base == -4 {
                let is_settled = verdicts.encoding().id() == "vortex.constant";
                assert_eq!(is_settled, !(-3..=3).contains(&bound), "{bound}");
            }
        }
    }
}
