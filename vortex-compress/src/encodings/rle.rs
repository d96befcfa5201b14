use bytemuck::cast_slice_mut;
use vortex_array::serde::MAX_ROWS;
use vortex_array::{
    Array, BLOCK, Context, Encoding, Frame, Mask, Result, Selection, Step, Stored, Valid, Wire,
    ensure, with_word,
};
use vortex_buffer::Scratch;
use vortex_codec::gather::gather;

use super::nullability::check_not_nullable;

/// A dictionary for each block. The children are the values, the codes, and where each block's values start.
#[derive(Clone, Debug)]
pub struct Rle {
    /// The place of row 0 among the codes.
    offset: usize,
}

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
        let (ptype, message) = (node.ptype(|_| true)?, node.message::<Message>()?);
        let (codes, offset) = (message.codes as usize, message.offset as usize);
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

    /// The places of a block's values.
    fn values_of(array: &Array, block: usize, cx: &mut Context) -> Result<std::ops::Range<usize>> {
        let (starts, count) = (array.child(2), array.child(0).len() as u64);
        let (mut origin, mut ends, known) = ([0u64], [0u64; 2], 2.min(starts.len() - block));
        starts.read_as((0..1).into(), &mut origin, cx)?;
        starts.read_as((block..block + known).into(), &mut ends[..known], cx)?;
        let [start, end] = ends.map(|end| end.wrapping_sub(origin[0]));
        let end = if known == 2 { end } else { count };
        ensure!(
            start < end && end <= count,
            Corrupt,
            "a block of fastlanes.rle has no values"
        );
        Ok(start as usize..end.min(start + BLOCK as u64) as usize)
    }
}

impl Encoding for Rle {
    fn id(&self) -> &'static str {
        "fastlanes.rle"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let [values, codes, starts] = [0, 1, 2].map(|index| array.child(index).len() as u64);
        let (codes_ptype, starts_ptype) = (
            array.child(1).integer_type()? as u32,
            array.child(2).integer_type()? as u32,
        );
        let message = Message {
            values,
            codes,
            codes_ptype,
            starts,
            starts_ptype,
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
        let (rows, mut codes) = (rows.shifted(self.offset), Scratch::<u16>::new(rows.len()));
        let valid = array.child(1).read_as(rows, &mut codes, cx)?;
        (!valid.unwrap_or(Mask::ALL))
            .ones(rows.len())
            .for_each(|slot| codes[slot] = 0);
        with_word!(out.len() / rows.len(), T => for (block, slots, _) in rows.by_stored_block() {
            let mut own = Self::values_of(array, block, cx)?;
            let (codes, out) = (&mut codes[slots.clone()], &mut cast_slice_mut::<_, T>(out)[slots]);
            match *codes {
                // With one value the codes may be anything.
                _ if own.len() == 1 => codes.fill(0),
                [only] if usize::from(only) < own.len() => {
                    own = own.start + usize::from(only)..own.start + usize::from(only) + 1;
                    codes.fill(0);
                }
                _ => {}
            }
            let mut values = Scratch::<T>::new(own.len());
            array.child(0).read(own.into(), &mut values, cx)?;
            ensure!(gather(&values, codes, out), Corrupt, "a code of fastlanes.rle past its block's values");
        });
        Ok(valid)
    }
}
