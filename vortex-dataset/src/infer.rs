//! One schema for all the files, from their footers and their folders.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use foldhash::{HashMap, HashSet};
use vortex_array::{Error, Registry, Result, Value, ensure, error};
use vortex_file::File;

use crate::data_file::DataFile;
use crate::merge::merge_fields;
use crate::origins::{conversion, is_all_null, is_untyped};
use crate::table_schema::TableSchema;
use crate::{pandas, partitions};

/// A double holds every integer up to this one.
const MOST_EXACT_INTEGER: u128 = 1 << f64::MANTISSA_DIGITS;

/// What [`merge_schemas`] needs to know of a file of any format.
#[derive(Clone, Debug)]
pub struct FileSummary {
    /// Its columns.
    pub schema: SchemaRef,
    /// How many rows it has, if that is known.
    pub rows: Option<u64>,
    /// The positions of the columns that are known to hold only nulls, rising. Their types don't count.
    pub null_columns: Vec<usize>,
}

impl FileSummary {
    /// For a file of which nothing else is known.
    pub fn of_schema(schema: SchemaRef) -> Self {
        Self {
            schema,
            rows: None,
            null_columns: Vec::new(),
        }
    }

    /// For a Vortex file.
    pub fn of_vortex(file: &File) -> Result<Self> {
        let schema = file.schema()?;
        let columns = 0..schema.fields().len();
        Ok(Self {
            null_columns: columns
                .filter(|&column| is_all_null(file, column))
                .collect(),
            rows: Some(file.rows() as u64),
            schema,
        })
    }
}

/// A file, as far as its values bear on the table's schema.
trait Footer {
    /// What to do about types that cannot be merged.
    const REMEDY: &str;

    fn may_have_rows(&self) -> bool;

    fn is_untyped(&self, column: usize) -> bool;
}

impl Footer for File {
    const REMEDY: &str = "give the table a schema";

    fn may_have_rows(&self) -> bool {
        self.rows() > 0
    }

    fn is_untyped(&self, column: usize) -> bool {
        is_untyped(self, column)
    }
}

impl Footer for FileSummary {
    const REMEDY: &str = "change one of them first";

    fn may_have_rows(&self) -> bool {
        self.rows != Some(0)
    }

    fn is_untyped(&self, column: usize) -> bool {
        !self.may_have_rows() || self.null_columns.binary_search(&column).is_ok()
    }
}

/// The files that have one schema. Most tables have a few such groups, however many files.
struct Group {
    schema: SchemaRef,
    /// Their positions in the dataset.
    members: Vec<usize>,
}

/// A column of the table, as far as the groups so far go.
struct MergedColumn {
    /// What holds all its values. It is of the null type for as long as there are none.
    field: Field,
    /// As the first file has it, which counts if there are never any values.
    first_seen: Field,
    /// The file that last changed its type.
    shaped_by: usize,
    groups: usize,
}

struct Inference<'a, F> {
    data_files: &'a [DataFile],
    files: &'a [F],
    groups: Vec<Group>,
    columns: Vec<MergedColumn>,
    positions: HashMap<String, usize>,
}

fn group_by_schema(files: &[File]) -> Result<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    let mut numbers = HashMap::default();
    for (position, file) in files.iter().enumerate() {
        let number = *numbers.entry(file.schema_bytes()).or_insert(groups.len());
        match groups.get_mut(number) {
            Some(group) => group.members.push(position),
            None => groups.push(Group {
                schema: file.schema()?,
                members: vec![position],
            }),
        }
    }
    Ok(groups)
}

/// A column that a file stores counts before a folder of that name, so this takes such keys out of its partition.
/// `files` are `data_files`, opened.
pub fn prefer_stored_columns(data_files: &mut [DataFile], files: &[File]) -> Result<()> {
    drop_stored_keys(data_files, &group_by_schema(files)?);
    Ok(())
}

