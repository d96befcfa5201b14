//! Hands the pages of some row groups to the crate's decoders.
//!
//! The crate makes two zstd contexts for each column chunk. Each asks the CPU for its features, which in a virtual
//! machine takes longer than a small chunk does. So those are read as they are stored, and decompressed here.

use std::cell::RefCell;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use zstd::bulk::Decompressor;

use super::shared_file::SharedFile;

/// The most that a chunk may have once it is decompressed, to count as small.
const SMALL_CHUNK_BYTES: usize = 1 << 20;
/// A page's header has a signed 32-bit number for its size.
const MOST_PAGE_BYTES: u64 = i32::MAX as u64;

#[derive(Clone)]
pub struct RowGroupPages {
    pub file: Arc<SharedFile>,
    pub metadata: Arc<ParquetMetaData>,
    pub row_groups: Arc<[usize]>,
}

impl RowGroups for RowGroupPages {
    fn num_rows(&self) -> usize {
        self.row_groups().map(|own| own.num_rows() as usize).sum()
    }

    fn column_chunks(&self, column: usize) -> Result<Box<dyn PageIterator>> {
        Ok(Box::new(ColumnChunks {
            pages: self.clone(),
            column,
            done: 0,
        }))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        let positions = self.row_groups.iter();
        Box::new(positions.map(|&position| self.metadata.row_group(position)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.metadata
    }
}

/// One column's chunk in each of the row groups.
struct ColumnChunks {
    pages: RowGroupPages,
    column: usize,
    done: usize,
}

impl ColumnChunks {
    fn open(&self, row_group: usize) -> Result<Box<dyn PageReader>> {
        let row_group = self.pages.metadata.row_group(row_group);
        let chunk = row_group.column(self.column);
        let rows = row_group.num_rows() as usize;
        let file = self.pages.file.clone();
        let is_small = chunk.uncompressed_size() <= SMALL_CHUNK_BYTES as i64;
        if !is_small || !matches!(chunk.compression(), Compression::ZSTD(_)) {
            return Ok(Box::new(SerializedPageReader::new(
                file, chunk, rows, None,
            )?));
        }
        let as_stored = chunk.clone().into_builder();
        let as_stored = as_stored
            .set_compression(Compression::UNCOMPRESSED)
            .build()?;
        let stored = SerializedPageReader::new(file, &as_stored, rows, None)?;
        Ok(Box::new(ZstdPages(stored)))
    }
}

impl Iterator for ColumnChunks {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        let row_group = *self.pages.row_groups.get(self.done)?;
        self.done += 1;
        Some(self.open(row_group))
    }
}

impl PageIterator for ColumnChunks {}

struct ZstdPages(SerializedPageReader<SharedFile>);

impl PageReader for ZstdPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => {
                *buf = decompress_after(0, buf)?;
            }
            // Version 2 never compresses its levels, and need not compress its values.
            Some(Page::DataPageV2 {
                buf,
                is_compressed: true,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            }) => {
                let level_bytes = *def_levels_byte_len as usize + *rep_levels_byte_len as usize;
                *buf = decompress_after(level_bytes, buf)?;
            }
            _ => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.0.at_record_boundary()
    }
}

impl Iterator for ZstdPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// The first `kept` bytes of a page as they are, and the others decompressed.
fn decompress_after(kept: usize, page: &[u8]) -> Result<Bytes> {
    let Some((start, frames)) = page.split_at_checked(kept) else {
        return Err(ParquetError::General(
            "a page is shorter than its levels".into(),
        ));
    };
    if frames.is_empty() {
        return Ok(Bytes::copy_from_slice(start));
    }
    let values = decompress(frames)?;
    if start.is_empty() {
        return Ok(values.into());
    }
    Ok([start, &values].concat().into())
}

fn decompress(frames: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
    }
    // The page's header has its size, but the crate keeps that to itself. Most frames tell theirs.
    let told = zstd::zstd_safe::get_frame_content_size(frames)
        .ok()
        .flatten();
    let capacity = told.unwrap_or(u64::MAX).min(SMALL_CHUNK_BYTES as u64) as usize;
    let mut bytes = Vec::with_capacity(capacity);
    let at_once = DECOMPRESSOR.with_borrow_mut(|own| own.decompress_to_buffer(frames, &mut bytes));
    if at_once.is_err() {
        // There may be more frames, or the footer may be wrong. If the page is damaged, this fails too.
        bytes.clear();
        let stream = zstd::Decoder::with_buffer(frames)?;
        stream.take(MOST_PAGE_BYTES).read_to_end(&mut bytes)?;
    }
    bytes.shrink_to_fit();
    Ok(bytes)
}
