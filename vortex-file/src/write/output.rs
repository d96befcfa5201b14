//! The bytes of a file in order: the magic, the segments, their checksums, and the footer.

use std::ops::Range;

use vortex_array::{Result, ensure, flat};
use vortex_layout::write::EncodedSegment;

use super::sink::Sink;
use crate::checksums::ChecksumTable;
use crate::footer::MAGIC;

/// Small pieces are gathered into writes of this size.
const STAGED_BYTES: usize = 256 << 10;
/// Copying a larger piece takes longer than a write of its own.
const MOST_STAGED_PIECE: usize = 64 << 10;
/// The code for a segment that is not compressed, or not encrypted, as a whole.
const PLAIN: u8 = 0;
/// Their list then takes 1.6 GB, and a flatbuffer must stay under 2 GiB.
const MOST_SEGMENTS: usize = 100_000_000;

pub fn check_segment_count(count: usize) -> Result<()> {
    ensure!(
        count <= MOST_SEGMENTS,
        Limit,
        "a file may have at most {MOST_SEGMENTS} segments"
    );
    Ok(())
}

/// A sink that is written to in large pieces.
struct Staged<S> {
    sink: S,
    staged: Vec<u8>,
    position: u64,
}

impl<S: Sink> Staged<S> {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        let is_large = bytes.len() > MOST_STAGED_PIECE;
        if is_large || self.staged.len() + bytes.len() > STAGED_BYTES {
            self.sink.write_all(&self.staged)?;
            self.staged.clear();
        }
        if is_large {
            self.sink.write_all(bytes)?;
        } else {
            self.staged.extend_from_slice(bytes);
        }
        Ok(())
    }
}

/// A file so far, and what its footer will say of its segments.
pub struct FileOutput<S> {
    out: Staged<S>,
    checksums: ChecksumTable,
    pub segments: Vec<flat::SegmentSpec>,
    /// The encodings that are used, each at the place of its number.
    pub array_ids: Vec<&'static str>,
}

impl<S: Sink> FileOutput<S> {
    pub fn new(sink: S) -> Self {
        Self {
            out: Staged {
                sink,
                staged: MAGIC.to_vec(),
                position: MAGIC.len() as u64,
            },
            checksums: ChecksumTable::default(),
            segments: Vec::new(),
            array_ids: Vec::new(),
        }
    }

    /// The number of bytes so far.
    pub fn len(&self) -> u64 {
        self.out.position
    }

    /// Writes the next segment, and returns its number.
    pub fn store(&mut self, segment: &EncodedSegment) -> Result<u32> {
        let alignment = segment.array.alignment();
        let offset = self.out.position.next_multiple_of(alignment as u64);
        let padding = vec![0; (offset - self.out.position) as usize];
        // Padding is checked with the segment before it.
        if !self.segments.is_empty() {
            self.checksums.update(&padding);
        }
        self.out.put(&padding)?;

        self.checksums.start_segment(&segment.checksums);
        segment.array.write(&mut self.array_ids, |bytes| {
            self.checksums.update(bytes);
            self.out.put(bytes)
        })?;
        self.end_segment(offset, alignment)
    }

    /// Writes these pieces end to end as the next segment, which then holds no array, and returns its number.
    pub fn store_bytes(&mut self, pieces: &[&[u8]]) -> Result<u32> {
        let offset = self.out.position;
        self.checksums.start_segment(&[]);
        for piece in pieces {
            self.checksums.update(piece);
            self.out.put(piece)?;
        }
        self.end_segment(offset, 1)
    }

    /// Lists the segment that runs from `offset` to here.
    fn end_segment(&mut self, offset: u64, alignment: usize) -> Result<u32> {
        let number = self.segments.len();
        check_segment_count(number + 1)?;
        let len = (self.out.position - offset) as u32;
        let exponent = alignment.ilog2() as u8;
        let spec = flat::SegmentSpec::new(offset, len, exponent, PLAIN, PLAIN as u16);
        self.segments.push(spec);
        Ok(number as u32)
    }

    /// Writes the checksums of all the segments, and says where they are.
    pub fn store_checksums(&mut self) -> Result<Range<u64>> {
        let start = self.out.position;
        self.out
            .put(&std::mem::take(&mut self.checksums).finish())?;
        Ok(start..self.out.position)
    }

    /// Ends the file with `footer`, and commits the sink.
    pub fn finish(mut self, footer: &[u8]) -> Result<S> {
        self.out.put(footer)?;
        let Staged {
            mut sink, staged, ..
        } = self.out;
        sink.write_all(&staged)?;
        sink.commit()?;
        Ok(sink)
    }
}
