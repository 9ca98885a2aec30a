//! Puts ignored files that tests need, such as `.venv` and `node_modules`, into a checkout.
//!
//! A shared folder is rebuilt for each use. Its upper levels are real folders, small files there are
//! copies, and each installed package is a link to the original, which can only be read. Whatever
//! named the original tree names the checkout instead. This needs no mount, so every sandbox has it.

use std::fs;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use pawl_sandbox::Jail;
use serde::{Deserialize, Serialize};

use super::disk;
use super::objects::Listing;
use super::pool::Slot;
use super::python::{self, Sources};
use super::repo::Status;
use crate::Error;
use crate::error::At;
use crate::tree::split;

/// Ignored files that are shared unless the project has its own list.
const GENERATED: &[&str] =
    &["**/*.{py,pyi,so,pyd,rs,go,js,jsx,mjs,cjs,ts,tsx,mts,cts}", "**/Cargo.lock", "**/*.egg-info"];
/// Tools' own caches in a shared folder. They describe the user's files, not the checkout's.
const CACHES: &[&str] = &["__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp"];
const OUTPUT: &[&str] = &["__pycache__", "build", "coverage", "dist", "out", "target"];
/// The largest file that is copied where a link would do.
const SMALL: u64 = 256 << 10;

/// One file or folder to put into checkouts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Share {
    /// From the top of the tree.
    pub(super) path: String,
    /// The top of the tree that it comes from.
    pub(super) origin: PathBuf,
    /// Where that tree appeared to whatever made it.
    pub(super) seen_at: PathBuf,
}

impl Share {
    pub(super) fn source(&self) -> PathBuf {
        self.origin.join(&self.path)
    }

    pub(super) fn is_virtual_environment(&self) -> bool {
        self.source().join("pyvenv.cfg").is_file()
    }

    /// The working folder that it really lies in, as when worktrees link to one environment.
    fn linked_tree(&self) -> Option<PathBuf> {
        let real = self.source().canonicalize().ok().filter(|real| real.ends_with(&self.path))?;
        let top = real.ancestors().nth(Path::new(&self.path).iter().count())?;
        top.join(".git").exists().then(|| top.into())
    }

    fn is_node_modules(&self) -> bool {
        split(&self.path).1 == "node_modules"
    }

    /// Whether it is a folder among the sources, and not one of build output or a tool's cache.
    fn is_generated_package(&self) -> bool {
        let (folder, name) = split(&self.path);
        let is_package = |folder: &str| self.origin.join(folder).join("__init__.py").is_file();
        let among_sources =
            is_package(&self.path) || is_package(folder) || folder.split('/').any(|name| name == "src");
        among_sources && self.source().is_dir() && !name.starts_with('.') && !OUTPUT.contains(&name)
    }

    /// Whether it holds installed packages.
    pub(super) fn is_environment(&self) -> bool {
        self.is_node_modules() || self.is_virtual_environment()
    }

    /// An ignore pattern for it alone.
    pub(super) fn pattern(&self) -> String {
        let escaped = self
            .path
            .chars()
            .flat_map(|c| [matches!(c, '\\' | '*' | '?' | '[' | ' ').then_some('\\'), Some(c)]);
        format!("/{}", escaped.flatten().collect::<String>())
    }
}

