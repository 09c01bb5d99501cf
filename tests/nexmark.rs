//! The Nexmark benchmark's queries give their batch results, with few workers and with many.

#[path = "../benches/nexmark/batch.rs"]
mod batch;
#[path = "../benches/nexmark/closing.rs"]
mod closing;
#[path = "../benches/nexmark/queries.rs"]
mod queries;
#[path = "../benches/nexmark/suite.rs"]
mod suite;

fn check(workers: usize) {
    // A minute of event time, so that windows close and sessions part before the end.
    let events = suite::events(30_000, 500);
    suite::QUERIES.iter().for_each(|query| query.check(events, workers));
}

#[test]
fn one_worker_gives_the_batch_results() {
    check(1);
}

#[test]
fn sixteen_workers_give_the_batch_results() {
    check(16);
}

#[test]
fn sixty_four_workers_give_the_batch_results() {
    check(64);
}
