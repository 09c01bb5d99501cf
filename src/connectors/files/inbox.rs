//! Finds the files that arrive in a watched directory, once they are complete.

use super::disk::{Identity, Version};
use super::error::in_file;
use super::paths::expand;
use super::watcher::REST;
use crate::{BoxError, Discovery};
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_millis(250);

struct Seen {
    identity: Identity,
    version: Version,
    /// When it was last found to differ, until it is taken for complete.
    changed_at: Option<Instant>,
}

struct Inbox {
    paths: Vec<PathBuf>,
    seen: HashMap<String, Seen>,
}

/// Lists the complete files by their absolute paths. `restored` were complete in an earlier run.
pub(super) fn discovery(paths: Vec<PathBuf>, mut restored: Vec<String>) -> Discovery {
    let mut inbox = Inbox { paths, seen: HashMap::new() };
    restored.sort();
    Discovery::every(PERIOD, move || inbox.list(&std::mem::take(&mut restored)))
}

impl Inbox {
    fn list(&mut self, restored: &[String]) -> Result<Vec<String>, BoxError> {
        let (mut before, mut complete) = (std::mem::take(&mut self.seen), Vec::new());
        for path in self.paths.iter().map(|it| expand(it)).collect::<Result<Vec<_>, _>>()?.concat()
        {
            let Ok(metadata) = path.metadata() else { continue };
            let name = path.to_str().ok_or_else(|| in_file(&path, "its name is not UTF-8"))?;
            if self.seen.contains_key(name) {
                continue;
            }
            let (identity, version) = (Identity::of(&metadata), Version::of(&metadata));
            let changed_at = match before.remove(name) {
                Some(seen) if seen.changed_at.is_none() => {
                    if (seen.identity, seen.version.bytes) != (identity, version.bytes) {
                        return Err(in_file(&path, CHANGED));
                    }
                    None
                }
                // An empty file is one whose writer has yet to begin.
                Some(seen) if seen.version == version && version.bytes > 0 => {
                    seen.changed_at.filter(|at| at.elapsed() < REST)
                }
                _ => restored.binary_search(&name.to_owned()).is_err().then(Instant::now),
            };
            complete.extend(changed_at.is_none().then(|| name.to_owned()));
            self.seen.insert(name.to_owned(), Seen { identity, version, changed_at });
        }
        Ok(complete)
    }
}

const CHANGED: &str = "it changed after it had rested and was taken for complete; write each file \
                       under a name that starts with a dot and then give it a new one, or follow \
                       files that grow";
