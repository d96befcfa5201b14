use bytemuck::cast_slice_mut;
use vortex_array::encodings::{Patched, PatchesMessage};
use vortex_array::{
    Array, Context, DType, Encoding, Frame, Mask, PType, Result, Selection, Step, Stored, Valid,
    Wire, ensure,
};
use vortex_buffer::Scratch;
use vortex_codec::{Word, vectorized};

use super::nullability::check_not_nullable;

/// Floats cut in two. The children are the left parts, which are looked up and perhaps patched, and the right parts.
#[derive(Clone, Debug)]
pub struct AlpRd {
    right_width: usize,
}

/// Up to eight left parts, looked up by the only child.
#[derive(Clone, Debug)]
struct LeftParts(Vec<u32>);

#[derive(prost::Message)]
struct Message {
    #[prost(uint32, tag = "1")]
    right_width: u32,
    #[prost(uint32, tag = "2")]
    count: u32,
    #[prost(uint32, repeated, tag = "3")]
    dictionary: Vec<u32>,
    #[prost(uint32, tag = "4")]
    codes_ptype: u32,
    #[prost(message, optional, tag = "5")]
    patches: Option<PatchesMessage>,
}

impl AlpRd {
    /// The left parts that `codes` name in `dictionary`. Patches may be laid over the result.
    pub fn left_parts(codes: Array, dictionary: Vec<u32>) -> Result<Array> {
        ensure!(
            dictionary.len() <= 8,
            Corrupt,
            "vortex.alprd has {} left parts",
            dictionary.len()
        );
        let dtype = DType::primitive(PType::U16, codes.dtype().is_nullable());
        Ok(Array::new(
            LeftParts(dictionary),
            dtype,
            codes.len(),
            vec![codes],
        ))
    }

    /// The floats whose bits are `left` above `right_width` bits of `right`.
    pub fn of(left: Array, right: Array, right_width: usize) -> Result<Array> {
        check_not_nullable(&right, "the right parts of vortex.alprd")?;
        let width = right.integer_type()?.width();
        ensure!(
            width >= 4 && right_width < 8 * width && left.len() == right.len(),
            Corrupt,
            "vortex.alprd is cut wrongly"
        );
        let dtype = DType::primitive(
            if width == 4 { PType::F32 } else { PType::F64 },
            left.dtype().is_nullable(),
        );
        Ok(Array::new(
            Self { right_width },
            dtype,
            left.len(),
            vec![left, right],
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let (ptype, mut message) = (node.ptype(PType::is_float)?, node.message::<Message>()?);
        message.dictionary.truncate(message.count as usize);
        let codes =
            node.integer_child(0, message.codes_ptype, node.dtype.is_nullable(), node.len)?;
        let left = Self::left_parts(codes, message.dictionary)?;
        let left = message
            .patches
            .iter()
            .try_fold(left, |left, patches| patches.apply(node, 2, left))?;
        Self::of(
            left,
            node.child(1, PType::integer(ptype.width(), false), node.len)?,
            message.right_width as usize,
        )
    }

    fn join<T: Word>(&self, left: &[u16], right: &mut [T]) {
        let shift = self.right_width % T::BITS;
        vectorized!(
            right
                .iter_mut()
                .zip(left)
                .for_each(|(bits, &left)| *bits = *bits | T::truncate(left.into()) << shift)
        );
    }
}

impl Encoding for AlpRd {
    fn id(&self) -> &'static str {
        "vortex.alprd"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let mut left = array.child(0);
        let mut patches = None;
        let mut patch_children: &[Array] = &[];
        if let Some(patched) = left.encoded_as::<Patched>() {
            patches = patched.message(left)?;
            if patches.is_none() || patched.may_fill_nulls(left) {
                return Ok(None);
            }
            patch_children = &left.children()[1..];
            left = left.child(0);
        }
        let Some(LeftParts(dictionary)) = left.encoded_as() else {
            return Ok(None);
        };
        let message = Message {
            right_width: self.right_width as u32,
            count: dictionary.len() as u32,
            dictionary: dictionary.clone(),
            codes_ptype: left.child(0).integer_type()? as u32,
            patches,
        };
        let children = [left.child(0), array.child(1)]
            .into_iter()
            .chain(patch_children)
            .cloned()
            .collect();
        Ok(Some(Wire {
            children,
            ..Wire::of(array).message(&message)
        }))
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
        let mut left = Scratch::<u16>::new(rows.len());
        let valid = Mask::both(
            array.child(0).read(rows, &mut left, cx)?,
            array.child(1).read(rows, out, cx)?,
        );
        match out.len() / rows.len() {
            4 => self.join::<u32>(&left, cast_slice_mut(out)),
            _ => self.join::<u64>(&left, cast_slice_mut(out)),
        }
        Ok(valid)
    }
}

impl Encoding for LeftParts {
    fn id(&self) -> &'static str {
        "left parts"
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
        let out = cast_slice_mut::<_, u16>(out);
        let valid = array.child(0).read_as(rows, out, cx)?;
        let parts: [u16; 8] =
            std::array::from_fn(|code| self.0.get(code).map_or(0, |&part| part as u16));
        // Eight comparisons vectorize, and a lookup does not. Codes under patches and nulls may be anything.
        vectorized!(for code in out {
            *code = (0..8).fold(0, |part, own| {
                part | parts[own] & u16::from(*code == own as u16).wrapping_neg()
            });
        });
        Ok(valid)
    }
}
