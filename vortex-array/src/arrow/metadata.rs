//! The field metadata that decides what values mean: extension types, and the categories of a Polars Enum.

use std::collections::HashMap;
use std::fmt;

use arrow_schema::{DataType, Field};
use itertools::Itertools;
use serde_json::Value as Json;
use vortex_buffer::{Error, Result, ensure, error};

use super::precedence::Precedence;

/// Where Polars lists the categories of an Enum, now and in its earlier versions. It reads any other value as null.
pub(super) const ENUM_KEYS: [&str; 2] = ["_PL_ENUM_VALUES2", "_PL_ENUM_VALUES"];

/// A dictionary's values have no field in arrow-rs, so the Python module notes their extension type under these keys.
const VALUES_EXTENSION_NAME_KEY: &str = "vtx:dictionary:ARROW:extension:name";
const VALUES_EXTENSION_METADATA_KEY: &str = "vtx:dictionary:ARROW:extension:metadata";

/// The metadata for a field that holds the values of both `known` and `new`.
///
/// It is that of `known`, in which the categories of a Polars Enum have grown by those of `new`, in an order that
/// agrees with both. If `new` is of another type that holds values, the field is no Enum any more. Contradicting
/// orders are an error, and so are extension types of different meanings. Children are not looked at.
///
/// ```
/// use arrow_schema::{DataType, Field};
/// use vortex_array::arrow::merge_field_metadata;
///
/// let sizes = |categories: &str| {
///     Field::new_dictionary("size", DataType::UInt8, DataType::Utf8View, true)
///         .with_metadata([("_PL_ENUM_VALUES2".into(), categories.into())].into())
/// };
/// let merged = merge_field_metadata(&sizes("1;S1;L"), &sizes("1;S1;M1;L"))?;
/// assert_eq!(merged["_PL_ENUM_VALUES2"], "1;S1;M1;L");
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub fn merge_field_metadata(known: &Field, new: &Field) -> Result<HashMap<String, String>> {
    if known.metadata() == new.metadata() || new.data_type().is_null() {
        return Ok(known.metadata().clone());
    }
    if known.data_type().is_null() {
        return Ok(new.metadata().clone());
    }
    let in_field = |error: Error| error.context(format_args!("field {:?}", known.name()));
    ensure!(
        means_the_same(known, new),
        Invalid,
        "field {:?}: {} and {} mean different things",
        known.name(),
        describe_type(known),
        describe_type(new)
    );
    let mut metadata = known.metadata().clone();
    if let Some(known_categories) = enum_categories(known).map_err(in_field)? {
        match enum_categories(new).map_err(in_field)? {
            Some(new_categories) => {
                let merged = merge_orders(&known_categories, &new_categories).map_err(in_field)?;
                set_enum_categories(&mut metadata, merged);
            }
            None => metadata.retain(|key, _| !ENUM_KEYS.contains(&key.as_str())),
        }
    }
    Ok(metadata)
}

