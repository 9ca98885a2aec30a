//! Folders for checkouts, each used by one holder at a time and kept for the next.
//!
//! The first free one is always taken, so that a run finds the build caches of the run before it.

use std::path::{Path, PathBuf};

use super::Mirror;
use super::disk::{self, Lock};
use super::work_tree::WorkTree;
use crate::Error;

/// Who a checkout is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A model's node, whose doings prove nothing.
    Agent,
    /// A workflow's command. It starts from the caches of checks, and leaves nothing to them or to another tree.
    Command { writes: bool },
    /// A command on a snapshot of the user's folder. Whoever can change that can change its shares too.
    Folder,
    /// pawl's own runs of the project's checks. No tree that is under test leaves anything to another.
    Check,
}

impl Purpose {
    /// No two pools share a folder or a cache.
    pub(super) fn pool(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Folder => "folder",
            Self::Check | Self::Command { .. } => "check",
        }
    }

    /// Whether it may be there to repair the manifest that breaks `setup`.
    pub(super) fn may_repair(self) -> bool {
        matches!(self, Self::Agent | Self::Command { writes: true })
    }

    fn slot(self, number: usize) -> String {
        format!("{}-{number}", self.pool())
    }
}

/// A folder with a checkout in it, and what belongs to that checkout alone.
#[derive(Debug)]
pub(super) struct Slot {
    pub(super) folder: PathBuf,
}

impl Slot {
    /// The first slot for `purpose` in `pool` that nobody holds.
    pub(super) fn take(pool: &Path, purpose: Purpose) -> Result<(Self, Lock), Error> {
        let mut number = 1;
        loop {
            let slot = Self { folder: pool.join(purpose.slot(number)) };
            if let Some(lock) = Lock::try_take(&slot.lock_file())?
                && !slot.is_noted()
            {
                return Ok((slot, lock));
            }
            number += 1;
        }
    }

    /// Removes every slot in `pool` that nobody holds, and says whether that was all of them.
    pub(super) fn sweep(pool: &Path) -> Result<bool, Error> {
        let mut all = true;
        for folder in disk::names(pool).iter().map(|name| pool.join(name)).filter(|path| path.is_dir()) {
            let slot = Self { folder };
            match Lock::try_take(&slot.lock_file())? {
                Some(_held) if !slot.is_noted() => disk::remove_large(&slot.folder)?,
                Some(_) | None => all = false,
            }
        }
        Ok(all)
    }

    /// The slot of this pool in which baselines are taken.
    pub(super) fn first_check(&self) -> Self {
        Self { folder: self.folder.with_file_name(Purpose::Check.slot(1)) }
    }

    /// Beside the folder, so that it outlasts a sweep.
    pub(super) fn lock_file(&self) -> PathBuf {
        self.folder.with_extension("lock")
    }

    pub(super) fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    /// Emptied for each holder.
    pub(super) fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    /// The only folder that one holder can leave to the next.
    pub(super) fn cache(&self) -> PathBuf {
        self.folder.join("cache")
    }

    pub(super) fn work_tree<'a>(&self, mirror: &'a Mirror) -> WorkTree<'a> {
        WorkTree { mirror, folder: self.tree(), index: self.folder.join("index") }
    }
}
