//! Typed builders, one for each canonical form.

use std::ops::Range;

use vortex_buffer::{BufferMut, Error, Result, Rows, Selection, ensure, error};

use super::Array;
use super::access::select_each;
use super::canonical::{Canonical, Values};
use super::lists::ListsBuilder;
use crate::bitmap::{BitmapBuilder, NullsBuilder};
use crate::context::Context;
use crate::dtype::{DType, Form};
use crate::strings::StringsBuilder;

/// Collects a known number of rows in canonical form.
///
/// It allocates once, and only when it must: a first piece that holds all the rows is adopted without a copy.
/// The children of structs and lists are kept as chunks, still encoded.
///
/// ```
/// use vortex_array::{Array, Builder, Context, PType};
///
/// let cx = &mut Context::default();
/// let piece = Array::from_values(vec![1u8, 2, 3]).execute(cx)?;
///
/// let mut builder = Builder::new(PType::U8.into(), 5);
/// builder.append_range(&piece, 1..3, cx)?;
/// builder.append(piece, cx)?;
/// assert_eq!(builder.finish(cx)?.fixed::<u8>(), [2, 3, 1, 2, 3]);
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub struct Builder {
    dtype: DType,
    capacity: usize,
    len: usize,
    /// How many appends are expected.
    pieces: usize,
    nulls: NullsBuilder,
    values: ValuesBuilder,
}

enum ValuesBuilder {
    Unallocated,
    /// One piece held all the rows, with their nulls.
    Adopted(Canonical),
    Null,
    Bool(BitmapBuilder),
    Fixed {
        bytes: BufferMut<u8>,
        width: usize,
    },
    Strings(StringsBuilder),
    /// The chunks of each field.
    Struct(Vec<Vec<Array>>),
    FixedList {
        chunks: Vec<Array>,
        size: usize,
    },
    List(ListsBuilder),
}

impl ValuesBuilder {
    fn new(form: Form<'_>, rows: usize, pieces: usize, cx: &mut Context) -> Result<Self> {
        Ok(match form {
            Form::Null => Self::Null,
            Form::Bool => Self::Bool(BitmapBuilder::new(rows, cx)?),
            Form::Fixed(width) => Self::Fixed {
                bytes: cx.allocate(rows.saturating_mul(width))?,
                width,
            },
            Form::Strings => Self::Strings(StringsBuilder::new(rows, cx)?),
            Form::Struct(fields) => {
                let mut chunks = cx.vec(fields.len())?;
                for _ in fields {
                    chunks.push(cx.vec(pieces)?);
                }
                Self::Struct(chunks)
            }
            Form::FixedList(_, size) => Self::FixedList {
                chunks: cx.vec(pieces)?,
                size,
            },
            Form::List(_) => Self::List(ListsBuilder::new(rows, pieces, cx)?),
        })
    }
}

impl Builder {
    /// A builder that will be given exactly `rows` rows.
    pub fn new(dtype: DType, rows: usize) -> Self {
        Self {
            dtype,
            capacity: rows,
            len: 0,
            pieces: 1,
            nulls: NullsBuilder::new(rows),
            values: ValuesBuilder::Unallocated,
        }
    }

    /// Whether nothing has been appended.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Says how many appends are coming, so that the child builders of a nested type are reserved once.
    pub(super) fn expect_pieces(&mut self, pieces: usize) {
        self.pieces = self.pieces.max(pieces);
    }

    /// Whether one piece of `rows` rows would be all.
    fn is_filled_by(&self, rows: usize) -> bool {
        self.len == 0 && rows == self.capacity
    }

    /// Checks that there is room for `rows` more, and returns their slots. They count once they are written.
    fn reserve(&mut self, rows: usize, cx: &mut Context) -> Result<Range<usize>> {
        ensure!(
            rows <= self.capacity - self.len,
            Invalid,
            "more than the {} rows asked for",
            self.capacity
        );
        if matches!(self.values, ValuesBuilder::Unallocated) {
            self.values = ValuesBuilder::new(self.dtype.form(), self.capacity, self.pieces, cx)?;
        }
        Ok(self.len..self.len + rows)
    }

    /// Numbers of one width look alike once they are appended, so their type is checked first. Any other mismatch shows
    /// in the form, or when the builder is finished.
    fn check_numbers(&self, piece: &Canonical) -> Result<()> {
        let are_numbers = matches!(piece.values(), Values::Fixed(_));
        if are_numbers && piece.dtype().storage_kind() != self.dtype.storage_kind() {
            return Err(misfit(piece.dtype(), &self.dtype));
        }
        Ok(())
    }

    /// Appends decoded rows.
    pub fn append(&mut self, piece: Canonical, cx: &mut Context) -> Result<()> {
        if !self.is_filled_by(piece.len()) {
            return self.append_range(&piece, 0..piece.len(), cx);
        }
        self.check_numbers(&piece)?;
        self.len = piece.len();
        self.values = ValuesBuilder::Adopted(piece);
        Ok(())
    }

