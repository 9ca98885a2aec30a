//! Decides which changes in a work tree are someone's work, and commits those.
//!
//! New files are listed before they are added, so that git never enters a nested repository.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use pawl_evidence::{Oid, Rev};

use super::command::{Git, records, terminated, text};
use super::disk;
use super::mirror::raw_diff;
use super::objects::Entry;
use super::work_tree::{WorkTree, both};
use crate::tree::split;
use crate::{Error, File, Mode};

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

const TRACKED_BUT_IGNORED: [&str; 5] = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
/// The largest file whose line endings are looked at.
const COMPARED_BYTES: u64 = 64 << 20;

/// How a folder differs from its index.
#[derive(Default)]
struct Edits {
    written: Vec<String>,
    deleted: Vec<Vec<u8>>,
    /// One sentence for each change that a commit cannot hold.
    unrecordable: Vec<String>,
}

impl WorkTree<'_> {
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

    /// The ignored files that are one of those `gone`, moved. Git tracked them in spite of an ignore rule.
    fn moved(&self, gone: &[(&[u8], Entry)], excluded: &[String]) -> Result<Vec<u8>, Error> {
        let ignored = self.git().args(TRACKED_BUT_IGNORED).bytes()?;
        let ignored = HashSet::<_>::from_iter(records(&ignored));
        let gone = Vec::from_iter(gone.iter().filter(|(path, _)| ignored.contains(path)));
        if gone.is_empty() {
            return Ok(Vec::new());
        }
        let others = self.others(excluded).bytes()?;
        let others = Vec::from_iter(records(&others).map(text));
        let mut moved = Vec::new();
        for (old, entry) in gone {
            let Some(file) = self.mirror.file(&text(old), Some(entry))? else { continue };
            let keeps_name = |path: &&String| split(path).1 == split(&text(old)).1;
            // A build may have made copies, and all empty files are alike.
            let renamed = others.iter().filter(|_| !file.bytes.is_empty());
            moved
                .extend(others.iter().filter(keeps_name).chain(renamed).find(|path| self.holds(path, &file)));
        }
        Ok(terminated(moved))
    }

    /// Whether what lies at `path` is `file`, byte for byte.
    fn holds(&self, path: &str, file: &File) -> bool {
        let path = self.folder.join(path);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.len() != file.bytes.len() as u64 => false,
            Ok(found) if file.mode == Mode::Link => {
                found.is_symlink()
                    && fs::read_link(path).is_ok_and(|to| to.as_os_str().as_encoded_bytes() == file.bytes)
            }
            Ok(found) => found.is_file() && fs::read(path).is_ok_and(|bytes| bytes == file.bytes),
            Err(_) => false,
        }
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
        let (mut present, mut gone) = (Vec::new(), Vec::new());
        for (path, entries) in raw_diff(&changed) {
            match &entries[1] {
                Some(_) if self.is_as_committed(path, &entries) => {}
                Some(entry) => present.push((path, entry.mode != Mode::Submodule)),
                None => {
                    edits.deleted.push(path.into());
                    gone.extend(entries[0].clone().map(|entry| (path, entry)));
                }
            }
        }
        let moved = if gone.is_empty() { Vec::new() } else { self.moved(&gone, excluded)? };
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
}

/// The ignore patterns for all that is no one's work.
pub(super) fn left_out(shares: &[String]) -> impl Iterator<Item = &str> {
    DROPPINGS.iter().copied().chain(shares.iter().map(String::as_str))
}
