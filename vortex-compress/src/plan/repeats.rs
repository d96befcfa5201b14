//! Schemes for numbers that repeat: one value, runs, or a dictionary.

use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;
use vortex_array::{Array, BLOCK, PType};

use super::entropy::log2;
use super::numbers::{Allowed, Numbers, width_of};
use super::{Effort, PATCH_NANOSECONDS, Plan};
use crate::encodings::Rle;

const RUN_NANOSECONDS: f64 = 1.5;
const LOOKUP_NANOSECONDS: f64 = 0.2;

/// The rows among `len` that pass, found without a branch for each.
pub(super) fn rows_where(len: usize, passes: impl Fn(usize) -> bool) -> Vec<usize> {
    let (mut rows, mut block) = (Vec::new(), [0; 256]);
    for start in (0..len).step_by(256) {
        let mut count = 0;
        for row in start..len.min(start + 256) {
            block[count % 256] = row;
            count += usize::from(passes(row));
        }
        rows.extend_from_slice(&block[..count]);
    }
    rows
}

impl Effort {
    pub(super) fn sparse(
        self,
        numbers: &Rc<Numbers>,
        allowed: Allowed,
        to_beat: f64,
    ) -> Option<Plan> {
        let (keys, sample) = (&numbers.keys, numbers.sample());
        let usual = sample[sample.len() / 2];
        let others =
            sample.iter().filter(|&&key| key != usual).count() as f64 / sample.len() as f64;
        if others > 0.4
            || others * keys.len() as f64 * (3.0 + self.time(PATCH_NANOSECONDS)) > to_beat
        {
            return None;
        }
        let rows = rows_where(keys.len(), |row| keys[row] != usual);
        let values = self.plan_with(
            numbers.like(rows.iter().map(|&row| keys[row]).collect()),
            Allowed {
                repeats: false,
                ..allowed
            },
        );
        Some(self.patched(
            numbers.constant(usual, keys.len()),
            Numbers::unsigned(keys.len(), rows.into_iter()),
            values,
        ))
    }

    pub(super) fn runs(
        self,
        numbers: &Rc<Numbers>,
        allowed: Allowed,
        to_beat: f64,
    ) -> Option<Plan> {
        let (keys, len) = (&numbers.keys, numbers.len());
        let time = self.time(RUN_NANOSECONDS * numbers.runs as f64);
        if numbers.runs * 3 > len * 2 || time + 3.0 * numbers.runs as f64 > to_beat {
            return None;
        }
        let mut lasts = rows_where(len - 1, |row| keys[row] != keys[row + 1]);
        lasts.push(len - 1);
        let values = self.plan_with(
            numbers.like(lasts.iter().map(|&row| keys[row]).collect()),
            Allowed {
                repeats: false,
                ..allowed
            },
        );
        let ends = self.plan_with(
            Numbers::unsigned(len, lasts.iter().map(|row| row + 1)),
            Allowed::LEAF,
        );
        Some(Plan::over([ends, values], time, move |[ends, values]| {
            Array::run_end(ends, values, len)
        }))
    }

    /// The order of a dictionary whose values, as they stand, are used `counts` times. It stays as it is, so that a
    /// range of values is a range of codes, unless putting the frequent ones first lets the codes be packed tighter.
    pub(super) fn order_codes(self, counts: &[u32]) -> Vec<u32> {
        let (total, full) = (
            counts.iter().map(|&count| f64::from(count)).sum::<f64>(),
            width_of(counts.len() as u64 - 1),
        );
        let mut order = (0..counts.len() as u32).collect_vec();
        let mut by_use = order.clone();
        by_use.sort_by_key(|&value| std::cmp::Reverse(counts[value as usize]));
        if self == Self::Compact {
            let entropy: f64 = counts
                .iter()
                .map(|&it| f64::from(it) * log2(total / f64::from(it)))
                .sum();
            // Shuffled values take more bits themselves.
            return if entropy + (counts.len() * full) as f64
                > total * (log2(counts.len() as f64) - 0.3)
            {
                order
            } else {
                by_use
            };
        }
        let cost = |width: usize| {
            let rare: f64 = by_use[1 << width..]
                .iter()
                .map(|&value| f64::from(counts[value as usize]))
                .sum();
            total * width as f64 + rare * ((full + 12) as f64 + self.time(PATCH_NANOSECONDS))
        };
        let width = (0..full).min_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        if let Some(width) = width.filter(|&width| cost(width) < total * (full as f64 - 0.2)) {
            order = by_use;
            order[..1 << width].sort_unstable();
            order[1 << width..].sort_unstable();
        }
        order
    }

    /// Codes up to `count`, in a type that the cheapest scheme for them can hold.
    pub(super) fn codes(self, count: usize, codes: Vec<i64>, allowed: Allowed) -> Plan {
        let ptype = PType::holding(count as u64 - 1);
        Self::plan_with(
            self,
            Numbers::new(
                if self == Self::Compact {
                    ptype.max_width(2)
                } else {
                    ptype
                },
                false,
                codes,
            ),
            allowed,
        )
    }

