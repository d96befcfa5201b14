//! The order of rows.
//!
//! A key's value is read as a string of 64-bit words, which compare as the values do. The first says whether the value
//! is null. So one sort of integers serves every type, and rows that it leaves equal are sorted by their next word.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use vortex_array::{Canonical, Context, DType, Form, PType, Result, Strings, Values, error};

use crate::write::sort_key::Direction;

const WORD_BYTES: usize = size_of::<u64>();
/// A word holds this many of a string's bytes. Its last byte counts those that are left, up to one more than fit.
const STRING_BYTES_PER_WORD: usize = WORD_BYTES - 1;
/// The depth of the word that says whether a value is null, and of the value's own first word.
const NULL_DEPTH: usize = 0;
const VALUE_DEPTH: usize = 1;

/// The counts of a digit this wide fit the first-level cache.
const DIGIT_BITS: u32 = 11;
/// A radix sort pays for its counts and its passes only with many entries and few digits.
const LEAST_RADIX_ENTRIES: usize = 1 << DIGIT_BITS;
const MOST_RADIX_DIGITS: u32 = 3;

/// Whether values of this type can be a key. Lists of bytes are how UUIDs are stored.
pub(super) fn has_order(dtype: &DType) -> bool {
    match dtype.form() {
        Form::Null | Form::Bool | Form::Fixed(_) | Form::Strings => true,
        Form::FixedList(element, _) => *element == PType::U8.into(),
        Form::Struct(_) | Form::List(_) => false,
    }
}

/// The values of one key.
pub(super) struct KeyColumn {
    values: KeyValues,
    nulls: Option<NullBuffer>,
    /// All ones for a descending key, whose words are inverted.
    inversion: u64,
}

enum KeyValues {
    Null,
    Bool(BooleanBuffer),
    Unsigned(Cells),
    Signed(Cells),
    Float { cells: Cells, infinity: u64 },
    Strings(Strings),
    ByteLists(Cells),
}

/// Values of one width, end to end.
struct Cells {
    bytes: Buffer,
    width: usize,
}

impl Cells {
    #[inline]
    fn get(&self, row: usize) -> &[u8] {
        &self.bytes[row * self.width..][..self.width]
    }

    /// Word `index` of a number, counted from its most significant one.
    #[inline]
    fn word(&self, row: usize, index: usize) -> u64 {
        match *self.get(row) {
            [byte] => byte.into(),
            [low, high] => u16::from_le_bytes([low, high]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            ref wide => {
                let (words, _) = wide.as_chunks::<WORD_BYTES>();
                u64::from_le_bytes(words[words.len() - 1 - index])
            }
        }
    }

    /// The sign bit, in the most significant word.
    #[inline]
    fn sign(&self) -> u64 {
        1 << (8 * self.width.min(WORD_BYTES) - 1)
    }
}

/// Floats lie to either side of the sign bit's value, so that the zeros meet. All NaNs are one value above them.
#[inline]
fn float_word(bits: u64, sign: u64, infinity: u64) -> u64 {
    let magnitude = bits & !sign;
    if magnitude > infinity {
        sign + infinity + 1
    } else if bits & sign == 0 {
        sign + magnitude
    } else {
        sign - magnitude
    }
}

#[inline]
fn string_word(string: &[u8], index: usize) -> u64 {
    let rest = &string[index * STRING_BYTES_PER_WORD..];
    let mut word = [0; WORD_BYTES];
    match rest.first_chunk() {
        Some(head) => word = *head,
        None => word[..rest.len()].copy_from_slice(rest),
    }
    word[STRING_BYTES_PER_WORD] = rest.len().min(WORD_BYTES) as u8;
    u64::from_be_bytes(word)
}

impl KeyValues {
    fn numbers(dtype: &DType, bytes: Buffer) -> Self {
        /// The bits of a 16-bit float's infinity.
        const HALF_INFINITY: u64 = 0x7C00;
        let width = dtype.width().unwrap_or(1);
        let cells = Cells { bytes, width };
        let infinity = match dtype.ptype() {
            Some(PType::F16) => HALF_INFINITY,
            Some(PType::F32) => f32::INFINITY.to_bits().into(),
            Some(PType::F64) => f64::INFINITY.to_bits(),
            Some(ptype) if !ptype.is_signed() => return Self::Unsigned(cells),
            _ => return Self::Signed(cells),
        };
        Self::Float { cells, infinity }
    }
}

impl KeyColumn {
    /// For values that [have an order](has_order).
    pub fn new(decoded: &Canonical, direction: Direction, cx: &mut Context) -> Result<Self> {
        let dtype = decoded.dtype();
        let values = match (decoded.values(), dtype.form()) {
            (Values::Null, _) => KeyValues::Null,
            (Values::Bool(bits), _) => KeyValues::Bool(bits.clone()),
            (Values::Fixed(bytes), _) => KeyValues::numbers(dtype, bytes.clone()),
            (Values::Strings(strings), _) => KeyValues::Strings(strings.clone()),
            (Values::FixedList(elements), Form::FixedList(_, width)) => {
                let bytes = elements.execute(cx)?.try_fixed::<u8>()?.into();
                KeyValues::ByteLists(Cells { bytes, width })
            }
            _ => return Err(error!(Invalid, "values of {dtype} have no order")),
        };
        Ok(Self {
            values,
            nulls: decoded.nulls().cloned(),
            inversion: match direction {
                Direction::Ascending => 0,
                Direction::Descending => u64::MAX,
            },
        })
    }

