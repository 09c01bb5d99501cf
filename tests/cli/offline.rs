//! The commands that look into a state directory.

use crate::Sandbox;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};
use swiftrill::testing::SimClock;
use swiftrill::*;

type Outcome = Result<(), BoxError>;

impl Sandbox {
    fn offline(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_swiftrill"));
        command.current_dir(self.0.path()).args(args);
        command
    }

    /// The exit status, standard output and standard error.
    fn outcome(&self, args: &[&str]) -> (i32, String, String) {
        let output = self.offline(args).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        (output.status.code().unwrap(), out, err)
    }

    #[track_caller]
    fn text(&self, args: &str) -> String {
        let (status, out, err) = self.outcome(&Vec::from_iter(args.split(' ')));
        assert_eq!(status, 0, "{args}: {err}");
        out
    }

    #[track_caller]
    fn json(&self, args: &str) -> Vec<Value> {
        self.text(args).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    fn refuses(&self, args: &str, code: i32, expected: &str) {
        let (status, _, err) = self.outcome(&Vec::from_iter(args.split(' ')));
        assert!(status == code && err.contains(expected), "{args}: {status}, {err}");
    }

    /// Runs a job in `state`, with a checkpoint after each batch, a minute apart from 00:01 on.
    fn with_job<T: Stored>(batches: Vec<Vec<T>>, build: impl FnOnce(Stream<T>)) -> Sandbox {
        let (sandbox, clock) = (Sandbox::with(&[]), SimClock::default());
        let config = Config::new().workers(2).state_dir(sandbox.0.path().join("state"));
        let job = Job::new(config.clock(clock.clone()).checkpoint_every(hours(1)));
        let (input, stream) = job.input("orders");
        build(stream);
        let mut simulation = job.simulate(0).unwrap();
        for batch in batches {
            clock.advance(mins(1));
            batch.into_iter().for_each(|record| _ = input.try_push(record).unwrap());
            simulation.checkpoint().unwrap();
        }
        simulation.stop().unwrap();
        sandbox
    }
}

/// Orders are a category, a second and cents.
fn shop() -> Sandbox {
    let order = |category: &str, second: i64, cents: u64| (category.to_owned(), second, cents);
    let batches = vec![
        vec![order("books", 1, 30), order("42", 2, 5)],
        vec![order("books", 3, 12)],
        vec![order("books", 15, 1)],
    ];
    Sandbox::with_job(batches, |orders| {
        let time = |it: &(String, i64, u64)| Timestamp::from_secs(it.1);
        let orders = orders.event_time(time, Watermarks::out_of_order(secs(0)));
        let keyed = orders.key_by(|it| it.0.clone());
        keyed.clone().sum("total", |it| it.2).for_each(drop);
        let sales = keyed.window(Tumbling::of(secs(10))).aggregate("sales", count());
        sales.results().for_each(drop);
    })
}

fn first_window() -> Value {
    json!({"start": "1970-01-01T00:00:00Z", "end": "1970-01-01T00:00:10Z"})
}

#[test]
fn checkpoints_have_their_progress_and_sizes() {
    let listed = shop().json("checkpoints state");
    assert_eq!(Vec::from_iter(listed.iter().map(|it| &it["id"])), [1, 2, 3]);
    let second = &listed[1];
    assert_eq!(second["time"], "1970-01-01T00:02:00Z");
    assert_eq!(second["watermark"], "1970-01-01T00:00:02.999999999Z");
    assert_eq!((&second["positions"][0]["position"], &second["journal"]), (&json!(3), &json!(3)));
    assert!(
        (1..second["bytes"].as_u64().unwrap()).contains(&second["bytes_added"].as_u64().unwrap())
    );
    assert_eq!(
        second["states"][1],
        json!({"name": "total", "kind": "value", "keys": 2, "bytes": 11})
    );
    assert_eq!(listed[2]["states"][0]["keys"], 1);
}

#[test]
fn dump_diff_and_replay_tell_a_keys_story() {
    let shop = shop();
    let books = [
        json!({"state": "sales", "key": "books", "window": first_window(), "value": 2}),
        json!({"state": "total", "key": "books", "value": 42}),
    ];
    for at in ["2", "0000000002", "1970-01-01T00:02:59Z", "1970-01-01T01:02+01:00", "00:02"] {
        assert_eq!(shop.json(&format!("dump state --at {at} --key books")), books, "{at}");
    }
    assert_eq!(
        shop.json("dump state --key 42"),
        [json!({"state": "total", "key": "42", "value": 5})]
    );
    let top = json!({"state": "total", "key": "books", "bytes": 7});
    assert_eq!(shop.json("dump state --state total --top 1"), [top]);

    let closed = json!({
        "change": "removed", "state": "sales", "key": "42", "window": first_window(), "old": 1, "new": null,
    });
    assert_eq!(shop.json("diff state 1 latest --key 42"), [closed]);
    let history = shop.json("replay state --state total --key books");
    let steps = history.iter().map(|it| json!([it["checkpoint"], it["old"], it["new"]]));
    assert_eq!(Value::from_iter(steps), json!([[1, null, 30], [2, 30, 42], [3, 42, 43]]));
    assert_eq!(shop.json("replay state --from 1 --to 2 --state total"), history[1..2]);
}

#[test]
fn a_savepoint_reads_as_its_checkpoint_does() {
    let shop = shop();
    shop.text("savepoint state saved/two --at 2");
    assert_eq!(shop.text("dump saved/two"), shop.text("dump state --at 2"));
    assert_eq!(shop.json("verify saved/two")[0]["whole"], json!([2]));
    shop.refuses("savepoint state saved/two", 1, "never overwrites");
}

#[test]
fn the_journal_lists_events_and_one_can_be_set_aside() {
    let shop = shop();
    let event = json!({
        "number": 2, "input": "orders", "arrived": "1970-01-01T00:02:00Z", "value": ["books", 3, 12],
    });
    assert_eq!(shop.json("journal state --from 1 --to 2 --input orders"), [event]);
    shop.text("set-aside state 2");
    let marks = shop.json("journal state").into_iter().map(|it| it["set_aside"] == true);
    assert_eq!(Vec::from_iter(marks), [false, false, true, false]);
    shop.refuses("set-aside state 4", 1, "does not hold event 4");
    shop.refuses("journal state --input order", 1, r#"no input "order"; the job has ["orders"]"#);
}

#[test]
fn what_is_not_there_gets_a_list_of_what_is() {
    let shop = shop();
    shop.write("notes\x1b.txt", "");
    let here = r#"holds "notes\u{1b}.txt", "state"; there are checkpoints in"#;
    shop.refuses("dump stat", 1, &format!(r#""stat" is not a directory; "." {here} "state""#));
    shop.refuses("verify .", 1, &format!(r#""." has no checkpoint; it {here} "./state""#));
    shop.refuses("dump state/swiftrill.job", 1, r#"there are checkpoints in "state""#);
    shop.refuses("dump state --at 9", 1, "has no checkpoint 9; it has 1 to 3");
    shop.refuses("replay state --state sale", 1, r#""sales" (window slices), "total" (value)"#);
    shop.refuses("export state", 1, r#"name a state with --state; the states are ["sales""#);
    shop.refuses("diff state 1 newest", 2, "expected an id, `latest`, or a time");
    shop.refuses("dump state --key book", 0, "no entries for the key book");
}

#[test]
fn verify_names_the_file_the_offset_and_the_whole_checkpoints() -> Outcome {
    let shop = shop();
    assert_eq!(shop.json("verify state")[0]["ok"], true);
    let name = shop.names_in("state").into_iter().find(|it| it.ends_with(".log")).unwrap();
    let path = shop.0.path().join("state").join(&name);
    let mut bytes = fs::read(&path)?;
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes)?;

    let (status, out, err) = shop.outcome(&["verify", "state"]);
    let verdict: Value = serde_json::from_str(&out)?;
    assert_eq!((status, &verdict["whole"]), (1, &json!([1, 2])));
    let place = format!("{name} is damaged at byte {}", verdict["damage"][0]["offset"]);
    assert!(err.contains(&place) && err.contains("checkpoints 1 to 2 are whole"), "{err}");
    shop.refuses("dump state", 1, &place);
    let (status, out, _) = shop.outcome(&["checkpoints", "state"]);
    assert_eq!((status, out.lines().count()), (1, 3));
    Ok(())
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Tier {
    Free,
    Paid(u8),
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Account {
    region: String,
    id: i64,
    tier: Tier,
}

#[derive(Clone, Serialize, Deserialize)]
struct Profile {
    note: String,
    big: u64,
    score: f64,
    token: std::ffi::CString,
}

fn accounts() -> Sandbox {
    let record = |region: &str, id, tier, note: &str| {
        let (big, score, token) = (u64::MAX, f64::NAN, c"\xff".into());
        (
            Account { region: region.into(), id, tier },
            Profile { note: note.into(), big, score, token },
        )
    };
    let records = vec![
        record("7", -7, Tier::Free, "=HYPERLINK(\"x\")"),
        record("\x1b[2J", i64::MIN, Tier::Paid(1), "a,\"b\""),
    ];
    Sandbox::with_job(vec![records], |records| {
        let keep = |(_, new), held: &mut ValueState<Profile>, _: &mut Context<'_, Account, ()>| {
            held.set(new);
            Ok(())
        };
        records
            .key_by(|it: &(Account, _)| it.0.clone())
            .process_fn("profiles", keep)
            .for_each(drop);
    })
}

#[test]
fn a_key_is_found_as_it_is_printed_and_as_people_type_it() {
    let accounts = accounts();
    for entry in accounts.json("dump state --state profiles") {
        assert_eq!(accounts.json(&format!("dump state --key {}", entry["key"])), [entry]);
    }
    for key in ["7,-7,Free", "(7,-7,Free)", r#"["7",-7,"Free"]"#] {
        assert_eq!(accounts.json(&format!("dump state --key {key}")).len(), 1, "{key}");
    }
    let numbers = Sandbox::with_job(vec![vec![-1, 1_i32]], |numbers| {
        numbers.key_by(|it| *it).sum("sums", |it| *it).for_each(drop);
    });
    assert_eq!(
        numbers.json("dump state --key -1"),
        [json!({"state": "sums", "key": -1, "value": -1})]
    );
}

#[test]
fn exports_lose_nothing_and_stay_text() {
    let accounts = accounts();
    assert_eq!(
        crate::sorted_lines(&accounts.text("export state --format csv")),
        [
            r#""'\u001b[2J",-9223372036854775808,"{""Paid"":1}","a,""b""",18446744073709551615,NaN,"0xff""#,
            r#""key.region","key.id","key.tier","value.note","value.big","value.score","value.token""#,
            r#"7,-7,"Free","'=HYPERLINK(\""x\"")",18446744073709551615,NaN,"0xff""#,
        ]
    );
    let lines = accounts.text("export state --state profiles");
    assert!(lines.contains(r#""key":{"region":"\u001b[2J","id":-9223372036854775808,"#));
    assert!(lines.contains(r#""big":18446744073709551615,"score":"NaN","token":"0xff"}"#));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() -> Outcome {
    let many = Sandbox::with_job(vec![Vec::from_iter(0..1000_u64)], |numbers| {
        let keyed = numbers.flat_map(|it| 20 * it..20 * (it + 1)).key_by(|it| *it);
        keyed.sum("sums", |it| *it).for_each(drop);
    });
    for args in [&["dump", "state"][..], &["replay", "state"], &["export", "state", "--format=csv"]]
    {
        let mut child = many.offline(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        child.stdout.take().unwrap().read_exact(&mut [0])?;
        let output = child.wait_with_output()?;
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]), "{args:?}");
    }
    Ok(())
}

#[test]
fn a_semicolon_begins_no_formula_in_csv() {
    let notes = ["a;=1+1;", "b;\"\"@c", "d;e"].map(String::from);
    let sandbox = Sandbox::with_job(vec![notes.into()], |notes| {
        let keep = |note, held: &mut ValueState<Vec<String>>, _: &mut Context<'_, String, ()>| {
            held.set(vec![note]);
            Ok(())
        };
        notes.key_by(String::clone).process_fn("notes", keep).for_each(drop);
    });
    assert_eq!(
        crate::sorted_lines(&sandbox.text("export state --format csv")),
        [
            r#""'a\u003b=1+1\u003b","[""a\u003b=1+1\u003b""]""#,
            r#""'b\u003b\""\""@c","[""b\u003b\""\""@c""]""#,
            r#""d;e","[""d;e""]""#,
            r#""key","value""#,
        ]
    );
}

#[test]
fn a_key_may_begin_with_a_hyphen() {
    let keys = Sandbox::with_job(vec![vec![(-7, "-Nx3".to_owned())]], |keys| {
        keys.clone().key_by(|it: &(i32, String)| it.clone()).sum("pairs", |_| 1).for_each(drop);
        keys.key_by(|it| it.1.clone()).sum("names", |_| 1).for_each(drop);
    });
    for (key, state) in [("-7,-Nx3", "pairs"), ("-Nx3", "names")] {
        assert_eq!(keys.json(&format!("dump state --key {key} --json"))[0]["state"], state);
    }
}
