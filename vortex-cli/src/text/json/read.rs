//! Reads JSON Lines. Objects become structs, arrays become lists, and a mix of kinds becomes text.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::{ArrayRef, ListArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Fields, Schema};
use indexmap::IndexMap;

use super::values::{self, Value};
use crate::formats::Source;
use crate::report::note;
use crate::text::blocks::{Blocks, whole_lines};
use crate::text::column::{Cell, Plan};
use crate::text::survey::{self, Locale, Survey};
use crate::text::{TextOptions, numbers};

/// Arrow's IPC readers refuse schemas that are much deeper.
const DEEPEST: usize = 48;
/// An object with more keys uses them as data, and would make a vast table of nulls.
const MOST_KEYS: usize = 10_000;

pub fn open(file: File, options: &TextOptions) -> Result<Source> {
    // JSON has one way to spell a number, whatever was asked for CSV.
    let options = TextOptions {
        decimal: None,
        ..options.clone()
    };
    let blocks = || Blocks::new(&file, &options, options.skip_rows.unwrap_or(0), whole_lines);
    let surveys = blocks()?.map_parallel(|block| {
        let block = values::quote_non_finite(block);
        let rows = values::rows(&block, &options.ignored_lines);
        Ok((
            rows.len() as u64,
            Shape::of_members(&rows, None, 0, &options)?,
        ))
    });
    let (mut rows, mut root) = (0, Shape::default());
    for survey in surveys {
        let (count, members) = survey?;
        root.merge(Shape {
            members,
            ..Shape::default()
        })?;
        rows += count;
    }

    let mut paths = Vec::new();
    let columns = root.plan_members(None, &mut paths, &options)?;
    options.check_typed_columns(&paths.iter().map(String::as_str).collect::<Vec<_>>())?;
    let schema = Arc::new(Schema::new(fields(&columns)));
    let (blocks, batch_schema) = (blocks()?, schema.clone());
    let batches = blocks.map_parallel(move |block| {
        let block = values::quote_non_finite(block);
        let rows = values::rows(&block, &options.ignored_lines);
        let arrays = build_members(&columns, &rows, rows.len(), &options)?;
        let row_count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(
            batch_schema.clone(),
            arrays,
            &row_count,
        )?)
    });
    Ok(Source::new(schema, Some(rows), batches))
}

fn join(parent: Option<&str>, key: &str) -> String {
    parent.map_or(key.into(), |parent| format!("{parent}.{key}"))
}

/// What has been seen at one place in the rows.
#[derive(Default)]
struct Shape {
    /// The first line with an object, with a list and with a scalar.
    first_lines: [Option<usize>; 3],
    members: IndexMap<String, Shape>,
    items: Option<Box<Shape>>,
    scalars: Survey,
}

impl Shape {
    fn of(values: &[Value], path: &str, depth: usize, options: &TextOptions) -> Result<Self> {
        let mut shape = Self::default();
        let is_typed = options.type_of(path).is_some();
        let (mut objects, mut lists) = (Vec::new(), Vec::new());
        for &value in values {
            if value.is_object() && !is_typed {
                objects.push(value);
            } else if value.is_list() && !is_typed {
                lists.push(value);
            } else {
                shape.first_lines[2].get_or_insert(value.line);
                let text = value.text()?;
                // The quotes of "123" say that it is text. Dates and NaN have no other way to be written.
                let quoted = value.is_string() && !numbers::is_non_finite(&text);
                let readings = if quoted {
                    survey::TEMPORAL
                } else {
                    survey::LITERAL
                };
                shape.scalars.observe(
                    Cell {
                        text: &text,
                        line: value.line,
                    },
                    readings,
                    options,
                );
            }
        }
        if let Some(Value { line, .. }) = objects.first().or(lists.first()) {
            ensure!(
                depth < DEEPEST,
                "line {line}: nested over {DEEPEST} deep; --type COLUMN=text keeps it as JSON"
            );
        }
        shape.first_lines[0] = objects.first().map(|object| object.line);
        shape.first_lines[1] = lists.first().map(|list| list.line);
        shape.members = Self::of_members(&objects, Some(path), depth + 1, options)?;
        if !lists.is_empty() {
            let (items, _) = values::items(&lists)?;
            shape.items = Some(Box::new(Self::of(
                &items,
                &format!("{path}[]"),
                depth + 1,
                options,
            )?));
        }
        Ok(shape)
    }

