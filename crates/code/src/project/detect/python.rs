//! Finds how a Python project is installed, linted and tested.

use super::{Found, Place, Undecided, setup, tested_by};
use crate::project::{Folder, Install, Line, Runner};
use crate::tree::split;

/// The names under which projects list what their tests need.
const FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "dev"];

pub(super) fn find(place: &Place) -> Result<Found, Undecided> {
    let folder = &place.folder;
    let manifests = ["pyproject.toml", "setup.cfg", "tox.ini"].map(|file| folder.read(file)).concat();
    let is_test = |file: &str| {
        let name = split(file).1;
        name.starts_with("test_") && name.ends_with(".py") || name.ends_with("_test.py")
    };
    if !(folder.files().any(is_test) || folder.has("pytest.ini") || manifests.contains("pytest")) {
        return Ok(Found::new());
    }
    // Only `.venv` is on every command's `PATH`.
    let elsewhere =
        Some("venv/bin/pytest").filter(|path| folder.path(path).exists() && !folder.path(".venv").exists());
    let mut found = tested_by(Runner::PYTEST, elsewhere.unwrap_or("pytest"));
    // This puts the checkout's code before any installed copy, which would hide every change.
    let has_src = folder.files().any(|file| file.starts_with("src/") && file.ends_with(".py"));
    let sources = if has_src { "src:." } else { "." };
    found.values_mut().for_each(|test| drop(test.env.insert("PYTHONPATH".into(), sources.into())));

    let installed = |program: &str| folder.path(".venv/bin").join(program).exists();
    let installer = elsewhere.is_none().then(|| installer(place)).flatten();
    found.extend(installer.map(|line| setup(&line, installed("pytest"))));
    if installed("ruff")
        && (manifests.contains("[tool.ruff") || folder.has("ruff.toml") || folder.has(".ruff.toml"))
    {
        found.insert("lint".into(), "ruff check .".into());
    }
    if installed("mypy")
        && (manifests.contains("[tool.mypy]")
            || manifests.contains("[mypy]")
            || folder.has("mypy.ini")
            || folder.has(".mypy.ini"))
    {
        found.insert("typecheck".into(), "mypy .".into());
    }
    Ok(found)
}

/// The command that makes `.venv`.
fn installer(place: &Place) -> Option<String> {
    let folder = &place.folder;
    let pyproject = toml::Value::Table(folder.read("pyproject.toml").parse().unwrap_or_default());
    if folder.has("uv.lock") {
        let is_workspace = at(&pyproject, &["tool", "uv", "workspace"]).is_some();
        return Some(if is_workspace { "uv sync --all-packages" } else { "uv sync" }.into());
    }
    if folder.has("poetry.lock") {
        return Some("poetry install".into());
    }
    let is_listed = |file: &&str| file.starts_with("requirements") && file.ends_with(".txt");
    let files = folder.files().filter(is_listed).filter(|file| !file.contains("doc"));
    let mut wanted: Vec<String> = files.flat_map(|file| ["-r".into(), file.into()]).collect();
    let must_install = place.install == Install::Always && !wanted.is_empty();
    // Those who work in a conda or system environment have the rest there too.
    if !must_install && !folder.path(".venv").exists() && (place.has_program)("pytest") {
        return None;
    }
    // Files such as `requirements-dev.txt` list tools, and leave the package's own needs to its manifest.
    if !folder.has("requirements.txt") {
        wanted.extend(package(folder, &pyproject).into_iter().flatten());
    }
    if wanted.is_empty() {
        return None;
    }
    // An environment that uv made has no pip.
    let is_uvs = folder.read(".venv/pyvenv.cfg").lines().any(|line| line.starts_with("uv ="));
    let (make, pip) = if is_uvs { ("uv venv", "uv pip") } else { ("python3 -m venv .venv", ".venv/bin/pip") };
    Some(format!("test -d .venv || {make} && {pip} install pytest {}", Line::Argv(wanted)))
}

/// The arguments with which pip installs the project itself and what its tests need, if it is a package.
fn package(folder: &Folder, pyproject: &toml::Value) -> Option<Vec<String>> {
    let first_of = |table: Option<&toml::Value>| {
        FOR_TESTS.into_iter().find_map(|name| Some((name, table?.get(name)?.as_array()?.clone())))
    };
    let extra = first_of(at(pyproject, &["project", "optional-dependencies"]));
    let itself = extra.map_or(".".into(), |(name, _)| format!(".[{name}]"));
    // `--group` needs pip 25.1, which is newer than what most Pythons come with.
    let group = first_of(pyproject.get("dependency-groups")).map(|(_, group)| group).unwrap_or_default();
    let group = group.iter().filter_map(toml::Value::as_str).map(String::from);
    let is_package =
        folder.has("setup.py") || ["project", "build-system"].iter().any(|key| pyproject.get(key).is_some());
    is_package.then(|| ["-e".into(), itself].into_iter().chain(group).collect())
}

fn at<'a>(top: &'a toml::Value, keys: &[&str]) -> Option<&'a toml::Value> {
    keys.iter().try_fold(top, |table, key| table.get(key))
}
