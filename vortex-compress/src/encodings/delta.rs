//! Running sums within transposed blocks. They are outside the core editions, so they are read and never written.

use bytemuck::cast_slice_mut;
use vortex_array::serde::MAX_ROWS;
use vortex_array::{
    Array, BLOCK, Context, Encoding, Frame, Mask, Result, Selection, Step, Stored, Valid, with_word,
};
use vortex_buffer::Scratch;
use vortex_codec::Word;
use vortex_codec::bitpack::{row_start, untransposed};

/// The children are each lane's first value, and the differences.
#[derive(Clone, Debug)]
struct Delta;

#[derive(prost::Message)]
struct Message {
    #[prost(uint64, tag = "1")]
    deltas: u64,
    #[prost(uint32, tag = "2")]
    offset: u32,
}

pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    let (ptype, message) = (
        node.ptype(|ptype| !ptype.is_float())?,
        node.message::<Message>()?,
    );
    let (len, offset) = (message.deltas as usize, message.offset as usize);
    node.check(
        len <= MAX_ROWS && offset + node.len <= len,
        "has too few differences",
    )?;
    let bases = len / BLOCK * (BLOCK / 8 / ptype.width()) + usize::from(!len.is_multiple_of(BLOCK));
    let children = vec![
        node.child(0, node.dtype.clone(), bases)?,
        node.child(1, node.dtype.clone(), len)?,
    ];
    node.with_validity(
        2,
        Array::new(Delta, node.dtype.clone(), len, children).slice(offset..offset + node.len)?,
    )
}

/// Decodes one stored block. Some releases keep the nulls in the differences.
fn decode<T: Word>(array: &Array, block: usize, out: &mut [T], cx: &mut Context) -> Result<Valid> {
    let (lanes, rows) = (
        BLOCK / T::BITS,
        block * BLOCK..array.len().min((block + 1) * BLOCK),
    );
    let mut sums = Scratch::<T>::new(if rows.len() == BLOCK { lanes } else { 1 });
    let mut deltas = Scratch::<T>::new(rows.len());
    array.child(0).read(
        (block * lanes..block * lanes + sums.len()).into(),
        &mut sums,
        cx,
    )?;
    let valid = array.child(1).read(rows.clone().into(), &mut deltas, cx)?;
    if rows.len() < BLOCK {
        for (out, delta) in out.iter_mut().zip(deltas.iter()) {
            sums[0] = sums[0].wrapping_add(delta);
            *out = sums[0];
        }
        return Ok(valid);
    }
    for start in (0..T::BITS).map(row_start) {
        for (position, sum) in (start..).zip(sums.iter_mut()) {
            *sum = sum.wrapping_add(&deltas[position]);
            out[untransposed(position)] = *sum;
        }
    }
    Ok(valid.map(|valid| Mask::from_fn(BLOCK, |row| valid.get(untransposed(row)))))
}

impl Encoding for Delta {
    fn id(&self) -> &'static str {
        "fastlanes.delta"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let mut valid: Valid = None;
        with_word!(out.len() / rows.len(), T => for (block, slots, rows) in rows.by_stored_block() {
            let mut whole = Scratch::<T>::new(BLOCK);
            if let Some(own) = decode(array, block, &mut whole, cx)? {
                let valid = valid.get_or_insert(Mask::ALL);
                slots.clone().zip(rows.iter()).for_each(|(slot, row)| valid.set(slot, own.get(row)));
            }
            rows.copy(&whole, &mut cast_slice_mut(out)[slots]);
        });
        Ok(valid)
    }
}
