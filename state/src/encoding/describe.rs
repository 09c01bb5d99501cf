//! Prints an encoded key for an error message.
//!
//! Whatever the bytes are, the result is one short line with no control characters.

use std::fmt::{self, Write};

use super::decoder::check_structure;
use super::token::{Token, Tokens};

const MAX_CHARS: usize = 80;

/// Renders an encoded key as one escaped line, cut with `...` after 80 characters.
///
/// Bytes that are not a key are shown in hexadecimal.
///
/// ```
/// use swiftrill_state::{describe_key, encode_key};
///
/// let mut key = Vec::new();
/// encode_key(&("eu\n", 7), &mut key)?;
/// assert_eq!(describe_key(&key), r#"["eu\n", 7]"#);
/// # Ok::<(), swiftrill_state::CodecError>(())
/// ```
pub fn describe_key(key: &[u8]) -> String {
    let mut line = Line { text: String::new(), room: MAX_CHARS };
    let written = match check_structure(key) {
        Ok(()) => line.item(&mut Tokens(key)),
        Err(_) => line.write_str("malformed ").and_then(|()| line.hex(key)),
    };
    if written.is_err() {
        line.text.push_str("...");
    }
    line.text
}

/// Text that fails to grow once it is full, which ends the walk over a long key.
struct Line {
    text: String,
    room: usize,
}

impl Line {
    fn item(&mut self, tokens: &mut Tokens<'_>) -> fmt::Result {
        match tokens.read().map_err(|_| fmt::Error)? {
            Token::Nil => self.write_str("null"),
            Token::Bool(flag) => write!(self, "{flag}"),
            Token::Unsigned(n) => write!(self, "{n}"),
            Token::Signed(n) => write!(self, "{n}"),
            Token::Float(x) => write!(self, "{x:?}"),
            Token::Str(text) => write!(self, "{:?}", String::from_utf8_lossy(text)),
            Token::Bin(bytes) => self.hex(bytes),
            Token::Array(len) => self.list('[', len, ']', |line| line.item(tokens)),
            Token::Map(len) => self.list('{', len, '}', |line| {
                line.item(tokens)?;
                line.write_str(": ")?;
                line.item(tokens)
            }),
        }
    }

    fn list(
        &mut self,
        open: char,
        len: u64,
        close: char,
        mut entry: impl FnMut(&mut Self) -> fmt::Result,
    ) -> fmt::Result {
        self.write_char(open)?;
        for index in 0..len {
            if index > 0 {
                self.write_str(", ")?;
            }
            entry(self)?;
        }
        self.write_char(close)
    }

    fn hex(&mut self, bytes: &[u8]) -> fmt::Result {
        self.write_str("0x")?;
        bytes.iter().try_for_each(|byte| write!(self, "{byte:02x}"))
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for c in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
            self.text.push(c);
        }
        Ok(())
    }
}
