//! Writing such pages, and the description that they share.

use super::bins::{Binned, fit};
use super::{BATCH, Bin, LANES, deal_states};
use crate::map::mapped;
use crate::vectorized;
use crate::word::{Integer, Word};

/// A page has at most this many bytes beyond its numbers: a first value, four states, and padding after both.
const MOST_PAGE_OVERHEAD: usize = 16;
/// Likewise for the description beyond its bins, and for each of those.
const MOST_DESCRIPTION_OVERHEAD: usize = 4;
const MOST_BIN_BYTES: usize = 11;

/// The widths of the description's fields.
const MODE_BITS: u32 = 4;
const DELTA_KIND_BITS: u32 = 4;
const DELTA_ORDER_BITS: u32 = 3;
const STATE_BITS_BITS: u32 = 4;
const BIN_COUNT_BITS: u32 = 15;

/// What the numbers of a page are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Its values.
    Values,
    /// How far each value is from the one before it.
    Differences,
}

/// A chunk of pco's wrapped format.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// What the pages share.
    pub description: Vec<u8>,
    /// The pages, end to end.
    pub pages: Vec<u8>,
    /// Where each page ends.
    pub page_ends: Vec<usize>,
}

/// Bits that are appended from the low end of each byte.
struct BitWriter<'a> {
    /// It has 8 bytes to spare, since each store has that many.
    bytes: &'a mut [u8],
    whole_bytes: usize,
    /// The bits after those, and their number, which is below 8.
    pending: u64,
    pending_bits: u32,
}

impl<'a> BitWriter<'a> {
    fn new(bytes: &'a mut [u8]) -> Self {
        Self {
            bytes,
            whole_bytes: 0,
            pending: 0,
            pending_bits: 0,
        }
    }

    /// Appends `value` in `bits` bits, at most 56, which it must fit.
    #[inline(always)]
    fn put(&mut self, value: u64, bits: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += bits;
        self.bytes[self.whole_bytes..self.whole_bytes + 8]
            .copy_from_slice(&self.pending.to_le_bytes());
        self.whole_bytes += self.pending_bits as usize / 8;
        self.pending >>= self.pending_bits & !7;
        self.pending_bits %= 8;
    }

    #[inline(always)]
    fn put_word<W: Word>(&mut self, word: W) {
        for &byte in bytemuck::bytes_of(&word) {
            self.put(byte.into(), 8);
        }
    }

    /// Fills up the last byte, and returns the number of bytes so far.
    #[inline(always)]
    fn align(&mut self) -> usize {
        self.put(0, (8 - self.pending_bits) % 8);
        self.whole_bytes
    }
}

/// How to step back from a state to one of some bin. Here states count from their number up to twice that.
#[derive(Clone, Copy, Default)]
struct BackStep {
    /// The low bits of the state are written, until what is left is a rank of the bin. Adding this to the state gives
    /// their number, in the upper half.
    bits_addend: u32,
    /// Adding this to that rank gives its place among the ranks of all bins.
    place_addend: u32,
}

/// Some bits to be written.
#[derive(Clone, Copy, Default)]
struct Bits {
    value: u64,
    count: u32,
}

/// The tables of a chunk. Those by bin have an entry for any byte, which spares a bounds check.
struct Encoder {
    state_bits: u32,
    back_steps: [BackStep; 256],
    lowers: [u64; 256],
    offset_bits: [u8; 256],
    has_offsets: bool,
    /// For each bin in turn, the state that has each of its ranks.
    states: Vec<u16>,
}

