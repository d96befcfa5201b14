//! Writes a column of ordered categories.
//!
//! Readers take the order, and the unused categories, from the dictionary page. The crate fills that page in order of
//! appearance, so these columns are encoded here.

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use bytes::Bytes;
use indexmap::IndexSet;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::levels::{leaf_array, slots};

/// A page ends with the first batch that brings it to this many entries.
const PAGE_ENTRIES: usize = 1 << 16;
/// Parquet packs bits in groups of this many values.
const GROUP: usize = 8;

/// One column of one row group.
pub struct OrderedChunk {
    column: ColumnDescPtr,
    /// Where the column's leaf is in a batch.
    path: Vec<usize>,
    /// The dictionary page.
    categories: IndexSet<Vec<u8>>,
    /// The values of the last batch's dictionary, which the next one is likely to share.
    dictionary: Option<ArrayRef>,
    /// Where each of those is in `categories`. `None` for a null.
    codes_of_keys: Vec<Option<u32>>,
    open_page: OpenPage,
    pages: Vec<DataPage>,
}

#[derive(Default)]
struct OpenPage {
    rows: usize,
    repetitions: Vec<u32>,
    definitions: Vec<u32>,
    codes: Vec<u32>,
}

struct DataPage {
    page: CompressedPage,
    rows: usize,
}

impl OrderedChunk {
    pub fn new(column: ColumnDescPtr, path: Vec<usize>) -> Self {
        Self {
            column,
            path,
            categories: IndexSet::new(),
            dictionary: None,
            codes_of_keys: Vec::new(),
            open_page: OpenPage::default(),
            pages: Vec::new(),
        }
    }

    /// Takes in the categories of `batch`. False if they do not start as those so far do, and so need a new chunk.
    pub fn adopt_categories(&mut self, batch: &RecordBatch) -> Result<bool> {
        let leaf = leaf_array(batch, &self.path);
        let values = leaf.as_any_dictionary().values();
        if let Some(last) = &self.dictionary
            && last.to_data().ptr_eq(&values.to_data())
        {
            return Ok(true);
        }
        // A dictionary may hold nulls and repeats, which a dictionary page may not.
        let mut categories = IndexSet::new();
        let mut codes_of_keys = Vec::with_capacity(values.len());
        for value in arrow_cast::cast(values, &DataType::LargeBinary)?.as_binary::<i64>() {
            codes_of_keys.push(value.map(|value| categories.insert_full(value.to_vec()).0 as u32));
        }
        let mut pairs = self.categories.iter().zip(&categories);
        if pairs.any(|(old, new)| old != new) {
            return Ok(false);
        }
        if categories.len() > self.categories.len() {
            self.categories = categories;
        }
        self.dictionary = Some(values.clone());
        self.codes_of_keys = codes_of_keys;
        Ok(true)
    }

