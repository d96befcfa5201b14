//! Many keys at once, as a join asks for them.
//!
//! Each key is brought to the types of the columns, and *packed*: its parts are written end to end, so that equal keys
//! are equal bytes. Rows are packed likewise, and looked up in a hash table.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::i256;
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use vortex_array::arrow::{Conform, conform, is_uuid, logical_dtype};
use vortex_array::compute::elementwise;
use vortex_array::filter::{Check, IntervalSet, ValuePredicate};
use vortex_array::{Array, Canonical, Context, DType, Form, Kind, Value, Values};
use vortex_buffer::{Result, ensure};

use crate::compare::value_at;
use crate::family::{are_comparable, float_type};
use crate::literal::Literal;
use crate::number::{FLOAT_ZEROS, exactly, number_line};
use crate::time::Grain;

/// Keys are numbered with 32 bits.
const MOST_KEYS: usize = u32::MAX as usize - 1;

/// What is charged for one column of one key: its packed form, its place in the table, and its range in a set.
const KEY_PART_BYTES: usize = 128;

/// Distinct keys of one or more columns. A null key matches nothing, the two zeros match, and so do all NaNs.
///
/// ```
/// use vortex_expr::Keys;
/// use vortex_array::{Array, Context};
///
/// let cx = &mut Context::default();
/// let ids = Array::from_values(vec![7i32, 8, 9]);
/// let keys = Keys::new(&[ids.dtype().clone()], &[Array::from_values(vec![9i64, 4, 9])], cx)?;
///
/// let [None, None, Some(nine)] = keys.find(&[ids], cx)?[..] else { panic!() };
/// assert_eq!(Vec::from_iter(keys.positions(nine)), [0, 2]);
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub struct Keys {
    tests: Vec<ValuePredicate>,
    table: KeyTable,
    /// In order.
    occurrences: Vec<Occurrence>,
}

/// A distinct key's number, and a position at which it was given.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence {
    number: u32,
    position: u32,
}

impl Keys {
    /// `keys` has an array for each of the columns whose types are `dtypes`. Keys compare by value.
    pub fn new(dtypes: &[DType], keys: &[Array], cx: &mut Context) -> Result<Self> {
        let key_dtypes: Vec<_> = keys.iter().map(|keys| keys.dtype().clone()).collect();
        Self::build(dtypes, keys, &key_dtypes, cx)
    }

    /// [`Keys::new`] for Arrow arrays, whose durations keep their unit. For a file, `dtypes` come from its
    /// [logical dtype](vortex_array::arrow::Shapes::logical_dtype).
    pub fn from_arrow(dtypes: &[DType], keys: &[ArrayRef], cx: &mut Context) -> Result<Self> {
        let mut arrays = Vec::new();
        let mut key_dtypes = Vec::new();
        for keys in keys {
            check_count(keys.len())?;
            let array = Array::from_arrow(keys, cx)?;
            key_dtypes.push(logical_dtype(array.dtype(), keys.data_type()));
            arrays.push(array);
        }
        Self::build(dtypes, &arrays, &key_dtypes, cx)
    }

