//! The parser's step for eight lanes at a time. It gives exactly what [`Block::advance`] and [`Matcher::longest`] do,
//! so read those first.

use std::arch::x86_64::*;

use super::block::{Block, ENDS_ROW_BIT, LANES, Lanes};
use super::matcher::{HASH_HIGH, HASH_LOW, LEN_SHIFT, Matcher, PARENT_LEVEL_SHIFT, SALT};

/// The lanes in a vector.
const WIDTH: usize = 8;

/// The state of eight searches.
#[derive(Clone, Copy)]
struct Searches {
    /// The bytes after those matched, as words. Each level needs half as many as the one before.
    ahead: [__m256i; 4],
    /// The bytes that the row has left at the start of the token,
    first_room: __m256i,
    /// and after those matched.
    room: __m256i,
    node: __m256i,
}

/// Takes tokens in every live lane until one of them is finished.
///
/// # Safety
///
/// `lanes` must have been made for `block`.
#[target_feature(enable = "avx2")]
pub(super) unsafe fn advance(matcher: &Matcher, block: &mut Block, lanes: &mut Lanes) {
    let zero = _mm256_setzero_si256();
    let unstarted = Searches {
        ahead: [zero; 4],
        first_room: zero,
        room: zero,
        node: zero,
    };
    let mut searches = [unstarted; LANES / WIDTH];
    let searches = &mut searches[..lanes.live.div_ceil(WIDTH)];
    let (positions, _) = lanes.position.as_chunks_mut::<WIDTH>();
    let (stops, _) = lanes.stop.as_chunks::<WIDTH>();
    let (outs, _) = lanes.out.as_chunks_mut::<WIDTH>();

    let mut finished = zero;
    while _mm256_testz_si256(finished, finished) != 0 {
        // Each level is done for all lanes before the next, which hides the wait for memory.
        for (search, position) in searches.iter_mut().zip(&*positions) {
            // SAFETY: positions lie in the block, or at its end.
            *search = unsafe { start(block, position) };
        }
        for search in searches.iter_mut() {
            extend::<0>(matcher, search);
        }
        for search in searches.iter_mut() {
            extend::<1>(matcher, search);
        }
        for search in searches.iter_mut() {
            extend::<2>(matcher, search);
        }
        for search in searches.iter_mut() {
            extend::<3>(matcher, search);
        }

        for (group, search) in searches.iter().enumerate() {
            // Each lane stores the token that its search found.
            let matches = matcher.matches.as_ptr().cast();
            // SAFETY: a node is a byte, or a level and a slot, and `matches` has four levels.
            let found = unsafe { _mm256_i32gather_epi32::<4>(matches, search.node) };
            let len = _mm256_srli_epi32::<{ LEN_SHIFT as i32 }>(found);
            let ends_row = _mm256_cmpeq_epi32(len, search.first_room);
            let ends_row = _mm256_slli_epi32::<{ ENDS_ROW_BIT as i32 }>(ends_row);
            let tokens: [u32; WIDTH] = bytemuck::cast(_mm256_or_si256(found, ends_row));
            for (&out, token) in outs[group].iter().zip(tokens) {
                // SAFETY: see `Lanes::out`.
                unsafe { block.parsed.get_unchecked_mut(out as usize).0 = token };
            }

            // Then it moves on. The last vector may have idle lanes, which stay where they are.
            let position: __m256i = bytemuck::cast(positions[group]);
            let stop: __m256i = bytemuck::cast(stops[group]);
            let out: __m256i = bytemuck::cast(outs[group]);
            let is_idle = _mm256_cmpeq_epi32(position, stop);
            let unless_idle = |value| _mm256_andnot_si256(is_idle, value);
            let position = _mm256_add_epi32(position, unless_idle(len));
            finished = _mm256_or_si256(finished, unless_idle(_mm256_cmpeq_epi32(position, stop)));
            positions[group] = bytemuck::cast(position);
            outs[group] = bytemuck::cast(_mm256_add_epi32(out, unless_idle(splat(1))));
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn splat(value: u32) -> __m256i {
    _mm256_set1_epi32(value as i32)
}

/// Matches the first byte at each position.
///
/// # Safety
///
/// No position may be past the end of the block.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn start(block: &Block, positions: &[u32; WIDTH]) -> Searches {
    // The 16 bytes at each position. A vector has those of lane `i` and of lane `i + 4`.
    // SAFETY: `text` is padded for 16 bytes at the end of the block.
    let windows = unsafe {
        let window = |lane: usize| block.text.as_ptr().add(positions[lane] as usize).cast();
        let pair = |lane: usize| _mm256_loadu2_m128i(window(lane + 4), window(lane));
        [pair(0), pair(1), pair(2), pair(3)]
    };
    // The positions are at hand one by one, and so single loads beat a gather.
    let rooms = block.room().as_ptr();
    // SAFETY: `room` is padded for 4 bytes at the end of the block.
    let room_at = |at: u32| unsafe { rooms.add(at as usize).cast::<u32>().read_unaligned() };
    let room = bytemuck::cast(positions.map(room_at));
    let room = _mm256_and_si256(room, splat(0xFF));

    let [word0, word1, word2, word3] = transpose(windows);
    let skip_byte =
        |low, high| _mm256_or_si256(_mm256_srli_epi32::<8>(low), _mm256_slli_epi32::<24>(high));
    Searches {
        ahead: [
            skip_byte(word0, word1),
            skip_byte(word1, word2),
            skip_byte(word2, word3),
            _mm256_srli_epi32::<8>(word3),
        ],
        first_room: room,
        room: _mm256_sub_epi32(room, splat(1)),
        node: _mm256_and_si256(word0, splat(0xFF)),
    }
}

/// Transposes the 4 by 4 words in each half of the vectors, so that vector `i` has word `i` of every window.
#[inline]
#[target_feature(enable = "avx2")]
fn transpose([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    let low_ab = _mm256_unpacklo_epi32(a, b);
    let low_cd = _mm256_unpacklo_epi32(c, d);
    let high_ab = _mm256_unpackhi_epi32(a, b);
    let high_cd = _mm256_unpackhi_epi32(c, d);
    [
        _mm256_unpacklo_epi64(low_ab, low_cd),
        _mm256_unpackhi_epi64(low_ab, low_cd),
        _mm256_unpacklo_epi64(high_ab, high_cd),
        _mm256_unpackhi_epi64(high_ab, high_cd),
    ]
}

/// Moves each search on by the level's stride, if a node has those bytes and the row is long enough.
#[inline]
#[target_feature(enable = "avx2")]
fn extend<const LEVEL: u32>(matcher: &Matcher, search: &mut Searches) {
    let stride = 8 >> LEVEL;
    let bits = matcher.bits;
    let zero = _mm256_setzero_si256();
    let [word0, word1, word2, word3] = search.ahead;

    // The two words of the key, as in `Matcher::key`.
    let parent_level = _mm256_srlv_epi32(search.node, splat(bits));
    let parent_level = _mm256_slli_epi32::<{ PARENT_LEVEL_SHIFT as i32 }>(parent_level);
    let unsalted = match LEVEL {
        0 | 1 => word0,
        2 => _mm256_or_si256(_mm256_and_si256(word0, splat(0xFFFF)), parent_level),
        _ => _mm256_or_si256(_mm256_and_si256(word0, splat(0xFF)), parent_level),
    };
    let low = _mm256_xor_si256(unsalted, splat(SALT));
    let high = if LEVEL == 0 { word1 } else { zero };

    // Its slot, as in `Matcher::slot`.
    let hash = _mm256_add_epi32(
        _mm256_mullo_epi32(low, splat(HASH_LOW)),
        _mm256_mullo_epi32(high, splat(HASH_HIGH)),
    );
    let slot = _mm256_add_epi32(_mm256_srlv_epi32(hash, splat(32 - bits)), search.node);
    let slot = _mm256_and_si256(slot, splat((1 << bits) - 1));

    // SAFETY: the slot is masked to the size of a level.
    let is_equal = unsafe {
        if LEVEL == 0 {
            // A gather costs by the element, so both words of a key are fetched as one. The shuffles work within each
            // half of a vector, and the slots are ordered to make up for that.
            let keys = matcher.long_keys.as_ptr().cast();
            let slots = _mm256_permute4x64_epi64::<0b11_01_10_00>(slot);
            let first = _mm256_i32gather_epi64::<8>(keys, _mm256_castsi256_si128(slots));
            let second = _mm256_i32gather_epi64::<8>(keys, _mm256_extracti128_si256::<1>(slots));
            let first = _mm256_castsi256_ps(first);
            let second = _mm256_castsi256_ps(second);
            let lows = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(first, second));
            let highs = _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(first, second));
            _mm256_and_si256(
                _mm256_cmpeq_epi32(lows, low),
                _mm256_cmpeq_epi32(highs, high),
            )
        } else {
            let keys = matcher.keys[LEVEL as usize - 1].as_ptr().cast();
            _mm256_cmpeq_epi32(_mm256_i32gather_epi32::<4>(keys, slot), low)
        }
    };
    // A key of zero would equal an empty slot. The keys of the last two levels keep some of the salt, so never are.
    let is_empty = if LEVEL < 2 {
        _mm256_cmpeq_epi32(_mm256_or_si256(low, high), zero)
    } else {
        zero
    };
    let fits = _mm256_cmpgt_epi32(search.room, splat(stride - 1));
    let found = _mm256_and_si256(is_equal, _mm256_andnot_si256(is_empty, fits));

    let if_found = |new, old| _mm256_blendv_epi8(old, new, found);
    search.node = if_found(_mm256_or_si256(slot, splat(LEVEL << bits)), search.node);
    search.room = _mm256_sub_epi32(search.room, _mm256_and_si256(found, splat(stride)));
    match LEVEL {
        0 => {
            search.ahead[0] = if_found(word2, word0);
            search.ahead[1] = if_found(word3, word1);
        }
        1 => search.ahead[0] = if_found(word1, word0),
        2 => search.ahead[0] = if_found(_mm256_srli_epi32::<16>(word0), word0),
        _ => {}
    }
}
