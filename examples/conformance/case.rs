//! A conformance case, as far as the engine supports it. Any other job fails to parse.

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub job: JobSpec,
    pub input: Vec<Step>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum Step {
    Event(Event),
    Watermark { watermark: i64 },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Event {
    pub key: String,
    pub time: i64,
    pub value: i64,
    pub side: Option<Side>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Left,
    Right,
}

#[derive(Deserialize)]
pub struct JobSpec {
    pub out_of_orderness: Option<u64>,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Kind {
    Window(WindowSpec),
    Rolling { op: RollingOp },
    Process(ProcessSpec),
    IntervalJoin(IntervalSpec),
    WindowJoin { window: Shape },
    CoGroup { window: Shape },
    Cep(crate::pattern::PatternSpec),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IntervalSpec {
    pub lower: i64,
    pub upper: i64,
    #[serde(default)]
    pub lower_exclusive: bool,
    #[serde(default)]
    pub upper_exclusive: bool,
}

/// Unknown fields are refused, since ignoring a setting would give wrong results.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WindowSpec {
    pub window: Shape,
    pub output: Output,
    #[serde(default)]
    pub all: bool,
    #[serde(default)]
    pub lateness: u64,
    #[serde(default)]
    pub late_output: bool,
    pub trigger: Option<TriggerSpec>,
    #[serde(default)]
    pub purge: bool,
    pub keep_last: Option<usize>,
    pub then: Option<Box<WindowSpec>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TriggerSpec {
    Count { every: u64 },
    Continuous { every: u64 },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Shape {
    Tumbling { size: u64, offset: Option<i64> },
    Sliding { size: u64, slide: u64, offset: Option<i64> },
    Session { gap: u64 },
    DynamicSession,
    Count { size: u64, slide: Option<u64> },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Aggregate,
    Values,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RollingOp {
    Sum,
    Reduce,
    MinBy,
    MaxBy,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProcessSpec {
    pub state: StateKind,
    pub timers: TimerRule,
    #[serde(default)]
    pub delay: i64,
    pub cancel: Option<i64>,
    pub repeat: Option<i64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateKind {
    Value,
    List,
    Map,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimerRule {
    ByValue,
    Delay,
    Debounce,
}
