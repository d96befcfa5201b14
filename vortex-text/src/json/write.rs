//! Writes JSON Lines.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, StringArray, StructArray, new_empty_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema};

use crate::error::{Result, ensure};
use crate::numbers;
use crate::waves::write_rows;

/// Writes batches as JSON Lines.
pub struct JsonWriter<W> {
    output: W,
}

impl<W: Write> JsonWriter<W> {
    /// Fails if JSON cannot hold the columns.
    pub fn new(output: W, schema: &Schema) -> Result<Self> {
        let mut names = HashSet::new();
        for field in schema.fields() {
            let name = field.name();
            let data_type = field.data_type();
            ensure!(
                names.insert(name),
                "two columns are named {name:?}, which is unsupported in JSON"
            );
            let supported =
                make_encoder(field, &new_empty_array(data_type), &encoder_options()).is_ok();
            ensure!(
                supported,
                "column {name:?}: the type {data_type} is unsupported in JSON"
            );
        }
        Ok(Self { output })
    }

    /// Writes the rows of `batch`.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        write_rows(&mut self.output, batch, encode_lines)
    }

    /// Hands back the output.
    pub fn finish(self) -> W {
        self.output
    }
}

/// Each row as an object on a line of its own.
fn encode_lines(batch: &RecordBatch) -> Result<Vec<u8>> {
    let rows = StructArray::from(batch.clone());
    let field = Arc::new(Field::new("", rows.data_type().clone(), false));
    let options = encoder_options();
    let mut encoder = make_encoder(&field, &rows, &options)?;
    let mut out = Vec::new();
    for row in 0..rows.len() {
        encoder.encode(row, &mut out);
        out.push(b'\n');
    }
    Ok(out)
}

pub fn encoder_options() -> EncoderOptions {
    EncoderOptions::default()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(Lossless))
}

/// Steps in where Arrow's own encoders would change a value: they write NaN and infinity as null, a date out of range
/// as an error message, and a dictionary's null as whatever lies under it.
#[derive(Debug)]
struct Lossless;

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let data_type = array.data_type();
        let encoder: Box<dyn Encoder> = match array.as_any_dictionary_opt() {
            Some(dictionary) if dictionary.values().logical_null_count() > 0 => {
                let values = make_encoder(field, dictionary.values(), options)?;
                Box::new(DictionaryEncoder {
                    keys: dictionary.normalized_keys(),
                    values,
                })
            }
            None if data_type.is_floating() || data_type.is_temporal() => {
                let exact = CastOptions {
                    safe: false,
                    ..CastOptions::default()
                };
                let texts = cast_with_options(array, &DataType::Utf8, &exact)?;
                Box::new(CastEncoder {
                    texts: texts.as_string().clone(),
                    are_numbers: data_type.is_floating(),
                })
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.logical_nulls())))
    }
}

/// Floats, dates and times, as Arrow's cast to text spells them.
struct CastEncoder {
    texts: StringArray,
    are_numbers: bool,
}

impl Encoder for CastEncoder {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let text = self.texts.value(row);
        if self.are_numbers && !numbers::is_non_finite(text) {
            out.extend_from_slice(text.as_bytes());
        } else {
            out.push(b'"');
            out.extend_from_slice(text.as_bytes());
            out.push(b'"');
        }
    }
}

/// A dictionary whose values hold a null.
struct DictionaryEncoder<'a> {
    keys: Vec<usize>,
    values: NullableEncoder<'a>,
}

impl Encoder for DictionaryEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        self.values.encode(self.keys[row], out);
    }
}