    fn of_members(
        objects: &[Value],
        path: Option<&str>,
        depth: usize,
        options: &TextOptions,
    ) -> Result<IndexMap<String, Self>> {
        let shapes = values::members(objects)?.into_iter().map(|(key, values)| {
            let shape = Self::of(&values, &join(path, &key), depth, options)?;
            Ok((key.into_owned(), shape))
        });
        shapes.collect()
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        for (first, later) in self.first_lines.iter_mut().zip(later.first_lines) {
            *first = first.or(later);
        }
        for (key, shape) in later.members {
            let line = shape.first_lines.into_iter().flatten().min();
            self.members.entry(key).or_default().merge(shape)?;
            if let Some(line) = line {
                let advice = "--type COLUMN=text keeps such objects as JSON";
                ensure!(
                    self.members.len() <= MOST_KEYS,
                    "line {line}: over {MOST_KEYS} different keys; {advice}"
                );
            }
        }
        if let Some(items) = later.items {
            self.items.get_or_insert_default().merge(*items)?;
        }
        self.scalars.merge(later.scalars);
        Ok(())
    }

    /// Decides how to read this place, and adds the paths within it to `paths`.
    fn plan(&self, path: &str, paths: &mut Vec<String>, options: &TextOptions) -> Result<Node> {
        paths.push(path.into());
        Ok(match (self.first_lines, &self.items) {
            ([None, None, _], _) => {
                Node::Scalar(self.scalars.plan(path, Locale::default(), options)?)
            }
            ([None, _, None], Some(items)) => Node::List(Box::new(items.plan(
                &format!("{path}[]"),
                paths,
                options,
            )?)),
            // Few formats can hold a struct without fields.
            ([_, None, None], _) if self.members.is_empty() => Node::Scalar(Plan::text(path)),
            ([_, None, None], _) => Node::Struct(self.plan_members(Some(path), paths, options)?),
            (lines, _) => {
                let line = lines.into_iter().flatten().max().unwrap_or_default();
                note(format_args!(
                    "line {line}, column {path:?}: another kind of value, so the column is JSON text"
                ));
                Node::Scalar(Plan::text(path))
            }
        })
    }

    fn plan_members(
        &self,
        path: Option<&str>,
        paths: &mut Vec<String>,
        options: &TextOptions,
    ) -> Result<Members> {
        let members = self.members.iter();
        members
            .map(|(key, shape)| Ok((key.clone(), shape.plan(&join(path, key), paths, options)?)))
            .collect()
    }
}

/// How to read one place in the rows.
enum Node {
    Scalar(Plan),
    List(Box<Node>),
    Struct(Members),
}

type Members = Vec<(String, Node)>;

fn fields(members: &Members) -> Fields {
    members
        .iter()
        .map(|(key, node)| Field::new(key, node.data_type(), true))
        .collect()
}

fn build_members(
    members: &Members,
    objects: &[Value],
    length: usize,
    options: &TextOptions,
) -> Result<Vec<ArrayRef>> {
    let values = values::members(objects)?;
    let values_of = |key: &str| values.get(key).map_or(&[][..], Vec::as_slice);
    members
        .iter()
        .map(|(key, node)| node.build(values_of(key), length, options))
        .collect()
}

impl Node {
    fn data_type(&self) -> DataType {
        match self {
            Self::Scalar(plan) => plan.data_type.clone(),
            Self::List(items) => DataType::new_list(items.data_type(), true),
            Self::Struct(members) => DataType::Struct(fields(members)),
        }
    }

    /// An array of `length` slots, null where there is no value.
    fn build(&self, values: &[Value], length: usize, options: &TextOptions) -> Result<ArrayRef> {
        let nulls = || {
            Some(NullBuffer::from(spread(
                values,
                length,
                std::iter::repeat(true),
            )))
        };
        Ok(match self {
            Self::Scalar(plan) => {
                let texts = values.iter().map(Value::text).collect::<Result<Vec<_>>>()?;
                let cells = texts.iter().zip(values).map(|(text, value)| {
                    Some(Cell {
                        text,
                        line: value.line,
                    })
                });
                plan.build(spread(values, length, cells).into_iter(), options)?
            }
            Self::List(node) => {
                let (items, lengths) = values::items(values)?;
                let items = node.build(&items, lengths.iter().sum(), options)?;
                let offsets = OffsetBuffer::from_lengths(spread(values, length, lengths));
                let field = Field::new_list_field(items.data_type().clone(), true);
                Arc::new(ListArray::try_new(field.into(), offsets, items, nulls())?)
            }
            Self::Struct(members) => {
                let arrays = build_members(members, values, length, options)?;
                Arc::new(StructArray::try_new(fields(members), arrays, nulls())?)
            }
        })
    }
}

/// Puts each of `parts` in its value's slot, and the default in the other slots.
fn spread<T: Clone + Default>(
    values: &[Value],
    length: usize,
    parts: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let mut slots = vec![T::default(); length];
    for (value, part) in values.iter().zip(parts) {
        slots[value.slot] = part;
    }
    slots
}
