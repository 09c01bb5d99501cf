//! How the state that a re-execution has reached compares with the recorded one.

use crate::error::{BoxError, Result};
use crate::offline::{Change, Checkpoint, Select};
use std::fmt;

/// How many differences are kept as text.
const SHOWN: usize = 20;

/// The result of a [`Rerun`](super::Rerun). It prints as a verdict, with the first differences.
#[derive(Debug)]
pub struct Comparison {
    id: u64,
    recorded: Checkpoint,
    reached: Checkpoint,
    count: u64,
    shown: Vec<String>,
}

impl Comparison {
    /// `recorded` is checkpoint `id`, or what the job's migrations make of it.
    pub(super) fn new(id: u64, recorded: Checkpoint, reached: Checkpoint) -> Result<Self> {
        let (mut count, mut shown) = (0, Vec::new());
        recorded.diff(&reached, &Select::all(), |change| {
            count += 1;
            shown.extend((shown.len() < SHOWN).then(|| change.to_string()));
            Ok(())
        })?;
        shown.sort();
        Ok(Comparison { id, recorded, reached, count, shown })
    }

    /// Whether every entry is the same. [Progress](crate::offline::StoredState::is_progress) is not
    /// compared.
    pub fn is_equal(&self) -> bool {
        self.count == 0
    }

    /// Shows each selected entry that differs. `old` is what was recorded, and `new` what was reached.
    ///
    /// # Errors
    ///
    /// Those of [`Checkpoint::diff`].
    pub fn differences(
        &self,
        select: &Select,
        each: impl FnMut(Change<'_>) -> Result<(), BoxError>,
    ) -> Result<()> {
        self.recorded.diff(&self.reached, select, each)
    }

    /// The state that was reached. It stays readable without its directory.
    pub fn reached(&self) -> &Checkpoint {
        &self.reached
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Comparison { id, count, shown, .. } = self;
        match count {
            0 => return write!(f, "the state equals checkpoint {id}"),
            1 => write!(f, "the state differs from checkpoint {id} in 1 entry:")?,
            _ => write!(f, "the state differs from checkpoint {id} in {count} entries:")?,
        }
        shown.iter().try_for_each(|change| write!(f, "\n  {change}"))?;
        match count - shown.len() as u64 {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}
