//! A worker's view of one file: its records in file order, without ever waiting for the disk.
//!
//! Blocks are cut one after another and parsed side by side on the pool. A cursor keeps a few of
//! them on order, and hands out their records, or the first error, in file order.

use super::cutter::Cutter;
use super::disk::DiskFile;
use super::error::in_file;
use super::parse::{Decode, Outcome, Parsed};
use super::pool::Pool;
use super::row::Page;
use super::text::FilePosition;
use crate::connectors::background::lock;
use crate::{BoxError, Host};
use crossbeam_queue::ArrayQueue;
use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::task::Waker;

/// The text that the files of one source may have read ahead between them, unless they are so
/// many that their smallest blocks add up to more.
const READ_AHEAD_BYTES: usize = 4 << 20;
const BLOCK_BYTES: std::ops::RangeInclusive<usize> = 2 << 10..=128 << 10;
const MOST_THREADS: usize = 8;

/// What the cursors of one source share.
pub(super) struct Reading<T> {
    pool: Pool,
    threads: usize,
    decoding: Arc<Decoding<T>>,
    /// The cursors that have neither ended nor caught up.
    busy: AtomicUsize,
}

struct Decoding<T> {
    decode: Arc<Decode<T>>,
    /// Emptied buffers of records. A new one for each block would be faulted in anew.
    spares: ArrayQueue<Vec<Outcome<T>>>,
}

impl<T> Reading<T> {
    pub fn start(host: &Host, decode: Arc<Decode<T>>) -> Result<Self, BoxError> {
        let threads = host.workers().min(MOST_THREADS);
        let pool = Pool::start(host, "file-reader", threads)?;
        let decoding = Arc::new(Decoding { decode, spares: ArrayQueue::new(4 * threads) });
        Ok(Reading { pool, threads, decoding, busy: AtomicUsize::new(0) })
    }

    /// How many blocks a cursor may have on order, and their size.
    fn share(&self) -> (u64, usize) {
        let files = self.busy.load(Relaxed).max(1);
        let blocks = (4 * self.threads).div_ceil(files);
        let bytes = READ_AHEAD_BYTES / (files * blocks);
        (blocks as u64, bytes.clamp(*BLOCK_BYTES.start(), *BLOCK_BYTES.end()))
    }
}

/// What counts the changes of an input.
#[derive(Clone)]
pub(super) enum Origin {
    File(Arc<DiskFile>),
    Pipe(Arc<AtomicU64>),
}

impl Origin {
    fn changes(&self) -> u64 {
        match self {
            Origin::File(file) => file.changes.load(SeqCst),
            Origin::Pipe(changes) => changes.load(SeqCst),
        }
    }
}

/// What an order comes to.
type Answer<B> = Result<Delivery<B>, BoxError>;

enum Delivery<B> {
    Block(B),
    /// There was no whole record, after so many changes of the input.
    Dry(u64),
    /// Large records have made the blocks before it outgrow the read-ahead, so it cut nothing.
    Deferred,
}

/// The pool's side of a cursor.
struct Feed<T> {
    origin: Origin,
    decoding: Arc<Decoding<T>>,
    /// The cutter, until its text ends or fails, and the number of the next delivery.
    input: Mutex<(Option<Cutter>, u64)>,
    delivered: Mutex<BTreeMap<u64, Answer<Parsed<T>>>>,
    /// The text that has been cut, and not yet received.
    bytes_ahead: AtomicUsize,
    waker: Waker,
}

impl<T> Feed<T> {
    fn deliver(&self, bytes: usize) {
        let Some((number, cut)) = self.cut(bytes) else { return };
        let delivery = cut.and_then(|cut| match cut {
            Delivery::Block(page) => self.parse(page).map(Delivery::Block),
            Delivery::Dry(changes) => Ok(Delivery::Dry(changes)),
            Delivery::Deferred => Ok(Delivery::Deferred),
        });
        lock(&self.delivered).insert(number, delivery);
        self.waker.wake_by_ref();
    }

    fn cut(&self, bytes: usize) -> Option<(u64, Answer<Page>)> {
        let (cutter, next_number) = &mut *lock(&self.input);
        let changes = self.origin.changes();
        if cutter.is_some() && self.bytes_ahead.load(SeqCst) > 2 * READ_AHEAD_BYTES {
            *next_number += 1;
            return Some((*next_number - 1, Ok(Delivery::Deferred)));
        }
        let page = cutter.as_mut()?.next_page(bytes);
        if let Ok(Some(page)) = &page {
            self.bytes_ahead.fetch_add(page.block.text.len(), SeqCst);
        }
        if page.as_ref().map_or(true, |page| page.as_ref().is_some_and(|it| it.block.end.ended)) {
            *cutter = None;
        }
        *next_number += 1;
        Some((*next_number - 1, page.map(|it| it.map_or(Delivery::Dry(changes), Delivery::Block))))
    }

    fn parse(&self, page: Page) -> Result<Parsed<T>, BoxError> {
        let (layout, Decoding { decode, spares }) = (Arc::clone(&page.layout), &*self.decoding);
        // A panic in the user's decoder must end the job, not leave it waiting for the block.
        let parse = || Parsed::new(page, &**decode, spares.pop().unwrap_or_default());
        catch_unwind(AssertUnwindSafe(parse))
            .map_err(|_| in_file(&layout.path, "decoding a row panicked"))?
    }
}

