//! Reading a block.

use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use vortex_array::arrow::StringForm;
use vortex_array::{Array, Context, MAX_DECODED_BYTES, Result, error};
use vortex_expr::FieldPath;
use vortex_layout::scan::{Output, Plan};

use super::order::EpochOrder;
use crate::read::batches::OrderedBatches;
use crate::read::blocking::PagedSegments;
use crate::read::scan::Scan;
use crate::read::scannable::{FileSet, Scannable};

/// Of a local block of which less than this is wanted, only the pages in use are read. Those of
/// short runs hold half as many bytes again as the runs do.
const PAGED_BELOW_SHARE: f64 = 2.0 / 3.0;

/// What all the jobs of an epoch read from.
pub(super) struct EpochInput {
    pub table: Arc<dyn Scannable>,
    pub files: Arc<FileSet>,
    /// That of the caller's scan. It is never run, but has the projection, the budget and the way to be interrupted.
    pub plan: Arc<Plan>,
    /// The fields that the projection reads, sorted and each once.
    pub paths: Vec<FieldPath>,
    pub order: EpochOrder,
}

impl EpochInput {
    /// A context on the caller's budget.
    pub fn context(&self, limit: usize) -> Context {
        Context::new(self.plan.query().budget.clone(), limit)
    }
}

/// A block's rows of each of [`EpochInput::paths`], in encodings that have random access.
pub(super) struct LoadedBlock {
    pub columns: Vec<Array>,
    _charge: Context,
}

/// Reads the block of a visit, for the mixes that are `wanted`.
pub(super) async fn load(
    input: Arc<EpochInput>,
    visit: usize,
    wanted: Range<usize>,
) -> Result<LoadedBlock> {
    let visit = input.order.visit(visit);
    let file = &input.files.handles[visit.block.file];
    let rows = visit.block.rows.clone();
    let time = &visit.time;
    let wanted_time = time.end.min(wanted.end as f64) - time.start.max(wanted.start as f64);
    let is_partly_wanted = wanted_time < PAGED_BELOW_SHARE * (time.end - time.start);

    let mut charge = input.context(MAX_DECODED_BYTES);
    let stored = if is_partly_wanted && !file.bytes.cost.has_latency {
        read_paged(&input, rows, &mut charge).map_err(file.named())?
    } else {
        read_whole(&input, rows).await?
    };
    let mut columns = Vec::with_capacity(stored.len());
    for column in &stored {
        input.plan.check_interrupt()?;
        let cx = &mut input.context(MAX_DECODED_BYTES);
        let ready = with_random_access(column, &mut Vec::new(), cx).map_err(file.named())?;
        charge.charge(ready.nbytes())?;
        columns.push(ready);
    }
    Ok(LoadedBlock {
        columns,
        _charge: charge,
    })
}

/// Reads `rows` by a scan that does not decode.
async fn read_whole(input: &EpochInput, rows: Range<usize>) -> Result<Vec<Array>> {
    let query = input.plan.query();
    let plan = input.plan.clone();
    let fields = input.paths.iter().cloned();
    let mut scan = Scan::new(input.table.clone())
        .fields(fields.map(|path| (path, StringForm::AsWritten)).collect())
        .batch_rows(rows.len())
        .range(rows)
        .threads(1)
        .metrics(query.metrics.clone())
        .interrupt(move || plan.check_interrupt());
    if let Some(budget) = &query.budget {
        scan = scan.budget(budget.clone());
    }
    let mut batches = OrderedBatches::new(scan.plan(Output::Encoded)?);
    let mut chunks = vec![Vec::new(); input.paths.len()];
    while let Some(batch) = poll_fn(|cx| batches.poll_next(cx)).await {
        for (chunks, chunk) in chunks.iter_mut().zip(batch?.into_encoded()?) {
            chunks.push(chunk);
        }
    }
    let table = &input.files.table;
    let join =
        |(path, chunks): (&FieldPath, _)| Array::chunked(table.projected_dtype(path)?, chunks);
    input.paths.iter().zip(chunks).map(join).collect()
}

/// Arrays for `rows` of a local file, whose bytes are read as they are decoded.
fn read_paged(input: &EpochInput, rows: Range<usize>, cx: &mut Context) -> Result<Vec<Array>> {
    let segments = PagedSegments {
        files: &input.files,
        metrics: &input.plan.query().metrics,
    };
    let rows = rows.into();
    let read = |path: &FieldPath| match input.files.table.read(path, &rows, &segments, cx)? {
        Poll::Ready(array) => Ok(array),
        Poll::Pending => Err(error!(Invalid, "a local segment had to be waited for")),
    };
    input.paths.iter().map(read).collect()
}

/// The same values, with the parts that lack random access decoded. Else each run would decode a whole page or frame.
///
/// `decoded` has those parts so far, each with its values, since several chunks may be cut from one.
fn with_random_access(
    array: &Array,
    decoded: &mut Vec<(Array, Array)>,
    cx: &mut Context,
) -> Result<Array> {
    if !array.encoding().has_random_access() {
        if let Some((_, values)) = decoded.iter().find(|(part, _)| part.is(array)) {
            return Ok(values.clone());
        }
        let values = Array::from(array.execute(cx)?);
        decoded.push((array.clone(), values.clone()));
        return Ok(values);
    }
    let mut children = Vec::with_capacity(array.children().len());
    let mut has_changed = false;
    for child in array.children() {
        let ready = with_random_access(child, decoded, cx)?;
        has_changed |= !ready.is(child);
        children.push(ready);
    }
    if has_changed {
        Ok(array.with_children_unchecked(children))
    } else {
        Ok(array.clone())
    }
}
