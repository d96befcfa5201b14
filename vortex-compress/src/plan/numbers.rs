//! Numbers of any type as 64-bit keys, so that one planner serves them all.

use std::cell::OnceCell;
use std::rc::Rc;

use arrow_buffer::NullBuffer;
use vortex_array::encodings::Primitive;
use vortex_array::{Array, BLOCK, DType, PType, Result, Value, with_word};
use vortex_buffer::BufferMut;
use vortex_codec::{Integer, vectorized};

use super::{Effort, Plan};

/// Which schemes may still be tried. Each appears once in a cascade.
#[derive(Clone, Copy)]
pub(super) struct Allowed {
    pub repeats: bool,
    pub dict: bool,
}

impl Allowed {
    pub const ALL: Self = Self {
        repeats: true,
        dict: true,
    };
    pub const LEAF: Self = Self {
        repeats: false,
        dict: false,
    };
}

/// At least one number, and no nulls.
pub(super) struct Numbers {
    pub ptype: PType,
    /// Whether the result's type says that it may have nulls.
    pub nullable: bool,
    /// Keys sort as their values do.
    pub keys: Vec<i64>,
    pub min: i64,
    pub max: i64,
    /// The least and the greatest key of each block.
    pub blocks: Vec<(i64, i64)>,
    pub runs: usize,
    sample: OnceCell<Vec<i64>>,
}

/// Turns the bits of a number, extended as its type's sign asks, into its key, and back.
#[inline(always)]
pub(super) fn flip(ptype: PType, bits: i64) -> i64 {
    let always = if ptype == PType::U64 { i64::MIN } else { 0 };
    let if_negative = if ptype.is_float() {
        i64::MAX >> (64 - 8 * ptype.width())
    } else {
        0
    };
    bits ^ always ^ (if bits < 0 { if_negative } else { 0 })
}

/// The bits that `value` takes.
pub(super) fn width_of(value: u64) -> usize {
    (u64::BITS - value.leading_zeros()) as usize
}

/// Gives null rows the key of a neighbour, which widens no range and breaks no run.
pub(super) fn fill_nulls(keys: &mut [i64], nulls: &NullBuffer) {
    let (mut done, mut last) = (0, nulls.valid_indices().next().map_or(0, |row| keys[row]));
    for (start, end) in nulls.valid_slices() {
        keys[done..start].fill(last);
        (done, last) = (end, keys[end - 1]);
    }
    keys[done..].fill(last);
}

impl Numbers {
    pub fn new(ptype: PType, nullable: bool, keys: Vec<i64>) -> Rc<Self> {
        let blocks: Vec<_> = keys.chunks(BLOCK).map(vortex_codec::min_max).collect();
        let (min, max) = blocks.iter().fold((i64::MAX, i64::MIN), |all, own| {
            (all.0.min(own.0), all.1.max(own.1))
        });
        let runs = 1 + vectorized!(
            keys.iter()
                .zip(&keys[1..])
                .map(|(a, b)| usize::from(a != b))
                .sum::<usize>()
        );
        Rc::new(Self {
            ptype,
            nullable,
            keys,
            min,
            max,
            blocks,
            runs,
            sample: OnceCell::new(),
        })
    }

    /// Integers of this type.
    pub fn of(ptype: PType, values: impl Iterator<Item = i64>) -> Rc<Self> {
        Self::new(
            ptype,
            false,
            values.map(|value| flip(ptype, value)).collect(),
        )
    }

    /// Codes, lengths or positions up to `greatest`, in a narrow type that pco can hold.
    pub fn unsigned(greatest: usize, values: impl Iterator<Item = usize>) -> Rc<Self> {
        Self::of(
            PType::holding(greatest as u64),
            values.map(|value| value as i64),
        )
    }

