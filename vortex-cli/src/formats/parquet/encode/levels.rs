//! Flattens the containers above each leaf into Parquet's definition and repetition levels.
//!
//! A leaf has an entry for each value, null and empty list. Neighbouring entries are mostly alike, so they are kept as
//! spans: a column without nulls or lists has just one.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::bit_iterator::BitSliceIterator;
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, Field, FieldRef};
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;
use vortex_file::array::arrow::types::child_fields;

use crate::formats::nested::{child_array, leaf_ranges};

/// At least one entry. All have one definition level, and all but the first have one repetition level.
#[derive(Clone, Copy)]
pub struct Span {
    /// The position of the first value in its array.
    start: usize,
    pub len: usize,
    /// The definition level, if the path ends early at nulls or empty lists. Otherwise these are values.
    pub ends_at: Option<u16>,
    /// The depth of the list that an entry continues, or zero at the start of a row.
    pub first_repetition: u16,
    pub repetition: u16,
}

impl Span {
    /// The entries in `range`, which counts from the first.
    pub fn part(self, range: Range<usize>) -> Self {
        Self {
            start: self.start + range.start,
            len: range.len(),
            first_repetition: self.repetition_at(range.start),
            ..self
        }
    }

    fn repetition_at(self, entry: usize) -> u16 {
        if entry == 0 {
            self.first_repetition
        } else {
            self.repetition
        }
    }

    fn ended_at(self, definition: u16) -> Self {
        Self {
            ends_at: Some(definition),
            ..self
        }
    }

    /// Whether the entries of `next` can be more of its own.
    fn is_continued_by(&self, next: &Self) -> bool {
        let repetition = next.first_repetition;
        let has_next_values = self.ends_at.is_some() || self.start + self.len == next.start;
        // If later entries start rows then the first does too, so that a page can end at any of them.
        let keeps_rows_apart = repetition != 0 || self.first_repetition == 0;
        self.ends_at == next.ends_at
            && has_next_values
            && keeps_rows_apart
            && (self.len == 1 || self.repetition == repetition)
            && (next.len == 1 || next.repetition == repetition)
    }

    /// How many rows start among its entries.
    pub fn rows(self) -> usize {
        if self.repetition == 0 {
            self.len
        } else {
            usize::from(self.first_repetition == 0)
        }
    }
}

/// Adds `span`, as part of the last one if it can be. Lists of one item or none would otherwise each have their own.
#[inline]
fn append(spans: &mut Vec<Span>, span: Span) {
    match spans.last_mut() {
        Some(last) if last.is_continued_by(&span) => {
            last.len += span.len;
            last.repetition = span.first_repetition;
        }
        _ => spans.push(span),
    }
}

/// One batch's array for a field, and the entries that lead to it.
pub struct Entries {
    pub array: ArrayRef,
    pub spans: Arc<Vec<Span>>,
}

impl Entries {
    /// The positions in the array that hold values, in the order of the entries.
    pub fn value_ranges(&self) -> Vec<Range<usize>> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for span in self.spans.iter().filter(|span| span.ends_at.is_none()) {
            match ranges.last_mut() {
                Some(last) if last.end == span.start => last.end += span.len,
                _ => ranges.push(span.start..span.start + span.len),
            }
        }
        ranges
    }

    fn of_child(&self, child: usize) -> Self {
        Self {
            array: child_array(&self.array, child),
            spans: self.spans.clone(),
        }
    }
}

/// What is done with the entries of a leaf.
type LeafWork<T> = fn(&Field, &[Entries], &ColumnDescPtr) -> Result<T>;

/// The levels of a value that is there, as far as the walk has come.
#[derive(Clone, Copy, Default)]
struct Depth {
    definition: u16,
    repetition: u16,
}

/// The results of `work` for the `leaves` of a column, in order. Its rows are `arrays` in turn, of which none is empty.
pub fn map_leaves<T: Send>(
    field: &Field,
    arrays: &[ArrayRef],
    leaves: &[ColumnDescPtr],
    work: LeafWork<T>,
) -> Result<Vec<T>> {
    let all_rows = |array: &ArrayRef| Entries {
        array: array.clone(),
        spans: Arc::new(vec![Span {
            start: 0,
            len: array.len(),
            ends_at: None,
            first_repetition: 0,
            repetition: 0,
        }]),
    };
    let batches = arrays.iter().map(all_rows).collect();
    walk(field, batches, Depth::default(), leaves, work)
}

