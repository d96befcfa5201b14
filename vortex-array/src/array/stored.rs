//! Loading a serialized array, node by node. Nothing in the bytes can be trusted.

use std::ops::Range;

use itertools::Itertools;
use vortex_buffer::{Buffer, Error, Result, Slice, ensure, error};

use super::{Array, MAX_ROWS};
use crate::dtype::{DType, Kind, PType};
use crate::flat;

/// Fewer chunks than this are mostly one long one and a short rest.
const MANY_CHUNKS: usize = 4;

/// Builds an array from a stored node, checking all that it can without reading the buffers.
pub type Load = fn(&Stored<'_>) -> Result<Array>;

/// The ids that a file or message numbers its encodings by, each with its loader if that is registered.
#[derive(Clone, Debug)]
pub struct Loaders(pub(crate) Vec<ListedEncoding>);

#[derive(Clone, Debug)]
pub(crate) struct ListedEncoding {
    pub(crate) id: String,
    pub(crate) load: Option<Load>,
}

/// The buffers and the tree of a serialized array. Its last four bytes give the tree's length.
fn split(bytes: &Buffer) -> Result<(Buffer, Slice<'_>)> {
    let Some(tree_end) = bytes.len().checked_sub(size_of::<u32>()) else {
        return Err(error!(Corrupt, "an array of {} bytes", bytes.len()));
    };
    let tree_len: u32 = bytemuck::pod_read_unaligned(&bytes.read(tree_end..bytes.len())?);
    let Some(tree_start) = tree_end.checked_sub(tree_len as usize) else {
        return Err(error!(Corrupt, "an array's tree is longer than the array"));
    };
    Ok((
        bytes.slice(0..tree_start)?,
        bytes.read(tree_start..tree_end)?,
    ))
}

/// Where each of a tree's buffers lies in the serialized array.
fn buffer_places(tree: flat::Array<'_>) -> impl Iterator<Item = Result<Range<usize>>> {
    let mut end = 0;
    tree.buffers().unwrap_or_default().iter().map(move |spec| {
        let compression = spec.compression();
        ensure!(
            compression == 0,
            Unsupported,
            "buffer compression {compression}"
        );
        let start = end + usize::from(spec.padding());
        end = start + spec.length() as usize;
        Ok(start..end)
    })
}

impl Loaders {
    /// Parses a serialized array. Its buffers are not read, so for a paged `bytes` this costs only the tree.
    pub fn deserialize(&self, bytes: &Buffer, dtype: &DType, len: usize) -> Result<Array> {
        dtype.check_nesting()?;
        let (data, tree) = split(bytes)?;
        let tree = flat::parse::<flat::Array>(&tree, "array tree")?;
        let mut buffers = Vec::new();
        for place in buffer_places(tree) {
            buffers.push(data.slice(place?)?);
        }
        self.load(tree.root(), &buffers, dtype.clone(), len)
    }

    /// Where the buffers of a serialized array lie, in order, with those of one node together. A node of many chunks
    /// has all that are beneath it, since they hold its rows in turn. Only the tree is read.
    pub fn buffers_by_node(&self, bytes: &Buffer) -> Result<Vec<Vec<Range<usize>>>> {
        let (data, tree) = split(bytes)?;
        let tree = flat::parse::<flat::Array>(&tree, "array tree")?;
        let mut starts_node = vec![false; tree.buffers().unwrap_or_default().len()];
        self.mark_first_buffers(tree.root(), &mut starts_node);

        let mut nodes: Vec<Vec<_>> = Vec::new();
        for (place, starts_node) in buffer_places(tree).zip(starts_node) {
            let place = place?;
            data.slice(place.clone())?;
            match nodes.last_mut() {
                Some(node) if !starts_node => node.push(place),
                _ => nodes.push(vec![place]),
            }
        }
        Ok(nodes)
    }

    fn mark_first_buffers(&self, node: flat::ArrayNode<'_>, is_first: &mut [bool]) {
        if let Some(first) = node.buffers().unwrap_or_default().iter().next()
            && let Some(flag) = is_first.get_mut(usize::from(first))
        {
            *flag = true;
        }
        // The first child of a chunked node holds the offsets, and the chunks follow on from its buffer.
        let children = node.children().unwrap_or_default();
        let marked_children = match self.encoding_of(node) {
            Some(listed) if listed.id == "vortex.chunked" && children.len() > MANY_CHUNKS => 1,
            _ => usize::MAX,
        };
        for child in children.iter().take(marked_children) {
            self.mark_first_buffers(child, is_first);
        }
    }

    /// The encodings of a serialized array, such as `for(bitpacked)`. Chunks that are alike are named once.
    pub fn cascade(&self, bytes: &Buffer) -> Result<String> {
        let (_, tree) = split(bytes)?;
        let tree = flat::parse::<flat::Array>(&tree, "array tree")?;
        Ok(self.describe(tree.root()))
    }

    fn encoding_of(&self, node: flat::ArrayNode<'_>) -> Option<&ListedEncoding> {
        self.0.get(usize::from(node.encoding()))
    }

    fn describe(&self, node: flat::ArrayNode<'_>) -> String {
        /// Many nodes may share one long id.
        const MOST_CHARS: usize = 64;
        let id = self.encoding_of(node).map_or("?", |listed| &listed.id);
        let id = id
            .trim_start_matches("vortex.")
            .trim_start_matches("fastlanes.");
        let name: String = id.chars().take(MOST_CHARS).collect();

        let children = node.children().unwrap_or_default();
        let mut children = children.iter().map(|child| self.describe(child));
        let children = if name == "chunked" {
            // The first child holds the offsets.
            children.skip(1).unique().join(", ")
        } else {
            children.join(", ")
        };
        if children.is_empty() {
            name
        } else {
            format!("{name}({children})")
        }
    }

    /// A loader calls this again for each child. The tree has been verified to be at most [`flat::MAX_DEPTH`] deep.
    fn load(
        &self,
        node: flat::ArrayNode<'_>,
        buffers: &[Buffer],
        dtype: DType,
        len: usize,
    ) -> Result<Array> {
        let Some(ListedEncoding { id, load }) = self.encoding_of(node) else {
            return Err(error!(Corrupt, "an unlisted encoding"));
        };
        let Some(load) = load else {
            return Err(error!(Unsupported, "encoding {}", id.escape_debug()));
        };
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
        let has_the_form = array.len() == len && array.dtype().form() == stored.dtype.form();
        let adds_nulls = array.dtype().is_nullable() && !stored.dtype.is_nullable();
        stored.check(has_the_form && !adds_nulls, "is not of its parent's type")?;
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
    pub fn fault(&self, fault: &str) -> Error {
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

    /// The fault of a node whose encoding is not for the type that its parent expects.
    pub(super) fn wrong_type(&self) -> Error {
        self.fault("cannot hold that type")
    }

    /// Returns [`Stored::wrong_type`] unless the type `fits`.
    pub(super) fn check_type(&self, fits: bool) -> Result<()> {
        if fits { Ok(()) } else { Err(self.wrong_type()) }
    }

    /// The node's own primitive type, if `allowed` accepts it.
    pub fn ptype(&self, allowed: impl Fn(PType) -> bool) -> Result<PType> {
        match self.dtype.kind() {
            Kind::Primitive(ptype) if allowed(*ptype) => Ok(*ptype),
            _ => Err(self.wrong_type()),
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
        // The node lists its buffers by their numbers among those of the whole tree.
        let numbers = self.node.buffers().unwrap_or_default();
        if index < numbers.len()
            && let Some(buffer) = self.buffers.get(usize::from(numbers.get(index)))
        {
            return Ok(buffer.clone());
        }
        Err(self.fault("lacks a buffer"))
    }

    /// The number of children.
    pub fn child_count(&self) -> usize {
        self.node.children().map_or(0, |children| children.len())
    }

    /// Loads a child as `len` rows of `dtype`. Load each child once only.
    pub fn child(&self, index: usize, dtype: impl Into<DType>, len: usize) -> Result<Array> {
        let children = self.node.children().unwrap_or_default();
        self.check(index < children.len(), "lacks a child")?;
        self.loaders
            .load(children.get(index), self.buffers, dtype.into(), len)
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
        if self.child_count() == others {
            return Ok(None);
        }
        let has_validity =
            self.child_count().checked_sub(1) == Some(others) && self.dtype.is_nullable();
        self.check(has_validity, "has a wrong number of children")?;
        Ok(Some(self.child(others, DType::BOOL, self.len)?))
    }

    /// `array` under the validity child, if there is one after `others` other children.
    pub fn with_validity(&self, others: usize, array: Array) -> Result<Array> {
        match self.validity(others)? {
            Some(validity) => array.masked(validity),
            None => Ok(array),
        }
    }
}
