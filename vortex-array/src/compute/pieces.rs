//! Cuts an array into pieces that each lie in one chunk, and shares them among threads.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use vortex_buffer::{Result, Rows, Scratch, Selection, Valid};

use crate::block::valid_at;
use crate::encodings::{Chunked, Constant, RunEnd, Select};
use crate::execute::MAX_FUSED_DEPTH;
use crate::{Array, Canonical, Context, Values};

/// Fewer stored values than this take less time than waking a thread saves.
const THREADED_VALUES: usize = 250_000;
/// The stored values in a piece. It does not depend on the number of threads, so neither does any result.
const PIECE_VALUES: usize = 1 << 17;

/// Some rows, at least one, of an array that is neither chunked nor a selection.
pub(super) struct Piece {
    pub(super) array: Array,
    pub(super) rows: Rows,
}

impl Piece {
    /// The pieces of the wanted rows, in order.
    pub(super) fn cut(array: &Array, rows: Rows, cx: &mut Context) -> Result<Vec<Self>> {
        let (mut pieces, mut stack) = (
            Vec::new(),
            vec![Self {
                array: array.clone(),
                rows,
            }],
        );
        while let Some(Self { array, rows }) = stack.pop() {
            if let Some(select) = array.encoded_as::<Select>() {
                stack.push(Self {
                    array: array.child(0).clone(),
                    rows: select.0.select(&rows),
                });
            } else if let Some(chunked) = array.encoded_as::<Chunked>() {
                let first = stack.len();
                stack.extend(chunked.split(&rows).map(|(at, rows)| Self {
                    array: array.child(at).clone(),
                    rows,
                }));
                stack[first..].reverse();
            } else if array.depth() > MAX_FUSED_DEPTH {
                stack.push(Self {
                    rows: (0..rows.len()).into(),
                    array: array.execute_rows(rows, cx)?.into(),
                });
            } else {
                let step = PIECE_VALUES.saturating_mul(rows_per_value(&array));
                cx.charge(rows.len() / step * size_of::<Self>())?;
                let parts = (0..rows.len())
                    .step_by(step)
                    .map(|at| at..rows.len().min(at.saturating_add(step)));
                pieces.extend(parts.map(|slots| Self {
                    array: array.clone(),
                    rows: rows.slice(slots),
                }));
            }
        }
        Ok(pieces)
    }

    /// The result of `work` on the index of each piece, on several threads if that pays.
    pub(super) fn map<T: Send + Sync>(
        pieces: &[Self],
        cx: &Context,
        work: impl Fn(usize, &mut Context) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let values: usize = pieces
            .iter()
            .map(|piece| piece.rows.len() / rows_per_value(&piece.array))
            .sum();
        let threads = if values < THREADED_VALUES {
            1
        } else {
            rayon::current_num_threads().min(pieces.len())
        };
        if threads == 1 {
            return (0..pieces.len())
                .map(|index| work(index, &mut cx.sibling()))
                .collect();
        }
        // The caller works too. Putting it to sleep and waking it would take as long as several pieces.
        let (next, results) = (
            AtomicUsize::new(0),
            pieces.iter().map(|_| OnceLock::new()).collect::<Vec<_>>(),
        );
        let drain = || {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for index in indices.take_while(|&index| index < pieces.len()) {
                results[index].get_or_init(|| work(index, &mut cx.sibling()));
            }
        };
        rayon::in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| drain()));
            drain();
        });
        results
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }
}

/// How many rows one stored value stands for, on average.
fn rows_per_value(array: &Array) -> usize {
    let values = match array.encoded_as::<RunEnd>() {
        Some(_) => array.child(0).len(),
        None if array.encoded_as::<Constant>().is_some() => 1,
        None => return 1,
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
    if let (Some(decoded), Some(range)) = (array.encoded_as::<Canonical>(), rows.as_range())
        && matches!(decoded.values(), Values::Fixed(_))
    {
        return Ok(look(
            &decoded.fixed()[range],
            valid_at(decoded.nulls(), rows),
        ));
    }
    let mut block = Scratch::<T>::new(rows.len());
    let valid = array.read(rows, &mut block, cx)?;
    Ok(look(&block, valid))
}
