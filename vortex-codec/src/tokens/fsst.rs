//! FSST: up to 255 symbols of 1 to 8 bytes, one-byte codes, and an escape for any other byte.

use std::collections::HashMap;

use super::block::Parsed;
use super::grow::Candidates;
use super::matcher::Matcher;
use super::parser;
use super::prune::{Choice, Costs, Pruner};
use super::rows::ByteRows;
use super::token::{SINGLES, Token};

const MAX_SYMBOLS: usize = 255;
const MAX_LEN: usize = 8;

/// The code that says that the next byte stands for itself.
const ESCAPE: u8 = 255;

/// The entries of a [`SymbolTable`], and the first of those that are for a byte after an escape.
const ENTRIES: usize = 512;
const ESCAPED: usize = 256;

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
    let rows = ByteRows::new(bytes, offsets);
    encode_with(choose(&Candidates::grow(rows)), rows)
}

/// Picks symbols that the format allows together.
pub(super) fn choose(candidates: &Candidates) -> Choice {
    // Other readers would match a zero byte at the end of a symbol against the end of a row.
    let is_allowed = |token: Token| token.len() <= MAX_LEN && !token.bytes().ends_with(&[0]);
    let mut pruner = Pruner::new(candidates, is_allowed);
    // Twice as many as fit, because some will lose their slots.
    pruner.shrink(2 * MAX_SYMBOLS, COSTS);
    keep_one_per_slot(&mut pruner);
    pruner.drop_where(|pruner, id| pruner.gain(id, COSTS) <= 0.0);

    // Making room for single bytes drops longer symbols, whose uses make more single bytes worth a code.
    let mut singles = best_singles(&pruner);
    while singles.len() + pruner.kept().len() > MAX_SYMBOLS {
        pruner.shrink(MAX_SYMBOLS - singles.len(), COSTS);
        singles = best_singles(&pruner);
    }

    let escape_bits: f64 = (0..SINGLES).map(|id| pruner.uses(id) * COSTS.code).sum();
    let saved_bits: f64 = singles.iter().map(|&id| single_gain(&pruner, id)).sum();
    let bits = pruner.bits(COSTS) + escape_bits - saved_bits;
    pruner.choice(singles.iter().chain(pruner.kept()).copied(), bits)
}

/// The bits that a symbol for a single byte saves: an escape at each use.
fn single_gain(pruner: &Pruner, id: u16) -> f64 {
    pruner.uses(id) * COSTS.code - COSTS.token
}

/// The single bytes that win a code in competition with the longer symbols.
fn best_singles(pruner: &Pruner) -> Vec<u16> {
    let mut ranked = Vec::with_capacity(usize::from(SINGLES) + pruner.kept().len());
    for id in 0..SINGLES {
        let gain = single_gain(pruner, id);
        if gain > 0.0 {
            ranked.push((gain, id));
        }
    }
    for &id in pruner.kept() {
        ranked.push((pruner.gain(id, COSTS), id));
    }
    ranked.sort_unstable_by(|(gain, id), (other_gain, other_id)| {
        other_gain.total_cmp(gain).then(id.cmp(other_id))
    });
    let winners = ranked.iter().take(MAX_SYMBOLS).map(|&(_, id)| id);
    winners.filter(|&id| id < SINGLES).collect()
}

/// Where other readers keep a symbol of 3 bytes or more. The format fixes this hash.
fn slot_of(symbol: Token) -> Option<usize> {
    if symbol.len() < 3 {
        return None;
    }
    let prefix = symbol.word() as u64 & 0xFF_FFFF;
    Some(((prefix.wrapping_mul(2_971_215_073) ^ (prefix >> 15)) % 2048) as usize)
}

/// The format allows one symbol in each slot. It goes to the one that saves the most bytes.
fn keep_one_per_slot(pruner: &mut Pruner) {
    #[derive(Clone, Copy, PartialEq, PartialOrd)]
    struct Claim {
        saved_bytes: f64,
        id: u16,
    }

    let mut owners: HashMap<usize, Claim> = HashMap::new();
    for &id in pruner.kept() {
        let symbol = pruner.token(id);
        let Some(slot) = slot_of(symbol) else {
            continue;
        };
        let saved_bytes = pruner.uses(id) * (symbol.len() - 1) as f64;
        let claim = Claim { saved_bytes, id };
        let owner = owners.entry(slot).or_insert(claim);
        if claim > *owner {
            *owner = claim;
        }
    }
    pruner.drop_where(|pruner, id| {
        slot_of(pruner.token(id)).is_some_and(|slot| owners[&slot].id != id)
    });
}

