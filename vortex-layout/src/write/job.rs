//! The work on one piece of one column.

use vortex_array::compute::Order;
use vortex_array::encodings::{Constant, Dict};
use vortex_array::expr::Bounds;
use vortex_array::serde::Serialized;
use vortex_array::{Array, Canonical, Context, DType, Form, Result, Value, Values};
use vortex_compress::Compressor;

use crate::ZONE_ROWS;
use crate::layout::DictMessage;
use crate::zones::has_bounds;

/// From this many rows on, a segment of its own for a dictionary costs next to nothing, and later chunks may share it.
const LEAST_ROWS_FOR_DICT_LAYOUT: usize = 1 << 16;

/// Some rows of one column, to be compressed.
pub struct Job {
    pub(super) column: usize,
    pub(super) first_row: usize,
    pub(super) array: Array,
    pub(super) bytes: usize,
}

/// The result of a [`Job`].
pub struct Compressed {
    pub(super) column: usize,
    pub(super) first_row: usize,
    pub(super) rows: usize,
    /// One for each leaf of the column's type, and before a nullable struct's leaves one for its validity.
    pub(super) chunks: Vec<Chunk>,
    /// For each leaf that is under no nullable struct, the bounds of each zone that the rows reach into.
    pub(super) zones: Vec<Vec<Bounds>>,
    /// For sorted rows: how strictly, and the first and the last.
    pub(super) order: Option<(Order, Value, Value)>,
    pub(super) longest: Option<usize>,
    pub(super) nulls: usize,
    pub(super) plain_bytes: usize,
    _charge: Context,
}

pub(super) enum Chunk {
    Flat(Serialized),
    Dict {
        message: DictMessage,
        values: Serialized,
        value_count: usize,
        codes: Serialized,
    },
}

/// Whether a type is laid out field by field.
pub(super) fn is_split(dtype: &DType) -> bool {
    dtype.fields().is_some_and(|fields| !fields.is_empty())
}

impl Job {
    /// The size of its values.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The index of its column.
    pub fn column(&self) -> usize {
        self.column
    }

    /// Takes the statistics and compresses.
    pub fn run(self, compressor: &Compressor, mut cx: Context) -> Result<Compressed> {
        let decoded = self.array.execute(&mut cx)?;
        let (array, rows, nulls) = (
            Array::from(decoded.clone()),
            decoded.len(),
            decoded.null_count(),
        );
        let (mut chunks, mut zones) = (Vec::new(), Vec::new());
        zone_bounds(&decoded, self.first_row, &mut zones, &mut cx)?;
        let order = match if has_bounds(array.dtype()) {
            array.order(&mut cx)?
        } else {
            Order::Unsorted
        } {
            Order::Unsorted => None,
            order => Some((
                order,
                decoded.value(0, &mut cx)?,
                decoded.value(rows - 1, &mut cx)?,
            )),
        };
        let longest = if let Values::Strings(strings) = decoded.values() {
            Some(strings.longest(decoded.nulls()))
        } else {
            None
        };
        into_chunks(
            compressor.compress(&array, &mut cx)?,
            compressor,
            &mut chunks,
            &mut cx,
        )?;
        let Self {
            column,
            first_row,
            bytes: plain_bytes,
            ..
        } = self;
        Ok(Compressed {
            column,
            first_row,
            rows,
            chunks,
            zones,
            order,
            longest,
            nulls,
            plain_bytes,
            _charge: cx,
        })
    }
}

fn zone_bounds(
    decoded: &Canonical,
    first_row: usize,
    out: &mut Vec<Vec<Bounds>>,
    cx: &mut Context,
) -> Result<()> {
    let dtype = decoded.dtype();
    if let (Values::Struct(fields), true) =
        (decoded.values(), is_split(dtype) && !dtype.is_nullable())
    {
        return fields
            .iter()
            .try_for_each(|field| zone_bounds(&field.execute(cx)?, first_row, out, cx));
    }
    if has_bounds(dtype) {
        let (mut zones, mut start) = (Vec::new(), 0);
        while start < decoded.len() {
            let end = decoded
                .len()
                .min(start + ZONE_ROWS - (first_row + start) % ZONE_ROWS);
            let summary = Array::from(decoded.slice(start..end)?).summary(cx)?;
            let [min, max] = [summary.min, summary.max]
                .map(|value| Some(value).filter(|value| !value.is_null()));
            let bounds = Bounds {
                rows: end - start,
                min,
                max,
                nulls: Some(summary.nulls),
                nans: Some(summary.nans),
            };
            zones.push(super::zone_table::clipped(bounds));
            start = end;
        }
        out.push(zones);
    }
    Ok(())
}

fn into_chunks(
    array: Array,
    compressor: &Compressor,
    out: &mut Vec<Chunk>,
    cx: &mut Context,
) -> Result<()> {
    let dtype = array.dtype();
    if is_split(dtype) {
        let is_constant = array.encoded_as::<Constant>().is_some();
        let (nulls, Values::Struct(fields)) = array.execute(cx)?.into_parts() else {
            return Ok(());
        };
        if dtype.is_nullable() {
            let validity = nulls.map(|nulls| {
                Canonical::new(
                    DType::BOOL,
                    array.len(),
                    None,
                    Values::Bool(nulls.into_inner()),
                )
            });
            let validity = validity
                .transpose()?
                .map_or_else(|| Array::all(true, array.len()), Array::from);
            out.push(Chunk::Flat(
                compressor.compress(&validity, cx)?.serialize(cx)?,
            ));
        }
        return fields.into_iter().try_for_each(|field| {
            let field = if is_constant {
                compressor.compress(&field, cx)?
            } else {
                field
            };
            into_chunks(field, compressor, out, cx)
        });
    }
    let is_dict = array.encoded_as::<Dict>().is_some() && dtype.form() == Form::Strings;
    out.push(match array.children() {
        [codes, values] if is_dict && array.len() >= LEAST_ROWS_FOR_DICT_LAYOUT => {
            let (codes_ptype, codes_nullable) = (
                codes.integer_type()? as u32,
                Some(codes.dtype().is_nullable()),
            );
            let (message, value_count) = (
                DictMessage {
                    codes_ptype,
                    codes_nullable,
                },
                values.len(),
            );
            Chunk::Dict {
                message,
                values: values.serialize(cx)?,
                value_count,
                codes: codes.serialize(cx)?,
            }
        }
        _ => Chunk::Flat(array.serialize(cx)?),
    });
    Ok(())
}
