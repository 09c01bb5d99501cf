//! Lines over loopback sockets.

use crate::support::{
    Outcome, assert_fails, assert_same, durable, sorted, volatile, without_hanging,
};
use crate::waiting::{take, taken_by_stalled};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use swiftrill::format::{Json, Text};
use swiftrill::tcp::{TcpSink, TcpSource};
use swiftrill::testing::SimDisk;
use swiftrill::{Collected, ErrorKind, Job, millis};

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn accept(listener: &TcpListener) -> TcpStream {
    listener.accept().unwrap().0
}

#[test]
fn lines_are_the_same_however_they_are_cut_into_packets() -> Outcome {
    let (listener, address) = listen();
    let job = Job::new(volatile(2));
    let lines = job.source("lines", TcpSource::new(address, Text).until_closed()).collect();
    let running = job.start()?;
    let mut expected: Vec<_> = (0..50_000).map(|number| format!("é{number}")).collect();
    expected.push("long".repeat(100_000));
    let text = expected.join("\r\n") + "\n\n\r\nlast";
    let (mut socket, mut rest, mut random) =
        (accept(&listener), text.as_bytes(), fastrand::Rng::with_seed(0));
    while let Some(packet) =
        rest.split_off(..rest.len().min(random.usize(1..9_000))).filter(|it| !it.is_empty())
    {
        socket.write_all(packet)?;
    }
    drop(socket);
    running.wait()?;
    expected.push("last".into());
    assert_same(&lines.take(), &expected, "packets");
    Ok(())
}

#[test]
fn the_source_connects_again_and_drops_the_half_line_of_a_broken_connection() -> Outcome {
    let (listener, address) = listen();
    let job = Job::new(volatile(1));
    let lines = job.source("lines", TcpSource::new(address, Text)).collect();
    let running = job.start()?;
    accept(&listener).write_all(b"one\n")?;
    let mut socket = accept(&listener);
    socket.write_all(b"two\nthr")?;
    assert_eq!(take(&lines, 2), ["one", "two"]);
    socket2::SockRef::from(&socket).set_linger(Some(millis(0)))?;
    drop(socket);
    accept(&listener).write_all(b"four\n")?;
    assert_eq!(take(&lines, 1), ["four"]);
    without_hanging(|| running.stop())?;
    Ok(())
}

#[test]
fn a_server_that_is_down_stops_the_start_and_fails_a_job_that_will_not_wait() -> Outcome {
    let (listener, address) = listen();
    let build = || {
        let job = Job::new(volatile(1));
        job.source("lines", TcpSource::new(&address, Text).retry_for(millis(100))).for_each(drop);
        job.start()
    };
    let running = build()?;
    drop(listener);
    let refused = format!("cannot connect to {address}: Connection refused");
    let error = running.wait().unwrap_err().to_string();
    assert!(
        error.starts_with(&format!("source `lines` failed: gave up after 100ms: {refused}")),
        "{error}"
    );
    assert!(build().unwrap_err().to_string().contains(&refused));
    Ok(())
}

#[test]
fn a_line_that_never_ends_is_refused_at_its_limit() -> Outcome {
    let (listener, address) = listen();
    let job = Job::new(volatile(1));
    job.source("lines", TcpSource::new(&address, Text).max_record_bytes(10)).for_each(drop);
    let running = job.start()?;
    let mut socket = accept(&listener);
    socket.write_all(b"0123456789\r\n0123456789a")?;
    let cause = "line 2: the record is longer than `max_record_bytes`, which is 10";
    assert_fails(
        running.wait(),
        ErrorKind::Operator,
        &format!("source `lines` failed: {address}, {cause}"),
    );
    Ok(())
}

#[test]
fn lines_that_are_bad_long_or_deep_become_dead_letters() -> Outcome {
    let (listener, address) = listen();
    let job = Job::new(volatile(1));
    let source = TcpSource::new(&address, Json).until_closed().max_record_bytes(100_000);
    let (values, dead) = job.source_with_dead_letters("values", source);
    let (values, dead): (Collected<serde_json::Value>, _) = (values.collect(), dead.collect());
    let running = job.start()?;
    let lines = [b"1", &b"{"[..], b"\"\xff\"", &[b'7'; 1_000_000], &[b'['; 50_000], b"2"];
    accept(&listener).write_all(&lines.join(&b'\n'))?;
    running.wait()?;

    assert_eq!(values.take(), [1, 2]);
    let dead = dead.take();
    let described =
        |it: &swiftrill::Undecodable| (it.to_string().replace(&address, ""), it.record.len());
    assert_eq!(
        dead.iter().map(described).collect::<Vec<_>>(),
        [
            (", line 2: EOF while parsing an object at column 1".into(), 1),
            (", line 3: invalid utf-8 sequence of 1 bytes from index 1".into(), 3),
            (
                ", line 4: the record is longer than `max_record_bytes`, which is 100000".into(),
                1024
            ),
            (", line 5: recursion limit exceeded at column 128".into(), 50_000),
        ]
    );
    assert_eq!(serde_json::to_value(&dead[0])?["record"], "{");
    Ok(())
}

