//! An array with some rows replaced: the exceptions of other encodings, and sparse arrays.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use prost::Message;
use vortex_buffer::{BLOCK, Mask, Result, Scratch, Selection, Valid, ensure};
use vortex_codec::vectorized;

use super::Constant;
use super::indices::checked_indices;
use super::positions::{Found, Positions};
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::ValuePredicate;
use crate::array::stored::Stored;
use crate::array::wire::{ValiditySlot, Wire};
use crate::array::{Array, MAX_ROWS};
use crate::context::Context;
use crate::dtype::{DType, PType};
use crate::scalar::Value;
use crate::with_cell;

/// An array with some rows replaced. The children are that array, the rows, and their values.
///
/// Over a constant it is stored as `vortex.sparse`. The patches of other stored nodes are loaded as this, and folded
/// back when stored.
#[derive(Clone, Debug)]
pub struct Patched {
    positions: Positions,
    /// The position that stands for row 0.
    offset: usize,
    null_rows: NullRows,
}

const BASE: usize = 0;
const POSITIONS: usize = 1;
const VALUES: usize = 2;

/// What a patch does to a row that is null beneath it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NullRows {
    /// Nothing, as in every stored node but `vortex.sparse`.
    StayNull,
    /// It replaces the row, like any other.
    AreReplaced,
}

/// The patches among one block of rows.
struct BlockPatches {
    count: usize,
    /// The first `count` are the slots that they replace.
    slots: Scratch<u16>,
    values: Scratch<u8>,
    valid: Valid,
}

impl BlockPatches {
    #[inline]
    fn slots(&self) -> &[u16] {
        &self.slots[..self.count]
    }
}

/// The description of patches inside a stored node's metadata.
#[derive(Clone, Message)]
pub struct PatchesMessage {
    #[prost(uint64, tag = "1")]
    count: u64,
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(uint32, tag = "3")]
    positions_ptype: u32,
    #[prost(uint32, optional, tag = "5")]
    chunk_offsets_ptype: Option<u32>,
}

#[derive(Message)]
struct SparseMessage {
    #[prost(message, required, tag = "1")]
    patches: PatchesMessage,
}

impl Array {
    /// This array with the rows at `positions` replaced by `values`. The positions are strictly increasing, which is
    /// checked when they are read.
    pub fn patched(self, positions: Self, values: Self) -> Result<Self> {
        let positions = checked_indices(positions, "the positions of patches")?;
        if let Some(last) = positions.len().checked_sub(1) {
            let mut position = [0u64];
            positions.read_as(
                (last..last + 1).into(),
                &mut position,
                &mut Context::default(),
            )?;
            let len = self.len();
            ensure!(
                position[0] < len as u64,
                Invalid,
                "a patch lies outside the {len} rows"
            );
        }
        Patched::of(self, positions, values, 0, NullRows::AreReplaced)
    }
}

impl PatchesMessage {
    /// Describes patches at `positions`.
    pub fn of(positions: &Array) -> Result<Self> {
        Ok(Self {
            count: positions.len() as u64,
            positions_ptype: positions.integer_type()? as u32,
            ..Self::default()
        })
    }

    /// The number of children that the patches take. The third is an index, which is not needed.
    pub fn children(&self) -> usize {
        if self.chunk_offsets_ptype.is_some() {
            3
        } else {
            2
        }
    }

    /// Lays the patches, which start at child `first` of `node`, over `base`.
    pub fn apply(&self, node: &Stored<'_>, first: usize, base: Array) -> Result<Array> {
        self.load(node, first, base, NullRows::StayNull)
    }

    fn load(
        &self,
        node: &Stored<'_>,
        first: usize,
        base: Array,
        null_rows: NullRows,
    ) -> Result<Array> {
        let count = self.count as usize;
        let offset = self.offset as usize;
        node.check(
            count <= node.len && offset <= MAX_ROWS,
            "has more patches than rows",
        )?;
        let positions = node.integer_child(first, self.positions_ptype, false, count)?;
        let values = node.child(first + 1, base.dtype().clone(), count)?;
        Patched::of(base, positions, values, offset, null_rows)
    }
}

