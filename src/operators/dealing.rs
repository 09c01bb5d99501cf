//! Matches a source's partitions with those of the checkpoint, and deals them out as a run starts.

use super::discovery::{self, Subscription};
use crate::connectors::{Reader, Source};
use crate::error::{BoxError, Error};
use crate::runtime::Setup;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ops::Not;
use std::sync::Arc;
use swiftrill_state::{Inside, Stored};

/// What a checkpoint keeps for a partition.
#[derive(Serialize, Deserialize)]
pub(super) struct Bookmark<P> {
    pub position: P,
    pub has_ended: bool,
    /// Whether its source was waiting for more partitions, and so had not ended with the last.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub may_grow: bool,
}

/// Where the position lies in a [`Bookmark`].
pub(crate) const KEPT_POSITION: &[Inside] = &[Inside::Field("position")];

/// What one worker starts with.
pub(super) struct Hand<P> {
    /// Each partition's name, its position, and whether it has ended.
    pub partitions: Vec<(String, Option<P>, bool)>,
    pub subscription: Option<Subscription>,
}

impl<P> Default for Hand<P> {
    fn default() -> Self {
        Hand { partitions: Vec::new(), subscription: None }
    }
}

pub(super) fn after_the_end(setup: &Setup<'_>) -> Error {
    let label = &setup.label;
    setup.restored.incompatible(&format!(
        "the input of {label} has ended there and its windows have closed, so new input would \
         all be late"
    ))
}

pub(super) fn deal<S: Source<Reader: Reader<Position = P>>, P: Stored>(
    source: &mut S,
    setup: &Setup<'_>,
) -> Result<Vec<Hand<P>>, BoxError> {
    let kept: Vec<(String, Bookmark<P>)> = setup.restored.kept(setup.states[0])?;
    let is_finished = setup.restored.is_finished();
    if is_finished && source.is_live() {
        return Err(after_the_end(setup).into());
    }
    let is_over = |(_, mark): &(_, Bookmark<P>)| mark.has_ended && !mark.may_grow;
    let all_ended = is_finished || !kept.is_empty() && kept.iter().all(is_over);
    let restored: Vec<String> = kept.iter().map(|(name, _)| name.clone()).collect();
    let mut bookmarks: HashMap<_, _> = kept.into_iter().collect();
    let mut hands: Vec<_> = (0..setup.host.workers()).map(|_| Hand::default()).collect();
    let mut owners = HashMap::new();
    for (place, name) in source.partitions(&setup.host, &restored)?.into_iter().enumerate() {
        let owner = place % hands.len();
        if owners.insert(name.clone(), owner).is_some() {
            return Err(format!("it has the partition `{name}` twice").into());
        }
        let (position, has_ended) = match bookmarks.remove(&name) {
            Some(Bookmark { position, has_ended, .. }) => (Some(position), has_ended),
            None => (None, all_ended),
        };
        hands[owner].partitions.push((name, position, has_ended));
    }
    let discovery = source.discovery();
    bookmarks.retain(|_, mark| discovery.is_none() || !mark.has_ended);
    if let Some(name) = bookmarks.keys().min() {
        let problem = format!("it counts records of `{name}`, which {} no longer has", setup.label);
        return Err(setup.restored.incompatible(&problem).into());
    }
    if let Some(discovery) = discovery.filter(|_| !all_ended) {
        let all = discovery::start(discovery, owners, Arc::clone(&setup.label), &setup.host)?;
        hands.iter_mut().zip(all).for_each(|(hand, it)| hand.subscription = Some(it));
    }
    Ok(hands)
}
