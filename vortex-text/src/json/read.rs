//! Reads JSON Lines. Objects become structs, arrays become lists, and a mix of kinds becomes text.
//!
//! A path names a place in the rows, as `user.id` and `tags[]` do. The first pass surveys each path, and the second
//! builds an array for it.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use indexmap::IndexMap;

use super::values::{self, JsonValue};
use crate::blocks::{Block, Blocks, Boundary, Origin, whole_lines};
use crate::builder::ColumnBuilder;
use crate::column::{Cell, ColumnParser, is_null_word};
use crate::error::{Notes, Result, ensure};
use crate::format::TextFormat;
use crate::numbers;
use crate::options::ReadOptions;
use crate::survey::{self, Locale, Survey};
use crate::syntax::{BlockResult, Syntax};

/// Arrow's IPC readers refuse schemas that are much deeper.
const DEEPEST: usize = 48;
/// An object with more keys uses them as data, and would make a vast table of nulls.
const MOST_KEYS: usize = 10_000;

pub struct Json;

impl Syntax for Json {
    type Layout = ();
    type Findings = PathSurvey;
    type Plan = Vec<Member>;

    fn open(
        _: &mut Blocks,
        _: TextFormat,
        _: &ReadOptions,
        _: &mut Notes,
    ) -> Result<((), Box<dyn Boundary>)> {
        Ok(((), Box::new(whole_lines)))
    }

    fn read_block(
        block: &Block,
        (): &(),
        plan: Option<&Vec<Member>>,
        options: &ReadOptions,
    ) -> Result<BlockResult<PathSurvey>> {
        let text = values::quote_non_finite(block.text);
        let block = Block {
            text: &text,
            first_line: block.first_line,
            origin: block.origin.clone(),
            is_last: block.is_last,
        };
        let rows = values::rows(&block, &options.ignored_lines);
        Ok(BlockResult {
            findings: PathSurvey {
                members: PathSurvey::of_members(&rows, None, 0, options)?,
                ..PathSurvey::default()
            },
            rows: rows.len(),
            batch: plan.map(|columns| build_batch(&rows, columns, options)),
        })
    }

    fn merge(findings: &mut PathSurvey, later: PathSurvey) -> Result<()> {
        findings.merge_members(later.members)
    }

    fn plan(
        findings: &PathSurvey,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<Vec<Member>> {
        let mut paths = Vec::new();
        let columns = findings.member_parsers(None, &mut paths, options, notes)?;
        options.check_typed_columns(&paths)?;
        Ok(columns)
    }

    fn schema(columns: &Vec<Member>) -> SchemaRef {
        Arc::new(Schema::new(fields(columns)))
    }
}

fn build_batch(
    rows: &[JsonValue],
    columns: &[Member],
    options: &ReadOptions,
) -> Result<RecordBatch> {
    let schema = Arc::new(Schema::new(fields(columns)));
    let arrays = build_members(columns, rows, rows.len(), options)?;
    let row_count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    Ok(RecordBatch::try_new_with_options(
        schema, arrays, &row_count,
    )?)
}

/// `parent` is `None` for the rows themselves.
fn member_path(parent: Option<&str>, key: &str) -> String {
    match parent {
        Some(parent) => format!("{parent}.{key}"),
        None => key.into(),
    }
}

fn item_path(list: &str) -> String {
    format!("{list}[]")
}

/// What has been seen at one path.
#[derive(Clone, Default)]
pub struct PathSurvey {
    /// The first line with each kind of value.
    first_object: Option<usize>,
    first_list: Option<usize>,
    first_scalar: Option<usize>,
    members: IndexMap<String, PathSurvey>,
    items: Option<Box<PathSurvey>>,
    scalars: Survey,
}

impl PathSurvey {
    fn of(values: &[JsonValue], path: &str, depth: usize, options: &ReadOptions) -> Result<Self> {
        let mut survey = Self::default();
        // With a type from the user, objects and lists are not taken apart.
        let is_typed = options.type_of(path).is_some();
        let mut objects = Vec::new();
        let mut lists = Vec::new();
        for &value in values {
            if value.is_object() && !is_typed {
                objects.push(value);
            } else if value.is_list() && !is_typed {
                lists.push(value);
            } else {
                survey.observe_scalar(value, options)?;
            }
        }
        survey.first_object = objects.first().map(|object| object.line);
        survey.first_list = lists.first().map(|list| list.line);
        if let Some(line) = survey.first_object.or(survey.first_list) {
            ensure!(
                depth < DEEPEST,
                "line {line}: nested over {DEEPEST} deep; --type COLUMN=text keeps it as JSON"
            );
        }

        survey.members = Self::of_members(&objects, Some(path), depth + 1, options)?;
        if !lists.is_empty() {
            let items = values::items(&lists)?.values;
            let items = Self::of(&items, &item_path(path), depth + 1, options)?;
            survey.items = Some(Box::new(items));
        }
        Ok(survey)
    }

