//! Searches sixteen bytes at a time. Most strings in a table are so short that a call to `memchr` would cost more than
//! the search.

/// How many bytes are looked at together.
pub const LANES: usize = 16;

/// The first bytes of `bytes`, with zeros behind them if there are too few.
#[inline(always)]
pub fn load(bytes: &[u8]) -> [u8; LANES] {
    match bytes.first_chunk() {
        Some(lanes) => *lanes,
        None => load_short(bytes),
    }
}

#[cold]
fn load_short(bytes: &[u8]) -> [u8; LANES] {
    let mut lanes = [0; LANES];
    lanes[..bytes.len()].copy_from_slice(bytes);
    lanes
}

/// The position of the first of `lanes` that passes `test`, or [`LANES`] if none does.
///
/// The compiler makes vector comparisons of this, as long as `test` has no branch: it must use `|`, not `||`.
#[inline(always)]
pub fn find(lanes: &[u8; LANES], test: impl Fn(u8) -> bool) -> usize {
    let mut flags = [0; LANES];
    for (flag, &byte) in flags.iter_mut().zip(lanes) {
        *flag = if test(byte) { u8::MAX } else { 0 };
    }
    u128::from_le_bytes(flags).trailing_zeros() as usize / 8
}

/// How many of `bytes` come before the first that `ends` the run.
#[inline(always)]
pub fn run_length(bytes: &[u8], ends: impl Fn(u8) -> bool) -> usize {
    let mut length = 0;
    while let Some(lanes) = bytes[length..].first_chunk() {
        let found = find(lanes, &ends);
        if found < LANES {
            return length + found;
        }
        length += LANES;
    }
    let last = bytes[length..].iter().position(|&byte| ends(byte));
    last.map_or(bytes.len(), |found| length + found)
}

/// Whether `byte` cannot stand for itself in a JSON string.
#[inline(always)]
pub fn is_special_in_json(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

/// Bytes that a text is expected to start with. Until they are set, no text does.
pub struct Prefix {
    bytes: Vec<u8>,
    /// The first of the bytes, and ones in the lanes that they fill.
    head: [u128; 2],
    mask: [u128; 2],
}

impl Default for Prefix {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            head: [1; 2],
            mask: [0; 2],
        }
    }
}

impl Prefix {
    const HEAD_BYTES: usize = 2 * LANES;

    pub fn set(&mut self, bytes: &[u8]) {
        bytes.clone_into(&mut self.bytes);
        let length = bytes.len().min(Self::HEAD_BYTES);
        let mut padded = [0; Self::HEAD_BYTES];
        padded[..length].copy_from_slice(&bytes[..length]);
        self.head = Self::halves(&padded);
        padded[..length].fill(u8::MAX);
        self.mask = Self::halves(&padded);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub fn starts(&self, text: &[u8]) -> bool {
        let Some(head) = text.first_chunk() else {
            return !self.bytes.is_empty() && text.starts_with(&self.bytes);
        };
        let [low, high] = Self::halves(head);
        let differences =
            (low & self.mask[0]) ^ self.head[0] | (high & self.mask[1]) ^ self.head[1];
        differences == 0 && (self.len() <= Self::HEAD_BYTES || text.starts_with(&self.bytes))
    }

    #[inline(always)]
    fn halves(bytes: &[u8; Self::HEAD_BYTES]) -> [u128; 2] {
        [load(bytes), load(&bytes[LANES..])].map(u128::from_le_bytes)
    }
}
