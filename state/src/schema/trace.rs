//! Finds a type's schema, with one probe for each place in it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::DeserializeOwned;

use super::filler::Filler;
use super::probe::{Asked, Probe};
use super::{Form, Schema, Step, VALUE};

/// Every manifest holds the schemas. Places past this many, the deepest, are not looked into.
const MAX_PLACES: usize = 512;
const MAX_DEPTH: u8 = 16;

/// Runs a probe through one type.
pub(super) type Tracer = fn(Probe<'_>);

pub(super) fn tracer<T: DeserializeOwned>(probe: Probe<'_>) {
    // A `Deserialize` that panics at a made-up value only hides what lies behind that.
    let _ = catch_unwind(AssertUnwindSafe(|| T::deserialize(probe).is_ok()));
}

/// Adds the places of a type, under the name `root`.
pub(super) fn trace(tracer: Tracer, root: &str, Schema(forms): &mut Schema) {
    let filler = Filler { is_human_readable: root == VALUE, depth_left: MAX_DEPTH };
    // Each place with the path to it, and the structs and enums on that path.
    let mut queue = VecDeque::from([(root.to_owned(), Vec::new(), Vec::new())]);
    let mut places = 1;
    while let Some((place, path, mut outer)) = queue.pop_front() {
        let ask = |twins| {
            let asked = Cell::new(None);
            tracer(Probe { path: &path, twins, asked: &asked, filler });
            asked.get()
        };
        let asked = ask(None).filter(|_| path.len() < MAX_DEPTH.into());
        let is_again =
            matches!(asked, Some(Asked::Struct(it, _) | Asked::Enum(it, _)) if outer.contains(&it));
        let (form, steps) = match asked.filter(|_| !is_again) {
            None | Some(Asked::Duplicate) => (Form::Any, vec![]),
            Some(Asked::Scalar(name)) => (Form::Scalar(name.into()), vec![]),
            Some(Asked::Option) => (Form::Option, vec![Step::Some]),
            Some(Asked::Seq) => (Form::Seq, vec![Step::Item]),
            Some(Asked::Map) => (Form::Map, vec![Step::Item, Step::MapValue]),
            Some(Asked::Tuple(len)) => (Form::Tuple(len), (0..len).map(Step::Index).collect()),
            Some(Asked::Struct(name, names)) => {
                outer.push(name);
                // Serde lists a field's aliases beside its name, and does not say which is which.
                let fields: Vec<_> = names.chunk_by(|a, b| ask(Some([a, b])).is_some()).collect();
                let steps = fields.iter().map(|names| Step::Field(names[0])).collect();
                (Form::Struct(fields.into_iter().map(owned).collect()), steps)
            }
            Some(Asked::Enum(name, variants)) => {
                outer.push(name);
                (Form::Enum(owned(variants)), variants.iter().copied().map(Step::Variant).collect())
            }
        };
        for step in steps.into_iter().take(MAX_PLACES - places) {
            places += 1;
            queue.push_back((step.after(&place), [&path[..], &[step]].concat(), outer.clone()));
        }
        forms.insert(place, form);
    }
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}
