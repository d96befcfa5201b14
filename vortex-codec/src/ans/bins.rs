//! Fitting bins to some numbers, without sorting them.
//!
//! Each number falls into a *bucket* by its distance from the middle of them all, rounded as a float is: exactly where it
//! is near, and ever more coarsely in the tails. Neighbouring buckets are joined into a few groups, and those into the
//! bins that cost least.

use super::{Bin, LOAD_BITS};
use crate::logarithm::log2;
use crate::map::mapped;
use crate::word::{Word, min_max};

/// Each doubling of the distance has 2 to this power buckets.
const MANTISSA_BITS: u32 = 6;
/// The middle is the median of about this many numbers.
const MIDDLE_SAMPLE: usize = 31;

/// There is about one group for this many numbers, within the two limits.
const NUMBERS_PER_GROUP: usize = 128;
const LEAST_GROUPS: usize = 8;
const MOST_GROUPS: usize = 32;

/// What a bin takes in the description beyond its least number, and in the states that it keeps from the others.
const BIN_OVERHEAD_BITS: usize = 32;
/// One bin has no states to decode, so several must save this many bits of each number.
const LEAST_SAVING_BITS: f64 = 0.25;

/// There are about this many states for each bin. A reader builds them all, even for one row, so there is a limit.
const STATES_PER_BIN: usize = 48;
const MOST_STATES: usize = 1024;

/// The numbers that lie in some range.
#[derive(Clone, Copy)]
struct Cluster {
    count: u32,
    min: u64,
    max: u64,
}

impl Cluster {
    const EMPTY: Self = Self {
        count: 0,
        min: u64::MAX,
        max: 0,
    };

    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    fn offset_bits(self) -> u32 {
        u64::BITS - (self.max - self.min).leading_zeros()
    }

    /// The bits that these numbers take as a bin of their own, where all numbers have the logarithm `log_total`.
    fn bits<W: Word>(self, log_total: f64) -> f64 {
        let count = f64::from(self.count);
        let number_bits = log_total - log2(count) + f64::from(self.offset_bits());
        count * number_bits + (W::BITS + BIN_OVERHEAD_BITS) as f64
    }
}

/// Some numbers, each with its bin.
pub(super) struct Binned {
    /// From the least up. There are fewer than 256.
    pub bins: Vec<Bin>,
    /// For each number, the index of its bin.
    pub indices: Vec<u8>,
    /// What all the offsets take.
    pub offset_bits: usize,
}

/// Counts the buckets from the middle outwards.
#[inline(always)]
fn steps_out(distance: u64) -> u16 {
    let dropped = (distance >> MANTISSA_BITS | 1).ilog2();
    ((u64::from(dropped) << MANTISSA_BITS) + (distance >> dropped)) as u16
}

fn middle_of<W: Word>(numbers: &[W]) -> W {
    let stride = (numbers.len() / MIDDLE_SAMPLE) | 1;
    let mut sample: Vec<W> = numbers.iter().copied().step_by(stride).collect();
    let middle = sample.len() / 2;
    *sample.select_nth_unstable(middle).1
}

/// There is none for no numbers, or for ones so far apart that an offset might not fit one load.
pub(super) fn fit<W: Word>(numbers: &[W]) -> Option<Binned> {
    let (min, max) = min_max(numbers);
    if numbers.is_empty() || (max - min).widen() >> LOAD_BITS != 0 {
        return None;
    }
    let middle = middle_of(numbers);
    let middle_bucket = steps_out((middle - min).widen());
    let bucket_of = move |number: W| {
        let steps = steps_out((number.max(middle) - number.min(middle)).widen());
        let is_below = number < middle;
        middle_bucket.wrapping_add(if is_below {
            steps.wrapping_neg()
        } else {
            steps
        })
    };
    let bucket_indices = mapped(numbers, bucket_of);
    let mut buckets = vec![Cluster::EMPTY; usize::from(bucket_of(max)) + 1];
    for (&index, number) in bucket_indices.iter().zip(numbers) {
        buckets[usize::from(index)].add(Cluster {
            count: 1,
            min: number.widen(),
            max: number.widen(),
        });
    }

    let groups = groups_of(&buckets, numbers.len());
    let clusters = cheapest_clusters::<W>(&groups, numbers.len());
    // There are at most two groups for each share, and one more for each doubling on either side.
    debug_assert!(clusters.len() <= 256);
    let mut bin = 0;
    let mut bin_of_bucket = Vec::with_capacity(buckets.len());
    for bucket in &buckets {
        if bucket.max > clusters[bin].max {
            bin += 1;
        }
        bin_of_bucket.push(bin as u8);
    }
    let bin_of_bucket = &bin_of_bucket[..];
    let offset_bits_of = |own: &Cluster| own.count as usize * own.offset_bits() as usize;
    Some(Binned {
        bins: weighted(&clusters, numbers.len()),
        indices: mapped(&bucket_indices, move |own| bin_of_bucket[usize::from(own)]),
        offset_bits: clusters.iter().map(offset_bits_of).sum(),
    })
}