impl Encoder {
    fn new(bins: &[Bin]) -> Self {
        let state_count: u32 = bins.iter().map(|bin| bin.weight).sum();
        let mut encoder = Self {
            state_bits: state_count.ilog2(),
            back_steps: [BackStep::default(); 256],
            lowers: [0; 256],
            offset_bits: [0; 256],
            has_offsets: bins.iter().any(|bin| bin.offset_bits > 0),
            states: vec![0; state_count as usize],
        };
        let mut next_places = Vec::with_capacity(bins.len());
        let mut first_place = 0u32;
        for (index, bin) in bins.iter().enumerate() {
            // A state below the weight shifted by this many bits gives up one fewer.
            let most_bits = encoder.state_bits - bin.weight.ilog2();
            encoder.back_steps[index] = BackStep {
                bits_addend: (most_bits << 16).wrapping_sub(bin.weight << most_bits),
                place_addend: first_place.wrapping_sub(bin.weight),
            };
            encoder.lowers[index] = bin.lower;
            encoder.offset_bits[index] = bin.offset_bits as u8;
            next_places.push(first_place as usize);
            first_place += bin.weight;
        }
        for (state, bin) in (state_count..).zip(deal_states(bins, state_count as usize)) {
            let place = &mut next_places[bin as usize];
            encoder.states[*place] = state as u16;
            *place += 1;
        }
        encoder
    }

    /// Moves `state` to the one of `bin` that leads to it, and puts the bits that do so before those in `bits`.
    #[inline(always)]
    fn step_back(&self, state: &mut u32, bin: u8, bits: &mut Bits) {
        let step = self.back_steps[usize::from(bin)];
        let count = state.wrapping_add(step.bits_addend) >> 16;
        bits.value = bits.value << count | u64::from(*state & ((1 << count) - 1));
        bits.count += count;
        let place = (*state >> count).wrapping_add(step.place_addend);
        *state = self.states[place as usize].into();
    }

    /// A reader goes forwards, so the states are found backwards. Returns the first ones, and notes the bits of each
    /// round, in which every lane has a turn.
    #[inline(always)]
    fn find_states(&self, bins: &[u8], rounds: &mut [Bits]) -> [u32; LANES] {
        let mut states = [1 << self.state_bits; LANES];
        let (whole, rest) = bins.as_chunks::<LANES>();
        let mut last = Bits::default();
        for lane in (0..LANES).rev() {
            if let Some(&bin) = rest.get(lane) {
                self.step_back(&mut states[lane], bin, &mut last);
            }
        }
        rounds[whole.len()] = last;
        for (round, bins) in rounds[..whole.len()].iter_mut().zip(whole).rev() {
            let mut bits = Bits::default();
            for lane in (0..LANES).rev() {
                self.step_back(&mut states[lane], bins[lane], &mut bits);
            }
            *round = bits;
        }
        states
    }

    /// Writes a page, and returns its length. `rounds` is room to work in.
    #[inline(always)]
    fn write_page<W: Word>(&self, page: Page<'_, W>, rounds: &mut [Bits], out: &mut [u8]) -> usize {
        let mut out = BitWriter::new(out);
        if let Some(first) = page.first {
            out.put_word(first);
        }
        if self.state_bits > 0 {
            for state in self.find_states(page.bins, rounds) {
                out.put((state - (1 << self.state_bits)).into(), self.state_bits);
            }
        }
        out.align();
        let batches = page.numbers.chunks(BATCH).zip(page.bins.chunks(BATCH));
        for ((numbers, bins), rounds) in batches.zip(rounds.chunks(BATCH / LANES)) {
            if self.state_bits > 0 {
                for round in &rounds[..numbers.len().div_ceil(LANES)] {
                    out.put(round.value, round.count);
                }
            }
            if self.has_offsets {
                for (number, &bin) in numbers.iter().zip(bins) {
                    let offset = number.widen() - self.lowers[usize::from(bin)];
                    out.put(offset, self.offset_bits[usize::from(bin)].into());
                }
            }
        }
        out.align()
    }
}

#[derive(Clone, Copy)]
struct Page<'a, W> {
    /// The value that differences start from.
    first: Option<W>,
    numbers: &'a [W],
    bins: &'a [u8],
}

