//! Cuts the arguments of a function into pieces, in each of which every argument has one encoding.

use std::ops::Range;

use vortex_buffer::{Result, Rows};

use crate::array::Array;
use crate::array::encodings::{Chunked, Constant, Select, Wrapper};
use crate::scalar::Value;

/// Chunks with fewer rows than this, on average, are decoded together. Each piece costs several allocations, which
/// take as long as a simple kernel does on hundreds of rows.
const LEAST_ROWS_PER_CHUNK: usize = 256;

/// Some rows of an array that is neither a selection nor a wrapper.
#[derive(Clone)]
pub(super) struct Window {
    pub array: Array,
    pub rows: Rows,
}

impl Window {
    pub fn whole(array: &Array) -> Self {
        Self::new(array, (0..array.len()).into())
    }

    fn new(mut array: &Array, mut rows: Rows) -> Self {
        loop {
            if let Some(select) = array.encoded_as::<Select>() {
                rows = select.0.select(&rows);
            } else if array.encoded_as::<Wrapper>().is_none() {
                let array = array.clone();
                return Self { array, rows };
            }
            array = array.child(0);
        }
    }

    /// The rows as an array. Its type may be the storage of the argument's.
    pub fn to_array(&self) -> Result<Array> {
        self.array.select(&self.rows)
    }

    /// The value of every row, if the encoding is a constant.
    pub fn constant(&self) -> Option<&Value> {
        let constant = self.array.encoded_as::<Constant>()?;
        (!constant.is_filler(&self.array)).then(|| constant.value())
    }

    fn slice(&self, slots: Range<usize>) -> Self {
        Self {
            array: self.array.clone(),
            rows: self.rows.slice(slots),
        }
    }

    /// A window on each chunk, if there are chunks that are worth a piece each.
    fn chunks(&self) -> Option<Vec<Self>> {
        let chunked = self.array.encoded_as::<Chunked>()?;
        let most_chunks = self.rows.len().div_ceil(LEAST_ROWS_PER_CHUNK);
        let mut chunks = Vec::new();
        for (chunk, rows) in chunked.split(&self.rows) {
            if chunks.len() == most_chunks {
                return None;
            }
            chunks.push(Self::new(self.array.child(chunk), rows));
        }
        Some(chunks)
    }
}

/// The pieces of `arguments`, which have one length, in the order of their rows. A piece has a window on each argument.
pub(super) fn pieces(arguments: &[Array]) -> Vec<Vec<Window>> {
    let mut pieces = Vec::new();
    // Chunks may nest to any depth, so they are unwrapped on a stack of our own, whose top has the earliest rows.
    let mut uncut: Vec<Vec<Window>> = vec![arguments.iter().map(Window::whole).collect()];
    while let Some(piece) = uncut.pop() {
        match cut_at_chunks(&piece) {
            Some(parts) => uncut.extend(parts.into_iter().rev()),
            None => pieces.push(piece),
        }
    }
    pieces
}

/// Cuts all the windows where the first chunked one has its borders.
fn cut_at_chunks(piece: &[Window]) -> Option<Vec<Vec<Window>>> {
    for (index, window) in piece.iter().enumerate() {
        let Some(chunks) = window.chunks() else {
            continue;
        };
        let mut parts = Vec::with_capacity(chunks.len());
        let mut start = 0;
        for chunk in chunks {
            let end = start + chunk.rows.len();
            let mut part: Vec<_> = piece.iter().map(|other| other.slice(start..end)).collect();
            part[index] = chunk;
            parts.push(part);
            start = end;
        }
        return Some(parts);
    }
    None
}
