//! Connections. Each is a task with one request and a deadline, so none can hold up another.

use super::routes::Site;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{sleep, timeout};

/// One more closes the oldest. They take the host's file descriptors.
const MOST_CONNECTIONS: usize = 64;
/// To send a request and read the answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// Browsers send the cookies of everything on localhost.
const MOST_REQUEST_BYTES: usize = 64 << 10;
/// After an error, such as a process that is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) async fn accept(listener: TcpListener, site: Rc<Site>) {
    let mut open: VecDeque<JoinHandle<()>> = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        open.retain(|task| !task.is_finished());
        if open.len() == MOST_CONNECTIONS {
            open.pop_front().inspect(|oldest| oldest.abort());
        }
        open.push_back(spawn_local(serve(stream, Rc::clone(&site))));
        // In a burst, a connection gets its turn before those after it can push it out.
        tokio::task::yield_now().await;
    }
}

async fn serve(stream: TcpStream, site: Rc<Site>) {
    let site = &*site;
    let service =
        service_fn(|request| async move { Ok::<_, Infallible>(site.answer(request).await) });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MOST_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    // Whatever went wrong is the client's to see.
    let _ = timeout(PATIENCE, connection).await;
}
