//! The end of a file, both ways. `docs/format.md` has the picture.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;
use flatbuffers::FlatBufferBuilder;
use prost::Message;
use vortex_array::arrow::Shapes;
use vortex_array::serde::Loaders;
use vortex_array::{DType, Registry, Result, ensure, error, flat};
use vortex_layout::{ColumnFacts, ColumnStatistics, Layout, Table};

use crate::checksums::table_bytes;

pub const MAGIC: &[u8; 4] = b"VTXF";
const FORMAT_VERSION: u16 = 1;
/// The version of what we add to the format.
const ADDITIONS_VERSION: u32 = 1;
/// Says that a file is ours without the help of any offset, which might be what is damaged.
const MARKER: u128 = 0x6b1d_93c4_e07a_52f8_3dc6_a98e_14b7_f025;
const END_BYTES: usize = 8;
const TRAILER_BYTES: usize = 32;
const CHECKSUMS_KEY: &str = "vtx.checksums";
const ARROW_KEY: &str = "vtx.arrow";
const EXTRAS_KEY: &str = "vtx.extras";

#[derive(Message)]
struct Extras {
    #[prost(btree_map = "string, string", tag = "1")]
    metadata: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "2")]
    columns: Vec<ColumnFacts>,
}

/// Where a segment is.
#[derive(Clone, Debug)]
pub struct Place {
    pub offset: u64,
    pub len: usize,
    /// The length with the padding that its checksums cover.
    pub covered: usize,
    /// Where those are. It is empty in a file without checksums.
    pub checksums: Range<u64>,
    pub is_plain: bool,
}

pub struct Footer {
    pub table: Arc<Table>,
    pub shapes: Shapes,
    pub loaders: Loaders,
    pub segments: Vec<Place>,
    pub metadata: BTreeMap<String, String>,
    /// In our own files, where the segments end.
    pub data_end: Option<u64>,
    /// The last bytes of the file, which may hold some segments too.
    pub tail: Buffer,
}

pub enum Opening {
    Done(Box<Footer>),
    /// The tail has to start at this offset.
    From(u64),
}

/// The checksum of the bytes from the start of the metadata to the end of the file, apart from its own.
fn metadata_checksum(bytes: &[u8]) -> ([u8; 4], Range<usize>) {
    let (own, mut hasher) = (
        bytes.len() - END_BYTES - 20..bytes.len() - END_BYTES - 16,
        crc32fast::Hasher::new(),
    );
    hasher.update(&bytes[..own.start]);
    hasher.update(&bytes[own.end..]);
    (hasher.finalize().to_le_bytes(), own)
}

impl Footer {
    pub fn place(&self, segment: u32) -> Result<&Place> {
        self.segments
            .get(segment as usize)
            .ok_or_else(|| error!(Corrupt, "an unlisted segment"))
    }

