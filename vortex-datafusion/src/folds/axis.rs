//! Giving each distinct combination of some keys a place, in ascending order.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, downcast_integer_array};
use datafusion::arrow::datatypes::ArrowNativeType;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::{HashMap, Result, exec_err};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_expr::expressions::Column;
use vortex_codec::{min_max, vectorized};

use crate::util::EngineExpr;

/// Integer keys index a grid, if it has at most so many slots for each row. A small one is always quick.
const MAX_SLOTS_PER_ROW: usize = 2;
const FREE_SLOTS: usize = 4096;
/// What a distinct key takes beside its bytes: entries in a growing hash table, in the sorted list and among the ranks.
const BYTES_PER_HASHED_KEY: usize = 128;
/// The widest integer to which a key is cast, and a string's view.
const BYTES_PER_VALUE: usize = 16;

/// The values of one key, batch by batch.
type Chunks = Vec<ArrayRef>;

pub struct Axis {
    pub len: usize,
    /// The place of each row.
    pub places: Vec<u32>,
    /// For each key, its value at each place. The type may be wider than the key's.
    pub values: Vec<ArrayRef>,
    /// No value takes more bytes than this.
    pub value_bytes: usize,
}

impl Axis {
    /// The axis of the rows of several inputs, end to end, each with its own expressions for the same keys.
    pub fn new(
        inputs: &[(&[EngineExpr], &[RecordBatch])],
        memory: &MemoryReservation,
    ) -> Result<Self> {
        let scratch = memory.new_empty();
        let mut keys = vec![Chunks::new(); inputs[0].0.len()];
        let mut rows = 0;
        for &(exprs, batches) in inputs {
            for batch in batches {
                rows += batch.num_rows();
                for (chunks, expr) in keys.iter_mut().zip(exprs) {
                    let chunk = expr.evaluate(batch)?.into_array(batch.num_rows())?;
                    if !expr.is::<Column>() {
                        scratch.try_grow(chunk.get_array_memory_size())?;
                    }
                    chunks.push(chunk);
                }
            }
        }
        if rows > u32::MAX as usize / MAX_SLOTS_PER_ROW {
            return exec_err!("{rows} rows are too many for an axis");
        }
        memory.try_grow(rows * size_of::<u32>())?;
        let places = vec![0; rows];
        match Grid::of(&keys, FREE_SLOTS.max(rows * MAX_SLOTS_PER_ROW)) {
            Some(grid) => grid.axis(&keys, places, memory),
            None => hashed_axis(&keys, places, memory),
        }
    }
}

/// A slot for every combination of integers within the keys' ranges. The last key varies fastest.
struct Grid {
    /// The least value of each key, and the number of values from there to its greatest.
    ranges: Vec<(i64, usize)>,
    slots: usize,
}

impl Grid {
    fn of(keys: &[Chunks], max_slots: usize) -> Option<Self> {
        let mut ranges = Vec::new();
        let mut slots = 1usize;
        for chunks in keys {
            let mut least = i64::MAX;
            let mut greatest = i64::MIN;
            for chunk in chunks {
                let (min, max) = bounds(chunk)?;
                least = least.min(min);
                greatest = greatest.max(max);
            }
            let count = usize::try_from(greatest.checked_sub(least)?.checked_add(1)?).ok()?;
            slots = slots.checked_mul(count)?;
            ranges.push((least, count));
        }
        (slots <= max_slots).then_some(Self { ranges, slots })
    }

