//! Cuts a leaf's entries into pages, compresses those side by side, and joins them into a column chunk.

use std::cell::RefCell;
use std::ops::Range;

use anyhow::{Result, ensure};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, PageType, Type as PhysicalType, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use rayon::prelude::*;
use zstd::bulk::Compressor;

use super::hybrid;
use super::levels::{Entries, Span};
use super::plain::Plain;
use super::statistics::{PageSummary, chunk_statistics, column_index};

/// A page ends with the row that brings it to this many entries, or to this many bytes of plain values.
const PAGE_ENTRIES: usize = 1 << 16;
const PAGE_BYTES: usize = 1 << 20;
/// More than a page's header takes.
const HEADER_BYTES: usize = 64;

/// The values of a chunk, without its nulls.
pub enum ChunkValues<T> {
    Plain(Vec<T>),
    Dictionary { distinct: Vec<T>, codes: Vec<u32> },
}

/// A chunk's bytes, and what the footer is to say of them.
pub struct EncodedChunk {
    pub bytes: Bytes,
    pub description: ColumnCloseResult,
}

/// The entries of one page.
#[derive(Default)]
struct PageCut {
    spans: Vec<Span>,
    entries: usize,
    /// The positions of its values among those of the chunk.
    values: Range<usize>,
}

struct DataPage<T> {
    page: CompressedPage,
    rows: usize,
    /// The size of its values once they are decoded, without their lengths.
    value_bytes: usize,
    summary: PageSummary<T>,
}

pub fn encode_chunk<T: Plain>(
    values: &ChunkValues<T>,
    batches: &[Entries],
    column: &ColumnDescPtr,
) -> Result<EncodedChunk> {
    let cuts = cut_pages(batches, &|first| values.most_in_page(first));
    let pages = cuts.par_iter().map(|cut| data_page(values, cut, column));
    let pages = pages.collect::<Result<Vec<_>>>()?;
    let dictionary = match values {
        ChunkValues::Plain(_) => None,
        ChunkValues::Dictionary { distinct, .. } => Some(dictionary_page(distinct, column)?),
    };
    join_pages(dictionary, pages, column)
}

impl<T: Plain> ChunkValues<T> {
    /// How many values fill a page that starts with the one at `first`. It is at least one.
    fn most_in_page(&self, first: usize) -> usize {
        let Self::Plain(values) = self else {
            return PAGE_ENTRIES;
        };
        let mut bytes = 0;
        for (before, value) in values[first..].iter().take(PAGE_ENTRIES).enumerate() {
            bytes += value.bytes().len();
            if bytes >= PAGE_BYTES {
                return before + 1;
            }
        }
        PAGE_ENTRIES
    }
}

/// A page must start with a row. Within lists only a span can start one, and elsewhere every entry does.
fn cut_pages(batches: &[Entries], most_values_from: &dyn Fn(usize) -> usize) -> Vec<PageCut> {
    let mut pages = Vec::new();
    let mut page = PageCut::default();
    let mut most_values = most_values_from(0);
    for &span in batches.iter().flat_map(|entries| entries.spans.iter()) {
        let mut done = 0;
        while done < span.len {
            let mut part = span.part(done..span.len);
            let is_full = page.entries >= PAGE_ENTRIES || page.values.len() >= most_values;
            if is_full && part.first_repetition == 0 {
                let first_value = page.values.end;
                pages.push(std::mem::take(&mut page));
                page.values = first_value..first_value;
                most_values = most_values_from(first_value);
            }
            if part.repetition == 0 {
                // Then each entry starts a row, the first too, so a full page has just been ended.
                debug_assert_eq!(part.first_repetition, 0);
                part.len = part.len.min(PAGE_ENTRIES - page.entries);
                if part.ends_at.is_none() {
                    part.len = part.len.min(most_values - page.values.len());
                }
            }
            page.spans.push(part);
            page.entries += part.len;
            if part.ends_at.is_none() {
                page.values.end += part.len;
            }
            done += part.len;
        }
    }
    pages.push(page);
    pages
}

