//! What a job must emit for the pushes in its journal.

use crate::support::sorted;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// In ticks.
pub const WINDOW: i64 = 10;
/// The one input that has idempotency keys and stale events.
pub const FIRST: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Payment,
    /// It may be behind the watermark.
    Stale,
    Rule,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Event {
    pub id: u32,
    pub key: u8,
    pub time: i64,
    pub kind: Kind,
}

impl Event {
    /// Sums of these tell sets of events apart.
    pub fn weight(&self) -> u64 {
        fastrand::Rng::with_seed(self.time as u64 ^ u64::from(self.id) << 32).u64(..1 << 40)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Push {
    pub input: usize,
    pub arrived_ms: u64,
    /// An event, or else a watermark.
    pub content: Result<Event, i64>,
}

pub fn checked_line(event: &Event, rules: u64) -> String {
    format!("checked {event:?} under {rules}")
}

pub fn late_line(event: &Event) -> String {
    format!("late {event:?}")
}

pub fn window_line(name: &str, key: u8, start: i64, weight: u64) -> String {
    format!("{name} {key} {start} {weight}")
}

/// Sorted.
pub fn expected_lines(journal: &[Push], horizon_ms: u64) -> Vec<String> {
    let (mut lines, mut windows, mut counted) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    let (mut rules, mut watermark) = (0, i64::MIN);
    for &Push { input, arrived_ms, content } in journal {
        let event = match content {
            Ok(event) => event,
            Err(time) => {
                watermark = if input == FIRST { watermark.max(time) } else { watermark };
                continue;
            }
        };
        let start = event.time - event.time % WINDOW;
        let mut add =
            |name| *windows.entry((name, event.key, start)).or_default() += event.weight();
        if input == FIRST {
            if counted.get(&event.id).is_some_and(|then| arrived_ms - then < horizon_ms) {
                continue;
            }
            counted.insert(event.id, arrived_ms);
            if start + WINDOW - 1 <= watermark {
                lines.push(late_line(&event))
            } else {
                add("first")
            }
        }
        match event.kind {
            Kind::Rule => rules += event.weight(),
            Kind::Stale => {}
            Kind::Payment => {
                lines.push(checked_line(&event, rules));
                add("all");
            }
        }
    }
    let results = windows.into_iter();
    lines.extend(results.map(|((name, key, start), sum)| window_line(name, key, start, sum)));
    sorted(lines)
}
