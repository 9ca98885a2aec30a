//! File operations in folders that a confined process could write. None follows a link that it left.

use std::collections::VecDeque;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{iter, thread};

use parking_lot::Mutex;
use pawl_sandbox::Scratch;

use crate::Error;
use crate::error::At;

/// How many threads remove a large folder, and into how many parts it is cut for them.
const REMOVERS: usize = 32;
const PARTS: usize = 128;

/// Removes whatever is at `path`, folders that were made read-only included.
pub(super) fn remove(path: &Path) -> Result<(), Error> {
    fn unlock(folder: &Path) -> io::Result<()> {
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(folder)?.flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .try_for_each(|e| unlock(&e.path()))
    }
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => {
            fs::remove_dir_all(path).or_else(|_| unlock(path).and_then(|()| fs::remove_dir_all(path)))
        }
        Ok(_) | Err(_) => fs::remove_file(path),
    }
    .at(path)
}

/// Removes a large folder that no process is using. Many threads do it, since each waits mostly for the disk.
pub(super) fn remove_large(path: &Path) -> Result<(), Error> {
    let mut parts = VecDeque::from([path.to_owned()]);
    while parts.len() < PARTS
        && let Some(folder) = parts.pop_front()
    {
        let entries = is_real_folder(&folder, "").then(|| fs::read_dir(&folder).ok()).flatten();
        let inner = entries.into_iter().flatten().flatten();
        parts.extend(inner.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
    let (threads, parts) = (parts.len().min(REMOVERS), Mutex::new(parts));
    let next = || parts.lock().pop_front();
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| iter::from_fn(next).for_each(|part| drop(remove(&part))));
        }
    });
    remove(path)
}

/// Makes `path` an empty folder.
pub(super) fn empty(path: &Path) -> Result<(), Error> {
    remove(path)?;
    fs::create_dir_all(path).at(path)
}

/// Whether `relative` leads down from `base` through real folders only.
pub(super) fn is_real_folder(base: &Path, relative: impl AsRef<Path>) -> bool {
    let mut steps = relative.as_ref().ancestors();
    steps.all(|step| fs::symlink_metadata(base.join(step)).is_ok_and(|found| found.is_dir()))
}

/// Makes `relative` a real folder below `base`, in place of anything else on the way.
pub(super) fn real_folder(base: &Path, relative: impl AsRef<Path>) -> Result<PathBuf, Error> {
    let mut folder = base.to_owned();
    for name in relative.as_ref() {
        folder.push(name);
        if !is_real_folder(&folder, "") {
            empty(&folder)?;
        }
    }
    Ok(folder)
}

/// Writes a file where nothing is, with the folders above it.
pub(super) fn create(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    make_parent(path)?;
    File::create_new(path).and_then(|mut file| io::Write::write_all(&mut file, contents.as_ref())).at(path)
}

/// Writes a file in place of any that is there. It appears whole or not at all.
pub(super) fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    make_parent(path)?;
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).at(path)?;
    io::Write::write_all(&mut draft, contents.as_ref()).at(path)?;
    draft.persist(path).map(drop).map_err(|failed| failed.error).at(path)
}

/// A temporary folder.
pub(super) fn scratch() -> Result<Scratch, Error> {
    Scratch::new().at(&std::env::temp_dir())
}

/// The time of a file's last change, which unlike its `mtime` cannot be set back.
pub(super) fn changed_at(path: &Path) -> io::Result<(i64, i64)> {
    fs::symlink_metadata(path).map(|found| (found.ctime(), found.ctime_nsec()))
}

/// Makes a link where nothing is, with the folders above it.
pub(super) fn link(path: &Path, target: &Path) -> Result<(), Error> {
    make_parent(path)?;
    std::os::unix::fs::symlink(target, path).at(path)
}

/// Copies a file to `relative` below `base`. It appears whole or not at all.
///
/// It keeps its time, by which git tells which entries of an index may be out of date.
pub(super) fn copy(source: &Path, base: &Path, relative: &Path) -> Result<(), Error> {
    let folder = real_folder(base, relative.parent().unwrap_or(Path::new("")))?;
    let draft = tempfile::NamedTempFile::new_in(&folder).at(&folder)?;
    let written = fs::metadata(source).and_then(|found| found.modified()).at(source)?;
    fs::copy(source, draft.path()).and_then(|_| draft.as_file().set_modified(written)).at(source)?;
    draft.into_temp_path().persist(base.join(relative)).map_err(|failed| failed.error).at(&folder)
}

/// Copies a file that only saves work, if it is there and can be.
pub(super) fn recall(source: &Path, to: &Path) {
    if let (Some(folder), Some(name)) = (to.parent(), to.file_name()) {
        let _ = copy(source, folder, name.as_ref());
    }
}

/// The names in a folder, sorted. None if it cannot be read.
pub(super) fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

fn make_parent(path: &Path) -> Result<(), Error> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).at(parent))
}

/// A lock between threads and processes alike. The system drops it when its holder dies.
#[derive(Debug)]
pub(super) struct Lock(File);

impl Lock {
    /// Waits for the lock.
    pub(super) fn take(path: &Path) -> Result<Self, Error> {
        let file = Self::open(path)?;
        file.lock().at(path)?;
        Ok(Self(file))
    }

    /// Waits until the lock can be held together with others.
    pub(super) fn share(path: &Path) -> Result<Self, Error> {
        let file = Self::open(path)?;
        file.lock_shared().at(path)?;
        Ok(Self(file))
    }

    /// The lock, unless someone holds it.
    pub(super) fn try_take(path: &Path) -> Result<Option<Self>, Error> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error).at(path),
        }
    }

    fn open(path: &Path) -> Result<File, Error> {
        make_parent(path)?;
        File::options().read(true).create(true).append(true).open(path).at(path)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while another thread's fork holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}
