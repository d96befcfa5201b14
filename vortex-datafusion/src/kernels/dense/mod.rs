//! Grouping without a hash table, for keys that have few possible values.

mod cells;
mod key;

use std::sync::Arc;

use cells::{Cells, Room};
use datafusion::arrow::array::{Array, ArrayRef, Int64Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::DataType;
pub use key::DenseKey;
use key::Digits;
use vortex_buffer::{Result, ensure, error};

use vortex_array::Context;
use vortex_array::compute::Aggregate;

/// Aggregates of Arrow batches by group, in arrays that have a place for every possible group.
///
/// Types, nulls and overflow are DataFusion's: sums wrap, null is a key like any other, and a group without values has
/// a count of zero and null for the rest. The sum and the mean of one input share their work.
///
/// ```
/// use std::sync::Arc;
/// use datafusion::arrow::array::Int64Array;
/// use datafusion::arrow::datatypes::DataType::Int64;
/// use vortex_array::{Context, compute::Aggregate};
/// use vortex_datafusion::kernels::{DenseGroups, DenseKey, Narrowing};
///
/// let year = DenseKey::Range(Narrowing::integers(&Int64, 1990, 2030).unwrap());
/// let mut groups = DenseGroups::new(vec![year], &[Int64], &[(Aggregate::Sum, Some(0))], Context::default())?;
/// let (years, sales) = (Int64Array::from(vec![2024, 1999, 2024]), Int64Array::from(vec![1, 2, 4]));
/// groups.update(&[Arc::new(years)], &[Arc::new(sales)])?;
/// assert_eq!(*groups.finish()?[1], Int64Array::from(vec![2, 5]));
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub struct DenseGroups {
    keys: Vec<Digits>,
    inputs: Vec<Input>,
    aggregates: Vec<(Aggregate, Option<usize>)>,
    /// The rows at each place. The last place is no group's: null values are sent there.
    rows: Vec<i64>,
    cx: Context,
}

struct Input {
    data_type: DataType,
    nulls: Vec<i64>,
    cells: Vec<(Aggregate, Box<dyn Cells>)>,
}

/// The aggregate whose cells this one is found from.
fn basis(aggregate: Aggregate) -> Aggregate {
    if aggregate == Aggregate::Mean {
        Aggregate::Sum
    } else {
        aggregate
    }
}

impl DenseGroups {
    /// The most possible groups. Beyond them the arrays outgrow the caches, and mostly hold nothing.
    pub const MAX_PLACES: usize = 1 << 20;

    /// The number of possible groups, if there are at most [`DenseGroups::MAX_PLACES`].
    pub fn places(keys: &[DenseKey]) -> Option<usize> {
        let places = keys.iter().try_fold(1usize, |places, key| {
            places.checked_mul(key.radix() as usize)
        });
        places.filter(|&places| places <= Self::MAX_PLACES)
    }

    /// Reserves all the arrays from `cx`. Each aggregate names one of `inputs`, or none to count rows.
    ///
    /// The error is [`Limit`](vortex_array::ErrorKind::Limit) if they do not fit, and
    /// [`Unsupported`](vortex_array::ErrorKind::Unsupported) for an aggregate that cannot be had of its input's type.
    pub fn new(
        keys: Vec<DenseKey>,
        inputs: &[DataType],
        aggregates: &[(Aggregate, Option<usize>)],
        mut cx: Context,
    ) -> Result<Self> {
        ensure!(!keys.is_empty(), Invalid, "a grouping needs a key");
        let places = Self::places(&keys)
            .ok_or_else(|| error!(Limit, "more than {} groups", Self::MAX_PLACES))?;
        let mut room = Room {
            places: places + 1,
            cx: &mut cx,
        };
        let input = |it: &DataType| {
            Ok(Input {
                data_type: it.clone(),
                nulls: room.filled(0)?,
                cells: Vec::new(),
            })
        };
        let mut inputs: Vec<_> = inputs.iter().map(input).collect::<Result<_>>()?;
        // Means come first, since they allow fewer types than the sums that they share.
        let (means, others): (Vec<_>, Vec<_>) = aggregates
            .iter()
            .partition(|(it, _)| *it == Aggregate::Mean);
        for (aggregate, input) in means
            .into_iter()
            .chain(others)
            .filter(|&it| it != (Aggregate::Count, None))
        {
            let input = input.and_then(|input: usize| inputs.get_mut(input));
            let input =
                input.ok_or_else(|| error!(Invalid, "{aggregate:?} names none of the inputs"))?;
            if aggregate != Aggregate::Count
                && input.cells.iter().all(|(it, _)| *it != basis(aggregate))
            {
                input
                    .cells
                    .push((basis(aggregate), room.cells(aggregate, &input.data_type)?));
            }
        }
        let (keys, rows) = (keys.into_iter().map(Digits::new).collect(), room.filled(0)?);
        Ok(Self {
            keys,
            inputs,
            aggregates: aggregates.to_vec(),
            rows,
            cx,
        })
    }

    /// Adds a batch: a column for each key and one for each input. A key outside its bounds is an error.
    pub fn update(&mut self, keys: &[ArrayRef], inputs: &[ArrayRef]) -> Result<()> {
        let (len, cx) = (
            keys.first().map_or(0, |key| key.len()),
            &mut self.cx.sibling(),
        );
        let agree = keys.len() == self.keys.len()
            && inputs
                .iter()
                .map(|it| it.data_type())
                .eq(self.inputs.iter().map(|it| &it.data_type))
            && keys.iter().chain(inputs).all(|column| column.len() == len);
        ensure!(
            agree,
            Invalid,
            "these columns are not those of the grouping"
        );
        let mut places = cx.allocate::<u32>(len)?;
        places.fill(0);
        self.keys
            .iter_mut()
            .zip(keys)
            .try_for_each(|(key, column)| key.push(column, &mut places, cx))?;
        let rows = self.rows.as_mut_slice();
        places.iter().for_each(|&place| rows[place as usize] += 1);
        for (input, column) in self.inputs.iter_mut().zip(inputs) {
            let mut diverted = None;
            if let Some(nulls) = column
                .logical_nulls()
                .filter(|nulls| nulls.null_count() > 0)
            {
                let diverted = diverted.insert(cx.allocate::<u32>(len)?);
                diverted.copy_from_slice(&places);
                for row in (!nulls.inner()).set_indices() {
                    input.nulls[places[row] as usize] += 1;
                    diverted[row] = rows.len() as u32 - 1;
                }
            }
            input
                .cells
                .iter_mut()
                .for_each(|(_, cells)| cells.add(diverted.as_ref().unwrap_or(&places), column));
        }
        Ok(())
    }

    /// The keys and then the aggregates of each group that has rows. Range keys ascend, with null first.
    pub fn finish(mut self) -> Result<Vec<ArrayRef>> {
        let used: Vec<u32> = (0..)
            .zip(&self.rows)
            .filter(|(_, rows)| **rows > 0)
            .map(|(place, _)| place)
            .collect();
        let (mut columns, mut stride) = (Vec::new(), self.rows.len() as u32 - 1);
        for key in &self.keys {
            stride /= key.radix();
            columns.push(key.values(
                used.iter().map(|place| place / stride % key.radix()),
                &mut self.cx,
            )?);
        }
        for &(aggregate, input) in &self.aggregates {
            let input = input.map(|input| &self.inputs[input]);
            let count =
                |place: usize| self.rows[place] - input.map_or(0, |input| input.nulls[place]);
            let counts: Vec<i64> = used.iter().map(|&place| count(place as usize)).collect();
            let cells =
                input.and_then(|input| input.cells.iter().find(|(it, _)| *it == basis(aggregate)));
            let Some((input, (_, cells))) = input.zip(cells) else {
                columns.push(Arc::new(Int64Array::from(counts)));
                continue;
            };
            let found = cells.finish(
                &used,
                Some(
                    &counts
                        .iter()
                        .map(|&count| count > 0)
                        .collect::<NullBuffer>(),
                ),
            )?;
            let is_mean = aggregate == Aggregate::Mean;
            columns.push(if is_mean {
                cells::means(&input.data_type, &found, &counts)?
            } else {
                found
            });
        }
        Ok(columns)
    }
}
