//! A loop in a job.

use super::Stream;
use crate::checkpoint::StateSpec;
use crate::operators::iteration::{Exit, Head, Tail};
use crate::runtime::staged;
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
        if self.lineage.in_loop.is_some() {
            graph.mistake(format!("{label} is inside another loop"));
        }
        let mut inside = self.then(&label, Vec::new(), move |input, out, setup| {
            Ok(Box::new(Head::new(id, (input, out), setup)?))
        });
        (inside.lineage.in_loop, inside.lineage.has_partitions) = (Some(id), false);
        let head = inside.alias();

        let (feedback, output) = body(inside.named(name));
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
        let mut output = output
            .then(&label, Vec::new(), |input, out, _| Ok(staged(input, Exit(PhantomData), out)));
        output.lineage.in_loop = None;
        output.named(&format!("{name}.output"))
    }
}
