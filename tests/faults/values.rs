//! Values that cannot be stored fail the checkpoint by their state and key, and harm no other.

use crate::support::*;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer, ser};
use swiftrill::testing::SimDisk;
use swiftrill::{Context, Error, ErrorKind, ListState, StorageError};

#[derive(Clone, Copy, Deserialize)]
#[serde(from = "IgnoredAny")]
enum Value {
    Fine,
    Refusing,
    Huge,
}

impl From<IgnoredAny> for Value {
    fn from(_: IgnoredAny) -> Self {
        Value::Fine
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Fine => serializer.serialize_u8(0),
            Value::Refusing => Err(ser::Error::custom("it is a secret")),
            Value::Huge => serializer.serialize_bytes(&vec![0; 1 << 30]),
        }
    }
}

fn refusal(value: Value) -> Error {
    let disk = SimDisk::new(0);
    let append = |value| {
        let push = |value, list: &mut ListState<Value>, cx: &mut Context<'_, String, usize>| {
            list.push(value);
            cx.emit(list.len());
            Ok(())
        };
        let lengths = feed(durable(&disk, 2), [value], |values| {
            values.key_by(|_| "alice".to_owned()).process_fn("basket", push).collect()
        });
        lengths.map(|lengths| lengths.take())
    };
    assert_eq!(append(Value::Fine).unwrap(), [1]);
    let error = append(value).unwrap_err();
    assert_eq!(append(Value::Fine).unwrap(), [2]);
    assert_eq!(error.kind(), ErrorKind::Storage);
    let place = r#"cannot store key "alice" of state `basket.state`: "#;
    assert!(error.to_string().starts_with(place), "{error}");
    error
}

#[test]
fn a_value_that_cannot_be_encoded_is_named() {
    let error = refusal(Value::Refusing);
    assert!(error.to_string().contains("it is a secret"), "{error}");
}

#[test]
fn a_value_over_the_size_limit_is_named() {
    let error = refusal(Value::Huge);
    assert!(matches!(crate::tally::storage_cause(&error), StorageError::RecordTooLarge { .. }));
}
