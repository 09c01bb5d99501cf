//! Where the dashboard listens, and under which names it answers there.

use crate::error::{Error, ErrorKind, Result};
use hyper::http::uri::Authority;
use std::io;
use std::net::{IpAddr, Ipv4Addr, TcpListener};

/// A port alone is one on loopback.
pub(super) fn listen(address: &str) -> Result<TcpListener> {
    let bound = match address.parse::<u16>() {
        Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
        Err(_) => TcpListener::bind(address),
    };
    bound.map_err(|cause| {
        let (kind, problem) = match cause.kind() {
            io::ErrorKind::InvalidInput => {
                (ErrorKind::InvalidJob, "give a port, or an address such as 127.0.0.1:8081".into())
            }
            io::ErrorKind::AddrInUse => {
                (ErrorKind::System, "the port is in use; choose another, or 0 for any".into())
            }
            _ => (ErrorKind::System, cause.to_string()),
        };
        Error::new(kind, format!("the dashboard cannot listen on {address:?}: {problem}"))
    })
}

/// Whether a `Host` header names this machine. A web site that points its own name at 127.0.0.1
/// could otherwise read the page. Any port will do, since a tunnel may have changed it.
pub(super) fn is_local(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        let is_loopback = name.parse().is_ok_and(is_loopback);
        !host.contains(&b'@') && (is_loopback || name.eq_ignore_ascii_case("localhost"))
    })
}

pub(super) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}
