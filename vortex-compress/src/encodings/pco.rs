//! Pcodec's wrapped format.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use pco::data_types::Number;
use pco::errors::PcoError;
use pco::wrapped::{ChunkDecompressor, FileCompressor, FileDecompressor};
use pco::{ChunkConfig, DeltaSpec, ModeSpec, PagingSpec};
use vortex_array::{Array, Buffer, DType, Error, PType, Result, Stored, Wire, ensure, error};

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
    /// Building a chunk's tables takes as long as decoding a page, so they are kept.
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
    let buffers = (0..node.buffer_count()).map(|index| node.buffer(index)).collect::<Result<_>>()?;
    let ptype = node.ptype(|_| true)?;
    over_valid_rows(node, with_number!(Some(ptype), T => Pco::<T>::of(node.dtype.clone(), node.message()?, buffers))?)
}

impl<T: Number + Pod> Pco<T> {
    fn of(dtype: DType, message: Message, buffers: Vec<Buffer>) -> Result<Array> {
        let chunks = message.chunks.iter().enumerate();
        let chunk_of_page: Vec<_> = chunks.flat_map(|(index, chunk)| chunk.pages.iter().map(move |_| index)).collect();
        let counts = message.chunks.iter().flat_map(|chunk| &chunk.pages).map(|page| page.values);
        let fits = buffers.len() == message.chunks.len() + chunk_of_page.len()
            && counts.clone().all(|count| (1..=MOST_PAGE_VALUES).contains(&count));
        ensure!(fits, Corrupt, "vortex.pco has other pages than it lists");
        let starts = Starts::new(counts.map(|count| count as usize));
        Ok(Paged::of(dtype, starts, Self { message, buffers, chunk_of_page, idle: Mutex::default() }))
    }

    fn compress(dtype: DType, values: &[T], settings: &PcoSettings) -> Result<Array> {
        let (file, mut descriptions, mut pages) = (FileCompressor::default(), Vec::<Buffer>::new(), Vec::new());
        let mut message = Message { header: file.write_header(Vec::new()).map_err(fault)?, chunks: Vec::new() };
        for values in values.chunks(CHUNK_VALUES) {
            let counts: Vec<_> = values.chunks(settings.page_values).map(<[T]>::len).collect();
            let config = ChunkConfig::default()
                .with_compression_level(settings.level)
                .with_mode_spec(settings.mode.clone())
                .with_delta_spec(settings.delta.clone())
                .with_paging_spec(PagingSpec::Exact(counts.clone()));
            let mut chunk = file.chunk_compressor(values, &config).map_err(fault)?;
            descriptions.push(chunk.write_meta(Vec::new()).map_err(fault)?.into());
            for page in 0..counts.len() {
                pages.push(
                    chunk.write_page(page, Vec::with_capacity(chunk.page_size_hint(page))).map_err(fault)?.into(),
                );
            }
            message.chunks.push(Chunk { pages: counts.iter().map(|&count| Page { values: count as u32 }).collect() });
        }
        descriptions.append(&mut pages);
        Self::of(dtype, message, descriptions)
    }
}

impl<T: Number + Pod> Codec for Pco<T> {
    fn id(&self) -> &'static str {
        "vortex.pco"
    }

    fn wire(&self) -> Wire {
        let buffers = self.buffers.iter().map(|buffer| (buffer.clone(), 1)).collect();
        Wire { id: self.id(), buffers, ..Wire::default() }.message(&self.message)
    }

    fn decode(&self, page: usize, out: &mut [u8]) -> Result<()> {
        let (index, out) = (self.chunk_of_page[page], cast_slice_mut::<_, T>(out));
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop().filter(|(own, _)| *own == index);
        let mut chunk = match kept {
            Some((_, chunk)) => chunk,
            None => {
                let (file, _) = FileDecompressor::new(&self.message.header[..]).map_err(fault)?;
                file.chunk_decompressor(&self.buffers[index].whole()?[..]).map_err(fault)?.0
            }
        };
        let bytes = self.buffers[self.message.chunks.len() + page].whole()?;
        let progress =
            chunk.page_decompressor(&bytes[..], out.len()).and_then(|mut page| page.read(out)).map_err(fault)?;
        ensure!(progress.n_processed == out.len(), Corrupt, "a page of vortex.pco is too short");
        idle().push((index, chunk));
        Ok(())
    }
}

impl<T: Number> fmt::Debug for Pco<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pco({} pages)", self.chunk_of_page.len())
    }
}
