//! What a service calls, on a running count for each key. By hand, a thread owns the counts and a
//! bounded channel feeds it; a journal is a buffered file under a lock.

use crate::events::Tally;
use crate::jobs::state_dir;
use crate::trial::*;
use ahash::AHashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, mpsc};
use std::thread;
use swiftrill::*;

pub const CASES: &[Case] = &[
    ("volatile push", |trial| pushes(trial, VOLATILE, singly, 1)),
    ("volatile push, by a producer", |trial| pushes(trial, VOLATILE, by_a_producer, 1)),
    ("volatile push, in batches", |trial| pushes(trial, VOLATILE, in_batches, 1)),
    ("volatile push, 8 threads", |trial| pushes(trial, VOLATILE, singly, 8)),
    ("journalled push", |trial| pushes(trial, JOURNALLED, singly, 1)),
    ("journalled push, in batches", |trial| pushes(trial, JOURNALLED, in_batches, 1)),
    ("journalled push, 8 threads", |trial| pushes(trial, JOURNALLED, singly, 8)),
    ("inline push", inline_pushes),
    ("call: a push and its output", push_and_output),
    ("call: a query", query),
    ("call: ask, without the sync", |trial| ask(trial, false)),
    ("call: ask", |trial| ask(trial, true)),
    ("restore of a checkpoint", |trial| recovery(trial, VOLATILE)),
    ("replay of the journal", |trial| recovery(trial, JOURNALLED)),
];

const VOLATILE: bool = false;
const JOURNALLED: bool = true;
const BATCH: usize = 500;
const CHANNEL_CAPACITY: usize = 8_192;

type Counts = AHashMap<u64, u64>;

fn count(counts: &mut Counts, key: u64) -> u64 {
    *counts.entry(key).and_modify(|count| *count += 1).or_insert(1)
}

fn counting(config: Config, is_journalled: bool) -> (Job, Input<u64>, Stream<(u64, u64)>) {
    let job = Job::new(config);
    let options = if is_journalled { InputOptions::new } else { InputOptions::volatile };
    let (input, keys) = job.input::<u64>(options("keys"));
    let counts = keys.key_by(|key| *key).sum("counts", |_| 1_u64);
    (job, input, counts)
}

fn in_dir(dir: &Path) -> Config {
    Config::new().state_dir(dir.join("state"))
}

type Push = fn(&Input<u64>, Feed, Range<u64>) -> Outcome;

fn singly(input: &Input<u64>, feed: Feed, mut numbers: Range<u64>) -> Outcome {
    Ok(numbers.try_for_each(|it| input.push(feed.event(it).key).map(drop))?)
}

fn by_a_producer(input: &Input<u64>, feed: Feed, mut numbers: Range<u64>) -> Outcome {
    let mut producer = input.producer();
    Ok(numbers.try_for_each(|it| producer.push(feed.event(it).key).map(drop))?)
}

fn in_batches(input: &Input<u64>, feed: Feed, mut numbers: Range<u64>) -> Outcome {
    while !numbers.is_empty() {
        input.push_all(numbers.by_ref().take(BATCH).map(|it| feed.event(it).key).collect())?;
    }
    Ok(())
}

fn shared_out(events: u64, threads: u64, work: impl Fn(Range<u64>) -> Outcome + Sync) -> Outcome {
    let share = |thread| work(events * thread / threads..events * (thread + 1) / threads);
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|it| scope.spawn(move || share(it))).collect();
        running.into_iter().try_for_each(|it| it.join().expect("it does not panic"))
    })
}

/// From the first push to the last result. The loop always sends its keys one by one.
fn pushes(trial: &mut Trial, is_journalled: bool, push: Push, threads: u64) -> Outcome {
    let (dir, feed, events) = (state_dir()?, trial.feed(), trial.size.events);
    let (job, input, counts) = counting(in_dir(dir.path()), is_journalled);
    let (mut tally, mut left, (done, is_done)) = (trial.engine.tally(), events, mpsc::channel());
    counts.try_for_each(move |(key, count)| {
        tally.add(key, count, 0);
        left -= 1;
        if left == 0 { done.send(()) } else { Ok(()) }
    });
    let running = job.start()?;
    trial.engine.time(|| {
        shared_out(events, threads, |numbers| push(&input, feed, numbers))?;
        Ok(is_done.recv()?)
    })?;
    running.stop()?;

    let journal = Mutex::new(BufWriter::new(File::create(dir.path().join("journal"))?));
    let (mut tally, (sender, keys)) = (trial.plain.tally(), mpsc::sync_channel(CHANNEL_CAPACITY));
    trial.plain.time(|| {
        let owner = thread::spawn(move || {
            let mut counts = Counts::new();
            keys.iter().for_each(|key| tally.add(key, count(&mut counts, key), 0));
        });
        shared_out(events, threads, |numbers| {
            for key in numbers.map(|it| feed.event(it).key) {
                let mut file = is_journalled.then(|| journal.lock().expect("nothing panics"));
                file.iter_mut().try_for_each(|file| file.write_all(&key.to_le_bytes()))?;
                sender.send(key)?;
            }
            Ok(())
        })?;
        drop(sender);
        owner.join().map_err(|_| "the owner panicked".into())
    })
}

/// Each push runs the job to its result. By hand there is no thread and no channel.
fn inline_pushes(trial: &mut Trial) -> Outcome {
    trial.size.events /= 10;
    let (dir, feed, mut tally) = (state_dir()?, trial.feed(), trial.engine.tally());
    let (job, input, counts) = counting(in_dir(dir.path()), VOLATILE);
    counts.for_each(move |(key, count)| tally.add(key, count, 0));
    let mut inline = job.inline()?;
    trial
        .engine
        .time(|| Ok(feed.iter().try_for_each(|it| inline.push(&input, it.key).map(drop))?))?;
    inline.stop()?;
    let mut counts = Counts::new();
    call_each(&mut trial.plain, feed, |key| Ok(count(&mut counts, key)))
}

