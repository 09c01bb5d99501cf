//! What more workers cost, on whatever cores there are: memory, an idle step, and start-up. The job
//! has one exchange and 10,000 keys, so nearly all of its memory is rings and their batches.

use std::hint::black_box;
use std::time::{Duration, Instant};
use swiftrill::*;

#[global_allocator]
static HEAP: cap::Cap<mimalloc::MiMalloc> = cap::Cap::new(mimalloc::MiMalloc, usize::MAX);

const KEYS: u64 = 10_000;
const EVENTS: u64 = 50_000_000;
const IDLE_STEPS: u32 = 1_000_000;

fn sums(numbers: Stream<u64>) -> Stream<(u64, u64)> {
    let time = |number: &u64| Timestamp::from_micros(number.cast_signed());
    let timed = numbers.event_time(time, Watermarks::monotonic());
    timed.key_by(|number| number % KEYS).sum("sums", |_| 1_u64)
}

fn run(workers: usize, events: u64) -> Result<Duration, BoxError> {
    let job = Job::new(Config::new().workers(workers));
    let counts = sums(job.generate("numbers", events, |number| number));
    let complete = counts.filter(move |(_, count)| *count == events / KEYS).collect();
    let start = Instant::now();
    job.run()?;
    let took = start.elapsed();
    assert_eq!(complete.take().len() as u64, KEYS);
    Ok(took)
}

/// The time of a step with no work, and the heap of the job at rest.
fn idle(workers: usize) -> Result<(Duration, usize), BoxError> {
    let job = Job::new(Config::new().workers(workers));
    let (_input, numbers) = job.volatile_input("numbers");
    sums(numbers).for_each(|sum| _ = black_box(sum));
    let mut simulation = job.simulate(0)?;
    simulation.settle()?;
    let start = Instant::now();
    (0..IDLE_STEPS).try_for_each(|_| simulation.step().map(drop))?;
    Ok((start.elapsed() / IDLE_STEPS, HEAP.allocated()))
}

fn main() -> Result<(), BoxError> {
    println!("| Workers | Idle step | MB at rest | Peak MB | Start to end | M events/s |");
    println!("|--:|--:|--:|--:|--:|--:|");
    // The allocator's peak never falls, so the numbers of workers rise.
    for workers in [1, 2, 16, 64] {
        let (step, at_rest) = idle(workers)?;
        let mut starts = (0..9).map(|_| run(workers, KEYS)).collect::<Result<Vec<_>, _>>()?;
        starts.sort();
        let rate = EVENTS as f64 / run(workers, EVENTS)?.as_secs_f64() / 1e6;
        let [at_rest, peak] = [at_rest, HEAP.max_allocated()].map(|bytes| bytes as f64 / 1e6);
        let start = starts[starts.len() / 2];
        println!("| {workers} | {step:?} | {at_rest:.1} | {peak:.1} | {start:.1?} | {rate:.0} |");
    }
    Ok(())
}
