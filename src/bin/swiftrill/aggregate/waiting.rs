//! What the main thread does while the job runs: it shows progress, and ends an endless run.

use super::args::Args;
use super::query::ASK_FOR_DELAY;
use super::terminal::Terminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use swiftrill::files::Progress;
use swiftrill::{BoxError, Error, Job, Report};

const TICK: Duration = Duration::from_millis(200);
/// A pipe that has brought no more than a trickle for this long is likely to have no end.
const PATIENCE: Duration = Duration::from_secs(1);
/// A busy one may have none either.
const LONGEST_PATIENCE: Duration = Duration::from_secs(5);
const TRICKLE_BYTES: u64 = 1 << 20;
/// What a shell reports for a process that an interrupt has ended.
const INTERRUPTED: i32 = 130;

enum News {
    Ended,
    Interrupted,
}

/// The inner result is the job's.
pub fn run(
    job: Job,
    args: &Args,
    progress: &Progress,
    terminal: &Terminal,
) -> Result<Result<Report, Error>, BoxError> {
    let (sender, news) = mpsc::channel();
    if args.is_endless() {
        let (sender, mut is_first) = (sender.clone(), true);
        ctrlc::set_handler(move || {
            if !std::mem::take(&mut is_first) || sender.send(News::Interrupted).is_err() {
                std::process::exit(INTERRUPTED);
            }
        })?;
    }
    let status = job.status();
    let running = match job.start() {
        Ok(running) => running,
        Err(error) => return Ok(Err(error)),
    };
    if let Some(address) = running.dashboard_address() {
        terminal.tell(format_args!("the dashboard is at http://{address}/"));
    }
    std::thread::Builder::new().spawn(move || {
        let mut seen = status.get();
        while !seen.has_ended() {
            seen = status.wait_for_change(&seen);
        }
        // After an interrupt nobody listens.
        let _ = sender.send(News::Ended);
    })?;

    let is_wanted = args.max_delay.is_none() && args.reads_a_pipe();
    let mut reminder = Reminder { is_wanted, began: Instant::now(), heard: (0, Instant::now()) };
    let mut has_doubted = false;
    let mut tell_doubt = || {
        if let Some(doubt) = progress.doubt().filter(|_| !has_doubted) {
            terminal.warn(format_args!("so far in this run, {doubt}"));
            has_doubted = true;
        }
    };
    let outcome = loop {
        match news.recv_timeout(TICK) {
            Err(RecvTimeoutError::Timeout) if !running.has_ended() => {
                terminal.show(progress)?;
                reminder.check(progress, terminal);
                tell_doubt();
            }
            // With no state directory, this is the last chance for the open windows.
            Ok(News::Interrupted) if args.state.is_none() => break running.drain(),
            Ok(News::Interrupted) => break running.stop(),
            _ => break running.wait(),
        }
    };
    terminal.hide_progress();
    if outcome.is_ok() {
        tell_doubt();
    }
    Ok(outcome)
}

/// Asks for `--max-delay` once a pipe looks as if it had no end. It is no error, since a slow one
/// may still end, and timing must not decide whether a run succeeds.
struct Reminder {
    is_wanted: bool,
    began: Instant,
    /// The bytes read when the input last brought more than a trickle, and when that was.
    heard: (u64, Instant),
}

impl Reminder {
    fn check(&mut self, progress: &Progress, terminal: &Terminal) {
        if progress.bytes_read() > self.heard.0 + TRICKLE_BYTES {
            self.heard = (progress.bytes_read(), Instant::now());
        }
        let is_due = self.heard.1.elapsed() >= PATIENCE || self.began.elapsed() >= LONGEST_PATIENCE;
        if is_due && std::mem::take(&mut self.is_wanted) {
            terminal
                .warn(format_args!("the input is still open; if it never ends, {ASK_FOR_DELAY}"));
        }
    }
}
