//! A job inside a service: its inputs, journal, requests, outputs, queries and lifecycle.

#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

mod dead_letters;
mod future_dated;
mod inline;
mod journal;
mod lifecycle;
mod lifetime;
mod outputs;
mod pushing;
mod queried_state;
mod queried_windows;
mod queries;
mod requests;
mod rig;

use futures_util::FutureExt;
use swiftrill::Input;
use swiftrill::testing::Simulation;

fn push<T: Send + 'static>(
    simulation: &mut Simulation,
    input: &Input<T>,
    records: impl IntoIterator<Item = T>,
) {
    for record in records {
        assert!(input.try_push(record).is_ok());
    }
    simulation.settle().unwrap();
}

/// Steps the job until a query has its answer.
fn answer<R>(simulation: &mut Simulation, query: impl Future<Output = R>) -> R {
    let mut query = std::pin::pin!(query);
    for _ in 0..10_000 {
        if let Some(answer) = query.as_mut().now_or_never() {
            return answer;
        }
        simulation.step().unwrap();
    }
    panic!("the query has no answer");
}
