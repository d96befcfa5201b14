//! Text in another encoding, as UTF-8. Bytes that are not of that encoding are an error, and are never replaced.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

const DECODED_BYTES: usize = 64 << 10;

pub struct Decoded<R> {
    source: R,
    /// There is none once the text has ended.
    decoder: Option<Decoder>,
    ready: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Decoded<R> {
    pub fn new(source: R, encoding: &'static Encoding) -> Self {
        Self {
            source,
            decoder: Some(encoding.new_decoder_without_bom_handling()),
            ready: io::Cursor::default(),
        }
    }
}

impl<R: BufRead> Read for Decoded<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = self.source.fill_buf()?;
            let is_last = bytes.is_empty();
            let text = self.ready.get_mut();
            text.resize(DECODED_BYTES, 0);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, text, is_last);
            text.truncate(written);
            self.ready.set_position(0);
            self.source.consume(read);
            match result {
                DecoderResult::Malformed(..) => {
                    let name = decoder.encoding().name();
                    let message = format!("some of its bytes are not {name}; see --encoding");
                    return Err(io::Error::new(io::ErrorKind::InvalidData, message));
                }
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
        }
        self.ready.read(out)
    }
}
