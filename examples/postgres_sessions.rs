//! Keeps a PostgreSQL table of each visitor's sessions, through late clicks and crashes.
//!
//! ```sh
//! DATABASE_URL='host=localhost user=me' cargo run --example postgres_sessions
//! ```
//!
//! A late click can join two sessions that are already in the table. Its result names the windows
//! that it replaces, and their rows go in the statement that writes the new one. After a crash the
//! same clicks lead to the same results, so writing them again ends in the same table.

use std::collections::HashMap;
use swiftrill::{
    AsyncDestination, BatchSink, BoxError, Config, Input, Job, Running, Session, Timestamp,
    Watermarks, WindowResult, count, mins, secs,
};
use tokio::runtime::Runtime;
use tokio_postgres::{Client, NoTls, error::SqlState};

const CREATE: &str = "
    CREATE TABLE IF NOT EXISTS swiftrill_sessions (
        visitor text, starts timestamptz, ends timestamptz, clicks bigint NOT NULL,
        PRIMARY KEY (visitor, starts, ends))";

/// A change with no count is a deletion.
const APPLY: &str = "
    WITH changes AS (
        SELECT visitor, to_timestamp(starts) AS starts, to_timestamp(ends) AS ends, clicks
        FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[]) AS c(visitor, starts, ends, clicks)
    ), replaced AS (
        DELETE FROM swiftrill_sessions s USING changes c
        WHERE c.clicks IS NULL AND (s.visitor, s.starts, s.ends) = (c.visitor, c.starts, c.ends)
    )
    INSERT INTO swiftrill_sessions SELECT * FROM changes WHERE clicks IS NOT NULL
    ON CONFLICT (visitor, starts, ends) DO UPDATE SET clicks = excluded.clicks";

