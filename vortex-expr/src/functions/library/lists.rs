//! Functions of lists and maps.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array, new_empty_array, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_select::interleave::interleave;
use arrow_select::take::take;
use vortex_array::DType;
use vortex_array::compute::Comparison;
use vortex_buffer::Result;

use super::choice::holds;
use crate::functions::base::argument::Argument;
use crate::functions::base::common_type::{Purpose, meet};
use crate::functions::base::lists::{ListOperand, finish_lists};
use crate::functions::base::operands::{OnFailure, Operands, Outcome, at, place, relabeled};
use crate::functions::base::signature::{Nulls, Resolution, Signature};
use crate::functions::base::types::{SqlType, arrow_type};
use crate::functions::call::{Call, cast};

pub fn length(arguments: &[Argument]) -> Resolution {
    let list @ (SqlType::List(..) | SqlType::Null) = arguments[0].own_type()? else {
        return Ok(None);
    };
    let signature = Signature::new([list], SqlType::I64, |operands| {
        let lists = ListOperand::of(&operands.arrays[0]);
        let lengths = operands.each(|row| Some(lists.range(row).len() as i64))?;
        operands.finish(lengths)
    });
    Ok(Some(signature.never_failing()))
}

/// `list[position]`. The first is 1 and the last is -1. Any position that the list lacks gives null.
pub fn element(arguments: &[Argument]) -> Resolution {
    let list = arguments[0].own_type()?;
    let result = match &list {
        SqlType::Null => return Signature::null(arguments, SqlType::Null).map(Some),
        SqlType::List(element, _) if arguments[1].is_integer() => SqlType::of(element),
        _ => return Ok(None),
    };
    let signature = Signature::new([list, SqlType::I64], result, |operands| {
        let lists = ListOperand::of(&operands.arrays[0]);
        let positions = operands.values::<i64>(1);
        gather(operands, lists.elements, |row| {
            let mut range = lists.range(row);
            match at(&positions, row) {
                0 => None,
                position @ 1.. => range.nth(usize::try_from(position - 1).ok()?),
                position => range.nth_back(usize::try_from(-(position + 1)).ok()?),
            }
        })
    });
    Ok(Some(
        signature.with_nulls(Nulls::StrictAndMore).never_failing(),
    ))
}

/// The result that has, in each row, the one of `values` that `position` finds, or else null.
fn gather(
    operands: &mut Operands<'_>,
    values: &ArrayRef,
    position: impl Fn(usize) -> Option<usize>,
) -> Outcome {
    operands.on_failure = OnFailure::Null;
    let positions = operands.each(|row| Some(position(row)? as u64))?;
    let positions = UInt64Array::new(positions, operands.nulls.take());
    if positions.null_count() == positions.len() {
        return Ok(new_null_array(operands.result, operands.rows));
    }
    Ok(relabeled(
        &take(values, &positions, None)?,
        operands.result,
    )?)
}

/// Looks for a value among the elements of lists or the keys of maps.
struct ElementSearch {
    /// The type in which they are compared.
    common: SqlType,
    /// An element that does not fit that type equals no value that does.
    cast: Call,
}

/// Which elements equal their row's value.
struct Hits {
    bits: BooleanBuffer,
    /// Where each row's bits begin, if they do not lie as the elements do.
    starts: Option<Vec<usize>>,
}

impl ElementSearch {
    fn new(element: &DType, wanted: &Argument) -> Result<Option<Self>> {
        let element = Argument::Varying(element.clone());
        let common = meet(&[element.clone(), wanted.clone()], Purpose::Comparison)?;
        if matches!(common, SqlType::Other(_)) {
            return Ok(None);
        }
        let cast = cast(&element, &common.dtype(true), OnFailure::Null)?;
        Ok(Some(Self { common, cast }))
    }

    fn hits(&self, operands: &mut Operands<'_>) -> Result<Hits> {
        let lists = ListOperand::of(&operands.arrays[0]);
        let wanted = &operands.arrays[1];
        let elements = self
            .cast
            .evaluate(std::slice::from_ref(lists.elements), operands.cx)?;
        if wanted.len() == 1 {
            return Ok(Hits {
                bits: holds(Comparison::Equal, &elements, wanted)?,
                starts: None,
            });
        }
        // Each row has its own value, which is laid beside each of that row's elements.
        let total = (0..operands.rows).map(|row| lists.range(row).len()).sum();
        let mut starts = operands.cx.vec(operands.rows)?;
        let mut positions = operands.cx.vec::<u64>(total)?;
        let mut rows = operands.cx.vec::<u64>(total)?;
        for row in 0..operands.rows {
            starts.push(positions.len());
            positions.extend(lists.range(row).map(|position| position as u64));
            rows.resize(positions.len(), row as u64);
        }
        let elements = take(&elements, &UInt64Array::from(positions), None)?;
        let wanted = take(wanted, &UInt64Array::from(rows), None)?;
        Ok(Hits {
            bits: holds(Comparison::Equal, &elements, &wanted)?,
            starts: Some(starts),
        })
    }

