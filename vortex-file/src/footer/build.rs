//! Writing a footer.

use std::collections::BTreeMap;
use std::ops::Range;

use flatbuffers::{FlatBufferBuilder, WIPOffset};
use prost::Message;
use vortex_array::{DType, Result, error, flat};
use vortex_layout::{ColumnStatistics, Layout};

use super::wire::{
    ADDITIONS_VERSION, ARROW_KEY, CHECKSUMS_KEY, EXTRAS_KEY, Extras, FORMAT_VERSION, MAGIC,
    Trailer, footer_checksum,
};

/// The alignment that a reader should give a part, as a power of two.
const UNALIGNED: u8 = 0;
const FLATBUFFER_ALIGNMENT: u8 = 3;

/// What goes after the checksums.
pub struct FooterDraft<'a> {
    pub dtype: &'a DType,
    pub layout: Layout,
    pub statistics: Vec<ColumnStatistics>,
    pub array_ids: &'a [&'static str],
    pub segments: &'a [flat::SegmentSpec],
    /// Where the checksums are in the file.
    pub checksums: Range<u64>,
    pub hints: Vec<u8>,
    pub metadata: BTreeMap<String, String>,
}

/// The footer's parts so far, and the postscript that says where they are.
struct Parts<'a> {
    start: u64,
    bytes: Vec<u8>,
    postscript: FlatBufferBuilder<'a>,
}

impl<'a> Parts<'a> {
    fn place(&mut self, at: Range<u64>, alignment: u8) -> Result<WIPOffset<flat::Place<'a>>> {
        let length = u32::try_from(at.end - at.start)
            .map_err(|_| error!(Limit, "a part of the footer takes 4 GiB or more"))?;
        let args = flat::PlaceArgs {
            offset: at.start,
            length,
            alignment_exponent: alignment,
            compression: None,
        };
        Ok(flat::Place::create(&mut self.postscript, &args))
    }

    fn append(&mut self, part: &[u8], alignment: u8) -> Result<WIPOffset<flat::Place<'a>>> {
        let offset = self.start + self.bytes.len() as u64;
        self.bytes.extend(part);
        self.place(offset..offset + part.len() as u64, alignment)
    }

    fn named(
        &mut self,
        key: &str,
        place: WIPOffset<flat::Place<'a>>,
    ) -> WIPOffset<flat::NamedPlace<'a>> {
        let args = flat::NamedPlaceArgs {
            key: Some(self.postscript.create_string(key)),
            place: Some(place),
        };
        flat::NamedPlace::create(&mut self.postscript, &args)
    }

    /// Adds the postscript, the trailer and the end of the file.
    fn finish(mut self, args: &flat::PostscriptArgs<'a>) -> Vec<u8> {
        let root = flat::Postscript::create(&mut self.postscript, args);
        self.postscript.finish_minimal(root);
        let postscript = self.postscript.finished_data();
        let mut bytes = self.bytes;
        bytes.extend(postscript);
        let trailer = Trailer {
            footer_start: self.start,
            version: ADDITIONS_VERSION,
            checksum: 0,
        };
        trailer.write(&mut bytes);
        bytes.extend(FORMAT_VERSION.to_le_bytes());
        bytes.extend(((postscript.len() + Trailer::BYTES) as u16).to_le_bytes());
        bytes.extend(MAGIC);
        let checksum = footer_checksum(&bytes);
        let place = Trailer::checksum_place(&bytes);
        bytes[place].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }
}

/// The part that the format calls the footer: the ids of encodings and layouts, and where the segments are.
fn directory(array_ids: &[&str], layout_ids: &[&str], segments: &[flat::SegmentSpec]) -> Vec<u8> {
    let mut builder = FlatBufferBuilder::new();
    let mut id_vector = |ids: &[&str]| {
        let mut entries = Vec::new();
        for id in ids {
            let id = Some(builder.create_string(id));
            entries.push(flat::Id::create(&mut builder, &flat::IdArgs { id }));
        }
        Some(builder.create_vector(&entries))
    };
    let args = flat::FooterArgs {
        array_ids: id_vector(array_ids),
        layout_ids: id_vector(layout_ids),
        segments: Some(builder.create_vector(segments)),
    };
    let root = flat::Footer::create(&mut builder, &args);
    builder.finish_minimal(root);
    builder.finished_data().to_vec()
}

impl FooterDraft<'_> {
    /// All the bytes from here to the end of the file.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let (layout, layout_ids) = self.layout.to_flatbuffer()?;
        let fields = self.dtype.fields().unwrap_or_default();
        let statistics = ColumnStatistics::to_flatbuffer(&self.statistics, fields);
        let directory = directory(self.array_ids, &layout_ids, self.segments);
        let extras = Extras {
            metadata: self.metadata,
            columns: self
                .statistics
                .iter()
                .map(ColumnStatistics::facts)
                .collect(),
        };

        let mut parts = Parts {
            start: self.checksums.end,
            bytes: Vec::new(),
            postscript: FlatBufferBuilder::new(),
        };
        let checksums = parts.place(self.checksums, UNALIGNED)?;
        let hints = parts.append(&self.hints, UNALIGNED)?;
        let extras = parts.append(&extras.encode_to_vec(), UNALIGNED)?;
        let dtype = parts.append(&self.dtype.to_flatbuffer()?, FLATBUFFER_ALIGNMENT)?;
        let layout = parts.append(&layout, FLATBUFFER_ALIGNMENT)?;
        let statistics = parts.append(&statistics, FLATBUFFER_ALIGNMENT)?;
        let directory = parts.append(&directory, FLATBUFFER_ALIGNMENT)?;
        let additions = [
            parts.named(ARROW_KEY, hints),
            parts.named(CHECKSUMS_KEY, checksums),
            parts.named(EXTRAS_KEY, extras),
        ];
        let args = flat::PostscriptArgs {
            dtype: Some(dtype),
            layout: Some(layout),
            statistics: Some(statistics),
            footer: Some(directory),
            metadata: Some(parts.postscript.create_vector(&additions)),
        };
        Ok(parts.finish(&args))
    }
}
