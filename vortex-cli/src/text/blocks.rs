//! Cuts a text file into blocks of whole records, for threads to share.

use std::fs::File;
use std::io::{Read, Seek};

use anyhow::{Result, anyhow, ensure};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::{memchr_iter, memchr2_iter, memrchr};
use rayon::prelude::*;

use super::options::TextOptions;
use super::waves::tasks_per_wave;

/// Each block becomes one batch.
const BLOCK_BYTES: usize = 1 << 20;
/// Keeps a block's strings within the 32-bit offsets of one array.
const LONGEST_RECORD: usize = 1 << 30;

/// Whole records. The last one ends with a line break, like the others.
pub struct Block {
    pub text: String,
    pub first_line: usize,
}

/// Iterates over blocks. `whole_records` says how much of a buffer is whole records.
pub struct Blocks<F> {
    reader: DecodeReaderBytes<File, Vec<u8>>,
    whole_records: F,
    /// What has been read beyond the last block.
    rest: Vec<u8>,
    /// The line that the next block starts on.
    line: usize,
}

impl<F: Fn(&[u8]) -> usize + Copy> Blocks<F> {
    /// Starts again at the top of `file`, and skips `skipped_lines`.
    pub fn new(
        file: &File,
        options: &TextOptions,
        skipped_lines: usize,
        whole_records: F,
    ) -> Result<Self> {
        let mut file = file.try_clone()?;
        file.rewind()?;
        // UTF-8 is passed through and checked here, since the decoder would replace bad bytes without a word.
        let encoding = options
            .encoding
            .filter(|&encoding| encoding != encoding_rs::UTF_8);
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .strip_bom(true)
            .bom_override(true)
            .build(file);
        let mut blocks = Self {
            reader,
            whole_records,
            rest: Vec::new(),
            line: 1,
        };
        blocks.skip_to(skipped_lines.saturating_add(1))?;
        Ok(blocks)
    }

    /// Drops the lines above `line`. They need not be records, so quotes in them mean nothing.
    fn skip_to(&mut self, line: usize) -> Result<()> {
        while self.line < line {
            let Some(block) = self.cut(whole_lines)? else {
                break;
            };
            let skipped = lines(&block.text).take(line - block.first_line);
            let skipped_bytes = skipped.map(str::len).sum();
            // What the block holds beyond those lines is put back.
            self.rest.splice(..0, block.text[skipped_bytes..].bytes());
            self.line = self.line.min(line);
        }
        Ok(())
    }

    /// The next block, which ends where `whole` says.
    fn cut(&mut self, whole: impl Fn(&[u8]) -> usize) -> Result<Option<Block>> {
        let first_line = self.line;
        let mut bytes = std::mem::take(&mut self.rest);
        // Read until there is a whole record. The buffer doubles, so that a long one is not searched over and over.
        loop {
            ensure!(
                bytes.len() < LONGEST_RECORD,
                "line {first_line}: a row of over 1 GiB; is a quote never closed?"
            );
            let room = LONGEST_RECORD - bytes.len();
            let wanted = BLOCK_BYTES.max(bytes.len()).min(room);
            bytes.reserve(wanted + 1);
            let mut reader = self.reader.by_ref().take(wanted as u64);
            let is_at_end = reader.read_to_end(&mut bytes)? < wanted;
            if is_at_end {
                match bytes.last() {
                    None => return Ok(None),
                    Some(b'\n' | b'\r') => {}
                    Some(_) => bytes.push(b'\n'),
                }
                break;
            }
            let end = whole(&bytes);
            if end > 0 {
                self.rest = bytes.split_off(end);
                break;
            }
        }
        self.line += line_breaks(&bytes);
        let text = check_utf8(bytes, first_line)?;
        Ok(Some(Block { text, first_line }))
    }

    /// Maps the blocks a few at a time in parallel, and gives the results in order.
    pub fn map_parallel<T: Send>(
        mut self,
        map: impl Fn(Block) -> Result<T> + Sync,
    ) -> impl Iterator<Item = Result<T>> {
        let next_wave = move || {
            let blocks: Vec<_> = self.by_ref().take(tasks_per_wave()).collect();
            if blocks.is_empty() {
                return None;
            }
            let results = blocks.into_par_iter().map(|block| map(block?));
            Some(results.collect::<Vec<_>>())
        };
        std::iter::from_fn(next_wave).flatten()
    }
}

fn check_utf8(bytes: Vec<u8>, first_line: usize) -> Result<String> {
    let text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = first_line + line_breaks(valid);
        anyhow!("line {line}: not UTF-8 text; name its encoding, as in --encoding windows-1252")
    })?;
    // ASCII in UTF-16 is valid UTF-8 too, with a zero beside each letter.
    let looks_like_utf16 = first_line == 1 && text.bytes().take(2).any(|byte| byte == 0);
    ensure!(
        !looks_like_utf16,
        "line 1: not UTF-8 text; name its encoding, as in --encoding utf-16le"
    );
    Ok(text)
}

impl<F: Fn(&[u8]) -> usize + Copy> Iterator for Blocks<F> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        self.cut(self.whole_records).transpose()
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
