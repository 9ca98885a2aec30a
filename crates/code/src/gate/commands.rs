//! Follows the project's commands to the scripts, Makefiles and set-up files that they use.
//!
//! A file that a command only looks at, as in `ruff check calc.py`, is not one of them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::layout::Globs;
use super::{manifest, tasks};
use crate::Tree;
use crate::syntax::{Family, listed};
use crate::tree::{join, split};

/// Words after which the next word is still a program.
const LAUNCHERS: &str = "sh bash dash zsh . source exec env time nice xargs then else do if ! uv poetry pdm pipenv hatch \
    npx bunx run cross-env python python3 node bun deno tsx ts-node ruby perl";

/// Options whose value is a file or module that the tool loads.
const LOADING_OPTIONS: &str = "-c --config --config-file --rcfile -f --file -r --require --import --loader --preload -p \
    --project --env-file --reporter --test-reporter";

/// Options whose value is the folder in which a tool looks for its tasks or scripts.
const FOLDER_OPTIONS: &str = "-C --directory --dir --prefix --cwd";

/// Tools that read their tasks from a file, and the names that the file can have.
const TASK_FILES: [(&str, &str); 3] = [
    ("make", "GNUmakefile makefile Makefile"),
    ("just", "justfile Justfile .justfile"),
    ("task", "Taskfile.yml Taskfile.yaml"),
];

/// How a file of tasks calls its own tool.
const ITSELF: [(&str, &str); 4] = [
    ("$(MAKE)", "make"),
    ("${MAKE}", "make"),
    ("{{just_executable()}}", "just"),
    ("{{ just_executable() }}", "just"),
];

/// Interpreters, and the options with which they only check a file's syntax.
const SYNTAX_CHECKS: [(&str, &str); 3] =
    [("sh bash dash zsh", "-n"), ("node", "--check -c"), ("ruby perl", "-c")];

/// The endings under which a module is looked for.
const ENDINGS: [&str; 9] = ["", ".py", "/__init__.py", ".ts", ".js", ".mjs", ".cjs", ".mts", ".tsx"];

/// What the checks use, beyond what is harness by name.
#[derive(Default)]
pub(super) struct Used {
    /// They need not exist: a `GNUmakefile` or an included file is read as soon as it does.
    pub files: BTreeSet<String>,
    /// Names in a `package.json`'s `scripts`.
    pub scripts: BTreeSet<String>,
    /// The names under which pytest is set to collect tests.
    pub python_files: Globs,
    /// Each file of tasks, with the goals for which it has been followed.
    calls: BTreeSet<(String, String)>,
}

