//! A loop in a job.

use super::Stream;
use crate::checkpoint::StateSpec;
use crate::error::BoxError;
use crate::operators::iteration::{Exit, Head, Tail};
use crate::runtime::{Input, Output, Setup, staged};
use std::marker::PhantomData;
use swiftrill_state::Stored;

impl<T: Stored> Stream<T> {
    /// Builds a loop. `body` is given this stream's records together with those that are fed back,
    /// and returns two streams made from them: the one to feed back, and the loop's output.
    ///
    /// The loop ends by itself once its input has, and nothing is left in it. Watermarks wait for
    /// the records that are still going round, and checkpoints store those. A loop cannot hold
    /// another. More than 16,777,216 records waiting on one worker fail the job.
    ///
    /// A stream from outside that the body joins in is one more input, for which the loop's
    /// watermark and its end wait. A broadcast is not: if it makes a function emit after the loop
    /// has ended, and those records are still going round when the job ends, the job fails.
    ///
    /// ```
    /// use swiftrill::{Config, Job};
    ///
    /// let job = Job::new(Config::new());
    /// let halved = job.iter("numbers", [40, 7]).iterate("halving", |numbers| {
    ///     let even = numbers.clone().filter(|number| number % 2 == 0);
    ///     (even.map(|number| number / 2), numbers.filter(|number| number % 2 == 1))
    /// });
    /// let odd_parts = halved.collect();
    /// job.run()?;
    /// assert_eq!(odd_parts.take(), [7, 5]);
    /// # Ok::<(), swiftrill::Error>(())
    /// ```
    pub fn iterate<U: Send + 'static>(
        self,
        name: &str,
        body: impl FnOnce(Stream<T>) -> (Stream<T>, Stream<U>),
    ) -> Stream<U> {
        let (graph, label) = (self.graph.clone(), format!("loop `{name}`"));
        let (id, chain, has_time) = (graph.id(), self.lineage.chain, self.has_time);
        graph.claim(name);
        let input = self.past_closed_loop();
        if input.lineage.in_loop.is_some() {
            graph.mistake(format!("{label} is inside another loop"));
        }
        let inside = input.enter_loop(id, &label, Head::with_feedback);
        let head = inside.alias();

        let (feedback, output) = body(inside.named(name));
        graph.close_loop(id);
        if !(head.shares_job_with(&feedback) && head.shares_job_with(&output)) {
            return output;
        }
        if [feedback.lineage.in_loop, output.lineage.in_loop] != [Some(id); 2] {
            graph.mistake(format!(
                "{label} must make both its streams from the one that it is given"
            ));
        }
        if has_time && !feedback.has_time {
            graph.mistake(format!("{label} has event time, but feeds back records that have none"));
        }
        let states = vec![StateSpec::kept(name, "feedback", Tail::<T>::layout())];
        drop(feedback.into_chain(chain, "feedback").then(
            &label,
            states,
            move |input, out, setup| Ok(staged(input, Tail::new(id, setup)?, out)),
        ));
        output.leave_loop(&label).named(&format!("{name}.output"))
    }
}

type MakeHead<T> = fn(usize, (Input<T>, Output<T>), &mut Setup<'_>) -> Result<Head<T>, BoxError>;

impl<T: Send + 'static> Stream<T> {
    fn enter_loop(self, id: usize, label: &str, head: MakeHead<T>) -> Self {
        let mut inside = self.then(label, Vec::new(), move |input, out, setup| {
            Ok(Box::new(head(id, (input, out), setup)?))
        });
        (inside.lineage.in_loop, inside.lineage.has_partitions) = (Some(id), false);
        inside
    }

    fn leave_loop(self, label: &str) -> Self {
        let mut outside =
            self.then(label, Vec::new(), |input, out, _| Ok(staged(input, Exit(PhantomData), out)));
        outside.lineage.in_loop = None;
        outside
    }

    /// A stream that was kept from the body of a loop is one more output of it.
    fn past_closed_loop(self) -> Self {
        let is_kept = self.lineage.in_loop.is_some_and(|id| self.graph.is_closed(id));
        let label = self.label("loop's exit");
        if is_kept { self.leave_loop(&label) } else { self }
    }

    /// Both streams inside the loop that is being built, if either is, or else both outside.
    pub(super) fn on_one_side_of_loops(self, other: Self, operator: &str) -> (Self, Self) {
        let label = self.label(operator);
        let (left, right) = (self.past_closed_loop(), other.past_closed_loop());
        match (left.lineage.in_loop, right.lineage.in_loop) {
            (Some(id), None) => (left, right.enter_loop(id, &label, Head::new)),
            (None, Some(id)) => (left.enter_loop(id, &label, Head::new), right),
            // Two loops are open only if one is inside the other, which is a mistake already.
            _ => (left, right),
        }
    }
}
