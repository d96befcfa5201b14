//! Writing and scanning without a file: segments are kept in a list, and handed out when the test says so.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use vortex_array::arrow::{Importer, Shape};
use vortex_array::serde::Loaders;
use vortex_array::{Array, Context, DType, Result, Value};
use vortex_compress::Compressor;
use vortex_expr::{Expr, Predicate};
use vortex_layout::index::IndexShape;
use vortex_layout::scan::{
    FieldSource, Output, Plan, ProjectedField, Query, Splits, StepOptions, Tuning, Wanted,
};
use vortex_layout::write::{Assembler, EncodedSegment, Job, Sizes, Stripe, Stripes};
use vortex_layout::{
    ColumnOrigin, ColumnStatistics, Purpose, SegmentRequest, Segments, StoredTable, Table,
    TableFile,
};

const SIZES: Sizes = Sizes {
    index: IndexShape::USUAL,
    queued_bytes: usize::MAX,
    stripe_rows: 1000,
    stripe_bytes: 1 << 20,
    job_bytes: 1 << 20,
    zone_rows: 100,
    least_dict_layout_rows: 1,
    sort_bytes: 0,
};

fn in_turn(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).for_each(work);
}

/// `id` counts, `noise` has no order, and `colour` has three values.
fn table(ids: Range<i64>) -> RecordBatch {
    let noise = ids.clone().map(|id| id * 7919 % 1009);
    let colours = ids
        .clone()
        .map(|id| ["red", "green", "blue"][(id * id / 7 % 3) as usize]);
    RecordBatch::try_from_iter([
        (
            "id",
            Arc::new(Int64Array::from_iter_values(ids)) as ArrayRef,
        ),
        ("noise", Arc::new(Int64Array::from_iter_values(noise))),
        ("colour", Arc::new(StringArray::from_iter_values(colours))),
    ])
    .unwrap()
}

struct Written {
    stored: Arc<StoredTable>,
    segments: Vec<Vec<u8>>,
    loaders: Loaders,
}

fn write(batches: &[RecordBatch], sizes: Sizes) -> Written {
    let registry = vortex_compress::registry();
    let mut importer = Importer::new(&batches[0].schema(), &registry).unwrap();
    let dtype = importer.dtype().clone();
    let cx = Context::default();
    let mut stripes = Stripes::new(&dtype, sizes);
    let mut jobs: Vec<Job> = Vec::new();
    let mut submit = |stripe: Stripe| {
        jobs.extend(stripe.into_jobs()?);
        Ok(())
    };
    for batch in batches {
        let columns = importer.import(batch, &mut cx.sibling()).unwrap();
        let mut done = 0;
        while done < batch.num_rows() {
            let rest = done..batch.num_rows();
            let copies = |rows, _| rows < 10;
            done += stripes
                .push(&columns, rest, &copies, &in_turn, &cx)
                .unwrap();
            stripes.cut_full(&cx, &mut submit).unwrap();
        }
    }
    stripes.finish(&mut submit).unwrap();

    let mut segments = Vec::new();
    let mut ids = Vec::new();
    let mut store = |segment: &EncodedSegment| {
        let mut bytes = Vec::new();
        segment.array.write(&mut ids, |piece| {
            bytes.extend(piece);
            Ok(())
        })?;
        segments.push(bytes);
        Ok(segments.len() as u32 - 1)
    };
    let mut assembler = Assembler::new(&dtype, sizes.zone_rows);
    for job in jobs {
        let done = job.run(&Compressor::default(), |_| Ok(Vec::new()), cx.sibling());
        assembler.commit(done.unwrap(), &mut store).unwrap();
    }
    let (layout, statistics) = assembler
        .finish(stripes.rows(), &mut store, &in_turn, &cx)
        .unwrap();
    let facts = statistics.iter().map(ColumnStatistics::facts).collect();
    let statistics = ColumnStatistics::to_flatbuffer(&statistics, dtype.fields().unwrap());
    Written {
        stored: StoredTable::new(dtype, layout, Some(statistics), Some(facts))
            .unwrap()
            .into(),
        segments,
        loaders: Loaders::new(ids, &registry),
    }
}

