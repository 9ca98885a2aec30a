//! The project's own file: its commands, what counts as a test, and what no node may write.
//!
//! A value of these types is valid as it stands, since every rule is applied while it is read.

mod command;
mod detect;
pub(crate) mod folder;
mod render;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

pub use command::{Command, Commands, Line};

pub use crate::runners::Runner;
pub use detect::{Install, Undecided};
pub use folder::Folder;

/// Where package managers put programs.
const PROGRAMS: [&str; 2] = [".venv/bin", "node_modules/.bin"];

/// The contents of `.pawl/config.yaml`, or what was detected in its place. A run pins it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    #[serde(skip_serializing_if = "Commands::is_empty")]
    pub commands: Commands,
    /// Globs for test files. Empty means the runners' conventions.
    #[serde(deserialize_with = "globs", skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    /// Globs that no node may write.
    #[serde(deserialize_with = "globs", skip_serializing_if = "Vec::is_empty")]
    pub protect: Vec<String>,
    /// Globs for the ignored files and folders that tests need. None means the defaults.
    #[serde(deserialize_with = "some_globs", skip_serializing_if = "Option::is_none")]
    pub share: Option<Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    parts: BTreeMap<String, Declared>,
    /// What commands may use beyond the usual. It needs the user's trust.
    #[serde(skip_serializing_if = "Access::is_empty")]
    pub sandbox: Access,
}

/// An entry of `parts`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Declared {
    #[serde(default, deserialize_with = "folder")]
    root: String,
    commands: Commands,
    #[serde(default, deserialize_with = "folders", skip_serializing_if = "Vec::is_empty")]
    uses: Vec<String>,
}

/// One toolchain of the project, and the folder that its commands run in.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// Empty for the project's own `commands`.
    pub name: &'a str,
    /// Relative to the repository, with no slash at either end. Empty for the top.
    pub root: &'a str,
    pub commands: &'a Commands,
    /// Folders of other parts on which this one depends in ways that imports do not show.
    pub uses: &'a [String],
}

/// Paths and variables of the host that the project asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    /// Absolute paths, or paths under `~/`, to read.
    #[serde(deserialize_with = "host_paths", skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    /// The same, to write.
    #[serde(deserialize_with = "host_paths", skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
    /// The names of variables to pass on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
}

impl Access {
    /// Where the paths in `read` or `write` are on this machine.
    pub fn on_host(paths: &[String]) -> impl Iterator<Item = PathBuf> {
        paths.iter().filter_map(|path| match path.strip_prefix("~/") {
            Some(rest) => Some(std::env::home_dir()?.join(rest)),
            None => Some(path.into()),
        })
    }

    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Project {
    /// Where the file lies in a repository.
    pub const FILE: &str = ".pawl/config.yaml";

    /// The project's own commands as a nameless part, if it has any, and then each declared part.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let own = Part { name: "", root: "", commands: &self.commands, uses: &[] };
        let declared = self.parts.iter().map(|(name, Declared { root, commands, uses })| Part {
            name,
            root,
            commands,
            uses,
        });
        Some(own).filter(|own| !own.commands.is_empty()).into_iter().chain(declared)
    }

    /// The command called `name`, as [`Part::label`] spells it.
    pub fn command(&self, name: &str) -> Option<(Part<'_>, &Command)> {
        let (part, name) = name.rsplit_once('/').unwrap_or(("", name));
        let part = self.parts().find(|candidate| candidate.name == part)?;
        Some((part, part.commands.get(name)?))
    }

    /// Takes from `found` the commands and parts that it lacks.
    pub fn fill_from(&mut self, mut found: Self) {
        found.commands.0.append(&mut self.commands.0);
        found.parts.append(&mut self.parts);
        (self.commands, self.parts) = (found.commands, found.parts);
    }

    /// The programs that its commands start by a full path.
    pub fn programs(&self) -> impl Iterator<Item = PathBuf> {
        let commands = self.parts().flat_map(|part| part.commands.iter());
        let programs = commands.filter_map(|(_, command)| command.run.words().first().map(PathBuf::from));
        programs.filter(|program| program.is_absolute())
    }

    /// Each way in which the project asks to loosen the sandbox, in words for the person who must agree.
    pub fn requests(&self) -> BTreeSet<String> {
        let Access { read, write, env } = &self.sandbox;
        let mut requests = BTreeSet::new();
        requests.extend(read.iter().map(|path| format!("read {path}")));
        requests.extend(write.iter().map(|path| format!("write {path}")));
        requests.extend(env.iter().map(|name| format!("see the variable {name}")));
        let foreign = self.programs().filter(|program| pawl_sandbox::is_foreign(program));
        requests
            .extend(foreign.map(|program| format!("run {} and read its installation", program.display())));
        for part in self.parts() {
            let online = part.commands.iter().filter(|(name, command)| command.network && *name != "setup");
            requests.extend(
                online.map(|(name, command)| format!("use the network in {}: {command}", part.label(name))),
            );
        }
        requests
    }
}

