//! Brings the code that a run starts from into the mirror.
//!
//! Only what the chosen commit can reach is copied, so no stash or other branch is in an agent's sight.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pawl_evidence::{Oid, Rev, Scope};

use super::command::{FETCH, Git, records, terminated, text};
use super::mirror::raw_diff;
use super::objects::{Entry, NewCommit};
use super::shares::globs;
use super::snapshot::{DROPPINGS, left_out};
use super::work_tree::both;
use super::workspace::Survey;
use super::{Mirror, Repo, Workspace, disk};
use crate::{Error, Mode};

/// Has a ref for each commit that came from the user, named after it.
pub(super) const IMPORTS: &str = "refs/imports";
/// How much history an agent's `git log` shows.
pub(super) const DEPTH: u32 = 100;
/// The message of the commit that holds a user's uncommitted work.
const UNCOMMITTED: &str = "Uncommitted work";
/// How many uncommitted files a note names.
const NAMED_FILES: usize = 5;

/// Undoes each setting of the user's by which git would miss a change, or write beside their index.
const OWN_INDEX: &[&str] = &[
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
];

/// Where a run starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Start<'a> {
    /// What the work is measured against. `HEAD` if none.
    pub base: Option<&'a str>,
    /// Work that is already done on top of the base.
    pub head: Option<&'a str>,
    /// Whether to include uncommitted work.
    pub dirty: bool,
}

impl Workspace {
    /// The scope that a run starts with, and what a person should know about it.
    pub fn start(&self, start: Start<'_>) -> Result<(Scope, Vec<String>), Error> {
        let base_name = start.base.unwrap_or("HEAD");
        let mut base = self.repo.resolve(base_name)?;
        let mut head = base.clone();
        if let Some(head_name) = start.head {
            head = self.repo.resolve(head_name)?;
            // What the base has gained since the two parted is no part of the work.
            let fork =
                self.repo.git().args(["merge-base", base.commit.as_str(), head.commit.as_str()]).answer()?;
            base = self
                .repo
                .resolve(&fork.ok_or_else(|| Error::Unrelated(base_name.into(), head_name.into()))?)?;
            self.mirror.import(&self.repo, &base)?;
        }
        let (imported, survey) = both(|| self.mirror.import(&self.repo, &head), || self.survey(true));
        let survey = imported.and(survey)?;

        let chosen = start.head.or(start.base);
        let at_head = chosen.is_none() || self.repo.resolve("HEAD").is_ok_and(|current| current == head);
        let uncommitted = if at_head { uncommitted(&survey) } else { Vec::new() };
        let mut notes = Vec::new();
        if start.dirty && !at_head {
            return Err(Error::DirtyElsewhere(chosen.unwrap_or_default().into()));
        } else if start.dirty && !uncommitted.is_empty() {
            // A file that git is told to overlook, as one with a local password is, stays out.
            let listed = HashSet::<_>::from_iter(uncommitted.iter().map(Path::new));
            head = self.import_uncommitted(&head, |path| path.ancestors().any(|it| listed.contains(it)))?;
        } else if !uncommitted.is_empty() {
            let mut named = uncommitted[..uncommitted.len().min(NAMED_FILES)].join(", ");
            if uncommitted.len() > NAMED_FILES {
                named += &format!(" and {} more", uncommitted.len() - NAMED_FILES);
            }
            notes.push(format!("Uncommitted work is left out (`--dirty` includes it): {named}"));
        }
        let base = if start.head.is_some() { base } else { head.clone() };
        self.mirror.accept(&base)?;
        Ok((Scope { head, ..Scope::at(base) }, notes))
    }

    /// The files that `base` has from the user's folder, if it is the commit that `--dirty` made.
    pub fn uncommitted_in(&self, base: &Rev) -> Result<Vec<String>, Error> {
        let made = self.mirror.git().args(["log", "-1", "--format=%P %s", base.commit.as_str()]).line()?;
        match made.split_once(' ') {
            Some((parent, UNCOMMITTED)) => self.mirror.changed_paths(&self.repo.resolve(parent)?, base),
            _ => Ok(Vec::new()),
        }
    }

    /// The working folder as it is now. Every file is looked at, so a change that `git status` omits is in it.
    pub fn import_folder(&self) -> Result<Rev, Error> {
        let head = self.repo.resolve("HEAD")?;
        self.mirror.import(&self.repo, &head)?;
        self.survey(true)?;
        self.import_uncommitted(&head, |_| true)
    }

