//! A job's figures in Prometheus's text format, version 0.0.4.
//!
//! Users' names are only ever label values. Keys and partitions are left out, since each would
//! begin a series of its own.

use super::{Diagnosis, Fault, Figures, Histogram, Metrics, Operator, Outcome, Snapshot};
use crate::time::Timestamp;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

/// The `Content-Type` to serve [`Metrics::prometheus`] with.
pub const PROMETHEUS_CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

impl Metrics {
    /// The figures and the diagnosis now, as text for Prometheus to scrape.
    ///
    /// ```
    /// use swiftrill::{Config, Job};
    ///
    /// let job = Job::new(Config::new().workers(1));
    /// job.iter("numbers", 0..5).for_each(drop);
    /// let metrics = job.metrics();
    /// job.run()?;
    /// let line = r#"swiftrill_records_out_total{operator="numbers",id="0",worker="0"} 5"#;
    /// assert!(metrics.prometheus().lines().any(|it| it == line));
    /// # Ok::<(), swiftrill::Error>(())
    /// ```
    pub fn prometheus(&self) -> String {
        Exposition(&self.snapshot(), &self.diagnose()).to_string()
    }
}

/// The name, the help, and the value if there is one.
type Figure = (&'static str, &'static str, fn(&Figures) -> Option<f64>);

const FIGURES: [Figure; 16] = [
    ("records_in_total", "Records handed to an operator.", |it| count(it.records_in)),
    ("records_out_total", "Records that an operator has emitted.", |it| count(it.records_out)),
    ("late_records_total", "Records that came too late.", |it| count(it.late_records)),
    ("dead_letters_total", "Records sent to a stream of failures.", |it| count(it.dead_letters)),
    ("expired_total", "Entries that their TTL has removed.", |it| count(it.expired)),
    ("timers_fired_total", "Timers that have fired.", |it| count(it.timers_fired)),
    ("timers_pending", "Keys that wait for a timer.", |it| count(it.timers_pending)),
    ("busy_seconds_total", "Time that an operator has worked.", |it| seconds(it.busy)),
    ("waiting_seconds_total", "Time waited for something outside.", |it| seconds(it.waiting)),
    ("backpressured_seconds_total", "Time with no room for output.", |it| {
        seconds(it.backpressured)
    }),
    ("ring_fill_ratio", "How full the fullest ring to a worker is.", |it| Some(it.ring_fill)),
    ("watermark_seconds", "The watermark, as Unix time.", |it| it.watermark.map(unix_seconds)),
    ("watermark_lag_seconds", "The clock less the watermark.", |it| seconds(it.watermark_lag?)),
    ("state_keys", "Keys in memory.", |it| count(it.keys)),
    ("state_spilled_keys", "Keys on disk, past the memory budget.", |it| count(it.spilled_keys)),
    ("state_memory_bytes", "Memory of keys, state and timers.", |it| count(it.memory_bytes)),
];

/// Every fault has a series from the start, so that an alert on it can also end.
const FAULTS: [(Fault, &str); 7] = [
    (Fault::FailingCheckpoints, "failing_checkpoints"),
    (Fault::Bottleneck, "bottleneck"),
    (Fault::Skew, "skew"),
    (Fault::HeldWatermark, "held_watermark"),
    (Fault::SlowCheckpoints, "slow_checkpoints"),
    (Fault::GrowingState, "growing_state"),
    (Fault::LateEvents, "late_events"),
];

fn count(count: u64) -> Option<f64> {
    Some(count as f64)
}

fn seconds(duration: Duration) -> Option<f64> {
    Some(duration.as_secs_f64())
}

fn unix_seconds(time: Timestamp) -> f64 {
    if time == Timestamp::MAX { f64::INFINITY } else { time.as_nanos() as f64 / 1e9 }
}

struct Exposition<'a>(&'a Snapshot, &'a [Diagnosis]);

