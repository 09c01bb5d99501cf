//! An HTTP service that checks each payment inside its request, and forgets none that it has answered.
//!
//! ```sh
//! cargo run --release --example fraud_service
//!
//! curl -X PUT localhost:3000/limits --json '{"payments": 10, "cents": 50000}'
//! curl -X PUT localhost:3000/payments/order-1 --json '{"card": 7, "cents": 1200}'
//! curl localhost:3000/cards/7
//! curl localhost:3000/health
//! ```
//!
//! It has no authentication, so by default only this machine can reach it.

mod http;
mod job;
#[cfg(test)]
mod test;

use clap::Parser;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use swiftrill::{BoxError, Config, Job, Restart, millis, secs};
use tokio::signal::unix::{SignalKind, signal};

#[derive(Parser)]
struct Args {
    /// The address to serve on.
    #[arg(long, default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
    /// Where the checkpoints and the journal are kept.
    #[arg(long, default_value = "var/fraud")]
    state: PathBuf,
    /// Leaves out the journalled event that an error has named.
    #[arg(long)]
    set_aside: Option<u64>,
}

fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    let config = Config::new().state_dir(args.state);
    if let Some(event) = args.set_aside {
        config.set_aside(event)?;
    }
    run(config, TcpListener::bind(args.listen)?)
}

fn run(config: Config, listener: TcpListener) -> Result<(), BoxError> {
    let restart = Restart::after(millis(100)).backing_off_to(secs(30));
    let job = Job::new(config.restart(restart).wait_for_lock(secs(30)));
    let router = http::router(job::build(&job), job.status());

    // Starting and stopping block, so they stay outside the async runtime.
    let running = job.start()?;
    serve(listener, router)?;
    running.stop_within(secs(20))?;
    Ok(())
}

/// Returns after SIGINT or SIGTERM, once the requests in flight have been answered.
#[tokio::main]
async fn serve(listener: TcpListener, router: axum::Router) -> std::io::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let told_to_stop = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    println!("listening on {}", listener.local_addr()?);
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    axum::serve(listener, router).with_graceful_shutdown(told_to_stop).await
}
