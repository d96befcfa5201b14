//! Pcodec's wrapped format: chunks, each with a description that its pages share.
//!
//! Our own codec writes and reads the simple chunks of integers, and the `pco` crate the others.

use std::fmt;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use pco::data_types::Number;
use pco::errors::PcoError;
use pco::metadata::{ChunkMeta, DeltaEncoding, DynBins, DynLatent, Mode};
use pco::wrapped::{ChunkDecompressor, FileCompressor, FileDecompressor};
use pco::{ChunkConfig, DeltaSpec, ModeSpec, PagingSpec};
use vortex_array::{
    Array, Buffer, DType, Error, Native, PType, Result, Stored, Wire, ensure, error, with_integer,
    with_word,
};
use vortex_codec::ans;

use super::paged::{PageCodec, PageStarts, Paged, wire_of};
use super::spread::over_valid_rows;

/// Other readers refuse a longer chunk.
const CHUNK_VALUES: usize = 1 << 18;
/// Up to this level the crate has no more bins than our own encoder, which is faster.
const MOST_OWN_LEVEL: usize = 4;
/// The codec's own limit.
const MOST_PAGE_VALUES: u32 = 1 << 24;

#[derive(Clone, prost::Message)]
struct Message {
    #[prost(bytes, tag = "1")]
    header: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    chunks: Vec<ChunkMessage>,
}

#[derive(Clone, prost::Message)]
struct ChunkMessage {
    #[prost(message, repeated, tag = "1")]
    pages: Vec<PageMessage>,
}

#[derive(Clone, prost::Message)]
struct PageMessage {
    #[prost(uint32, tag = "1")]
    values: u32,
}

/// How to compress.
#[derive(Clone, Debug)]
pub(crate) struct PcoSettings {
    pub level: usize,
    pub mode: ModeSpec,
    pub delta: DeltaSpec,
    pub page_values: usize,
}

struct Pco<T: Number> {
    message: Message,
    /// The description of each chunk, and then each page.
    buffers: Vec<Buffer>,
    chunk_of_page: Vec<usize>,
    /// For each chunk that has been read, our own decoder if that can do it.
    own_decoders: Vec<OnceLock<Option<ans::Decoder>>>,
    /// The crate's decoders for other chunks. Building one takes as long as decoding a page, so they are kept.
    idle: Mutex<Vec<IdleDecoder<T>>>,
}

struct IdleDecoder<T: Number> {
    chunk: usize,
    decoder: ChunkDecompressor<T>,
}

/// Evaluates the expression with `$T` naming the Rust type of an optional [`PType`], if pco may hold that.
macro_rules! with_number {
    ($ptype:expr, $T:ident => $body:expr) => {
        with_number!(@arms $ptype, $T, $body,
            U16 u16, U32 u32, U64 u64, I16 i16, I32 i32, I64 i64, F16 half::f16, F32 f32, F64 f64)
    };
    (@arms $ptype:expr, $T:ident, $body:expr, $($name:ident $rust:ty),*) => {
        match $ptype {
            $(Some(PType::$name) => {
                type $T = $rust;
                $body
            })*
            _ => Err(error!(Corrupt, "vortex.pco cannot hold that type")),
        }
    };
}

fn fault(error: PcoError) -> Error {
    error!(Corrupt, "vortex.pco: {}", error.message)
}

/// Compresses numbers of `dtype`, which are wider than a byte.
pub(crate) fn compress(dtype: DType, values: &[u8], settings: &PcoSettings) -> Result<Array> {
    with_number!(dtype.ptype(), T => Pco::<T>::compress(dtype, cast_slice(values), settings))
}

struct CompressedChunk {
    description: Buffer,
    pages: Vec<Buffer>,
}

/// The numbers in `cells` by our own encoder, if it can do what `settings` ask for.
fn own_chunk(ptype: PType, cells: &[u8], settings: &PcoSettings) -> Option<CompressedChunk> {
    let stream = match (&settings.mode, &settings.delta) {
        (ModeSpec::Classic, DeltaSpec::NoOp) => ans::Stream::Values,
        (ModeSpec::Classic, DeltaSpec::TryConsecutive(1)) => ans::Stream::Differences,
        _ => return None,
    };
    if ptype.is_float() || settings.level > MOST_OWN_LEVEL {
        return None;
    }
    let chunk = with_integer!(ptype, T => ans::encode::<T>(cast_slice(cells), stream, settings.page_values))?;
    let bytes = arrow_buffer::Buffer::from_vec(chunk.pages);
    let mut pages = Vec::with_capacity(chunk.page_ends.len());
    let mut start = 0;
    for end in chunk.page_ends {
        pages.push(bytes.slice_with_length(start, end - start).into());
        start = end;
    }
    Some(CompressedChunk {
        description: chunk.description.into(),
        pages,
    })
}

