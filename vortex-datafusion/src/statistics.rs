//! What footers say, in the engine's terms.
//!
//! A table may give a column another type than a file has. The footer speaks of the stored values, so it is heard only
//! if the cast to the table's type leaves them as they are.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::{SortOptions, cast};
use datafusion::arrow::datatypes::{DataType, Int64Type, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Result, ScalarValue, Statistics};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use itertools::Itertools;
use vortex_array::{Array, Context, DType, Value};
use vortex_dataset::Dataset;
use vortex_file::File;

use crate::casts;
use crate::files::{open_all, partition_values};
use crate::kernels::Narrowing;
use crate::util::engine_error;

const ASCENDING: SortOptions = SortOptions {
    descending: false,
    nulls_first: false,
};

/// One of our values as the engine's, in the usual Arrow type for its dtype.
pub fn scalar(value: &Value, dtype: &DType) -> Option<ScalarValue> {
    let array = Array::constant(dtype.with_nullable(true), value.clone(), 1).ok()?;
    let array = array.to_arrow(&mut Context::default()).ok()?;
    ScalarValue::try_from_array(&array, 0).ok()
}

/// The footers of a scan's files, as they apply to the columns that it reads. Of other columns nothing is said.
pub struct Footers {
    schema: SchemaRef,
    files: Vec<File>,
    columns: Vec<TableColumn>,
}

struct TableColumn {
    /// Its position in the table.
    position: usize,
    /// Each file's value, if they all have one in their folders.
    partition_values: Option<ArrayRef>,
    in_files: Vec<Presence>,
}

/// How one file has a column of the table.
#[derive(Clone, Copy)]
enum Presence {
    Missing,
    InFolder,
    /// At this position, with values that the table's type may change.
    Converted(usize),
    /// At this position, with values that are also the table's.
    Unchanged(usize),
}

/// A column of a file whose values are also the table's.
struct StoredColumn<'a> {
    dtype: &'a DType,
    statistics: &'a vortex_file::ColumnStatistics,
}

/// How a file has each of these `columns` of the table, going by its schema alone.
fn presences(file: &File, table: &SchemaRef, columns: &[usize]) -> Result<Vec<Presence>> {
    let schema = file.schema().map_err(engine_error)?;
    let names = schema.fields().iter().map(|field| field.name());
    let positions: HashMap<_, _> = names.zip(0..).collect();
    let presence = |&column: &usize| {
        let field = table.field(column);
        match positions.get(field.name()) {
            Some(&index) if is_lossless(schema.field(index).data_type(), field.data_type()) => {
                Presence::Unchanged(index)
            }
            Some(&index) => Presence::Converted(index),
            None => Presence::Missing,
        }
    };
    Ok(columns.iter().map(presence).collect())
}

impl Footers {
    /// Opens the files of `dataset`. The engine knows its columns as `schema`, and reads those at `positions`.
    pub async fn read(dataset: &Dataset, schema: SchemaRef, positions: Vec<usize>) -> Result<Self> {
        let files = open_all(dataset).await?;
        let mut columns = Vec::with_capacity(positions.len());
        for &position in &positions {
            columns.push(TableColumn {
                position,
                partition_values: partition_values(dataset, &schema, position)?,
                in_files: Vec::with_capacity(files.len()),
            });
        }
        // Most tables have a few schemas, however many files.
        let mut by_schema = HashMap::new();
        for (file, data_file) in files.iter().zip(dataset.data_files()) {
            let stored = match by_schema.entry(file.schema_bytes()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(presences(file, &schema, &positions)?),
            };
            for (column, &presence) in columns.iter_mut().zip(&*stored) {
                let name = schema.field(column.position).name();
                column.in_files.push(match data_file.partition_value(name) {
                    Some(_) => Presence::InFolder,
                    None => presence,
                });
            }
        }
        Ok(Self {
            schema,
            files,
            columns,
        })
    }

    /// The number of rows in the file at this position.
    pub fn rows_of(&self, file: usize) -> usize {
        self.files[file].rows()
    }

    /// The statistics of the file at this position.
    pub fn statistics_of(&self, file: usize) -> Statistics {
        let mut statistics = Statistics::new_unknown(&self.schema);
        statistics.num_rows = Precision::Exact(self.rows_of(file));
        statistics.total_byte_size = Precision::Inexact(0);
        for column in &self.columns {
            let mut found = match (&column.partition_values, self.unchanged(column, file)) {
                (Some(values), _) => constant_statistics(values, file, self.rows_of(file)),
                (None, Some(stored)) => stored.for_engine(self.type_of(column)),
                (None, None) => ColumnStatistics::new_unknown(),
            };
            if matches!(column.in_files[file], Presence::Missing) {
                found.null_count = statistics.num_rows;
            }
            found.byte_size = self.byte_size(column, file);
            statistics.total_byte_size = statistics.total_byte_size.add(&found.byte_size);
            statistics.column_statistics[column.position] = found;
        }
        statistics
    }

