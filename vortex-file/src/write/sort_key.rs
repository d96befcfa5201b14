//! Naming the columns that rows are sorted by.

use arrow_schema::Schema;
use vortex_array::{Result, error};

/// A column to sort by, and a direction. Nulls come last in both directions.
///
/// ```
/// use vortex_file::SortKey;
/// use vortex_file::arrow_schema::{DataType, Field, Schema};
///
/// let text = |name| Field::new(name, DataType::Utf8, true);
/// let schema = Schema::new(vec![text("item"), text("item desc")]);
/// assert_eq!(SortKey::descending("item").column_in(&schema)?, 0);
/// assert_eq!(SortKey::from("item ASC").column_in(&schema)?, 0);
/// // Text that is just the name of a column means that column.
/// assert_eq!(SortKey::from("item desc").column_in(&schema)?, 1);
/// # Ok::<(), vortex_file::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SortKey {
    text: String,
    /// Without one, the text may end in a direction.
    direction: Option<Direction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Ascending,
    Descending,
}

/// A key whose column has been found.
#[derive(Clone, Copy, Debug)]
pub(super) struct BoundKey {
    pub column: usize,
    pub direction: Direction,
}

impl SortKey {
    /// The column of just this name, from its least value to its greatest.
    pub fn ascending(column: impl Into<String>) -> Self {
        Self {
            text: column.into(),
            direction: Some(Direction::Ascending),
        }
    }

    /// The column of just this name, from its greatest value to its least.
    pub fn descending(column: impl Into<String>) -> Self {
        Self {
            text: column.into(),
            direction: Some(Direction::Descending),
        }
    }

    /// The position of its column.
    pub fn column_in(&self, schema: &Schema) -> Result<usize> {
        Ok(self.bind(schema)?.column)
    }

    pub(super) fn bind(&self, schema: &Schema) -> Result<BoundKey> {
        let (name, direction) = match self.direction {
            Some(direction) => (&*self.text, direction),
            None if schema.fields().find(&self.text).is_some() => {
                (&*self.text, Direction::Ascending)
            }
            None => split_direction(self.text.trim()),
        };
        match schema.fields().find(name) {
            Some((column, _)) => Ok(BoundKey { column, direction }),
            None => Err(error!(Invalid, "there is no column {name:?} to sort by")),
        }
    }
}

fn split_direction(text: &str) -> (&str, Direction) {
    match text.rsplit_once(char::is_whitespace) {
        Some((name, word)) if word.eq_ignore_ascii_case("desc") => {
            (name.trim_end(), Direction::Descending)
        }
        Some((name, word)) if word.eq_ignore_ascii_case("asc") => {
            (name.trim_end(), Direction::Ascending)
        }
        _ => (text, Direction::Ascending),
    }
}

impl From<String> for SortKey {
    /// A column's name, which `asc` or `desc` may follow.
    fn from(text: String) -> Self {
        Self {
            text,
            direction: None,
        }
    }
}

impl From<&str> for SortKey {
    /// A column's name, which `asc` or `desc` may follow.
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}
