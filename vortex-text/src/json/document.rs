//! Finds the table in a `.json` file that is one object: under one of its keys, or laid out as pandas does.

use std::collections::HashSet;

use super::cursor::{Cursor, repeated_key};
use super::paths::member_path;
use crate::error::{Error, Result, excerpt, invalid};

/// How many objects may be around an array of rows.
const DEEPEST_WRAPPER: usize = 4;
/// As `--json-key`: each key holds a row.
pub const EVERY_KEY: &str = "*";
/// The keys under which web services and libraries put their rows.
const ROW_KEYS: [&str; 11] = [
    "data", "docs", "features", "hits", "records", "response", "result", "results", "rows",
    "value", "values",
];
/// The first words of keys that describe a table, and are no part of it.
const DETAIL_WORDS: [&str; 24] = [
    "api",
    "count",
    "cursor",
    "error",
    "errors",
    "exported",
    "generated",
    "has",
    "incomplete",
    "kind",
    "limit",
    "links",
    "meta",
    "metadata",
    "next",
    "offset",
    "ok",
    "page",
    "pagination",
    "previous",
    "status",
    "success",
    "total",
    "version",
];

/// The members of an object, one level deep.
#[derive(Default)]
pub struct Outline<'a> {
    pub members: Vec<Entry<'a>>,
}

/// A member of an object.
#[derive(Clone)]
pub struct Entry<'a> {
    pub key: String,
    /// At the start of its value.
    pub value: Cursor<'a>,
    pub is_complete: bool,
}

impl<'a> Entry<'a> {
    /// Takes a member, and adds it to `entries` even if its value then turns out to be broken or cut short.
    pub fn read(cursor: &mut Cursor<'a>, entries: &mut Vec<Self>) -> Result<()> {
        let key = cursor.key()?.to_owned();
        cursor.peek();
        let value = cursor.bookmark();
        let skipped = cursor.skip_value();
        entries.push(Self {
            key,
            value,
            is_complete: skipped.is_ok(),
        });
        skipped
    }

    fn is_object(&self) -> bool {
        self.value.rest().starts_with(b"{")
    }

    fn is_list(&self) -> bool {
        self.value.rest().starts_with(b"[")
    }

    /// Whether it is an array that starts with an object or with another array.
    pub fn holds_rows(&self) -> bool {
        let mut cursor = self.value.bookmark();
        self.is_list() && cursor.enter(b']') && matches!(cursor.peek(), Some(b'{' | b'['))
    }

    fn is_empty_list(&self) -> bool {
        self.is_list() && !self.value.bookmark().enter(b']')
    }

    /// The members of its value, as far as the text goes.
    fn outline(&self) -> Outline<'a> {
        let mut outline = Outline::default();
        if self.is_object() {
            // Whatever is wrong with it was found when the entry was read.
            let _ = outline.read(&mut self.value.bookmark());
        }
        outline
    }

    fn list_length(&self) -> Option<usize> {
        if !self.is_list() {
            return None;
        }
        let mut cursor = self.value.bookmark();
        let mut length = 0;
        let mut has_item = cursor.enter(b']');
        while has_item {
            cursor.skip_value().ok()?;
            length += 1;
            has_item = cursor.next_item(b']').ok()?;
        }
        Some(length)
    }

    fn is_detail(&self) -> bool {
        let key = self.key.trim_start_matches(['_', '@']);
        let first_word = key
            .split(|letter: char| !letter.is_ascii_lowercase())
            .next();
        first_word.is_some_and(|word| DETAIL_WORDS.contains(&word))
    }
}

/// An array that may hold the rows.
pub struct RowArray<'a> {
    pub path: String,
    pub entry: Entry<'a>,
    /// How many objects are around it.
    pub depth: usize,
    /// The names of the cells, as pandas' orient "split" gives them.
    pub names: Option<Vec<String>>,
    /// The paths of the members beside it.
    pub left_out: Vec<String>,
    /// Whether the objects around it are plainly a wrapper, and not a row that has a list.
    is_wrapped: bool,
}

