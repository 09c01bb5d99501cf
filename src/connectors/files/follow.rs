//! Starts to follow paths, and finds again the files that a checkpoint was reading.
//!
//! Since then a file may have been renamed, copied or packed. Whichever is taken for it must begin
//! with the very text that had been read.

use super::census::Census;
use super::disk::Beginning;
use super::error::{cannot, changed};
use super::opener::{Opened, Opener};
use super::paths::{Siblings, as_pattern, head_of, unpacked};
use super::reader::{FileMark, FileReader, Member, TimeOf};
use super::text::SCAN_BYTES;
use super::watcher::{Arrivals, Listing, Watcher, Watching};
use crate::{BoxError, Host};
use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::Waker;

/// Makes members of the files that turn up.
pub(super) struct Following<T> {
    watching: Watching,
    opener: Arc<Opener<T>>,
    next_index: usize,
    waker: Waker,
}

impl<T: Send + 'static> Following<T> {
    pub fn open(
        paths: &[PathBuf],
        marks: Option<Vec<FileMark>>,
        time: Option<TimeOf<T>>,
        opener: &Arc<Opener<T>>,
        host: &Host,
    ) -> Result<FileReader<T>, BoxError> {
        let is_fresh = marks.is_none();
        // Later, it may be between a rotation and its first line.
        for path in paths.iter().filter(|path| is_fresh && as_pattern(path).is_none()) {
            path.metadata().map_err(cannot("follow", path))?;
        }
        opener.census.iter().filter(|_| !is_fresh).for_each(|census| census.note_resumption());
        let mut watcher = Watcher::new(paths.to_vec(), opener.progress.clone());
        let (marks, mut members, mut moved) = (marks.unwrap_or_default(), Vec::new(), Vec::new());
        let listed = watcher.begin(marks.iter().map(|mark| mark.file.as_str()))?;
        let (mut dirs, mut cut) = (HashMap::new(), Vec::new());
        for mark in &marks {
            let was = Path::new(&mark.file);
            let siblings = dirs.entry(was.parent()).or_insert_with(|| Siblings::of(was));
            // What came between a log's last file and an earlier one has been read, or has a mark.
            moved.retain(|(earlier, _)| *earlier != was);
            if let Some(copies) = copies_cut_from(mark, siblings) {
                cut.extend(copies);
            } else if let Some(opened) = find_again(mark, &listed, siblings, &mut watcher, opener)?
            {
                let is = Some(&opened.cutter.text.path).filter(|is| *is != was);
                moved.extend(is.and_then(|is| Some((was, (is.clone(), is.metadata().ok()?)))));
                members.push(opener.member(mark.file.clone(), opened, Some(mark), host.waker()));
            }
        }
        let mut arrivals = Vec::new();
        for (was, rotated) in moved {
            let copies = dirs[&was.parent()].copies_of(was);
            arrivals.extend(watcher.adopt_generations_after(&rotated, copies));
        }
        arrivals.extend(watcher.adopt_all(cut));
        arrivals.extend(watcher.look(is_fresh)?.into_iter().flatten());
        watcher.hold_newest_open();
        if is_fresh {
            let files = arrivals.iter().map(|(path, file)| opener.file(path, file, 0).cutter);
            Census::of_files(&opener.request.fields, files)?;
        }
        let mut following = Following {
            watching: watcher.start(host)?,
            opener: Arc::clone(opener),
            next_index: marks.iter().map(|mark| mark.index + 1).max().unwrap_or(0),
            waker: host.waker(),
        };
        following.add(arrivals, &mut members);
        Ok(FileReader::new(members, time, Some(following)))
    }

    /// Adds any new files, and says whether any file has changed.
    pub fn take_news(&mut self, members: &mut Vec<Member<T>>) -> Result<bool, BoxError> {
        let mut has_news = false;
        while let Ok(arrivals) = self.watching.news.try_recv() {
            self.add(arrivals?, members);
            has_news = true;
        }
        Ok(has_news)
    }

    fn add(&mut self, arrivals: Arrivals, members: &mut Vec<Member<T>>) {
        for (path, file) in arrivals {
            let opened = self.opener.file(&path, &file, self.next_index);
            self.next_index += 1;
            let name = path.display().to_string();
            members.push(self.opener.member(name, opened, None, self.waker.clone()));
        }
    }
}