    /// Other keys of the same type.
    pub fn like(&self, keys: Vec<i64>) -> Rc<Self> {
        Self::new(self.ptype, self.nullable, keys)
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

    pub fn value(&self, key: i64) -> Value {
        Value::from_cell(
            &self.dtype(),
            &flip(self.ptype, key).to_le_bytes()[..self.ptype.width()],
        )
    }

    /// The integer that has this key.
    pub fn integer(&self, key: i64) -> i128 {
        i128::from(key) + if self.ptype == PType::U64 { 1 << 63 } else { 0 }
    }

    /// Rows from all over, in order. Their uneven steps keep a period in the data from misleading.
    pub fn sample_rows(&self) -> impl Iterator<Item = usize> + use<> {
        let (len, count) = (
            self.len(),
            (self.len() / 32).clamp(128, 1024).min(self.len()),
        );
        (0..count).map(move |at| {
            at * len / count + (at.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) % (len / count)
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
        let ptype = self.ptype;
        with_word!(ptype.width(), T => {
            let mut cells = BufferMut::<T>::new(self.len())?;
            let (out, keys) = (&mut *cells, &self.keys);
            vectorized!(out.iter_mut().zip(keys).for_each(|(out, &key)| *out = T::truncate(flip(ptype, key) as u64)));
            Ok(cells.freeze())
        })
    }

    pub fn constant(&self, key: i64, len: usize) -> Plan {
        let (dtype, value) = (self.dtype(), self.value(key));
        Plan::new(64.0, move || Array::constant(dtype, value, len))
    }

    fn sequence(&self) -> Option<Plan> {
        let (first, len) = (self.keys[0], self.len());
        let step = self
            .keys
            .get(1)?
            .checked_sub(first)
            .filter(|_| !self.ptype.is_float())?;
        let spans_all = u128::from(step.unsigned_abs()) * (len as u128 - 1)
            == self.max.abs_diff(self.min).into();
        let (dtype, first) = (self.dtype(), self.integer(first));
        let is_sequence = spans_all
            && self.ptype.range().contains(&step.into())
            && self
                .keys
                .windows(2)
                .all(|pair| pair[1].checked_sub(pair[0]) == Some(step));
        is_sequence.then(|| Plan::new(0.0, move || Array::sequence(dtype, first, step.into(), len)))
    }
}

impl Effort {
    /// The cheapest cascade.
    pub(super) fn plan(self, numbers: Rc<Numbers>) -> Plan {
        self.plan_with(numbers, Allowed::ALL)
    }

    pub(super) fn plan_with(self, numbers: Rc<Numbers>, allowed: Allowed) -> Plan {
        if numbers.min == numbers.max {
            return numbers.constant(numbers.min, numbers.len());
        }
        if let Some(sequence) = numbers.sequence() {
            return sequence;
        }
        let (own, bits) = (numbers.clone(), 8 * numbers.ptype.width() * numbers.len());
        let mut best = Plan::new(bits as f64, move || {
            Primitive::of(own.dtype(), own.cells()?.into())
        });
        if best.cost < 3.0 * super::NODE_BITS {
            return best;
        }
        best = match numbers.ptype {
            PType::F16 => best,
            PType::F32 => self.floats::<f32>(&numbers, best),
            PType::F64 => self.floats::<f64>(&numbers, best),
            _ => best.or(self.packed(&numbers)).or(self.stretches(&numbers)),
        };
        best = best.or(self.entropy_coded(&numbers));
        if allowed.repeats {
            let sparse = self.sparse(&numbers, allowed, best.cost);
            best = best.or(sparse);
            let runs = self.runs(&numbers, allowed, best.cost);
            best = best.or(runs);
        }
        if allowed.dict {
            let dict = self.dict(&numbers, best.cost);
            best = best.or(dict);
            let local = self.block_dicts(&numbers, best.cost);
            best = best.or(local);
        }
        best
    }

    /// The cheapest cascade for keys with nulls, of which not all are null. The keys under nulls are filled.
    pub(super) fn plan_nullable(
        self,
        dtype: &DType,
        keys: Vec<i64>,
        nulls: Option<&NullBuffer>,
    ) -> Plan {
        let ptype = dtype.ptype().unwrap_or(PType::I64);
        let Some(nulls) = nulls else {
            return self.plan(Numbers::new(ptype, dtype.is_nullable(), keys));
        };
        let (len, dtype) = (keys.len(), dtype.clone());
        let sparse = (nulls.null_count() * 4 > len).then(|| {
            let values = self.plan(Numbers::new(
                ptype,
                false,
                nulls.valid_indices().map(|row| keys[row]).collect(),
            ));
            let fill = Plan::new(0.0, move || Array::constant(dtype, Value::Null, len));
            self.patched(fill, Numbers::unsigned(len, nulls.valid_indices()), values)
        });
        let parts = [
            self.plan(Numbers::new(ptype, false, keys)),
            self.bools(nulls.inner(), false),
        ];
        Plan::over(parts, 0.0, |[values, validity]| values.masked(validity)).or(sparse)
    }

    /// `base` with the rows at `positions` replaced.
    pub(super) fn patched(self, base: Plan, positions: Rc<Numbers>, values: Plan) -> Plan {
        let time = self.time(super::PATCH_NANOSECONDS * positions.len() as f64);
        let parts = [base, self.plan_with(positions, Allowed::LEAF), values];
        Plan::over(parts, time, |[base, positions, values]| {
            base.patched(positions, values)
        })
    }
}
