//! Predicates on the codes of FSST and OnPair.
//!
//! Equal strings have equal codes, so equality needs no decoding. For prefixes and ranges, the first token of a row
//! usually settles it, and only the other rows are decoded.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use bytes::Bytes;
use vortex_array::filter::{Check, IntervalSet, ValuePredicate};
use vortex_array::{
    Array, BLOCK, Context, DType, Encoding, Frame, Mask, Result, Rows, Selection, Step, Values,
    ensure,
};
use vortex_buffer::{BufferMut, Scratch};
use vortex_codec::bits::mark;

use super::coded::{CODES, CodeTable, ROW_OFFSETS, Tokens, first_code_of, places_of_codes};

/// Among more edges than this, a first token settles too few rows.
const MOST_EDGES: usize = 64;

/// With more rows than this for each hit, halving the rows beats reading all their offsets.
const ROWS_PER_HIT: usize = 4 * BLOCK;

/// A hit, and the room that a growing vector keeps beside it.
const BYTES_PER_HIT: usize = 2 * size_of::<usize>();

/// Whether each row of the only child is in a set of strings. It is never stored.
#[derive(Clone, Debug)]
struct TokenSearch(ValuePredicate);

/// The verdicts of `predicate` on `array`, still to be executed, if its codes can help to find them.
pub(super) fn matches(array: &Array, predicate: &ValuePredicate) -> Option<Array> {
    let Check::Bytes(set) = predicate.check() else {
        return None;
    };
    if set.edges().len() > MOST_EDGES {
        return None;
    }
    let search = TokenSearch(predicate.clone());
    let dtype = DType::BOOL.with_nullable(true);
    Some(Array::new(search, dtype, array.len(), vec![array.clone()]))
}

impl Encoding for TokenSearch {
    fn id(&self) -> &'static str {
        "token search"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let predicate = &self.0;
        let array = frame.array.child(0);
        if let Check::Bytes(set) = predicate.check()
            && let Some(tokens) = array.encoded_as::<Tokens>()
            && let Some(rows) = frame.rows.selection().as_range()
        {
            let cx = &mut frame.cx.sibling();
            let table = tokens.table(array, cx)?;
            // The verdicts, and their complement.
            cx.charge(rows.len() / 4)?;
            let verdicts = match only_string(set).and_then(|string| table.parse(string)) {
                Some(needle) if set.starts_inside() => !&equal_to(array, rows, &needle, cx)?,
                Some(needle) => equal_to(array, rows, &needle, cx)?,
                None => by_first_token(array, table, rows, set, predicate, cx)?,
            };
            return frame.finish(None, Values::Bool(verdicts));
        }
        // Scattered rows are decoded.
        Ok(Step::Become(
            array.matches_decoded(predicate),
            frame.rows.clone(),
        ))
    }
}

/// The one string that `set` holds or lacks, unless that is empty and so has no codes to search for.
fn only_string(set: &IntervalSet<Bytes>) -> Option<&[u8]> {
    match set.edges() {
        // No string lies between one and itself with a zero byte appended.
        [only, next] if !only.is_empty() && next.split_last() == Some((&0, only)) => Some(only),
        _ => None,
    }
}

/// The offsets of `rows` among the codes, and the end of the last. They are not checked.
fn offsets_of(array: &Array, rows: Range<usize>, cx: &Context) -> Result<BufferMut<u64>> {
    let wanted = rows.start..rows.end + 1;
    array
        .child(ROW_OFFSETS)
        .integers(wanted.into(), &mut cx.sibling())
}

/// The rows whose codes are `needle`. It is sought in the codes of all rows at once, so offsets are only read near it.
fn equal_to(
    array: &Array,
    rows: Range<usize>,
    needle: &[u16],
    cx: &mut Context,
) -> Result<BooleanBuffer> {
    let places = places_of_codes(array, rows.clone().into(), cx)?;
    let hits = find_needle(array.child(CODES), places.selection(), needle, cx)?;
    let mut verdicts = BooleanBufferBuilder::new(rows.len());
    verdicts.append_n(rows.len(), false);

    // Each entry is some rows, and the hits among their codes.
    let mut pending = vec![(rows.clone(), &hits[..])];
    while let Some((part, hits)) = pending.pop() {
        if hits.is_empty() {
            continue;
        }
        if part.len() > hits.len() * ROWS_PER_HIT {
            let middle = part.start + part.len() / 2;
            let border = first_code_of(array, middle, cx)?;
            let (before, after) = hits.split_at(hits.partition_point(|&hit| hit < border));
            pending.push((part.start..middle, before));
            pending.push((middle..part.end, after));
            continue;
        }
        // A hit counts only if it is a whole row.
        let offsets = offsets_of(array, part.clone(), cx)?;
        for &hit in hits {
            let bounds = [hit as u64, (hit + needle.len()) as u64];
            let next_row = offsets.partition_point(|&offset| offset <= bounds[0]);
            if next_row > 0 && offsets[next_row - 1..].starts_with(&bounds) {
                verdicts.set_bit(part.start - rows.start + next_row - 1, true);
            }
        }
    }
    Ok(verdicts.finish())
}

