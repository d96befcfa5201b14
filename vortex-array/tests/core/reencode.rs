//! The same rows in other encodings, chosen at random.

use std::collections::HashMap;

use arrow_buffer::BooleanBuffer;
use rand::prelude::*;
use vortex_array::encodings::{ListView, plain};
use vortex_array::serde::Loaders;
use vortex_array::{
    Array, Canonical, Context, DType, Kind, Lists, PType, Registry, Result, Value, Values,
};

/// An array with the type and the rows of `array`, in a random tree of the toolkit's own encodings.
pub fn reencode(array: &Array, rng: &mut impl Rng) -> Result<Array> {
    Encoder {
        rng,
        cx: Context::default(),
    }
    .any(array, 3)
}

/// `array` after it was serialized and parsed again.
pub fn through_bytes(array: &Array, registry: &Registry) -> Result<Array> {
    let mut ids = Vec::new();
    let mut bytes = Vec::<u8>::new();
    array
        .serialize(&mut Context::default())?
        .write(&mut ids, |part| {
            bytes.extend(part);
            Ok(())
        })?;
    Loaders::new(ids, registry).deserialize(&bytes.into(), array.dtype(), array.len())
}

struct Encoder<'a> {
    rng: &'a mut dyn RngCore,
    cx: Context,
}

