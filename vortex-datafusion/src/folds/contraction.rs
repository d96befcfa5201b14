//! Turning the rows of both inputs into matrices, if they are dense enough.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::{cast, filter_record_batch};
use datafusion::common::{Result, exec_err};
use datafusion::execution::memory_pool::MemoryReservation;

use super::axis::Axis;
use super::cost::{Shape, Sizes};
use super::fold::{AxisName, Fold, Key, LEFT, RIGHT, Side};
use super::operand::{Operand, Places, zeros};
use super::sums::Terms;
use super::threads::Threads;

/// All that the output is computed from. It holds no row of the input.
pub struct Contraction {
    pub fold: Arc<Fold>,
    pub sizes: Sizes,
    pub operands: [Operand; 2],
    /// For each key of the output and of the masks, its value at each place of its axis.
    key_values: Vec<(Key, ArrayRef)>,
    /// No group's values of those keys take more bytes than this.
    pub key_bytes: usize,
    pub memory: Arc<MemoryReservation>,
}

impl Contraction {
    /// `None` if the engine would be quicker. No error is final, since the engine may have no need of what failed.
    pub async fn new(
        fold: Arc<Fold>,
        batches: [&[RecordBatch]; 2],
        threads: &Threads,
        memory: MemoryReservation,
    ) -> Result<Option<Self>> {
        let Some(placed) = PlacedRows::new(&fold, batches, threads, memory.new_empty()).await?
        else {
            return Ok(None);
        };
        let placed = Arc::new(placed);
        let mut sizes = placed.sizes(threads).await?;
        if !sizes.beats_engine() {
            return Ok(None);
        }
        let memory = Arc::new(memory);
        let fill = {
            let shared = (fold.clone(), placed.clone(), memory.clone());
            move |side: usize| {
                let (fold, placed, memory) = &shared;
                let factors = &fold.sides[side].factors;
                let places = placed.places(side);
                Operand::new(
                    factors,
                    &placed.batches[side],
                    &places,
                    sizes.shape,
                    side,
                    memory,
                )
            }
        };
        let operands = threads.map([LEFT, RIGHT], fill).await?;
        sizes.extras = operands.each_ref().map(|operand| {
            let counts = operand.factors.iter().map(|factor| factor.extras.len());
            counts.max().unwrap_or(0) as f64
        });
        if !sizes.beats_engine() {
            return Ok(None);
        }
        let mut contraction = Self {
            fold,
            sizes,
            operands,
            key_values: Vec::new(),
            key_bytes: 0,
            memory,
        };
        contraction.check_integers()?;
        contraction.keep_keys(&placed)?;
        Ok(Some(contraction))
    }

    fn check_integers(&self) -> Result<()> {
        for index in 0..self.fold.products.len() {
            let Terms { product, factors } = self.terms(index);
            let largest = factors.map(|factor| factor.largest);
            if !product.fits_doubles(largest, self.sizes.most_terms()) {
                return exec_err!("the integers are too large for exact sums in doubles");
            }
        }
        Ok(())
    }

    fn keep_keys(&mut self, placed: &PlacedRows) -> Result<()> {
        let mask_keys = self.fold.masks.iter().flat_map(|mask| &mask.keys);
        for key in self.fold.keys.iter().chain(mask_keys) {
            if self.key_values.iter().all(|(known, _)| known != key) {
                let axis = placed.axis(key.axis);
                self.memory.try_grow(axis.len * axis.value_bytes)?;
                self.key_bytes += axis.value_bytes;
                // A value that does not fit becomes null. Only the other side has it, so no group does.
                let values = cast(&axis.values[key.column], &key.data_type)?;
                self.key_values.push((key.clone(), values));
            }
        }
        Ok(())
    }

    pub fn values_of(&self, key: &Key) -> &ArrayRef {
        let kept = self.key_values.iter().find(|(known, _)| known == key);
        &kept.expect("every key is kept").1
    }

    pub fn terms(&self, product: usize) -> Terms<'_> {
        Terms {
            product: self.fold.products[product],
            factors: [LEFT, RIGHT].map(|side| &self.operands[side].factors[product]),
        }
    }
}

/// The rows that can join, with their places. On the axes that both sides share, the left rows come first.
struct PlacedRows {
    batches: Arc<[Vec<RecordBatch>; 2]>,
    batch: Axis,
    free: [Axis; 2],
    summed: Axis,
    memory: Arc<MemoryReservation>,
}

