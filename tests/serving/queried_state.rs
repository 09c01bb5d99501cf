use crate::support::*;
use crate::{answer, push};
use std::time::Duration;
use swiftrill::testing::SimClock;
use swiftrill::*;

const LONG: Duration = secs(60);

type Visits =
    (Expiring<ValueState<u32>>, Expiring<ListState<u32>>, Expiring<MapState<u32, ()>>, Timers);

/// Notes each page in every kind of state.
#[derive(Clone)]
struct Note;

impl KeyedBroadcastProcess<(), u32, ()> for Note {
    type Shared = ValueState<()>;
    type State = Visits;
    type Output = ();
    const STATE_NAMES: &[&str] = &["last", "list", "set", "timers"];

    fn on_broadcast(
        &mut self,
        (): (),
        _: &mut Self::Shared,
        _: &mut Context<'_, (), ()>,
    ) -> Outcome {
        Ok(())
    }

    fn on_record(
        &mut self,
        page: u32,
        _: &Self::Shared,
        (last, list, set, _): &mut Visits,
        _: &mut Context<'_, (), ()>,
    ) -> Outcome {
        last.set(page);
        list.push(page);
        set.insert(page, ());
        Ok(())
    }
}

#[test]
fn a_query_hides_what_has_expired_and_refreshes_nothing() {
    let clock = SimClock::default();
    let job = Job::new(volatile(2).clock(clock.clone()));
    let (input, pages) = job.volatile_input::<u32>("pages");
    let ttl = StateTtl::processing_time(secs(10)).refresh_on_read();
    let pages = pages.ingestion_time().key_by(|_| ()).state_ttl(ttl);
    let total = pages.clone().sum("total", |page| *page).query::<(), u32>();
    let noted = pages.process_with("visits", job.iter("rules", [()]).broadcast(), Note);
    let visits = noted.query_state::<(), Visits>();
    let mut simulation = job.simulate(0).unwrap();
    push(&mut simulation, &input, [1]);
    clock.advance(secs(5));
    push(&mut simulation, &input, [2]);

    let mut after = |wait| {
        clock.advance(wait);
        let seen = visits.read_async((), LONG, |(last, list, set, _)| {
            let pages = Vec::from_iter(list.iter().copied());
            assert!(set.iter().map(|(page, ())| page).eq(&pages));
            assert_eq!(set.get(&1).is_some(), pages.contains(&1));
            (last.get().copied(), pages)
        });
        let seen = answer(&mut simulation, seen).unwrap();
        (seen, answer(&mut simulation, total.get_async((), LONG)).unwrap())
    };
    // The sweep is some milliseconds behind each expiry.
    assert_eq!(after(secs(5) - ticks(1)), (Some((Some(2), vec![1, 2])), Some(3)));
    assert_eq!(after(ticks(1)), (Some((Some(2), vec![2])), Some(3)));
    assert_eq!(after(secs(5)), (None, None));
}

#[test]
fn a_panic_in_the_reader_goes_to_the_asker_and_cleared_state_is_none() {
    let job = Job::new(durable(&testing::SimDisk::new(0), 2));
    let (input, numbers) = job.volatile_input::<u32>("numbers");
    let kept = numbers.key_by(|_| 'k').process_fn(
        "kept",
        |number, held: &mut ValueState<u32>, _: &mut Context<'_, _, ()>| {
            if number == 0 {
                held.clear()
            } else {
                held.set(number)
            }
            Ok(())
        },
    );
    let query = kept.query_state::<char, ValueState<u32>>();
    let mut simulation = job.simulate(0).unwrap();
    push(&mut simulation, &input, [7]);
    let panicked = answer(&mut simulation, query.read_async('k', LONG, |_| panic!("oops")));
    assert_fails::<Option<()>>(panicked, ErrorKind::Operator, "the query of `kept` panicked: oops");

    let read = || query.read_async('k', LONG, |held| held.get().copied());
    assert_eq!(answer(&mut simulation, read()).unwrap(), Some(Some(7)));
    simulation.checkpoint().unwrap();
    push(&mut simulation, &input, [0]);
    assert_eq!(answer(&mut simulation, read()).unwrap(), None);
}

#[test]
fn reductions_and_trailing_windows_answer_with_their_values() {
    let job = Job::new(volatile(2));
    let (input, records) = job.volatile_input::<(char, i64)>("records");
    let keyed = records.event_time(|it| at(it.1), Watermarks::monotonic()).key_by(|it| it.0);
    let first = keyed.clone().min_by("first", |it| it.1).query::<char, (char, i64)>();
    let recent = keyed.trailing(ticks(10)).aggregate("recent", count()).query::<char, u64>();
    let mut simulation = job.simulate(0).unwrap();
    let mut after = |records: &[(char, i64)]| {
        push(&mut simulation, &input, records.iter().copied());
        answer(&mut simulation, recent.get_async('a', LONG)).unwrap()
    };
    assert_eq!(after(&[('a', 1), ('a', 5), ('a', 11)]), Some(2));
    assert_eq!(after(&[('b', 16)]), Some(1));
    assert_eq!(after(&[('b', 22)]), None);
    assert_eq!(answer(&mut simulation, first.get_async('a', LONG)).unwrap(), Some(('a', 1)));
}
