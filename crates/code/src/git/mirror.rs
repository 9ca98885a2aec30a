//! pawl's own copy of a repository's objects.
//!
//! A commit needs no ref: the event that names it is enough, and only `prune` removes one. Objects are on
//! disk before a call returns them.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use pawl_evidence::{Oid, Rev};

use super::command::{Git, lines, records, text};
use super::disk::Lock;
use super::objects::{self, Entry, Listing, NewCommit, PAWL, Reader};
use super::recent::Recent;
use super::{Repo, disk};
use crate::error::At;
use crate::syntax::EXTENSIONS;
use crate::{Change, Error, File, Tree};

/// How many files a summary names.
const NAMED_FILES: usize = 3;

/// The most that is held of the files in one change, with both versions counted.
const MAX_CHANGE_MIB: usize = 512;

type OldAndNew = [Option<Entry>; 2];
type Differences = Vec<(String, OldAndNew)>;

/// A bare repository that holds the code of every run on one repository.
#[derive(Debug)]
pub struct Mirror {
    pub(super) git_dir: PathBuf,
    reader: Mutex<Option<Reader>>,
    listings: Recent<Oid, Listing>,
    differences: Recent<(Oid, Oid), Differences>,
    _in_use: Lock,
}

impl Mirror {
    /// Opens the mirror of `repo` that lies in `folder`, and makes it at first use.
    pub fn open(repo: &Repo, folder: &Path) -> Result<Self, Error> {
        fs::create_dir_all(folder).at(folder)?;
        let git_dir = folder.canonicalize().at(folder)?.join(format!("{}.git", repo.id()));
        let in_use = Lock::share(&Self::use_lock(&git_dir))?;
        let mirror = Self::at(git_dir, in_use);
        if !mirror.git_dir.exists() {
            let _lock = mirror.lock()?;
            if !mirror.git_dir.exists() {
                Repo::git_version(folder)?;
                let draft = mirror.git_dir.with_extension("new");
                disk::empty(&draft)?;
                let format = format!("--object-format={}", repo.object_format);
                // Refs are read as files, which newer gits do not make unless they are told to.
                let git = Git::isolated(&draft).env("GIT_DEFAULT_REF_FORMAT", "files");
                git.args(["init", "--quiet", "--bare", "--template=", &format]).run()?;
                // One NUL byte, even in a comment, would make a file binary, and keep its change from the reviewer.
                let as_text = EXTENSIONS.split(' ').map(|extension| format!("*.{extension} diff"));
                disk::create(&draft.join("info/attributes"), lines(as_text))?;
                fs::rename(&draft, &mirror.git_dir).at(&draft)?;
            }
        }
        Ok(mirror)
    }

    pub(super) fn at(git_dir: PathBuf, in_use: Lock) -> Self {
        Self {
            git_dir,
            reader: Mutex::default(),
            listings: Recent::new(),
            differences: Recent::new(),
            _in_use: in_use,
        }
    }

    /// Shared by all who have the mirror at `git_dir` open.
    pub(super) fn use_lock(git_dir: &Path) -> PathBuf {
        git_dir.with_extension("use")
    }

    /// Every path in a commit, sorted.
    pub fn files(&self, rev: &Rev) -> Result<Arc<[String]>, Error> {
        Ok(Arc::clone(&self.listing(&rev.tree)?.paths))
    }

    /// The file at `path`, as git stores it.
    pub fn read(&self, rev: &Rev, path: &str) -> Result<Option<File>, Error> {
        self.file(path, self.listing(&rev.tree)?.get(path))
    }

    /// Lends `work` a commit's files. It fails if any of them could not be read.
    pub fn with_tree<T>(&self, rev: &Rev, work: impl FnOnce(&dyn Tree) -> T) -> Result<T, Error> {
        let view = View { mirror: self, listing: self.listing(&rev.tree)?, failure: RefCell::default() };
        let result = work(&view);
        view.failure.into_inner().map_or(Ok(result), Err)
    }

    /// The paths at which two commits differ.
    pub fn changed_paths(&self, from: &Rev, to: &Rev) -> Result<Vec<String>, Error> {
        Ok(self.differences(from, to)?.iter().map(|(path, _)| path.clone()).collect())
    }

    /// Each path at which two commits differ, with both versions.
    pub fn changes(&self, from: &Rev, to: &Rev) -> Result<Vec<Change>, Error> {
        self.changes_within(from, to, MAX_CHANGE_MIB)
    }

    pub(super) fn changes_within(
        &self,
        from: &Rev,
        to: &Rev,
        limit_mib: usize,
    ) -> Result<Vec<Change>, Error> {
        let mut held = 0;
        let change = |(path, [old, new]): &(String, OldAndNew)| {
            let (old, new) = (self.file(path, old.as_ref())?, self.file(path, new.as_ref())?);
            held += old.iter().chain(&new).map(|file| file.bytes.len()).sum::<usize>();
            if held > limit_mib << 20 {
                return Err(Error::ChangeTooLarge { path: path.clone(), limit_mib });
            }
            Ok(Change { path: path.clone(), old, new })
        };
        self.differences(from, to)?.iter().map(change).collect()
    }

    /// The patch from one commit to another.
    pub fn diff(&self, from: &Rev, to: &Rev) -> Result<String, Error> {
        Ok(text(&self.diff_tree(from, to, &["--patch", "--find-renames"]).bytes()?))
    }

    /// The part of that patch which lies in `paths`.
    pub fn diff_of(&self, from: &Rev, to: &Rev, paths: &[impl AsRef<str>]) -> Result<String, Error> {
        let mut patch = Vec::new();
        // In pieces, since a command line has a limit.
        for paths in paths.chunks(500) {
            let git =
                self.diff_tree(from, to, &["--patch", "--find-renames"]).env("GIT_LITERAL_PATHSPECS", "1");
            patch.extend(git.args(["--"]).args(paths.iter().map(AsRef::as_ref)).bytes()?);
        }
        Ok(text(&patch))
    }

