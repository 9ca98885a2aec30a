//! A folder of files and an index beside it, moved between commits of the mirror.
//!
//! Git is never let into a nested repository, whose configuration could run anything. So a submodule
//! is a work tree of its own, with no `.git`, and new files are listed before they are added.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;
use std::{fs, io, thread};

use pawl_evidence::{Digest, Oid, Rev};

use super::command::{Git, records, terminated, text};
use super::mirror::raw_diff;
use super::objects::{Entry, Listing};
use super::{Mirror, disk};
use crate::error::At;
use crate::{Error, Mode};

/// What tools leave behind when they run. It is no one's work, whether or not the project ignores it.
pub(super) const DROPPINGS: &[&str] = &[
    "__pycache__/",
    "*.pyc",
    "*.egg-info/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".mypy_cache/",
    ".hypothesis/",
    ".coverage",
    ".venv",
    "node_modules",
    ".eslintcache",
    "*.tsbuildinfo",
    "**/target/nextest/",
    "**/target/debug/",
    "**/target/CACHEDIR.TAG",
    "**/target/.rustc_info.json",
];

/// LFS as it works offline. The address overrides any `.lfsconfig`, and a missing file stays a pointer.
const LFS: &[&str] = &[
    "filter.lfs.process=git-lfs filter-process",
    "lfs.url=file:///dev/null",
    "lfs.skipdownloaderrors=true",
    "lfs.transfer.maxretries=1",
];

const TRACKED_BUT_IGNORED: [&str; 5] = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
const SHA256_DIGITS: usize = 64;
/// The largest file whose line endings are looked at.
const COMPARED_BYTES: u64 = 64 << 20;

pub(super) struct WorkTree<'a> {
    pub(super) mirror: &'a Mirror,
    pub(super) folder: PathBuf,
    /// Out of reach of whatever can write `folder`.
    pub(super) index: PathBuf,
}

/// How a folder differs from its index.
#[derive(Default)]
struct Edits {
    written: Vec<String>,
    deleted: Vec<Vec<u8>>,
    /// One sentence for each change that a commit cannot hold.
    unrecordable: Vec<String>,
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