    /// An ordering for each column that every file has in order.
    pub fn orderings(&self) -> Vec<LexOrdering> {
        let mut orderings = Vec::new();
        for column in &self.columns {
            if let Some(stored) = self.unchanged_in_all(column)
                && is_sorted(&stored, self.type_of(column))
            {
                let name = self.schema.field(column.position).name();
                let key = Arc::new(Column::new(name, column.position));
                orderings.extend(LexOrdering::new([PhysicalSortExpr::new(key, ASCENDING)]));
            }
        }
        orderings
    }

    /// The positions of the columns that are in order through all the files, end to end.
    pub fn sorted_columns(&self) -> Vec<usize> {
        let is_in_order = |column: &&TableColumn| {
            let stored = self.unchanged_in_all(column);
            stored.is_some_and(|stored| is_sorted(&stored, self.type_of(column)) && follow(&stored))
        };
        let sorted = self.columns.iter().filter(is_in_order);
        sorted.map(|column| column.position).collect()
    }

    /// How each column of the table can be narrowed, if every file that has values in it proves its bounds.
    pub fn narrowings(&self) -> Vec<Option<Narrowing>> {
        let mut narrowings = vec![None; self.schema.fields().len()];
        // Only a file of ours has checksums, and other writers' bounds are not trusted this far.
        let are_trusted = self.files.iter().all(File::has_checksums);
        for column in &self.columns {
            if let Some(values) = &column.partition_values {
                narrowings[column.position] = narrowing_of_values(values);
            } else if are_trusted && let Some(stored) = self.unchanged_where_not_null(column) {
                narrowings[column.position] = narrowing(&stored, self.type_of(column));
            }
        }
        narrowings
    }

    fn type_of(&self, column: &TableColumn) -> &DataType {
        self.schema.field(column.position).data_type()
    }

    fn byte_size(&self, column: &TableColumn, file: usize) -> Precision<usize> {
        if let Some(width) = self.type_of(column).primitive_width() {
            return Precision::Inexact(width * self.rows_of(file));
        }
        if let Presence::Converted(index) | Presence::Unchanged(index) = column.in_files[file]
            && let Some(bytes) = self.files[file].statistics()[index].plain_bytes
        {
            return Precision::Inexact(bytes as usize);
        }
        Precision::Absent
    }

    /// The column, if the file stores it and the table's type does not change its values.
    fn unchanged(&self, column: &TableColumn, file: usize) -> Option<StoredColumn<'_>> {
        let Presence::Unchanged(index) = column.in_files[file] else {
            return None;
        };
        let file = &self.files[file];
        Some(StoredColumn {
            dtype: &file.dtype().fields()?[index].dtype,
            statistics: &file.statistics()[index],
        })
    }

    /// The column in each file that has rows, if it is unchanged in them all.
    fn unchanged_in_all(&self, column: &TableColumn) -> Option<Vec<StoredColumn<'_>>> {
        let with_rows = (0..self.files.len()).filter(|&file| self.rows_of(file) > 0);
        with_rows.map(|file| self.unchanged(column, file)).collect()
    }

    /// The column in each file that has more than nulls in it, if it is unchanged in those.
    fn unchanged_where_not_null(&self, column: &TableColumn) -> Option<Vec<StoredColumn<'_>>> {
        let mut with_values = Vec::new();
        for file in 0..self.files.len() {
            let rows = self.rows_of(file);
            if rows == 0 || matches!(column.in_files[file], Presence::Missing) {
                continue;
            }
            let stored = self.unchanged(column, file)?;
            if stored.statistics.bounds.nulls != Some(rows) {
                with_values.push(stored);
            }
        }
        Some(with_values)
    }
}

/// For a file whose `rows` all have the value that `values` has for it.
fn constant_statistics(values: &ArrayRef, file: usize, rows: usize) -> ColumnStatistics {
    let unknown = ColumnStatistics::new_unknown();
    match ScalarValue::try_from_array(values, file) {
        Ok(value) if value.is_null() => unknown.with_null_count(Precision::Exact(rows)),
        Ok(value) if rows > 0 => unknown
            .with_null_count(Precision::Exact(0))
            .with_distinct_count(Precision::Exact(1))
            .with_min_value(Precision::Exact(value.clone()))
            .with_max_value(Precision::Exact(value)),
        _ => unknown,
    }
}