fn description<W: Word>(bins: &[Bin], state_bits: u32, stream: Stream) -> Vec<u8> {
    const CLASSIC_MODE: u64 = 0;
    const NO_DELTA: u64 = 0;
    const CONSECUTIVE_DELTA: u64 = 1;

    let mut bytes = vec![0; MOST_DESCRIPTION_OVERHEAD + bins.len() * MOST_BIN_BYTES + 8];
    let mut out = BitWriter::new(&mut bytes);
    out.put(CLASSIC_MODE, MODE_BITS);
    match stream {
        Stream::Values => out.put(NO_DELTA, DELTA_KIND_BITS),
        Stream::Differences => {
            out.put(CONSECUTIVE_DELTA, DELTA_KIND_BITS);
            out.put(1, DELTA_ORDER_BITS);
            // Whether a second stream has differences too.
            out.put(0, 1);
        }
    }
    out.put(state_bits.into(), STATE_BITS_BITS);
    out.put(bins.len() as u64, BIN_COUNT_BITS);
    for bin in bins {
        out.put((bin.weight - 1).into(), state_bits);
        out.put_word(W::truncate(bin.lower));
        out.put(bin.offset_bits.into(), W::BITS.ilog2() + 1);
    }
    let len = out.align();
    bytes.truncate(len);
    bytes
}

/// A value as it is stored: counted from the least of its type.
#[inline(always)]
fn from_least<T: Integer>(value: T) -> T::Unsigned {
    value.wrapping_sub(&T::min_value()).unsigned()
}

/// The differences within each page, as they are stored: around the middle of their type.
fn differences<T: Integer>(values: &[T], page_values: usize) -> Vec<T::Unsigned> {
    let middle = T::truncate(1 << (T::BITS - 1));
    let mut all = vec![middle.unsigned(); values.len() - values.len().div_ceil(page_values)];
    for (page, out) in values
        .chunks(page_values)
        .zip(all.chunks_mut(page_values - 1))
    {
        let neighbours = page.iter().zip(&page[1..]);
        vectorized!(for (out, (own, next)) in out.iter_mut().zip(neighbours) {
            *out = (next.wrapping_sub(own) ^ middle).unsigned();
        });
    }
    all
}

/// Compresses up to 2^24 values in pages of `page_values`. There is no result where our [`Decoder`](super::Decoder)
/// might not read it, or where a page has room for only one value.
pub fn encode<T: Integer>(values: &[T], stream: Stream, page_values: usize) -> Option<Chunk> {
    if page_values < 2 || values.len() > 1 << 24 {
        return None;
    }
    let numbers = match stream {
        Stream::Values => mapped(values, from_least),
        Stream::Differences => differences(values, page_values),
    };
    let Binned {
        bins,
        indices,
        offset_bits,
    } = fit(&numbers)?;
    let encoder = Encoder::new(&bins);

    let page_count = values.len().div_ceil(page_values);
    let most_bits = offset_bits + numbers.len() * encoder.state_bits as usize;
    let mut pages = vec![0; most_bits / 8 + page_count * MOST_PAGE_OVERHEAD + 8];
    let mut page_ends = Vec::with_capacity(page_count);
    let mut rounds = vec![Bits::default(); page_values.min(values.len()) / LANES + 1];
    let mut written = 0;
    let mut done = 0;
    for values in values.chunks(page_values) {
        let first = (stream == Stream::Differences).then(|| from_least(values[0]));
        let end = done + values.len() - usize::from(first.is_some());
        let page = Page {
            first,
            numbers: &numbers[done..end],
            bins: &indices[done..end],
        };
        written += vectorized!(encoder.write_page(page, &mut rounds, &mut pages[written..]));
        page_ends.push(written);
        done = end;
    }
    pages.truncate(written);
    pages.shrink_to_fit();
    Some(Chunk {
        description: description::<T::Unsigned>(&bins, encoder.state_bits, stream),
        pages,
        page_ends,
    })
}
