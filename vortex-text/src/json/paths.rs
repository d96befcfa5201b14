//! What has been seen at each path, and the types that follow from it.

use arrow_schema::{DataType, Field, Fields};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::column::ColumnParser;
use crate::error::{Notes, Result, ensure};
use crate::options::ReadOptions;
use crate::survey::{Locale, Survey};

/// An object with more keys uses them as data, and would make a vast table of nulls.
const MOST_KEYS: usize = 10_000;

/// Something for each key of an object, in the order in which the keys first appear.
pub type ByKey<T> = IndexMap<String, T, RandomState>;

/// `parent` is `None` for the rows themselves.
pub fn member_path(parent: Option<&str>, key: &str) -> String {
    match parent {
        Some(parent) => format!("{parent}.{key}"),
        None => key.into(),
    }
}

pub fn item_path(list: &str) -> String {
    format!("{list}[]")
}

/// Fails if objects have too many different `keys`, the last of which is new on `line`.
pub fn check_key_count(keys: usize, line: usize) -> Result<()> {
    ensure!(
        keys <= MOST_KEYS,
        "line {line}: over {MOST_KEYS} different keys; --type COLUMN=text keeps such objects as JSON"
    );
    Ok(())
}

/// The first line with each kind of value.
#[derive(Clone, Copy, Default)]
pub struct FirstLines {
    pub object: Option<usize>,
    pub list: Option<usize>,
    pub scalar: Option<usize>,
}

impl FirstLines {
    /// Whether there have been only nulls.
    pub fn is_none(self) -> bool {
        self.object.is_none() && self.list.is_none() && self.scalar.is_none()
    }

    fn merge(&mut self, later: Self) {
        self.object = self.object.or(later.object);
        self.list = self.list.or(later.list);
        self.scalar = self.scalar.or(later.scalar);
    }

    /// The line where the last kind came in, if there are several.
    fn mixed_on(self) -> Option<usize> {
        let lines = [self.object, self.list, self.scalar].into_iter().flatten();
        if lines.clone().count() > 1 {
            lines.max()
        } else {
            None
        }
    }
}

/// What has been seen at one path.
#[derive(Clone, Default)]
pub struct PathSurvey {
    /// The line on which the path first appears, if only with a null.
    pub line: usize,
    pub first: FirstLines,
    pub members: ObjectSurvey,
    pub items: Option<Box<PathSurvey>>,
    pub scalars: Survey,
}

/// What has been seen in the objects at one path, or in the rows.
#[derive(Clone, Default)]
pub struct ObjectSurvey(pub ByKey<PathSurvey>);

impl PathSurvey {
    fn merge(&mut self, later: Self) -> Result<()> {
        self.first.merge(later.first);
        self.members.merge(later.members)?;
        if let Some(items) = later.items {
            self.items.get_or_insert_default().merge(*items)?;
        }
        self.scalars.merge(later.scalars);
        Ok(())
    }
}

impl ObjectSurvey {
    /// Takes in the survey of the rows that follow.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        for (key, member) in later.0 {
            let line = member.line;
            self.0.entry(key).or_default().merge(member)?;
            check_key_count(self.0.len(), line)?;
        }
        Ok(())
    }

    /// Decides how to read rows such as these.
    pub fn row_parser(&self, options: &ReadOptions, notes: &mut Notes) -> Result<ObjectParser> {
        let mut planner = Planner {
            options,
            notes,
            paths: Vec::new(),
        };
        let parser = planner.object(self, None)?;
        options.check_typed_columns(&planner.paths)?;
        Ok(parser)
    }
}

/// How to read the values at one path.
#[derive(PartialEq)]
pub enum PathParser {
    /// An object or a list is taken as its JSON text.
    Scalar(ColumnParser),
    List(Box<PathParser>),
    Struct(ObjectParser),
}

#[derive(PartialEq)]
pub struct ObjectParser {
    pub members: ByKey<PathParser>,
    pub fields: Fields,
}

impl PathParser {
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Scalar(parser) => parser.data_type.clone(),
            Self::List(items) => DataType::new_list(items.data_type(), true),
            Self::Struct(object) => DataType::Struct(object.fields.clone()),
        }
    }
}

/// Turns surveys into parsers.
struct Planner<'a> {
    options: &'a ReadOptions,
    notes: &'a mut Notes,
    /// Those that it has come by.
    paths: Vec<String>,
}

impl Planner<'_> {
    fn object(&mut self, survey: &ObjectSurvey, path: Option<&str>) -> Result<ObjectParser> {
        let mut members = ByKey::default();
        let mut fields = Vec::new();
        for (key, member) in &survey.0 {
            let parser = self.path(member, &member_path(path, key))?;
            fields.push(Field::new(key, parser.data_type(), true));
            members.insert(key.clone(), parser);
        }
        let fields = fields.into();
        Ok(ObjectParser { members, fields })
    }

    fn path(&mut self, survey: &PathSurvey, path: &str) -> Result<PathParser> {
        self.paths.push(path.into());
        if let Some(line) = survey.first.mixed_on() {
            self.notes.push(format!(
                "line {line}, column {path:?}: another kind of value, so the column is JSON text"
            ));
            return Ok(PathParser::Scalar(ColumnParser::text(path)));
        }
        if let Some(items) = &survey.items {
            let items = self.path(items, &item_path(path))?;
            return Ok(PathParser::List(Box::new(items)));
        }
        if survey.first.object.is_none() {
            let scalars = &survey.scalars;
            let parser = scalars.parser(path, Locale::default(), self.options, self.notes)?;
            return Ok(PathParser::Scalar(parser));
        }
        // Few formats can hold a struct without fields.
        if survey.members.0.is_empty() {
            return Ok(PathParser::Scalar(ColumnParser::text(path)));
        }
        let object = self.object(&survey.members, Some(path))?;
        Ok(PathParser::Struct(object))
    }
}
