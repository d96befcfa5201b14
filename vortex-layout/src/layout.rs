//! The layout tree and its stored form.

use flatbuffers::{FlatBufferBuilder, WIPOffset};
use prost::Message;
use vortex_array::serde::{MAX_ROWS, number_of};
use vortex_array::{DType, Field, PType, Result, ensure, error, flat};

use crate::zone_map::{ZoneFormat, ZoneMap};

/// An unknown id is cut to this many characters in messages.
const MOST_ID_CHARS: usize = 100;
/// A flatbuffer must stay under 2 GiB, and its builder doubles.
const MOST_LAYOUT_BYTES: usize = 1 << 30;

/// Says which segments hold which rows and fields. Like an array's node, it gets its dtype from its parent.
#[derive(Debug)]
pub struct Layout {
    pub(crate) rows: usize,
    /// The first row, among the chunks of its parent.
    pub(crate) start: usize,
    pub(crate) kind: LayoutKind,
    pub(crate) children: Vec<Layout>,
}

#[derive(Debug)]
pub(crate) enum LayoutKind {
    /// One segment holds one array.
    Flat(u32),
    /// The children are consecutive rows.
    Chunked,
    /// The children are the validity, if there is one, and the fields.
    Struct,
    /// The children are the values and the codes.
    Dict(DictMessage),
    /// The children are the data and the table of its zones.
    Zoned(Box<ZoneMap>),
    /// The first child is the data, and the others are indexes that are not used.
    Indexed,
    Unsupported(String),
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct DictMessage {
    #[prost(uint32, tag = "1")]
    pub codes_ptype: u32,
    #[prost(bool, optional, tag = "2")]
    pub codes_nullable: Option<bool>,
}

impl DictMessage {
    pub(crate) fn codes_dtype(&self, values: &DType) -> Result<DType> {
        let nullable = self.codes_nullable.unwrap_or(values.is_nullable());
        Ok(DType::primitive(
            PType::from_code(self.codes_ptype)?,
            nullable,
        ))
    }
}

/// The children of a struct layout, by their roles.
pub(crate) struct StructParts<'a> {
    pub validity: Option<&'a Layout>,
    /// One for each of `fields`.
    pub layouts: &'a [Layout],
    pub fields: &'a [Field],
}

impl Layout {
    pub(crate) fn new(kind: LayoutKind, rows: usize, mut children: Vec<Self>) -> Result<Self> {
        ensure!(rows <= MAX_ROWS, Corrupt, "a layout claims {rows} rows");
        let has_all_rows =
            |index: usize| children.get(index).is_some_and(|child| child.rows == rows);
        let agree = match kind {
            LayoutKind::Flat(_) | LayoutKind::Unsupported(_) => true,
            LayoutKind::Struct => (0..children.len()).all(has_all_rows),
            LayoutKind::Dict(_) => has_all_rows(1),
            LayoutKind::Zoned(_) => has_all_rows(0) && children.len() == 2,
            LayoutKind::Indexed => has_all_rows(0),
            LayoutKind::Chunked => {
                let mut end = 0usize;
                for chunk in &mut children {
                    chunk.start = end;
                    end = end.saturating_add(chunk.rows);
                }
                end == rows
            }
        };
        ensure!(
            agree,
            Corrupt,
            "the children of a layout do not have its {rows} rows"
        );
        Ok(Self {
            rows,
            start: 0,
            kind,
            children,
        })
    }

