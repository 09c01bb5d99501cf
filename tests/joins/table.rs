//! The join with a table.

use crate::script::*;
use crate::support::*;
use fastrand::Rng;
use std::collections::HashMap;
use swiftrill::{Either, Job};

#[test]
fn it_equals_a_map_that_is_changed_and_read_in_order() -> Outcome {
    let row = |change: Event| (!change.id.is_multiple_of(3)).then_some(change.id);
    for seed in seeds(20) {
        let random = &mut Rng::with_seed(seed);
        let (script, mut rows, mut expected) = (random_script(random, 5), HashMap::new(), vec![]);
        for (record, _) in arrivals(&script) {
            match record {
                Either::Left(left) => {
                    let row = rows.get(&left.key).copied().flatten();
                    expected.push(Seen::Joined(left.time, (left.id, row)));
                }
                Either::Right(change) => drop(rows.insert(change.key, row(change))),
            }
        }
        let build = |sides: Sides| {
            let joined = sides.table_join("join", row, |left, row| (left.id, row.copied()));
            joined.with_time().map(|(time, it)| Seen::Joined(time.as_nanos(), it))
        };
        check(&script, random, build, expected)?;
    }
    Ok(())
}

#[test]
fn it_needs_no_event_time_and_does_not_wait_for_the_table() -> Outcome {
    let job = Job::new(volatile(2));
    let ((orders, left), (_rows, right)) = (job.input::<u8>("orders"), job.input::<u8>("rows"));
    let both = left.connect(right).key_by(|order| *order, |row| *row);
    let joined = both.table_join("join", Some, |order, row| (order, row.copied())).collect();
    let mut simulation = job.simulate(0)?;
    orders.push(7)?;
    simulation.settle()?;
    assert_eq!(joined.take(), [(7, None)]);
    Ok(())
}