#[test]
fn after_a_crash_both_ends_connect_again_and_go_on_from_the_checkpoint() -> Outcome {
    let ((from, source), (to, sink), disk) = (listen(), listen(), SimDisk::new(0));
    let mut totals = Vec::new();
    for _ in 0..2 {
        let job = Job::new(durable(&disk, 2));
        job.source("numbers", TcpSource::new(&source, Json))
            .key_by(|_: &u64| ())
            .sum("total", |number| *number)
            .map(|((), total)| total)
            .sink("totals", TcpSink::new(&sink, Text));
        let running = job.start()?;
        let (mut input, mut output) = (accept(&from), BufReader::new(accept(&to)).lines());
        for number in [1, 10] {
            if number == 10 {
                running.checkpoint()?;
            }
            writeln!(input, "{number}")?;
            totals.push(output.next().unwrap()?);
        }
        disk.fail_after(0);
        running.stop().unwrap_err();
        disk.power_cut();
    }
    // The first 10 came after the checkpoint, and nobody sends it again.
    assert_eq!(totals, ["1", "11", "2", "12"]);
    Ok(())
}

#[test]
fn the_workers_share_a_connection_and_keep_their_lines_whole() -> Outcome {
    let (listener, address) = listen();
    let job = Job::new(volatile(3));
    job.generate("numbers", 200_000, |number| number).sink("out", TcpSink::new(address, Text));
    let running = job.start()?;
    let mut text = String::new();
    accept(&listener).read_to_string(&mut text)?;
    running.wait()?;
    let numbers = sorted(text.lines().map(|line| line.parse().unwrap()).collect());
    assert_same(&numbers, &(0..200_000u64).collect::<Vec<_>>(), "three workers");
    Ok(())
}

#[test]
fn the_sink_connects_again_and_goes_on_at_the_start_of_a_line() -> Outcome {
    let (listener, address) = listen();
    let job = Job::new(volatile(1));
    job.generate("lines", 20_000, |number| format!("{number:01000}"))
        .sink("out", TcpSink::new(address, Text));
    let running = job.start()?;
    accept(&listener).read_exact(&mut [0; 1500])?;
    let lines: Vec<_> = BufReader::new(accept(&listener)).lines().collect::<Result<_, _>>()?;
    running.wait()?;
    let expected: Vec<_> =
        (20_000 - lines.len()..20_000).map(|number| format!("{number:01000}")).collect();
    assert!(!lines.is_empty() && lines == expected);
    Ok(())
}

#[test]
fn a_record_cannot_pass_for_two_lines() {
    let (_listener, address) = listen();
    let job = Job::new(volatile(1));
    job.iter("names", ["a\nb"]).sink("out", TcpSink::new(address, Text));
    let cause = "a record has a line break in it; a format such as JSON escapes it";
    assert_fails(job.run(), ErrorKind::Operator, &format!("sink `out` failed: {cause}"));
}

#[test]
fn the_sink_loses_nothing_to_an_idle_connection_that_was_closed() -> Outcome {
    let (listener, address) = listen();
    let job = Job::new(volatile(1));
    let (input, words) = job.volatile_input("in");
    words.sink("out", TcpSink::new(address, Text));
    let running = job.start()?;
    // What the other side has said comes before its close.
    accept(&listener).write_all(b"goodbye\n")?;
    input.push("one")?;
    running.stop()?;
    listener.set_nonblocking(true)?;
    assert_eq!(std::io::read_to_string(listener.accept()?.0)?, "one\n");
    Ok(())
}

#[test]
fn the_sink_holds_the_job_back_by_bytes() {
    let (listener, address) = listen();
    let taken = taken_by_stalled(TcpSink::new(address, Text), || {
        std::thread::spawn(move || std::io::copy(&mut accept(&listener), &mut std::io::sink()));
    });
    // The two batches and the engine can each have a step's 1,536 records, and the socket has some.
    assert!(taken < 7_000, "{taken}");
}

#[test]
fn the_source_reads_ahead_by_bytes() -> Outcome {
    let (listener, address) = listen();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Arc::new(std::sync::Mutex::new(released));
    let job = Job::new(volatile(1));
    job.source("lines", TcpSource::new(address, Text).until_closed())
        .for_each(move |_| _ = released.lock().unwrap().recv());
    let running = job.start()?;
    let (mut socket, line) = (accept(&listener), "x".repeat(1 << 20) + "\n");
    socket.set_write_timeout(Some(millis(500)))?;
    let sent = (0..100).take_while(|_| socket.write_all(line.as_bytes()).is_ok()).count();
    drop((release, socket));
    assert!(running.wait()?.records_read >= sent as u64);
    // The system's buffers have some too.
    assert!(sent < 64, "{sent}");
    Ok(())
}