/// The shares in the user's folder: what `wanted` matches, or else environments and generated sources.
pub(super) fn find(root: &Path, status: &Status, wanted: Option<&[String]>) -> Vec<Share> {
    let share = |path: &str| Share {
        path: path.trim_end_matches('/').into(),
        origin: root.into(),
        seen_at: root.into(),
    };
    let ignored = status.ignored.iter().map(|path| share(path));
    let untracked = status.untracked.iter().map(|path| share(path));
    let mut shares: Vec<Share> = match wanted {
        Some(wanted) => {
            // `data/**` means the folder, and git lists an ignored folder without what is in it.
            let wanted = wanted.iter().map(|pattern| pattern.trim_end_matches("/**"));
            let patterns =
                globs(wanted.clone().map(|p| if p.contains('/') { p.into() } else { format!("**/{p}") }));
            let listed: Vec<Share> = ignored.chain(untracked).collect();
            let inside = wanted.map(share).filter(|inner| {
                listed.iter().any(|outer| Path::new(&inner.path).starts_with(&outer.path))
                    && inner.source().exists()
            });
            listed.iter().filter(|share| patterns.is_match(&share.path)).cloned().chain(inside).collect()
        }
        None => {
            let generated = globs(GENERATED.iter().map(|pattern| pattern.to_string()));
            let ignored = ignored.filter(|share| {
                generated.is_match(&share.path) || share.is_generated_package() || share.is_environment()
            });
            ignored.chain(untracked.filter(Share::is_environment)).collect()
        }
    };
    shares.sort_by(|a, b| Path::new(&a.path).cmp(Path::new(&b.path)));
    shares.dedup_by(|inner, outer| Path::new(&inner.path).starts_with(&outer.path));
    for share in shares.iter_mut().filter(|share| share.is_virtual_environment()) {
        share.seen_at = share.linked_tree().unwrap_or_else(|| root.into());
    }
    shares
}

/// Patterns in which `*` stays within one name. They were validated when they were read.
pub(super) fn globs(patterns: impl Iterator<Item = String>) -> GlobSet {
    let globs =
        patterns.filter_map(|pattern| GlobBuilder::new(&pattern).literal_separator(true).build().ok());
    GlobSet::new(globs).unwrap_or_default()
}

/// How much of a shared folder is the checkout's own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Packages are links.
    Linked,
    /// All is copied, for an installer to change.
    Copied,
}

/// The tree that shares go into.
pub(super) struct Placing<'a> {
    pub(super) slot: &'a Slot,
    pub(super) listing: &'a Listing,
    pub(super) sources: &'a Sources,
    pub(super) depth: Depth,
}

impl Placing<'_> {
    /// Places the shares that the tree has room for, lets `jail` use them, and returns those.
    pub(super) fn place<'s>(&self, shares: &[&'s Share], jail: &mut Jail) -> Result<Vec<&'s Share>, Error> {
        let (tree, doors) = (self.slot.tree(), self.slot.folder.join("shares"));
        disk::remove(&doors)?;
        let mut placed = Vec::new();
        for &share in shares {
            let (source, target) = (share.source(), tree.join(&share.path));
            // A committed file beats a shared one, but nothing committed may pose as an environment.
            let is_taken = !share.is_environment() && target.symlink_metadata().is_ok();
            let in_submodule =
                self.listing.submodules().any(|(path, _)| Path::new(&share.path).starts_with(path));
            if is_taken || in_submodule || !source.exists() || !make_room(&tree, split(&share.path).0)? {
                continue;
            }
            disk::remove(&target)?;
            // The original is reached by way of a link of ours, since the checkout may cover its real path.
            let door = doors.join(&share.path);
            if self.depth == Depth::Linked {
                disk::link(&door, &source)?;
                jail.read.push(door.clone());
            }
            let is_venv = share.is_virtual_environment();
            let stand_ins = if is_venv && self.depth == Depth::Linked {
                python::stand_ins(share, self.sources, jail.cwd())
            } else {
                python::StandIns::new()
            };
            let real = (is_venv && source.is_symlink()).then(|| source.canonicalize().ok()).flatten();
            let elsewhere = real.filter(|real| !real.starts_with(&share.seen_at));
            let (depth, cwd) = (self.depth, jail.cwd());
            let copy = Rebuild { share, is_venv, depth, door, target, cwd, stand_ins, elsewhere };
            copy.entry(Path::new(""), &fs::metadata(&source).at(&source)?.file_type())?;
            placed.push(share);
        }
        Ok(placed)
    }
}

/// Makes `folder` in `tree`, unless a file or a link is in the way.
fn make_room(tree: &Path, folder: &str) -> Result<bool, Error> {
    let mut steps = Path::new(folder).ancestors().map(|step| tree.join(step).symlink_metadata());
    let is_free = steps.all(|found| found.map_or(true, |found| found.is_dir()));
    if is_free {
        disk::real_folder(tree, folder)?;
    }
    Ok(is_free)
}