fn walk<T: Send>(
    field: &Field,
    mut batches: Vec<Entries>,
    mut depth: Depth,
    leaves: &[ColumnDescPtr],
    work: LeafWork<T>,
) -> Result<Vec<T>> {
    for entries in &mut batches {
        if let Some(nulls) = entries.array.logical_nulls()
            && nulls.null_count() > 0
        {
            let spans = stop_at_nulls(&entries.spans, &nulls, depth.definition);
            // A field that is not nullable may still have nulls under those of its containers.
            ensure!(
                field.is_nullable() || value_count(&spans) == value_count(&entries.spans),
                "a null in a field that is not nullable"
            );
            entries.spans = Arc::new(spans);
        }
    }
    depth.definition += u16::from(field.is_nullable());

    match (field.data_type(), child_fields(field.data_type())) {
        (_, None) => Ok(vec![work(field, &batches, &leaves[0])?]),
        (DataType::Struct(_), Some(fields)) => walk_struct(fields, &batches, depth, leaves, work),
        (container, Some(item)) => {
            let items = batches.iter().map(|lists| enter_lists(lists, depth));
            let items = items.collect();
            drop(batches);
            depth.definition += 1;
            depth.repetition += 1;
            // Parquet has no level for a map's entry, whatever Arrow says of it.
            let is_nullable = item[0].is_nullable() && !matches!(container, DataType::Map(..));
            let item = Field::clone(&item[0]).with_nullable(is_nullable);
            walk(&item, items, depth, leaves, work)
        }
    }
}

fn walk_struct<T: Send>(
    fields: &[FieldRef],
    batches: &[Entries],
    depth: Depth,
    leaves: &[ColumnDescPtr],
    work: LeafWork<T>,
) -> Result<Vec<T>> {
    let walk_child = |(child, own_leaves): (usize, Range<usize>)| {
        let children = batches.iter().map(|structs| structs.of_child(child));
        let leaves = &leaves[own_leaves];
        walk(&fields[child], children.collect(), depth, leaves, work)
    };
    let children = leaf_ranges(fields).into_par_iter().enumerate();
    let results = children.map(walk_child).collect::<Result<Vec<_>>>()?;
    Ok(results.into_iter().flatten().collect())
}

fn value_count(spans: &[Span]) -> usize {
    let with_values = spans.iter().filter(|span| span.ends_at.is_none());
    with_values.map(|span| span.len).sum()
}

/// Cuts the nulls out of the spans of values, as spans that end at `definition`.
fn stop_at_nulls(spans: &[Span], nulls: &NullBuffer, definition: u16) -> Vec<Span> {
    let mut cut = Vec::with_capacity(spans.len());
    for &span in spans {
        if span.ends_at.is_some() {
            append(&mut cut, span);
            continue;
        }
        let first_bit = nulls.offset() + span.start;
        let mut done = 0;
        for (start, end) in BitSliceIterator::new(nulls.validity(), first_bit, span.len) {
            if done < start {
                append(&mut cut, span.part(done..start).ended_at(definition));
            }
            cut.push(span.part(start..end));
            done = end;
        }
        if done < span.len {
            append(&mut cut, span.part(done..span.len).ended_at(definition));
        }
    }
    cut
}

/// Replaces the entry of each list, which is at `depth`, by a span of its items.
fn enter_lists(lists: &Entries, depth: Depth) -> Entries {
    let array = &lists.array;
    let spans = &lists.spans;
    let spans = match array.data_type() {
        DataType::List(_) => enter(spans, depth, between(array.as_list::<i32>().offsets())),
        DataType::LargeList(_) => enter(spans, depth, between(array.as_list::<i64>().offsets())),
        DataType::ListView(_) => {
            let views = array.as_list_view::<i32>();
            enter(spans, depth, sized(views.offsets(), views.sizes()))
        }
        DataType::LargeListView(_) => {
            let views = array.as_list_view::<i64>();
            enter(spans, depth, sized(views.offsets(), views.sizes()))
        }
        &DataType::FixedSizeList(_, size) => {
            let size = size.as_usize();
            enter(spans, depth, |list| list * size..(list + 1) * size)
        }
        _ => enter(spans, depth, between(array.as_map().offsets())),
    };
    Entries {
        array: child_array(array, 0),
        spans: Arc::new(spans),
    }
}

fn between<O: ArrowNativeType>(offsets: &[O]) -> impl Fn(usize) -> Range<usize> {
    move |list| offsets[list].as_usize()..offsets[list + 1].as_usize()
}

fn sized<O: ArrowNativeType>(starts: &[O], sizes: &[O]) -> impl Fn(usize) -> Range<usize> {
    move |list| starts[list].as_usize()..starts[list].as_usize() + sizes[list].as_usize()
}

fn enter(spans: &[Span], depth: Depth, items_of: impl Fn(usize) -> Range<usize>) -> Vec<Span> {
    let mut entered = Vec::with_capacity(spans.len());
    for &span in spans {
        if span.ends_at.is_some() {
            entered.push(span);
            continue;
        }
        for entry in 0..span.len {
            let items = items_of(span.start + entry);
            if items.is_empty() {
                let empty = span.part(entry..entry + 1).ended_at(depth.definition);
                append(&mut entered, empty);
            } else {
                let items = Span {
                    start: items.start,
                    len: items.len(),
                    ends_at: None,
                    first_repetition: span.repetition_at(entry),
                    repetition: depth.repetition + 1,
                };
                append(&mut entered, items);
            }
        }
    }
    entered
}
