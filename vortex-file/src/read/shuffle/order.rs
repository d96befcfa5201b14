//! Which rows go into which mix, and in what order they leave it.
//!
//! Time is counted in mixes. The table is cut into lanes, and each lane spreads its blocks, in a random order, over the
//! whole epoch. So each mix has its share of every lane, and needs about one block of each. What a block has given by
//! some time is a formula, and so an epoch can start anywhere.
//!
//! Times are floats. Only `+ - * /` and rounding touch them, which give the same bits on every machine.

use std::ops::Range;

use super::blocks::{Block, LEAST_BLOCK_BYTES, WINDOW_BYTES};
use super::options::share;
use super::random::Random;

/// The strands in use are the places of the table that a mix draws on. Each costs a call to every column's decoder.
/// On TPC-H's `lineitem`, twice the least number made an epoch a fifth slower.
const LEAST_STRANDS: usize = 64;
const STRANDS_PER_LANE: usize = 2;
const MOST_LANES: usize = WINDOW_BYTES / LEAST_BLOCK_BYTES;
/// A window of heavy blocks grows until it has this many, up to a point.
const LEAST_LANES: usize = 16;
const MOST_GROWN_WINDOW_BYTES: usize = 3 * WINDOW_BYTES;

/// What a generator is for.
enum Draw {
    Lane,
    Block,
    Mix,
}

/// The order of one epoch. A row's *place* is its number in that order.
pub(super) struct EpochOrder {
    random: Random,
    /// Lane after lane, and within a lane by time.
    visits: Vec<Visit>,
    /// The positions of each lane's visits.
    lanes: Vec<Range<usize>>,
    /// The positions of all visits, by the time at which they start.
    by_start: Vec<usize>,
    mixes: usize,
}

/// A block, and when it is in use.
pub(super) struct Visit {
    pub block: Block,
    pub time: Range<f64>,
    /// The rows in its lane's earlier visits.
    rows_before: usize,
    strands: usize,
    random: Random,
}

/// A part of a block. It gives its rows at an even pace, from a random one to the end and then from the start.
struct Strand {
    ranks: Range<usize>,
    first: usize,
    /// Added before rounding, so that strands of few rows do not all give theirs at the same time.
    phase: f64,
}

/// Neighbouring kept rows that go into one mix.
pub(super) struct Run {
    /// The position of the visit to their block.
    pub visit: usize,
    pub ranks: Range<usize>,
}

impl Visit {
    fn strands(&self) -> impl Iterator<Item = Strand> {
        let all = &self.block.ranks;
        let edge = move |strand| all.start + share(all.len(), strand, self.strands);
        let mut random = self.random;
        (0..self.strands).map(move |strand| {
            let ranks = edge(strand)..edge(strand + 1);
            Strand {
                first: random.below(ranks.len()),
                phase: random.fraction(),
                ranks,
            }
        })
    }

    /// The number of rows that `strand` gives to the mixes before `mix`.
    fn given(&self, strand: &Strand, mix: usize) -> usize {
        let now = mix as f64;
        let len = strand.ranks.len();
        if now >= self.time.end {
            return len;
        }
        if now <= self.time.start {
            return 0;
        }
        let progress = (now - self.time.start) / (self.time.end - self.time.start);
        len.min((len as f64 * progress + strand.phase) as usize)
    }

    /// Calls `add` with the ranks of each run that it gives to `mix`.
    fn runs(&self, mix: usize, mut add: impl FnMut(Range<usize>)) {
        if mix as f64 <= self.time.start && self.time.end <= (mix + 1) as f64 {
            return add(self.block.ranks.clone());
        }
        for strand in self.strands() {
            let Range { start, end } = strand.ranks;
            let from = start + strand.first + self.given(&strand, mix);
            let to = start + strand.first + self.given(&strand, mix + 1);
            // What lies past the end of the strand stands for its start.
            let wrapped = |rank: usize| start + rank.saturating_sub(end);
            for run in [from.min(end)..to.min(end), wrapped(from)..wrapped(to)] {
                if !run.is_empty() {
                    add(run);
                }
            }
        }
    }
}

