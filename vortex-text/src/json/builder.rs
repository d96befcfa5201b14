//! The builders of one block, a tree with one for each path. Each surveys its values and, given a parser, builds their
//! array in the same step. The tree grows as keys appear.
//!
//! A value comes with its slot, which is its position in the array. The slots that get no value are null, so a missing
//! key costs nothing until the next value of that key.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, StructArray, new_null_array};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::Field;

use super::cursor::{Cursor, NON_FINITE, repeated_key, tidied};
use super::paths::{
    ByKey, FirstLines, ObjectParser, ObjectSurvey, PathParser, PathSurvey, check_key_count,
    item_path, member_path,
};
use crate::blocks::Origin;
use crate::builder::ColumnBuilder;
use crate::column::Cell;
use crate::error::{Error, Result, ensure, invalid};
use crate::lanes::Prefix;
use crate::numbers::is_non_finite;
use crate::options::ReadOptions;
use crate::survey::{LITERAL, Readings, TEMPORAL};

/// Arrow's IPC readers refuse schemas that are much deeper.
const DEEPEST: usize = 48;

/// Takes the values at one path.
pub struct PathBuilder<'a> {
    path: String,
    depth: usize,
    parser: Option<&'a PathParser>,
    options: &'a ReadOptions,
    /// With a type from the user, objects and lists are not taken apart.
    is_typed: bool,
    line: usize,
    first: FirstLines,
    scalars: ColumnBuilder<'a>,
    members: Option<Box<ObjectBuilder<'a>>>,
    items: Option<Box<PathBuilder<'a>>>,
    /// Where the items of each slot start, up to the last list, and then where those end.
    offsets: Vec<i32>,
    /// Which slots have an object or a list, up to the last that has.
    containers: NullBufferBuilder,
}

impl<'a> PathBuilder<'a> {
    fn new(
        path: String,
        depth: usize,
        line: usize,
        parser: Option<&'a PathParser>,
        options: &'a ReadOptions,
    ) -> Self {
        let scalar_parser = match parser {
            Some(PathParser::Scalar(parser)) => Some(parser),
            _ => None,
        };
        Self {
            is_typed: options.type_of(&path).is_some(),
            path,
            depth,
            parser,
            options,
            line,
            first: FirstLines::default(),
            scalars: ColumnBuilder::new(scalar_parser, options, 0),
            members: None,
            items: None,
            offsets: vec![0],
            containers: NullBufferBuilder::new(0),
        }
    }

    /// Takes the next value of `cursor`. Slots come in rising order.
    #[inline(always)]
    pub fn read(&mut self, cursor: &mut Cursor, slot: usize) -> Result<()> {
        let first_byte = cursor.peek();
        let line = cursor.line();
        let mut readings = LITERAL;
        let text = match first_byte {
            Some(b'"') => {
                let text = cursor.string()?;
                // The quotes of "123" say that it is text. Dates and NaN have no other way to be written.
                if !is_non_finite(text) {
                    readings = TEMPORAL;
                }
                text
            }
            Some(b'{' | b'[') => return self.read_container(cursor, slot),
            Some(b'n') => {
                cursor.word("null")?;
                return Ok(());
            }
            Some(b't') => cursor.word("true")?,
            Some(b'f') => cursor.word("false")?,
            _ => cursor.number()?,
        };
        self.push_scalar(Cell { text, line }, readings, slot);
        Ok(())
    }

    #[inline(always)]
    pub fn push_scalar(&mut self, cell: Cell, readings: Readings, slot: usize) {
        self.first.scalar.get_or_insert(cell.line);
        self.push_cell(cell, readings, slot);
    }

    #[inline(always)]
    fn push_cell(&mut self, cell: Cell, readings: Readings, slot: usize) {
        if self.scalars.len() < slot {
            self.scalars.push_nulls(slot - self.scalars.len());
        }
        self.scalars.push(cell, readings);
    }

    #[inline(never)]
    fn read_container(&mut self, cursor: &mut Cursor, slot: usize) -> Result<()> {
        let start = cursor.position();
        let line = cursor.line();
        if self.is_typed {
            self.first.scalar.get_or_insert(line);
            cursor.skip_value()?;
        } else {
            // Even one that ends up as text is taken apart, so that no error depends on when that became known.
            ensure!(
                self.depth < DEEPEST,
                "line {line}: nested over {DEEPEST} deep; --type COLUMN=text keeps it as JSON"
            );
            if cursor.rest().starts_with(b"{") {
                self.read_object(cursor, slot)?;
            } else {
                self.read_list(cursor, slot)?;
            }
            if self.containers.len() < slot {
                self.containers.append_n_nulls(slot - self.containers.len());
            }
            self.containers.append_non_null();
        }
        if self.is_typed || matches!(self.parser, Some(PathParser::Scalar(_))) {
            self.push_json_text(cursor, start, line, slot)?;
        }
        Ok(())
    }

