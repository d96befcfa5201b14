//! Finds the longest token at a position, without a branch.
//!
//! The first byte always matches, so a match has 0 to 15 further bytes. A binary search finds how many: try to extend
//! by 8 bytes, then by 4, 2 and 1. Each try is one probe of a hash table, keyed by the node reached so far and the next
//! bytes. A token leaves a node at each step of its own search, and each node knows the longest token that it starts
//! with, so the search never backs up.
//!
//! A key has one slot, `hash(bytes) + parent`. The slot stores the bytes, which with the slot imply the parent, so a
//! probe is exact. A token whose slot is taken is refused, and training finds others in its place.

use std::array::from_fn;
use std::hint::select_unpredictable;

use super::token::Token;

/// Keys are stored xored with this, so that an empty slot stands for bytes that are rarer than zeros.
pub(super) const SALT: u32 = 0xF9C1_FAC0;

/// Multipliers that hash the two words of a key.
pub(super) const HASH_LOW: u32 = 0x9E37_79B1;
pub(super) const HASH_HIGH: u32 = 0x85EB_CA6B;

/// Where a [`Match`] has its length, and where a short key has the level of its parent.
pub(super) const LEN_SHIFT: u32 = 16;
pub(super) const PARENT_LEVEL_SHIFT: u32 = 16;

/// One for each of the strides 8, 4, 2 and 1.
const LEVELS: u32 = 4;

/// The bytes that extend a node, salted. Only level 0 uses the second word.
type Key = [u32; 2];

/// What a free slot holds, and so no node may have.
const EMPTY: Key = [0; 2];

/// A token's id in the low 16 bits, and its length above them.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Match(pub u32);

impl Match {
    fn new(id: u16, token: Token) -> Self {
        Self(u32::from(id) | (token.len() as u32) << LEN_SHIFT)
    }

    pub fn len(self) -> usize {
        (self.0 >> LEN_SHIFT) as usize
    }
}

/// A node that the search for a token passes.
#[derive(Clone, Copy, Default)]
struct Waypoint {
    node: u32,
    key: Key,
    /// The bytes that are matched there.
    len: usize,
}

/// A set of tokens, each with an id, that always holds the 256 single bytes.
///
/// There are four levels of `1 << bits` slots, for the strides 8, 4, 2 and 1. A node is `level << bits | slot`. The
/// first 256 slots of level 0 are set aside for the single bytes.
pub(super) struct Matcher {
    pub bits: u32,
    /// The keys of level 0.
    pub long_keys: Vec<Key>,
    /// The keys of levels 1 to 3.
    pub keys: [Vec<u32>; 3],
    /// For each node, the longest token that it starts with. The length is 0 if the slot is free.
    pub matches: Vec<Match>,
}

impl Matcher {
    /// The single bytes, with their values as ids, in levels of `1 << bits` slots.
    pub fn new(bits: u32) -> Self {
        // A level must have room beside the single bytes, and a node must fit the signed index of a vector load.
        assert!((9..=20).contains(&bits));
        let mut matches = vec![Match::default(); (LEVELS as usize) << bits];
        for byte in 0..=255 {
            matches[usize::from(byte)] = Match::new(byte.into(), Token::single(byte));
        }
        Self {
            bits,
            long_keys: vec![EMPTY; 1 << bits],
            keys: from_fn(|_| vec![0; 1 << bits]),
            matches,
        }
    }

    /// An exact matcher of tokens in ascending order, with their ids. They must include every single byte, and a
    /// matcher of the same `bits` must have accepted them all, so that they land in the same slots here.
    pub fn from_sorted(bits: u32, tokens: impl Iterator<Item = (Token, u16)>) -> Self {
        let mut matcher = Self::new(bits);
        // In ascending order, the tokens that start a token come before it, and form a stack.
        let mut prefixes: Vec<(Token, u16)> = Vec::new();
        for (token, id) in tokens {
            while let Some(&(prefix, _)) = prefixes.last()
                && !token.starts_with(prefix)
            {
                prefixes.pop();
            }
            if let &[byte] = token.bytes() {
                matcher.matches[usize::from(byte)] = Match::new(id, token);
            } else {
                let is_inserted = matcher.insert(token, id, prefixes.iter().rev().copied());
                assert!(is_inserted, "a trained token lost its slot");
            }
            prefixes.push((token, id));
        }
        matcher
    }

