//! Building a query, and the ways to run it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use futures::StreamExt;
use futures::stream::BoxStream;
use vortex_array::arrow::StringForm;
use vortex_array::{Array, Context, Error, MAX_DECODED_BYTES, MemoryBudget, Result, Rows, ensure};
use vortex_expr::{BoundExpr, Expr, FieldPath, Keys, Predicate, SelectItem, dtype_at, resolve};
use vortex_layout::scan::{
    Batch, DynamicFilter, InterruptCheck, Lookup, Metrics, Output, Plan, Query, Tuning, Wanted,
};

use super::batches::{Batches, OrderedBatches};
use super::projection::Projection;
use super::scannable::Scannable;
use super::task::Tasks;
use crate::runtime::interrupt::with_check;

/// A query on a file or a dataset. Rows come in the order of the table, or of [`Scan::take`].
///
/// ```
/// # use std::sync::Arc;
/// # use vortex_file::arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// # use vortex_file::{File, WriteOptions, column};
/// # let delays: ArrayRef = Arc::new(Int64Array::from_iter_values(0..1000));
/// # let batch = RecordBatch::try_from_iter([("delay", delays)])?;
/// # let mut writer = WriteOptions::default().writer(Vec::new(), batch.schema())?;
/// # writer.write(&batch)?;
/// # let file = File::from_bytes(writer.finish()?)?;
/// let late = file.scan().columns(["delay"]).filter(column("delay").gt(899));
/// assert_eq!(late.clone().count()?, 100);
/// assert_eq!(late.limit(10).into_batch()?.num_rows(), 10);
/// # Ok::<(), vortex_file::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Scan {
    pub(super) table: Arc<dyn Scannable>,
    projection: Projection,
    rows: RowChoice,
    filters: Vec<Expr>,
    bound_filters: Vec<Predicate>,
    dynamic_filter: Option<DynamicFilter>,
    keys: Option<Vec<(String, ArrayRef)>>,
    /// Whether the caller asks which key each row has.
    tells_keys: bool,
    limit: usize,
    strings: StringForm,
    batch_rows: Option<usize>,
    threads: usize,
    budget: Option<Arc<dyn MemoryBudget>>,
    metrics: Arc<Metrics>,
    interrupt: Option<InterruptCheck>,
    tuning: Tuning,
}

#[derive(Clone)]
enum RowChoice {
    All,
    Range(Range<usize>),
    At(Arc<[usize]>),
}

/// Rows that a lookup found.
#[derive(Debug)]
pub struct Matches {
    /// The rows, each once, in the order of the table.
    pub batch: RecordBatch,
    /// A row of the batch, and the position of a key that it matched. A key that was given twice appears twice.
    pub pairs: Vec<(usize, usize)>,
}

impl Scan {
    /// A query for all rows and columns of `table`.
    pub fn new(table: Arc<dyn Scannable>) -> Self {
        Self {
            projection: Projection::All,
            rows: RowChoice::All,
            filters: Vec::new(),
            bound_filters: Vec::new(),
            dynamic_filter: None,
            keys: None,
            tells_keys: false,
            limit: usize::MAX,
            strings: StringForm::AsWritten,
            batch_rows: None,
            threads: table.session().threads(),
            budget: table.session().budget(),
            metrics: Arc::default(),
            interrupt: None,
            tuning: Tuning::default(),
            table,
        }
    }

