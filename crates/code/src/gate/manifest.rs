//! Judges a manifest key by key, since one file both lists dependencies and configures the checks.

use std::collections::BTreeSet;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::{Category, Touch};
use crate::Change;
use crate::syntax::{is_too_large, listed};
use crate::tree::{split, text_of};

/// Written by package managers, for whichever dependency a node added.
const LOCK_FILES: &str = "Cargo.lock uv.lock poetry.lock pdm.lock Pipfile.lock package-lock.json npm-shrinkwrap.json \
    pnpm-lock.yaml yarn.lock bun.lock bun.lockb go.sum go.work.sum";

/// Packages that run checks or supply assertions. Whoever replaces one decides the verdict.
const TOOLS: &str = "pytest pluggy hypothesis coverage ruff mypy flake8 pylint pyright python python3 \
    vitest vite jest expect chai mocha ava tinypool tinyspy typescript tsc tsx eslint prettier esbuild node bun npm npx \
    std core alloc test pretty_assertions similar-asserts assert_cmd assert_matches insta proptest quickcheck rstest";
const TOOL_PREFIXES: &str = "pytest- pytest_ @vitest/ @jest/ jest- eslint- github.com/stretchr/ github.com/google/go-cmp \
    github.com/onsi/ gotest.tools";

/// The tables under `[tool]`, and the sections of `setup.cfg`, that configure a check.
const PYTHON_CHECKS: &str = "pytest pytest_env coverage ruff mypy pyright basedpyright ty pyrefly pylint flake8 pycodestyle \
    black isort tox nox mutmut poe taskipy";

/// The keys of `package.json` that configure a check.
const SCRIPT_CHECKS: &str =
    "jest vitest mocha ava eslintConfig eslintIgnore prettier babel c8 nyc jest-junit xo";

/// A script is harness if its name holds one of these, or a check runs it, or an install does.
const CHECK_WORDS: [&str; 5] = ["test", "lint", "check", "tsc", "coverage"];
const INSTALL_SCRIPTS: &str = "preinstall install postinstall prepare preprepare postprepare prepublish";

/// The most bytes in the keys that lead to one value. Each value has its own copy of them.
const KEY_LIMIT: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Cargo,
    Pyproject,
    SetupCfg,
    SetupPy,
    Requirements { for_development: bool },
    Package,
    PnpmWorkspace,
    GoMod,
}

/// One value in a manifest, after the keys that lead to it. Each element of a list is an entry.
type Entry = (Vec<String>, String);

fn format(path: &str) -> Option<Format> {
    let (folder, name) = split(path);
    Some(match name {
        "Cargo.toml" => Format::Cargo,
        "pyproject.toml" => Format::Pyproject,
        "setup.cfg" => Format::SetupCfg,
        "setup.py" => Format::SetupPy,
        "package.json" => Format::Package,
        "pnpm-workspace.yaml" => Format::PnpmWorkspace,
        "go.mod" | "go.work" => Format::GoMod,
        _ if name.ends_with(".txt")
            && (name.contains("requirements") || split(folder).1 == "requirements") =>
        {
            Format::Requirements { for_development: name.contains("dev") || name.contains("test") }
        }
        _ => return None,
    })
}

pub(super) fn is_manifest(path: &str) -> bool {
    format(path).is_some()
}

/// What a change does, if its file is a manifest or a lock file.
///
/// The manifest of a `new_package` sets up checks that did not exist, so it can weaken none.
pub(super) fn touches(change: &Change, new_package: bool, scripts: &BTreeSet<String>) -> Option<Vec<Touch>> {
    if listed(LOCK_FILES, split(&change.path).1) {
        return Some(Vec::new());
    }
    let format = format(&change.path)?;
    let [old, new] = [&change.old, &change.new].map(|file| match file {
        Some(file) => entries(format, &text_of(Some(file))),
        None => Some(BTreeSet::new()),
    });
    let (Some(old), Some(new)) = (old, new) else {
        // What cannot be read cannot be cleared.
        return Some(vec![Touch::new(Category::Harness, None, change.old.is_some(), change.new.is_some())]);
    };
    let mut touches = BTreeSet::new();
    for (keys, value) in old.symmetric_difference(&new) {
        let path: Vec<_> = keys.iter().map(String::as_str).collect();
        let category = match meaning(format, &path, value, scripts) {
            Meaning::Anyone => continue,
            Meaning::Configures if !new_package => Category::Harness,
            Meaning::Replaces => Category::Harness,
            Meaning::Code | Meaning::Configures => Category::Code,
        };
        let first = (keys.clone(), String::new());
        let [was, is] =
            [&old, &new].map(|all| all.range(&first..).next().is_some_and(|(other, _)| other == keys));
        let is_list =
            keys.is_empty() || path.iter().any(|key| key.contains("dependenc")) && is_tool(package_of(value));
        let piece = if is_list { value.clone() } else { keys.join(".") };
        touches.insert(Touch::new(category, Some(format!("`{piece}`")), was, is));
    }
    Some(touches.into_iter().collect())
}

