//! What a pattern consists of, and the checks that need the whole of it.

use super::condition::Condition;
use std::fmt;
use std::time::Duration;

/// What may lie between an event and the one before it in a match.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gap {
    Nothing,
    /// Events that do not fit the stage.
    Misfits,
    Anything,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Link {
    Takes(Gap),
    NotNext,
    NotFollowedBy,
}

#[derive(Clone)]
pub(super) struct Stage<T> {
    pub name: String,
    pub link: Link,
    pub condition: Condition<T>,
    pub until: Condition<T>,
    /// How many events it takes if it takes any. A loop has no `most`.
    pub least: u32,
    pub most: Option<u32>,
    pub inner_gap: Gap,
    pub is_repeated: bool,
    pub is_optional: bool,
    pub is_greedy: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Skip {
    Nothing,
    ToNext,
    PastLastEvent,
    ToFirst(String),
    ToLast(String),
}

#[derive(Clone)]
pub(crate) struct Shape<T> {
    pub(super) stages: Vec<Stage<T>>,
    pub(super) within: Option<Duration>,
    pub(super) skip: Skip,
    pub(super) max_partial_matches: usize,
}

impl<T> Stage<T> {
    pub fn new(name: &str, link: Link) -> Self {
        Stage {
            name: name.into(),
            link,
            condition: Condition::new(),
            until: Condition::new(),
            least: 1,
            most: Some(1),
            inner_gap: Gap::Misfits,
            is_repeated: false,
            is_optional: false,
            is_greedy: false,
        }
    }

    pub fn is_negated(&self) -> bool {
        !matches!(self.link, Link::Takes(_))
    }
}

impl<T> Shape<T> {
    pub(super) fn index_of(&self, stage: &str) -> Option<usize> {
        self.stages.iter().position(|it| it.name == stage)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        (1..self.stages.len()).try_for_each(|index| self.check_stage(index))?;
        if let Skip::ToFirst(name) | Skip::ToLast(name) = &self.skip
            && self.index_of(name).is_none_or(|index| self.stages[index].is_negated())
        {
            return Err(format!("it skips to `{name}`, but no stage of that name takes events"));
        }
        if self.within == Some(Duration::ZERO) {
            return Err("`within` must be longer than zero".into());
        }
        if self.max_partial_matches == 0 {
            return Err("`max_partial_matches` must be at least 1".into());
        }
        Ok(())
    }

    fn check_stage(&self, index: usize) -> Result<(), String> {
        let (before, stage) = (&self.stages[index - 1], &self.stages[index]);
        let ends_in_absence = index + 1 == self.stages.len() && stage.link == Link::NotFollowedBy;
        let fault = if self.index_of(&stage.name) != Some(index) {
            "has the name of an earlier one"
        } else if stage.is_negated() && before.is_optional {
            "is negated, so it cannot follow an optional one: write one pattern with the optional \
             stage and one without"
        } else if before.link == Link::NotFollowedBy && stage.link == Link::NotNext {
            "is a `not_next` after a `not_followed_by`: put the `not_next` first"
        } else if before.link == Link::NotFollowedBy && ends_in_absence {
            "is a second `not_followed_by` at the end: make them one stage, with `or`"
        } else if ends_in_absence && self.within.is_none() {
            "is a `not_followed_by` at the end, so the pattern needs `within`"
        } else {
            return Ok(());
        };
        Err(format!("stage `{}` {fault}", stage.name))
    }
}

/// All that gives stored partial matches their meaning. The cap is not part of it, so that a job
/// which has hit it can go on with a higher one.
impl<T> fmt::Display for Shape<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, stage) in self.stages.iter().enumerate() {
            let link = match stage.link {
                _ if index == 0 => "begin",
                Link::Takes(Gap::Nothing) => ".next",
                Link::Takes(Gap::Misfits) => ".followed_by",
                Link::Takes(Gap::Anything) => ".followed_by_any",
                Link::NotNext => ".not_next",
                Link::NotFollowedBy => ".not_followed_by",
            };
            write!(f, "{link}({:?})", stage.name)?;
            match stage.most {
                Some(1) => {}
                Some(most) => write!(f, ".times({}..={most})", stage.least)?,
                None => write!(f, ".times_or_more({})", stage.least)?,
            }
            let options = [
                (stage.is_optional, "optional"),
                (stage.is_greedy, "greedy"),
                (stage.inner_gap == Gap::Nothing, "consecutive"),
                (stage.inner_gap == Gap::Anything, "allow_combinations"),
                (!stage.until.is_empty(), "until"),
            ];
            options.iter().filter(|it| it.0).try_for_each(|(_, name)| write!(f, ".{name}()"))?;
        }
        self.within.map_or(Ok(()), |within| write!(f, ".within({within:?})"))?;
        match &self.skip {
            Skip::Nothing => Ok(()),
            Skip::ToNext => f.write_str(".skip_to_next()"),
            Skip::PastLastEvent => f.write_str(".skip_past_last_event()"),
            Skip::ToFirst(name) => write!(f, ".skip_to_first({name:?})"),
            Skip::ToLast(name) => write!(f, ".skip_to_last({name:?})"),
        }
    }
}
