//! Values that are stored for the valid rows alone. They are read so, and never written so.

use std::sync::OnceLock;

use arrow_buffer::NullBuffer;
use bytemuck::{cast_slice, cast_slice_mut};
use vortex_array::{
    Array, Context, Encoding, Frame, Mask, Result, Rows, Selection, Step, Stored, Valid, ensure,
    with_word,
};
use vortex_buffer::Scratch;

/// The children are the values and the validity.
#[derive(Clone, Debug, Default)]
struct Spread {
    /// The validity in words, each with the number of valid rows before it.
    words: OnceLock<Vec<(u64, usize)>>,
}

/// `values` over the valid rows of `node`, whose only child is the validity if it has one.
pub(super) fn over_valid_rows(node: &Stored<'_>, values: Array) -> Result<Array> {
    Ok(match node.validity(0)? {
        Some(validity) => Array::new(
            Spread::default(),
            node.dtype.clone(),
            node.len,
            vec![values, validity],
        ),
        None => values,
    })
}

impl Spread {
    /// Gives each row's place among the values, unless it is null.
    fn places(
        &self,
        array: &Array,
        cx: &mut Context,
    ) -> Result<impl Fn(usize) -> Option<usize> + use<'_>> {
        if self.words.get().is_none() {
            let (bits, mut count) = (array.child(1).trues((0..array.len()).into(), cx)?, 0);
            let mut words = cx.vec(bits.len() / 64 + 1)?;
            for word in bits.bit_chunks().iter_padded() {
                words.push((word, count));
                count += word.count_ones() as usize;
            }
            ensure!(
                count == array.child(0).len(),
                Corrupt,
                "{} values for {count} valid rows",
                array.child(0).len()
            );
            self.words.get_or_init(|| words);
        }
        let words = self.words.get().map_or(&[][..], Vec::as_slice);
        Ok(move |row: usize| {
            let ((word, before), bit) = (words[row / 64], 1 << (row % 64));
            (word & bit != 0).then(|| before + (word & (bit - 1)).count_ones() as usize)
        })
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
        let (place, rows) = (self.places(frame.array, frame.cx)?, frame.rows.selection());
        frame.cx.charge(16 * rows.len())?;
        let Some(values) = frame.input.take() else {
            return Ok(Step::Need(
                frame.array.child(0).clone(),
                Rows::from_sorted_unchecked(rows.iter().filter_map(place).collect()),
            ));
        };
        let nulls: NullBuffer = rows.iter().map(|row| place(row).is_some()).collect();
        let codes = nulls.iter().scan(0u64, |next, is_valid| {
            Some(std::mem::replace(next, *next + u64::from(is_valid)))
        });
        let codes = Array::from_values(codes.collect()).with_nulls(Some(&nulls))?;
        Ok(Step::Become(
            Array::dict(codes, values.into())?,
            (0..rows.len()).into(),
        ))
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let (place, width) = (self.places(array, cx)?, out.len() / rows.len());
        let (mut places, mut count) = (Scratch::<usize>::new(rows.len()), 0);
        let valid = Mask::from_fn(rows.len(), |slot| {
            let found = place(rows.get(slot));
            places[count] = found.unwrap_or(0);
            count += usize::from(found.is_some());
            found.is_some()
        });
        let mut values = Scratch::<u8>::new(count * width);
        array.child(0).read(
            Selection::from_sorted_unchecked(&places[..count]),
            &mut values,
            cx,
        )?;
        out.fill(0);
        with_word!(width, T => {
            let out = cast_slice_mut::<_, T>(out);
            valid.ones(rows.len()).zip(cast_slice(&values)).for_each(|(slot, &value)| out[slot] = value);
        });
        Ok(Some(valid))
    }
}