/// A table that is laid out otherwise than row after row, and so is read as one block.
pub enum Orient {
    /// `{"a": [1, 2]}`
    Lists,
    /// `{"a": {"0": 1, "1": 2}}`
    Columns(Labels),
    /// `{"0": {"a": 1}, "1": {"a": 2}}`
    Index(Labels),
}

/// The name of the column for the rows' labels. `None` if they only count the rows.
pub type Labels = Option<&'static str>;

impl<'a> Outline<'a> {
    /// Adds the members of the object that starts at `cursor`, up to any error.
    pub fn read(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let mut has_member = cursor.enter(b'}');
        while has_member {
            Entry::read(cursor, &mut self.members)?;
            has_member = cursor.next_item(b'}')?;
        }
        Ok(())
    }

    fn keys(&self) -> impl Iterator<Item = &str> + Clone {
        self.members.iter().map(|member| member.key.as_str())
    }

    fn has_numbers_for_keys(&self) -> bool {
        !self.members.is_empty() && self.keys().all(|key| key.parse::<i64>().is_ok())
    }

    /// The strings under the key "columns".
    fn column_names(&self) -> Option<Vec<String>> {
        let columns = self.members.iter().find(|member| member.key == "columns")?;
        strings(&mut columns.value.bookmark())
    }

