//! Numbers of any type in one form, so that one planner serves them all.
//!
//! Each number has a 64-bit *key*, which sorts as the number does. Statistics and samples are keys. The rows are kept as
//! their keys' distances from the least, in the narrowest word that holds those, so a pass over them is short.

use std::cell::OnceCell;
use std::rc::Rc;

use vortex_array::encodings::Primitive;
use vortex_array::{Array, BLOCK, DType, PType, Result, Value, with_word};
use vortex_buffer::BufferMut;
use vortex_codec::{Integer, Word, map_into, mapped, min_max};

use super::passes::count_changes;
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
    pub distances: Distances,
    pub min: i64,
    pub max: i64,
    /// The bounds of each block.
    pub blocks: Vec<KeyBounds>,
    /// The number of runs of equal keys.
    pub runs: usize,
    sample: OnceCell<Vec<i64>>,
    sorted_sample: OnceCell<Vec<i64>>,
}

/// For each row, how far its key is above the least.
pub(super) enum Distances {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
}

/// Evaluates the expression with `$name` as the slice of some [`Numbers`]' distances.
macro_rules! with_distances {
    ($numbers:expr, $name:ident => $body:expr) => {
        with_distances!(@arms $numbers, $name, $body, U8 U16 U32 U64)
    };
    (@arms $numbers:expr, $name:ident, $body:expr, $($word:ident)*) => {
        match &$numbers.distances {$(
            $crate::plan::numbers::Distances::$word(words) => {
                let $name = &words[..];
                $body
            }
        )*}
    };
}
pub(super) use with_distances;

impl Distances {
    /// Those of `values` from `least`, of which none takes more than `width` bits.
    fn of<V: Integer>(values: &[V], least: V, width: usize) -> Self {
        let distance = move |value: V| value.wrapping_sub(&least).unsigned().widen();
        match width {
            ..=8 => Self::U8(mapped(values, move |value| distance(value) as u8)),
            9..=16 => Self::U16(mapped(values, move |value| distance(value) as u16)),
            17..=32 => Self::U32(mapped(values, move |value| distance(value) as u32)),
            _ => Self::U64(mapped(values, distance)),
        }
    }
}

/// The least and the greatest of some keys.
#[derive(Clone, Copy)]
pub(super) struct KeyBounds {
    pub min: i64,
    pub max: i64,
}

impl KeyBounds {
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

/// The key of 0. That of any other integer is this plus the integer, wrapping.
fn zero_key(ptype: PType) -> i64 {
    // The upper half of `u64` would sort below the lower one.
    if ptype == PType::U64 { i64::MIN } else { 0 }
}

/// The key of a float from its bits, or the other way round. The bits of a negative float grow as it falls, so all
/// but its sign are flipped.
#[inline(always)]
pub(super) fn flip_if_negative<T: Integer>(bits: T) -> T {
    let all_if_negative = bits.signed_shr(T::BITS as u32 - 1);
    bits ^ all_if_negative.unsigned_shr(1)
}

impl Numbers {
    /// Numbers whose keys are `base` plus `values`, wrapping, and sort as those do.
    pub fn over<V: Integer>(ptype: PType, nullable: bool, base: i64, values: &[V]) -> Self {
        let key = |value: V| base.wrapping_add(value.widen() as i64);
        let mut blocks = Vec::with_capacity(values.len().div_ceil(BLOCK));
        for block in values.chunks(BLOCK) {
            let (least, greatest) = min_max(block);
            blocks.push(KeyBounds {
                min: key(least),
                max: key(greatest),
            });
        }
        let bounds = KeyBounds::around(&blocks);
        let least = V::truncate(bounds.min.wrapping_sub(base) as u64);
        let mut numbers = Self {
            ptype,
            nullable,
            distances: Distances::of(values, least, bounds.width()),
            min: bounds.min,
            max: bounds.max,
            blocks,
            runs: 1,
            sample: OnceCell::new(),
            sorted_sample: OnceCell::new(),
        };
        if bounds.min != bounds.max {
            numbers.runs += with_distances!(numbers, distances => count_changes(distances));
        }
        numbers
    }

    /// Integers that `ptype` can hold, or the keys of floats of that type.
    pub fn new<V: Integer>(ptype: PType, nullable: bool, values: &[V]) -> Rc<Self> {
        Rc::new(Self::over(ptype, nullable, zero_key(ptype), values))
    }

    /// Integers that `ptype` can hold, and that are not nullable.
    pub fn of<V: Integer>(ptype: PType, values: &[V]) -> Rc<Self> {
        Self::new(ptype, false, values)
    }

    /// Lengths or positions up to `greatest`, in the narrowest type that holds them.
    pub fn unsigned<V: Integer>(greatest: usize, values: &[V]) -> Rc<Self> {
        Self::of(PType::holding(greatest as u64), values)
    }

    /// Other numbers of the same type, by their distances from this least key.
    pub fn like<W: Word>(&self, distances: &[W]) -> Rc<Self> {
        Rc::new(Self::over(self.ptype, self.nullable, self.min, distances))
    }

    /// The numbers at `rows`.
    pub fn at(&self, rows: &[u32]) -> Rc<Self> {
        with_distances!(self, distances => self.like(&mapped(rows, |row| distances[row as usize])))
    }

    /// How far the integers at `rows` are above the one whose key is `base`.
    pub fn above(&self, base: i64, rows: &[u32]) -> Rc<Self> {
        let least = self.min.wrapping_sub(base).wrapping_add(self.zero());
        with_distances!(self, distances => {
            let picked = mapped(rows, |row| distances[row as usize]);
            Rc::new(Self::over(self.ptype, false, least, &picked))
        })
    }