    /// Appends a range of decoded rows.
    pub fn append_range(
        &mut self,
        piece: &Canonical,
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<()> {
        piece.check_range(&rows)?;
        if rows.is_empty() {
            return Ok(());
        }
        if self.is_filled_by(rows.len()) {
            return self.append(piece.slice(rows)?, cx);
        }
        self.check_numbers(piece)?;
        let slots = self.reserve(rows.len(), cx)?;
        match (&mut self.values, piece.values()) {
            (ValuesBuilder::Null, Values::Null) => {}
            (ValuesBuilder::Bool(out), Values::Bool(bits)) => out.append_range(bits, rows.clone()),
            (ValuesBuilder::Fixed { bytes, width }, Values::Fixed(values)) => {
                let values = &values[bytes_of(&rows, *width)];
                bytes[bytes_of(&slots, *width)].copy_from_slice(values);
            }
            (ValuesBuilder::Strings(out), Values::Strings(strings)) => {
                out.append(strings, rows.clone())
            }
            (ValuesBuilder::Struct(out), Values::Struct(fields)) if out.len() == fields.len() => {
                for (chunks, field) in out.iter_mut().zip(fields) {
                    chunks.push(field.slice(rows.clone())?);
                }
            }
            (ValuesBuilder::FixedList { chunks, size }, Values::FixedList(elements))
                if piece.len().checked_mul(*size) == Some(elements.len()) =>
            {
                chunks.push(elements.slice(rows.start * *size..rows.end * *size)?);
            }
            (ValuesBuilder::List(out), Values::List(lists)) => out.append(lists, rows.clone())?,
            _ => return Err(misfit(piece.dtype(), &self.dtype)),
        }
        self.nulls.append_range(piece.nulls(), rows, cx)?;
        self.len = slots.end;
        Ok(())
    }

    /// Appends the wanted rows of a struct's fields, none of them null, as a chunk of each.
    pub(super) fn append_fields(
        &mut self,
        fields: &[Array],
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<()> {
        if self.is_filled_by(rows.len()) {
            let values = Values::Struct(select_each(fields, rows)?);
            let whole = Canonical::new(self.dtype.clone(), rows.len(), None, values)?;
            return self.append(whole, cx);
        }
        let slots = self.reserve(rows.len(), cx)?;
        let ValuesBuilder::Struct(out) = &mut self.values else {
            return Err(error!(Invalid, "a struct appended to {}", self.dtype));
        };
        for (chunks, field) in out.iter_mut().zip(fields) {
            chunks.push(field.select(rows)?);
        }
        self.nulls.append_valid(rows.len());
        self.len = slots.end;
        Ok(())
    }

    /// Decodes rows of a fixed-width array straight into the builder's memory, block by block.
    pub(super) fn append_blocks(
        &mut self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<()> {
        self.reserve(rows.len(), cx)?;
        for (_, block) in rows.blocks() {
            let slots = self.len..self.len + block.len();
            let valid = match &mut self.values {
                ValuesBuilder::Fixed { bytes, width } => {
                    array.read(block, &mut bytes[bytes_of(&slots, *width)], cx)?
                }
                ValuesBuilder::Bool(out) => {
                    let (bits, valid) = array.read_bits(block, cx)?;
                    out.append_packed_range(0..block.len(), bits.bytes());
                    valid
                }
                _ => {
                    let id = array.encoding().id();
                    return Err(error!(Corrupt, "{id} cannot hold {}", self.dtype));
                }
            };
            self.nulls.append_block(valid, block.len(), cx)?;
            self.len = slots.end;
        }
        Ok(())
    }

    /// The rows, all of which must have been appended.
    pub fn finish(mut self, cx: &mut Context) -> Result<Canonical> {
        ensure!(
            self.len == self.capacity,
            Invalid,
            "{} of the {} rows asked for",
            self.len,
            self.capacity
        );
        // A builder of no rows has not been allocated yet.
        self.reserve(0, cx)?;
        let values = match (self.values, self.dtype.form()) {
            (ValuesBuilder::Adopted(whole), _) => return whole.with_dtype(self.dtype),
            (ValuesBuilder::Bool(bits), _) => Values::Bool(bits.finish()),
            (ValuesBuilder::Fixed { bytes, .. }, _) => Values::Fixed(bytes.freeze()),
            (ValuesBuilder::Strings(strings), _) => Values::Strings(strings.finish()),
            (ValuesBuilder::Struct(chunks), Form::Struct(declared)) => {
                let mut fields = Vec::with_capacity(declared.len());
                for (chunks, field) in chunks.into_iter().zip(declared) {
                    fields.push(Array::chunked(field.dtype.clone(), chunks)?);
                }
                Values::Struct(fields)
            }
            (ValuesBuilder::FixedList { chunks, .. }, Form::FixedList(element, _)) => {
                Values::FixedList(Array::chunked(element.clone(), chunks)?)
            }
            (ValuesBuilder::List(lists), Form::List(element)) => {
                Values::List(lists.finish(element)?)
            }
            _ => Values::Null,
        };
        Canonical::new(self.dtype, self.len, self.nulls.finish(), values)
    }
}

/// Where `rows` of `width` bytes each lie.
#[inline]
fn bytes_of(rows: &Range<usize>, width: usize) -> Range<usize> {
    rows.start * width..rows.end * width
}

fn misfit(piece: &DType, builder: &DType) -> Error {
    error!(Invalid, "{piece} appended to {builder}")
}
