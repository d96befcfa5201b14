//! Goes through the rows of a block, in each layout.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::boundary;
use super::builder::ObjectBuilder;
use super::cursor::{Cursor, repeated_key};
use super::document::{Entry, Labels, Orient, several_tables};
use super::layout::{self, Framing, Layout, RowShape};
use super::paths::{ObjectParser, ObjectSurvey};
use crate::blocks::{Block, Blocks, Boundary};
use crate::column::Cell;
use crate::error::{Notes, Result, bail, ensure};
use crate::format::TextFormat;
use crate::options::ReadOptions;
use crate::survey::{LITERAL, TEMPORAL};
use crate::syntax::{BlockResult, Syntax};

/// JSON in any layout.
pub struct Json;

impl Syntax for Json {
    type Layout = Layout;
    type Findings = ObjectSurvey;
    type Plan = ObjectParser;

    fn open(
        blocks: &mut Blocks,
        format: TextFormat,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<(Layout, Box<dyn Boundary>)> {
        let layout = layout::detect(blocks, format, options, notes)?;
        let boundary: fn(&[u8]) -> usize = match &layout {
            Layout::Rows(Framing::Sequence, _) => boundary::in_sequence,
            Layout::Rows(Framing::Array, _) => boundary::in_array,
            Layout::Rows(Framing::Wrapped { .. }, _) => boundary::in_wrapped_array,
            Layout::Whole(_) => |_| 0,
        };
        Ok((layout, Box::new(boundary)))
    }

    fn read_block(
        block: &Block,
        layout: &Layout,
        plan: Option<&ObjectParser>,
        options: &ReadOptions,
    ) -> Result<BlockResult<ObjectSurvey>> {
        let mut reader = BlockReader {
            cursor: Cursor::new(block.text, block.first_line),
            columns: ObjectBuilder::for_rows(plan, options),
            rows: 0,
            options,
        };
        match layout {
            Layout::Rows(framing, shape) => reader.read_rows(framing, shape, block.is_last)?,
            Layout::Whole(Orient::Lists) => reader.read_lists()?,
            Layout::Whole(Orient::Columns(labels)) => reader.read_columns(*labels)?,
            Layout::Whole(Orient::Index(labels)) => reader.read_keyed_rows(*labels)?,
        }
        let (findings, structs) = reader.columns.finish(reader.rows, None, &block.origin);
        Ok(BlockResult {
            findings,
            rows: reader.rows,
            batch: plan.map(|_| structs.map(RecordBatch::from)),
        })
    }

    fn merge(findings: &mut ObjectSurvey, later: ObjectSurvey) -> Result<()> {
        findings.merge(later)
    }

    fn plan(
        findings: &ObjectSurvey,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<ObjectParser> {
        findings.row_parser(options, notes)
    }

    fn schema(plan: &ObjectParser) -> SchemaRef {
        Arc::new(Schema::new(plan.fields.clone()))
    }
}

struct BlockReader<'a> {
    cursor: Cursor<'a>,
    columns: ObjectBuilder<'a>,
    rows: usize,
    options: &'a ReadOptions,
}

impl BlockReader<'_> {
    fn read_rows(&mut self, framing: &Framing, shape: &RowShape, is_last: bool) -> Result<()> {
        self.add_named_columns(shape)?;
        let is_sequence = matches!(framing, Framing::Sequence);
        let mut is_in_array = !is_sequence;
        while let Some(byte) = self.cursor.peek_row(&self.options.ignored_lines) {
            if is_in_array && byte == b']' {
                self.cursor.advance(1, 0);
                if let Framing::Wrapped { path, depth } = framing {
                    return self.leave_wrapper(path, *depth);
                }
                is_in_array = false;
            } else if is_in_array && self.cursor.rest().starts_with(b"null") {
                self.cursor.word("null")?;
                self.rows += 1;
            } else if is_in_array || is_sequence {
                self.read_row(byte, shape)?;
                self.rows += 1;
            } else if byte == b'[' {
                self.cursor.advance(1, 0);
                is_in_array = true;
            } else {
                return Err(self.cursor.expected("nothing but another array"));
            }
        }
        ensure!(
            !(is_last && is_in_array),
            "line {}: invalid JSON: the array of rows is never closed; is the file cut short?",
            self.cursor.row_line()
        );
        Ok(())
    }

    /// Makes each column's number as a member its position in the rows.
    fn add_named_columns(&mut self, shape: &RowShape) -> Result<()> {
        let RowShape::Cells(Some(names)) = shape else {
            return Ok(());
        };
        let line = self.cursor.line();
        for (position, name) in names.iter().enumerate() {
            if self.columns.member(name, line)? != position {
                return Err(repeated_key(name, line));
            }
        }
        Ok(())
    }

