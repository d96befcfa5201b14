//! Lists of any length, stored by offsets or as views.

use arrow_buffer::OffsetBuffer;
use vortex_buffer::{Result, Selection, ensure, error};

use super::indices::{bounds_at, checked_indices};
use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::lists::{Lists, Ranges};
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::context::Context;
use crate::dtype::{DType, Kind};

const ELEMENTS: usize = 0;
const OFFSETS: usize = 1;
/// Only views have these.
const SIZES: usize = 2;

#[derive(prost::Message)]
struct ListMessage {
    #[prost(uint64, tag = "1")]
    elements: u64,
    #[prost(uint32, tag = "2")]
    offsets_ptype: u32,
    #[prost(uint32, tag = "3")]
    sizes_ptype: u32,
}

fn check_elements(dtype: &DType, elements: &Array) -> Result<()> {
    dtype.check_nesting()?;
    let fits = matches!(dtype.kind(), Kind::List(element) if element.admits(elements.dtype()));
    ensure!(fits, Invalid, "{elements:?} are no elements of {dtype}");
    Ok(())
}

fn load_elements(node: &Stored<'_>) -> Result<(Array, ListMessage)> {
    let Kind::List(element) = node.dtype.kind() else {
        return Err(node.wrong_type());
    };
    let message: ListMessage = node.message()?;
    let elements = node.child(ELEMENTS, DType::clone(element), message.elements as usize)?;
    Ok((elements, message))
}

/// The stored form of either kind of list.
fn wire(array: &Array) -> Result<Option<Wire>> {
    let sizes_ptype = match array.children().get(SIZES) {
        Some(sizes) => sizes.integer_type()? as u32,
        None => 0,
    };
    let message = ListMessage {
        elements: array.child(ELEMENTS).len() as u64,
        offsets_ptype: array.child(OFFSETS).integer_type()? as u32,
        sizes_ptype,
    };
    Ok(Some(Wire::of(array).message(&message).validity_last()))
}

/// Lists end to end. The children are the elements and the offsets.
#[derive(Clone, Debug)]
pub struct List;

impl List {
    /// The lists between neighbouring `offsets` of `elements`. The offsets are checked when read.
    pub fn of(dtype: DType, elements: Array, offsets: Array) -> Result<Array> {
        check_elements(&dtype, &elements)?;
        let offsets = checked_indices(offsets, "offsets")?;
        ensure!(
            !offsets.is_empty(),
            Invalid,
            "lists need at least one offset"
        );
        let len = offsets.len() - 1;
        Ok(Array::new(Self, dtype, len, vec![elements, offsets]))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let (elements, message) = load_elements(node)?;
        let offsets = node.integer_child(OFFSETS, message.offsets_ptype, false, node.len + 1)?;
        node.with_validity(2, Self::of(node.dtype.clone(), elements, offsets)?)
    }

    /// The wanted rows' elements: as Arrow's 32-bit offsets where those can say it, and otherwise as views.
    fn ranges(array: &Array, rows: Selection<'_>, cx: &mut Context) -> Result<Ranges> {
        let elements = array.child(ELEMENTS).len();
        let offsets = array.child(OFFSETS);
        if let Some(rows) = rows.as_range()
            && elements <= i32::MAX as usize
            && offsets.integer_type()?.width() <= size_of::<i32>()
        {
            let found = offsets.integers::<i32>((rows.start..rows.end + 1).into(), cx)?;
            ensure!(
                found[0] >= 0 && found.is_sorted(),
                Corrupt,
                "list offsets out of order"
            );
            return Ok(Ranges::Offsets(OffsetBuffer::new(found.into_values())));
        }
        let bounds = bounds_at(offsets, rows, elements, cx)?;
        Ranges::collect(bounds.iter().map(|&[start, end]| start..end), cx)
    }
}

impl Encoding for List {
    fn id(&self) -> &'static str {
        "vortex.list"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        wire(array)
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let ranges = Self::ranges(frame.array, frame.rows.selection(), frame.cx)?;
        let lists = Lists::new(ranges, frame.array.child(ELEMENTS).clone())?;
        frame.finish(None, Values::List(lists))
    }
}

/// Lists anywhere in their elements. The children are the elements, the starts and the sizes.
#[derive(Clone, Debug)]
pub struct ListView;

impl ListView {
    /// The lists of `sizes` elements from `starts`. Both are checked when read.
    pub fn of(dtype: DType, elements: Array, starts: Array, sizes: Array) -> Result<Array> {
        check_elements(&dtype, &elements)?;
        let starts = checked_indices(starts, "the starts of lists")?;
        let sizes = checked_indices(sizes, "the sizes of lists")?;
        let len = sizes.len();
        ensure!(
            starts.len() == len,
            Invalid,
            "{} starts for {len} sizes",
            starts.len()
        );
        Ok(Array::new(Self, dtype, len, vec![elements, starts, sizes]))
    }

    /// Decoded lists as views that lie end to end.
    pub(super) fn plain(decoded: &Canonical, cx: &mut Context) -> Result<Array> {
        let Values::List(lists) = decoded.values() else {
            return Err(error!(Invalid, "{} is no list", decoded.dtype()));
        };
        let (offsets, elements) = lists.end_to_end(decoded.nulls(), cx)?;
        let starts = Array::from_values(offsets[..decoded.len()].to_vec());
        let sizes = Array::from_values(offsets.lengths().map(|size| size as i32).collect());
        Self::of(decoded.dtype().clone(), elements, starts, sizes)?.with_nulls(decoded.nulls())
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let (elements, message) = load_elements(node)?;
        let starts = node.integer_child(OFFSETS, message.offsets_ptype, false, node.len)?;
        let sizes = node.integer_child(SIZES, message.sizes_ptype, false, node.len)?;
        node.with_validity(3, Self::of(node.dtype.clone(), elements, starts, sizes)?)
    }
}

impl Encoding for ListView {
    fn id(&self) -> &'static str {
        "vortex.listview"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        wire(array)
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let array = frame.array;
        let rows = frame.rows.selection();
        let ranges = Ranges::Views {
            starts: array.child(OFFSETS).integers(rows, frame.cx)?.into_values(),
            sizes: array.child(SIZES).integers(rows, frame.cx)?.into_values(),
        };
        let lists = Lists::new(ranges, array.child(ELEMENTS).clone())?;
        frame.finish(None, Values::List(lists))
    }
}
