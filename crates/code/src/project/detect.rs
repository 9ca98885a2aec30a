//! Works out a project's commands from its files. Where two runners are as likely, it says so and picks neither.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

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

/// When a detected project installs its dependencies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Install {
    /// Only if the user has not, so that a first run need not wait.
    IfMissing,
    /// Whenever its lock file changes, so that a change can add one.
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

/// Looks for one toolchain in a folder.
type Finder = fn(&Folder, &str, Install) -> Result<Found, Undecided>;

/// Each toolchain's manifests, and how to read them.
const TOOLCHAINS: [(&[&str], Finder); 4] = [
    (&["Cargo.toml"], rust),
    (&["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt"], python),
    (&["package.json"], script),
    (&["go.work", "go.mod"], go),
];

impl Project {
    /// The project that the files of `repository` suggest. It has no commands if no runner was found.
    pub fn detect(repository: &Folder, install: Install) -> Result<Self, Undecided> {
        let mut found = BTreeMap::<&str, Found>::new();
        for (manifests, find) in TOOLCHAINS {
            let mut tested = Vec::<&str>::new();
            for root in roots(repository, manifests) {
                // A workspace that runs its members' tests speaks for them.
                if tested.iter().any(|above| root.starts_with(&join(above, ""))) {
                    continue;
                }
                let commands = find(&repository.below(root), root, install)?;
                let here = found.entry(root).or_default();
                match (runner(here), runner(&commands)) {
                    (Some(one), Some(other)) => return Err(Undecided::new(root, [one, other])),
                    (None, Some(_)) => {
                        tested.push(root);
                        *here = commands;
                    }
                    (None, None) if here.is_empty() => *here = commands,
                    (_, None) => {}
                }
            }
        }
        if found.values().all(|commands| runner(commands).is_none()) {
            // Python needs no manifest.
            let loose = python(repository, "", install)?;
            return Ok(Self { commands: Commands(loose), ..Self::default() });
        }
        let commands = Commands(found.remove("").unwrap_or_default());
        let parts =
            found.into_iter().filter(|(_, commands)| runner(commands).is_some()).map(|(root, commands)| {
                (
                    root.replace('/', "-"),
                    Declared { root: root.into(), commands: Commands(commands), uses: Vec::new() },
                )
            });
        Ok(Self { commands, parts: parts.collect(), ..Self::default() })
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

fn rust(folder: &Folder, _: &str, _: Install) -> Result<Found, Undecided> {
    let runner = if folder.has(".config/nextest.toml") { Runner::Nextest } else { Runner::Cargo };
    let workspace =
        folder.read("Cargo.toml").parse::<toml::Table>().is_ok_and(|table| table.contains_key("workspace"));
    Ok(tested_by(
        runner,
        &format!("{}{}", runner.usual_command(), if workspace { " --workspace" } else { "" }),
    ))
}

fn go(folder: &Folder, _: &str, _: Install) -> Result<Found, Undecided> {
    let work = folder.read("go.work");
    let used =
        work.split_whitespace().filter(|word| folder.has(join(word, "go.mod").trim_start_matches("./")));
    let patterns =
        Vec::from_iter(used.map(|module| format!("./{}", join(module, "...").trim_start_matches("./"))));
    let packages = if patterns.is_empty() { "./...".into() } else { Line::Argv(patterns).to_string() };
    Ok(tested_by(Runner::Go, &format!("go test {packages}")))
}

fn python(folder: &Folder, _: &str, install: Install) -> Result<Found, Undecided> {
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
    let mut found = tested_by(Runner::Pytest, elsewhere.unwrap_or("pytest"));
    // This puts the checkout's code before any installed copy, which would hide every change.
    let sources = if folder.files().any(|file| file.starts_with("src/") && file.ends_with(".py")) {
        "src:."
    } else {
        "."
    };
    found.values_mut().for_each(|test| drop(test.env.insert("PYTHONPATH".into(), sources.into())));

    let installed = |program: &str| folder.path(".venv/bin").join(program).exists();
    let requirements = Vec::from_iter(
        folder.files().filter(|file| file.starts_with("requirements") && file.ends_with(".txt")),
    );
    let setup = if elsewhere.is_some() {
        None
    } else if folder.has("uv.lock") {
        Some(format!(
            "uv sync{}",
            if manifests.contains("[tool.uv.workspace]") { " --all-packages" } else { "" }
        ))
    } else if folder.has("poetry.lock") {
        Some("poetry install".into())
    } else if !requirements.is_empty() && install == Install::Always {
        let files = Line::Argv(requirements.iter().flat_map(|file| ["-r".into(), (*file).into()]).collect());
        Some(format!("python3 -m venv .venv && .venv/bin/pip install pytest {files}"))
    } else {
        None
    };
    if let Some(setup) = setup.filter(|_| install == Install::Always || !installed("python")) {
        found.insert("setup".into(), setup.as_str().into());
    }
    if installed("ruff")
        && (manifests.contains("[tool.ruff") || folder.has("ruff.toml") || folder.has(".ruff.toml"))
    {
        found.insert("lint".into(), "ruff check .".into());
    }
    if installed("mypy")
        && (manifests.contains("[tool.mypy]") || manifests.contains("[mypy]") || folder.has("mypy.ini"))
    {
        found.insert("typecheck".into(), "mypy .".into());
    }
    Ok(found)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Package {
    scripts: BTreeMap<String, String>,
    dependencies: BTreeMap<String, String>,
    dev_dependencies: BTreeMap<String, String>,
    workspaces: Option<serde_json::Value>,
}

fn script(folder: &Folder, root: &str, install: Install) -> Result<Found, Undecided> {
    let package: Package = serde_json::from_str(&folder.read("package.json")).unwrap_or_default();
    let managers = [
        ("pnpm-lock.yaml", "pnpm"),
        ("bun.lock", "bun"),
        ("bun.lockb", "bun"),
        ("yarn.lock", "yarn"),
        ("package-lock.json", "npm"),
    ];
    let locked = managers.into_iter().find(|(lock, _)| folder.has(lock)).map(|(_, manager)| manager);
    let manager = locked.unwrap_or("npm");
    let depends =
        |name: &str| package.dependencies.contains_key(name) || package.dev_dependencies.contains_key(name);
    let workspace = package.workspaces.is_some() || folder.has("pnpm-workspace.yaml");
    let script = package.scripts.get("test").filter(|script| !script.contains("no test specified"));
    let named =
        script.and_then(|script| Some((Runner::named_in(&Line::Shell(script.clone()).words())?, script)));
    let is_test =
        |file: &&str| file.contains(".test.") || file.contains(".spec.") || file.starts_with("test/");
    let imports =
        |module: &str| folder.files().filter(is_test).take(20).any(|file| folder.read(file).contains(module));
    let usual = |runner: Runner| tested_by(runner, runner.usual_command());
    let mut found = match (named, depends("vitest"), depends("jest")) {
        (Some((runner, _)), ..) if package.scripts.contains_key("pretest") => {
            tested_by(runner, &format!("{manager} run test"))
        }
        (Some((runner, script)), ..) => tested_by(runner, script),
        // The script hands over to the members, or starts a runner that pawl does not know.
        (None, ..) if script.is_some() && workspace => Found::new(),
        (None, true, true) => return Err(Undecided::new(root, [Runner::Vitest, Runner::Jest])),
        (None, true, false) => usual(Runner::Vitest),
        (None, false, true) => usual(Runner::Jest),
        (None, ..) if script.is_some() || workspace => Found::new(),
        (None, ..) if manager == "bun" || imports("bun:test") => usual(Runner::Bun),
        (None, ..) if imports("node:test") => usual(Runner::Node),
        (None, ..) => Found::new(),
    };
    if found.is_empty() && !workspace {
        return Ok(found);
    }
    if locked.is_some() && (install == Install::Always || !folder.path("node_modules").exists()) {
        // pnpm would stop to ask before it replaces packages that came from another store.
        let flags = if manager == "pnpm" { " --config.confirmModulesPurge=false" } else { "" };
        found.insert("setup".into(), format!("{manager} install{flags}").as_str().into());
    }
    for (name, script) in [("lint", "lint"), ("typecheck", "type-check"), ("typecheck", "typecheck")] {
        if package.scripts.contains_key(script) {
            found.insert(name.into(), format!("{manager} run {script}").as_str().into());
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Each command found in a project with these files.
    fn detect(install: Install, files: &[(&str, &str)]) -> Result<Vec<String>, Undecided> {
        let top = tempfile::tempdir().unwrap();
        for (file, text) in files {
            fs::create_dir_all(top.path().join(split(file).0)).unwrap();
            fs::write(top.path().join(file), text).unwrap();
        }
        let folder = Folder::new(top.path(), top.path(), files.iter().map(|(file, _)| file.to_string()));
        let project = Project::detect(&folder, install)?;
        let lines = project.parts().flat_map(|part| {
            part.commands.iter().map(move |(name, command)| format!("{}: {command}", part.label(name)))
        });
        Ok(lines.collect())
    }

    fn found(files: &[(&str, &str)]) -> Vec<String> {
        detect(Install::Always, files).unwrap()
    }

    #[test]
    fn python_projects_install_with_their_own_tool() {
        let with = |file| found(&[("pyproject.toml", ""), ("tests/test_a.py", ""), (file, "")]);
        assert_eq!(with("uv.lock"), ["setup: uv sync", "test: pytest"]);
        assert!(with("poetry.lock")[0].ends_with("poetry install"));
        assert!(with("requirements-dev.txt")[0].ends_with("pip install pytest -r requirements-dev.txt"));
        assert_eq!(found(&[("test_a.py", "")]), ["test: pytest"]);
    }

    #[test]
    fn a_first_run_uses_the_environment_that_is_there() {
        let files = [
            ("pyproject.toml", "[tool.pytest]\n[tool.ruff]"),
            ("uv.lock", ""),
            (".venv/bin/python", ""),
            (".venv/bin/ruff", ""),
        ];
        assert_eq!(detect(Install::IfMissing, &files).unwrap(), ["lint: ruff check .", "test: pytest"]);
    }

    #[test]
    fn the_test_script_decides_between_installed_runners() {
        let both = r#""devDependencies": {"jest": "30", "vitest": "4"}"#;
        let scripted =
            format!("\u{feff}{{{both}, \"scripts\": {{\"test\": \"jest --silent\", \"lint\": \"eslint\"}}}}");
        let expected = ["lint: npm run lint", "setup: npm install", "test: jest --silent"];
        assert_eq!(found(&[("package.json", &scripted), ("package-lock.json", "")]), expected);
        let error = detect(Install::Always, &[("package.json", &format!("{{{both}}}"))]).unwrap_err();
        assert_eq!(error.to_string(), "this project could be tested with vitest or with jest");
        assert_eq!(
            found(&[("package.json", "{}"), ("bun.lock", "")]),
            ["setup: bun install", "test: bun test"]
        );
    }

    #[test]
    fn two_toolchains_in_one_folder_are_not_guessed_between() {
        let files = [("Cargo.toml", ""), ("pyproject.toml", ""), ("tests/test_a.py", "")];
        assert_eq!(detect(Install::Always, &files), Err(Undecided::new("", [Runner::Cargo, Runner::Pytest])));
        assert_eq!(
            found(&[("Cargo.toml", ""), ("package.json", "{}"), ("pyproject.toml", "")]),
            ["test: cargo test"]
        );
    }

    #[test]
    fn a_workspace_is_one_command_or_a_part_for_each_member() {
        assert_eq!(
            found(&[("Cargo.toml", "[workspace]"), ("a/Cargo.toml", "")]),
            ["test: cargo test --workspace"]
        );
        let go = [("go.work", "use (\n\t.\n\t./b\n)"), ("go.mod", ""), ("b/go.mod", "")];
        assert_eq!(found(&go), ["test: go test ./... ./b/..."]);
        let members = [
            ("package.json", r#"{"scripts": {"test": "pnpm -r test"}}"#),
            ("pnpm-workspace.yaml", ""),
            ("pnpm-lock.yaml", ""),
            ("apps/web/package.json", r#"{"scripts": {"test": "vitest"}}"#),
            ("api/go.mod", ""),
            ("examples/a/go.mod", ""),
        ];
        assert_eq!(
            found(&members),
            [
                "setup: pnpm install --config.confirmModulesPurge=false",
                "api/test: go test ./...",
                "apps-web/test: vitest"
            ]
        );
    }
}