    fn axis(
        &self,
        keys: &[Chunks],
        mut places: Vec<u32>,
        memory: &MemoryReservation,
    ) -> Result<Axis> {
        let scratch = memory.new_empty();
        scratch.try_grow(self.slots * size_of::<u32>())?;
        for (chunks, &(least, count)) in keys.iter().zip(&self.ranges) {
            let mut start = 0;
            for chunk in chunks {
                let slots = &mut places[start..][..chunk.len()];
                downcast_integer_array!(
                    chunk => vectorized!(add_key(slots, chunk.values(), least, count as u32)),
                    _ => unreachable!("the key has bounds"),
                );
                start += chunk.len();
            }
        }

        // Only the slots that some row has become places.
        let mut ranks = vec![0u32; self.slots];
        for &slot in &places {
            ranks[slot as usize] = 1;
        }
        let len = ranks.iter().filter(|&&is_used| is_used == 1).count();
        scratch.try_grow(len * size_of::<usize>())?;
        memory.try_grow(len * keys.len() * size_of::<i64>())?;
        let mut used = Vec::with_capacity(len);
        for (slot, rank) in ranks.iter_mut().enumerate() {
            if *rank == 1 {
                *rank = used.len() as u32;
                used.push(slot);
            }
        }
        if len < self.slots {
            renumber(&mut places, &ranks);
        }
        Ok(Axis {
            len,
            places,
            values: self.values_at(&used),
            value_bytes: BYTES_PER_VALUE,
        })
    }

    fn values_at(&self, slots: &[usize]) -> Vec<ArrayRef> {
        let mut stride = self.slots;
        let mut keys: Vec<ArrayRef> = Vec::new();
        for &(least, count) in &self.ranges {
            stride /= count;
            let values = slots
                .iter()
                .map(|slot| least + (slot / stride % count) as i64);
            keys.push(Arc::new(Int64Array::from_iter_values(values)));
        }
        keys
    }
}

/// The least and the greatest of some integers without nulls.
fn bounds(chunk: &ArrayRef) -> Option<(i64, i64)> {
    if chunk.null_count() > 0 {
        return None;
    }
    downcast_integer_array!(
        chunk => {
            let (min, max) = min_max(chunk.values());
            min.to_i64().zip(max.to_i64())
        },
        _ => None,
    )
}

/// Appends a digit to each slot's number.
#[inline(always)]
fn add_key<T: ArrowNativeType>(slots: &mut [u32], values: &[T], least: i64, count: u32) {
    for (slot, value) in slots.iter_mut().zip(values) {
        // The difference fits, so the high bits do not matter.
        *slot = *slot * count + (value.as_usize() as u32).wrapping_sub(least as u32);
    }
}

/// For keys of any type, null or not: numbers them as they come, and then again in the order of their bytes.
fn hashed_axis(keys: &[Chunks], mut places: Vec<u32>, memory: &MemoryReservation) -> Result<Axis> {
    let scratch = memory.new_empty();
    let types = keys.iter().map(|chunks| chunks[0].data_type().clone());
    let converter = RowConverter::new(types.map(SortField::new).collect())?;
    let mut numbers = HashMap::<Vec<u8>, u32>::default();
    let mut key_bytes = 0;
    let mut start = 0;
    for index in 0..keys[0].len() {
        let columns: Vec<_> = keys.iter().map(|chunks| chunks[index].clone()).collect();
        let rows = converter.convert_columns(&columns)?;
        // Any of the rows may be new.
        let most_keys = numbers.len() + rows.num_rows();
        scratch.try_resize(key_bytes + 2 * rows.size() + most_keys * BYTES_PER_HASHED_KEY)?;
        for (place, row) in places[start..].iter_mut().zip(&rows) {
            let next = numbers.len() as u32;
            *place = *numbers.entry_ref(row.data()).or_insert_with(|| {
                key_bytes += row.data().len();
                next
            });
        }
        start += rows.num_rows();
    }

    let mut sorted: Vec<_> = numbers.into_iter().collect();
    sorted.sort_unstable();
    let mut ranks = vec![0; sorted.len()];
    for (rank, (_, number)) in sorted.iter().enumerate() {
        ranks[*number as usize] = rank as u32;
    }
    renumber(&mut places, &ranks);

    memory.try_grow(key_bytes + sorted.len() * keys.len() * BYTES_PER_VALUE)?;
    let parser = converter.parser();
    let longest = sorted.iter().map(|(key, _)| key.len()).max();
    Ok(Axis {
        len: sorted.len(),
        places,
        values: converter.convert_rows(sorted.iter().map(|(key, _)| parser.parse(key)))?,
        value_bytes: BYTES_PER_VALUE + longest.unwrap_or(0),
    })
}

fn renumber(places: &mut [u32], ranks: &[u32]) {
    for place in places {
        *place = ranks[*place as usize];
    }
}
