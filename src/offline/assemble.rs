//! Turns a key's live records into entries, which leave out what is incidental to the log: the
//! numbers of a list's items and of buffered records, and where a session was first logged.

use super::state::{EVENT_TIME, Form, PROCESSING_TIME, StoredState};
use crate::error::{Error, ErrorKind, Result};
use crate::operators::window::Window;
use crate::time::Timestamp;
use std::ops::Range;
use swiftrill_state::{CodecError, Live, Namespace, decode_key, decode_value, encode_value};

/// The element under which a window notes its bounds, and the value of one that holds nothing.
const NIL: &[u8] = &[0xc0];
const ARRAY_32: u8 = 0xdd;
const MAP_32: u8 = 0xdf;
const PAIR: u8 = 0x92;

/// Tells apart the entries of one key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub part: u32,
    pub window: Option<Window>,
    pub timer: Option<Timestamp>,
}

/// The entries of one key in one unit, in order of place.
#[derive(Default)]
pub(super) struct Entries {
    places: Vec<(Place, Range<usize>)>,
    values: Vec<u8>,
    /// The true window of each namespace that notes it.
    bounds: Vec<(Namespace, Window)>,
    /// The namespaces that hold more than their bounds, if any has bounds.
    occupied: Vec<Namespace>,
    /// A time and a number for each record of a timeline, or a time and a clock for each timer.
    times: Vec<(Timestamp, u64, usize)>,
}

impl Entries {
    pub fn iter(&self) -> impl Iterator<Item = (Place, &[u8])> {
        self.places.iter().map(|(place, range)| (*place, &self.values[range.clone()]))
    }

    pub fn clear(&mut self) {
        self.places.clear();
        self.values.clear();
    }

    /// Takes the entries of the parts that are `shown`, in place of those that it had.
    #[inline]
    pub fn fill<'s>(
        &mut self,
        live: &[Live<'_>],
        state_of: impl Fn(u32) -> &'s StoredState,
        shown: &[bool],
    ) -> Result<()> {
        self.clear();
        let malformed = |part, cause: CodecError| {
            let problem = format!("state {:?} has a record of another kind", state_of(part));
            Error::new(ErrorKind::Storage, problem).caused_by(cause)
        };
        self.bounds.clear();
        for (it, namespace) in live.iter().filter_map(|it| Some((it, bounds_of(it)?))) {
            let (start, end) = decode_value(it.value).map_err(|cause| malformed(it.part, cause))?;
            self.bounds.push((namespace, Window { start, end }));
        }
        if !self.bounds.is_empty() {
            self.occupied.clear();
            self.occupied.extend(contents(live).filter_map(|it| it.namespace));
            self.occupied.sort_unstable();
        }
        for scope in live.chunk_by(|a, b| (a.part, a.namespace) == (b.part, b.namespace)) {
            let part = scope[0].part;
            if shown[part as usize] {
                self.add(scope, state_of(part).form).map_err(|cause| malformed(part, cause))?;
            }
        }
        self.places.sort_unstable_by_key(|(place, _)| *place);
        Ok(())
    }

    /// Adds what the records of one part and namespace make.
    #[inline]
    fn add(&mut self, scope: &[Live<'_>], form: Form) -> Result<(), CodecError> {
        let Live { part, namespace, .. } = scope[0];
        let window = namespace.map(|home| {
            let noted = self.bounds.binary_search_by_key(&home, |(namespace, _)| *namespace);
            noted.map_or(Window::of_namespace(home), |at| self.bounds[at].1)
        });
        let (place, start) = (Place { part, window, timer: None }, self.values.len());
        let first = contents(scope).next();
        match (form, first) {
            // Whether such a window notes its bounds depends on whether it has grown.
            (_, None) if namespace.is_some_and(|it| self.occupied.binary_search(&it).is_ok()) => {
                return Ok(());
            }
            (Form::Timers(_) | Form::WindowTimers, _) => {
                return self.add_timers(scope, place, form);
            }
            (Form::Timeline, _) => self.write_timeline(scope)?,
            (Form::List, _) => {
                self.write_header(ARRAY_32, contents(scope).count());
                contents(scope).for_each(|it| self.values.extend(it.value));
            }
            (Form::Plain, None) => self.values.extend(NIL),
            (Form::Plain, Some(Live { element: None, value, .. })) => self.values.extend(*value),
            (Form::Plain, Some(_)) => {
                self.write_header(MAP_32, scope.len());
                for it in scope {
                    self.values.extend(it.element.unwrap_or_default());
                    self.values.extend(it.value);
                }
            }
        }
        self.places.push((place, start..self.values.len()));
        Ok(())
    }

    fn write_header(&mut self, marker: u8, len: usize) {
        self.values.push(marker);
        self.values.extend((len as u32).to_be_bytes());
    }

    fn sort_times(
        &mut self,
        scope: &[Live<'_>],
        read: impl Fn(&[u8]) -> Result<(Timestamp, u64), CodecError>,
    ) -> Result<(), CodecError> {
        self.times.clear();
        for (at, it) in scope.iter().enumerate() {
            let (time, number) = read(it.element.unwrap_or_default())?;
            self.times.push((time, number, at));
        }
        self.times.sort_unstable();
        Ok(())
    }

    fn write_timeline(&mut self, scope: &[Live<'_>]) -> Result<(), CodecError> {
        self.sort_times(scope, decode_key)?;
        self.write_header(ARRAY_32, scope.len());
        for (time, _, at) in &self.times {
            self.values.push(PAIR);
            encode_value(time, &mut self.values)?;
            self.values.extend(scope[*at].value);
        }
        Ok(())
    }

    fn add_timers(
        &mut self,
        scope: &[Live<'_>],
        place: Place,
        form: Form,
    ) -> Result<(), CodecError> {
        self.sort_times(scope, |element| match form {
            Form::Timers(clock) => Ok((decode_key(element)?, clock.into())),
            _ => decode_key(element).map(|(is_processing_time, time): (bool, _)| {
                (time, if is_processing_time { PROCESSING_TIME } else { EVENT_TIME }.into())
            }),
        })?;
        for due in self.times.chunk_by(|a, b| a.0 == b.0) {
            let clocks = match due.iter().fold(0, |clocks, it| clocks | it.1 as u8) {
                EVENT_TIME => "event time",
                PROCESSING_TIME => "processing time",
                _ => "event and processing time",
            };
            let start = self.values.len();
            encode_value(clocks, &mut self.values)?;
            self.places.push((Place { timer: Some(due[0].0), ..place }, start..self.values.len()));
        }
        Ok(())
    }
}

/// The namespace whose bounds a record notes, if it does.
#[inline]
fn bounds_of(record: &Live<'_>) -> Option<Namespace> {
    record.namespace.filter(|_| record.element == Some(NIL))
}

#[inline]
fn contents<'a, 'b>(records: &'a [Live<'b>]) -> impl Iterator<Item = &'a Live<'b>> {
    records.iter().filter(|it| bounds_of(it).is_none())
}