    fn of_members(
        objects: &[JsonValue],
        path: Option<&str>,
        depth: usize,
        options: &ReadOptions,
    ) -> Result<IndexMap<String, Self>> {
        let mut members = IndexMap::new();
        for (key, values) in values::members(objects)? {
            let survey = Self::of(&values, &member_path(path, &key), depth, options)?;
            members.insert(key.into_owned(), survey);
        }
        Ok(members)
    }

    #[inline]
    fn observe_scalar(&mut self, value: JsonValue, options: &ReadOptions) -> Result<()> {
        self.first_scalar.get_or_insert(value.line);
        let text = value.text()?;
        // The quotes of "123" say that it is text. Dates and NaN have no other way to be written.
        let readings = if value.is_string() && !numbers::is_non_finite(&text) {
            survey::TEMPORAL
        } else {
            survey::LITERAL
        };
        let cell = Cell {
            text: &text,
            line: value.line,
        };
        if !is_null_word(&text, &options.nulls) {
            self.scalars.observe(cell, readings, options);
        }
        Ok(())
    }

    /// The first line of each kind that has been seen.
    fn first_lines(&self) -> impl Iterator<Item = usize> + use<> {
        let lines = [self.first_object, self.first_list, self.first_scalar];
        lines.into_iter().flatten()
    }

    /// Takes in the survey of the rows that follow.
    fn merge(&mut self, later: Self) -> Result<()> {
        self.first_object = self.first_object.or(later.first_object);
        self.first_list = self.first_list.or(later.first_list);
        self.first_scalar = self.first_scalar.or(later.first_scalar);
        self.merge_members(later.members)?;
        if let Some(items) = later.items {
            self.items.get_or_insert_default().merge(*items)?;
        }
        self.scalars.merge(later.scalars);
        Ok(())
    }

    fn merge_members(&mut self, later: IndexMap<String, Self>) -> Result<()> {
        for (key, member) in later {
            let first_line = member.first_lines().min();
            self.members.entry(key).or_default().merge(member)?;
            if let Some(line) = first_line {
                ensure!(
                    self.members.len() <= MOST_KEYS,
                    "line {line}: over {MOST_KEYS} different keys; \
                     --type COLUMN=text keeps such objects as JSON"
                );
            }
        }
        Ok(())
    }