    /// Takes the container that `cursor` has just passed as it is written, if that is standard JSON on one line.
    fn push_json_text(
        &mut self,
        cursor: &Cursor,
        start: usize,
        line: usize,
        slot: usize,
    ) -> Result<()> {
        let mut text = cursor.since(start);
        let tidy;
        if cursor.line() > line || NON_FINITE.iter().any(|word| text.contains(word)) {
            tidy = tidied(text)?;
            text = &tidy;
        }
        self.push_cell(Cell { text, line }, LITERAL, slot);
        Ok(())
    }

    fn read_object(&mut self, cursor: &mut Cursor, slot: usize) -> Result<()> {
        self.first.object.get_or_insert(cursor.line());
        let members = self.members.get_or_insert_with(|| {
            let parser = match self.parser {
                Some(PathParser::Struct(parser)) => Some(parser),
                _ => None,
            };
            Box::new(ObjectBuilder {
                path: Some(self.path.clone()),
                depth: self.depth + 1,
                ..ObjectBuilder::for_rows(parser, self.options)
            })
        });
        members.read(cursor, slot)
    }

    fn read_list(&mut self, cursor: &mut Cursor, slot: usize) -> Result<()> {
        let line = cursor.line();
        self.first.list.get_or_insert(line);
        let items = self.items.get_or_insert_with(|| {
            let parser = match self.parser {
                Some(PathParser::List(parser)) => Some(&**parser),
                _ => None,
            };
            let path = item_path(&self.path);
            Box::new(Self::new(path, self.depth + 1, line, parser, self.options))
        });
        let start = self.offsets[self.offsets.len() - 1];
        self.offsets.resize(slot + 1, start);

        // A block is too short for its items to overflow this.
        let mut end = start;
        let mut has_item = cursor.enter(b']');
        while has_item {
            items.read(cursor, end as usize)?;
            end += 1;
            has_item = cursor.next_item(b']')?;
        }
        self.offsets.push(end);
        Ok(())
    }

    /// The survey, and an array of `slots` values. That is an error if there is no parser, or a value did not fit it.
    fn finish(mut self, slots: usize, origin: &Origin) -> (PathSurvey, Result<ArrayRef>) {
        let mut survey = PathSurvey {
            line: self.line,
            first: self.first,
            ..PathSurvey::default()
        };
        let kinds = self.first;
        let mut array = match self.parser {
            Some(parser) if kinds.is_none() => Ok(new_null_array(&parser.data_type(), slots)),
            _ => Err(unplanned()),
        };

        self.containers
            .append_n_nulls(slots - self.containers.len());
        let nulls = self.containers.finish();
        if let Some(members) = self.members {
            let (member_surveys, structs) = members.finish(slots, nulls.clone(), origin);
            survey.members = member_surveys;
            if kinds.list.is_none() && kinds.scalar.is_none() {
                array = structs.map(|structs| Arc::new(structs) as ArrayRef);
            }
        }
        if let Some(items) = self.items {
            let item_count = self.offsets[self.offsets.len() - 1];
            self.offsets.resize(slots + 1, item_count);
            let (item_survey, items) = items.finish(item_count as usize, origin);
            survey.items = Some(Box::new(item_survey));
            if kinds.object.is_none() && kinds.scalar.is_none() {
                array = items.and_then(|items| list_array(self.offsets, items, nulls));
            }
        }
        self.scalars.push_nulls(slots - self.scalars.len());
        let (scalar_survey, scalars) = self.scalars.finish(origin);
        survey.scalars = scalar_survey;
        (survey, scalars.unwrap_or(array))
    }
}

fn list_array(offsets: Vec<i32>, items: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    let offsets = OffsetBuffer::new(offsets.into());
    Ok(Arc::new(ListArray::try_new(field, offsets, items, nulls)?))
}

/// A guess is corrected, so the user sees this only when types that were found from all values no longer fit.
fn unplanned() -> Error {
    invalid!("the input changed while it was being read")
}

/// Takes the objects at one path, or the rows.
pub struct ObjectBuilder<'a> {
    path: Option<String>,
    /// That of its members.
    depth: usize,
    parser: Option<&'a ObjectParser>,
    options: &'a ReadOptions,
    members: ByKey<MemberBuilder<'a>>,
    /// What came first in the last object, and then what came behind each member.
    successors: Vec<Successor>,
}

