//! State comes back from a checkpoint as user code left it, or the checkpoint is refused.

use crate::support::*;
use serde::{Deserialize, Serialize};
use std::mem::swap;
use swiftrill::testing::SimDisk;
use swiftrill::{Context, ErrorKind, KeyedProcess, ListState, MapState, Stream, ValueState};

type Generation = (ValueState<u8>, ListState<u8>, MapState<u8, String>);
type Shown = (Option<u8>, Vec<u8>, Vec<u8>);

enum Command {
    Add(u8),
    Swap,
    Replace,
    Show,
}

#[derive(Clone)]
struct Generations;

impl KeyedProcess<(), Command> for Generations {
    type State = (Generation, Generation);
    type Output = [Shown; 2];
    const STATE_NAMES: &[&str] = &["value", "list", "map", "old-value", "old-list", "old-map"];

    fn on_record(
        &mut self,
        command: Command,
        (new, old): &mut Self::State,
        cx: &mut Context<'_, (), [Shown; 2]>,
    ) -> Outcome {
        match command {
            Command::Add(number) => {
                new.0.set(number);
                new.1.push(number);
                new.2.insert(number, number.to_string());
            }
            Command::Swap => swap(new, old),
            Command::Replace => *old = Generation::default(),
            Command::Show => cx.emit([new, old].map(|(value, list, map)| {
                let keys = map.iter().map(|(key, _)| *key).collect();
                (value.get().copied(), list.as_slice().to_vec(), keys)
            })),
        }
        Ok(())
    }
}

#[test]
fn state_that_is_swapped_or_replaced_is_restored_as_it_was_left() -> Outcome {
    let disk = SimDisk::new(0);
    let run = |commands: Vec<Command>| {
        let build = |it: Stream<Command>| it.key_by(|_| ()).process("p", Generations).collect();
        feed(durable(&disk, 2), commands, build).map(|shown| shown.take())
    };
    let (none, first) = ((None, vec![], vec![]), (Some(2), vec![1, 2], vec![1, 2]));
    let second = (Some(3), vec![3], vec![3]);

    run(vec![Command::Add(1), Command::Add(2)])?;
    run(vec![Command::Swap])?;
    assert_eq!(run(vec![Command::Show, Command::Add(3)])?, [[none.clone(), first.clone()]]);
    run(vec![Command::Swap])?;
    assert_eq!(run(vec![Command::Show, Command::Replace])?, [[first.clone(), second]]);
    assert_eq!(run(vec![Command::Show])?, [[first, none]]);
    Ok(())
}

#[test]
fn a_value_that_its_own_type_cannot_read_fails_the_checkpoint() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Tags {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tags: Vec<u8>,
    }
    let keep = |it: Stream<Tags>| it.key_by(|_| 7u8).reduce("held", |held, _| held).for_each(drop);
    let error = feed(durable(&SimDisk::new(0), 1), [Tags { tags: vec![] }], keep).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Storage);
    let message = error.to_string();
    assert!(message.starts_with("cannot store key 7 of state `held`"), "{message}");
    assert!(message.contains("missing field `tags`"), "{message}");
}

#[test]
fn a_key_that_comes_back_unequal_fails_the_checkpoint() {
    #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Account(u8, #[serde(skip)] u8);
    let sum = |it: Stream<u8>| it.key_by(|n| Account(1, *n)).sum("sums", |n| *n).for_each(drop);
    let message = "cannot store key [1] of state `sums`: the key comes back unequal when it is \
                   deserialized";
    assert_fails(feed(durable(&SimDisk::new(0), 1), [5], sum), ErrorKind::Storage, message);
}
