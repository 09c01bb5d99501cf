//! A job with a bug, and its fix, for the walk-through in `docs/incident.md`.
//!
//! ```sh
//! cargo run --features files --example incident -- live var/cards
//! cargo run --features files --example incident -- rerun var/cards 2 4 --fixed
//! ```

use clap::Parser;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use swiftrill::files::JsonLines;
use swiftrill::offline::Rerun;
use swiftrill::testing::SimClock;
use swiftrill::{BoxError, Config, Input, Job, hours, mins, secs};

const LIMIT_CENTS: i64 = 50_000;

#[derive(Serialize, Deserialize)]
struct Payment {
    card: String,
    cents: i64,
    is_refund: bool,
}

#[derive(Serialize)]
struct Alert {
    card: String,
    spent: i64,
}

/// Adds up what each card has spent, and raises an alert while that is over the limit.
fn build(job: &Job, dir: &Path, is_fixed: bool) -> Input<Payment> {
    let (input, payments) = job.input::<Payment>("payments");
    // The bug: a refund counts as a purchase.
    let spending = move |it: &Payment| if is_fixed && it.is_refund { -it.cents } else { it.cents };
    payments
        .key_by(|payment| payment.card.clone())
        .sum("spent", spending)
        .filter_map(|(card, spent)| (spent > LIMIT_CENTS).then_some(Alert { card, spent }))
        .sink("alerts", JsonLines::to_dir(dir.with_extension("alerts")));
    input
}

#[derive(Parser)]
pub(crate) enum Command {
    /// Plays four minutes of production, with the bug
    Live { dir: PathBuf },
    /// Runs the job again from one checkpoint to another
    Rerun {
        dir: PathBuf,
        from: u64,
        to: u64,
        /// With the fix
        #[arg(long)]
        fixed: bool,
        /// Leaves the state that is reached in this directory
        #[arg(long)]
        keep: Option<PathBuf>,
    },
}

impl Command {
    /// Returns what it has to say.
    pub fn run(self) -> Result<String, BoxError> {
        let (dir, from, to, fixed, keep) = match self {
            Command::Live { dir } => return live(&dir),
            Command::Rerun { dir, from, to, fixed, keep } => (dir, from, to, fixed, keep),
        };
        let mut rerun = Rerun::new(Config::new().state_dir(&dir)).from(from).to(to);
        if let Some(keep) = keep {
            rerun = rerun.keep(keep);
        }
        let alerts = rerun.collect::<Alert>("alerts");
        let (comparison, _) = rerun.run(|job| build(job, &dir, fixed))?;
        let show = |Alert { card, spent }| format!("alert: {card} has spent {spent}\n");
        Ok(format!("{}{comparison}", String::from_iter(alerts.take().into_iter().map(show))))
    }
}

/// The clock is simulated, so that the checkpoints are always the same.
fn live(dir: &Path) -> Result<String, BoxError> {
    let minutes: [&[(&str, i64)]; 4] = [
        &[("ada", 12_000), ("bob", 4_000)],
        &[("ada", 18_000), ("eve", 52_000)],
        &[("bob", 2_500), ("ada", -18_000)],
        &[("ada", 5_000), ("bob", -1_000)],
    ];
    let clock = SimClock::default();
    clock.advance(secs(1_709_301_600));
    let job =
        Job::new(Config::new().state_dir(dir).checkpoint_every(hours(1)).clock(clock.clone()));
    let payments = build(&job, dir, false);
    let mut simulation = job.simulate(0)?;
    for minute in minutes {
        for &(card, cents) in minute {
            clock.advance(mins(1) / 2);
            payments.push(Payment {
                card: card.into(),
                cents: cents.abs(),
                is_refund: cents < 0,
            })?;
        }
        simulation.checkpoint()?;
    }
    Ok(format!("{} payments", simulation.stop()?.records_read))
}

fn main() -> Result<(), BoxError> {
    println!("{}", Command::parse().run()?);
    Ok(())
}
