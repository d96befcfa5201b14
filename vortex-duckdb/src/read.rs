//! One call of `read_vortex`: its files, its columns and its filter.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use vortex_dataset::{Dataset, DatasetOptions};
use vortex_file::array::{ensure, error};
use vortex_file::{Expr, FileSet, Result, Scannable};

use crate::access;
use crate::api::{Context, Expression, NamedType, NumberType, TableFunction, TypeId, Value};
use crate::column::BoundColumn;
use crate::filter::Translator;
use crate::scan::{ParallelScan, Placeholder, ScannedColumn};

/// A first column, which `read_vortex` hides. DuckDB asks for the first column when it needs only the number of rows,
/// and this one takes no reading.
pub const PLACEHOLDER_COLUMN: &str = "__vortex_placeholder";

pub struct VortexScan {
    sources: Vec<String>,
    dataset: Dataset,
    files: Arc<FileSet>,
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
        sources.push(item.to_text()?);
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

fn may_have_nulls(files: &FileSet, column: usize) -> bool {
    files.bounds(column).nulls != Some(0)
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
            "{}: the types of the columns, or which of them have nulls, changed after the query was planned; prepare \
             it again",
            dataset.name()
        );
        Ok(dataset)
    }

    /// Whether all that DuckDB was told of the bound files is true of `dataset`.
    fn plan_holds_for(&self, dataset: &Dataset) -> Result<bool> {
        if dataset.schema()?.fields() != self.dataset.schema()?.fields() {
            return Ok(false);
        }
        let files = dataset.files(None)?;
        let has_new_nulls =
            |column| may_have_nulls(&files, column) && !may_have_nulls(&self.files, column);
        Ok(!(0..self.columns.len()).any(has_new_nulls))
    }
}

/// DuckDB's positions count the placeholder, and the table's do not.
impl TableFunction for VortexScan {
    type Scan = ParallelScan;

    fn bind(argument: Value, context: &Context) -> Result<Self> {
        let sources = sources_in(argument)?;
        let dataset = open(&sources, context)?;
        let mut shapes = Vec::new();
        for column in 0..dataset.schema()?.fields().len() {
            shapes.push(dataset.shapes().column(column)?.simplest());
        }
        Ok(Self {
            sources,
            files: dataset.files(None)?,
            placeholder: NamedType {
                name: PLACEHOLDER_COLUMN.into(),
                logical_type: context.make_type(TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_UTINYINT, &[])?,
            },
            columns: BoundColumn::all_of(shapes, context)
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
        self.files.rows()
    }

    fn may_have_nulls(&self, column: usize) -> bool {
        match column.checked_sub(1) {
            // What DuckDB calls null in a union or a variant may lie inside it.
            Some(column) if !self.columns[column].field().data_type().is_nested() => {
                may_have_nulls(&self.files, column)
            }
            _ => true,
        }
    }

    fn see_filters(&self, filters: &[Expression]) {
        let translator = Translator {
            table: &self.dataset,
            columns: &self.columns,
            first_position: 1,
        };
        *self.filter.lock().unwrap_or_else(PoisonError::into_inner) = translator.translate(filters);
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