impl Written {
    fn rows_of_segments(&self, column: usize, purpose: Purpose) -> Vec<Range<usize>> {
        let mut rows = Vec::new();
        self.stored
            .segment_uses(&[column], 0..self.stored.rows(), &mut |found| {
                if found.purpose == purpose {
                    rows.push(found.rows);
                }
            });
        rows
    }

    fn as_file(&self, origins: Option<Vec<ColumnOrigin>>) -> TableFile {
        TableFile {
            name: "t".into(),
            stored: self.stored.clone(),
            origins: origins.map(Into::into),
        }
    }
}

/// Gives a segment only in the round after it was first asked for.
struct InRounds<'a> {
    files: &'a [&'a Written],
    arrived: BTreeSet<(usize, u32)>,
    asked: Mutex<BTreeSet<(usize, u32)>>,
}

impl Segments for InRounds<'_> {
    fn get(&self, request: SegmentRequest<'_>) -> Result<Poll<Array>> {
        if !self.arrived.contains(&(request.file, request.segment)) {
            self.asked
                .lock()
                .unwrap()
                .insert((request.file, request.segment));
            return Ok(Poll::Pending);
        }
        let file = self.files[request.file];
        let bytes = file.segments[request.segment as usize].clone().into();
        let array = file
            .loaders
            .deserialize(&bytes, request.dtype, request.len)?;
        Ok(Poll::Ready(array))
    }
}

/// The first column of the rows that pass, and the segments that were asked for in each round.
fn scan(
    dtype: &DType,
    files: Vec<TableFile>,
    contents: &[&Written],
    filter: &str,
) -> (Vec<i64>, Vec<BTreeSet<(usize, u32)>>) {
    let fields = dtype.fields().unwrap().iter().enumerate();
    let projection: Vec<_> = fields
        .map(|(index, field)| ProjectedField {
            source: FieldSource::Stored(vec![index]),
            shape: Shape::of(&field.name, &field.dtype),
        })
        .collect();
    let arrow_fields: Vec<_> = projection
        .iter()
        .map(|own| own.shape.field().clone())
        .collect();
    let query = Query {
        projection,
        schema: arrow_schema::Schema::new(arrow_fields).into(),
        output: Output::Arrow,
        filter: Predicate::bind(&Expr::parse(filter).unwrap(), dtype).unwrap(),
        dynamic_filter: None,
        lookup: None,
        limit: usize::MAX,
        batch_rows: None,
        threads: 1,
        budget: None,
        metrics: Arc::default(),
        interrupt: None,
        tuning: Tuning {
            zone_rows: SIZES.zone_rows,
            shortcuts: true,
        },
    };
    let table = Arc::new(Table::new(dtype.clone(), files).unwrap());
    let wanted = Wanted::range(0..table.rows(), table.rows()).unwrap();
    let mut segments = InRounds {
        files: contents,
        arrived: BTreeSet::new(),
        asked: Mutex::default(),
    };
    let mut ids = Vec::new();
    let mut rounds = Vec::new();
    for (mut split, _) in Splits::new(Plan::new(table, wanted, query).unwrap()) {
        while split.rows_left() > 0 {
            let options = StepOptions {
                segments: &segments,
                parallel_for: &in_turn,
                limit: usize::MAX,
                may_shrink: true,
            };
            match split.step(options).unwrap() {
                Poll::Ready(Some(batch)) => {
                    let batch = batch.into_arrow().unwrap();
                    ids.extend(batch.column(0).as_primitive::<Int64Type>().values());
                }
                Poll::Ready(None) => {}
                Poll::Pending => {
                    let asked = std::mem::take(segments.asked.get_mut().unwrap());
                    segments.arrived.extend(&asked);
                    rounds.push(asked);
                }
            }
        }
    }
    (ids, rounds)
}

