//! A page and `/metrics`, served by one thread that begins and ends with its job.
//!
//! It only reads the job's [`Metrics`], so no client can make a worker wait. It is never given a
//! record, a state value, a setting or the text of an error from user code.

mod address;
mod history;
mod routes;
mod server;
mod view;

use crate::error::{Error, ErrorKind, Result};
use crate::metrics::Metrics;
use routes::Site;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::rc::Rc;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::task::{LocalSet, spawn_local, yield_now};

/// The time between two samples, and so between two refreshes of the page. A browser that shares
/// the workers' cores spends far more on a refresh than the server does.
const TICK: Duration = Duration::from_secs(2);
const FIRST_TICK: Duration = Duration::from_millis(500);
/// The turns that open pages get to be told of the end. None of them waits for a client.
const LAST_TURNS: usize = 4;

/// Dropping it frees the port.
pub(crate) struct Dashboard {
    pub address: SocketAddr,
    /// Takes the job's last status.
    serving: Option<(oneshot::Sender<&'static str>, JoinHandle<()>)>,
}

impl Dashboard {
    pub fn start(
        address: &str,
        metrics: Metrics,
        spawn: impl FnOnce(Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>>,
    ) -> Result<Dashboard> {
        let listener = address::listen(address)?;
        let ((end, ended), (begin, begun)) = (oneshot::channel(), mpsc::channel());
        let work = move || {
            if let Err(error) = serve(listener, metrics, &begin, ended) {
                let _ = begin.send(Err(error));
            }
        };
        let thread = spawn(Box::new(work)).map_err(Error::no_thread)?;
        let address = begun.recv().map_err(io::Error::other).flatten().map_err(|cause| {
            Error::new(ErrorKind::System, "the dashboard cannot start").caused_by(cause)
        })?;
        crate::lifecycle::dashboard_listening(address);
        Ok(Dashboard { address, serving: Some((end, thread)) })
    }

    /// Tells the open pages how the job has ended, and closes every connection.
    pub fn end(&mut self, has_failed: bool) {
        if let Some((end, thread)) = self.serving.take() {
            let _ = end.send(if has_failed { "failed" } else { "stopped" });
            // A fault in the dashboard is not the job's.
            let _ = thread.join();
        }
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        self.end(true);
    }
}

/// The runtime is made and dropped on its own thread, since the host's may be inside another.
fn serve(
    listener: TcpListener,
    metrics: Metrics,
    begin: &mpsc::Sender<io::Result<SocketAddr>>,
    mut ended: oneshot::Receiver<&'static str>,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let site = Rc::new(Site::new(metrics, address::is_loopback(address.ip())));
        spawn_local(server::accept(tokio::net::TcpListener::from_std(listener)?, Rc::clone(&site)));
        let _ = begin.send(Ok(address));
        let mut pause = FIRST_TICK;
        let status = loop {
            match tokio::time::timeout(std::mem::replace(&mut pause, TICK), &mut ended).await {
                Ok(status) => break status.ok(),
                Err(_) => site.sample(None),
            }
        };
        site.sample(status);
        for _ in 0..LAST_TURNS {
            yield_now().await;
        }
        Ok(())
    })
}
