//! The files that Git LFS keeps beside a repository. They move with the commits that point to them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use pawl_evidence::Rev;

use super::command::{lines, text};
use super::{Mirror, Repo, disk};
use crate::Error;
use crate::error::At;
use crate::tree::split;

/// The most bytes that git-lfs reads as a pointer.
const POINTER_BYTES: usize = 1024;

impl Repo {
    /// The folder that holds its LFS `objects`.
    pub(super) fn large_files(&self) -> Result<PathBuf, Error> {
        let chosen = self.git().args(["config", "lfs.storage"]).answer()?;
        Ok(self.git_dir.join(chosen.as_deref().unwrap_or("lfs")))
    }
}

impl Mirror {
    /// Copies the LFS files of `rev` from `repo`, as far as that has them.
    pub(super) fn take_large_files(&self, repo: &Repo, rev: &Rev) -> Result<(), Error> {
        if !self.listing(&rev.tree)?.paths.iter().any(|path| split(path).1 == ".gitattributes") {
            return Ok(());
        }
        let from = repo.large_files()?;
        if disk::names(&from.join("objects")).is_empty() {
            return Ok(());
        }
        // Without git-lfs, a checkout has pointers whatever is copied.
        let listed = self.git().args(["lfs", "ls-files", "--long", rev.commit.as_str()]).answer()?;
        copy(&listed.unwrap_or_default(), &from, &self.git_dir.join("lfs"))
    }

    /// Copies the LFS files of `rev` to `repo`.
    pub(super) fn give_large_files(&self, repo: &Repo, rev: &Rev) -> Result<(), Error> {
        let from = self.git_dir.join("lfs");
        if disk::names(&from.join("objects")).is_empty() {
            return Ok(());
        }
        let listed = self.git().args(["lfs", "ls-files", "--long", rev.commit.as_str()]).line()?;
        copy(&listed, &from, &repo.large_files()?)
    }

    /// Removes the LFS files to which no pointer is left.
    pub(super) fn prune_large_files(&self) -> Result<(), Error> {
        let store = self.git_dir.join("lfs/objects");
        if disk::names(&store).is_empty() {
            return Ok(());
        }
        let all = self.git().args(["cat-file", "--batch-all-objects", "--batch-check"]).line()?;
        let small = all.lines().filter_map(|row| row.split_once(" blob "));
        let small = small.filter(|(_, size)| size.parse().is_ok_and(|size: usize| size <= POINTER_BYTES));
        let texts = self.git().args(["cat-file", "--batch"]).input(lines(small.map(|(id, _)| id))).bytes()?;
        let texts = text(&texts);
        let wanted: HashSet<&str> =
            texts.lines().filter_map(|line| line.strip_prefix("oid sha256:")).collect();
        let inside = |folder: &Path| Vec::from_iter(disk::names(folder).iter().map(|name| folder.join(name)));
        for folder in inside(&store).iter().flat_map(|outer| inside(outer)) {
            let unwanted = disk::names(&folder).into_iter().filter(|id| !wanted.contains(id.as_str()));
            unwanted.map(|id| folder.join(id)).try_for_each(|file| disk::remove(&file))?;
        }
        Ok(())
    }
}

/// Copies each file that `git lfs ls-files` has `listed`, where only `from` has it.
fn copy(listed: &str, from: &Path, to: &Path) -> Result<(), Error> {
    let ids = listed.lines().filter_map(|line| line.get(..64));
    for id in ids.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        let folder = Path::new("objects").join(&id[..2]).join(&id[2..4]);
        let (source, folder) = (from.join(&folder).join(id), to.join(folder));
        if source.exists() && !folder.join(id).exists() {
            // The user's store may lie behind a link, which must stay.
            let folder = std::fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).at(&folder)?;
            disk::copy(&source, &folder, id.as_ref())?;
        }
    }
    Ok(())
}
