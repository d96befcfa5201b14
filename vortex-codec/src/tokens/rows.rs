//! Byte strings whose offsets have been checked. The parser's `unsafe` code relies on that.

/// Rows of bytes. There is at least one offset, the offsets never decrease, and they lie within the bytes.
#[derive(Clone, Copy)]
pub(super) struct ByteRows<'a> {
    bytes: &'a [u8],
    offsets: &'a [u32],
}

impl<'a> ByteRows<'a> {
    /// The rows `bytes[offsets[i]..offsets[i + 1]]`.
    ///
    /// # Panics
    ///
    /// If `offsets` doesn't start at 0, decreases or points past `bytes`.
    pub fn new(bytes: &'a [u8], offsets: &'a [u32]) -> Self {
        // Unlike `is_sorted`, this has no early exit, and so it vectorizes.
        let ascending = offsets
            .windows(2)
            .fold(true, |ascending, row| ascending & (row[0] <= row[1]));
        assert!(
            offsets.first() == Some(&0) && ascending,
            "offsets must start at 0 and never decrease"
        );
        assert!(
            offsets[offsets.len() - 1] as usize <= bytes.len(),
            "offsets must not point past the bytes"
        );
        Self { bytes, offsets }
    }

    /// The number of rows.
    pub fn len(self) -> usize {
        self.offsets.len() - 1
    }

    /// Where each row starts, and then where the last one ends. Only after a split is the first one not 0.
    pub fn offsets(self) -> &'a [u32] {
        self.offsets
    }

    /// The bytes of all rows, from the first offset on.
    pub fn bytes(self) -> &'a [u8] {
        &self.bytes[self.offsets[0] as usize..self.offsets[self.len()] as usize]
    }

    /// The first `count` rows, and the others.
    pub fn split_at(self, count: usize) -> (Self, Self) {
        let first = Self {
            offsets: &self.offsets[..=count],
            ..self
        };
        let rest = Self {
            offsets: &self.offsets[count..],
            ..self
        };
        (first, rest)
    }
}
