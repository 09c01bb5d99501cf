//! One result as a JSON object: the window, the keys, then the aggregates.

use super::event::KEY_SEPARATOR;
use super::query::{Query, WINDOW_NAMES};
use super::summary::Values;
use compact_str::CompactString;
use serde::ser::{Error, Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;
use std::sync::Arc;
use swiftrill::WindowResult;

pub struct Line {
    pub query: Arc<Query>,
    pub result: WindowResult<CompactString, Values>,
}

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let WindowResult { key, window, value, .. } = &self.result;
        let mut object = serializer.serialize_map(None)?;
        for (name, time) in WINDOW_NAMES.into_iter().zip([window.start, window.end]) {
            object.serialize_entry(name, &format_args!("{time}"))?;
        }
        let keys = self.query.args.key.iter().map(String::as_str).zip(key.split(KEY_SEPARATOR));
        let values = self.query.value_names().zip(value.iter().map(CompactString::as_str));
        for (name, json) in keys.chain(values) {
            let json: &RawValue = serde_json::from_str(json).map_err(S::Error::custom)?;
            object.serialize_entry(name, json)?;
        }
        object.end()
    }
}
