//! Keeps what one tree's code wrote to a check's caches from the checks and commands of every other tree.
//!
//! Only an accepted tree, one that a run started from, leaves anything for others. A copy of what it left
//! is the slot's **seal**. Once any other tree has run, the caches are put back to that copy, file by file.

use std::collections::HashSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use pawl_evidence::{Digest, Oid, Rev};
use serde::{Deserialize, Serialize};

use super::disk::Lock;
use super::pool::{Purpose, Slot};
use super::{Mirror, disk};
use crate::Error;
use crate::error::At;

/// Has a file for each accepted tree, which names a commit of it.
pub(super) const ACCEPTED: &str = "accepted";
/// Names the [`Tenant`] that last ran in a slot.
const TENANT: &str = "tenant";

/// Whose doings a slot's caches hold.
#[derive(PartialEq, Serialize, Deserialize)]
struct Tenant {
    tree: Oid,
    /// A workflow's command can be given a model's words, so not even an accepted tree vouches for it.
    is_command: bool,
}

impl Tenant {
    fn is_trusted(&self, mirror: &Mirror) -> bool {
        !self.is_command && mirror.is_accepted(&self.tree)
    }
}

impl Mirror {
    /// Records that the user has chosen to start from `rev`, so that its code may stock the caches of checks.
    pub fn accept(&self, rev: &Rev) -> Result<(), Error> {
        disk::replace(&self.git_dir.join(ACCEPTED).join(rev.tree.as_str()), rev.commit.as_str())
    }

    pub(super) fn is_accepted(&self, tree: &Oid) -> bool {
        self.git_dir.join(ACCEPTED).join(tree.as_str()).is_file()
    }

    /// What the latest run started from.
    pub(super) fn last_accepted(&self) -> Option<Rev> {
        let folder = self.git_dir.join(ACCEPTED);
        let trees = disk::names(&folder).into_iter().filter(|name| !name.starts_with('.'));
        let tree =
            trees.max_by_key(|tree| fs::metadata(folder.join(tree)).and_then(|it| it.modified()).ok())?;
        Some(Rev { commit: Oid(fs::read_to_string(folder.join(&tree)).ok()?), tree: Oid(tree) })
    }
}

impl Slot {
    /// Leaves nothing in a check's caches but what this use of `tree`, or a check of an accepted tree, wrote there.
    pub(super) fn admit(&self, mirror: &Mirror, tree: &Oid, purpose: Purpose) -> Result<(), Error> {
        let next = match purpose {
            Purpose::Agent | Purpose::Folder => return Ok(()),
            Purpose::Check | Purpose::Command { .. } => {
                Tenant { tree: tree.clone(), is_command: purpose != Purpose::Check }
            }
        };
        let (record, _changing) = (self.folder.join(TENANT), Lock::take(&self.tenancy())?);
        let outcome = match self.tenant() {
            Some(last) if last == next => return Ok(()),
            Some(last) if last.is_trusted(mirror) && next.is_trusted(mirror) => Ok(()),
            Some(last) if last.is_trusted(mirror) => self.seal(),
            // Caches that are half put back belong to no tree.
            Some(_) | None => disk::remove(&record).and_then(|()| self.restore()),
        };
        if outcome.is_err() {
            [self.stamps(), self.built(), self.sealed(), self.cache()]
                .iter()
                .try_for_each(|path| disk::remove(path))?;
        }
        disk::replace(&record, serde_json::json!(next).to_string())
    }

    /// Copies the cache called `name` as accepted code left it in the first check's slot, unless this has its own.
    pub(super) fn inherit(&self, mirror: &Mirror, name: &str) -> Result<(), Error> {
        let (first, to) = (self.first_check(), self.cache().join(name));
        if to.symlink_metadata().is_ok() || !first.cache().join(name).exists() {
            return Ok(());
        }
        // That slot may be in use, but no other tree enters it meanwhile.
        let _unchanged = Lock::share(&first.tenancy())?;
        let source = match first.tenant() {
            Some(last) if last.is_trusted(mirror) => first.cache(),
            _ if first.stamps().exists() => first.sealed(),
            _ => return Ok(()),
        };
        if !disk::is_real_folder(&source, name) {
            return Ok(());
        }
        let (from, known) = (&source.join(name), HashSet::new());
        let mut copying =
            Copying { from, to: &to, cache: to.clone(), known, known_at: (0, 0), stamps: String::new() };
        copying.folder(Path::new("")).or_else(|_| disk::remove(&to))
    }

    /// Whether the command called `label` has yet to run here on the accepted `tree`. From now on it has.
    pub(super) fn first_run(&self, tree: &Oid, label: &str) -> Result<bool, Error> {
        let mark = self.built().join(Digest::of(format!("{tree} {label}")).as_str());
        let is_first = !mark.exists();
        if is_first {
            disk::create(&mark, "")?;
        }
        Ok(is_first)
    }

