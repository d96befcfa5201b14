//! Compressing an array of any size in one call: in chunks, on all cores.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use vortex_array::encodings::Struct;
use vortex_array::{Array, Context, ErrorKind, Result, Values};

use crate::plan::Compressor;

/// The rows in a chunk. It is the number in a file's stripe, so that a file can keep the chunks as they are.
const CHUNK_ROWS: usize = 1 << 17;
/// Fewer values than this take less time than starting a thread saves.
const THREADED_VALUES: usize = 1 << 16;

/// The same values, compressed by the default [`Compressor`]. See [`Compressor::compress_in_chunks`].
///
/// ```
/// use vortex_array::Array;
///
/// let years: Array = (0..100_000).map(|row: i64| 1990 + row * row % 30).collect();
/// let compressed = vortex_compress::compress(&years)?;
/// assert!(compressed.nbytes() < years.nbytes() / 10);
/// assert_eq!(compressed, years);
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub fn compress(array: &Array) -> Result<Array> {
    Compressor::default().compress_in_chunks(array, &mut Context::default())
}

impl Compressor {
    /// The same values, compressed in chunks of 131,072 rows on all cores. The context's limit holds for each chunk.
    ///
    /// A struct without nulls gives a struct of chunked fields.
    pub fn compress_in_chunks(&self, array: &Array, cx: &mut Context) -> Result<Array> {
        let dtype = array.dtype();
        if dtype.fields().is_some() {
            let decoded = array.execute(cx)?;
            if let (Values::Struct(fields), None) = (decoded.values(), decoded.nulls()) {
                let fields = self.compress_columns(fields, cx)?;
                return Struct::of(dtype.clone(), array.len(), fields);
            }
        }
        let mut columns = self.compress_columns(std::slice::from_ref(array), cx)?;
        Ok(columns.remove(0))
    }

    fn compress_columns(&self, columns: &[Array], cx: &mut Context) -> Result<Vec<Array>> {
        /// About what the node of a slice takes.
        const BYTES_PER_SLICE: usize = 256;
        let chunks_in = |column: &Array| column.len().div_ceil(CHUNK_ROWS);
        let mut slices = Vec::new();
        for column in columns {
            cx.charge(chunks_in(column) * BYTES_PER_SLICE)?;
            for start in (0..column.len()).step_by(CHUNK_ROWS) {
                slices.push(column.slice(start..column.len().min(start + CHUNK_ROWS))?);
            }
        }
        let mut chunks = self.compress_each(&slices, cx)?.into_iter();
        let mut compressed = Vec::with_capacity(columns.len());
        for column in columns {
            let own = chunks.by_ref().take(chunks_in(column)).collect();
            compressed.push(Array::chunked(column.dtype().clone(), own)?);
        }
        Ok(compressed)
    }

    /// The threads live only for the call, unlike those of a pool, so it works in a forked process too.
    fn compress_each(&self, slices: &[Array], cx: &Context) -> Result<Vec<Array>> {
        let results: Vec<_> = slices.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let drain = || {
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(slice) = slices.get(index) else {
                    break;
                };
                results[index].get_or_init(|| self.compress_or_halve(slice, cx));
            }
        };
        thread::scope(|scope| {
            for _ in 1..threads_for(slices) {
                // Where no thread can be had, the others do its share.
                if thread::Builder::new().spawn_scoped(scope, drain).is_err() {
                    break;
                }
            }
            drain();
        });
        let results = results.into_iter().filter_map(OnceLock::into_inner);
        results.collect()
    }

    /// Large values can be too much for one call's memory, or for 32-bit offsets. Those go in smaller chunks.
    fn compress_or_halve(&self, slice: &Array, cx: &Context) -> Result<Array> {
        match self.compress(slice, &mut cx.sibling()) {
            Err(error) if error.kind() == ErrorKind::Limit && slice.len() > 1 => {
                let middle = slice.len() / 2;
                let first = self.compress_or_halve(&slice.slice(0..middle)?, cx)?;
                let second = self.compress_or_halve(&slice.slice(middle..slice.len())?, cx)?;
                Array::chunked(slice.dtype().clone(), vec![first, second])
            }
            result => result,
        }
    }
}

fn threads_for(slices: &[Array]) -> usize {
    if slices.iter().map(Array::len).sum::<usize>() < THREADED_VALUES {
        return 1;
    }
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    cores.min(slices.len())
}
