//! What one event does to one partial match.
//!
//! A partial match is at a [`Place`]. The event is offered to that place, and then to each later
//! one that can be reached without taking anything. Each may take it, let it pass, or both, and
//! every such move is a partial match of its own. The corner cases are Flink's.

use super::Earlier;
use super::condition::Condition;
use super::shape::{Gap, Link, Stage};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Place {
    /// One past the last stage once the match is complete.
    stage: u32,
    /// How many events the stage has taken. A loop stops counting when it has enough.
    count: u32,
    /// It could have left the stage, and a twin did. This one needs another event here first.
    must_take: bool,
    /// An optional stage has taken an event, which ends the `not_followed_by` before it.
    is_past_negation: bool,
    /// An event that fits the greedy stage before this one ends the partial match.
    yields: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Move {
    /// `stage` takes the event. That can both complete a match and leave one that goes on.
    Take {
        stage: u32,
        then: Option<Place>,
        completes: bool,
    },
    Pass(Place),
    /// The event is not what a final `not_next` rules out.
    Complete,
}

/// What each stage's condition and `until` say about the current event, once they have been asked.
/// The inner `None` means that it depends on the partial match.
pub(super) type Verdicts = [Option<Option<bool>>; 2];

/// An event, as one partial match sees it.
pub(super) struct Offer<'a, T> {
    pub stages: &'a [Stage<T>],
    pub event: &'a T,
    pub verdicts: &'a mut [Verdicts],
    pub earlier: Option<Earlier<'a, T>>,
    /// Set when a condition needed `earlier` and there was none, so the moves mean nothing.
    pub is_unsure: bool,
}

impl Place {
    /// Whether only a final `not_followed_by` is left, so that running out of time is a match.
    pub fn awaits_absence<T>(self, stages: &[Stage<T>]) -> bool {
        stages[self.stage as usize].link == Link::NotFollowedBy
    }
}