impl PlacedRows {
    /// `None` if the rows leave most cells empty.
    async fn new(
        fold: &Arc<Fold>,
        [left, right]: [&[RecordBatch]; 2],
        threads: &Threads,
        memory: MemoryReservation,
    ) -> Result<Option<Self>> {
        let batches = Arc::new([
            without_null_keys(left, &fold.sides[LEFT], &memory)?,
            without_null_keys(right, &fold.sides[RIGHT], &memory)?,
        ]);
        if batches.iter().any(Vec::is_empty) {
            return Ok(None);
        }
        let memory = Arc::new(memory);
        let shared = (fold.clone(), batches.clone(), memory.clone());
        let number = move |axis| {
            let (fold, batches, memory) = &shared;
            let inputs: Vec<_> = [LEFT, RIGHT]
                .into_iter()
                .filter_map(|side| Some((fold.keys_on(axis, side)?, &batches[side][..])))
                .collect();
            Axis::new(&inputs, memory)
        };
        let names = [
            AxisName::Batch,
            AxisName::Summed,
            AxisName::Free(LEFT),
            AxisName::Free(RIGHT),
        ];
        let [batch, summed, left, right] = threads.map(names, number).await?;
        let placed = Self {
            batches,
            batch,
            free: [left, right],
            summed,
            memory,
        };
        Ok(placed.shape().is_filled_by(placed.rows()).then_some(placed))
    }

    fn axis(&self, name: AxisName) -> &Axis {
        match name {
            AxisName::Batch => &self.batch,
            AxisName::Free(side) => &self.free[side],
            AxisName::Summed => &self.summed,
        }
    }

    fn shape(&self) -> Shape {
        Shape {
            batch: self.batch.len,
            free: self.free.each_ref().map(|axis| axis.len),
            summed: self.summed.len,
        }
    }

    fn rows(&self) -> [usize; 2] {
        self.free.each_ref().map(|axis| axis.places.len())
    }

    fn places(&self, side: usize) -> Places<'_> {
        let rows = self.rows();
        let start = if side == LEFT { 0 } else { rows[LEFT] };
        Places {
            batch: &self.batch.places[start..][..rows[side]],
            free: &self.free[side].places,
            summed: &self.summed.places[start..][..rows[side]],
        }
    }

    /// How many rows of one side have each combination of the keys that are joined.
    fn rows_by_join_key(&self, side: usize, memory: &MemoryReservation) -> Result<Vec<u32>> {
        let shape = self.shape();
        let mut counts: Vec<u32> = zeros(shape.batch * shape.summed, memory)?;
        let Places { batch, summed, .. } = self.places(side);
        for (&batch, &summed) in batch.iter().zip(summed) {
            counts[batch as usize * shape.summed + summed as usize] += 1;
        }
        Ok(counts)
    }

    /// With only those extras that there must be, because there are more rows than cells.
    async fn sizes(self: &Arc<Self>, threads: &Threads) -> Result<Sizes> {
        let shape = self.shape();
        let rows = self.rows();
        let scratch = Arc::new(self.memory.new_empty());
        let shared = (self.clone(), scratch.clone());
        let count = move |side| shared.0.rows_by_join_key(side, &shared.1);
        let [left, right] = threads.map([LEFT, RIGHT], count).await?;
        let of_keys = left.iter().zip(&right);
        let pairs: u64 = of_keys.map(|(&a, &b)| u64::from(a) * u64::from(b)).sum();
        Ok(Sizes {
            shape,
            rows,
            pairs: pairs as f64,
            extras: [LEFT, RIGHT].map(|side| (rows[side] as f64 - shape.cells(side)).max(0.0)),
        })
    }
}

/// The rows that can join. No batch is empty.
fn without_null_keys(
    batches: &[RecordBatch],
    side: &Side,
    memory: &MemoryReservation,
) -> Result<Vec<RecordBatch>> {
    let keys = side.join_keys();
    let mut kept = Vec::new();
    for batch in batches {
        let mut nulls = None;
        for key in &keys {
            let values = key.evaluate(batch)?.into_array(batch.num_rows())?;
            nulls = NullBuffer::union(nulls.as_ref(), values.logical_nulls().as_ref());
        }
        match nulls {
            Some(nulls) if nulls.null_count() > 0 => {
                let batch = filter_record_batch(batch, &BooleanArray::from(nulls.into_inner()))?;
                memory.try_grow(batch.get_array_memory_size())?;
                kept.push(batch);
            }
            _ => kept.push(batch.clone()),
        }
    }
    kept.retain(|batch| batch.num_rows() > 0);
    Ok(kept)
}
