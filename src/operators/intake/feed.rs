//! The reading end of an input's queues.
//!
//! A journalled input stops exactly at a checkpoint's cut. A volatile one reads at least what had
//! been accepted when the barrier came, since it cannot read that again.

use super::outlet::Outlet;
use crate::checkpoint::{Place, Snapshot};
use crate::connectors::{Ingress, Item, Lane, Queued};
use crate::error::BoxError;
use crate::time::Timestamp;
use rtrb::Consumer;
use std::sync::Arc;

pub(super) struct Feed<T> {
    pub ingress: Arc<Ingress<T>>,
    rings: Vec<(Consumer<T>, Arc<Lane>)>,
    /// Where a journalled input has got to.
    place: Place,
    /// The first record beyond the cut.
    held: Option<Queued<T>>,
    /// How many each lane must have yielded before the barrier, once that has come.
    owed: Option<Vec<(Arc<Lane>, u64)>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fill {
    /// More may be there now.
    More,
    Dry,
    /// Nothing more can be read before the barrier.
    AtCut,
}

impl<T: 'static> Feed<T> {
    pub fn new(ingress: &Arc<Ingress<T>>) -> Self {
        let place = ingress.journal.place().at_start();
        Feed { ingress: Arc::clone(ingress), rings: Vec::new(), place, held: None, owed: None }
    }

    #[inline]
    pub fn read_journalled(&mut self, outlet: &mut Outlet<T>) -> Result<Fill, BoxError> {
        let Ingress { queue, lane, journal, .. } = &*self.ingress;
        // Read first: what has an earlier place is then in the queue.
        let latest = journal.place();
        let place = loop {
            if outlet.room == 0 {
                return Ok(Fill::More);
            }
            let popped = || queue.pop().inspect(|_| lane.count_taken(1));
            let Some(queued) = self.held.take().or_else(popped) else { break latest };
            if queued.place != self.place {
                if !queued.place.is_beside(self.place) {
                    break self.held.insert(queued).place;
                }
                self.place = queued.place;
                outlet.enter_epoch(self.place.epoch());
            }
            outlet.emit(queued.item, queued.arrived)?;
        };
        let is_at_cut = !place.is_beside(self.place);
        outlet.enter_epoch(if is_at_cut { journal.last_cut() } else { place }.epoch());
        Ok(if is_at_cut { Fill::AtCut } else { Fill::Dry })
    }

    /// `arrived` matters only to idempotency keys.
    #[inline]
    pub fn read_volatile(
        &mut self,
        outlet: &mut Outlet<T>,
        arrived: Timestamp,
    ) -> Result<Fill, BoxError> {
        if !self.ingress.unread_rings.is_empty() {
            self.adopt_rings();
        }
        // Each lane has a share of the batch, so that none starves.
        let share = (outlet.room / (self.rings.len() + 1)).max(1);
        let mut has_more = false;
        for (ring, lane) in &mut self.rings {
            has_more |=
                read_lane(lane, share, || ring.pop().ok().map(Item::Record), outlet, arrived)?;
        }
        let (Ingress { queue, lane, .. }, share) = (&*self.ingress, outlet.room.max(1));
        // Unlike a pop, this look needs no fence.
        let pop = || Some((!queue.is_empty()).then(|| queue.pop())??.item);
        has_more |= read_lane(lane, share, pop, outlet, arrived)?;
        Ok(if has_more { Fill::More } else { Fill::Dry })
    }

    fn adopt_rings(&mut self) {
        if !self.ingress.journal.is_stored {
            self.rings.retain(|(_, lane)| !lane.is_spent());
        }
        self.rings.extend(std::iter::from_fn(|| self.ingress.unread_rings.pop()));
    }

    fn lanes(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.rings.iter().map(|(_, lane)| lane).chain([&self.ingress.lane])
    }

    /// Whether a volatile input has yielded all that it had accepted when this was first asked.
    pub fn has_paid(&mut self) -> bool {
        if self.owed.is_none() {
            self.adopt_rings();
            let owed = self.lanes().map(|lane| (Arc::clone(lane), lane.door.0.admitted().0));
            self.owed = Some(owed.collect());
        }
        self.owed.iter().flatten().all(|(lane, count)| lane.taken() >= *count)
    }

    /// Whether nothing is queued, or ever will be.
    pub fn is_spent(&self) -> bool {
        self.ingress.is_shut()
            && self.held.is_none()
            && self.ingress.unread_rings.is_empty()
            && self.lanes().all(|lane| lane.is_spent())
    }

    pub fn pass_barrier(&mut self, snapshot: &mut Snapshot) {
        (self.place, self.owed) = (self.place.across_cut(), None);
        if self.ingress.journalled.is_none() && self.ingress.journal.is_stored {
            let covered: Vec<_> =
                self.lanes().map(|lane| (Arc::clone(lane), lane.taken())).collect();
            self.rings.retain(|(_, lane)| !lane.is_spent());
            snapshot.confirmations.push(Box::new(move || {
                covered.iter().for_each(|(lane, count)| lane.issuer.receipts.confirm(*count));
            }));
        }
    }
}

/// Says whether it has stopped short of the lane's end.
#[inline]
fn read_lane<T: 'static>(
    lane: &Lane,
    share: usize,
    mut pop: impl FnMut() -> Option<Item<T>>,
    outlet: &mut Outlet<T>,
    arrived: Timestamp,
) -> Result<bool, BoxError> {
    for _ in 0..share {
        let Some(item) = pop() else { return Ok(false) };
        lane.count_taken(1);
        outlet.emit(item, arrived)?;
    }
    Ok(true)
}

/// The next run goes on with the producers' rings.
impl<T> Drop for Feed<T> {
    fn drop(&mut self) {
        self.rings.drain(..).for_each(|ring| self.ingress.unread_rings.push(ring));
    }
}
