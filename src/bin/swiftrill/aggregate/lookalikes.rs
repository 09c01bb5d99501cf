//! Points out keys that were probably meant to be one, such as `North` and `NORTH`.
//!
//! They are never merged: in codes and ids, case does tell two things apart.

use super::event::KEY_SEPARATOR;
use super::terminal::Terminal;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use unicode_normalization::UnicodeNormalization;

const MOST_RESULTS_CHECKED: usize = 10_000;
const MOST_KEY_BYTES: usize = 200;

pub struct Lookalikes {
    checks_left: AtomicUsize,
    /// The first key that had each folded form.
    keys: Mutex<HashMap<String, String>>,
    terminal: Terminal,
}

impl Lookalikes {
    pub fn new(terminal: Terminal) -> Self {
        Lookalikes { checks_left: MOST_RESULTS_CHECKED.into(), keys: Mutex::default(), terminal }
    }

    pub fn check(&self, key: &str) {
        let count_down = |left: usize| left.checked_sub(1);
        let is_due = self.checks_left.try_update(Ordering::Relaxed, Ordering::Relaxed, count_down);
        if is_due.is_err() || key.len() > MOST_KEY_BYTES {
            return;
        }
        let folded = fold(key);
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        let first = keys.entry(folded).or_insert_with(|| key.to_owned());
        if first != key && self.checks_left.swap(0, Ordering::Relaxed) > 0 {
            let [a, b] = [first.as_str().min(key), first.as_str().max(key)]
                .map(|key| key.replace(KEY_SEPARATOR, ", "));
            self.terminal.warn(format_args!("the keys {a} and {b} look alike, and are kept apart"));
        }
    }
}

/// Drops case, width, JSON type, outer spaces and a final stop.
fn fold(key: &str) -> String {
    let plain = key.nfkc().collect::<String>().to_lowercase();
    let parts =
        plain.split(KEY_SEPARATOR).map(|it| it.trim_matches(['"', ' ']).trim_end_matches('.'));
    parts.collect::<Vec<_>>().join("\n")
}
