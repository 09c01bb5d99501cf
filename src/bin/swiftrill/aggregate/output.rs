//! One result as a line of JSON or CSV: the window, the keys, then the aggregates.

use super::args::Format;
use super::event::KEY_SEPARATOR;
use super::query::Query;
use super::summary::Values;
use compact_str::CompactString;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::sync::Arc;
use swiftrill::files::{Cell, Csv};
use swiftrill::format::Encode;
use swiftrill::{BoxError, WindowResult};

pub type Outcome = WindowResult<CompactString, Values>;

#[derive(Clone)]
pub struct Printer {
    query: Arc<Query>,
    /// The name of each field as JSON.
    names: Vec<String>,
}

impl Printer {
    pub fn new(query: &Arc<Query>) -> Result<Self, BoxError> {
        let names = query.result_names().map(serde_json::to_string).collect::<Result<_, _>>()?;
        Ok(Printer { query: Arc::clone(query), names })
    }

    pub fn header(&self) -> Option<Vec<u8>> {
        (self.query.args.out_format == Format::Csv).then(|| {
            let mut line = Vec::new();
            Csv::write_row(self.query.result_names(), &mut line);
            line
        })
    }
}

impl Encode<Outcome> for Printer {
    fn encode(&self, result: &Outcome, out: &mut Vec<u8>) -> Result<(), BoxError> {
        let WindowResult { key, window, value, .. } = result;
        let times = [window.start, window.end].map(|it| compact_str::format_compact!("\"{it}\""));
        let keys = key.split(KEY_SEPARATOR).take(self.query.key_fields.len());
        let fields = (times.iter().map(CompactString::as_str).chain(keys))
            .chain(value.iter().map(CompactString::as_str));
        if self.query.args.out_format == Format::Csv {
            let cell = |json| if json == "null" { Cell::Missing } else { Cell::Json(json) };
            let cells: Result<SmallVec<Cow<'_, str>, 16>, _> =
                fields.map(|json| cell(json).text()).collect();
            Csv::write_row(cells?, out);
            return Ok(());
        }
        for (place, (name, json)) in self.names.iter().zip(fields).enumerate() {
            for piece in [if place == 0 { "{" } else { "," }, name, ":", json] {
                out.extend_from_slice(piece.as_bytes());
            }
        }
        out.push(b'}');
        Ok(())
    }
}
