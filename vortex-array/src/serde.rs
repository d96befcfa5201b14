//! A serialized array: its buffers, then a flatbuffer of its tree of nodes, then that flatbuffer's length.

use flatbuffers::{FlatBufferBuilder, WIPOffset};
use itertools::Itertools;
use vortex_buffer::{Buffer, Result, ensure, error};

use crate::{Array, Context, DType, Kind, Load, PType, Registry, Wire, flat};

/// The most rows that a stored array or file may claim. It leaves room to add and multiply without overflow.
pub const MAX_ROWS: usize = 1 << 56;

/// The ids that a file or message numbers its encodings by, each with its loader if that is registered.
#[derive(Clone, Debug)]
pub struct Loaders(Vec<(String, Option<Load>)>);

/// The buffers and the tree of a serialized array.
fn split(bytes: &Buffer) -> Result<(Buffer, vortex_buffer::Slice<'_>)> {
    let tree_end = bytes
        .len()
        .checked_sub(4)
        .ok_or_else(|| error!(Corrupt, "an array of {} bytes", bytes.len()))?;
    let tree_len =
        bytemuck::pod_read_unaligned::<u32>(&bytes.read(tree_end..bytes.len())?) as usize;
    ensure!(
        tree_len <= tree_end,
        Corrupt,
        "an array's tree is longer than the array"
    );
    Ok((
        bytes.slice(0..tree_end - tree_len)?,
        bytes.read(tree_end - tree_len..tree_end)?,
    ))
}

impl Loaders {
    /// Looks up each id. An unknown one is an error only when a node uses it.
    pub fn new<'a>(ids: impl IntoIterator<Item = &'a str>, registry: &Registry) -> Self {
        Self(
            ids.into_iter()
                .map(|id| (id.to_owned(), registry.encoding(id)))
                .collect(),
        )
    }

    /// Parses a serialized array. Its buffers are not read, so for a paged `bytes` this costs only the tree.
    pub fn deserialize(&self, bytes: &Buffer, dtype: &DType, len: usize) -> Result<Array> {
        let (data, tree) = split(bytes)?;
        let tree = flat::parse::<flat::Array>(&tree, "array tree")?;
        let mut end = 0;
        let buffers = tree.buffers().into_iter().flatten().map(|spec| {
            ensure!(
                spec.compression() == 0,
                Unsupported,
                "buffer compression {}",
                spec.compression()
            );
            let start = end + usize::from(spec.padding());
            end = start + spec.length() as usize;
            data.slice(start..end)
        });
        let buffers: Vec<_> = buffers.collect::<Result<_>>()?;
        self.load(tree.root(), &buffers, dtype.clone(), len)
    }

    /// The encodings of a serialized array, such as `for(bitpacked)`. Chunks that are alike are named once.
    pub fn cascade(&self, bytes: &Buffer) -> Result<String> {
        Ok(self.describe(flat::parse::<flat::Array>(&split(bytes)?.1, "array tree")?.root()))
    }

    fn describe(&self, node: flat::ArrayNode<'_>) -> String {
        let id = self
            .0
            .get(usize::from(node.encoding()))
            .map_or("?", |(id, _)| id);
        let id: String = id
            .trim_start_matches("vortex.")
            .trim_start_matches("fastlanes.")
            .chars()
            .take(64)
            .collect();
        let children = node
            .children()
            .into_iter()
            .flatten()
            .map(|child| self.describe(child));
        let children = if id == "chunked" {
            children.skip(1).unique().join(", ")
        } else {
            children.format(", ").to_string()
        };
        if children.is_empty() {
            id
        } else {
            format!("{id}({children})")
        }
    }

    fn load(
        &self,
        node: flat::ArrayNode<'_>,
        buffers: &[Buffer],
        dtype: DType,
        len: usize,
    ) -> Result<Array> {
        let (id, load) = self
            .0
            .get(usize::from(node.encoding()))
            .ok_or_else(|| error!(Corrupt, "an unlisted encoding"))?;
        let load = load.ok_or_else(|| error!(Unsupported, "encoding {}", id.escape_debug()))?;
        if let Kind::Unsupported(name) = dtype.storage_kind() {
            return Err(error!(Unsupported, "dtype {name}"));
        }
        ensure!(len <= MAX_ROWS, Corrupt, "{id} claims {len} rows");
        let stored = Stored {
            loaders: self,
            node,
            buffers,
            id,
            dtype,
            len,
        };
        let array = load(&stored)?;
        stored.check(
            array.len() == len && array.dtype().form() == stored.dtype.form(),
            "is not of its parent's type",
        )?;
        Ok(array)
    }
}

