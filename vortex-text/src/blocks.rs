//! Cuts text into blocks of whole records, for threads to share.

use std::io::Read;
use std::sync::Arc;

use memchr::{memchr_iter, memchr2_iter, memrchr};

use crate::error::{Result, ensure, invalid};
use crate::input::ByteStream;

/// Each block becomes one batch.
pub const BLOCK_BYTES: usize = 1 << 20;
/// Keeps a block's strings within the 32-bit offsets of one array.
pub const LONGEST_RECORD: usize = 1 << 30;

/// Which input of a table something came from.
#[derive(Clone, Default)]
pub struct Origin {
    pub position: usize,
    /// `None` if the table has no other input.
    pub name: Option<Arc<str>>,
}

/// Whole records. The last block of an input ends with a line break, unless it is empty.
pub struct Block<'a> {
    pub text: &'a str,
    pub first_line: usize,
    pub origin: Origin,
    /// Its input has no more.
    pub is_last: bool,
}

/// A [`Block`] that has yet to be checked for UTF-8, which any thread can do.
pub struct RawBlock {
    bytes: Vec<u8>,
    first_line: usize,
    is_last: bool,
}

impl RawBlock {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn check(&self, origin: Origin) -> Result<Block<'_>> {
        let text = simdutf8::compat::from_utf8(&self.bytes).map_err(|error| {
            let line = self.first_line + line_breaks(&self.bytes[..error.valid_up_to()]);
            invalid!(
                "line {line}: not UTF-8 text; name its encoding, as in --encoding windows-1252"
            )
        })?;
        Ok(Block {
            text,
            first_line: self.first_line,
            origin,
            is_last: self.is_last,
        })
    }
}

/// Knows where records end. It runs on one thread at a time, so it has to be quick.
pub trait Boundary: Send {
    /// How much of `bytes`, which starts with a record, is whole records. After 0, it is asked again with more.
    fn whole_records(&mut self, bytes: &[u8]) -> usize;
}

impl<F: FnMut(&[u8]) -> usize + Send> Boundary for F {
    fn whole_records(&mut self, bytes: &[u8]) -> usize {
        self(bytes)
    }
}

/// The text of one input, from some line on.
pub struct Blocks {
    /// `None` once it has ended.
    stream: Option<ByteStream>,
    /// What has been read beyond the last block.
    rest: Vec<u8>,
    /// The line that `rest` starts on.
    line: usize,
}

impl Blocks {
    pub fn new(stream: ByteStream) -> Self {
        Self {
            stream: Some(stream),
            rest: Vec::new(),
            line: 1,
        }
    }

    pub fn line(&self) -> usize {
        self.line
    }

    pub fn is_at_end(&self) -> bool {
        self.stream.is_none() && self.rest.is_empty()
    }

    /// The next `count` bytes, or fewer at the end. They will be read again.
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        let missing = count.saturating_sub(self.rest.len());
        if let Some(stream) = &mut self.stream {
            self.rest.reserve(missing);
            if stream.take(missing as u64).read_to_end(&mut self.rest)? < missing {
                self.stream = None;
                if !matches!(self.rest.last(), None | Some(b'\n' | b'\r')) {
                    self.rest.push(b'\n');
                }
            }
        }
        Ok(&self.rest[..count.min(self.rest.len())])
    }

    /// Drops `count` bytes that have been peeked at.
    pub fn consume(&mut self, count: usize) {
        self.line += line_breaks(&self.rest[..count]);
        self.rest.drain(..count);
    }

    /// Drops the lines above `line`. They need not be records, so quotes in them mean nothing.
    pub fn skip_to(&mut self, line: usize) -> Result<()> {
        while self.line < line && !self.is_at_end() {
            let length = self.measure(BLOCK_BYTES, &mut whole_lines)?;
            let skipped = line_ends(&self.rest[..length]).take(line - self.line);
            self.consume(skipped.last().unwrap_or(length));
        }
        Ok(())
    }

    /// A copy of the next lines, of about `bytes` in all. They will be read again.
    pub fn peek_lines(&mut self, bytes: usize) -> Result<RawBlock> {
        let length = self.measure(bytes, &mut whole_lines)?;
        Ok(RawBlock {
            bytes: self.rest[..length].to_vec(),
            first_line: self.line,
            is_last: self.stream.is_none() && length == self.rest.len(),
        })
    }

    /// The next block, of about `bytes`. It is empty at the end.
    pub fn cut(&mut self, bytes: usize, boundary: &mut dyn Boundary) -> Result<RawBlock> {
        let length = self.measure(bytes, boundary)?;
        // The block keeps the buffer, and only the little that lies beyond it is copied.
        let beyond = self.rest.split_off(length);
        let block = RawBlock {
            bytes: std::mem::replace(&mut self.rest, beyond),
            first_line: self.line,
            is_last: self.is_at_end(),
        };
        self.line += line_breaks(&block.bytes);
        Ok(block)
    }

    /// Reads about `bytes`, and at least one record, and gives the length of the whole records.
    fn measure(&mut self, bytes: usize, boundary: &mut dyn Boundary) -> Result<usize> {
        // The window doubles, so that a long record is not searched over and over.
        let mut wanted = bytes.min(LONGEST_RECORD);
        loop {
            let window = self.peek(wanted)?;
            if window.len() < wanted {
                return Ok(window.len());
            }
            let length = boundary.whole_records(window);
            if length > 0 {
                return Ok(length);
            }
            ensure!(
                wanted < LONGEST_RECORD,
                "line {}: a row of over 1 GiB; is a quote never closed?",
                self.line
            );
            wanted = LONGEST_RECORD.min(2 * wanted);
        }
    }
}

/// Where the lines of `bytes` end. A line ends with LF, CRLF or CR.
fn line_ends(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr2_iter(b'\n', b'\r', bytes)
        .map(|at| at + 1)
        .filter(|&end| !bytes[end - 1..].starts_with(b"\r\n"))
}

/// The lines of `text`, each with its line break.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    line_ends(text.as_bytes()).map(move |end| {
        let line = &text[start..end];
        start = end;
        line
    })
}

pub fn line_breaks(bytes: &[u8]) -> usize {
    let lone_returns = memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    memchr_iter(b'\n', bytes).count() + lone_returns.count()
}

/// How much of `bytes` is whole lines. A CR at the very end doesn't count, since its LF may be still to come.
pub fn whole_lines(bytes: &[u8]) -> usize {
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    memrchr(b'\n', bytes)
        .or_else(|| memrchr(b'\r', bytes))
        .map_or(0, |at| at + 1)
}
