//! Finding the distinct strings of a column.
//!
//! Each string becomes a [`Key`] of one, two or four words, as the longest one needs. A short string is all in its key,
//! so finding it takes no call, and no branch that depends on its length.

use std::hash::{BuildHasher, Hasher};
use std::hint::select_unpredictable;

use arrow_buffer::{Buffer, NullBuffer};
use foldhash::fast::RandomState;
use vortex_array::{Context, Result, Strings};
use vortex_codec::views::{INLINE, LENGTH_BYTES, VIEW_BYTES, ViewParts};

const WORD_BYTES: usize = size_of::<u64>();
/// The words in the widest key, and the longest string that it holds.
const MOST_WORDS: usize = 4;
const LONGEST_SHORT: usize = Key::<MOST_WORDS>::CAPACITY;

/// The table starts with a slot for every few rows. With few strings, most slots are never read, and take no cache.
const ROWS_PER_FIRST_SLOT: usize = 4;
const LEAST_SLOTS: usize = 64;
const MOST_FIRST_SLOTS: usize = 1 << 15;
/// A string that is not in its own slot costs a mispredicted branch, so the table has this many slots for each.
const SLOTS_PER_STRING: usize = 3;
/// It grows by this factor.
const GROWTH: usize = 4;
/// What a free slot holds. It is past the entries.
const FREE: u32 = u32::MAX;

/// The most addresses of long strings that are remembered.
const MOST_ADDRESSES: usize = 1024;

/// A byte with a string's length, and then its bytes, padded with zeros.
#[derive(Clone, Copy)]
struct Key<const WORDS: usize>([u64; WORDS]);

/// For each length, the bits of a key that hold bytes of the string.
static TEXT_BITS: [[u64; MOST_WORDS]; LONGEST_SHORT + 1] = {
    let mut masks = [[0; MOST_WORDS]; LONGEST_SHORT + 1];
    let mut len = 1;
    while len <= LONGEST_SHORT {
        masks[len] = masks[len - 1];
        masks[len][len / WORD_BYTES] |= 0xFF << (8 * (len % WORD_BYTES));
        len += 1;
    }
    masks
};

impl<const WORDS: usize> Key<WORDS> {
    /// The longest string that it holds.
    const CAPACITY: usize = WORDS * WORD_BYTES - 1;
    /// No short string has the length byte of these.
    const NULL: Self = Self([u64::MAX; WORDS]);
    const LONG_MARK: u64 = 0x80;

    /// For the first `len` bytes of `bytes`, which fit.
    #[inline(always)]
    fn of_short(bytes: &[u8], len: usize) -> Self {
        match bytes.get(..WORDS * WORD_BYTES) {
            Some(padded) => Self::of_padded(padded, len),
            None => Self::of_last(&bytes[..len]),
        }
    }

    /// Whole words are read, and the bytes of the next strings are masked off.
    #[inline(always)]
    fn of_padded(padded: &[u8], len: usize) -> Self {
        let word_at = |start: usize| {
            u64::from_le_bytes(bytemuck::pod_read_unaligned(&padded[start..][..WORD_BYTES]))
        };
        let masks = &TEXT_BITS[len];
        Self(std::array::from_fn(|word| match word {
            0 => (word_at(0) << u8::BITS & masks[0]) | len as u64,
            _ => word_at(word * WORD_BYTES - 1) & masks[word],
        }))
    }

    /// For a string near the end of its buffer.
    #[inline(always)]
    fn of_last(string: &[u8]) -> Self {
        let mut padded = [0; MOST_WORDS * WORD_BYTES];
        padded[..string.len()].copy_from_slice(string);
        Self::of_padded(&padded, string.len())
    }

    /// For a string that does not fit. Equal keys then only make equal strings likely.
    fn of_long(string: &[u8], hasher: &RandomState) -> Self {
        let mut words = [0; WORDS];
        words[0] = hasher.hash_one(string) << u8::BITS | Self::LONG_MARK;
        Self(words)
    }

    /// Unlike a derived `==`, this keeps the words in registers.
    #[inline(always)]
    fn equals(self, other: &Self) -> bool {
        (0..WORDS).all(|word| self.0[word] == other.0[word])
    }

    #[inline(always)]
    fn hash(self, hasher: &RandomState) -> usize {
        let mut hasher = hasher.build_hasher();
        for word in self.0 {
            hasher.write_u64(word);
        }
        hasher.finish() as usize
    }
}

/// One of the distinct strings.
pub(super) struct DistinctString {
    /// The first row that has it.
    pub first_row: usize,
    /// The number of rows that have it.
    pub uses: u32,
}

/// The distinct strings of a column, numbered in the order in which they come. Null counts as one, and comes first.
pub(super) struct DistinctStrings {
    pub values: Vec<DistinctString>,
    /// For each row, the number of its string.
    pub codes: Vec<u32>,
}

/// The place in memory of a long string that has been seen.
#[derive(Clone, Copy, Default)]
struct Address {
    start: usize,
    len: usize,
    code: u32,
}

