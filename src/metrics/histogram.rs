//! Durations, counted in buckets.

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