fn drop_stored_keys(data_files: &mut [DataFile], groups: &[Group]) {
    let keys: Vec<String> = partitions::names(data_files)
        .into_iter()
        .map(String::from)
        .collect();
    for group in groups {
        for key in keys.iter().filter(|key| group.schema.index_of(key).is_ok()) {
            for &member in &group.members {
                data_files[member].partition.retain(|(own, _)| own != key);
            }
        }
    }
}

/// The schema of the table that `files`, which are `data_files` opened, make together. It also does
/// [`prefer_stored_columns`].
pub fn infer_schema(
    data_files: &mut [DataFile],
    files: &[File],
    registry: &Arc<Registry>,
) -> Result<TableSchema> {
    let groups = group_by_schema(files)?;
    let inference = Inference::new(data_files, files, groups)?;
    let one_of_each: Vec<_> = inference
        .groups
        .iter()
        .map(|own| &files[own.members[0]])
        .collect();
    let schema = TableSchema::merged(inference.schema(), &one_of_each, registry)?;
    if inference.groups.len() > 1 {
        inference.check_ranges(&schema)?;
    }
    Ok(schema)
}

/// The schema of a table whose `data_files` are of any formats, and have these `summaries`. A column that a file
/// stores counts before a folder of that name, so such keys are taken out of its partition.
pub fn merge_schemas(data_files: &mut [DataFile], summaries: &[FileSummary]) -> Result<Schema> {
    let mut groups: Vec<Group> = Vec::new();
    let mut numbers = HashMap::default();
    for (position, FileSummary { schema, .. }) in summaries.iter().enumerate() {
        let number = *numbers.entry(schema).or_insert(groups.len());
        if number == groups.len() {
            check_names_differ(schema)
                .map_err(|own| own.context(data_files[position].entry.name()))?;
            groups.push(Group {
                schema: schema.clone(),
                members: Vec::new(),
            });
        }
        groups[number].members.push(position);
    }
    Ok(Inference::new(data_files, summaries, groups)?.schema())
}

fn check_names_differ(schema: &Schema) -> Result<()> {
    let mut names = HashSet::default();
    for name in schema.fields().iter().map(|field| field.name()) {
        ensure!(
            names.insert(name),
            Invalid,
            "two columns are named {name:?}, and those of several files match by name"
        );
    }
    Ok(())
}

impl<'a, F: Footer> Inference<'a, F> {
    fn new(data_files: &'a mut [DataFile], files: &'a [F], groups: Vec<Group>) -> Result<Self> {
        drop_stored_keys(data_files, &groups);
        let mut inference = Self {
            data_files,
            files,
            groups,
            columns: Vec::new(),
            positions: HashMap::default(),
        };
        for group in 0..inference.groups.len() {
            inference.add_group(group)?;
        }
        Ok(inference)
    }

    fn name(&self, file: usize) -> String {
        self.data_files[file].entry.name()
    }

    fn add_group(&mut self, number: usize) -> Result<()> {
        let group = &self.groups[number];
        for (index, field) in group.schema.fields().iter().enumerate() {
            let has_values = |&&member: &&usize| !self.files[member].is_untyped(index);
            let (file, effective) = match group.members.iter().find(has_values) {
                Some(&file) => (file, Field::clone(field)),
                None => (
                    group.members[0],
                    Field::new(field.name(), DataType::Null, true),
                ),
            };
            let Some(&position) = self.positions.get(field.name()) else {
                self.positions
                    .insert(field.name().clone(), self.columns.len());
                self.columns.push(MergedColumn {
                    field: effective,
                    first_seen: Field::clone(field),
                    shaped_by: file,
                    groups: 1,
                });
                continue;
            };
            let column = &self.columns[position];
            let Some(merged) = merge_fields(&column.field, &effective) else {
                let what = format!("is {}", describe(field));
                return Err(self.conflict(file, &what, column));
            };
            let column = &mut self.columns[position];
            if merged.data_type() != column.field.data_type() {
                column.shaped_by = file;
            }
            column.field = merged;
            column.groups += 1;
        }
        Ok(())
    }

