//! Runs the offline commands on a large state, beside reading the same files with `cat`.

use crate::{Bench, directory_bytes};
use serde_json::json;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;
use swiftrill::{BoxError, Config, hours, millis};

const INCREMENTS: u64 = 10;
/// Each increment changes one key in this many.
const STRIDE: u64 = 100;

pub fn measure(config: Config, dir: &Path, keys: u64) -> Result<(), BoxError> {
    let program = option_env!("CARGO_BIN_EXE_swiftrill").filter(|_| cfg!(feature = "cli"));
    let program = program.ok_or("this needs the command: add --features cli")?;
    let bench = Bench::start(config.checkpoint_every(hours(1)), keys)?;
    bench.sweep(keys, 1)?;
    let first = bench.running.checkpoint()?;
    for _ in 0..INCREMENTS {
        bench.sweep(keys / STRIDE, STRIDE)?;
        bench.running.checkpoint()?;
    }
    bench.running.stop()?;

    let bytes = directory_bytes(dir)?;
    let report = |name: &str, command: &mut Command, runs: usize| {
        let mut measured = (0..runs).map(|_| run(command)).collect::<Result<Vec<_>, _>>()?;
        measured.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (seconds, peak_mb) = measured[runs / 2];
        let mb_per_second = (bytes as f64 / seconds / 1e6).round();
        let line = json!({
            "command": name,
            "seconds": seconds,
            "mb_per_second": mb_per_second,
            "peak_mb": peak_mb,
        });
        println!("{line}");
        Ok::<_, BoxError>(())
    };
    println!("{}", json!({"keys": keys, "directory_mb": bytes / 1_000_000}));
    let files = std::fs::read_dir(dir)?.map(|entry| Ok(entry?.path()));
    report("cat", Command::new("cat").args(files.collect::<std::io::Result<Vec<_>>>()?), 9)?;
    for (line, runs) in [
        ("verify", 9),
        ("dump --key 4200", 5),
        ("replay --key 4200", 5),
        (&format!("replay --from {first}"), 3),
        ("replay", 1),
        ("dump", 1),
        ("checkpoints", 1),
    ] {
        report(line, Command::new(program).args(line.split(' ')).arg(dir), runs)?;
    }
    Ok(())
}

/// The seconds that a command takes, and its peak resident memory, mapped files included.
fn run(command: &mut Command) -> Result<(f64, u64), BoxError> {
    let began = Instant::now();
    let mut child = command.stdout(Stdio::null()).spawn()?;
    let (status, (running, ended)) =
        (format!("/proc/{}/status", child.id()), mpsc::channel::<()>());
    let watcher = std::thread::spawn(move || {
        let mut peak = None;
        while ended.recv_timeout(millis(5)) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(crate::memory::megabytes_in(&status, "VmHWM:"));
        }
        peak
    });
    let (outcome, seconds) = (child.wait()?, began.elapsed().as_secs_f64());
    drop(running);
    let peak = watcher.join().ok().flatten().unwrap_or(0);
    outcome.success().then_some((seconds, peak)).ok_or_else(|| format!("{command:?} failed").into())
}
