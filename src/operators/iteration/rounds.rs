//! Finds out which watermark a loop can pass on, and when it has ended.
//!
//! In a round, each head sends a probe behind the records that it has queued. Whatever had entered
//! the loop by then has left it when the probes are back, or was fed back meanwhile. So the input's
//! watermark can be passed on up to the earliest record fed back. The loop ends with a round that
//! began after the last watermark and had nothing fed back, and it takes such a round as well to
//! pass on that the input is idle or caught up.

use crate::checkpoint::Control;
use crate::runtime::{BATCH_RECORDS, Host, lock};
use crate::time::{Lowest, Timestamp};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

/// New input waits while this many records are queued on all workers together.
const ADMITTING_RECORDS: usize = 64 * BATCH_RECORDS;

/// What the heads act on.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Standing {
    /// The newest round, from 1.
    pub round: u64,
    pub released: Timestamp,
    /// When the input was last caught up, if all that had come by then has left.
    pub quiet: Timestamp,
    pub is_idle: bool,
    pub has_ended: bool,
}

impl Standing {
    pub const FIRST: Standing = Standing {
        round: 0,
        released: Timestamp::MIN,
        quiet: Timestamp::MIN,
        is_idle: false,
        has_ended: false,
    };
}

struct Ledger {
    standing: Standing,
    inputs: Lowest,
    /// When each input was last caught up, or `MAX` once it has ended.
    quiet: Vec<Timestamp>,
    /// The input's watermark when the round began.
    target: Timestamp,
    quiet_target: Timestamp,
    tails: usize,
    /// The probes of the round that are not back.
    away: usize,
    earliest: Option<Timestamp>,
    /// Whether the input has been idle since the round began.
    is_emptying: bool,
    /// Whether such a round had nothing fed back.
    is_empty: bool,
}

pub(super) struct Rounds {
    ledger: Mutex<Ledger>,
    /// Counts the changes of the standing, which spares an idle step the lock.
    version: AtomicU64,
    queued: AtomicUsize,
    control: Arc<Control>,
}

impl Rounds {
    pub fn new(host: &Host) -> Self {
        let ledger = Mutex::new(Ledger {
            standing: Standing::FIRST,
            inputs: Lowest::new(vec![Timestamp::MIN]),
            quiet: Vec::new(),
            target: Timestamp::MIN,
            quiet_target: Timestamp::MIN,
            tails: 0,
            away: 0,
            earliest: None,
            is_emptying: false,
            is_empty: false,
        });
        Rounds { ledger, version: 0.into(), queued: 0.into(), control: Arc::clone(&host.control) }
    }

    /// Counts in a head, before the job starts, and returns its place.
    pub fn add_input(&self) -> usize {
        let mut ledger = lock(&self.ledger);
        ledger.quiet.push(Timestamp::MIN);
        ledger.inputs = Lowest::new(vec![Timestamp::MIN; ledger.quiet.len()]);
        ledger.quiet.len() - 1
    }

    pub fn add_tail(&self) {
        lock(&self.ledger).tails += 1;
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.ledger).standing.has_ended
    }

    /// The standing, if it has changed since `seen`.
    pub fn news(&self, seen: &mut u64) -> Option<Standing> {
        let version = self.version.load(Acquire);
        (std::mem::replace(seen, version) != version).then(|| lock(&self.ledger).standing)
    }

    /// A head has emitted every record that came before this watermark.
    pub fn post_input(&self, place: usize, watermark: Timestamp, is_idle: bool) {
        self.update(|ledger| {
            ledger.inputs.switch_to(place);
            ledger.inputs.raise(watermark);
            ledger.inputs.set_idle(is_idle);
            if watermark == Timestamp::MAX {
                ledger.quiet[place] = watermark;
            }
            if !ledger.inputs.is_idle() {
                (ledger.is_emptying, ledger.is_empty) = (false, false);
            }
        });
    }

    pub fn post_quiet(&self, place: usize, at: Timestamp) {
        self.update(|ledger| ledger.quiet[place] = ledger.quiet[place].max(at));
    }

    pub fn probe_returned(&self, earliest: Option<Timestamp>) {
        self.update(|ledger| {
            ledger.earliest = ledger.earliest.into_iter().chain(earliest).min();
            ledger.away -= 1;
            if ledger.away == 0 {
                ledger.is_empty = ledger.is_emptying && ledger.earliest.is_none();
                let Ledger { standing, target, quiet_target, earliest, .. } = ledger;
                standing.quiet = if earliest.is_none() { *quiet_target } else { standing.quiet };
                standing.has_ended = standing.released == Timestamp::MAX && earliest.is_none();
                let safe = earliest.take().map_or(*target, |time| time.plus(-1).min(*target));
                standing.released = standing.released.max(safe);
            }
        });
    }

    fn update(&self, change: impl FnOnce(&mut Ledger)) {
        let mut ledger = lock(&self.ledger);
        let before = ledger.standing;
        change(&mut ledger);
        let (input, released) = (ledger.inputs.lowest(), ledger.standing.released);
        let is_idle = ledger.inputs.is_idle();
        let has_more = input > released
            || released == Timestamp::MAX && !ledger.standing.has_ended
            || is_idle && !ledger.is_empty;
        let quiet = ledger.quiet.iter().copied().min().filter(|at| *at < Timestamp::MAX);
        let quiet = quiet.unwrap_or(ledger.standing.quiet);
        if (has_more || quiet > ledger.standing.quiet) && ledger.away == 0 {
            ledger.quiet_target = quiet;
            (ledger.target, ledger.away, ledger.is_emptying) = (input, ledger.tails, is_idle);
            ledger.standing.round += 1;
        }
        ledger.standing.is_idle = is_idle && !has_more;
        if ledger.standing != before {
            drop(ledger);
            self.version.fetch_add(1, Release);
            self.control.wake_all();
        }
    }

    pub fn admits_input(&self) -> bool {
        self.queued.load(Relaxed) < ADMITTING_RECORDS
    }

    pub fn add_queued(&self, records: usize) {
        self.queued.fetch_add(records, Relaxed);
    }

    pub fn remove_queued(&self, records: usize) {
        let before = self.queued.fetch_sub(records, Relaxed);
        if before >= ADMITTING_RECORDS && before - records < ADMITTING_RECORDS {
            self.control.wake_all();
        }
    }
}
