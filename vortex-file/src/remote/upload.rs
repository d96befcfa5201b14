//! Writing an object: in one request if it is small, and else in parts.

use vortex_array::{Result, ensure};

use super::io::wait;
use super::multipart::{Multipart, UploadTarget};

/// What S3 and GCS allow.
const MOST_PARTS: usize = 10_000;
const FIRST_PART_BYTES: u64 = 16 << 20;
/// Azure's limit, which is the lowest.
const MOST_PART_BYTES: u64 = 4000 << 20;
/// Parts stay small for the first 78 GiB, and then double at every so many. That reaches past 5 TiB.
const SMALL_PARTS: usize = 5000;
const PARTS_PER_DOUBLING: usize = 500;
/// Equal parts of this size make 625 GiB.
const EQUAL_PART_BYTES: u64 = 64 << 20;

/// How an object, whose size is not known beforehand, is cut into parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "urls"), allow(dead_code))]
pub enum PartSizes {
    Growing,
    /// For a store that takes no others, such as R2.
    Equal,
}

impl PartSizes {
    /// The size of the part that has this many before it.
    fn after(self, parts: usize) -> u64 {
        match self {
            Self::Equal => EQUAL_PART_BYTES,
            Self::Growing if parts < SMALL_PARTS => FIRST_PART_BYTES,
            Self::Growing => {
                let doublings = 1 + (parts - SMALL_PARTS) / PARTS_PER_DOUBLING;
                MOST_PART_BYTES.min(FIRST_PART_BYTES << doublings)
            }
        }
    }
}

/// The object appears when this is finished. Dropping it before that aborts the upload.
pub struct Upload {
    target: UploadTarget,
    sizes: PartSizes,
    part: Vec<u8>,
    parts_sent: usize,
    /// A file that fits one part is sent in one request, and never has this.
    multipart: Option<Multipart>,
}

impl Upload {
    pub fn new(target: UploadTarget, sizes: PartSizes) -> Self {
        Self {
            target,
            sizes,
            part: Vec::new(),
            parts_sent: 0,
            multipart: None,
        }
    }

    fn room_in_part(&self) -> usize {
        self.sizes.after(self.parts_sent) as usize - self.part.len()
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.room_in_part() == 0 {
                ensure!(
                    self.parts_sent + 1 < MOST_PARTS,
                    Limit,
                    "the object is too large for the {MOST_PARTS} parts that a store allows"
                );
                self.send_part()?;
            }
            let (head, rest) = bytes.split_at(bytes.len().min(self.room_in_part()));
            self.part.extend_from_slice(head);
            bytes = rest;
        }
        Ok(())
    }

    fn send_part(&mut self) -> Result<()> {
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            None => self
                .multipart
                .insert(Multipart::start(self.target.clone())?),
        };
        self.parts_sent += 1;
        multipart.send(std::mem::take(&mut self.part).into())
    }

    pub fn finish(mut self) -> Result<()> {
        match self.multipart {
            Some(multipart) => multipart.finish_with(std::mem::take(&mut self.part).into()),
            None => wait(self.target.put(self.part.into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_hold_the_largest_object_that_s3_and_gcs_take() {
        let sizes = (0..MOST_PARTS).map(|parts| PartSizes::Growing.after(parts));
        assert!(
            sizes
                .clone()
                .all(|size| (5 << 20..=4000 << 20).contains(&size))
        );
        assert!(sizes.sum::<u64>() > 5 << 40);
    }
}
