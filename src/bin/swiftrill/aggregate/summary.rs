//! The aggregate of a query. Events may be added, and summaries merged, in any order.
//!
//! As in SQL, a missing value is skipped, and an aggregate of no values is null.

use super::decimal::Decimal;
use super::event::{Event, Place, Value};
use super::query::{Function, Query};
use compact_str::{CompactString, ToCompactString};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::sync::Arc;
use swiftrill::{Aggregate, BoxError, Timestamp};

/// The JSON text of each of [`Query::value_names`].
pub type Values = SmallVec<CompactString, 4>;

#[derive(Clone)]
pub struct Summarize(pub Arc<Query>);

#[derive(Serialize, Deserialize)]
pub struct Summary {
    count: u64,
    /// One for each of the query's measures.
    measures: SmallVec<Partial, 1>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Partial {
    Empty,
    /// The sum, the least or the greatest of so many numbers.
    Numbers(Decimal, u64),
    /// The first or the last value.
    Picked(Place, CompactString),
}

impl Partial {
    #[inline]
    fn add_numbers(&mut self, function: Function, other: &Decimal, how_many: u64) {
        let Partial::Numbers(number, count) = self else {
            *self = Partial::Numbers(other.clone(), how_many);
            return;
        };
        *count += how_many;
        match function {
            Function::Min if other.compare(number).is_lt() => number.clone_from(other),
            Function::Max if other.compare(number).is_gt() => number.clone_from(other),
            Function::Sum | Function::Mean => number.add(other),
            _ => {}
        }
    }

    #[inline]
    fn offer(&mut self, function: Function, place: Place, json: &CompactString) {
        let is_better = match self {
            Partial::Picked(held, _) if function == Function::First => place < *held,
            Partial::Picked(held, _) => place > *held,
            _ => true,
        };
        if is_better {
            *self = Partial::Picked(place, json.clone());
        }
    }
}

impl Aggregate<Event> for Summarize {
    type Accumulator = Summary;
    type Output = Values;

    fn is_order_free(&self) -> bool {
        true
    }

    fn empty(&self) -> Summary {
        Summary { count: 0, measures: self.0.measures.iter().map(|_| Partial::Empty).collect() }
    }

    #[inline]
    fn add(&self, summary: &mut Summary, event: &Event, _: Timestamp) {
        summary.count += 1;
        for (partial, measure) in summary.measures.iter_mut().zip(&self.0.measures) {
            match &event.values[measure.input] {
                Value::Missing => {}
                Value::Short(number) => partial.add_numbers(measure.function, &(*number).into(), 1),
                Value::Long(number) => partial.add_numbers(measure.function, number, 1),
                Value::Json(json) => partial.offer(measure.function, event.place, json),
            }
        }
    }

    fn merge(&self, summary: &mut Summary, other: &Summary) {
        summary.count += other.count;
        let pairs = summary.measures.iter_mut().zip(&other.measures);
        for ((partial, other), measure) in pairs.zip(&self.0.measures) {
            match other {
                Partial::Empty => {}
                Partial::Numbers(n, count) => partial.add_numbers(measure.function, n, *count),
                Partial::Picked(place, json) => partial.offer(measure.function, *place, json),
            }
        }
    }

    fn result(&self, summary: &Summary) -> Result<Values, BoxError> {
        let count = self.0.counts.then(|| summary.count.to_compact_string());
        let measures = summary.measures.iter().zip(&self.0.measures);
        let values = measures.map(|(partial, measure)| match (partial, measure.function) {
            (Partial::Empty, _) => CompactString::const_new("null"),
            (Partial::Numbers(sum, count), Function::Mean) => sum.divided_by(*count),
            (Partial::Numbers(number, _), _) => number.to_json(),
            (Partial::Picked(_, json), _) => json.clone(),
        });
        Ok(count.into_iter().chain(values).collect())
    }
}
