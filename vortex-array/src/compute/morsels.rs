//! Cuts an array into morsels, the units of work that threads share.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use vortex_buffer::{Result, Rows, Scratch, Selection, Valid};

use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::encodings::{Chunked, Constant, RunEnd, Select};
use crate::array::execute::MAX_FUSED_DEPTH;
use crate::bitmap::valid_at;
use crate::context::Context;

/// Fewer stored values than this take less time than waking a thread saves.
const THREADED_VALUES: usize = 250_000;
/// The stored values in a morsel. It does not depend on the number of threads, so neither does any result.
const MORSEL_VALUES: usize = 1 << 17;

/// Some rows, at least one, of an array that is neither chunked nor a selection.
pub(super) struct Morsel {
    pub array: Array,
    pub rows: Rows,
}

impl Morsel {
    fn new(array: &Array, rows: Rows) -> Self {
        Self {
            array: array.clone(),
            rows,
        }
    }

    /// The morsels of the wanted rows, in order.
    pub fn cut(array: &Array, rows: Rows, cx: &mut Context) -> Result<Vec<Self>> {
        let mut morsels = Vec::new();
        // Selections and chunks are unwrapped on a stack of our own, whose top has the earliest rows.
        let mut uncut = vec![Self::new(array, rows)];
        while let Some(Self { array, rows }) = uncut.pop() {
            if let Some(select) = array.encoded_as::<Select>() {
                uncut.push(Self::new(array.child(0), select.0.select(&rows)));
            } else if let Some(chunked) = array.encoded_as::<Chunked>() {
                let first = uncut.len();
                for (chunk, rows) in chunked.split(&rows) {
                    uncut.push(Self::new(array.child(chunk), rows));
                }
                uncut[first..].reverse();
            } else if array.depth() > MAX_FUSED_DEPTH {
                // Reading blocks of this would recurse too deeply.
                let len = rows.len();
                let decoded = array.execute_rows(rows, cx)?.into();
                uncut.push(Self::new(&decoded, (0..len).into()));
            } else {
                let step = MORSEL_VALUES.saturating_mul(rows_per_value(&array));
                cx.charge(rows.len() / step * size_of::<Self>())?;
                for start in (0..rows.len()).step_by(step) {
                    let end = rows.len().min(start.saturating_add(step));
                    morsels.push(Self::new(&array, rows.slice(start..end)));
                }
            }
        }
        Ok(morsels)
    }

    /// The result of `work` on the index of each morsel, on several threads if that pays.
    pub fn map<T: Send + Sync>(
        morsels: &[Self],
        cx: &Context,
        work: impl Fn(usize, &mut Context) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let values: usize = morsels.iter().map(Self::stored_values).sum();
        let threads = if values < THREADED_VALUES {
            1
        } else {
            rayon::current_num_threads().min(morsels.len())
        };
        if threads == 1 {
            return (0..morsels.len())
                .map(|index| work(index, &mut cx.sibling()))
                .collect();
        }
        // Each thread takes the next morsel until none is left.
        let results: Vec<_> = morsels.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let drain = || {
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(result) = results.get(index) else {
                    break;
                };
                result.get_or_init(|| work(index, &mut cx.sibling()));
            }
        };
        rayon::in_place_scope(|scope| {
            for _ in 1..threads {
                scope.spawn(|_| drain());
            }
            // The caller works too. Putting it to sleep and waking it would take as long as several morsels.
            drain();
        });
        results
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }

    fn stored_values(&self) -> usize {
        self.rows.len() / rows_per_value(&self.array)
    }
}

/// How many rows one stored value stands for, on average.
fn rows_per_value(array: &Array) -> usize {
    let values = if array.encoded_as::<RunEnd>().is_some() {
        array.child(0).len()
    } else if array.encoded_as::<Constant>().is_some() {
        1
    } else {
        return 1;
    };
    (array.len() / values.max(1)).max(1)
}

/// Shows `look` one block of rows: in place if they are decoded already.
#[inline]
pub(super) fn with_block<T: Pod, R>(
    array: &Array,
    rows: Selection<'_>,
    cx: &mut Context,
    look: impl FnOnce(&[T], Valid) -> R,
) -> Result<R> {
    if let Some(decoded) = array.encoded_as::<Canonical>()
        && let Some(range) = rows.as_range()
        && matches!(decoded.values(), Values::Fixed(_))
    {
        let valid = valid_at(decoded.nulls(), rows);
        return Ok(look(&decoded.fixed_unchecked()[range], valid));
    }
    let mut block = Scratch::<T>::new(rows.len());
    let valid = array.read(rows, &mut block, cx)?;
    Ok(look(&block, valid))
}
