//! FastLanes bit-packing of blocks of 1,024 values.
//!
//! A block is a grid whose rows are 128 bytes of *lanes*. Each lane is a bit stream of its own, and all lanes shift
//! by the same amount, so a row is a few vector instructions. The width is a run-time argument: a loop per width
//! would be 120 times the code.
//!
//! ```
//! use vortex_codec::bitpack::{Packable, block_bytes, unpack_one};
//!
//! // The values are 500 to 507, so their distances from 500 take 3 bits.
//! let values: [u32; 1024] = std::array::from_fn(|position| 500 + position as u32 % 8);
//! let mut packed = [0; block_bytes(3)];
//! u32::pack(&values, 500, 3, &mut packed);
//!
//! let mut unpacked = [0; 1024];
//! u32::unpack(&packed, 3, 500, &mut unpacked);
//! assert_eq!(unpacked, values);
//! assert_eq!(unpack_one::<u32>(&packed, 3, 13), 5);
//! ```

use crate::cpu::dispatch;
use crate::vectorized;
pub use crate::word::Packable;
use crate::word::{Integer, Word};

/// The values in a block.
const BLOCK: usize = 1024;
/// The bytes in one word of every lane.
const ROW_BYTES: usize = 128;

/// The order in which the format visits groups of eight rows. It reverses three bits, so it is its own inverse.
const ORDER: [usize; 8] = [0, 4, 2, 6, 1, 5, 3, 7];

/// The bytes that one block takes at `width` bits a value.
pub const fn block_bytes(width: usize) -> usize {
    ROW_BYTES * width
}

/// The position in the block of the first lane of `row`.
#[inline(always)]
pub const fn row_start(row: usize) -> usize {
    128 * (row % 8) + 16 * ORDER[row / 8]
}

/// The row that holds `position` in `lane`: the inverse of [`row_start`].
#[inline(always)]
fn row_of(position: usize, lane: usize) -> usize {
    8 * ORDER[(position % 128 - lane) / 16] + position / 128
}

/// The position in a plain block of position `position` of a transposed one.
pub const fn untransposed(position: usize) -> usize {
    64 * (position % 16) + 8 * ORDER[position / 16 % 8] + position / 128
}

// This is a macro and not a generic, because the length of a row depends on the type.
macro_rules! packable {
    ($word:ty) => {
        const _: () = {
            /// The bits in a word, which is also the number of rows.
            const BITS: usize = <$word>::BITS as usize;
            const LANES: usize = BLOCK / BITS;
            type Row = [$word; LANES];

            impl Packable for $word {
                fn pack(values: &[Self; BLOCK], base: Self, width: usize, packed: &mut [u8]) {
                    use std::array::from_fn;

                    let mask = low_bits::<Self>(width);
                    let mut out = packed.as_chunks_mut::<ROW_BYTES>().0.iter_mut();
                    // Each row's bits are added to a word in every lane. When those are full they are written out,
                    // and the bits that did not fit start the next ones.
                    vectorized!({
                        let mut word: Row = [0; LANES];
                        for row in 0..BITS {
                            let shift = row * width % BITS;
                            let lanes = &values[row_start(row)..][..LANES];
                            let bits: Row = from_fn(|lane| lanes[lane].wrapping_sub(base) & mask);
                            word = from_fn(|lane| word[lane] | bits[lane] << shift);
                            if shift + width >= BITS
                                && let Some(full) = out.next()
                            {
                                *full = bytemuck::cast(word);
                                // In two steps, because one shift by all the bits of a word would overflow.
                                word = from_fn(|lane| bits[lane] >> 1 >> (BITS - 1 - shift));
                            }
                        }
                    })
                }

                fn unpack(packed: &[u8], width: usize, base: Self, out: &mut [Self; BLOCK]) {
                    if width == 0 {
                        return vectorized!(out.fill(base));
                    }
                    let mask = low_bits::<Self>(width);
                    let words = &packed.as_chunks::<ROW_BYTES>().0[..width];
                    // Unlike `vectorized!`, this closure takes its values by `move`, and not behind references.
                    dispatch(
                        #[inline(always)]
                        move || {
                            for row in 0..BITS {
                                let first_bit = row * width;
                                let last_bit = first_bit + width - 1;
                                let shift = first_bit % BITS;
                                // If both bits are in one word, this is a rotation, and so it needs no branch.
                                let low: Row = bytemuck::cast(words[first_bit / BITS]);
                                let high: Row = bytemuck::cast(words[last_bit / BITS]);
                                let out = &mut out[row_start(row)..][..LANES];
                                for lane in 0..LANES {
                                    let spill = high[lane] << ((BITS - shift) % BITS);
                                    let bits = low[lane] >> shift | spill;
                                    out[lane] = (bits & mask).wrapping_add(base);
                                }
                            }
                        },
                    )
                }
            }
        };
    };
}

