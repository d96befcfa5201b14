//! Reading a footer, from the end of the file backwards. Nothing in it is trusted.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use vortex_array::arrow::Shapes;
use vortex_array::serde::Loaders;
use vortex_array::{DType, Error, Registry, Result, ensure, error, flat};
use vortex_layout::{Layout, StoredTable};

use super::wire::{
    ADDITIONS_VERSION, ARROW_KEY, CHECKSUMS_KEY, END_BYTES, EXTRAS_KEY, Extras, FORMAT_VERSION,
    MAGIC, Trailer, footer_checksum,
};
use crate::checksums::table_bytes;

/// Where a segment is.
#[derive(Clone, Debug)]
pub struct SegmentPlace {
    pub offset: u64,
    pub len: usize,
    /// The length with the padding that its checksums cover.
    pub covered: usize,
    /// Where those are. It is empty in a file without checksums.
    pub checksums: Range<u64>,
    /// Whether it is neither compressed nor encrypted as a whole.
    pub is_plain: bool,
}

/// All that is known of a file without reading its segments.
pub struct Footer {
    pub table: Arc<StoredTable>,
    pub shapes: Shapes,
    pub loaders: Loaders,
    pub segments: Vec<SegmentPlace>,
    pub metadata: BTreeMap<String, String>,
    /// In our own files, where the segments end.
    pub data_end: Option<u64>,
    /// The stored dtype and Arrow hints. Files that agree in these have one schema.
    pub schema_bytes: Bytes,
    /// The size of the footer in the file.
    pub stored_bytes: usize,
}

pub enum Parsed {
    Done(Box<Footer>),
    /// The tail has to start at this offset.
    NeedsFrom(u64),
    /// The file does not end as a Vortex file does.
    NoMagic,
}

/// The last bytes of a file.
#[derive(Clone, Copy)]
struct Tail<'a> {
    bytes: &'a [u8],
    /// The offset of the first of them.
    start: u64,
}

impl<'a> Tail<'a> {
    fn file_size(self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    fn from(self, offset: u64) -> &'a [u8] {
        &self.bytes[(offset - self.start) as usize..]
    }

    /// The bytes of a part that is known to be in the tail.
    fn part(self, place: flat::Place<'_>) -> &'a [u8] {
        &self.from(place.offset())[..place.length() as usize]
    }

    fn damaged(self, from: u64) -> Error {
        let size = self.file_size();
        error!(
            Corrupt,
            "bytes {from}..{size}, the footer, do not match their checksum"
        )
    }

    /// Checks the fixed `end` of the file, and says where the postscript starts.
    fn postscript_start(self, end: &[u8; END_BYTES]) -> Result<u64> {
        let version = u16::from_le_bytes([end[0], end[1]]);
        ensure!(
            version == FORMAT_VERSION,
            Unsupported,
            "format version {version}"
        );
        let postscript_len = u16::from_le_bytes([end[2], end[3]]);
        self.file_size()
            .checked_sub(END_BYTES as u64 + u64::from(postscript_len))
            .ok_or_else(|| error!(Corrupt, "the postscript is longer than the file"))
    }

    /// Checks the footer of one of our files, which starts at `start`.
    fn verify(self, trailer: &Trailer, start: u64) -> Result<()> {
        let footer = self.from(start);
        if footer.len() < END_BYTES + Trailer::BYTES
            || trailer.checksum != footer_checksum(footer) && !cfg!(fuzzing)
        {
            return Err(self.damaged(start));
        }
        ensure!(
            trailer.version == ADDITIONS_VERSION,
            Unsupported,
            "version {} of the checksums; use a newer release",
            trailer.version
        );
        Ok(())
    }
}

/// The place of one of our additions.
fn addition<'a>(postscript: flat::Postscript<'a>, key: &str) -> Option<flat::Place<'a>> {
    let mut entries = postscript.metadata()?.iter();
    Some(entries.find(|entry| entry.key() == key)?.place())
}

/// The offset of the first of the parts that the postscript, which starts at `end`, names.
fn footer_start(postscript: flat::Postscript<'_>, end: u64) -> Result<u64> {
    let parts = [
        postscript.dtype(),
        Some(postscript.layout()),
        postscript.statistics(),
        Some(postscript.footer()),
        addition(postscript, ARROW_KEY),
        addition(postscript, EXTRAS_KEY),
    ];
    let mut start = end;
    for place in parts.into_iter().flatten() {
        ensure!(
            place.offset().saturating_add(place.length().into()) <= end,
            Corrupt,
            "the postscript points outside the file"
        );
        start = start.min(place.offset());
    }
    Ok(start)
}

impl Footer {
    pub fn place(&self, segment: u32) -> Result<&SegmentPlace> {
        self.segments
            .get(segment as usize)
            .ok_or_else(|| error!(Corrupt, "an unlisted segment"))
    }

