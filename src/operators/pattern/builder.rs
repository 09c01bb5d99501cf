//! The calls that put a pattern together.

use super::Earlier;
use super::condition::{Join, Test};
use super::shape::{Gap, Link, Shape, Skip, Stage};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

/// A sequence of named stages to look for among a key's events, with
/// [`Keyed::pattern`](crate::Keyed::pattern), which has an example.
///
/// Conditions and quantifiers apply to the stage that was added last. A stage with no condition
/// takes any event. A pattern that makes no sense is an error when the job starts.
#[derive(Clone)]
#[must_use = "a pattern does nothing until it is given to `Keyed::pattern`"]
pub struct Pattern<T> {
    shape: Shape<T>,
    mistake: Option<String>,
}

/// What [`Pattern::times`] takes: a number such as `3`, or a range such as `2..=4`.
pub struct Times(RangeInclusive<u32>);

impl From<u32> for Times {
    fn from(count: u32) -> Self {
        Times(count..=count)
    }
}

impl From<RangeInclusive<u32>> for Times {
    fn from(range: RangeInclusive<u32>) -> Self {
        Times(range)
    }
}

pub(super) const DEFAULT_MAX_PARTIAL_MATCHES: usize = 1_000_000;

impl<T> Pattern<T> {
    /// The first stage. Every event that fits it starts a match.
    pub fn begin(stage: &str) -> Self {
        let shape = Shape {
            stages: Vec::new(),
            within: None,
            skip: Skip::Nothing,
            max_partial_matches: DEFAULT_MAX_PARTIAL_MATCHES,
        };
        Pattern { shape, mistake: None }.next(stage)
    }

    /// A stage that the key's very next event must fit.
    pub fn next(self, stage: &str) -> Self {
        self.then(stage, Link::Takes(Gap::Nothing))
    }

    /// A stage that takes the first later event that fits it.
    pub fn followed_by(self, stage: &str) -> Self {
        self.then(stage, Link::Takes(Gap::Misfits))
    }

    /// A stage that takes any later event that fits it, each in a match of its own.
    pub fn followed_by_any(self, stage: &str) -> Self {
        self.then(stage, Link::Takes(Gap::Anything))
    }

    /// A stage that the key's very next event must not fit.
    pub fn not_next(self, stage: &str) -> Self {
        self.then(stage, Link::NotNext)
    }

    /// A stage that no event may fit until the next stage has taken one. As the last stage it
    /// needs [`within`](Self::within), and the match is complete when that time is up.
    pub fn not_followed_by(self, stage: &str) -> Self {
        self.then(stage, Link::NotFollowedBy)
    }

    /// An event fits the stage if it passes the conditions so far and this one.
    pub fn where_(self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.test(Join::And, Test::Simple(Arc::new(test)))
    }

