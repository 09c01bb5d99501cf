//! The one way in: every kind of push, from a handle or a producer, of one record or many.

use super::load::Load;
use super::{Ingress, Item, Lane, PushError, Queued};
use crate::checkpoint::{Applicants, Denied, Place, Ticket};
use crate::error::{Error, ErrorKind};
use crate::hub::{Patience, Status};
use crate::time::Timestamp;
use crate::wait::{Level, Refused};
use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use swiftrill_state::{MAX_EVENT_BYTES, Pushed};

/// How long a push waits on a full queue for the job to be started.
const START_PATIENCE: Duration = Duration::from_secs(5);
/// A batch goes in by pieces of this size, so that no push waits long for the journal's lock.
const PIECE_RECORDS: usize = 256;
const PIECE_BYTES: usize = 64 << 10;

/// The encoded entries of a piece. They are made outside the journal's lock.
#[derive(Default)]
struct Encoded {
    event: Vec<u8>,
    entries: Vec<u8>,
    ends: Vec<usize>,
}

thread_local! {
    static ENCODED: Cell<Option<Box<Encoded>>> = const { Cell::new(None) };
}

/// A producer's own queue.
pub(super) type Ring<T> = (rtrb::Producer<T>, Arc<Lane>);

/// One push, until all of it is in.
pub(super) struct Offer<'a, T, L> {
    ingress: &'a Ingress<T>,
    ring: Option<&'a mut Ring<T>>,
    load: L,
    /// Those that its ticket must wait for. They may take in other pushes.
    numbers: Option<Range<u64>>,
}

enum Obstacle {
    Denied(Denied),
    Unstorable(Error),
}

struct Piece<'a, T, L> {
    ingress: &'a Ingress<T>,
    load: &'a mut L,
    encoded: Option<&'a Encoded>,
    arrived: Timestamp,
}

impl<T, L: Load<T>> Applicants for Piece<'_, T, L> {
    #[inline]
    fn entries(&self, count: usize) -> &[u8] {
        self.encoded.map_or(&[], |it| &it.entries[..it.ends[count - 1]])
    }

    #[inline]
    fn admit(&mut self) -> Result<usize, Refused> {
        let wanted = self.encoded.map_or(self.load.len(), |it| it.ends.len());
        self.ingress.lane.admit(wanted.min(PIECE_RECORDS)).map(|it| (it.end - it.start) as usize)
    }

    #[inline]
    fn enqueue(&mut self, place: Place) {
        let queued = Queued { item: self.load.pop(), place, arrived: self.arrived };
        assert!(self.ingress.queue.push(queued).is_ok(), "the door has counted it");
    }
}

impl<'a, T, L: Load<T>> Offer<'a, T, L> {
    #[inline]
    pub fn new(ingress: &'a Ingress<T>, ring: Option<&'a mut Ring<T>>, load: L) -> Self {
        Offer { ingress, ring, load, numbers: None }
    }

    fn lane(&self) -> &Lane {
        self.ring.as_ref().map_or(&self.ingress.lane, |ring| &ring.1)
    }

    /// Puts in as much as there is room for.
    #[inline]
    fn advance(&mut self) -> Result<(), Obstacle> {
        while self.load.len() > 0 {
            let numbers = match self.ingress.journalled {
                None => self.queue_piece().map_err(|it| Obstacle::Denied(Denied::ByQueue(it)))?,
                Some(_) => self.journal_piece()?,
            };
            self.ingress.wake_reader();
            self.numbers.get_or_insert(numbers.clone()).end = numbers.end;
        }
        Ok(())
    }

    #[inline]
    fn queue_piece(&mut self) -> Result<Range<u64>, Refused> {
        let Offer { ingress, load, .. } = self;
        let wanted = load.len().min(PIECE_RECORDS);
        if let Some((ring, lane)) = &mut self.ring {
            let numbers = lane.admit(wanted)?;
            for _ in numbers.clone() {
                let Item::Record(record) = load.pop() else {
                    unreachable!("a producer has only records")
                };
                assert!(ring.push(record).is_ok(), "the door has counted it");
            }
            return Ok(numbers);
        }
        let numbers = ingress.lane.admit(wanted)?;
        let mut piece = Piece { ingress, load, encoded: None, arrived: Timestamp::MIN };
        numbers.clone().for_each(|_| piece.enqueue(Place::default()));
        // Whoever was let in later may have got into the queue sooner.
        Ok(numbers.start..ingress.lane.door.0.admitted().0)
    }

