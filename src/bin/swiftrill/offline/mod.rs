//! The commands that look into a state directory with none of the job's code.

mod args;
mod changes;
mod checkpoints;
mod dump;
mod export;
mod journal;
mod key;
mod progress;
mod rows;
mod stdout;
mod verify;
mod when;

pub use args::Command;

use crate::{fail, tell};
use progress::Progress;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use stdout::Stdout;
use swiftrill::BoxError;
use swiftrill::offline::{Datum, StateDir};

type Outcome<T = ()> = Result<T, BoxError>;

/// The terminal, or whatever stands in for it.
#[derive(Default)]
pub struct Console {
    progress: Arc<Progress>,
}

impl Console {
    fn open(&self, dir: &Path) -> Outcome<StateDir> {
        let progress = Arc::clone(&self.progress);
        Ok(StateDir::open(dir)?.on_progress(move |share| progress.show(share)))
    }

    fn stdout(&self) -> Stdout {
        Stdout::new(Arc::clone(&self.progress))
    }

    /// Says something that is not part of the output.
    fn note(&self, note: impl AsRef<str>) {
        self.progress.clear();
        tell(tame(note.as_ref()));
    }
}

pub fn run(command: Command) -> ExitCode {
    let console = &Console::default();
    let outcome = match command {
        Command::Checkpoints(args) => checkpoints::run(console, &args),
        Command::Verify(args) => verify::run(console, &args),
        Command::Dump(args) => dump::run(console, &args),
        Command::Diff(args) => changes::diff(console, &args),
        Command::Replay(args) => changes::replay(console, &args),
        Command::Export(args) => export::run(console, &args),
        Command::Savepoint(args) => savepoint(console, &args),
        Command::Journal(args) => journal::run(console, &args),
        Command::SetAside(args) => journal::set_aside(console, &args),
    };
    console.progress.clear();
    match outcome {
        Err(error) if !stdout::is_closed(&*error) => fail(1, tame(&error.to_string())),
        _ => ExitCode::SUCCESS,
    }
}

fn savepoint(console: &Console, args: &args::Savepoint) -> Outcome {
    let dir = console.open(&args.dir)?;
    let checkpoint = dir.at(args.at.find(&dir, console)?)?;
    checkpoint.save(&args.out)?;
    console.note(format!("saved checkpoint {} in {}", checkpoint.id(), args.out.display()));
    Ok(())
}

/// Escapes what a terminal would act on, and leaves quotes and backslashes as they are.
fn tame(text: &str) -> String {
    let (mut tamed, mut quoted) = (String::new(), String::new());
    for piece in text.split_inclusive(['"', '\\']) {
        let plain = piece.trim_end_matches(['"', '\\']);
        quoted.clear();
        Datum::write_text(plain, &mut quoted);
        tamed.extend([&quoted[1..quoted.len() - 1], &piece[plain.len()..]]);
    }
    tamed
}

/// Such as `1 to 4, 7`.
fn ranges(ids: &[u64]) -> String {
    let runs = ids.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(runs).join(", ")
}
