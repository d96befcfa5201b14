//! Values that are stored for the valid rows alone. They are read so, and never written so.

use std::sync::OnceLock;

use arrow_buffer::NullBuffer;
use bytemuck::{cast_slice, cast_slice_mut};
use vortex_array::{
    Array, Context, Encoding, Frame, Mask, Result, Rows, Selection, Step, Stored, Valid, ensure,
    with_word,
};
use vortex_buffer::Scratch;

/// A row's place among the values, and its code.
const WORKING_BYTES_PER_ROW: usize = 16;

/// The children are the values and the validity.
#[derive(Clone, Debug, Default)]
struct Spread {
    places: OnceLock<Places>,
}

/// The validity, arranged so that a row's place among the values is found at once.
#[derive(Clone, Debug)]
struct Places(Vec<RankedWord>);

/// The validity of 64 rows.
#[derive(Clone, Copy, Debug)]
struct RankedWord {
    bits: u64,
    valid_before: usize,
}

/// `values` over the valid rows of `node`, whose only child is the validity if it has one.
pub(super) fn over_valid_rows(node: &Stored<'_>, values: Array) -> Result<Array> {
    let Some(validity) = node.validity(0)? else {
        return Ok(values);
    };
    let children = vec![values, validity];
    Ok(Array::new(
        Spread::default(),
        node.dtype.clone(),
        node.len,
        children,
    ))
}

impl Places {
    fn of(array: &Array, cx: &mut Context) -> Result<Self> {
        let validity = array.child(1).trues((0..array.len()).into(), cx)?;
        let mut words = cx.vec(validity.len() / 64 + 1)?;
        let mut count = 0;
        for bits in validity.bit_chunks().iter_padded() {
            words.push(RankedWord {
                bits,
                valid_before: count,
            });
            count += bits.count_ones() as usize;
        }
        let values = array.child(0).len();
        ensure!(
            count == values,
            Corrupt,
            "{values} values for {count} valid rows"
        );
        Ok(Self(words))
    }

    /// The place of `row` among the values, unless it is null.
    #[inline]
    fn get(&self, row: usize) -> Option<usize> {
        let word = self.0[row / 64];
        let bit = 1 << (row % 64);
        if word.bits & bit == 0 {
            return None;
        }
        Some(word.valid_before + (word.bits & (bit - 1)).count_ones() as usize)
    }
}

impl Spread {
    fn places(&self, array: &Array, cx: &mut Context) -> Result<&Places> {
        if let Some(places) = self.places.get() {
            return Ok(places);
        }
        let places = Places::of(array, cx)?;
        Ok(self.places.get_or_init(|| places))
    }
}

impl Encoding for Spread {
    fn id(&self) -> &'static str {
        "valid rows"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        if frame.array.dtype().width().is_some() {
            return frame.append_blocks();
        }
        // Strings take two steps. First the values of the wanted rows are decoded.
        let places = self.places(frame.array, frame.cx)?;
        let rows = frame.rows.selection();
        frame.cx.charge(WORKING_BYTES_PER_ROW * rows.len())?;
        let Some(values) = frame.input.take() else {
            let wanted = rows.iter().filter_map(|row| places.get(row)).collect();
            return Ok(Step::Need(
                frame.array.child(0).clone(),
                Rows::from_sorted_unchecked(wanted),
            ));
        };

        // Then a dictionary, whose codes count the valid rows, spreads them out.
        let nulls: NullBuffer = rows.iter().map(|row| places.get(row).is_some()).collect();
        let mut codes = Vec::with_capacity(rows.len());
        let mut next = 0u64;
        for is_valid in &nulls {
            codes.push(next);
            next += u64::from(is_valid);
        }
        let codes = Array::from_values(codes).with_nulls(Some(&nulls))?;
        let spread = Array::dict(codes, values.into())?;
        Ok(Step::Become(spread, (0..rows.len()).into()))
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let places = self.places(array, cx)?;
        let mut wanted = Scratch::<usize>::new(rows.len());
        let mut count = 0;
        // A null row writes a place too, which the next row overwrites, so that there is no branch.
        let valid = Mask::from_fn(rows.len(), |slot| {
            let place = places.get(rows.get(slot));
            wanted[count] = place.unwrap_or(0);
            count += usize::from(place.is_some());
            place.is_some()
        });

        let width = out.len() / rows.len();
        let mut values = Scratch::<u8>::new(count * width);
        let wanted = Selection::from_sorted_unchecked(&wanted[..count]);
        array.child(0).read(wanted, &mut values, cx)?;
        out.fill(0);
        with_word!(width, T => {
            let out = cast_slice_mut::<_, T>(out);
            for (slot, &value) in valid.ones(rows.len()).zip(cast_slice(&values)) {
                out[slot] = value;
            }
        });
        Ok(Some(valid))
    }
}
