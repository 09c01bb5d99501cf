//! The events, the list of queries, and the check of one against its batch computation.

use crate::{batch, queries};
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;
use swiftrill::{Config, Job, Stream, Timestamp, Watermarks};

/// A result. Each query says what its columns are, and text is there as its [`digest`].
pub type Row = [usize; 3];
pub type Events = Stream<&'static Event>;

pub fn digest(text: &str) -> usize {
    crc32fast::hash(text.as_bytes()) as usize
}

/// In the order of their times, `per_second` of them to a second of event time.
pub fn events(count: usize, per_second: usize) -> &'static [Event] {
    let (base_time, first_rate, next_rate) = (1_700_000_000_000, per_second, per_second);
    let config = NexmarkConfig { base_time, first_rate, next_rate, ..Default::default() };
    EventGenerator::new(config).take(count).collect::<Vec<_>>().leak()
}

pub struct Query {
    pub name: &'static str,
    stream: fn(Events) -> Stream<Row>,
    batch: fn(&[Event]) -> Vec<Row>,
    /// Takes out of the results whatever depends on timing.
    settle: fn(Vec<Row>) -> Vec<Row>,
}

const fn query(
    name: &'static str,
    stream: fn(Events) -> Stream<Row>,
    batch: fn(&[Event]) -> Vec<Row>,
) -> Query {
    Query { name, stream, batch, settle: std::convert::identity }
}

pub const QUERIES: &[Query] = &[
    query("q0", queries::pass_through, batch::pass_through),
    query("q1", queries::in_euros, batch::in_euros),
    query("q2", queries::selection, batch::selection),
    query("q3", queries::local_items, batch::local_items),
    query("q4", queries::category_prices, batch::category_prices),
    query("q5", queries::hot_items, batch::hot_items),
    query("q6", queries::seller_prices, batch::seller_prices),
    query("q7", queries::highest_bids, batch::highest_bids),
    query("q8", queries::new_sellers, batch::new_sellers),
    query("q11", queries::sessions, batch::sessions),
    Query {
        settle: batch::without_windows,
        ..query("q12", queries::bids_by_the_clock, batch::bids_by_the_clock)
    },
];

impl Query {
    pub fn run<R>(
        &self,
        events: &'static [Event],
        workers: usize,
        consume: impl FnOnce(Stream<Row>) -> R,
    ) -> R {
        let job = Job::new(Config::new().workers(workers));
        let time = |event: &&Event| Timestamp::from_millis(event.timestamp().cast_signed());
        let source = job.generate("events", events.len() as u64, |number| &events[number as usize]);
        let consumed = consume((self.stream)(source.event_time(time, Watermarks::monotonic())));
        assert_eq!(job.run().expect("the job runs").late_records, 0, "{}", self.name);
        consumed
    }

    pub fn check(&self, events: &'static [Event], workers: usize) {
        let mut found = (self.settle)(self.run(events, workers, Stream::collect).take());
        let mut expected = (self.batch)(events);
        found.sort_unstable();
        expected.sort_unstable();
        assert!(!expected.is_empty(), "{} needs more events", self.name);
        let difference = found.iter().zip(&expected).find(|(found, expected)| found != expected);
        assert_eq!((found.len(), difference), (expected.len(), None), "{}", self.name);
    }
}
