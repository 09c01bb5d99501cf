//! Counts the words of a text in batch mode, so that each word is printed once, with its total.
//!
//! ```sh
//! cargo run --example word_count [FILE]
//! ```

use swiftrill::{BoxError, Config, Job};

const SAMPLE: &str = "A rill runs, a rill turns;\nswift runs the rill.";

/// The most frequent word first.
fn count_words(text: &str) -> Result<Vec<(String, u64)>, BoxError> {
    let job = Job::new(Config::new().batch());
    let counts = job
        .iter("lines", text.lines().map(str::to_lowercase).collect::<Vec<_>>())
        .rebalance()
        .flat_map(|line| {
            let words = line.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
            words.map(str::to_owned).collect::<Vec<_>>()
        })
        .key_by(String::clone)
        .sum("counts", |_| 1u64)
        .collect();
    job.run()?;
    let mut counts = counts.take();
    counts.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    Ok(counts)
}

fn main() -> Result<(), BoxError> {
    let text = std::env::args().nth(1).map_or(Ok(SAMPLE.into()), std::fs::read_to_string)?;
    count_words(&text)?.iter().for_each(|(word, count)| println!("{word} {count}"));
    Ok(())
}

#[test]
fn each_word_comes_once_with_its_total() {
    let expected = [("rill", 3), ("a", 2), ("runs", 2), ("swift", 1), ("the", 1), ("turns", 1)];
    assert_eq!(count_words(SAMPLE).unwrap(), expected.map(|(word, count)| (word.into(), count)));
}
