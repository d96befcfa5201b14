//! One call of `read_vortex`: its files, its columns and its filter.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use vortex_dataset::{Dataset, DatasetOptions};
use vortex_file::array::{ensure, error};
use vortex_file::{Expr, Result, Scannable};

use crate::access;
use crate::api::{Context, Expression, NamedType, NumberType, TableFunction, TypeId, Value};
use crate::column::{BoundColumn, PLACEHOLDER_COLUMN};
use crate::filter::FilterColumns;
use crate::scan::{ParallelScan, Placeholder, ScannedColumn};
use crate::types::all_files_share_note;

pub struct VortexScan {
    sources: Vec<String>,
    dataset: Dataset,
    rows: usize,
    placeholder: NamedType,
    columns: Vec<Arc<BoundColumn>>,
    /// Keeps at least the rows that DuckDB's filters do.
    filter: Mutex<Option<Expr>>,
    has_run: AtomicBool,
}

fn sources_in(argument: Value) -> Result<Vec<String>> {
    let mut sources = Vec::new();
    for item in argument.into_items()? {
        ensure!(
            !item.is_null()? && item.type_id()? == TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR,
            Invalid,
            "read_vortex takes a path or a list of paths, as text and without nulls"
        );
        let source = item.to_text()?;
        ensure!(
            !source.is_empty(),
            Invalid,
            "read_vortex was given an empty path"
        );
        sources.push(source);
    }
    Ok(sources)
}

fn open(sources: &[String], context: &Context) -> Result<Dataset> {
    let paths = sources
        .iter()
        .map(|source| access::resolve(source, context));
    let paths: Vec<_> = paths.collect::<Result<_>>()?;
    // A link or a glob may lead out of a folder that is allowed.
    DatasetOptions::default().open_if(paths, |file| access::check(file, context))
}

impl VortexScan {
    /// The files as they are now. A prepared statement is bound once, and may run much later, under other settings.
    fn current_dataset(&self, context: &Context) -> Result<Dataset> {
        let is_first_run = !self.has_run.swap(true, Ordering::Relaxed);
        let bound_files = self.dataset.data_files();
        // Most first runs follow their binding at once, and to ask a store again would double their wait.
        if is_first_run && bound_files.iter().all(|file| file.entry.is_remote()) {
            for file in bound_files {
                access::check(file.entry.path(), context)?;
            }
            return Ok(self.dataset.clone());
        }
        let dataset = open(&self.sources, context)?;
        ensure!(
            self.plan_holds_for(&dataset)?,
            Invalid,
            "{}: the types of the columns changed after the query was planned; prepare it again",
            dataset.name()
        );
        Ok(dataset)
    }

    /// Whether all that DuckDB was told of the bound files is true of `dataset`.
    fn plan_holds_for(&self, dataset: &Dataset) -> Result<bool> {
        if dataset.schema()?.fields() != self.dataset.schema()?.fields() {
            return Ok(false);
        }
        for column in &self.columns {
            let field = column.field();
            if all_files_share_note(field, dataset)? != all_files_share_note(field, &self.dataset)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// DuckDB's positions count the placeholder, and the table's do not.
impl TableFunction for VortexScan {
    type Scan = ParallelScan;

    fn bind(argument: Value, context: &Context) -> Result<Self> {
        let sources = sources_in(argument)?;
        let dataset = open(&sources, context)?;
        Ok(Self {
            sources,
            rows: dataset.rows()?,
            placeholder: NamedType {
                name: PLACEHOLDER_COLUMN.into(),
                logical_type: context.make_type(TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_UTINYINT, &[])?,
            },
            columns: BoundColumn::all_of(&dataset, context)
                .map_err(|error| error.context(dataset.name()))?,
            dataset,
            filter: Mutex::default(),
            has_run: AtomicBool::new(false),
        })
    }

    fn columns(&self) -> impl Iterator<Item = &NamedType> {
        let stored = self.columns.iter().map(|column| &column.declared);
        [&self.placeholder].into_iter().chain(stored)
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn see_filters(&self, filters: &[Expression]) {
        let columns = FilterColumns {
            columns: &self.columns,
            first_position: 1,
        };
        let filter = columns.translate(filters, &self.dataset);
        *self.filter.lock().unwrap_or_else(PoisonError::into_inner) = filter;
    }

    fn start(&self, positions: &[usize], context: &Context) -> Result<ParallelScan> {
        let mut columns = Vec::new();
        let mut placeholder = None;
        for (vector, &position) in positions.iter().enumerate() {
            if position == 0 {
                let number_type = NumberType::of(&self.placeholder.logical_type)?;
                placeholder = number_type.map(|number_type| Placeholder {
                    vector,
                    number_type,
                });
                continue;
            }
            let column = self.columns.get(position - 1);
            let column = column.ok_or_else(|| error!(Invalid, "there is no column {position}"))?;
            columns.push(ScannedColumn {
                vector,
                position: position - 1,
                column: column.clone(),
            });
        }
        let filter = self
            .filter
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        ParallelScan::new(self.current_dataset(context)?, columns, placeholder, filter)
    }
}
