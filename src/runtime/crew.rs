//! Which workers run a chain.

use std::sync::Arc;

/// The workers that a chain is [confined](crate::Stream::confine) to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workers(Choice);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Choice {
    Count(usize),
    Cores(Vec<usize>),
}

impl Workers {
    /// The first `count` workers, or all if the job has fewer.
    pub fn count(count: usize) -> Self {
        Workers(Choice::Count(count))
    }

    /// The workers on these CPUs, which must be among those of
    /// [`Config::cores`](crate::Config::cores).
    pub fn on_cores(cores: impl IntoIterator<Item = usize>) -> Self {
        Workers(Choice::Cores(cores.into_iter().collect()))
    }

    /// What is wrong with it in a job whose workers are on `cores`.
    pub(crate) fn mistake(&self, cores: &[usize]) -> Option<String> {
        match &self.0 {
            Choice::Count(0) => Some("is confined to no worker".into()),
            Choice::Count(_) => None,
            Choice::Cores(named) if named.is_empty() => Some("is confined to no core".into()),
            Choice::Cores(named) => named.iter().find(|core| !cores.contains(core)).map(|core| {
                format!("is confined to core {core}, which `Config::cores` does not name")
            }),
        }
    }

    fn includes(&self, worker: usize, cores: &[usize]) -> bool {
        match &self.0 {
            Choice::Count(count) => worker < *count,
            Choice::Cores(named) => named.contains(&cores[worker]),
        }
    }
}

/// Operators with no exchange between them, by their place in the plan's list of chains.
pub(crate) type ChainId = usize;

/// The workers of one chain, in order. A worker's place in it is its rank.
pub(super) type Crew = Arc<[usize]>;

pub(super) fn crew(confinement: Option<&Workers>, workers: usize, cores: &[usize]) -> Crew {
    (0..workers).filter(|worker| confinement.is_none_or(|it| it.includes(*worker, cores))).collect()
}
