//! Keeps text in CSV from being run as a formula by a spreadsheet, in a way that can be undone.
//!
//! Such text is written in quotes, behind an apostrophe. So is text that would look guarded
//! already, and so taking one apostrophe off every guarded cell gives back exactly what was written.

use std::borrow::Cow;

pub(super) const GUARD: char = '\'';

#[inline]
pub(super) fn needs_guard(text: &str) -> bool {
    const STARTS: [char; 10] = ['=', '+', '-', '@', '\t', '\r', '＝', '＋', '－', '＠'];
    // `-inf` parses too, and is a formula.
    let is_number = || text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok();
    text.trim_start_matches([GUARD, ' ', '\n']).starts_with(STARTS) && !is_number()
}

/// The text that a quoted cell stands for.
#[inline]
pub(super) fn unguard(cell: Cow<'_, str>) -> Cow<'_, str> {
    match cell {
        _ if !cell.strip_prefix(GUARD).is_some_and(needs_guard) => cell,
        Cow::Borrowed(text) => Cow::Borrowed(&text[1..]),
        Cow::Owned(text) => Cow::Owned(text[1..].to_owned()),
    }
}
