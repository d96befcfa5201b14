//! Text as bit masks, 64 bytes at a time. Bit `i` of a mask stands for byte `i`.

pub const CHUNK_BYTES: usize = 64;
pub type Chunk = [u8; CHUNK_BYTES];

/// The bytes of `chunk` that pass `test`.
#[inline(always)]
pub fn mask(chunk: &Chunk, test: impl Fn(u8) -> bool) -> u64 {
    /// Multiplying by this adds up the low bits of a word's eight bytes, side by side, in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    // The compiler makes vector comparisons of this loop.
    let mut flags = [0; CHUNK_BYTES];
    for (flag, &byte) in flags.iter_mut().zip(chunk) {
        *flag = u8::from(test(byte));
    }
    let mut mask = 0;
    for (position, &word) in flags.as_chunks::<8>().0.iter().enumerate() {
        mask |= (u64::from_le_bytes(word).wrapping_mul(GATHER) >> 56) << (8 * position);
    }
    mask
}

/// Sets each bit that has an odd number of set bits at or below it. Of quotes, it gives what lies between them.
#[inline]
pub fn prefix_xor(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

/// The positions of the set bits, from the lowest up.
#[inline]
pub fn positions(mut bits: u64) -> impl ExactSizeIterator<Item = u32> {
    // A counted range lets a vector take these without checking its room for each.
    (0..bits.count_ones()).map(move |_| {
        let lowest = bits.trailing_zeros();
        bits &= bits - 1;
        lowest
    })
}

/// Appends the positions of the set bits, counted from `base`.
#[inline(always)]
pub fn push_positions(list: &mut Vec<u32>, mut bits: u64, base: u32) {
    // Eight are written at a time, needed or not, so that the number of turns is easy to predict.
    let length = list.len() + bits.count_ones() as usize;
    while bits != 0 {
        let mut eight = [0; 8];
        for position in &mut eight {
            *position = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        list.extend_from_slice(&eight);
    }
    list.truncate(length);
}