    /// Only these columns, in this order. A name with dots reaches into structs.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.projection = Projection::Names(names.into_iter().map(Into::into).collect());
        self
    }

    /// Only these columns, each a name and an expression, as in SQL's `SELECT`. They are computed on the scan's
    /// threads, for the rows that pass the filters. Those see the table's columns, and not these.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use vortex_file::arrow_array::{ArrayRef, Int64Array, RecordBatch};
    /// # use vortex_file::{Expr, File, WriteOptions, column};
    /// # let delays: ArrayRef = Arc::new(Int64Array::from_iter_values(0..1000));
    /// # let batch = RecordBatch::try_from_iter([("delay", delays)])?;
    /// # let mut writer = WriteOptions::default().writer(Vec::new(), batch.schema())?;
    /// # writer.write(&batch)?;
    /// # let file = File::from_bytes(writer.finish()?)?;
    /// let built = file.scan().select([("hours", column("delay") / 60)]);
    /// let parsed = file.scan().select(Expr::parse_list("delay / 60 AS hours")?);
    /// assert_eq!(built.into_batch()?, parsed.into_batch()?);
    /// # Ok::<(), vortex_file::Error>(())
    /// ```
    pub fn select(mut self, items: impl IntoIterator<Item = impl Into<SelectItem>>) -> Self {
        self.projection = Projection::Items(items.into_iter().map(Into::into).collect());
        self
    }

    /// Only the fields at these positions, each with its form if it holds strings.
    pub fn fields(mut self, fields: Vec<(FieldPath, StringForm)>) -> Self {
        self.projection = Projection::Paths(fields);
        self
    }

    /// Only the rows for which `condition` is true. Several filters must all be.
    pub fn filter(mut self, condition: Expr) -> Self {
        self.filters.push(condition);
        self
    }

    /// [`Scan::filter`] for a predicate that is already bound to the table's columns.
    pub fn bound_filter(mut self, predicate: Predicate) -> Self {
        self.bound_filters.push(predicate);
        self
    }

    /// A further filter that may change while the scan runs, such as one from a join. It is asked for each task, and
    /// comes from [`Scannable::bind`].
    pub fn dynamic_filter(
        mut self,
        current: impl Fn() -> Option<Predicate> + Send + Sync + 'static,
    ) -> Self {
        self.dynamic_filter = Some(Arc::new(current));
        self
    }

    /// Only the rows in which these columns have the values that one position of their keys has. A scan has one
    /// lookup, which is the last that it was given.
    pub fn lookup(mut self, keys: impl IntoIterator<Item = (impl Into<String>, ArrayRef)>) -> Self {
        let keys = keys.into_iter().map(|(name, keys)| (name.into(), keys));
        self.keys = Some(keys.collect());
        self
    }

    /// Only these rows of the table, in place of any earlier range or take.
    pub fn range(mut self, rows: Range<usize>) -> Self {
        self.rows = RowChoice::Range(rows);
        self
    }

    /// Only the rows at `indices`, in that order and in place of any earlier range or take. Indices may repeat.
    pub fn take(mut self, indices: &[usize]) -> Self {
        self.rows = RowChoice::At(indices.into());
        self
    }

    /// At most this many rows, after the filters.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit;
        self
    }

    /// The Arrow type for columns of text and bytes.
    pub fn strings(mut self, strings: StringForm) -> Self {
        self.strings = strings;
        self
    }

    /// At most this many rows in a batch. By default a batch takes a few megabytes.
    pub fn batch_rows(mut self, rows: usize) -> Self {
        self.batch_rows = Some(rows);
        self
    }

    /// At most this many threads, the caller's included. The default is all of the session's.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads.clamp(1, self.table.session().threads());
        self
    }

    /// Reserves memory here before allocating it. When it refuses, fewer tasks run at once, and then batches shrink.
    /// The scan fails if one row does not fit.
    pub fn budget(mut self, budget: Arc<dyn MemoryBudget>) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Adds what the scan reads and skips to these counts.
    pub fn metrics(mut self, metrics: Arc<Metrics>) -> Self {
        self.metrics = metrics;
        self
    }

    /// Calls `check` often, on any thread that works on the scan or waits for it. An error from it ends the scan.
    pub fn interrupt(mut self, check: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        self.interrupt = Some(Arc::new(check));
        self
    }

    #[doc(hidden)]
    pub fn tuning(mut self, tuning: Tuning) -> Self {
        self.tuning = tuning;
        self
    }

    fn bind_lookup(&self, keys: &[(String, ArrayRef)]) -> Result<Lookup> {
        let row = self.table.shapes().logical_dtype()?;
        let mut columns = Vec::new();
        let mut dtypes = Vec::new();
        let mut arrays = Vec::new();
        for (name, array) in keys {
            let path = resolve(&row, name)?;
            dtypes.push(dtype_at(&row, &path)?.clone());
            arrays.push(array.clone());
            columns.push(path);
        }
        let cx = &mut Context::new(self.budget.clone(), MAX_DECODED_BYTES);
        let keys = Keys::from_arrow(&dtypes, &arrays, cx)?;
        Ok(Lookup { columns, keys })
    }

    /// Finds the columns, and gives the filters and the keys their meaning.
    fn bind(&self, output: Output) -> Result<Query> {
        let (projection, schema) = self.projection.resolve(&*self.table, self.strings)?;
        let mut terms = self.bound_filters.clone();
        for filter in &self.filters {
            terms.push(self.table.bind(filter)?);
        }
        let mut lookup = None;
        if let Some(keys) = &self.keys {
            // Each key column is first tested on its own, which can use an index, or skip files and zones.
            let bound = self.bind_lookup(keys)?;
            for (path, test) in bound.columns.iter().zip(bound.keys.tests()) {
                let column = BoundExpr::field(self.table.dtype(), path.clone())?;
                terms.push(Predicate::test(column, test.clone()));
            }
            // With one key column, its test finds exactly the rows.
            if self.tells_keys || bound.columns.len() > 1 {
                lookup = Some(bound);
            }
        }
        Ok(Query {
            projection,
            schema,
            output,
            filter: Predicate::all(terms),
            dynamic_filter: self.dynamic_filter.clone(),
            lookup,
            limit: self.limit,
            batch_rows: self.batch_rows,
            threads: self.threads,
            budget: self.budget.clone(),
            metrics: self.metrics.clone(),
            interrupt: self.interrupt.clone(),
            tuning: self.tuning,
        })
    }

    pub(super) fn plan(&self, output: Output) -> Result<Tasks> {
        let named = |error: Error| error.context(self.table.name());
        let query = self.bind(output).map_err(named)?;
        // Rows are numbered through all the files, so none can be left out where the caller gives numbers.
        let may_skip_files = matches!(self.rows, RowChoice::All) && self.tuning.shortcuts;
        let open_files = || self.table.files(may_skip_files.then_some(&query.filter));
        let files = with_check(self.interrupt.as_ref(), open_files)?;
        let rows = files.rows();
        let wanted = match &self.rows {
            RowChoice::All => Wanted::range(0..rows, rows),
            RowChoice::Range(range) => Wanted::range(range.clone(), rows),
            RowChoice::At(indices) => Wanted::at(indices, rows),
        };
        let plan = Plan::new(files.table.clone(), wanted.map_err(named)?, query).map_err(named)?;
        Ok(Tasks::new(plan, files, self.table.session().pool()))
    }

    pub(super) fn is_a_take(&self) -> bool {
        matches!(self.rows, RowChoice::At(_))
    }

    /// The schema of the result.
    pub fn schema(&self) -> Result<SchemaRef> {
        match self.projection.resolve(&*self.table, self.strings) {
            Ok((_, schema)) => Ok(schema),
            Err(error) => Err(error.context(self.table.name())),
        }
    }

    /// The positions of the table's columns that the result is made from, in order.
    pub fn input_columns(&self) -> Result<Vec<usize>> {
        let (fields, _) = self.projection.resolve(&*self.table, self.strings)?;
        let paths = fields.iter().flat_map(|field| field.source.columns());
        let columns: BTreeSet<_> = paths.map(|path| path[0]).collect();
        Ok(columns.into_iter().collect())
    }

    /// The query as independent units of work, for a host that has threads of its own. Their batches, in the order
    /// of the tasks, are the result. Under a [limit](Scan::limit) they may be more, and the host cuts them off.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use vortex_file::arrow_array::{ArrayRef, Int64Array, RecordBatch};
    /// # use vortex_file::{File, WriteOptions};
    /// # let delays: ArrayRef = Arc::new(Int64Array::from_iter_values(0..1000));
    /// # let batch = RecordBatch::try_from_iter([("delay", delays)])?;
    /// # let mut writer = WriteOptions::default().writer(Vec::new(), batch.schema())?;
    /// # writer.write(&batch)?;
    /// # let file = File::from_bytes(writer.finish()?)?;
    /// let count_rows = |task: vortex_file::Task| task.map(|batch| batch.unwrap().num_rows()).sum::<usize>();
    /// let tasks = file.scan().batch_rows(300).tasks()?;
    /// let threads: Vec<_> = tasks.map(|task| std::thread::spawn(move || count_rows(task))).collect();
    /// let counts: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    /// assert_eq!(counts, [300, 300, 300, 100]);
    /// # Ok::<(), vortex_file::Error>(())
    /// ```
    pub fn tasks(self) -> Result<Tasks> {
        self.plan(Output::Arrow)
    }

    /// [`Scan::tasks`] for a host that decodes into memory of its own, through
    /// [`Task::next_arrays`](crate::Task::next_arrays).
    pub fn array_tasks(self) -> Result<Tasks> {
        self.plan(Output::Encoded)
    }

    /// Runs the query, a few batches ahead of the caller.
    pub fn batches(self) -> Result<Batches> {
        Ok(Batches::new(self.tasks()?))
    }

    /// [`Scan::batches`] for any asynchronous executor. Polling it decodes, but never waits for a store.
    pub fn stream(self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let mut batches = OrderedBatches::new(self.tasks()?);
        let stream = futures::stream::poll_fn(move |cx| batches.poll_next(cx));
        Ok(stream.map(|batch| batch?.into_arrow()).boxed())
    }

    /// The whole result as one batch.
    pub fn into_batch(self) -> Result<RecordBatch> {
        let batches = self.batches()?;
        let schema = batches.schema();
        let mut all = batches.collect::<Result<Vec<_>>>()?;
        if all.len() == 1 {
            return Ok(all.remove(0));
        }
        Ok(arrow_select::concat::concat_batches(&schema, &all)?)
    }

    /// The result without decoding it: for each batch, its number of rows and an array for each column.
    pub fn arrays(self) -> Result<impl Iterator<Item = Result<(usize, Vec<Array>)>> + Send> {
        let with_rows = |batch: Batch| Ok((batch.rows, batch.into_encoded()?));
        let batches = OrderedBatches::new(self.plan(Output::Encoded)?);
        Ok(batches.map(move |batch| with_rows(batch?)))
    }

    /// The result of a [`Scan::lookup`], with the keys that each row matched.
    pub fn matches(mut self) -> Result<impl Iterator<Item = Result<Matches>> + Send> {
        ensure!(self.keys.is_some(), Invalid, "only a lookup has matches");
        self.tells_keys = true;
        let tasks = self.tasks()?;
        let plan = tasks.scan.plan.clone();
        Ok(OrderedBatches::new(tasks).map(move |batch| matches_in(batch?, &plan)))
    }

    /// The numbers in the table of the result's rows, a batch at a time. It reads only what the filters need.
    pub fn positions(self) -> Result<impl Iterator<Item = Result<Rows>> + Send> {
        ensure!(
            !self.is_a_take(),
            Invalid,
            "a take has the positions that it was given"
        );
        let mut scan = self.fields(Vec::new());
        if matches!(scan.rows, RowChoice::All) {
            // With a range, no file is left out of the numbering.
            scan.rows = RowChoice::Range(0..scan.table.files(None)?.rows());
        }
        let batches = OrderedBatches::new(scan.plan(Output::Encoded)?);
        Ok(batches.map(|batch| Ok(batch?.positions)))
    }

    /// The number of rows in the result. It reads only what the filters need.
    pub fn count(self) -> Result<usize> {
        let tasks = self.fields(Vec::new()).plan(Output::Encoded)?;
        match tasks.known_rows() {
            Some(rows) => Ok(rows),
            None => OrderedBatches::new(tasks)
                .map(|batch| Ok(batch?.rows))
                .sum(),
        }
    }
}

fn matches_in(batch: Batch, plan: &Plan) -> Result<Matches> {
    let mut pairs = Vec::with_capacity(batch.keys.len());
    if let Some(lookup) = &plan.query().lookup {
        for (row, &key) in batch.keys.iter().enumerate() {
            pairs.extend(lookup.keys.positions(key).map(|position| (row, position)));
        }
    }
    Ok(Matches {
        pairs,
        batch: batch.into_arrow()?,
    })
}
