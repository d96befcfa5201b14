//! Many keys at once, as a join asks for them.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow_buffer::i256;
use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use vortex_buffer::{Result, ensure, error};

use super::compare::family;
use super::literal::nearest;
use super::{Grain, Literal};
use crate::filter::{Check, IntervalSet, ValuePredicate};
use crate::{Array, Canonical, Context, DType, Form, PType, Value, Values};

/// Distinct keys of one or more columns. A null key matches nothing, the two zeros match, and so do all NaNs.
pub struct Keys {
    tests: Vec<ValuePredicate>,
    /// Each distinct key's columns, end to end.
    packed: Vec<u8>,
    ends: Vec<usize>,
    numbers: HashTable<u32>,
    hasher: RandomState,
    /// A key's number and a position at which it was given, in order.
    positions: Vec<(u32, u32)>,
}

/// The order key that stands for a stored number and all that equal it.
fn number_at(column: &Canonical, row: usize) -> Option<i256> {
    let width = column.dtype().width()?;
    let key = match column.values() {
        Values::Bool(bits) => i256::from_i128(bits.value(row).into()),
        _ => Value::from_cell(
            column.dtype(),
            &column.fixed::<u8>()[row * width..][..width],
        )
        .key()?,
    };
    Some(
        column
            .dtype()
            .ptype()
            .filter(|it| it.is_float())
            .map_or(key, |ptype| unify(key, ptype)),
    )
}

fn first_nan(ptype: PType) -> i256 {
    nearest(f64::INFINITY, ptype).1 + i256::ONE
}

fn unify(key: i256, ptype: PType) -> i256 {
    match key {
        i256::MINUS_ONE => i256::ZERO,
        _ if key >= first_nan(ptype) || key <= !first_nan(ptype) => first_nan(ptype),
        _ => key,
    }
}

/// The order key in a column of `dtype` of the key in `row`, if such a column can hold it.
fn converted(keys: &Canonical, row: usize, dtype: &DType) -> Result<Option<i256>> {
    let Some(key) = number_at(keys, row) else {
        return Ok(None);
    };
    if keys.dtype().kind() == dtype.kind() {
        return Ok(Some(key));
    }
    let equal =
        Literal::of(Value::from_key(keys.dtype(), key), keys.dtype())?.keys(dtype, Grain::Tick);
    let key = equal
        .filter(|equal| !equal.is_empty())
        .map(|equal| equal.start);
    Ok(key.map(|key| {
        dtype
            .ptype()
            .filter(|it| it.is_float())
            .map_or(key, |ptype| unify(key, ptype))
    }))
}