impl<T> Offer<'_, T> {
    /// Replaces `moves` with those of a partial match at `start`.
    pub fn moves(&mut self, start: Place, moves: &mut Vec<Move>) {
        moves.clear();
        let (mut next, mut is_ruled_out) = (Some(start), false);
        while let Some(place) = next.filter(|it| !self.is_end(*it) && !self.gives_way(*it)) {
            is_ruled_out |= self.is_forbidden(place);
            self.moves_at(place, moves);
            next = self.onward(place);
        }
        if is_ruled_out {
            // What this very event completes still counts.
            moves.retain_mut(|it| match it {
                Move::Take { then, completes, .. } => {
                    *then = None;
                    *completes
                }
                Move::Pass(_) => false,
                Move::Complete => true,
            });
        }
    }

    fn moves_at(&mut self, place: Place, moves: &mut Vec<Move>) {
        let (index, stage) = (place.stage, &self.stages[place.stage as usize]);
        let fits = self.fits(index);
        let first_gap = match stage.link {
            Link::Takes(gap) => gap,
            Link::NotFollowedBy => return moves.extend((!fits).then_some(Move::Pass(place))),
            Link::NotNext => {
                let is_last = index as usize + 1 == self.stages.len();
                return moves.extend((is_last && !fits).then_some(Move::Complete));
            }
        };
        let has_ended = self.ends_loop(index);
        if fits && !has_ended {
            let then = self.after_taking(place);
            let completes = self.reaches_end(then);
            let then = (!self.is_end(then)).then_some(then);
            moves.push(Move::Take { stage: index, then, completes });
        }
        let may_pass = match if place.count == 0 { first_gap } else { stage.inner_gap } {
            Gap::Nothing => false,
            Gap::Misfits => !fits,
            Gap::Anything => true,
        };
        if may_pass && !(has_ended && place.count > 0) {
            let stay =
                Place { stage: index, count: place.count, must_take: true, ..Place::default() };
            moves.push(Move::Pass(if self.may_leave(place) { stay } else { place }));
        }
    }

    fn after_taking(&self, place: Place) -> Place {
        let stage = &self.stages[place.stage as usize];
        let count = place.count.saturating_add(1).min(stage.most.unwrap_or(stage.least));
        let is_past_negation = stage.is_optional;
        let taken = Place { stage: place.stage, count, is_past_negation, ..Place::default() };
        if stage.most == Some(count) { self.enter_next(taken, holds_on(stage)) } else { taken }
    }

    fn may_leave(&self, place: Place) -> bool {
        let stage = &self.stages[place.stage as usize];
        !place.must_take
            && if place.count == 0 { stage.is_optional } else { place.count >= stage.least }
    }

    /// The next place that the event is offered to.
    fn onward(&mut self, place: Place) -> Option<Place> {
        let (index, stage) = (place.stage, &self.stages[place.stage as usize]);
        if stage.link == Link::NotNext {
            let next = self.enter_next(place, false);
            // At the end it has to see an event, which is not the one that was just taken.
            return (!self.is_end(next) && !self.fits(index)).then_some(next);
        }
        if !self.may_leave(place) {
            return None;
        }
        // In Flink, a loop that follows a negation is not greedy until it has taken an event.
        let is_dormant =
            place.count == 0 && stage.most.is_none() && self.negations(index).next().is_some();
        let yields = holds_on(stage) && !is_dormant && !self.ends_loop(index);
        Some(self.enter_next(place, yields))
    }

    /// A `not_followed_by` is a place only at the end. Elsewhere the stages after it enforce it.
    fn enter_next(&self, from: Place, yields: bool) -> Place {
        let mut stage = from.stage + 1;
        while let [Stage { link: Link::NotFollowedBy, .. }, _, ..] = self.stages[stage as usize..] {
            stage += 1;
        }
        Place { stage, yields, is_past_negation: from.is_past_negation, ..Place::default() }
    }

    fn is_end(&self, place: Place) -> bool {
        place.stage as usize == self.stages.len()
    }

    fn reaches_end(&mut self, mut place: Place) -> bool {
        while !self.is_end(place) {
            match self.onward(place) {
                Some(next) if !self.gives_way(place) => place = next,
                _ => return false,
            }
        }
        true
    }

    fn gives_way(&mut self, place: Place) -> bool {
        let is_greedy = |stage: &Stage<T>| stage.is_greedy;
        place.yields
            && (self.stages[..place.stage as usize].iter().rposition(is_greedy))
                .is_some_and(|greedy| self.fits(greedy as u32))
    }

    /// Whether the event fits a negated stage that is in force at `place`.
    fn is_forbidden(&mut self, place: Place) -> bool {
        let (index, stage) = (place.stage, &self.stages[place.stage as usize]);
        if stage.is_negated() {
            return self.fits(index);
        }
        // A range of `times` that waits for an extra event heeds the negation before it, and no
        // longer the one after it. That is what Flink does.
        if place.count == 0 || (place.must_take && stage.most.is_some()) {
            return !place.is_past_negation && self.negations(index).any(|it| self.fits(it));
        }
        let following = self.stages.get(index as usize + 1);
        following.is_some_and(|it| it.link == Link::NotFollowedBy) && self.fits(index + 1)
    }

    fn fits(&mut self, stage: u32) -> bool {
        self.ask(stage, 0, &self.stages[stage as usize].condition)
    }

    fn ends_loop(&mut self, stage: u32) -> bool {
        let until = &self.stages[stage as usize].until;
        !until.is_empty() && self.ask(stage, 1, until)
    }

    fn ask(&mut self, stage: u32, slot: usize, condition: &Condition<T>) -> bool {
        let verdict = self.verdicts[stage as usize][slot]
            .get_or_insert_with(|| condition.decide(self.event, None))
            .or_else(|| condition.decide(self.event, Some(self.earlier.as_ref()?)));
        self.is_unsure |= verdict.is_none();
        verdict == Some(true)
    }
}

impl<'a, T> Offer<'a, T> {
    /// The `not_followed_by` stages before `stage` that only optional ones separate from it.
    fn negations(&self, stage: u32) -> impl Iterator<Item = u32> + use<'a, T> {
        (self.stages[..stage as usize].iter().enumerate().rev())
            .skip_while(|(_, it)| it.is_optional)
            .take_while(|(_, it)| it.link == Link::NotFollowedBy)
            .map(|(index, _)| index as u32)
    }
}

/// Whether the stage is greedy, and has a choice of how many events to take.
fn holds_on<T>(stage: &Stage<T>) -> bool {
    stage.is_greedy && stage.most != Some(stage.least)
}
