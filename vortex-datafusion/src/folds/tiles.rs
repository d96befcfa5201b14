//! The output, a tile at a time. Only the tiles in progress take memory, however large the whole is.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, Float64Array, RecordBatch, RecordBatchOptions, UInt32Array,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::{FilterBuilder, cast, take};
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::Result;
use datafusion::common::cast::as_boolean_array;
use datafusion::execution::TaskContext;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use itertools::izip;

use super::contraction::Contraction;
use super::cost::{Sizes, pool_bytes};
use super::fold::{AxisName, Key, LEFT, Mask, RIGHT};
use super::operand::meet;
use super::sums::{Terms, kernel_bytes};
use super::threads::Threads;

/// 128 by 128 groups keep the kernel busy, and their sums stay in the cache.
const MAX_TILE_GROUPS: usize = 1 << 14;
/// Tiles are smaller where they would cost more than this, which is some milliseconds.
const MAX_TILE_WORK: f64 = (1 << 27) as f64;
/// A group's places before and after a mask, and what the kernel gives for it.
const SCRATCH_BYTES_PER_GROUP: usize = 6 * size_of::<u32>() + size_of::<f64>();
/// A sum, before and after it gets its type.
const BYTES_PER_SUM: usize = 2 * size_of::<f64>();

/// For the batch axis, the left one and the right one.
type PerAxis<T> = [T; 3];

pub struct Tiles {
    contraction: Contraction,
    axis_lens: PerAxis<usize>,
    tile_lens: PerAxis<usize>,
    /// How many are computed at once.
    in_progress: usize,
    batch_size: usize,
}

impl Tiles {
    /// Reserves the memory for a tile on each thread, or failing that, for one at a time.
    pub fn new(contraction: Contraction, threads: usize, context: &TaskContext) -> Result<Self> {
        let shape = contraction.sizes.shape;
        let tile_lens = tile_lens(&contraction.sizes);
        let group_bytes = SCRATCH_BYTES_PER_GROUP
            + contraction.key_bytes
            + contraction.fold.products.len() * BYTES_PER_SUM;
        let tile_bytes = tile_lens.iter().product::<usize>() * group_bytes
            + kernel_bytes(tile_lens[1] + tile_lens[2], shape);
        let mut tiles = Self {
            contraction,
            axis_lens: [shape.batch, shape.free[LEFT], shape.free[RIGHT]],
            tile_lens,
            in_progress: 1,
            batch_size: context.session_config().batch_size(),
        };
        let memory = &tiles.contraction.memory;
        memory.try_grow(tile_bytes)?;
        // With two for each, a thread need not wait for the tile before its own to be taken.
        let useful = tiles.count().min(2 * threads);
        // Most of the pool is left to the operators above.
        let wanted = useful.min(pool_bytes(context) / 4 / tile_bytes).max(1);
        if threads > 1 && memory.try_grow(wanted * tile_bytes).is_ok() {
            tiles.in_progress = wanted;
        }
        Ok(tiles)
    }

    pub fn stream(self, threads: Threads) -> impl Stream<Item = Result<RecordBatch>> {
        let tiles = Arc::new(self);
        let in_progress = tiles.in_progress;
        stream::iter(0..tiles.count())
            .map(move |index| {
                let tiles = tiles.clone();
                threads.run(move || tiles.tile(index).batches(tiles.batch_size))
            })
            .buffered(in_progress)
            .then(|batches| async {
                // A mask may leave tile after tile empty, and the query must still be able to stop.
                tokio::task::coop::consume_budget().await;
                batches.map(|batches| stream::iter(batches).map(Ok))
            })
            .try_flatten()
    }

    fn counts(&self) -> PerAxis<usize> {
        std::array::from_fn(|axis| self.axis_lens[axis].div_ceil(self.tile_lens[axis]))
    }

    fn count(&self) -> usize {
        self.counts().iter().product()
    }

    fn tile(&self, index: usize) -> Tile<'_> {
        let [_, lefts, rights] = self.counts();
        let position = [
            index / rights / lefts,
            index / rights % lefts,
            index % rights,
        ];
        let ranges = std::array::from_fn(|axis| {
            let start = position[axis] * self.tile_lens[axis];
            start..self.axis_lens[axis].min(start + self.tile_lens[axis])
        });
        Tile {
            contraction: &self.contraction,
            ranges,
        }
    }
}

/// As square as the matrices allow. If they are small, a tile has several.
fn tile_lens(sizes: &Sizes) -> PerAxis<usize> {
    let shape = sizes.shape;
    let affordable = (MAX_TILE_WORK / sizes.work() * shape.groups()) as usize;
    let groups = affordable.next_power_of_two().min(MAX_TILE_GROUPS);
    let square = groups.isqrt().next_power_of_two();
    let right = shape.free[RIGHT].min(square.max(groups / shape.free[LEFT]));
    let left = shape.free[LEFT].min(groups / right);
    [shape.batch.min(groups / (left * right)), left, right]
}

struct Tile<'a> {
    contraction: &'a Contraction,
    ranges: PerAxis<Range<usize>>,
}

/// The places of some groups.
type Groups = PerAxis<UInt32Array>;

