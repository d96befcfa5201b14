//! Running an epoch's jobs: a few mixes are made ahead, on the session's threads, as far as memory allows.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;

use vortex_array::{Context, Error, ErrorKind, MAX_DECODED_BYTES, Result, ensure};
use vortex_layout::scan::Plan;

use super::blocks::blocks_of;
use super::kept::KeptRows;
use super::loading::EpochInput;
use super::mixing::{BlockRuns, MixJob, Mixed};
use super::options::Shuffle;
use super::order::EpochOrder;
use super::piece::Piece;
use super::window::Window;
use crate::read::scan::Scan;
use crate::runtime::block_on::block_on;
use crate::runtime::ordered::Ordered;

/// With this many more jobs than threads, none runs dry while the caller is busy with its batches.
const SPARE_JOBS: usize = 2;
/// Each job holds a mix, so this bounds their memory, however many threads there are.
const MOST_JOBS_AHEAD: usize = 8;
/// After a job was halved, each one that succeeds lets the next have one part in this many more rows.
const GROWTH_DIVISOR: usize = 16;

/// Gives the pieces of an epoch in order. Dropping it stops the work.
pub(super) struct EpochRunner {
    input: Arc<EpochInput>,
    kept: KeptRows,
    _kept_charge: Context,
    batch_rows: usize,
    /// The places of the epoch that the caller wants, and the first of those that no job has.
    places: Range<usize>,
    next_place: usize,
    window: Window,
    running: Ordered<Result<Mixed>>,
    /// The places of each running job.
    running_places: VecDeque<Range<usize>>,
    /// How many jobs may run, and how many rows each may have. Both go down when memory is short.
    most_jobs: usize,
    most_job_rows: usize,
    /// The pieces that are left of the last job.
    mixed: Option<Mixed>,
}

impl EpochRunner {
    pub fn new(scan: Scan, shuffle: &Shuffle) -> Result<Self> {
        ensure!(!scan.is_a_take(), Invalid, "a take has its own order");
        let table = scan.table.clone();
        let files = table.files(None)?;
        shuffle.check(files.rows())?;
        let plan = scan.clone().tasks()?.scan.plan.clone();
        let query = plan.query();

        let mut charge = Context::new(query.budget.clone(), MAX_DECODED_BYTES);
        let kept = if shuffle.mask.is_none() && plan.known_rows() == Some(files.rows()) {
            KeptRows::All
        } else {
            KeptRows::find(scan, files.rows(), shuffle.mask.as_ref(), &mut charge)?
        };
        let places = shuffle.places(kept.rank(files.rows()));
        let order = EpochOrder::new(blocks_of(&files, &kept)?, shuffle.seed);
        let mixes = order.mix_at(places.start)..order.mix_at(places.end.saturating_sub(1)) + 1;

        let mut paths: Vec<_> = query.projected_columns().cloned().collect();
        paths.sort_unstable();
        paths.dedup();
        let threads = query.threads;
        let running = Ordered::new(table.session().pool(), threads);
        let input = Arc::new(EpochInput {
            table,
            files,
            plan,
            paths,
            order,
        });
        Ok(Self {
            window: Window::new(input.clone(), mixes),
            input,
            kept,
            _kept_charge: charge,
            batch_rows: shuffle.batch_rows,
            next_place: places.start,
            places,
            running,
            running_places: VecDeque::new(),
            most_jobs: MOST_JOBS_AHEAD.min(threads + SPARE_JOBS),
            most_job_rows: usize::MAX,
            mixed: None,
        })
    }

    pub fn plan(&self) -> &Plan {
        &self.input.plan
    }

    /// The number of rows in all the pieces.
    pub fn rows(&self) -> usize {
        self.places.len()
    }

    pub fn next_piece(&mut self) -> Result<Option<Piece>> {
        loop {
            if let Some(mixed) = &mut self.mixed
                && let Some(piece) = mixed.pieces.next()
            {
                return Ok(Some(piece));
            }
            self.mixed = None;
            self.start_jobs();
            let Some(places) = self.running_places.pop_front() else {
                return Ok(None);
            };
            match self.wait_for_job() {
                Ok(mixed) => self.mixed = Some(mixed),
                Err(error) => self.retry_with_less(places, error)?,
            }
        }
    }

    fn wait_for_job(&mut self) -> Result<Mixed> {
        let mixed = block_on(poll_fn(|cx| {
            self.input.plan.check_interrupt()?;
            let next = self.running.poll_next(cx);
            next.map(|mixed| mixed.expect("each range of places has a job"))
        }))?;
        if self.next_place < self.places.end {
            let next_mix = self.input.order.mix_at(self.next_place);
            self.window.prefetch(next_mix);
        }
        // Only a few rows may have been that wide. A slow rise seldom makes a job fail again.
        self.most_job_rows = self
            .most_job_rows
            .saturating_add(self.most_job_rows.div_ceil(GROWTH_DIVISOR));
        Ok(mixed)
    }

    /// After a job has failed for lack of memory, it and all later ones start again: one at a time if the budget has
    /// refused, and else with half the rows. That does not change the order.
    fn retry_with_less(&mut self, places: Range<usize>, error: Error) -> Result<()> {
        if error.is_refusal() && self.most_jobs > 1 {
            self.most_jobs = 1;
            // Dropping a job that is running would not free its memory at once.
            while self.running.wait_for_next().is_some() {}
        } else if error.kind() == ErrorKind::Limit && places.len() > 1 {
            self.most_job_rows = places.len() / 2;
            self.running.clear();
        } else {
            return Err(error);
        }
        self.running_places.clear();
        self.window.forget_failed();
        self.next_place = places.start;
        Ok(())
    }

    fn start_jobs(&mut self) {
        while self.running.len() < self.most_jobs && self.next_place < self.places.end {
            let job = self.next_job();
            let end = self.next_place + job.places.len();
            self.running_places.push_back(self.next_place..end);
            self.next_place = end;
            self.running.push(job.run());
        }
        if self.running.len() > 1 {
            self.running.call_helpers();
        }
    }

    /// The job for the places from `next_place` to the end of their mix, or as many of them as it may have.
    fn next_job(&mut self) -> MixJob {
        let order = &self.input.order;
        let mix = order.mix_at(self.next_place);
        let first_place = order.first_place(mix);
        let end = order.first_place(mix + 1).min(self.places.end);
        let len = self.most_job_rows.min(end - self.next_place);
        let place_in_mix = self.next_place - first_place;

        self.window.advance_to(mix);
        let mut blocks = Vec::new();
        for runs in order
            .runs(mix)
            .chunk_by(|left, right| left.visit == right.visit)
        {
            let visit = runs[0].visit;
            let block = &order.visit(visit).block;
            let rows = runs.iter().map(|run| self.kept.rows(run.ranks.clone()));
            blocks.push(BlockRuns {
                file: block.file,
                runs: rows
                    .map(|rows| rows.counted_from(block.rows.start))
                    .collect(),
                read: self.window.read(visit),
            });
        }
        MixJob {
            input: self.input.clone(),
            mix,
            blocks,
            places: place_in_mix..place_in_mix + len,
            batch_rows: self.batch_rows,
            rows_before: (self.next_place - self.places.start) % self.batch_rows,
        }
    }
}

impl Drop for EpochRunner {
    fn drop(&mut self) {
        self.input.plan.cancel();
    }
}
