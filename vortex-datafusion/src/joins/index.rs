//! Finding the build rows that may have a probe row's keys.
//!
//! Rows are put in buckets. Where a key is dense, a bitmap has its values, and a value's bucket is the number of bits
//! that are set before its own. Else a hash of the keys is the bucket.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use vortex_array::filter::IntegerBitmap;
use vortex_codec::vectorized;

use super::keys::Keys;

/// The bucket of a row that can have no partner.
const NO_BUCKET: u32 = u32::MAX;
/// Other keys are compared row by row, so one key serves for all only if it leaves this few rows to compare.
const MOST_ROWS_COMPARED: u32 = 16;

pub struct KeyIndex {
    buckets: Buckets,
    /// The build rows, bucket by bucket.
    rows: Vec<u32>,
    /// Where each bucket starts among `rows`, and where the last ends. There are none if each bucket has one row.
    starts: Option<Vec<u32>>,
}

enum Buckets {
    Ranked {
        key: usize,
        bitmap: Arc<IntegerBitmap>,
        /// For each word of the bitmap, the bits that are set in those before it.
        ranks: Vec<u32>,
    },
    Hashed {
        hasher: RandomState,
        count: usize,
    },
}

/// Rows of the two sides, by their positions in a batch. The probe rows ascend.
#[derive(Default)]
pub struct Pairs {
    pub build: Vec<u32>,
    pub probe: Vec<u32>,
}

impl Pairs {
    /// Keeps the pairs for which `is_kept` is true. It gets a pair's position, its build row and its probe row.
    pub fn retain(&mut self, is_kept: impl Fn(usize, usize, usize) -> bool) {
        let mut kept = 0;
        for position in 0..self.build.len() {
            let (build, probe) = (self.build[position], self.probe[position]);
            (self.build[kept], self.probe[kept]) = (build, probe);
            kept += usize::from(is_kept(position, build as usize, probe as usize));
        }
        self.build.truncate(kept);
        self.probe.truncate(kept);
    }
}

/// The buckets of a batch of probe rows, and how far their rows have been listed.
pub struct Search {
    buckets: Vec<u32>,
    /// The first probe row whose bucket has not been listed whole.
    pub row: usize,
    listed_of_row: usize,
}

impl Search {
    pub fn is_done(&self) -> bool {
        self.row == self.buckets.len()
    }
}

impl Buckets {
    fn ranked(key: usize, bitmap: Arc<IntegerBitmap>) -> Self {
        let mut ranks = vec![0; bitmap.words().len()];
        vectorized!({
            let mut total = 0;
            for (rank, word) in ranks.iter_mut().zip(bitmap.words()) {
                *rank = total;
                total += word.count_ones();
            }
        });
        Self::Ranked { key, bitmap, ranks }
    }

    fn hashed(rows: usize) -> Self {
        Self::Hashed {
            hasher: RandomState::default(),
            count: rows.next_power_of_two(),
        }
    }

    fn count(&self) -> usize {
        match self {
            // The last word is empty.
            Self::Ranked { ranks, .. } => ranks[ranks.len() - 1] as usize,
            Self::Hashed { count, .. } => *count,
        }
    }

    /// The bucket of each row.
    fn of(&self, keys: &Keys) -> Vec<u32> {
        let mut buckets = vec![0; keys.rows()];
        match self {
            Self::Ranked { key, bitmap, ranks } => {
                rank(&keys.columns[*key], bitmap, ranks, &mut buckets);
            }
            Self::Hashed { hasher, count } => {
                for column in &keys.columns {
                    for (hash, &value) in buckets.iter_mut().zip(column) {
                        *hash = hasher.hash_one((*hash, value)) as u32;
                    }
                }
                let low_bits = (count - 1) as u32;
                buckets.iter_mut().for_each(|hash| *hash &= low_bits);
            }
        }
        if let Some(nulls) = &keys.nulls {
            for row in (!nulls.inner()).set_indices() {
                buckets[row] = NO_BUCKET;
            }
        }
        buckets
    }
}

fn rank(values: &[i64], bitmap: &IntegerBitmap, ranks: &[u32], out: &mut [u32]) {
    let words = bitmap.words();
    vectorized!(for (out, &value) in out.iter_mut().zip(values) {
        let (index, bit) = bitmap.position(value);
        // The value's own bit ends up at the top, above those before it.
        let up_to_own = words[index] << (u64::BITS - 1 - bit);
        let is_absent = u32::from(up_to_own >> (u64::BITS - 1) == 0);
        let rank = (ranks[index] + up_to_own.count_ones()).wrapping_sub(1);
        *out = rank | (NO_BUCKET * is_absent);
    })
}

impl KeyIndex {
    /// The most build rows.
    pub const MAX_ROWS: usize = 1 << 31;

