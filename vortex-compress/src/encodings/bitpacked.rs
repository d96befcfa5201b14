//! Bit-packing, where most cascades of numbers end. Wider values are patches over this node.

use arrow_buffer::i256;
use bytemuck::cast_slice_mut;
use vortex_array::encodings::PatchesMessage;
use vortex_array::filter::{Check, ValuePredicate};
use vortex_array::{
    Array, BLOCK, Buffer, Context, DType, Encoding, Frame, Result, Selection, Step, Stored, Valid,
    Wire, ensure, with_word,
};
use vortex_buffer::{BufferMut, Scratch};
use vortex_codec::bitpack::{block_bytes, unpack_one};
use vortex_codec::{Integer, Word, vectorized};

/// With fewer than one row in this many wanted, picking out each beats unpacking whole blocks.
const SPARSE_RATIO: usize = 24;

/// Integers of a few bits each, in FastLanes blocks.
///
/// A cascade is built from the bottom up:
///
/// ```
/// use vortex_array::{Context, PType};
/// use vortex_compress::encodings::{BitPacked, FrameOfReference};
///
/// let years = [2019, 2024, 2021];
/// let since_2019 = BitPacked::of(PType::I32.into(), &years, 2019, 3)?;
/// let array = FrameOfReference::of(since_2019, 2019)?;
/// assert_eq!(array.execute(&mut Context::default())?.fixed::<i32>(), years);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BitPacked {
    packed: Buffer,
    width: usize,
}

/// The tag of [`Message::patches`].
const PATCHES_FIELD: u32 = 3;

#[derive(prost::Message)]
struct Message {
    #[prost(uint32, tag = "1")]
    width: u32,
    #[prost(uint32, tag = "2")]
    offset: u32,
    #[prost(message, optional, tag = "3")]
    patches: Option<PatchesMessage>,
}

impl BitPacked {
    /// The low `width` bits of each value less `base`, as integers of `dtype`.
    pub fn of<V: Integer>(dtype: DType, values: &[V], base: V, width: usize) -> Result<Array> {
        Self::of_any_base(dtype, values, base.widen(), width)
    }

    /// The same, with a base that need not fit the type of the values. The subtraction wraps.
    pub(crate) fn of_any_base<V: Integer>(
        dtype: DType,
        values: &[V],
        base: u64,
        width: usize,
    ) -> Result<Array> {
        let bytes = match dtype.ptype() {
            Some(ptype) if !ptype.is_float() => ptype.width(),
            _ => 0,
        };
        ensure!(
            bytes > 0 && width <= 8 * bytes,
            Invalid,
            "{dtype} cannot be packed in {width} bits"
        );
        let mut packed = BufferMut::<u8>::new(values.len().div_ceil(BLOCK) * block_bytes(width))?;
        with_word!(bytes, T => pack::<V, T>(values, base, width, &mut packed));
        let packed = packed.freeze().into();
        Ok(Array::new(
            Self { packed, width },
            dtype,
            values.len(),
            Vec::new(),
        ))
    }

    /// The greatest value that the bits can hold.
    pub(super) fn bound(&self) -> u64 {
        u64::MAX.unbounded_shr(u64::BITS - self.width as u32)
    }

    /// The verdicts on `array` plus `base`, if they are the same for all the values that the bits can hold.
    pub(super) fn settled_verdicts(
        &self,
        array: &Array,
        base: i128,
        predicate: &ValuePredicate,
    ) -> Result<Option<Array>> {
        let Check::Numbers(set) = predicate.check() else {
            return Ok(predicate.verdicts_without_nulls(array));
        };
        let greatest = base + i128::from(self.bound());
        // Past the end of the type, values would wrap around to below the base.
        if !array.integer_type()?.range().contains(&greatest) {
            return Ok(None);
        }
        let [least, greatest] = [base, greatest].map(i256::from_i128);
        let (passes, edges) = set.between(Some(&least), Some(&greatest));
        Ok(edges.is_empty().then(|| Array::all(passes, array.len())))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let ptype = node.ptype(|ptype| !ptype.is_float())?;
        let message: Message = node.message()?;
        let packed = node.buffer(0)?;
        let width = message.width as usize;
        // A node that was sliced starts within its first block.
        let offset = message.offset as usize;
        let len = offset + node.len;
        let fits = width <= 8 * ptype.width()
            && offset < BLOCK
            && packed.len() == len.div_ceil(BLOCK) * block_bytes(width);
        node.check(fits, "has a buffer of another size")?;

        let whole = Array::new(Self { packed, width }, node.dtype.clone(), len, Vec::new());
        let array = whole.slice(offset..len)?;
        match message.patches {
            Some(patches) => node.with_validity(patches.children(), patches.apply(node, 0, array)?),
            None => node.with_validity(0, array),
        }
    }