    /// Commits the wanted files on top of `head`, with the user's filters but pawl's index and objects.
    fn import_uncommitted(&self, head: &Rev, is_wanted: impl Fn(&Path) -> bool) -> Result<Rev, Error> {
        let changes = ["diff-index", "-z", "--ignore-submodules=untracked", head.commit.as_str()];
        let changes = self.repo.git().args(changes).bytes()?;
        let changes = Vec::from_iter(raw_diff(&changes).filter(|(path, _)| is_wanted(text(path).as_ref())));
        let is_submodule = |entry: &Entry| entry.mode == Mode::Submodule;
        if let Some((path, _)) = changes.iter().find(|(_, sides)| sides.iter().flatten().any(is_submodule)) {
            return Err(Error::UncommittedSubmodule(text(path)));
        }
        let scratch = disk::scratch()?;
        let (index, last_index) = (scratch.path().join("index"), self.folder.join("index"));
        let excluded = self.survey(false)?.shares.iter().map(|share| share.pattern()).collect::<Vec<_>>();
        let excluded = left_out(&excluded).chain(["/.pawl/"]);
        let listed = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let present =
            self.repo.git().args(listed).args(excluded.flat_map(|pattern| ["-x", pattern])).bytes()?;
        let git = || {
            let git = OWN_INDEX.iter().fold(self.repo.git(), Git::set);
            git.env("GIT_OBJECT_DIRECTORY", self.mirror.objects()).env("GIT_INDEX_FILE", &index)
        };
        // Files that have not changed since the last time keep their stamps, and are not read again.
        disk::recall(&last_index, &index);
        let read_tree = || git().args(["read-tree", "--reset", head.tree.as_str()]).run();
        read_tree().or_else(|_| disk::remove(&index).and_then(|()| read_tree()))?;
        // The user's own index knows which absent files are deleted, and which a sparse checkout leaves out.
        let deleted = terminated(changes.iter().filter(|(_, [_, now])| now.is_none()).map(|(path, _)| path));
        git().args(["update-index", "-z", "--force-remove", "--stdin"]).input(deleted).run()?;
        let is_taken = |path: &&[u8]| {
            let (name, path) = (text(path), Path::new(OsStr::from_bytes(path)));
            is_wanted(name.as_ref())
                && !self.is_own(path)
                && fs::symlink_metadata(self.repo.root().join(path)).is_ok_and(|found| !found.is_dir())
        };
        let files = terminated(records(&present).filter(is_taken));
        git().args(["update-index", "-z", "--add", "--replace", "--stdin"]).input(files).run()?;
        let tree = git().args(["write-tree"]).oid()?;
        disk::recall(&index, &last_index);
        if tree == head.tree {
            return Ok(head.clone());
        }
        let author = self.repo.author()?;
        let rev = self
            .mirror
            .write_one(NewCommit { author: &author, ..NewCommit::of(&head.commit, &tree, UNCOMMITTED) })?;
        self.mirror.take_large_files(&self.repo, &rev)?;
        let _lock = self.mirror.lock()?;
        self.mirror.mark_imported(&rev.commit)?;
        Ok(rev)
    }
}

impl Mirror {
    /// Copies a commit of `repo`, with its submodules and LFS files as far as the user has them.
    pub fn import(&self, repo: &Repo, rev: &Rev) -> Result<(), Error> {
        let commit = &rev.commit;
        if !self.is_imported(commit) {
            let _lock = self.lock_for_import([commit])?;
            let fetch = |depth: u32| {
                let git =
                    Git::as_user(&self.git_dir).env("GIT_DIR", &self.git_dir).set("fetch.unpackLimit=1");
                let refspec = format!("{commit}:{IMPORTS}/{commit}");
                fetch(git, repo.root()).args([format!("--depth={depth}"), refspec]).run()
            };
            // A partial clone lacks the files of older commits.
            fetch(DEPTH).or_else(|_| fetch(1)).map_err(|error| {
                if repo.lacks_files_of(commit) { Error::PartialClone(commit.short().into()) } else { error }
            })?;
        }
        self.take_large_files(repo, rev)?;
        for (path, commit) in self.listing(&rev.tree)?.submodules() {
            let folder = repo.root().join(path);
            if folder.join(".git").exists() {
                let inner = Repo::discover(&folder)?;
                inner.resolve(commit.as_str()).map_or(Ok(()), |rev| self.import(&inner, &rev))?;
            }
        }
        Ok(())
    }

    pub(super) fn is_imported(&self, commit: &Oid) -> bool {
        self.git_dir.join(IMPORTS).join(commit.as_str()).exists()
    }

    pub(super) fn lock_for_import<'a>(
        &self,
        commits: impl IntoIterator<Item = &'a Oid>,
    ) -> Result<disk::Lock, Error> {
        let lock = self.lock()?;
        // Only a holder of our lock makes these, so any that are left are from one that died.
        let refs = commits.into_iter().map(|commit| format!("{IMPORTS}/{commit}.lock"));
        refs.chain(["shallow.lock".into()]).try_for_each(|file| disk::remove(&self.git_dir.join(file)))?;
        Ok(lock)
    }

    fn mark_imported(&self, commit: &Oid) -> Result<(), Error> {
        self.git().args(["update-ref", &format!("{IMPORTS}/{commit}"), commit.as_str()]).run()
    }
}

/// The start of a fetch by id from a repository on this machine, which touches nothing but objects.
pub(super) fn fetch(git: Git, source: &Path) -> Git {
    git.set("protocol.version=2").set("protocol.file.allow=always").args(FETCH).args([source])
}

/// What the user has changed or added, apart from shares, tools' droppings and pawl's own folder.
fn uncommitted(survey: &Survey) -> Vec<String> {
    let droppings = globs(DROPPINGS.iter().map(|pattern| format!("**/{}", pattern.trim_end_matches('/'))));
    let is_work = |path: &&String| {
        let path = path.trim_end_matches('/');
        !droppings.is_match(path) && !survey.shares.iter().any(|share| share.path == path)
    };
    let paths = survey.status.changed.iter().chain(survey.status.untracked.iter().filter(is_work));
    paths.filter(|path| !path.starts_with(".pawl/")).cloned().collect()
}