/// A hash table of the strings so far.
struct Numbering<'a, const WORDS: usize> {
    strings: &'a Strings,
    hasher: RandomState,
    /// Codes, by linear probing. Their number is a power of two.
    slots: Vec<u32>,
    /// For each code.
    keys: Vec<Key<WORDS>>,
    values: Vec<DistinctString>,
    /// Rows that come from a dictionary share their bytes, and are found here without reading those.
    addresses: Vec<Address>,
}

impl<'a, const WORDS: usize> Numbering<'a, WORDS> {
    fn new(strings: &'a Strings) -> Self {
        let slots = (strings.len() / ROWS_PER_FIRST_SLOT).clamp(LEAST_SLOTS, MOST_FIRST_SLOTS);
        Self {
            strings,
            hasher: RandomState::default(),
            slots: vec![FREE; slots.next_power_of_two()],
            keys: Vec::new(),
            values: Vec::new(),
            addresses: Vec::new(),
        }
    }

    /// Counts `row`, and gives its code. `is_same` confirms that a string with the same key is the same.
    #[inline(always)]
    fn count(
        &mut self,
        row: usize,
        key: Key<WORDS>,
        is_same: impl Fn(&DistinctString) -> bool,
    ) -> u32 {
        let mask = self.slots.len() - 1;
        let mut slot = key.hash(&self.hasher) & mask;
        loop {
            let code = self.slots[slot];
            let Some(known) = self.keys.get(code as usize) else {
                return self.add(slot, row, key);
            };
            if key.equals(known) && is_same(&self.values[code as usize]) {
                self.values[code as usize].uses += 1;
                return code;
            }
            slot = (slot + 1) & mask;
        }
    }

    #[inline(always)]
    fn add(&mut self, free_slot: usize, first_row: usize, key: Key<WORDS>) -> u32 {
        let code = self.values.len() as u32;
        self.slots[free_slot] = code;
        self.keys.push(key);
        self.values.push(DistinctString { first_row, uses: 1 });
        if self.values.len() * SLOTS_PER_STRING > self.slots.len() {
            self.grow();
        }
        code
    }

    #[cold]
    fn grow(&mut self) {
        self.slots = vec![FREE; self.slots.len() * GROWTH];
        let mask = self.slots.len() - 1;
        for (key, code) in self.keys.iter().zip(0..) {
            let mut slot = key.hash(&self.hasher) & mask;
            while self.slots[slot] != FREE {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = code;
        }
    }

    /// [`Numbering::count`] for a row that has the first `len` bytes of `bytes`.
    #[inline(always)]
    fn count_string(&mut self, row: usize, bytes: &[u8], len: usize) -> u32 {
        if len <= Key::<WORDS>::CAPACITY {
            self.count(row, Key::of_short(bytes, len), |_| true)
        } else {
            self.count_long(row, &bytes[..len])
        }
    }

    #[inline(never)]
    fn count_long(&mut self, row: usize, string: &[u8]) -> u32 {
        if self.addresses.is_empty() {
            let slots = self.slots.len().min(MOST_ADDRESSES);
            self.addresses = vec![Address::default(); slots];
        }
        let start = string.as_ptr().addr();
        let len = string.len();
        let slot = self.hasher.hash_one(start) as usize & (self.addresses.len() - 1);
        let seen = self.addresses[slot];
        if seen.start == start && seen.len == len {
            self.values[seen.code as usize].uses += 1;
            return seen.code;
        }
        let key = Key::of_long(string, &self.hasher);
        let strings = self.strings;
        let code = self.count(row, key, |known| strings.get(known.first_row) == string);
        self.addresses[slot] = Address { start, len, code };
        code
    }

    /// Numbers all rows, the valid ones with `count`.
    #[inline(always)]
    fn finish(
        mut self,
        nulls: Option<&NullBuffer>,
        count: impl Fn(&mut Self, usize) -> u32,
    ) -> DistinctStrings {
        let mut codes = vec![0; self.strings.len()];
        if let Some(nulls) = nulls
            && let Some(first_row) = nulls.iter().position(|is_valid| !is_valid)
        {
            self.keys.push(Key::NULL);
            self.values.push(DistinctString {
                first_row,
                uses: nulls.null_count() as u32,
            });
            for row in nulls.valid_indices() {
                codes[row] = count(&mut self, row);
            }
        } else {
            for (row, code) in codes.iter_mut().enumerate() {
                *code = count(&mut self, row);
            }
        }
        DistinctStrings {
            values: self.values,
            codes,
        }
    }
}

impl DistinctStrings {
    pub fn of(strings: &Strings, nulls: Option<&NullBuffer>, cx: &mut Context) -> Result<Self> {
        match strings.longest(None) {
            longest if longest <= Key::<1>::CAPACITY => Self::with_keys::<1>(strings, nulls, cx),
            longest if longest <= Key::<2>::CAPACITY => Self::with_keys::<2>(strings, nulls, cx),
            _ => Self::with_keys::<MOST_WORDS>(strings, nulls, cx),
        }
    }