fn mixes_in(blocks: &[Block]) -> f64 {
    blocks.iter().map(|block| block.mixes).sum()
}

/// As many lanes as the window holds blocks. A block counts for as long as it is in use.
fn lane_count(blocks: &[Block]) -> usize {
    let held = blocks.iter().map(|block| block.weight as f64 * block.mixes);
    let usual_weight = ((held.sum::<f64>() / mixes_in(blocks)) as usize).max(1);
    let least = (MOST_GROWN_WINDOW_BYTES / usual_weight).clamp(1, LEAST_LANES);
    (WINDOW_BYTES / usual_weight).clamp(least, MOST_LANES)
}

/// Cuts the table into `count` lanes of about equal work. A block goes to the lane that its middle falls in.
fn cut_into_lanes(blocks: Vec<Block>, count: usize) -> Vec<Vec<Block>> {
    let total = mixes_in(&blocks);
    let mut lanes: Vec<Vec<Block>> = (0..count).map(|_| Vec::new()).collect();
    let mut before = 0.0;
    for block in blocks {
        let lane = ((before + block.mixes / 2.0) / total * count as f64) as usize;
        before += block.mixes;
        lanes[lane.min(count - 1)].push(block);
    }
    lanes.retain(|lane| !lane.is_empty());
    lanes
}

impl EpochOrder {
    pub fn new(blocks: Vec<Block>, seed: u64) -> Self {
        let total = mixes_in(&blocks);
        let mut order = Self {
            random: Random::new(seed),
            visits: Vec::with_capacity(blocks.len()),
            lanes: Vec::new(),
            by_start: (0..blocks.len()).collect(),
            mixes: total.ceil() as usize,
        };
        let lanes = lane_count(&blocks);
        let all_strands = LEAST_STRANDS.max(STRANDS_PER_LANE * lanes);
        for lane in cut_into_lanes(blocks, lanes) {
            let strands = (all_strands as f64 * mixes_in(&lane) / total).round() as usize;
            order.add_lane(lane, strands);
        }
        let start = |visit: usize| order.visits[visit].time.start;
        order
            .by_start
            .sort_by(|&left, &right| start(left).total_cmp(&start(right)));
        order
    }

    fn random(&self, purpose: Draw, number: usize) -> Random {
        self.random.child(purpose as usize).child(number)
    }

    fn add_lane(&mut self, mut blocks: Vec<Block>, strands: usize) {
        self.random(Draw::Lane, self.lanes.len())
            .shuffle(&mut blocks);
        let first = self.visits.len();
        // `done` is summed in the same order, so the last visit ends exactly with the epoch.
        let total = mixes_in(&blocks);
        let mut done = 0.0;
        let mut rows_before = 0;
        for block in blocks {
            let start = done / total * self.mixes as f64;
            done += block.mixes;
            let rows = block.ranks.len();
            let end = done / total * self.mixes as f64;
            self.visits.push(Visit {
                block,
                time: start..end,
                rows_before,
                strands: strands.clamp(1, rows),
                random: self.random(Draw::Block, self.visits.len()),
            });
            rows_before += rows;
        }
        self.lanes.push(first..self.visits.len());
    }

    pub fn visit(&self, position: usize) -> &Visit {
        &self.visits[position]
    }

    /// The position of the first of a lane's visits that is not over when `mix` starts, or else of its last.
    fn current(&self, lane: &Range<usize>, mix: usize) -> usize {
        let all_but_last = &self.visits[lane.start..lane.end - 1];
        lane.start + all_but_last.partition_point(|visit| visit.time.end <= mix as f64)
    }

    /// The place of the first row of `mix`.
    pub fn first_place(&self, mix: usize) -> usize {
        let mut rows = 0;
        for lane in &self.lanes {
            let visit = &self.visits[self.current(lane, mix)];
            let given = visit.strands().map(|strand| visit.given(&strand, mix));
            rows += visit.rows_before + given.sum::<usize>();
        }
        rows
    }

