//! What takes the place of a job's sources, inputs and sinks while it is built for an offline run.

use crate::api::Either;
use crate::checkpoint::Role;
use crate::connectors::{Cue, Cued, Ingress, Item, Rations, Reader, Source};
use crate::error::BoxError;
use crate::operators::heartbeat::Pulse;
use crate::operators::tap::Tap;
use crate::runtime::lock;
use crate::time::Timestamp;
use std::any::{Any, type_name};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};
use swiftrill_state::{CodecError, Pushed};

/// Puts a record that arrived at that time into a cue.
pub(super) type Put<T> = Arc<dyn Fn(T, Timestamp) + Send + Sync>;
type PutStored = dyn Fn(Pushed<'_>, Timestamp) -> Result<(), CodecError> + Send;

/// Something for records of a type that only its maker and its user know.
pub(super) struct Erased {
    part: Box<dyn Any + Send>,
    records: &'static str,
}

impl Erased {
    pub fn of<T>(part: impl Any + Send) -> Self {
        Erased { part: Box::new(part), records: type_name::<T>() }
    }

    /// The error is the type of the records that it is for.
    pub fn get<P: Any + Clone>(&self) -> Result<P, &'static str> {
        self.part.downcast_ref().cloned().ok_or(self.records)
    }
}

/// An input or a substituted source, which takes what is put into its cue.
pub(super) struct Inlet {
    pub name: String,
    pub is_live: bool,
    /// A [`Put`].
    pub put: Erased,
    /// There is none unless it is a journalled input.
    pub put_stored: Option<Box<PutStored>>,
    pub close: Box<dyn Fn() + Send>,
    pub pulse: Arc<Mutex<Pulse>>,
}

impl Inlet {
    fn new<T: Send + 'static>(name: &str, is_live: bool, cue: &Arc<Cue<T>>) -> Self {
        let (filled, closed) = (Arc::clone(cue), Arc::clone(cue));
        let put: Put<T> =
            Arc::new(move |record, arrived| filled.put(Item::Record(record), arrived));
        Inlet {
            name: name.into(),
            is_live,
            put: Erased::of::<T>(put),
            put_stored: None,
            close: Box::new(move || closed.close()),
            pulse: Arc::default(),
        }
    }

    /// Whether its records overtake each other unless each comes to rest before the next.
    pub fn is_mixed(&self) -> bool {
        lock(&self.pulse).role == Role::Mixed
    }
}

/// A source that is read itself.
pub(super) struct OwnSource {
    pub name: String,
    pub is_live: bool,
    pub is_replayable: bool,
    pub rations: Arc<OnceLock<Rations>>,
}

/// What a job has turned out to have, in the order in which it was added.
#[derive(Default)]
pub(super) struct Ends {
    pub inlets: Vec<Inlet>,
    pub sources: Vec<OwnSource>,
    pub sinks: BTreeSet<String>,
    pub mistakes: Vec<String>,
}

#[derive(Default)]
pub(in crate::api) struct StandIns {
    pub calls_back: bool,
    pub(super) substituted: BTreeSet<String>,
    /// A [`Tap`] for each sink that the caller wants.
    pub(super) taps: Mutex<BTreeMap<String, Erased>>,
    pub(super) ends: Mutex<Ends>,
}

impl StandIns {
    /// The source's substitute, or else what will limit it.
    pub fn for_source<T: Send + 'static>(
        &self,
        name: &str,
        source: &impl Source<Reader: Reader<Record = T>>,
    ) -> Either<Cued<T>, Arc<OnceLock<Rations>>> {
        let (is_live, is_replayable) = (source.is_live(), source.is_replayable());
        if self.substituted.contains(name) {
            let cue = Cue::new();
            lock(&self.ends).inlets.push(Inlet::new(name, is_live, &cue));
            return Either::Left(Cued(cue));
        }
        let (name, rations) = (name.into(), Arc::default());
        let own = OwnSource { name, is_live, is_replayable, rations: Arc::clone(&rations) };
        lock(&self.ends).sources.push(own);
        Either::Right(rations)
    }

    /// The input's handles are refused from here on.
    pub fn for_input<T: Send + 'static>(
        &self,
        name: &str,
        ingress: &Arc<Ingress<T>>,
        pulse: &Arc<Mutex<Pulse>>,
    ) -> Arc<Cue<T>> {
        ingress.end();
        let cue = Cue::new();
        let (filled, coded) = (Arc::clone(&cue), Arc::clone(ingress));
        let put_stored = move |pushed: Pushed<'_>, arrived| {
            let (_, codec) = coded.journalled.as_ref().expect("it is offered only then");
            let content = codec.item(pushed)?;
            filled.put(content, arrived);
            Ok(())
        };
        let put_stored = ingress.journalled.is_some().then(|| Box::new(put_stored) as _);
        let inlet = Inlet { put_stored, pulse: Arc::clone(pulse), ..Inlet::new(name, true, &cue) };
        lock(&self.ends).inlets.push(inlet);
        cue
    }

    /// Has the input that was just added take substitutes of the type `T`.
    pub fn wrap_last<T: 'static, U: 'static>(&self, wrap: fn(T) -> U) {
        let mut ends = lock(&self.ends);
        let inlet = ends.inlets.last_mut().expect("an input was just added");
        let inner: Put<U> = inlet.put.get().expect("it has those records");
        let put: Put<T> = Arc::new(move |record, arrived| inner(wrap(record), arrived));
        inlet.put = Erased::of::<T>(put);
    }

    pub fn for_sink<T: 'static>(&self, name: &str) -> Tap<T> {
        let mut ends = lock(&self.ends);
        ends.sinks.insert(name.into());
        let tap = lock(&self.taps).remove(name).map(|tap| tap.get()).transpose();
        let tap = tap.map_err(|asked| {
            ends.mistakes
                .push(format!("the sink `{name}` takes {}, not {asked}", type_name::<T>()));
        });
        tap.ok().flatten().unwrap_or_else(|| Tap::new(|_| Ok::<_, BoxError>(())))
    }
}
