use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Schema, SchemaRef};
use vortex_array::expr::{FieldPath, Keys, Predicate, dtype_at, resolve};
use vortex_array::{Array, Context, MAX_DECODED_BYTES, MemoryBudget, Result, ensure, error};
use vortex_layout::scan::{Column, Columns, Dynamic, Lookup, Plan, Query, Wanted};

use crate::batches::{Driver, arrow};
use crate::cache::Cache;
use crate::segments::Reads;
use crate::{Batches, Expr, File, Metrics, StringForm};

/// A query on one file. Rows come in the order of the file, or of [`Scan::take`].
#[derive(Clone)]
#[must_use]
pub struct Scan {
    file: File,
    columns: Option<Projection>,
    filters: Vec<Expr>,
    dynamic: Option<Dynamic>,
    keys: Option<Vec<(String, ArrayRef)>>,
    /// Whether the caller asks which key each row has.
    tells_keys: bool,
    wanted: Wanted,
    limit: usize,
    strings: StringForm,
    batch_rows: Option<usize>,
    threads: usize,
    budget: Option<Arc<dyn MemoryBudget>>,
    metrics: Arc<Metrics>,
}

#[derive(Clone)]
enum Projection {
    Names(Vec<String>),
    Paths(Vec<(FieldPath, StringForm)>),
}

/// Rows that a lookup found.
#[derive(Debug)]
pub struct Matches {
    /// The rows, each once, in the order of the file.
    pub batch: RecordBatch,
    /// A row of the batch, and the position of a key that it matched. A key that was given twice appears twice.
    pub pairs: Vec<(usize, usize)>,
}

impl Scan {
    pub(crate) fn new(file: File) -> Self {
        Self {
            wanted: Wanted::Ordered((0..file.rows()).into()),
            file,
            columns: None,
            filters: Vec::new(),
            dynamic: None,
            keys: None,
            tells_keys: false,
            limit: usize::MAX,
            strings: StringForm::AsWritten,
            batch_rows: None,
            threads: crate::pipeline::cores(),
            budget: None,
            metrics: Arc::default(),
        }
    }