    /// Commits the folder on top of `rev`, which its index must hold. `excluded` are ignore patterns.
    pub(super) fn snapshot(&self, rev: &mut Rev, excluded: &[String], message: &str) -> Result<Rev, Error> {
        let Edits { written, deleted, mut unrecordable } = self.edits(excluded)?;
        unrecordable.extend(self.edited_submodules(&rev.tree)?.into_iter().map(|path| {
            format!(
                "`{path}` is a submodule, and a change inside one cannot be part of this repository's commit"
            )
        }));
        if !deleted.is_empty() {
            self.git()
                .args(["update-index", "-z", "--force-remove", "--stdin"])
                .input(terminated(&deleted))
                .run()?;
        }
        if !written.is_empty() {
            self.git()
                .args(["update-index", "-z", "--add", "--replace", "--stdin"])
                .input(terminated(&written))
                .run()?;
        }
        if !written.is_empty() || !deleted.is_empty() {
            *rev = self.mirror.commit_tree(rev, &self.git().args(["write-tree"]).oid()?, message)?;
        }
        if unrecordable.is_empty() {
            return Ok(rev.clone());
        }
        Err(Error::Unrecordable { reason: unrecordable.join("\n"), draft: rev.clone() })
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

    /// Has the next snapshot take the ignored files that a person added with `git add --force`.
    pub(super) fn follow_forced_adds(&self) -> Result<(), Error> {
        let theirs = self.git().env("GIT_INDEX_FILE", self.folder.join(".git/index"));
        let forced = theirs.args(TRACKED_BUT_IGNORED).bytes()?;
        let is_there = |path: &&[u8]| self.folder.join(text(path)).is_file();
        let forced = terminated(records(&forced).filter(is_there));
        let add = ["add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"];
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        if forced.is_empty() { Ok(()) } else { git.args(add).input(forced).run() }
    }

    /// The files that are not in the index, but for those that are no one's work.
    fn others(&self, excluded: &[String]) -> Git {
        self.git().args(["ls-files", "-z", "--others"]).args(left_out(excluded).flat_map(|it| ["-x", it]))
    }

    /// Where those of the `deleted` files went that were tracked although an ignore rule matches them.
    fn moved(&self, deleted: &[Vec<u8>], excluded: &[String]) -> Result<Vec<u8>, Error> {
        fn name(path: &[u8]) -> &[u8] {
            path.rsplit(|byte| *byte == b'/').next().unwrap_or_default()
        }
        let ignored = self.git().args(TRACKED_BUT_IGNORED).bytes()?;
        let ignored = HashSet::<_>::from_iter(records(&ignored));
        let names = deleted.iter().filter(|path| ignored.contains(&path[..])).map(|path| name(path));
        let names = HashSet::<_>::from_iter(names);
        let others = if names.is_empty() { Vec::new() } else { self.others(excluded).bytes()? };
        Ok(terminated(records(&others).filter(|path| names.contains(name(path)))))
    }

    /// Whether a file only seems changed, since it was committed with line endings that its attributes now convert.
    fn is_as_committed(&self, path: &[u8], [was, now]: &[Option<Entry>; 2]) -> bool {
        let (path, mode) = (text(path), |entry: &Option<Entry>| entry.as_ref().map(|entry| entry.mode));
        let file = self.folder.join(&path);
        let is_small = fs::symlink_metadata(&file).is_ok_and(|it| it.is_file() && it.len() <= COMPARED_BYTES);
        let bytes = (is_small && mode(was) == mode(now)).then(|| fs::read(file).ok()).flatten();
        bytes.filter(|bytes| bytes.contains(&b'\r')).is_some_and(|bytes| {
            self.mirror.file(&path, was.as_ref()).ok().flatten().is_some_and(|file| file.bytes == bytes)
        })
    }

    fn edits(&self, excluded: &[String]) -> Result<Edits, Error> {
        let new = self.others(excluded).args(["--exclude-standard"]);
        let changed = self.git().args(["diff-files", "-z", "--raw", "--ignore-submodules=all"]);
        let (new, changed) = both(|| new.bytes(), || changed.bytes());
        let (new, changed) = (new?, changed?);

        let mut edits = Edits::default();
        let mut present: Vec<(&[u8], bool)> = Vec::new();
        for (path, entries) in raw_diff(&changed) {
            match &entries[1] {
                Some(_) if self.is_as_committed(path, &entries) => {}
                Some(entry) => present.push((path, entry.mode != Mode::Submodule)),
                None => edits.deleted.push(path.into()),
            }
        }
        let moved = if edits.deleted.is_empty() { Vec::new() } else { self.moved(&edits.deleted, excluded)? };
        let new = BTreeSet::from_iter(records(&new).chain(records(&moved)));
        let new = new.into_iter().map(|path| (path, !path.ends_with(b"/")));
        for (path, is_file) in present.into_iter().chain(new) {
            let name = text(path);
            let is_special = || {
                let found = fs::symlink_metadata(self.folder.join(&name));
                found.is_ok_and(|found| !found.is_file() && !found.is_symlink())
            };
            if name.as_bytes() != path {
                edits.unrecordable.push(format!("`{name}` was written, and its name is not UTF-8"));
            } else if !is_file {
                edits
                    .unrecordable
                    .push(format!("`{name}` is a git repository of its own; remove its `.git`"));
            } else if is_special() {
                edits.unrecordable.push(format!("`{name}` is neither a file nor a link"));
            } else {
                edits.written.push(name);
            }
        }
        Ok(edits)
    }

    fn edited_submodules(&self, tree: &Oid) -> Result<Vec<String>, Error> {
        let mut edited = Vec::new();
        for (path, commit) in self.mirror.listing(tree)?.submodules() {
            let inner = self.submodule(path);
            let is_edited = !disk::is_real_folder(&self.folder, path)
                || match self.mirror.find(&format!("{commit}^{{tree}}"))? {
                    Some(tree) => inner.differs_from(&tree)?,
                    None => !disk::names(&inner.folder).is_empty(),
                };
            edited.extend(is_edited.then(|| path.to_owned()));
        }
        Ok(edited)
    }

    fn differs_from(&self, tree: &Oid) -> Result<bool, Error> {
        // A file that was only touched is no edit.
        self.git().args(["update-index", "-q", "--ignore-submodules", "--refresh"]).run()?;
        let Edits { written, deleted, unrecordable } = self.edits(&[])?;
        Ok(written.len() + deleted.len() + unrecordable.len() + self.edited_submodules(tree)?.len() > 0)
    }

    fn submodule(&self, path: &str) -> Self {
        let mut name = self.index.file_name().unwrap_or_default().to_owned();
        name.push(format!("-{}", &Digest::of(path).as_str()[..16]));
        Self { mirror: self.mirror, folder: self.folder.join(path), index: self.index.with_file_name(name) }
    }

    fn git(&self) -> Git {
        let git = LFS.iter().fold(self.mirror.git(), Git::set).folder(&self.folder);
        git.env("GIT_WORK_TREE", &self.folder).env("GIT_INDEX_FILE", &self.index)
    }
}

/// The ignore patterns for all that is no one's work.
pub(super) fn left_out(shares: &[String]) -> impl Iterator<Item = &str> {
    DROPPINGS.iter().copied().chain(shares.iter().map(String::as_str))
}

/// Runs two jobs side by side.
pub(super) fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
