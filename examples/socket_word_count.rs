//! Counts the words that come over a socket, in ten-second windows of processing time.
//!
//! ```sh
//! nc -lk 9000    # and type into it
//! cargo run --features tcp --example socket_word_count [HOST:PORT]
//! ```

use swiftrill::format::Text;
use swiftrill::tcp::TcpSource;
use swiftrill::{BoxError, Config, Job, Tumbling, count, secs};

/// Runs until the other side closes the connection.
fn count_words(
    config: Config,
    address: &str,
    mut show: impl FnMut(String) + Clone + Send + 'static,
) -> Result<(), BoxError> {
    let job = Job::new(config.workers(4));
    job.source("lines", TcpSource::new(address, Text).until_closed())
        .flat_map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
        .key_by(String::clone)
        .window(Tumbling::of(secs(10)))
        .processing_time()
        .aggregate("counts", count())
        .results()
        .for_each(move |it| show(format!("{} {} {}", it.window.start, it.key, it.value)));
    job.run()?;
    Ok(())
}

fn main() -> Result<(), BoxError> {
    let address = std::env::args().nth(1).unwrap_or("localhost:9000".into());
    count_words(Config::new(), &address, |line| println!("{line}"))
}

#[test]
fn the_words_of_one_window_are_counted_together() {
    use std::io::Write;

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let server =
        std::thread::spawn(move || listener.accept()?.0.write_all(b"a rill\r\na swift rill"));
    let (sender, lines) = std::sync::mpsc::channel();
    let config = Config::new().clock(swiftrill::testing::SimClock::default());
    count_words(config, &address, move |line| sender.send(line).unwrap()).unwrap();
    server.join().unwrap().unwrap();

    let mut lines: Vec<_> = lines.try_iter().collect();
    lines.sort();
    assert_eq!(lines, ["a 2", "rill 2", "swift 1"].map(|it| format!("1970-01-01T00:00:00Z {it}")));
}