pub(super) struct Cursor<T> {
    feed: Arc<Feed<T>>,
    reading: Arc<Reading<T>>,
    ordered: u64,
    received: u64,
    /// From the last delivery, if that was dry.
    dry_after: Option<u64>,
    is_busy: bool,
    /// Blocks that still have records, `buffered` of them in all.
    blocks: VecDeque<Parsed<T>>,
    buffered: usize,
    /// The place after the last block received.
    received_to: FilePosition,
    /// Whether any record has been taken, in this run or an earlier one.
    has_begun: bool,
}

impl<T: Send + 'static> Cursor<T> {
    pub fn new(cutter: Cutter, origin: Origin, reading: &Arc<Reading<T>>, waker: Waker) -> Self {
        let received_to = cutter.text.position();
        let feed = Arc::new(Feed {
            origin,
            decoding: Arc::clone(&reading.decoding),
            input: Mutex::new((Some(cutter), 0)),
            delivered: Mutex::default(),
            bytes_ahead: AtomicUsize::new(0),
            waker,
        });
        let mut cursor = Cursor {
            feed,
            reading: Arc::clone(reading),
            ordered: 0,
            received: 0,
            dry_after: None,
            is_busy: false,
            blocks: VecDeque::new(),
            buffered: 0,
            received_to,
            has_begun: received_to.offset > 0,
        };
        cursor.set_busy(!received_to.ended);
        cursor
    }

    pub fn file(&self) -> Option<&DiskFile> {
        match &self.feed.origin {
            Origin::File(file) => Some(file),
            Origin::Pipe(_) => None,
        }
    }

    /// Whether `records` are at hand, or else all that the input has for now. If not, the worker
    /// is woken when that may have changed.
    #[inline]
    pub fn has_ready(&mut self, records: usize) -> Result<bool, BoxError> {
        while self.buffered < records && !self.received_to.ended {
            if !self.receive()? {
                return Ok(!self.is_busy);
            }
        }
        Ok(true)
    }

    fn receive(&mut self) -> Result<bool, BoxError> {
        let delivery = lock(&self.feed.delivered).remove(&self.received).transpose()?;
        let has_received = delivery.is_some();
        self.received += u64::from(has_received);
        match delivery {
            Some(Delivery::Block(block)) => {
                (self.received_to, self.dry_after) = (block.end(), None);
                self.feed.bytes_ahead.fetch_sub(block.bytes(), SeqCst);
                self.buffered += block.records.len();
                self.blocks.extend(Some(block).filter(|block| !block.records.is_empty()));
            }
            Some(Delivery::Dry(changes)) => self.dry_after = Some(changes),
            Some(Delivery::Deferred) | None => {}
        }
        let has_ended = self.received_to.ended;
        let may_have_more = !has_ended && self.dry_after != Some(self.feed.origin.changes());
        self.set_busy(may_have_more || !has_ended && self.received < self.ordered);
        if may_have_more {
            self.order()?;
        }
        Ok(has_received)
    }

    fn order(&mut self) -> Result<(), BoxError> {
        let (blocks, bytes) = self.reading.share();
        while self.ordered < self.received + blocks {
            // Weak, so that a job that stops does not wait for blocks that nobody will read.
            let feed = Arc::downgrade(&self.feed);
            self.reading.pool.run(move || feed.upgrade().map_or((), |feed| feed.deliver(bytes)))?;
            self.ordered += 1;
        }
        Ok(())
    }

    fn set_busy(&mut self, is_busy: bool) {
        match (std::mem::replace(&mut self.is_busy, is_busy), is_busy) {
            (false, true) => self.reading.busy.fetch_add(1, Relaxed),
            (true, false) => self.reading.busy.fetch_sub(1, Relaxed),
            _ => return,
        };
    }

    #[inline]
    pub fn buffered(&self) -> usize {
        self.buffered
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.buffered == 0 && self.received_to.ended
    }

    #[inline]
    pub fn has_seen_end(&self) -> bool {
        self.received_to.ended
    }

    /// Whether it has given all that the input had when it last looked.
    pub fn has_caught_up(&self) -> bool {
        self.buffered == 0 && (self.received_to.ended || self.dry_after.is_some())
    }

    /// Gives `take` the next of the records that are at hand, `most` of them at most. Returns
    /// their number, and a length that none is above.
    #[inline]
    pub fn take(
        &mut self,
        most: usize,
        take: impl FnMut(Outcome<T>) -> Result<(), BoxError>,
    ) -> Result<(usize, usize), BoxError> {
        let Some(block) = self.blocks.front_mut() else { return Ok((0, 0)) };
        let (count, record_bytes) = (most.min(block.records.len()), block.record_bytes);
        self.buffered -= count;
        self.has_begun |= count > 0;
        block.records.drain(..count).try_for_each(take)?;
        if let Some(emptied) = self.blocks.pop_front_if(|block| block.records.is_empty()) {
            // When there are enough spares, this one is freed.
            let _ = self.feed.decoding.spares.push(emptied.records.into());
        }
        Ok((count, record_bytes))
    }

    pub fn position(&self) -> FilePosition {
        // At its start a log is known by its first rows, and past its header only by that header.
        if !self.has_begun && self.buffered > 0 && self.file().is_some_and(|it| it.is_followed) {
            return FilePosition::default();
        }
        self.blocks.front().map_or(self.received_to, Parsed::position)
    }
}
