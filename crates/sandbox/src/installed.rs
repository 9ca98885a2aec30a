//! Describes the installed tools, so that a result that was kept is not believed once they have changed.
//!
//! It starts no program: a script may call any of them, and a version manager's shim stays the same when the
//! version behind it changes. A description that changes for nothing costs only a repeated run.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{environment, toolchains};

/// What changes, below an installation, with its version or its packages. `*` ends a name that may go on.
const MARKS: &[&str] = &[
    "bin",
    "lib/node_modules",
    "lib/python*/site-packages",
    "lib/python*/dist-packages",
    // What rustup, pyenv and rbenv have chosen.
    "settings.toml",
    "version",
];

/// Where rustup, pyenv, rbenv, asdf and mise keep their installations.
const MANAGED: &[&str] = &["toolchains/*", "versions/*", "installs/*/*"];

/// Rewritten whenever a shared library is installed.
const LIBRARIES: &str = "/etc/ld.so.cache";

/// A text that changes with the programs on `PATH` and in `also`, with the packages installed beside them, and
/// with the variables that choose among them. Machines that were made from one image give the same one.
pub fn installed(also: &[PathBuf]) -> String {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = also.iter().cloned().chain(env::split_paths(&path).filter(|folder| folder.is_absolute()));
    let mut text = format!("{} {:?}\n", env::consts::ARCH, environment::inherited(false));
    stamp(&mut text, Path::new(LIBRARIES));
    text + &describe(folders)
}

fn describe(folders: impl Iterator<Item = PathBuf>) -> String {
    let (mut text, mut seen) = (String::new(), BTreeSet::new());
    let folders = folders.filter(|folder| folder.canonicalize().is_ok_and(|real| seen.insert(real)));
    let folders = Vec::from_iter(folders);
    for folder in &folders {
        // Under WSL, `PATH` holds thousands of these, on a slow mount.
        let is_foreign = |file: &PathBuf| file.extension().is_some_and(|end| end == "exe" || end == "dll");
        for program in matching(folder, "*").iter().filter(|file| !is_foreign(file)) {
            let is_program = |facts: &fs::Metadata| facts.is_file() && facts.mode() & 0o111 != 0;
            if let Some(facts) = fs::metadata(program).ok().filter(is_program) {
                line(&mut text, program, &facts);
            }
        }
    }
    let around = folders.iter().filter_map(|folder| folder.parent()).map(PathBuf::from);
    for root in BTreeSet::from_iter(around.chain(toolchains::find(&folders, None).paths)) {
        let managed = MANAGED.iter().flat_map(|pattern| matching(&root, pattern));
        for installation in managed.chain([root.clone()]) {
            MARKS.iter().flat_map(|mark| matching(&installation, mark)).for_each(|it| stamp(&mut text, &it));
        }
    }
    text
}

/// The paths below `root` that fit `pattern`, in order. They need not exist.
fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![root.into()], |folders: Vec<PathBuf>, name| {
        let Some(start) = name.strip_suffix('*') else {
            return folders.iter().map(|folder| folder.join(name)).collect();
        };
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let fitting = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
        let mut paths = Vec::from_iter(fitting.map(|entry| entry.path()));
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        paths
    })
}

/// A folder's time changes when an entry is added, removed or replaced.
fn stamp(text: &mut String, path: &Path) {
    if let Ok(facts) = fs::metadata(path) {
        line(text, path, &facts);
    }
}

fn line(text: &mut String, path: &Path, facts: &fs::Metadata) {
    let size = if facts.is_dir() { 0 } else { facts.len() };
    let _ = writeln!(text, "{} {size} {}.{}", path.display(), facts.mtime(), facts.mtime_nsec());
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn an_upgrade_shows_however_far_it_lies_behind_the_path() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().join(path);
        let install = |file: &str, text: &str| {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), text).unwrap();
            fs::set_permissions(at(file), fs::Permissions::from_mode(0o755)).unwrap();
        };
        let (interpreter, packages) =
            (".pyenv/versions/3/bin", ".pyenv/versions/3/lib/python3/site-packages");
        for file in ["tools/go", "node/bin/node", ".pyenv/shims/python", ".pyenv/version"] {
            install(file, "old");
        }
        symlink(at("node/bin/node"), at("tools/node")).unwrap();
        for folder in [interpreter, packages] {
            fs::create_dir_all(at(folder)).unwrap();
            // The clock may not tick before the folder is changed.
            fs::File::open(at(folder)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        let now = || describe(["tools", ".pyenv/shims"].map(at).into_iter());

        let mut before = now();
        fs::write(at("tools/notes.log"), "").unwrap();
        assert_eq!(now(), before);
        let (python, plugin) = (format!("{interpreter}/python"), format!("{packages}/plugin.py"));
        for file in ["tools/go", "node/bin/node", ".pyenv/version", &python, &plugin] {
            install(file, "newer");
            assert_ne!(std::mem::replace(&mut before, now()), before, "{file}");
        }
    }
}
