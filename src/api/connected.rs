//! Two streams that feed one operator.

use super::{Keyed, Stream};
use crate::operators::Either;
use swiftrill_state::Key;

/// Two streams that feed one operator. Its watermark is the lower of theirs. Each side keeps its
/// order, but how the two interleave depends on timing.
///
/// ```
/// use swiftrill::{Config, Either, Job, ValueState};
///
/// let job = Job::new(Config::new());
/// let orders = job.iter("orders", [(7, "tea")]);
/// let payments = job.iter("payments", [7]);
/// let paid = orders
///     .connect(payments)
///     .key_by(|order| order.0, |payment| *payment)
///     .process_fn("match", |record, seen: &mut ValueState<(Option<String>, bool)>, cx| {
///         let (item, is_paid) = seen.get_or_default();
///         match record {
///             Either::Left(order) => *item = Some(order.1.into()),
///             Either::Right(_) => *is_paid = true,
///         }
///         if let (Some(item), true) = (item, is_paid) {
///             cx.emit(item.clone());
///             seen.clear();
///         }
///         Ok(())
///     })
///     .collect();
/// job.run()?;
/// assert_eq!(paid.take(), ["tea"]);
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct Connected<L, R>(Stream<Either<L, R>>);

impl<L: Send + 'static, R: Send + 'static> Connected<L, R> {
    pub(super) fn new(left: Stream<L>, right: Stream<R>) -> Self {
        Connected(left.map(Either::Left).merge(right.map(Either::Right), "connect"))
    }

    /// The records of both sides as one stream, for any operator that has no key.
    pub fn either(self) -> Stream<Either<L, R>> {
        self.0
    }

    /// Maps each side's records into one stream.
    pub fn map<U: Send + 'static>(
        self,
        mut left: impl FnMut(L) -> U + Clone + Send + 'static,
        mut right: impl FnMut(R) -> U + Clone + Send + 'static,
    ) -> Stream<U> {
        self.0.map(move |record| match record {
            Either::Left(record) => left(record),
            Either::Right(record) => right(record),
        })
    }

    /// Groups both sides by one kind of key, so that their records share that key's state.
    pub fn key_by<K: Key>(
        self,
        mut left: impl FnMut(&L) -> K + Clone + Send + 'static,
        mut right: impl FnMut(&R) -> K + Clone + Send + 'static,
    ) -> Keyed<K, Either<L, R>> {
        self.0.key_by(move |record| match record {
            Either::Left(record) => left(record),
            Either::Right(record) => right(record),
        })
    }
}