    fn conflict(&self, file: usize, what: &str, column: &MergedColumn) -> Error {
        error!(
            Invalid,
            "{}: column {:?} {what}, but is {} in {}; no type holds both, so {}",
            self.name(file),
            column.field.name(),
            describe(&column.field),
            self.name(column.shaped_by),
            F::REMEDY
        )
    }

    fn schema(&self) -> Schema {
        let keys = partitions::names(self.data_files);
        let mut fields = Vec::new();
        for column in &self.columns {
            let name = column.field.name();
            let has_no_values = column.field.data_type().is_null();
            let field = if has_no_values && keys.contains(&name.as_str()) {
                partitions::infer_field(name, self.data_files)
            } else if has_no_values {
                let is_nullable = column.first_seen.is_nullable() || self.groups.len() > 1;
                column.first_seen.clone().with_nullable(is_nullable)
            } else {
                column.field.clone()
            };
            let is_nullable = field.is_nullable() || column.groups < self.groups.len();
            fields.push(field.with_nullable(is_nullable));
        }
        let only_in_folders = keys
            .iter()
            .filter(|key| !self.positions.contains_key(**key));
        fields.extend(only_in_folders.map(|key| partitions::infer_field(key, self.data_files)));
        let mut schema = Schema::new(fields);
        schema.metadata = self.metadata(&schema);
        schema
    }

    /// The schemas of the files that have rows, if any have. An empty frame has an index and labels of no meaning.
    fn schemas_with_rows(&self) -> Vec<&Schema> {
        let has_rows = |group: &&Group| {
            group
                .members
                .iter()
                .any(|&file| self.files[file].may_have_rows())
        };
        let mut groups: Vec<_> = self.groups.iter().filter(has_rows).collect();
        if groups.is_empty() {
            groups.extend(&self.groups);
        }
        groups.into_iter().map(|group| &*group.schema).collect()
    }

    /// The pairs that no two files disagree on, and pandas' own, merged.
    fn metadata(&self, table: &Schema) -> std::collections::HashMap<String, String> {
        let schemas = || self.groups.iter().map(|group| &*group.schema);
        let mut agreed = std::collections::HashMap::new();
        let mut disputed = HashSet::default();
        for (key, value) in schemas().flat_map(Schema::metadata) {
            if agreed.entry(key.clone()).or_insert_with(|| value.clone()) != value {
                disputed.insert(key);
            }
        }
        agreed.retain(|key, _| !disputed.contains(key));
        if self.files.len() > 1
            && let Some(notes) = pandas::merge(&self.schemas_with_rows(), table.fields())
        {
            agreed.insert(pandas::KEY.into(), notes);
        }
        agreed
    }
}

impl Inference<'_, File> {
    /// Refuses the table now if a file's statistics show that a column's merged type does not hold its values.
    fn check_ranges(&self, schema: &TableSchema) -> Result<()> {
        for group in &self.groups {
            for (index, field) in group.schema.fields().iter().enumerate() {
                let position = self.positions[field.name()];
                let sample = &self.files[group.members[0]];
                let Some(to_table) = conversion(sample, index, schema, position)? else {
                    continue;
                };
                if !to_table.keeps_order() {
                    continue;
                }
                let fits = |bound: &Value| match bound {
                    Value::Int(integer) if to_table.target.data_type().is_floating() => {
                        integer.unsigned_abs() <= MOST_EXACT_INTEGER
                    }
                    _ => to_table.convert_value(bound).is_ok(),
                };
                for &member in &group.members {
                    let bounds = &self.files[member].statistics()[index].bounds;
                    if !bounds.min.iter().chain(&bounds.max).all(fits) {
                        let what = format!("is {} with very large values", describe(field));
                        return Err(self.conflict(member, &what, &self.columns[position]));
                    }
                }
            }
        }
        Ok(())
    }
}

pub fn describe(field: &Field) -> String {
    match field.extension_type_name() {
        Some(name) => format!(
            "{name}{}",
            field.extension_type_metadata().unwrap_or_default()
        ),
        None => field.data_type().to_string(),
    }
}