/// A data page of version 1 is each kind of level behind its length in bytes, and then the values.
fn data_page<T: Plain>(
    values: &ChunkValues<T>,
    cut: &PageCut,
    column: &ColumnDescriptor,
) -> Result<DataPage<T>> {
    let mut bytes = Vec::new();
    write_levels(cut, column, &mut bytes)?;
    let encoding;
    let bounds;
    let value_bytes;
    match values {
        ChunkValues::Plain(values) => {
            let values = &values[cut.values.clone()];
            encoding = Encoding::PLAIN;
            bounds = T::bounds(values, column);
            value_bytes = values.iter().map(|value| value.bytes().len()).sum();
            bytes.reserve(value_bytes + size_of::<u32>() * values.len());
            T::write(values, column, &mut bytes);
        }
        ChunkValues::Dictionary { distinct, codes } => {
            let codes = &codes[cut.values.clone()];
            encoding = Encoding::RLE_DICTIONARY;
            let used = UsedValues::among(distinct, codes);
            bounds = T::bounds(&used.distinct, column);
            value_bytes = used.total_bytes;
            let width = hybrid::width_for(distinct.len().saturating_sub(1));
            bytes.reserve(codes.len() * width.div_ceil(8) + HEADER_BYTES);
            bytes.push(width as u8);
            hybrid::write(codes, width, &mut bytes);
        }
    }
    let page = Page::DataPage {
        buf: compress(&bytes)?,
        num_values: cut.entries.try_into()?,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    Ok(DataPage {
        page: CompressedPage::new(page, bytes.len()),
        rows: cut.spans.iter().map(|span| span.rows()).sum(),
        value_bytes,
        summary: PageSummary {
            values: cut.values.len(),
            nulls: cut.entries - cut.values.len(),
            bounds,
        },
    })
}

fn write_levels(cut: &PageCut, column: &ColumnDescriptor, page: &mut Vec<u8>) -> Result<()> {
    let mut levels: Vec<u32> = Vec::with_capacity(cut.entries);
    let deepest = column.max_rep_level() as u16;
    if deepest > 0 {
        for span in &cut.spans {
            levels.push(span.first_repetition.into());
            levels.resize(levels.len() + span.len - 1, span.repetition.into());
        }
        write_with_length(&levels, deepest, page)?;
        levels.clear();
    }
    let defined = column.max_def_level() as u16;
    if defined > 0 {
        levels.resize(cut.entries, defined.into());
        let mut start = 0;
        for span in &cut.spans {
            if let Some(level) = span.ends_at {
                levels[start..][..span.len].fill(level.into());
            }
            start += span.len;
        }
        write_with_length(&levels, defined, page)?;
    }
    Ok(())
}

fn write_with_length(levels: &[u32], highest: u16, page: &mut Vec<u8>) -> Result<()> {
    let start = page.len() + size_of::<u32>();
    page.resize(start, 0);
    hybrid::write(levels, hybrid::width_for(highest.into()), page);
    let length = u32::try_from(page.len() - start)?;
    page[start - size_of::<u32>()..start].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

/// The part of a dictionary that one page uses.
struct UsedValues<T> {
    distinct: Vec<T>,
    /// With all the repeats.
    total_bytes: usize,
}

impl<T: Plain> UsedValues<T> {
    fn among(dictionary: &[T], codes: &[u32]) -> Self {
        let mut uses = vec![0_u32; dictionary.len()];
        for &code in codes {
            uses[code as usize] += 1;
        }
        let mut distinct = Vec::new();
        let mut total_bytes = 0;
        for (&value, uses) in dictionary.iter().zip(uses) {
            if uses > 0 {
                distinct.push(value);
                total_bytes += uses as usize * value.bytes().len();
            }
        }
        Self {
            distinct,
            total_bytes,
        }
    }
}

fn dictionary_page<T: Plain>(distinct: &[T], column: &ColumnDescriptor) -> Result<CompressedPage> {
    let mut bytes = Vec::new();
    T::write(distinct, column, &mut bytes);
    let page = Page::DictionaryPage {
        buf: compress(&bytes)?,
        num_values: distinct.len().try_into()?,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    };
    Ok(CompressedPage::new(page, bytes.len()))
}

fn compress(bytes: &[u8]) -> Result<Bytes> {
    thread_local! {
        /// Making one takes longer than compressing a small page.
        static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
    }
    // A page's header has a signed 32-bit number for its size.
    ensure!(
        i32::try_from(zstd::zstd_safe::compress_bound(bytes.len())).is_ok(),
        "a row or a dictionary of {} bytes is too large for Parquet",
        bytes.len()
    );
    let mut compressor = match COMPRESSOR.take() {
        Some(compressor) => compressor,
        None => Compressor::new(ZstdLevel::default().compression_level())?,
    };
    let compressed = compressor.compress(bytes)?;
    COMPRESSOR.set(Some(compressor));
    Ok(compressed.into())
}

fn join_pages<T: Plain>(
    dictionary: Option<CompressedPage>,
    pages: Vec<DataPage<T>>,
    column: &ColumnDescPtr,
) -> Result<EncodedChunk> {
    let summaries: Vec<_> = pages.iter().map(|data| &data.summary).collect();
    let column_index = column_index(&summaries, column)?;
    let mut page_counts = vec![PageEncodingStats {
        page_type: PageType::DATA_PAGE,
        encoding: pages[0].page.encoding(),
        count: pages.len().try_into()?,
    }];
    let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
    let mut metadata = ColumnChunkMetaData::builder(column.clone())
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics(chunk_statistics(&summaries, column));
    let has_lengths = column.physical_type() == PhysicalType::BYTE_ARRAY;
    if has_lengths {
        let value_bytes = pages.iter().map(|data| data.value_bytes as i64).sum();
        metadata = metadata.set_unencoded_byte_array_data_bytes(Some(value_bytes));
    }

    let all_pages = dictionary.iter().chain(pages.iter().map(|data| &data.page));
    let capacity = all_pages.map(|page| page.compressed_size() + HEADER_BYTES);
    let mut bytes = TrackedWrite::new(Vec::with_capacity(capacity.sum()));
    let mut writer = SerializedPageWriter::new(&mut bytes);
    let mut uncompressed_bytes = 0;
    if let Some(dictionary) = dictionary {
        let written = writer.write_page(dictionary)?;
        uncompressed_bytes += written.uncompressed_size;
        encodings.push(Encoding::RLE_DICTIONARY);
        page_counts.push(PageEncodingStats {
            page_type: PageType::DICTIONARY_PAGE,
            encoding: Encoding::PLAIN,
            count: 1,
        });
        metadata = metadata
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(written.bytes_written as i64);
    }

    let mut entries = 0;
    let mut rows = 0;
    let mut offset_index = OffsetIndexBuilder::new();
    for data in pages {
        let written = writer.write_page(data.page)?;
        uncompressed_bytes += written.uncompressed_size;
        entries += i64::from(written.num_values);
        rows += data.rows as u64;
        offset_index.append_row_count(data.rows as i64);
        offset_index
            .append_offset_and_size(written.offset as i64, written.compressed_size.try_into()?);
        if has_lengths {
            offset_index.append_unencoded_byte_array_data_bytes(Some(data.value_bytes as i64));
        }
    }
    let bytes = bytes.into_inner()?;

    let metadata = metadata
        .set_encodings(encodings)
        .set_page_encoding_stats(page_counts)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(uncompressed_bytes as i64)
        .set_num_values(entries);
    Ok(EncodedChunk {
        description: ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index,
            offset_index: Some(offset_index.build()),
        },
        bytes: bytes.into(),
    })
}