fn crate_chunk<T: Number>(
    file: &FileCompressor,
    values: &[T],
    settings: &PcoSettings,
) -> Result<CompressedChunk> {
    let page_lengths: Vec<_> = values
        .chunks(settings.page_values)
        .map(<[T]>::len)
        .collect();
    let page_count = page_lengths.len();
    let config = ChunkConfig::default()
        .with_compression_level(settings.level)
        .with_mode_spec(settings.mode.clone())
        .with_delta_spec(settings.delta.clone())
        .with_paging_spec(PagingSpec::Exact(page_lengths));
    let mut chunk = file.chunk_compressor(values, &config).map_err(fault)?;
    let description = chunk.write_meta(Vec::new()).map_err(fault)?.into();
    let mut pages = Vec::with_capacity(page_count);
    for page in 0..page_count {
        let room = Vec::with_capacity(chunk.page_size_hint(page));
        pages.push(chunk.write_page(page, room).map_err(fault)?.into());
    }
    Ok(CompressedChunk { description, pages })
}

pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    let buffers = (0..node.buffer_count())
        .map(|index| node.buffer(index))
        .collect::<Result<_>>()?;
    let ptype = node.ptype(|_| true)?;
    let message = node.message()?;
    let values =
        with_number!(Some(ptype), T => Pco::<T>::of(node.dtype.clone(), message, buffers))?;
    over_valid_rows(node, values)
}

impl<T: Number + Native> Pco<T> {
    fn of(dtype: DType, message: Message, buffers: Vec<Buffer>) -> Result<Array> {
        let mut chunk_of_page = Vec::new();
        for (index, chunk) in message.chunks.iter().enumerate() {
            chunk_of_page.extend(std::iter::repeat_n(index, chunk.pages.len()));
        }
        let pages = message.chunks.iter().flat_map(|chunk| &chunk.pages);
        let is_sound = |page: &PageMessage| (1..=MOST_PAGE_VALUES).contains(&page.values);
        let fits = buffers.len() == message.chunks.len() + chunk_of_page.len()
            && pages.clone().all(is_sound);
        ensure!(fits, Corrupt, "vortex.pco has other pages than it lists");

        let starts = PageStarts::new(pages.map(|page| page.values as usize));
        let codec = Self {
            own_decoders: message.chunks.iter().map(|_| OnceLock::new()).collect(),
            message,
            buffers,
            chunk_of_page,
            idle: Mutex::default(),
        };
        Ok(Paged::of(dtype, starts, codec))
    }

    fn compress(dtype: DType, values: &[T], settings: &PcoSettings) -> Result<Array> {
        let file = FileCompressor::default();
        let mut message = Message {
            header: file.write_header(Vec::new()).map_err(fault)?,
            chunks: Vec::new(),
        };
        let mut descriptions = Vec::<Buffer>::new();
        let mut page_buffers = Vec::new();
        for values in values.chunks(CHUNK_VALUES) {
            let mut chunk = match own_chunk(T::PTYPE, cast_slice(values), settings) {
                Some(chunk) => chunk,
                None => crate_chunk(&file, values, settings)?,
            };
            descriptions.push(chunk.description);
            page_buffers.append(&mut chunk.pages);
            let pages = values.chunks(settings.page_values).map(|page| PageMessage {
                values: page.len() as u32,
            });
            message.chunks.push(ChunkMessage {
                pages: pages.collect(),
            });
        }
        let mut buffers = descriptions;
        buffers.append(&mut page_buffers);
        Self::of(dtype, message, buffers)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<IdleDecoder<T>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Parses the description of a chunk.
    fn new_crate_decoder(&self, chunk: usize) -> Result<ChunkDecompressor<T>> {
        let (file, _) = FileDecompressor::new(&self.message.header[..]).map_err(fault)?;
        let description = self.buffers[chunk].whole()?;
        let (decoder, _) = file.chunk_decompressor(&description[..]).map_err(fault)?;
        Ok(decoder)
    }

    /// Our own decoder for a chunk, if that can read it.
    fn own_decoder(&self, chunk: usize) -> Result<Option<&ans::Decoder>> {
        if let Some(known) = self.own_decoders[chunk].get() {
            return Ok(known.as_ref());
        }
        let decoder = self.new_crate_decoder(chunk)?;
        let own = self.own_decoders[chunk].get_or_init(|| ans_decoder(decoder.meta(), T::PTYPE));
        if own.is_none() {
            self.idle().push(IdleDecoder { chunk, decoder });
        }
        Ok(own.as_ref())
    }

    /// Decodes the start of a page of `rows` rows. Returns false if it ends before `out` is full.
    fn decode_with_crate(
        &self,
        chunk: usize,
        page: &[u8],
        rows: usize,
        out: &mut [T],
    ) -> Result<bool> {
        let last_used = self.idle().pop();
        let mut decoder = match last_used {
            Some(idle) if idle.chunk == chunk => idle.decoder,
            _ => self.new_crate_decoder(chunk)?,
        };
        let progress = decoder
            .page_decompressor(page, rows)
            .and_then(|mut page| page.read(out))
            .map_err(fault)?;
        self.idle().push(IdleDecoder { chunk, decoder });
        Ok(progress.n_processed == out.len())
    }
}

impl<T: Number + Native> PageCodec for Pco<T> {
    fn id(&self) -> &'static str {
        "vortex.pco"
    }

