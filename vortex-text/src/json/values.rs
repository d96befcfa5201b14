//! Takes JSON apart one level at a time. Numbers stay as they are spelled, so that none is rounded on the way.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::blocks::{Block, lines};
use crate::error::{Error, Result, ensure, excerpt, invalid};

/// A JSON value that is not null.
#[derive(Clone, Copy)]
pub struct JsonValue<'a> {
    pub json: &'a str,
    pub line: usize,
    /// Its position in the array that it will be part of.
    pub slot: usize,
}

impl<'a> JsonValue<'a> {
    pub fn is_object(&self) -> bool {
        self.json.starts_with('{')
    }

    pub fn is_list(&self) -> bool {
        self.json.starts_with('[')
    }

    pub fn is_string(&self) -> bool {
        self.json.starts_with('"')
    }

    /// A string's content, or the JSON text of anything else.
    #[inline]
    pub fn text(&self) -> Result<Cow<'a, str>> {
        if !self.is_string() {
            return Ok(self.json.into());
        }
        let has_escapes = self.json.bytes().any(|byte| byte == b'\\');
        if !has_escapes {
            return Ok(self.json[1..self.json.len() - 1].into());
        }
        match serde_json::from_str::<String>(self.json) {
            Ok(unescaped) => Ok(unescaped.into()),
            Err(error) => Err(self.invalid(&error)),
        }
    }

    /// A member or an item of this value. `None` for a null.
    fn child(&self, json: &'a RawValue, slot: usize) -> Option<Self> {
        if json.get() == "null" {
            return None;
        }
        Some(Self {
            json: json.get(),
            line: self.line,
            slot,
        })
    }

    fn invalid(&self, error: &serde_json::Error) -> Error {
        // The parser saw only this line, so its line number would mislead.
        let cause = error
            .to_string()
            .replace(" at line 1 column ", " at character ");
        invalid!(
            "line {}: expected one JSON object a line: {cause}; see --ignore-line",
            self.line
        )
    }
}

/// The lines that are neither blank nor ignored.
pub fn rows<'a>(block: &'a Block, ignored_lines: &[usize]) -> Vec<JsonValue<'a>> {
    let mut rows = Vec::new();
    for (text, line) in lines(block.text).zip(block.first_line..) {
        let json = text.trim_ascii();
        if !json.is_empty() && !ignored_lines.contains(&line) {
            let slot = rows.len();
            rows.push(JsonValue { json, line, slot });
        }
    }
    rows
}

/// The values of each key of `objects`, with the keys in the order in which they first appear.
pub fn members<'a>(
    objects: &[JsonValue<'a>],
) -> Result<IndexMap<Cow<'a, str>, Vec<JsonValue<'a>>>> {
    let mut members = IndexMap::<Cow<str>, Vec<JsonValue>>::new();
    let mut entries = Vec::new();
    for object in objects {
        read_entries(object.json, &mut entries).map_err(|error| object.invalid(&error))?;
        for (position, entry) in entries.drain(..).enumerate() {
            let quoted_key = JsonValue {
                json: entry.key.get(),
                ..*object
            };
            let key = quoted_key.text()?;
            // Objects mostly list their keys in one order, which saves hashing them.
            let values = match members.get_index(position) {
                Some((expected, _)) if *expected == key => &mut members[position],
                _ => members.entry(key.clone()).or_default(),
            };
            let is_repeated = values.last().is_some_and(|last| last.slot == object.slot);
            ensure!(
                !is_repeated,
                "line {}: an object has the key {} twice",
                object.line,
                excerpt(&key)
            );
            if let Some(value) = object.child(entry.value, object.slot) {
                values.push(value);
            }
        }
    }
    Ok(members)
}

/// The items of some lists, end to end.
pub struct Items<'a> {
    /// Those that are not null.
    pub values: Vec<JsonValue<'a>>,
    /// The length of each list, nulls included.
    pub lengths: Vec<usize>,
}

pub fn items<'a>(lists: &[JsonValue<'a>]) -> Result<Items<'a>> {
    let mut values = Vec::new();
    let mut lengths = Vec::new();
    let mut slot = 0;
    for list in lists {
        let parsed: Vec<&RawValue> =
            serde_json::from_str(list.json).map_err(|error| list.invalid(&error))?;
        lengths.push(parsed.len());
        for json in parsed {
            if let Some(item) = list.child(json, slot) {
                values.push(item);
            }
            slot += 1;
        }
    }
    Ok(Items { values, lengths })
}

/// One key and value of an object, as they are spelled.
struct RawEntry<'json> {
    key: &'json RawValue,
    value: &'json RawValue,
}

/// Appends the entries of `object`. The caller's vector serves every object, which saves allocations.
fn read_entries<'json>(
    object: &'json str,
    entries: &mut Vec<RawEntry<'json>>,
) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_str(object);
    parser.deserialize_map(EntryCollector(entries))?;
    parser.end()
}

struct EntryCollector<'a, 'json>(&'a mut Vec<RawEntry<'json>>);

impl<'json> Visitor<'json> for EntryCollector<'_, 'json> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'json>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((key, value)) = object.next_entry()? {
            self.0.push(RawEntry { key, value });
        }
        Ok(())
    }
}

/// Python writes NaN and Infinity bare, which JSON forbids. This puts them in quotes.
pub fn quote_non_finite(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    // Follow the strings, so as to leave them alone. At each word outside them, copy up to it and then quote it.
    let mut quoted = String::with_capacity(text.len());
    let mut copied = 0;
    let mut in_string = false;
    let mut escaped = false;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'N' | b'I' | b'-' if !in_string && at >= copied => {
                let mut words = ["NaN", "Infinity", "-Infinity"].into_iter();
                if let Some(word) = words.find(|word| text[at..].starts_with(word)) {
                    quoted.extend([&text[copied..at], "\"", word, "\""]);
                    copied = at + word.len();
                }
            }
            _ => {}
        }
    }
    (quoted + &text[copied..]).into()
}
