//! How watermarks are made, and how those of several inputs combine.

use super::{Timestamp, ticks};
use std::sync::Arc;
use std::time::Duration;

/// How a stream's watermark follows its events. It is updated after every event, for each source
/// partition by itself, and never moves back.
///
/// A watermark says that no more events at or before it are expected. It closes windows and
/// fires timers. At the end of input it becomes [`Timestamp::MAX`].
pub struct Watermarks<T>(pub(crate) Strategy<T>);

type Punctuation<T> = Arc<dyn Fn(&T) -> Option<Timestamp> + Send + Sync>;

pub(crate) enum Strategy<T> {
    /// This many ticks behind the greatest time so far.
    Trailing(i64),
    Explicit(Punctuation<T>),
    AtEnd,
}

impl<T> Watermarks<T> {
    /// Events come at most `delay` after a later one: the watermark is the greatest time so far,
    /// less `delay`, less a nanosecond.
    pub fn out_of_order(delay: Duration) -> Self {
        Watermarks(Strategy::Trailing(ticks(delay).saturating_add(1)))
    }

    /// The events say where the watermark is. It takes effect just after the event that gave it.
    pub fn explicit(watermark: impl Fn(&T) -> Option<Timestamp> + Send + Sync + 'static) -> Self {
        Watermarks(Strategy::Explicit(Arc::new(watermark)))
    }

    /// Events come in any order: nothing is late, and no window closes before the input ends.
    pub fn at_end() -> Self {
        Watermarks(Strategy::AtEnd)
    }
}

impl<T> Clone for Watermarks<T> {
    fn clone(&self) -> Self {
        Watermarks(match &self.0 {
            Strategy::Trailing(lag) => Strategy::Trailing(*lag),
            Strategy::Explicit(watermark) => Strategy::Explicit(Arc::clone(watermark)),
            Strategy::AtEnd => Strategy::AtEnd,
        })
    }
}

/// The lowest of several inputs' watermarks, where one input at a time is being read.
pub(crate) struct Lowest {
    inputs: Vec<Timestamp>,
    reading: usize,
    /// The lowest of the inputs that are not being read.
    others: Timestamp,
    reported: Timestamp,
}

impl Lowest {
    /// There must be an input, and the first is being read.
    pub fn new(inputs: Vec<Timestamp>) -> Self {
        let others = lowest_but(&inputs, 0);
        Lowest { inputs, reading: 0, others, reported: Timestamp::MIN }
    }

    pub fn inputs(&self) -> &[Timestamp] {
        &self.inputs
    }

    pub fn lowest(&self) -> Timestamp {
        self.reported
    }

    /// The watermark of the input being read.
    pub fn current(&self) -> Timestamp {
        self.inputs[self.reading]
    }

    pub fn switch_to(&mut self, input: usize) {
        if input != self.reading {
            (self.reading, self.others) = (input, lowest_but(&self.inputs, input));
        }
    }

    /// Raises every input to the end of time, and says whether that is news.
    pub fn end_all(&mut self) -> bool {
        self.inputs.fill(Timestamp::MAX);
        self.others = Timestamp::MAX;
        self.raise(Timestamp::MAX).is_some()
    }

    /// Raises the input being read, and returns the lowest watermark if that is news.
    #[inline]
    pub fn raise(&mut self, watermark: Timestamp) -> Option<Timestamp> {
        let input = &mut self.inputs[self.reading];
        *input = watermark.max(*input);
        let lowest = self.others.min(*input);
        (lowest > self.reported).then(|| {
            self.reported = lowest;
            lowest
        })
    }
}

fn lowest_but(inputs: &[Timestamp], excluded: usize) -> Timestamp {
    let others = inputs[..excluded].iter().chain(&inputs[excluded + 1..]);
    others.copied().min().unwrap_or(Timestamp::MAX)
}
