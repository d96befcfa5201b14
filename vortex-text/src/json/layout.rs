//! Tells from the start of an input where its rows are, and what each looks like.

use super::cursor::Cursor;
use super::document::{self, EVERY_KEY, Orient, Outline, RowArray};
use crate::blocks::{Blocks, LONGEST_RECORD};
use crate::error::{Error, Notes, Result, ensure, excerpt};
use crate::format::TextFormat;
use crate::options::ReadOptions;
use crate::survey::looks_typed;

/// What is looked at first. That is doubled until it shows the layout.
const FIRST_LOOK_BYTES: usize = 64 << 10;
/// An array that is not over by then is taken to hold the rows, rather than to be part of the first.
const LONG_LOOK_BYTES: usize = 8 << 20;
/// An error this near the end of what was looked at may only be a word or an escape that was cut in two.
const LONGEST_TOKEN: usize = 16;
/// In a note.
const MOST_KEYS_LISTED: usize = 5;

pub enum Layout {
    Rows(Framing, RowShape),
    Whole(Orient),
}

/// What is around the rows. Blocks start behind any opening bracket.
pub enum Framing {
    /// Nothing, as in JSON Lines.
    Sequence,
    /// An array, or several, as pages of results are saved.
    Array,
    /// An array under `path`, within `depth` objects.
    Wrapped { path: String, depth: usize },
}

pub enum RowShape {
    Object,
    /// An array of cells, with the names of the columns if there are any.
    Cells(Option<Vec<String>>),
    /// A value alone, in a table of one column.
    Value,
}

/// Finds the layout, and takes what stands before the first row off `blocks`.
pub fn detect(
    blocks: &mut Blocks,
    format: TextFormat,
    options: &ReadOptions,
    notes: &mut Notes,
) -> Result<Layout> {
    let first_line = blocks.line();
    let mut wanted = FIRST_LOOK_BYTES;
    loop {
        let bytes = blocks.peek(wanted)?;
        let is_all = bytes.len() < wanted;
        let bytes = &bytes[..bytes.len().min(wanted)];
        let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let mut look = Look {
            cursor: Cursor::new(text, first_line),
            // Bytes that are not UTF-8 are reported with their block.
            is_all: is_all || text.len() + LONGEST_TOKEN < bytes.len(),
            is_long: wanted >= LONG_LOOK_BYTES,
            format,
            options,
            notes: Notes::new(),
        };
        if let Some(layout) = look.layout()? {
            notes.append(&mut look.notes);
            let before_rows = look.cursor.position();
            blocks.consume(before_rows);
            return Ok(layout);
        }
        ensure!(
            wanted < LONGEST_RECORD,
            "line {first_line}: an object of over 1 GiB, without an array of rows; see --json-key"
        );
        wanted *= 2;
    }
}

/// One look at the start of an input. Its methods give `None` if they need to see more.
struct Look<'a> {
    /// Is left at the first row.
    cursor: Cursor<'a>,
    is_all: bool,
    is_long: bool,
    format: TextFormat,
    options: &'a ReadOptions,
    notes: Notes,
}

impl<'a> Look<'a> {
    /// Whether `cursor` stopped only for lack of text.
    fn ran_out(&self, cursor: &Cursor) -> bool {
        !self.is_all && cursor.rest().len() <= LONGEST_TOKEN
    }

    fn layout(&mut self) -> Result<Option<Layout>> {
        let first_byte = self.cursor.peek_row(&self.options.ignored_lines);
        if self.ran_out(&self.cursor) {
            return Ok(None);
        }
        let may_be_document = self.format == TextFormat::Json || self.options.json_key.is_some();
        match first_byte {
            Some(b'{') if may_be_document => self.object(),
            Some(b'[') if self.options.json_key.is_none() => Ok(self.array()),
            _ => self.objects_in_sequence(),
        }
    }

    /// Whatever is wrong with them is reported when they are read.
    fn objects_in_sequence(&self) -> Result<Option<Layout>> {
        if self.options.json_key.is_some() {
            return Err(Error::WrongOption(
                "--json-key is for a file that is one object".into(),
            ));
        }
        Ok(Some(Layout::Rows(Framing::Sequence, RowShape::Object)))
    }

