//! Typed builders, one for each canonical form.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use vortex_buffer::{BufferMut, Result, Rows, Selection, Valid, ensure, error};

use crate::lists::ListsBuilder;
use crate::strings::StringsBuilder;
use crate::{Array, Canonical, Context, DType, Form, Values};

/// Collects a known number of rows in canonical form.
///
/// It allocates once, and only when it must: a first piece that holds all the rows is adopted without a copy.
/// The children of structs and lists are kept as chunks, still encoded.
pub struct Builder {
    dtype: DType,
    capacity: usize,
    len: usize,
    pieces: usize,
    nulls: NullsBuilder,
    state: State,
}

enum State {
    Unallocated,
    Adopted(Canonical),
    Null,
    Bool(BooleanBufferBuilder),
    Fixed(BufferMut<u8>, usize),
    Strings(StringsBuilder),
    Struct(Vec<Vec<Array>>),
    FixedList(Vec<Array>, usize),
    List(ListsBuilder),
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
            state: State::Unallocated,
        }
    }

    /// Whether nothing has been appended.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Says how many appends are coming, so that the child builders of a nested type are reserved once.
    pub(crate) fn expect_pieces(&mut self, pieces: usize) {
        self.pieces = self.pieces.max(pieces);
    }

    fn allocate(&self, cx: &mut Context) -> Result<State> {
        Ok(match self.dtype.form() {
            Form::Null => State::Null,
            Form::Bool => State::Bool(bitmap(self.capacity, cx)?),
            Form::Fixed(width) => {
                State::Fixed(cx.allocate(self.capacity.saturating_mul(width))?, width)
            }
            Form::Strings => State::Strings(StringsBuilder::new(self.capacity, cx)?),
            Form::Struct(fields) => {
                let mut children = cx.vec(fields.len())?;
                for _ in fields {
                    children.push(cx.vec(self.pieces)?);
                }
                State::Struct(children)
            }
            Form::FixedList(_, size) => State::FixedList(cx.vec(self.pieces)?, size),
            Form::List(_) => State::List(ListsBuilder::new(self.capacity, self.pieces, cx)?),
        })
    }

    /// Makes room for `rows` more, and returns their slots.
    fn advance(&mut self, rows: usize, cx: &mut Context) -> Result<Range<usize>> {
        ensure!(
            rows <= self.capacity - self.len,
            Invalid,
            "more than the {} rows asked for",
            self.capacity
        );
        if matches!(self.state, State::Unallocated) {
            self.state = self.allocate(cx)?;
        }
        self.len += rows;
        Ok(self.len - rows..self.len)
    }

    /// Appends decoded rows.
    pub fn append(&mut self, piece: Canonical, cx: &mut Context) -> Result<()> {
        if self.len > 0 || piece.len() != self.capacity {
            return self.append_range(&piece, 0..piece.len(), cx);
        }
        (self.len, self.state) = (piece.len(), State::Adopted(piece));
        Ok(())
    }

    /// Appends a range of decoded rows.
    pub fn append_range(
        &mut self,
        piece: &Canonical,
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        if self.len == 0 && rows.len() == self.capacity {
            return self.append(piece.slice(rows)?, cx);
        }
        let slots = self.advance(rows.len(), cx)?;
        self.nulls.append_range(piece.nulls(), rows.clone(), cx)?;
        match (&mut self.state, piece.values()) {
            (State::Null, Values::Null) => {}
            (State::Bool(out), Values::Bool(bits)) => append_bits(out, bits, rows),
            (State::Fixed(out, width), Values::Fixed(bytes))
                if piece.dtype().width() == Some(*width) =>
            {
                out[slots.start * *width..slots.end * *width]
                    .copy_from_slice(&bytes[rows.start * *width..rows.end * *width]);
            }
            (State::Strings(out), Values::Strings(strings)) => out.append(strings, rows),
            (State::Struct(out), Values::Struct(fields)) if out.len() == fields.len() => {
                for (chunks, field) in out.iter_mut().zip(fields) {
                    chunks.push(field.slice(rows.clone())?);
                }
            }
            (State::FixedList(chunks, size), Values::FixedList(elements)) => {
                chunks.push(elements.slice(rows.start * *size..rows.end * *size)?);
            }
            (State::List(out), Values::List(lists)) => out.append(lists, rows)?,
            _ => {
                return Err(error!(
                    Invalid,
                    "{} appended to {}",
                    piece.dtype(),
                    self.dtype
                ));
            }
        }
        Ok(())
    }

    /// Appends the wanted rows of a struct's fields, none of them null, as a chunk of each.
    pub(crate) fn append_fields(
        &mut self,
        fields: &[Array],
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<()> {
        if self.len == 0 && rows.len() == self.capacity {
            let fields = fields
                .iter()
                .map(|field| field.select(rows))
                .collect::<Result<_>>()?;
            return self.append(
                Canonical::new(self.dtype.clone(), rows.len(), None, Values::Struct(fields))?,
                cx,
            );
        }
        self.advance(rows.len(), cx)?;
        self.nulls.append_block(None, rows.len(), cx)?;
        let State::Struct(out) = &mut self.state else {
            return Err(error!(Invalid, "a struct appended to {}", self.dtype));
        };
        out.iter_mut()
            .zip(fields)
            .try_for_each(|(chunks, field)| field.select(rows).map(|chunk| chunks.push(chunk)))
    }

    /// Decodes rows of a fixed-width array straight into the builder's memory, block by block.
    pub(crate) fn append_blocks(
        &mut self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<()> {
        let first = self.advance(rows.len(), cx)?.start;
        for (slots, block) in rows.blocks() {
            let valid = match &mut self.state {
                State::Fixed(out, width) => array.read(
                    block,
                    &mut out[(first + slots.start) * *width..(first + slots.end) * *width],
                    cx,
                )?,
                State::Bool(out) => {
                    let (bits, valid) = array.read_bits(block, cx)?;
                    out.append_packed_range(0..block.len(), bits.bytes());
                    valid
                }
                _ => {
                    return Err(error!(
                        Corrupt,
                        "{} cannot hold {}",
                        array.encoding().id(),
                        self.dtype
                    ));
                }
            };
            self.nulls.append_block(valid, block.len(), cx)?;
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
        self.advance(0, cx)?;
        let values = match (self.state, self.dtype.form()) {
            (State::Adopted(whole), _) => return whole.with_dtype(self.dtype),
            (State::Bool(mut bits), _) => Values::Bool(bits.finish()),
            (State::Fixed(bytes, _), _) => Values::Fixed(bytes.freeze()),
            (State::Strings(strings), _) => Values::Strings(strings.finish()),
            (State::Struct(children), Form::Struct(fields)) => {
                let join = |(chunks, field): (_, &crate::Field)| {
                    Array::chunked(field.dtype.clone(), chunks)
                };
                Values::Struct(
                    children
                        .into_iter()
                        .zip(fields)
                        .map(join)
                        .collect::<Result<_>>()?,
                )
            }
            (State::FixedList(chunks, _), Form::FixedList(element, _)) => {
                Values::FixedList(Array::chunked(element.clone(), chunks)?)
            }
            (State::List(lists), Form::List(element)) => Values::List(lists.finish(element)?),
            _ => Values::Null,
        };
        Canonical::new(self.dtype, self.len, self.nulls.finish(), values)
    }
}

pub(crate) fn bitmap(bits: usize, cx: &mut Context) -> Result<BooleanBufferBuilder> {
    let words: Vec<u64> = cx.vec(bits.div_ceil(64))?;
    Ok(BooleanBufferBuilder::new_from_buffer(words.into(), 0))
}

fn append_bits(out: &mut BooleanBufferBuilder, bits: &BooleanBuffer, rows: Range<usize>) {
    out.append_packed_range(
        bits.offset() + rows.start..bits.offset() + rows.end,
        bits.values(),
    );
}

/// Collects validity. Neighbouring runs of valid rows are only counted, until a null needs a bitmap.
pub(crate) struct NullsBuilder {
    capacity: usize,
    pending_valid: usize,
    bits: Option<BooleanBufferBuilder>,
}

impl NullsBuilder {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            pending_valid: 0,
            bits: None,
        }
    }

    fn bits(&mut self, cx: &mut Context) -> Result<&mut BooleanBufferBuilder> {
        let bits = match self.bits.take() {
            Some(bits) => bits,
            None => bitmap(self.capacity, cx)?,
        };
        let bits = self.bits.insert(bits);
        bits.append_n(std::mem::take(&mut self.pending_valid), true);
        Ok(bits)
    }

    pub(crate) fn append_block(
        &mut self,
        valid: Valid,
        len: usize,
        cx: &mut Context,
    ) -> Result<()> {
        match valid {
            Some(mask) => self.bits(cx)?.append_packed_range(0..len, mask.bytes()),
            None => self.pending_valid += len,
        }
        Ok(())
    }

    fn append_range(
        &mut self,
        nulls: Option<&NullBuffer>,
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<()> {
        match nulls {
            Some(nulls) => append_bits(self.bits(cx)?, nulls.inner(), rows),
            None => self.pending_valid += rows.len(),
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Option<NullBuffer> {
        let mut bits = self.bits?;
        bits.append_n(self.pending_valid, true);
        Some(NullBuffer::new(bits.finish()))
    }
}