    /// Decodes the wanted rows, plus `base`.
    pub(super) fn unpack<T: Word>(
        &self,
        rows: Selection<'_>,
        base: T,
        out: &mut [T],
    ) -> Result<()> {
        let width = self.width;
        let size = block_bytes(width);
        // A scan asks for exactly one stored block, which needs no copy.
        if let Some(range) = rows.as_range()
            && range.start % BLOCK == 0
            && let Ok(whole) = <&mut [T; BLOCK]>::try_from(&mut *out)
        {
            let start = range.start / BLOCK * size;
            T::unpack(&self.packed.read(start..start + size)?, width, base, whole);
            return Ok(());
        }

        // Rows that lie near each other share one read of the buffer.
        let gap_rows = (self.packed.worthwhile_gap() / width.max(1)).saturating_mul(8);
        for (slots, near) in rows.clusters(gap_rows.max(BLOCK)) {
            let out = &mut out[slots];
            let span = near.span();
            let first_block = span.start / BLOCK;
            let end_block = span.end.div_ceil(BLOCK);
            let bytes = self.packed.read(first_block * size..end_block * size)?;
            let bytes = &*bytes;
            let near = near.counted_from(first_block * BLOCK);

            if near.len() * SPARSE_RATIO < span.len().max(BLOCK) {
                vectorized!(for (out, row) in out.iter_mut().zip(near.iter()) {
                    let block = &bytes[row / BLOCK * size..];
                    *out = unpack_one::<T>(block, width, row % BLOCK).wrapping_add(&base);
                });
                continue;
            }
            for (block, slots, rows) in near.by_stored_block() {
                let mut scratch = Scratch::<T>::new(BLOCK);
                let whole = &mut scratch.as_chunks_mut().0[0];
                T::unpack(&bytes[block * size..][..size], width, base, whole);
                rows.copy(whole, &mut out[slots]);
            }
        }
        Ok(())
    }
}

/// Packs `values` as words of `T`, which may be narrower than they are.
fn pack<V: Integer, T: Word>(values: &[V], base: u64, width: usize, packed: &mut [u8]) {
    let base = T::truncate(base);
    let mut scratch = Scratch::<T>::new(BLOCK);
    let block = &mut scratch.as_chunks_mut::<BLOCK>().0[0];
    // At width 0 there are no bytes, but a chunk may not be empty.
    let packed_blocks = packed.chunks_mut(block_bytes(width).max(1));
    for (values, packed) in values.chunks(BLOCK).zip(packed_blocks) {
        vectorized!(for (word, value) in block.iter_mut().zip(values) {
            *word = T::truncate(value.widen());
        });
        // The last block is stored whole, padded with zero bits.
        block[values.len()..].fill(base);
        T::pack(block, base, width, packed);
    }
}

impl Encoding for BitPacked {
    fn id(&self) -> &'static str {
        "fastlanes.bitpacked"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let wire = Wire::of(array).message(&Message {
            width: self.width as u32,
            ..Message::default()
        });
        let wire = wire
            .buffer(self.packed.clone(), array.integer_type()?.width())
            .validity_last();
        Ok(Some(Wire {
            patches_field: Some(PATCHES_FIELD),
            ..wire
        }))
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        _: &mut Context,
    ) -> Result<Option<Array>> {
        self.settled_verdicts(array, 0, predicate)
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(
        &self,
        _: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        _: &mut Context,
    ) -> Result<Valid> {
        with_word!(out.len() / rows.len(), T => self.unpack::<T>(rows, 0, cast_slice_mut(out)))?;
        Ok(None)
    }
}
