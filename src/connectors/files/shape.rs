//! Reads a line of JSON by the one before it, since most files have the same names on every line.
//!
//! What lies between the values of a line that was parsed in full is known to be well formed, and
//! to name certain fields. A line with the very same text there needs only its values looked at.

use super::scan::{self, Chunk};
use jiter::Jiter;

/// `L` says what a value is for.
pub(super) struct Shape<'a, L> {
    /// The text before each value.
    values: Vec<(&'a [u8], L)>,
    learnt_to: usize,
    /// The text after the last value, once the whole line has been learnt.
    ending: Option<&'a [u8]>,
}

impl<'a, L: Copy> Shape<'a, L> {
    pub fn new() -> Self {
        Shape { values: Vec::new(), learnt_to: 0, ending: None }
    }

    pub fn forget(&mut self) {
        self.values.clear();
        (self.learnt_to, self.ending) = (0, None);
    }

    pub fn learn_value(&mut self, line: &'a str, start: usize, end: usize, label: L) {
        self.values.push((&line.as_bytes()[self.learnt_to..start], label));
        self.learnt_to = end;
    }

    pub fn learn_ending(&mut self, line: &'a str) {
        self.ending = Some(&line.as_bytes()[self.learnt_to..]);
    }

    /// Gives `take` each value of the line that is the first `len` bytes of `text`, unless it turns
    /// out to differ or `take` declines. The rest of `text` only saves padding a chunk.
    #[inline(always)]
    pub fn read(
        &self,
        text: &'a str,
        len: usize,
        mut take: impl FnMut(L, &'a str) -> bool,
    ) -> Option<()> {
        let line = &text[..len];
        let (bytes, ending, mut end) = (line.as_bytes(), self.ending?, 0);
        for &(before, label) in &self.values {
            let start = bytes[end..].starts_with(before).then_some(end + before.len())?;
            end = end_of_value(text.as_bytes(), len, start)?;
            take(label, &line[start..end]).then_some(())?;
        }
        (&bytes[end..] == ending).then_some(())
    }
}

#[inline(always)]
fn end_of_value(text: &[u8], len: usize, start: usize) -> Option<usize> {
    let bytes = &text[..len];
    let digits_from =
        |at: usize| at + bytes[at..].iter().take_while(|it| it.is_ascii_digit()).count();
    match bytes.get(start)? {
        b'"' => {
            let is_special = |it: Chunk| it.places_of(b'"') | it.places_of(b'\\') | it.controls();
            let end = scan::find(text, start + 1, is_special);
            if bytes.get(end) == Some(&b'"') {
                return Some(end + 1);
            }
        }
        // With an exponent, what follows will differ from the line that was learnt.
        b'1'..=b'9' => {
            let end = digits_from(start);
            let has_fraction = matches!(bytes[end..], [b'.', b'0'..=b'9', ..]);
            return Some(if has_fraction { digits_from(end + 1) } else { end });
        }
        byte if byte.is_ascii_whitespace() => return None,
        _ => {}
    }
    let mut parser = Jiter::new(&bytes[start..]);
    parser.next_skip().ok().map(|()| start + parser.current_index())
}
