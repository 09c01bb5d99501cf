//! Runs the seeds of a simulation.
//!
//! `SWIFTRILL_SEEDS=17` replays one seed and prints its story. `SWIFTRILL_SEEDS=0..100000` runs many.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;

const SEEDS: &str = "SWIFTRILL_SEEDS";

pub fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var(SEEDS).ok()?;
    let number = |text: &str| text.parse::<u64>().expect("a seed, or a range such as 0..1000");
    Some(match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

/// Shares the seeds out among the CPUs, and stops at the first that fails.
pub fn check_seeds(seeds: Range<u64>, check_seed: fn(u64, bool) -> Coverage) -> Coverage {
    let is_told = seeds.end == seeds.start + 1;
    let (left, failed) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let total = Mutex::new(Coverage::default());
    let next = || left.lock().unwrap().next().filter(|_| failed.lock().unwrap().is_empty());
    let work = || {
        while let Some(seed) = next() {
            match catch_unwind(|| check_seed(seed, is_told)) {
                Ok(coverage) => total.lock().unwrap().add(coverage),
                Err(_) => failed.lock().unwrap().push(seed),
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    if let Some(seed) = failed.into_inner().unwrap().into_iter().min() {
        panic!("replay the failure with {SEEDS}={seed}");
    }
    total.into_inner().unwrap()
}

/// How often each stage and each kind of fault came up.
#[derive(Debug, Default)]
pub struct Coverage {
    counts: BTreeMap<&'static str, u64>,
    /// Of all disk calls.
    pub trace: u64,
}

impl Coverage {
    pub fn note(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn add(&mut self, other: Coverage) {
        self.trace = self.trace.wrapping_add(other.trace);
        for (what, count) in other.counts {
            *self.counts.entry(what).or_default() += count;
        }
    }

    #[track_caller]
    pub fn assert_has(&self, wanted: impl IntoIterator<Item = &'static str>) {
        let missing = wanted.into_iter().filter(|what| !self.counts.contains_key(what));
        assert_eq!(Vec::from_iter(missing), [""; 0], "the quick seeds never come to these");
    }
}
