use crate::{names_in, read};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fmt::Debug;
use swiftrill::files::Csv;
use swiftrill::{Config, Job};
use tempfile::tempdir;

/// Returns the file.
fn check_round_trip<T>(records: Vec<T>) -> String
where
    T: Serialize + DeserializeOwned + Clone + Debug + PartialEq + Send + 'static,
{
    let dir = tempdir().unwrap();
    let job = Job::new(Config::new().workers(1));
    job.iter("records", records.clone()).sink("out", Csv::to_dir(dir.path()));
    job.run().unwrap();
    let back: Vec<T> = read(Csv::from_files([dir.path()])).unwrap();
    assert_eq!(back.len(), records.len());
    back.iter().zip(&records).for_each(|(back, record)| assert_eq!(back, record));
    std::fs::read_to_string(dir.path().join(&names_in(dir.path())[0])).unwrap()
}

#[test]
fn any_text_comes_back_exactly_and_no_cell_starts_a_formula() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Pair {
        #[serde(rename = "=left")]
        left: String,
        right: String,
    }
    let pieces = ["'", "=", "+", "-", "@", "＝", "\t", "\r", "\n", " ", "\"", ",", ";", "1", "é"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || (0..random.usize(..5)).map(|_| pieces[random.usize(..15)]).collect();
    let file =
        check_round_trip((0..20_000).map(|_| Pair { left: text(), right: text() }).collect());

    let mut plain = csv::ReaderBuilder::new().has_headers(false).from_reader(file.as_bytes());
    for cell in
        plain.records().flat_map(|row| Vec::from_iter(row.unwrap().iter().map(String::from)))
    {
        let is_formula = cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']);
        assert!(!is_formula || cell.parse::<f64>().is_ok(), "{cell:?}");
    }
}

#[test]
fn numbers_are_written_bare_and_a_record_of_nothing_is_no_blank_row() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Reading {
        value: Option<f64>,
    }
    let values = [Some(-1.5), None, Some(-1e-20), Some(f64::NEG_INFINITY)];
    let file = check_round_trip(values.map(|value| Reading { value }).to_vec());
    assert_eq!(file, "value\n-1.5\n\"\"\n-1e-20\n\"'-inf\"\n");
}
