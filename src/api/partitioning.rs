//! Which workers a stream's records go to, and how streams are brought together.

use super::Stream;
use crate::error::BoxError;
use crate::operators::route::Route;
use crate::runtime::{ChainId, Gate, Host, Outbox, Workers};
use crate::time::Timestamp;

impl<T: Send + 'static> Stream<T> {
    /// Adds an exchange to `chain`. `rule` makes each worker's way of sending a record.
    pub(super) fn route<F>(
        self,
        chain: ChainId,
        operator: &str,
        mut rule: impl FnMut(&Host) -> F + Send + 'static,
    ) -> Stream<T>
    where
        F: FnMut(Timestamp, T, &mut Outbox<T>) -> Result<(), BoxError> + 'static,
    {
        let label = self.label(operator);
        self.exchange_into(chain, &label, move |setup| Ok(Route::new(rule(&setup.host))))
    }

    /// Adds an exchange to a new chain. `choose` is given a record and the number of receivers.
    fn route_by<F: FnMut(&T, usize) -> usize + 'static>(
        self,
        chain: ChainId,
        operator: &str,
        mut chooser: impl FnMut(&Host) -> F + Send + 'static,
    ) -> Stream<T> {
        self.route(chain, operator, move |host| {
            let mut choose = chooser(host);
            move |time, record, out: &mut Outbox<T>| {
                let (worker, workers) = (choose(&record, out.workers()), out.workers());
                if worker >= workers {
                    return Err(format!("it chose worker {worker}, and there are {workers}").into());
                }
                out.push(worker, time, record);
                Ok(())
            }
        })
    }

    /// Deals the records out to the workers in turn. Their order is lost.
    pub fn rebalance(self) -> Stream<T> {
        let chain = self.graph.chain();
        self.route_by(chain, "rebalance", |host| {
            let mut turn = host.worker();
            move |_: &T, workers| {
                turn = if turn + 1 >= workers { 0 } else { turn + 1 };
                turn
            }
        })
    }

    /// Sends all records to the first worker.
    pub fn global(self) -> Stream<T> {
        let chain = self.graph.chain();
        self.route_by(chain, "global", |_| |_: &T, _| 0)
    }

    /// Sends each record to the worker that `choose` picks, given the record and the number of
    /// workers. A pick that is not below that number fails the job.
    pub fn partition_by(
        self,
        choose: impl FnMut(&T, usize) -> usize + Clone + Send + 'static,
    ) -> Stream<T> {
        let chain = self.graph.chain();
        self.route_by(chain, "partition_by", move |_| choose.clone())
    }

    /// Runs this stream's chain on some workers only.
    ///
    /// A chain is all that lies between two exchanges, before this call and after it: it begins at
    /// a source, a `key_by`, a `rebalance` or the like. Its keys or partitions are spread over
    /// those workers, which can change from run to run.
    ///
    /// ```
    /// use swiftrill::{Config, Job, Workers};
    ///
    /// let job = Job::new(Config::new().workers(4));
    /// let threads = job
    ///     .generate("numbers", 1000, |number| number)
    ///     .rebalance()
    ///     .confine(Workers::count(1))
    ///     .map(|_| std::thread::current().id())
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(std::collections::HashSet::<_>::from_iter(threads.take()).len(), 1);
    /// # Ok::<(), swiftrill::Error>(())
    /// ```
    pub fn confine(self, workers: Workers) -> Self {
        self.graph.confine(self.lineage.chain, workers, &self.origin);
        self
    }

    /// The records of both streams. Each keeps its order, but how the two interleave depends on
    /// timing. The watermark is the lower of theirs.
    pub fn union(self, other: Stream<T>) -> Stream<T> {
        self.merge(other, "union")
    }

    /// This stream as part of `chain`. If its workers are others, each sends to one of those.
    pub(super) fn into_chain(self, chain: ChainId, operator: &str) -> Stream<T> {
        if self.graph.join(chain, self.lineage.chain) {
            return self;
        }
        self.route_by(chain, operator, |host| {
            let worker = host.worker();
            move |_: &T, workers| worker % workers
        })
    }

    /// Says whether `other` belongs to this job. If not, that is a mistake in both.
    pub(super) fn shares_job_with<U>(&self, other: &Stream<U>) -> bool {
        if !self.graph.is(&other.graph) {
            let mistake =
                format!("`{}` and `{}` belong to different jobs", self.origin, other.origin);
            self.graph.mistake(mistake.clone());
            other.graph.mistake(mistake);
        }
        self.graph.is(&other.graph)
    }

    pub(super) fn merge(self, other: Stream<T>, operator: &str) -> Stream<T> {
        if !self.shares_job_with(&other) {
            return self;
        }
        let (left, right) = self.on_one_side_of_loops(other, operator);
        let (graph, chain) = (left.graph.clone(), left.lineage.chain);
        let stays = graph.join(chain, right.lineage.chain) || !graph.is_confined(chain);
        let chain = if stays { chain } else { graph.chain() };
        let (left, right) = (left.into_chain(chain, operator), right.into_chain(chain, operator));

        let (sides, to) = ([left.consume(), right.consume()], graph.port());
        let mut both = left.beside(to.clone()).named(&format!("{}+{}", left.origin, right.origin));
        both.has_time &= right.has_time;
        both.lineage.has_partitions = false;
        let is_live = left.lineage.is_live || right.lineage.is_live;
        both.lineage.is_live = is_live;
        let is_new = |source: &_| !left.lineage.has_source(source);
        both.lineage.sources.extend(right.lineage.sources.into_iter().filter(is_new));
        both.node(&left.label(operator), Vec::new(), move |setup| {
            let inputs = sides.iter().map(|side| setup.input(side));
            let gate = Gate::of_streams(inputs.collect(), setup.output(&to), setup);
            Ok(Box::new(if is_live { gate.dating_arrivals(setup) } else { gate }))
        });
        both
    }
}
