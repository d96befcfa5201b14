//! Grouping without a hash table, for keys that have few possible values.
//!
//! A group's place in the arrays is a number that has one digit for each key, each digit in a radix of its own.

mod cells;
mod key;

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int64Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::DataType;
use vortex_array::Context;
use vortex_array::compute::Aggregate;
use vortex_buffer::{Result, ensure, error};

use self::cells::{Accumulator, CellAllocator};
pub use self::key::DenseKey;
use self::key::KeyDigits;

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
/// let years = Int64Array::from(vec![2024, 1999, 2024]);
/// let sales = Int64Array::from(vec![1, 2, 4]);
/// groups.update(&[Arc::new(years)], &[Arc::new(sales)])?;
/// assert_eq!(*groups.finish()?[1], Int64Array::from(vec![2, 5]));
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub struct DenseGroups {
    keys: Vec<KeyDigits>,
    inputs: Vec<AggregatedInput>,
    aggregates: Vec<(Aggregate, Option<usize>)>,
    /// The rows at each place. The last place is no group's: null values are sent there.
    rows: Vec<i64>,
    cx: Context,
}

/// All that is kept of one input column.
struct AggregatedInput {
    data_type: DataType,
    /// The nulls at each place.
    nulls: Vec<i64>,
    /// By their [`basis`].
    accumulators: Vec<(Aggregate, Box<dyn Accumulator>)>,
}

/// The aggregate that this one is found from.
fn basis(aggregate: Aggregate) -> Aggregate {
    match aggregate {
        Aggregate::Mean => Aggregate::Sum,
        other => other,
    }
}

impl DenseGroups {
    /// The most possible groups. Beyond them the arrays outgrow the caches, and mostly hold nothing.
    pub const MAX_PLACES: usize = 1 << 20;

    /// The number of possible groups, if there are at most [`DenseGroups::MAX_PLACES`].
    pub fn places(keys: &[DenseKey]) -> Option<usize> {
        let mut places = 1usize;
        for key in keys {
            places = places.checked_mul(usize::try_from(key.radix()).ok()?)?;
        }
        (places <= Self::MAX_PLACES).then_some(places)
    }

    /// Reserves all the arrays from `cx`. Each aggregate names one of `input_types`, or none to count rows.
    ///
    /// The error is [`Limit`](vortex_array::ErrorKind::Limit) if they do not fit, and
    /// [`Unsupported`](vortex_array::ErrorKind::Unsupported) for an aggregate that cannot be had of its input's type.
    pub fn new(
        keys: Vec<DenseKey>,
        input_types: &[DataType],
        aggregates: &[(Aggregate, Option<usize>)],
        mut cx: Context,
    ) -> Result<Self> {
        ensure!(!keys.is_empty(), Invalid, "a grouping needs a key");
        let places = Self::places(&keys)
            .ok_or_else(|| error!(Limit, "more than {} groups", Self::MAX_PLACES))?;
        let mut allocator = CellAllocator {
            places: places + 1,
            cx: &mut cx,
        };
        let mut inputs = Vec::new();
        for data_type in input_types {
            inputs.push(AggregatedInput {
                data_type: data_type.clone(),
                nulls: allocator.filled(0)?,
                accumulators: Vec::new(),
            });
        }

        // Means come first, since they allow fewer types than the sums that they share.
        let mut means_first = aggregates.to_vec();
        means_first.sort_by_key(|(aggregate, _)| *aggregate != Aggregate::Mean);
        for (aggregate, index) in means_first {
            let input = match index {
                None if aggregate == Aggregate::Count => continue,
                Some(index) if index < inputs.len() => &mut inputs[index],
                _ => return Err(error!(Invalid, "{aggregate:?} names none of the inputs")),
            };
            if aggregate != Aggregate::Count && input.accumulator(aggregate).is_none() {
                let accumulator = allocator.accumulator(aggregate, &input.data_type)?;
                input.accumulators.push((basis(aggregate), accumulator));
            }
        }
        Ok(Self {
            keys: keys.into_iter().map(KeyDigits::new).collect(),
            inputs,
            aggregates: aggregates.to_vec(),
            rows: allocator.filled(0)?,
            cx,
        })
    }

