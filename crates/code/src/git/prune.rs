//! Takes out of the mirrors whatever nothing names any more.
//!
//! An open mirror holds a shared lock, and only one that nobody has open is pruned. So no commit can be lost
//! between the moment it is written and the event that names it.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::path::Path;

use pawl_evidence::Oid;

use super::command::lines;
use super::disk::{self, Lock};
use super::import::IMPORTS;
use super::seal::ACCEPTED;
use super::{Mirror, Workspace};
use crate::Error;
use crate::error::At;

impl Workspace {
    /// Keeps, of each mirror under `state` that is not in use, only the objects `named` and all that they reach.
    ///
    /// `named` is asked once those mirrors are locked. It may give ids that are in none of them.
    /// Returns the bytes that this freed.
    pub fn prune<E: From<Error>>(
        state: &Path,
        named: impl FnOnce() -> Result<HashSet<Oid>, E>,
    ) -> Result<u64, E> {
        let (folder, mut idle) = (state.join("mirrors"), Vec::new());
        for name in disk::names(&folder).iter().filter(|name| name.ends_with(".git")) {
            let git_dir = folder.join(name).canonicalize().at(&folder)?;
            idle.extend(Lock::try_take(&Mirror::use_lock(&git_dir))?.map(|lock| Mirror::at(git_dir, lock)));
        }
        if idle.is_empty() {
            return Ok(0);
        }
        let (named, mut freed) = (named()?, 0);
        for mirror in idle {
            let before = size(&mirror.git_dir);
            mirror.keep_only(&named)?;
            freed += before.saturating_sub(size(&mirror.git_dir));
        }
        Ok(freed)
    }
}

impl Mirror {
    /// Refs go before objects, and old objects after the new pack is on disk, so a crash loses nothing.
    fn keep_only(&self, named: &HashSet<Oid>) -> Result<(), Error> {
        let mut kept = self.present(named.iter().map(Oid::as_str))?;
        if kept.is_empty() {
            let doomed = self.git_dir.with_extension("new");
            disk::remove(&doomed)?;
            fs::rename(&self.git_dir, &doomed).at(&doomed)?;
            return disk::remove(&doomed);
        }
        // An import marks where the user's history ends, so it stays for as long as its commit does.
        let reached = self.git().args(["rev-list", "--stdin"]).input(lines(&kept)).line()?;
        let imports = disk::names(&self.git_dir.join(IMPORTS));
        let reached =
            reached.lines().filter(|commit| imports.binary_search_by(|it| (**it).cmp(commit)).is_ok());
        let mut open: Vec<String> = reached.map(String::from).collect();
        let mut seen = BTreeSet::new();
        while let Some(commit) = open.pop() {
            if seen.insert(commit.clone()) {
                let listing = self.listing(&Oid(commit))?;
                open.extend(self.present(listing.submodules().map(|(_, commit)| commit.as_str()))?);
            }
        }
        kept.extend(seen);

        let refs = self.git().args(["for-each-ref", "--format=%(objectname) %(refname)"]).line()?;
        let refs = refs.lines().filter_map(|row| row.split_once(' '));
        let deletions = refs.filter(|(id, _)| !kept.contains(*id)).map(|(_, name)| format!("delete {name}"));
        self.git().args(["update-ref", "--stdin"]).input(lines(deletions)).run()?;
        for mark in
            disk::names(&self.git_dir.join(ACCEPTED)).iter().map(|it| self.git_dir.join(ACCEPTED).join(it))
        {
            if !fs::read_to_string(&mark).is_ok_and(|commit| kept.contains(&commit)) {
                disk::remove(&mark)?;
            }
        }
        self.repack(&kept)?;
        self.prune_large_files()
    }

    /// Leaves one pack, which holds what `roots` reach.
    fn repack(&self, roots: &BTreeSet<String>) -> Result<(), Error> {
        let (objects, packs) = (self.git_dir.join("objects"), self.git_dir.join("objects/pack"));
        let packing = ["pack-objects", "--quiet", "--revs", "--delta-base-offset", "objects/pack/pack"];
        let name = self.git().set("core.fsync=all").args(packing).input(lines(roots)).line()?;
        File::open(&packs).and_then(|folder| folder.sync_all()).at(&packs)?;
        // In order of name, an index goes before its pack.
        let old =
            disk::names(&packs).into_iter().filter(|file| !file.contains(&name)).map(|it| packs.join(it));
        let loose = disk::names(&objects).into_iter().filter(|it| it != "pack").map(|it| objects.join(it));
        old.chain(loose).try_for_each(|path| disk::remove(&path))?;

        let shallow = self.git_dir.join("shallow");
        let cut = self.present(fs::read_to_string(&shallow).unwrap_or_default().lines())?;
        if cut.is_empty() { disk::remove(&shallow) } else { disk::replace(&shallow, lines(cut)) }
    }

    /// The objects that are here, of those with these ids.
    fn present<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Result<BTreeSet<String>, Error> {
        let asked = lines(ids);
        if asked.is_empty() {
            return Ok(BTreeSet::new());
        }
        let found = self.git().args(["cat-file", "--batch-check=%(objectname)"]).input(asked).line()?;
        Ok(found.lines().filter(|line| !line.contains(' ')).map(String::from).collect())
    }
}

/// The bytes in all files at or below `path`.
fn size(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => disk::names(path).iter().map(|name| size(&path.join(name))).sum(),
        Ok(found) => found.len(),
        Err(_) => 0,
    }
}
