//! Numbers of any type as 64-bit keys, so that one planner serves them all.

use std::cell::OnceCell;
use std::rc::Rc;

use arrow_buffer::NullBuffer;
use vortex_array::encodings::Primitive;
use vortex_array::{Array, BLOCK, DType, PType, Result, Value, with_word};
use vortex_buffer::BufferMut;
use vortex_codec::{Integer, bits, min_max, vectorized};

use super::planner::{Candidate, width_of};

/// The sample has one row in this many, within the two limits.
const ROWS_PER_SAMPLE: usize = 32;
const MIN_SAMPLE: usize = 128;
const MAX_SAMPLE: usize = 1024;

/// 2^64 over the golden ratio. The top bits of a product with it are a cheap hash.
pub(super) const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// What a constant's value takes.
const SCALAR_BITS: f64 = 64.0;

/// At least one number, and no nulls.
pub(super) struct Numbers {
    pub ptype: PType,
    /// Whether the result's type says that it may have nulls.
    pub nullable: bool,
    /// Keys sort as their values do.
    pub keys: Vec<i64>,
    pub min: i64,
    pub max: i64,
    /// The bounds of each block.
    pub blocks: Vec<KeyBounds>,
    /// The number of runs of equal keys.
    pub runs: usize,
    sample: OnceCell<Vec<i64>>,
}

/// The least and the greatest of some keys.
#[derive(Clone, Copy)]
pub(super) struct KeyBounds {
    pub min: i64,
    pub max: i64,
}

impl KeyBounds {
    fn of(keys: &[i64]) -> Self {
        let (min, max) = min_max(keys);
        Self { min, max }
    }

    /// The bounds around `parts`, of which there is at least one.
    pub fn around(parts: &[Self]) -> Self {
        let mut all = parts[0];
        for part in parts {
            all.min = all.min.min(part.min);
            all.max = all.max.max(part.max);
        }
        all
    }

    /// The bits that the distance between them takes.
    pub fn width(self) -> usize {
        width_of(self.max.abs_diff(self.min))
    }
}

/// The key of a number, from its bits, extended as its type's sign asks.
#[inline(always)]
pub(super) fn key_of(ptype: PType, bits: i64) -> i64 {
    // The upper half of `u64` would sort below the lower one.
    let always = if ptype == PType::U64 { i64::MIN } else { 0 };
    // The bits of a negative float grow as it falls.
    let if_negative = if ptype.is_float() {
        i64::MAX >> (64 - 8 * ptype.width())
    } else {
        0
    };
    bits ^ always ^ (if bits < 0 { if_negative } else { 0 })
}

/// The bits of the number that has this key.
#[inline(always)]
pub(super) fn bits_of(ptype: PType, key: i64) -> i64 {
    // Flipping the same bits again undoes it.
    key_of(ptype, key)
}

#[inline(always)]
fn write_cells<T: Integer>(ptype: PType, keys: &[i64], cells: &mut [T]) {
    for (cell, &key) in cells.iter_mut().zip(keys) {
        *cell = T::truncate(bits_of(ptype, key) as u64);
    }
}

/// Gives null rows the key of a neighbour, which widens no range and breaks no run.
pub(super) fn fill_nulls(keys: &mut [i64], nulls: &NullBuffer) {
    let mut neighbour = match nulls.valid_indices().next() {
        Some(first_valid) => keys[first_valid],
        None => 0,
    };
    let mut done = 0;
    for (start, end) in nulls.valid_slices() {
        keys[done..start].fill(neighbour);
        neighbour = keys[end - 1];
        done = end;
    }
    keys[done..].fill(neighbour);
}

/// The rows whose value passes, found without a branch for each.
pub(super) fn rows_where<T: Copy>(values: &[T], passes: impl Fn(T) -> bool) -> Vec<usize> {
    let mut marks = vec![0; values.len().div_ceil(64)];
    bits::mark(values, &mut marks, passes);
    marked_rows(&marks)
}

/// The rows whose key differs from the next.
pub(super) fn rows_before_change(keys: &[i64]) -> Vec<usize> {
    let mut marks = vec![0; keys.len().div_ceil(64)];
    let mut differences = [0; BLOCK];
    let pairs = keys.chunks(BLOCK).zip(keys[1..].chunks(BLOCK));
    for ((keys, nexts), marks) in pairs.zip(marks.chunks_mut(BLOCK / 64)) {
        for (difference, (key, next)) in differences.iter_mut().zip(keys.iter().zip(nexts)) {
            *difference = key ^ next;
        }
        bits::mark(&differences[..nexts.len()], marks, |bits| bits != 0);
    }
    marked_rows(&marks)
}

/// The positions of the set bits.
pub(super) fn marked_rows(marks: &[u64]) -> Vec<usize> {
    vectorized!({
        let count = marks.iter().map(|word| word.count_ones() as usize).sum();
        let mut rows = Vec::with_capacity(count);
        for (index, &word) in marks.iter().enumerate() {
            let mut rest = word;
            rows.extend((0..word.count_ones()).map(|_| {
                let bit = rest.trailing_zeros() as usize;
                rest &= rest - 1;
                64 * index + bit
            }));
        }
        rows
    })
}