    /// `key_dtypes` say what the values of `keys` mean.
    fn build(
        dtypes: &[DType],
        keys: &[Array],
        key_dtypes: &[DType],
        cx: &mut Context,
    ) -> Result<Self> {
        let len = common_len(keys, dtypes.len())?;
        check_count(len)?;
        cx.charge(len.saturating_mul(KEY_PART_BYTES * keys.len()))?;
        let bytes = DType::new(Kind::Binary, true);
        let mut parts = Vec::new();
        for ((keys, key_dtype), column_dtype) in keys.iter().zip(key_dtypes).zip(dtypes) {
            parts.push(if is_uuid(column_dtype) {
                KeyPart::new(&uuid_keys(keys, cx)?, &bytes, &bytes, cx)?
            } else {
                KeyPart::new(keys, key_dtype, column_dtype, cx)?
            });
        }

        let mut table = KeyTable::with_capacity(len);
        let mut occurrences = Vec::with_capacity(len);
        let mut packed = Vec::new();
        'keys: for position in 0..len {
            if parts.iter().any(|part| is_null(&part.keys, position)) {
                continue;
            }
            packed.clear();
            for part in &mut parts {
                if !part.pack(position, &mut packed)? {
                    continue 'keys;
                }
            }
            occurrences.push(Occurrence {
                number: table.find_or_insert(&packed),
                position: position as u32,
            });
        }
        occurrences.sort_unstable();
        Ok(Self {
            tests: parts.into_iter().map(KeyPart::into_test).collect(),
            table,
            occurrences,
        })
    }

    /// For each column, a test that the rows with a key pass. It prunes zones and probes dictionaries. That of UUIDs
    /// is for their bytes, as [`Predicate::test`](crate::Predicate::test) takes it.
    pub fn tests(&self) -> &[ValuePredicate] {
        &self.tests
    }

    /// The number of each row's key, if it has one.
    pub fn find(&self, columns: &[Array], cx: &mut Context) -> Result<Vec<Option<u32>>> {
        let len = common_len(columns, self.tests.len())?;
        let columns = columns.iter().map(|column| {
            if is_uuid(column.dtype()) {
                return uuid_bytes(column, cx)?.execute(cx);
            }
            column.execute(cx)
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut found = cx.vec(len)?;
        let mut packed = Vec::new();
        found.extend((0..len).map(|row| self.find_row(&columns, row, &mut packed)));
        Ok(found)
    }

    fn find_row(&self, columns: &[Canonical], row: usize, packed: &mut Vec<u8>) -> Option<u32> {
        packed.clear();
        for column in columns {
            match column.values() {
                _ if is_null(column, row) => return None,
                Values::Strings(strings) => pack_string(strings.get(row), packed),
                _ => {
                    let key = unified(value_at(column, row).key()?, column.dtype());
                    packed.extend(key.to_le_bytes());
                }
            }
        }
        self.table.find(packed)
    }

    /// Two positions at which one key was given, if any was given twice.
    pub fn repeated(&self) -> Option<(usize, usize)> {
        let mut neighbours = self.occurrences.windows(2);
        let pair = neighbours.find(|pair| pair[0].number == pair[1].number)?;
        Some((pair[0].position as usize, pair[1].position as usize))
    }

    /// The positions, among the keys as they were given, of the key with this number.
    pub fn positions(&self, number: u32) -> impl Iterator<Item = usize> {
        let first = self.occurrences.partition_point(|key| key.number < number);
        self.occurrences[first..]
            .iter()
            .take_while(move |key| key.number == number)
            .map(|key| key.position as usize)
    }
}

/// UUIDs as strings of bytes, which sort as their text does.
pub(crate) fn uuid_bytes(uuids: &Array, cx: &mut Context) -> Result<Array> {
    let as_bytes = |uuids: &[ArrayRef], _: &mut Context| Ok(cast(&uuids[0], &DataType::Binary)?);
    let bytes = DType::new(Kind::Binary, true);
    elementwise(std::slice::from_ref(uuids), &bytes, &as_bytes, cx)
}

/// Keys for a column of UUIDs, which may be UUIDs, their text or their bytes, as bytes.
fn uuid_keys(keys: &Array, cx: &mut Context) -> Result<Array> {
    if is_uuid(keys.dtype()) {
        return uuid_bytes(keys, cx);
    }
    if *keys.dtype().kind() != Kind::Utf8 {
        return Ok(keys.clone());
    }
    let text = keys.to_arrow(cx)?;
    let from = Field::new("key", text.data_type().clone(), true);
    let extension = [("ARROW:extension:name".into(), "arrow.uuid".into())];
    let to = Field::new("key", DataType::FixedSizeBinary(16), true).with_metadata(extension.into());
    Array::from_arrow(&conform(&text, &from, &to, Conform::Lenient)?, cx)
}

fn check_count(keys: usize) -> Result<()> {
    ensure!(
        keys <= MOST_KEYS,
        Limit,
        "a lookup may have at most {MOST_KEYS} keys"
    );
    Ok(())
}

/// The length of `arrays`, which are one for each of the key columns.
fn common_len(arrays: &[Array], key_columns: usize) -> Result<usize> {
    let len = arrays.first().map_or(0, Array::len);
    let is_one_each = !arrays.is_empty() && arrays.len() == key_columns;
    ensure!(
        is_one_each && arrays.iter().all(|array| array.len() == len),
        Invalid,
        "a lookup needs an array of keys for each key column, all of one length"
    );
    Ok(len)
}

fn is_null(column: &Canonical, row: usize) -> bool {
    matches!(column.values(), Values::Null)
        || column.nulls().is_some_and(|nulls| nulls.is_null(row))
}

/// The length comes first, so that the parts of a key cannot run into each other.
fn pack_string(value: &[u8], packed: &mut Vec<u8>) {
    packed.extend((value.len() as u32).to_le_bytes());
    packed.extend_from_slice(value);
}

/// The one order key that stands for `key` and all that equal it: the two zeros of floats, or all their NaNs.
fn unified(key: i256, dtype: &DType) -> i256 {
    let Some(ptype) = float_type(dtype) else {
        return key;
    };
    let line = number_line(ptype);
    if FLOAT_ZEROS.contains(&key) {
        i256::ZERO
    } else if line.contains(&key) {
        key
    } else {
        line.end
    }
}

/// The keys for one column, and the values that they have had so far.
struct KeyPart<'a> {
    keys: Canonical,
    key_dtype: &'a DType,
    column_dtype: &'a DType,
    /// [`unified`] order keys of the column.
    numbers: Vec<i256>,
    /// Each string is followed by a zero, which makes it the next string after itself.
    text: Vec<u8>,
    strings: Vec<Range<usize>>,
}

