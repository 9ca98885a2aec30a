//! Finds what the programs on a `PATH` need to read, without the home around them.
//!
//! A folder is granted whole only if it is known to be an installation. Of any other prefix, such as
//! `~/.local` or `~/.cargo`, only the folders that hold programs and libraries are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};

use parking_lot::Mutex;

use crate::environment::Variables;

/// The folders that every process can read.
pub(crate) const SYSTEM: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store", "/snap"];

/// Marks the root of a virtual environment, a conda environment, Go, a JDK or Homebrew.
const INSTALLATIONS: &[&str] = &["pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "Cellar"];
const PREFIX_FOLDERS: &[&str] = &["lib", "lib64", "libexec", "include"];
/// Settings inside an installation that may hold a registry's token.
#[cfg(target_os = "linux")]
const CREDENTIALS: &[&str] = &[".condarc", "condarc", "pip.conf", "etc/npmrc"];
const MAX_LINKS: usize = 16;
/// How long a search holds. A toolchain may be upgraded under a process that lives for weeks.
const REMEMBERED: Duration = Duration::from_secs(5);

/// What some programs need.
#[derive(Debug, Default)]
pub(crate) struct Needs {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) env: Variables,
}

/// What must be readable for `program` to run: its installation, and those that its links lead to.
pub fn needs_of(program: &Path) -> Vec<PathBuf> {
    find([], [&program.to_owned()]).paths
}

/// Whether `program` is a full path outside the system and the host's `PATH`, and so needs a grant of its own.
pub fn is_foreign(program: &Path) -> bool {
    let is_at_hand = is_system(program) || host_path().iter().any(|folder| program.parent() == Some(folder));
    program.is_absolute() && !(is_at_hand && plain(program) == program)
}

/// The folders on the host's `PATH`. A relative one would let a project's file stand in for any program.
pub(crate) fn host_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

/// What the programs in `folders` need, and `programs` too.
pub(crate) fn find<'a>(
    folders: impl IntoIterator<Item = &'a PathBuf>,
    programs: impl IntoIterator<Item = &'a PathBuf>,
) -> Needs {
    static SEEN: Mutex<BTreeMap<PathBuf, (Instant, Arc<Search>)>> = Mutex::new(BTreeMap::new());
    SEEN.lock().retain(|_, (searched, _)| searched.elapsed() < REMEMBERED);
    let mut all = Search::default();
    for folder in folders {
        let search = || (Instant::now(), Arc::new(Search::of(folder)));
        let found = Arc::clone(&SEEN.lock().entry(folder.clone()).or_insert_with(search).1);
        all.paths.extend(found.paths.iter().cloned());
        all.env.extend(found.env.clone());
    }
    for program in programs {
        all.program(program, MAX_LINKS);
    }
    let mut paths: Vec<PathBuf> = all.paths.into_iter().filter(|path| !is_system(path)).collect();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    Needs { paths, env: all.env }
}

/// The files in `tools` that may hold credentials.
#[cfg(target_os = "linux")]
pub(crate) fn credentials(tools: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    tools.iter().flat_map(|tool| CREDENTIALS.iter().map(|name| tool.join(name))).filter(|file| file.is_file())
}

#[derive(Debug, Default)]
struct Search {
    paths: BTreeSet<PathBuf>,
    env: Variables,
}