impl Numbers {
    pub fn new(ptype: PType, nullable: bool, keys: Vec<i64>) -> Rc<Self> {
        let blocks: Vec<_> = keys.chunks(BLOCK).map(KeyBounds::of).collect();
        let KeyBounds { min, max } = KeyBounds::around(&blocks);
        let changes: usize = vectorized!(
            keys.iter()
                .zip(&keys[1..])
                .map(|(key, next)| usize::from(key != next))
                .sum()
        );
        Rc::new(Self {
            ptype,
            nullable,
            keys,
            min,
            max,
            blocks,
            runs: changes + 1,
            sample: OnceCell::new(),
        })
    }

    /// Integers of this type.
    pub fn of(ptype: PType, values: impl Iterator<Item = i64>) -> Rc<Self> {
        let keys = values.map(|value| key_of(ptype, value)).collect();
        Self::new(ptype, false, keys)
    }

    /// Lengths or positions up to `greatest`, in the narrowest type that holds them.
    pub fn unsigned(greatest: usize, values: impl Iterator<Item = usize>) -> Rc<Self> {
        let ptype = PType::holding(greatest as u64);
        Self::of(ptype, values.map(|value| value as i64))
    }

    /// Other keys of the same type.
    pub fn like(&self, keys: Vec<i64>) -> Rc<Self> {
        Self::new(self.ptype, self.nullable, keys)
    }

    /// The numbers at `rows`.
    pub fn at(&self, rows: impl Iterator<Item = usize>) -> Rc<Self> {
        self.like(rows.map(|row| self.keys[row]).collect())
    }

    pub fn dtype(&self) -> DType {
        DType::primitive(self.ptype, self.nullable)
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The bits that the distance from the least key to the greatest takes.
    pub fn width(&self) -> usize {
        width_of(self.max.abs_diff(self.min))
    }

    /// The bits in a number of this type.
    pub fn type_bits(&self) -> usize {
        8 * self.ptype.width()
    }

    /// The key of 0.
    pub fn zero(&self) -> i64 {
        key_of(self.ptype, 0)
    }

    /// The integer that has this key.
    pub fn integer(&self, key: i64) -> i128 {
        i128::from(key) - i128::from(self.zero())
    }

    /// Rows from all over, in order. Their uneven steps keep a period in the data from misleading.
    pub fn sample_rows(&self) -> impl Iterator<Item = usize> + use<> {
        let len = self.len();
        let count = (len / ROWS_PER_SAMPLE)
            .clamp(MIN_SAMPLE, MAX_SAMPLE)
            .min(len);
        (0..count).map(move |index| {
            let jitter = index.wrapping_mul(GOLDEN_RATIO as usize) >> 40;
            index * len / count + jitter % (len / count)
        })
    }

    /// The keys of those rows, sorted.
    pub fn sample(&self) -> &[i64] {
        self.sample.get_or_init(|| {
            let mut sample: Vec<_> = self.sample_rows().map(|row| self.keys[row]).collect();
            sample.sort_unstable();
            sample
        })
    }

    /// The numbers in their own type.
    pub fn cells(&self) -> Result<arrow_buffer::Buffer> {
        with_word!(self.ptype.width(), T => {
            let mut cells = BufferMut::<T>::new(self.len())?;
            vectorized!(write_cells(self.ptype, &self.keys, &mut cells));
            Ok(cells.freeze())
        })
    }

    /// The numbers uncompressed.
    pub fn plain(self: &Rc<Self>) -> Candidate {
        let numbers = self.clone();
        Candidate::new((self.type_bits() * self.len()) as f64, move || {
            Primitive::of(numbers.dtype(), numbers.cells()?.into())
        })
    }

    /// `len` times the number that has this key.
    pub fn constant(&self, key: i64, len: usize) -> Candidate {
        let dtype = self.dtype();
        let cell = bits_of(self.ptype, key).to_le_bytes();
        let value = Value::from_cell(&dtype, &cell[..self.ptype.width()]);
        Candidate::new(SCALAR_BITS, move || Array::constant(dtype, value, len))
    }

    /// The numbers as a first one and a step, if they are integers a fixed step apart.
    pub fn sequence(&self) -> Option<Candidate> {
        if self.ptype.is_float() {
            return None;
        }
        let len = self.len();
        let step = self.keys.get(1)?.checked_sub(self.keys[0])?;
        // The bounds rule out nearly every other array without a pass over it.
        let span = u128::from(step.unsigned_abs()) * (len as u128 - 1);
        if span != self.max.abs_diff(self.min).into() || !self.ptype.range().contains(&step.into())
        {
            return None;
        }
        let is_step = |pair: &[i64]| pair[1].checked_sub(pair[0]) == Some(step);
        if !self.keys.windows(2).all(is_step) {
            return None;
        }
        let dtype = self.dtype();
        let first = self.integer(self.keys[0]);
        Some(Candidate::new(0.0, move || {
            Array::sequence(dtype, first, step.into(), len)
        }))
    }
}