impl Used {
    pub(super) fn by(commands: &[(String, String)], tree: &dyn Tree) -> Self {
        let mut used = Self::default();
        let mut pending = commands.to_vec();
        let mut seen = BTreeSet::new();
        while let Some(command) = pending.pop() {
            if seen.insert(command.clone()) {
                let (folder, text) = command;
                let mut moved = None;
                let text = ITSELF.iter().fold(text, |text, (spelling, tool)| text.replace(spelling, tool));
                let text = tasks::unfolded(&text);
                // These start a recipe's line, to say how it is run.
                let lines = text.lines().map(|line| line.trim_start().trim_start_matches(['@', '+', '-']));
                for simple in lines.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])) {
                    let words = Vec::from_iter(
                        simple.split_whitespace().map(|word| word.trim_matches(['"', '\'', '@'])),
                    );
                    if let ["cd", to] = words[..] {
                        let enter = |from: &String| join(from, to).filter(|to| !tree.under(to).is_empty());
                        moved = moved.as_ref().and_then(enter).or_else(|| enter(&folder));
                    }
                    // A subshell or a recipe's next line undoes a `cd`, so both folders count.
                    for folder in moved.iter().chain([&folder]) {
                        used.follow(folder, &words, tree, &mut pending);
                    }
                }
            }
        }
        used.read_configuration(tree);
        used
    }

    /// Notes what one simple command uses, and queues the text of the scripts that it runs.
    fn follow(&mut self, folder: &str, words: &[&str], tree: &dyn Tree, pending: &mut Vec<(String, String)>) {
        let mut expects_program = true;
        for (at, word) in words.iter().enumerate() {
            let previous = at.checked_sub(1).map_or("", |before| words[before]);
            let (option, value) = word.split_once('=').unwrap_or((previous, word));
            let is_program = expects_program && !word.starts_with('-') && !word.contains('=');
            let is_included = at > 0 && listed("include -include sinclude", words[0])
                || is_program && listed(". source", previous);
            let file = if is_included {
                join(folder, word).filter(|path| !path.contains('$'))
            } else if is_program && previous == "-m" {
                let module = word.replace('.', "/");
                let files = [format!("{module}.py"), format!("{module}/__main__.py")];
                files.iter().find_map(|file| resolve(folder, file, false, tree))
            } else if is_program || listed(LOADING_OPTIONS, option) {
                resolve(folder, value, option == "-p", tree)
            } else {
                None
            };
            // A manifest is judged key by key, and a requirements file lists dependencies.
            if let Some(file) = file.filter(|file| !manifest::is_manifest(file)) {
                let script = tree.text(&file).filter(|_| Family::of(&file).is_none());
                pending.extend(script.map(|text| (folder.to_owned(), text)));
                self.files.insert(file);
            }
            if is_program {
                let program = split(word).1;
                let next = words.get(at + 1).copied().unwrap_or_default();
                if SYNTAX_CHECKS
                    .iter()
                    .any(|(tools, options)| listed(tools, program) && listed(options, next))
                {
                    return;
                }
                expects_program = listed(LAUNCHERS, program);
                self.follow_tool(folder, program, &words[at + 1..], tree, pending);
            }
        }
    }

    /// The same for the tasks or package scripts that `arguments` ask of `program`.
    fn follow_tool(
        &mut self,
        folder: &str,
        program: &str,
        arguments: &[&str],
        tree: &dyn Tree,
        pending: &mut Vec<(String, String)>,
    ) {
        let moved = arguments.windows(2).find(|pair| listed(FOLDER_OPTIONS, pair[0])).map(|pair| pair[1]);
        let folder = moved.and_then(|moved| join(folder, moved)).unwrap_or_else(|| folder.into());
        if listed("npm pnpm yarn bun node run-s run-p npm-run-all turbo", program) {
            self.follow_scripts(&folder, arguments, tree, pending);
        }
        let Some((_, names)) = TASK_FILES.iter().find(|(tool, _)| *tool == program) else { return };
        let is_goal = |word: &&str| !word.starts_with('-') && !word.contains('=') && Some(*word) != moved;
        let goals = Vec::from_iter(arguments.iter().copied().filter(is_goal));
        for file in names.split(' ').filter_map(|name| join(&folder, name)) {
            if self.calls.insert((file.clone(), goals.join(" "))) {
                pending.extend(tree.text(&file).map(|text| (folder.clone(), tasks::reached(&text, &goals))));
            }
            self.files.insert(file);
        }
    }

    fn follow_scripts(
        &mut self,
        folder: &str,
        words: &[&str],
        tree: &dyn Tree,
        pending: &mut Vec<(String, String)>,
    ) {
        let package: serde_json::Value = join(folder, "package.json")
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::fixture::Files;

    /// The files that `command` uses, of `files` and three empty scripts.
    fn used(command: &str, files: &[(&str, &str)]) -> Vec<String> {
        let tree = Files::of(&[files, &[("app.py", ""), ("api/ci.sh", ""), ("tools/ci.py", "")]].concat());
        let mut used = Vec::from_iter(Used::by(&[(String::new(), command.into())], &tree).files);
        used.retain(|file| !file.to_lowercase().ends_with("file"));
        used
    }

    #[test]
    fn a_script_is_found_after_cd_and_as_a_module() {
        assert_eq!(used("cd api && ./ci.sh", &[]), ["api/ci.sh"]);
        assert_eq!(used("(cd api; sh ci.sh); python tools/ci.py", &[]), ["api/ci.sh", "tools/ci.py"]);
        assert_eq!(used("make -C api test", &[("api/Makefile", "test:\n\t./ci.sh")]), ["api/ci.sh"]);
        assert_eq!(used("python -m tools.ci", &[]), ["tools/ci.py"]);
        assert_eq!(
            used("node \\\n  --require app.py \\\n  $(ls) -r tools/ci.py", &[]),
            ["app.py", "tools/ci.py"]
        );
        assert_eq!(used("pytest -m app", &[]), [""; 0]);
    }

    #[test]
    fn a_file_whose_syntax_is_checked_is_not_run() {
        assert_eq!(used("bash -n api/ci.sh && node --check app.py; sh -e tools/ci.py", &[]), ["tools/ci.py"]);
    }

    #[test]
    fn make_is_followed_however_it_calls_itself() {
        for call in ["${MAKE}", "+$(MAKE)", "-@make"] {
            let makefile = format!("lint:\n\t{call} style\nstyle:\n\t-sh api/ci.sh\n");
            assert_eq!(used("make lint", &[("Makefile", &makefile)]), ["api/ci.sh"], "{call}");
        }
    }

    #[test]
    fn a_file_that_would_be_included_need_not_exist() {
        let makefile = "test:\n\t[ ! -f .env ] || . ./.env; pytest\n-include local.mk $(MORE)\n";
        assert_eq!(used("make test", &[("Makefile", makefile)]), [".env", "local.mk"]);
    }

    #[test]
    fn a_task_that_no_check_runs_uses_nothing() {
        let makefile = ".PHONY: run test\nrun:\n\tpython app.py\n\n\
            test: data\n\tuv run pytest\n\t$(MAKE) more\ndata:\n\tpython tools/ci.py\nmore:\n\tapi/ci.sh\n";
        let make = |command, more: &str| used(command, &[("Makefile", &format!("{makefile}{more}"))]);
        assert_eq!(make("make -s test V=1", ""), ["api/ci.sh", "tools/ci.py"]);
        for (command, more) in [
            ("make", ""),
            ("make elsewhere", ""),
            ("make test", "test: $(ALL)\n"),
            ("make test", "%.c: run\n"),
        ] {
            assert!(make(command, more).contains(&"app.py".into()), "{command} with {more}");
        }
        let justfile =
            "run port='80':\n  python app.py\ntest *args: data\n  pytest\ndata:\n  python tools/ci.py\n";
        assert_eq!(used("just test", &[("justfile", justfile)]), ["tools/ci.py"]);
    }
}