/// A visitor, and the minute of the click.
type Click = (&'static str, i64);
type Visit = WindowResult<String, u64>;

#[derive(Clone)]
struct Postgres(tokio_postgres::Config);

impl AsyncDestination<Visit> for Postgres {
    type Connection = Client;

    async fn connect(&self) -> Result<Client, BoxError> {
        let (client, connection) = self.0.connect(NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    async fn write(&self, client: &mut Client, batch: &[Visit]) -> Result<(), BoxError> {
        // One statement may touch a row only once, so only its last change counts.
        let mut changes = HashMap::new();
        for visit in batch {
            changes.extend(visit.replaces.iter().map(|window| ((&visit.key, *window), None)));
            changes.insert((&visit.key, visit.window), Some(i64::try_from(visit.value)?));
        }
        let second = |time: Timestamp| time.as_nanos() / 1_000_000_000;
        let (visitors, starts, ends, clicks): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = changes
            .into_iter()
            .map(|((visitor, window), clicks)| {
                (visitor, second(window.start), second(window.end), clicks)
            })
            .collect();
        client.execute(APPLY, &[&visitors, &starts, &ends, &clicks]).await?;
        Ok(())
    }

    /// Classes 22, 23 and 42 are bad data, a broken constraint and a bad statement.
    fn is_transient(&self, error: &BoxError) -> bool {
        let code = error.downcast_ref().and_then(tokio_postgres::Error::code).map(SqlState::code);
        !code.is_some_and(|code| ["22", "23", "42"].iter().any(|class| code.starts_with(class)))
    }
}

struct Database {
    postgres: Postgres,
    client: Client,
    runtime: Runtime,
}

impl Database {
    fn open() -> Result<Self, BoxError> {
        let url = std::env::var("DATABASE_URL")
            .map_err(|_| "set DATABASE_URL to a PostgreSQL database")?;
        let (postgres, runtime) = (Postgres(url.parse()?), Runtime::new()?);
        let client = runtime.block_on(postgres.connect())?;
        runtime.block_on(client.batch_execute(CREATE))?;
        Ok(Database { postgres, client, runtime })
    }

    fn start_job(&self, config: Config) -> Result<(Input<Click>, Running), BoxError> {
        let handle = self.runtime.handle().clone();
        let table = BatchSink::asynchronous(
            self.postgres.clone(),
            move |task| handle.spawn(task),
            secs(10),
        );
        let job = Job::new(config);
        let (input, clicks) = job.volatile_input::<Click>("clicks");
        clicks
            .event_time(
                |click| Timestamp::from_secs(60 * click.1),
                Watermarks::out_of_order(secs(5)),
            )
            .key_by(|click| click.0.to_owned())
            .window(Session::with_gap(mins(10)))
            .allowed_lateness(mins(60))
            .aggregate("sessions", count())
            .results()
            .sink("table", table);
        Ok((input, job.start()?))
    }

    fn rows(&self) -> Result<Vec<String>, BoxError> {
        let query = "
            SELECT format('%s %s-%s: %s', visitor, to_char(starts AT TIME ZONE 'UTC', 'HH24:MI'),
                          to_char(ends AT TIME ZONE 'UTC', 'HH24:MI'), clicks)
            FROM swiftrill_sessions ORDER BY visitor, starts, ends";
        Ok(self
            .runtime
            .block_on(self.client.query(query, &[]))?
            .iter()
            .map(|row| row.get(0))
            .collect())
    }
}

const ON_TIME: [Click; 5] = [("ada", 0), ("bo", 1), ("ada", 15), ("ada", 30), ("bo", 45)];
/// Each joins two of Ada's sessions.
const LATE: [Click; 2] = [("ada", 8), ("ada", 22)];

fn main() -> Result<(), BoxError> {
    let database = Database::open()?;
    let (input, running) = database.start_job(Config::new())?;
    ON_TIME.into_iter().chain(LATE).try_for_each(|click| input.push(click).map(drop))?;
    running.drain()?;
    println!("{}", database.rows()?.join("\n"));
    Ok(())
}

#[test]
#[ignore = "needs a PostgreSQL database in DATABASE_URL"]
fn the_table_is_right_after_a_lost_connection_a_crash_and_late_merges() -> Result<(), BoxError> {
    use swiftrill::testing::SimDisk;

    let (mut database, disk) = (Database::open()?, SimDisk::new(0));
    database.postgres.0.application_name("swiftrill_sessions");
    let execute = |sql| database.runtime.block_on(database.client.batch_execute(sql));
    let config = |workers| {
        Config::new()
            .workers(workers)
            .state_dir("state")
            .disk(disk.clone())
            .checkpoint_every(mins(60))
    };
    execute("TRUNCATE swiftrill_sessions")?;

    let (input, running) = database.start_job(config(2))?;
    ON_TIME.into_iter().try_for_each(|click| input.push(click).map(drop))?;
    running.checkpoint()?;
    let apart =
        ["ada 00:00-00:10: 1", "ada 00:15-00:25: 1", "ada 00:30-00:40: 1", "bo 00:01-00:11: 1"];
    assert_eq!(database.rows()?, apart);

    execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'swiftrill_sessions'",
    )?;
    LATE.into_iter().try_for_each(|click| input.push(click).map(drop))?;
    let began = std::time::Instant::now();
    while database.rows()? != ["ada 00:00-00:40: 5", "bo 00:01-00:11: 1"] {
        assert!(began.elapsed() < secs(60), "the table stays at {:?}", database.rows()?);
    }
    // The table has the merges, and no checkpoint does.
    disk.fail_after(0);
    running.stop().unwrap_err();
    disk.power_cut();

    let (input, running) = database.start_job(config(3))?;
    for click in LATE.into_iter().chain([("bo", 5)]) {
        input.push(click)?;
        running.checkpoint()?;
    }
    running.drain()?;
    assert_eq!(database.rows()?, ["ada 00:00-00:40: 5", "bo 00:01-00:15: 2", "bo 00:45-00:55: 1"]);
    Ok(())
}
