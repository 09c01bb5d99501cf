//! Lines of text over TCP. It needs the feature `tcp`.
//!
//! Both ends are clients, so `nc -lk 9000` can be the other side. The first connection must
//! succeed for the job to start, and a later one is retried with backoff. TCP acknowledges no
//! record, so lines that are in flight at a crash or a broken connection can be lost.
//!
//! ```
//! use std::io::{Read, Write};
//! use std::net::TcpListener;
//! use swiftrill::format::Text;
//! use swiftrill::tcp::{TcpSink, TcpSource};
//! use swiftrill::{Config, Job};
//!
//! let (from, to) = (TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?);
//! let job = Job::new(Config::new());
//! job.source("lines", TcpSource::new(from.local_addr()?.to_string(), Text).until_closed())
//!     .map(|line| line.to_uppercase())
//!     .sink("shouts", TcpSink::new(to.local_addr()?.to_string(), Text));
//!
//! let running = job.start()?;
//! from.accept()?.0.write_all(b"swift\nrill\n")?;
//! running.wait()?;
//! let mut shouts = String::new();
//! to.accept()?.0.read_to_string(&mut shouts)?;
//! assert_eq!(shouts, "SWIFT\nRILL\n");
//! # Ok::<(), swiftrill::BoxError>(())
//! ```

mod sink;
mod source;

pub use sink::TcpSink;
pub use source::TcpSource;

use crate::BoxError;
use socket2::{SockRef, TcpKeepalive};
use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

/// An attempt cannot be interrupted. This lets a lost first packet be sent again.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);
/// How often a read or a write that waits looks whether the job has ended.
const GLANCE: Duration = Duration::from_millis(50);
/// After this much silence the system starts to ask whether the other side is still there.
const KEEPALIVE: Duration = Duration::from_secs(30);

fn connect(address: &str) -> Result<TcpStream, BoxError> {
    let attempt = || {
        let mut outcome = Err(io::Error::other("the name has no address"));
        for candidate in address.to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT));
        }
        let stream = outcome?;
        // With nobody listening on a local port, a socket can be given that very port.
        if stream.local_addr()? == stream.peer_addr()? {
            return Err(ErrorKind::ConnectionRefused.into());
        }
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(GLANCE))?;
        stream.set_write_timeout(Some(GLANCE))?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        Ok(stream)
    };
    attempt().map_err(|cause: io::Error| format!("cannot connect to {address}: {cause}").into())
}

/// Whether a read or a write has only run out of time.
fn is_pause(error: &io::Error) -> bool {
    // On Unix, `TimedOut` is a connection that has died.
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
        || cfg!(windows) && error.kind() == ErrorKind::TimedOut
}
