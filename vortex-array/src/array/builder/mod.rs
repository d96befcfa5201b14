//! Typed builders, one for each canonical form. The execution loop and users drive the same ones.

mod children;
mod rows;

use std::mem;
use std::ops::Range;

use vortex_buffer::{BufferMut, Error, Result, Rows, Selection, ensure, error};

use self::children::{ChildBuilder, ListsBuilder};
use super::access::select_each;
use super::canonical::{Canonical, Values};
use super::{Array, check_len};
use crate::bitmap::{BitmapBuilder, NullsBuilder};
use crate::context::Context;
use crate::dtype::{DType, Form};
use crate::strings::StringsBuilder;

/// A builder that grows has room for this many rows at least: one word of a bitmap.
const LEAST_GROWN_ROWS: usize = 64;

/// Collects rows of one type in canonical form: single values, and whole arrays in any encoding.
///
/// It allocates once if it is told the number of rows, and else doubles as a `Vec` does. A first piece that holds all
/// the rows is adopted without a copy. Arrays appended to a struct or a list keep their children encoded.
///
/// After an error from decoding or for lack of memory, it may hold only some of its rows.
///
/// ```
/// use vortex_array::{Array, Builder, Context, DType, PType};
///
/// let cx = &mut Context::default();
/// let mut builder = Builder::new(DType::primitive(PType::U8, true), 5);
/// builder.append_value(9, cx)?;
/// builder.append_null(cx)?;
/// builder.append_array(&Array::counting(PType::U8, 3)?, cx)?;
/// assert!(builder.append_value(256, cx).is_err());
/// assert_eq!(Array::from(builder.finish(cx)?).to_string(), "[9, null, 0, 1, 2]");
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub struct Builder {
    dtype: DType,
    capacity: usize,
    len: usize,
    /// How many appends are expected.
    pieces: usize,
    /// Whether a caller may have begun a row in the children.
    has_lent_children: bool,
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
    Struct(Vec<ChildBuilder>),
    FixedList {
        elements: ChildBuilder,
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
                let mut children = cx.vec(fields.len())?;
                for _ in fields {
                    children.push(ChildBuilder::new(pieces, cx)?);
                }
                Self::Struct(children)
            }
            Form::FixedList(_, size) => Self::FixedList {
                elements: ChildBuilder::new(pieces, cx)?,
                size,
            },
            Form::List(_) => Self::List(ListsBuilder::new(rows, pieces, cx)?),
        })
    }
}

impl Builder {
    /// A builder with room for `rows` rows, which it allocates when it first needs it.
    pub fn new(dtype: DType, rows: usize) -> Self {
        Self {
            dtype,
            capacity: rows,
            len: 0,
            pieces: 1,
            has_lent_children: false,
            nulls: NullsBuilder::new(rows),
            values: ValuesBuilder::Unallocated,
        }
    }

    /// The type of the rows.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The number of rows so far.
    pub fn len(&self) -> usize {
        self.len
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
        rows == self.capacity && matches!(self.values, ValuesBuilder::Unallocated)
    }

    /// Makes room for `rows` more rows at least.
    pub fn reserve(&mut self, rows: usize, cx: &mut Context) -> Result<()> {
        if rows <= self.capacity - self.len {
            return Ok(());
        }
        let needed = self.len.saturating_add(rows);
        check_len(needed)?;
        if matches!(self.values, ValuesBuilder::Unallocated) {
            self.capacity = needed;
            self.nulls = NullsBuilder::new(needed);
            return Ok(());
        }
        // The rows so far become the first piece of a larger builder.
        self.check_no_open_row()?;
        let capacity = needed.max(2 * self.capacity).max(LEAST_GROWN_ROWS);
        let mut larger = Self::new(self.dtype.clone(), capacity);
        larger.next_slots(0, cx)?;
        let so_far = mem::replace(self, larger).finish(cx)?;
        self.append(so_far, cx)
    }

    /// Makes room for `rows` more, and returns their slots. They count once they are written.
    #[inline(always)]
    fn next_slots(&mut self, rows: usize, cx: &mut Context) -> Result<Range<usize>> {
        let is_unallocated = matches!(self.values, ValuesBuilder::Unallocated);
        if is_unallocated || self.has_lent_children || rows > self.capacity - self.len {
            self.prepare_for(rows, cx)?;
        }
        Ok(self.len..self.len + rows)
    }

    #[inline(never)]
    fn prepare_for(&mut self, rows: usize, cx: &mut Context) -> Result<()> {
        self.check_no_open_row()?;
        self.reserve(rows, cx)?;
        if matches!(self.values, ValuesBuilder::Unallocated) {
            self.dtype.check_nesting()?;
            self.values = ValuesBuilder::new(self.dtype.form(), self.capacity, self.pieces, cx)?;
        }
        Ok(())
    }

