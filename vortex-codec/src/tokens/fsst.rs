//! FSST: up to 255 symbols of 1 to 8 bytes, one-byte codes, and an escape for any other byte.

use std::collections::HashMap;

use super::grow::Candidates;
use super::matcher::Matcher;
use super::parser::{self, Parsed};
use super::prune::{Costs, Pruner};
use super::token::Token;
use super::{Choice, Rows};

const MAX_SYMBOLS: usize = 255;
const MAX_LEN: usize = 8;

/// The code that says that the next byte stands for itself.
const ESCAPE: u8 = 255;

/// A symbol is stored as 8 bytes and a length.
const COSTS: Costs = Costs {
    code: 8.0,
    token: 72.0,
    token_byte: 0.0,
};

/// A column as FSST codes, parsed greedily.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Encoded {
    /// Each symbol's bytes as a little-endian integer. They are ordered by length: 2 to 8, then 1.
    pub symbols: Vec<u64>,
    /// Each symbol's length.
    pub symbol_lengths: Vec<u8>,
    /// The codes of all rows.
    pub codes: Vec<u8>,
    /// Where each row's codes start, then where the last row's end.
    pub row_offsets: Vec<u32>,
}

/// Trains symbols on the rows `bytes[offsets[i]..offsets[i + 1]]`, and encodes them.
///
/// # Panics
///
/// If `offsets` doesn't start at 0, decreases or points past `bytes`.
pub fn encode(bytes: &[u8], offsets: &[u32]) -> Encoded {
    let rows = Rows::new(bytes, offsets);
    encode_with(choose(&Candidates::grow(rows)), rows)
}

/// Where other readers keep a symbol of 3 bytes or more. The format allows one symbol in each slot.
fn slot(symbol: u64) -> usize {
    let prefix = symbol & 0xFF_FFFF;
    ((prefix.wrapping_mul(2_971_215_073) ^ (prefix >> 15)) % 2048) as usize
}

/// Selection symbols that the format allows together.
pub(super) fn choose(candidates: &Candidates) -> Choice {
    let mut pruner = Pruner::new(candidates, |token| {
        token.len() <= MAX_LEN && !token.bytes().ends_with(&[0])
    });
    pruner.shrink(2 * MAX_SYMBOLS, COSTS);
    keep_one_per_slot(&mut pruner);
    pruner.drop_where(|pruner, id| pruner.gain(id, COSTS) <= 0.0);

    // A single byte saves an escape at each use, and competes with the longer symbols for codes.
    let single_gain = |pruner: &Pruner, id: u16| pruner.uses(id) * COSTS.code - COSTS.token;
    let singles = loop {
        let singles = (0..256)
            .map(|id| (single_gain(&pruner, id), id))
            .filter(|&(gain, _)| gain > 0.0);
        let mut ranked: Vec<_> = singles
            .chain(pruner.kept().iter().map(|&id| (pruner.gain(id, COSTS), id)))
            .collect();
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let singles: Vec<u16> = ranked
            .iter()
            .take(MAX_SYMBOLS)
            .map(|&(_, id)| id)
            .filter(|&id| id < 256)
            .collect();
        if singles.len() + pruner.kept().len() <= MAX_SYMBOLS {
            break singles;
        }
        pruner.shrink(MAX_SYMBOLS - singles.len(), COSTS);
    };

    let escape_bits: f64 = (0..256).map(|id| pruner.uses(id) * COSTS.code).sum();
    let bits = pruner.bits(COSTS) + escape_bits
        - singles
            .iter()
            .map(|&id| single_gain(&pruner, id))
            .sum::<f64>();
    let tokens = singles
        .iter()
        .chain(pruner.kept())
        .map(|&id| pruner.token(id))
        .collect();
    Choice {
        tokens,
        size: (bits / 8.0) as usize,
        matcher_bits: candidates.matcher_bits,
    }
}

fn keep_one_per_slot(pruner: &mut Pruner) {
    let slot_of = |token: Token| (token.len() >= 3).then(|| slot(token.word() as u64));
    let mut owners: HashMap<usize, (f64, u16)> = HashMap::new();
    for &id in pruner.kept() {
        let Some(slot) = slot_of(pruner.token(id)) else {
            continue;
        };
        let claim = (pruner.uses(id) * (pruner.token(id).len() - 1) as f64, id);
        let owner = owners.entry(slot).or_insert(claim);
        if claim > *owner {
            *owner = claim;
        }
    }
    pruner.drop_where(|pruner, id| {
        slot_of(pruner.token(id)).is_some_and(|slot| owners[&slot].1 != id)
    });
}

/// Encodes with the symbols that [`choose`] picked.
pub(super) fn encode_with(choice: Choice, rows: Rows) -> Encoded {
    let mut symbols = choice.tokens;
    symbols.sort_unstable_by_key(|&symbol| (symbol.len() == 1, symbol.len(), symbol));
    // A token's id is its code bytes: a symbol's code, or the escape and a byte.
    let mut ids: Vec<_> = (0..=255)
        .map(|byte| (Token::single(byte), u16::from_le_bytes([ESCAPE, byte])))
        .collect();
    for (&symbol, code) in symbols.iter().zip(0..) {
        match symbol.bytes() {
            &[byte] => ids[usize::from(byte)].1 = code,
            _ => ids.push((symbol, code)),
        }
    }
    ids.sort();
    let width = |id: u16| 1 + u32::from(id as u8 == ESCAPE);
    let append = |codes: &mut Vec<u8>, parsed: &[Parsed]| {
        let mut len = codes.len();
        codes.resize(len + 2 * parsed.len(), 0);
        let out = &mut codes[..];
        for token in parsed {
            out[len..len + 2].copy_from_slice(&token.id().to_le_bytes());
            len += width(token.id()) as usize;
        }
        codes.truncate(len);
    };
    let matcher = Matcher::from_sorted(choice.matcher_bits, ids.into_iter());
    let (codes, row_offsets) = parser::encode(&matcher, rows, append, width);
    Encoded {
        symbols: symbols.iter().map(|symbol| symbol.word() as u64).collect(),
        symbol_lengths: symbols.iter().map(|symbol| symbol.len() as u8).collect(),
        codes,
        row_offsets,
    }
}

