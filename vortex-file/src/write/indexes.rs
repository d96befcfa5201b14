//! The indexes of a file that is being written: which columns get one, and their way into the file.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use vortex_array::arrow::Importer;
use vortex_array::{DType, Result, ensure, error};
use vortex_expr::resolve;
use vortex_layout::ColumnStatistics;
use vortex_layout::index::{HashedRows, IndexBuilder, IndexShape, can_index};

use super::options::WriteOptions;
use super::output::FileOutput;
use super::sink::Sink;

/// The position of the column that is to be indexed, in the struct type `row`.
fn column_to_index(row: &DType, name: &str) -> Result<usize> {
    let fields = row.fields().unwrap_or_default();
    let Some(column) = fields.iter().position(|field| field.name == name) else {
        ensure!(
            resolve(row, name).is_err(),
            Invalid,
            "there is no column {name:?} to index; it needs a column's exact name, and not a field within one"
        );
        return Err(error!(Invalid, "there is no column {name:?} to index"));
    };
    let dtype = &fields[column].dtype;
    ensure!(
        can_index(dtype),
        Invalid,
        "column {name:?} is {dtype}; only integers, strings, binaries, UUIDs and times can be indexed"
    );
    Ok(column)
}

impl WriteOptions {
    fn stored_dtype(&self, schema: &Schema) -> Result<DType> {
        let schema = SchemaRef::new(schema.clone());
        Ok(Importer::new(&schema, &self.registry)?.dtype().clone())
    }

    /// Fails if one of the columns in [`WriteOptions::index`] is not in `schema`, or cannot be indexed.
    pub fn check_index(&self, schema: &Schema) -> Result<()> {
        for name in &self.index {
            column_to_index(&self.stored_dtype(schema)?, name)?;
        }
        Ok(())
    }

    /// Leaves in [`WriteOptions::index`] only the columns that `schema` has, and that can be indexed there. It is for
    /// the names of [another file's indexes](crate::File::indexed_columns).
    pub fn fit_index_to(&mut self, schema: &Schema) -> Result<()> {
        if !self.index.is_empty() {
            let row = self.stored_dtype(schema)?;
            self.index
                .retain(|name| column_to_index(&row, name).is_ok());
        }
        Ok(())
    }
}

/// The unfinished indexes of one file.
pub struct IndexBuilders {
    /// One place for each column.
    builders: Vec<Option<IndexBuilder>>,
    options: WriteOptions,
}

impl IndexBuilders {
    /// For rows of this struct type.
    pub fn new(row: &DType, options: &WriteOptions) -> Result<Self> {
        let mut builders = Vec::new();
        builders.resize_with(row.fields().unwrap_or_default().len(), || None);
        for name in &options.index {
            builders[column_to_index(row, name)?] = Some(IndexBuilder::new(options.sizes.index));
        }
        Ok(Self {
            builders,
            options: options.clone(),
        })
    }

    /// The shape of a column's index, if it gets one.
    pub fn shape_for(&self, column: usize) -> Option<IndexShape> {
        let is_indexed = self.builders[column].is_some();
        is_indexed.then_some(self.options.sizes.index)
    }

    /// Adds the next rows of a column, and stores the parts that they fill.
    pub fn push(
        &mut self,
        column: usize,
        rows: Vec<HashedRows>,
        output: &mut FileOutput<impl Sink>,
    ) -> Result<()> {
        let Some(builder) = &mut self.builders[column] else {
            return Ok(());
        };
        builder.push(
            rows,
            &|count, work| self.options.parallel_for(count, work),
            &mut |pieces| output.store_bytes(pieces),
        )
    }

    /// Stores the last parts, and adds each index to the statistics of its column.
    pub fn finish(
        self,
        statistics: &mut [ColumnStatistics],
        output: &mut FileOutput<impl Sink>,
    ) -> Result<()> {
        for (builder, statistics) in self.builders.into_iter().zip(statistics) {
            if let Some(builder) = builder {
                let index = builder.finish(
                    &|count, work| self.options.parallel_for(count, work),
                    &mut |pieces| output.store_bytes(pieces),
                )?;
                statistics.index = Some(Arc::new(index));
            }
        }
        Ok(())
    }
}
