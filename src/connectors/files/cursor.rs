//! A worker's view of one file: its records in file order, without ever waiting for the disk.
//!
//! Blocks are cut one after another and parsed side by side on the pool. A cursor keeps a fixed
//! number of them on order, and hands out their records, or the first error, in file order.

use super::error::in_file;
use super::layout::Layout;
use super::parse::{Decode, Parsed};
use super::pool::Pool;
use super::row::Page;
use super::text::{Block, FilePosition, Text};
use crate::{BoxError, Emitter, Host, ReadStatus, Reader};
use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

/// The text that the files of one source may have read ahead between them, unless they are so
/// many that their smallest blocks add up to more.
const READ_AHEAD_BYTES: usize = 4 << 20;
const BLOCK_BYTES: std::ops::RangeInclusive<usize> = 2 << 10..=128 << 10;
const MOST_THREADS: usize = 8;

/// What the cursors of one source share.
pub(super) struct Reading<T> {
    pool: Pool,
    decode: Arc<Decode<T>>,
    block_bytes: usize,
    blocks_ahead: usize,
}

impl<T> Reading<T> {
    pub fn start(host: &Host, decode: Arc<Decode<T>>, files: usize) -> Result<Self, BoxError> {
        let threads = host.workers().min(MOST_THREADS);
        let blocks_ahead = (4 * threads).div_ceil(files);
        let share = READ_AHEAD_BYTES / (files * blocks_ahead);
        let block_bytes = share.clamp(*BLOCK_BYTES.start(), *BLOCK_BYTES.end());
        let pool = Pool::start(host, "file-reader", threads)?;
        Ok(Reading { pool, decode, block_bytes, blocks_ahead })
    }
}

/// The pool's side of a cursor.
struct Feed<T> {
    layout: Arc<Layout>,
    decode: Arc<Decode<T>>,
    /// The text, until it ends or fails, and the number of its next block.
    input: Mutex<(Option<Text>, u64)>,
    parsed: Mutex<BTreeMap<u64, Result<Parsed<T>, BoxError>>>,
    /// How many records the last block had, by which the next one's are sized.
    records_hint: AtomicUsize,
    waker: Waker,
}

impl<T> Feed<T> {
    fn parse_next_block(&self, bytes: usize) {
        let Some((number, block)) = self.cut_block(bytes) else { return };
        let parsed = block.and_then(|block| {
            let page = Page { layout: Arc::clone(&self.layout), block };
            let expected = self.records_hint.load(Ordering::Relaxed);
            // A panic in the user's decoder must end the job, not leave it waiting for the block.
            let parse = || Parsed::new(page, &*self.decode, expected + expected / 16);
            catch_unwind(AssertUnwindSafe(parse))
                .unwrap_or_else(|_| Err(in_file(&self.layout.path, "decoding a row panicked")))
        });
        if let Ok(parsed) = &parsed {
            self.records_hint.store(parsed.records.len(), Ordering::Relaxed);
        }
        lock(&self.parsed).insert(number, parsed);
        self.waker.wake_by_ref();
    }

    fn cut_block(&self, bytes: usize) -> Option<(u64, Result<Block, BoxError>)> {
        let (text, next_number) = &mut *lock(&self.input);
        let delimiter = self.layout.header.as_ref().map(|header| header.delimiter);
        let block = text.as_mut()?.next_block(bytes, delimiter).transpose()?;
        if !block.as_ref().is_ok_and(|block| !block.end.ended) {
            *text = None;
        }
        *next_number += 1;
        Some((*next_number - 1, block))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads one file of a [`FileSource`](super::FileSource).
pub struct Cursor<T> {
    feed: Arc<Feed<T>>,
    reading: Arc<Reading<T>>,
    blocks_ordered: u64,
    blocks_received: u64,
    /// Blocks that still have records, `buffered` of them in all.
    blocks: VecDeque<Parsed<T>>,
    buffered: usize,
    /// The place after the last block received.
    received_to: FilePosition,
}

impl<T: Send + 'static> Cursor<T> {
    pub(super) fn open(
        layout: Arc<Layout>,
        position: Option<FilePosition>,
        reading: Arc<Reading<T>>,
        host: &Host,
    ) -> Result<Self, BoxError> {
        let mut text = layout.text()?;
        if let Some(position) = position {
            text.resume(position)?;
        }
        text.skip_to(layout.header.as_ref().map_or(0, |header| header.end as u64))?;
        let received_to = text.position();
        let feed = Arc::new(Feed {
            layout,
            decode: Arc::clone(&reading.decode),
            input: Mutex::new((Some(text), 0)),
            parsed: Mutex::default(),
            records_hint: AtomicUsize::new(0),
            waker: host.waker(),
        });
        let (blocks_ordered, blocks_received, blocks) = (0, 0, VecDeque::new());
        Ok(Cursor {
            feed,
            reading,
            blocks_ordered,
            blocks_received,
            blocks,
            buffered: 0,
            received_to,
        })
    }

    /// Whether `records` are at hand, or else all that the file has left. If not, the worker is
    /// woken when that may have changed.
    #[inline]
    pub(super) fn has_ready(&mut self, records: usize) -> Result<bool, BoxError> {
        while self.buffered < records && !self.received_to.ended {
            if !self.receive_block()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn receive_block(&mut self) -> Result<bool, BoxError> {
        let block = lock(&self.feed.parsed).remove(&self.blocks_received).transpose()?;
        let received = block.is_some();
        if let Some(block) = block {
            self.blocks_received += 1;
            self.received_to = block.end();
            if block.records.len() > 0 {
                self.buffered += block.records.len();
                self.blocks.push_back(block);
            }
        }
        let limit = self.blocks_received + self.reading.blocks_ahead as u64;
        while self.blocks_ordered < limit && !self.received_to.ended {
            // Weak, so that a job that stops does not wait for blocks that nobody will read.
            let (feed, bytes) = (Arc::downgrade(&self.feed), self.reading.block_bytes);
            self.reading.pool.run(move || {
                if let Some(feed) = feed.upgrade() {
                    feed.parse_next_block(bytes);
                }
            })?;
            self.blocks_ordered += 1;
        }
        Ok(received)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.buffered == 0 && self.received_to.ended
    }

    /// Takes the next record, if it is at hand.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<T> {
        let record = self.blocks.front_mut()?.records.next();
        self.note_taken(1);
        record
    }

    #[inline]
    fn note_taken(&mut self, records: usize) {
        self.buffered -= records;
        self.blocks.pop_front_if(|block| block.records.len() == 0);
    }
}

impl<T: Send + 'static> Reader for Cursor<T> {
    type Record = T;
    type Position = FilePosition;

    fn read(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        if !self.has_ready(1)? {
            return Ok(ReadStatus::Unavailable);
        }
        if let Some(block) = self.blocks.front_mut() {
            let records = out.room().min(block.records.len());
            out.emit_all(block.records.by_ref().take(records));
            self.note_taken(records);
        }
        Ok(if self.has_ended() { ReadStatus::End } else { ReadStatus::More })
    }

    fn position(&self) -> FilePosition {
        self.blocks.front().map_or(self.received_to, Parsed::position)
    }
}
