//! Looking at how a file is stored, and checking all of it.

use std::ops::Range;
use std::sync::Arc;

use vortex_array::expr::Bounds;
use vortex_array::{Context, Result, ensure};

use crate::cache::Cache;
use crate::footer::MAGIC;
use crate::segments::{Loader, Reads};
use crate::{File, Purpose, ZONE_ROWS};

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

impl File {
    fn with_loader<T>(&self, work: impl FnOnce(&Loader<'_>) -> Result<T>) -> Result<T> {
        let reads = Reads {
            file: self.clone(),
            cache: Some(Cache::new(usize::MAX)),
            is_dense: false,
            budget: None,
            metrics: Arc::default(),
        };
        work(&Loader {
            reads: &reads,
            fetched: None,
        })
        .map_err(self.named())
    }

    /// The segments that hold the values of the column at `index`.
    pub fn segments(&self, index: usize) -> Result<Vec<Segment>> {
        self.with_loader(|loader| {
            self.0.footer.table.dtype_at(&[index])?;
            let mut parts = Vec::new();
            self.0
                .footer
                .table
                .parts(&[index], 0..self.rows(), &mut |part| {
                    parts.push(part.clone())
                });
            let segments = parts.into_iter().map(|part| {
                let place = self.0.footer.place(part.segment)?;
                let cascade = loader
                    .bytes(place, true)?
                    .map(|bytes| self.0.footer.loaders.cascade(&bytes))
                    .transpose()?;
                let bytes = place.offset..place.offset + place.len as u64;
                Ok(Segment {
                    bytes,
                    rows: part.rows,
                    purpose: part.purpose,
                    cascade: cascade.unwrap_or_default(),
                })
            });
            segments.collect()
        })
    }

    /// What the zone maps say of the column at `index`, for each [`ZONE_ROWS`] of `rows`.
    pub fn zones(&self, index: usize, rows: Range<usize>) -> Result<Vec<Bounds>> {
        self.with_loader(|loader| {
            self.0.footer.table.dtype_at(&[index])?;
            let (end, cx) = (rows.end.min(self.rows()), &mut Context::default());
            let zone = |start: usize| {
                self.0
                    .footer
                    .table
                    .bounds(&[index], start..end.min(start + ZONE_ROWS), loader, cx)
            };
            (rows.start..end)
                .step_by(ZONE_ROWS)
                .map(zone)
                .map(|bounds| Ok(bounds?.unwrap_or_default()))
                .collect()
        })
    }

    /// Decodes every value and, where the file [has checksums](File::has_checksums), checks every byte.
    pub fn verify(&self) -> Result<()> {
        self.scan()
            .batches()?
            .try_for_each(|batch| batch.map(drop))?;
        let Some(data_end) = self.0.footer.data_end else {
            return Ok(());
        };
        self.with_loader(|loader| {
            let mut unread = vec![true; self.0.footer.segments.len()];
            self.0.footer.table.parts(&[], 0..self.rows(), &mut |part| {
                unread
                    .get_mut(part.segment as usize)
                    .into_iter()
                    .for_each(|unread| *unread = false);
            });
            for (place, _) in self
                .0
                .footer
                .segments
                .iter()
                .zip(unread)
                .filter(|(_, unread)| *unread)
            {
                loader.bytes(place, false)?;
            }
            let header_end = self
                .0
                .footer
                .segments
                .first()
                .map_or(data_end, |place| place.offset)
                .min(4096)
                .min(self.size());
            let header = self.0.source.read(0..header_end, None)?;
            let is_whole = header
                .strip_prefix(MAGIC)
                .is_some_and(|padding| padding.iter().all(|&byte| byte == 0));
            ensure!(
                is_whole,
                Corrupt,
                "bytes 0..{header_end}, the header, are damaged"
            );
            Ok(())
        })
    }
}
