//! Tests on the codes of FSST and OnPair.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use vortex_array::filter::{Check, IntervalSet, ValuePredicate};
use vortex_array::{
    Array, BLOCK, Context, DType, Encoding, Frame, Mask, Result, Rows, Step, Values, ensure,
};
use vortex_buffer::Scratch;
use vortex_codec::bits::mark;

use super::tokens::{Table, Tokens};

/// Whether each row of the only child is in a set of strings. It is never stored.
#[derive(Clone, Debug)]
struct Search(ValuePredicate);

pub(super) fn matches(array: &Array, test: &ValuePredicate) -> Option<Array> {
    let search = || {
        Array::new(
            Search(test.clone()),
            DType::BOOL.with_nullable(true),
            array.len(),
            vec![array.clone()],
        )
    };
    // Among many strings, a first token settles too few rows.
    matches!(test.check(), Check::Bytes(set) if set.edges().len() <= 64).then(search)
}

impl Encoding for Search {
    fn id(&self) -> &'static str {
        "token search"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let (array, cx) = (frame.array.child(0), &mut frame.cx.sibling());
        let (Check::Bytes(set), Some(tokens), Some(rows)) = (
            self.0.check(),
            array.encoded_as::<Tokens>(),
            frame.rows.selection().as_range(),
        ) else {
            return Ok(Step::Become(
                array.matches_decoded(&self.0),
                frame.rows.clone(),
            ));
        };
        let table = tokens.table(array, cx)?;
        let needle = match (set.edges(), table) {
            ([only, next], _) if only.is_empty() || next.split_last() != Some((&0, only)) => None,
            ([only, _], Table::Fsst(table)) => table
                .parse(only)
                .map(|codes| codes.into_iter().map(u16::from).collect()),
            ([only, _], Table::OnPair(table)) => table.parse(only),
            _ => None,
        };
        cx.charge(rows.len() / 4)?;
        let verdicts = match needle {
            Some(needle) if set.starts_inside() => !&equal_to(array, rows, &needle, cx)?,
            Some(needle) => equal_to(array, rows, &needle, cx)?,
            None => by_first_token(array, table, rows, set, &self.0, cx)?,
        };
        frame.finish(None, Values::Bool(verdicts))
    }
}

/// The rows whose codes are `needle`. It is sought in the codes of all rows at once, so offsets are only read near it.
fn equal_to(
    array: &Array,
    rows: Range<usize>,
    needle: &[u16],
    cx: &mut Context,
) -> Result<BooleanBuffer> {
    let (start, end) = (
        Tokens::offset(array, rows.start, cx)?,
        Tokens::offset(array, rows.end, cx)?,
    );
    let (mut found, mut window) = (Vec::new(), Vec::<u16>::new());
    for (_, block) in vortex_array::Selection::from(start..end.max(start)).blocks() {
        // The end of the last block stays, for a match that crosses the border.
        window.drain(..window.len().saturating_sub(needle.len() - 1));
        let kept = window.len();
        window.resize(kept + block.len(), 0);
        array.child(0).read_as(block, &mut window[kept..], cx)?;
        let (mut lasts, last) = (Mask::NONE, needle[needle.len() - 1]);
        mark(&window[kept..], &mut lasts.0, move |code| code == last);
        let ends = lasts.ones(block.len()).filter(|at| {
            window[..=kept + at]
                .iter()
                .rev()
                .take(needle.len())
                .eq(needle.iter().rev())
        });
        let before = found.len();
        found.extend(ends.map(|at| block.get(at) + 1 - needle.len()));
        cx.charge(16 * (found.len() - before))?;
    }
    let mut verdicts = BooleanBufferBuilder::new(rows.len());
    verdicts.append_n(rows.len(), false);
    let mut open = vec![(rows.clone(), &found[..])];
    while let Some((part, found)) = open.pop() {
        if found.is_empty() {
            continue;
        }
        if part.len() > BLOCK && found.len() * 4 * BLOCK < part.len() {
            let middle = part.start + part.len() / 2;
            let offset = Tokens::offset(array, middle, cx)?;
            let (before, after) = found.split_at(found.partition_point(|&place| place < offset));
            open.extend([(part.start..middle, before), (middle..part.end, after)]);
            continue;
        }
        let offsets = array
            .child(1)
            .integers::<u64>((part.start..part.end + 1).into(), &mut cx.sibling())?;
        for &place in found {
            let next = offsets.partition_point(|&offset| offset <= place as u64);
            if next > 0
                && offsets[next - 1..]
                    .starts_with(&[place, place + needle.len()].map(|it| it as u64))
            {
                verdicts.set_bit(part.start - rows.start + next - 1, true);
            }
        }
    }
    Ok(verdicts.finish())
}

/// Most rows are settled by their first token. The others are decoded.
fn by_first_token(
    array: &Array,
    table: &Table,
    rows: Range<usize>,
    set: &IntervalSet<bytes::Bytes>,
    test: &ValuePredicate,
    cx: &mut Context,
) -> Result<BooleanBuffer> {
    let mut known = vec![
        None;
        1 << if matches!(table, Table::Fsst(_)) {
            8
        } else {
            16
        }
    ];
    let settle = |code: u16| {
        let token = match table {
            Table::Fsst(table) => table.symbol(code as u8),
            Table::OnPair(table) => table.token(code),
        }?;
        let (inside, later) = set.between::<[u8]>(Some(token), None);
        later
            .first()
            .is_none_or(|edge| !edge.starts_with(token))
            .then_some(inside)
    };
    let (mut verdicts, mut unsettled) = (BooleanBufferBuilder::new(rows.len()), Vec::new());
    for (_, block) in vortex_array::Selection::from(rows.clone()).blocks() {
        let span = block.span();
        let offsets = array
            .child(1)
            .integers::<u64>((span.start..span.end + 1).into(), &mut cx.sibling())?;
        let sound = offsets.is_sorted() && offsets[span.len()] <= array.child(0).len() as u64;
        ensure!(sound, Corrupt, "offsets out of order or out of bounds");
        let places: Vec<_> = offsets
            .windows(2)
            .filter(|it| it[0] < it[1])
            .map(|it| it[0] as usize)
            .collect();
        let mut firsts = Scratch::<u16>::new(places.len());
        array.child(0).read_as(
            vortex_array::Selection::from_sorted_unchecked(&places),
            &mut firsts,
            cx,
        )?;
        let mut firsts = firsts.iter();
        for (row, ends) in span.zip(offsets.windows(2)) {
            let verdict = match if ends[0] < ends[1] {
                firsts.next()
            } else {
                None
            } {
                Some(&code) => *known[usize::from(code)].get_or_insert_with(|| settle(code)),
                None => Some(set.contains::<[u8]>(&[])),
            };
            verdicts.append(verdict == Some(true));
            unsettled.extend(verdict.is_none().then_some(row));
        }
    }
    let unsettled = Rows::from_sorted_unchecked(unsettled);
    for slot in array
        .matches_decoded(test)
        .trues(unsettled.selection(), cx)?
        .set_indices()
    {
        verdicts.set_bit(unsettled.selection().get(slot) - rows.start, true);
    }
    Ok(verdicts.finish())
}
