//! Writes lines to a socket.

use super::{connect, is_pause};
use crate::connectors::background::Stop;
use crate::connectors::background::lock;
use crate::connectors::encoding::EncodingOutlet;
use crate::connectors::outlet::Undelivered;
use crate::format::Encode;
use crate::{BoxError, Host, Sink};
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

/// More than a socket buffers, so that only a side which never stops talking gets there.
const MOST_DISCARDED: u64 = 64 << 20;

/// Writes each record as a line. All workers share one connection, and lines do not interleave.
///
/// It looks for a close before each write, and then connects again. After a broken connection it
/// starts again with the line that it was writing. A record that has a line break in it fails the
/// job, since it would be read as two.
#[must_use]
pub struct TcpSink<T> {
    address: String,
    format: Arc<dyn Encode<T>>,
    retry_for: Duration,
    /// The writers own it, so it closes with them.
    link: Weak<Mutex<Link>>,
}

struct Link {
    address: String,
    stream: Option<TcpStream>,
}

impl<T> TcpSink<T> {
    /// Connects to `address`, which is `HOST:PORT`, and connects again whenever that breaks.
    pub fn new(address: impl Into<String>, format: impl Encode<T>) -> Self {
        let (address, format) = (address.into(), Arc::new(format));
        TcpSink { address, format, retry_for: Duration::from_secs(30), link: Weak::new() }
    }

    /// Fails the job after this long without a connection: 30 s by default.
    pub fn retry_for(self, retry_for: Duration) -> Self {
        TcpSink { retry_for, ..self }
    }
}

/// The first write after the other side's close succeeds, and is lost. Only a read shows the close,
/// behind whatever that side has sent.
fn is_open(stream: &TcpStream) -> bool {
    let look = || {
        stream.set_nonblocking(true)?;
        let discarded = io::copy(&mut stream.take(MOST_DISCARDED), &mut io::sink());
        stream.set_nonblocking(false)?;
        discarded
    };
    look().map_or_else(|error| is_pause(&error), |bytes| bytes == MOST_DISCARDED)
}

impl Link {
    /// Writes `lines`, and leaves in it those that were not written whole.
    fn send(&mut self, lines: &mut &[u8], stop: &Stop) -> Result<(), BoxError> {
        stop.check()?;
        if lines.is_empty() {
            return Ok(());
        }
        let mut stream =
            self.stream.take().filter(is_open).map_or_else(|| connect(&self.address), Ok)?;
        let mut sent = 0;
        while sent < lines.len() {
            match stream.write(&lines[sent..]) {
                Ok(bytes) => sent += bytes,
                Err(error) if is_pause(&error) => stop.check()?,
                Err(error) => {
                    *lines =
                        &lines[memchr::memrchr(b'\n', &lines[..sent]).map_or(0, |end| end + 1)..];
                    return Err(format!("cannot write to {}: {error}", self.address).into());
                }
            }
        }
        self.stream = Some(stream);
        Ok(())
    }
}

impl<T: Send + 'static> Sink<T> for TcpSink<T> {
    type Writer = EncodingOutlet<T>;
    type Receipt = ();

    fn open(&mut self, host: &Host) -> Result<EncodingOutlet<T>, BoxError> {
        let link = match self.link.upgrade() {
            Some(link) => link,
            None => {
                let stream = Some(connect(&self.address)?);
                Arc::new(Mutex::new(Link { address: self.address.clone(), stream }))
            }
        };
        self.link = Arc::downgrade(&link);
        let (format, retry_for) = (Arc::clone(&self.format), self.retry_for);
        let append = move |record: &T, text: &mut Vec<u8>| {
            let start = text.len();
            format.encode(record, text)?;
            if memchr::memchr(b'\n', &text[start..]).is_some() {
                return Err(
                    "a record has a line break in it; a format such as JSON escapes it".into()
                );
            }
            text.push(b'\n');
            Ok(())
        };
        EncodingOutlet::spawn(host, append, move |mut lines, stop| {
            stop.retry(retry_for, || Ok(lock(&link).send(&mut lines, stop)))
        })
    }

    fn prepare(&mut self, output: Undelivered) -> Result<(), BoxError> {
        output.wait()
    }

    fn recover(&mut self, _: Vec<()>, _: &Host) -> Result<(), BoxError> {
        self.link = Weak::new();
        Ok(())
    }

    fn commit(&mut self, (): ()) -> Result<(), BoxError> {
        Ok(())
    }
}