    /// Adds the rows of a batch whose categories have been adopted.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let leaf = leaf_array(batch, &self.path);
        let dictionary = leaf.as_any_dictionary();
        // Without values every row is null, and Arrow cannot give the keys.
        let keys = if dictionary.values().is_empty() {
            Vec::new()
        } else {
            dictionary.normalized_keys()
        };
        let page = &mut self.open_page;
        for slot in slots(batch, &self.path) {
            page.repetitions.push(slot.repetition.into());
            page.definitions.push(slot.definition.into());
            if let Some(position) = slot.position {
                let code = self.codes_of_keys[keys[position]];
                page.codes
                    .push(code.context("a null in a field that is not nullable")?);
            }
        }
        page.rows += batch.num_rows();
        if page.definitions.len() >= PAGE_ENTRIES {
            self.close_page()?;
        }
        Ok(())
    }

    /// The bytes of the finished data pages.
    pub fn encoded_bytes(&self) -> usize {
        let pages = self.pages.iter();
        pages.map(|data| data.page.compressed_size()).sum()
    }

    /// A data page of version 1 is each kind of level behind its length in bytes, then the codes behind their width.
    fn close_page(&mut self) -> Result<()> {
        let page = std::mem::take(&mut self.open_page);
        let mut bytes = Vec::new();
        for (levels, highest) in [
            (&page.repetitions, self.column.max_rep_level()),
            (&page.definitions, self.column.max_def_level()),
        ] {
            if highest > 0 {
                let run = bit_packed_run(levels, bit_width(highest as usize));
                bytes.extend(u32::try_from(run.len())?.to_le_bytes());
                bytes.extend(run);
            }
        }
        let code_width = bit_width(self.categories.len().saturating_sub(1));
        bytes.push(code_width as u8);
        if !page.codes.is_empty() {
            bytes.extend(bit_packed_run(&page.codes, code_width));
        }
        let compressed = Page::DataPage {
            buf: compress(&bytes)?,
            num_values: page.definitions.len().try_into()?,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.pages.push(DataPage {
            page: CompressedPage::new(compressed, bytes.len()),
            rows: page.rows,
        });
        Ok(())
    }

    fn dictionary_page(&self) -> Result<CompressedPage> {
        let mut bytes = Vec::new();
        for category in &self.categories {
            bytes.extend(u32::try_from(category.len())?.to_le_bytes());
            bytes.extend(category);
        }
        let page = Page::DictionaryPage {
            buf: compress(&bytes)?,
            num_values: self.categories.len().try_into()?,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        Ok(CompressedPage::new(page, bytes.len()))
    }

    /// Gives the chunk's bytes, and what the footer is to say of them.
    pub fn close(mut self) -> Result<(Bytes, ColumnCloseResult)> {
        if self.open_page.rows > 0 {
            self.close_page()?;
        }
        let mut bytes = TrackedWrite::new(Vec::new());
        let mut writer = SerializedPageWriter::new(&mut bytes);
        let dictionary = writer.write_page(self.dictionary_page()?)?;

        let mut uncompressed_bytes = dictionary.uncompressed_size;
        let mut entries = 0;
        let mut rows = 0;
        let mut offset_index = OffsetIndexBuilder::new();
        for data in self.pages {
            let written = writer.write_page(data.page)?;
            uncompressed_bytes += written.uncompressed_size;
            entries += i64::from(written.num_values);
            rows += data.rows as u64;
            offset_index.append_row_count(data.rows as i64);
            offset_index
                .append_offset_and_size(written.offset as i64, written.compressed_size.try_into()?);
        }
        let bytes = bytes.into_inner()?;

        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_encodings(vec![
                Encoding::PLAIN,
                Encoding::RLE,
                Encoding::RLE_DICTIONARY,
            ])
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(dictionary.bytes_written as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed_bytes as i64)
            .set_num_values(entries)
            .build()?;
        let result = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: Some(offset_index.build()),
        };
        Ok((bytes.into(), result))
    }
}

fn compress(bytes: &[u8]) -> Result<Bytes> {
    let level = ZstdLevel::default().compression_level();
    Ok(zstd::bulk::compress(bytes, level)?.into())
}

fn bit_width(highest: usize) -> usize {
    highest.max(1).ilog2() as usize + 1
}

/// `values` in Parquet's hybrid of run lengths and bit-packing, as one packed run. Repeats are left to zstd.
fn bit_packed_run(values: &[u32], width: usize) -> Vec<u8> {
    let groups = values.len().div_ceil(GROUP);
    let mut bytes = Vec::new();

    // The header is a varint: the number of groups, above a set bit that says "packed".
    let mut header = groups << 1 | 1;
    while header >= 0x80 {
        bytes.push(header as u8 | 0x80);
        header >>= 7;
    }
    bytes.push(header as u8);
    let end = bytes.len() + groups * width;

    // Values fill each byte from its lowest bit.
    let mut pending = 0_u64;
    let mut pending_bits = 0;
    for &value in values {
        pending |= u64::from(value) << pending_bits;
        pending_bits += width;
        while pending_bits >= 8 {
            bytes.push(pending as u8);
            pending >>= 8;
            pending_bits -= 8;
        }
    }
    bytes.push(pending as u8);
    bytes.resize(end, 0);
    bytes
}