    fn with_keys<const WORDS: usize>(
        strings: &Strings,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Self> {
        let numbering = Numbering::<WORDS>::new(strings);
        if let Some((offsets, bytes)) = strings.as_packed() {
            return Ok(numbering.finish(
                nulls,
                #[inline(always)]
                |numbering, row| {
                    let len = offsets[row + 1] - offsets[row];
                    numbering.count_string(row, &bytes[offsets[row] as usize..], len as usize)
                },
            ));
        }
        let (views, buffers) = strings.views(cx)?;
        let views = &views[..];
        if Key::<WORDS>::CAPACITY <= INLINE {
            return Ok(numbering.finish(
                nulls,
                #[inline(always)]
                |numbering, row| {
                    let text = &bytemuck::bytes_of(&views[row])[LENGTH_BYTES..];
                    numbering.count_string(row, text, ViewParts::of(views[row]).len)
                },
            ));
        }

        // Strings in views and in buffers mix unpredictably. With the views as one more buffer, no branch tells them apart.
        let mut sources: Vec<&[u8]> = buffers.iter().map(Buffer::as_slice).collect();
        sources.push(bytemuck::cast_slice(views));
        Ok(numbering.finish(
            nulls,
            #[inline(always)]
            |numbering, row| {
                let ViewParts { len, buffer, start } = ViewParts::of(views[row]);
                let is_inline = len <= INLINE;
                let source = select_unpredictable(is_inline, sources.len() - 1, buffer);
                let inline_start = row * VIEW_BYTES + LENGTH_BYTES;
                let start = select_unpredictable(is_inline, inline_start, start);
                numbering.count_string(row, &sources[source][start..], len)
            },
        ))
    }

    /// The number of distinct strings.
    pub fn len(&self) -> usize {
        self.values.len()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::prelude::*;

    use super::*;

    /// Strings of up to `longest` bytes that differ in one byte, or only in their number of zeros.
    fn similar_strings(rng: &mut StdRng, len: usize, longest: usize) -> Strings {
        let mut bytes = Vec::new();
        let mut offsets = vec![0];
        for _ in 0..len {
            let mut string = vec![0; rng.random_range(0..=longest)];
            if let Some(byte) = string.choose_mut(rng) {
                *byte = rng.random_range(0..4) * 85;
            }
            bytes.extend(string);
            offsets.push(bytes.len() as i32);
        }
        let cx = &mut Context::default();
        Strings::packed(offsets.into(), bytes.into(), false, None, cx).unwrap()
    }

    fn assert_is_numbered_as_by_a_map(strings: &Strings, nulls: Option<&NullBuffer>) {
        let get = |row| {
            nulls
                .is_none_or(|nulls| nulls.is_valid(row))
                .then(|| strings.get(row))
        };
        let mut code_of = HashMap::new();
        if nulls.is_some_and(|nulls| nulls.null_count() > 0) {
            code_of.insert(None, 0);
        }
        let mut codes = Vec::new();
        for row in 0..strings.len() {
            let next = code_of.len() as u32;
            codes.push(*code_of.entry(get(row)).or_insert(next));
        }

        let distinct = DistinctStrings::of(strings, nulls, &mut Context::default()).unwrap();
        assert_eq!(distinct.codes, codes);
        assert_eq!(distinct.len(), code_of.len());
        let mut uses = vec![0; distinct.len()];
        for (row, &code) in codes.iter().enumerate() {
            if uses[code as usize] == 0 {
                assert_eq!(distinct.values[code as usize].first_row, row);
            }
            uses[code as usize] += 1;
        }
        assert!(distinct.values.iter().map(|value| value.uses).eq(uses));
    }

    #[test]
    fn every_layout_is_numbered_as_by_a_map() {
        let mut rng = StdRng::seed_from_u64(1);
        let cx = &mut Context::default();
        for len in [1, 5, 300, 6000] {
            for longest in [0, 7, 8, 15, 16, LONGEST_SHORT, LONGEST_SHORT + 1, 70] {
                let packed = similar_strings(&mut rng, len, longest);
                let (views, buffers) = packed.views(cx).unwrap();
                let as_views = Strings::from_views(views.inner(), buffers.clone(), false, None, cx);
                let repeats: Vec<_> = (0..len).map(|_| *views.choose(&mut rng).unwrap()).collect();
                let repeats =
                    Strings::from_views(bytemuck::cast_slice(&repeats), buffers, false, None, cx);
                let nulls: NullBuffer = (0..len).map(|_| rng.random_ratio(4, 5)).collect();
                for strings in [packed, as_views.unwrap(), repeats.unwrap()] {
                    assert_is_numbered_as_by_a_map(&strings, None);
                    assert_is_numbered_as_by_a_map(&strings, Some(&nulls));
                }
            }
        }
    }
}