    /// Numbers of one width look alike once they are appended, so their type is checked first. Any other mismatch shows
    /// in the form, or when the builder is finished.
    #[inline]
    fn check_numbers(&self, piece: &Canonical) -> Result<()> {
        let are_numbers = matches!(piece.values(), Values::Fixed(_));
        if are_numbers && piece.dtype().storage_kind() != self.dtype.storage_kind() {
            return Err(misfit(piece.dtype(), &self.dtype));
        }
        Ok(())
    }

    /// Appends all rows of an array of the builder's type. It may be nullable where the builder is not, if it has no
    /// null.
    pub fn append_array(&mut self, array: &Array, cx: &mut Context) -> Result<()> {
        if array.dtype().kind() != self.dtype.kind() {
            return Err(misfit(array.dtype(), &self.dtype));
        }
        cx.as_one_call(|cx| {
            self.reserve(array.len(), cx)?;
            if self.dtype.admits(array.dtype()) {
                return array.execute_into(self, cx);
            }
            let decoded = array.execute(cx)?;
            ensure!(
                decoded.null_count() == 0,
                Invalid,
                "a null appended to {}",
                self.dtype
            );
            self.append(decoded, cx)
        })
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
        self.copy_in(piece, rows, cx)
    }

    /// Appends `chunks` whole, for as long as they are decoded, and returns how many that were.
    pub(super) fn append_decoded(&mut self, chunks: &[Array], cx: &mut Context) -> Result<usize> {
        for (index, chunk) in chunks.iter().enumerate() {
            match chunk.encoded_as::<Canonical>() {
                Some(piece) => self.copy_in(piece, 0..piece.len(), cx)?,
                None => return Ok(index),
            }
        }
        Ok(chunks.len())
    }

    /// Appends some rows that `piece` has. For a nested type that is a few instructions, fewer than a call takes.
    #[inline(always)]
    fn copy_in(&mut self, piece: &Canonical, rows: Range<usize>, cx: &mut Context) -> Result<()> {
        self.check_numbers(piece)?;
        let slots = self.next_slots(rows.len(), cx)?;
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
                for (child, field) in out.iter_mut().zip(fields) {
                    child.push(field.slice(rows.clone())?, cx)?;
                }
            }
            (
                ValuesBuilder::FixedList {
                    elements: out,
                    size,
                },
                Values::FixedList(elements),
            ) if piece.len().checked_mul(*size) == Some(elements.len()) => {
                out.push(elements.slice(rows.start * *size..rows.end * *size)?, cx)?;
            }
            (ValuesBuilder::List(out), Values::List(lists)) => {
                out.append(lists, rows.clone(), cx)?
            }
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
        let slots = self.next_slots(rows.len(), cx)?;
        let ValuesBuilder::Struct(out) = &mut self.values else {
            return Err(error!(Invalid, "a struct appended to {}", self.dtype));
        };
        for (child, field) in out.iter_mut().zip(fields) {
            child.push(field.select(rows)?, cx)?;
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
        self.next_slots(rows.len(), cx)?;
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

    /// [`Builder::finish`], for encodings that were asked for `rows` rows.
    #[inline]
    pub(super) fn finish_exactly(self, rows: usize, cx: &mut Context) -> Result<Canonical> {
        ensure!(
            self.len == rows,
            Invalid,
            "{} rows where {rows} were asked for",
            self.len
        );
        self.finish(cx)
    }

    /// The rows. [`Array::from`] makes an array of them.
    pub fn finish(mut self, cx: &mut Context) -> Result<Canonical> {
        // A builder of no rows has not been allocated yet, and needs none of the room that it was promised.
        if matches!(self.values, ValuesBuilder::Unallocated) {
            self.capacity = 0;
        }
        self.next_slots(0, cx)?;
        let values = match (self.values, self.dtype.form()) {
            (ValuesBuilder::Adopted(whole), _) => return whole.with_dtype(self.dtype),
            (ValuesBuilder::Bool(bits), _) => Values::Bool(bits.finish()),
            (ValuesBuilder::Fixed { mut bytes, width }, _) => {
                bytes.truncate(self.len * width);
                Values::Fixed(bytes.freeze())
            }
            (ValuesBuilder::Strings(strings), _) => Values::Strings(strings.finish()),
            (ValuesBuilder::Struct(children), Form::Struct(declared)) => {
                let mut fields = Vec::with_capacity(declared.len());
                for (child, field) in children.into_iter().zip(declared) {
                    fields.push(child.finish(&field.dtype, cx)?);
                }
                Values::Struct(fields)
            }
            (ValuesBuilder::FixedList { elements, .. }, Form::FixedList(element, _)) => {
                Values::FixedList(elements.finish(element, cx)?)
            }
            (ValuesBuilder::List(lists), Form::List(element)) => {
                Values::List(lists.finish(element, cx)?)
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