fn merge_orders<'a>(known: &[&'a str], new: &[&'a str]) -> Result<Vec<&'a str>> {
    let all: Vec<&str> = known.iter().chain(new).copied().unique().collect();
    let numbers: HashMap<&str, usize> = all.iter().copied().zip(0..).collect();
    let mut precedence = Precedence::default();
    for sequence in [known, new] {
        precedence.add(sequence.iter().map(|name| numbers[name]), all.len())?;
    }
    let order = precedence.order(all.len())?;
    Ok(order.into_iter().map(|number| all[number]).collect())
}

/// The categories of a Polars Enum, as they are listed in its metadata.
pub(super) fn enum_listing(field: &Field) -> Option<&String> {
    ENUM_KEYS.iter().find_map(|&key| field.metadata().get(key))
}

/// The categories, if the field is a Polars Enum. Each is listed as its length in bytes, a `;`, and its text.
pub(super) fn enum_categories(field: &Field) -> Result<Option<Vec<&str>>> {
    fn split_first(listing: &str) -> Option<(&str, &str)> {
        let (length, rest) = listing.split_once(';')?;
        rest.split_at_checked(length.parse().ok()?)
    }
    let Some(mut listing) = enum_listing(field).map(String::as_str) else {
        return Ok(None);
    };
    let mut categories = Vec::new();
    while !listing.is_empty() {
        let (category, rest) = split_first(listing)
            .ok_or_else(|| error!(Invalid, "the categories of a Polars Enum are malformed"))?;
        categories.push(category);
        listing = rest;
    }
    Ok(Some(categories))
}

/// Replaces the categories in the metadata of a Polars Enum.
pub(super) fn set_enum_categories<'a>(
    metadata: &mut HashMap<String, String>,
    categories: impl IntoIterator<Item = &'a str>,
) {
    let listing = categories
        .into_iter()
        .map(|category| format!("{};{category}", category.len()))
        .join("");
    for key in ENUM_KEYS {
        if let Some(listed) = metadata.get_mut(key) {
            listed.clone_from(&listing);
        }
    }
}

/// An Arrow extension type.
#[derive(Clone, Copy)]
pub(super) struct ExtensionType<'a> {
    pub name: &'a str,
    parameters: &'a str,
}

impl<'a> ExtensionType<'a> {
    /// The extension type of the field's values, which may be in a dictionary or in runs.
    pub fn of(field: &'a Field) -> Option<Self> {
        let get = |key| field.metadata().get(key).map(String::as_str);
        if let Some(name) = field.extension_type_name() {
            let parameters = field.extension_type_metadata().unwrap_or_default();
            return Some(Self { name, parameters });
        }
        if let Some(name) = get(VALUES_EXTENSION_NAME_KEY) {
            let parameters = get(VALUES_EXTENSION_METADATA_KEY).unwrap_or_default();
            return Some(Self { name, parameters });
        }
        match field.data_type() {
            DataType::RunEndEncoded(_, values) => Self::of(values),
            _ => None,
        }
    }

    /// Whether it only labels values that mean the same without it, as for JSON text or the bytes of a UUID.
    fn is_only_a_label(self) -> bool {
        matches!(self.parameters, "" | "{}") && self.name != "arrow.bool8"
    }

    /// The parameters as JSON, without those that only spell out a default.
    fn parsed_parameters(self) -> Option<Json> {
        if self.parameters.is_empty() {
            return Some(Json::Object(Default::default()));
        }
        let mut parsed: Json = serde_json::from_str(self.parameters).ok()?;
        if let Some(entries) = parsed.as_object_mut() {
            entries.retain(|key, value| !is_default_parameter(key, value));
        }
        Some(parsed)
    }

    fn means_the_same_as(self, other: Self) -> bool {
        if self.name != other.name {
            return false;
        }
        self.parameters == other.parameters
            || self
                .parsed_parameters()
                .is_some_and(|own| Some(own) == other.parsed_parameters())
    }
}

/// A null says nothing, and neither does a tensor's permutation that moves no axis.
fn is_default_parameter(key: &str, value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Array(axes) if key == "permutation" => {
            (0u64..).zip(axes).all(|(place, axis)| *axis == place)
        }
        _ => false,
    }
}

impl fmt::Display for ExtensionType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.parameters)
    }
}

/// Whether the same stored value would mean the same in both fields, as far as their extension types go.
pub(super) fn means_the_same(left: &Field, right: &Field) -> bool {
    match (ExtensionType::of(left), ExtensionType::of(right)) {
        (None, None) => true,
        (Some(only), None) | (None, Some(only)) => only.is_only_a_label(),
        (Some(left), Some(right)) => left.means_the_same_as(right),
    }
}

/// The field's type, for a message.
pub(super) fn describe_type(field: &Field) -> String {
    match ExtensionType::of(field) {
        Some(extension) => format!("{extension} over {}", field.data_type()),
        None => field.data_type().to_string(),
    }
}
