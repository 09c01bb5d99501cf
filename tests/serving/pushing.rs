//! Handles and producers, on real threads.

use crate::support::{Outcome, sorted, volatile};
use futures_util::FutureExt;
use std::sync::{Arc, OnceLock, mpsc};
use swiftrill::*;

const EACH: u64 = 5_000;

#[test]
fn every_way_of_pushing_waits_for_room_and_keeps_its_order() -> Outcome {
    let dir = tempfile::tempdir()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
    for options in [InputOptions::new("journalled"), InputOptions::volatile("volatile")] {
        let config = volatile(2).state_dir(tempfile::tempdir_in(&dir)?.keep());
        let job = Job::new(config.checkpoint_every(millis(5)));
        let (input, stream) = job.input::<(u8, u64)>(options.capacity(16));
        let seen = stream.collect();
        let running = job.start()?;
        let records = |way: u8| (0..EACH).map(move |number| (way, number));
        let (handle, mut producer) = (input.clone(), input.producer());
        let task = runtime.spawn(async move {
            for (one, other) in records(0).zip(records(1)) {
                handle.push_async(one).await?;
                producer.push_async(other).await?;
            }
            Ok::<_, BoxError>(handle.push_all_async(records(2).collect()).await?.await?)
        });
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let tickets: Vec<_> = records(3).map(|it| input.push(it).unwrap()).collect();
                tickets.iter().for_each(|ticket| ticket.wait().unwrap());
            });
            scope.spawn(|| input.push_all(records(4).collect()).unwrap().wait().unwrap());
            scope
                .spawn(|| input.producer().push_all(records(5).collect()).unwrap().wait().unwrap());
        });
        runtime.block_on(task)??;
        running.stop()?;
        let mut seen = seen.take();
        seen.sort_by_key(|(way, _)| *way);
        assert!(seen.into_iter().eq((0..6).flat_map(records)));
    }
    Ok(())
}

#[test]
fn a_producers_record_is_either_refused_or_processed_when_the_job_stops() -> Outcome {
    for round in 0..20 {
        let job = Job::new(volatile(1));
        let (input, stream) = job.input::<u64>(InputOptions::volatile("numbers").capacity(64));
        let seen = stream.collect();
        let running = job.start()?;
        let push_from = |first: u64| {
            let mut producer = input.producer();
            let accepted = (first..).step_by(2).take_while(move |it| producer.push(*it).is_ok());
            std::thread::spawn(move || accepted.collect::<Vec<_>>())
        };
        let pushers = [push_from(0), push_from(1)];
        if round % 2 == 0 {
            running.stop()?
        } else {
            running.drain()?
        };
        let accepted = pushers.into_iter().flat_map(|it| it.join().unwrap()).collect();
        assert_eq!(sorted(seen.take()), sorted(accepted));
        assert!(matches!(input.producer().push(0), Err(PushError::Closed(0))));
    }
    Ok(())
}

#[test]
fn a_full_queue_hands_the_record_back_and_a_dropped_push_leaves_nothing() -> Outcome {
    let job = Job::new(volatile(1));
    let (input, stream) = job.input::<u64>(InputOptions::new("numbers").capacity(2));
    let seen = stream.collect();
    let mut simulation = job.simulate(0)?;
    assert!(
        matches!(input.push_all(vec![1, 2, 3, 4]), Err(PushError::Full(rest)) if rest == [3, 4])
    );
    assert!(matches!(input.try_push(5), Err(PushError::Full(5))));
    assert!(input.push_async(6).now_or_never().is_none());
    simulation.block_on(input.push_async(7))??;
    simulation.stop()?;
    assert_eq!(seen.take(), [1, 2, 7]);
    Ok(())
}

#[test]
fn a_push_from_the_jobs_own_function_is_refused_rather_than_waiting_for_ever() -> Outcome {
    let job = Job::new(volatile(1));
    let (input, stream) = job.input::<u64>(InputOptions::new("numbers").capacity(1));
    let (own, (refusals, refused)) = (Arc::new(OnceLock::<Input<u64>>::new()), mpsc::channel());
    own.get_or_init(|| input.clone());
    stream.filter(|number| *number == 0).try_for_each(move |_| {
        let refusal = own.get().unwrap().push_all(vec![1, 2, 3]).unwrap_err();
        refusals.send(matches!(refusal, PushError::Full(_)))
    });
    let running = job.start()?;
    input.push(0)?;
    assert!(refused.recv()?);
    Ok(running.stop().map(drop)?)
}

#[test]
fn a_blocked_push_is_woken_with_the_jobs_error_and_its_record() -> Outcome {
    let job = Job::new(volatile(1));
    let (input, stream) = job.input::<u64>(InputOptions::new("numbers").capacity(4));
    stream.try_for_each(|number| if number < 100 { Ok(()) } else { Err("too large") });
    let _running = job.start()?;
    let (number, refusal) = (0..).find_map(|it| Some((it, input.push(it).err()?))).unwrap();
    let PushError::Failed(record, error) = refusal else { panic!("{refusal}") };
    assert_eq!(record, number);
    assert_eq!(error.to_string(), "the try_for_each after `numbers` failed: too large");
    Ok(())
}