impl Display for Exposition<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Exposition(snapshot, diagnoses) = self;
        let mut page = Page(f);
        page.job(snapshot, diagnoses)?;
        page.workers(snapshot)?;
        page.operators(&snapshot.operators)?;
        page.checkpoints(snapshot)
    }
}

fn label(name: &str, value: impl Display) -> String {
    let mut label = format!("{name}=\"");
    for character in value.to_string().chars() {
        match character {
            '\\' | '"' | '\n' => label.extend(character.escape_default()),
            // The format lets these through, to act on the terminal of whoever fetches it.
            _ if character.is_control() => label += &format!(r"\{}", character.escape_default()),
            _ => label.push(character),
        }
    }
    label + "\""
}

/// Names are not unique, and ids alone say nothing.
fn labels_of(operator: &Operator) -> String {
    format!("{},{}", label("operator", &operator.name), label("id", operator.id))
}

struct Page<'a, 'f>(&'a mut Formatter<'f>);

impl Page<'_, '_> {
    fn job(&mut self, snapshot: &Snapshot, diagnoses: &[Diagnosis]) -> fmt::Result {
        self.one(
            "ready",
            "1 if the job is ready, or else 0.",
            count((snapshot.status == "ready").into()),
        )?;
        self.one("uptime_seconds", "Time since the job was started.", seconds(snapshot.uptime))?;
        self.one("restarts_total", "Restarts after a failure.", count(snapshot.restarts))?;
        let faults = FAULTS.map(|(fault, name)| {
            (label("fault", name), diagnoses.iter().filter(|it| it.fault == fault).count() as f64)
        });
        self.family("diagnoses", "Things that are wrong with the job now.", faults)?;
        let counters =
            snapshot.counters.iter().map(|it| (label("name", &it.name), it.value as f64));
        self.family("user_total", "The job's own counters.", counters)?;
        let gauges = snapshot.gauges.iter().map(|it| (label("name", &it.name), it.value));
        self.family("user_value", "The job's own gauges.", gauges)?;

        self.header(
            "latency_seconds",
            "From a source to the end of a branch, sampled.",
            "histogram",
        )?;
        // From a microsecond to a minute.
        self.histogram("latency_seconds", "", &snapshot.latency, 10..=36)
    }

    fn workers(&mut self, Snapshot { workers, .. }: &Snapshot) -> fmt::Result {
        let times = workers.iter().flat_map(|it| {
            [("busy", it.busy), ("backpressured", it.backpressured), ("idle", it.idle)].map(
                |(mode, time)| {
                    (
                        format!("{},{}", label("worker", it.index), label("mode", mode)),
                        time.as_secs_f64(),
                    )
                },
            )
        });
        self.family("worker_seconds_total", "How a worker has spent its time.", times)?;
        let spilled = workers.iter().map(|it| (label("worker", it.index), it.spilled_bytes as f64));
        self.family("worker_spilled_bytes", "Files of state past the memory budget.", spilled)
    }

    fn operators(&mut self, operators: &[Operator]) -> fmt::Result {
        let mut instances = Vec::new();
        for operator in operators {
            let labels = labels_of(operator);
            let labelled = |worker| format!("{labels},{}", label("worker", worker));
            instances
                .extend(operator.instances.iter().map(|it| (labelled(it.worker), &it.figures)));
        }
        for (name, help, read) in FIGURES {
            let samples = instances.iter().filter_map(|(labels, it)| Some((labels, read(it)?)));
            self.family(name, help, samples)?;
        }

        self.header("lateness_seconds", "How late the late records were, sampled.", "histogram")?;
        operators.iter().filter(|it| it.lateness.count > 0).try_for_each(|it| {
            // From a millisecond to three days.
            self.histogram("lateness_seconds", &labels_of(it), &it.lateness, (20..=48).step_by(2))
        })
    }

