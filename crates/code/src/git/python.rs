//! Makes Python import a project's packages from the checkout, however the user installed them.
//!
//! The packages are listed from the user's folder, so a file that a node adds can never take the place
//! of an installed one, such as the test runner's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pawl_sandbox::Jail;
use percent_encoding::percent_decode_str;

use super::disk;
use super::objects::Listing;
use super::pool::Slot;
use super::shares::Share;
use crate::Error;
use crate::tree::split;

const MANIFESTS: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg"];
/// The folders of a project that packages are usually installed from.
const ROOTS: &[&str] = &["src", "lib", "python"];
/// Names that are no part of what a project installs.
const AUXILIARY: &[&str] = &["test", "tests", "docs", "examples", "fixtures", "setup.py", "conftest.py"];
/// The longest `#!` line that every kernel reads whole.
const MAX_SHEBANG: usize = 127;

/// Each package or module of the project, by the path that it is installed at, and where its source is.
pub(super) type Sources = BTreeMap<PathBuf, PathBuf>;

/// Entries of a virtual environment that become a link to the checkout, or with None are left out.
pub(super) type StandIns = BTreeMap<PathBuf, Option<PathBuf>>;

/// The packages of each Python project near the top of the user's folder.
pub(super) fn sources(root: &Path, listing: &Listing) -> Sources {
    let is_project = |(folder, name): &(&str, &str)| {
        MANIFESTS.contains(name)
            && folder.matches('/').count() < 3
            && !folder.split('/').any(|n| AUXILIARY.contains(&n))
    };
    let mut manifests: Vec<_> = listing.paths.iter().map(|path| split(path)).filter(is_project).collect();
    manifests.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
    let mut sources = Sources::new();
    for (folder, name) in manifests {
        let Ok(manifest) = fs::read_to_string(root.join(folder).join(name)) else { continue };
        let (folder, manifest) = (Path::new(folder), manifest.to_lowercase().replace('-', "_"));
        for name in
            disk::names(&root.join(folder)).into_iter().filter(|name| !AUXILIARY.contains(&name.as_str()))
        {
            let source = folder.join(&name);
            // A lone file at the top is a script, unless the manifest speaks of it.
            let is_module =
                name.strip_suffix(".py").is_some_and(|stem| manifest.contains(&stem.to_lowercase()));
            if is_module || root.join(&source).join("__init__.py").is_file() {
                sources.insert(name.into(), source);
            } else if ROOTS.contains(&name.as_str()) {
                collect(root, &source, Path::new(""), &mut sources);
            }
        }
    }
    sources
}

/// Adds what lies in `folder`, which is installed as `namespace`.
fn collect(root: &Path, folder: &Path, namespace: &Path, sources: &mut Sources) {
    for name in disk::names(&root.join(folder)).into_iter().filter(|name| !AUXILIARY.contains(&name.as_str()))
    {
        let (source, installed) = (folder.join(&name), namespace.join(&name));
        if name.ends_with(".py") || root.join(&source).join("__init__.py").is_file() {
            sources.insert(installed, source);
        } else if !name.contains('.') && installed.iter().count() < 3 {
            collect(root, &source, &installed, sources);
        }
    }
}

/// What must change in a virtual environment that holds a copy of the project instead of a pointer to it.
pub(super) fn stand_ins(venv: &Share, sources: &Sources, cwd: &Path) -> StandIns {
    let (mut stand_ins, top) = (StandIns::new(), venv.source());
    for version in disk::names(&top.join("lib")) {
        let packages = Path::new("lib").join(version).join("site-packages");
        for (installed, source) in sources {
            let copy = top.join(&packages).join(installed);
            if copy.is_file() || copy.join("__init__.py").is_file() {
                stand_ins.insert(packages.join(installed), Some(cwd.join(source)));
            }
        }
        // Where no source was found for a copy, it is better that it cannot be imported at all.
        for record in disk::names(&top.join(&packages)).iter().filter(|name| name.ends_with(".dist-info")) {
            let copied = copied_modules(&top.join(&packages).join(record), &venv.seen_at).unwrap_or_default();
            for module in copied.into_iter().map(|module| packages.join(module)) {
                stand_ins.entry(module).or_insert(None);
            }
        }
    }
    stand_ins
}

/// The modules of a distribution, if it was installed from inside `root` and not as editable.
fn copied_modules(record: &Path, root: &Path) -> Option<Vec<String>> {
    let origin: serde_json::Value =
        serde_json::from_slice(&fs::read(record.join("direct_url.json")).ok()?).ok()?;
    let from = percent_decode_str(origin["url"].as_str()?.strip_prefix("file://")?).decode_utf8_lossy();
    // A wheel that is kept in the repository is someone else's code.
    if origin["dir_info"]["editable"] == true
        || !origin["dir_info"].is_object()
        || !Path::new(&*from).starts_with(root)
    {
        return None;
    }
    let files = fs::read_to_string(record.join("RECORD")).ok()?;
    Some(files.lines().filter_map(|row| Some(format!("{}.py", row.split_once(".py,")?.0))).collect())
}

/// Puts the checkout's packages ahead of any copy that a Python outside the repository has installed.
pub(super) fn put_first(sources: &Sources, slot: &Slot, jail: &mut Jail) -> Result<(), Error> {
    let links = slot.folder.join("python");
    disk::remove(&links)?;
    let mut linked: Option<&Path> = None;
    for (installed, source) in sources {
        if !linked.is_some_and(|outer| installed.starts_with(outer)) {
            disk::link(&links.join(installed), &jail.cwd().join(source))?;
            linked = Some(installed);
        }
    }
    if linked.is_some() {
        jail.env.insert("PYTHONPATH".into(), links.to_string_lossy().into_owned());
        jail.read.push(links);
    }
    Ok(())
}

/// A script whose interpreter now lies under `folder`, started through `sh` if a `#!` line cannot name that.
pub(super) fn with_usable_shebang(script: String, folder: &str) -> String {
    if let Some((line, body)) = script.split_once('\n')
        && let Some(interpreter) = line.strip_prefix("#!").filter(|path| path.starts_with(folder))
        && split(interpreter).1.starts_with("python")
        && (folder.contains(' ') || line.len() > MAX_SHEBANG)
    {
        // To `sh` the second line is a command, and to Python the start of a string.
        return format!("#!/bin/sh\n'''exec' \"{interpreter}\" \"$0\" \"$@\"\n' '''\n{body}");
    }
    script
}
