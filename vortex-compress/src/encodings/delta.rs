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
    let ptype = node.ptype(|ptype| !ptype.is_float())?;
    let message: Message = node.message()?;
    let len = message.deltas as usize;
    let offset = message.offset as usize;
    node.check(
        len <= MAX_ROWS && offset + node.len <= len,
        "has too few differences",
    )?;
    // A whole block has a first value for each lane. Some releases end with a shorter one, which has just one.
    let lanes = BLOCK / (8 * ptype.width());
    let bases = len / BLOCK * lanes + usize::from(!len.is_multiple_of(BLOCK));
    let children = vec![
        node.child(0, node.dtype.clone(), bases)?,
        node.child(1, node.dtype.clone(), len)?,
    ];
    let whole = Array::new(Delta, node.dtype.clone(), len, children);
    node.with_validity(2, whole.slice(offset..offset + node.len)?)
}

/// Decodes one stored block. Some releases keep the nulls in the differences.
fn decode_block<T: Word>(
    array: &Array,
    block: usize,
    out: &mut [T],
    cx: &mut Context,
) -> Result<Valid> {
    let lanes = BLOCK / T::BITS;
    let rows = block * BLOCK..array.len().min((block + 1) * BLOCK);
    let is_whole = rows.len() == BLOCK;
    let mut sums = Scratch::<T>::new(if is_whole { lanes } else { 1 });
    let bases = block * lanes..block * lanes + sums.len();
    array.child(0).read(bases.into(), &mut sums, cx)?;
    let mut deltas = Scratch::<T>::new(rows.len());
    let valid = array.child(1).read(rows.into(), &mut deltas, cx)?;

    if !is_whole {
        // A short block is not transposed.
        for (out, delta) in out.iter_mut().zip(deltas.iter()) {
            sums[0] = sums[0].wrapping_add(delta);
            *out = sums[0];
        }
        return Ok(valid);
    }
    // Each lane runs through consecutive values, one in each row of the grid.
    for row in 0..T::BITS {
        for (position, sum) in (row_start(row)..).zip(sums.iter_mut()) {
            *sum = sum.wrapping_add(&deltas[position]);
            out[untransposed(position)] = *sum;
        }
    }
    Ok(valid.map(|valid| Mask::from_fn(BLOCK, |row| valid.get(untransposed(row)))))
}

/// Decodes each block that has wanted rows, and picks those.
fn read_words<T: Word>(
    array: &Array,
    rows: Selection<'_>,
    out: &mut [T],
    cx: &mut Context,
) -> Result<Valid> {
    let mut valid: Valid = None;
    for (block, slots, rows) in rows.by_stored_block() {
        let mut whole = Scratch::<T>::new(BLOCK);
        if let Some(block_valid) = decode_block(array, block, &mut whole, cx)? {
            let valid = valid.get_or_insert(Mask::ALL);
            for (slot, row) in slots.clone().zip(rows.iter()) {
                valid.set(slot, block_valid.get(row));
            }
        }
        rows.copy(&whole, &mut out[slots]);
    }
    Ok(valid)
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
        with_word!(out.len() / rows.len(), T => read_words::<T>(array, rows, cast_slice_mut(out), cx))
    }
}
