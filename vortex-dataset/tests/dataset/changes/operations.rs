//! Each kind of change, on a real table and on a list of rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{
    ArrayRef, Int32Array, Int64Array, RecordBatch, RecordBatchIterator, StringArray,
};
use vortex_dataset::{ChangeOptions, Changed, DatasetWriteOptions, WriteMode};
use vortex_file::{Expr, Result, Scan, SortKey, column};

use super::place::Place;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub id: i64,
    pub part: Option<String>,
    pub value: Option<i32>,
}

pub fn row(id: i64, part: &str, value: i32) -> Row {
    Row {
        id,
        part: Some(part.into()),
        value: Some(value),
    }
}

pub fn batch_of(rows: &[Row]) -> RecordBatch {
    let ids: Int64Array = rows.iter().map(|row| row.id).collect();
    let parts: StringArray = rows.iter().map(|row| row.part.as_deref()).collect();
    let values: Int32Array = rows.iter().map(|row| row.value).collect();
    RecordBatch::try_from_iter_with_nullable([
        ("id", Arc::new(ids) as ArrayRef, false),
        ("part", Arc::new(parts), true),
        ("value", Arc::new(values), true),
    ])
    .unwrap()
}

pub fn rows_of(scan: Scan) -> Result<Vec<Row>> {
    let batch = scan.into_batch()?;
    assert_eq!(batch.schema(), batch_of(&[]).schema());
    let ids = batch.column(0).as_primitive::<Int64Type>().values();
    let parts = batch.column(1).as_string::<i32>();
    let values = batch.column(2).as_primitive::<Int32Type>();
    let rows = ids.iter().zip(parts).zip(values);
    let row = |((&id, part), value): ((&i64, Option<&str>), _)| Row {
        id,
        part: part.map(String::from),
        value,
    };
    Ok(rows.map(row).collect())
}

#[derive(Clone, Debug)]
pub enum Operation {
    Write(WriteMode, Vec<Row>),
    DeleteBelow(i32),
    DeletePart(String),
    Upsert(Vec<Row>),
    Optimize,
    Sort,
}

impl Operation {
    /// What the table then has, sorted.
    pub fn applied_to(&self, rows: &[Row]) -> Vec<Row> {
        let stays = |old: &&Row| match self {
            Self::Write(WriteMode::Overwrite, _) => false,
            Self::Write(WriteMode::ReplacePartitions, new) => {
                new.iter().all(|new| new.part != old.part)
            }
            Self::DeleteBelow(limit) => old.value.is_none_or(|value| value >= *limit),
            Self::DeletePart(part) => old.part.as_ref() != Some(part),
            Self::Upsert(new) => new.iter().all(|new| new.id != old.id),
            Self::Write(..) | Self::Optimize | Self::Sort => true,
        };
        let mut rows: Vec<_> = rows.iter().filter(stays).cloned().collect();
        rows.extend_from_slice(self.new_rows());
        rows.sort();
        rows
    }

    pub fn new_rows(&self) -> &[Row] {
        match self {
            Self::Write(_, rows) | Self::Upsert(rows) => rows,
            _ => &[],
        }
    }

    pub fn run(&self, place: &Place) -> Result<Changed> {
        self.run_with(place, place.changing())
    }

    pub fn run_with(&self, place: &Place, mut options: ChangeOptions) -> Result<Changed> {
        const BATCH_ROWS: usize = 16;
        let schema = batch_of(&[]).schema();
        let batches = self.new_rows().chunks(BATCH_ROWS).map(batch_of);
        let delete = |condition: Expr| options.clone().delete(&mut place.open()?, condition);
        match self {
            Self::Write(mode, _) => {
                let options = DatasetWriteOptions {
                    changing: options,
                    mode: *mode,
                    partition_by: vec!["part".into()],
                    ..DatasetWriteOptions::default()
                };
                let mut writer = options.create(place.folder(), schema)?;
                for batch in batches {
                    writer.write(&batch)?;
                }
                writer.finish()
            }
            Self::DeleteBelow(limit) => delete(column("value").lt(*limit)),
            Self::DeletePart(part) => delete(column("part").eq(part.as_str())),
            Self::Upsert(_) => {
                let rows = RecordBatchIterator::new(batches.map(Ok), schema);
                options.upsert(&mut place.open()?, rows, &["id"])
            }
            Self::Optimize => options.optimize(&mut place.open()?),
            Self::Sort => {
                options.writing.sort_by = vec![SortKey::descending("id")];
                options.optimize(&mut place.open()?)
            }
        }
    }
}

/// Writes a small table with two files in each of two partitions, and gives its rows.
pub fn write_small_table(place: &Place) -> Vec<Row> {
    let first = vec![row(1, "a", 1), row(2, "a", 8), row(3, "b", 2)];
    let second = vec![row(4, "a", 9), row(5, "b", 3), row(6, "b", 7)];
    Operation::Write(WriteMode::Error, first)
        .run(place)
        .unwrap();
    Operation::Write(WriteMode::Append, second)
        .run(place)
        .unwrap();
    place.rows()
}

/// One of each kind. All touch several files of [`write_small_table`], and `tag` sets their new rows apart.
pub fn one_of_each(tag: i32) -> Vec<Operation> {
    let id = i64::from(tag);
    let new_rows = vec![row(id, "a", tag), row(id + 1, "c", tag)];
    vec![
        Operation::Write(WriteMode::Append, new_rows.clone()),
        Operation::Write(WriteMode::ReplacePartitions, new_rows.clone()),
        Operation::Write(WriteMode::Overwrite, new_rows),
        Operation::DeleteBelow(5),
        Operation::DeletePart("b".into()),
        Operation::Upsert(vec![row(1, "b", tag), row(6, "b", tag), row(7, "c", tag)]),
        Operation::Optimize,
        Operation::Sort,
    ]
}
