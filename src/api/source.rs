//! Adding a source to a job.

use super::lineage::Lineage;
use super::{Either, Job, Stream};
use crate::checkpoint::StateSpec;
use crate::connectors::{Rationed, Reader, Source, Undecodable};
use crate::metrics::Role;
use crate::operators::source;
use crate::runtime::{Port, lock};
use std::sync::{Arc, Mutex};
use swiftrill_state::Layout;

type Record<S> = <<S as Source>::Reader as Reader>::Record;

impl Job {
    /// Reads a [`Source`]. A record that it cannot decode fails the job, with its place and cause.
    pub fn source<S: Source>(&self, name: &str, source: S) -> Stream<Record<S>> {
        self.add_source(name, source, None)
    }

    /// Reads a [`Source`], and goes on past the records that it cannot decode. They make up the
    /// second stream, which checkpoints cover like any other.
    pub fn source_with_dead_letters<S: Source>(
        &self,
        name: &str,
        source: S,
    ) -> (Stream<Record<S>>, Stream<Undecodable>) {
        let port = self.graph.port().carrying(Role::DeadLetters);
        let records = self.add_source(name, source, Some(port.clone()));
        let dead_letters = records.beside(port).named(&format!("{name}.undecodable"));
        (records, dead_letters)
    }

    fn add_source<S: Source>(
        &self,
        name: &str,
        source: S,
        dead_letters: Option<Port<Undecodable>>,
    ) -> Stream<Record<S>> {
        let lineage = Lineage::of_source(self.graph.chain(), source.is_live());
        match self.graph.stand_ins().map(|it| it.for_source(name, &source)) {
            None => self.read(name, source, lineage, dead_letters),
            Some(Either::Left(substitute)) => self.read(name, substitute, lineage, dead_letters),
            Some(Either::Right(rations)) => {
                self.read(name, Rationed { source, rations }, lineage, dead_letters)
            }
        }
    }

    fn read<S: Source>(
        &self,
        name: &str,
        source: S,
        lineage: Lineage,
        dead_letters: Option<Port<Undecodable>>,
    ) -> Stream<Record<S>> {
        self.graph.claim(name);
        let (source, port) = (Arc::new(Mutex::new(source)), self.graph.port());
        let pulse = Arc::clone(&lineage.sources[0]);
        let stream = Stream::new(self.graph.clone(), port.clone(), name, lineage);
        let layout = Layout::of::<<S::Reader as Reader>::Position>().inside(source::KEPT_POSITION);
        stream.node(
            &format!("source `{name}`"),
            vec![StateSpec::kept(name, "source", layout)],
            move |setup| {
                let pulse = *lock(&pulse);
                source::build(&source, pulse, (&port, dead_letters.as_ref()), setup)
            },
        );
        stream
    }
}
