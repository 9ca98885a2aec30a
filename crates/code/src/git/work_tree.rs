//! A folder of files and an index beside it, moved between commits of the mirror.
//!
//! Git is never let into a nested repository, whose configuration could run anything. So a submodule
//! is a work tree of its own, with no `.git`.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;
use std::{fs, io, thread};

use pawl_evidence::{Digest, Oid, Rev};

use super::command::{Git, records, text};
use super::mirror::raw_diff;
use super::objects::{Entry, Listing};
use super::snapshot::left_out;
use super::{Mirror, disk};
use crate::error::At;
use crate::{Error, Mode};

/// LFS as it works offline. The address overrides any `.lfsconfig`, and a missing file stays a pointer.
const LFS: &[&str] = &[
    "filter.lfs.process=git-lfs filter-process",
    "lfs.url=file:///dev/null",
    "lfs.skipdownloaderrors=true",
    "lfs.transfer.maxretries=1",
];

const SHA256_DIGITS: usize = 64;

pub(super) struct WorkTree<'a> {
    pub(super) mirror: &'a Mirror,
    pub(super) folder: PathBuf,
    /// Out of reach of whatever can write `folder`.
    pub(super) index: PathBuf,
}

impl WorkTree<'_> {
    /// Makes the folder hold `tree` and nothing else. Each file that differs gets the current time.
    pub(super) fn reset(&self, tree: &Oid) -> Result<(), Error> {
        let attempt = || {
            // The folder is ours alone, so a lock is from a call that was killed.
            disk::remove(&self.index.with_extension("lock"))?;
            fs::create_dir_all(&self.folder).at(&self.folder)?;
            self.move_to(tree)
        };
        let (removed, listing) = both(attempt, || self.mirror.listing(tree));
        let listing = listing?;
        // A stray `.gitattributes` has had a say in how the files were written.
        let is_sound = removed.is_ok_and(|removed| !removed.contains(".gitattributes"));
        if !is_sound || self.remove_unseen(&listing).is_err() {
            [&self.index, &self.folder].into_iter().try_for_each(|path| disk::remove(path))?;
            attempt()?;
        }
        for (path, commit) in listing.submodules() {
            disk::real_folder(&self.folder, path)?;
            let inner = self.submodule(path);
            match self.mirror.find(&format!("{commit}^{{tree}}"))? {
                Some(tree) => inner.reset(&tree)?,
                None => disk::empty(&inner.folder).and_then(|()| disk::remove(&inner.index))?,
            }
        }
        Ok(())
    }

    /// Writes `tree` over the folder, and lists what else had to go from it.
    fn move_to(&self, tree: &Oid) -> Result<String, Error> {
        let clean = || self.git().args(["clean", "-ffdx"]).line();
        let read_tree =
            |how| self.git().set("checkout.workers=0").args(["read-tree", how, "-u", tree.as_str()]).run();
        let mut removed = String::new();
        if self.index.exists() {
            // Each looks at every file, and so would `--reset`, on one core. Most often no file was touched.
            let untouched = || self.git().args(["diff-files", "--quiet", "--ignore-submodules=all"]).answer();
            let (cleaned, untouched) = both(clean, untouched);
            removed = cleaned?;
            if untouched?.is_some() {
                let changes = self.git().args(["diff-index", "--cached", "-z", tree.as_str()]).bytes()?;
                let is_submodule = |entry: &Entry| entry.mode == Mode::Submodule;
                if !raw_diff(&changes).any(|(_, entries)| entries.iter().flatten().any(is_submodule)) {
                    return if changes.is_empty() { Ok(()) } else { read_tree("-m") }.map(|()| removed);
                }
            }
        }
        read_tree("--reset")?;
        Ok(removed + &clean()?)
    }

    /// Removes what git does not see: a `.git`, a FIFO or a socket. Fails at a folder that git could not list.
    fn remove_unseen(&self, listing: &Listing) -> Result<(), Error> {
        for folder in listing.folders() {
            let path = self.folder.join(folder);
            if fs::symlink_metadata(&path).at(&path)?.mode() & 0o700 != 0o700 {
                return Err(io::ErrorKind::PermissionDenied.into()).at(&path);
            }
            for entry in fs::read_dir(&path).at(&path)? {
                let entry = entry.at(&path)?;
                let is_special = entry.file_type().is_ok_and(|kind| kind.is_fifo() || kind.is_socket());
                if is_special || entry.file_name() == ".git" {
                    disk::remove(&entry.path())?;
                }
            }
        }
        Ok(())
    }

    /// Gives the folder a `.git` for tools, agents and people to use. pawl never reads it as a repository.
    pub(super) fn show_history(&self, rev: &Rev, excluded: &[String]) -> Result<(), Error> {
        let (git_dir, mirror) = (self.folder.join(".git"), &self.mirror.git_dir);
        disk::empty(&git_dir)?;
        disk::real_folder(&git_dir, "refs/heads")?;
        let format = if rev.commit.as_str().len() == SHA256_DIGITS { "sha256" } else { "sha1" };
        let config = format!(
            "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n\
             [user]\nname = pawl\nemail = pawl@localhost\n[gc]\nauto = 0\n"
        );
        disk::create(&git_dir.join("config"), config)?;
        disk::create(&git_dir.join("info/exclude"), Vec::from_iter(left_out(excluded)).join("\n"))?;
        let objects = self.mirror.objects();
        disk::create(&git_dir.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        if let Ok(shallow) = fs::read(mirror.join("shallow")) {
            disk::create(&git_dir.join("shallow"), shallow)?;
        }
        disk::copy(&self.index, &git_dir, "index".as_ref())?;
        disk::create(&git_dir.join("HEAD"), format!("{}\n", rev.commit))
    }

    /// Whatever is in the folder and not in the index, ignored or not. A new folder is one entry.
    pub(super) fn untracked(&self) -> Result<Vec<String>, Error> {
        let output =
            self.git().args(["ls-files", "-z", "--others", "--directory", "--no-empty-directory"]).bytes()?;
        Ok(records(&output).map(text).collect())
    }

    /// Makes the index hold `tree`, and leaves the folder as it is. Files that it already knows are not read.
    pub(super) fn assume(&self, tree: &Oid) -> Result<(), Error> {
        self.git().args(["read-tree", "--reset", tree.as_str()]).run()?;
        for (path, commit) in self.mirror.listing(tree)?.submodules() {
            if let Some(tree) = self.mirror.find(&format!("{commit}^{{tree}}"))?
                && disk::is_real_folder(&self.folder, path)
            {
                self.submodule(path).assume(&tree)?;
            }
        }
        self.git().args(["update-index", "-q", "--ignore-submodules", "--refresh"]).run()
    }

    pub(super) fn submodule(&self, path: &str) -> Self {
        let mut name = self.index.file_name().unwrap_or_default().to_owned();
        name.push(format!("-{}", &Digest::of(path).as_str()[..16]));
        Self { mirror: self.mirror, folder: self.folder.join(path), index: self.index.with_file_name(name) }
    }

    pub(super) fn git(&self) -> Git {
        let git = LFS.iter().fold(self.mirror.git(), Git::set).folder(&self.folder);
        git.env("GIT_WORK_TREE", &self.folder).env("GIT_INDEX_FILE", &self.index)
    }
}

/// Runs two jobs side by side.
pub(super) fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
