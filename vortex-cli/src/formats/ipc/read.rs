//! Reads Arrow files and streams. Both are a schema and then messages, which are checked before they are decoded.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::{MessageHeader, MetadataVersion};

use super::message::{CONTINUATION, CheckedMessage, read_more};
use crate::batches::Source;
use crate::formats::guard::guard;
use crate::input::Input;

const FILE_MAGIC: &[u8] = b"ARROW1";
/// A file ends with the length of its footer, and the magic again.
const TRAILER_BYTES: usize = 4 + FILE_MAGIC.len();

pub fn open(mut input: Input) -> Result<Source> {
    let start = input.peek(FILE_MAGIC.len() as u64)?;
    if start == FILE_MAGIC {
        let file = input.into_file()?;
        guard(|| open_file(file)).context("cut short or damaged")
    } else if start.starts_with(&CONTINUATION) {
        guard(|| open_stream(input.into_reader()))
    } else {
        bail!("not an Arrow IPC file or stream")
    }
}

fn open_stream(mut stream: impl Read + Send + 'static) -> Result<Source> {
    let first = CheckedMessage::read(&mut stream)?.context("the stream is empty")?;
    let header = first.header()?;
    let schema = header
        .header_as_schema()
        .context("the stream does not start with a schema")?;
    let messages = std::iter::from_fn(move || CheckedMessage::read(&mut stream).transpose());
    decode(schema, messages)
}

fn open_file(file: File) -> Result<Source> {
    let mut file = BufReader::new(file);
    let mut trailer = [0; TRAILER_BYTES];
    file.seek(SeekFrom::End(-(TRAILER_BYTES as i64)))?;
    file.read_exact(&mut trailer)?;
    let footer_length = read_footer_length(trailer)? as i64;
    file.seek(SeekFrom::End(-(TRAILER_BYTES as i64) - footer_length))?;
    let mut footer = Vec::new();
    read_more(&mut file, footer_length, &mut footer)?;
    let footer =
        arrow_ipc::root_as_footer(&footer).map_err(|_| anyhow!("the footer cannot be parsed"))?;

    let dictionaries = footer.dictionaries().unwrap_or_default();
    let batches = footer
        .recordBatches()
        .context("the footer lists no batches")?;
    let mut listed = Vec::new();
    for (blocks, kind) in [
        (dictionaries, MessageHeader::DictionaryBatch),
        (batches, MessageHeader::RecordBatch),
    ] {
        listed.extend(blocks.iter().map(|block| (*block, kind)));
    }
    let messages = listed
        .into_iter()
        .map(move |(block, kind)| read_listed(&mut file, &block, kind));
    decode(
        footer.schema().context("the footer has no schema")?,
        messages,
    )
}

fn read_listed(
    file: &mut BufReader<File>,
    block: &arrow_ipc::Block,
    kind: MessageHeader,
) -> Result<CheckedMessage> {
    let offset = block.offset();
    file.seek(SeekFrom::Start(offset as u64))?;
    match CheckedMessage::read(file)? {
        Some(message) if message.header()?.header_type() == kind => Ok(message),
        _ => bail!("damaged: there is no {kind:?} at byte {offset}, where the footer lists one"),
    }
}

fn decode(
    schema: arrow_ipc::Schema,
    mut messages: impl Iterator<Item = Result<CheckedMessage>> + Send + 'static,
) -> Result<Source> {
    ensure!(
        schema.endianness().equals_to_target_endianness(),
        "data of the other byte order is unsupported"
    );
    let schema = Arc::new(arrow_ipc::convert::fb_to_schema(schema));
    // With the first version, the decoder takes each message to be of the version that it names.
    let mut decoder = FileDecoder::new(schema.clone(), MetadataVersion::V1);
    let batches =
        std::iter::from_fn(move || guard(|| next_batch(&mut decoder, &mut messages)).transpose());
    Ok(Source::new(schema, None, batches))
}

fn next_batch(
    decoder: &mut FileDecoder,
    messages: &mut impl Iterator<Item = Result<CheckedMessage>>,
) -> Result<Option<RecordBatch>> {
    for message in messages {
        let message = message?;
        let block = message.block()?;
        match message.header()?.header_type() {
            MessageHeader::DictionaryBatch => decoder.read_dictionary(&block, &message.bytes)?,
            MessageHeader::RecordBatch => {
                return Ok(decoder.read_record_batch(&block, &message.bytes)?);
            }
            other => bail!("a message of the kind {other:?} where a batch was expected"),
        }
    }
    Ok(None)
}
