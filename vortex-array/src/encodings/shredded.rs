//! Variants of which some parts are stored as typed columns. Reading puts them together again, in the Parquet Variant
//! encoding. They are never written so.

use arrow_buffer::i256;
use foldhash::HashMap;
use vortex_buffer::{Result, ensure, error};

use crate::{
    Array, Canonical, DType, Encoding, Error, Field, Form, Frame, Kind, PType, Step, Strings,
    Temporal, TimeUnit, Value, Values,
};

/// The children are the variants without their shredded parts, and those parts.
#[derive(Clone, Debug)]
pub(super) struct Shredded {
    /// Whether each field and element is a group of `value` and `typed_value`, as in Parquet.
    has_groups: bool,
}

impl Shredded {
    pub fn of(core: Array, typed: Array, has_groups: bool) -> Array {
        Array::new(
            Self { has_groups },
            core.dtype().clone(),
            core.len(),
            vec![core, typed],
        )
    }
}

impl Encoding for Shredded {
    fn id(&self) -> &'static str {
        "vortex.variant"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let [core, typed] = [0, 1].map(|child| frame.array.child(child).select(frame.rows));
        let (core, typed) = (
            core?.execute(frame.cx)?,
            typed?.execute(frame.cx)?.flatten(frame.cx)?,
        );
        let (mut offsets, mut joined) = (frame.cx.vec(core.len() + 1)?, Vec::new());
        offsets.push(0);
        for row in 0..core.len() {
            let cx = &mut frame.cx.sibling();
            if let Value::Items(parts) = core.value(row, cx)? {
                let row_of = Row {
                    names: names(bytes_of(&parts[0]).unwrap_or_default())?,
                    has_groups: self.has_groups,
                };
                let value = row_of
                    .merge(bytes_of(&parts[1]), &typed.value(row, cx)?, typed.dtype())?
                    .unwrap_or(vec![0]);
                frame.cx.charge(2 * value.len())?;
                joined.extend(value);
            }
            ensure!(
                joined.len() <= Strings::MAX_PACKED_BYTES,
                Limit,
                "variants do not fit 32-bit offsets"
            );
            offsets.push(joined.len() as i32);
        }
        let values = Values::Strings(Strings::packed(
            offsets.into(),
            joined.into(),
            false,
            None,
            frame.cx,
        )?);
        let values = Canonical::new(DType::new(Kind::Binary, true), core.len(), None, values)?;
        let (nulls, Values::Struct(fields)) = core.into_parts() else {
            return Err(malformed());
        };
        frame.finish(
            nulls,
            Values::Struct(vec![fields[0].clone(), values.into()]),
        )
    }
}

fn malformed() -> Error {
    error!(Corrupt, "a malformed variant")
}

fn bytes_of(value: &Value) -> Option<&[u8]> {
    if let Value::Bytes(bytes) = value {
        Some(bytes)
    } else {
        None
    }
}

/// Takes `count` numbers of `width` bytes from the front.
fn numbers(bytes: &mut &[u8], count: usize, width: u8) -> Result<Vec<usize>> {
    let cells = bytes
        .split_off(..count * usize::from(width))
        .ok_or_else(malformed)?;
    Ok(cells
        .chunks(width.into())
        .map(|cell| {
            cell.iter()
                .rev()
                .fold(0, |all, &byte| all << 8 | usize::from(byte))
        })
        .collect())
}

/// The field names in a variant's metadata.
fn names(mut metadata: &[u8]) -> Result<Vec<&[u8]>> {
    let width = (metadata.split_off_first().ok_or_else(malformed)? >> 6) + 1;
    let count = numbers(&mut metadata, 1, width)?[0];
    numbers(&mut metadata, count + 1, width)?
        .windows(2)
        .map(|it| metadata.get(it[0]..it[1]).ok_or_else(malformed))
        .collect()
}

/// Each field of an object: the number of its name, and its value.
fn fields_of(mut object: &[u8]) -> Result<Vec<(usize, Vec<u8>)>> {
    let header = *object
        .split_off_first()
        .filter(|&header| header & 3 == 2)
        .ok_or_else(malformed)?;
    let count = numbers(&mut object, 1, if header & 0x40 == 0 { 1 } else { 4 })?[0];
    let (ids, offsets) = (
        numbers(&mut object, count, (header >> 4 & 3) + 1)?,
        numbers(&mut object, count + 1, (header >> 2 & 3) + 1)?,
    );
    // The values may lie in any order, so each ends where the next one starts.
    let mut starts = offsets.clone();
    starts.sort_unstable();
    ensure!(
        starts.is_sorted_by(|a, b| a < b),
        Corrupt,
        "a malformed variant"
    );
    let value =
        |start: usize| object.get(start..*starts.get(starts.partition_point(|&it| it <= start))?);
    ids.into_iter()
        .zip(offsets)
        .map(|(id, start)| Ok((id, value(start).ok_or_else(malformed)?.to_vec())))
        .collect()
}

