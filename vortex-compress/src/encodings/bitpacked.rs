use bytemuck::cast_slice_mut;
use vortex_array::encodings::PatchesMessage;
use vortex_array::{
    Array, BLOCK, Buffer, Context, DType, Encoding, Frame, Result, Selection, Step, Stored, Valid,
    Wire, ensure, with_word,
};
use vortex_buffer::{BufferMut, Scratch};
use vortex_codec::bitpack::{block_bytes, unpack_one};
use vortex_codec::{Integer, Word, vectorized};

/// With fewer than one row in this many wanted, picking out each beats unpacking whole blocks.
const SPARSE: usize = 24;

/// Integers of a few bits each, in FastLanes blocks.
#[derive(Clone, Debug)]
pub struct BitPacked {
    packed: Buffer,
    width: usize,
}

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
        let bytes = dtype
            .ptype()
            .filter(|ptype| !ptype.is_float())
            .map_or(0, |ptype| ptype.width());
        ensure!(
            bytes > 0 && width <= 8 * bytes,
            Invalid,
            "{dtype} cannot be packed in {width} bits"
        );
        let mut packed = BufferMut::<u8>::new(values.len().div_ceil(BLOCK) * block_bytes(width))?;
        with_word!(bytes, T => pack::<V, T>(values, base, width, &mut packed));
        Ok(Array::new(
            Self {
                packed: packed.freeze().into(),
                width,
            },
            dtype,
            values.len(),
            Vec::new(),
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let (ptype, message) = (
            node.ptype(|ptype| !ptype.is_float())?,
            node.message::<Message>()?,
        );
        let (packed, width, offset) = (
            node.buffer(0)?,
            message.width as usize,
            message.offset as usize,
        );
        let fits = width <= 8 * ptype.width() && offset < BLOCK;
        let len = offset + node.len;
        node.check(
            fits && packed.len() == len.div_ceil(BLOCK) * block_bytes(width),
            "has a buffer of another size",
        )?;
        let array = Array::new(Self { packed, width }, node.dtype.clone(), len, Vec::new())
            .slice(offset..len)?;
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
        let (width, size) = (self.width, block_bytes(self.width));
        if let (Some(rows), ([whole], [])) = (
            rows.as_range().filter(|it| it.start % BLOCK == 0),
            out.as_chunks_mut(),
        ) {
            T::unpack(
                &self
                    .packed
                    .read(rows.start / BLOCK * size..rows.end / BLOCK * size)?,
                width,
                base,
                whole,
            );
            return Ok(());
        }
        for (slots, near) in rows.clusters(
            (self.packed.worthwhile_gap() / width.max(1))
                .saturating_mul(8)
                .max(BLOCK),
        ) {
            let (span, out) = (near.span(), &mut out[slots]);
            let first = span.start / BLOCK;
            let bytes = self
                .packed
                .read(first * size..span.end.div_ceil(BLOCK) * size)?;
            let (bytes, near) = (&*bytes, near.counted_from(first * BLOCK));
            if near.len() * SPARSE < span.len().max(BLOCK) {
                vectorized!(for (out, row) in out.iter_mut().zip(near.iter()) {
                    *out = unpack_one::<T>(&bytes[row / BLOCK * size..], width, row % BLOCK)
                        .wrapping_add(&base);
                });
                continue;
            }
            for (block, slots, rows) in near.by_stored_block() {
                let mut whole = Scratch::<T>::new(BLOCK);
                T::unpack(
                    &bytes[block * size..][..size],
                    width,
                    base,
                    &mut whole.as_chunks_mut().0[0],
                );
                rows.copy(&whole, &mut out[slots]);
            }
        }
        Ok(())
    }
}

fn pack<V: Integer, T: Word>(values: &[V], base: V, width: usize, packed: &mut [u8]) {
    let (mut block, base) = (Scratch::<T>::new(BLOCK), T::truncate(base.widen()));
    let block = &mut block.as_chunks_mut::<BLOCK>().0[0];
    for (values, packed) in values
        .chunks(BLOCK)
        .zip(packed.chunks_mut(block_bytes(width).max(1)))
    {
        vectorized!(
            block
                .iter_mut()
                .zip(values)
                .for_each(|(out, value)| *out = T::truncate(value.widen()))
        );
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
            patches_field: Some(3),
            ..wire
        }))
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
        with_word!(out.len() / rows.len(), T => self.unpack::<T>(rows, 0, cast_slice_mut(out)))
            .map(|()| None)
    }
}