    /// At least what an index of this many rows takes while it is made, apart from a bitmap and its ranks.
    pub fn bytes_for(rows: usize) -> usize {
        4 * size_of::<u32>() * (rows + 1)
    }

    /// An index of build rows. Some of their keys, given by their positions, have their values in exact `bitmaps`.
    pub fn new(keys: &Keys, bitmaps: Vec<(usize, Arc<IntegerBitmap>)>) -> Self {
        let bitmaps = bitmaps.into_iter();
        let ranked = bitmaps.map(|(key, bitmap)| Buckets::ranked(key, bitmap));
        if let Some(finest) = ranked.max_by_key(Buckets::count) {
            let index = Self::with_buckets(keys, finest);
            if keys.columns.len() == 1 || index.largest_bucket() <= MOST_ROWS_COMPARED {
                return index;
            }
        }
        Self::with_buckets(keys, Buckets::hashed(keys.rows()))
    }

    fn with_buckets(keys: &Keys, buckets: Buckets) -> Self {
        let of_rows = buckets.of(keys);
        let in_buckets = || {
            let rows = of_rows.iter().enumerate();
            rows.filter(|(_, bucket)| **bucket != NO_BUCKET)
                .map(|(row, &bucket)| (row as u32, bucket as usize))
        };
        let mut rows = vec![0; keys.rows() - keys.nulls.as_ref().map_or(0, |n| n.null_count())];
        if matches!(buckets, Buckets::Ranked { .. }) && buckets.count() == rows.len() {
            in_buckets().for_each(|(row, bucket)| rows[bucket] = row);
            return Self {
                buckets,
                rows,
                starts: None,
            };
        }

        // Each entry is first its bucket's end, and moves to its start as the bucket is filled from behind.
        let mut starts = vec![0; buckets.count() + 1];
        in_buckets().for_each(|(_, bucket)| starts[bucket] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        for (row, bucket) in in_buckets().rev() {
            starts[bucket] -= 1;
            rows[starts[bucket] as usize] = row;
        }
        Self {
            buckets,
            rows,
            starts: Some(starts),
        }
    }

    fn largest_bucket(&self) -> u32 {
        let sizes = self.starts.iter().flat_map(|starts| starts.windows(2));
        sizes.map(|ends| ends[1] - ends[0]).max().unwrap_or(1)
    }

    /// The key that is equal in all the pairs that it lists. If it uses a hash there is none.
    pub fn dense_key(&self) -> Option<usize> {
        match self.buckets {
            Buckets::Ranked { key, .. } => Some(key),
            Buckets::Hashed { .. } => None,
        }
    }

    pub fn search(&self, keys: &Keys) -> Search {
        Search {
            buckets: self.buckets.of(keys),
            row: 0,
            listed_of_row: 0,
        }
    }

    /// Each probe row that is left, with the first row of its bucket. That is for buckets that are never empty.
    pub fn first_candidates(&self, search: &mut Search) -> Pairs {
        let mut probe = vec![0; search.buckets.len() - search.row];
        let mut found = 0;
        for (row, &bucket) in search.buckets.iter().enumerate().skip(search.row) {
            probe[found] = row as u32;
            found += usize::from(bucket != NO_BUCKET);
        }
        probe.truncate(found);
        search.row = search.buckets.len();
        let buckets = probe
            .iter()
            .map(|&row| search.buckets[row as usize] as usize);
        let build = match &self.starts {
            None => buckets.map(|bucket| self.rows[bucket]).collect(),
            Some(starts) => buckets
                .map(|bucket| self.rows[starts[bucket] as usize])
                .collect(),
        };
        Pairs { build, probe }
    }

    /// The next probe rows, with all the rows of their buckets. Where rows multiply, it stops at `limit` pairs.
    pub fn candidates(&self, search: &mut Search, limit: usize) -> Pairs {
        let Some(starts) = &self.starts else {
            return self.first_candidates(search);
        };
        let mut pairs = Pairs {
            build: Vec::with_capacity(limit),
            probe: Vec::with_capacity(limit),
        };
        while let Some(&bucket) = search.buckets.get(search.row) {
            if bucket != NO_BUCKET {
                let start = starts[bucket as usize] as usize + search.listed_of_row;
                let unlisted = &self.rows[start..starts[bucket as usize + 1] as usize];
                let count = unlisted.len().min(limit - pairs.build.len());
                for &row in &unlisted[..count] {
                    pairs.build.push(row);
                    pairs.probe.push(search.row as u32);
                }
                if count < unlisted.len() {
                    search.listed_of_row += count;
                    break;
                }
            }
            search.row += 1;
            search.listed_of_row = 0;
        }
        pairs
    }
}
