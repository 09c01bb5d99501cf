//! Prints stored bytes as JSON. Whatever they are, the result is valid, and is one line of text.

use std::fmt::Write;

use super::decoder::skip;
use super::token::{Token, Tokens};
use super::{Datum, MAX_DEPTH};
use crate::Shape;

const F32: u8 = 0xca;

impl Datum<'_> {
    /// Appends what `Display` shows.
    #[inline]
    pub fn write_json(self, out: &mut String) {
        let (start, mut tokens) = (out.len(), Tokens(self.bytes));
        // A list, a map or a timeline adds up to two levels to its values.
        if item(&mut tokens, self.shape, MAX_DEPTH + 2, out).is_none() || !tokens.0.is_empty() {
            out.truncate(start);
            out.push_str("{\"malformed\":");
            hex(self.bytes, out);
            out.push('}');
        }
    }

    /// Appends any text as a JSON string, escaped as a datum's strings are.
    #[inline]
    pub fn write_text(text: &str, out: &mut String) {
        out.push('"');
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
            out.push_str(text);
        } else {
            text.chars().for_each(|c| character(c, out));
        }
        out.push('"');
    }
}

fn character(c: char, out: &mut String) {
    // These reorder or break the line around them.
    let is_layout = matches!(
        c,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    match c {
        '"' | '\\' => out.extend(['\\', c]),
        '\n' => out.push_str("\\n"),
        '\t' => out.push_str("\\t"),
        _ if c.is_control() || is_layout => _ = write!(out, "\\u{:04x}", u32::from(c)),
        _ => out.push(c),
    }
}

fn hex(bytes: &[u8], out: &mut String) {
    out.push_str("\"0x");
    bytes.iter().for_each(|byte| _ = write!(out, "{byte:02x}"));
    out.push('"');
}

/// Gives up on bytes that no encoder wrote.
fn item(tokens: &mut Tokens<'_>, shape: &Shape, depth_left: u8, out: &mut String) -> Option<()> {
    let shape = if let Shape::Key(shape) = shape { shape } else { shape };
    let marker = *tokens.0.first()?;
    match (tokens.read().ok()?, shape) {
        (Token::Nil, _) => out.push_str("null"),
        (Token::Bool(flag), _) => out.push_str(if flag { "true" } else { "false" }),
        (Token::Unsigned(nanos), Shape::Time) => time(nanos.into(), out)?,
        (Token::Signed(nanos), Shape::Time) => time(nanos.into(), out)?,
        (Token::Unsigned(n), _) => out.push_str(itoa::Buffer::new().format(n)),
        (Token::Signed(n), _) => out.push_str(itoa::Buffer::new().format(n)),
        (Token::Float(x), _) if x.is_nan() => out.push_str("\"NaN\""),
        (Token::Float(f64::INFINITY), _) => out.push_str("\"Infinity\""),
        (Token::Float(f64::NEG_INFINITY), _) => out.push_str("\"-Infinity\""),
        (Token::Float(x), _) if marker == F32 => write!(out, "{:?}", x as f32).ok()?,
        (Token::Float(x), _) => write!(out, "{x:?}").ok()?,
        (Token::Str(text), _) => Datum::write_text(str::from_utf8(text).ok()?, out),
        (Token::Bin(bytes), Shape::Wide { is_signed }) => {
            let bits = u128::from_be_bytes(bytes.try_into().ok()?);
            if *is_signed { write!(out, "{}", bits as i128) } else { write!(out, "{bits}") }
                .ok()?;
        }
        (Token::Bin(bytes), _) => hex(bytes, out),
        (Token::Array(len), _) => array(tokens, len, shape, depth_left.checked_sub(1)?, out)?,
        (Token::Map(len), _) => map(tokens, len, shape, depth_left.checked_sub(1)?, out)?,
    }
    Some(())
}

fn time(nanos: i128, out: &mut String) -> Option<()> {
    write!(out, "\"{}\"", jiff::Timestamp::from_nanosecond(nanos).ok()?).ok()
}

/// A struct in a key is stored without the names of its fields, and gets them back.
fn array(
    tokens: &mut Tokens<'_>,
    len: u64,
    shape: &Shape,
    depth: u8,
    out: &mut String,
) -> Option<()> {
    let fields = match shape {
        Shape::Struct(fields) if fields.len() as u64 == len => Some(fields),
        _ => None,
    };
    out.push(if fields.is_some() { '{' } else { '[' });
    for place in 0..len as usize {
        out.push_str(if place > 0 { "," } else { "" });
        if let Some(fields) = fields {
            Datum::write_text(&fields[place].0, out);
            out.push(':');
        }
        item(tokens, shape.item(place), depth, out)?;
    }
    out.push(if fields.is_some() { '}' } else { ']' });
    Some(())
}

/// A map is an object if its keys are all strings or all integers, and otherwise an array of pairs.
fn map(
    tokens: &mut Tokens<'_>,
    len: u64,
    shape: &Shape,
    depth: u8,
    out: &mut String,
) -> Option<()> {
    let is_object =
        matches!(shape, Shape::Struct(_) | Shape::Enum(_)) || has_plain_keys(tokens, len);
    let key_shape = if let Shape::Map(shapes) = shape { &shapes[0] } else { &Shape::Any };
    out.push(if is_object { '{' } else { '[' });
    for place in 0..len {
        out.push_str(if place > 0 { "," } else { "" });
        let name = Datum::new(tokens.0, &Shape::Any).as_str();
        let start = out.len();
        item(tokens, key_shape, depth, out)?;
        if !is_object {
            out.insert(start, '[');
        } else if !out[start..].starts_with('"') {
            let key = out.split_off(start);
            Datum::write_text(&key, out);
        }
        out.push(if is_object { ':' } else { ',' });
        item(tokens, shape.member(name), depth, out)?;
        out.push_str(if is_object { "" } else { "]" });
    }
    out.push(if is_object { '}' } else { ']' });
    Some(())
}

fn has_plain_keys(tokens: &Tokens<'_>, len: u64) -> bool {
    let (mut ahead, mut are_strings) = (Tokens(tokens.0), None);
    (0..len).all(|_| {
        let is_string = match ahead.read() {
            Ok(Token::Str(_)) => true,
            Ok(Token::Unsigned(_) | Token::Signed(_)) => false,
            _ => return false,
        };
        *are_strings.get_or_insert(is_string) == is_string && skip(&mut ahead, 1, 0).is_ok()
    })
}
