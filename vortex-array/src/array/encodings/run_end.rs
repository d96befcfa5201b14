//! Runs of equal values.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use vortex_buffer::{Mask, Result, Scratch, Selection, Valid, ensure};
use vortex_codec::bits;
use vortex_codec::gather::expand_runs;

use super::indices::checked_indices;
use super::positions::{Found, Positions};
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::ValuePredicate;
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::array::{Array, MAX_ROWS, check_len};
use crate::context::Context;
use crate::dtype::PType;
use crate::with_cell;

/// Runs of equal values. The children are the row at which each run ends, and its value.
#[derive(Clone, Debug)]
pub struct RunEnd(Positions);

const ENDS: usize = 0;
const VALUES: usize = 1;

#[derive(prost::Message)]
struct RunEndMessage {
    #[prost(uint32, tag = "1")]
    ends_ptype: u32,
    #[prost(uint64, tag = "2")]
    runs: u64,
    /// The rows before this one were sliced off.
    #[prost(uint64, tag = "3")]
    offset: u64,
}

impl Array {
    /// `len` rows, of which those before `ends[j]` and in no earlier run hold `values[j]`. Ends are checked when read.
    pub fn run_end(ends: Self, values: Self, len: usize) -> Result<Self> {
        check_len(len)?;
        let ends = checked_indices(ends, "run ends")?;
        ensure!(
            ends.len() == values.len(),
            Invalid,
            "{} run ends for {} values",
            ends.len(),
            values.len()
        );
        if values.dtype().width().is_none() {
            // Values that have no width are repeated by a dictionary, which knows every form.
            let run_numbers = Self::counting(PType::U64, values.len())?;
            return Self::dict(Self::run_end(ends, run_numbers, len)?, values);
        }
        let dtype = values.dtype().clone();
        Ok(Self::new(
            RunEnd(Positions::default()),
            dtype,
            len,
            vec![ends, values],
        ))
    }
}

impl RunEnd {
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        /// A writer may leave a run on either side of the rows.
        const SPARE_RUNS: usize = 2;
        let message: RunEndMessage = node.message()?;
        let runs = message.runs as usize;
        let offset = message.offset as usize;
        node.check(
            offset <= MAX_ROWS && runs <= offset + node.len + SPARE_RUNS,
            "has more runs than rows",
        )?;
        let ends = node.integer_child(ENDS, message.ends_ptype, false, runs)?;
        let values = node.child(VALUES, node.dtype.clone(), runs)?;
        let rows = offset..offset + node.len;
        Array::run_end(ends, values, rows.end)?.slice(rows)
    }

    /// The runs that hold `rows`, which are not empty, and the end of each.
    pub(crate) fn runs(
        &self,
        array: &Array,
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<(Range<usize>, &[u64])> {
        let ends = self.0.all(array.child(ENDS), cx)?;
        let first = ends.partition_point(|&end| end <= rows.start as u64);
        // Each run has a row at least, which bounds the search for the last.
        let near = &ends[first..ends.len().min(first + rows.len())];
        let count = near.partition_point(|&end| end < rows.end as u64) + 1;
        ensure!(
            count <= near.len(),
            Corrupt,
            "the runs end before the rows do"
        );
        Ok((first..first + count, &near[..count]))
    }

    /// [`Encoding::read`] for rows that are scattered or few. Neighbouring slots of one run make a run in the output.
    fn read_scattered(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let mut runs = Scratch::<usize>::new(rows.len());
        let mut slot_ends = Scratch::<u64>::new(rows.len());
        let mut count = 0;
        let mut last_run = usize::MAX;
        // A slot of the same run as the last overwrites that one's entry. That takes no branch.
        let note = |slot: usize, run: Found| {
            count += usize::from(run.index != last_run);
            last_run = run.index;
            runs[count - 1] = run.index;
            slot_ends[count - 1] = slot as u64 + 1;
        };
        // A row's run is the first whose end is not below the row after it.
        self.0
            .seek(array.child(ENDS), rows.shifted(1), array.len(), cx, note)?;
        let slot_ends = &slot_ends[..count];
        ensure!(
            slot_ends.last() == Some(&(rows.len() as u64)),
            Corrupt,
            "the runs end before the rows do"
        );
        let runs = Selection::from_sorted_unchecked(&runs[..count]);
        expand(array, runs, slot_ends, 0, out, cx)
    }
}

/// Decodes the values of `runs`, and gives each the slots up to its entry in `ends`, counted from `first`.
fn expand(
    array: &Array,
    runs: Selection<'_>,
    ends: &[u64],
    first: u64,
    out: &mut [u8],
    cx: &mut Context,
) -> Result<Valid> {
    let width = array.dtype().width().unwrap_or(1);
    let mut values = Scratch::<u8>::new(runs.len() * width);
    let runs_valid = array.child(VALUES).read(runs, &mut values, cx)?;
    with_cell!(width, Cell => expand_runs::<Cell>(cast_slice(&values), ends, first, cast_slice_mut(out)));
    let Some(runs_valid) = runs_valid else {
        return Ok(None);
    };
    // The validity is expanded by the same kernel, as bytes.
    let mut by_run = Scratch::<u8>::new(runs.len());
    let mut by_row = Scratch::<u8>::new(out.len() / width);
    let mut valid = Mask::NONE;
    bits::spread(runs_valid.bytes(), &mut by_run);
    expand_runs(&by_run, ends, first, &mut by_row);
    bits::mark(&by_row, &mut valid.0, |byte| byte != 0);
    Ok(Some(valid))
}

impl Encoding for RunEnd {
    fn id(&self) -> &'static str {
        "vortex.runend"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let ends = array.child(ENDS);
        let ptype = ends.integer_type()?;
        if ptype.is_signed() || ends.len() > array.len() {
            return Ok(None);
        }
        let message = RunEndMessage {
            ends_ptype: ptype as u32,
            runs: ends.len() as u64,
            offset: 0,
        };
        Ok(Some(Wire::of(array).message(&message)))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        if let Some(range) = rows.as_range()
            && !self.0.are_few(array.child(ENDS), rows)
        {
            let first = range.start as u64;
            let (runs, ends) = self.runs(array, range, cx)?;
            return expand(array, runs.into(), ends, first, out, cx);
        }
        self.read_scattered(array, rows, out, cx)
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let verdicts = array.child(VALUES).matches(predicate, cx)?;
        let dtype = verdicts.dtype().clone();
        let children = vec![array.child(ENDS).clone(), verdicts];
        Ok(Some(Array::new(self.clone(), dtype, array.len(), children)))
    }
}