impl Part<'_> {
    /// The project-wide name of one of its commands, such as `test` or `web/lint`.
    pub fn label(&self, command: &str) -> String {
        if self.name.is_empty() { command.to_owned() } else { format!("{}/{command}", self.name) }
    }

    /// The folders of the project's own programs, which come first on each command's `PATH`, nearest first.
    pub fn program_folders(&self) -> impl Iterator<Item = PathBuf> {
        Path::new(self.root).ancestors().flat_map(|folder| PROGRAMS.map(|programs| folder.join(programs)))
    }

    /// `command` as one would type it at the top of a checkout, to run it as pawl does.
    pub fn typed(&self, command: &Command) -> String {
        let quoted = |word: &str| Line::Argv(vec![word.into()]).to_string();
        let runner = self.commands.get("test").and_then(Command::runner);
        let has_none = runner.is_some_and(Runner::builds);
        let folders = self.program_folders().filter(|_| !has_none);
        let path: String =
            folders.map(|folder| format!("\"$PWD\"/{}:", quoted(&folder.to_string_lossy()))).collect();
        let own = command.env.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
        let variables = Vec::from_iter(
            (!path.is_empty()).then(|| format!("PATH={path}\"$PATH\"")).into_iter().chain(own),
        );
        let export = (!variables.is_empty()).then(|| format!("export {}", variables.join(" ")));
        let enter = (!self.root.is_empty()).then(|| format!("cd {}", quoted(self.root)));
        Vec::from_iter(export.into_iter().chain(enter).chain([command.to_string()])).join(" && ")
    }

    /// Whether it declares a `setup`. The default ones only download.
    pub(crate) fn installs(&self) -> bool {
        self.commands.get("setup").is_some()
    }

    /// Its `setup` command. Rust and Go have a default, since other commands have no network.
    pub fn setup(&self) -> Option<Command> {
        let runner = self.commands.get("test").and_then(Command::runner);
        self.commands.get("setup").cloned().or_else(|| runner?.fetch().map(Command::from))
    }
}

fn globs<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let patterns = Vec::<String>::deserialize(input)?;
    for pattern in &patterns {
        globset::Glob::new(pattern).map_err(D::Error::custom)?;
    }
    patterns.iter().map(|pattern| inside(pattern)).collect()
}

fn some_globs<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<String>>, D::Error> {
    globs(input).map(Some)
}

fn folder<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    inside(&String::deserialize(input)?)
}

fn folders<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    Vec::<String>::deserialize(input)?.iter().map(|path| inside(path)).collect()
}

/// `path` without `./` or a closing slash, if it stays in the repository.
fn inside<E: serde::de::Error>(path: &str) -> Result<String, E> {
    let mut names = Vec::new();
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) => names.push(name.to_string_lossy()),
            Component::CurDir => {}
            Component::Prefix(_) | Component::RootDir | Component::ParentDir => {
                return Err(E::custom(format!("`{path}` must be relative to the repository, without `..`")));
            }
        }
    }
    Ok(names.join("/"))
}

fn host_paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let paths = Vec::<String>::deserialize(input)?;
    match paths.iter().find(|path| !path.starts_with("~/") && !Path::new(path).is_absolute()) {
        Some(path) => Err(D::Error::custom(format!("`{path}` must be absolute, or start with `~/`"))),
        None => Ok(paths),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(file: Value) -> Result<Project, String> {
        serde_json::from_value(file).map_err(|error| error.to_string())
    }

    #[test]
    fn a_pinned_project_reads_back_the_same() {
        let project = read(json!({
            "commands": {"lint": ["ruff", "check"], "test": {"runner": "pytest", "timeout": "90s", "env": {"N": 1}}},
            "share": [],
            "parts": {"web": {"root": "./web/", "commands": {"test": "npx vitest run"}}},
        }))
        .unwrap();
        assert_eq!(read(json!(project)), Ok(project.clone()));
        let (web, test) = project.command("web/test").unwrap();
        assert_eq!((web.root, test.runner()), ("web", Some(Runner::VITEST)));
        assert_eq!(project.command("test").unwrap().1.to_string(), "pytest");
    }

    #[test]
    fn a_typed_command_has_its_programs_variables_and_folder() {
        let test = json!({"run": "tool", "env": {"WORDS": "a b"}});
        let project = read(json!({"parts": {"web": {"root": "web", "commands": {"test": test}}}})).unwrap();
        let (web, test) = project.command("web/test").unwrap();
        let top = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
        let make =
            "mkdir -p web .venv/bin; echo 'echo $WORDS ${PWD##*/}' > .venv/bin/tool; chmod +x .venv/bin/tool";
        let script = format!("{make}; {}", web.typed(test));
        let ran = std::process::Command::new("sh").args(["-c", &script]).current_dir(&top).output().unwrap();
        assert_eq!(ran.stdout, b"a b web\n", "{ran:?}");
    }

    #[test]
    fn mistakes_are_named() {
        for (file, expected) in [
            (json!({"commands": {"tests": "pytest"}}), "did you mean `test`"),
            (json!({"commands": {"test": {"runer": "pytest"}}}), "unknown field `runer`"),
            (
                json!({"commands": {"test": {"runner": "mocha"}}}),
                "no runner `mocha`; the runners are bun, cargo, go",
            ),
            (json!({"commands": {"test": {"timeout": "1m"}}}), "needs `run`"),
            (json!({"commands": {"test": {"run": "x", "timeout": "soon"}}}), "such as `90s`"),
            (json!({"commands": {"lint": []}}), "needs `run`"),
            (json!({"commands": {"lint": {"run": "x", "lazy": true}}}), "only for `setup`"),
            (json!({"protect": ["a["]}), "unclosed character class"),
            (json!({"share": ["../secrets"]}), "relative to the repository"),
            (json!({"sandbox": {"read": ["data"]}}), "must be absolute"),
            (json!({"models": {}}), "unknown field `models`"),
        ] {
            let error = read(file).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn whatever_loosens_the_sandbox_is_a_request() {
        let project = read(json!({
            "commands": {"setup": {"run": "npm ci", "network": true}, "lint": "eslint ."},
            "parts": {"api": {"root": "api", "commands": {"test": {"run": "go test ./...", "network": true}}}},
            "sandbox": {"read": ["/data"], "env": ["TOKEN"]},
        }))
        .unwrap();
        let expected = ["read /data", "see the variable TOKEN", "use the network in api/test: go test ./..."];
        assert_eq!(Vec::from_iter(project.requests()), expected);
    }
}
