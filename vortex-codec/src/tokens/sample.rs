//! Deterministic samples of a column.

use num_integer::gcd;

use super::rows::ByteRows;

/// The column is cut into pieces of about this many bytes.
const PIECE_BYTES: usize = 128;

/// A cut moves back to the start of its row if that is this near, because tokens line up with the starts of rows.
const MAX_SNAP: usize = 256;

/// Steps of this share of a circle spread evenly over it, however few are taken.
const GOLDEN_RATIO: f64 = 0.618_034;

/// Draws pieces from all over a column, and repeats none until it has drawn them all.
pub(super) struct Sampler<'a> {
    column: ByteRows<'a>,
    pieces: usize,
    step: usize,
    next_piece: usize,
    /// The rows of the last draw.
    bytes: Vec<u8>,
    offsets: Vec<u32>,
}

/// Where a piece really starts or ends, if it is due at `cut` in the row that starts at `row_start`.
fn snap(cut: usize, row_start: usize) -> usize {
    if cut - row_start <= MAX_SNAP {
        row_start
    } else {
        cut
    }
}

impl<'a> Sampler<'a> {
    /// `column` is whole: its offsets start at 0.
    pub fn new(column: ByteRows<'a>) -> Self {
        let pieces = column.bytes().len().div_ceil(PIECE_BYTES);
        // A step that shares no factor with the number of pieces meets them all.
        let mut step = (pieces as f64 * GOLDEN_RATIO) as usize;
        while gcd(step, pieces) > 1 {
            step += 1;
        }
        Self {
            column,
            pieces,
            step,
            next_piece: 0,
            bytes: Vec::new(),
            offsets: Vec::new(),
        }
    }

    /// The next `len` bytes or slightly more, or fewer if the column is smaller.
    pub fn draw(&mut self, len: usize) -> ByteRows<'_> {
        self.bytes.clear();
        self.offsets.clear();
        self.offsets.push(0);
        let len = len.min(self.column.bytes().len());
        while self.bytes.len() < len {
            self.append_piece(self.next_piece);
            self.next_piece = (self.next_piece + self.step) % self.pieces;
        }
        ByteRows::new(&self.bytes, &self.offsets)
    }

    fn append_piece(&mut self, piece: usize) {
        let bytes = self.column.bytes();
        let offsets = self.column.offsets();
        let from = piece * PIECE_BYTES;
        let to = bytes.len().min(from + PIECE_BYTES);
        let next_row = offsets.partition_point(|&offset| offset as usize <= from);
        let mut row_start = offsets[next_row - 1] as usize;
        let start = snap(from, row_start);

        // Each row that ends within the piece ends a row of the sample.
        for &offset in &offsets[next_row..] {
            if offset as usize > to {
                break;
            }
            row_start = offset as usize;
            let end_in_sample = self.bytes.len() + row_start - start;
            self.offsets.push(end_in_sample as u32);
        }
        let end = snap(to, row_start);
        self.bytes.extend_from_slice(&bytes[start..end]);
        // So does a cut within a long row.
        if end > row_start {
            self.offsets.push(self.bytes.len() as u32);
        }
    }
}

/// Whether the bytes are spread so evenly, and repeat so little, that compressing them would be wasted.
pub fn looks_random(bytes: &[u8]) -> bool {
    /// It looks at up to this many places, and at this many bytes in each.
    const WINDOWS: usize = 32;
    const WINDOW_BYTES: usize = 128;
    /// Two random bytes are equal once in 256 times; in base 64 it is once in 64, and in text once in 20.
    const PAIRS_PER_EQUAL: usize = 160;
    /// Fewer than one in this many runs of four bytes may have been seen before.
    const RUNS_PER_REPEAT: usize = 64;
    /// The table of those runs has slots numbered by the top bits of a product with 2^32 over the golden ratio.
    const SEEN_BITS: u32 = 12;
    const HASH_FACTOR: u32 = 0x9E37_79B1;

    let mut byte_counts = [0usize; 256];
    let mut seen = [0u32; 1 << SEEN_BITS];
    let mut total = 0;
    let mut equal_pairs = 0;
    let mut repeats = 0;
    for stretch in bytes.chunks(bytes.len().div_ceil(WINDOWS).max(WINDOW_BYTES)) {
        for run in stretch.array_windows::<4>().take(WINDOW_BYTES) {
            let word = u32::from_le_bytes(*run);
            let slot = &mut seen[(word.wrapping_mul(HASH_FACTOR) >> (32 - SEEN_BITS)) as usize];
            repeats += usize::from(*slot == word);
            *slot = word;
            // A byte makes an equal pair with each earlier one of its value.
            equal_pairs += byte_counts[usize::from(run[0])];
            byte_counts[usize::from(run[0])] += 1;
            total += 1;
        }
    }
    let all_pairs = total * total / 2;
    equal_pairs * PAIRS_PER_EQUAL < all_pairs && repeats * RUNS_PER_REPEAT < total
}