/// Joins buckets until a group has its share of the `total`, or would span more than a doubling. So a frequent number
/// stands alone, and so do outliers.
fn groups_of(buckets: &[Cluster], total: usize) -> Vec<Cluster> {
    let share = total / (total / NUMBERS_PER_GROUP).clamp(LEAST_GROUPS, MOST_GROUPS);
    let mut groups = Vec::new();
    for doubling in buckets.chunks(1 << MANTISSA_BITS) {
        let mut group = Cluster::EMPTY;
        for &bucket in doubling {
            let is_full = (group.count + bucket.count) as usize > share;
            if is_full && group.count > 0 {
                groups.push(group);
                group = Cluster::EMPTY;
            }
            group.add(bucket);
        }
        if group.count > 0 {
            groups.push(group);
        }
    }
    groups
}

/// The cheapest way to join neighbouring groups. It is found for ever more of them, from the least up.
fn cheapest_clusters<W: Word>(groups: &[Cluster], total: usize) -> Vec<Cluster> {
    /// The cheapest way for the groups up to some one.
    #[derive(Clone, Copy)]
    struct Way {
        bits: f64,
        last: Cluster,
        groups_before_last: usize,
    }

    let log_total = log2(total as f64);
    let mut ways = vec![Way {
        bits: 0.0,
        last: Cluster::EMPTY,
        groups_before_last: 0,
    }];
    let mut all = Cluster::EMPTY;
    for end in 1..=groups.len() {
        let mut best = Way {
            bits: f64::INFINITY,
            ..ways[0]
        };
        let mut last = Cluster::EMPTY;
        for start in (0..end).rev() {
            last.add(groups[start]);
            let bits = ways[start].bits + last.bits::<W>(log_total);
            if bits < best.bits {
                best = Way {
                    bits,
                    last,
                    groups_before_last: start,
                };
            }
        }
        all = last;
        ways.push(best);
    }
    if all.bits::<W>(log_total) < ways[groups.len()].bits + LEAST_SAVING_BITS * total as f64 {
        return vec![all];
    }

    let mut clusters = Vec::new();
    let mut end = groups.len();
    while end > 0 {
        clusters.push(ways[end].last);
        end = ways[end].groups_before_last;
    }
    clusters.reverse();
    clusters
}

/// Gives each cluster one state, and a share of the others by its count. The largest gets what rounding leaves.
fn weighted(clusters: &[Cluster], total: usize) -> Vec<Bin> {
    let states = match clusters.len() {
        1 => 1,
        bins => (bins * STATES_PER_BIN).next_power_of_two().min(MOST_STATES),
    };
    let shared = states - clusters.len();
    let mut bins = Vec::with_capacity(clusters.len());
    let mut largest = 0;
    for (index, cluster) in clusters.iter().enumerate() {
        bins.push(Bin {
            weight: 1 + (cluster.count as usize * shared / total) as u32,
            lower: cluster.min,
            offset_bits: cluster.offset_bits(),
        });
        if cluster.count > clusters[largest].count {
            largest = index;
        }
    }
    let given: u32 = bins.iter().map(|bin| bin.weight).sum();
    bins[largest].weight += states as u32 - given;
    bins
}
