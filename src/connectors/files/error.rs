//! The shapes of this connector's messages: each starts with the place it is about.

use crate::BoxError;
use std::fmt::Display;
use std::io;
use std::path::Path;

pub(super) fn in_file(path: &Path, cause: impl Display) -> BoxError {
    format!("{}: {cause}", path.display()).into()
}

pub(super) fn at_line(path: &Path, line: u64, cause: impl Display) -> BoxError {
    format!("{}, line {line}: {cause}", path.display()).into()
}

pub(super) fn in_field(name: impl Display, cause: impl Display) -> BoxError {
    format!("field `{name}`: {cause}").into()
}

pub(super) fn changed(path: &Path, how: &str) -> BoxError {
    let cause = format!(
        "the file has changed since the checkpoint: {how}; put the original back, or start over \
         with a new state directory"
    );
    in_file(path, cause)
}

pub(super) fn too_long(limit: usize) -> String {
    format!(
        "the record is longer than the limit of {limit} bytes; is a line break or a closing quote \
         missing?"
    )
}

pub(super) const NOT_TEXT: &str = "this is not UTF-8 text, or is damaged in the encoding that the \
     file is in; save the file as UTF-8 CSV or JSON Lines, or name its encoding, such as windows-1252";

/// For `map_err` on a file operation.
pub(super) fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> BoxError {
    move |cause| format!("cannot {action} {}: {cause}", path.display()).into()
}

/// Lists field names, short enough to read even if they came from something that is no header.
pub(super) fn list(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    const MOST_NAMES: usize = 100;
    const MOST_CHARS: usize = 60;
    let mut names = names.into_iter();
    let mut shown = Vec::new();
    for name in names.by_ref().take(MOST_NAMES) {
        let name: String = name.as_ref().chars().take(MOST_CHARS).collect();
        shown.push(format!("`{}`", name.replace(char::is_control, "\u{fffd}")));
    }
    shown.extend(names.next().map(|_| "and more".to_owned()));
    shown.join(", ")
}
