//! Casts of lists: of their elements, and to or from a fixed size.

use arrow_array::builder::UInt64Builder;
use arrow_array::{Array, ArrayRef};
use arrow_select::take::take;

use crate::functions::base::lists::{ListOperand, finish_lists};
use crate::functions::base::operands::{Fault, Operands, Outcome};
use crate::functions::base::signature::{Failure, Signature};
use crate::functions::base::types::SqlType;

/// `TRY_CAST` makes an element null if it fails, and a whole list if it has the wrong size.
pub fn conversion(from: &SqlType, to: &SqlType, elements: Signature) -> Signature {
    let size_of = |list: &SqlType| match list {
        SqlType::List(_, size) => size.map(|size| size as usize),
        _ => None,
    };
    let size = size_of(to);
    let is_safe = elements.failure == Failure::Never && (size.is_none() || size == size_of(from));
    Signature::new([from.clone()], to.clone(), move |operands| {
        let lists = ListOperand::of(&operands.arrays[0]);
        if let Some(size) = size {
            operands.settle(&|row| lists.range(row).len() == size)?;
        }
        let lengths: Vec<usize> = (0..operands.rows)
            .map(|row| match size {
                Some(size) => size,
                None if operands.is_valid(row) => lists.range(row).len(),
                None => 0,
            })
            .collect();
        let used = used_elements(operands, lists, &lengths)?;
        match elements.run(&[used], operands.on_failure, operands.cx) {
            Ok(converted) => finish_lists(operands, converted, &lengths),
            Err(Fault::Row(element)) => Err(Fault::Row(row_of(element, &lengths))),
            Err(fault) => Err(fault),
        }
    })
    .never_failing_if(is_safe)
}

/// The elements of the result before their cast. Those of null rows are left out or made null, so that they cannot fail.
fn used_elements(
    operands: &mut Operands<'_>,
    lists: ListOperand<'_>,
    lengths: &[usize],
) -> Outcome<ArrayRef> {
    let total: usize = lengths.iter().sum();
    if operands
        .nulls
        .as_ref()
        .is_none_or(|nulls| nulls.null_count() == 0)
    {
        return Ok(lists.elements.slice(lists.range(0).start, total));
    }
    operands.cx.charge(total.saturating_mul(size_of::<u64>()))?;
    let mut positions = UInt64Builder::with_capacity(total);
    for (row, &len) in lengths.iter().enumerate() {
        if operands.is_valid(row) {
            positions.extend(lists.range(row).map(|position| Some(position as u64)));
        } else {
            positions.append_nulls(len);
        }
    }
    Ok(take(lists.elements, &positions.finish(), None)?)
}

fn row_of(element: usize, lengths: &[usize]) -> usize {
    let mut end = 0;
    for (row, len) in lengths.iter().enumerate() {
        end += len;
        if element < end {
            return row;
        }
    }
    0
}
