//! Durations, counted in buckets.

use super::cells::Count;
use serde::Serialize;
use std::time::Duration;

/// A sample of durations. There are four buckets to each doubling, so a figure from it is up to a
/// quarter too high.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Histogram {
    /// How many there are.
    pub count: u64,
    /// Their sum.
    pub sum: Duration,
    /// The buckets that are not empty, shortest first.
    pub buckets: Vec<Bucket>,
}

/// The durations that are longer than those of the bucket before, and at most `up_to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Bucket {
    /// Every power of two of nanoseconds is such a bound.
    pub up_to: Duration,
    /// How many there are in this bucket alone.
    pub count: u64,
}

impl Histogram {
    /// A duration that this share of the sample, from 0 to 1, does not exceed.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let (wanted, mut seen) = ((share.min(1.0) * self.count as f64).ceil() as u64, 0);
        let reaches = |bucket: &&Bucket| {
            seen += bucket.count;
            seen >= wanted
        };
        self.buckets.iter().find(reaches).map(|it| it.up_to)
    }

    /// What has been added since `earlier`.
    pub fn since(&self, earlier: &Histogram) -> Histogram {
        let added = |bucket: &Bucket| {
            let before = earlier.buckets.iter().find(|it| it.up_to == bucket.up_to);
            Bucket {
                count: bucket.count.saturating_sub(before.map_or(0, |it| it.count)),
                ..*bucket
            }
        };
        Histogram::of(self.buckets.iter().map(added), self.sum.saturating_sub(earlier.sum))
    }

    fn of(buckets: impl Iterator<Item = Bucket>, sum: Duration) -> Histogram {
        let buckets: Vec<_> = buckets.filter(|it| it.count > 0).collect();
        Histogram { count: buckets.iter().map(|it| it.count).sum(), sum, buckets }
    }
}

/// Four for each doubling of a `u64` of nanoseconds, where the first two have four in all.
const BUCKETS: usize = 4 * 63;

/// One worker's part of a histogram.
pub(crate) struct Recorder {
    counts: [Count; BUCKETS],
    sum_nanos: Count,
}

impl Default for Recorder {
    fn default() -> Self {
        Recorder { counts: std::array::from_fn(|_| Count::default()), sum_nanos: Count::default() }
    }
}

fn bucket_of(nanos: u64) -> usize {
    let below = nanos.saturating_sub(1);
    let shift = (below | 4).ilog2() - 2;
    4 * shift as usize + (below >> shift) as usize
}

fn bound_of(bucket: usize) -> Duration {
    let shift = (bucket / 4).saturating_sub(1);
    Duration::from_nanos(((bucket - 4 * shift + 1) as u64).saturating_mul(1 << shift))
}

impl Recorder {
    pub fn record(&self, nanos: u64) {
        self.counts[bucket_of(nanos)].add(1);
        self.sum_nanos.set(self.sum_nanos.get().saturating_add(nanos));
    }

    pub(super) fn merged(parts: &[&Recorder]) -> Histogram {
        let bucket = |index| Bucket {
            up_to: bound_of(index),
            count: parts.iter().map(|it| it.counts[index].get()).sum(),
        };
        let sum = parts.iter().map(|it| Duration::from_nanos(it.sum_nanos.get())).sum();
        Histogram::of((0..BUCKETS).map(bucket), sum)
    }
}
