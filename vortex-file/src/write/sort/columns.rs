//! The course of a sort: rows become blocks, blocks are spilled when memory is full, and at the end all is merged.

use std::sync::Arc;

use arrow_schema::Schema;
use vortex_array::{Array, Context, DType, Result, ensure};
use vortex_layout::write::{ShouldCopy, Sizes, Stripe, Stripes};

use super::block::{Page, SORTING_BYTES_PER_ROW, SortSchema, StringBytes};
use super::limits::{CHARGE_PER_KEPT_BYTE, Limits};
use super::merge::{Merge, Run, SortSetup};
use super::order::has_order;
use super::spill::{SerializedPage, SpillWriter};
use crate::runtime::ordered::Ordered;
use crate::write::options::WriteOptions;
use crate::write::sort_key::SortKey;

/// Sorts rows that come as an array for each column.
pub struct ColumnSorter {
    /// Each stripe becomes a block.
    stripes: Stripes,
    runs: Runs,
    cx: Context,
}

/// The rows so far: first those that are spilled, then the sorted blocks, and then those that are being sorted.
struct Runs {
    setup: SortSetup,
    spilled: Option<SpillWriter>,
    blocks: Vec<Run>,
    sorting: Ordered<Result<Vec<Page>>>,
    /// The size of the rows in memory, and the most that it has been.
    kept_bytes: usize,
    charged_bytes: usize,
    /// It is not lowered by a spill, since that memory will be used again.
    charge: Context,
}

/// The sorted rows, a few megabytes at a time.
pub struct SortedCuts<T> {
    merge: Merge<T>,
    _charge: Context,
}

fn sort_schema(schema: &Schema, dtype: &DType, keys: &[SortKey]) -> Result<SortSchema> {
    let fields = dtype.fields().unwrap_or_default().to_vec();
    let mut bound_keys = Vec::with_capacity(keys.len());
    for key in keys {
        let key = key.bind(schema)?;
        let field = schema.field(key.column);
        ensure!(
            has_order(&fields[key.column].dtype),
            Invalid,
            "cannot sort by {:?}, since values of {} have no order",
            field.name(),
            field.data_type()
        );
        bound_keys.push(key);
    }
    Ok(SortSchema {
        fields,
        keys: bound_keys,
    })
}

impl ColumnSorter {
    /// For rows of `schema`, which are stored as the struct type `dtype`.
    pub fn new(
        schema: &Schema,
        dtype: &DType,
        keys: &[SortKey],
        options: &WriteOptions,
    ) -> Result<Self> {
        let budget = options.budget_in_force();
        let threads = options.thread_count();
        let limits = Limits::new(options.sizes.sort_bytes, budget.as_deref(), threads);
        let block_sizes = Sizes {
            stripe_rows: (limits.block_bytes / SORTING_BYTES_PER_ROW / 2).max(1),
            stripe_bytes: limits.block_bytes,
            ..options.sizes
        };
        let setup = SortSetup {
            schema: Arc::new(sort_schema(schema, dtype, keys)?),
            limits,
            pool: options.session.pool(),
            threads,
            interrupt: options.interrupt.clone(),
        };
        Ok(Self {
            stripes: Stripes::new(dtype, block_sizes),
            runs: Runs {
                spilled: None,
                blocks: Vec::new(),
                sorting: Ordered::new(setup.pool.clone(), threads),
                kept_bytes: 0,
                charged_bytes: 0,
                charge: Context::new(budget, usize::MAX),
                setup,
            },
            cx: options.context(),
        })
    }

    /// The size of the rows that are in memory.
    pub fn bytes(&self) -> usize {
        self.stripes.waiting_bytes() + self.runs.kept_bytes
    }

    /// Adds the `rows` rows of `columns`.
    pub fn push(
        &mut self,
        columns: &[Array],
        rows: usize,
        should_copy: ShouldCopy<'_>,
    ) -> Result<()> {
        let pool = self.runs.setup.pool.clone();
        let threads = self.runs.setup.threads;
        self.stripes.push_all(
            columns,
            rows,
            should_copy,
            &|count, work| pool.parallel_for(threads, count, work),
            &self.cx,
            &mut |stripe| self.runs.add_block(stripe),
        )
    }