impl Encoder<'_> {
    /// Any encoding, with up to `depth` more beneath it.
    fn any(&mut self, array: &Array, depth: usize) -> Result<Array> {
        let decoded = array.execute(&mut self.cx)?;
        let Some(depth) = depth.checked_sub(1) else {
            return Ok(decoded.into());
        };
        let array = &Array::from(decoded.clone());
        let encoded = match self.rng.random_range(0..11) {
            0 => self.canonical(decoded, depth)?,
            1 | 2 => self.plain(&decoded, depth)?,
            3 => self.chunked(array, depth)?,
            _ if array.is_empty() => array.clone(),
            4 => self.selected(array, depth)?,
            5 => self.dict(array, depth)?,
            6 => self.runs(array, depth)?,
            7 => self.patched(array, depth)?,
            8 => self.masked(&decoded, depth)?,
            9 => self.formula(array)?,
            _ => through_bytes(&self.any(array, depth)?, &Registry::default())?,
        };
        // A chunked array is the one way to declare another nullability.
        Array::chunked(array.dtype().clone(), vec![encoded])
    }

    /// The numbers in any integer type that holds them.
    fn integers(&mut self, numbers: &[usize], depth: usize) -> Result<Array> {
        let greatest = numbers.iter().max().map_or(0, |&greatest| greatest as i128);
        let types = [1, 2, 4, 8]
            .into_iter()
            .flat_map(|width| [false, false, true].map(|signed| PType::integer(width, signed)));
        let ptype = types
            .filter(|ptype| ptype.range().contains(&greatest))
            .choose(self.rng)
            .unwrap_or(PType::U64);
        let array = vortex_array::with_integer!(ptype, T => {
            Array::from_values(numbers.iter().map(|&number| number as T).collect())
        });
        self.any(&array, depth)
    }

    /// For each row, the first row with the same bits.
    fn firsts(&mut self, array: &Array) -> Result<Vec<usize>> {
        let mut seen = HashMap::new();
        let mut first = |row| {
            Ok(*seen
                .entry(array.value(row, &mut self.cx)?.to_wire(array.dtype()))
                .or_insert(row))
        };
        (0..array.len()).map(&mut first).collect()
    }

    fn canonical(&mut self, decoded: Canonical, depth: usize) -> Result<Array> {
        let values = match decoded.values() {
            Values::Struct(fields) => Values::Struct(
                fields
                    .iter()
                    .map(|field| self.any(field, depth + 1))
                    .collect::<Result<_>>()?,
            ),
            Values::FixedList(elements) => Values::FixedList(self.any(elements, depth + 1)?),
            Values::List(lists) => Values::List(Lists::new(
                lists.ranges().clone(),
                self.any(lists.elements(), depth)?,
            )?),
            values => values.clone(),
        };
        Canonical::new(
            decoded.dtype().clone(),
            decoded.len(),
            decoded.nulls().cloned(),
            values,
        )
        .map(Array::from)
    }

    fn plain(&mut self, decoded: &Canonical, depth: usize) -> Result<Array> {
        if let (Values::List(lists), Kind::List(_), true) =
            (decoded.values(), decoded.dtype().kind(), self.rng.random())
        {
            let (starts, sizes): (Vec<_>, Vec<_>) = lists
                .ranges()
                .iter()
                .map(|row| (row.start, row.len()))
                .unzip();
            let starts = self.integers(&starts, depth)?;
            let sizes = self.integers(&sizes, depth)?;
            let elements = self.any(lists.elements(), depth)?;
            return ListView::of(decoded.dtype().clone(), elements, starts, sizes)?
                .with_nulls(decoded.nulls());
        }
        let array = plain(decoded, &mut self.cx)?;
        let children = array
            .children()
            .iter()
            .map(|child| self.any(child, depth))
            .collect::<Result<_>>()?;
        Ok(if self.rng.random() {
            array.with_children_unchecked(children)
        } else {
            array
        })
    }

    fn chunked(&mut self, array: &Array, depth: usize) -> Result<Array> {
        let mut cuts = vec![0, array.len()];
        cuts.extend(
            (0..self.rng.random_range(0..5)).map(|_| self.rng.random_range(0..=array.len())),
        );
        cuts.sort_unstable();
        let chunks = cuts
            .windows(2)
            .map(|cut| self.any(&array.slice(cut[0]..cut[1])?, depth));
        Array::chunked(array.dtype().clone(), chunks.collect::<Result<_>>()?)
    }

    /// A slice or a filter of an array with more rows.
    fn selected(&mut self, array: &Array, depth: usize) -> Result<Array> {
        let len = array.len();
        let scattered = self.rng.random();
        let mut rows = Vec::new();
        for row in 0..=len {
            while (scattered || row == 0 || row == len) && self.rng.random_bool(0.4) {
                rows.push((self.rng.random_range(0..len), false));
            }
            rows.extend((row < len).then_some((row, true)));
        }
        let (rows, keep): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        self.any(&array.take(&rows)?, depth)?.filter(&keep.into())
    }

    fn dict(&mut self, array: &Array, depth: usize) -> Result<Array> {
        let firsts = self.firsts(array)?;
        let mut entries: Vec<_> = (0..array.len()).filter(|&row| firsts[row] == row).collect();
        if self.rng.random() {
            entries.push(self.rng.random_range(0..array.len()));
            entries.shuffle(self.rng);
        }
        let code_of: HashMap<_, _> = entries.iter().copied().zip(0..).collect();
        let mut codes: Vec<usize> = firsts.iter().map(|first| code_of[first]).collect();
        let nulls = array
            .execute(&mut self.cx)?
            .nulls()
            .filter(|_| self.rng.random())
            .cloned();
        // The code of a null row may be out of range.
        if let Some(nulls) = &nulls {
            for row in (!nulls.inner()).set_indices() {
                codes[row] = row;
            }
        }
        Array::dict(
            self.integers(&codes, depth)?.with_nulls(nulls.as_ref())?,
            self.any(&array.take(&entries)?, depth)?,
        )
    }

    fn runs(&mut self, array: &Array, depth: usize) -> Result<Array> {
        let firsts = self.firsts(array)?;
        let len = array.len();
        let ends: Vec<_> = (1..=len)
            .filter(|&end| end == len || firsts[end - 1] != firsts[end])
            .collect();
        let values = array.take(&ends.iter().map(|end| end - 1).collect::<Vec<_>>())?;
        Array::run_end(self.integers(&ends, depth)?, self.any(&values, depth)?, len)
    }

    /// Patches over a constant, or over rows of which a few are wrong.
    fn patched(&mut self, array: &Array, depth: usize) -> Result<Array> {
        let firsts = self.firsts(array)?;
        let len = array.len();
        let fill = self.rng.random_range(0..len);
        let sparse = self.rng.random();
        let base: Vec<_> = (0..len)
            .map(|row| {
                if sparse || self.rng.random_bool(0.1) {
                    fill
                } else {
                    row
                }
            })
            .collect();
        let wrong: Vec<_> = (0..len)
            .filter(|&row| firsts[base[row]] != firsts[row])
            .collect();
        let base = if sparse {
            Array::constant(array.dtype().clone(), array.value(fill, &mut self.cx)?, len)?
        } else {
            self.any(&array.take(&base)?, depth)?
        };
        base.patched(
            self.integers(&wrong, depth)?,
            self.any(&array.take(&wrong)?, depth)?,
        )
    }

    /// A validity over rows that have none.
    fn masked(&mut self, decoded: &Canonical, depth: usize) -> Result<Array> {
        let array = Array::from(decoded.clone());
        let len = decoded.len();
        let valid = decoded.nulls().map_or_else(
            || BooleanBuffer::new_set(len),
            |nulls| nulls.inner().clone(),
        );
        let fill = valid.set_indices().choose(self.rng);
        let (Some(fill), true) = (fill, array.dtype().is_nullable()) else {
            return Ok(array);
        };
        let rows: Vec<_> = (0..len)
            .map(|row| if valid.value(row) { row } else { fill })
            .collect();
        let inner = array
            .take(&rows)?
            .execute(&mut self.cx)?
            .with_dtype(array.dtype().with_nullable(false))?;
        let validity = Canonical::new(DType::BOOL, len, None, Values::Bool(valid))?;
        self.any(&inner.into(), depth)?
            .masked(self.any(&validity.into(), depth)?)
    }

    /// A constant or a sequence, where the rows are one.
    fn formula(&mut self, array: &Array) -> Result<Array> {
        let dtype = array.dtype().clone();
        let len = array.len();
        if self.firsts(array)?.iter().all(|&first| first == 0) {
            return Array::constant(dtype, array.value(0, &mut self.cx)?, len);
        }
        let values = (0..len)
            .map(|row| array.value(row, &mut self.cx))
            .collect::<Result<Vec<_>>>()?;
        match values[..] {
            [Value::Int(first), Value::Int(second), ..]
                if values
                    .iter()
                    .zip(0..)
                    .all(|(value, row)| *value == Value::Int(first + row * (second - first))) =>
            {
                Array::sequence(dtype, first, second - first, len)
            }
            _ => Ok(array.clone()),
        }
    }
}