/// Encodes with the symbols that [`choose`] picked.
pub(super) fn encode_with(choice: Choice, rows: ByteRows) -> Encoded {
    let mut symbols = choice.tokens;
    symbols.sort_unstable_by_key(|&symbol| (symbol.len() == 1, symbol.len(), symbol));

    // Here a token's id is its code bytes: a symbol's code, or the escape and a byte.
    let escaped = |byte: u8| (Token::single(byte), u16::from_le_bytes([ESCAPE, byte]));
    let mut ids: Vec<_> = (0..=u8::MAX).map(escaped).collect();
    for (&symbol, code) in symbols.iter().zip(0..) {
        match symbol.bytes() {
            &[byte] => ids[usize::from(byte)] = (symbol, code),
            _ => ids.push((symbol, code)),
        }
    }
    ids.sort();

    let matcher = Matcher::from_sorted(choice.matcher_bits, ids.into_iter());
    let (codes, row_offsets) = parser::encode(&matcher, rows, append_codes, code_count);
    Encoded {
        symbols: symbols.iter().map(|symbol| symbol.word() as u64).collect(),
        symbol_lengths: symbols.iter().map(|symbol| symbol.len() as u8).collect(),
        codes,
        row_offsets,
    }
}

/// How many bytes of a token's id are codes.
#[inline(always)]
fn code_count(id: u16) -> u32 {
    1 + u32::from(id as u8 == ESCAPE)
}

#[inline(always)]
fn append_codes(codes: &mut Vec<u8>, tokens: &[Parsed]) {
    let mut len = codes.len();
    codes.resize(len + 2 * tokens.len(), 0);
    let out = &mut codes[..];
    // Both bytes are always written, and the next token overwrites one that is no code.
    for token in tokens {
        out[len..len + 2].copy_from_slice(&token.id().to_le_bytes());
        len += code_count(token.id()) as usize;
    }
    codes.truncate(len);
}

/// Validated symbols.
///
/// ```
/// use vortex_codec::tokens::fsst::SymbolTable;
///
/// let table = SymbolTable::new(b"he\0\0\0\0\0\0llo\0\0\0\0\0", &[2, 3]).unwrap();
/// let codes = table.parse(b"hello!").unwrap();
/// assert_eq!(codes, [0, 1, 255, b'!']);
///
/// let mut out = [0; 32];
/// let len = table.decode(&codes, &mut out).unwrap();
/// assert_eq!(&out[..len], b"hello!");
/// ```
#[derive(Debug, Clone)]
pub struct SymbolTable {
    /// What each code decodes to, and from [`ESCAPED`] on, what each byte does after an escape.
    symbols: Box<[[u8; MAX_LEN]; ENTRIES]>,
    /// At most [`MAX_LEN`]. The escape and the unused codes have 0.
    lengths: Box<[u8; ENTRIES]>,
    count: usize,
}

/// What decoding carries from one code to the next.
struct Progress {
    /// [`ESCAPED`] after an escape, and otherwise 0.
    bank: usize,
    /// Whether every code so far has named something.
    is_valid: bool,
}

