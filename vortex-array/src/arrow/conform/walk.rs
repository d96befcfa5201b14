//! Going through two types side by side.
//!
//! Each step gets `hidden`, whose nulls mark the rows that lie under a null. Their values are never checked, and may
//! come out as anything, even as nulls in a field that allows none: each container is null in its hidden rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, StructArray, UnionArray, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType, Field, Fields, UnionFields, UnionMode};
use foldhash::HashSet;
use itertools::Itertools;
use vortex_buffer::{Error, Result, error};

use super::lists::{ListParts, element_field};
use super::rows::{cast_all, check_rows, no_conversion};
use super::rule::{Conform, match_fields};
use super::{leaves, text};
use crate::arrow::categories::is_enum;
use crate::arrow::dtypes::{UUID_BYTES, value_fields};
use crate::arrow::metadata::{
    ExtensionType, describe_type, enum_categories, enum_listing, means_the_same,
};
use crate::arrow::repeats::{
    capacity, check_run_ends, decode_runs, dictionary_of, encode_dictionary, encode_runs, keys_of,
    take_rows,
};
use crate::arrow::types::UUID_EXTENSION;
use crate::arrow::types::value_type;

/// The values of `array`, which has the field `from`, with the type of the field `to`. No value changes.
///
/// The fields of structs and the members of unions match by name, at every depth. Numbers, units of time, layouts,
/// dictionaries and runs convert where every value is kept, which is checked where the types don't prove it. An array
/// of only nulls converts to any type. All else is an error that names the field and both types.
///
/// If the fields are equal, this is `array` itself.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::{ArrayRef, Int64Array};
/// use arrow_schema::{DataType, Field};
/// use vortex_array::arrow::{Conform, conform};
///
/// let wide = Field::new("n", DataType::Int64, false);
/// let narrow = Field::new("n", DataType::Int8, false);
/// let numbers: ArrayRef = Arc::new(Int64Array::from(vec![7, 300]));
/// assert!(conform(&numbers.slice(0, 1), &wide, &narrow, Conform::Strict).is_ok());
/// assert!(conform(&numbers, &wide, &narrow, Conform::Strict).is_err());
/// ```
pub fn conform(array: &ArrayRef, from: &Field, to: &Field, rule: Conform) -> Result<ArrayRef> {
    if from == to && array.data_type() == to.data_type() {
        return Ok(array.clone());
    }
    let walk = Walk { rule };
    walk.field(array, from, to, None)
        .map_err(Refusal::into_error)
}

/// An error on its way up through the fields.
struct Refusal {
    cause: Error,
    /// The names of the fields that it has passed, the innermost first.
    path: Vec<String>,
}

impl Refusal {
    fn leave_field(mut self, from: &Field, to: &Field) -> Self {
        if self.path.is_empty() {
            self.cause = self.cause.context(format_args!(
                "cannot convert {} to {}",
                describe_type(from),
                describe_type(to)
            ));
        }
        self.path.push(to.name().clone());
        self
    }

    fn into_error(self) -> Error {
        let path = self.path.iter().rev().join(".");
        self.cause.context(format_args!("field {path:?}"))
    }
}

impl From<Error> for Refusal {
    fn from(cause: Error) -> Self {
        let path = Vec::new();
        Self { cause, path }
    }
}

impl From<ArrowError> for Refusal {
    fn from(cause: ArrowError) -> Self {
        Error::from(cause).into()
    }
}

type Conformed = Result<ArrayRef, Refusal>;

#[derive(Clone, Copy)]
struct Walk {
    rule: Conform,
}

impl Walk {
    fn field(
        self,
        array: &ArrayRef,
        from: &Field,
        to: &Field,
        hidden: Option<&NullBuffer>,
    ) -> Conformed {
        let conformed = check_nullability(array, to, hidden)
            .map_err(Refusal::from)
            .and_then(|()| self.meaning(array, from, to, hidden));
        conformed.map_err(|refusal| refusal.leave_field(from, to))
    }

    /// Converts with regard to what the metadata of the fields says of their values.
    fn meaning(
        self,
        array: &ArrayRef,
        from: &Field,
        to: &Field,
        hidden: Option<&NullBuffer>,
    ) -> Conformed {
        if !means_the_same(from, to) {
            let cause = error!(Invalid, "the same value means different things in them");
            return only_nulls_or(cause.into(), array, to.data_type(), hidden);
        }
        let respelled = self.respell_uuids(array, from, to, hidden)?;
        let conformed = self.values(respelled.as_ref().unwrap_or(array), to.data_type(), hidden)?;
        if is_enum(to) && enum_listing(from) != enum_listing(to) {
            check_categories(&conformed, to, hidden)?;
        }
        Ok(conformed)
    }

