//! Files of any formats under one schema, which is merged by the rules of a dataset.
//!
//! All CSV files are first one table, and so are all JSON files, so that a column's type suits its text in them all.

use std::iter::Peekable;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{Field, FieldRef, Schema, SchemaRef};
use rayon::prelude::*;
use vortex_dataset::{DataFile, FileSummary, merge_schemas};
use vortex_file::StringForm;
use vortex_file::array::arrow::{Conform, conform};

use super::member::Member;
use crate::batches::{Batches, Source, Typing, in_form};
use crate::formats::Format;
use crate::text::{TextBatches, TextOptions, TextReader};

/// As many footers as DataFusion fetches at once.
const REQUESTS_AT_ONCE: usize = 32;

pub struct MergedFiles {
    files: Vec<DataFile>,
    members: Vec<Member>,
    texts: Vec<TextGroup>,
    /// Those of the files that are not text.
    summaries: OnceLock<Vec<Option<FileSummary>>>,
}

/// The files that are read as one text.
struct TextGroup {
    reader: TextReader,
    /// Their positions among all files, rising.
    members: Vec<usize>,
}

/// The table's schema, and what each file gives to it.
struct Merge {
    schema: SchemaRef,
    summaries: Vec<FileSummary>,
}

impl MergedFiles {
    pub fn open(files: Vec<DataFile>, formats: &[Format], text: &TextOptions) -> Result<Self> {
        allow_many_open_files();
        let members = files.par_iter().zip(formats);
        let members = members.map(|(file, format)| Member::listed(&file.entry, *format));
        let members = on_threads_for(&files, || members.collect::<Result<Vec<_>>>())?;

        let mut texts = Vec::new();
        for syntax in [[Format::Csv, Format::Tsv], [Format::Jsonl, Format::Json]] {
            let mut positions = Vec::new();
            let mut inputs = Vec::new();
            for (position, member) in members.iter().enumerate() {
                if syntax.contains(&member.format)
                    && let Some(format) = member.format.text_format()
                {
                    positions.push(position);
                    inputs.push(member.text_input(format)?);
                }
            }
            if !inputs.is_empty() {
                texts.push(TextGroup {
                    reader: TextReader::new(inputs, text)?,
                    members: positions,
                });
            }
        }
        Ok(Self {
            files,
            members,
            texts,
            summaries: OnceLock::new(),
        })
    }

    pub fn schema(&self) -> Result<SchemaRef> {
        let text_schemas = self.texts.iter().map(|text| text.reader.schema());
        Ok(self.merge(text_schemas.collect::<Result<_>>()?)?.schema)
    }

    /// A name comes once for each file that has its index.
    pub fn indexed_columns(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for member in &self.members {
            if member.format == Format::Vortex {
                names.extend(member.vortex_file()?.indexed_columns());
            }
        }
        Ok(names)
    }

    fn binary_summaries(&self) -> Result<&[Option<FileSummary>]> {
        if let Some(summaries) = self.summaries.get() {
            return Ok(summaries);
        }
        let summary = |member: &Member| match member.format.text_format() {
            Some(_) => Ok(None),
            None => member.summary().map(Some),
        };
        let summaries = self.members.par_iter().map(summary);
        let summaries = on_threads_for(&self.files, || summaries.collect())?;
        Ok(self.summaries.get_or_init(|| summaries))
    }

    /// `text_schemas` has one for each group of text files.
    fn merge(&self, text_schemas: Vec<SchemaRef>) -> Result<Merge> {
        let mut of_texts: Vec<_> = text_schemas
            .into_iter()
            .map(FileSummary::of_schema)
            .collect();
        if let Ok(merge) = self.merge_with(&of_texts) {
            return Ok(merge);
        }
        // A column without values is text only for want of a better type. Finding those takes another pass.
        for (summary, text) in of_texts.iter_mut().zip(&self.texts) {
            summary.null_columns = (0..summary.schema.fields().len()).collect();
            for next in text.reader.read(Typing::Settled)? {
                let batch = next?.batch;
                let is_null =
                    |&column: &usize| batch.column(column).logical_null_count() == batch.num_rows();
                summary.null_columns.retain(is_null);
            }
        }
        self.merge_with(&of_texts)
    }

    fn merge_with(&self, of_texts: &[FileSummary]) -> Result<Merge> {
        let mut summaries = self.binary_summaries()?.to_vec();
        for (text, summary) in self.texts.iter().zip(of_texts) {
            for &member in &text.members {
                summaries[member] = Some(summary.clone());
            }
        }
        let summaries: Vec<_> = summaries.into_iter().flatten().collect();
        Ok(Merge {
            schema: Arc::new(merge_schemas(&mut self.files.clone(), &summaries)?),
            summaries,
        })
    }

