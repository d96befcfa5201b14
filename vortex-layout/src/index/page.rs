//! The bits of one page, both ways.
//!
//! First come the fields of its entries, slot by slot. Then each slot has a zero for each of its entries, and a one.
//! That is Elias and Fano's code, in which the leading bits of a hash take about two bits, however many they are.

use super::shape::{PAGE_SLOTS, PartShape};

const WORD_BYTES: usize = size_of::<u64>();
/// A word has room for this many bits, wherever in a byte they start.
const WORD_BITS_ANYWHERE: usize = 56;
/// This many slots nearly always take fewer bits than that.
const SLOTS_AT_ONCE: usize = 16;

/// Appends a page to `out`. Its slots end at `ends` among `fields`, and the first of them starts at `start`.
pub(super) fn write(
    fields: &[u32],
    start: u32,
    ends: &[u32; PAGE_SLOTS],
    shape: &PartShape,
    out: &mut Vec<u8>,
) {
    let fields = &fields[start as usize..ends[PAGE_SLOTS - 1] as usize];
    if fields.is_empty() {
        return;
    }
    let page_start = out.len();
    let len = (fields.len() * (shape.field_bits + 1) + PAGE_SLOTS).div_ceil(8);
    out.resize(page_start + len + WORD_BYTES, 0);
    let page = &mut out[page_start..];
    write_fields(fields, shape.field_bits, page);

    // Before the one of a slot lie the fields, a zero for each entry so far, and the ones of the earlier slots.
    let slots_start = fields.len() * shape.field_bits;
    for (group, ends) in ends.as_chunks::<SLOTS_AT_ONCE>().0.iter().enumerate() {
        let first_one = slots_start + (ends[0] - start) as usize + group * SLOTS_AT_ONCE;
        let distance_of = |slot: usize| (ends[slot] - ends[0]) as usize + slot;
        if distance_of(SLOTS_AT_ONCE - 1) < WORD_BITS_ANYWHERE {
            let ones = (0..SLOTS_AT_ONCE).fold(0, |ones, slot| ones | 1 << distance_of(slot));
            set_bits(page, first_one, ones);
        } else {
            for slot in 0..SLOTS_AT_ONCE {
                set_bits(page, first_one + distance_of(slot), 1);
            }
        }
    }
    out.truncate(page_start + len);
}

/// `page` is all zeros, and has a word to spare.
fn write_fields(fields: &[u32], field_bits: usize, page: &mut [u8]) {
    // Each pair joins the bits that fill no byte yet, and a whole word is stored, which needs no branch.
    let (pairs, odd_one) = fields.as_chunks();
    let mut bit = 0;
    let mut word = 0;
    for &[first, second] in pairs {
        word |= (u64::from(first) | u64::from(second) << field_bits) << (bit % 8);
        page[bit / 8..][..WORD_BYTES].copy_from_slice(&word.to_le_bytes());
        word >>= (bit % 8 + 2 * field_bits) / 8 * 8;
        bit += 2 * field_bits;
    }
    if let [last] = *odd_one {
        set_bits(page, bit, last.into());
    }
}

#[inline]
fn set_bits(page: &mut [u8], first_bit: usize, bits: u64) {
    let word = word_at(page, first_bit / 8) | bits << (first_bit % 8);
    page[first_bit / 8..][..WORD_BYTES].copy_from_slice(&word.to_le_bytes());
}

/// Past the end of the page there are zeros.
#[inline]
fn word_at(page: &[u8], byte: usize) -> u64 {
    let rest = page.get(byte..).unwrap_or_default();
    let mut word = [0; WORD_BYTES];
    match rest.first_chunk() {
        Some(whole) => word = *whole,
        None => word[..rest.len()].copy_from_slice(rest),
    }
    u64::from_le_bytes(word)
}

#[inline]
fn bits_at(page: &[u8], first_bit: usize) -> u32 {
    (word_at(page, first_bit / 8) >> (first_bit % 8)) as u32
}

/// The place just after the first `ones` ones from `bit` on, unless there are fewer.
fn skip_ones(page: &[u8], mut bit: usize, mut ones: usize) -> Option<usize> {
    if ones == 0 {
        return Some(bit);
    }
    while bit < page.len() * 8 {
        let mut bits = bits_at(page, bit);
        let count = bits.count_ones() as usize;
        if count >= ones {
            for _ in 1..ones {
                bits &= bits - 1;
            }
            return Some(bit + bits.trailing_zeros() as usize + 1);
        }
        ones -= count;
        bit += u32::BITS as usize;
    }
    None
}

/// Adds to `granules` those of the entries that may have `hash`. Any bytes are a page.
pub(super) fn search(page: &[u8], shape: &PartShape, hash: u32, granules: &mut Vec<u32>) {
    let entries = (page.len() * 8).saturating_sub(PAGE_SLOTS) / (shape.field_bits + 1);
    let slots_start = entries * shape.field_bits;
    let slot = shape.slot_of(hash) % PAGE_SLOTS;
    if let Some(start) = skip_ones(page, slots_start, slot)
        && let Some(end) = skip_ones(page, start, 1)
    {
        let fingerprint = shape.fingerprint_in(shape.prefix_of(hash));
        let first = start - slots_start - slot;
        for entry in first..entries.min(first + end - start - 1) {
            let field = bits_at(page, entry * shape.field_bits) % (1 << shape.field_bits);
            if shape.fingerprint_in(field) == fingerprint {
                granules.push(field >> shape.fingerprint_bits);
            }
        }
    }
}
