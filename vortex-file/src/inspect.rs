//! Looking at how a file is stored, and checking all of it.

use std::ops::Range;
use std::task::Poll;

use vortex_array::{Context, Result, ensure};
use vortex_expr::Bounds;
use vortex_layout::{Purpose, SegmentUse, ZONE_ROWS};

use crate::file::File;
use crate::footer::MAGIC;
use crate::read::{BlockingSegments, paged_bytes, whole_bytes};

/// The first segment starts no later than this, the greatest alignment that one may have.
const MOST_HEADER_BYTES: u64 = 4096;

/// One stored array of a column.
#[derive(Clone, Debug)]
pub struct Segment {
    /// Where it is in the file.
    pub bytes: Range<u64>,
    /// The rows of the table that need it.
    pub rows: Range<usize>,
    /// What it holds.
    pub purpose: Purpose,
    /// Its encodings, such as `for(bitpacked)`.
    pub cascade: String,
}

impl Segment {
    /// What it holds and in which encodings, such as `codes: bitpacked`.
    pub fn label(&self) -> String {
        let part = match self.purpose {
            Purpose::Data => "",
            Purpose::Values => "dictionary: ",
            Purpose::Codes => "codes: ",
            Purpose::Validity => "validity: ",
        };
        format!("{part}{}", self.cascade)
    }
}

impl File {
    fn check_column(&self, index: usize) -> Result<()> {
        let columns = self.0.footer.table.fields().len();
        ensure!(index < columns, Invalid, "there is no field {index}");
        Ok(())
    }

    fn segment_uses(&self, index: usize) -> Result<Vec<SegmentUse>> {
        self.check_column(index).map_err(self.0.named())?;
        let mut uses = Vec::new();
        let table = &self.0.footer.table;
        table.segment_uses(&[index], 0..self.rows(), &mut |found| uses.push(found));
        Ok(uses)
    }

    /// The segments that hold the values of the column at `index`.
    pub fn segments(&self, index: usize) -> Result<Vec<Segment>> {
        let uses = self.segment_uses(index)?.into_iter();
        uses.map(|found| self.describe(found).map_err(self.0.named()))
            .collect()
    }

    /// The size of those segments, which takes no read.
    pub(crate) fn column_bytes(&self, index: usize) -> Result<u64> {
        let mut bytes = 0;
        for found in self.segment_uses(index)? {
            let place = self.0.footer.place(found.segment);
            bytes += place.map_err(self.0.named())?.len as u64;
        }
        Ok(bytes)
    }

    fn describe(&self, found: SegmentUse) -> Result<Segment> {
        let place = self.0.footer.place(found.segment)?;
        let bytes = paged_bytes(&self.0.bytes, place, None)?;
        Ok(Segment {
            bytes: place.offset..place.offset + place.len as u64,
            rows: found.rows,
            purpose: found.purpose,
            cascade: self.0.footer.loaders.cascade(&bytes)?,
        })
    }

    /// What the zone maps say of the column at `index`, for each [`ZONE_ROWS`] of `rows`.
    pub fn zones(&self, index: usize, rows: Range<usize>) -> Result<Vec<Bounds>> {
        self.check_column(index).map_err(self.0.named())?;
        let end = rows.end.min(self.rows());
        let segments = BlockingSegments(&self.0);
        let table = &self.0.footer.table;
        let mut zones = Vec::new();
        for start in (rows.start..end).step_by(ZONE_ROWS) {
            let zone = start..end.min(start + ZONE_ROWS);
            let cx = &mut Context::default();
            let found = table.zone_bounds(0, &[index], zone.clone(), &segments, cx);
            zones.push(match found.map_err(self.0.named())? {
                Poll::Ready(Some(bounds)) => bounds,
                _ => Bounds {
                    rows: zone.len(),
                    ..Bounds::default()
                },
            });
        }
        Ok(zones)
    }

    /// Decodes every value and, where the file [has checksums](File::has_checksums), checks every byte, and that
    /// the indexes are those of the values.
    pub fn verify(&self) -> Result<()> {
        for batch in self.scan().batches()? {
            batch?;
        }
        if let Some(data_end) = self.0.footer.data_end {
            self.verify_indexes().map_err(self.0.named())?;
            self.verify_other_segments().map_err(self.0.named())?;
            self.verify_header(data_end).map_err(self.0.named())?;
        }
        Ok(())
    }

    /// Checks the segments that a scan of all values does not read, such as zone maps.
    fn verify_other_segments(&self) -> Result<()> {
        let footer = &self.0.footer;
        let mut holds_values = vec![false; footer.segments.len()];
        footer
            .table
            .segment_uses(&[], 0..self.rows(), &mut |found| {
                if let Some(flag) = holds_values.get_mut(found.segment as usize) {
                    *flag = true;
                }
            });
        for (place, holds_values) in footer.segments.iter().zip(holds_values) {
            if !holds_values {
                whole_bytes(&self.0.bytes, place, None)?;
            }
        }
        Ok(())
    }

    /// Before the first segment there are only the magic and zeros, which have no checksum.
    fn verify_header(&self, data_end: u64) -> Result<()> {
        let first_segment = self.0.footer.segments.first();
        let end = first_segment.map_or(data_end, |place| place.offset);
        let end = end.min(MOST_HEADER_BYTES).min(self.size());
        let header = self.0.bytes.read(0..end, None)?;
        let is_whole = header
            .strip_prefix(MAGIC)
            .is_some_and(|padding| padding.iter().all(|&byte| byte == 0));
        ensure!(is_whole, Corrupt, "bytes 0..{end}, the header, are damaged");
        Ok(())
    }
}
