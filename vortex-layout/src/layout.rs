//! The layout tree and its stored form.

use std::ops::Range;

use flatbuffers::{FlatBufferBuilder, WIPOffset};
use prost::Message;
use vortex_array::serde::{MAX_ROWS, number_of};
use vortex_array::{DType, PType, Result, ensure, error, flat};

use crate::zones::ZoneMap;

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

/// What a segment holds for its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Rows.
    Data,
    /// The values of a dictionary.
    Values,
    /// The codes into a dictionary.
    Codes,
    /// Which rows of a struct are null.
    Validity,
}

/// One segment's place in the table.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its number in the file.
    pub segment: u32,
    /// The type of the array in it.
    pub dtype: DType,
    /// The length of that array.
    pub len: usize,
    /// The rows of the table that need it.
    pub rows: Range<usize>,
    /// What it holds.
    pub purpose: Purpose,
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
                let place = |start: usize, chunk: &mut Self| {
                    chunk.start = start;
                    start.saturating_add(chunk.rows)
                };
                children.iter_mut().fold(0, place) == rows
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

    /// The validity, if there is one, and the fields of a struct layout of this type.
    pub(crate) fn fields<'a>(
        &self,
        dtype: &'a DType,
    ) -> Result<(Option<&Self>, &[Self], &'a [vortex_array::Field])> {
        match (dtype.fields(), self.children.split_first()) {
            (Some(fields), _) if fields.len() == self.children.len() => {
                Ok((None, &self.children, fields))
            }
            (Some(fields), Some((validity, rest)))
                if fields.len() == rest.len() && dtype.is_nullable() =>
            {
                Ok((Some(validity), rest, fields))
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
            "vortex.stats" | "vortex.zoned" => {
                LayoutKind::Zoned(ZoneMap::new(id == "vortex.stats", metadata.to_vec()))
            }
            "vortex.indexed" => LayoutKind::Indexed,
            _ => {
                LayoutKind::Unsupported(id.chars().take(100).flat_map(char::escape_debug).collect())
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
        let (mut builder, mut ids) = (FlatBufferBuilder::new(), Vec::new());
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
            builder.unfinished_data().len() < 1 << 30,
            Limit,
            "a file's layout may take at most 1 GiB"
        );
        let (mut metadata, mut segments) = (None, None);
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
            LayoutKind::Zoned(map) if map.is_bitset => {
                metadata = Some(builder.create_vector(&map.metadata));
                "vortex.stats"
            }
            _ => return Err(error!(Invalid, "this layout is only ever read")),
        };
        let children = (!children.is_empty()).then(|| builder.create_vector(&children));
        let (encoding, row_count) = (number_of(id, ids), self.rows as u64);
        Ok(flat::Layout::create(
            builder,
            &flat::LayoutArgs {
                encoding,
                row_count,
                metadata,
                children,
                segments,
            },
        ))
    }

    /// Calls `visit` for each segment that the field at `path` needs for `rows`. `place` describes this node.
    pub(crate) fn parts(
        &self,
        place: &Part,
        path: &[usize],
        rows: &Range<usize>,
        visit: &mut dyn FnMut(&Part),
    ) {
        let mut enter = |child: &Self, dtype: DType, purpose, path: &[usize]| {
            child.parts(
                &Part {
                    dtype,
                    purpose,
                    ..place.clone()
                },
                path,
                rows,
                visit,
            );
        };
        match &self.kind {
            LayoutKind::Flat(segment) => visit(&Part {
                segment: *segment,
                len: self.rows,
                ..place.clone()
            }),
            LayoutKind::Chunked if place.purpose == Purpose::Values => {
                self.children
                    .iter()
                    .for_each(|chunk| chunk.parts(place, path, rows, visit));
            }
            LayoutKind::Chunked if self.rows > 0 => {
                let (origin, chunks) = (place.rows.start, &self.children);
                let chunks = chunks[self.chunk_of(rows.start.saturating_sub(origin))..].iter();
                for chunk in chunks
                    .take_while(|chunk| origin + chunk.start < rows.end)
                    .filter(|chunk| chunk.rows > 0)
                {
                    let own = origin + chunk.start..origin + chunk.start + chunk.rows;
                    chunk.parts(
                        &Part {
                            rows: own,
                            ..place.clone()
                        },
                        path,
                        rows,
                        visit,
                    );
                }
            }
            LayoutKind::Struct => {
                let Ok((validity, children, fields)) = self.fields(&place.dtype) else {
                    return;
                };
                let purpose = if place.purpose == Purpose::Values {
                    Purpose::Values
                } else {
                    Purpose::Validity
                };
                validity
                    .into_iter()
                    .for_each(|validity| enter(validity, DType::BOOL, purpose, &[]));
                let (wanted, rest) = path
                    .split_first()
                    .map_or((0..fields.len(), path), |(&at, rest)| (at..at + 1, rest));
                wanted.for_each(|index| {
                    enter(
                        &children[index],
                        fields[index].dtype.clone(),
                        place.purpose,
                        rest,
                    )
                });
            }
            LayoutKind::Dict(message) => {
                enter(&self.children[0], place.dtype.clone(), Purpose::Values, &[]);
                let purpose = if place.purpose == Purpose::Values {
                    Purpose::Values
                } else {
                    Purpose::Codes
                };
                message
                    .codes_dtype(&place.dtype)
                    .into_iter()
                    .for_each(|it| enter(&self.children[1], it, purpose, &[]));
            }
            LayoutKind::Zoned(_) | LayoutKind::Indexed => {
                self.children[0].parts(place, path, rows, visit)
            }
            LayoutKind::Chunked | LayoutKind::Unsupported(_) => {}
        }
    }
}