/// Validated symbols.
#[derive(Debug, Clone)]
pub struct Table {
    /// Entries 0 to 255 are what each code decodes to, and 256 to 511 what each byte does after an escape.
    symbols: Box<[[u8; MAX_LEN]; 512]>,
    /// At most [`MAX_LEN`]. The escape and the unused codes have 0.
    lengths: Box<[u8; 512]>,
    count: usize,
}

impl Table {
    /// Returns `None` unless there are at most 255 lengths of 1 to 8, and 8 bytes of `symbols` for each.
    pub fn new(symbols: &[u8], lengths: &[u8]) -> Option<Self> {
        let count = lengths.len();
        let valid_lengths = lengths
            .iter()
            .all(|&len| (1..=MAX_LEN).contains(&len.into()));
        if count > MAX_SYMBOLS || symbols.len() != count * MAX_LEN || !valid_lengths {
            return None;
        }
        let mut table = Self {
            symbols: Box::new([[0; MAX_LEN]; 512]),
            lengths: Box::new([0; 512]),
            count,
        };
        table.symbols[..count]
            .as_flattened_mut()
            .copy_from_slice(symbols);
        table.lengths[..count].copy_from_slice(lengths);
        table.symbols[256..]
            .iter_mut()
            .zip(0u64..)
            .for_each(|(symbol, byte)| *symbol = byte.to_le_bytes());
        table.lengths[256..].fill(1);
        Some(table)
    }

    /// The bytes of a code, if it names a symbol.
    pub fn symbol(&self, code: u8) -> Option<&[u8]> {
        let code = usize::from(code);
        (code < self.count).then(|| &self.symbols[code][..self.lengths[code].into()])
    }

    /// Decodes into `out` and returns the size. Bytes of `out` past that size may be overwritten.
    ///
    /// Returns `None` if a code names no symbol, the codes end inside an escape, or `out` is too short. The size plus
    /// [`SLACK`](super::SLACK) is always enough.
    pub fn decode(&self, codes: &[u8], out: &mut [u8]) -> Option<usize> {
        const GROUP: usize = 8;
        let (mut rest, mut len) = (codes, 0);
        // `bank` is 256 after an escape, and otherwise 0. Only an escape may have no bytes.
        let (mut bank, mut valid) = (0, true);
        let mut step = |bank: &mut usize, code: u8, out: &mut [u8]| {
            let entry = (*bank + usize::from(code)) % 512;
            out.copy_from_slice(&self.symbols[entry]);
            *bank = usize::from(entry == ESCAPE.into()) * 256;
            valid &= (entry < self.count) | (entry >= ESCAPE.into());
            usize::from(self.lengths[entry])
        };
        while let Some((group, after)) = rest.split_first_chunk::<GROUP>()
            && len + GROUP * MAX_LEN <= out.len()
        {
            if bank == 0
                && group
                    .iter()
                    .fold(true, |plain, &code| plain & (code < self.count as u8))
            {
                for code in group.map(usize::from) {
                    // SAFETY: there was room for `MAX_LEN` bytes per code, and none adds more than that to `len`.
                    unsafe { out.get_unchecked_mut(len..len + MAX_LEN) }
                        .copy_from_slice(&self.symbols[code]);
                    len += usize::from(self.lengths[code]);
                }
            } else {
                for &code in group {
                    // SAFETY: as above.
                    len += step(&mut bank, code, unsafe {
                        out.get_unchecked_mut(len..len + MAX_LEN)
                    });
                }
            }
            rest = after;
        }
        for &code in rest {
            len += step(&mut bank, code, out.get_mut(len..len + MAX_LEN)?);
        }
        (valid && bank == 0).then_some(len)
    }

    /// The greedy parse of `value`, which equals a row's codes exactly if the row equals `value`.
    ///
    /// Returns `None` if codes can't be compared: two symbols are equal, or a longer symbol ends in a zero byte, which
    /// some writers match against the end of a row.
    pub fn parse(&self, mut value: &[u8]) -> Option<Vec<u8>> {
        let symbol = |code: usize| &self.symbols[code][..self.lengths[code].into()];
        let mut sorted: Vec<(&[u8], u8)> = (0..self.count)
            .map(|code| (symbol(code), code as u8))
            .collect();
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0].0 == pair[1].0)
            || sorted.iter().any(|s| matches!(s.0, [_, .., 0]))
        {
            return None;
        }
        let mut codes = Vec::new();
        while let Some(&first) = value.first() {
            let not_above = &sorted[..sorted.partition_point(|&(symbol, _)| symbol <= value)];
            let mut same_first = not_above
                .iter()
                .rev()
                .take_while(|(symbol, _)| symbol[0] == first);
            if let Some(&(symbol, code)) = same_first.find(|(symbol, _)| value.starts_with(symbol))
            {
                codes.push(code);
                value = &value[symbol.len()..];
            } else {
                codes.extend([ESCAPE, first]);
                value = &value[1..];
            }
        }
        Some(codes)
    }
}