/// An object or an array with the widest counts and offsets.
fn container(header: u8, ids: &[usize], values: &[Vec<u8>]) -> Vec<u8> {
    let ends = values.iter().scan(0, |end, value| {
        Some(std::mem::replace(end, *end + value.len()) + value.len())
    });
    let numbers = [values.len()]
        .into_iter()
        .chain(ids.iter().copied())
        .chain([0])
        .chain(ends);
    [header]
        .into_iter()
        .chain(numbers.flat_map(|number| (number as u32).to_le_bytes()))
        .chain(values.concat())
        .collect()
}

struct Row<'a> {
    names: Vec<&'a [u8]>,
    has_groups: bool,
}

impl Row<'_> {
    /// The whole value from what was left unshredded and what was not, unless both are missing.
    fn merge(&self, rest: Option<&[u8]>, typed: &Value, dtype: &DType) -> Result<Option<Vec<u8>>> {
        Ok(Some(match (typed, dtype.kind(), dtype.form()) {
            (Value::Null, ..) => return Ok(rest.map(<[u8]>::to_vec)),
            (Value::Items(parts), Kind::Variant, _) => {
                return Ok(bytes_of(&parts[1]).map(<[u8]>::to_vec));
            }
            (Value::Items(items), Kind::Struct(fields), _) => {
                let ids: HashMap<&[u8], usize> = self.names.iter().copied().zip(0..).collect();
                let mut all = Vec::new();
                for (item, Field { name, dtype }) in items.iter().zip(fields.iter()) {
                    if let Some(value) = self.member(item, dtype)? {
                        all.push((*ids.get(name.as_bytes()).ok_or_else(malformed)?, value));
                    }
                }
                all.extend(rest.map(fields_of).transpose()?.unwrap_or_default());
                all.sort_by_key(|(id, _)| self.names.get(*id));
                all.dedup_by_key(|(id, _)| *id);
                let (ids, values): (Vec<_>, Vec<_>) = all.into_iter().unzip();
                container(0x7E, &ids, &values)
            }
            (Value::Items(items), Kind::List(element), _) => {
                let values = items
                    .iter()
                    .map(|item| Ok(self.member(item, element)?.unwrap_or(vec![0])));
                container(0x1F, &[], &values.collect::<Result<Vec<_>>>()?)
            }
            _ => primitive(typed, dtype)
                .ok_or_else(|| error!(Unsupported, "vortex.variant shredded as {dtype}"))?,
        }))
    }

    fn member(&self, item: &Value, dtype: &DType) -> Result<Option<Vec<u8>>> {
        let (true, Value::Items(parts), Some(fields)) = (self.has_groups, item, dtype.fields())
        else {
            return self.merge(None, item, dtype);
        };
        let named = |name: &str| {
            parts
                .iter()
                .zip(fields)
                .find(|(_, field)| field.name == name)
        };
        let (typed, dtype) = named("typed_value")
            .map_or((&Value::Null, dtype), |(part, field)| (part, &field.dtype));
        self.merge(
            named("value").and_then(|(part, _)| bytes_of(part)),
            typed,
            dtype,
        )
    }
}

fn primitive(value: &Value, dtype: &DType) -> Option<Vec<u8>> {
    use TimeUnit::*;
    let cell = |kind: u8, width: usize| [&[kind << 2], &value.cell()[..width]].concat();
    Some(match (value, dtype.temporal(), dtype.storage_kind()) {
        (Value::Bool(value), ..) => vec![if *value { 1 << 2 } else { 2 << 2 }],
        (_, Some(Temporal::Date(Day)), _) => cell(11, 4),
        (_, Some(Temporal::Time(Microsecond)), _) => cell(17, 8),
        (_, Some(Temporal::Timestamp(Microsecond, zone)), _) => {
            cell(12 + u8::from(zone.is_none()), 8)
        }
        (_, Some(Temporal::Timestamp(Nanosecond, zone)), _) => {
            cell(18 + u8::from(zone.is_none()), 8)
        }
        (Value::Int(_), None, &Kind::Primitive(ptype)) if ptype.is_signed() => {
            cell(3 + ptype.width().ilog2() as u8, ptype.width())
        }
        (Value::F64(_), ..) => cell(7, 8),
        (Value::F32(_), ..) => cell(14, 4),
        (
            Value::Decimal(digits),
            _,
            &Kind::Decimal {
                precision: precision @ ..=38,
                scale: scale @ 0..,
            },
        ) => {
            let size = u8::from(precision > 9) + u8::from(precision > 18);
            [
                &[(8 + size) << 2, scale as u8],
                &i256::to_le_bytes(*digits)[..4 << size],
            ]
            .concat()
        }
        (Value::Bytes(bytes), ..) => [
            &[(15 + u8::from(dtype.is_utf8())) << 2],
            &(bytes.len() as u32).to_le_bytes()[..],
            bytes,
        ]
        .concat(),
        (Value::Items(bytes), ..) if dtype.form() == Form::FixedList(&PType::U8.into(), 16) => {
            [20 << 2]
                .into_iter()
                .chain(bytes.iter().map(|byte| byte.cell()[0]))
                .collect()
        }
        _ => return None,
    })
}
