//! A job's chains, exchanges and cores, as text and as a Mermaid flowchart.

use super::text::tame;
use super::{Operator, OperatorKind, Snapshot};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

/// How a job is laid out. It prints as text, with control characters in names escaped.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new().workers(2).unpinned());
/// let (_words, stream) = job.input::<String>("words");
/// stream.key_by(|word| word.clone()).sum("counts", |_| 1u32).for_each(drop);
///
/// let plan = job.start()?.metrics().snapshot().plan();
/// assert!(plan.to_string().starts_with("chain 0: workers 0-1, unpinned\n"));
/// assert!(plan.mermaid().starts_with("flowchart LR\n"));
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan(Snapshot);

impl Snapshot {
    /// The job's plan. It is complete once the job has restored its state.
    pub fn plan(&self) -> Plan {
        Plan(self.clone())
    }
}

impl Plan {
    /// A flowchart with a box for each chain, and thick arrows for the exchanges.
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];
        for (chain, operators) in self.chains() {
            lines.push(format!("  subgraph chain{chain}[\"{}\"]", self.title(chain, &operators)));
            lines.extend(operators.iter().map(|it| {
                let (open, close) = match it.kind {
                    OperatorKind::Source | OperatorKind::Sink => ("([", "])"),
                    OperatorKind::Exchange => ("{{", "}}"),
                    OperatorKind::Stateful => ("[(", ")]"),
                    OperatorKind::EventTime | OperatorKind::Transform => ("[", "]"),
                };
                format!("    n{}{open}\"{}\"{close}", it.id, for_mermaid(&printable(&it.name)))
            }));
            lines.push("  end".into());
        }
        for operator in &self.0.operators {
            lines.extend(operator.inputs.iter().map(|input| {
                let is_exchange = self.0.operators[*input].kind == OperatorKind::Exchange;
                format!("  n{input} {} n{}", if is_exchange { "==>" } else { "-->" }, operator.id)
            }));
        }
        lines.join("\n") + "\n"
    }

    fn chains(&self) -> BTreeMap<usize, Vec<&Operator>> {
        let mut chains: BTreeMap<usize, Vec<&Operator>> = BTreeMap::new();
        self.0.operators.iter().for_each(|it| chains.entry(it.chain).or_default().push(it));
        chains
    }

    fn title(&self, chain: usize, operators: &[&Operator]) -> String {
        // An exchange also has instances where it arrives. Nothing has any until it is restored.
        let is_telling =
            |it: &&&Operator| it.kind != OperatorKind::Exchange && !it.instances.is_empty();
        let Some(own) = operators.iter().find(is_telling) else {
            return format!("chain {chain}");
        };
        let workers: Vec<usize> = own.instances.iter().map(|it| it.worker).collect();
        let cores: Option<Vec<usize>> = workers.iter().map(|it| self.0.workers[*it].core).collect();
        let cores = cores.map_or("unpinned".into(), |cores| format!("on {}", list("core", &cores)));
        format!("chain {chain}: {}, {cores}", list("worker", &workers))
    }

    fn role(&self, operator: &Operator) -> String {
        match operator.kind {
            OperatorKind::Source => " (source)".into(),
            OperatorKind::Sink => " (sink)".into(),
            OperatorKind::Stateful => " (state)".into(),
            OperatorKind::EventTime | OperatorKind::Transform => String::new(),
            OperatorKind::Exchange => {
                let fed = self.0.operators.iter().filter(|it| it.inputs.contains(&operator.id));
                match Vec::from_iter(BTreeSet::from_iter(fed.map(|it| it.chain))).as_slice() {
                    [] => " (exchange)".into(),
                    chains => format!(" (exchange to {})", list("chain", chains)),
                }
            }
        }
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (chain, operators) in self.chains() {
            writeln!(f, "{}", self.title(chain, &operators))?;
            for it in operators {
                write!(f, "  #{} {}{}", it.id, printable(&it.name), self.role(it))?;
                for (place, input) in it.inputs.iter().enumerate() {
                    write!(f, "{} #{input}", if place == 0 { " <-" } else { "," })?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

/// Such as `workers 0-3, 6`.
fn list(noun: &str, numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!(
        "{noun}{} {}",
        if numbers.len() == 1 { "" } else { "s" },
        Vec::from_iter(runs).join(", ")
    )
}

fn printable(name: &str) -> String {
    tame(name, usize::MAX)
}

/// A label is read as Mermaid, as Markdown and as HTML. An entity code is plain text to all three.
fn for_mermaid(name: &str) -> String {
    let characters: Vec<char> = name.chars().collect();
    let is_letter = |place: usize| characters.get(place).is_some_and(|it| it.is_alphanumeric());
    let escape = |(place, character): (usize, &char)| {
        // Inside a word, these begin no emphasis and no list.
        let joins =
            "_-".contains(*character) && is_letter(place.wrapping_sub(1)) && is_letter(place + 1);
        match is_letter(place) || joins {
            true => character.to_string(),
            false => format!("#{};", u32::from(*character)),
        }
    };
    characters.iter().enumerate().map(escape).collect()
}
