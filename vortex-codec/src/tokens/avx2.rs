//! The parser's step for eight lanes at a time. It gives exactly what [`Matcher::longest`] does.

use std::arch::x86_64::*;

use super::matcher::{HASH_HIGH, HASH_LOW, Matcher, SALT};
use super::parser::{Block, LANES, Lanes};

const WIDTH: usize = 8;

/// The state of eight searches.
#[derive(Clone, Copy)]
struct Searches {
    /// The bytes after those matched, as words. Each level needs half as many as the one before.
    ahead: [__m256i; 4],
    /// The bytes that the row has left: at the start of the token, and after those matched.
    first_room: __m256i,
    room: __m256i,
    node: __m256i,
}

/// Takes tokens in every live lane until one of them is finished.
///
/// # Safety
///
/// `lanes` must have been made for `block`, which must be under 2 GiB.
#[target_feature(enable = "avx2")]
pub(super) unsafe fn advance(matcher: &Matcher, block: &mut Block, lanes: &mut Lanes) {
    let zero = _mm256_setzero_si256();
    let mut searches = [Searches {
        ahead: [zero; 4],
        first_room: zero,
        room: zero,
        node: zero,
    }; LANES / WIDTH];
    let searches = &mut searches[..lanes.live.div_ceil(WIDTH)];
    let positions = lanes.position.as_chunks_mut::<WIDTH>().0;
    let (stops, outs) = (
        lanes.stop.as_chunks::<WIDTH>().0,
        lanes.out.as_chunks_mut::<WIDTH>().0,
    );
    let mut finished = zero;
    while _mm256_testz_si256(finished, finished) != 0 {
        // Each level is done for all lanes before the next, which hides the wait for memory.
        for (search, position) in searches.iter_mut().zip(&*positions) {
            // SAFETY: positions lie in the block, or at its end.
            *search = unsafe { start(block, position) };
        }
        searches
            .iter_mut()
            .for_each(|search| extend::<0>(matcher, search));
        searches
            .iter_mut()
            .for_each(|search| extend::<1>(matcher, search));
        searches
            .iter_mut()
            .for_each(|search| extend::<2>(matcher, search));
        searches
            .iter_mut()
            .for_each(|search| extend::<3>(matcher, search));

        for (group, search) in searches.iter().enumerate() {
            // SAFETY: a node is a byte, or a level and a slot, and `matches` has four levels.
            let found = unsafe {
                _mm256_i32gather_epi32::<4>(matcher.matches.as_ptr().cast(), search.node)
            };
            let len = _mm256_srli_epi32::<16>(found);
            let ends_row = _mm256_slli_epi32::<31>(_mm256_cmpeq_epi32(len, search.first_room));
            let tokens: [u32; WIDTH] = bytemuck::cast(_mm256_or_si256(found, ends_row));
            for (&out, token) in outs[group].iter().zip(tokens) {
                // SAFETY: see `Lanes::out`.
                unsafe { block.parsed.get_unchecked_mut(out as usize).0 = token };
            }

            let [position, stop, out] =
                [positions[group], stops[group], outs[group]].map(bytemuck::cast);
            let is_idle = _mm256_cmpeq_epi32(position, stop);
            let position = _mm256_add_epi32(position, _mm256_andnot_si256(is_idle, len));
            finished = _mm256_or_si256(
                finished,
                _mm256_andnot_si256(is_idle, _mm256_cmpeq_epi32(position, stop)),
            );
            positions[group] = bytemuck::cast(position);
            outs[group] = bytemuck::cast(_mm256_add_epi32(
                out,
                _mm256_andnot_si256(is_idle, splat(1)),
            ));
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
    // SAFETY: `text` and `room` are padded for 16 and for 4 bytes at the end of the block, which is under 2 GiB.
    let ([a, b, c, d], room) = unsafe {
        let window = |lane: usize| block.text.as_ptr().add(positions[lane] as usize).cast();
        let pair = |lane: usize| _mm256_loadu2_m128i(window(lane + 4), window(lane));
        let room =
            _mm256_i32gather_epi32::<1>(block.room().as_ptr().cast(), bytemuck::cast(*positions));
        (
            [pair(0), pair(1), pair(2), pair(3)],
            _mm256_and_si256(room, splat(0xFF)),
        )
    };
    // Transposed, so that each vector has the same word of every window.
    let low = [_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d)];
    let high = [_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)];
    let (a, b) = (
        _mm256_unpacklo_epi64(low[0], low[1]),
        _mm256_unpackhi_epi64(low[0], low[1]),
    );
    let (c, d) = (
        _mm256_unpacklo_epi64(high[0], high[1]),
        _mm256_unpackhi_epi64(high[0], high[1]),
    );
    let skip_byte =
        |low, high| _mm256_or_si256(_mm256_srli_epi32::<8>(low), _mm256_slli_epi32::<24>(high));
    Searches {
        ahead: [
            skip_byte(a, b),
            skip_byte(b, c),
            skip_byte(c, d),
            _mm256_srli_epi32::<8>(d),
        ],
        first_room: room,
        room: _mm256_sub_epi32(room, splat(1)),
        node: _mm256_and_si256(a, splat(0xFF)),
    }
}

