//! One process's share of the partitions, and their names in a checkpoint.

use super::session::Place;
use crate::BoxError;
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub(super) struct Split {
    pub index: u32,
    pub count: u32,
}

impl Split {
    /// What decides which keys this process gets. A key's partition is its hash modulo their
    /// number, so that number does not matter while it is a multiple of the processes'.
    pub fn describe(self, partitions: i32) -> String {
        match self {
            Split { count: 1, .. } => String::new(),
            Split { index, count } if partitions.unsigned_abs().is_multiple_of(count) => {
                format!(" in split({index}, {count})")
            }
            Split { index, count } => {
                format!(" in split({index}, {count}) of {partitions} partitions")
            }
        }
    }

    /// Refuses topics that would give one key to different processes.
    pub fn check(self, counts: &BTreeMap<String, i32>) -> Result<(), BoxError> {
        let mut pairs = counts.iter().zip(counts.iter().skip(1));
        match pairs.find(|((_, a), (_, b))| self.describe(**a) != self.describe(**b)) {
            Some(((one, a), (other, b))) => Err(format!(
                "the topic `{one}` has {a} partitions and `{other}` has {b}, so a key could go to \
                 two processes; the numbers must be equal, or multiples of {}",
                self.count
            )
            .into()),
            None => Ok(()),
        }
    }

    /// The names have the split in them, so a checkpoint of another is refused.
    pub fn names(self, counts: &BTreeMap<String, i32>) -> Vec<String> {
        let of_topic = |(topic, count): (&String, &i32)| {
            let own = (self.index..count.unsigned_abs()).step_by(self.count as usize);
            own.map(|partition| format!("{topic}/{partition}{}", self.describe(*count)))
                .collect::<Vec<_>>()
        };
        counts.iter().flat_map(of_topic).collect()
    }
}

/// A topic's name has no slash.
pub(super) fn place_of(name: &str) -> Result<Place, BoxError> {
    let (topic, rest) =
        name.split_once('/').ok_or_else(|| format!("`{name}` is no Kafka partition"))?;
    Ok((topic.into(), rest.split_once(' ').map_or(rest, |(partition, _)| partition).parse()?))
}
