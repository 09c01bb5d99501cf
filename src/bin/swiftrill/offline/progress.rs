//! The progress bar. It shows only on a terminal, and only while nothing is printed there.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Work that is over sooner gets no bar.
const PATIENCE: Duration = Duration::from_millis(200);
const STEPS: f64 = 1000.0;

enum Display {
    /// Since then, the user has seen nothing new.
    Waiting(Instant),
    Bar(ProgressBar),
}

/// It has no display unless standard error is a terminal.
pub struct Progress(Option<Mutex<Display>>);

impl Default for Progress {
    fn default() -> Self {
        Progress(io::stderr().is_terminal().then(|| Mutex::new(Display::Waiting(Instant::now()))))
    }
}

impl Progress {
    fn update(&self, update: impl FnOnce(&mut Display)) {
        if let Some(display) = &self.0 {
            update(&mut display.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    pub fn show(&self, share: f64) {
        self.update(|display| match display {
            Display::Bar(bar) => bar.set_position((share * STEPS) as u64),
            Display::Waiting(since) if since.elapsed() >= PATIENCE => {
                let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%");
                let bar = ProgressBar::new(STEPS as u64).with_style(style.expect("it is valid"));
                bar.set_position((share * STEPS) as u64);
                *display = Display::Bar(bar);
            }
            Display::Waiting(_) => {}
        });
    }

    /// Makes way for other output.
    pub fn clear(&self) {
        self.update(|display| {
            if let Display::Bar(bar) = std::mem::replace(display, Display::Waiting(Instant::now()))
            {
                bar.finish_and_clear();
            }
        });
    }
}