    /// The mix that has the row at `place`, by bisection.
    pub fn mix_at(&self, place: usize) -> usize {
        let mut candidates = 0..self.mixes;
        while candidates.len() > 1 {
            let middle = candidates.start.midpoint(candidates.end);
            if self.first_place(middle) <= place {
                candidates.start = middle;
            } else {
                candidates.end = middle;
            }
        }
        candidates.start
    }

    /// The rows of `mix`. The runs of one block are next to each other.
    pub fn runs(&self, mix: usize) -> Vec<Run> {
        let mut runs = Vec::new();
        for lane in &self.lanes {
            for visit in self.current(lane, mix)..lane.end {
                if self.visits[visit].time.start > (mix + 1) as f64 {
                    break;
                }
                self.visits[visit].runs(mix, |ranks| runs.push(Run { visit, ranks }));
            }
        }
        runs
    }

    /// For each place in `mix`, which of the `rows` rows of its runs comes there.
    pub fn permutation(&self, mix: usize, rows: usize) -> Vec<u32> {
        let mut permutation: Vec<u32> = (0..rows as u32).collect();
        self.random(Draw::Mix, mix).shuffle(&mut permutation);
        permutation
    }

    /// The positions of the visits that start during `mixes`, the earliest first.
    pub fn starting_in(&self, mixes: Range<usize>) -> &[usize] {
        let count_before = |mix: usize| {
            let is_earlier = |&visit: &usize| self.visits[visit].time.start < mix as f64;
            self.by_start.partition_point(is_earlier)
        };
        &self.by_start[count_before(mixes.start)..count_before(mixes.end)]
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use vortex_testkit::for_seeds;

    use super::*;

    /// Blocks end to end, each of this many rows, bytes and mixes.
    fn blocks(sizes: impl Iterator<Item = (usize, usize, f64)>) -> Vec<Block> {
        let mut blocks: Vec<Block> = Vec::new();
        for (len, weight, mixes) in sizes {
            let start = blocks.last().map_or(0, |last| last.rows.end);
            blocks.push(Block {
                file: 0,
                rows: start..start + len,
                ranks: start..start + len,
                weight,
                mixes,
            });
        }
        blocks
    }

    #[test]
    fn each_row_is_in_one_mix_however_uneven_the_blocks() {
        for_seeds(30, |rng| {
            let count = rng.random_range(1..300);
            let blocks = blocks((0..count).map(|_| {
                let rows = *[1, 2, 7, 300].choose(rng).unwrap();
                let mixes = *[1e-18, 1e-3, 0.25, 1.0].choose(rng).unwrap();
                (rows, 1 << rng.random_range(0..28), mixes)
            }));
            let rows = blocks[count - 1].rows.end;
            let order = EpochOrder::new(blocks, rng.random());
            let mut seen = Vec::new();
            for mix in 0..order.mixes {
                let first = seen.len();
                assert_eq!(order.first_place(mix), first);
                seen.extend(order.runs(mix).into_iter().flat_map(|run| run.ranks));
                if seen.len() > first {
                    assert_eq!(order.mix_at(first), mix);
                }
            }
            seen.sort_unstable();
            assert!(seen.into_iter().eq(0..rows));
        });
    }

    #[test]
    fn each_mix_of_a_terabyte_draws_on_all_of_it_from_a_window_of_blocks() {
        const BLOCKS: usize = 1 << 18;
        const BLOCK_ROWS: usize = 1000;
        const BLOCK_BYTES: usize = 4 << 20;
        let sizes = std::iter::repeat_n((BLOCK_ROWS, BLOCK_BYTES, 0.7), BLOCKS);
        let order = EpochOrder::new(blocks(sizes), 1);
        for mix in (0..order.mixes).step_by(997) {
            let mut runs = order.runs(mix);
            runs.dedup_by_key(|run| run.visit);
            assert!(runs.len() * BLOCK_BYTES <= 2 * WINDOW_BYTES);
            let mut parts: Vec<_> = runs
                .iter()
                .map(|run| share(32, run.ranks.start, BLOCKS * BLOCK_ROWS))
                .collect();
            parts.dedup();
            assert!(parts.into_iter().eq(0..32));
        }
    }
}