fn call_each(side: &mut Side, feed: Feed, mut call: impl FnMut(u64) -> Outcome<u64>) -> Outcome {
    let mut tally = side.tally();
    side.time(|| feed.iter().try_for_each(|it| call(it.key).map(|got| tally.add(it.key, got, 0))))
}

/// One round trip at a time to a thread that runs `answer`.
fn call_by_hand(
    trial: &mut Trial,
    mut answer: impl FnMut(&mut Counts, u64) -> Outcome<u64> + Send,
) -> Outcome {
    let ((ask, asked), (reply, replies)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
    let feed = trial.feed();
    thread::scope(|scope| {
        let mut counts = Counts::new();
        scope.spawn(move || asked.iter().try_for_each(|key| reply.send(answer(&mut counts, key))));
        call_each(&mut trial.plain, feed, move |key| {
            ask.send(key)?;
            replies.recv()?
        })
    })
}

fn push_and_output(trial: &mut Trial) -> Outcome {
    trial.size.events /= 100;
    let (dir, feed) = (state_dir()?, trial.feed());
    let (job, input, counts) = counting(in_dir(dir.path()), VOLATILE);
    let mut output = counts.output(1024);
    let running = job.start()?;
    call_each(&mut trial.engine, feed, |key| {
        input.push(key)?;
        Ok(output.recv()?.ok_or("the job has ended")?.1)
    })?;
    running.stop()?;
    call_by_hand(trial, |counts, key| Ok(count(counts, key)))
}

fn query(trial: &mut Trial) -> Outcome {
    trial.size.events /= 100;
    let (dir, feed) = (state_dir()?, trial.feed());
    let (job, input, counts) = counting(in_dir(dir.path()), VOLATILE);
    let query = counts.query::<u64, u64>();
    let running = job.start()?;
    in_batches(&input, feed, 0..trial.size.events)?;
    running.checkpoint()?;
    call_each(&mut trial.engine, feed, |key| Ok(query.get(key, secs(10))?.unwrap_or(0)))?;
    running.stop()?;
    let mut counts = Counts::new();
    feed.iter().for_each(|event| _ = count(&mut counts, event.key));
    call_by_hand(trial, |_, key| Ok(counts[&key]))
}

fn ask(trial: &mut Trial, is_synced: bool) -> Outcome {
    trial.size.events /= if is_synced { 5_000 } else { 100 };
    let (dir, feed) = (state_dir()?, trial.feed());
    let job = Job::new(in_dir(dir.path()));
    let (asker, requests) = job.requests::<u64, u64>("requests");
    let asker = if is_synced { asker } else { asker.without_journal_wait() };
    let keyed = requests.key_by(|it| **it);
    let nothing = keyed.process_fn("counts", |request, count: &mut ValueState<u64>, _| {
        *count.get_or_default() += 1;
        request.reply(*count.get_or_default());
        Ok(())
    });
    nothing.for_each(|()| ());
    let running = job.start()?;
    call_each(&mut trial.engine, feed, |key| Ok(asker.ask(key, secs(10))?))?;
    running.stop()?;
    let mut journal = BufWriter::new(File::create(dir.path().join("journal"))?);
    call_by_hand(trial, |counts, key| {
        journal.write_all(&key.to_le_bytes())?;
        if is_synced {
            journal.flush()?;
            journal.get_ref().sync_data()?;
        }
        Ok(count(counts, key))
    })
}

/// From a start to the answers for a hundred keys. A checkpoint has a key for each event.
fn recovery(trial: &mut Trial, is_journalled: bool) -> Outcome {
    trial.shape = if is_journalled { Shape::InOrder } else { Shape::Unique };
    let (dir, feed, events) = (state_dir()?, trial.feed(), trial.size.events);
    let start = || {
        let config = in_dir(dir.path()).checkpoint_every(hours(1));
        let (job, input, counts) = counting(config, is_journalled);
        let query = counts.query::<u64, u64>();
        job.start().map(|running| (running, input, query))
    };
    let probe = |mut tally: Tally, get: &dyn Fn(u64) -> Outcome<u64>| {
        (0..100).try_for_each(|key| get(key).map(|count| tally.add(key, count, 0)))
    };
    let (running, input, _) = start()?;
    in_batches(&input, feed, 1..events)?;
    let last = input.push(feed.event(0).key)?;
    if is_journalled {
        last.wait()?;
        running.cancel_within(secs(10))?;
    } else {
        running.stop()?;
    }
    let tally = trial.engine.tally();
    let running = trial.engine.time(|| {
        let (running, _, query) = start()?;
        probe(tally, &|key| Ok(query.get(key, mins(10))?.unwrap_or(0)))?;
        Ok(running)
    })?;
    running.cancel_within(secs(10))?;

    let (file, tally) = (dir.path().join("keys"), trial.plain.tally());
    fs::write(&file, feed.iter().flat_map(|it| it.key.to_le_bytes()).collect::<Vec<_>>())?;
    trial.plain.time(|| {
        let (bytes, mut counts) = (fs::read(&file)?, Counts::new());
        bytes.as_chunks().0.iter().for_each(|key| _ = count(&mut counts, u64::from_le_bytes(*key)));
        probe(tally, &|key| Ok(counts.get(&key).copied().unwrap_or(0)))
    })
}
