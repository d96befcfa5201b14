//! What the format calls run-length encoding in FastLanes. Its codes need not rise, so it is more than that.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use vortex_array::serde::MAX_ROWS;
use vortex_array::{
    Array, BLOCK, Context, Encoding, Frame, Result, Selection, Step, Stored, Valid, Wire, ensure,
    with_word,
};
use vortex_buffer::Scratch;
use vortex_codec::Word;
use vortex_codec::gather::gather;

use super::nullability::check_not_nullable;

/// A dictionary for each block. The children are the values, the codes, and where each block's values start.
#[derive(Clone, Debug)]
pub struct Rle {
    /// The place of row 0 among the codes.
    offset: usize,
}

/// The lengths and the types of the children.
#[derive(prost::Message)]
struct Message {
    #[prost(uint64, tag = "1")]
    values: u64,
    #[prost(uint64, tag = "2")]
    codes: u64,
    #[prost(uint32, tag = "3")]
    codes_ptype: u32,
    #[prost(uint64, tag = "4")]
    starts: u64,
    #[prost(uint32, tag = "5")]
    starts_ptype: u32,
    #[prost(uint64, tag = "6")]
    offset: u64,
}

impl Rle {
    /// `len` rows. The codes count from 0 in each block, are padded to whole blocks, and have the nulls.
    pub fn of(values: Array, codes: Array, starts: Array, len: usize) -> Result<Array> {
        let fits =
            codes.len() == len.next_multiple_of(BLOCK) && starts.len() == len.div_ceil(BLOCK);
        ensure!(
            fits && values.dtype().ptype().is_some(),
            Invalid,
            "these parts do not make {len} rows"
        );
        check_not_nullable(&values, "the values of fastlanes.rle")?;
        check_not_nullable(&starts, "the starts of fastlanes.rle")?;
        let dtype = values.dtype().with_nullable(codes.dtype().is_nullable());
        Ok(Array::new(
            Self { offset: 0 },
            dtype,
            len,
            vec![values, codes, starts],
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let ptype = node.ptype(|_| true)?;
        let message: Message = node.message()?;
        let codes = message.codes as usize;
        let offset = message.offset as usize;
        let fits = offset < BLOCK && codes <= MAX_ROWS && offset + node.len <= codes;
        node.check(
            fits && message.starts as usize == codes.div_ceil(BLOCK),
            "has too few codes",
        )?;
        let children = vec![
            node.child(0, ptype, message.values as usize)?,
            node.integer_child(1, message.codes_ptype, node.dtype.is_nullable(), codes)?,
            node.integer_child(2, message.starts_ptype, false, message.starts as usize)?,
        ];
        Ok(Array::new(
            Self { offset },
            node.dtype.clone(),
            node.len,
            children,
        ))
    }
}

/// The places of a block's values.
fn values_of(array: &Array, block: usize, cx: &mut Context) -> Result<Range<usize>> {
    let count = array.child(0).len() as u64;
    let starts = array.child(2);
    // The starts count from the first of them, which is not 0 in a node that was sliced.
    let mut origin = [0u64];
    starts.read_as((0..1).into(), &mut origin, cx)?;
    // A block's values end where the next one's start, and those of the last block with all the values.
    let is_last = block + 1 == starts.len();
    let mut bounds = [0u64; 2];
    let stored = if is_last { 1 } else { 2 };
    starts.read_as((block..block + stored).into(), &mut bounds[..stored], cx)?;
    let start = bounds[0].wrapping_sub(origin[0]);
    let end = if is_last {
        count
    } else {
        bounds[1].wrapping_sub(origin[0])
    };
    ensure!(
        start < end && end <= count,
        Corrupt,
        "a block of fastlanes.rle has no values"
    );
    Ok(start as usize..end.min(start + BLOCK as u64) as usize)
}

/// Writes the value of each of `codes`, which are all of one block.
fn look_up<T: Word>(
    array: &Array,
    block: usize,
    codes: &mut [u16],
    out: &mut [T],
    cx: &mut Context,
) -> Result<()> {
    let mut places = values_of(array, block, cx)?;
    if places.len() == 1 {
        // With one value the codes may be anything.
        codes.fill(0);
    } else if let [code] = codes
        && usize::from(*code) < places.len()
    {
        // One row needs only its own value decoded.
        let place = places.start + usize::from(*code);
        places = place..place + 1;
        *code = 0;
    }
    let mut values = Scratch::<T>::new(places.len());
    array.child(0).read(places.into(), &mut values, cx)?;
    ensure!(
        gather(&values, codes, out),
        Corrupt,
        "a code of fastlanes.rle past its block's values"
    );
    Ok(())
}

impl Encoding for Rle {
    fn id(&self) -> &'static str {
        "fastlanes.rle"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let message = Message {
            values: array.child(0).len() as u64,
            codes: array.child(1).len() as u64,
            codes_ptype: array.child(1).integer_type()? as u32,
            starts: array.child(2).len() as u64,
            starts_ptype: array.child(2).integer_type()? as u32,
            offset: self.offset as u64,
        };
        Ok(Some(Wire::of(array).message(&message)))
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
        let rows = rows.shifted(self.offset);
        let mut codes = Scratch::<u16>::new(rows.len());
        let valid = array.child(1).read_as(rows, &mut codes, cx)?;
        // Codes at null rows may be anything.
        if let Some(valid) = valid {
            for slot in (!valid).ones(rows.len()) {
                codes[slot] = 0;
            }
        }
        with_word!(out.len() / rows.len(), T => {
            let out = cast_slice_mut::<_, T>(out);
            for (block, slots, _) in rows.by_stored_block() {
                look_up(array, block, &mut codes[slots.clone()], &mut out[slots], cx)?;
            }
        });
        Ok(valid)
    }
}