impl StoredColumn<'_> {
    /// Its nulls and its bounds, in the table's `data_type`.
    fn for_engine(&self, data_type: &DataType) -> ColumnStatistics {
        let mut found = ColumnStatistics::new_unknown();
        let stored = self.statistics;
        // A union's nulls are its members', which the footer does not count.
        if let Some(nulls) = stored.bounds.nulls
            && !matches!(data_type, DataType::Union(..))
        {
            found.null_count = Precision::Exact(nulls);
        }
        // Our bounds leave NaN out, and the engine's do not.
        let may_have_nans = data_type.is_floating() && stored.bounds.nans != Some(0);
        if is_ordered(data_type) && !may_have_nans {
            found.min_value = self.exact_bound(stored.bounds.min.as_ref(), data_type);
            found.max_value = self.exact_bound(stored.bounds.max.as_ref(), data_type);
            if !stored.min_is_exact {
                found.min_value = found.min_value.to_inexact();
            }
            if !stored.max_is_exact {
                found.max_value = found.max_value.to_inexact();
            }
        }
        found
    }

    fn exact_bound(&self, value: Option<&Value>, data_type: &DataType) -> Precision<ScalarValue> {
        if let Some(value) = value
            && let Some(stored) = scalar(value, self.dtype)
            && let Ok(bound) = stored.cast_to(data_type)
        {
            return Precision::Exact(bound);
        }
        Precision::Absent
    }

    /// Whether the stored integers are those of this type, and need no scaling.
    fn is_stored_as(&self, data_type: &DataType) -> bool {
        scalar(&Value::Null, self.dtype).is_some_and(|null| null.data_type() == *data_type)
    }
}

/// Whether each value of one type is the same value in the other.
fn is_lossless(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (casts::value_type(from), casts::value_type(to)) {
        (Null, _) => true,
        (Timestamp(from_unit, from_zone), Timestamp(to_unit, to_zone)) => {
            from_unit <= to_unit && from_zone == to_zone
        }
        (Int8 | Int16 | Int32 | UInt8 | UInt16 | UInt32, Float64) => true,
        (from, to) if casts::is_binary(from) && casts::is_binary(to) => true,
        (from, to) => casts::keeps_values(from, to),
    }
}

/// Whether the engine orders values of this type as their stored form is ordered.
fn is_ordered(data_type: &DataType) -> bool {
    match data_type {
        DataType::Interval(_) => false,
        DataType::Boolean | DataType::Utf8View | DataType::BinaryView => true,
        other => other.is_primitive(),
    }
}

/// Whether each file has the column in order. Nulls and NaNs, which bounds say nothing of, rule that out.
fn is_sorted(columns: &[StoredColumn<'_>], data_type: &DataType) -> bool {
    let is_in_order = |column: &StoredColumn<'_>| {
        column.statistics.order.is_some() && column.statistics.bounds.nulls == Some(0)
    };
    is_ordered(data_type) && !data_type.is_floating() && columns.iter().all(is_in_order)
}

/// Whether no file has a value below those of the file before it.
fn follow(columns: &[StoredColumn<'_>]) -> bool {
    columns.windows(2).all(|pair| {
        let end = pair[0].statistics.bounds.max.as_ref();
        let start = pair[1].statistics.bounds.min.as_ref();
        let order = end.zip(start).and_then(|(end, start)| end.compare(start));
        order.is_some_and(Ordering::is_le)
    })
}

fn narrowing(columns: &[StoredColumn<'_>], data_type: &DataType) -> Option<Narrowing> {
    let (least, greatest) = overall_bounds(columns)?;
    if let (Value::Bytes(least), Value::Bytes(greatest)) = (least, greatest) {
        let mut longest = 0;
        for column in columns {
            longest = longest.max(column.statistics.longest?);
        }
        return Narrowing::strings(data_type, longest, Some([least, greatest]));
    }
    // Neighbours mostly have one type, which is then checked once.
    let mut runs = columns.chunk_by(|left, right| left.dtype == right.dtype);
    if !runs.all(|run| run[0].is_stored_as(data_type)) {
        return None;
    }
    Narrowing::integers(
        data_type,
        least.key()?.to_i128()?,
        greatest.key()?.to_i128()?,
    )
}

/// For a column that has only these values, as a partition does.
fn narrowing_of_values(values: &ArrayRef) -> Option<Narrowing> {
    let data_type = values.data_type();
    if let Some(texts) = values.as_string_view_opt() {
        let texts = texts.iter().flatten().map(str::as_bytes);
        let longest = texts.clone().map(<[u8]>::len).max()?;
        let bounds = texts.minmax().into_option()?;
        return Narrowing::strings(data_type, longest, Some(bounds.into()));
    }
    if !data_type.is_signed_integer() && *data_type != DataType::Date32 {
        return None;
    }
    let integers = cast(values, &DataType::Int64).ok()?;
    let integers = integers.as_primitive::<Int64Type>().iter().flatten();
    let (least, greatest) = integers.minmax().into_option()?;
    Narrowing::integers(data_type, least.into(), greatest.into())
}

/// The least minimum and the greatest maximum, if every column has both.
fn overall_bounds<'a>(columns: &[StoredColumn<'a>]) -> Option<(&'a Value, &'a Value)> {
    let first = &columns.first()?.statistics.bounds;
    let mut least = first.min.as_ref()?;
    let mut greatest = first.max.as_ref()?;
    for column in columns {
        let min = column.statistics.bounds.min.as_ref()?;
        let max = column.statistics.bounds.max.as_ref()?;
        if min.compare(least)? == Ordering::Less {
            least = min;
        }
        if max.compare(greatest)? == Ordering::Greater {
            greatest = max;
        }
    }
    Some((least, greatest))
}