    /// UUIDs as text, or text as UUIDs, if that is what the fields call for. Other bytes are text as they are.
    fn respell_uuids(
        self,
        array: &ArrayRef,
        from: &Field,
        to: &Field,
        hidden: Option<&NullBuffer>,
    ) -> Result<Option<ArrayRef>, Refusal> {
        let is_uuid =
            |field| ExtensionType::of(field).is_some_and(|own| own.name == UUID_EXTENSION);
        let is_text = |field: &Field| value_type(field.data_type()).is_string();
        if self.rule == Conform::Lenient && is_uuid(from) && is_text(to) {
            let uuids =
                self.values(array, &DataType::FixedSizeBinary(UUID_BYTES as i32), hidden)?;
            return Ok(Some(text::format_uuids(uuids.as_fixed_size_binary())));
        }
        if self.rule == Conform::Lenient && is_text(from) && is_uuid(to) {
            let text = masked(&self.values(array, &DataType::LargeUtf8, hidden)?, hidden)?;
            return Ok(Some(text::parse_uuids(text.as_string())?));
        }
        Ok(None)
    }

    fn values(self, array: &ArrayRef, to: &DataType, hidden: Option<&NullBuffer>) -> Conformed {
        if array.data_type() == to {
            return Ok(array.clone());
        }
        // Nulls are the last resort, since a dictionary has values to keep even if no row uses them.
        self.convert(array, to, hidden)
            .or_else(|refusal| only_nulls_or(refusal, array, to, hidden))
    }

    fn convert(self, array: &ArrayRef, to: &DataType, hidden: Option<&NullBuffer>) -> Conformed {
        use DataType::*;
        match (array.data_type(), to) {
            (Null, _) => Ok(nulls_of(to, array.len())?),
            (RunEndEncoded(..), _) => self.values(&decode_runs(array)?, to, hidden),
            (_, RunEndEncoded(ends, values)) => {
                let plain = self.values(array, values.data_type(), hidden)?;
                Ok(encode_runs(&plain, ends, values)?)
            }
            (Dictionary(..), Dictionary(keys, values)) => self
                .whole_dictionary(array, keys, values)
                .or_else(|_| self.used_dictionary(array, keys, values, hidden)),
            (Dictionary(..), _) => self.values(&decode_dictionary(array)?, to, hidden),
            (_, Dictionary(keys, values)) => {
                let plain = self.values(array, values, hidden)?;
                Ok(encode_dictionary(&masked(&plain, hidden)?, keys)?)
            }
            (Struct(_), Struct(fields)) => self.structs(array.as_struct(), fields, hidden),
            (Union(..), Union(members, mode)) => {
                self.union(array.as_union(), members, *mode, hidden)
            }
            _ if element_field(to).is_some() => self.lists(array, to, hidden),
            _ => Ok(leaves::convert(&masked(array, hidden)?, to, self.rule)?),
        }
    }

    /// A dictionary with all of its values, used or not.
    fn whole_dictionary(self, array: &ArrayRef, keys: &DataType, values: &DataType) -> Conformed {
        let dictionary = array.as_any_dictionary();
        if dictionary.values().len() > capacity(keys) {
            return Err(no_conversion().into());
        }
        let values = self.values(dictionary.values(), values, None)?;
        Ok(dictionary_of(&cast_all(dictionary.keys(), keys)?, &values)?)
    }

    /// A dictionary with only the values that its rows use, in the same order.
    fn used_dictionary(
        self,
        array: &ArrayRef,
        keys: &DataType,
        values: &DataType,
        hidden: Option<&NullBuffer>,
    ) -> Conformed {
        let dictionary = array.as_any_dictionary();
        if dictionary.values().is_empty() {
            return Err(no_conversion().into());
        }
        let nulls = NullBuffer::union(hidden, array.nulls());
        let old_codes = dictionary.normalized_keys();
        let used: Vec<usize> = (0..array.len())
            .filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
            .map(|row| old_codes[row])
            .sorted_unstable()
            .dedup()
            .collect();
        let new_code = |old: &usize| used.binary_search(old).unwrap_or(0);
        let codes = old_codes.iter().map(new_code).collect();
        let keys = keys_of(codes, nulls, keys, used.len())?;
        let values = self.values(&take_rows(dictionary.values(), used)?, values, None)?;
        Ok(dictionary_of(&keys, &values)?)
    }

