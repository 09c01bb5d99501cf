//! Turns stored bytes into text: it unpacks gzip, and decodes by the byte-order mark or else the
//! named encoding. Bytes that are no text are marked, never dropped or passed off as text.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use flate2::read::MultiGzDecoder;
use std::io::{self, ErrorKind, Read};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const MOST_BYTES_A_READ: usize = 256 << 10;

/// It gives `WouldBlock` if more may come later.
pub(super) type Bytes = Box<dyn Read + Send>;

/// Why reading has stopped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Supply {
    Enough,
    Dry,
    Ended,
}

pub(super) struct Decoded {
    bytes: Bytes,
    /// The first bytes, until there are enough to tell gzip by.
    magic: Option<Vec<u8>>,
    /// Gone at the end of the bytes.
    decoder: Option<Decoder>,
    /// What has been decoded and not yet taken.
    pub text: String,
    /// Where `text` has U+FFFD in place of malformed bytes, in ascending order.
    malformed: Vec<usize>,
}

impl Decoded {
    pub fn new(bytes: Bytes, encoding: &'static Encoding) -> Self {
        let (magic, decoder) = (Some(Vec::new()), Some(encoding.new_decoder()));
        Decoded { bytes, magic, decoder, text: String::new(), malformed: Vec::new() }
    }

    /// Reads until `text` has `len` bytes.
    pub fn fill(&mut self, len: usize) -> io::Result<Supply> {
        let mut buffer = vec![0; len.saturating_sub(self.text.len()).min(MOST_BYTES_A_READ)];
        while self.text.len() < len && self.decoder.is_some() {
            let wanted = buffer.len().min(len - self.text.len());
            match self.read(&mut buffer[..wanted]) {
                Ok(read) => self.decode(&buffer[..read]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Supply::Dry),
                Err(error) => return Err(error),
            }
        }
        Ok(if self.decoder.is_some() { Supply::Enough } else { Supply::Ended })
    }

    /// The places of malformed bytes among the first `len`.
    pub fn malformed_before(&self, len: usize) -> &[usize] {
        &self.malformed[..self.malformed.partition_point(|&at| at < len)]
    }

    /// Removes the first `len` bytes of the text, and returns them with their malformed places.
    pub fn take(&mut self, len: usize) -> (String, Vec<usize>) {
        let rest = self.text.split_off(len);
        let malformed = self.malformed.drain(..self.malformed_before(len).len()).collect();
        self.malformed.iter_mut().for_each(|at| *at -= len);
        (std::mem::replace(&mut self.text, rest), malformed)
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(magic) = &mut self.magic {
            let missing = GZIP_MAGIC.len() - magic.len();
            self.bytes.by_ref().take(missing as u64).read_to_end(magic)?;
        }
        if let Some(magic) = self.magic.take() {
            let is_gzip = magic == GZIP_MAGIC;
            let rest = std::mem::replace(&mut self.bytes, Box::new(io::empty()));
            let all = io::Cursor::new(magic).chain(rest);
            self.bytes = if is_gzip { Box::new(MultiGzDecoder::new(all)) } else { Box::new(all) };
        }
        self.bytes.read(buffer)
    }

    /// No bytes mean the end.
    fn decode(&mut self, mut bytes: &[u8]) {
        const ROOM_FOR_A_CHARACTER: usize = 16;
        const PIECE_BYTES: usize = 4 << 10;
        let is_last = bytes.is_empty();
        // Each call touches all the spare room of its output, which must not be the whole text's
        // once there is a call for each malformed byte.
        let mut piece: Option<String> = None;
        while let Some(decoder) = &mut self.decoder {
            self.text.reserve(bytes.len() + ROOM_FOR_A_CHARACTER);
            let out = piece.as_mut().unwrap_or(&mut self.text);
            let (result, read) = decoder.decode_to_string_without_replacement(bytes, out, is_last);
            if let Some(piece) = &mut piece {
                self.text.push_str(piece);
                piece.clear();
            }
            bytes = &bytes[read..];
            match result {
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                DecoderResult::InputEmpty => return,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => {
                    piece.get_or_insert_with(|| String::with_capacity(PIECE_BYTES));
                    self.malformed.push(self.text.len());
                    self.text.push(char::REPLACEMENT_CHARACTER);
                }
            }
        }
    }
}
