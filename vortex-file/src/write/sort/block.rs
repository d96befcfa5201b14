//! Sorting rows that fit the cache, and cutting them into pages.

use std::ops::Range;
use std::sync::Arc;

use vortex_array::{Array, Context, Field, Form, Result, error};
use vortex_layout::write::{copy, weigh};

use super::order::{KeyColumn, KeyRow, sorted_order};
use crate::write::sort_key::BoundKey;

/// What a row takes while it is being sorted, beyond its values: two entries of a word and a row's number.
pub(super) const SORTING_BYTES_PER_ROW: usize = 32;

/// The columns of a sort, and which of them are its keys.
pub(super) struct SortSchema {
    pub fields: Vec<Field>,
    pub keys: Vec<BoundKey>,
}

/// What becomes of the bytes of strings whose rows are sorted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StringBytes {
    /// They go to memory of their own, in the new order, and the unsorted rows can be freed.
    Move,
    /// They stay, which spares a copy where the rows are not kept for long.
    Stay,
}

/// Rows in order.
pub(super) struct Block {
    columns: Vec<Array>,
    keys: Vec<KeyColumn>,
}

/// Some rows of a block.
#[derive(Clone)]
pub(super) struct Page {
    pub block: Arc<Block>,
    pub rows: Range<usize>,
    /// What it takes to sort its rows. That stays the same when some of them are taken away.
    pub bytes: usize,
}

impl SortSchema {
    /// The keys of `columns`, which are left decoded.
    fn key_columns(&self, columns: &mut [Array], cx: &mut Context) -> Result<Vec<KeyColumn>> {
        let mut keys = Vec::with_capacity(self.keys.len());
        for key in &self.keys {
            let decoded = columns[key.column].execute(cx)?;
            keys.push(KeyColumn::new(&decoded, key.direction, cx)?);
            columns[key.column] = decoded.into();
        }
        Ok(keys)
    }

    /// The numbers of the rows of `columns` in order, unless they are in order as they are.
    fn order_of(&self, columns: &mut [Array], cx: &mut Context) -> Result<Option<Array>> {
        let rows = columns.first().map_or(0, Array::len);
        let rows = u32::try_from(rows).map_err(|_| error!(Limit, "a block of {rows} rows"))?;
        let order = sorted_order(&self.key_columns(columns, cx)?, rows);
        Ok((!order.is_sorted()).then(|| Array::from_values(order)))
    }

    /// The rows of `columns` in order, decoded.
    pub fn sort(
        &self,
        mut columns: Vec<Array>,
        string_bytes: StringBytes,
        cx: &mut Context,
    ) -> Result<Vec<Array>> {
        let order = self.order_of(&mut columns, cx)?;
        let mut sorted = Vec::with_capacity(columns.len());
        for column in columns {
            sorted.push(match &order {
                Some(order) => gather(column, order, string_bytes, cx)?,
                None => column.execute(cx)?.into(),
            });
        }
        Ok(sorted)
    }

    /// The columns of `pages`, one page after the other.
    pub fn join(&self, mut pages: Vec<Page>) -> Result<Vec<Array>> {
        // Neighbours in one block become one slice of it.
        pages.dedup_by(|next, page| {
            let follows = Arc::ptr_eq(&page.block, &next.block) && page.rows.end == next.rows.start;
            if follows {
                page.rows.end = next.rows.end;
            }
            follows
        });
        let mut columns = Vec::with_capacity(self.fields.len());
        for (index, field) in self.fields.iter().enumerate() {
            let chunks = pages.iter().map(|page| page.column(index));
            let chunks = chunks.collect::<Result<_>>()?;
            columns.push(Array::chunked(field.dtype.clone(), chunks)?);
        }
        Ok(columns)
    }

    /// A block of columns that are in order.
    pub fn block(&self, mut columns: Vec<Array>, cx: &mut Context) -> Result<Arc<Block>> {
        let keys = self.key_columns(&mut columns, cx)?;
        Ok(Arc::new(Block { columns, keys }))
    }

    /// The rows of `columns` in order, as pages of at most `page_bytes` or of one row.
    pub fn sorted_pages(
        &self,
        columns: Vec<Array>,
        page_bytes: usize,
        cx: &mut Context,
    ) -> Result<Vec<Page>> {
        let sorted = self.sort(columns, StringBytes::Move, cx)?;
        let rows = sorted.first().map_or(0, Array::len);
        let block = self.block(sorted, cx)?;
        // Rows may differ much in size, so ranges are halved until they fit.
        let mut pages = Vec::new();
        let mut ranges = Vec::new();
        ranges.push(0..rows);
        while let Some(rows) = ranges.pop() {
            let bytes = block.weigh(&rows, cx)?;
            if bytes > page_bytes && rows.len() > 1 {
                let middle = rows.start.midpoint(rows.end);
                ranges.push(middle..rows.end);
                ranges.push(rows.start..middle);
            } else {
                let block = block.clone();
                pages.push(Page { block, rows, bytes });
            }
        }
        Ok(pages)
    }
}

/// The rows of `column` that `order` names.
fn gather(
    column: Array,
    order: &Array,
    string_bytes: StringBytes,
    cx: &mut Context,
) -> Result<Array> {
    let gathered = Array::dict(order.clone(), column)?;
    // Decoding that moves values of one width. Of other values it moves only the references.
    let needs_copy = match gathered.dtype().form() {
        Form::Strings => string_bytes == StringBytes::Move,
        _ => gathered.dtype().is_nested(),
    };
    if needs_copy {
        copy(&gathered, cx)
    } else {
        Ok(gathered.execute(cx)?.into())
    }
}

impl Block {
    fn weigh(&self, rows: &Range<usize>, cx: &mut Context) -> Result<usize> {
        let mut bytes = rows.len() * SORTING_BYTES_PER_ROW;
        for column in &self.columns {
            bytes += weigh(&column.slice(rows.clone())?, cx)?;
        }
        Ok(bytes)
    }
}

impl Page {
    pub fn column(&self, index: usize) -> Result<Array> {
        self.block.columns[index].slice(self.rows.clone())
    }

    /// The keys of a row of its block.
    pub fn key_row(&self, row: usize) -> KeyRow<'_> {
        let keys = &self.block.keys;
        KeyRow { keys, row }
    }

    pub fn last_row(&self) -> KeyRow<'_> {
        self.key_row(self.rows.end - 1)
    }
}