    fn structs(self, structs: &StructArray, to: &Fields, hidden: Option<&NullBuffer>) -> Conformed {
        let indices = match_fields(structs.fields(), to, self.rule)?;
        self.struct_from(structs, &indices, to, hidden)
    }

    /// The struct whose fields are those of `structs` at `indices`, or null where there is no index.
    fn struct_from(
        self,
        structs: &StructArray,
        indices: &[Option<usize>],
        to: &Fields,
        hidden: Option<&NullBuffer>,
    ) -> Conformed {
        let len = structs.len();
        let nulls = NullBuffer::union(hidden, structs.nulls());
        let mut columns = Vec::with_capacity(to.len());
        for (field, index) in to.iter().zip(indices) {
            columns.push(match *index {
                Some(index) => {
                    let from = &structs.fields()[index];
                    self.field(structs.column(index), from, field, nulls.as_ref())?
                }
                None => {
                    let missing = Field::new(field.name(), DataType::Null, true);
                    let column = new_null_array(&DataType::Null, len);
                    self.field(&column, &missing, field, nulls.as_ref())?
                }
            });
        }
        let structs = StructArray::try_new_with_length(to.clone(), columns, nulls, len)?;
        Ok(Arc::new(structs))
    }

    fn lists(self, array: &ArrayRef, to: &DataType, hidden: Option<&NullBuffer>) -> Conformed {
        let from = array.data_type();
        let (Some(from_element), Some(to_element)) = (element_field(from), element_field(to))
        else {
            return Err(no_conversion().into());
        };
        if matches!(to, DataType::Map(_, true)) && !matches!(from, DataType::Map(_, true)) {
            return Err(error!(Invalid, "the keys are not known to be sorted").into());
        }
        let mut parts = ListParts::of(array, NullBuffer::union(hidden, array.nulls()))?;
        let (elements, fillers) = parts.lay_out(to)?;
        let elements = match (from, to, to_element.data_type()) {
            // A map's key and value are known by their places, whatever they are called.
            (DataType::Map(..), DataType::Map(..), DataType::Struct(entry)) => {
                self.struct_from(elements.as_struct(), &[Some(0), Some(1)], entry, None)?
            }
            _ => self.field(&elements, from_element, to_element, fillers.as_ref())?,
        };
        Ok(parts.assemble(to, elements)?)
    }

    fn union(
        self,
        union: &UnionArray,
        to: &UnionFields,
        mode: UnionMode,
        hidden: Option<&NullBuffer>,
    ) -> Conformed {
        let len = union.len();
        let from_members = value_fields(union.data_type());
        let to_members: Vec<_> = to.iter().map(|(_, member)| member.clone()).collect();
        let indices = match_fields(&from_members, &to_members, self.rule)?;
        let from_ids: Vec<i8> = union.fields().iter().map(|(id, _)| id).collect();
        let is_visible = |row: usize| hidden.is_none_or(|hidden| hidden.is_valid(row));

        let mut type_ids = vec![None; len];
        let mut offsets = vec![0; len];
        let mut children = Vec::with_capacity(to.len());
        for ((id, member), index) in to.iter().zip(indices) {
            let is_own = |row: usize| index.is_some_and(|at| union.type_id(row) == from_ids[at]);
            let own_rows: Vec<usize> = (0..len).filter(|&row| is_own(row)).collect();
            for (offset, &row) in own_rows.iter().enumerate() {
                type_ids[row] = Some(id);
                offsets[row] = offset as i32;
            }
            // A dense member has only its own rows. A sparse one has all, and the others' rows are as good as hidden.
            let first_own_row = own_rows.first().copied();
            let rows = match mode {
                UnionMode::Dense => own_rows,
                UnionMode::Sparse => (0..len).collect(),
            };
            let (Some(index), Some(first_own_row)) = (index, first_own_row) else {
                children.push(nulls_of(member.data_type(), rows.len())?);
                continue;
            };
            let places = rows
                .iter()
                .map(|&row| union.value_offset(if is_own(row) { row } else { first_own_row }));
            let values = take_rows(union.child(from_ids[index]), places)?;
            let hidden: NullBuffer = rows
                .iter()
                .map(|&row| is_own(row) && is_visible(row))
                .collect();
            children.push(self.field(&values, &from_members[index], member, Some(&hidden))?);
        }
        let type_ids: Option<Vec<i8>> = type_ids.into_iter().collect();
        let type_ids = type_ids.ok_or_else(|| error!(Invalid, "a row's member is missing"))?;
        let offsets = (mode == UnionMode::Dense).then(|| offsets.into());
        let union = UnionArray::try_new(to.clone(), type_ids.into(), offsets, children)?;
        Ok(Arc::new(union))
    }
}