/// A stored node, as its encoding's loader sees it. Nothing in it can be trusted.
pub struct Stored<'a> {
    loaders: &'a Loaders,
    node: flat::ArrayNode<'a>,
    buffers: &'a [Buffer],
    id: &'a str,
    /// The type that the parent expects.
    pub dtype: DType,
    /// The number of rows that the parent expects, at most [`MAX_ROWS`].
    pub len: usize,
}

impl Stored<'_> {
    /// An error that says what the node does wrong.
    pub fn fault(&self, fault: &str) -> crate::Error {
        error!(
            Corrupt,
            "{} of {} rows of {} {fault}", self.id, self.len, self.dtype
        )
    }

    /// Returns [`Stored::fault`] unless `condition` holds.
    pub fn check(&self, condition: bool, fault: &str) -> Result<()> {
        if condition {
            Ok(())
        } else {
            Err(self.fault(fault))
        }
    }

    /// The node's own primitive type, if `allowed` accepts it.
    pub fn ptype(&self, allowed: impl Fn(PType) -> bool) -> Result<PType> {
        match self.dtype.kind() {
            Kind::Primitive(ptype) if allowed(*ptype) => Ok(*ptype),
            _ => Err(self.fault("cannot hold that type")),
        }
    }

    /// The metadata.
    pub fn metadata(&self) -> &[u8] {
        flat::bytes(self.node.metadata())
    }

    /// The metadata as a protobuf message.
    pub fn message<M: prost::Message + Default>(&self) -> Result<M> {
        flat::message(self.metadata(), self.id)
    }

    /// The number of buffers.
    pub fn buffer_count(&self) -> usize {
        self.node.buffers().map_or(0, |buffers| buffers.len())
    }

    /// One of the buffers.
    pub fn buffer(&self, index: usize) -> Result<Buffer> {
        let number = self
            .node
            .buffers()
            .filter(|own| index < own.len())
            .map(|own| usize::from(own.get(index)));
        number
            .and_then(|number| self.buffers.get(number))
            .cloned()
            .ok_or_else(|| self.fault("lacks a buffer"))
    }

    /// The number of children.
    pub fn child_count(&self) -> usize {
        self.node.children().map_or(0, |children| children.len())
    }

    /// Loads a child as `len` rows of `dtype`. Load each child once only.
    pub fn child(&self, index: usize, dtype: impl Into<DType>, len: usize) -> Result<Array> {
        let children = self
            .node
            .children()
            .filter(|children| index < children.len());
        let child = children
            .ok_or_else(|| self.fault("lacks a child"))?
            .get(index);
        self.loaders.load(child, self.buffers, dtype.into(), len)
    }

    /// Loads a child of `len` integers, whose type the metadata gives as `ptype`.
    pub fn integer_child(
        &self,
        index: usize,
        ptype: u32,
        nullable: bool,
        len: usize,
    ) -> Result<Array> {
        let ptype = PType::from_code(ptype)?;
        self.check(!ptype.is_float(), "has floats for integers")?;
        self.child(index, DType::primitive(ptype, nullable), len)
    }

    /// The validity child, which comes after `others` other children if there is one.
    pub fn validity(&self, others: usize) -> Result<Option<Array>> {
        let present = self.child_count() == others + 1 && self.dtype.is_nullable();
        self.check(
            present || self.child_count() == others,
            "has a wrong number of children",
        )?;
        present
            .then(|| self.child(others, DType::BOOL, self.len))
            .transpose()
    }

    /// `array` under the validity child, if there is one after `others` other children.
    pub fn with_validity(&self, others: usize, array: Array) -> Result<Array> {
        match self.validity(others)? {
            Some(validity) => array.masked(validity),
            None => Ok(array),
        }
    }
}

/// A serialized array whose nodes do not have their encodings' numbers yet. Arrays can so be serialized in parallel,
/// and numbered in order.
#[derive(Debug)]
pub struct Serialized {
    root: Node,
    buffers: Vec<(arrow_buffer::Buffer, usize)>,
}

#[derive(Debug)]
struct Node {
    id: &'static str,
    metadata: Vec<u8>,
    buffers: std::ops::Range<u16>,
    children: Vec<Node>,
}

impl Array {
    /// The top node as it is stored. An encoding without a stored form, or too deep to store, is decoded.
    pub fn wire(&self, cx: &mut Context) -> Result<Wire> {
        // A node may fold its child's stored form into its own, by a call.
        let storable = (self.depth() as usize) < flat::MAX_DEPTH;
        match if storable {
            self.encoding().wire(self, cx)?
        } else {
            None
        } {
            Some(wire) => Ok(wire),
            None => Self::from(self.execute(cx)?).wire(cx),
        }
    }