    /// Parses a file of `size` bytes that ends with `tail`, which has all or at least 40 of them.
    pub fn parse(tail: &Buffer, size: u64, registry: &Arc<Registry>) -> Result<Opening> {
        let Some((rest, &[v0, v1, p0, p1, ..])) = tail
            .split_last_chunk::<END_BYTES>()
            .filter(|(_, end)| end.ends_with(MAGIC))
        else {
            return Err(error!(
                Corrupt,
                "this is not a Vortex file, or its end is missing"
            ));
        };
        let (version, postscript_len) = (
            u16::from_le_bytes([v0, v1]),
            usize::from(u16::from_le_bytes([p0, p1])),
        );
        ensure!(
            version == FORMAT_VERSION,
            Unsupported,
            "format version {version}"
        );
        let (tail_start, damaged) = (size - tail.len() as u64, |from: u64| {
            error!(
                Corrupt,
                "bytes {from}..{size}, the footer, do not match their checksum"
            )
        });
        let postscript_start = size.checked_sub((END_BYTES + postscript_len) as u64);
        let postscript_start = postscript_start
            .ok_or_else(|| error!(Corrupt, "the postscript is longer than the file"))?;
        if postscript_start < tail_start {
            return Ok(Opening::From(postscript_start));
        }
        let postscript =
            flat::parse::<flat::Postscript>(&rest[rest.len() - postscript_len..], "postscript")?;
        let named = |key: &str| {
            postscript
                .metadata()?
                .iter()
                .find(|entry| entry.key() == key)
                .map(|entry| entry.place())
        };
        let is_marked = |trailer: &&[u8; TRAILER_BYTES]| {
            (bytemuck::pod_read_unaligned::<u128>(&trailer[16..]) ^ MARKER).count_ones() <= 16
        };
        let trailer = rest.last_chunk().filter(is_marked);
        if trailer.is_some() != named(CHECKSUMS_KEY).is_some() {
            return Err(damaged(postscript_start));
        }

        let (layout, footer) = (Some(postscript.layout()), Some(postscript.footer()));
        let mut ranges = Vec::new();
        for place in [
            postscript.dtype(),
            layout,
            postscript.statistics(),
            footer,
            named(ARROW_KEY),
            named(EXTRAS_KEY),
        ] {
            let range = place
                .map(|place| place.offset()..place.offset().saturating_add(place.length().into()));
            ensure!(
                range.as_ref().is_none_or(|it| it.end <= postscript_start),
                Corrupt,
                "the postscript points outside the file"
            );
            ranges.push(range);
        }
        let start = ranges
            .iter()
            .flatten()
            .map(|range| range.start)
            .min()
            .unwrap_or(postscript_start);
        if trailer.is_some_and(|trailer| trailer[..8] != start.to_le_bytes()) {
            return Err(damaged(postscript_start));
        }
        if start < tail_start {
            return Ok(Opening::From(start));
        }
        if let Some(trailer) = trailer {
            let covered = &tail[(start - tail_start) as usize..];
            if covered.len() < END_BYTES + TRAILER_BYTES
                || trailer[12..16] != metadata_checksum(covered).0 && !cfg!(fuzzing)
            {
                return Err(damaged(start));
            }
            let version = bytemuck::pod_read_unaligned::<u32>(&trailer[8..12]);
            ensure!(
                version == ADDITIONS_VERSION,
                Unsupported,
                "version {version} of the checksums; use a newer release"
            );
        }
        let is_plain =
            |place: flat::Place<'_>| place.compression().is_none_or(|it| it.scheme() == 0);
        ensure!(
            [postscript.dtype(), layout, footer]
                .into_iter()
                .flatten()
                .all(is_plain),
            Unsupported,
            "compressed footer"
        );

        let part = |index: usize| {
            ranges[index].as_ref().map(|it| {
                tail.slice_with_length(
                    (it.start - tail_start) as usize,
                    (it.end - it.start) as usize,
                )
            })
        };
        let [dtype, layout, statistics, footer, hints, extras] = std::array::from_fn(part);
        let dtype = DType::from_flatbuffer(
            &dtype.ok_or_else(|| error!(Unsupported, "file without a dtype"))?,
        )?;
        let footer = footer.unwrap_or_default();
        let footer = flat::parse::<flat::Footer>(&footer, "footer")?;
        let [array_ids, layout_ids] = [footer.array_ids(), footer.layout_ids()]
            .map(|ids| ids.into_iter().flatten().map(|it| it.id()));
        let layout =
            Layout::from_flatbuffer(&layout.unwrap_or_default(), &layout_ids.collect::<Vec<_>>())?;
        let Extras { metadata, columns } =
            flat::message(&extras.unwrap_or_default(), "the metadata")?;
        let table = Arc::new(Table::new(
            dtype,
            layout,
            statistics,
            trailer.map(|_| columns),
        )?);
        let checksums = named(CHECKSUMS_KEY).map(|place| place.offset()..start);
        Ok(Opening::Done(Box::new(Self {
            shapes: Shapes::new(
                table.dtype().clone(),
                hints.map(|hints| hints.to_vec().into()),
                registry.clone(),
            )?,
            table,
            loaders: Loaders::new(array_ids, registry),
            data_end: checksums.as_ref().map(|table| table.start),
            segments: places(footer, checksums, size)?,
            metadata,
            tail: tail.clone(),
        })))
    }
}

fn places(
    footer: flat::Footer<'_>,
    checksums: Option<Range<u64>>,
    size: u64,
) -> Result<Vec<Place>> {
    let (specs, mut next_checksum) = (
        footer.segments(),
        checksums.as_ref().map_or(0, |table| table.start),
    );
    let mut places = Vec::with_capacity(specs.len());
    for (index, spec) in specs.iter().enumerate() {
        let (offset, end) = (
            spec.offset(),
            spec.offset().saturating_add(spec.length().into()),
        );
        let (covered_end, own) = match &checksums {
            Some(table) => {
                let next = if index + 1 < specs.len() {
                    specs.get(index + 1).offset()
                } else {
                    table.start
                };
                (
                    next,
                    next_checksum
                        ..next_checksum.saturating_add(table_bytes(next.saturating_sub(offset))),
                )
            }
            None => (end, 0..0),
        };
        let fits = end <= covered_end
            && covered_end <= size
            && checksums.as_ref().is_none_or(|it| own.end <= it.end);
        ensure!(
            fits,
            Corrupt,
            "segment {index} lies outside the file's data"
        );
        next_checksum = own.end;
        let is_plain = spec.compression() == 0 && spec.encryption() == 0;
        places.push(Place {
            offset,
            len: spec.length() as usize,
            covered: (covered_end - offset) as usize,
            checksums: own,
            is_plain,
        });
    }
    Ok(places)
}