    #[inline]
    fn journal_piece(&mut self) -> Result<Range<u64>, Obstacle> {
        let Ingress { journal, journalled, .. } = self.ingress;
        let (input, codec) = journalled.as_ref().expect("it is journalled");
        let arrived = journal.now();
        let mut encoded = None;
        if journal.is_stored {
            let buffers = ENCODED.try_with(Cell::take).ok().flatten().unwrap_or_default();
            let Encoded { event, entries, ends } = &mut **encoded.insert(buffers);
            entries.clear();
            ends.clear();
            while ends.len() < self.load.len().min(PIECE_RECORDS) && entries.len() < PIECE_BYTES {
                event.clear();
                let pushed = match self.load.peek(ends.len()) {
                    Item::Watermark(watermark) => Pushed::Watermark(watermark.as_nanos()),
                    Item::Record(record) => match (codec.encode)(record, event) {
                        Ok(()) if event.len() <= MAX_EVENT_BYTES => Pushed::Event(event),
                        _ if !ends.is_empty() => break,
                        Ok(()) => return Err(unstorable(too_large(event.len()))),
                        Err(cause) => return Err(unstorable(cause)),
                    },
                };
                pushed.encode(*input, arrived.as_nanos(), entries);
                ends.push(entries.len());
            }
        }
        let (ingress, load) = (self.ingress, &mut self.load);
        let mut piece = Piece { ingress, load, encoded: encoded.as_deref(), arrived };
        let entered = journal.enter(*input, &mut piece).map_err(Obstacle::Denied);
        let reusable = encoded.filter(|it| it.entries.capacity() <= 4 * PIECE_BYTES);
        let _ = ENCODED.try_with(|cell| cell.set(reusable));
        entered
    }

    #[inline]
    fn ticket(self) -> Ticket {
        let issuer = match self.ingress.journalled {
            Some(_) => &self.ingress.journal.issuer,
            None => &self.lane().issuer,
        };
        Ticket::new(issuer, self.numbers.clone().unwrap_or_default())
    }

    #[cold]
    fn refuse(self, obstacle: Obstacle) -> PushError<L::Rest> {
        let (is_shut, failure) = (self.ingress.is_shut(), self.ingress.failure.get().cloned());
        let rest = self.load.into_rest();
        match (obstacle, failure) {
            (Obstacle::Unstorable(cause), _) => PushError::Unstorable(rest, cause),
            (_, Some(cause)) => PushError::Failed(rest, cause),
            (Obstacle::Denied(Denied::ByQueue(Refused::Closed)), _) => PushError::Closed(rest),
            _ if is_shut => PushError::Closed(rest),
            _ => PushError::Full(rest),
        }
    }

    #[inline]
    pub fn attempt(mut self) -> Result<Ticket, PushError<L::Rest>> {
        match self.advance() {
            Ok(()) => Ok(self.ticket()),
            Err(obstacle) => Err(self.refuse(obstacle)),
        }
    }

    /// On a thread that the job needs in order to make room, it does not wait.
    #[inline]
    pub fn block(mut self) -> Result<Ticket, PushError<L::Rest>> {
        if self.advance().is_ok() {
            return Ok(self.ticket());
        }
        let hub = &self.ingress.hub;
        if hub.is_own_thread() {
            return self.attempt();
        }
        crate::wait::block_on(self.persist(&hub.patience(Duration::MAX)))
    }

    /// Waits for room for as long as `patience` lasts, through any restarts.
    pub async fn persist(mut self, patience: &Patience<'_>) -> Result<Ticket, PushError<L::Rest>> {
        let Ingress { hub, journal, .. } = self.ingress;
        loop {
            let limit = self.lane().limit.0.get();
            let Err(obstacle) = self.advance() else { return Ok(self.ticket()) };
            let (level, target): (&Level, _) = match obstacle {
                _ if self.ingress.is_shut() => return Err(self.refuse(obstacle)),
                Obstacle::Denied(Denied::ByDisk(taken)) => (&journal.taken, taken),
                Obstacle::Denied(Denied::ByQueue(Refused::Full)) => {
                    (&self.lane().limit.0, limit.saturating_add(1))
                }
                _ => return Err(self.refuse(obstacle)),
            };
            let is_started = || !matches!(hub.status(), Status::NotStarted);
            let brief = (!is_started()).then(|| hub.patience(START_PATIENCE));
            let (room, patience) = (level.reach(target), patience.through_restarts());
            let waited = match &brief {
                Some(brief) => patience.guard("room", brief.guard("start", room)).await,
                None => patience.guard("room", room).await.map(Ok),
            };
            match waited {
                Err(_) => return self.attempt(),
                Ok(Err(_)) if !is_started() => {
                    return Err(PushError::NotStarted(self.load.into_rest()));
                }
                Ok(_) => {}
            }
        }
    }
}

#[cold]
fn unstorable(cause: impl Into<crate::BoxError>) -> Obstacle {
    Obstacle::Unstorable(Error::new(ErrorKind::Storage, "it cannot be journalled").caused_by(cause))
}

fn too_large(bytes: usize) -> String {
    format!("it takes {bytes} bytes, over the limit of {MAX_EVENT_BYTES}")
}
