//! Reads lines from a socket.

use super::{connect, is_pause};
use crate::connectors::background::Backoff;
use crate::format::{Decode, MAX_RECORD_BYTES};
use crate::{BoxError, Emitter, Host, ReadStatus, Reader, Source, Threaded, Undecodable};
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

const BUFFER_BYTES: usize = 64 << 10;

/// Reads a record from each line, as one partition.
///
/// Lines end in LF or CRLF, and empty ones are skipped. A last line with no ending counts if the
/// other side closes the connection, and is dropped if the connection breaks.
#[must_use]
pub struct TcpSource<T> {
    settings: Settings<T>,
}

struct Settings<T> {
    address: String,
    format: Arc<dyn Decode<T>>,
    max_record_bytes: usize,
    /// There is none if the source ends with its connection.
    retry_for: Option<Duration>,
}

impl<T> TcpSource<T> {
    /// Connects to `address`, which is `HOST:PORT`, and connects again whenever that ends.
    pub fn new(address: impl Into<String>, format: impl Decode<T>) -> Self {
        let (address, format) = (address.into(), Arc::new(format));
        let retry_for = Some(Duration::MAX);
        TcpSource {
            settings: Settings { address, format, max_record_bytes: MAX_RECORD_BYTES, retry_for },
        }
    }

    /// Ends the source when the other side closes the connection. One that breaks fails the job.
    pub fn until_closed(mut self) -> Self {
        self.settings.retry_for = None;
        self
    }

    /// Fails the job after this long without a connection. By default it tries for ever.
    pub fn retry_for(mut self, retry_for: Duration) -> Self {
        self.settings.retry_for = Some(retry_for);
        self
    }

    /// Makes a longer line [undecodable](Undecodable), as soon as that much of it has come. The
    /// default is 16 MiB.
    pub fn max_record_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_record_bytes = bytes;
        self
    }
}

impl<T: Send + 'static> Source for TcpSource<T> {
    type Reader = Threaded<Socket<T>>;

    fn partitions(&mut self, _: &Host, _: &[String]) -> Result<Vec<String>, BoxError> {
        Ok(vec!["socket".into()])
    }

    fn open(&mut self, _: &str, _: Option<()>, host: &Host) -> Result<Self::Reader, BoxError> {
        let Settings { address, format, .. } = &self.settings;
        let stream = Some(BufReader::with_capacity(BUFFER_BYTES, connect(address)?));
        let settings =
            Settings { address: address.clone(), format: Arc::clone(format), ..self.settings };
        let lines = Lines { settings, start: Vec::new(), is_too_long: false, ended: 0 };
        Threaded::spawn_unrepeatable(Socket { stream, lines, outage: None }, host)
    }

    fn is_live(&self) -> bool {
        true
    }
}

pub struct Socket<T> {
    stream: Option<BufReader<TcpStream>>,
    lines: Lines<T>,
    /// With the time of the next attempt. It lasts until a connection has proved itself, so that a
    /// server which hangs up at once is not flooded.
    outage: Option<(Backoff, Instant)>,
}

struct Lines<T> {
    settings: Settings<T>,
    /// What has come of a line that has not ended.
    start: Vec<u8>,
    /// Whether that line has been rejected.
    is_too_long: bool,
    /// How many lines this connection has had.
    ended: u64,
}

impl<T: 'static> Lines<T> {
    /// Takes lines while there is room, and says how many bytes that was.
    fn take(&mut self, bytes: &[u8], out: &mut Emitter<'_, T>) -> Result<usize, BoxError> {
        let mut taken = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.end_line(&bytes[taken..end], out)?;
            taken = end + 1;
            if out.room() == 0 {
                return Ok(taken);
            }
        }
        if !self.is_too_long {
            self.start.extend_from_slice(&bytes[taken..]);
            if without_cr(&self.start).len() > self.settings.max_record_bytes {
                self.is_too_long = true;
                self.emit(without_cr(&self.start), out)?;
            }
        }
        Ok(bytes.len())
    }

    fn end_line(&mut self, rest: &[u8], out: &mut Emitter<'_, T>) -> Result<(), BoxError> {
        if !std::mem::take(&mut self.is_too_long) {
            if !self.start.is_empty() {
                self.start.extend_from_slice(rest);
            }
            self.emit(without_cr(if self.start.is_empty() { rest } else { &self.start }), out)?;
        }
        self.start.clear();
        self.ended += 1;
        Ok(())
    }

    fn emit(&self, line: &[u8], out: &mut Emitter<'_, T>) -> Result<(), BoxError> {
        let Settings { address, format, max_record_bytes, .. } = &self.settings;
        let place = || format!("{address}, line {}", self.ended + 1);
        if line.len() > *max_record_bytes {
            out.reject(Undecodable::too_long(place(), *max_record_bytes, line))?;
        } else if !line.is_empty() {
            match format.decode(line) {
                Ok(record) => out.emit_sized(record, line.len()),
                Err(cause) => out.reject(Undecodable::new(place(), cause, line))?,
            }
        }
        Ok(())
    }
}

fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

impl<T> Socket<T> {
    fn back_off(&mut self, failure: BoxError) -> Result<ReadStatus, BoxError> {
        let Some(retry_for) = self.lines.settings.retry_for else { return Err(failure) };
        (self.stream, self.lines.is_too_long, self.lines.ended) = (None, false, 0);
        self.lines.start.clear();
        let (backoff, due) =
            self.outage.get_or_insert_with(|| (Backoff::new(retry_for), Instant::now()));
        *due = Instant::now() + backoff.after(failure)?;
        Ok(ReadStatus::Unavailable)
    }

    fn reconnect(&mut self) -> Result<ReadStatus, BoxError> {
        if self.outage.as_ref().is_some_and(|(_, due)| Instant::now() >= *due) {
            match connect(&self.lines.settings.address) {
                Ok(stream) => self.stream = Some(BufReader::with_capacity(BUFFER_BYTES, stream)),
                Err(failure) => return self.back_off(failure),
            }
        }
        Ok(ReadStatus::Unavailable)
    }
}

impl<T: Send + 'static> Reader for Socket<T> {
    type Record = T;
    type Position = ();

    fn read(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        let Some(stream) = &mut self.stream else { return self.reconnect() };
        let status = match stream.fill_buf() {
            Ok([]) => {
                self.lines.end_line(&[], out)?;
                let Settings { address, retry_for, .. } = &self.lines.settings;
                return match retry_for {
                    Some(_) => self.back_off(format!("{address} closed the connection").into()),
                    None => Ok(ReadStatus::End),
                };
            }
            Ok(bytes) => {
                let taken = self.lines.take(bytes, out)?;
                let is_all = taken == bytes.len() && taken < BUFFER_BYTES && bytes.ends_with(b"\n");
                stream.consume(taken);
                if is_all { ReadStatus::Pending } else { ReadStatus::More }
            }
            Err(error) if is_pause(&error) => ReadStatus::Pending,
            Err(error) => {
                let address = &self.lines.settings.address;
                return self.back_off(format!("cannot read from {address}: {error}").into());
            }
        };
        self.outage = None;
        Ok(status)
    }

    fn position(&self) {}

    fn wind_down(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        match &self.stream {
            Some(stream) if !stream.buffer().is_empty() => self.read(out).map(|_| ReadStatus::More),
            _ => Ok(ReadStatus::End),
        }
    }
}
