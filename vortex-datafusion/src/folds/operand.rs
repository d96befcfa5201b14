//! One input as matrices. A *line* is a row of one of them: the cells along the summed axis.
//!
//! A cell holds one ordinary value, or else zero. The other values are *extras*: repeats of a key, NaNs, infinities and
//! huge numbers. They are kept aside and multiplied pair by pair, as the engine would.

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use itertools::izip;

use super::cost::Shape;
use super::product::Product;
use crate::util::EngineExpr;

const WORD_BITS: usize = u64::BITS as usize;
const FIRST_EXTRAS: usize = 64;

/// A bit for each cell. Each line starts a word.
pub struct CellSet {
    words: Vec<u64>,
    words_per_line: usize,
}

impl CellSet {
    fn new(lines: usize, line_len: usize, memory: &MemoryReservation) -> Result<Self> {
        let words_per_line = line_len.div_ceil(WORD_BITS);
        Ok(Self {
            words: zeros(lines * words_per_line, memory)?,
            words_per_line,
        })
    }

    #[inline]
    fn insert(&mut self, line: usize, place: usize) {
        self.words[line * self.words_per_line + place / WORD_BITS] |= 1 << (place % WORD_BITS);
    }

    #[inline]
    pub fn contains(&self, line: usize, place: usize) -> bool {
        self.words[line * self.words_per_line + place / WORD_BITS] >> (place % WORD_BITS) & 1 == 1
    }

    fn count(&self) -> usize {
        self.words
            .iter()
            .map(|word| word.count_ones() as usize)
            .sum()
    }

    fn add_all(&mut self, other: &Self) {
        for (word, added) in self.words.iter_mut().zip(&other.words) {
            *word |= added;
        }
    }

    #[inline]
    pub fn line(&self, line: usize) -> &[u64] {
        &self.words[line * self.words_per_line..][..self.words_per_line]
    }
}

/// Whether two lines of [`CellSet`]s have a place in common.
#[inline]
pub fn meet(left: &[u64], right: &[u64]) -> bool {
    left.iter()
        .zip(right)
        .any(|(left, right)| left & right != 0)
}

/// For each row of one input, its places on the axes.
pub struct Places<'a> {
    pub batch: &'a [u32],
    pub free: &'a [u32],
    pub summed: &'a [u32],
}

pub struct Operand {
    /// The cells that have a row.
    pub present: CellSet,
    /// Whether those are all.
    pub is_full: bool,
    /// One for each product.
    pub factors: Vec<Factor>,
}

pub struct Factor {
    pub cells: Vec<f64>,
    line_len: usize,
    /// The cells that hold a value.
    pub held: CellSet,
    /// The cells that hold a value or have an extra.
    pub valid: CellSet,
    pub has_nulls: bool,
    /// The greatest magnitude in a cell or among the repeats.
    pub largest: f64,
    /// Sorted by line, place and bits, so that they are added in an order of their own.
    pub extras: Vec<Extra>,
    /// Where each line's extras start, and the last one's end. It is empty if there are none.
    extra_starts: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Extra {
    line: usize,
    pub place: usize,
    pub value: f64,
}

impl Operand {
    pub fn new(
        exprs: &[EngineExpr],
        batches: &[RecordBatch],
        places: &Places,
        shape: Shape,
        side: usize,
        memory: &MemoryReservation,
    ) -> Result<Self> {
        let lines = shape.batch * shape.free[side];
        let mut present = CellSet::new(lines, shape.summed, memory)?;
        let mut factors = Vec::new();
        for expr in exprs {
            let mut factor = Factor::empty(lines, shape.summed, memory)?;
            let mut start = 0;
            for batch in batches {
                let values = expr.evaluate(batch)?.into_array(batch.num_rows())?;
                let values = cast(&values, &DataType::Float64)?;
                let values = values.as_primitive::<Float64Type>();
                factor.has_nulls |= values.null_count() > 0;
                let rows = start..start + batch.num_rows();
                let cells = izip!(
                    &places.batch[rows.clone()],
                    &places.free[rows.clone()],
                    &places.summed[rows]
                );
                for (row, (&matrix, &free, &place)) in cells.enumerate() {
                    let line = matrix as usize * shape.free[side] + free as usize;
                    if values.is_null(row) {
                        present.insert(line, place as usize);
                    } else {
                        factor.add(line, place as usize, values.values()[row], memory)?;
                    }
                }
                start += batch.num_rows();
            }
            factor.finish(lines, memory)?;
            present.add_all(&factor.valid);
            factors.push(factor);
        }
        Ok(Self {
            is_full: present.count() == lines * shape.summed,
            present,
            factors,
        })
    }
}

impl Factor {
    fn empty(lines: usize, line_len: usize, memory: &MemoryReservation) -> Result<Self> {
        Ok(Self {
            cells: zeros(lines * line_len, memory)?,
            line_len,
            held: CellSet::new(lines, line_len, memory)?,
            valid: CellSet::new(lines, line_len, memory)?,
            has_nulls: false,
            largest: 0.0,
            extras: Vec::new(),
            extra_starts: Vec::new(),
        })
    }

    #[inline]
    fn add(
        &mut self,
        line: usize,
        place: usize,
        value: f64,
        memory: &MemoryReservation,
    ) -> Result<()> {
        let mut extra = Extra { line, place, value };
        if Product::is_ordinary(value) {
            if value.abs() > self.largest {
                self.largest = value.abs();
            }
            let cell = &mut self.cells[line * self.line_len + place];
            if !self.held.contains(line, place) {
                self.held.insert(line, place);
                *cell = value;
                return Ok(());
            }
            // Of a key's repeats, the same one ends up in the cell whichever came first.
            if value.to_bits() < cell.to_bits() {
                std::mem::swap(cell, &mut extra.value);
            }
        }
        self.add_extra(extra, memory)
    }

    #[cold]
    fn add_extra(&mut self, extra: Extra, memory: &MemoryReservation) -> Result<()> {
        if self.extras.len() == self.extras.capacity() {
            let more = self.extras.len().max(FIRST_EXTRAS);
            memory.try_grow(more * size_of::<Extra>())?;
            self.extras.reserve_exact(more);
        }
        self.valid.insert(extra.line, extra.place);
        self.extras.push(extra);
        Ok(())
    }

    fn finish(&mut self, lines: usize, memory: &MemoryReservation) -> Result<()> {
        self.valid.add_all(&self.held);
        if !self.extras.is_empty() {
            self.extras
                .sort_unstable_by_key(|extra| (extra.line, extra.place, extra.value.to_bits()));
            memory.try_grow((lines + 1) * size_of::<usize>())?;
            self.extra_starts = (0..lines + 1)
                .map(|line| self.extras.partition_point(|extra| extra.line < line))
                .collect();
        }
        Ok(())
    }

    #[inline]
    pub fn line(&self, line: usize) -> &[f64] {
        &self.cells[line * self.line_len..][..self.line_len]
    }

    #[inline]
    pub fn extras_of(&self, line: usize) -> &[Extra] {
        match self.extra_starts.get(line..line + 2) {
            Some(&[start, end]) => &self.extras[start..end],
            _ => &[],
        }
    }
}

/// Reserves, and then allocates.
pub fn zeros<T: Clone + Default>(len: usize, memory: &MemoryReservation) -> Result<Vec<T>> {
    memory.try_grow(len * size_of::<T>())?;
    Ok(vec![T::default(); len])
}