    /// Adds a token, or returns false if it is there already or a slot that it needs is taken.
    ///
    /// `prefixes` are tokens that it starts with, from the longest down to a single byte. Matches stay the longest only
    /// if none is left out, and no earlier token starts with the new one. Otherwise they are merely valid, which is
    /// enough for training.
    pub fn insert(
        &mut self,
        token: Token,
        id: u16,
        mut prefixes: impl Iterator<Item = (Token, u16)>,
    ) -> bool {
        // Follows the token's own search. Nothing changes until every slot on the way is known to be usable.
        let mut path = [Waypoint::default(); LEVELS as usize];
        let mut steps = 0;
        let mut node = u32::from(token.bytes()[0]);
        let mut len = 1;
        while len < token.len() {
            // The level with the longest stride that fits.
            let level = LEVELS - 1 - (token.len() - len).ilog2();
            let key = self.key(level, node, (token.word() >> (8 * len)) as u64);
            node = level << self.bits | self.slot(node, key);
            len += 8 >> level;
            if key == EMPTY || (!self.is_free(node) && self.stored_key(node) != key) {
                return false;
            }
            path[steps] = Waypoint { node, key, len };
            steps += 1;
        }
        if self.matches[node as usize].len() == token.len() {
            return false;
        }

        // The last node is the token. Each new one before it gets the longest prefix that it covers.
        self.matches[node as usize] = Match::new(id, token);
        let mut longest = (token, id);
        for &Waypoint { node, key, len } in path[..steps].iter().rev() {
            self.store_key(node, key);
            if self.is_free(node) {
                while longest.0.len() > len {
                    longest = prefixes.next().expect("the last prefix is a single byte");
                }
                let (prefix, prefix_id) = longest;
                self.matches[node as usize] = Match::new(prefix_id, prefix);
            }
        }
        true
    }

    #[inline(always)]
    fn is_free(&self, node: u32) -> bool {
        self.matches[node as usize].len() == 0
    }

    /// The key for the bytes `ahead` of `parent`. A slot implies only the parent's slot, so where the parent may be in
    /// several levels, the key has its level too.
    #[inline(always)]
    fn key(&self, level: u32, parent: u32, ahead: u64) -> Key {
        let parent_level = parent >> self.bits << PARENT_LEVEL_SHIFT;
        let low = ahead as u32;
        match level {
            0 => [low ^ SALT, (ahead >> 32) as u32],
            1 => [low ^ SALT, 0],
            2 => [(low & 0xFFFF | parent_level) ^ SALT, 0],
            _ => [(low & 0xFF | parent_level) ^ SALT, 0],
        }
    }

    #[inline(always)]
    fn slot(&self, parent: u32, [low, high]: Key) -> u32 {
        let hash = low
            .wrapping_mul(HASH_LOW)
            .wrapping_add(high.wrapping_mul(HASH_HIGH));
        ((hash >> (32 - self.bits)) + parent) & ((1 << self.bits) - 1)
    }

    fn stored_key(&self, node: u32) -> Key {
        let slot = node as usize & ((1 << self.bits) - 1);
        match node as usize >> self.bits {
            0 => self.long_keys[slot],
            level => [self.keys[level - 1][slot], 0],
        }
    }

    fn store_key(&mut self, node: u32, key: Key) {
        let slot = node as usize & ((1 << self.bits) - 1);
        match node as usize >> self.bits {
            0 => self.long_keys[slot] = key,
            level => self.keys[level - 1][slot] = key[0],
        }
    }

    /// The longest token that starts `window`, which is little-endian, and has at most `room` bytes.
    #[inline(always)]
    pub fn longest(&self, window: u128, room: u32) -> Match {
        let mut node = window as u32 & 0xFF;
        let mut ahead = (window >> 8) as u64;
        let mut len = 1;
        for level in 0..LEVELS {
            let stride = 8 >> level;
            let key = self.key(level, node, ahead);
            let slot = self.slot(node, key);
            let stored = match level {
                0 => self.long_keys[slot as usize],
                _ => [self.keys[level as usize - 1][slot as usize], 0],
            };
            // The first stride uses up all eight bytes of `ahead`.
            let further = match level {
                0 => (window >> (8 + 64)) as u64,
                _ => ahead >> (8 * stride),
            };
            let found = (stored == key) & (key != EMPTY) & (len + stride <= room);
            node = select_unpredictable(found, level << self.bits | slot, node);
            ahead = select_unpredictable(found, further, ahead);
            len += stride * u32::from(found);
        }
        self.matches[node as usize]
    }
}
