//! Offers an event to all of a key's partial matches, and to a new one.

use super::progress::{Attempt, Open, Partial, Places};
use super::queue::Complete;
use super::rules::{Move, Offer, Place, Verdicts};
use super::shape::Shape;
use super::trails::{Earlier, EventId, Step, StepId, Trails};
use crate::time::Timestamp;
use smallvec::SmallVec;
use std::ops::Range;

/// Room to work in, which all of a worker's keys share.
#[derive(Default)]
pub(super) struct Advance {
    /// The matches that were completed, in the order of their starts. Each holds its trail.
    pub complete: Vec<Complete>,
    verdicts: Vec<Verdicts>,
    moves: Vec<Move>,
    /// The places at which the event changes nothing.
    unmoved: Vec<Place>,
    successors: Vec<Partial>,
    /// The attempts that have changed, and which of the successors are theirs.
    changed: Vec<(EventId, Range<usize>)>,
    /// How many steps have taken the event.
    takers: usize,
}

impl Advance {
    pub fn run<T>(&mut self, shape: &Shape<T>, time: Timestamp, event: T, state: &mut Open<'_, T>) {
        self.verdicts.clear();
        self.verdicts.resize(shape.stages.len(), Verdicts::default());
        self.takers = 0;
        let id = state.trails.next_event_id();
        if state.attempts.is_empty() {
            state.tally.places = Places::default();
        } else if let Some(oldest) = self.oldest_moved(shape, &event, &state.tally.places) {
            self.move_from(oldest, shape, (id, &event), state);
        }

        self.offer(shape, &event, Place::default(), Some(state.trails.ending_at(None, shape)));
        self.successors.clear();
        self.follow_moves(id, None, id, &mut state.trails);
        if !self.successors.is_empty() {
            state.tally.places.note(id, &self.successors);
            state.tally.partials += self.successors.len();
            let partials = SmallVec::from(&self.successors[..]);
            state.attempts.insert(id, Attempt { began: time, partials });
        }
        if self.takers > 0 {
            state.trails.add_event(id, event, self.takers);
        }
    }

    /// Finds the moves from `place`, and says whether they could be found.
    fn offer<T>(
        &mut self,
        shape: &Shape<T>,
        event: &T,
        place: Place,
        earlier: Option<Earlier<'_, T>>,
    ) -> bool {
        let (stages, verdicts) = (&shape.stages[..], &mut self.verdicts[..]);
        let mut offer = Offer { stages, event, verdicts, earlier, is_unsure: false };
        offer.moves(place, &mut self.moves);
        !offer.is_unsure
    }

    /// The start of the oldest attempt that the event may move. It asks once for each place, so the
    /// old partial matches that let the event pass cost nothing, however many they are.
    fn oldest_moved<T>(&mut self, shape: &Shape<T>, event: &T, places: &Places) -> Option<EventId> {
        self.unmoved.clear();
        let mut oldest = places.others_from;
        for &(place, from) in &places.listed {
            if self.offer(shape, event, place, None) && self.moves == [Move::Pass(place)] {
                self.unmoved.push(place);
            } else {
                oldest = Some(oldest.map_or(from, |it| it.min(from)));
            }
        }
        oldest
    }

    fn move_from<T>(
        &mut self,
        oldest: EventId,
        shape: &Shape<T>,
        (id, event): (EventId, &T),
        Open { attempts, trails, tally, .. }: &mut Open<'_, T>,
    ) {
        tally.places.listed.retain(|(_, from)| *from < oldest);
        tally.places.others_from = None;
        self.successors.clear();
        let after = |(start, _): &(&EventId, _)| attempts.first_from(&(**start + 1));
        for (&start, attempt) in std::iter::successors(attempts.first_from(&oldest), after) {
            let from = self.successors.len();
            for &partial in &attempt.partials {
                if self.unmoved.contains(&partial.place) {
                    self.successors.push(partial);
                } else {
                    let earlier = trails.ending_at(Some(partial.last), shape);
                    self.offer(shape, event, partial.place, Some(earlier));
                    self.follow_moves(start, Some(partial.last), id, trails);
                }
            }
            let successors = &self.successors[from..];
            tally.partials = tally.partials + successors.len() - attempt.partials.len();
            tally.places.note(start, successors);
            if *successors == *attempt.partials {
                self.successors.truncate(from);
            } else {
                self.changed.push((start, from..self.successors.len()));
            }
        }
        for (start, range) in self.changed.drain(..) {
            if range.is_empty() {
                attempts.remove(&start);
            } else if let Some(attempt) = attempts.get_mut(&start) {
                attempt.partials.clear();
                attempt.partials.extend(&self.successors[range]);
            }
        }
    }

    /// Replaces the partial match that ends at `before`, if it has begun, by one for each move.
    fn follow_moves<T>(
        &mut self,
        start: EventId,
        before: Option<StepId>,
        event: EventId,
        trails: &mut Trails<'_, T>,
    ) {
        let mut heirs = 0;
        for &it in &self.moves {
            let (last, then, completes) = match (it, before) {
                (Move::Take { stage, then, completes }, _) => {
                    self.takers += 1;
                    let holders = usize::from(then.is_some()) + usize::from(completes);
                    (trails.add_step(Step { stage, event, before }, holders), then, completes)
                }
                (_, None) => continue,
                (Move::Pass(place), Some(last)) => (last, Some(place), false),
                (Move::Complete, Some(last)) => (last, None, true),
            };
            heirs += usize::from(Some(last) == before);
            self.successors.extend(then.map(|place| Partial { place, last }));
            self.complete.extend(completes.then_some(Complete { start, last }));
        }
        match (before, heirs) {
            (Some(last), 0) => trails.release(last),
            (Some(last), 2..) => trails.hold(last, heirs - 1),
            _ => {}
        }
    }
}