impl<'a> KeyPart<'a> {
    fn new(
        keys: &Array,
        key_dtype: &'a DType,
        column_dtype: &'a DType,
        cx: &mut Context,
    ) -> Result<Self> {
        ensure!(
            are_comparable(key_dtype, column_dtype),
            Invalid,
            "keys of type {key_dtype} cannot be looked up in a column of {column_dtype}"
        );
        let keys = keys.execute(cx)?;
        if let Values::Strings(strings) = keys.values() {
            // Views may share their bytes, but each key is copied to the table and to the set.
            let valid = (0..keys.len()).filter(|&position| !is_null(&keys, position));
            let bytes: usize = valid.map(|position| strings.get(position).len()).sum();
            cx.charge(bytes.saturating_mul(2))?;
        }
        Ok(Self {
            keys,
            key_dtype,
            column_dtype,
            numbers: Vec::new(),
            text: Vec::new(),
            strings: Vec::new(),
        })
    }

    /// Appends the key at `position` to `packed`, and says whether the column can hold it at all.
    fn pack(&mut self, position: usize, packed: &mut Vec<u8>) -> Result<bool> {
        if let Values::Strings(strings) = self.keys.values() {
            let value = strings.get(position);
            pack_string(value, packed);
            let start = self.text.len();
            self.strings.push(start..start + value.len());
            self.text.extend_from_slice(value);
            self.text.push(0);
            return Ok(true);
        }
        let Some(key) = self.converted(value_at(&self.keys, position))? else {
            return Ok(false);
        };
        let key = unified(key, self.column_dtype);
        packed.extend(key.to_le_bytes());
        self.numbers.push(key);
        Ok(true)
    }

    /// The order key of a value of the column that equals `value`, if there is one.
    fn converted(&self, value: Value) -> Result<Option<i256>> {
        if self.key_dtype.kind() == self.column_dtype.kind() {
            return Ok(value.key());
        }
        let literal = Literal::from_value(value, self.key_dtype)?;
        match literal.equal_keys(self.column_dtype, Grain::Tick) {
            Some(equal) if !equal.is_empty() => Ok(Some(equal.start)),
            _ => Ok(None),
        }
    }

    fn into_test(self) -> ValuePredicate {
        if self.column_dtype.form() == Form::Strings {
            let text = Bytes::from(self.text);
            let only = |at: Range<usize>| text.slice(at.clone())..text.slice(at.start..=at.end);
            let ranges = self.strings.into_iter().map(only).collect();
            return Check::Bytes(IntervalSet::from_ranges(ranges)).into();
        }
        let float_line = float_type(self.column_dtype).map(number_line);
        let mut ranges = Vec::with_capacity(self.numbers.len());
        for key in self.numbers {
            // This undoes `unified`.
            match &float_line {
                Some(line) if key == line.end => {
                    ranges.extend([i256::MIN..line.start, line.end..i256::MAX]);
                }
                Some(_) if key == i256::ZERO => ranges.push(FLOAT_ZEROS),
                _ => ranges.push(exactly(key)),
            }
        }
        IntervalSet::from_ranges(ranges).into()
    }
}

/// Distinct packed keys, numbered in the order in which they came.
struct KeyTable {
    /// The keys, end to end. Key `n` lies from `offsets[n]` to `offsets[n + 1]`.
    bytes: Vec<u8>,
    offsets: Vec<usize>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

fn key_at<'a>(bytes: &'a [u8], offsets: &[usize], number: u32) -> &'a [u8] {
    &bytes[offsets[number as usize]..offsets[number as usize + 1]]
}

impl KeyTable {
    fn with_capacity(keys: usize) -> Self {
        let mut offsets = Vec::with_capacity(keys + 1);
        offsets.push(0);
        Self {
            bytes: Vec::with_capacity(keys * size_of::<i256>()),
            offsets,
            numbers: HashTable::with_capacity(keys),
            hasher: RandomState::default(),
        }
    }

    fn find(&self, key: &[u8]) -> Option<u32> {
        let is_key = |&number: &u32| key_at(&self.bytes, &self.offsets, number) == key;
        self.numbers
            .find(self.hasher.hash_one(key), is_key)
            .copied()
    }

    fn find_or_insert(&mut self, key: &[u8]) -> u32 {
        if let Some(number) = self.find(key) {
            return number;
        }
        let number = self.numbers.len() as u32;
        self.bytes.extend_from_slice(key);
        self.offsets.push(self.bytes.len());
        let rehash = |&number: &u32| {
            let key = key_at(&self.bytes, &self.offsets, number);
            self.hasher.hash_one(key)
        };
        self.numbers
            .insert_unique(self.hasher.hash_one(key), number, rehash);
        number
    }
}
