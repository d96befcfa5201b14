//! Scans Parquet, Arrow and text. Each batch becomes a Vortex file in memory, so a query means just what it would
//! after a conversion.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::{RecordBatch, UInt64Array};
use arrow_buffer::Buffer;
use arrow_schema::SchemaRef;
use arrow_select::interleave::interleave_record_batch;
use arrow_select::take::take_record_batch;
use itertools::Itertools;
use vortex_file::expr::SelectItem;
use vortex_file::{Expr, File, OpenOptions, Scan, Scannable, StringForm, WriteOptions};

use crate::batches::{Batches, Source, Typing};
use crate::inputs::{Inputs, Reading};

/// What a scan asks for.
#[derive(Clone)]
pub struct Query {
    pub columns: Option<Vec<String>>,
    pub items: Option<Vec<SelectItem>>,
    pub condition: Option<Expr>,
    pub rows: Option<Vec<usize>>,
    pub limit: Option<usize>,
}

impl Query {
    /// All of it, on Vortex.
    pub fn narrow(&self, scan: Scan) -> Scan {
        let mut scan = self.narrow_each_row(scan);
        if let Some(rows) = &self.rows {
            scan = scan.take(rows);
        }
        if let Some(limit) = self.limit {
            scan = scan.limit(limit);
        }
        scan
    }

    /// The parts that look at one row at a time.
    fn narrow_each_row(&self, mut scan: Scan) -> Scan {
        if let Some(names) = &self.columns {
            scan = scan.columns(names);
        }
        if let Some(items) = &self.items {
            scan = scan.select(items.clone());
        }
        if let Some(condition) = &self.condition {
            scan = scan.filter(condition.clone());
        }
        scan
    }

    fn wants_whole_rows(&self) -> bool {
        self.columns.is_none() && self.items.is_none()
    }

    /// The schema of the result for a table of `schema`. A mistake in the query shows here, even without any rows.
    fn result_schema(&self, schema: &SchemaRef, name: &str) -> Result<SchemaRef> {
        let no_rows = in_memory(schema, None, name)?;
        Ok(self.narrow_each_row(no_rows.scan()).batches()?.schema())
    }

    /// The positions of the columns that have to be read, or `None` for all.
    fn needed_columns(&self, inputs: &Inputs, name: &str) -> Result<Option<Vec<usize>>> {
        if self.wants_whole_rows() {
            return Ok(None);
        }
        let schema = inputs.schema()?;
        let no_rows = in_memory(&schema, None, name)?;
        let scan = self.narrow_each_row(no_rows.scan());
        let mut columns = scan.input_columns().with_context(|| name.to_owned())?;
        if let Some(condition) = &self.condition {
            let predicate = no_rows.bind(condition).with_context(|| name.to_owned())?;
            columns.extend(predicate.columns().iter().map(|path| path[0]));
        }
        columns.sort_unstable();
        columns.dedup();
        // A query may name a column whose values it does not need, as `a > 1 OR true` does.
        let fewer = Arc::new(schema.project(&columns)?);
        let are_enough = !columns.is_empty() && self.result_schema(&fewer, name).is_ok();
        Ok(are_enough.then_some(columns))
    }

    /// Its result on other formats. Errors call the table `name`.
    pub fn run(self, inputs: &Inputs, name: &str, strings: StringForm) -> Result<Source> {
        let mut source = inputs.read(&Reading {
            columns: self.needed_columns(inputs, name)?,
            strings,
            typing: Typing::Settled,
        })?;
        if let Some(rows) = &self.rows {
            let taken = take_rows(source.batches, rows).with_context(|| name.to_owned())?;
            source = Source::new(
                source.schema,
                Some(rows.len() as u64),
                [Ok(taken)].into_iter(),
            );
        }
        let limit = self.limit.unwrap_or(usize::MAX);
        if self.wants_whole_rows() && self.condition.is_none() {
            return Ok(limited(source, limit));
        }
        if self.condition.is_none() {
            source = limited(source, limit);
        }

        let schema = self.result_schema(&source.schema, name)?;
        let own_schema = source.schema.clone();
        let name = name.to_owned();
        let scan_batch = move |batch: RecordBatch| {
            let file = in_memory(&own_schema, Some(&batch), &name)?;
            let batches = self
                .narrow_each_row(file.scan())
                .strings(strings)
                .batches()?;
            anyhow::Ok(batches.collect::<vortex_file::Result<Vec<_>>>()?)
        };
        let results = source.batches.map(move |batch| scan_batch(batch?));
        Ok(limited(
            Source::new(schema, None, results.flatten_ok()),
            limit,
        ))
    }
}

fn in_memory(schema: &SchemaRef, batch: Option<&RecordBatch>, name: &str) -> Result<File> {
    let mut writer = WriteOptions::default().writer(Vec::new(), schema.clone())?;
    if let Some(batch) = batch {
        writer.write(batch)?;
    }
    Ok(OpenOptions::default().open_source(Buffer::from_vec(writer.finish()?), name)?)
}

/// The first `limit` rows. No batch is asked for after those.
fn limited(mut source: Source, limit: usize) -> Source {
    let mut batches = source.batches;
    let mut left = limit;
    let next_batch = move || {
        if left == 0 {
            return None;
        }
        let batch = batches.next()?.map(|batch| {
            let rows = batch.num_rows().min(left);
            left -= rows;
            batch.slice(0, rows)
        });
        Some(batch)
    };
    source.batches = Box::new(std::iter::from_fn(next_batch));
    source.rows = source.rows.map(|rows| rows.min(limit as u64));
    source
}

/// The `rows` with these numbers, in this order. There is at least one.
fn take_rows(mut batches: Batches, rows: &[usize]) -> Result<RecordBatch> {
    // The rows are picked in the order of the table, and each notes where it went.
    let mut by_row: Vec<usize> = (0..rows.len()).collect();
    by_row.sort_by_key(|&place| rows[place]);
    let mut waiting = &by_row[..];
    let mut picked = Vec::new();
    let mut origins = vec![(0, 0); rows.len()];
    let mut start = 0;
    while let Some(&next) = waiting.first() {
        let Some(batch) = batches.next().transpose()? else {
            bail!("row {} is out of bounds for {start} rows", rows[next]);
        };
        let end = start + batch.num_rows();
        let (here, later) = waiting.split_at(waiting.partition_point(|&place| rows[place] < end));
        for (index, &place) in here.iter().enumerate() {
            origins[place] = (picked.len(), index);
        }
        if !here.is_empty() {
            let indices = here.iter().map(|&place| (rows[place] - start) as u64);
            picked.push(take_record_batch(
                &batch,
                &UInt64Array::from_iter_values(indices),
            )?);
        }
        waiting = later;
        start = end;
    }
    Ok(interleave_record_batch(&Vec::from_iter(&picked), &origins)?)
}
