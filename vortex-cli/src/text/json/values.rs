//! Takes JSON apart one level at a time. Numbers stay as they are spelled, so that none is rounded on the way.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::text::blocks::{Block, lines};
use crate::text::excerpt;

/// A JSON value that is not null.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub json: &'a str,
    pub line: usize,
    /// Its position in the array that it will be part of.
    pub slot: usize,
}

impl<'a> Value<'a> {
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
        Ok(match self.is_string() {
            false => self.json.into(),
            true if self.json.bytes().all(|byte| byte != b'\\') => {
                self.json[1..self.json.len() - 1].into()
            }
            true => serde_json::from_str::<String>(self.json)
                .map_err(|error| self.invalid(&error))?
                .into(),
        })
    }

    fn child(&self, json: &'a RawValue, slot: usize) -> Option<Self> {
        (json.get() != "null").then(|| Self {
            json: json.get(),
            line: self.line,
            slot,
        })
    }

    fn invalid(&self, error: &serde_json::Error) -> anyhow::Error {
        // The parser saw only this line, so its line number would mislead.
        let cause = error
            .to_string()
            .replace(" at line 1 column ", " at character ");
        anyhow!(
            "line {}: expected one JSON object a line: {cause}; see --ignore-line",
            self.line
        )
    }
}

/// The lines that are neither blank nor ignored.
pub fn rows<'a>(block: &'a Block, ignored_lines: &[usize]) -> Vec<Value<'a>> {
    let lines = lines(&block.text)
        .map(str::trim_ascii)
        .zip(block.first_line..);
    let lines = lines.filter(|(json, line)| !json.is_empty() && !ignored_lines.contains(line));
    lines
        .enumerate()
        .map(|(slot, (json, line))| Value { json, line, slot })
        .collect()
}

/// The values of each key of `objects`, with the keys in the order in which they first appear.
pub fn members<'a>(objects: &[Value<'a>]) -> Result<IndexMap<Cow<'a, str>, Vec<Value<'a>>>> {
    let mut members = IndexMap::<Cow<str>, Vec<Value>>::new();
    let mut entries = Vec::new();
    for object in objects {
        let mut parser = serde_json::Deserializer::from_str(object.json);
        let parsed = parser
            .deserialize_map(Entries(&mut entries))
            .and_then(|()| parser.end());
        parsed.map_err(|error| object.invalid(&error))?;
        for (position, (key, json)) in entries.drain(..).enumerate() {
            let key = Value {
                json: key.get(),
                ..*object
            }
            .text()?;
            // Objects mostly list their keys in one order, which saves hashing them.
            let values = match members.get_index(position) {
                Some((expected, _)) if *expected == key => &mut members[position],
                _ => members.entry(key.clone()).or_default(),
            };
            let repeated = values.last().is_some_and(|last| last.slot == object.slot);
            ensure!(
                !repeated,
                "line {}: an object has the key {} twice",
                object.line,
                excerpt(&key)
            );
            values.extend(object.child(json, object.slot));
        }
    }
    Ok(members)
}

/// The items of `lists` end to end, and the length of each list.
pub fn items<'a>(lists: &[Value<'a>]) -> Result<(Vec<Value<'a>>, Vec<usize>)> {
    let (mut items, mut lengths, mut slots) = (Vec::new(), Vec::new(), 0);
    for list in lists {
        let parsed: Vec<&RawValue> =
            serde_json::from_str(list.json).map_err(|error| list.invalid(&error))?;
        items.extend(
            parsed
                .iter()
                .zip(slots..)
                .filter_map(|(json, slot)| list.child(json, slot)),
        );
        lengths.push(parsed.len());
        slots += parsed.len();
    }
    Ok((items, lengths))
}

struct Entries<'a, 'json>(&'a mut Vec<(&'json RawValue, &'json RawValue)>);

impl<'json> Visitor<'json> for Entries<'_, 'json> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'json>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(entry) = object.next_entry()? {
            self.0.push(entry);
        }
        Ok(())
    }
}

/// Python writes NaN and Infinity bare, which JSON forbids. This puts them in quotes.
pub fn quote_non_finite(mut block: Block) -> Block {
    if !block.text.contains("NaN") && !block.text.contains("Infinity") {
        return block;
    }
    let mut quoted = String::with_capacity(block.text.len());
    let (mut copied, mut in_string, mut escaped) = (0, false, false);
    for (at, byte) in block.text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'N' | b'I' | b'-' if !in_string && at >= copied => {
                let mut words = ["NaN", "Infinity", "-Infinity"].into_iter();
                if let Some(word) = words.find(|word| block.text[at..].starts_with(word)) {
                    quoted.extend([&block.text[copied..at], "\"", word, "\""]);
                    copied = at + word.len();
                }
            }
            _ => {}
        }
    }
    block.text = quoted + &block.text[copied..];
    block
}
