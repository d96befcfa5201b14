//! Which arrays are stored in the encodings that they have.

use vortex_array::encodings::Struct;
use vortex_array::{Array, Canonical, Context, Result, flat};

/// Storing a node may add a few levels, so a tree that comes near the format's limit is not kept.
const MOST_DEPTH: usize = flat::MAX_DEPTH / 2;

/// The encodings of the core editions, but for `bytebool`, `chunked` and `varbinview`, which we only read.
const WRITTEN_ENCODINGS: &[&str] = &[
    "fastlanes.bitpacked",
    "fastlanes.for",
    "fastlanes.rle",
    "vortex.alp",
    "vortex.alprd",
    "vortex.bool",
    "vortex.constant",
    "vortex.datetimeparts",
    "vortex.decimal",
    "vortex.decimal_byte_parts",
    "vortex.dict",
    "vortex.ext",
    "vortex.fixed_size_list",
    "vortex.fsst",
    "vortex.list",
    "vortex.listview",
    "vortex.map",
    "vortex.masked",
    "vortex.null",
    "vortex.onpair",
    "vortex.parquet.variant",
    "vortex.pco",
    "vortex.primitive",
    "vortex.runend",
    "vortex.sequence",
    "vortex.sparse",
    "vortex.struct",
    "vortex.varbin",
    "vortex.variant",
    "vortex.zigzag",
    "vortex.zstd",
];

/// The encodings that say nothing of how values are stored. The values are their first child.
const CONTAINERS: &[&str] = &[
    "vortex.ext",
    "vortex.fixed_size_list",
    "vortex.list",
    "vortex.listview",
    "vortex.map",
    "vortex.masked",
];

/// The bytes that `array` takes as it is encoded, unless it has to be compressed again.
pub(super) fn stored_bytes(array: &Array, cx: &mut Context) -> Result<Option<usize>> {
    if !is_fit_to_store(array, cx)? {
        return Ok(None);
    }
    // Some nodes fold into one when they are stored, so this is another tree.
    let mut bytes = 0;
    let mut nodes = vec![array.clone()];
    while let Some(node) = nodes.pop() {
        match node.encoding().wire(&node, cx)? {
            Some(wire) if WRITTEN_ENCODINGS.contains(&wire.id) => {
                bytes += wire
                    .buffers
                    .iter()
                    .map(|(buffer, _)| buffer.len())
                    .sum::<usize>();
                nodes.extend(wire.children);
            }
            _ => return Ok(None),
        }
    }
    Ok(Some(bytes))
}

/// A node on the way down an array.
struct Visit<'a> {
    node: &'a Array,
    depth: usize,
    /// Whether there are only containers above it.
    holds_values: bool,
}

/// Whether an encoding has been chosen for all its values, and the reference will read each node.
fn is_fit_to_store(array: &Array, cx: &mut Context) -> Result<bool> {
    let mut unvisited = vec![Visit {
        node: array,
        depth: 1,
        holds_values: true,
    }];
    while let Some(visit) = unvisited.pop() {
        let node = visit.node;
        let id = node.encoding().id();
        let is_decoded = visit.holds_values && node.encoded_as::<Canonical>().is_some();
        if is_decoded
            || id == "select"
            || visit.depth > MOST_DEPTH
            || !suits_the_reference(node, cx)?
        {
            return Ok(false);
        }
        let is_struct = node.encoded_as::<Struct>().is_some();
        for (index, child) in node.children().iter().enumerate() {
            let has_the_values = is_struct || index == 0 && CONTAINERS.contains(&id);
            unvisited.push(Visit {
                node: child,
                depth: visit.depth + 1,
                holds_values: visit.holds_values && has_the_values,
            });
        }
    }
    Ok(true)
}

/// The format allows some forms that the compressor never makes, and that the reference may fail on.
fn suits_the_reference(node: &Array, cx: &mut Context) -> Result<bool> {
    match (node.encoding().id(), node.children()) {
        ("vortex.dict", [codes, values]) => {
            if codes.integer_type()?.is_signed() || values.dtype().is_nested() {
                return Ok(false);
            }
            if !codes.dtype().is_nullable() {
                return Ok(true);
            }
            // It follows the codes of null rows too.
            let codes = codes.integers::<u64>((0..codes.len()).into(), &mut cx.sibling())?;
            Ok(codes.iter().all(|&code| code < values.len() as u64))
        }
        // It adds in the type of the offsets, which must therefore hold the number of elements.
        ("vortex.list" | "vortex.listview", [elements, offsets, ..]) => Ok(offsets
            .integer_type()?
            .range()
            .contains(&(elements.len() as i128))),
        _ => Ok(true),
    }
}