impl Tile<'_> {
    fn batches(&self, batch_size: usize) -> Result<Vec<RecordBatch>> {
        let fold = &self.contraction.fold;
        let mut groups = self.joined_groups();
        for mask in &fold.masks {
            groups = self.masked(&groups, mask)?;
        }
        let count = groups[0].len();
        if count == 0 {
            return Ok(Vec::new());
        }

        // Each batch has buffers of its own. The engine would count those of a slice in full.
        let parts: Vec<Groups> = (0..count)
            .step_by(batch_size)
            .map(|start| {
                let len = batch_size.min(count - start);
                groups.each_ref().map(|places| places.slice(start, len))
            })
            .collect();
        let keys = parts.iter().map(|part| self.keys(&fold.keys, part));
        let mut columns = keys.collect::<Result<Vec<_>>>()?;
        for (index, field) in fold.schema.fields()[fold.keys.len()..].iter().enumerate() {
            let terms = self.contraction.terms(index);
            let multiplied = self.multiplied(&terms);
            for (part, columns) in parts.iter().zip(&mut columns) {
                let sums = self.sums(&terms, multiplied.as_deref(), part);
                columns.push(cast(&sums, field.data_type())?);
            }
        }
        columns
            .into_iter()
            .map(|columns| Ok(RecordBatch::try_new(fold.schema.clone(), columns)?))
            .collect()
    }

    /// The lines of both sides whose product is the group at these places.
    #[inline]
    fn lines(&self, [batch, left, right]: PerAxis<usize>) -> [usize; 2] {
        let free = self.contraction.sizes.shape.free;
        [batch * free[LEFT] + left, batch * free[RIGHT] + right]
    }

    fn len(&self) -> usize {
        self.ranges.iter().map(Range::len).product()
    }

    /// The groups in which some pair of rows joins.
    fn joined_groups(&self) -> Groups {
        let [left_operand, right_operand] = &self.contraction.operands;
        let [batch_range, left_range, right_range] = self.ranges.clone();
        let [mut batches, mut lefts, mut rights] = [(); 3].map(|()| Vec::with_capacity(self.len()));
        for batch in batch_range {
            for left in left_range.clone() {
                let [left_line, first_right_line] = self.lines([batch, left, 0]);
                let present = left_operand.present.line(left_line);
                let all = right_range.start as u32..right_range.end as u32;
                if left_operand.is_full && right_operand.is_full {
                    rights.extend(all);
                } else {
                    let line = |right| {
                        right_operand
                            .present
                            .line(first_right_line + right as usize)
                    };
                    rights.extend(all.filter(|&right| meet(present, line(right))));
                }
                lefts.resize(rights.len(), left as u32);
            }
            batches.resize(rights.len(), batch as u32);
        }
        [batches, lefts, rights].map(UInt32Array::from)
    }

    fn masked(&self, groups: &Groups, mask: &Mask) -> Result<Groups> {
        let count = groups[0].len();
        let fields = mask.keys.iter();
        let fields = fields.map(|key| Field::new("key", key.data_type.clone(), true));
        let keys = RecordBatch::try_new_with_options(
            Arc::new(Schema::new(fields.collect::<Vec<_>>())),
            self.keys(&mask.keys, groups)?,
            &RecordBatchOptions::new().with_row_count(Some(count)),
        )?;
        let passed = mask.predicate.evaluate(&keys)?.into_array(count)?;
        let filter = FilterBuilder::new(as_boolean_array(&passed)?)
            .optimize()
            .build();
        let [batches, lefts, rights] = groups.each_ref().map(|places| filter.filter(places));
        Ok([batches?, lefts?, rights?].map(|places| places.as_primitive().clone()))
    }

    fn keys(&self, keys: &[Key], groups: &Groups) -> Result<Vec<ArrayRef>> {
        let column = |key: &Key| {
            let places = match key.axis {
                AxisName::Free(side) => &groups[1 + side],
                _ => &groups[0],
            };
            Ok(take(self.contraction.values_of(key), places, None)?)
        };
        keys.iter().map(column).collect()
    }

    /// What the matrix kernel gives for the whole tile, if it serves.
    fn multiplied(&self, terms: &Terms) -> Option<Vec<f64>> {
        let shape = self.contraction.sizes.shape;
        if !terms.suit_kernel(shape) {
            return None;
        }
        let [batches, lefts, rights] = self.ranges.clone();
        let mut sums = vec![0.0; self.len()];
        for (batch, matrix) in batches.zip(sums.chunks_mut(lefts.len() * rights.len())) {
            let starts = self.lines([batch, lefts.start, rights.start]);
            let ends = self.lines([batch, lefts.end, rights.end]);
            let lines = [LEFT, RIGHT].map(|side| starts[side]..ends[side]);
            terms.multiply(lines, shape.summed, matrix);
        }
        Some(sums)
    }

    fn sums(&self, terms: &Terms, multiplied: Option<&[f64]>, groups: &Groups) -> Float64Array {
        let [batches, lefts, rights] = &self.ranges;
        let places = izip!(groups[0].values(), groups[1].values(), groups[2].values())
            .map(|(&batch, &left, &right)| [batch as usize, left as usize, right as usize]);
        let mut sums: Vec<f64> = match multiplied {
            Some(sums) => {
                let sum_at = |[batch, left, right]: PerAxis<usize>| {
                    let row = (batch - batches.start) * lefts.len() + left - lefts.start;
                    sums[row * rights.len() + right - rights.start]
                };
                // Adding zero takes the sign off a zero, which the engine's sums never have.
                let scaled = |places| terms.product.scaled(sum_at(places)) + 0.0;
                places.clone().map(scaled).collect()
            }
            None => {
                let dot = |places| terms.dot(self.lines(places)) + 0.0;
                places.clone().map(dot).collect()
            }
        };
        if terms.have_extras() {
            for (sum, places) in sums.iter_mut().zip(places.clone()) {
                *sum += terms.of_extras(self.lines(places));
            }
        }
        let nulls = terms.have_nulls().then(|| {
            NullBuffer::from_iter(places.map(|places| terms.is_valid(self.lines(places))))
        });
        Float64Array::new(sums.into(), nulls)
    }
}