    /// An input that starts with `[`.
    fn array(&mut self) -> Option<Layout> {
        let mut inside = self.cursor.bookmark();
        let holds_objects = !inside.enter(b']') || inside.peek() == Some(b'{');
        if !holds_objects {
            // It may be the first of many rows, each an array on its line.
            let mut behind = self.cursor.bookmark();
            let is_followed = behind.skip_value().is_ok() && behind.peek() == Some(b'[');
            if self.ran_out(&behind) && !self.is_long {
                return None;
            }
            if is_followed {
                return Some(Layout::Rows(Framing::Sequence, self.cells()));
            }
        }
        self.cursor.advance(1, 0);
        Some(Layout::Rows(Framing::Array, self.row_shape(None)))
    }

    /// The shape of the rows in the array that the cursor has entered.
    fn row_shape(&mut self, names: Option<Vec<String>>) -> RowShape {
        let mut first = self.cursor.bookmark();
        let mut first_byte = first.peek_row(&self.options.ignored_lines);
        while first.word("null").is_ok() {
            first_byte = first.peek_row(&self.options.ignored_lines);
        }
        match first_byte {
            Some(b'[' | b']') if names.is_some() => RowShape::Cells(names),
            Some(b'[') => self.cells(),
            Some(b'{' | b']') | None => RowShape::Object,
            Some(_) => RowShape::Value,
        }
    }

    /// Rows of cells. As in CSV, a first row of nothing but text names the columns.
    fn cells(&mut self) -> RowShape {
        let mut header = self.cursor.bookmark();
        header.peek_row(&self.options.ignored_lines);
        let line = header.line();
        if !self.options.no_header
            && let Some(names) = document::strings(&mut header)
            && !names.is_empty()
            && !names.iter().any(|name| looks_typed(name))
        {
            self.notes.push(format!(
                "line {line}: the first array names the columns; see --no-header"
            ));
            self.cursor = header;
            return RowShape::Cells(Some(names));
        }
        RowShape::Cells(None)
    }

    /// An input that starts with `{`, and may be nothing but that object.
    fn object(&mut self) -> Result<Option<Layout>> {
        let mut outline = Outline::default();
        let mut behind = self.cursor.bookmark();
        let outlined = outline.read(&mut behind);
        let is_followed = outlined.is_ok() && behind.peek_row(&[]).is_some();
        if self.ran_out(&behind) {
            return self.unfinished_object(&outline);
        }
        if self.options.json_key.is_some() {
            outlined?;
        } else if outlined.is_err() {
            return self.objects_in_sequence();
        }
        if is_followed {
            return self.objects_in_sequence();
        }

        let array = match self.options.json_key.as_deref() {
            Some(EVERY_KEY) => return Ok(Some(Layout::Whole(outline.keyed_rows()?))),
            Some(path) => Some(outline.array_at(path).ok_or_else(|| no_array_at(path))?),
            None => match outline.orient()? {
                Some(orient) => return Ok(Some(Layout::Whole(orient))),
                None => document::choose(outline.row_arrays())?,
            },
        };
        match array {
            Some(array) => Ok(Some(self.enter(array))),
            None => self.objects_in_sequence(),
        }
    }

    /// An object that goes on beyond this look. Its rows are streamed as soon as it is clear where they are.
    fn unfinished_object(&mut self, outline: &Outline<'a>) -> Result<Option<Layout>> {
        if !self.is_long {
            return Ok(None);
        }
        if let Some(path) = &self.options.json_key {
            return Ok(outline.array_at(path).map(|array| self.enter(array)));
        }
        let arrays = outline.row_arrays();
        let is_long = |array: &RowArray| {
            !array.entry.is_complete && array.entry.value.rest().len() > LONG_LOOK_BYTES / 2
        };
        if outline.may_be_lists() || !arrays.iter().any(is_long) {
            return Ok(None);
        }
        Ok(document::choose(arrays)?.map(|array| self.enter(array)))
    }

    fn enter(&mut self, array: RowArray<'a>) -> Layout {
        let path = array.path;
        if self.options.json_key.is_none() {
            let mut note = format!("the rows are those under {path:?}");
            let listed = array.left_out.iter().take(MOST_KEYS_LISTED);
            let listed: Vec<_> = listed.map(|key| excerpt(key)).collect();
            if !listed.is_empty() {
                note += &format!(", and keys such as {} are left out", listed.join(", "));
            }
            self.notes.push(note + "; see --json-key and --from jsonl");
        }
        self.cursor = array.entry.value;
        self.cursor.advance(1, 0);
        let depth = array.depth;
        Layout::Rows(
            Framing::Wrapped { path, depth },
            self.row_shape(array.names),
        )
    }
}

fn no_array_at(path: &str) -> Error {
    Error::WrongOption(format!(
        "--json-key names {path:?}, but no array is under that key"
    ))
}
