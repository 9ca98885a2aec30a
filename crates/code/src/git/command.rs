//! One call of the git program.

use std::ffi::OsStr;
use std::io::{ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::{env, thread};

use pawl_evidence::Oid;

use crate::Error;

/// Set when pawl is run from a hook, and would point git at another repository or index.
pub(super) const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

/// No hooks, no work in the background, and objects on disk before git returns.
pub(super) const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.fsync=objects,reference",
    "core.quotePath=false",
];

/// A fetch that writes nothing but objects and the refs that it is given.
pub(super) const FETCH: &[&str] =
    &["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];

/// A git command that is being put together.
pub(super) struct Git {
    command: Command,
    verb: String,
    input: Vec<u8>,
}

impl Git {
    /// Git in `folder`, with the user's configuration.
    pub(super) fn as_user(folder: &Path) -> Self {
        let mut command = Command::new("git");
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        Self::with(command, folder)
    }

    /// Git on the repository at `git_dir`, with no configuration but pawl's.
    pub(super) fn isolated(git_dir: &Path) -> Self {
        let mut command = Command::new("git");
        let kept = ["PATH", "GIT_EXEC_PATH", "TMPDIR"].map(|name| Some((name, env::var_os(name)?)));
        command.env_clear().envs(kept.into_iter().flatten());
        command.envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_ATTR_NOSYSTEM", "1"),
        ]);
        Self::with(command, git_dir).env("GIT_DIR", git_dir)
    }

    fn with(mut command: Command, folder: &Path) -> Self {
        // In its own group, Ctrl-C stops pawl in good order instead of failing this call.
        command.current_dir(folder).process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs([("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
        // A fetch sends a commit as it is, so `git replace` must have no say in what its tree is.
        command.env("GIT_NO_REPLACE_OBJECTS", "1");
        let git = Self { command, verb: String::new(), input: Vec::new() };
        SETTINGS.iter().fold(git, Self::set)
    }

    /// Sets `name=value` for this call. It must come before the arguments.
    pub(super) fn set(mut self, setting: impl AsRef<OsStr>) -> Self {
        self.command.arg("-c").arg(setting);
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(super) fn folder(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub(super) fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for argument in arguments {
            if self.verb.is_empty() {
                self.verb = argument.as_ref().to_string_lossy().into_owned();
            }
            self.command.arg(argument);
        }
        self
    }

    pub(super) fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Starts it, with all three pipes open.
    pub(super) fn spawn(&mut self) -> Result<Child, Error> {
        let folder_exists = self.command.get_current_dir().is_some_and(Path::is_dir);
        self.command.stdin(Stdio::piped()).spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound if folder_exists => Error::NoGit,
            _ => self.failure(error.to_string().as_bytes()),
        })
    }

    /// Runs it, whatever its exit code.
    pub(super) fn output(&mut self) -> Result<Output, Error> {
        let mut child = self.spawn()?;
        let stdin = child.stdin.take().filter(|_| !self.input.is_empty());
        let output = thread::scope(|scope| {
            if let Some(mut stdin) = stdin {
                let input = &self.input;
                // If git stops reading, its exit code says why.
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output()
        });
        output.map_err(|error| self.failure(error.to_string().as_bytes()))
    }

    /// What it printed, if it succeeded.
    pub(super) fn bytes(mut self) -> Result<Vec<u8>, Error> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output.stderr)) }
    }

    pub(super) fn run(self) -> Result<(), Error> {
        self.bytes().map(drop)
    }

    /// What it printed, without the last newline.
    pub(super) fn line(self) -> Result<String, Error> {
        Ok(text(self.bytes()?.trim_ascii_end()))
    }

    pub(super) fn oid(self) -> Result<Oid, Error> {
        self.line().map(Oid)
    }

    /// What it printed, for a question to which a failure is the answer "none".
    pub(super) fn answer(mut self) -> Result<Option<String>, Error> {
        let output = self.output()?;
        Ok(output.status.success().then(|| text(output.stdout.trim_ascii_end())))
    }

    pub(super) fn failure(&self, stderr: &[u8]) -> Error {
        Error::Git { command: self.verb.clone(), message: text(stderr.trim_ascii()) }
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The records of `-z` output.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// Paths as `-z --stdin` reads them.
pub(super) fn terminated(paths: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref(), b"\0"].concat()).collect()
}

/// Rows as `--stdin` reads them.
pub(super) fn lines(rows: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    rows.into_iter().map(|row| format!("{}\n", row.as_ref())).collect()
}
