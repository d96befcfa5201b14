//! The IPC stream, in which arrays cross a pipe without being decoded. It has no checksums.
//!
//! ```
//! use vortex_file::array::{Array, Context};
//! use vortex_file::{Compressor, ipc};
//!
//! let cx = &mut Context::default();
//! let array = Compressor::default().compress(&Array::from_values((0..9000).collect::<Vec<i64>>()), cx)?;
//! let mut writer = ipc::Writer::new(Vec::new(), array.dtype())?;
//! writer.write(&array)?;
//! let bytes = writer.finish()?;
//! assert!(bytes.len() < 300);
//! let back = ipc::Reader::new(&bytes[..])?.next().unwrap()?;
//! assert_eq!(back.execute(cx)?.fixed::<i64>()[8999], 8999);
//! # Ok::<(), vortex_file::Error>(())
//! ```

use std::io::{Read, Write};
use std::sync::Arc;

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};
use vortex_array::serde::Loaders;
use vortex_array::{Array, Context, DType, Registry, Result, ensure, error, flat};

use crate::registry::default_registry;

/// Writes arrays of one dtype.
pub struct Writer<W> {
    output: W,
    dtype: DType,
}

impl<W: Write> Writer<W> {
    /// Starts a stream.
    pub fn new(output: W, dtype: &DType) -> Result<Self> {
        let mut writer = Self {
            output,
            dtype: dtype.clone(),
        };
        let mut builder = FlatBufferBuilder::new();
        let header =
            flat::DTypeMessage::create(&mut builder, &flat::DTypeMessageArgs {}).as_union_value();
        let body = dtype.to_flatbuffer()?;
        writer.message(builder, flat::Header::DTypeMessage, header, &body)?;
        Ok(writer)
    }

    /// Adds an array as it is encoded. Slices and selections, which have no stored form, are decoded.
    pub fn write(&mut self, array: &Array) -> Result<()> {
        let fits = array.dtype().kind() == self.dtype.kind()
            && array.dtype().is_nullable() <= self.dtype.is_nullable();
        ensure!(
            fits,
            Invalid,
            "an array of {} in a stream of {}",
            array.dtype(),
            self.dtype
        );
        let row_count = u32::try_from(array.len())
            .map_err(|_| error!(Limit, "a message may have at most {} rows", u32::MAX))?;
        let mut ids = Vec::new();
        let mut body = Vec::new();
        let mut builder = FlatBufferBuilder::new();
        array
            .serialize(&mut Context::default())?
            .write(&mut ids, |bytes| Ok(body.write_all(bytes)?))?;
        let ids: Vec<_> = ids.iter().map(|id| builder.create_string(id)).collect();
        let args = flat::ArrayMessageArgs {
            row_count,
            encodings: Some(builder.create_vector(&ids)),
        };
        let header = flat::ArrayMessage::create(&mut builder, &args).as_union_value();
        self.message(builder, flat::Header::ArrayMessage, header, &body)
    }

    fn message(
        &mut self,
        mut builder: FlatBufferBuilder<'_>,
        header_type: flat::Header,
        header: WIPOffset<UnionWIPOffset>,
        body: &[u8],
    ) -> Result<()> {
        let args = flat::MessageArgs {
            version: 0,
            header_type,
            header: Some(header),
            body_size: body.len() as u64,
        };
        let message = flat::Message::create(&mut builder, &args);
        builder.finish_minimal(message);
        let message = builder.finished_data();
        self.output
            .write_all(&(message.len() as u32).to_le_bytes())?;
        self.output.write_all(message)?;
        Ok(self.output.write_all(body)?)
    }

    /// Flushes the output and gives it back.
    pub fn finish(mut self) -> Result<W> {
        self.output.flush()?;
        Ok(self.output)
    }
}

/// Gives the arrays of a stream, still encoded. It ends after its first error.
pub struct Reader<R> {
    input: Option<R>,
    dtype: DType,
    registry: Arc<Registry>,
}

/// Memory grows with the bytes that come, and not with the number that the stream claims.
fn exactly(input: &mut impl Read, len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ensure!(
        input.take(len).read_to_end(&mut bytes)? as u64 == len,
        Corrupt,
        "the stream ends inside a message"
    );
    Ok(bytes)
}

fn next_message<T>(
    input: &mut impl Read,
    read: impl FnOnce(flat::Message<'_>, Vec<u8>) -> Result<T>,
) -> Result<Option<T>> {
    // The stream may end before a message's length, but not inside it.
    let mut len = Vec::new();
    if input.take(1).read_to_end(&mut len)? == 0 {
        return Ok(None);
    }
    len.extend(exactly(input, 3)?);
    let header = exactly(input, bytemuck::pod_read_unaligned::<u32>(&len).into())?;
    let message = flat::parse::<flat::Message>(&header, "message")?;
    ensure!(
        message.version() == 0,
        Unsupported,
        "IPC version {}",
        message.version()
    );
    read(message, exactly(input, message.body_size())?).map(Some)
}

impl<R: Read> Reader<R> {
    /// Reads the start of a stream.
    pub fn new(input: R) -> Result<Self> {
        Self::with_registry(input, default_registry())
    }

    /// The same, with encodings of the caller's own.
    pub fn with_registry(mut input: R, registry: Arc<Registry>) -> Result<Self> {
        let dtype = next_message(&mut input, |message, body| {
            ensure!(
                message.header_type() == flat::Header::DTypeMessage,
                Corrupt,
                "the stream does not start with a dtype"
            );
            DType::from_flatbuffer(&body)
        })?;
        Ok(Self {
            input: Some(input),
            dtype: dtype.ok_or_else(|| error!(Corrupt, "the stream is empty"))?,
            registry,
        })
    }

    /// The type of the arrays.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Array>;

    fn next(&mut self) -> Option<Self::Item> {
        let array = next_message(self.input.as_mut()?, |message, body| {
            let header = message
                .header_as_array_message()
                .ok_or_else(|| error!(Corrupt, "a message that is no array"))?;
            let loaders = Loaders::new(header.encodings().into_iter().flatten(), &self.registry);
            loaders.deserialize(&body.into(), &self.dtype, header.row_count() as usize)
        });
        if array.is_err() {
            self.input = None;
        }
        array.transpose()
    }
}
