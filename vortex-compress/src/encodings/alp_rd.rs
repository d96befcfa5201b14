//! ALP-RD: floats whose top bits take few values, and whose other bits are stored as they are.

use bytemuck::cast_slice_mut;
use vortex_array::encodings::{Patched, PatchesMessage};
use vortex_array::{
    Array, Context, DType, Encoding, Frame, PType, Result, Selection, Step, Stored, Valid, Wire,
    ensure,
};
use vortex_buffer::Scratch;
use vortex_codec::{Word, vectorized};

use super::nullability::check_not_nullable;

/// The format's limit on the dictionary.
const MOST_LEFT_PARTS: usize = 8;

/// Floats cut in two. The children are the left parts, which are looked up and perhaps patched, and the right parts.
#[derive(Clone, Debug)]
pub struct AlpRd {
    right_width: usize,
}

/// Up to eight left parts, looked up by the only child. It is stored as part of the [`AlpRd`] above it.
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
            dictionary.len() <= MOST_LEFT_PARTS,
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
        let ptype = if width == 4 { PType::F32 } else { PType::F64 };
        let dtype = DType::primitive(ptype, left.dtype().is_nullable());
        Ok(Array::new(
            Self { right_width },
            dtype,
            left.len(),
            vec![left, right],
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let ptype = node.ptype(PType::is_float)?;
        let mut message: Message = node.message()?;
        message.dictionary.truncate(message.count as usize);
        let nullable = node.dtype.is_nullable();
        let codes = node.integer_child(0, message.codes_ptype, nullable, node.len)?;
        let mut left = Self::left_parts(codes, message.dictionary)?;
        if let Some(patches) = message.patches {
            left = patches.apply(node, 2, left)?;
        }
        let right = node.child(1, PType::integer(ptype.width(), false), node.len)?;
        Self::of(left, right, message.right_width as usize)
    }
}

/// Puts each left part above its right one.
#[inline(always)]
fn join<T: Word>(left: &[u16], right: &mut [T], right_width: usize) {
    // `%` changes nothing, but shows the compiler that the shift is in range.
    let shift = right_width % T::BITS;
    for (bits, &left) in right.iter_mut().zip(left) {
        *bits = *bits | T::truncate(left.into()) << shift;
    }
}

impl Encoding for AlpRd {
    fn id(&self) -> &'static str {
        "vortex.alprd"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        // The dictionary and any patches are nodes of their own here, and one node when stored.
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
        let mut children = vec![left.child(0).clone(), array.child(1).clone()];
        children.extend_from_slice(patch_children);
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
        let valid = array.child(0).read(rows, &mut left, cx)?;
        array.child(1).read(rows, out, cx)?;
        match out.len() / rows.len() {
            4 => vectorized!(join::<u32>(&left, cast_slice_mut(out), self.right_width)),
            _ => vectorized!(join::<u64>(&left, cast_slice_mut(out), self.right_width)),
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
        let mut parts = [0u16; MOST_LEFT_PARTS];
        for (part, &stored) in parts.iter_mut().zip(&self.0) {
            *part = stored as u16;
        }
        // Eight comparisons vectorize, and a lookup does not. Codes under patches and nulls may be anything.
        vectorized!(for cell in out {
            let mut found = 0;
            for (code, part) in parts.iter().enumerate() {
                found |= part & u16::from(*cell == code as u16).wrapping_neg();
            }
            *cell = found;
        });
        Ok(valid)
    }
}
