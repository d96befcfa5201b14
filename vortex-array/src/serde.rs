//! A serialized array: its buffers, then a flatbuffer of its tree of nodes, then that flatbuffer's length.
//!
//! [`Array::serialize`] writes one, and [`Loaders::deserialize`] reads it.

use std::ops::Range;

use flatbuffers::{FlatBufferBuilder, WIPOffset};
use vortex_buffer::{Result, ensure};

use crate::array::Array;
pub use crate::array::MAX_ROWS;
pub use crate::array::stored::Loaders;
use crate::context::Context;
use crate::flat;

/// The greatest alignment that a buffer may ask for: a page.
const MAX_ALIGNMENT: usize = 4096;
/// The alignment of the tree, whose widest numbers have 8 bytes.
const TREE_ALIGNMENT: usize = 8;
/// A segment's length has 32 bits. This leaves room in that for the padding and the tree.
const MAX_DATA_BYTES: usize = 0xF000_0000;
/// Enough for the tree of a usual cascade. A larger one grows its buffer.
const USUAL_TREE_BYTES: usize = 512;

/// A serialized array whose nodes do not have their encodings' numbers yet. Arrays can so be serialized in parallel,
/// and numbered in order.
#[derive(Debug)]
pub struct Serialized {
    root: SerializedNode,
    buffers: Vec<AlignedBuffer>,
}

#[derive(Debug)]
struct AlignedBuffer {
    bytes: arrow_buffer::Buffer,
    alignment: usize,
}

#[derive(Debug)]
struct SerializedNode {
    id: &'static str,
    metadata: Vec<u8>,
    /// Its own among the buffers of the whole tree.
    buffers: Range<u16>,
    children: Vec<SerializedNode>,
}

impl Array {
    /// The array as it is stored.
    pub fn serialize(&self, cx: &mut Context) -> Result<Serialized> {
        let mut buffers = Vec::new();
        let root = cx.as_one_call(|cx| SerializedNode::of(self, 1, &mut buffers, cx))?;
        Ok(Serialized { root, buffers })
    }
}

impl SerializedNode {
    /// The tree of `array`, which lies `depth` levels down. Its buffers are added to `all_buffers`.
    fn of(
        array: &Array,
        depth: usize,
        all_buffers: &mut Vec<AlignedBuffer>,
        cx: &mut Context,
    ) -> Result<Self> {
        ensure!(
            depth < flat::MAX_DEPTH,
            Limit,
            "a stored array may be at most {} encodings deep",
            flat::MAX_DEPTH - 1
        );
        let wire = array.wire(cx)?;
        let first_buffer = all_buffers.len();
        let end_buffer = first_buffer + wire.buffers.len();
        ensure!(
            end_buffer <= u16::MAX.into(),
            Limit,
            "a stored array may have at most {} buffers",
            u16::MAX
        );
        for (buffer, alignment) in wire.buffers {
            ensure!(
                alignment.is_power_of_two() && alignment <= MAX_ALIGNMENT,
                Invalid,
                "{} asks for alignment {alignment}",
                wire.id
            );
            let bytes = buffer.whole()?;
            all_buffers.push(AlignedBuffer { bytes, alignment });
        }
        let mut children = Vec::with_capacity(wire.children.len());
        for child in &wire.children {
            children.push(Self::of(child, depth + 1, all_buffers, cx)?);
        }
        Ok(Self {
            id: wire.id,
            metadata: wire.metadata,
            buffers: first_buffer as u16..end_buffer as u16,
            children,
        })
    }

    fn to_table<'a>(
        &self,
        builder: &mut FlatBufferBuilder<'a>,
        ids: &mut Vec<&'static str>,
    ) -> WIPOffset<flat::ArrayNode<'a>> {
        let mut args = flat::ArrayNodeArgs {
            encoding: number_of(self.id, ids),
            ..Default::default()
        };
        let mut children = Vec::with_capacity(self.children.len());
        for child in &self.children {
            children.push(child.to_table(builder, ids));
        }
        // Empty vectors are left out.
        if !self.metadata.is_empty() {
            args.metadata = Some(builder.create_vector(&self.metadata));
        }
        if !children.is_empty() {
            args.children = Some(builder.create_vector(&children));
        }
        if !self.buffers.is_empty() {
            args.buffers = Some(builder.create_vector_from_iter(self.buffers.clone()));
        }
        flat::ArrayNode::create(builder, &args)
    }
}

/// The position of `id` in `ids`, to which it is added if it is new.
pub fn number_of(id: &'static str, ids: &mut Vec<&'static str>) -> u16 {
    if let Some(known) = ids.iter().position(|known| *known == id) {
        return known as u16;
    }
    ids.push(id);
    (ids.len() - 1) as u16
}

impl Serialized {
    /// The bytes in the buffers.
    pub fn data_bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.bytes.len()).sum()
    }

    /// The alignment that the first byte should have.
    pub fn alignment(&self) -> usize {
        let alignments = self.buffers.iter().map(|buffer| buffer.alignment);
        alignments.fold(TREE_ALIGNMENT, usize::max)
    }

    /// Passes the bytes to `write`, piece by piece. Encodings are numbered by their place in `ids`, which grows.
    pub fn write(
        &self,
        ids: &mut Vec<&'static str>,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        const ZEROS: [u8; MAX_ALIGNMENT] = [0; MAX_ALIGNMENT];
        const UNCOMPRESSED: u8 = 0;
        ensure!(
            self.data_bytes() < MAX_DATA_BYTES,
            Limit,
            "a stored array must be under 4 GiB"
        );
        let mut specs = Vec::with_capacity(self.buffers.len());
        let mut written = 0usize;
        for AlignedBuffer { bytes, alignment } in &self.buffers {
            let padding = written.next_multiple_of(*alignment) - written;
            specs.push(flat::BufferSpec::new(
                padding as u16,
                alignment.ilog2() as u8,
                UNCOMPRESSED,
                bytes.len() as u32,
            ));
            write(&ZEROS[..padding])?;
            write(bytes)?;
            written += padding + bytes.len();
        }

        let mut builder = FlatBufferBuilder::with_capacity(USUAL_TREE_BYTES);
        let args = flat::ArrayArgs {
            root: Some(self.root.to_table(&mut builder, ids)),
            buffers: Some(builder.create_vector(&specs)),
        };
        let table = flat::Array::create(&mut builder, &args);
        builder.finish_minimal(table);
        let tree = builder.finished_data();
        write(&ZEROS[..written.next_multiple_of(TREE_ALIGNMENT) - written])?;
        write(tree)?;
        write(&(tree.len() as u32).to_le_bytes())
    }
}
