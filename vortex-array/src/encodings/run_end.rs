use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use vortex_buffer::{Mask, Result, Scratch, Selection, Valid, ensure};
use vortex_codec::gather::expand_runs;

use super::positions::Positions;
use crate::filter::ValuePredicate;
use crate::serde::MAX_ROWS;
use crate::{Array, Context, Encoding, Frame, PType, Step, Stored, Wire, with_cell};

/// Runs of equal values. The children are the row at which each run ends, and its value.
#[derive(Clone, Debug)]
pub struct RunEnd(Positions);

#[derive(prost::Message)]
struct Message {
    #[prost(uint32, tag = "1")]
    ends_ptype: u32,
    #[prost(uint64, tag = "2")]
    runs: u64,
    #[prost(uint64, tag = "3")]
    offset: u64,
}

impl Array {
    /// `len` rows, of which those before `ends[j]` and in no earlier run hold `values[j]`. Ends are checked when read.
    pub fn run_end(ends: Self, values: Self, len: usize) -> Result<Self> {
        ends.integer_type()?;
        ensure!(
            ends.len() == values.len(),
            Invalid,
            "{} run ends for {} values",
            ends.len(),
            values.len()
        );
        if values.dtype().width().is_none() {
            // Values of other forms are repeated by the dictionary, which knows them all.
            return Self::dict(
                Self::run_end(ends, Self::counting(PType::U64, values.len())?, len)?,
                values,
            );
        }
        Ok(Self::new(
            RunEnd(Positions::default()),
            values.dtype().clone(),
            len,
            vec![ends, values],
        ))
    }
}

impl RunEnd {
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let message: Message = node.message()?;
        let (runs, offset) = (message.runs as usize, message.offset as usize);
        node.check(
            offset <= MAX_ROWS && runs <= offset + node.len + 2,
            "has more runs than rows",
        )?;
        let ends = node.integer_child(0, message.ends_ptype, false, runs)?;
        Array::run_end(
            ends,
            node.child(1, node.dtype.clone(), runs)?,
            offset + node.len,
        )?
        .slice(offset..offset + node.len)
    }

    /// The runs that hold `rows`, which are not empty, and the end of each.
    pub(crate) fn runs(
        &self,
        array: &Array,
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<(Range<usize>, &[u64])> {
        let ends = self.0.all(array.child(0), cx)?;
        let first = ends.partition_point(|&end| end <= rows.start as u64);
        let near = &ends[first..ends.len().min(first + rows.len())];
        let count = near.partition_point(|&end| end < rows.end as u64) + 1;
        ensure!(
            count <= near.len(),
            Corrupt,
            "the runs end before the rows do"
        );
        Ok((first..first + count, &near[..count]))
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
        let valid = array.child(1).read(runs, &mut values, cx)?;
        with_cell!(width, Cell => expand_runs::<Cell>(cast_slice(&values), ends, first, cast_slice_mut(out)));
        Ok(valid.map(|valid| {
            let (mut by_run, mut by_row) = (
                Scratch::<u8>::new(runs.len()),
                Scratch::<u8>::new(out.len() / width),
            );
            let mut mask = Mask::NONE;
            vortex_codec::bits::spread(valid.bytes(), &mut by_run);
            expand_runs(&by_run, ends, first, &mut by_row);
            vortex_codec::bits::mark(&by_row, &mut mask.0, |byte| byte != 0);
            mask
        }))
    }
}

impl Encoding for RunEnd {
    fn id(&self) -> &'static str {
        "vortex.runend"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let (ends, ptype) = (array.child(0), array.child(0).integer_type()?);
        let message = Message {
            ends_ptype: ptype as u32,
            runs: ends.len() as u64,
            offset: 0,
        };
        Ok((!ptype.is_signed() && ends.len() <= array.len())
            .then(|| Wire::of(array).message(&message)))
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
        let ends = array.child(0);
        if let Some(rows) = rows.as_range().filter(|_| !self.0.are_few(ends, rows)) {
            let (runs, ends) = self.runs(array, rows.clone(), cx)?;
            return Self::expand(array, runs.into(), ends, rows.start as u64, out, cx);
        }
        let (mut runs, mut slot_ends) = (
            Scratch::<usize>::new(rows.len()),
            Scratch::<u64>::new(rows.len()),
        );
        let (mut count, mut last) = (0, usize::MAX);
        self.0
            .seek(ends, rows.shifted(1), array.len(), cx, |slot, run, _| {
                count += usize::from(run != last);
                (runs[count - 1], slot_ends[count - 1], last) = (run, slot as u64 + 1, run);
            })?;
        ensure!(
            slot_ends[..count].last() == Some(&(rows.len() as u64)),
            Corrupt,
            "the runs end before the rows do"
        );
        Self::expand(
            array,
            Selection::from_sorted(&runs[..count]),
            &slot_ends[..count],
            0,
            out,
            cx,
        )
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let verdicts = array.child(1).matches(test, cx)?;
        let dtype = verdicts.dtype().clone();
        Ok(Some(Array::new(
            self.clone(),
            dtype,
            array.len(),
            vec![array.child(0).clone(), verdicts],
        )))
    }
}