packable!(u8);
packable!(u16);
packable!(u32);
packable!(u64);

/// The value whose low `width` bits are set.
#[inline(always)]
fn low_bits<T: Integer>(width: usize) -> T {
    T::truncate(1u64.unbounded_shl(width as u32).wrapping_sub(1))
}

/// The value at `position` of a block, without unpacking the rest.
#[inline(always)]
pub fn unpack_one<T: Word>(packed: &[u8], width: usize, position: usize) -> T {
    if width == 0 {
        return T::zero();
    }
    let lane = position % (BLOCK / T::BITS);
    let first_bit = row_of(position, lane) * width;
    let index = first_bit / T::BITS;
    let shift = first_bit % T::BITS;
    let word = |index: usize| -> T {
        let start = ROW_BYTES * index + lane * size_of::<T>();
        bytemuck::pod_read_unaligned(&packed[start..][..size_of::<T>()])
    };
    // Where the value does not spill over, the mask drops whatever the second word adds.
    let spill = word((index + 1).min(width - 1)) << 1 << (T::BITS - 1 - shift);
    (word(index) >> shift | spill) & low_bits(width)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    /// Packs bit by bit, as the format describes it.
    fn obvious_pack<T: Word>(values: &[T; 1024], width: usize) -> Vec<u8> {
        let mut packed = vec![0; block_bytes(width)];
        for lane in 0..BLOCK / T::BITS {
            for row in 0..T::BITS {
                let value = values[row_start(row) + lane].widen();
                for bit in 0..width {
                    let in_stream = row * width + bit;
                    let at = in_stream / T::BITS * BLOCK + lane * T::BITS + in_stream % T::BITS;
                    packed[at / 8] |= ((value >> bit & 1) as u8) << (at % 8);
                }
            }
        }
        packed
    }

    fn agrees_at_every_width<T: Word>() {
        let mut rng = StdRng::seed_from_u64(1);
        for width in 0..=T::BITS {
            let base = T::truncate(rng.random());
            let offsets: [T; 1024] =
                std::array::from_fn(|_| T::truncate(rng.random()) & low_bits(width));
            let values = offsets.map(|offset| offset.wrapping_add(&base));
            let mut packed = vec![0xAA; block_bytes(width)];
            let mut back = [T::one(); 1024];
            T::pack(&values, base, width, &mut packed);
            assert_eq!(packed, obvious_pack(&offsets, width));
            T::unpack(&packed, width, base, &mut back);
            assert_eq!(back, values);
            assert_eq!(
                std::array::from_fn(|position| unpack_one::<T>(&packed, width, position)),
                offsets
            );
        }
    }

    #[test]
    fn packing_agrees_with_the_obvious_twin() {
        agrees_at_every_width::<u8>();
        agrees_at_every_width::<u16>();
        agrees_at_every_width::<u32>();
        agrees_at_every_width::<u64>();
    }

    #[test]
    fn the_worked_example_packs_to_its_bytes() {
        let mut values = [0u16; 1024];
        for (position, value) in [(0, 5), (1, 2), (128, 3), (640, 7), (64, 6)] {
            values[position] = value;
        }
        let mut packed = [0; 384];
        u16::pack(&values, 0, 3, &mut packed);
        assert_eq!(packed[..4], [0x1D, 0x80, 0x02, 0x00]);
        assert_eq!(packed[128..130], [0x03, 0x06]);
    }
}
