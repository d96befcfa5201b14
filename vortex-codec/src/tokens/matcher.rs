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

/// A token's id in the low 16 bits, and its length above them.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Match(pub u32);

impl Match {
    fn new(id: u16, token: Token) -> Self {
        Self(u32::from(id) | (token.len() as u32) << 16)
    }

    pub fn len(self) -> usize {
        (self.0 >> 16) as usize
    }
}

/// A set of tokens, each with an id, that always holds the 256 single bytes.
///
/// There are four levels of `1 << bits` slots, for the strides 8, 4, 2 and 1. A node is `level << bits | slot`. The
/// first 256 slots of level 0 are set aside for the single bytes.
pub(super) struct Matcher {
    pub bits: u32,
    /// The keys of level 0.
    pub long_keys: Vec<[u32; 2]>,
    /// The keys of levels 1 to 3.
    pub keys: [Vec<u32>; 3],
    /// For each node, the longest token that it starts with. The length is 0 if the slot is free.
    pub matches: Vec<Match>,
}

impl Matcher {
    /// The single bytes, with their values as ids, in levels of `1 << bits` slots.
    pub fn new(bits: u32) -> Self {
        assert!((9..=20).contains(&bits));
        let mut matches = vec![Match::default(); 4 << bits];
        for byte in 0..=255 {
            matches[usize::from(byte)] = Match::new(byte.into(), Token::single(byte));
        }
        Self {
            bits,
            long_keys: vec![[0; 2]; 1 << bits],
            keys: from_fn(|_| vec![0; 1 << bits]),
            matches,
        }
    }

    /// An exact matcher of tokens in ascending order, with their ids. They must include every single byte, and a
    /// matcher of the same `bits` must have accepted them all, so that they land in the same slots here.
    pub fn from_sorted(bits: u32, tokens: impl Iterator<Item = (Token, u16)>) -> Self {
        let mut matcher = Self::new(bits);
        let mut prefixes: Vec<(Token, u16)> = Vec::new();
        for (token, id) in tokens {
            while prefixes
                .pop_if(|(prefix, _)| !token.starts_with(*prefix))
                .is_some()
            {}
            if let &[byte] = token.bytes() {
                matcher.matches[usize::from(byte)] = Match::new(id, token);
            } else {
                assert!(
                    matcher.insert(token, id, prefixes.iter().rev().copied()),
                    "a trained token lost its slot"
                );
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
        let mut path = [(0, [0; 2], 0); 4];
        let (mut steps, mut node, mut reached) = (0, u32::from(token.bytes()[0]), 1);
        while reached < token.len() {
            let level = 3 - (token.len() - reached).ilog2();
            let ahead = (token.word() >> (8 * reached)) as u64;
            let key = self.key(level, node, [ahead as u32, (ahead >> 32) as u32]);
            node = level << self.bits | self.slot(node, key);
            reached += 8 >> level;
            if key == [0; 2]
                || (self.matches[node as usize].len() != 0 && self.stored_key(node) != key)
            {
                return false;
            }
            path[steps] = (node, key, reached);
            steps += 1;
        }
        if self.matches[node as usize].len() == token.len() {
            return false;
        }
        self.matches[node as usize] = Match::new(id, token);
        let mut longest = (token, id);
        for &(node, key, len) in path[..steps].iter().rev() {
            self.store_key(node, key);
            if self.matches[node as usize].len() == 0 {
                while longest.0.len() > len {
                    longest = prefixes.next().expect("the last prefix is a single byte");
                }
                self.matches[node as usize] = Match::new(longest.1, longest.0);
            }
        }
        true
    }

    /// The key for the bytes `ahead` of `parent`. A slot implies only the parent's slot, so where the parent may be in
    /// several levels, the key has its level too.
    #[inline(always)]
    fn key(&self, level: u32, parent: u32, ahead: [u32; 2]) -> [u32; 2] {
        let parent_level = parent >> self.bits << 16;
        match level {
            0 => [ahead[0] ^ SALT, ahead[1]],
            1 => [ahead[0] ^ SALT, 0],
            2 => [(ahead[0] & 0xFFFF | parent_level) ^ SALT, 0],
            _ => [(ahead[0] & 0xFF | parent_level) ^ SALT, 0],
        }
    }

    #[inline(always)]
    fn slot(&self, parent: u32, key: [u32; 2]) -> u32 {
        let hash = key[0]
            .wrapping_mul(HASH_LOW)
            .wrapping_add(key[1].wrapping_mul(HASH_HIGH));
        ((hash >> (32 - self.bits)) + parent) & ((1 << self.bits) - 1)
    }

    fn stored_key(&self, node: u32) -> [u32; 2] {
        let slot = node as usize & ((1 << self.bits) - 1);
        match node as usize >> self.bits {
            0 => self.long_keys[slot],
            level => [self.keys[level - 1][slot], 0],
        }
    }

    fn store_key(&mut self, node: u32, key: [u32; 2]) {
        let slot = node as usize & ((1 << self.bits) - 1);
        match node as usize >> self.bits {
            0 => self.long_keys[slot] = key,
            level => self.keys[level - 1][slot] = key[0],
        }
    }

    /// The longest token that starts `window`, which is little-endian, and has at most `room` bytes.
    #[inline(always)]
    pub fn longest(&self, window: u128, room: u32) -> Match {
        let (mut node, mut ahead, mut len) = (window as u32 & 0xFF, (window >> 8) as u64, 1);
        for level in 0..4 {
            let stride = 8 >> level;
            let key = self.key(level, node, [ahead as u32, (ahead >> 32) as u32]);
            let slot = self.slot(node, key);
            let (stored, further) = match level {
                0 => (self.long_keys[slot as usize], (window >> 72) as u64),
                _ => (
                    [self.keys[level as usize - 1][slot as usize], 0],
                    ahead >> (8 * stride),
                ),
            };
            let found = (stored == key) & (key != [0; 2]) & (len + stride <= room);
            node = select_unpredictable(found, level << self.bits | slot, node);
            ahead = select_unpredictable(found, further, ahead);
            len += stride * u32::from(found);
        }
        self.matches[node as usize]
    }
}