impl Patched {
    fn of(
        base: Array,
        positions: Array,
        values: Array,
        offset: usize,
        mut null_rows: NullRows,
    ) -> Result<Array> {
        let fits = positions.len() == values.len() && values.dtype().kind() == base.dtype().kind();
        ensure!(fits, Invalid, "{values:?} are no patches for {base:?}");
        let nullable = base.dtype().is_nullable() || values.dtype().is_nullable();
        let dtype = base.dtype().with_nullable(nullable);
        if dtype.width().is_none() {
            return Self::as_dictionary(dtype, base, positions, values, offset);
        }
        // Without nulls the two agree, and this one allows more shortcuts.
        if !base.dtype().is_nullable() {
            null_rows = NullRows::AreReplaced;
        }
        let patched = Self {
            positions: Positions::default(),
            offset,
            null_rows,
        };
        Ok(Array::new(
            patched,
            dtype,
            base.len(),
            vec![base, positions, values],
        ))
    }

    /// Values that have no width are placed by a dictionary, which knows every form. It holds the patches and then the
    /// base, and its codes are what is patched.
    fn as_dictionary(
        dtype: DType,
        mut base: Array,
        positions: Array,
        values: Array,
        offset: usize,
    ) -> Result<Array> {
        let len = base.len();
        let first_base_code = values.len() as i128;
        let base_codes = if base.encoded_as::<Constant>().is_some() {
            base = base.slice(0..len.min(1))?;
            Array::constant(PType::U64.into(), Value::Int(first_base_code), len)?
        } else {
            Array::sequence(PType::U64.into(), first_base_code, 1, len)?
        };
        let patch_codes = Array::counting(PType::U64, values.len())?;
        let codes = Self::of(
            base_codes,
            positions,
            patch_codes,
            offset,
            NullRows::AreReplaced,
        )?;
        Array::dict(codes, Array::chunked(dtype, vec![values, base])?)
    }

    /// Describes the patches of `array` for a stored node, if the format allows their positions.
    pub fn message(&self, array: &Array) -> Result<Option<PatchesMessage>> {
        let positions = array.child(POSITIONS);
        if positions.is_empty() || positions.integer_type()?.is_signed() {
            return Ok(None);
        }
        Ok(Some(PatchesMessage {
            offset: self.offset as u64,
            ..PatchesMessage::of(positions)?
        }))
    }

    /// Whether a patch of `array` may give a value to a row that is null beneath it. Only `vortex.sparse` can store
    /// that: in any other node the row would come back null.
    pub fn may_fill_nulls(&self, array: &Array) -> bool {
        self.null_rows == NullRows::AreReplaced && array.child(BASE).dtype().is_nullable()
    }

    pub(super) fn load_sparse(node: &Stored<'_>) -> Result<Array> {
        let message: SparseMessage = node.message()?;
        let base = Constant::load(node)?;
        message.patches.load(node, 0, base, NullRows::AreReplaced)
    }

    /// The patches whose positions lie in `range`, which are neighbours. The slot of each is written to `slots`.
    fn patches_in(
        &self,
        array: &Array,
        range: Range<usize>,
        slots: &mut [u16],
        cx: &mut Context,
    ) -> Result<Range<usize>> {
        let all = self.positions.all(array.child(POSITIONS), cx)?;
        let first = all.partition_point(|&position| position < range.start as u64);
        // Each patch has a row of its own, which bounds the search for the last.
        let near = &all[first..all.len().min(first + range.len())];
        let near = &near[..near.partition_point(|&position| position < range.end as u64)];
        vectorized!(distances_from(range.start as u64, near, slots));
        Ok(first..first + near.len())
    }

    /// The number of patches whose positions are among `targets`. The slot of each is written to `slots`, and its
    /// index to `indices`.
    fn patches_at(
        &self,
        array: &Array,
        targets: Selection<'_>,
        slots: &mut [u16],
        indices: &mut [usize],
        cx: &mut Context,
    ) -> Result<usize> {
        let mut count = 0;
        // Every target is written down, and one without a patch is overwritten by the next. That takes no branch.
        let note = |slot: usize, found: Found| {
            slots[count] = slot as u16;
            indices[count] = found.index;
            count += usize::from(found.position == targets.get(slot) as u64);
        };
        let greatest = self.offset + array.len();
        self.positions
            .seek(array.child(POSITIONS), targets, greatest, cx, note)?;
        Ok(count)
    }

