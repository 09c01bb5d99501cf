//! Read-only memory maps of real files.
//!
//! On Linux 5.14 and later, bytes are faulted in before they are handed out,
//! so that a failing disk gives an error where a bare read would raise SIGBUS.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use memmap2::{Mmap, MmapOptions};

use super::{Mapping, slice};

pub(super) struct FileMap(Mmap);

impl FileMap {
    pub(super) fn open(path: &Path, limit: u64) -> io::Result<Self> {
        Self::of(&File::open(path)?, limit)
    }

    pub(super) fn of(file: &File, limit: u64) -> io::Result<Self> {
        let len = usize::try_from(file.metadata()?.len().min(limit)).map_err(io::Error::other)?;
        // SAFETY: The mapped bytes exist, and `Disk` has no call that overwrites
        // or truncates a file. The store maps only what has been written, and its
        // lock keeps other stores out. A foreign process that edits the state
        // directory breaks the contract documented on `Store::open`.
        unsafe { MmapOptions::new().len(len).map(file) }.map(Self)
    }

    #[cfg(target_os = "linux")]
    fn populate(&self, offset: usize, len: usize) -> io::Result<()> {
        loop {
            let Err(error) = self.0.advise_range(memmap2::Advice::PopulateRead, offset, len) else {
                return Ok(());
            };
            match error.raw_os_error() {
                Some(libc::EINTR) => {}
                // An old kernel or a sandbox lacks the advice: read without it.
                Some(libc::EINVAL | libc::ENOSYS | libc::EPERM) => return Ok(()),
                // This stands for the SIGBUS, and "bad address" would mislead.
                Some(libc::EFAULT) => {
                    return Err(io::Error::other("the disk failed, or the file was cut short"));
                }
                _ => return Err(error),
            }
        }
    }
}

impl Mapping for FileMap {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<&[u8]> {
        let bytes = slice(&self.0, range.clone())?;
        #[cfg(target_os = "linux")]
        if !bytes.is_empty() {
            self.populate(range.start as usize, bytes.len())?;
        }
        Ok(bytes)
    }

    fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[cfg(unix)]
    fn will_need(&self, range: Range<u64>) {
        let (offset, len) = (range.start as usize, (range.end - range.start) as usize);
        // It is only a hint.
        let _ = self.0.advise_range(memmap2::Advice::WillNeed, offset, len);
    }

    #[cfg(target_os = "linux")]
    fn release(&self, range: Range<u64>) {
        // A fault also maps what lies around it, up to a huge page.
        let offset = range.start.saturating_sub(2 << 20) as usize;
        let len = (range.end.min(self.size()) as usize).saturating_sub(offset);
        // SAFETY: The range lies within the map, which is shared and read-only. So the
        // next touch maps the same bytes of the file again, and no live slice changes.
        let _ = unsafe {
            self.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, len)
        };
    }
}