    fn wire(&self) -> Wire {
        wire_of(self.id(), &self.message, &self.buffers)
    }

    fn batch_rows(&self) -> usize {
        ans::BATCH
    }

    fn decode(&self, page: usize, rows: usize, out: &mut [u8]) -> Result<()> {
        let chunk = self.chunk_of_page[page];
        let buffer = &self.buffers[self.message.chunks.len() + page];
        let bytes = buffer.read(0..buffer.len())?;
        let is_whole = match self.own_decoder(chunk)? {
            Some(decoder) => with_word!(size_of::<T>(), Word => {
                decoder.decode::<Word>(&bytes, rows, cast_slice_mut(out))
            }),
            None => self.decode_with_crate(chunk, &bytes, rows, cast_slice_mut(out))?,
        };
        ensure!(is_whole, Corrupt, "a page of vortex.pco is too short");
        Ok(())
    }
}

fn bins_of(bins: &DynBins) -> Vec<ans::Bin> {
    // A macro, because the arms differ in their types.
    macro_rules! widened {
        ($bins:expr) => {
            $bins
                .iter()
                .map(|bin| ans::Bin {
                    weight: bin.weight,
                    lower: bin.lower.into(),
                    offset_bits: bin.offset_bits,
                })
                .collect()
        };
    }
    match bins {
        DynBins::U16(bins) => widened!(bins),
        DynBins::U32(bins) => widened!(bins),
        DynBins::U64(bins) => widened!(bins),
        _ => Vec::new(),
    }
}

/// The only number of a stream that takes no bits.
fn constant_of(bins: &DynBins) -> Option<u64> {
    match bins_of(bins)[..] {
        [bin] if bin.weight == 1 && bin.offset_bits == 0 => Some(bin.lower),
        _ => None,
    }
}

/// A decoder for a chunk of integers, or of their differences, whose bits are all in one stream.
fn ans_decoder(chunk: &ChunkMeta, ptype: PType) -> Option<ans::Decoder> {
    if ptype.is_float() {
        return None;
    }
    let has_differences = match chunk.delta_encoding {
        DeltaEncoding::NoOp => false,
        DeltaEncoding::Consecutive {
            order: 1,
            secondary_uses_delta: false,
        } => true,
        _ => return None,
    };
    let factor = match chunk.mode {
        Mode::Classic => 1,
        Mode::IntMult(DynLatent::U32(factor)) => factor.into(),
        Mode::IntMult(DynLatent::U64(factor)) => factor,
        _ => return None,
    };
    // Multiples of a factor have their remainders in a second stream, which takes no bits if they are all the same.
    let remainder = match &chunk.per_latent_var.secondary {
        Some(remainders) => constant_of(&remainders.bins)?,
        None => 0,
    };

    // Differences are stored around the middle of their type, and values counted from its least one.
    let mut bins = bins_of(&chunk.per_latent_var.primary.bins);
    if has_differences {
        for bin in &mut bins {
            bin.lower ^= 1 << (8 * ptype.width() - 1);
        }
    }
    let least = *ptype.range().start() as u64;
    let transform = ans::Transform {
        has_differences,
        factor,
        addend: remainder.wrapping_add(least),
    };
    ans::Decoder::new(&bins, transform)
}

