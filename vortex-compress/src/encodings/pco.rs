//! Pcodec's wrapped format.

use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use pco::data_types::Number;
use pco::errors::PcoError;
use pco::metadata::{ChunkMeta, DeltaEncoding, DynBins, DynLatent, Mode};
use pco::wrapped::{ChunkDecompressor, FileCompressor, FileDecompressor};
use pco::{ChunkConfig, DeltaSpec, ModeSpec, PagingSpec};
use vortex_array::{
    Array, Buffer, DType, Error, Native, PType, Result, Stored, Wire, ensure, error, with_word,
};
use vortex_codec::ans;

use super::paged::{Codec, Paged, Starts};
use super::spread::over_valid_rows;

/// Other readers refuse a longer chunk.
const CHUNK_VALUES: usize = 1 << 18;
/// The codec's own limit.
const MOST_PAGE_VALUES: u32 = 1 << 24;

#[derive(Clone, prost::Message)]
struct Message {
    #[prost(bytes, tag = "1")]
    header: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    chunks: Vec<Chunk>,
}

#[derive(Clone, prost::Message)]
struct Chunk {
    #[prost(message, repeated, tag = "1")]
    pages: Vec<Page>,
}

#[derive(Clone, prost::Message)]
struct Page {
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
    decoders: Vec<OnceLock<Option<ans::Decoder>>>,
    /// The crate's decoders for other chunks. Building one takes as long as decoding a page, so they are kept.
    idle: Mutex<Vec<(usize, ChunkDecompressor<T>)>>,
}

macro_rules! with_number {
    ($ptype:expr, $T:ident => $body:expr) => {
        with_number!(@arms $ptype, $T, $body, U16 u16, U32 u32, U64 u64, I16 i16, I32 i32, I64 i64, F16 half::f16, F32 f32, F64 f64)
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

pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    let buffers = (0..node.buffer_count())
        .map(|index| node.buffer(index))
        .collect::<Result<_>>()?;
    let ptype = node.ptype(|_| true)?;
    over_valid_rows(
        node,
        with_number!(Some(ptype), T => Pco::<T>::of(node.dtype.clone(), node.message()?, buffers))?,
    )
}

impl<T: Number + Native> Pco<T> {
    fn of(dtype: DType, message: Message, buffers: Vec<Buffer>) -> Result<Array> {
        let chunks = message.chunks.iter().enumerate();
        let chunk_of_page: Vec<_> = chunks
            .flat_map(|(index, chunk)| chunk.pages.iter().map(move |_| index))
            .collect();
        let counts = message
            .chunks
            .iter()
            .flat_map(|chunk| &chunk.pages)
            .map(|page| page.values);
        let fits = buffers.len() == message.chunks.len() + chunk_of_page.len()
            && counts
                .clone()
                .all(|count| (1..=MOST_PAGE_VALUES).contains(&count));
        ensure!(fits, Corrupt, "vortex.pco has other pages than it lists");
        let starts = Starts::new(counts.map(|count| count as usize));
        let decoders = message.chunks.iter().map(|_| OnceLock::new()).collect();
        Ok(Paged::of(
            dtype,
            starts,
            Self {
                message,
                buffers,
                chunk_of_page,
                decoders,
                idle: Mutex::default(),
            },
        ))
    }

    fn compress(dtype: DType, values: &[T], settings: &PcoSettings) -> Result<Array> {
        let (file, mut descriptions, mut pages) =
            (FileCompressor::default(), Vec::<Buffer>::new(), Vec::new());
        let mut message = Message {
            header: file.write_header(Vec::new()).map_err(fault)?,
            chunks: Vec::new(),
        };
        for values in values.chunks(CHUNK_VALUES) {
            let counts: Vec<_> = values
                .chunks(settings.page_values)
                .map(<[T]>::len)
                .collect();
            let config = ChunkConfig::default()
                .with_compression_level(settings.level)
                .with_mode_spec(settings.mode.clone())
                .with_delta_spec(settings.delta.clone())
                .with_paging_spec(PagingSpec::Exact(counts.clone()));
            let mut chunk = file.chunk_compressor(values, &config).map_err(fault)?;
            descriptions.push(chunk.write_meta(Vec::new()).map_err(fault)?.into());
            for page in 0..counts.len() {
                pages.push(
                    chunk
                        .write_page(page, Vec::with_capacity(chunk.page_size_hint(page)))
                        .map_err(fault)?
                        .into(),
                );
            }
            message.chunks.push(Chunk {
                pages: counts
                    .iter()
                    .map(|&count| Page {
                        values: count as u32,
                    })
                    .collect(),
            });
        }
        descriptions.append(&mut pages);
        Self::of(dtype, message, descriptions)
    }
}

impl<T: Number + Native> Codec for Pco<T> {
    fn id(&self) -> &'static str {
        "vortex.pco"
    }

    fn wire(&self) -> Wire {
        let buffers = self
            .buffers
            .iter()
            .map(|buffer| (buffer.clone(), 1))
            .collect();
        Wire {
            id: self.id(),
            buffers,
            ..Wire::default()
        }
        .message(&self.message)
    }

    fn step(&self) -> usize {
        ans::BATCH
    }

    fn decode(&self, page: usize, rows: usize, out: &mut [u8]) -> Result<()> {
        let (index, bytes) = (
            self.chunk_of_page[page],
            &self.buffers[self.message.chunks.len() + page],
        );
        let (bytes, idle) = (bytes.read(0..bytes.len())?, || {
            self.idle.lock().unwrap_or_else(PoisonError::into_inner)
        });
        let parse = || {
            let (file, _) = FileDecompressor::new(&self.message.header[..]).map_err(fault)?;
            Ok::<_, Error>(
                file.chunk_decompressor::<T, _>(&self.buffers[index].whole()?[..])
                    .map_err(fault)?
                    .0,
            )
        };
        if self.decoders[index].get().is_none() {
            let chunk = parse()?;
            if self.decoders[index]
                .get_or_init(|| own_decoder(chunk.meta(), T::PTYPE))
                .is_none()
            {
                idle().push((index, chunk));
            }
        }
        let is_whole = if let Some(Some(decoder)) = self.decoders[index].get() {
            with_word!(size_of::<T>(), Word => decoder.decode::<Word>(&bytes, rows, cast_slice_mut(out)))
        } else {
            let (kept, out) = (
                idle().pop().filter(|(own, _)| *own == index),
                cast_slice_mut::<_, T>(out),
            );
            let mut chunk = kept.map_or_else(parse, |(_, chunk)| Ok(chunk))?;
            let progress = chunk
                .page_decompressor(&*bytes, rows)
                .and_then(|mut page| page.read(out))
                .map_err(fault)?;
            idle().push((index, chunk));
            progress.n_processed == out.len()
        };
        ensure!(is_whole, Corrupt, "a page of vortex.pco is too short");
        Ok(())
    }
}

