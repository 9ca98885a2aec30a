//! Works out a project's commands from its files. Where two runners are as likely, it says so and picks neither.

mod javascript;
mod python;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use super::folder::join;
use super::{Command, Commands, Declared, Folder, Line, Project, Runner};
use crate::tree::split;

/// Folders whose manifests are not parts of the project.
const ASIDE: [&str; 14] = [
    "bench",
    "benches",
    "demo",
    "docs",
    "example",
    "examples",
    "fixtures",
    "fuzz",
    "node_modules",
    "test",
    "testdata",
    "tests",
    "third_party",
    "vendor",
];

/// How many folders down a part may lie.
const DEPTH: usize = 3;

/// Whether a project's requirements are installed although its runner is already on `PATH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Install {
    /// No, so that a first run need not wait.
    IfMissing,
    /// Yes, so that the project's file also works on other machines.
    Always,
}

/// One folder could be tested in two ways.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place} could be tested with {} or with {}", .runners[0], .runners[1])]
pub struct Undecided {
    place: String,
    runners: [Runner; 2],
}

impl Undecided {
    fn new(root: &str, runners: [Runner; 2]) -> Self {
        Self { place: if root.is_empty() { "this project".into() } else { format!("{root}/") }, runners }
    }

    /// The next step.
    pub fn hint(&self) -> Option<String> {
        let (file, runner) = (Project::FILE, self.runners[0]);
        Some(format!(
            "Name one in {file}, as in `commands: {{test: {{runner: {runner}}}}}`, or give each one of its `parts`"
        ))
    }
}

/// What one toolchain offers in one folder.
type Found = BTreeMap<String, Command>;

/// A folder that holds a manifest.
struct Place<'a> {
    folder: Folder,
    root: &'a str,
    /// Whether it lies inside another project of the same toolchain.
    is_nested: bool,
    install: Install,
    has_program: &'a dyn Fn(&str) -> bool,
}

/// Looks for one toolchain in a folder.
type Finder = fn(&Place) -> Result<Found, Undecided>;

/// Each toolchain's manifests, and how to read them.
const TOOLCHAINS: [(&[&str], Finder); 4] = [
    (&["Cargo.toml"], rust),
    (&["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt"], python::find),
    (&["package.json"], javascript::find),
    (&["go.work", "go.mod"], go),
];

impl Project {
    /// The project that the files of `repository` suggest. It has no commands if no runner was found.
    pub fn detect(repository: &Folder, install: Install) -> Result<Self, Undecided> {
        Self::detect_among(repository, install, &|program| which::which(program).is_ok())
    }

    fn detect_among(
        repository: &Folder,
        install: Install,
        has_program: &dyn Fn(&str) -> bool,
    ) -> Result<Self, Undecided> {
        let place =
            |root, is_nested| Place { folder: repository.below(root), root, is_nested, install, has_program };
        let mut found = BTreeMap::<&str, Found>::new();
        for (manifests, find) in TOOLCHAINS {
            let (mut tested, mut above) = (Vec::<&str>::new(), Vec::<&str>::new());
            for root in roots(repository, manifests) {
                let is_below =
                    |folders: &[&str]| folders.iter().any(|folder| root.starts_with(&join(folder, "")));
                // A workspace that runs its members' tests speaks for them.
                if is_below(&tested) {
                    continue;
                }
                let commands = find(&place(root, is_below(&above)))?;
                above.extend((!commands.is_empty()).then_some(root));
                let here = found.entry(root).or_default();
                match (runner(here), runner(&commands)) {
                    (Some(one), Some(other)) => return Err(Undecided::new(root, [one, other])),
                    (None, Some(_)) => {
                        // `./...` stops at a folder that has its own `go.mod`.
                        let stops_short =
                            runner(&commands) == Some(Runner::GO) && !repository.has(&join(root, "go.work"));
                        tested.extend((!stops_short).then_some(root));
                        *here = commands;
                    }
                    (None, None) if here.is_empty() => *here = commands,
                    (_, None) => {}
                }
            }
        }
        if found.values().all(|commands| runner(commands).is_none()) {
            // Python needs no manifest.
            let loose = python::find(&place("", false))?;
            return Ok(Self { commands: Commands(loose), ..Self::default() });
        }
        let commands = Commands(found.remove("").unwrap_or_default());
        let mut parts = BTreeMap::new();
        for (root, commands) in found.into_iter().filter(|(_, commands)| runner(commands).is_some()) {
            // `a/b` must not take the place of `a-b`, whose tests would then never run.
            let mut name = root.replace('/', "-");
            while parts.contains_key(&name) {
                name += "-2";
            }
            parts
                .insert(name, Declared { root: root.into(), commands: Commands(commands), uses: Vec::new() });
        }
        Ok(Self { commands, parts, ..Self::default() })
    }
}

/// The folders that hold one of `manifests`, each before those inside it.
fn roots<'a>(repository: &'a Folder, manifests: &[&str]) -> BTreeSet<&'a str> {
    let folders =
        repository.files().map(split).filter(|(_, name)| manifests.contains(name)).map(|(folder, _)| folder);
    let is_part = |folder: &&str| {
        folder.split('/').count() <= DEPTH
            && !folder.split('/').any(|name| ASIDE.contains(&name) || name.starts_with('.'))
    };
    folders.filter(is_part).collect()
}

fn runner(commands: &Found) -> Option<Runner> {
    commands.get("test")?.runner()
}

fn tested_by(runner: Runner, line: &str) -> Found {
    Found::from([("test".into(), Command { runner: Some(runner), ..Command::from(line) })])
}

/// With an environment that `is_installed` already, it waits until a change alters a manifest.
fn setup(line: &str, is_installed: bool) -> (String, Command) {
    ("setup".into(), Command { lazy: is_installed, ..Command::from(line) })
}

fn rust(Place { folder, .. }: &Place) -> Result<Found, Undecided> {
    let runner = if folder.has(".config/nextest.toml") { Runner::NEXTEST } else { Runner::CARGO };
    let workspace =
        folder.read("Cargo.toml").parse::<toml::Table>().is_ok_and(|table| table.contains_key("workspace"));
    Ok(tested_by(
        runner,
        &format!("{}{}", runner.usual_command(), if workspace { " --workspace" } else { "" }),
    ))
}

fn go(Place { folder, is_nested, .. }: &Place) -> Result<Found, Undecided> {
    // Such a module usually only pins the versions of tools.
    if *is_nested && !folder.files().any(|file| file.ends_with("_test.go")) {
        return Ok(Found::new());
    }
    let work = folder.read("go.work");
    // A `replace` names a module too, but one that is no member.
    let lines = work.lines().filter_map(|line| line.split("//").next()).filter(|line| !line.contains("=>"));
    let words = lines.flat_map(str::split_whitespace).map(|word| word.trim_matches(['"', '/']));
    let used = words.filter(|word| folder.has(join(word, "go.mod").trim_start_matches("./")));
    let patterns =
        Vec::from_iter(used.map(|module| format!("./{}", join(module, "...").trim_start_matches("./"))));
    let packages = if patterns.is_empty() { "./...".into() } else { Line::Argv(patterns).to_string() };
    Ok(tested_by(Runner::GO, &format!("go test {packages}")))
}