/// Where `needle` starts among the `places` of `codes`, which are a range. The borders of rows play no part.
fn find_needle(
    codes: &Array,
    places: Selection<'_>,
    needle: &[u16],
    cx: &mut Context,
) -> Result<Vec<usize>> {
    let last_code = needle[needle.len() - 1];
    let mut hits = Vec::new();
    let mut window = Vec::<u16>::new();
    for (_, block) in places.blocks() {
        // The end of the last block stays, for a match that crosses the border.
        window.drain(..window.len().saturating_sub(needle.len() - 1));
        let kept = window.len();
        window.resize(kept + block.len(), 0);
        codes.read_as(block, &mut window[kept..], cx)?;

        // A vectorized pass finds the needle's last code, and the others are compared backwards from there.
        let mut ends = Mask::NONE;
        mark(&window[kept..], &mut ends.0, move |code| code == last_code);
        let earlier_hits = hits.len();
        for slot in ends.ones(block.len()) {
            let backwards = window[..=kept + slot].iter().rev().take(needle.len());
            if backwards.eq(needle.iter().rev()) {
                hits.push(block.get(slot) + 1 - needle.len());
            }
        }
        cx.charge(BYTES_PER_HIT * (hits.len() - earlier_hits))?;
    }
    Ok(hits)
}

/// Whether the strings that start with the token of `code` are in `set`, if that is the same for all of them.
fn verdict_for_token(table: &CodeTable, code: u16, set: &IntervalSet<Bytes>) -> Option<bool> {
    let token = table.token(code)?;
    let (is_inside, later_edges) = set.between::<[u8]>(Some(token), None);
    match later_edges.first() {
        Some(edge) if edge.starts_with(token) => None,
        _ => Some(is_inside),
    }
}

/// The first code of each row between `offsets` that is not empty.
fn first_codes(array: &Array, offsets: &[u64], cx: &mut Context) -> Result<Scratch<u16>> {
    let codes = array.child(CODES);
    let is_sound = offsets.is_sorted() && offsets[offsets.len() - 1] <= codes.len() as u64;
    ensure!(is_sound, Corrupt, "offsets out of order or out of bounds");
    let places: Vec<_> = offsets
        .windows(2)
        .filter(|ends| ends[0] < ends[1])
        .map(|ends| ends[0] as usize)
        .collect();
    let mut firsts = Scratch::<u16>::new(places.len());
    codes.read_as(Selection::from_sorted_unchecked(&places), &mut firsts, cx)?;
    Ok(firsts)
}

/// The rows in `set`, which is that of `predicate`. Most are settled by their first token, and the others decoded.
fn by_first_token(
    array: &Array,
    table: &CodeTable,
    rows: Range<usize>,
    set: &IntervalSet<Bytes>,
    predicate: &ValuePredicate,
    cx: &mut Context,
) -> Result<BooleanBuffer> {
    // For each code that has been met, what `verdict_for_token` says.
    let mut known: Vec<Option<Option<bool>>> = vec![None; table.possible_codes()];
    let mut verdicts = BooleanBufferBuilder::new(rows.len());
    let mut unsettled = Vec::new();
    for (_, block) in Selection::from(rows.clone()).blocks() {
        let offsets = offsets_of(array, block.span(), cx)?;
        let firsts = first_codes(array, &offsets, cx)?;
        let firsts = &*firsts;
        let mut next_first = 0;
        for (row, ends) in block.span().zip(offsets.windows(2)) {
            let verdict = if ends[0] < ends[1] {
                let code = firsts[next_first];
                next_first += 1;
                *known[usize::from(code)].get_or_insert_with(|| verdict_for_token(table, code, set))
            } else {
                Some(set.contains::<[u8]>(&[]))
            };
            verdicts.append(verdict == Some(true));
            if verdict.is_none() {
                unsettled.push(row);
            }
        }
    }

    let unsettled = Rows::from_sorted_unchecked(unsettled);
    let unsettled = unsettled.selection();
    let passing = array.matches_decoded(predicate).trues(unsettled, cx)?;
    for slot in passing.set_indices() {
        verdicts.set_bit(unsettled.get(slot) - rows.start, true);
    }
    Ok(verdicts.finish())
}