    /// Only these columns, in this order. A name with dots reaches into structs.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            columns: Some(Projection::Names(
                names.into_iter().map(Into::into).collect(),
            )),
            ..self
        }
    }

    /// Only the fields at these positions, each with its form if it holds strings.
    pub fn fields(self, fields: Vec<(FieldPath, StringForm)>) -> Self {
        Self {
            columns: Some(Projection::Paths(fields)),
            ..self
        }
    }

    /// Only the rows for which `condition` is true. Several filters must all be.
    pub fn filter(mut self, condition: Expr) -> Self {
        self.filters.push(condition);
        self
    }

    /// A further filter that may change while the scan runs, such as one from a join. It is asked for each split.
    pub fn dynamic_filter(
        self,
        current: impl Fn() -> Option<Predicate> + Send + Sync + 'static,
    ) -> Self {
        Self {
            dynamic: Some(Arc::new(current)),
            ..self
        }
    }

    /// Only the rows in which these columns have the values that one position of their keys has.
    pub fn lookup(self, keys: impl IntoIterator<Item = (impl Into<String>, ArrayRef)>) -> Self {
        Self {
            keys: Some(
                keys.into_iter()
                    .map(|(name, keys)| (name.into(), keys))
                    .collect(),
            ),
            ..self
        }
    }

    /// Only these rows of the file.
    pub fn range(self, rows: Range<usize>) -> Self {
        Self {
            wanted: Wanted::Ordered((rows.start..rows.end.max(rows.start)).into()),
            ..self
        }
    }

    /// Only the rows at `indices`, in that order. Indices may repeat.
    pub fn take(self, indices: &[usize]) -> Self {
        Self {
            wanted: Wanted::at(indices),
            ..self
        }
    }

    /// At most this many rows, after the filters.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// The Arrow type for columns of text and bytes.
    pub fn strings(self, strings: StringForm) -> Self {
        Self { strings, ..self }
    }

    /// At most this many rows in a batch. By default a batch takes a few megabytes.
    pub fn batch_rows(self, rows: usize) -> Self {
        Self {
            batch_rows: Some(rows),
            ..self
        }
    }

    /// At most this many threads, the caller's included. The default is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self {
            threads: threads.max(1),
            ..self
        }
    }

    /// Reserves memory here before allocating it. Batches shrink to fit, and the scan fails if one row does not.
    pub fn budget(self, budget: Arc<dyn MemoryBudget>) -> Self {
        Self {
            budget: Some(budget),
            ..self
        }
    }

    /// Adds what the scan reads and skips to these counts.
    pub fn metrics(self, metrics: Arc<Metrics>) -> Self {
        Self { metrics, ..self }
    }

    fn projection(&self) -> Result<(Vec<Column>, SchemaRef)> {
        let (shapes, table) = (&self.file.0.footer.shapes, &self.file.0.footer.table);
        let column = |path: FieldPath, strings: StringForm| {
            table.dtype_at(&path)?;
            let (&first, rest) = path
                .split_first()
                .ok_or_else(|| error!(Invalid, "an empty path"))?;
            let shape = rest.iter().try_fold(
                shapes.column(first)?.with_strings(strings),
                |shape, &index| {
                    Some(
                        shape
                            .child(index)?
                            .renamed(&table.name_at(&path))
                            .with_strings(strings),
                    )
                },
            );
            let shape = shape.ok_or_else(|| {
                error!(
                    Invalid,
                    "{:?} is no field of a struct",
                    table.name_at(&path)
                )
            })?;
            Ok(Column { path, shape })
        };
        let columns: Vec<_> = match &self.columns {
            None => (0..table.fields().len())
                .map(|index| column(vec![index], self.strings))
                .collect::<Result<_>>(),
            Some(Projection::Names(names)) => names
                .iter()
                .map(|it| column(resolve(table.dtype(), it)?, self.strings))
                .collect(),
            Some(Projection::Paths(paths)) => paths
                .iter()
                .map(|(path, form)| column(path.clone(), *form))
                .collect(),
        }?;
        if self.columns.is_none() && self.strings == StringForm::AsWritten {
            return Ok((columns, shapes.schema()?));
        }
        let fields: Vec<_> = columns
            .iter()
            .map(|column| column.shape.field().clone())
            .collect();
        Ok((
            columns,
            Schema::new_with_metadata(fields, shapes.metadata()).into(),
        ))
    }

    fn lookup_of(&self, keys: &[(String, ArrayRef)]) -> Result<Lookup> {
        let (table, cx) = (
            &self.file.0.footer.table,
            &mut Context::new(self.budget.clone(), MAX_DECODED_BYTES),
        );
        let columns = keys
            .iter()
            .map(|(name, _)| resolve(table.dtype(), name))
            .collect::<Result<Vec<_>>>()?;
        let row = self.file.0.footer.shapes.logical_dtype()?;
        let dtypes = columns
            .iter()
            .map(|path| dtype_at(&row, path).cloned())
            .collect::<Result<Vec<_>>>()?;
        let keys: Vec<_> = keys.iter().map(|(_, keys)| keys.clone()).collect();
        Ok(Lookup {
            columns,
            keys: Keys::from_arrow(&dtypes, &keys, cx)?,
        })
    }

    pub(crate) fn plan(self, encoded: bool) -> Result<(Arc<Plan>, Arc<Reads>)> {
        let file = self.file.clone();
        self.plan_unnamed(encoded).map_err(file.named())
    }

    fn plan_unnamed(self, encoded: bool) -> Result<(Arc<Plan>, Arc<Reads>)> {
        let (columns, schema) = self.projection()?;
        let lookup = self
            .keys
            .as_deref()
            .map(|keys| self.lookup_of(keys))
            .transpose()?;
        let Self {
            file,
            filters,
            tells_keys,
            dynamic,
            wanted,
            limit,
            batch_rows,
            threads,
            budget,
            metrics,
            ..
        } = self;
        let threads = if file.is_remote() { 1 } else { threads };
        let mut terms = filters
            .iter()
            .map(|it| Predicate::bind(it, &file.0.footer.shapes.logical_dtype()?))
            .collect::<Result<Vec<_>>>()?;
        if let Some(Lookup { columns, keys }) = &lookup {
            terms.extend(
                columns
                    .iter()
                    .zip(keys.tests())
                    .map(|(path, test)| Predicate::test(path.clone(), test.clone())),
            );
        }
        // With one key column, its test finds exactly the rows.
        let lookup = lookup.filter(|lookup| tells_keys || lookup.columns.len() > 1);
        let (filter, own_budget, own_metrics) =
            (Predicate::all(terms), budget.clone(), metrics.clone());
        let query = Query {
            columns,
            schema,
            encoded,
            wanted,
            filter,
            dynamic,
            lookup,
            limit,
            batch_rows,
            threads,
            budget,
            metrics,
        };
        let plan = Plan::new(file.0.footer.table.clone(), query)?;
        let cache = (!plan.is_scattered()).then(|| Cache::new(usize::MAX));
        let is_dense = cache.is_some() && plan.known_rows() > Some(crate::ZONE_ROWS);
        Ok((
            plan,
            Arc::new(Reads {
                file,
                cache,
                is_dense,
                budget: own_budget,
                metrics: own_metrics,
            }),
        ))
    }

    fn drive(self, encoded: bool) -> Result<Driver> {
        self.plan(encoded)
            .and_then(|(plan, reads)| Driver::new(plan, reads))
    }

    /// The schema of the result.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.projection()
            .map(|(_, schema)| schema)
            .map_err(self.file.named())
    }

    /// Runs the query, a few batches ahead of the caller.
    pub fn batches(self) -> Result<Batches> {
        self.drive(false).map(Batches)
    }

    /// The whole result as one batch.
    pub fn into_batch(self) -> Result<RecordBatch> {
        let batches = self.batches()?;
        let (schema, mut all) = (batches.schema(), batches.collect::<Result<Vec<_>>>()?);
        if all.len() == 1 {
            Ok(all.remove(0))
        } else {
            Ok(arrow_select::concat::concat_batches(&schema, &all)?)
        }
    }

    /// The result without decoding it: for each batch, its number of rows and an array for each column.
    pub fn arrays(self) -> Result<impl Iterator<Item = Result<(usize, Vec<Array>)>> + Send> {
        Ok(self.drive(true)?.map(|batch| {
            batch.map(|it| {
                (
                    it.rows,
                    if let Columns::Encoded(arrays) = it.columns {
                        arrays
                    } else {
                        Vec::new()
                    },
                )
            })
        }))
    }

    /// The result of a [`Scan::lookup`], with the keys that each row matched.
    pub fn matches(self) -> Result<impl Iterator<Item = Result<Matches>> + Send> {
        ensure!(self.keys.is_some(), Invalid, "only a lookup has matches");
        let driver = Self {
            tells_keys: true,
            ..self
        }
        .drive(false)?;
        let plan = driver.plan.clone();
        Ok(driver.map(move |batch| {
            let (mut batch, keys) = (
                batch?,
                plan.query().lookup.iter().map(|lookup| &lookup.keys),
            );
            let numbers = std::mem::take(&mut batch.keys);
            let mut pairs = Vec::with_capacity(numbers.len());
            for keys in keys {
                for (row, &number) in numbers.iter().enumerate() {
                    pairs.extend(keys.positions(number).map(|key| (row, key)));
                }
            }
            Ok(Matches {
                pairs,
                batch: arrow(batch)?,
            })
        }))
    }

    /// The number of rows in the result. It reads only what the filters need.
    pub fn count(self) -> Result<usize> {
        let driver = self.fields(Vec::new()).drive(true)?;
        driver
            .plan
            .known_rows()
            .map_or_else(|| driver.map(|batch| Ok(batch?.rows)).sum(), Ok)
    }
}