    /// As [`where_`](Self::where_), with the events that the partial match has taken.
    pub fn where_with(
        self,
        test: impl Fn(&T, &Earlier<'_, T>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.test(Join::And, Test::Iterative(Arc::new(test)))
    }

    /// An event fits the stage if it passes the conditions so far or this one.
    pub fn or(self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.test(Join::Or, Test::Simple(Arc::new(test)))
    }

    /// As [`or`](Self::or), with the events that the partial match has taken.
    pub fn or_with(
        self,
        test: impl Fn(&T, &Earlier<'_, T>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.test(Join::Or, Test::Iterative(Arc::new(test)))
    }

    /// Ends a loop at the first event that passes, which the loop does not take.
    pub fn until(self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.end_loop(Test::Simple(Arc::new(test)))
    }

    /// As [`until`](Self::until), with the events that the partial match has taken.
    pub fn until_with(
        self,
        test: impl Fn(&T, &Earlier<'_, T>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.end_loop(Test::Iterative(Arc::new(test)))
    }

    /// The stage takes this many events, as in `times(3)` or `times(2..=4)`. A range from 0 makes
    /// it optional.
    pub fn times(self, times: impl Into<Times>) -> Self {
        let (least, most) = times.into().0.into_inner();
        self.require(least <= most, "has an empty range for `times`").repeat(least, Some(most))
    }

    /// The stage is a loop that takes at least this many events.
    pub fn times_or_more(self, least: u32) -> Self {
        self.repeat(least, None)
    }

    /// The stage is a loop that takes at least one event.
    pub fn one_or_more(self) -> Self {
        self.times_or_more(1)
    }

    /// The stage may also take no event. This comes after its quantifier.
    pub fn optional(self) -> Self {
        let follows_greedy = self.shape.stages.iter().nth_back(1).is_some_and(|it| it.is_greedy);
        self.require(!follows_greedy, "cannot be optional, since the one before it is greedy")
            .require_of(|it| !it.is_negated(), "is negated, so it cannot be optional")
            .change(|stage| stage.is_optional = true)
    }

    /// An event that fits this repeated stage is never left to the next one. On the last stage
    /// it changes nothing.
    pub fn greedy(self) -> Self {
        self.require_of(|it| it.is_repeated, "needs a quantifier before `greedy`")
            .require_of(
                |it| it.inner_gap != Gap::Anything,
                "allows combinations, so it cannot be greedy",
            )
            .change(|stage| stage.is_greedy = true)
    }

    /// The events of this repeated stage have no other event between them.
    pub fn consecutive(self) -> Self {
        self.inner_gap(Gap::Nothing, "consecutive")
    }

    /// This repeated stage may leave out events that fit it, so each subset makes a match.
    pub fn allow_combinations(self) -> Self {
        self.inner_gap(Gap::Anything, "allow_combinations")
    }

    /// A partial match times out this long after its first event, ahead of events at that very
    /// time. It is for the whole pattern, and of several calls the shortest counts.
    pub fn within(mut self, time: Duration) -> Self {
        self.shape.within = Some(self.shape.within.map_or(time, |other| other.min(time)));
        self
    }

    /// Emits every match. This is the default.
    pub fn no_skip(self) -> Self {
        self.skip(Skip::Nothing)
    }

    /// A match discards the others that start with the same event.
    pub fn skip_to_next(self) -> Self {
        self.skip(Skip::ToNext)
    }

    /// A match discards the others that start at or before its last event.
    pub fn skip_past_last_event(self) -> Self {
        self.skip(Skip::PastLastEvent)
    }

    /// A match discards the others that start before the first event of its `stage`, if it has one.
    pub fn skip_to_first(self, stage: &str) -> Self {
        self.skip(Skip::ToFirst(stage.into()))
    }

    /// A match discards the others that start before the last event of its `stage`, if it has one.
    pub fn skip_to_last(self, stage: &str) -> Self {
        self.skip(Skip::ToLast(stage.into()))
    }

    /// The job fails if one key has more partial matches than this. The default is 1,000,000, and
    /// it can change between runs.
    pub fn max_partial_matches(mut self, count: usize) -> Self {
        self.shape.max_partial_matches = count;
        self
    }

    /// What has been built, and the first mistake in it.
    pub(crate) fn finish(self) -> (Shape<T>, Option<String>) {
        let mistake = self.mistake.or_else(|| self.shape.check().err());
        (self.shape, mistake)
    }

    fn then(mut self, name: &str, link: Link) -> Self {
        self.shape.stages.push(Stage::new(name, link));
        self
    }

    fn skip(mut self, skip: Skip) -> Self {
        self.shape.skip = skip;
        self
    }

    fn test(self, join: Join, test: Test<T>) -> Self {
        self.change(|stage| stage.condition.add(join, test))
    }

    fn end_loop(self, test: Test<T>) -> Self {
        self.require_of(
            |it| it.most.is_none(),
            "needs `one_or_more` or `times_or_more` before `until`",
        )
        .require_of(|it| it.until.is_empty(), "has `until` twice")
        .change(|stage| stage.until.add(Join::And, test))
    }

    fn repeat(self, least: u32, most: Option<u32>) -> Self {
        self.require(most.unwrap_or(least) > 0, "is repeated 0 times: use `optional`")
            .require_of(|it| !it.is_negated(), "is negated, so it cannot have a quantifier")
            .require_of(|it| !it.is_repeated, "has two quantifiers")
            .require_of(|it| !it.is_optional, "needs its quantifier before `optional`")
            .change(|stage| {
                (stage.least, stage.most) = (least.max(1), most);
                (stage.is_repeated, stage.is_optional) = (true, least == 0);
            })
    }

    fn inner_gap(self, gap: Gap, call: &str) -> Self {
        self.require_of(|it| it.is_repeated, &format!("needs a quantifier before `{call}`"))
            .require_of(
                |it| it.inner_gap == Gap::Misfits,
                "can have `consecutive` or `allow_combinations`, and only once",
            )
            .change(|stage| stage.inner_gap = gap)
    }

    fn change(mut self, change: impl FnOnce(&mut Stage<T>)) -> Self {
        self.shape.stages.last_mut().map(change);
        self
    }

    fn require(self, holds: bool, fault: &str) -> Self {
        self.require_of(|_| holds, fault)
    }

    fn require_of(mut self, holds: impl FnOnce(&Stage<T>) -> bool, fault: &str) -> Self {
        if let Some(stage) = self.shape.stages.last().filter(|stage| !holds(stage)) {
            self.mistake.get_or_insert_with(|| format!("stage `{}` {fault}", stage.name));
        }
        self
    }
}
