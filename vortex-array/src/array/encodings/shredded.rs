//! Variants of which some parts are stored as typed columns. Reading puts them together again, in the Parquet Variant
//! encoding. They are never written so.

use foldhash::HashMap;
use vortex_buffer::{Result, ensure, error};

use super::variant_bytes::{self, ObjectField, malformed};
use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::encoding::{Encoding, Frame, Step};
use crate::context::Context;
use crate::dtype::{DType, Field, Kind};
use crate::scalar::Value;
use crate::strings::Strings;

/// The children are the variants without their shredded parts, and those parts.
#[derive(Clone, Debug)]
pub(super) struct Shredded(Members);

const CORE: usize = 0;
const TYPED: usize = 1;

/// A variant is a struct of these two fields.
const METADATA: usize = 0;
const VALUE: usize = 1;

/// What the fields and elements of the shredded parts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Members {
    /// Their typed values.
    Plain,
    /// Groups of `value` and `typed_value`, as in Parquet.
    Groups,
}

impl Shredded {
    pub(super) fn of(core: Array, typed: Array, members: Members) -> Array {
        Array::new(
            Self(members),
            core.dtype().clone(),
            core.len(),
            vec![core, typed],
        )
    }

    /// The whole value of `row`, which is empty if the row is null.
    fn merge_row(
        &self,
        core: &Canonical,
        typed: &Canonical,
        row: usize,
        cx: &mut Context,
    ) -> Result<Vec<u8>> {
        let Value::Items(parts) = core.value(row, cx)? else {
            return Ok(Vec::new());
        };
        let merger = Merger {
            names: variant_bytes::names(bytes_of(&parts[METADATA]).unwrap_or_default())?,
            members: self.0,
        };
        let merged = merger.merge(
            bytes_of(&parts[VALUE]),
            &typed.value(row, cx)?,
            typed.dtype(),
        )?;
        Ok(merged.unwrap_or_else(variant_bytes::null))
    }
}

impl Encoding for Shredded {
    fn id(&self) -> &'static str {
        "vortex.variant"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let cx = &mut *frame.cx;
        let core = frame
            .array
            .child(CORE)
            .execute_rows(frame.rows.clone(), cx)?;
        let typed = frame
            .array
            .child(TYPED)
            .execute_rows(frame.rows.clone(), cx)?;
        let typed = typed.flatten(cx)?;

        let mut offsets = cx.vec(core.len() + 1)?;
        let mut joined = Vec::new();
        offsets.push(0);
        for row in 0..core.len() {
            let value = self.merge_row(&core, &typed, row, &mut cx.sibling())?;
            // The vector may take twice its length as it grows.
            cx.charge(2 * value.len())?;
            joined.extend(value);
            ensure!(
                joined.len() <= Strings::MAX_PACKED_BYTES,
                Limit,
                "variants do not fit 32-bit offsets"
            );
            offsets.push(joined.len() as i32);
        }
        let values = Strings::packed(offsets.into(), joined.into(), false, None, cx)?;
        let binary = DType::new(Kind::Binary, true);
        let values = Canonical::new(binary, core.len(), None, Values::Strings(values))?;

        let (nulls, Values::Struct(fields)) = core.into_parts() else {
            return Err(malformed());
        };
        let fields = vec![fields[METADATA].clone(), values.into()];
        frame.finish(nulls, Values::Struct(fields))
    }
}

fn bytes_of(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Bytes(bytes) => Some(bytes),
        _ => None,
    }
}

/// Puts the value of one row together.
struct Merger<'a> {
    /// The field names in the row's metadata, by id.
    names: Vec<&'a [u8]>,
    members: Members,
}

impl Merger<'_> {
    /// The whole value from the `rest`, which was left unshredded, and the `typed` part, unless both are missing.
    fn merge(&self, rest: Option<&[u8]>, typed: &Value, dtype: &DType) -> Result<Option<Vec<u8>>> {
        match (typed, dtype.kind()) {
            (Value::Null, _) => Ok(rest.map(<[u8]>::to_vec)),
            (Value::Items(parts), Kind::Variant) => Ok(bytes_of(&parts[VALUE]).map(<[u8]>::to_vec)),
            (Value::Items(items), Kind::Struct(fields)) => {
                Ok(Some(self.object(rest, items, fields)?))
            }
            (Value::Items(items), Kind::List(element)) => {
                let mut elements = Vec::with_capacity(items.len());
                for item in items.iter() {
                    elements.push(
                        self.member(item, element)?
                            .unwrap_or_else(variant_bytes::null),
                    );
                }
                Ok(Some(variant_bytes::array(&elements)))
            }
            _ => match variant_bytes::primitive(typed, dtype) {
                Some(bytes) => Ok(Some(bytes)),
                None => Err(error!(Unsupported, "vortex.variant shredded as {dtype}")),
            },
        }
    }

    /// An object of the shredded fields that are present, and those of the `rest`.
    fn object(&self, rest: Option<&[u8]>, items: &[Value], declared: &[Field]) -> Result<Vec<u8>> {
        let ids: HashMap<&[u8], usize> = self.names.iter().copied().zip(0..).collect();
        let mut fields = Vec::new();
        for (item, field) in items.iter().zip(declared) {
            if let Some(value) = self.member(item, &field.dtype)? {
                let id = *ids.get(field.name.as_bytes()).ok_or_else(malformed)?;
                fields.push(ObjectField { id, value });
            }
        }
        if let Some(rest) = rest {
            fields.extend(variant_bytes::fields_of(rest)?);
        }
        // Fields are stored in the order of their names. The sort is stable, so of two the shredded one is kept.
        fields.sort_by_key(|field| self.names.get(field.id));
        fields.dedup_by_key(|field| field.id);
        Ok(variant_bytes::object(fields))
    }

    /// The value of a field or an element, unless it is missing.
    fn member(&self, item: &Value, dtype: &DType) -> Result<Option<Vec<u8>>> {
        let (Members::Groups, Value::Items(parts), Some(fields)) =
            (self.members, item, dtype.fields())
        else {
            return self.merge(None, item, dtype);
        };
        let index_of = |name: &str| fields.iter().position(|field| field.name == name);
        let rest = index_of("value").and_then(|index| bytes_of(&parts[index]));
        match index_of("typed_value") {
            Some(index) => self.merge(rest, &parts[index], &fields[index].dtype),
            None => Ok(rest.map(<[u8]>::to_vec)),
        }
    }
}
