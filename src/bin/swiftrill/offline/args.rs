//! The command lines.

use super::when::When;
use clap::{Args, Subcommand, ValueEnum};
use std::path::PathBuf;

const CHOOSING: &str = "A checkpoint is an id, `latest`, or a time such as 2024-03-01T14:05:00Z, \
                        '2024-03-01 14:05' or 14:05. A time means the newest checkpoint by then, \
                        and is in UTC unless it has an offset.";

#[derive(Subcommand)]
pub enum Command {
    /// List the checkpoints of a state directory, with their progress and sizes
    Checkpoints(Listing),
    /// Check every byte that a retained checkpoint needs
    Verify(Listing),
    /// Print the entries of a checkpoint
    #[command(after_help = CHOOSING)]
    Dump(Dump),
    /// Print what was added, changed and removed between two checkpoints
    #[command(after_help = CHOOSING)]
    Diff(Diff),
    /// Print each checkpoint's changes in order; with --key, that key's history
    #[command(after_help = CHOOSING)]
    Replay(Replay),
    /// Write one state as JSON Lines or CSV
    #[command(after_help = CHOOSING)]
    Export(Export),
    /// Copy one checkpoint to a compact directory of its own, which a job can start from
    #[command(after_help = CHOOSING)]
    Savepoint(Savepoint),
    /// Print the events that were pushed into a job
    #[command(after_help = CHOOSING)]
    Journal(Journal),
    /// Make every restart leave out one journalled event, and keep a copy of it
    SetAside(SetAside),
}

#[derive(Args)]
pub struct Listing {
    /// A state directory, a backup or a savepoint
    pub dir: PathBuf,
    /// Print JSON Lines, as in a pipe, and not a table
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Filter {
    /// Only this state, or all states of this operator; may be repeated
    #[arg(long, value_name = "NAME")]
    pub state: Vec<String>,
    /// Only this key, such as books, 42, eu,7 or '["eu",7]'; may be repeated
    #[arg(long, value_name = "K", allow_hyphen_values = true)]
    pub key: Vec<String>,
}

#[derive(Args)]
pub struct Dump {
    #[command(flatten)]
    pub listing: Listing,
    /// The checkpoint
    #[arg(long, value_name = "ID", default_value = "latest")]
    pub at: When,
    #[command(flatten)]
    pub filter: Filter,
    /// List the N largest keys and their sizes instead
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub listing: Listing,
    /// The checkpoint with the old values
    pub from: When,
    /// The checkpoint with the new values
    #[arg(default_value = "latest")]
    pub to: When,
    #[command(flatten)]
    pub filter: Filter,
}

#[derive(Args)]
pub struct Replay {
    #[command(flatten)]
    pub listing: Listing,
    /// Start from this checkpoint's state [default: from nothing]
    #[arg(long, value_name = "ID")]
    pub from: Option<When>,
    /// The last checkpoint to apply
    #[arg(long, value_name = "ID", default_value = "latest")]
    pub to: When,
    #[command(flatten)]
    pub filter: Filter,
}

#[derive(Args)]
pub struct Export {
    /// A state directory, a backup or a savepoint
    pub dir: PathBuf,
    /// The state; needed if there are several
    #[arg(long, value_name = "NAME")]
    pub state: Option<String>,
    /// The checkpoint
    #[arg(long, value_name = "ID", default_value = "latest")]
    pub at: When,
    /// What to write
    #[arg(long, value_enum, default_value = "jsonl", ignore_case = true)]
    pub format: Format,
    /// The same as --format jsonl
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    #[value(alias = "json")]
    Jsonl,
    Csv,
}

#[derive(Args)]
pub struct Savepoint {
    /// A state directory, a backup or a savepoint
    pub dir: PathBuf,
    /// A directory that does not exist yet
    pub out: PathBuf,
    /// The checkpoint
    #[arg(long, value_name = "ID", default_value = "latest")]
    pub at: When,
}

#[derive(Args)]
pub struct Journal {
    #[command(flatten)]
    pub listing: Listing,
    /// Only the events after this checkpoint [default: all that are retained]
    #[arg(long, value_name = "ID")]
    pub from: Option<When>,
    /// Only the events that this checkpoint covers [default: also those after the newest]
    #[arg(long, value_name = "ID")]
    pub to: Option<When>,
    /// Only the events of this input
    #[arg(long, value_name = "NAME")]
    pub input: Option<String>,
}

#[derive(Args)]
pub struct SetAside {
    /// A state directory
    pub dir: PathBuf,
    /// The event's number, as the job's error or `swiftrill journal` gives it
    pub number: u64,
}