fn bins_of(bins: &DynBins) -> Vec<ans::Bin> {
    macro_rules! widened {
        ($($variant:ident),*) => {
            match bins {
                $(DynBins::$variant(bins) => {
                    bins.iter().map(|it| ans::Bin { weight: it.weight, lower: it.lower.into(), offset_bits: it.offset_bits }).collect()
                })*
                _ => Vec::new(),
            }
        };
    }
    widened!(U16, U32, U64)
}

fn own_decoder(chunk: &ChunkMeta, ptype: PType) -> Option<ans::Decoder> {
    let has_differences = match chunk.delta_encoding {
        _ if ptype.is_float() => return None,
        DeltaEncoding::NoOp => false,
        DeltaEncoding::Consecutive {
            order: 1,
            secondary_uses_delta: false,
        } => true,
        _ => return None,
    };
    // Multiples of a number, all with the same remainder, have a second stream that takes no bits.
    let (factor, remainder) = match (&chunk.mode, &chunk.per_latent_var.secondary) {
        (Mode::Classic, None) => (1, 0),
        (Mode::IntMult(factor), Some(remainders)) => match (factor, &bins_of(&remainders.bins)[..])
        {
            (
                &DynLatent::U32(factor),
                &[
                    ans::Bin {
                        weight: 1,
                        lower,
                        offset_bits: 0,
                    },
                ],
            ) => (factor.into(), lower),
            (
                &DynLatent::U64(factor),
                &[
                    ans::Bin {
                        weight: 1,
                        lower,
                        offset_bits: 0,
                    },
                ],
            ) => (factor, lower),
            _ => return None,
        },
        _ => return None,
    };
    let least = *ptype.range().start() as u64;
    // Differences are stored around the middle of their type.
    let (mut bins, middle) = (
        bins_of(&chunk.per_latent_var.primary.bins),
        u64::from(has_differences) << (8 * ptype.width() - 1),
    );
    bins.iter_mut().for_each(|bin| bin.lower ^= middle);
    ans::Decoder::new(
        &bins,
        has_differences,
        (factor, remainder.wrapping_add(least)),
    )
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

    /// What the crate writes, our decoder must read: whole pages, and the starts of pages.
    fn check<T: Number + Native>(random: &mut StdRng, from_bits: fn(u64) -> T) -> bool {
        let (len, bits, step) = (
            random.random_range(1..5000),
            random.random_range(0..64),
            random.random_range(1..4),
        );
        let (drifts, mut sum) = (random.random(), random.random::<u64>());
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
        let (array, cx) = (
            Pco::compress(T::PTYPE.into(), &values, &settings).unwrap(),
            &mut Context::default(),
        );
        let mut bytes = |array: Array| array.execute(cx).unwrap().fixed::<T>().to_vec();
        let row = random.random_range(0..len);
        assert_eq!(
            bytes(array.slice(row..row + 1).unwrap()),
            values[row..=row],
            "{settings:?}"
        );
        assert_eq!(bytes(array.clone()), values, "{settings:?}");

        let header = FileCompressor::default().write_header(Vec::new()).unwrap();
        let description = array
            .encoding()
            .wire(&array, cx)
            .unwrap()
            .unwrap()
            .buffers
            .remove(0)
            .0;
        let (file, _) = FileDecompressor::new(&header[..]).unwrap();
        let (chunk, _) = file
            .chunk_decompressor::<T, _>(&description.whole().unwrap()[..])
            .unwrap();
        own_decoder(chunk.meta(), T::PTYPE).is_some()
    }

    #[test]
    fn our_decoder_reads_what_the_crate_writes() {
        let random = &mut StdRng::seed_from_u64(1);
        let mut ours = 0;
        for _ in 0..100 {
            ours += usize::from(check(random, |bits| bits as i16));
            ours += usize::from(check(random, |bits| bits as u32));
            ours += usize::from(check(random, |bits| bits as i64));
        }
        assert!(ours > 100, "only {ours} chunks were ours to decode");
    }
}