    /// What changed, in one line such as `src/lib.rs +3 -1`. Empty if nothing did.
    pub fn summary(&self, from: &Rev, to: &Rev) -> Result<String, Error> {
        let output = text(&self.diff_tree(from, to, &["--numstat", "-z"]).bytes()?);
        let (mut paths, mut added, mut removed) = (Vec::new(), 0_u64, 0_u64);
        for row in output.split('\0') {
            if let [plus, minus, path] = row.splitn(3, '\t').collect::<Vec<_>>()[..] {
                // A binary file has `-` for both.
                added += plus.parse().unwrap_or(0);
                removed += minus.parse().unwrap_or(0);
                paths.push(path);
            }
        }
        let files =
            if paths.len() > NAMED_FILES { format!("{} files", paths.len()) } else { paths.join(", ") };
        let counts = [('+', added), ('-', removed)].into_iter().filter(|(_, lines)| *lines > 0);
        Ok(counts.fold(files, |line, (sign, lines)| format!("{line} {sign}{lines}")))
    }

    /// Writes or deletes files on top of `parent`, which it returns if that changes nothing.
    pub fn commit(
        &self,
        parent: &Rev,
        edits: &[(String, Option<File>)],
        message: &str,
    ) -> Result<Rev, Error> {
        if edits.is_empty() {
            return Ok(parent.clone());
        }
        let rev = self.write_one(NewCommit {
            parent: Some(&parent.commit),
            tree: None,
            edits,
            author: PAWL,
            message,
        })?;
        Ok(if rev.tree == parent.tree { parent.clone() } else { rev })
    }

    /// A commit of `tree` on top of `parent`, or `parent` if that is its tree.
    pub fn commit_tree(&self, parent: &Rev, tree: &Oid, message: &str) -> Result<Rev, Error> {
        if *tree == parent.tree {
            Ok(parent.clone())
        } else {
            self.write_one(NewCommit::of(&parent.commit, tree, message))
        }
    }

    pub(super) fn write(&self, commits: &[NewCommit<'_>]) -> Result<Vec<Rev>, Error> {
        objects::write(self.git(), commits)
    }

    pub(super) fn write_one(&self, commit: NewCommit<'_>) -> Result<Rev, Error> {
        let nothing = || Error::Git { command: "fast-import".into(), message: "it wrote no commit".into() };
        self.write(&[commit])?.pop().ok_or_else(nothing)
    }

    pub(super) fn git(&self) -> Git {
        Git::isolated(&self.git_dir).set("core.fsyncMethod=batch")
    }

    /// Keeps out other writers of refs and of the list of shallow commits.
    pub(super) fn lock(&self) -> Result<Lock, Error> {
        Lock::take(&self.git_dir.with_extension("lock"))
    }

    pub(super) fn listing(&self, tree: &Oid) -> Result<Arc<Listing>, Error> {
        self.listings.get(tree, || Listing::read(self.git(), tree), |listing| listing.paths.len())
    }

    pub(super) fn objects(&self) -> PathBuf {
        self.git_dir.join("objects")
    }

    /// The object that a name such as `COMMIT^{tree}` stands for, if it is here.
    pub(super) fn find(&self, name: &str) -> Result<Option<Oid>, Error> {
        self.with_reader(|reader| reader.find(name))
    }

    pub(super) fn file(&self, path: &str, entry: Option<&Entry>) -> Result<Option<File>, Error> {
        entry.map(|entry| self.with_reader(|reader| reader.file(path, entry))).transpose()
    }

    fn with_reader<T>(&self, read: impl FnOnce(&mut Reader) -> Result<T, Error>) -> Result<T, Error> {
        let mut slot = self.reader.lock();
        let mut reader = slot.take().map_or_else(|| Reader::start(self.git()), Ok)?;
        let result = read(&mut reader)?;
        *slot = Some(reader);
        Ok(result)
    }

    fn diff_tree(&self, from: &Rev, to: &Rev, format: &[&str]) -> Git {
        self.git().args(["diff-tree", "-r"]).args(format).args([from.tree.as_str(), to.tree.as_str()])
    }

    fn differences(&self, from: &Rev, to: &Rev) -> Result<Arc<Differences>, Error> {
        if from.tree == to.tree {
            return Ok(Arc::default());
        }
        let read = || {
            let output = self.diff_tree(from, to, &["--raw", "-z"]).bytes()?;
            Ok(raw_diff(&output).map(|(path, entries)| (text(path), entries)).collect())
        };
        self.differences.get(&(from.tree.clone(), to.tree.clone()), read, Vec::len)
    }
}

/// Each path of `--raw -z` output, with its old and new entry.
pub(super) fn raw_diff(output: &[u8]) -> impl Iterator<Item = (&[u8], OldAndNew)> {
    let mut records = records(output);
    std::iter::from_fn(move || {
        let (facts, path) = (text(records.next()?), records.next()?);
        let [old_mode, new_mode, old, new, _] =
            facts.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some((path, [Entry::parse(old_mode, old), Entry::parse(new_mode, new)]))
    })
}

struct View<'a> {
    mirror: &'a Mirror,
    listing: Arc<Listing>,
    failure: RefCell<Option<Error>>,
}

impl Tree for View<'_> {
    fn paths(&self) -> &[String] {
        &self.listing.paths
    }

    fn file(&self, path: &str) -> Option<File> {
        self.mirror.file(path, self.listing.get(path)).unwrap_or_else(|error| {
            self.failure.replace(Some(error));
            None
        })
    }
}