    /// The word of `row` at `depth`. No earlier word of that row may be [its last](KeyColumn::is_last).
    #[inline]
    fn word(&self, row: usize, depth: usize) -> u64 {
        if depth == NULL_DEPTH {
            return u64::from(self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)));
        }
        let index = depth - VALUE_DEPTH;
        let ascending = match &self.values {
            KeyValues::Null => 0,
            KeyValues::Bool(bits) => bits.value(row).into(),
            KeyValues::Signed(cells) if index == 0 => cells.word(row, index) ^ cells.sign(),
            KeyValues::Unsigned(cells) | KeyValues::Signed(cells) => cells.word(row, index),
            KeyValues::Float { cells, infinity } => {
                float_word(cells.word(row, index), cells.sign(), *infinity)
            }
            KeyValues::Strings(strings) => string_word(strings.get(row), index),
            KeyValues::ByteLists(cells) => string_word(cells.get(row), index),
        };
        ascending ^ self.inversion
    }

    /// Whether a value ends with `word`, which it has at `depth`.
    #[inline]
    fn is_last(&self, word: u64, depth: usize) -> bool {
        if depth == NULL_DEPTH {
            return word != 0;
        }
        match &self.values {
            KeyValues::Signed(cells) => depth * WORD_BYTES >= cells.width,
            KeyValues::Strings(_) | KeyValues::ByteLists(_) => {
                let bytes_left = (word ^ self.inversion) as u8;
                usize::from(bytes_left) <= STRING_BYTES_PER_WORD
            }
            _ => true,
        }
    }

    /// The first word in which its rows may differ.
    fn first_depth(&self) -> usize {
        match self.nulls {
            Some(_) => NULL_DEPTH,
            None => VALUE_DEPTH,
        }
    }
}

/// One row of some keys.
#[derive(Clone, Copy)]
pub(super) struct KeyRow<'a> {
    pub keys: &'a [KeyColumn],
    pub row: usize,
}

impl KeyRow<'_> {
    pub fn compare(self, other: Self) -> Ordering {
        for (own_key, other_key) in self.keys.iter().zip(other.keys) {
            for depth in NULL_DEPTH.. {
                let word = own_key.word(self.row, depth);
                let ordering = word.cmp(&other_key.word(other.row, depth));
                if ordering.is_ne() {
                    return ordering;
                }
                if own_key.is_last(word, depth) {
                    break;
                }
            }
        }
        Ordering::Equal
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    word: u64,
    row: u32,
}

/// Neighbours in the order so far that are equal up to the word at `depth` of one key.
struct Tie {
    slots: Range<usize>,
    key: usize,
    depth: usize,
}

/// The numbers of `rows` rows in the order of `keys`. Equal rows keep their order.
pub(super) fn sorted_order(keys: &[KeyColumn], rows: u32) -> Vec<u32> {
    let tie_at_key = |key: usize, slots| {
        let depth = keys.get(key)?.first_depth();
        Some(Tie { slots, key, depth })
    };
    let mut order: Vec<u32> = (0..rows).collect();
    let mut ties = Vec::from_iter(tie_at_key(0, 0..order.len()));
    let mut entries = Vec::new();
    let mut spare = Vec::new();
    // Each round sorts one tie by its next word, and notes the smaller ties that this leaves.
    while let Some(tie) = ties.pop() {
        let column = &keys[tie.key];
        let rows = &mut order[tie.slots.clone()];
        entries.clear();
        entries.extend(rows.iter().map(|&row| Entry {
            word: column.word(row as usize, tie.depth),
            row,
        }));
        sort_entries(&mut entries, &mut spare);
        for (row, entry) in rows.iter_mut().zip(&entries) {
            *row = entry.row;
        }

        let mut start = tie.slots.start;
        for equal in entries.chunk_by(|left, right| left.word == right.word) {
            let slots = start..start + equal.len();
            start = slots.end;
            if equal.len() == 1 {
                continue;
            }
            if column.is_last(equal[0].word, tie.depth) {
                ties.extend(tie_at_key(tie.key + 1, slots));
            } else {
                ties.push(Tie {
                    slots,
                    key: tie.key,
                    depth: tie.depth + 1,
                });
            }
        }
    }
    order
}

/// A stable sort by the words.
fn sort_entries(entries: &mut Vec<Entry>, spare: &mut Vec<Entry>) {
    if entries.is_sorted_by_key(|entry| entry.word) {
        return;
    }
    let mut least = u64::MAX;
    let mut greatest = 0;
    for entry in entries.iter() {
        least = least.min(entry.word);
        greatest = greatest.max(entry.word);
    }
    let digits = ((greatest - least).ilog2() + 1).div_ceil(DIGIT_BITS);
    if entries.len() < LEAST_RADIX_ENTRIES || digits > MOST_RADIX_DIGITS {
        return entries.sort_by_key(|entry| entry.word);
    }

    // A counting sort for each digit of the distance from the least word, the lowest digit first.
    spare.resize(entries.len(), Entry::default());
    for digit in 0..digits {
        let mut next_slots = [0u32; 1 << DIGIT_BITS];
        let digit_of = |entry: &Entry| {
            ((entry.word - least) >> (digit * DIGIT_BITS)) as usize % (1 << DIGIT_BITS)
        };
        for entry in entries.iter() {
            next_slots[digit_of(entry)] += 1;
        }
        let mut start = 0;
        for slot in &mut next_slots {
            start += std::mem::replace(slot, start);
        }
        for entry in entries.iter() {
            let slot = &mut next_slots[digit_of(entry)];
            spare[*slot as usize] = *entry;
            *slot += 1;
        }
        std::mem::swap(entries, spare);
    }
}
