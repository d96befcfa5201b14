//! Writing down what sets an imported field apart from the usual one for its dtype.

use std::io::Write;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, FieldRef, UnionMode};
use vortex_buffer::Result;

use super::categories::{Categories, is_enum};
use super::dtypes::{usual_child_name, usual_leaf};
use super::hints::{Container, Hint, StoredValues, trimmed};
use super::import::FieldImporter;
use super::metadata::set_enum_categories;
use crate::array::execute::{Executed, Target};
use crate::context::Context;
use crate::registry::Registry;

/// The hint for a field that would usually be named `usual_name`.
pub(super) fn describe(importer: &FieldImporter, usual_name: &str) -> Result<Hint> {
    let field = &importer.field;
    let mut hint = Hint {
        metadata: field.metadata().clone().into_iter().collect(),
        children: describe_children(importer)?,
        ..Hint::default()
    };
    if field.name() != usual_name {
        hint.name = Some(field.name().clone());
    }
    if field.is_nullable() != importer.dtype.is_nullable() {
        hint.nullable = Some(field.is_nullable());
    }
    if let Some(categories) = &importer.categories {
        describe_dictionary(importer, categories, &mut hint)?;
    }
    match field.data_type() {
        DataType::LargeList(_) => hint.set_container(Container::LargeList),
        DataType::ListView(_) => hint.set_container(Container::ListView),
        DataType::LargeListView(_) => hint.set_container(Container::LargeListView),
        DataType::Dictionary(..) if field.dict_is_ordered() == Some(true) => {
            hint.set_container(Container::OrderedDictionary);
        }
        DataType::Dictionary(..) => hint.set_container(Container::Dictionary),
        DataType::RunEndEncoded(ends, _) => {
            hint.set_container(Container::RunEnd);
            hint.leaf = ends.data_type().to_string();
            hint.children.push(Hint {
                name: Some(ends.name().clone()),
                ..Hint::default()
            });
        }
        DataType::Union(members, mode) => {
            hint.set_container(match mode {
                UnionMode::Dense => Container::DenseUnion,
                UnionMode::Sparse => Container::SparseUnion,
            });
            for (child, (id, member)) in hint.children.iter_mut().zip(members.iter()) {
                hint.type_ids.push(id.into());
                child.nullable = Some(member.is_nullable());
            }
        }
        nested if nested.is_nested() => {}
        leaf if usual_leaf(&importer.dtype).as_ref() == Some(leaf) => {}
        leaf => hint.leaf = leaf.to_string(),
    }
    hint.children = trimmed(hint.children);
    Ok(hint)
}

fn describe_children(importer: &FieldImporter) -> Result<Vec<Hint>> {
    let mut hints = Vec::with_capacity(importer.children.len());
    for (index, child) in importer.children.iter().enumerate() {
        let usual_name = match importer.field.data_type() {
            DataType::Dictionary(..) | DataType::RunEndEncoded(..) => "values",
            DataType::Union(..) => "",
            _ => usual_child_name(&importer.dtype, index),
        };
        hints.push(describe(child, usual_name)?);
    }
    Ok(hints)
}

fn describe_dictionary(
    importer: &FieldImporter,
    categories: &Categories,
    hint: &mut Hint,
) -> Result<()> {
    hint.leaf = categories.keys().to_string();
    hint.children[0].nullable = Some(true);
    let Some(dictionary) = categories.dictionary()? else {
        return Ok(());
    };
    hint.dictionary = Some(store_values(&importer.children[0].field, &dictionary)?);
    if is_enum(&importer.field) {
        let names = arrow_cast::cast(&dictionary, &DataType::Utf8View)?;
        let mut metadata = importer.field.metadata().clone();
        set_enum_categories(&mut metadata, names.as_string_view().iter().flatten());
        hint.metadata = metadata.into_iter().collect();
    }
    Ok(())
}

fn store_values(field: &FieldRef, values: &ArrayRef) -> Result<StoredValues> {
    let cx = &mut Context::default();
    let mut array = FieldImporter::new(field, &Registry::empty(), 0)?.import(values, None, cx)?;
    if let Executed::Canonical(flat) = array.execute_until(Target::Flat, cx)? {
        array = flat.into();
    }
    let mut encodings = Vec::new();
    let mut bytes = Vec::new();
    let serialized = array.serialize(cx)?;
    serialized.write(&mut encodings, |piece| Ok(bytes.write_all(piece)?))?;
    Ok(StoredValues {
        len: values.len() as u64,
        encodings: encodings.into_iter().map(String::from).collect(),
        array: bytes.into(),
    })
}