struct MemberBuilder<'a> {
    values: PathBuilder<'a>,
    /// The slot behind the last one that had this key.
    next_slot: usize,
}

/// A key, and how it was spelled from the end of the value before it to the start of its own, as in `, "name": `.
#[derive(Default)]
struct Successor {
    spelling: Prefix,
    line_breaks: usize,
    member: usize,
}

impl<'a> ObjectBuilder<'a> {
    pub fn for_rows(parser: Option<&'a ObjectParser>, options: &'a ReadOptions) -> Self {
        Self {
            path: None,
            depth: 0,
            parser,
            options,
            members: ByKey::default(),
            successors: vec![Successor::default()],
        }
    }

    /// Takes the object that starts at `cursor`.
    #[inline(never)]
    pub fn read(&mut self, cursor: &mut Cursor, slot: usize) -> Result<()> {
        // Objects mostly spell the same keys in the same order. Then one comparison gets from a value to the next.
        let mut place = 0;
        loop {
            let expected = &self.successors[place];
            let member = if expected.spelling.starts(cursor.rest()) {
                cursor.advance(expected.spelling.len(), expected.line_breaks);
                expected.member
            } else {
                let start = cursor.position();
                let line = cursor.line();
                let has_member = if place == 0 {
                    cursor.enter(b'}')
                } else {
                    cursor.next_item(b'}')?
                };
                if !has_member {
                    return Ok(());
                }
                self.learn_successor(cursor, place, start, line)?
            };
            self.claim(member, slot, cursor.line())?
                .read(cursor, slot)?;
            place = member + 1;
        }
    }

    /// Takes a key, and expects it at `place` from now on, spelled as it is from `start`, which is on `line`.
    #[inline(never)]
    fn learn_successor(
        &mut self,
        cursor: &mut Cursor,
        place: usize,
        start: usize,
        line: usize,
    ) -> Result<usize> {
        let key_line = cursor.line();
        let member = self.member(cursor.key()?, key_line)?;
        let successor = &mut self.successors[place];
        successor.spelling.set(cursor.since(start).as_bytes());
        successor.line_breaks = cursor.line() - line;
        successor.member = member;
        Ok(member)
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    /// The number of the member with `key`, which is added if it is new.
    pub fn member(&mut self, key: &str, line: usize) -> Result<usize> {
        if let Some(member) = self.members.get_index_of(key) {
            return Ok(member);
        }
        check_key_count(self.members.len() + 1, line)?;
        let path = member_path(self.path.as_deref(), key);
        let parser = self.parser.and_then(|object| object.members.get(key));
        let builder = MemberBuilder {
            values: PathBuilder::new(path, self.depth, line, parser, self.options),
            next_slot: 0,
        };
        self.members.insert(key.into(), builder);
        self.successors.push(Successor::default());
        Ok(self.members.len() - 1)
    }

    /// The builder that takes the value of `member` in `slot`. Fails if it has had one.
    #[inline(always)]
    pub fn claim(
        &mut self,
        member: usize,
        slot: usize,
        line: usize,
    ) -> Result<&mut PathBuilder<'a>> {
        let (key, builder) = self.members.get_index_mut(member).expect("it was added");
        if builder.next_slot > slot {
            return Err(repeated_key(key, line));
        }
        builder.next_slot = slot + 1;
        Ok(&mut builder.values)
    }

    /// The survey, and an array of `slots` objects. That is an error if there is no parser, or they did not fit it.
    pub fn finish(
        self,
        slots: usize,
        nulls: Option<NullBuffer>,
        origin: &Origin,
    ) -> (ObjectSurvey, Result<StructArray>) {
        let mut survey = ObjectSurvey::default();
        let mut arrays = ByKey::default();
        for (key, builder) in self.members {
            let (member_survey, array) = builder.values.finish(slots, origin);
            survey.0.insert(key.clone(), member_survey);
            arrays.insert(key, array);
        }
        let structs = match self.parser {
            Some(parser) => struct_array(parser, arrays, slots, nulls),
            None => Err(unplanned()),
        };
        (survey, structs)
    }
}

fn struct_array(
    parser: &ObjectParser,
    mut arrays: ByKey<Result<ArrayRef>>,
    slots: usize,
    nulls: Option<NullBuffer>,
) -> Result<StructArray> {
    let fields = parser.fields.clone();
    let mut columns = Vec::with_capacity(fields.len());
    for field in &fields {
        columns.push(match arrays.swap_remove(field.name()) {
            Some(array) => array?,
            None => new_null_array(field.data_type(), slots),
        });
    }
    if !arrays.is_empty() {
        return Err(unplanned());
    }
    Ok(StructArray::try_new_with_length(
        fields, columns, nulls, slots,
    )?)
}
