//! Shares the screen between results, messages and the progress bar, and keeps the input's control
//! characters off it.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use swiftrill::BoxError;
use swiftrill::files::Progress;

const WITH_TOTAL: &str = "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {decimal_bytes} read in {elapsed}";

#[derive(Clone)]
pub struct Terminal {
    /// Hidden at first, so that a short run shows none.
    bar: ProgressBar,
    shows_results: bool,
}

impl Terminal {
    pub fn new() -> Self {
        Terminal { bar: ProgressBar::hidden(), shows_results: io::stdout().is_terminal() }
    }

    /// Nothing is drawn unless standard error is a terminal.
    pub fn show(&self, progress: &Progress) -> Result<(), BoxError> {
        if self.bar.is_hidden() && io::stderr().is_terminal() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        let total = progress.total_bytes();
        let template = if total.is_some() { WITH_TOTAL } else { WITHOUT_TOTAL };
        self.bar.set_style(ProgressStyle::with_template(template)?);
        self.bar.update(|state| {
            state.set_len(total.unwrap_or(0).max(progress.bytes_read()));
            state.set_pos(progress.bytes_read());
        });
        Ok(())
    }

    pub fn hide_progress(&self) {
        self.bar.finish_and_clear();
    }

    pub fn tell(&self, line: impl Display) {
        self.bar.suspend(|| crate::tell(printable(&line.to_string())));
    }

    pub fn warn(&self, warning: impl Display) {
        self.tell(format_args!("warning: {warning}"));
    }

    /// Writes whole lines to standard output.
    pub fn print(&self, lines: &[u8]) -> io::Result<()> {
        if !self.shows_results {
            return io::stdout().write_all(lines);
        }
        let text = printable(&String::from_utf8_lossy(lines));
        self.bar.suspend(|| io::stdout().write_all(text.as_bytes()))
    }
}

/// Writes control characters other than the line feed as JSON does, so JSON stays valid.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => shown.push('\n'),
            _ if character.is_control() => shown += &format!("\\u{:04x}", u32::from(character)),
            _ => shown.push(character),
        }
    }
    shown
}