    /// The sorted rows. `finish_cut` is given the decoded columns of some at a time, on any thread.
    pub fn finish<T: Send + 'static>(
        mut self,
        finish_cut: impl Fn(Vec<Array>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<SortedCuts<T>> {
        self.stripes
            .finish(&mut |stripe| self.runs.add_block(stripe))?;
        let runs = self.runs.take_all()?;
        let schema = self.runs.setup.schema.clone();
        let sort_cut =
            move |cut| finish_cut(schema.sort(cut, StringBytes::Stay, &mut Context::default())?);
        Ok(SortedCuts {
            merge: Merge::new(runs, &self.runs.setup, sort_cut)?,
            _charge: self.runs.charge,
        })
    }
}

impl<T: Send + 'static> SortedCuts<T> {
    pub fn next_cut(&mut self) -> Result<Option<T>> {
        self.merge.next_cut()
    }
}

impl Runs {
    fn add_block(&mut self, stripe: Stripe) -> Result<()> {
        self.make_room(stripe.bytes())?;
        let columns = stripe.into_columns()?;
        let schema = self.setup.schema.clone();
        let page_bytes = self.setup.limits.page_bytes;
        self.sorting
            .push(async move { schema.sorted_pages(columns, page_bytes, &mut Context::default()) });
        if self.sorting.len() > 1 {
            self.sorting.call_helpers();
        }
        self.wait_until_sorting(self.setup.limits.jobs - 1)
    }

    /// Spills the blocks if `bytes` more would not fit beside them.
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        let limits = self.setup.limits;
        let blocks = self.blocks.len() + self.sorting.len();
        let fits = self.kept_bytes + bytes <= limits.kept_bytes
            && blocks < limits.kept_blocks
            && self.charge_for(self.kept_bytes + bytes).is_ok();
        if !fits && blocks > 0 {
            self.spill()?;
        }
        self.kept_bytes += bytes;
        self.charge_for(self.kept_bytes)
    }

    fn charge_for(&mut self, kept_bytes: usize) -> Result<()> {
        if kept_bytes > self.charged_bytes {
            let more = kept_bytes - self.charged_bytes;
            self.charge.charge(more * CHARGE_PER_KEPT_BYTE)?;
            self.charged_bytes = kept_bytes;
        }
        Ok(())
    }

    /// Helps to sort blocks until at most `most` are left to do.
    fn wait_until_sorting(&mut self, most: usize) -> Result<()> {
        while self.sorting.len() > most
            && let Some(pages) = self.sorting.wait_for_next()
        {
            self.blocks.push(Run::InMemory(pages?.into_iter()));
            self.setup.interrupt.check()?;
        }
        Ok(())
    }

    /// Merges the blocks into one run in the file.
    fn spill(&mut self) -> Result<()> {
        self.wait_until_sorting(0)?;
        let file = match &mut self.spilled {
            Some(file) => file,
            none => none.insert(SpillWriter::new()?),
        };
        self.kept_bytes = 0;
        merge_into(file, std::mem::take(&mut self.blocks), &self.setup)
    }

    /// All the rows, as few enough runs for one merge.
    fn take_all(&mut self) -> Result<Vec<Run>> {
        self.wait_until_sorting(0)?;
        let mut runs = Vec::new();
        if let Some(file) = self.spilled.take() {
            let file = with_few_runs(file, &self.setup)?;
            runs.extend(file.into_runs().map(Run::Spilled));
        }
        runs.append(&mut self.blocks);
        Ok(runs)
    }
}

/// Merges neighbouring runs into a new file, until a page of each run fits in memory.
fn with_few_runs(mut file: SpillWriter, setup: &SortSetup) -> Result<SpillWriter> {
    loop {
        let at_once = setup.limits.merged_runs(file.largest_page_bytes());
        if file.run_count() <= at_once {
            return Ok(file);
        }
        let mut runs = file.into_runs().map(Run::Spilled).peekable();
        file = SpillWriter::new()?;
        while runs.peek().is_some() {
            merge_into(&mut file, runs.by_ref().take(at_once).collect(), setup)?;
        }
    }
}

fn merge_into(file: &mut SpillWriter, runs: Vec<Run>, setup: &SortSetup) -> Result<()> {
    let schema = setup.schema.clone();
    let page_bytes = setup.limits.page_bytes;
    let serialize = move |cut| -> Result<Vec<SerializedPage>> {
        let cx = &mut Context::default();
        let pages = schema.sorted_pages(cut, page_bytes, cx)?;
        let serialized = pages
            .iter()
            .map(|page| SerializedPage::new(page, &schema, cx));
        serialized.collect()
    };
    let mut merge = Merge::new(runs, setup, serialize)?;
    while let Some(pages) = merge.next_cut()? {
        for page in &pages {
            file.write(page)?;
        }
    }
    file.end_run();
    Ok(())
}