    /// Decides how to read this path, and adds it and those within it to `paths`.
    fn parser(
        &self,
        path: &str,
        paths: &mut Vec<String>,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<PathParser> {
        paths.push(path.into());
        let as_text = || PathParser::Scalar(ColumnParser::text(path));
        if self.first_lines().count() > 1 {
            let line = self.first_lines().max().unwrap_or_default();
            notes.push(format!(
                "line {line}, column {path:?}: another kind of value, so the column is JSON text"
            ));
            return Ok(as_text());
        }
        if let Some(items) = &self.items {
            let items = items.parser(&item_path(path), paths, options, notes)?;
            return Ok(PathParser::List(Box::new(items)));
        }
        if self.first_object.is_none() {
            let scalars = self
                .scalars
                .parser(path, Locale::default(), options, notes)?;
            return Ok(PathParser::Scalar(scalars));
        }
        // Few formats can hold a struct without fields.
        if self.members.is_empty() {
            return Ok(as_text());
        }
        let members = self.member_parsers(Some(path), paths, options, notes)?;
        Ok(PathParser::Struct(members))
    }

    fn member_parsers(
        &self,
        path: Option<&str>,
        paths: &mut Vec<String>,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for (key, survey) in &self.members {
            members.push(Member {
                key: key.clone(),
                parser: survey.parser(&member_path(path, key), paths, options, notes)?,
            });
        }
        Ok(members)
    }
}

/// How to read the values at one path.
#[derive(PartialEq)]
enum PathParser {
    Scalar(ColumnParser),
    List(Box<PathParser>),
    Struct(Vec<Member>),
}

#[derive(PartialEq)]
pub struct Member {
    key: String,
    parser: PathParser,
}

fn fields(members: &[Member]) -> Fields {
    members
        .iter()
        .map(|member| Field::new(&member.key, member.parser.data_type(), true))
        .collect()
}

/// An array of `length` slots for each member.
fn build_members(
    members: &[Member],
    objects: &[JsonValue],
    length: usize,
    options: &ReadOptions,
) -> Result<Vec<ArrayRef>> {
    let values_by_key = values::members(objects)?;
    let mut arrays = Vec::with_capacity(members.len());
    for member in members {
        let values = match values_by_key.get(member.key.as_str()) {
            Some(values) => values.as_slice(),
            None => &[],
        };
        arrays.push(member.parser.build(values, length, options)?);
    }
    Ok(arrays)
}

impl PathParser {
    fn data_type(&self) -> DataType {
        match self {
            Self::Scalar(parser) => parser.data_type.clone(),
            Self::List(items) => DataType::new_list(items.data_type(), true),
            Self::Struct(members) => DataType::Struct(fields(members)),
        }
    }

    /// An array of `length` slots, null where there is no value.
    fn build(
        &self,
        values: &[JsonValue],
        length: usize,
        options: &ReadOptions,
    ) -> Result<ArrayRef> {
        match self {
            Self::Scalar(parser) => {
                let texts = values.iter().map(JsonValue::text);
                let texts = texts.collect::<Result<Vec<_>>>()?;
                let cells = texts.iter().zip(values).map(|(text, value)| {
                    let line = value.line;
                    Some(Cell { text, line })
                });
                let mut builder = ColumnBuilder::new(Some(parser), options, length);
                for cell in spread(values, length, cells) {
                    match cell {
                        Some(cell) => builder.push(cell, survey::ANY),
                        None => builder.push_null(),
                    }
                }
                let (_, array) = builder.finish(&Origin::default());
                array.expect("a parser gives an array")
            }
            Self::List(parser) => {
                let found = values::items(values)?;
                let items = parser.build(&found.values, found.lengths.iter().sum(), options)?;
                let offsets = OffsetBuffer::from_lengths(spread(values, length, found.lengths));
                let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
                let nulls = Some(validity(values, length));
                Ok(Arc::new(ListArray::try_new(field, offsets, items, nulls)?))
            }
            Self::Struct(members) => {
                let arrays = build_members(members, values, length, options)?;
                let nulls = Some(validity(values, length));
                Ok(Arc::new(StructArray::try_new(
                    fields(members),
                    arrays,
                    nulls,
                )?))
            }
        }
    }
}

/// Which of `length` slots have a value.
fn validity(values: &[JsonValue], length: usize) -> NullBuffer {
    NullBuffer::from(spread(values, length, std::iter::repeat(true)))
}

/// Puts each of `parts` in its value's slot, and the default in the other slots.
fn spread<T: Clone + Default>(
    values: &[JsonValue],
    length: usize,
    parts: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let mut slots = vec![T::default(); length];
    for (value, part) in values.iter().zip(parts) {
        slots[value.slot] = part;
    }
    slots
}