    /// Adds a batch: a column for each key and one for each input. A key outside its bounds is an error.
    pub fn update(&mut self, keys: &[ArrayRef], inputs: &[ArrayRef]) -> Result<()> {
        let len = keys.first().map_or(0, |key| key.len());
        let given_types = inputs.iter().map(|column| column.data_type());
        let columns_agree = keys.len() == self.keys.len()
            && given_types.eq(self.inputs.iter().map(|input| &input.data_type))
            && keys.iter().chain(inputs).all(|column| column.len() == len);
        ensure!(
            columns_agree,
            Invalid,
            "these columns are not those of the grouping"
        );

        // What this batch allocates is released at its end.
        let cx = &mut self.cx.sibling();
        let mut places = cx.allocate::<u32>(len)?;
        places.fill(0);
        for (key, column) in self.keys.iter_mut().zip(keys) {
            key.push(column, &mut places, cx)?;
        }
        let rows = self.rows.as_mut_slice();
        for &place in places.iter() {
            rows[place as usize] += 1;
        }
        for (input, column) in self.inputs.iter_mut().zip(inputs) {
            input.update(column, &places, cx)?;
        }
        Ok(())
    }

    /// The keys and then the aggregates of each group that has rows. Range keys ascend, with null first.
    pub fn finish(mut self) -> Result<Vec<ArrayRef>> {
        let places = self.rows.len() as u32 - 1;
        let used: Vec<u32> = (0..places)
            .filter(|&place| self.rows[place as usize] > 0)
            .collect();
        let mut columns = Vec::new();
        // The first key is the most significant digit.
        let mut stride = places;
        for key in &self.keys {
            stride /= key.radix();
            let digits = used.iter().map(|place| place / stride % key.radix());
            columns.push(key.values(digits, &mut self.cx)?);
        }
        for &(aggregate, input) in &self.aggregates {
            let rows: Vec<i64> = used
                .iter()
                .map(|&place| self.rows[place as usize])
                .collect();
            columns.push(match input {
                Some(input) => self.inputs[input].finish(aggregate, &used, rows)?,
                None => Arc::new(Int64Array::from(rows)),
            });
        }
        Ok(columns)
    }
}

impl AggregatedInput {
    /// A count has none.
    fn accumulator(&self, aggregate: Aggregate) -> Option<&dyn Accumulator> {
        let (_, accumulator) = self
            .accumulators
            .iter()
            .find(|(kept, _)| *kept == basis(aggregate))?;
        Some(accumulator.as_ref())
    }

    fn update(&mut self, column: &dyn Array, places: &[u32], cx: &mut Context) -> Result<()> {
        let Some(nulls) = column
            .logical_nulls()
            .filter(|nulls| nulls.null_count() > 0)
        else {
            self.accumulate(column, places);
            return Ok(());
        };
        // Nulls are counted and then sent to the spare place, so that the accumulators' loops need no test.
        let spare_place = self.nulls.len() as u32 - 1;
        let mut diverted = cx.allocate::<u32>(places.len())?;
        diverted.copy_from_slice(places);
        for row in (!nulls.inner()).set_indices() {
            self.nulls[places[row] as usize] += 1;
            diverted[row] = spare_place;
        }
        self.accumulate(column, &diverted);
        Ok(())
    }

    fn accumulate(&mut self, column: &dyn Array, places: &[u32]) {
        for (_, accumulator) in &mut self.accumulators {
            accumulator.add(places, column);
        }
    }

    /// The aggregate at each of `places`, which have these numbers of rows.
    fn finish(&self, aggregate: Aggregate, places: &[u32], rows: Vec<i64>) -> Result<ArrayRef> {
        let mut counts = rows;
        for (count, &place) in counts.iter_mut().zip(places) {
            *count -= self.nulls[place as usize];
        }
        let Some(accumulator) = self.accumulator(aggregate) else {
            return Ok(Arc::new(Int64Array::from(counts)));
        };
        let has_values: NullBuffer = counts.iter().map(|&count| count > 0).collect();
        let accumulated = accumulator.finish(places, Some(&has_values))?;
        match aggregate {
            Aggregate::Mean => cells::means(&self.data_type, &accumulated, &counts),
            _ => Ok(accumulated),
        }
    }
}