/// What goes after the checksums.
pub struct Draft<'a> {
    pub dtype: &'a DType,
    pub layout: Layout,
    pub statistics: Vec<ColumnStatistics>,
    pub array_ids: &'a [&'static str],
    pub segments: &'a [flat::SegmentSpec],
    pub checksums: Range<u64>,
    pub hints: Vec<u8>,
    pub metadata: BTreeMap<String, String>,
}

impl Draft<'_> {
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let (layout, layout_ids) = self.layout.to_flatbuffer()?;
        let mut builder = FlatBufferBuilder::new();
        let [array_ids, layout_ids] = [self.array_ids, &layout_ids].map(|ids| {
            let ids = ids.iter().map(|id| {
                let args = flat::IdArgs {
                    id: Some(builder.create_string(id)),
                };
                flat::Id::create(&mut builder, &args)
            });
            let ids: Vec<_> = ids.collect();
            Some(builder.create_vector(&ids))
        });
        let args = flat::FooterArgs {
            array_ids,
            layout_ids,
            segments: Some(builder.create_vector(self.segments)),
        };
        let footer = flat::Footer::create(&mut builder, &args);
        builder.finish_minimal(footer);

        let columns = self
            .statistics
            .iter()
            .map(ColumnStatistics::facts)
            .collect();
        let parts = [
            self.hints,
            Extras {
                metadata: self.metadata,
                columns,
            }
            .encode_to_vec(),
            self.dtype.to_flatbuffer()?,
            layout,
            ColumnStatistics::to_flatbuffer(
                &self.statistics,
                self.dtype.fields().unwrap_or_default(),
            ),
            builder.finished_data().to_vec(),
        ];
        let (start, mut bytes, mut builder) =
            (self.checksums.end, Vec::new(), FlatBufferBuilder::new());
        let mut place = |offset: u64, len: usize, alignment_exponent: u8| {
            let length = u32::try_from(len)
                .map_err(|_| error!(Limit, "a part of the footer takes 4 GiB or more"))?;
            let args = flat::PlaceArgs {
                offset,
                length,
                alignment_exponent,
                compression: None,
            };
            Ok::<_, vortex_array::Error>(Some(flat::Place::create(&mut builder, &args)))
        };
        let mut places = vec![place(
            self.checksums.start,
            (start - self.checksums.start) as usize,
            0,
        )?];
        for (index, part) in parts.iter().enumerate() {
            places.push(place(
                start + bytes.len() as u64,
                part.len(),
                if index < 2 { 0 } else { 3 },
            )?);
            bytes.extend(part);
        }
        let named = [
            (ARROW_KEY, places[1]),
            (CHECKSUMS_KEY, places[0]),
            (EXTRAS_KEY, places[2]),
        ]
        .map(|(key, place)| {
            let args = flat::NamedPlaceArgs {
                key: Some(builder.create_string(key)),
                place,
            };
            flat::NamedPlace::create(&mut builder, &args)
        });
        let metadata = Some(builder.create_vector(&named));
        let args = flat::PostscriptArgs {
            dtype: places[3],
            layout: places[4],
            statistics: places[5],
            footer: places[6],
            metadata,
        };
        let postscript = flat::Postscript::create(&mut builder, &args);
        builder.finish_minimal(postscript);

        bytes.extend(builder.finished_data());
        bytes.extend(
            [
                &start.to_le_bytes()[..],
                &ADDITIONS_VERSION.to_le_bytes(),
                &[0; 4],
                &MARKER.to_le_bytes(),
            ]
            .concat(),
        );
        let postscript_len = (builder.finished_data().len() + TRAILER_BYTES) as u16;
        bytes.extend(
            [
                &FORMAT_VERSION.to_le_bytes()[..],
                &postscript_len.to_le_bytes(),
                MAGIC,
            ]
            .concat(),
        );
        let (checksum, own) = metadata_checksum(&bytes);
        bytes[own].copy_from_slice(&checksum);
        Ok(bytes)
    }
}
