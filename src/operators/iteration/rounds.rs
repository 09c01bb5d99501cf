//! Finds out which watermark a loop can pass on, and when it has ended.
//!
//! In a round, each head sends a probe behind the records that it has queued. Whatever had entered
//! the loop by then has left it when the probes are back, or was fed back meanwhile. So the input's
//! watermark can be passed on up to the earliest record fed back. The loop ends with a round that
//! began after the last watermark and had nothing fed back.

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
    pub is_idle: bool,
    pub has_ended: bool,
}

impl Standing {
    pub const FIRST: Standing =
        Standing { round: 0, released: Timestamp::MIN, is_idle: false, has_ended: false };
}

struct Ledger {
    standing: Standing,
    inputs: Lowest,
    /// The input's watermark when the round began.
    target: Timestamp,
    /// The probes of the round that are not back.
    away: usize,
    earliest: Option<Timestamp>,
}

pub(super) struct Rounds {
    ledger: Mutex<Ledger>,
    /// Counts the changes of the standing, which spares an idle step the lock.
    version: AtomicU64,
    queued: AtomicUsize,
    workers: usize,
    control: Arc<Control>,
}

impl Rounds {
    pub fn new(host: &Host) -> Self {
        let (workers, control) = (host.workers(), Arc::clone(&host.control));
        let ledger = Mutex::new(Ledger {
            standing: Standing::FIRST,
            inputs: Lowest::new(vec![Timestamp::MIN; workers]),
            target: Timestamp::MIN,
            away: 0,
            earliest: None,
        });
        Rounds { ledger, version: 0.into(), queued: 0.into(), workers, control }
    }

    /// The standing, if it has changed since `seen`.
    pub fn news(&self, seen: &mut u64) -> Option<Standing> {
        let version = self.version.load(Acquire);
        (std::mem::replace(seen, version) != version).then(|| lock(&self.ledger).standing)
    }

    /// A head has emitted every record that came before this watermark.
    pub fn post_input(&self, worker: usize, watermark: Timestamp, is_idle: bool) {
        self.update(|ledger| {
            ledger.inputs.switch_to(worker);
            ledger.inputs.raise(watermark);
            ledger.inputs.set_idle(is_idle);
        });
    }

    pub fn probe_returned(&self, earliest: Option<Timestamp>) {
        self.update(|ledger| {
            ledger.earliest = ledger.earliest.into_iter().chain(earliest).min();
            ledger.away -= 1;
            if ledger.away == 0 {
                let Ledger { standing, target, earliest, .. } = ledger;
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
        let has_more = input > released || released == Timestamp::MAX && !ledger.standing.has_ended;
        if has_more && ledger.away == 0 {
            (ledger.target, ledger.away) = (input, self.workers);
            ledger.standing.round += 1;
        }
        ledger.standing.is_idle = ledger.inputs.is_idle() && !has_more;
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