    /// The array under the `path` that the user gave.
    pub fn array_at(&self, path: &str) -> Option<RowArray<'a>> {
        for member in &self.members {
            if member.key == path && member.is_list() {
                return Some(self.row_array(member));
            }
            if let Some(rest) = path.strip_prefix(&member.key)
                && let Some(inner_path) = rest.strip_prefix('.')
                && let Some(array) = member.outline().array_at(inner_path)
            {
                return Some(self.around(member, array));
            }
        }
        None
    }

    /// The outermost arrays that may hold the rows.
    pub fn row_arrays(&self) -> Vec<RowArray<'a>> {
        let mut arrays = self.arrays_within(DEEPEST_WRAPPER, Entry::holds_rows);
        if arrays.is_empty() {
            // The last page of results may be empty, and must not become a row.
            let is_empty_page = |entry: &Entry| entry.is_empty_list() && !entry.is_detail();
            arrays = self.arrays_within(DEEPEST_WRAPPER, is_empty_page);
            arrays.retain(|array| array.is_wrapped);
        }
        arrays
    }

    fn arrays_within(&self, levels: usize, is_wanted: fn(&Entry<'a>) -> bool) -> Vec<RowArray<'a>> {
        /// A message names no more, and each takes time for every member.
        const ENOUGH: usize = 2;
        let mut arrays = Vec::new();
        for member in &self.members {
            if is_wanted(member) && arrays.len() < ENOUGH {
                arrays.push(self.row_array(member));
            }
        }
        if !arrays.is_empty() || levels == 1 {
            return arrays;
        }
        for member in &self.members {
            for array in member.outline().arrays_within(levels - 1, is_wanted) {
                arrays.push(self.around(member, array));
            }
            if arrays.len() >= ENOUGH {
                break;
            }
        }
        arrays
    }

    fn row_array(&self, member: &Entry<'a>) -> RowArray<'a> {
        let names = self.column_names();
        let mut left_out = self.keys_beside(member);
        if names.is_some() {
            left_out.retain(|key| key != "columns");
        }
        RowArray {
            path: member.key.clone(),
            entry: member.clone(),
            depth: 1,
            names,
            left_out,
            is_wrapped: self.wraps(member),
        }
    }

    /// An `array` within `member`, as it is seen from this object.
    fn around(&self, member: &Entry, array: RowArray<'a>) -> RowArray<'a> {
        let parent = Some(member.key.as_str());
        let mut left_out = self.keys_beside(member);
        left_out.extend(array.left_out.iter().map(|path| member_path(parent, path)));
        RowArray {
            path: member_path(parent, &array.path),
            depth: array.depth + 1,
            left_out,
            is_wrapped: array.is_wrapped && self.wraps(member),
            ..array
        }
    }

    fn keys_beside(&self, member: &Entry) -> Vec<String> {
        let others = self.keys().filter(|&key| key != member.key);
        others.map(String::from).collect()
    }

    fn wraps(&self, member: &Entry) -> bool {
        let mut others = self.members.iter().filter(|other| other.key != member.key);
        ROW_KEYS.contains(&member.key.as_str()) || others.all(Entry::is_detail)
    }

    /// Whether the members so far could each be a column.
    pub fn may_be_lists(&self) -> bool {
        self.members.iter().all(Entry::is_list)
            && !self.members.iter().all(Entry::holds_rows)
            && self.column_names().is_none()
    }

    /// How the whole object lays out a table, if it does. Fails if that is unclear.
    pub fn orient(&self) -> Result<Option<Orient>> {
        let Some(first) = self.members.first() else {
            return Ok(None);
        };
        if self.members.len() == 1 && first.is_empty_list() {
            return Ok(None);
        }
        if self.may_be_lists() {
            let length = first.list_length();
            let are_even = self.members.iter().all(|list| list.list_length() == length);
            return Ok(are_even.then_some(Orient::Lists));
        }
        if !self.members.iter().all(Entry::is_object) {
            return Ok(None);
        }
        let inner = first.outline();
        let are_alike = |member: &Entry| member.outline().keys().eq(inner.keys());
        match (self.has_numbers_for_keys(), inner.has_numbers_for_keys()) {
            (true, false) => Ok(Some(self.keyed_rows()?)),
            _ if !self.members.iter().all(are_alike) => Ok(None),
            (false, true) => Ok(Some(Orient::Columns(labels(inner.keys(), self)))),
            (false, false) if self.members.len() == 1 || inner.members.is_empty() => Ok(None),
            _ => Err(invalid!(
                "keys such as {} may each hold a row or a column; use --json-key '{EVERY_KEY}' for rows, \
                 or --from jsonl for one row, or save the table as an array of objects",
                excerpt(&first.key)
            )),
        }
    }

    /// Each member as a row.
    pub fn keyed_rows(&self) -> Result<Orient> {
        let mut seen = HashSet::new();
        if let Some(repeated) = self.members.iter().find(|row| !seen.insert(&row.key)) {
            return Err(repeated_key(&repeated.key, repeated.value.line()));
        }
        let columns = self.members.first().map(Entry::outline).unwrap_or_default();
        Ok(Orient::Index(labels(self.keys(), &columns)))
    }
}

/// The names are those that pandas gives an index when it makes a column of it.
fn labels<'k>(labels: impl Iterator<Item = &'k str>, columns: &Outline) -> Labels {
    let mut numbered = labels.enumerate();
    if numbered.all(|(row, label)| label == itoa::Buffer::new().format(row)) {
        None
    } else if columns.keys().any(|key| key == "index") {
        Some("level_0")
    } else {
        Some("index")
    }
}

/// The one of `arrays` that holds the rows. Fails if the object may as well be one row, or holds several tables.
pub fn choose(mut arrays: Vec<RowArray>) -> Result<Option<RowArray>> {
    match arrays.as_slice() {
        [] => Ok(None),
        [array] if array.is_wrapped => Ok(arrays.pop()),
        [array] => Err(invalid!(
            "the object may be one row, or hold the rows under {:?}; use --from jsonl or --json-key {}",
            array.path,
            array.path
        )),
        [one, other, ..] => Err(several_tables(&one.path, &other.path)),
    }
}

pub fn several_tables(one: &str, other: &str) -> Error {
    invalid!(
        "both {one:?} and {other:?} may hold the rows; choose with --json-key, or use --from jsonl for one row"
    )
}

/// Takes an array of nothing but strings.
pub fn strings(cursor: &mut Cursor) -> Option<Vec<String>> {
    if cursor.peek() != Some(b'[') {
        return None;
    }
    let mut strings = Vec::new();
    let mut has_item = cursor.enter(b']');
    while has_item {
        if cursor.peek() != Some(b'"') {
            return None;
        }
        strings.push(cursor.string().ok()?.to_owned());
        has_item = cursor.next_item(b']').ok()?;
    }
    Some(strings)
}