impl Search {
    fn of(folder: &Path) -> Self {
        let mut search = Self::default();
        search.folder(folder);
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                search.follow(&entry.path(), MAX_LINKS);
            }
        }
        search
    }

    /// Grants a folder of programs, and what they keep beside it.
    fn folder(&mut self, folder: &Path) {
        if !self.grant(folder) || is_system(folder) {
            return;
        }
        let Some(prefix) = folder.parent() else { return };
        if folder.ends_with("shims") {
            self.version_manager(prefix);
        } else if INSTALLATIONS.iter().any(|mark| prefix.join(mark).exists()) && !prefix.ends_with(".local") {
            self.grant(prefix);
            // A virtual environment's interpreter is a link to the real one.
            self.follow(&folder.join("python"), MAX_LINKS);
        } else if folder.ends_with("bin") && !holds_home(prefix) {
            for name in PREFIX_FOLDERS {
                self.grant(&prefix.join(name));
            }
            if prefix.ends_with(".local") {
                self.env.insert("PYTHONUSERBASE".into(), prefix.into());
            }
        }
        if folder.join("rustup").exists() {
            self.rustup(prefix);
        }
    }

    /// pyenv, rbenv, asdf and mise: their shims pick one of the versions that lie beside them.
    fn version_manager(&mut self, root: &Path) {
        self.grant(root);
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        match name.trim_start_matches('.') {
            "asdf" => self.env.insert("ASDF_DATA_DIR".into(), root.into()),
            "mise" => self.env.insert("MISE_DATA_DIR".into(), root.into()),
            _ => None,
        };
    }

    fn rustup(&mut self, cargo_home: &Path) {
        let named = env::var_os("RUSTUP_HOME").map(PathBuf::from);
        let usual =
            [env::home_dir().map(|home| home.join(".rustup")), Some(cargo_home.with_file_name(".rustup"))];
        if let Some(root) =
            [named].into_iter().chain(usual).flatten().find(|root| root.join("toolchains").is_dir())
        {
            self.grant(&root);
            self.env.insert("RUSTUP_HOME".into(), root.into());
        }
    }

    fn program(&mut self, program: &Path, links: usize) {
        let program = &plain(program);
        if which::which(program).is_err() {
            return;
        }
        let is_prefixed = |folder: &Path| folder.ends_with("bin") && !folder.parent().is_some_and(holds_home);
        let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        match (packages, program.parent()) {
            (Some(packages), _) => drop(self.grant(packages)),
            (None, Some(folder)) if is_prefixed(folder) && !self.paths.contains(folder) => {
                self.folder(folder)
            }
            (None, _) => drop(self.grant(program)),
        }
        self.follow(program, links);
    }

    /// Follows one link at a time, since each path on the way must exist in the sandbox.
    fn follow(&mut self, link: &Path, links: usize) {
        if let (Ok(target), Some(folder), 1..) = (fs::read_link(link), link.parent(), links) {
            let target = plain(&folder.join(target));
            if is_system(&target) && is_system(link) || target.starts_with("/etc/alternatives") {
                self.follow(&target, links - 1);
            } else {
                self.program(&target, links - 1);
            }
        }
    }

    fn grant(&mut self, path: &Path) -> bool {
        let fit = path.is_absolute() && !holds_home(path) && path != env::temp_dir() && path.exists();
        if fit {
            self.paths.insert(plain(path));
        }
        fit
    }
}

fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system))
}

fn holds_home(path: &Path) -> bool {
    path.parent().is_none() || env::home_dir().is_some_and(|home| home.starts_with(path))
}

/// `path` without `.` and `..`.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn toolchains_are_found_without_what_lies_around_them() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().join(path);
        for file in [
            ".cargo/bin/cargo",
            ".cargo/credentials.toml",
            ".local/bin/script",
            ".local/share/keyrings/login",
            ".local/share/pipx/ruff/pyvenv.cfg",
            ".local/share/pipx/ruff/bin/ruff",
            ".local/share/uv/python/bin/python3",
            ".local/share/uv/python/lib/os.py",
            ".pyenv/shims/python",
            "js/node_modules/vitest/cli.js",
            "js/notes.txt",
        ] {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), "").unwrap();
            fs::set_permissions(at(file), fs::Permissions::from_mode(0o755)).unwrap();
        }
        symlink("../share/pipx/ruff/bin/ruff", at(".local/bin/ruff")).unwrap();
        symlink(at(".local/share/uv/python/bin/python3"), at(".local/share/pipx/ruff/bin/python")).unwrap();
        symlink(at("js/node_modules/vitest/cli.js"), at(".local/bin/vitest")).unwrap();
        symlink("circle", at(".local/bin/circle")).unwrap();

        let found = find(&[".cargo/bin", ".local/bin", ".pyenv/shims", "missing"].map(at), []);
        let expected = [
            ".cargo/bin",
            ".local/bin",
            ".local/share/pipx/ruff",
            ".local/share/uv/python/bin",
            ".local/share/uv/python/lib",
            ".pyenv",
            "js/node_modules",
        ];
        assert_eq!(found.paths, expected.map(at));
    }
}