    /// The chunks one after the other. A single one stands for itself.
    pub(crate) fn chunked(mut chunks: Vec<Self>) -> Result<Self> {
        match chunks.len() {
            1 => Ok(chunks.remove(0)),
            _ => Self::new(
                LayoutKind::Chunked,
                chunks.iter().map(|chunk| chunk.rows).sum(),
                chunks,
            ),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The index of the chunk that holds `row`, which is in bounds.
    pub(crate) fn chunk_of(&self, row: usize) -> usize {
        self.children.partition_point(|chunk| chunk.start <= row) - 1
    }

    /// Tells this node from all others that are in memory.
    pub(crate) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The children of a struct layout of this type.
    pub(crate) fn struct_parts<'a>(&'a self, dtype: &'a DType) -> Result<StructParts<'a>> {
        match (dtype.fields(), self.children.split_first()) {
            (Some(fields), _) if fields.len() == self.children.len() => Ok(StructParts {
                validity: None,
                layouts: &self.children,
                fields,
            }),
            (Some(fields), Some((validity, layouts)))
                if fields.len() == layouts.len() && dtype.is_nullable() =>
            {
                Ok(StructParts {
                    validity: Some(validity),
                    layouts,
                    fields,
                })
            }
            _ => Err(error!(
                Corrupt,
                "a struct layout has {} children for another type",
                self.children.len()
            )),
        }
    }

    /// Reads the flatbuffer, whose nodes are numbered by their place in `ids`.
    pub fn from_flatbuffer(bytes: &[u8], ids: &[&str]) -> Result<Self> {
        Self::from_table(flat::parse::<flat::Layout>(bytes, "layout")?, ids)
    }

    fn from_table(table: flat::Layout<'_>, ids: &[&str]) -> Result<Self> {
        let id = *ids
            .get(usize::from(table.encoding()))
            .ok_or_else(|| error!(Corrupt, "an unlisted layout"))?;
        let metadata = flat::bytes(table.metadata());
        let kind = match id {
            "vortex.flat" => {
                let segment = table.segments().and_then(|segments| segments.iter().next());
                LayoutKind::Flat(
                    segment.ok_or_else(|| error!(Corrupt, "a flat layout without a segment"))?,
                )
            }
            "vortex.chunked" => LayoutKind::Chunked,
            "vortex.struct" => LayoutKind::Struct,
            "vortex.dict" => LayoutKind::Dict(flat::message(metadata, id)?),
            "vortex.stats" => LayoutKind::Zoned(ZoneMap::new(ZoneFormat::Stats, metadata.to_vec())),
            "vortex.zoned" => LayoutKind::Zoned(ZoneMap::new(ZoneFormat::Zoned, metadata.to_vec())),
            "vortex.indexed" => LayoutKind::Indexed,
            _ => {
                let shown = id.chars().take(MOST_ID_CHARS).flat_map(char::escape_debug);
                LayoutKind::Unsupported(shown.collect())
            }
        };
        let mut children =
            Vec::with_capacity(table.children().map_or(0, |children| children.len()));
        for child in table.children().into_iter().flatten() {
            children.push(Self::from_table(child, ids)?);
        }
        Self::new(kind, table.row_count() as usize, children)
    }

    /// The flatbuffer, and the ids that it numbers its nodes by.
    pub fn to_flatbuffer(&self) -> Result<(Vec<u8>, Vec<&'static str>)> {
        let mut builder = FlatBufferBuilder::new();
        let mut ids = Vec::new();
        let root = self.to_table(&mut builder, &mut ids)?;
        builder.finish_minimal(root);
        Ok((builder.finished_data().to_vec(), ids))
    }

    fn to_table<'a>(
        &self,
        builder: &mut FlatBufferBuilder<'a>,
        ids: &mut Vec<&'static str>,
    ) -> Result<WIPOffset<flat::Layout<'a>>> {
        let children: Vec<_> = self
            .children
            .iter()
            .map(|child| child.to_table(builder, ids))
            .collect::<Result<_>>()?;
        ensure!(
            builder.unfinished_data().len() < MOST_LAYOUT_BYTES,
            Limit,
            "a file's layout may take at most 1 GiB"
        );
        let mut metadata = None;
        let mut segments = None;
        let id = match &self.kind {
            LayoutKind::Flat(segment) => {
                segments = Some(builder.create_vector(&[*segment]));
                "vortex.flat"
            }
            LayoutKind::Chunked => "vortex.chunked",
            LayoutKind::Struct => "vortex.struct",
            LayoutKind::Dict(message) => {
                metadata = Some(builder.create_vector(&message.encode_to_vec()));
                "vortex.dict"
            }
            LayoutKind::Zoned(map) if map.format == ZoneFormat::Stats => {
                metadata = Some(builder.create_vector(&map.metadata));
                "vortex.stats"
            }
            _ => return Err(error!(Invalid, "this layout is only ever read")),
        };
        let children = (!children.is_empty()).then(|| builder.create_vector(&children));
        let args = flat::LayoutArgs {
            encoding: number_of(id, ids),
            row_count: self.rows as u64,
            metadata,
            children,
            segments,
        };
        Ok(flat::Layout::create(builder, &args))
    }
}