    /// The patches of one block of rows, if it has any. Their values have `width` bytes.
    #[inline]
    fn patches_among(
        &self,
        array: &Array,
        rows: Selection<'_>,
        width: usize,
        cx: &mut Context,
    ) -> Result<Option<BlockPatches>> {
        let targets = rows.shifted(self.offset);
        let mut slots = Scratch::<u16>::new(rows.len());
        let mut indices;
        let patches = if let Some(range) = targets.as_range()
            && !self.positions.are_few(array.child(POSITIONS), rows)
        {
            Selection::from(self.patches_in(array, range, &mut slots, cx)?)
        } else {
            indices = Scratch::<usize>::new(rows.len());
            let count = self.patches_at(array, targets, &mut slots, &mut indices, cx)?;
            Selection::from_sorted_unchecked(&indices[..count])
        };
        if patches.is_empty() {
            return Ok(None);
        }

        let stored = array.child(VALUES);
        let mut values = Scratch::<u8>::new(patches.len() * width);
        // A whole block is most likely one of many, which would each decode a few values, and that slowly.
        let valid = if rows.len() == BLOCK && targets.as_range().is_some() {
            let decoded = stored.cells(cx)?.canonical();
            decoded.read(stored, patches, &mut values, cx)?
        } else {
            stored.read(patches, &mut values, cx)?
        };
        Ok(Some(BlockPatches {
            count: patches.len(),
            slots,
            values,
            valid,
        }))
    }

    /// The validity of a block after the patches in `slots`.
    fn patch_validity(&self, base_valid: Valid, slots: &[u16], patches_valid: Valid) -> Valid {
        let replaces_nulls = self.null_rows == NullRows::AreReplaced;
        let may_fill_nulls = replaces_nulls && base_valid.is_some();
        if !may_fill_nulls && patches_valid.is_none() {
            return base_valid;
        }
        let mut valid = base_valid.unwrap_or(Mask::ALL);
        let patches_valid = patches_valid.unwrap_or(Mask::ALL);
        for (patch, &slot) in slots.iter().enumerate() {
            let slot = usize::from(slot);
            valid.set(
                slot,
                patches_valid.get(patch) && (replaces_nulls || valid.get(slot)),
            );
        }
        Some(valid)
    }
}

#[inline(always)]
fn distances_from(start: u64, positions: &[u64], distances: &mut [u16]) {
    for (distance, position) in distances.iter_mut().zip(positions) {
        *distance = (position - start) as u16;
    }
}

impl Encoding for Patched {
    fn id(&self) -> &'static str {
        "vortex.sparse"
    }

    fn wire(&self, array: &Array, cx: &mut Context) -> Result<Option<Wire>> {
        let Some(patches) = self.message(array)? else {
            return Ok(None);
        };
        let base = array.child(BASE);
        let mut wire = base.wire(cx)?;
        let is_sparse = base.encoded_as::<Constant>().is_some()
            && wire.id == "vortex.constant"
            && self.null_rows == NullRows::AreReplaced;
        // A node that has room for a validity has no nulls yet.
        let loses_values = self.may_fill_nulls(array) && wire.validity == ValiditySlot::None;
        if is_sparse {
            wire.id = self.id();
            wire = wire.message(&SparseMessage { patches });
        } else if !loses_values && let Some(field) = wire.patches_field.take() {
            prost::encoding::message::encode(field, &patches, &mut wire.metadata);
        } else {
            return Ok(None);
        }
        wire.children
            .extend_from_slice(&array.children()[POSITIONS..]);
        Ok(Some(wire))
    }

    /// The stored form has the buffers of the base.
    fn buffer_bytes(&self, _: &Array) -> usize {
        0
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
        let base_valid = array.child(BASE).read(rows, out, cx)?;
        let width = out.len() / rows.len();
        let Some(patches) = self.patches_among(array, rows, width, cx)? else {
            return Ok(base_valid);
        };
        with_cell!(width, Cell => {
            let out = cast_slice_mut::<_, Cell>(out);
            for (&slot, &value) in patches.slots().iter().zip(cast_slice(&patches.values)) {
                out[usize::from(slot)] = value;
            }
        });
        Ok(self.patch_validity(base_valid, patches.slots(), patches.valid))
    }

    fn read_bits(
        &self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Mask, Valid)> {
        let (mut bits, base_valid) = array.child(BASE).read_bits(rows, cx)?;
        let Some(patches) = self.patches_among(array, rows, size_of::<bool>(), cx)? else {
            return Ok((bits, base_valid));
        };
        for (&slot, &value) in patches.slots().iter().zip(&*patches.values) {
            bits.set(usize::from(slot), value != 0);
        }
        Ok((
            bits,
            self.patch_validity(base_valid, patches.slots(), patches.valid),
        ))
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        if self.null_rows == NullRows::StayNull {
            // A verdict does not tell a null from a value that fails.
            return Ok(None);
        }
        let children = vec![
            array.child(BASE).matches(predicate, cx)?,
            array.child(POSITIONS).clone(),
            array.child(VALUES).matches(predicate, cx)?,
        ];
        let dtype = DType::BOOL.with_nullable(true);
        Ok(Some(Array::new(self.clone(), dtype, array.len(), children)))
    }
}