#[test]
fn the_segments_do_not_depend_on_the_batches() {
    let whole = table(0..3500);
    let expected = write(std::slice::from_ref(&whole), SIZES);
    for rows in [1, 7, 999, 1001] {
        let starts = (0..3500).step_by(rows);
        let pieces: Vec<_> = starts
            .map(|at| whole.slice(at, rows.min(3500 - at)))
            .collect();
        assert!(
            write(&pieces, SIZES).segments == expected.segments,
            "{rows}"
        );
    }
}

#[test]
fn stripes_end_at_their_rows_or_their_bytes_and_jobs_with_a_zone() {
    let cuts = |sizes| write(&[table(0..2500)], sizes).rows_of_segments(0, Purpose::Data);
    assert_eq!(cuts(SIZES), [0..1000, 1000..2000, 2000..2500]);
    // A row weighs about 24 bytes, and a stripe of three columns may always weigh 48 KiB.
    let by_bytes = Sizes {
        stripe_rows: 1 << 20,
        stripe_bytes: 0,
        ..SIZES
    };
    assert_eq!(cuts(by_bytes), [0..2048, 2048..2500]);
    let small_jobs = Sizes {
        job_bytes: 3000,
        ..SIZES
    };
    assert_eq!(
        cuts(small_jobs)[..4],
        [0..400, 400..800, 800..1000, 1000..1400]
    );
}

#[test]
fn statistics_hold_across_stripes() {
    use vortex_array::compute::Order;
    let order = |batches: &[RecordBatch]| write(batches, SIZES).stored.statistics()[0].order;
    assert_eq!(
        order(&[table(0..1000), table(1000..2000)]),
        Some(Order::Strict)
    );
    assert_eq!(
        order(&[table(0..1000), table(999..2000)]),
        Some(Order::Sorted)
    );
    assert_eq!(order(&[table(0..1000), table(998..2000)]), None);
    let written = write(&[table(500..2500), table(-3..4)], SIZES);
    let bounds = &written.stored.statistics()[0].bounds;
    assert_eq!(bounds.min, Some(Value::Int(-3)));
    assert_eq!(bounds.max, Some(Value::Int(2499)));
}

#[test]
fn a_scan_asks_for_the_zone_map_then_the_filter_then_all_else_at_once() {
    let written = write(&[table(0..5000)], SIZES);
    let dtype = written.stored.dtype();
    let (ids, rounds) = scan(dtype, vec![written.as_file(None)], &[&written], "id = 2345");
    assert_eq!(ids, [2345]);
    // The last round has `noise`, and the values and the codes of `colour`.
    assert_eq!(
        rounds.iter().map(BTreeSet::len).collect::<Vec<_>>(),
        [1, 1, 3]
    );
}

#[test]
fn files_are_skipped_by_their_statistics_and_their_constants() {
    let written = [0..300, 300..300, 300..600, 600..900].map(|ids| write(&[table(ids)], SIZES));
    let id = written[0].stored.fields()[0].clone();
    let day = vortex_array::Field::new("day", id.dtype.with_nullable(true));
    let dtype = DType::structure([id, day], false);
    let days = [Value::Int(1), Value::Int(1), Value::Null, Value::Int(2)];
    let files: Vec<_> = (written.iter().zip(days))
        .map(|(file, day)| {
            file.as_file(Some(vec![
                ColumnOrigin::Stored(0),
                ColumnOrigin::Constant(day),
            ]))
        })
        .collect();
    for (filter, expected, file) in [
        ("day = 2", 600..900, 3),
        ("day IS NULL", 300..600, 2),
        ("id >= 850 OR day = 3", 850..900, 3),
        ("id < 5", 0..5, 0),
    ] {
        let (ids, rounds) = scan(&dtype, files.clone(), &written.each_ref(), filter);
        assert_eq!(ids, Vec::from_iter(expected), "{filter}");
        assert!(
            rounds.iter().flatten().all(|(read, _)| *read == file),
            "{filter}"
        );
    }
}
