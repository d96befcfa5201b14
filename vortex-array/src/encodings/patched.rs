use bytemuck::{cast_slice, cast_slice_mut};
use prost::Message;
use vortex_buffer::{Mask, Result, Scratch, Selection, Valid, ensure};

use super::Constant;
use super::positions::Positions;
use crate::filter::ValuePredicate;
use crate::serde::MAX_ROWS;
use crate::{
    Array, Context, DType, Encoding, Frame, PType, Step, Stored, ValiditySlot, Value, Wire,
    with_cell,
};

/// An array with some rows replaced. The children are that array, the rows, and their values.
///
/// Over a constant it is stored as `vortex.sparse`. The patches of other stored nodes are loaded as this, and folded
/// back when stored.
#[derive(Clone, Debug)]
pub struct Patched {
    positions: Positions,
    /// The position that stands for row 0.
    offset: usize,
    /// Whether a null row stays null under a patch, as it does in every stored node but `vortex.sparse`.
    keeps_nulls: bool,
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
    /// This array with the rows at `positions`, which are strictly increasing, replaced by `values`.
    pub fn patched(self, positions: Self, values: Self) -> Result<Self> {
        Patched::of(self, positions, values, 0, false)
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
        2 + usize::from(self.chunk_offsets_ptype.is_some())
    }

    /// Lays the patches, which start at child `first` of `node`, over `base`.
    pub fn apply(&self, node: &Stored<'_>, first: usize, base: Array) -> Result<Array> {
        self.load(node, first, base, true)
    }

    fn load(
        &self,
        node: &Stored<'_>,
        first: usize,
        base: Array,
        keeps_nulls: bool,
    ) -> Result<Array> {
        let (count, offset) = (self.count as usize, self.offset as usize);
        node.check(
            count <= node.len && offset <= MAX_ROWS,
            "has more patches than rows",
        )?;
        let positions = node.integer_child(first, self.positions_ptype, false, count)?;
        let values = node.child(first + 1, base.dtype().clone(), count)?;
        Patched::of(base, positions, values, offset, keeps_nulls)
    }
}

impl Patched {
    fn of(
        base: Array,
        positions: Array,
        values: Array,
        offset: usize,
        keeps_nulls: bool,
    ) -> Result<Array> {
        positions.integer_type()?;
        let fits = positions.len() == values.len() && values.dtype().kind() == base.dtype().kind();
        ensure!(fits, Invalid, "{values:?} are no patches for {base:?}");
        let (len, count) = (base.len(), values.len());
        let dtype = base
            .dtype()
            .with_nullable(base.dtype().is_nullable() || values.dtype().is_nullable());
        let keeps_nulls = keeps_nulls && base.dtype().is_nullable();
        if dtype.width().is_some() {
            return Ok(Array::new(
                Self {
                    positions: Positions::default(),
                    offset,
                    keeps_nulls,
                },
                dtype,
                len,
                vec![base, positions, values],
            ));
        }
        // Values of other forms are placed by the dictionary, which knows them all.
        let (rest, codes) = match base.encoded_as::<Constant>() {
            Some(_) => (
                base.slice(0..len.min(1))?,
                Array::constant(PType::U64.into(), Value::Int(count as i128), len)?,
            ),
            None => (
                base,
                Array::sequence(PType::U64.into(), count as i128, 1, len)?,
            ),
        };
        let codes = Self::of(
            codes,
            positions,
            Array::counting(PType::U64, count)?,
            offset,
            false,
        )?;
        Array::dict(codes, Array::chunked(dtype, vec![values, rest])?)
    }

    /// Describes the patches of `array` for a stored node, if the format allows their positions.
    pub fn message(&self, array: &Array) -> Result<Option<PatchesMessage>> {
        let positions = array.child(1);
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
        !self.keeps_nulls && array.child(0).dtype().is_nullable()
    }

    pub(super) fn load_sparse(node: &Stored<'_>) -> Result<Array> {
        node.message::<SparseMessage>()?
            .patches
            .load(node, 0, Constant::load(node)?, false)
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
        let base = array.child(0);
        let mut wire = base.wire(cx)?;
        // A node that has room for a validity has no nulls yet.
        let loses_values = self.may_fill_nulls(array) && wire.validity == ValiditySlot::None;
        if base.encoded_as::<Constant>().is_some()
            && wire.id == "vortex.constant"
            && !self.keeps_nulls
        {
            wire = Wire {
                id: self.id(),
                ..wire
            }
            .message(&SparseMessage { patches });
        } else if !loses_values && let Some(field) = wire.patches_field.take() {
            prost::encoding::message::encode(field, &patches, &mut wire.metadata);
        } else {
            return Ok(None);
        }
        wire.children.extend_from_slice(&array.children()[1..]);
        Ok(Some(wire))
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
        let mut valid = array.child(0).read(rows, out, cx)?;
        let (positions, targets, width) = (
            array.child(1),
            rows.shifted(self.offset),
            out.len() / rows.len(),
        );
        let (mut slots, mut hits) = (
            Scratch::<u16>::new(rows.len()),
            Scratch::<usize>::new(rows.len()),
        );
        let patches = if let Some(range) = targets
            .as_range()
            .filter(|_| !self.positions.are_few(positions, rows))
        {
            let all = self.positions.all(positions, cx)?;
            let first = all.partition_point(|&position| position < range.start as u64);
            let inside = all[first..]
                .iter()
                .take_while(|&&position| position < range.end as u64);
            let count = slots
                .iter_mut()
                .zip(inside)
                .map(|(slot, &at)| *slot = (at as usize - range.start) as u16)
                .count();
            Selection::from(first..first + count)
        } else {
            let mut count = 0;
            self.positions.seek(
                positions,
                targets,
                self.offset + array.len(),
                cx,
                |slot, index, position| {
                    (slots[count], hits[count]) = (slot as u16, index);
                    count += usize::from(position == targets.get(slot) as u64);
                },
            )?;
            Selection::from_sorted(&hits[..count])
        };
        if patches.is_empty() {
            return Ok(valid);
        }
        let mut values = Scratch::<u8>::new(patches.len() * width);
        let values_valid = array.child(2).read(patches, &mut values, cx)?;
        with_cell!(width, Cell => {
            let out = cast_slice_mut::<_, Cell>(out);
            slots.iter().zip(cast_slice(&values)).for_each(|(&slot, &value)| out[usize::from(slot)] = value);
        });
        if valid.is_some() && !self.keeps_nulls || values_valid.is_some() {
            let (mask, patched) = (
                valid.get_or_insert(Mask::ALL),
                values_valid.unwrap_or(Mask::ALL),
            );
            for (patch, slot) in slots[..patches.len()]
                .iter()
                .map(|&slot| usize::from(slot))
                .enumerate()
            {
                mask.set(
                    slot,
                    patched.get(patch) && (mask.get(slot) || !self.keeps_nulls),
                );
            }
        }
        Ok(valid)
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        if self.keeps_nulls {
            // A verdict does not tell a null from a value that fails.
            return Ok(None);
        }
        let children = vec![
            array.child(0).matches(test, cx)?,
            array.child(1).clone(),
            array.child(2).matches(test, cx)?,
        ];
        Ok(Some(Array::new(
            self.clone(),
            DType::BOOL.with_nullable(true),
            array.len(),
            children,
        )))
    }
}