    fn checkpoints(&mut self, Snapshot { checkpoints: all, .. }: &Snapshot) -> fmt::Result {
        let outcomes = [("completed", all.completed), ("failed", all.failed)];
        let outcomes = outcomes.map(|(outcome, number)| (label("outcome", outcome), number as f64));
        self.family("checkpoints_total", "Checkpoints that have ended.", outcomes)?;
        self.one(
            "checkpoint_written_bytes_total",
            "Log written by checkpoints.",
            count(all.written_bytes),
        )?;
        self.one("checkpoint_stored_bytes", "What a restore would read.", count(all.stored_bytes))?;

        let open = all.recent.last().filter(|it| it.outcome == Outcome::InFlight);
        let waited = open.map_or(Duration::ZERO, |it| it.duration);
        self.one(
            "checkpoint_in_flight_seconds",
            "Age of the checkpoint in flight.",
            seconds(waited),
        )?;

        let last = all.recent.iter().rfind(|it| it.outcome == Outcome::Completed);
        let began = last.map(|it| unix_seconds(it.began));
        self.one("last_checkpoint_timestamp_seconds", "When the last completed one began.", began)?;
        let stages = last.into_iter().flat_map(|it| it.stages());
        let stages = stages.map(|(stage, time)| (label("stage", stage), time.as_secs_f64()));
        self.family("last_checkpoint_seconds", "The stages of the last completed one.", stages)
    }

    fn one(&mut self, name: &str, help: &str, value: Option<f64>) -> fmt::Result {
        self.family(name, help, value.map(|value| ("", value)))
    }

    fn family(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
    ) -> fmt::Result {
        self.header(name, help, if name.ends_with("_total") { "counter" } else { "gauge" })?;
        samples
            .into_iter()
            .try_for_each(|(labels, value)| self.sample(name, labels.as_ref(), value))
    }

    /// Its bounds are these powers of two of nanoseconds, at which the counts are exact.
    fn histogram(
        &mut self,
        name: &str,
        labels: &str,
        histogram: &Histogram,
        powers: impl Iterator<Item = u32>,
    ) -> fmt::Result {
        let (bucket, comma) = (format!("{name}_bucket"), if labels.is_empty() { "" } else { "," });
        for bound in powers.map(|power| Duration::from_nanos(1 << power)) {
            let within = histogram.buckets.iter().take_while(|it| it.up_to <= bound);
            let labels = format!("{labels}{comma}{}", label("le", bound.as_nanos() as f64 / 1e9));
            self.sample(&bucket, &labels, within.map(|it| it.count).sum::<u64>() as f64)?;
        }
        self.sample(&bucket, &format!("{labels}{comma}le=\"+Inf\""), histogram.count as f64)?;
        self.sample(&format!("{name}_sum"), labels, histogram.sum.as_secs_f64())?;
        self.sample(&format!("{name}_count"), labels, histogram.count as f64)
    }

    fn header(&mut self, name: &str, help: &str, kind: &str) -> fmt::Result {
        writeln!(self.0, "# HELP swiftrill_{name} {help}\n# TYPE swiftrill_{name} {kind}")
    }

    fn sample(&mut self, name: &str, labels: &str, value: f64) -> fmt::Result {
        match labels {
            "" => write!(self.0, "swiftrill_{name} ")?,
            _ => write!(self.0, "swiftrill_{name}{{{labels}}} ")?,
        }
        match value {
            f64::INFINITY => writeln!(self.0, "+Inf"),
            f64::NEG_INFINITY => writeln!(self.0, "-Inf"),
            _ => writeln!(self.0, "{value}"),
        }
    }
}

impl super::Checkpoint {
    pub(crate) fn stages(&self) -> [(&'static str, Duration); 5] {
        [
            ("alignment", self.alignment),
            ("saving", self.saving),
            ("preparing", self.preparing),
            ("syncing", self.syncing),
            ("committing", self.committing),
        ]
    }
}
