//! Merging runs: the caller takes cuts off their fronts, and any thread sorts those.

use std::cmp::Ordering;
use std::sync::Arc;

use vortex_array::{Array, Result};

use super::block::{Page, SortSchema};
use super::limits::Limits;
use super::order::KeyRow;
use super::spill::SpilledRun;
use crate::runtime::ordered::Ordered;
use crate::runtime::threads::Pool;
use crate::write::options::Interrupt;

/// What all the steps of a sort share.
#[derive(Clone)]
pub(super) struct SortSetup {
    pub schema: Arc<SortSchema>,
    pub limits: Limits,
    pub pool: Pool,
    pub threads: usize,
    pub interrupt: Interrupt,
}

/// Pages in order.
pub(super) enum Run {
    InMemory(std::vec::IntoIter<Page>),
    Spilled(SpilledRun),
}

/// A page, and the position of its run. Of equal rows, those of the earlier run come first.
struct RunPage {
    run: usize,
    page: Page,
}

impl RunPage {
    /// How a `row` of another `run` is ordered against this page's last.
    fn place_of(&self, row: KeyRow<'_>, run: usize) -> Ordering {
        row.compare(self.page.last_row()).then(run.cmp(&self.run))
    }

    /// Takes away the rows that come before the last row of `bound`.
    fn take_before(&mut self, bound: &Self) -> Self {
        let mut unknown = self.page.rows.clone();
        while !unknown.is_empty() {
            let middle = unknown.start.midpoint(unknown.end);
            if bound.place_of(self.page.key_row(middle), self.run).is_lt() {
                unknown.start = middle + 1;
            } else {
                unknown.end = middle;
            }
        }
        let mut page = self.page.clone();
        page.rows.end = unknown.start;
        self.page.rows.start = unknown.start;
        Self {
            run: self.run,
            page,
        }
    }
}

/// Cuts runs so that all rows of one cut come before all rows of the next.
struct Cutter {
    runs: Vec<Run>,
    /// The first page of each run that has rows left. The one that ends first is the last here.
    fronts: Vec<RunPage>,
}

impl Cutter {
    fn new(runs: Vec<Run>, schema: &SortSchema) -> Result<Self> {
        let mut cutter = Self {
            runs,
            fronts: Vec::new(),
        };
        for run in 0..cutter.runs.len() {
            cutter.turn_page(run, schema)?;
        }
        Ok(cutter)
    }

    fn turn_page(&mut self, run: usize, schema: &SortSchema) -> Result<()> {
        let next = match &mut self.runs[run] {
            Run::InMemory(pages) => pages.next(),
            Run::Spilled(spilled) => spilled.next_page(schema)?,
        };
        if let Some(page) = next {
            let ends_later = |front: &RunPage| front.place_of(page.last_row(), run).is_lt();
            let position = self.fronts.partition_point(ends_later);
            self.fronts.insert(position, RunPage { run, page });
        }
        Ok(())
    }

    /// About `cut_bytes` of rows, in the order of their runs.
    fn next_cut(&mut self, cut_bytes: usize, schema: &SortSchema) -> Result<Option<Vec<Page>>> {
        // Whole pages are taken in the order of their ends. Then each run gives up its rows before the last such end.
        let mut cut = Vec::new();
        let mut bytes = 0;
        while bytes < cut_bytes
            && let Some(front) = self.fronts.pop()
        {
            self.turn_page(front.run, schema)?;
            bytes += front.page.bytes;
            cut.push(front);
        }
        let Some(bound) = cut.last() else {
            return Ok(None);
        };
        let heads = self.fronts.iter_mut().map(|front| front.take_before(bound));
        let heads: Vec<_> = heads.filter(|head| !head.page.rows.is_empty()).collect();
        cut.extend(heads);
        cut.sort_by_key(|part| part.run);
        Ok(Some(cut.into_iter().map(|part| part.page).collect()))
    }
}

/// Sorts the columns of one cut, and makes a result of them.
type SortCut<T> = dyn Fn(Vec<Array>) -> Result<T> + Send + Sync;

/// The rows of some runs in order, a cut at a time.
pub struct Merge<T> {
    setup: SortSetup,
    cutter: Cutter,
    sort_cut: Arc<SortCut<T>>,
    running: Ordered<Result<T>>,
}

impl<T: Send + 'static> Merge<T> {
    pub(super) fn new(
        runs: Vec<Run>,
        setup: &SortSetup,
        sort_cut: impl Fn(Vec<Array>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Self {
            cutter: Cutter::new(runs, &setup.schema)?,
            sort_cut: Arc::new(sort_cut),
            running: Ordered::new(setup.pool.clone(), setup.threads),
            setup: setup.clone(),
        })
    }

    pub fn next_cut(&mut self) -> Result<Option<T>> {
        let SortSetup { schema, limits, .. } = &self.setup;
        self.setup.interrupt.check()?;
        while self.running.len() < limits.jobs
            && let Some(cut) = self.cutter.next_cut(limits.block_bytes, schema)?
        {
            let schema = schema.clone();
            let sort_cut = self.sort_cut.clone();
            self.running
                .push(async move { sort_cut(schema.join(cut)?) });
            if self.running.len() > 1 {
                self.running.call_helpers();
            }
        }
        self.running.wait_for_next().transpose()
    }
}