/// One share on its way into a tree. Paths are relative to the share.
struct Rebuild<'a> {
    share: &'a Share,
    is_venv: bool,
    depth: Depth,
    door: PathBuf,
    target: PathBuf,
    /// The top of the tree, as a process will see it.
    cwd: &'a Path,
    stand_ins: python::StandIns,
    /// The path by which its scripts know an environment that is only a link to one outside the tree.
    elsewhere: Option<PathBuf>,
}

impl Rebuild<'_> {
    fn entry(&self, path: &Path, kind: &fs::FileType) -> Result<(), Error> {
        let [source, target, door] = [&self.share.source(), &self.target, &self.door]
            .map(|base| if path.as_os_str().is_empty() { base.clone() } else { base.join(path) });
        let link = |to: &Path| std::os::unix::fs::symlink(to, &target).at(&target);
        if let Some(stand_in) = self.stand_ins.get(path) {
            stand_in.as_deref().map_or(Ok(()), link)
        } else if kind.is_symlink() {
            let to = fs::read_link(&source).at(&source)?;
            link(&to.strip_prefix(&self.share.seen_at).map_or(to.clone(), |rest| self.cwd.join(rest)))
        } else if kind.is_dir() && self.is_opened(path) {
            fs::create_dir(&target).at(&target)?;
            for entry in fs::read_dir(&source).at(&source)? {
                let entry = entry.at(&source)?;
                if !CACHES.iter().any(|cache| entry.file_name() == *cache) {
                    self.entry(&path.join(entry.file_name()), &entry.file_type().at(&source)?)?;
                }
            }
            Ok(())
        } else if kind.is_file() {
            let found = fs::metadata(&source).at(&source)?;
            match (found.len() <= SMALL, self.depth) {
                (true, _) => {
                    disk::create(&target, self.relocated(fs::read(&source).at(&source)?))?;
                    fs::set_permissions(&target, found.permissions()).at(&target)
                }
                (false, Depth::Copied) => fs::copy(&source, &target).map(drop).at(&source),
                (false, Depth::Linked) => link(&door),
            }
        } else if kind.is_dir() {
            link(&door)
        } else {
            Ok(())
        }
    }

    /// Whether a folder is made anew, entry by entry.
    fn is_opened(&self, path: &Path) -> bool {
        let names: Vec<&str> = path.iter().map(|name| name.to_str().unwrap_or_default()).collect();
        if self.depth == Depth::Copied || names.is_empty() {
            true
        } else if self.is_venv {
            matches!(
                names[..],
                ["bin"] | ["lib" | "lib64"] | ["lib" | "lib64", _] | ["lib" | "lib64", _, "site-packages"]
            ) || self.stand_ins.keys().any(|replaced| replaced.starts_with(path))
        } else if self.share.is_node_modules() {
            matches!(names[..], [name] if name == ".bin" || name.starts_with('@'))
        } else {
            true
        }
    }

    /// A text file, with the original tree's path changed to the checkout's.
    fn relocated(&self, bytes: Vec<u8>) -> Vec<u8> {
        let (own, seen_at) = (self.cwd.join(&self.share.path), self.share.seen_at.as_path());
        let elsewhere = self.elsewhere.as_deref().map(|real| (real, own.as_path()));
        [(seen_at, self.cwd)].into_iter().chain(elsewhere).fold(bytes, |bytes, (from, to)| {
            match (str::from_utf8(&bytes), from.to_str(), to.to_str()) {
                (Ok(text), Some(from), Some(to)) if from != to && !text.contains('\0') => {
                    relocate(text, from, to).into()
                }
                _ => bytes,
            }
        })
    }
}

fn relocate(text: &str, from: &str, to: &str) -> String {
    let in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let (mut moved, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(from) {
        if !text[..at].ends_with(in_name) && !text[at + from.len()..].starts_with(in_name) {
            moved.extend([&text[done..at], to]);
            done = at + from.len();
        }
    }
    moved += &text[done..];
    python::with_usable_shebang(moved, to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_is_relocated() {
        let text = "/app\n/app/src '/app' /app2 /srv/app file:///app";
        assert_eq!(relocate(text, "/app", "/new"), "/new\n/new/src '/new' /app2 /srv/app file:///new");
    }
}