    pub fn read(
        self: &Arc<Self>,
        columns: Option<&[usize]>,
        strings: StringForm,
        mut typing: Typing,
    ) -> Result<Source> {
        // A guess could contradict the other files, where the settled types would not.
        if !matches!(&self.texts[..], [only] if only.members.len() == self.members.len()) {
            typing = Typing::Settled;
        }
        let texts = self.texts.iter().map(|text| text.reader.read(typing));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let merge = self.merge(texts.iter().map(TextBatches::schema).collect())?;
        let schema = match columns {
            Some(columns) => Arc::new(merge.schema.project(columns)?),
            None => merge.schema.clone(),
        };
        let rows = self.rows(&merge, &texts);

        let mut batches = MergedBatches {
            files: self.clone(),
            schema: in_form(&schema, strings),
            merge,
            strings,
            texts: texts.into_iter().map(Iterator::peekable).collect(),
            position: 0,
            binary: None,
        };
        let batches = std::iter::from_fn(move || batches.next_batch().transpose());
        let mut source = Source::new(schema, rows, batches);
        source.typing = typing;
        source.read_ahead()
    }

    fn rows(&self, merge: &Merge, texts: &[TextBatches]) -> Option<u64> {
        let mut rows: u64 = texts.iter().map(TextBatches::rows).sum::<Option<_>>()?;
        for (member, summary) in self.members.iter().zip(&merge.summaries) {
            if member.format.text_format().is_none() {
                rows = rows.saturating_add(summary.rows?);
            }
        }
        Some(rows)
    }
}

/// Runs parallel `work` on `files`. Requests to a store mostly wait, so they get more threads than there are cores.
fn on_threads_for<T: Send>(
    files: &[DataFile],
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let objects = files.iter().filter(|file| file.entry.is_remote()).count();
    if objects == 0 {
        return work();
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(objects.min(REQUESTS_AT_ONCE));
    pool.build()?.install(work)
}

/// The copy of each downloaded file stays open, and the usual limit is only about a thousand.
fn allow_many_open_files() {
    #[cfg(unix)]
    {
        use nix::sys::resource::{Resource, getrlimit, setrlimit};
        if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
            // A refusal is an error later, if that many files are needed.
            let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
        }
    }
}

/// The rows of each file in turn.
struct MergedBatches {
    files: Arc<MergedFiles>,
    merge: Merge,
    /// That of the batches.
    schema: SchemaRef,
    strings: StringForm,
    /// One for each group of text files.
    texts: Vec<Peekable<TextBatches>>,
    /// The file that is being read, and its batches unless it is text or has not been opened.
    position: usize,
    binary: Option<Batches>,
}

impl MergedBatches {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.position < self.files.members.len() {
            if let Some(batch) = self.next_of_file()? {
                let name = || self.files.members[self.position].name.clone();
                return Ok(Some(self.conformed(&batch).with_context(name)?));
            }
            self.binary = None;
            self.position += 1;
        }
        Ok(None)
    }

    fn next_of_file(&mut self) -> Result<Option<RecordBatch>> {
        for (group, batches) in self.files.texts.iter().zip(&mut self.texts) {
            if let Ok(input) = group.members.binary_search(&self.position) {
                let next = batches.next_if(|next| !matches!(next, Ok(own) if own.input != input));
                return Ok(next.transpose()?.map(|next| next.batch));
            }
        }
        let batches = match self.binary.take() {
            Some(batches) => batches,
            None => self.open_binary()?,
        };
        self.binary.insert(batches).next().transpose()
    }

    fn open_binary(&self) -> Result<Batches> {
        let member = &self.files.members[self.position];
        let own = &self.merge.summaries[self.position].schema;
        let mut columns: Vec<usize> = (0..own.fields().len()).collect();
        if self.schema.fields().len() < self.merge.schema.fields().len() {
            columns.retain(|&column| self.schema.index_of(own.field(column).name()).is_ok());
        }
        let source = member.read(Some(&columns), self.strings)?;
        ensure!(
            *source.schema == own.project(&columns)?,
            "{}: it was replaced while it was being read",
            member.name
        );
        Ok(source.batches)
    }

    fn conformed(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let file = &self.files.files[self.position];
        let is_text = self.files.members[self.position]
            .format
            .text_format()
            .is_some();
        let mut columns = Vec::with_capacity(self.schema.fields().len());
        for (position, field) in self.schema.fields().iter().enumerate() {
            let column = || -> Result<ArrayRef> {
                let Some(index) = find(batch.schema_ref(), field, position) else {
                    return Ok(file.partition_column(field, rows)?);
                };
                let own = stored(batch.column(index), batch.schema_ref().field(index), field)?;
                if is_text {
                    return Ok(file.fill_from_partition(field, own)?);
                }
                Ok(own)
            };
            columns.push(column().with_context(|| format!("column {:?}", field.name()))?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let schema = self.schema.clone();
        Ok(RecordBatch::try_new_with_options(
            schema, columns, &options,
        )?)
    }
}

/// Where `schema` has the column that the table has at `position`. That is nearly always the same.
fn find(schema: &Schema, field: &Field, position: usize) -> Option<usize> {
    match schema.fields().get(position) {
        Some(own) if own.name() == field.name() => Some(position),
        _ => schema.fields().find(field.name()).map(|(index, _)| index),
    }
}

fn stored(column: &ArrayRef, own: &Field, field: &FieldRef) -> Result<ArrayRef> {
    // A column of only nulls may have any type.
    if column.data_type() != field.data_type() && column.logical_null_count() == column.len() {
        return Ok(new_null_array(field.data_type(), column.len()));
    }
    Ok(conform(column, own, field, Conform::Lenient)?)
}
