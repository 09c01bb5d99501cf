//! `swiftrill verify`.

use super::args::Listing;
use super::rows::{Lines, Object};
use super::{Console, Outcome, ranges};
use indicatif::HumanBytes;
use std::io::Write;
use swiftrill::offline::{Damage, Verdict};

pub fn run(console: &Console, args: &Listing) -> Outcome {
    let verdict = console.open(&args.dir)?.verify()?;
    let whole = match &verdict.whole[..] {
        [] if verdict.damage.is_empty() => {
            "nothing is damaged, but the job has since pruned the checkpoints that were there"
                .into()
        }
        [] => "no checkpoint is whole".into(),
        [id] => format!("checkpoint {id} is whole"),
        ids => format!("checkpoints {} are whole", ranges(ids)),
    };
    let mut out = console.stdout();
    let printed = if args.json || !out.is_terminal {
        let mut lines = Lines::new(out);
        lines.line(|line| write(line, &verdict)).and_then(|()| lines.finish().map(drop))
    } else if verdict.damage.is_empty() {
        writeln!(out, "{whole}; {} checked", HumanBytes(verdict.bytes)).map_err(Into::into)
    } else {
        Ok(())
    };
    for Damage { file, offset, cause, checkpoints, .. } in &verdict.damage {
        let harm = match &checkpoints[..] {
            [] => "a job can start from here only with `Start::dir`".into(),
            ids => format!("needed by {}", ranges(ids)),
        };
        console.note(format!("{} is damaged at byte {offset} ({cause}); {harm}", file.display()));
    }
    // Damage is the outcome even if nobody reads the output.
    match verdict.damage.is_empty() {
        true => printed,
        false => Err(format!("{} is damaged; {whole}", args.dir.display()).into()),
    }
}

fn write(line: &mut Object<'_>, verdict: &Verdict) {
    line.plain("ok", verdict.damage.is_empty());
    line.plain("whole", &verdict.whole[..]);
    line.number("bytes", verdict.bytes);
    line.objects("damage", &verdict.damage, |object, damage| {
        object.text("file", &damage.file.to_string_lossy());
        object.number("offset", damage.offset);
        object.text("cause", &damage.cause);
        object.plain("checkpoints", &damage.checkpoints[..]);
    });
}