fn pack_string(value: &[u8], out: &mut Vec<u8>) {
    out.extend((value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
}

fn is_null(column: &Canonical, row: usize) -> bool {
    matches!(column.values(), Values::Null)
        || column.nulls().is_some_and(|nulls| nulls.is_null(row))
}

/// The values that one column of the keys has.
#[derive(Default)]
struct Seen {
    numbers: Vec<i256>,
    /// Each string is followed by a zero, which makes it the next string after itself.
    text: Vec<u8>,
    strings: Vec<Range<usize>>,
}

impl Seen {
    fn into_test(self, dtype: &DType) -> ValuePredicate {
        if dtype.form() == Form::Strings {
            let text = Bytes::from(self.text);
            let ranges = self
                .strings
                .into_iter()
                .map(|at| text.slice(at.clone())..text.slice(at.start..at.end + 1));
            return Check::Bytes(IntervalSet::from_ranges(ranges.collect())).into();
        }
        let nan = dtype
            .ptype()
            .filter(|ptype| ptype.is_float())
            .map(first_nan);
        let mut ranges = Vec::with_capacity(self.numbers.len());
        for key in self.numbers {
            match nan {
                Some(nan) if key == nan => {
                    ranges.extend([i256::MIN..!nan + i256::ONE, nan..i256::MAX])
                }
                Some(_) if key == i256::ZERO => ranges.push(i256::MINUS_ONE..i256::ONE),
                _ => ranges.push(key..key.wrapping_add(i256::ONE)),
            }
        }
        IntervalSet::from_ranges(ranges).into()
    }
}

impl Keys {
    /// `keys` has an array for each of the columns whose types are `dtypes`. Keys compare by value.
    pub fn new(dtypes: &[DType], keys: &[Array], cx: &mut Context) -> Result<Self> {
        let len = keys.first().map_or(0, Array::len);
        let fits = !keys.is_empty()
            && keys.len() == dtypes.len()
            && keys.iter().all(|keys| keys.len() == len);
        ensure!(
            fits,
            Invalid,
            "a lookup needs an array of keys for each key column, all of one length"
        );
        ensure!(
            len < u32::MAX as usize,
            Limit,
            "a lookup may have at most {} keys",
            u32::MAX - 1
        );
        for (keys, dtype) in keys.iter().map(Array::dtype).zip(dtypes) {
            let comparable = keys.form() == Form::Null
                || family(dtype).is_some_and(|own| Some(own) == family(keys));
            ensure!(
                comparable,
                Invalid,
                "keys of type {keys} cannot be looked up in a column of {dtype}"
            );
        }
        cx.charge(len.saturating_mul(128 * keys.len()))?;
        let columns = keys
            .iter()
            .map(|keys| keys.execute(cx))
            .collect::<Result<Vec<_>>>()?;
        let (mut seen, mut key): (Vec<Seen>, _) =
            (dtypes.iter().map(|_| Seen::default()).collect(), Vec::new());
        let (numbers, hasher) = (HashTable::with_capacity(len), RandomState::default());
        let mut this = Self {
            tests: Vec::new(),
            packed: Vec::new(),
            ends: vec![0],
            numbers,
            hasher,
            positions: Vec::new(),
        };
        this.ends.reserve(len);
        this.positions.reserve(len);
        this.packed.reserve(len * 16);
        'rows: for row in (0..len).filter(|&row| !columns.iter().any(|column| is_null(column, row)))
        {
            key.clear();
            for ((column, dtype), seen) in columns.iter().zip(dtypes).zip(&mut seen) {
                if let Values::Strings(strings) = column.values() {
                    pack_string(strings.get(row), &mut key);
                    seen.strings
                        .push(seen.text.len()..seen.text.len() + strings.get(row).len());
                    seen.text.extend(strings.get(row).iter().chain(&[0]));
                } else {
                    let Some(number) = converted(column, row, dtype)? else {
                        continue 'rows;
                    };
                    key.extend(number.to_le_bytes());
                    seen.numbers.push(number);
                }
            }
            let number = this.number_of(&key).unwrap_or_else(|| this.insert(&key));
            this.positions.push((number, row as u32));
        }
        this.positions.sort_unstable();
        this.tests = seen
            .into_iter()
            .zip(dtypes)
            .map(|(seen, dtype)| seen.into_test(dtype))
            .collect();
        Ok(this)
    }

    fn number_of(&self, key: &[u8]) -> Option<u32> {
        let is_it = |&number: &u32| {
            self.packed[self.ends[number as usize]..self.ends[number as usize + 1]] == *key
        };
        self.numbers.find(self.hasher.hash_one(key), is_it).copied()
    }

    fn insert(&mut self, key: &[u8]) -> u32 {
        let Self {
            packed,
            ends,
            numbers,
            hasher,
            ..
        } = self;
        packed.extend_from_slice(key);
        ends.push(packed.len());
        let hash = |&number: &u32| {
            hasher.hash_one(&packed[ends[number as usize]..ends[number as usize + 1]])
        };
        *numbers
            .insert_unique(hasher.hash_one(key), ends.len() as u32 - 2, hash)
            .get()
    }

    /// For each column, a test that the rows with a key pass. It prunes zones and probes dictionaries.
    pub fn tests(&self) -> &[ValuePredicate] {
        &self.tests
    }

    /// The number of each row's key, if it has one.
    pub fn find(&self, columns: &[Array], cx: &mut Context) -> Result<Vec<Option<u32>>> {
        let columns = columns
            .iter()
            .map(|column| column.execute(cx))
            .collect::<Result<Vec<_>>>()?;
        let len = columns
            .first()
            .ok_or_else(|| error!(Invalid, "a lookup needs a key column"))?
            .len();
        let (mut found, mut key) = (cx.vec(len)?, Vec::new());
        found.extend((0..len).map(|row| {
            key.clear();
            for column in &columns {
                match column.values() {
                    _ if is_null(column, row) => return None,
                    Values::Strings(strings) => pack_string(strings.get(row), &mut key),
                    _ => key.extend(number_at(column, row)?.to_le_bytes()),
                }
            }
            self.number_of(&key)
        }));
        Ok(found)
    }

    /// The positions, among the keys as they were given, of the key with this number.
    pub fn positions(&self, number: u32) -> impl Iterator<Item = usize> {
        let from = &self.positions[self.positions.partition_point(|&(own, _)| own < number)..];
        from.iter()
            .take_while(move |&&(own, _)| own == number)
            .map(|&(_, position)| position as usize)
    }
}
