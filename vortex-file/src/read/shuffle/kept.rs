//! The rows that pass the filter. They are found before the epoch starts, since equal shards need their number.
//!
//! A row's *rank* is its number among those. The order is worked out on ranks.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, bit_util};
use vortex_array::{Context, Result, Rows};

use crate::read::scan::Scan;

/// One count for this many bits adds a sixty-fourth to them, and leaves a search 64 words to go through.
const ROWS_PER_COUNT: usize = 4096;

pub(super) enum KeptRows {
    All,
    Marked {
        /// One for each row of the table.
        bits: BooleanBuffer,
        /// The rank at each multiple of [`ROWS_PER_COUNT`].
        ranks: Vec<usize>,
    },
}

impl KeptRows {
    /// Runs the filters of `scan`, on a table of `table_rows` rows.
    pub fn find(
        scan: Scan,
        table_rows: usize,
        mask: Option<&BooleanBuffer>,
        cx: &mut Context,
    ) -> Result<Self> {
        let mut bytes = cx.allocate::<u8>(table_rows.div_ceil(8))?;
        bytes.fill(0);
        for rows in scan.positions()? {
            for row in rows?.selection().iter() {
                bit_util::set_bit(&mut bytes, row);
            }
        }
        let mut bits = BooleanBuffer::new(bytes.freeze(), 0, table_rows);
        if let Some(mask) = mask {
            bits = &bits & mask;
        }
        let mut ranks = vec![0];
        for group in 0..table_rows / ROWS_PER_COUNT {
            let inside = bits.slice(group * ROWS_PER_COUNT, ROWS_PER_COUNT);
            ranks.push(ranks[group] + inside.count_set_bits());
        }
        Ok(Self::Marked { bits, ranks })
    }

    /// The number of kept rows before `row`, which may be the end of the table.
    pub fn rank(&self, row: usize) -> usize {
        let Self::Marked { bits, ranks } = self else {
            return row;
        };
        let group = row / ROWS_PER_COUNT;
        let before = bits.slice(group * ROWS_PER_COUNT, row % ROWS_PER_COUNT);
        ranks[group] + before.count_set_bits()
    }

    /// The rows of the table that have these ranks.
    pub fn rows(&self, wanted: Range<usize>) -> Rows {
        let Self::Marked { bits, ranks } = self else {
            return wanted.into();
        };
        let group = ranks.partition_point(|&rank| rank <= wanted.start) - 1;
        let first = group * ROWS_PER_COUNT;
        let rest = bits.slice(first, bits.len() - first);
        let found = rest.set_indices().skip(wanted.start - ranks[group]);
        let mut rows = Vec::with_capacity(wanted.len());
        rows.extend(found.take(wanted.len()));
        Rows::from_sorted_unchecked(rows).shifted(first)
    }
}