    fn signature_of_test(self, container: SqlType) -> Signature {
        Signature::new(
            [container, self.common.clone()],
            SqlType::Bool,
            move |operands| {
                let lists = ListOperand::of(&operands.arrays[0]);
                let hits = self.hits(operands)?;
                operands.test(|row| hits.first(lists, row).is_some())
            },
        )
        .never_failing()
    }
}

impl Hits {
    /// The position of the first element of `row` that is a hit.
    #[inline]
    fn first(&self, lists: ListOperand<'_>, row: usize) -> Option<usize> {
        let range = lists.range(row);
        let start = match &self.starts {
            Some(starts) => starts[row],
            None => range.start,
        };
        let index = (0..range.len()).find(|index| self.bits.value(start + index))?;
        Some(range.start + index)
    }
}

/// Whether an element equals the value. A null element equals nothing.
pub fn contains(arguments: &[Argument]) -> Resolution {
    let list = arguments[0].own_type()?;
    let search = match &list {
        SqlType::Null => return Signature::null(arguments, SqlType::Bool).map(Some),
        SqlType::List(element, _) => ElementSearch::new(element, &arguments[1])?,
        _ => None,
    };
    Ok(search.map(|search| search.signature_of_test(list)))
}

pub fn has_key(arguments: &[Argument]) -> Resolution {
    let map = arguments[0].own_type()?;
    let Some([key, _]) = map.entry() else {
        return Ok(None);
    };
    let search = ElementSearch::new(&key.dtype(false), &arguments[1])?;
    Ok(search.map(|search| search.signature_of_test(map)))
}

/// `map[key]`, which is null where the map lacks the key.
pub fn lookup(arguments: &[Argument]) -> Resolution {
    let map = arguments[0].own_type()?;
    let Some([key, value]) = map.entry() else {
        return Ok(None);
    };
    let Some(search) = ElementSearch::new(&key.dtype(false), &arguments[1])? else {
        return Ok(None);
    };
    let signature = Signature::new([map, search.common.clone()], value, move |operands| {
        let maps = &operands.arrays[0];
        let keys = ListOperand::of(maps);
        let hits = search.hits(operands)?;
        gather(operands, maps.as_map().values(), |row| {
            hits.first(keys, row)
        })
    });
    Ok(Some(
        signature.with_nulls(Nulls::StrictAndMore).never_failing(),
    ))
}

/// `[a, b, c]`
pub fn list_value(arguments: &[Argument]) -> Resolution {
    let element = meet(arguments, Purpose::Result)?;
    let dtype = element.dtype(true);
    let element_type = arrow_type(&dtype);
    let signature = Signature::new(
        vec![element; arguments.len()],
        SqlType::List(dtype, None),
        move |operands| {
            let sources: Vec<&dyn Array> = operands.arrays.iter().map(AsRef::as_ref).collect();
            let mut places = operands
                .cx
                .vec(operands.rows.saturating_mul(sources.len()))?;
            for row in 0..operands.rows {
                for (index, source) in sources.iter().enumerate() {
                    places.push((index, place(row, source.len())));
                }
            }
            let elements = if sources.is_empty() {
                new_empty_array(&element_type)
            } else {
                interleave(&sources, &places)?
            };
            operands.nulls = None;
            finish_lists(operands, elements, &vec![sources.len(); operands.rows])
        },
    );
    Ok(Some(
        signature
            .with_nulls(Nulls::Custom { nullable: false })
            .never_failing(),
    ))
}

/// `||` of lists.
pub fn concatenate(arguments: &[Argument]) -> Resolution {
    for argument in arguments {
        if !matches!(argument.own_type()?, SqlType::List(..) | SqlType::Null) {
            return Ok(None);
        }
    }
    let list = match meet(arguments, Purpose::Result)? {
        SqlType::List(element, _) => SqlType::List(element, None),
        _ => return Ok(None),
    };
    let signature = Signature::new([list.clone(), list.clone()], list, |operands| {
        let sides = [0, 1].map(|side| ListOperand::of(&operands.arrays[side]));
        let lengths: Vec<usize> = (0..operands.rows)
            .map(|row| sides[0].range(row).len() + sides[1].range(row).len())
            .collect();
        let mut places = operands.cx.vec(lengths.iter().sum())?;
        for row in 0..operands.rows {
            for (index, side) in sides.iter().enumerate() {
                places.extend(side.range(row).map(|position| (index, position)));
            }
        }
        let elements = interleave(&sides.map(|side| side.elements.as_ref()), &places)?;
        finish_lists(operands, elements, &lengths)
    });
    Ok(Some(signature.never_failing()))
}