    pub fn dtype(&self) -> DType {
        DType::primitive(self.ptype, self.nullable)
    }

    pub fn len(&self) -> usize {
        with_distances!(self, distances => distances.len())
    }

    pub fn key(&self, row: usize) -> i64 {
        let distance = with_distances!(self, distances => distances[row].widen());
        self.min.wrapping_add_unsigned(distance)
    }

    /// What `convert` makes of each row's key.
    pub fn map_keys<T: Integer>(&self, convert: impl Fn(i64) -> T) -> Vec<T> {
        let min = self.min;
        with_distances!(self, distances => {
            mapped(distances, move |distance| convert(min.wrapping_add_unsigned(distance.widen())))
        })
    }

    /// The distance from the least key to the greatest.
    pub fn span(&self) -> u64 {
        self.max.abs_diff(self.min)
    }

    /// The bits that it takes.
    pub fn width(&self) -> usize {
        width_of(self.span())
    }

    /// The bits in a number of this type.
    pub fn type_bits(&self) -> usize {
        8 * self.ptype.width()
    }

    /// The key of 0.
    pub fn zero(&self) -> i64 {
        zero_key(self.ptype)
    }

    /// The integer that has this key.
    pub fn integer(&self, key: i64) -> i128 {
        i128::from(key) - i128::from(self.zero())
    }

    /// The bits of the number that has this key. `T` has the width of its type.
    #[inline(always)]
    pub fn cell<T: Integer>(&self, key: i64) -> T {
        let bits = T::truncate(key.wrapping_sub(self.zero()) as u64);
        if self.ptype.is_float() {
            flip_if_negative(bits)
        } else {
            bits
        }
    }

    /// Rows from all over, in order. Their uneven steps keep a period in the data from misleading.
    pub fn sample_rows(&self) -> impl Iterator<Item = usize> + use<> {
        /// Positions are worked out with this many bits after the point, which spares a division for each.
        const FRACTION_BITS: u32 = 16;

        let len = self.len() as u64;
        let count = (self.len() / ROWS_PER_SAMPLE).clamp(MIN_SAMPLE, MAX_SAMPLE) as u64;
        let count = count.min(len);
        let step = (len << FRACTION_BITS) / count;
        (0..count).map(move |index| {
            let fraction = index.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - FRACTION_BITS);
            let jitter = (fraction * (step >> FRACTION_BITS)) >> FRACTION_BITS;
            (((index * step) >> FRACTION_BITS) + jitter) as usize
        })
    }

    /// The keys of those rows.
    pub fn sample(&self) -> &[i64] {
        self.sample.get_or_init(|| {
            with_distances!(self, distances => {
                let key = |row: usize| self.min.wrapping_add_unsigned(distances[row].widen());
                self.sample_rows().map(key).collect()
            })
        })
    }

    pub fn sorted_sample(&self) -> &[i64] {
        self.sorted_sample.get_or_init(|| {
            let mut sample = self.sample().to_vec();
            sample.sort_unstable();
            sample
        })
    }

    /// The numbers in their own type.
    pub fn cells(&self) -> Result<arrow_buffer::Buffer> {
        with_word!(self.ptype.width(), T => {
            let mut cells = BufferMut::<T>::new(self.len())?;
            with_distances!(self, distances => self.write_cells(distances, &mut cells));
            Ok(cells.freeze())
        })
    }

    /// [`Numbers::cell`] for every row, in lanes no wider than the cells.
    fn write_cells<W: Word, T: Word>(&self, distances: &[W], cells: &mut [T]) {
        let least = T::truncate(self.min.wrapping_sub(self.zero()) as u64);
        let sum = move |distance: W| least.wrapping_add(&T::truncate(distance.widen()));
        if self.ptype.is_float() {
            map_into(distances, cells, move |own| flip_if_negative(sum(own)));
        } else {
            map_into(distances, cells, sum);
        }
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
        let value = with_word!(self.ptype.width(), T => {
            Value::from_cell(&dtype, &self.cell::<T>(key).to_le_bytes())
        });
        Candidate::new(SCALAR_BITS, move || Array::constant(dtype, value, len))
    }

    /// The numbers as a first one and a step, if they are integers a fixed step apart. They are not all equal.
    pub fn sequence(&self) -> Option<Candidate> {
        if self.ptype.is_float() {
            return None;
        }
        let len = self.len();
        let first = self.key(0);
        let step = self.key(1).checked_sub(first)?;
        // The bounds rule out nearly every other array without a pass over it.
        let span = u128::from(step.unsigned_abs()) * (len as u128 - 1);
        let start = if step > 0 { self.min } else { self.max };
        if span != self.span().into() || first != start {
            return None;
        }
        if !self.ptype.range().contains(&step.into())
            || !with_distances!(self, distances => have_step(distances, step))
        {
            return None;
        }
        let dtype = self.dtype();
        let first = self.integer(first);
        Some(Candidate::new(0.0, move || {
            Array::sequence(dtype, first, step.into(), len)
        }))
    }
}

/// Whether each word is the one before it plus `step`, wrapping.
fn have_step<W: Word>(words: &[W], step: i64) -> bool {
    let step = W::truncate(step as u64);
    let neighbours = words.iter().zip(&words[1..]);
    let strays = neighbours.fold(W::zero(), |strays, (own, next)| {
        strays | (next.wrapping_sub(own) ^ step)
    });
    strays.is_zero()
}
