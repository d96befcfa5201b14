//! Holding each block for the mixes that draw on it.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use vortex_array::{Error, Result};

use super::blocks::WINDOW_BYTES;
use super::loading::{EpochInput, LoadedBlock, load};

/// The most blocks that are asked of a store in one go.
pub(super) const BLOCKS_FETCHED_AT_ONCE: usize = 32;

/// The read of a block. Whichever job waits for it first does the work.
pub(super) type BlockRead = Shared<BoxFuture<'static, Result<Arc<LoadedBlock>, Arc<Error>>>>;

/// The blocks that mixes still to be started will need.
pub(super) struct Window {
    input: Arc<EpochInput>,
    /// The mixes that the caller wants rows of.
    wanted: Range<usize>,
    /// By the position of the visit.
    reads: HashMap<usize, BlockRead>,
}

impl Window {
    pub fn new(input: Arc<EpochInput>, wanted: Range<usize>) -> Self {
        Self {
            input,
            wanted,
            reads: HashMap::default(),
        }
    }

    pub fn read(&mut self, visit: usize) -> BlockRead {
        let read = self.reads.entry(visit).or_insert_with(|| {
            let loaded = load(self.input.clone(), visit, self.wanted.clone());
            let shareable = loaded.map(|loaded| loaded.map(Arc::new).map_err(Arc::new));
            shareable.boxed().shared()
        });
        read.clone()
    }

    /// Lets go of the blocks that are used up before `mix`. Jobs that still need one hold it themselves.
    pub fn advance_to(&mut self, mix: usize) {
        let order = &self.input.order;
        self.reads
            .retain(|&visit, _| order.visit(visit).time.end > mix as f64);
    }

    /// Lets the reads that have failed be tried again.
    pub fn forget_failed(&mut self) {
        self.reads
            .retain(|_, read| !matches!(read.peek(), Some(Err(_))));
    }

    /// Asks stores for some more of the next window's worth of blocks, from `mix` on.
    pub fn prefetch(&mut self, mix: usize) {
        let input = self.input.clone();
        if !input.files.has_latency {
            return;
        }
        let mut weight = 0usize;
        let mut started = 0;
        for &visit in input.order.starting_in(mix..self.wanted.end) {
            if weight >= WINDOW_BYTES || started == BLOCKS_FETCHED_AT_ONCE {
                break;
            }
            weight = weight.saturating_add(input.order.visit(visit).block.weight);
            if !self.reads.contains_key(&visit) {
                // The first poll sends the requests. The result is kept for the job that waits for it.
                self.read(visit).now_or_never();
                started += 1;
            }
        }
    }
}
