//! Checks the journal. A start from a checkpoint reads it from that checkpoint's position to its end.

use super::Damage;
use crate::error::Result;
use crate::store::Archive;

impl Archive {
    /// `covered` has each checkpoint's id and position. Only a job's own directory `is_needed` to
    /// have a journal. Returns how many bytes it checked.
    pub(super) fn check_journal(
        &self,
        covered: &[(u64, u64)],
        is_needed: bool,
        found: &mut Vec<Damage>,
    ) -> Result<u64> {
        let mut spoil = |damage: Damage, up_to: u64| {
            // Checkpoints that begin within one file stumble over the same damage.
            found.pop_if(|it| (&it.file, it.offset) == (&damage.file, damage.offset));
            let spoiled = covered.iter().filter(|(_, position)| *position <= up_to);
            found.push(Damage { checkpoints: spoiled.map(|(id, _)| *id).collect(), ..damage });
        };
        let end = match self.retained_journal() {
            Ok(journal) => journal.end(),
            Err(error) => return Damage::of(error, 0).map(|it| spoil(it, u64::MAX)).map(|()| 0),
        };
        let positions = || covered.iter().map(|(_, position)| *position);
        if let Some(last) = positions().max().filter(|last| *last > end) {
            if is_needed || end > 0 {
                let file = self.0.journal().path().to_owned();
                let cause = format!("it ends at event {end}, and a checkpoint covers {last}");
                spoil(Damage { file, offset: 0, cause, checkpoints: Vec::new() }, u64::MAX);
            }
            return Ok(0);
        }
        let (mut next, mut bytes) = (positions().min(), 0);
        while let Some(mut reached) = next {
            bytes = 0;
            let checked = self.journal(reached).and_then(|mut journal| {
                while let Some(block) = journal.skip_block()? {
                    (bytes, reached) = (bytes + block, journal.position());
                }
                Ok(())
            });
            let Err(error) = checked else { break };
            spoil(Damage::of(error, 0)?, reached);
            next = positions().filter(|position| *position > reached).min();
        }
        Ok(bytes)
    }
}