    fn tenant(&self) -> Option<Tenant> {
        serde_json::from_slice(&fs::read(self.folder.join(TENANT)).ok()?).ok()
    }

    /// Locked while the tenant, and with it the seal, changes.
    fn tenancy(&self) -> PathBuf {
        self.folder.join("tenant.lock")
    }

    fn seal(&self) -> Result<(), Error> {
        self.equalize(&self.cache(), &self.sealed())
    }

    fn restore(&self) -> Result<(), Error> {
        if !self.stamps().exists() {
            disk::empty(&self.sealed())?;
        }
        self.equalize(&self.sealed(), &self.cache())
    }

    /// Makes `to` hold what `from` does. One is the cache, and the other its seal.
    fn equalize(&self, from: &Path, to: &Path) -> Result<(), Error> {
        let stamps = self.stamps();
        let known = fs::read_to_string(&stamps).unwrap_or_default();
        let mut copying = Copying {
            from,
            to,
            cache: self.cache(),
            known: known.split('\0').collect(),
            known_at: disk::changed_at(&stamps).unwrap_or_default(),
            stamps: String::new(),
        };
        // A seal without its stamps is not whole, and is never used.
        disk::remove(&stamps)?;
        fs::create_dir_all(from).at(from)?;
        copying.folder(Path::new(""))?;
        disk::replace(&stamps, copying.stamps)
    }

    fn sealed(&self) -> PathBuf {
        self.folder.join("seal")
    }

    fn stamps(&self) -> PathBuf {
        self.folder.join("stamps")
    }

    fn built(&self) -> PathBuf {
        self.folder.join("built")
    }
}

/// One pass that copies only what differs. Paths are relative to both sides, and no link is followed.
struct Copying<'a> {
    from: &'a Path,
    to: &'a Path,
    cache: PathBuf,
    /// The stamp of each file in the cache when the two sides were last equal, and when that was.
    known: HashSet<&'a str>,
    known_at: (i64, i64),
    stamps: String,
}

impl Copying<'_> {
    fn folder(&mut self, path: &Path) -> Result<(), Error> {
        let (from, to) = (self.from.join(path), self.to.join(path));
        match fs::symlink_metadata(&to) {
            Ok(found) if found.is_dir() && found.mode() & 0o700 == 0o700 => {}
            Ok(found) if found.is_dir() => fs::set_permissions(&to, Permissions::from_mode(0o755)).at(&to)?,
            Ok(_) | Err(_) => disk::empty(&to)?,
        }
        let entries = |folder: &Path| fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut strays: HashSet<_> = entries(&to).at(&to)?.iter().map(fs::DirEntry::file_name).collect();
        let mut folders = Vec::new();
        for entry in entries(&from).at(&from)? {
            let (kind, inner) = (entry.file_type().at(&from)?, path.join(entry.file_name()));
            if kind.is_dir() {
                strays.remove(&entry.file_name());
                folders.push(inner);
            } else if kind.is_file() || kind.is_symlink() {
                self.file(&inner, strays.remove(&entry.file_name()))?;
            }
        }
        strays.iter().try_for_each(|name| disk::remove(&to.join(name)))?;
        folders.iter().try_for_each(|inner| self.folder(inner))
    }

    fn file(&mut self, path: &Path, is_on_both_sides: bool) -> Result<(), Error> {
        let live = self.cache.join(path);
        // A change within the clock's last tick would leave the same stamp.
        let is_known = |found: &Metadata| {
            (found.ctime(), found.ctime_nsec()) < self.known_at
                && self.known.contains(stamp(path, found).as_str())
        };
        let found = match fs::symlink_metadata(&live) {
            Ok(found) if is_on_both_sides && is_known(&found) => found,
            Ok(_) | Err(_) => {
                let to = self.to.join(path);
                disk::remove(&to)?;
                copy(&self.from.join(path), &to).and_then(|()| fs::symlink_metadata(&live)).at(&to)?
            }
        };
        self.stamps.extend([&stamp(path, &found), "\0"]);
        Ok(())
    }
}

/// Differs after any change to a file, since no process can choose an inode or its `ctime`.
fn stamp(path: &Path, found: &Metadata) -> String {
    format!("{} {}.{} {}", found.ino(), found.ctime(), found.ctime_nsec(), path.display())
}

/// Copies a link, or a file with the time by which cargo judges it.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(from)?;
    if found.is_symlink() {
        return symlink(fs::read_link(from)?, to);
    }
    fs::copy(from, to)?;
    File::open(to)?.set_modified(found.modified()?)
}
