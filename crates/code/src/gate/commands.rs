//! Follows the project's commands to the scripts, Makefiles and set-up files that they use.
//!
//! A file that a command only looks at, as in `ruff check calc.py`, is not one of them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::layout::Globs;
use super::manifest;
use crate::Tree;
use crate::syntax::{Family, listed};
use crate::tree::{join, split};

/// Words after which the next word is still a program.
const LAUNCHERS: &str = "sh bash dash zsh . source exec env time nice xargs then else do if ! uv poetry pdm pipenv hatch \
    npx bunx run cross-env python python3 node bun deno tsx ts-node ruby perl";

/// Options whose value is a file or module that the tool loads.
const LOADING_OPTIONS: &str = "-c --config --config-file --rcfile -f --file -r --require --import --loader --preload -p \
    --project --env-file --reporter --test-reporter";

/// Tools that read their tasks from a file, and the names that the file can have.
const TASK_FILES: [(&str, &str); 3] = [
    ("make", "GNUmakefile makefile Makefile"),
    ("just", "justfile Justfile .justfile"),
    ("task", "Taskfile.yml Taskfile.yaml"),
];

/// The endings under which a module is looked for.
const ENDINGS: [&str; 9] = ["", ".py", "/__init__.py", ".ts", ".js", ".mjs", ".cjs", ".mts", ".tsx"];

/// What the checks use, beyond what is harness by name.
#[derive(Default)]
pub(super) struct Used {
    /// They need not exist: a `GNUmakefile` would be read in place of the `Makefile`.
    pub files: BTreeSet<String>,
    /// Names in a `package.json`'s `scripts`.
    pub scripts: BTreeSet<String>,
    /// The names under which pytest is set to collect tests.
    pub python_files: Globs,
}

impl Used {
    pub(super) fn by(commands: &[(String, String)], tree: &dyn Tree) -> Self {
        let mut used = Self::default();
        let mut pending = commands.to_vec();
        let mut seen = BTreeSet::new();
        while let Some(command) = pending.pop() {
            if seen.insert(command.clone()) {
                let (folder, text) = command;
                for simple in text.split(['\n', ';', '&', '|', '(', ')', '`']) {
                    used.follow(&folder, simple, tree, &mut pending);
                }
            }
        }
        used.read_configuration(tree);
        used
    }

