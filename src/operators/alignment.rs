//! Holds back the partitions whose watermark is too far ahead of the lowest in their group.
//!
//! It is the source that leaves them unread, so barriers and the other partitions go on. The
//! lowest partition is never held, so a group cannot stall itself.

use crate::checkpoint::Control;
use crate::error::BoxError;
use crate::runtime::{PartitionLink, Setup, lock};
use crate::time::{Lowest, Timestamp};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::time::Duration;

struct Group {
    /// The lowest watermark of each member.
    members: Mutex<Vec<Timestamp>>,
    lowest: AtomicI64,
}

impl Default for Group {
    fn default() -> Self {
        Group { members: Mutex::default(), lowest: AtomicI64::new(i64::MIN) }
    }
}

pub(super) struct Alignment {
    group: Arc<Group>,
    member: usize,
    drift: Duration,
    posted: Timestamp,
    /// Partitions with a watermark above this are held.
    limit: Timestamp,
    is_held: Vec<bool>,
    control: Arc<Control>,
}

impl Alignment {
    pub fn join((name, drift): (String, Duration), setup: &Setup<'_>) -> Result<Self, BoxError> {
        let group = setup.group(&name, Group::default)?;
        let member = {
            let mut members = lock(&group.members);
            members.push(Timestamp::MIN);
            members.len() - 1
        };
        let (posted, limit) = (Timestamp::MIN, Timestamp::MIN);
        let control = Arc::clone(&setup.host.control);
        Ok(Alignment { group, member, drift, posted, limit, is_held: Vec::new(), control })
    }

    /// Holds and releases partitions, and says whether it has released any.
    pub fn adjust(&mut self, own: &Lowest, links: &[PartitionLink], has_moved: bool) -> bool {
        self.post(own.lowest_counted());
        let limit = Timestamp::from_nanos(self.group.lowest.load(Acquire)) + self.drift;
        if std::mem::replace(&mut self.limit, limit) == limit && !has_moved {
            return false;
        }
        self.is_held.resize(links.len(), false);
        let mut has_released = false;
        for ((link, watermark), is_held) in links.iter().zip(own.counted()).zip(&mut self.is_held) {
            // An idle partition counts as `MAX`, and must be read to come back.
            let is_ahead = *watermark > limit && *watermark < Timestamp::MAX;
            match (std::mem::replace(is_held, is_ahead), is_ahead) {
                (false, true) => _ = link.holds.fetch_add(1, Relaxed),
                (true, false) => {
                    link.holds.fetch_sub(1, Relaxed);
                    has_released = true;
                }
                _ => {}
            }
        }
        has_released
    }

    /// The source has new links, which nobody holds yet.
    pub fn relink(&mut self) {
        self.is_held.clear();
    }

    fn post(&mut self, own: Timestamp) {
        if std::mem::replace(&mut self.posted, own) == own {
            return;
        }
        let mut members = lock(&self.group.members);
        members[self.member] = own;
        let lowest = members.iter().copied().fold(own, Timestamp::min).as_nanos();
        if self.group.lowest.swap(lowest, Release) < lowest {
            drop(members);
            self.control.wake_all();
        }
    }
}