/// A log that was empty at the checkpoint looks the same after it has been filled, and copied or
/// packed. Only those copies tell, and it is then a new file that comes after them.
fn copies_cut_from(mark: &FileMark, siblings: &Siblings) -> Option<Vec<(PathBuf, Metadata)>> {
    let (was, since, Beginning::Empty) = (Path::new(&mark.file), mark.seen_at?, mark.beginning?)
    else {
        return None;
    };
    if siblings.find(mark.identity?).is_some_and(|(path, _)| path != was) {
        return None;
    }
    let until = was.metadata().and_then(|log| log.modified()).ok()?;
    let is_since = |copy: &Metadata| copy.modified().is_ok_and(|it| (since..=until).contains(&it));
    let copies = siblings.copies_of(was).filter(|(_, copy)| is_since(copy));
    Some(copies.cloned().collect::<Vec<_>>()).filter(|copies| !copies.is_empty())
}

/// A log of which only a header had been read begins the same after a rotation. These copies, oldest
/// first, were made since and hold what it no longer does, so they are tried before it.
fn copies_since<'s>(mark: &FileMark, siblings: &'s Siblings) -> Vec<&'s Path> {
    let was = Path::new(&mark.file);
    let Some(since) = mark.seen_at.filter(|_| !matches!(mark.beginning, Some(Beginning::Empty)))
    else {
        return Vec::new();
    };
    // Enough to reach the first rows under any header.
    let head =
        |path| File::open(path).map_or(Vec::new(), |it| head_of(path, it, 2 * SCAN_BYTES as u64));
    let recent =
        siblings.copies_of(was).filter(|(_, it)| it.modified().is_ok_and(|it| it >= since));
    let mut copies: Vec<_> = recent.map(|(path, _)| path.as_path()).collect();
    copies.retain(|copy| !head(was).starts_with(&head(copy)));
    copies.reverse();
    copies
}

/// Gives nothing for a file that had been read and was then cleared away.
fn find_again<T: Send + 'static>(
    mark: &FileMark,
    listed: &Listing,
    siblings: &Siblings,
    watcher: &mut Watcher,
    opener: &Opener<T>,
) -> Result<Option<Opened>, BoxError> {
    let was = Path::new(&mark.file);
    let same = mark.identity.and_then(|it| listed.get(&it).or_else(|| siblings.find(it)));
    let same = same.map(|(path, _)| path.as_path());
    let copies = siblings.copies_of(was).map(|(path, _)| path.as_path());
    let mut problem = (!mark.has_caught_up).then_some("it is gone, with rows that were unread");
    let renamed = same.filter(|path| *path != was);
    for path in renamed.into_iter().chain(copies_since(mark, siblings)).chain([was]).chain(copies) {
        let Some(metadata) = path.metadata().ok().filter(|it| !watcher.knows(it)) else { continue };
        let file = watcher.file_at(path, &metadata);
        let mut opened = opener.file(path, &file, mark.index);
        let resumed = match mark.beginning {
            Some(Beginning::Bytes(len, sum)) if checksum_of_first(len, path) != Some(sum) => {
                Ok(Err("it begins differently now"))
            }
            _ => opened.cutter.try_resume(mark.position),
        };
        match resumed {
            Ok(Ok(())) => {
                watcher.adopt(path.to_owned(), &file);
                return Ok(Some(opened));
            }
            // These had the file's identity or its name. Any other is only a guess.
            Ok(Err(how)) if Some(path) == same || path == was => problem = Some(how),
            Err(error) if Some(path) == same || path == was => return Err(error),
            _ => {}
        }
    }
    problem.map_or(Ok(None), |how| Err(changed(was, how)))
}

fn checksum_of_first(len: usize, path: &Path) -> Option<u32> {
    let mut first = vec![0; len];
    unpacked(path, File::open(path).ok()?).read_exact(&mut first).ok()?;
    Some(crc32fast::hash(&first))
}
