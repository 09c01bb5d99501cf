//! One partition: a single file, several that are merged, or those that a followed path comes to.
//!
//! The next record always comes from the file that has got least far in event time, the first such
//! file on a tie. So when a record is read, the progress of the whole is that of its own file. With
//! no time to go by, that is one file after the other. A followed file that has caught up holds
//! nobody back.

use super::cursor::Cursor;
use super::disk::{Beginning, DiskFile, Identity};
use super::error::changed;
use super::follow::Following;
use super::generations::HEAD_BYTES;
use super::text::FilePosition;
use crate::{BoxError, Emitter, ReadStatus, Reader, Timestamp};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::SystemTime;

pub(super) type TimeOf<T> = fn(&T) -> Timestamp;

/// How far one file has been read.
#[derive(Serialize, Deserialize)]
pub struct FileMark {
    pub(super) file: String,
    pub(super) index: usize,
    pub(super) position: FilePosition,
    pub(super) reached: Timestamp,
    /// Only a followed file has them.
    pub(super) identity: Option<Identity>,
    pub(super) has_caught_up: bool,
    pub(super) beginning: Option<Beginning>,
    /// When it was last seen, while so little is read that the next generation may begin the same.
    pub(super) seen_at: Option<SystemTime>,
}

pub(super) struct Member<T> {
    name: String,
    index: usize,
    cursor: Cursor<T>,
    /// The latest time among the records taken.
    reached: Timestamp,
    /// Whether the restored checkpoint had taken some of its records, and knew of another.
    was_part_read: bool,
    /// Until then its mark is needed, to find what came after it.
    has_successor: bool,
}

impl<T: Send + 'static> Member<T> {
    pub fn new(name: String, index: usize, cursor: Cursor<T>, mark: Option<&FileMark>) -> Self {
        let reached = mark.map_or(Timestamp::MIN, |mark| mark.reached);
        let was_part_read = reached > Timestamp::MIN
            && !cursor.has_ended()
            && cursor.file().is_some_and(|file| !file.is_followed);
        Member { name, index, cursor, reached, was_part_read, has_successor: false }
    }

    fn is_spent(&self) -> bool {
        self.cursor.has_ended() && self.has_successor
    }
}

/// Reads one partition of a [`FileSource`](super::FileSource).
pub struct FileReader<T> {
    members: Vec<Member<T>>,
    time: Option<TimeOf<T>>,
    following: Option<Following<T>>,
    /// How many members are known to be in `unfinished` or to have nothing.
    admitted: usize,
    /// `reached` and the place of each member that is expected to have another record.
    unfinished: BinaryHeap<Reverse<(Timestamp, usize)>>,
}

impl<T: Send + 'static> FileReader<T> {
    pub(super) fn new(
        members: Vec<Member<T>>,
        time: Option<TimeOf<T>>,
        following: Option<Following<T>>,
    ) -> Self {
        FileReader { members, time, following, admitted: 0, unfinished: BinaryHeap::new() }
    }

    /// Says whether it is known of every member whether it has a record.
    fn admit(&mut self) -> Result<bool, BoxError> {
        if let Some(following) = &mut self.following
            && following.take_news(&mut self.members)?
        {
            self.members.retain_mut(|member| {
                let file = member.cursor.file();
                member.has_successor = file.is_some_and(|it| it.is_dropped.load(SeqCst));
                !member.is_spent()
            });
            self.unfinished.clear();
            self.admitted = 0;
        }
        while let Some(member) = self.members.get_mut(self.admitted) {
            if !member.cursor.has_ready(1)? {
                return Ok(false);
            }
            let is_awaited = self.following.is_none() && !member.cursor.has_ended();
            if member.cursor.buffered() > 0 || is_awaited {
                self.unfinished.push(Reverse((member.reached, self.admitted)));
            } else if member.was_part_read {
                // Its last record would have released the watermark, and is already consumed.
                return Err(changed(Path::new(&member.name), "all its unread rows are gone"));
            }
            self.admitted += 1;
        }
        Ok(true)
    }

    /// Emits what `wrap` makes of each record and the time that all files have reached after it.
    #[inline]
    pub(super) fn read_as<R>(
        &mut self,
        out: &mut Emitter<'_, R>,
        wrap: impl Fn(T, Timestamp) -> R,
    ) -> Result<ReadStatus, BoxError> {
        if !self.admit()? {
            return Ok(ReadStatus::Unavailable);
        }
        let (time, follows) = (self.time, self.following.is_some());
        // Two, since a file's last record must release the watermark that the file holds back.
        let wanted = if time.is_some() { 2 } else { 1 };
        while out.room() > 0 {
            let Some(&Reverse((_, place))) = self.unfinished.peek() else {
                return Ok(if follows { ReadStatus::Pending } else { ReadStatus::End });
            };
            let Member { cursor, reached, .. } = &mut self.members[place];
            if !cursor.has_ready(wanted)? {
                return Ok(ReadStatus::Unavailable);
            }
            let (buffered, is_alone) = (cursor.buffered(), self.unfinished.len() == 1);
            let is_last = buffered < wanted;
            let is_open_pipe = is_last && !follows && !cursor.has_seen_end();
            if is_open_pipe && (buffered == 0 || !is_alone) {
                return Ok(ReadStatus::Pending);
            }
            self.unfinished.pop();
            let others = self.unfinished.peek().map(|next| next.0.0);
            let most = match time {
                Some(_) if is_last || !is_alone => 1,
                _ => out.room().min(buffered + 1 - wanted),
            };
            let (taken, record_bytes) = cursor.take(most, |outcome| {
                let record = match outcome {
                    Ok(record) => record,
                    Err(undecodable) => return out.reject(*undecodable),
                };
                *reached = time.map_or(*reached, |time| time(&record).max(*reached));
                let lowest =
                    |others: Timestamp| if is_last { others } else { others.min(*reached) };
                out.emit(wrap(record, others.map_or(*reached, lowest)));
                Ok(())
            })?;
            out.weigh(taken, record_bytes);
            if !is_last || is_open_pipe {
                self.unfinished.push(Reverse((*reached, place)));
            }
        }
        Ok(ReadStatus::More)
    }
}

impl<T: Send + 'static> Reader for FileReader<T> {
    type Record = T;
    type Position = Vec<FileMark>;

    fn read(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        self.read_as(out, |record, _| record)
    }

    fn position(&self) -> Vec<FileMark> {
        let mark = |Member { name, index, cursor, reached, .. }: &Member<T>| {
            let followed = cursor.file().filter(|file| file.is_followed);
            let position = cursor.position();
            FileMark {
                file: name.clone(),
                index: *index,
                position,
                reached: *reached,
                identity: followed.map(|file| file.identity),
                has_caught_up: followed.is_some() && cursor.has_caught_up(),
                beginning: followed.filter(|_| position.offset == 0).and_then(DiskFile::beginning),
                seen_at: followed.filter(|_| position.offset < HEAD_BYTES).map(DiskFile::seen_at),
            }
        };
        self.members.iter().filter(|member| !member.is_spent()).map(mark).collect()
    }
}