impl SymbolTable {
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
            symbols: Box::new([[0; MAX_LEN]; ENTRIES]),
            lengths: Box::new([0; ENTRIES]),
            count,
        };
        table.symbols[..count]
            .as_flattened_mut()
            .copy_from_slice(symbols);
        table.lengths[..count].copy_from_slice(lengths);
        for (symbol, byte) in table.symbols[ESCAPED..].iter_mut().zip(0u64..) {
            *symbol = byte.to_le_bytes();
        }
        table.lengths[ESCAPED..].fill(1);
        Some(table)
    }

    /// The bytes of a code, if it names a symbol.
    pub fn symbol(&self, code: u8) -> Option<&[u8]> {
        (usize::from(code) < self.count).then(|| self.bytes(code))
    }

    fn bytes(&self, code: u8) -> &[u8] {
        let code = usize::from(code);
        &self.symbols[code][..self.lengths[code].into()]
    }

    /// Decodes into `out` and returns the size. Bytes of `out` past that size may be overwritten.
    ///
    /// Returns `None` if a code names no symbol, the codes end inside an escape, or `out` is too short. The size plus
    /// [`SLACK`](super::SLACK) is always enough.
    pub fn decode(&self, codes: &[u8], out: &mut [u8]) -> Option<usize> {
        /// The codes that share one check for room.
        const GROUP: usize = 8;

        // Every code writes `MAX_LEN` bytes, and the next one overwrites those past its symbol.
        let mut rest = codes;
        let mut len = 0;
        let mut progress = Progress {
            bank: 0,
            is_valid: true,
        };
        while let Some((group, after)) = rest.split_first_chunk::<GROUP>()
            && len + GROUP * MAX_LEN <= out.len()
        {
            // Most groups have no escape, and then no code waits for the one before.
            if progress.bank == 0 && self.are_all_symbols(group) {
                for code in group.map(usize::from) {
                    // SAFETY: there was room for `MAX_LEN` bytes per code, and none adds more than that to `len`.
                    let room = unsafe { out.get_unchecked_mut(len..len + MAX_LEN) };
                    room.copy_from_slice(&self.symbols[code]);
                    len += usize::from(self.lengths[code]);
                }
            } else {
                for &code in group {
                    // SAFETY: as above.
                    let room = unsafe { out.get_unchecked_mut(len..len + MAX_LEN) };
                    len += self.decode_one(code, &mut progress, room);
                }
            }
            rest = after;
        }
        for &code in rest {
            len += self.decode_one(code, &mut progress, out.get_mut(len..len + MAX_LEN)?);
        }
        (progress.is_valid && progress.bank == 0).then_some(len)
    }

    /// Unlike `all`, this has no early exit, and so it is one vector comparison.
    #[inline(always)]
    fn are_all_symbols(&self, codes: &[u8]) -> bool {
        let count = self.count as u8;
        codes.iter().fold(true, |all, &code| all & (code < count))
    }

    /// Decodes any code into the [`MAX_LEN`] bytes of `room`, without a branch, and returns how many of them count.
    #[inline(always)]
    fn decode_one(&self, code: u8, progress: &mut Progress, room: &mut [u8]) -> usize {
        // `%` only spares a bounds check.
        let entry = (progress.bank + usize::from(code)) % ENTRIES;
        room.copy_from_slice(&self.symbols[entry]);
        progress.bank = usize::from(entry == ESCAPE.into()) * ESCAPED;
        progress.is_valid &= (entry < self.count) | (entry >= ESCAPE.into());
        usize::from(self.lengths[entry])
    }

    /// The greedy parse of `value`, which equals a row's codes exactly if the row equals `value`.
    ///
    /// Returns `None` if codes can't be compared: two symbols are equal, or a longer symbol ends in a zero byte, which
    /// some writers match against the end of a row.
    pub fn parse(&self, mut value: &[u8]) -> Option<Vec<u8>> {
        let mut sorted: Vec<(&[u8], u8)> = (0..self.count as u8)
            .map(|code| (self.bytes(code), code))
            .collect();
        sorted.sort_unstable();
        let has_equal = sorted.windows(2).any(|pair| pair[0].0 == pair[1].0);
        let has_final_zero = sorted.iter().any(|(bytes, _)| matches!(bytes, [_, .., 0]));
        if has_equal || has_final_zero {
            return None;
        }

        let mut codes = Vec::new();
        while let Some(&first) = value.first() {
            // The symbols that start the value sort no higher than it, and the longest comes last.
            let not_above = &sorted[..sorted.partition_point(|&(symbol, _)| symbol <= value)];
            let longest = not_above
                .iter()
                .rev()
                .take_while(|(symbol, _)| symbol[0] == first)
                .find(|(symbol, _)| value.starts_with(symbol));
            if let Some(&(symbol, code)) = longest {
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
