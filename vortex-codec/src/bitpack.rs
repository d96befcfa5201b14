//! FastLanes bit-packing of blocks of 1,024 values.
//!
//! A block is a grid whose rows are 128 bytes of *lanes*. Each lane is a bit stream of its own, and all lanes shift
//! by the same amount, so a row is a few vector instructions. The width is a run-time argument: a loop per width
//! would be 120 times the code.

use crate::vectorized;
pub use crate::word::Packable;
use crate::word::{Integer, Word};

const ORDER: [usize; 8] = [0, 4, 2, 6, 1, 5, 3, 7];

/// The bytes that one block takes at `width` bits a value.
pub const fn block_bytes(width: usize) -> usize {
    128 * width
}

/// The position in the block of the first lane of `row`.
#[inline(always)]
pub const fn row_start(row: usize) -> usize {
    128 * (row % 8) + 16 * ORDER[row / 8]
}

/// The position in a plain block of position `position` of a transposed one.
pub const fn untransposed(position: usize) -> usize {
    64 * (position % 16) + 8 * ORDER[position / 16 % 8] + position / 128
}

macro_rules! packable {
    ($($word:ty),*) => {$(
        const _: () = {
            const BITS: usize = <$word>::BITS as usize;
            const LANES: usize = 1024 / BITS;
            type Row = [$word; LANES];

            impl Packable for $word {
                fn pack(values: &[Self; 1024], base: Self, width: usize, packed: &mut [u8]) {
                    let mask = low_bits::<Self>(width);
                    let mut words = packed.as_chunks_mut::<128>().0.iter_mut();
                    vectorized!({
                        let mut word: Row = [0; LANES];
                        for row in 0..BITS {
                            let shift = row * width % BITS;
                            let lanes = &values[row_start(row)..][..LANES];
                            let bits: Row = std::array::from_fn(|lane| lanes[lane].wrapping_sub(base) & mask);
                            word = std::array::from_fn(|lane| word[lane] | bits[lane] << shift);
                            if shift + width >= BITS && let Some(full) = words.next() {
                                *full = bytemuck::cast(word);
                                word = std::array::from_fn(|lane| bits[lane] >> 1 >> (BITS - 1 - shift));
                            }
                        }
                    })
                }

                fn unpack(packed: &[u8], width: usize, base: Self, out: &mut [Self; 1024]) {
                    if width == 0 {
                        return vectorized!(out.fill(base));
                    }
                    let mask = low_bits::<Self>(width);
                    let words = &packed.as_chunks::<128>().0[..width];
                    crate::cpu::dispatch(#[inline(always)] move || {
                        for row in 0..BITS {
                            // The words that have its first and its last bit. If they are one, this is a rotation.
                            let (start, shift) = (row * width, row * width % BITS);
                            let low: Row = bytemuck::cast(words[start / BITS]);
                            let high: Row = bytemuck::cast(words[(start + width - 1) / BITS]);
                            let out = &mut out[row_start(row)..][..LANES];
                            for lane in 0..LANES {
                                let bits = low[lane] >> shift | high[lane] << ((BITS - shift) % BITS);
                                out[lane] = (bits & mask).wrapping_add(base);
                            }
                        }
                    })
                }
            }
        };
    )*};
}

packable!(u8, u16, u32, u64);

/// The value whose low `width` bits are set.
#[inline(always)]
fn low_bits<T: Integer>(width: usize) -> T {
    T::truncate(1u64.unbounded_shl(width as u32).wrapping_sub(1))
}

/// The value at `position` of a block, without unpacking the rest.
#[inline]
pub fn unpack_one<T: Word>(packed: &[u8], width: usize, position: usize) -> T {
    if width == 0 {
        return T::zero();
    }
    let lane = position % (1024 / T::BITS);
    let row = 8 * ORDER[(position % 128 - lane) / 16] + position / 128;
    let (index, shift) = (row * width / T::BITS, row * width % T::BITS);
    let word = |index: usize| -> T {
        bytemuck::pod_read_unaligned(
            &packed[128 * index + lane * size_of::<T>()..][..size_of::<T>()],
        )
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
        for (lane, row) in
            (0..1024 / T::BITS).flat_map(|lane| (0..T::BITS).map(move |row| (lane, row)))
        {
            for bit in
                (0..width).filter(|bit| values[row_start(row) + lane].widen() >> bit & 1 == 1)
            {
                let in_stream = row * width + bit;
                let at = in_stream / T::BITS * 1024 + lane * T::BITS + in_stream % T::BITS;
                packed[at / 8] |= 1 << (at % 8);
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
            let (mut packed, mut back) = (vec![0xAA; block_bytes(width)], [T::one(); 1024]);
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
        (values[0], values[1], values[128], values[640], values[64]) = (5, 2, 3, 7, 6);
        let mut packed = [0; 384];
        u16::pack(&values, 0, 3, &mut packed);
        assert_eq!(
            (&packed[..4], &packed[128..130]),
            (&[0x1D, 0x80, 0x02, 0x00][..], &[0x03, 0x06][..])
        );
    }
}