/// Why a TOML or JSON file does not parse.
pub(super) fn syntax_error(path: &str, text: &str) -> Option<String> {
    // Many other JSON files may hold comments.
    if listed("package.json package-lock.json", split(path).1) {
        return json::<IgnoredAny>(text).err().map(|error| error.to_string());
    }
    let error =
        (path.ends_with(".toml") && !is_too_large(text)).then(|| text.parse::<toml::Table>().err())??;
    let line =
        text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count()
            + 1;
    Some(format!("{} at line {line}", error.message()))
}

pub(super) fn json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
}

/// None if it does not parse, or is too large to.
fn entries(format: Format, text: &str) -> Option<BTreeSet<Entry>> {
    let document = match format {
        _ if is_too_large(text) => return None,
        Format::Cargo | Format::Pyproject => serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()?,
        Format::Package => json(text).ok()?,
        Format::SetupCfg
        | Format::SetupPy
        | Format::Requirements { .. }
        | Format::PnpmWorkspace
        | Format::GoMod => {
            return Some(lines(format, text));
        }
    };
    let mut entries = BTreeSet::new();
    let mut pending = vec![(Vec::<String>::new(), document)];
    while let Some((keys, value)) = pending.pop() {
        match value {
            _ if keys.iter().map(String::len).sum::<usize>() > KEY_LIMIT => return None,
            Value::Object(table) if !table.is_empty() => {
                pending.extend(table.into_iter().map(|(key, value)| ([&keys[..], &[key]].concat(), value)));
            }
            Value::Array(list) => pending.extend(list.into_iter().map(|value| (keys.clone(), value))),
            Value::String(text) => drop(entries.insert((keys, text))),
            other => drop(entries.insert((keys, other.to_string()))),
        }
    }
    Some(entries)
}

/// Each line that says something. In `setup.cfg` it comes after its section.
fn lines(format: Format, text: &str) -> BTreeSet<Entry> {
    let mut section = Vec::new();
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let entry = |line: &str| {
        if let Some(header) = line.strip_prefix('[').filter(|_| format == Format::SetupCfg) {
            section = header.split(']').take(1).map(|name| name.chars().take(KEY_LIMIT).collect()).collect();
        }
        (section.clone(), line.to_owned())
    };
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(entry).collect()
}

/// What an entry is for.
enum Meaning {
    Code,
    /// Says which checks run or how they judge.
    Configures,
    /// Plugs something into a test tool, or puts something in its place.
    Replaces,
    /// A dependency that either a tester or a coder may need.
    Anyone,
}

fn meaning(format: Format, keys: &[&str], value: &str, scripts: &BTreeSet<String>) -> Meaning {
    if value.contains("pytest11") || keys.contains(&"pytest11") {
        return Meaning::Replaces;
    }
    match format {
        Format::Cargo => cargo(keys, value),
        Format::Pyproject => pyproject(keys, value),
        Format::Package => package(keys, value, scripts),
        Format::SetupCfg
            if keys
                .iter()
                .flat_map(|section| section.split([':', '-', '.']))
                .any(|word| listed(PYTHON_CHECKS, word)) =>
        {
            Meaning::Configures
        }
        Format::SetupCfg | Format::SetupPy => Meaning::Code,
        Format::Requirements { for_development } => requirement(value, for_development),
        Format::PnpmWorkspace => {
            let name = package_of(value.trim_start_matches(['"', '\'']));
            let sets_up = listed("scriptShell nodeOptions pnpmfile patchedDependencies", name);
            if sets_up || is_tool(name) && is_elsewhere(value.split_once(": ").unwrap_or_default().1) {
                Meaning::Replaces
            } else {
                Meaning::Code
            }
        }
        Format::GoMod if value.contains("=>") && value.split_whitespace().any(is_tool) => Meaning::Replaces,
        // Go does not mark the modules that only tests need.
        Format::GoMod => Meaning::Anyone,
    }
}

