//! Gives the pushes into a job one order, keeps them until a checkpoint covers them, and replays them.
//!
//! A push takes its place, its bytes and its slot in the input's queue under one lock, which no
//! worker ever takes. So the order of the journal is that of each queue, and a ticket does not
//! wait for the workers.

mod inputs;
mod ordering;
mod recovery;
mod replay;
mod scribe;
mod spans;
mod ticket;

pub(crate) use inputs::{Declared, Entrance, Inputs};
pub(crate) use ordering::{Place, Role};
pub(crate) use recovery::Recovery;
pub(crate) use replay::{Finish, Replay, ReplayBookmark};
pub(crate) use scribe::Scribe;
pub(crate) use spans::Spans;
pub(crate) use ticket::Issuer;
pub use ticket::Ticket;

use crate::hub::Hub;
use crate::time::{Clock, Timestamp};
use crate::wait::{Level, Parker, Refused, lock, try_lock};
use crossbeam_utils::Backoff;
use ordering::Sequence;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

/// Past this many bytes that wait for the disk, pushes wait too.
const MOST_PENDING_BYTES: usize = 32 << 20;
/// At this many, they are written whether or not anyone waits.
const URGENT_BYTES: usize = 1 << 20;

/// It lives as long as its job. Its numbers count this process's pushes, and a [`Scribe`] relates
/// them to those on disk.
pub(crate) struct Journal {
    desk: Mutex<Desk>,
    /// The place of the last push or cut, for readers whose queues are dry.
    place: Isolated<AtomicU64>,
    /// The place just before the last cut.
    cut: AtomicU64,
    /// How many entries have left `pending`.
    pub taken: Level,
    pub issuer: Arc<Issuer>,
    scribe: Arc<Parker>,
    pub is_stored: bool,
    clock: Arc<dyn Clock>,
    /// No push is dated earlier, even if the clock has been set back since the last run.
    earliest: AtomicI64,
}

/// On cache lines of its own, since one thread writes it or its neighbours and another reads it.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Isolated<T>(pub T);

#[derive(Default)]
struct Desk {
    pending: Vec<u8>,
    next: u64,
    sequence: Sequence,
    /// Whether the scribe must be woken for the next entry.
    is_scribe_idle: bool,
}

/// Some records of one input, on their way in.
pub(crate) trait Applicants {
    /// The encoded entries of the first `count`, or nothing in a job that stores none.
    fn entries(&self, count: usize) -> &[u8];

    /// Reserves room in the queue for some of them, and says for how many.
    fn admit(&mut self) -> Result<usize, Refused>;

    /// Queues the next.
    fn enqueue(&mut self, place: Place);
}

/// Why a push must wait, or is refused.
pub(crate) enum Denied {
    ByQueue(Refused),
    /// Until `taken` reaches this.
    ByDisk(u64),
}

impl Journal {
    pub fn new(hub: &Arc<Hub>, is_stored: bool, clock: &Arc<dyn Clock>) -> Self {
        let (scribe, desk) = (Arc::<Parker>::default(), Desk::default());
        Journal {
            place: Isolated(desk.sequence.place().bits().into()),
            desk: Mutex::new(desk),
            cut: 0.into(),
            taken: Level::default(),
            issuer: Issuer::new(hub, is_stored, Some(Arc::clone(&scribe))),
            scribe,
            is_stored,
            clock: Arc::clone(clock),
            earliest: i64::MIN.into(),
        }
    }

    /// The time of arrival for a push that is made now.
    #[inline]
    pub fn now(&self) -> Timestamp {
        self.clock.now().max(Timestamp::from_nanos(self.earliest.load(Ordering::Relaxed)))
    }

    /// Journals and queues as many of `applicants` as there is room for, and returns their numbers.
    #[inline]
    pub fn enter(
        &self,
        input: u32,
        applicants: &mut impl Applicants,
    ) -> Result<Range<u64>, Denied> {
        let mut desk = try_lock(&self.desk).unwrap_or_else(|| self.wait_for_desk());
        let before = desk.pending.len();
        if before >= MOST_PENDING_BYTES {
            return Err(Denied::ByDisk(desk.next));
        }
        let count = applicants.admit().map_err(Denied::ByQueue)?;
        desk.pending.extend_from_slice(applicants.entries(count));
        let last = desk.sequence.place();
        (0..count).for_each(|_| applicants.enqueue(desk.sequence.next(input)));
        let has_moved = desk.sequence.place() != last;
        if has_moved {
            self.place.0.store(desk.sequence.place().bits(), Ordering::Release);
        }
        let numbers = desk.next..desk.next + count as u64;
        desk.next = numbers.end;
        let has_grown_urgent = before < URGENT_BYTES && desk.pending.len() >= URGENT_BYTES;
        let must_wake = std::mem::take(&mut desk.is_scribe_idle) || has_grown_urgent;
        drop(desk);
        if must_wake {
            self.scribe.unpark();
        }
        if has_moved {
            // The other inputs' readers must pass the fence too, on whichever workers they are.
            self.issuer.hub.wake_all();
        }
        Ok(numbers)
    }

    /// Stands back for longer and longer, so that the holder makes a run of pushes with the desk in
    /// its cache. To sleep on the lock at once would cost that thread a system call for each.
    #[cold]
    fn wait_for_desk(&self) -> MutexGuard<'_, Desk> {
        let backoff = Backoff::new();
        while !backoff.is_completed() {
            backoff.snooze();
            if let Some(desk) = try_lock(&self.desk) {
                return desk;
            }
        }
        lock(&self.desk)
    }

    /// Every push with an earlier place is in its queue by now.
    #[inline]
    pub fn place(&self) -> Place {
        Place::from_bits(self.place.0.load(Ordering::Acquire))
    }

    /// The place of the last cut, for a reader that has seen a place beyond it.
    pub fn last_cut(&self) -> Place {
        Place::from_bits(self.cut.load(Ordering::Acquire))
    }

    /// Parts the pushes that the next checkpoint covers from the rest, and says how many they are.
    /// `request` sends the barrier before any later push, which so never waits for this thread.
    pub(super) fn cut(&self, request: impl FnOnce()) -> u64 {
        let mut desk = lock(&self.desk);
        self.cut.store(desk.sequence.place().bits(), Ordering::Release);
        self.place.0.store(desk.sequence.cut().bits(), Ordering::Release);
        request();
        desk.next
    }

    /// Readies it for a run that goes on from the processing time `reached`.
    pub fn begin_run(&self, inputs: &Inputs, reached: Timestamp) {
        self.earliest.fetch_max(reached.as_nanos(), Ordering::Relaxed);
        lock(&self.desk).sequence.cast(inputs.roles());
    }

    /// Swaps the pending entries for the empty `buffer`, and returns the number after the last.
    /// `meanwhile` runs before any further push.
    fn take(&self, buffer: &mut Vec<u8>, meanwhile: impl FnOnce()) -> u64 {
        let mut desk = lock(&self.desk);
        std::mem::swap(&mut desk.pending, buffer);
        meanwhile();
        let next = desk.next;
        drop(desk);
        self.taken.raise(next);
        next
    }

    /// How many bytes are pending. If none are, the next push wakes the scribe.
    fn pending_bytes(&self) -> usize {
        let mut desk = lock(&self.desk);
        desk.is_scribe_idle = desk.pending.is_empty();
        desk.pending.len()
    }
}
