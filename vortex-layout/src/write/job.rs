//! The work on one piece of one column: its statistics, its compression and its checksums.

use vortex_array::compute::Order;
use vortex_array::encodings::{Constant, Dict};
use vortex_array::serde::Serialized;
use vortex_array::{
    Array, Canonical, Context, DType, Executed, Form, Result, Target, Value, Values,
};
use vortex_compress::Compressor;
use vortex_expr::Bounds;

use super::known::{KnownStatistics, zones_of};
use super::sizes::Sizes;
use super::values::weigh;
use super::zone_table::bounds_of;
use crate::bounds::has_bounds;
use crate::index::{HashedRows, IndexShape};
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

/// What becomes of a job's array.
pub(super) enum Treatment {
    Compress,
    /// It is stored in its own encodings, and decoded only to check it and for its statistics.
    Keep,
    /// The same for a chunk of a file, whose statistics spare most of the decoding.
    Copy(KnownStatistics),
}

/// Some rows of one column, to be stored as one chunk.
pub struct Job {
    pub(super) column: usize,
    /// The column's type. The array's own may be less nullable.
    pub(super) dtype: DType,
    pub(super) treatment: Treatment,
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
    pub(super) statistics: ChunkStatistics,
    _charge: Context,
}

pub(super) struct ChunkStatistics {
    /// For each leaf that is under no nullable struct, the bounds of its rows, in parts that each lie inside one zone.
    pub zones: Vec<Vec<Bounds>>,
    pub sorted: Option<SortedRun>,
    pub longest_string: Option<usize>,
    pub nulls: usize,
    pub plain_bytes: usize,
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

    /// Its rows as an index of this shape takes them.
    pub fn hash(&self, shape: &IndexShape, cx: &Context) -> Result<Vec<HashedRows>> {
        HashedRows::of(&self.array, self.first_row, shape, cx)
    }

    /// Does the work. The result stays charged to `cx`.
    pub fn run(
        &self,
        compressor: &Compressor,
        checksums: Checksums,
        mut cx: Context,
    ) -> Result<Compressed> {
        let (encoded, statistics) = match &self.treatment {
            Treatment::Compress => {
                let decoded = self.array.execute(&mut cx)?;
                let array = Array::from(decoded.clone());
                // The array remembers its order, which the compressor then need not find again.
                let statistics = self.statistics(&decoded, &array, self.bytes, &mut cx)?;
                (compressor.compress(&array, &mut cx)?, statistics)
            }
            Treatment::Keep => (self.array.clone(), self.kept_statistics(&mut cx.sibling())?),
            Treatment::Copy(known) => (
                self.array.clone(),
                self.copied_statistics(known, &mut cx.sibling())?,
            ),
        };
        let mut chunker = Chunker {
            compressor,
            checksums,
            least_dict_layout_rows: self.sizes.least_dict_layout_rows,
            chunks: Vec::new(),
        };
        chunker.push(encoded, &self.dtype, &mut cx)?;
        Ok(Compressed {
            column: self.column,
            first_row: self.first_row,
            rows: self.array.len(),
            chunks: chunker.chunks,
            statistics,
            _charge: cx,
        })
    }

    /// `array` holds `decoded`.
    fn statistics(
        &self,
        decoded: &Canonical,
        array: &Array,
        plain_bytes: usize,
        cx: &mut Context,
    ) -> Result<ChunkStatistics> {
        let mut zones = Vec::new();
        self.zone_bounds(decoded, &self.dtype, &mut zones, cx)?;
        Ok(ChunkStatistics {
            zones,
            sorted: sorted_run(array, cx)?,
            longest_string: match decoded.values() {
                Values::Strings(strings) => Some(strings.longest(decoded.nulls())),
                _ => None,
            },
            nulls: decoded.null_count(),
            plain_bytes,
        })
    }

    fn kept_statistics(&self, cx: &mut Context) -> Result<ChunkStatistics> {
        // Decoding every level shows that the file will be readable.
        let Executed::Canonical(decoded) = self.array.execute_until(Target::Flat, cx)? else {
            unreachable!("only other targets stop early");
        };
        let array = Array::from(decoded.clone());
        self.statistics(&decoded, &array, weigh(&array, cx)?, cx)
    }

    fn copied_statistics(
        &self,
        known: &KnownStatistics,
        cx: &mut Context,
    ) -> Result<ChunkStatistics> {
        let zones = known.zone_bounds(&self.array, self.first_row, self.sizes.zone_rows, cx)?;
        Ok(ChunkStatistics {
            nulls: zones.iter().filter_map(|zone| zone.nulls).sum(),
            zones: vec![zones],
            sorted: sorted_run(&self.array, cx)?,
            longest_string: known.longest_string,
            plain_bytes: self.bytes,
        })
    }

    /// Adds the bounds of each leaf of `dtype` that has zones. The first and the last zone may be shared with other jobs.
    fn zone_bounds(
        &self,
        decoded: &Canonical,
        dtype: &DType,
        leaves: &mut Vec<Vec<Bounds>>,
        cx: &mut Context,
    ) -> Result<()> {
        if let (Values::Struct(arrays), Form::Struct(fields)) = (decoded.values(), dtype.form())
            && !dtype.is_nullable()
        {
            for (array, field) in arrays.iter().zip(fields) {
                self.zone_bounds(&array.execute(cx)?, &field.dtype, leaves, cx)?;
            }
        } else if has_bounds(dtype) {
            let first_row = self.first_row;
            let mut zones = Vec::new();
            for zone in zones_of(first_row..first_row + decoded.len(), self.sizes.zone_rows) {
                let values = decoded.slice(zone.start - first_row..zone.end - first_row)?;
                zones.push(bounds_of(values.into(), cx)?);
            }
            leaves.push(zones);
        }
        Ok(())
    }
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

    fn push(&mut self, array: Array, dtype: &DType, cx: &mut Context) -> Result<()> {
        if is_laid_out_by_field(dtype) {
            return self.push_struct(&array, dtype, cx);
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

    fn push_struct(&mut self, array: &Array, dtype: &DType, cx: &mut Context) -> Result<()> {
        let (nulls, Values::Struct(fields)) = array.execute(cx)?.into_parts() else {
            return Ok(());
        };
        if dtype.is_nullable() {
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
        for (mut field, declared) in fields.into_iter().zip(dtype.fields().unwrap_or_default()) {
            if is_constant {
                field = self.compressor.compress(&field, cx)?;
            }
            self.push(field, &declared.dtype, cx)?;
        }
        Ok(())
    }
}