/// Moves each search on by the level's stride, if a node has those bytes and the row is long enough.
#[inline]
#[target_feature(enable = "avx2")]
fn extend<const LEVEL: u32>(matcher: &Matcher, search: &mut Searches) {
    let (stride, bits, zero) = (8 >> LEVEL, matcher.bits, _mm256_setzero_si256());
    let [a, b, c, d] = search.ahead;
    let parent_level = _mm256_slli_epi32::<16>(_mm256_srlv_epi32(search.node, splat(bits)));
    let low = match LEVEL {
        0 | 1 => a,
        _ => _mm256_or_si256(
            _mm256_and_si256(a, splat(if LEVEL == 2 { 0xFFFF } else { 0xFF })),
            parent_level,
        ),
    };
    let (low, high) = (
        _mm256_xor_si256(low, splat(SALT)),
        if LEVEL == 0 { b } else { zero },
    );
    let hash = _mm256_add_epi32(
        _mm256_mullo_epi32(low, splat(HASH_LOW)),
        _mm256_mullo_epi32(high, splat(HASH_HIGH)),
    );
    let slot = _mm256_add_epi32(_mm256_srlv_epi32(hash, splat(32 - bits)), search.node);
    let slot = _mm256_and_si256(slot, splat((1 << bits) - 1));

    // SAFETY: the slot is masked to the size of a level.
    let is_equal = unsafe {
        if LEVEL == 0 {
            let keys = matcher.long_keys.as_ptr().cast::<i32>();
            let is_low = _mm256_cmpeq_epi32(_mm256_i32gather_epi32::<8>(keys, slot), low);
            _mm256_and_si256(
                is_low,
                _mm256_cmpeq_epi32(_mm256_i32gather_epi32::<8>(keys.add(1), slot), high),
            )
        } else {
            let keys = matcher.keys[LEVEL as usize - 1].as_ptr().cast();
            _mm256_cmpeq_epi32(_mm256_i32gather_epi32::<4>(keys, slot), low)
        }
    };
    let is_empty = if LEVEL < 2 {
        _mm256_cmpeq_epi32(_mm256_or_si256(low, high), zero)
    } else {
        zero
    };
    let fits = _mm256_cmpgt_epi32(search.room, splat(stride - 1));
    let found = _mm256_and_si256(is_equal, _mm256_andnot_si256(is_empty, fits));

    let pick = |new, old| _mm256_blendv_epi8(old, new, found);
    search.node = pick(_mm256_or_si256(slot, splat(LEVEL << bits)), search.node);
    search.room = _mm256_sub_epi32(search.room, _mm256_and_si256(found, splat(stride)));
    match LEVEL {
        0 => [search.ahead[0], search.ahead[1]] = [pick(c, a), pick(d, b)],
        1 => search.ahead[0] = pick(b, a),
        2 => search.ahead[0] = pick(_mm256_srli_epi32::<16>(a), a),
        _ => {}
    }
}