    #[inline]
    fn read_row(&mut self, first_byte: u8, shape: &RowShape) -> Result<()> {
        match shape {
            RowShape::Object if first_byte == b'{' => {
                self.columns.read(&mut self.cursor, self.rows)
            }
            RowShape::Object => Err(self.cursor.expected("an object")),
            RowShape::Cells(names) if first_byte == b'[' => self.read_cells(names.as_deref()),
            RowShape::Cells(_) => Err(self.cursor.expected("an array")),
            RowShape::Value => {
                self.read_cell(0)?;
                // `1-2` is not two rows. A block may end before a bracket, so that cannot be an error.
                match self.cursor.peek() {
                    None | Some(b',' | b']' | b'{' | b'[') => Ok(()),
                    Some(_) => Err(self.cursor.expected("`,` or `]`")),
                }
            }
        }
    }

    fn read_cells(&mut self, names: Option<&[String]>) -> Result<()> {
        let mut cells = 0;
        let mut has_item = self.cursor.enter(b']');
        while has_item {
            self.read_cell(cells)?;
            cells += 1;
            has_item = self.cursor.next_item(b']')?;
        }
        if let Some(names) = names
            && (cells > names.len() || (cells < names.len() && !self.options.fill_short_rows))
        {
            bail!(
                "line {}: {cells} values for {} columns; see --fill-short-rows and --ignore-line",
                self.cursor.row_line(),
                names.len()
            );
        }
        Ok(())
    }

    fn read_cell(&mut self, position: usize) -> Result<()> {
        let mut column = position;
        if position >= self.columns.member_count() {
            let name = format!("column_{}", position + 1);
            column = self.columns.member(&name, self.cursor.line())?;
        }
        self.read_value(column, self.rows)
    }

    fn read_value(&mut self, column: usize, row: usize) -> Result<()> {
        let values = self.columns.claim(column, row, self.cursor.line())?;
        values.read(&mut self.cursor, row)
    }

    /// Checks the rest of the `depth` objects around the array of rows, which the layout may not have seen.
    fn leave_wrapper(&mut self, path: &str, depth: usize) -> Result<()> {
        for level in 0..depth {
            let mut entries = Vec::new();
            while self.cursor.next_item(b'}')? {
                Entry::read(&mut self.cursor, &mut entries)?;
            }
            if level == 0
                && self.options.json_key.is_none()
                && let Some(other) = entries.iter().find(|entry| entry.holds_rows())
            {
                return Err(several_tables(path, &other.key));
            }
        }
        ensure!(
            self.cursor.peek_row(&[]).is_none(),
            "line {}: more follows the object that holds the rows; --from jsonl makes each object a row",
            self.cursor.line()
        );
        Ok(())
    }

    /// Takes the key of a column, up to the start of its value.
    fn read_column_name(&mut self) -> Result<usize> {
        let line = self.cursor.line();
        let column = self.columns.member(self.cursor.key()?, line)?;
        self.cursor.peek();
        Ok(column)
    }

    /// Takes the key of `row`, as a value in the column of `labels` if there is one.
    fn read_label(&mut self, labels: Option<usize>, row: usize) -> Result<()> {
        let line = self.cursor.line();
        let text = self.cursor.key()?;
        if let Some(column) = labels {
            let values = self.columns.claim(column, row, line)?;
            values.push_scalar(Cell { text, line }, LITERAL | TEMPORAL, row);
        }
        Ok(())
    }

    fn add_label_column(&mut self, labels: Labels) -> Result<Option<usize>> {
        match labels {
            Some(name) => Ok(Some(self.columns.member(name, self.cursor.line())?)),
            None => Ok(None),
        }
    }

    /// Reads [`Orient::Lists`].
    fn read_lists(&mut self) -> Result<()> {
        let mut has_column = self.cursor.enter(b'}');
        while has_column {
            let column = self.read_column_name()?;
            self.rows = 0;
            let mut has_row = self.cursor.enter(b']');
            while has_row {
                self.read_value(column, self.rows)?;
                self.rows += 1;
                has_row = self.cursor.next_item(b']')?;
            }
            has_column = self.cursor.next_item(b'}')?;
        }
        Ok(())
    }

    /// Reads [`Orient::Columns`], in which every column has the same labels.
    fn read_columns(&mut self, labels: Labels) -> Result<()> {
        let mut labels = self.add_label_column(labels)?;
        let mut has_column = self.cursor.enter(b'}');
        while has_column {
            let column = self.read_column_name()?;
            self.rows = 0;
            let mut has_row = self.cursor.enter(b'}');
            while has_row {
                self.read_label(labels, self.rows)?;
                self.read_value(column, self.rows)?;
                self.rows += 1;
                has_row = self.cursor.next_item(b'}')?;
            }
            labels = None;
            has_column = self.cursor.next_item(b'}')?;
        }
        Ok(())
    }

    /// Reads [`Orient::Index`].
    fn read_keyed_rows(&mut self, labels: Labels) -> Result<()> {
        let labels = self.add_label_column(labels)?;
        let mut has_row = self.cursor.enter(b'}');
        while has_row {
            self.read_label(labels, self.rows)?;
            let first_byte = self.cursor.peek().unwrap_or_default();
            self.read_row(first_byte, &RowShape::Object)?;
            self.rows += 1;
            has_row = self.cursor.next_item(b'}')?;
        }
        Ok(())
    }
}
