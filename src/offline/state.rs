//! How the records of a stored state are to be read, going by its manifest entry alone.

use std::fmt;
use swiftrill_state::{Shape, StateId, StateInfo};

pub(super) const EVENT_TIME: u8 = 1;
pub(super) const PROCESSING_TIME: u8 = 2;

/// What the records at one key and window make.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// One value, or a map if they have elements.
    Plain,
    List,
    Timeline,
    /// Those of one clock.
    Timers(u8),
    WindowTimers,
}

/// A named state of a checkpoint.
pub struct StoredState {
    name: String,
    kind: String,
    settings: String,
    is_dormant: bool,
    /// Whether it has an input's idempotency keys.
    is_of_input: bool,
    pub(super) id: StateId,
    pub(super) form: Form,
    pub(super) key: Shape,
    pub(super) value: Shape,
}

impl StoredState {
    /// All that are not dropped, by name.
    pub(super) fn all(states: &[StateInfo]) -> Vec<StoredState> {
        let held = states.iter().filter(|it| it.kind != StateInfo::DROPPED);
        let mut all: Vec<_> = held.map(|it| StoredState::new(it, states)).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    fn new(info: &StateInfo, all: &[StateInfo]) -> Self {
        let [key, element, value] = info.schema.shapes();
        let (stem, part) = info.name.rsplit_once('.').unwrap_or_default();
        let named = |name: &str| all.iter().find(|it| it.name == name);
        let map = |key, value| Shape::Map([Shape::Key(Box::new(key)), value].into());
        let pair = |first: (&str, Shape), second: (&str, Shape)| {
            Shape::Struct([first, second].map(|(name, shape)| (name.into(), shape)).into())
        };
        // A pattern's buffer is a timeline that is stored as a map.
        let is_buffer = part == "buffer" && named(&format!("{stem}.partial-matches")).is_some();
        let is_of_input =
            info.kind == "window values" && named(stem).is_some_and(|it| it.kind == "source");
        let (form, value) = match if is_buffer { "timeline" } else { &info.kind[..] } {
            "list" | "operator list" | "window lists" => (Form::List, Shape::Seq(value.into())),
            "timeline" => {
                (Form::Timeline, Shape::Seq(pair(("time", Shape::Time), ("record", value)).into()))
            }
            "timers" => (Form::Timers(EVENT_TIME), Shape::Any),
            "processing timers" => (Form::Timers(PROCESSING_TIME), Shape::Any),
            "window maps" if part == "timers" => (Form::WindowTimers, Shape::Any),
            "map" | "window maps" => (Form::Plain, map(element, value)),
            "ttl" => match named(stem).map(|dated| (&dated.kind[..], dated.schema.shapes())) {
                Some(("list", _)) => (Form::Plain, map(Shape::Time, Shape::Any)),
                Some(("map", [_, element, _])) => (Form::Plain, map(element, Shape::Time)),
                _ => (Form::Plain, Shape::Time),
            },
            "source" => (Form::Plain, pair(("position", value), ("has_ended", Shape::Any))),
            "watermarks" => (Form::Plain, Shape::Time),
            _ if is_of_input => (Form::Plain, Shape::Time),
            "feedback" | "requests" => (Form::Plain, Shape::Any),
            _ => (Form::Plain, value),
        };
        let StateInfo { id, name, kind, settings, is_dormant, .. } = info.clone();
        StoredState {
            name,
            kind,
            settings,
            is_dormant,
            is_of_input,
            id,
            form,
            key: Shape::Key(key.into()),
            value,
        }
    }

    /// Its name: that of its operator, perhaps with a dot and a part.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Such as `value`, `list`, `timers`, `window slices` or `source`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// What its contents depend on, such as a window's size.
    pub fn settings(&self) -> &str {
        &self.settings
    }

    /// Whether the job only carried it along.
    pub fn is_dormant(&self) -> bool {
        self.is_dormant
    }

    /// What is known of the type of its keys.
    pub fn key_shape(&self) -> &Shape {
        if let Shape::Key(shape) = &self.key { shape } else { &self.key }
    }

    /// What is known of the type of its entries' values.
    pub fn value_shape(&self) -> &Shape {
        &self.value
    }

    /// Whether its entries have a window.
    pub fn has_windows(&self) -> bool {
        self.kind.starts_with("window ")
    }

    /// Whether its entries are timers.
    pub fn has_timers(&self) -> bool {
        matches!(self.form, Form::Timers(_) | Form::WindowTimers)
    }

    /// Whether it says how far the job had got, and not what it had computed: source positions,
    /// idempotency keys, watermarks, sink receipts and records in flight. Such a state is read only
    /// if it is named.
    pub fn is_progress(&self) -> bool {
        self.is_of_input || self.is_kept() && self.kind != "accumulator"
    }

    /// Whether its values are in the manifest.
    pub(super) fn is_kept(&self) -> bool {
        matches!(
            self.kind(),
            "source"
                | "watermarks"
                | StateInfo::RECEIPTS
                | "counters"
                | "feedback"
                | "requests"
                | "accumulator"
        )
    }

    pub(super) fn is_keyless(&self) -> bool {
        self.settings == "broadcast" || matches!(self.kind(), "accumulator" | "counters")
    }

    /// What it is read together with. The first state of a window has the bounds of them all.
    pub(super) fn unit(&self) -> &str {
        self.name.split_once('.').filter(|_| self.has_windows()).map_or(&self.name, |it| it.0)
    }
}

impl fmt::Debug for StoredState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({})", self.name, self.kind.escape_debug())
    }
}