    /// The array as it is stored.
    pub fn serialize(&self, cx: &mut Context) -> Result<Serialized> {
        let mut buffers = Vec::new();
        Ok(Serialized {
            root: self.to_node(&mut buffers, 1, cx)?,
            buffers,
        })
    }

    fn to_node(
        &self,
        all: &mut Vec<(arrow_buffer::Buffer, usize)>,
        depth: usize,
        cx: &mut Context,
    ) -> Result<Node> {
        ensure!(
            depth < flat::MAX_DEPTH,
            Limit,
            "a stored array may be at most {} encodings deep",
            flat::MAX_DEPTH - 1
        );
        let Wire {
            id,
            metadata,
            buffers,
            children,
            ..
        } = self.wire(cx)?;
        let (first, end) = (all.len(), all.len() + buffers.len());
        ensure!(
            end <= u16::MAX.into(),
            Limit,
            "a stored array may have at most {} buffers",
            u16::MAX
        );
        for (buffer, alignment) in buffers {
            ensure!(
                alignment.is_power_of_two() && alignment <= 4096,
                Invalid,
                "{id} asks for alignment {alignment}"
            );
            all.push((buffer.whole()?, alignment));
        }
        let children = children
            .iter()
            .map(|child| child.to_node(all, depth + 1, cx))
            .collect::<Result<_>>()?;
        Ok(Node {
            id,
            metadata,
            buffers: first as u16..end as u16,
            children,
        })
    }
}

impl Node {
    fn to_table<'a>(
        &self,
        builder: &mut FlatBufferBuilder<'a>,
        ids: &mut Vec<&'static str>,
    ) -> WIPOffset<flat::ArrayNode<'a>> {
        let encoding = number_of(self.id, ids);
        let children: Vec<_> = self
            .children
            .iter()
            .map(|child| child.to_table(builder, ids))
            .collect();
        let args = flat::ArrayNodeArgs {
            encoding,
            metadata: (!self.metadata.is_empty()).then(|| builder.create_vector(&self.metadata)),
            children: (!children.is_empty()).then(|| builder.create_vector(&children)),
            buffers: (!self.buffers.is_empty())
                .then(|| builder.create_vector_from_iter(self.buffers.clone())),
        };
        flat::ArrayNode::create(builder, &args)
    }
}

/// The position of `id` in `ids`, to which it is added if it is new.
pub fn number_of(id: &'static str, ids: &mut Vec<&'static str>) -> u16 {
    let known = ids.iter().position(|known| *known == id);
    known.unwrap_or_else(|| {
        ids.push(id);
        ids.len() - 1
    }) as u16
}

impl Serialized {
    /// The bytes in the buffers.
    pub fn data_bytes(&self) -> usize {
        self.buffers.iter().map(|(buffer, _)| buffer.len()).sum()
    }

    /// The alignment that the first byte should have.
    pub fn alignment(&self) -> usize {
        self.buffers
            .iter()
            .map(|(_, alignment)| *alignment)
            .fold(8, usize::max)
    }

    /// Passes the bytes to `write`, piece by piece. Encodings are numbered by their place in `ids`, which grows.
    pub fn write(
        &self,
        ids: &mut Vec<&'static str>,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        const ZEROS: [u8; 4096] = [0; 4096];
        ensure!(
            self.data_bytes() < 0xF000_0000,
            Limit,
            "a stored array must be under 4 GiB"
        );
        let (mut specs, mut at) = (Vec::with_capacity(self.buffers.len()), 0usize);
        for (buffer, alignment) in &self.buffers {
            let padding = at.next_multiple_of(*alignment) - at;
            specs.push(flat::BufferSpec::new(
                padding as u16,
                alignment.ilog2() as u8,
                0,
                buffer.len() as u32,
            ));
            write(&ZEROS[..padding])?;
            write(buffer)?;
            at += padding + buffer.len();
        }
        let mut builder = FlatBufferBuilder::with_capacity(512);
        let args = flat::ArrayArgs {
            root: Some(self.root.to_table(&mut builder, ids)),
            buffers: Some(builder.create_vector(&specs)),
        };
        let tree = flat::Array::create(&mut builder, &args);
        builder.finish_minimal(tree);
        write(&ZEROS[..at.next_multiple_of(8) - at])?;
        write(builder.finished_data())?;
        write(&(builder.finished_data().len() as u32).to_le_bytes())
    }
}