    /// Notes what one simple command uses, and queues the text of the scripts that it runs.
    fn follow(&mut self, folder: &str, command: &str, tree: &dyn Tree, pending: &mut Vec<(String, String)>) {
        let words: Vec<_> =
            command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '@'])).collect();
        let mut expects_program = true;
        for (at, word) in words.iter().enumerate() {
            let previous = at.checked_sub(1).map_or("", |before| words[before]);
            let (option, value) = word.split_once('=').unwrap_or((previous, word));
            let is_program = expects_program && !word.starts_with('-') && !word.contains('=');
            let mut files = Vec::new();
            if is_program || listed(LOADING_OPTIONS, option) || listed("include -include", previous) {
                files.extend(resolve(folder, value, option == "-p", tree));
            }
            if is_program {
                let program = split(word).1;
                expects_program = listed(LAUNCHERS, program);
                let names = TASK_FILES
                    .iter()
                    .filter(|(tool, _)| *tool == program)
                    .flat_map(|(_, names)| names.split(' '));
                let moved =
                    words.windows(2).find(|pair| pair[0] == "-C").and_then(|pair| join(folder, pair[1]));
                files.extend(names.filter_map(|name| join(moved.as_deref().unwrap_or(folder), name)));
                if listed("npm pnpm yarn bun node run-s run-p npm-run-all turbo", program) {
                    self.follow_scripts(folder, &words[at + 1..], tree, pending);
                }
            }
            // A manifest is judged key by key, and a requirements file lists dependencies.
            for file in files.into_iter().filter(|file| !manifest::is_manifest(file)) {
                pending.extend(
                    tree.text(&file)
                        .filter(|_| Family::of(&file).is_none())
                        .map(|text| (folder.to_owned(), text)),
                );
                self.files.insert(file);
            }
        }
    }

    fn follow_scripts(
        &mut self,
        folder: &str,
        words: &[&str],
        tree: &dyn Tree,
        pending: &mut Vec<(String, String)>,
    ) {
        let package = join(folder, "package.json")
            .and_then(|path| manifest::json(&tree.text(&path)?).ok())
            .unwrap_or_default();
        for name in words.iter().flat_map(|word| ["", "pre", "post"].map(|hook| format!("{hook}{word}"))) {
            pending
                .extend(package["scripts"][&name].as_str().map(|text| (folder.to_owned(), text.to_owned())));
            self.scripts.insert(name);
        }
    }

    /// Notes the plugins and set-up files that the runners' configuration names.
    fn read_configuration(&mut self, tree: &dyn Tree) {
        static LOADS: LazyLock<Regex> = LazyLock::new(|| {
            let keys = "setupFiles|setupFilesAfterEnv|globalSetup|globalTeardown|preload|testEnvironment|testRunner|\
                runner|reporters|snapshotSerializers|testResultsProcessor|resolver|pytest_plugins|addopts|python_files";
            Regex::new(&format!(r#"\b({keys})["']?\s*[:=]\s*(\[[^\]]*|\([^)]*|[^\n]*)"#))
                .expect("the pattern is valid")
        });
        let configures = |name: &str| {
            listed(
                "conftest.py pyproject.toml setup.cfg tox.ini pytest.ini pytest.toml package.json bunfig.toml",
                name,
            ) || ["vite.config.", "vitest.", "jest."].iter().any(|start| name.starts_with(start))
        };
        let mut python_files = Vec::new();
        for path in
            tree.paths().iter().filter(|path| configures(split(path).1) && !path.contains("node_modules/"))
        {
            for found in LOADS.captures_iter(&tree.text(path).unwrap_or_default()) {
                let words: Vec<_> = found[2]
                    .split(|c: char| c.is_whitespace() || "\"'`,[]()".contains(c))
                    .filter(|word| !word.is_empty())
                    .collect();
                let loaded: Vec<_> = match &found[1] {
                    "python_files" => {
                        // A pattern that takes every module says that tests lie among the code.
                        python_files.extend(
                            words
                                .iter()
                                .filter(|glob| glob.ends_with(".py") && **glob != "*.py")
                                .map(|glob| format!("**/{glob}")),
                        );
                        continue;
                    }
                    "addopts" => {
                        words.windows(2).filter(|pair| pair[0] == "-p").map(|pair| pair[1]).collect()
                    }
                    _ => words,
                };
                let dotted = listed("addopts pytest_plugins", &found[1]);
                for word in loaded.into_iter().filter(|word| dotted || word.contains(['.', '/'])) {
                    for folder in [split(path).0, ""] {
                        self.files.extend(resolve(
                            folder,
                            word.trim_start_matches("<rootDir>/"),
                            dotted,
                            tree,
                        ));
                    }
                }
            }
        }
        self.python_files = Globs::new(python_files).unwrap_or_default();
    }
}

/// The file that `word` names, as a path or, if `dotted`, as a Python module.
fn resolve(folder: &str, word: &str, dotted: bool, tree: &dyn Tree) -> Option<String> {
    let module = word.replace('.', "/");
    let stems =
        if dotted { vec![word.to_owned(), format!("src/{module}"), module] } else { vec![word.to_owned()] };
    // A bare word such as `cargo` is found on PATH, not beside a `cargo.py`.
    let endings = if dotted || word.contains('/') { &ENDINGS[..] } else { &ENDINGS[..1] };
    let candidates =
        stems.iter().flat_map(|stem| endings.iter().map(move |ending| format!("{stem}{ending}")));
    candidates.filter_map(|path| join(folder, &path)).find(|path| tree.holds(path))
}
