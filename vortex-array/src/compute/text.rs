//! The least and the greatest of many strings.

use std::cmp::Ordering;

use bytemuck::cast_slice;
use vortex_buffer::{Mask, Result, Scratch, Selection, Valid};
use vortex_codec::{bits, vectorized};

use super::numbers;
use crate::{Context, Strings};

/// The low byte of the key of a string that goes on past its prefix. Shorter strings have their length there.
const LONGER_THAN_VIEW_PREFIX: u32 = 5;
const LONGER_THAN_PREFIX: u32 = 8;

/// Compares as unsigned bytes. Most strings differ within a few words, sooner than a call to `memcmp` pays.
#[inline(always)]
pub(super) fn compare(left: &[u8], right: &[u8]) -> Ordering {
    let shared = left.len().min(right.len());
    let (a, b) = (&left[..shared], &right[..shared]);
    let bytes = match (a.last_chunk::<8>(), b.last_chunk::<8>()) {
        (Some(a_end), Some(b_end)) => {
            let (a, b) = a
                .as_chunks()
                .0
                .iter()
                .zip(b.as_chunks().0)
                .find(|(a, b)| a != b)
                .unwrap_or((a_end, b_end));
            u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b))
        }
        _ => a.iter().cmp(b),
    };
    bytes.then(left.len().cmp(&right.len()))
}

/// The rows of the least and the greatest string among those that `valid` admits in each block.
///
/// Each string's first bytes and length make an integer key. Only the strings that tie for the best key are read.
pub(super) fn extremes(
    strings: &Strings,
    valid: impl Fn(Selection<'_>) -> Valid,
    cx: &mut Context,
) -> Result<Option<[usize; 2]>> {
    let views = strings
        .has_views()
        .then(|| strings.views(cx))
        .transpose()?
        .map(|(views, _)| views);
    let packed = views
        .is_none()
        .then(|| strings.end_to_end(None, cx))
        .transpose()?;
    let undecided = if views.is_some() {
        LONGER_THAN_VIEW_PREFIX
    } else {
        LONGER_THAN_PREFIX
    };
    let mut best = None::<[(u64, usize); 2]>;
    for (rows, block) in Selection::from(0..strings.len()).blocks() {
        let (mut keys, valid) = (Scratch::<u64>::new(rows.len()), valid(block));
        if let Some(views) = &views {
            view_keys(cast_slice(&views[rows.clone()]), &mut keys);
        } else if let Some((offsets, bytes)) = &packed {
            packed_keys(&offsets[rows.start..=rows.end], bytes, &mut keys);
        }
        let Some((min, max)) = numbers::extremes(&keys, valid, |key| key) else {
            continue;
        };
        let mut found = best.unwrap_or([(u64::MAX, 0), (0, usize::MAX)]);
        for ((best_key, best_row), (key, better)) in found
            .iter_mut()
            .zip([(min, Ordering::Less), (max, Ordering::Greater)])
        {
            let decides = u32::from(key as u8) < undecided;
            let beats = best.is_none() || key.cmp(best_key) == better;
            if !beats && (decides || key != *best_key) {
                continue;
            }
            let mut ties = Mask::NONE;
            bits::mark(&keys, &mut ties.0, move |other| other == key);
            let ties = ties & valid.unwrap_or(Mask::ALL);
            let mut ties = ties.ones(rows.len()).map(|slot| rows.start + slot);
            if beats && let Some(row) = ties.next() {
                (*best_key, *best_row) = (key, row);
            }
            if !decides {
                *best_row = best_of(strings, views.as_deref(), *best_row, ties, better);
            }
        }
        best = Some(found);
    }
    Ok(best.map(|best| best.map(|(_, row)| row)))
}

fn best_of(
    strings: &Strings,
    views: Option<&[u128]>,
    mut best: usize,
    others: impl Iterator<Item = usize>,
    better: Ordering,
) -> usize {
    let mut text = strings.get(best);
    for row in others {
        if views.is_none_or(|views| views[row] != views[best])
            && compare(strings.get(row), text) == better
        {
            (best, text) = (row, strings.get(row));
        }
    }
    best
}

fn view_keys(views: &[[u64; 2]], keys: &mut [u64]) {
    vectorized!(for (key, &[head, _]) in keys.iter_mut().zip(views) {
        *key = (head >> 32).swap_bytes() | u64::from((head as u32).min(LONGER_THAN_VIEW_PREFIX));
    })
}

fn packed_keys(offsets: &[i32], bytes: &[u8], keys: &mut [u64]) {
    vectorized!(
        for ((key, &start), &end) in keys.iter_mut().zip(offsets).zip(&offsets[1..]) {
            let (start, len) = (start as u32 as usize, (end - start) as u32);
            let word = match bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
                Some(word) => *word,
                None => std::array::from_fn(|at| bytes.get(start + at).copied().unwrap_or(0)),
            };
            let prefix =
                u64::from_be_bytes(word) & !(u64::MAX >> (8 * len.min(LONGER_THAN_PREFIX - 1)));
            *key = prefix | u64::from(len.min(LONGER_THAN_PREFIX));
        }
    )
}