fn cargo(keys: &[&str], value: &str) -> Meaning {
    match keys {
        ["workspace", rest @ ..] | ["target", _, rest @ ..] if !rest.is_empty() => cargo(rest, value),
        ["patch", _, name, ..] | ["replace", name, ..] if is_tool(package_of(name)) => Meaning::Replaces,
        [table, name, "path" | "git" | "package" | "registry"]
            if table.ends_with("dependencies") && is_tool(name) =>
        {
            Meaning::Replaces
        }
        ["dev-dependencies" | "dev_dependencies", ..] => Meaning::Anyone,
        ["lib" | "bin", "path"] if !value.ends_with(".rs") => Meaning::Replaces,
        ["test" | "lints" | "default-members", ..]
        | ["profile", "test" | "dev", ..]
        | ["package", "autotests" | "autolib" | "autobins"]
        | ["lib" | "bin" | "example" | "bench", "test" | "doctest"]
        | ["lib" | "bin" | "example", "harness"] => Meaning::Configures,
        _ => Meaning::Code,
    }
}

fn pyproject(keys: &[&str], value: &str) -> Meaning {
    match keys {
        ["tool", name, ..] if listed(PYTHON_CHECKS, name) => Meaning::Configures,
        ["tool", "hatch", "envs", ..] | ["tool", "pdm" | "rye", "scripts", ..] => Meaning::Configures,
        [.., "scripts" | "gui-scripts" | "console_scripts" | "sources", name]
        | ["tool", "uv", "sources", name, ..]
            if is_tool(name) =>
        {
            Meaning::Replaces
        }
        ["tool", "poetry", .., table, name] if table.ends_with("dependencies") => {
            requirement(name, keys[2] != "dependencies")
        }
        ["tool", "poetry", .., name, "path" | "git" | "url"] if is_tool(name) => Meaning::Replaces,
        ["dependency-groups", ..] | ["tool", _, "dev-dependencies", ..] => requirement(value, true),
        ["project", "optional-dependencies", extra] => {
            requirement(value, extra.starts_with("dev") || extra.starts_with("test"))
        }
        ["project", "dependencies"] | ["tool", "uv", "override-dependencies"] => requirement(value, false),
        _ => Meaning::Code,
    }
}

/// pytest loads every plugin that is installed, so adding one is already configuring it.
fn requirement(line: &str, for_development: bool) -> Meaning {
    let name = package_of(line).to_lowercase();
    if is_tool(&name) && (name.len() > "pytest".len() && name.starts_with("pytest") || line.contains('@')) {
        Meaning::Replaces
    } else if for_development {
        Meaning::Anyone
    } else {
        Meaning::Code
    }
}

fn package(keys: &[&str], value: &str, scripts: &BTreeSet<String>) -> Meaning {
    let names_a_tool = || {
        keys.iter()
            .skip(1)
            .flat_map(|key| key.split('>'))
            .any(|key| is_tool(package_of(key.trim_start_matches("**/"))))
    };
    match keys {
        ["name"] if is_tool(value) => Meaning::Replaces,
        ["bin", name] if is_tool(name) => Meaning::Replaces,
        ["scripts", name] if listed(INSTALL_SCRIPTS, name) => Meaning::Replaces,
        ["scripts", name]
            if scripts.contains(*name) || CHECK_WORDS.iter().any(|word| name.contains(word)) =>
        {
            Meaning::Configures
        }
        ["scripts", ..] => Meaning::Code,
        [key, ..] if listed(SCRIPT_CHECKS, key) => Meaning::Configures,
        [.., "patchedDependencies", _] if names_a_tool() => Meaning::Replaces,
        [table, _, ..]
            if (table.ends_with("ependencies") || listed("overrides resolutions pnpm", table))
                && names_a_tool()
                && is_elsewhere(value) =>
        {
            Meaning::Replaces
        }
        ["devDependencies", ..] => Meaning::Anyone,
        _ => Meaning::Code,
    }
}

/// Whether an npm version names a path, a repository or another package.
fn is_elsewhere(version: &str) -> bool {
    !version.starts_with("catalog:") && (version.contains([':', '/']) || version.starts_with('.'))
}

/// The name at the start of a requirement.
fn package_of(requirement: &str) -> &str {
    let ends =
        |(at, c): &(usize, char)| !(c.is_alphanumeric() || "-_./".contains(*c) || *c == '@' && *at == 0);
    requirement.char_indices().find(ends).map_or(requirement, |(end, _)| &requirement[..end])
}

fn is_tool(name: &str) -> bool {
    listed(TOOLS, name) || TOOL_PREFIXES.split_ascii_whitespace().any(|prefix| name.starts_with(prefix))
}
