//! Lists of any length, stored by offsets or as views.

use arrow_buffer::OffsetBuffer;
use vortex_buffer::{Result, ensure, error};

use super::bounds_at;
use crate::{
    Array, Canonical, Context, DType, Encoding, Frame, Kind, Lists, Ranges, Step, Stored, Values,
    Wire,
};

#[derive(prost::Message)]
struct Message {
    #[prost(uint64, tag = "1")]
    elements: u64,
    #[prost(uint32, tag = "2")]
    offsets_ptype: u32,
    #[prost(uint32, tag = "3")]
    sizes_ptype: u32,
}

fn load_elements(node: &Stored<'_>) -> Result<(Array, Message)> {
    let Kind::List(element) = node.dtype.kind() else {
        return Err(node.fault("cannot hold that type"));
    };
    let message: Message = node.message()?;
    Ok((
        node.child(0, DType::clone(element), message.elements as usize)?,
        message,
    ))
}

fn check_parts(dtype: &DType, elements: &Array, integers: &[&Array]) -> Result<()> {
    let fits =
        matches!(dtype.kind(), Kind::List(element) if element.kind() == elements.dtype().kind());
    ensure!(fits, Invalid, "{elements:?} are no elements of {dtype}");
    integers
        .iter()
        .try_for_each(|array| array.integer_type().map(drop))
}

fn wire(array: &Array) -> Result<Option<Wire>> {
    let ptype = |index: usize| {
        array
            .children()
            .get(index)
            .map_or(Ok(0), |child| child.integer_type().map(|it| it as u32))
    };
    let message = Message {
        elements: array.child(0).len() as u64,
        offsets_ptype: ptype(1)?,
        sizes_ptype: ptype(2)?,
    };
    Ok(Some(Wire::of(array).message(&message).validity_last()))
}

/// Lists end to end. The children are the elements and the offsets.
#[derive(Clone, Debug)]
pub struct List;

impl List {
    /// The lists between neighbouring `offsets` of `elements`.
    pub fn of(dtype: DType, elements: Array, offsets: Array) -> Result<Array> {
        check_parts(&dtype, &elements, &[&offsets])?;
        let len = offsets
            .len()
            .checked_sub(1)
            .ok_or_else(|| error!(Invalid, "lists need at least one offset"))?;
        Ok(Array::new(Self, dtype, len, vec![elements, offsets]))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let (elements, message) = load_elements(node)?;
        let offsets = node.integer_child(1, message.offsets_ptype, false, node.len + 1)?;
        node.with_validity(2, Self::of(node.dtype.clone(), elements, offsets)?)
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
        let (elements, offsets, rows) = (
            frame.array.child(0),
            frame.array.child(1),
            frame.rows.selection(),
        );
        let ranges = match rows.as_range() {
            Some(rows)
                if elements.len() <= i32::MAX as usize && offsets.integer_type()?.width() <= 4 =>
            {
                let found = offsets.integers::<i32>((rows.start..rows.end + 1).into(), frame.cx)?;
                ensure!(
                    found[0] >= 0 && found.is_sorted(),
                    Corrupt,
                    "list offsets out of order"
                );
                Ranges::Offsets(OffsetBuffer::new(found.into_values()))
            }
            _ => {
                let bounds = bounds_at(offsets, rows, elements.len(), frame.cx)?;
                Ranges::collect(bounds.iter().map(|&[start, end]| start..end), frame.cx)?
            }
        };
        frame.finish(None, Values::List(Lists::new(ranges, elements.clone())?))
    }
}

/// Lists anywhere in their elements. The children are the elements, the starts and the sizes.
#[derive(Clone, Debug)]
pub struct ListView;

impl ListView {
    /// The lists of `sizes` elements from `starts`.
    pub fn of(dtype: DType, elements: Array, starts: Array, sizes: Array) -> Result<Array> {
        check_parts(&dtype, &elements, &[&starts, &sizes])?;
        ensure!(
            starts.len() == sizes.len(),
            Invalid,
            "{} starts for {} sizes",
            starts.len(),
            sizes.len()
        );
        Ok(Array::new(
            Self,
            dtype,
            sizes.len(),
            vec![elements, starts, sizes],
        ))
    }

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
        let starts = node.integer_child(1, message.offsets_ptype, false, node.len)?;
        let sizes = node.integer_child(2, message.sizes_ptype, false, node.len)?;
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
        let starts = frame
            .array
            .child(1)
            .integers(frame.rows.selection(), frame.cx)?
            .into_values();
        let sizes = frame
            .array
            .child(2)
            .integers(frame.rows.selection(), frame.cx)?
            .into_values();
        frame.finish(
            None,
            Values::List(Lists::new(
                Ranges::Views { starts, sizes },
                frame.array.child(0).clone(),
            )?),
        )
    }
}