    /// Parses a file of `size` bytes that ends with `tail`, which has all or at least 40 of them.
    pub fn parse(tail: &[u8], size: u64, registry: &Arc<Registry>) -> Result<Parsed> {
        let tail = Tail {
            bytes: tail,
            start: size - tail.len() as u64,
        };
        let end = tail.bytes.last_chunk::<END_BYTES>();
        let Some(end) = end.filter(|end| end.ends_with(MAGIC)) else {
            return Ok(Parsed::NoMagic);
        };
        let postscript_start = tail.postscript_start(end)?;
        if postscript_start < tail.start {
            return Ok(Parsed::NeedsFrom(postscript_start));
        }
        let before_end = &tail.bytes[..tail.bytes.len() - END_BYTES];
        let postscript = &before_end[(postscript_start - tail.start) as usize..];
        let postscript = flat::parse::<flat::Postscript>(postscript, "postscript")?;

        // Our files have both signs of being ours, and other files neither.
        let trailer = before_end.last_chunk().and_then(Trailer::parse);
        if trailer.is_some() != addition(postscript, CHECKSUMS_KEY).is_some() {
            return Err(tail.damaged(postscript_start));
        }
        let start = footer_start(postscript, postscript_start)?;
        if trailer
            .as_ref()
            .is_some_and(|own| own.footer_start != start)
        {
            return Err(tail.damaged(postscript_start));
        }
        if start < tail.start {
            return Ok(Parsed::NeedsFrom(start));
        }
        if let Some(trailer) = &trailer {
            tail.verify(trailer, start)?;
        }
        let footer = Self::from_parts(tail, postscript, start, registry)?;
        Ok(Parsed::Done(Box::new(footer)))
    }

    fn from_parts(
        tail: Tail<'_>,
        postscript: flat::Postscript<'_>,
        start: u64,
        registry: &Arc<Registry>,
    ) -> Result<Self> {
        let Some(dtype) = postscript.dtype() else {
            return Err(error!(Unsupported, "file without a dtype"));
        };
        for place in [dtype, postscript.layout(), postscript.footer()] {
            let is_plain = place.compression().is_none_or(|spec| spec.scheme() == 0);
            ensure!(is_plain, Unsupported, "compressed footer");
        }
        let dtype_bytes = tail.part(dtype);
        let dtype = DType::from_flatbuffer(dtype_bytes)?;
        let directory = flat::parse::<flat::Footer>(tail.part(postscript.footer()), "footer")?;
        let array_ids = directory.array_ids().into_iter().flatten();
        let layout_ids = directory.layout_ids().into_iter().flatten();
        let layout_ids: Vec<_> = layout_ids.map(|entry| entry.id()).collect();
        let layout = Layout::from_flatbuffer(tail.part(postscript.layout()), &layout_ids)?;

        let added = |key| addition(postscript, key).map(|place| tail.part(place));
        let extras: Extras = flat::message(added(EXTRAS_KEY).unwrap_or_default(), "the metadata")?;
        let checksums = addition(postscript, CHECKSUMS_KEY).map(|place| place.offset()..start);
        let statistics = postscript
            .statistics()
            .map(|place| tail.part(place).to_vec());
        let facts = checksums.is_some().then_some(extras.columns);
        let table = StoredTable::new(dtype, layout, statistics, facts)?;

        // The byte between them tells hints that are empty from none at all.
        let hints = added(ARROW_KEY);
        let has_hints = [u8::from(hints.is_some())];
        let schema_bytes =
            Bytes::from([dtype_bytes, &has_hints, hints.unwrap_or_default()].concat());
        let hints = hints.map(|_| schema_bytes.slice(dtype_bytes.len() + 1..));
        Ok(Self {
            shapes: Shapes::new(table.dtype().clone(), hints, registry.clone())?,
            table: Arc::new(table),
            loaders: Loaders::new(array_ids.map(|entry| entry.id()), registry),
            data_end: checksums.as_ref().map(|table| table.start),
            segments: segment_places(directory, checksums, tail.file_size())?,
            metadata: extras.metadata,
            schema_bytes,
            stored_bytes: tail.from(start).len(),
        })
    }
}

/// Where each segment and its checksums are. The table at `checksums` has those of each segment in turn.
fn segment_places(
    directory: flat::Footer<'_>,
    checksums: Option<Range<u64>>,
    file_size: u64,
) -> Result<Vec<SegmentPlace>> {
    let specs = directory.segments();
    let mut places = Vec::with_capacity(specs.len());
    let mut next_checksum = checksums.as_ref().map_or(0, |table| table.start);
    for (index, spec) in specs.iter().enumerate() {
        let offset = spec.offset();
        let end = offset.saturating_add(spec.length().into());
        let mut covered_end = end;
        let mut own_checksums = 0..0;
        let mut fits = true;
        if let Some(table) = &checksums {
            let is_last = index + 1 == specs.len();
            covered_end = if is_last {
                table.start
            } else {
                specs.get(index + 1).offset()
            };
            let len = table_bytes(covered_end.saturating_sub(offset));
            own_checksums = next_checksum..next_checksum.saturating_add(len);
            next_checksum = own_checksums.end;
            fits = own_checksums.end <= table.end;
        }
        ensure!(
            fits && end <= covered_end && covered_end <= file_size,
            Corrupt,
            "segment {index} lies outside the file's data"
        );
        places.push(SegmentPlace {
            offset,
            len: spec.length() as usize,
            covered: (covered_end - offset) as usize,
            checksums: own_checksums,
            is_plain: spec.compression() == 0 && spec.encryption() == 0,
        });
    }
    Ok(places)
}