impl<T: Number> fmt::Debug for Pco<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pco({} pages)", self.chunk_of_page.len())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};
    use vortex_array::Context;

    use super::*;

    /// What either encoder writes, we and the crate must read: whole pages, and the starts of pages. Returns whether
    /// our own decoder did.
    fn check<T: Number + Native>(random: &mut StdRng, from_bits: fn(u64) -> T) -> bool {
        let len = random.random_range(1..5000);
        let bits = random.random_range(0..64);
        let step = [1, 1, 2, 3][random.random_range(0..4)];
        let drifts = random.random();
        let mut sum = random.random::<u64>();
        let mut value = || {
            let noise = random.random::<u64>() >> bits >> (random.random_range(0..3) * 3);
            let value = sum.wrapping_add(noise.wrapping_mul(step));
            sum = if drifts { value } else { sum };
            from_bits(value)
        };
        let values: Vec<T> = (0..len).map(|_| value()).collect();
        let settings = PcoSettings {
            level: random.random_range(0..=10),
            mode: if step > 1 {
                ModeSpec::TryIntMult(step)
            } else {
                ModeSpec::Classic
            },
            delta: if drifts {
                DeltaSpec::TryConsecutive(1)
            } else {
                DeltaSpec::NoOp
            },
            page_values: random.random_range(1..3000),
        };
        let array = Pco::compress(T::PTYPE.into(), &values, &settings).unwrap();
        let cx = &mut Context::default();
        let mut bytes = |array: Array| array.execute(cx).unwrap().fixed::<T>().to_vec();
        let row = random.random_range(0..len);
        assert_eq!(
            bytes(array.slice(row..row + 1).unwrap()),
            values[row..=row],
            "{settings:?}"
        );
        assert_eq!(bytes(array.clone()), values, "{settings:?}");

        let header = FileCompressor::default().write_header(Vec::new()).unwrap();
        let mut pages = array.wire(cx).unwrap().buffers;
        let (description, _) = pages.remove(0);
        let (file, _) = FileDecompressor::new(&header[..]).unwrap();
        let (mut chunk, _) = file
            .chunk_decompressor::<T, _>(&description.whole().unwrap()[..])
            .unwrap();
        for ((page, _), expected) in pages.iter().zip(values.chunks(settings.page_values)) {
            let page = page.whole().unwrap();
            let mut decoded = vec![from_bits(0); expected.len()];
            let mut reader = chunk.page_decompressor(&page[..], expected.len()).unwrap();
            assert!(reader.read(&mut decoded).unwrap().finished);
            assert_eq!(decoded, expected, "{settings:?}");
        }
        ans_decoder(chunk.meta(), T::PTYPE).is_some()
    }

    #[test]
    fn our_codec_and_the_crate_read_each_other() {
        let random = &mut StdRng::seed_from_u64(1);
        let mut ours = 0;
        for _ in 0..200 {
            ours += usize::from(check(random, |bits| bits as i16));
            ours += usize::from(check(random, |bits| bits as u32));
            ours += usize::from(check(random, |bits| bits as i64));
        }
        assert!(ours > 200, "only {ours} chunks were ours to decode");
    }

    #[test]
    fn our_encoder_is_about_as_good_as_the_crate() {
        let random = &mut StdRng::seed_from_u64(2);
        let steps: [fn(&mut StdRng) -> u64; 4] = [
            |random| random.random_range(0..1000),
            |random| random.random::<u64>() >> random.random_range(30..64),
            |random| 256 << random.random_range(0..6),
            |random| {
                if random.random_bool(0.9) {
                    1
                } else {
                    random.random_range(10..30)
                }
            },
        ];
        let settings = PcoSettings {
            level: MOST_OWN_LEVEL,
            mode: ModeSpec::Classic,
            delta: DeltaSpec::TryConsecutive(1),
            page_values: 1024,
        };
        let size = |chunk: CompressedChunk| {
            chunk.description.len() + chunk.pages.iter().map(Buffer::len).sum::<usize>()
        };
        for step in steps {
            let mut values = vec![0];
            for row in 0..20_000 {
                values.push(values[row] + step(random));
            }
            let ours = size(own_chunk(PType::U64, cast_slice(&values), &settings).unwrap());
            let theirs = size(crate_chunk(&FileCompressor::default(), &values, &settings).unwrap());
            assert!(ours < theirs + theirs / 20, "{ours} and {theirs} bytes");
        }
    }
}
