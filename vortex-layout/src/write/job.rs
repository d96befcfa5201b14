//! The work on one piece of one column: its statistics, its compression and its checksums.

use vortex_array::compute::Order;
use vortex_array::encodings::{Constant, Dict};
use vortex_array::serde::Serialized;
use vortex_array::{Array, Canonical, Context, DType, Form, Result, Value, Values};
use vortex_compress::Compressor;
use vortex_expr::Bounds;

use super::sizes::Sizes;
use super::zone_table::clipped;
use crate::bounds::has_bounds;
use crate::layout::DictMessage;

/// Gives the checksums of as much of an array as is fixed before it has its place in the file.
pub type Checksums = fn(&Serialized) -> Result<Vec<u8>>;

/// An array that is ready to be stored.
pub struct EncodedSegment {
    /// Its bytes.
    pub array: Serialized,
    /// What [`Checksums`] gave for it.
    pub checksums: Vec<u8>,
}

/// Some rows of one column, to be compressed.
pub struct Job {
    pub(super) column: usize,
    pub(super) first_row: usize,
    pub(super) array: Array,
    pub(super) bytes: usize,
    pub(super) sizes: Sizes,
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
    pub(super) sorted: Option<SortedRun>,
    pub(super) longest_string: Option<usize>,
    pub(super) nulls: usize,
    pub(super) plain_bytes: usize,
    _charge: Context,
}

/// Rows that are in order.
pub(super) struct SortedRun {
    pub order: Order,
    pub first: Value,
    pub last: Value,
}

pub(super) enum Chunk {
    Flat(EncodedSegment),
    Dict(DictChunk),
}

pub(super) struct DictChunk {
    pub message: DictMessage,
    pub values: EncodedSegment,
    pub value_count: usize,
    pub codes: EncodedSegment,
}

/// Whether a type is laid out field by field.
pub(super) fn is_laid_out_by_field(dtype: &DType) -> bool {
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

    /// Does the work. The result stays charged to `cx`.
    pub fn run(
        &self,
        compressor: &Compressor,
        checksums: Checksums,
        mut cx: Context,
    ) -> Result<Compressed> {
        let decoded = self.array.execute(&mut cx)?;
        let array = Array::from(decoded.clone());
        let mut zones = Vec::new();
        self.zone_bounds(&decoded, &mut zones, &mut cx)?;
        // The array remembers its order, which the compressor then need not find again.
        let sorted = sorted_run(&array, &mut cx)?;
        let longest_string = match decoded.values() {
            Values::Strings(strings) => Some(strings.longest(decoded.nulls())),
            _ => None,
        };
        let mut chunker = Chunker {
            compressor,
            checksums,
            least_dict_layout_rows: self.sizes.least_dict_layout_rows,
            chunks: Vec::new(),
        };
        chunker.push(compressor.compress(&array, &mut cx)?, &mut cx)?;
        Ok(Compressed {
            column: self.column,
            first_row: self.first_row,
            rows: decoded.len(),
            chunks: chunker.chunks,
            zones,
            sorted,
            longest_string,
            nulls: decoded.null_count(),
            plain_bytes: self.bytes,
            _charge: cx,
        })
    }

    /// Adds the bounds of each leaf that has zones. The first and the last zone may be shared with other jobs.
    fn zone_bounds(
        &self,
        decoded: &Canonical,
        leaves: &mut Vec<Vec<Bounds>>,
        cx: &mut Context,
    ) -> Result<()> {
        let dtype = decoded.dtype();
        if let Values::Struct(fields) = decoded.values()
            && !dtype.is_nullable()
        {
            for field in fields {
                self.zone_bounds(&field.execute(cx)?, leaves, cx)?;
            }
        } else if has_bounds(dtype) {
            let zone_rows = self.sizes.zone_rows;
            let mut zones = Vec::new();
            let mut start = 0;
            while start < decoded.len() {
                let left_in_zone = zone_rows - (self.first_row + start) % zone_rows;
                let end = decoded.len().min(start + left_in_zone);
                zones.push(bounds_of(decoded.slice(start..end)?.into(), cx)?);
                start = end;
            }
            leaves.push(zones);
        }
        Ok(())
    }
}

fn bounds_of(zone: Array, cx: &mut Context) -> Result<Bounds> {
    let summary = zone.summary(cx)?;
    let unless_null = |value: Value| (!value.is_null()).then(|| clipped(value));
    Ok(Bounds {
        rows: zone.len(),
        min: unless_null(summary.min),
        max: unless_null(summary.max),
        nulls: Some(summary.nulls),
        nans: Some(summary.nans),
    })
}

fn sorted_run(array: &Array, cx: &mut Context) -> Result<Option<SortedRun>> {
    if !has_bounds(array.dtype()) {
        return Ok(None);
    }
    match array.order(cx)? {
        Order::Unsorted => Ok(None),
        order => Ok(Some(SortedRun {
            order,
            first: array.value(0, cx)?,
            last: array.value(array.len() - 1, cx)?,
        })),
    }
}

/// Takes a compressed array apart into the chunks of its leaves.
struct Chunker<'a> {
    compressor: &'a Compressor,
    checksums: Checksums,
    least_dict_layout_rows: usize,
    chunks: Vec<Chunk>,
}

impl Chunker<'_> {
    fn segment(&self, array: &Array, cx: &mut Context) -> Result<EncodedSegment> {
        let array = array.serialize(cx)?;
        Ok(EncodedSegment {
            checksums: (self.checksums)(&array)?,
            array,
        })
    }

    fn push(&mut self, array: Array, cx: &mut Context) -> Result<()> {
        if is_laid_out_by_field(array.dtype()) {
            return self.push_struct(&array, cx);
        }
        let has_dict_layout = array.encoded_as::<Dict>().is_some()
            && array.dtype().form() == Form::Strings
            && array.len() >= self.least_dict_layout_rows;
        let chunk = match array.children() {
            [codes, values] if has_dict_layout => Chunk::Dict(DictChunk {
                message: DictMessage {
                    codes_ptype: codes.integer_type()? as u32,
                    codes_nullable: Some(codes.dtype().is_nullable()),
                },
                values: self.segment(values, cx)?,
                value_count: values.len(),
                codes: self.segment(codes, cx)?,
            }),
            _ => Chunk::Flat(self.segment(&array, cx)?),
        };
        self.chunks.push(chunk);
        Ok(())
    }

    fn push_struct(&mut self, array: &Array, cx: &mut Context) -> Result<()> {
        let (nulls, Values::Struct(fields)) = array.execute(cx)?.into_parts() else {
            return Ok(());
        };
        if array.dtype().is_nullable() {
            let validity = match nulls {
                Some(nulls) => {
                    let bits = Values::Bool(nulls.into_inner());
                    Canonical::new(DType::BOOL, array.len(), None, bits)?.into()
                }
                None => Array::all(true, array.len()),
            };
            let validity = self.compressor.compress(&validity, cx)?;
            self.chunks.push(Chunk::Flat(self.segment(&validity, cx)?));
        }
        // The fields of a constant struct have not been through the compressor.
        let is_constant = array.encoded_as::<Constant>().is_some();
        for mut field in fields {
            if is_constant {
                field = self.compressor.compress(&field, cx)?;
            }
            self.push(field, cx)?;
        }
        Ok(())
    }
}
