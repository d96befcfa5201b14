//! Cutting a plan into splits.

use std::sync::Arc;

use super::plan::Plan;
use super::probe::{IndexChooser, Probe};
use super::split::Split;
use super::wanted::Wanted;
use crate::segment_uses::{Purpose, SegmentUse};

/// A range of one file's rows inside which no segment that the scan needs ends. All its splits read the same segments.
#[derive(Debug)]
pub struct Stretch {
    /// The position of the file in the table.
    pub file: usize,
    /// The segments of the projected and the filtered columns.
    pub segments: Vec<SegmentUse>,
    /// The row of the table at which it ends.
    end: usize,
    /// Its number of rows, if one split has them all.
    only_split_rows: Option<usize>,
}

impl Stretch {
    /// Whether one split has all the rows of one of its segments, so that no other will ask for that.
    pub fn one_split_covers(&self, segment: &SegmentUse) -> bool {
        self.only_split_rows == Some(segment.rows.len())
    }
}

/// The splits of a plan, in order. Each comes with its stretch, unless its rows are scattered or an index will
/// leave few of them.
pub struct Splits {
    plan: Arc<Plan>,
    /// The position among the plan's parts, and the rows of that part that are given out.
    part: usize,
    done: usize,
    given: usize,
    stretch: Option<Arc<Stretch>>,
    indexes: IndexChooser,
    /// For the file that is being cut.
    probe: Option<Arc<Probe>>,
}

impl Splits {
    /// Starts at the first row.
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            plan,
            part: 0,
            done: 0,
            given: 0,
            stretch: None,
            indexes: IndexChooser::default(),
            probe: None,
        }
    }

    /// Whether no split is left.
    pub fn is_done(&self) -> bool {
        self.part == self.plan.parts.len()
    }

    /// The stretch that holds `row`. Rows only ever go up.
    fn stretch_at(&mut self, row: usize) -> Arc<Stretch> {
        if let Some(stretch) = &self.stretch
            && row < stretch.end
        {
            return stretch.clone();
        }
        let Plan {
            table,
            query,
            conjuncts,
            ..
        } = &*self.plan;
        let file = table.file_of(row);
        let file_rows = table.rows_of(file);
        let own_row = row - file_rows.start;
        let projected = query.projected_columns();
        let filtered = conjuncts.iter().flat_map(|conjunct| &conjunct.columns);

        let mut segments = Vec::with_capacity(query.projection.len());
        let mut end = file_rows.end;
        let mut note = |segment: SegmentUse| {
            if segment.purpose != Purpose::Values {
                end = end.min(file_rows.start + segment.rows.end);
            }
            segments.push(segment);
        };
        for path in projected.chain(filtered) {
            table
                .file(file)
                .segment_uses(path, own_row..own_row + 1, &mut note);
        }
        let stretch = Stretch {
            file,
            segments,
            end,
            only_split_rows: (end - row <= self.plan.window).then_some(end - row),
        };
        self.stretch.insert(Arc::new(stretch)).clone()
    }

    /// Gives out the next `len` rows of the current part.
    fn take(&mut self, len: usize) -> Wanted {
        let part = &self.plan.parts[self.part];
        let rows = part.slice(self.done..self.done + len);
        self.done += len;
        if self.done == part.len() {
            self.part += 1;
            self.done = 0;
        }
        rows
    }
}

impl Iterator for Splits {
    type Item = (Split, Option<Arc<Stretch>>);

    fn next(&mut self) -> Option<Self::Item> {
        let part = self.plan.parts.get(self.part)?;
        let rows_left = part.len() - self.done;
        let mut len = self.plan.window.min(rows_left);
        let mut stretch = None;
        if !self.plan.is_scattered() {
            let start = part.span().start + self.done;
            if self.done == 0 {
                let file = self.plan.table.file_of(start);
                self.probe = self.indexes.probe_for(&self.plan, file);
            }
            if let Some(rows) = self.probe.as_deref().and_then(Probe::split_rows) {
                len = rows.min(rows_left);
            } else {
                let current = self.stretch_at(start);
                len = len.min(current.end - start);
                stretch = Some(current);
            }
        }
        let mut split = Split::new(self.plan.clone(), self.take(len), self.given);
        split.probe = self.probe.clone();
        self.given += 1;
        Some((split, stretch))
    }
}
