//! Deterministic samples of a column.

use num_integer::gcd;

use super::Rows;

/// The column is cut into pieces of about this many bytes.
const PIECE_BYTES: usize = 128;

/// A cut moves back to the start of its row if that is this near, because tokens line up with the starts of rows.
const MAX_SNAP: usize = 256;

/// Draws pieces from all over a column, and repeats none until it has drawn them all.
pub(super) struct Sampler<'a> {
    rows: Rows<'a>,
    pieces: usize,
    step: usize,
    piece: usize,
    bytes: Vec<u8>,
    offsets: Vec<u32>,
}

impl<'a> Sampler<'a> {
    pub fn new(rows: Rows<'a>) -> Self {
        let pieces = rows.bytes.len().div_ceil(PIECE_BYTES);
        // Steps of the golden ratio spread evenly however few are taken.
        let mut step = (pieces as f64 * 0.618_034) as usize;
        while gcd(step, pieces) > 1 {
            step += 1;
        }
        Self {
            rows,
            pieces,
            step,
            piece: 0,
            bytes: Vec::new(),
            offsets: Vec::new(),
        }
    }

    /// The next `len` bytes or slightly more, or fewer if the column is smaller.
    pub fn draw(&mut self, len: usize) -> Rows<'_> {
        self.bytes.clear();
        self.offsets.clear();
        self.offsets.push(0);
        while self.bytes.len() < len.min(self.rows.bytes.len()) {
            self.append_piece();
            self.piece = (self.piece + self.step) % self.pieces;
        }
        Rows {
            bytes: &self.bytes,
            offsets: &self.offsets,
        }
    }

    fn append_piece(&mut self) {
        let Rows { bytes, offsets } = self.rows;
        let snap = |cut: usize, row_start: usize| {
            if cut - row_start <= MAX_SNAP {
                row_start
            } else {
                cut
            }
        };
        let from = self.piece * PIECE_BYTES;
        let to = bytes.len().min(from + PIECE_BYTES);
        let next_row = offsets.partition_point(|&offset| offset as usize <= from);
        let mut row_start = offsets[next_row - 1] as usize;
        let start = snap(from, row_start);
        for &offset in offsets[next_row..]
            .iter()
            .take_while(|&&offset| offset as usize <= to)
        {
            row_start = offset as usize;
            self.offsets
                .push((self.bytes.len() + row_start - start) as u32);
        }
        let end = snap(to, row_start);
        self.bytes.extend_from_slice(&bytes[start..end]);
        if end > row_start {
            self.offsets.push(self.bytes.len() as u32);
        }
    }
}

/// Whether the bytes are spread so evenly, and repeat so little, that training would be wasted.
pub(super) fn looks_random(bytes: &[u8]) -> bool {
    const WINDOWS: usize = 32;
    const WINDOW_BYTES: usize = 128;
    let mut counts = [0usize; 256];
    let mut seen = [0u32; 4096];
    let (mut total, mut equal_pairs, mut repeats) = (0, 0, 0);
    for stretch in bytes.chunks(bytes.len().div_ceil(WINDOWS).max(WINDOW_BYTES)) {
        for gram in stretch.array_windows::<4>().take(WINDOW_BYTES) {
            let word = u32::from_le_bytes(*gram);
            let slot = &mut seen[(word.wrapping_mul(0x9E37_79B1) >> 20) as usize];
            repeats += usize::from(*slot == word);
            *slot = word;
            equal_pairs += counts[usize::from(gram[0])];
            counts[usize::from(gram[0])] += 1;
            total += 1;
        }
    }
    // Two random bytes are equal once in 256 times; in base 64 it is once in 64, and in text once in 20.
    equal_pairs * 160 < total * total / 2 && repeats * 64 < total
}