    pub(super) fn dict(self, numbers: &Rc<Numbers>, to_beat: f64) -> Option<Plan> {
        let (keys, sample, len) = (&numbers.keys, numbers.sample(), numbers.len() as f64);
        let uses = sample
            .chunk_by(|a, b| a == b)
            .map(|equal| equal.len() as f64)
            .collect_vec();
        let [once, twice] =
            [1.0, 2.0].map(|times| uses.iter().filter(|&&count| count == times).count() as f64);
        // The usual estimate of how many values a sample has missed. A few pairs may be chance.
        let twice = if once > 0.9 * sample.len() as f64 && len > 4.0 * sample.len() as f64 {
            (twice - 3.0).max(-0.99)
        } else {
            twice
        };
        let distinct = (uses.len() as f64 + once * (once - 1.0) / (2.0 * twice + 2.0)).min(len);
        let entropy = uses
            .iter()
            .map(|count| count * log2(sample.len() as f64 / count))
            .sum::<f64>()
            / sample.len() as f64;
        let code_bits = (entropy + once / sample.len() as f64 * log2(distinct / uses.len() as f64))
            .min(log2(distinct));
        let time = self.time(LOOKUP_NANOSECONDS * len);
        if distinct > 0.6 * len
            || (code_bits + 0.3) * len + distinct * numbers.width() as f64 / 2.0 + time > to_beat
        {
            return None;
        }
        let (mut found, mut codes) = (Vec::<(i64, u32)>::new(), Vec::with_capacity(keys.len()));
        let mut count = |key: i64, number: &mut u32| {
            if *number == u32::MAX {
                *number = found.len() as u32;
                found.push((key, 0));
            }
            found[*number as usize].1 += 1;
            i64::from(*number)
        };
        if numbers.max.abs_diff(numbers.min) < 2 * keys.len() as u64 {
            let mut seen = vec![u32::MAX; numbers.max.abs_diff(numbers.min) as usize + 1];
            codes.extend(
                keys.iter()
                    .map(|&key| count(key, &mut seen[key.wrapping_sub(numbers.min) as usize])),
            );
        } else {
            let mut seen =
                HashMap::with_capacity_and_hasher(2 * distinct as usize, Default::default());
            codes.extend(
                keys.iter()
                    .map(|&key| count(key, seen.entry(key).or_insert(u32::MAX))),
            );
        }
        if found.len() as f64 * (log2(found.len() as f64) + 2.0) + code_bits * len + time > to_beat
        {
            return None;
        }
        let mut sorted = found
            .iter()
            .zip(0..)
            .map(|(&(key, _), number)| (key, number))
            .collect_vec();
        sorted.sort_unstable();
        let order = self.order_codes(
            &sorted
                .iter()
                .map(|&(_, number)| found[number].1)
                .collect_vec(),
        );
        let (mut renumbered, mut values) = (vec![0; found.len()], Vec::with_capacity(found.len()));
        for (code, &at) in order.iter().enumerate() {
            renumbered[sorted[at as usize].1] = code as i64;
            values.push(sorted[at as usize].0);
        }
        codes
            .iter_mut()
            .for_each(|code| *code = renumbered[*code as usize]);
        let parts = [
            self.codes(found.len(), codes, Allowed::LEAF),
            self.plan_with(numbers.like(values), Allowed::LEAF),
        ];
        Some(Plan::over(
            parts,
            time + self.time(found.len() as f64),
            |[codes, values]| Array::dict(codes, values),
        ))
    }

    /// A dictionary for each block, which suits wide values that come back soon and then never again.
    pub(super) fn block_dicts(self, numbers: &Rc<Numbers>, to_beat: f64) -> Option<Plan> {
        let (keys, len) = (&numbers.keys, numbers.len());
        if len < 4 * BLOCK || to_beat < 10.0 * len as f64 {
            return None;
        }
        let probe = keys[len / 2..][..BLOCK]
            .iter()
            .collect::<foldhash::HashSet<_>>()
            .len();
        let (share, time) = (probe as f64 / BLOCK as f64, self.time(0.6 * len as f64));
        let value_bits = (numbers.width() as f64).min(to_beat / len as f64 + 1.0);
        if (width_of(probe as u64) as f64 + share * value_bits) * len as f64 + time > 0.9 * to_beat
        {
            return None;
        }
        let (mut values, mut codes, mut starts, mut seen) =
            (Vec::new(), Vec::new(), Vec::new(), HashMap::default());
        for block in keys.chunks(BLOCK) {
            let start = values.len();
            starts.push(start);
            seen.clear();
            codes.extend(block.iter().map(|&key| {
                *seen.entry(key).or_insert_with(|| {
                    values.push(key);
                    (values.len() - 1 - start) as i64
                })
            }));
        }
        codes.resize(len.next_multiple_of(BLOCK), 0);
        let (starts, codes) = (
            Numbers::unsigned(values.len(), starts.into_iter()),
            Numbers::new(PType::U16, numbers.nullable, codes),
        );
        let parts = [Numbers::new(numbers.ptype, false, values), codes, starts]
            .map(|part| self.plan_with(part, Allowed::LEAF));
        Some(Plan::over(parts, time, move |[values, codes, starts]| {
            Rle::of(values, codes, starts, len)
        }))
    }
}