/// The number of rows that are null, hidden or both.
fn count_absent(array: &ArrayRef, hidden: Option<&NullBuffer>) -> usize {
    let absent = NullBuffer::union(hidden, array.logical_nulls().as_ref());
    absent.map_or(0, |absent| absent.null_count())
}

fn check_nullability(array: &ArrayRef, to: &Field, hidden: Option<&NullBuffer>) -> Result<()> {
    // The nulls of a union are those of its members, which have fields of their own.
    let is_union = matches!(value_type(to.data_type()), DataType::Union(..));
    if to.is_nullable() || !array.is_nullable() || is_union {
        return Ok(());
    }
    if count_absent(array, hidden) > hidden.map_or(0, NullBuffer::null_count) {
        return Err(error!(Invalid, "it is not nullable, but has nulls"));
    }
    Ok(())
}

/// Checks that the Polars Enum `field` lists the value of each row.
fn check_categories(array: &ArrayRef, field: &Field, hidden: Option<&NullBuffer>) -> Result<()> {
    let categories: HashSet<&str> = enum_categories(field)?.into_iter().flatten().collect();
    let dictionary = arrow_cast::cast(array.as_any_dictionary().values(), &DataType::Utf8View)?;
    let mut names = dictionary.as_string_view().iter().flatten();
    if names.all(|name| categories.contains(name)) {
        return Ok(());
    }
    let rows = masked(&arrow_cast::cast(array, &DataType::Utf8View)?, hidden)?;
    let names = rows.as_string_view();
    check_rows(names, |row| categories.contains(names.value(row)))
        .map_err(|error| error.context("the Enum lacks a category"))
}

/// Nulls of the type `to` if `array` has no value that counts, and otherwise the refusal.
fn only_nulls_or(
    refusal: Refusal,
    array: &ArrayRef,
    to: &DataType,
    hidden: Option<&NullBuffer>,
) -> Conformed {
    if count_absent(array, hidden) < array.len() {
        return Err(refusal);
    }
    Ok(nulls_of(to, array.len())?)
}

fn nulls_of(data_type: &DataType, len: usize) -> Result<ArrayRef> {
    check_holds_nulls(data_type, len)?;
    Ok(new_null_array(data_type, len))
}

/// Refuses the types for which Arrow panics when it is asked for `len` nulls.
fn check_holds_nulls(data_type: &DataType, len: usize) -> Result<()> {
    let child_len = match data_type {
        DataType::RunEndEncoded(ends, _) => {
            check_run_ends(ends.data_type(), len)?;
            len.min(1)
        }
        DataType::Union(members, _) if members.is_empty() => return Err(no_conversion()),
        DataType::Struct(_) | DataType::Union(..) => len,
        DataType::FixedSizeList(_, size) => len.saturating_mul(*size as usize),
        _ => 0,
    };
    for child in value_fields(data_type) {
        check_holds_nulls(child.data_type(), child_len)?;
    }
    Ok(())
}

/// The array with its hidden rows null too, if its type has nulls of its own.
fn masked(array: &ArrayRef, hidden: Option<&NullBuffer>) -> Result<ArrayRef> {
    use DataType::*;
    match hidden {
        Some(hidden) if !matches!(array.data_type(), Null | Union(..) | RunEndEncoded(..)) => {
            let is_hidden = BooleanArray::new(!hidden.inner(), None);
            Ok(arrow_select::nullif::nullif(array, &is_hidden)?)
        }
        _ => Ok(array.clone()),
    }
}

/// The values of a dictionary array, row by row.
fn decode_dictionary(array: &ArrayRef) -> Result<ArrayRef> {
    let dictionary = array.as_any_dictionary();
    if array.null_count() == array.len() {
        return nulls_of(dictionary.values().data_type(), array.len());
    }
    // Arrow's `take` ignores a null index into runs.
    let mut values = dictionary.values().clone();
    while matches!(values.data_type(), DataType::RunEndEncoded(..)) {
        values = decode_runs(&values)?;
    }
    let rows = arrow_select::take::take(&values, dictionary.keys(), None)?;
    // That leaves the runs in a member of a union.
    if matches!(values.data_type(), DataType::Union(..))
        && rows.logical_null_count() != array.logical_null_count()
    {
        return Err(error!(Invalid, "the union cannot hold a null key"));
    }
    Ok(rows)
}
