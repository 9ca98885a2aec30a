//! What a process may see and change, and how one is started there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use crate::environment::{self, Variables};
#[cfg(target_os = "linux")]
use crate::linux;
use crate::{Backend, Cancel, Child, Error, Finished, Scratch, keeper, toolchains};

/// What a process may see and change, beyond the system and the toolchains on the host's `PATH`.
///
/// Paths are absolute, and all but `work` appear where they are. Of two that nest, the inner one decides,
/// except that Landlock cannot restrict a path inside a writable one. A listed path need not exist.
#[derive(Clone, Debug)]
pub struct Jail {
    pub backend: Backend,
    /// The folder to work in.
    pub work: PathBuf,
    /// Where `work` appears, if the backend can move it.
    pub appears_at: Option<PathBuf>,
    /// Whether `work` can only be read.
    pub read_only: bool,
    /// A writable `HOME`, made if it is missing.
    pub home: PathBuf,
    /// Programs outside the host's `PATH` that the user has agreed to. Their installations can be read.
    pub programs: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Kept out of sight, even where they lie inside something readable.
    pub hide: Vec<PathBuf>,
    /// Added to the allow-listed variables of the host.
    pub env: BTreeMap<String, String>,
    /// Whether the host's network is in reach. Without it there is only a private loopback.
    pub network: bool,
}

/// What to run.
#[derive(Clone, Debug)]
pub struct Process {
    pub argv: Vec<String>,
    /// Added to the jail's variables.
    pub env: BTreeMap<String, String>,
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    /// Where it starts, relative to the jail's `work`.
    pub folder: PathBuf,
    /// Whether stderr joins stdout, in the order of writing.
    pub merge_stderr: bool,
    /// The most bytes that are kept of each stream, and of one line.
    pub cap: usize,
}

impl Process {
    /// A command with no input, 20 minutes, and 16 MiB of output.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            env: BTreeMap::new(),
            stdin: Vec::new(),
            timeout: Duration::from_secs(20 * 60),
            folder: PathBuf::new(),
            merge_stderr: false,
            cap: 16 << 20,
        }
    }
}

/// A process with all its paths and variables worked out, as it will see them.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Launch<'a> {
    pub(crate) jail: &'a Jail,
    pub(crate) program: PathBuf,
    pub(crate) arguments: &'a [String],
    pub(crate) cwd: PathBuf,
    pub(crate) env: Variables,
    /// The toolchains, and the certificates that the environment names.
    pub(crate) tools: Vec<PathBuf>,
}

impl Launch<'_> {
    /// The command itself, with no confinement yet.
    pub(crate) fn command(&self, temporary: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(self.arguments)
            .current_dir(&self.cwd)
            .env_clear()
            .env("TMPDIR", temporary)
            .envs(&self.env);
        command
    }
}

impl Jail {
    /// A jail that can write `work` and `home`, and has no network.
    pub fn new(backend: Backend, work: impl Into<PathBuf>, home: impl Into<PathBuf>) -> Self {
        Self {
            backend,
            work: work.into(),
            appears_at: None,
            read_only: false,
            home: home.into(),
            programs: Vec::new(),
            read: Vec::new(),
            write: Vec::new(),
            hide: Vec::new(),
            env: BTreeMap::new(),
            network: false,
        }
    }

    /// `work` as a process sees it.
    pub fn cwd(&self) -> &Path {
        self.appears_at.as_deref().filter(|_| self.backend == Backend::Bubblewrap).unwrap_or(&self.work)
    }

    /// The `PATH` that a process gets unless it has its own.
    ///
    /// It is the host's, with what lies under `appears_at`, such as an activated `.venv`, moved to `work`.
    pub fn search_path(&self) -> String {
        let joined = || {
            self.host_folders().iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(":")
        };
        self.env.get("PATH").cloned().unwrap_or_else(joined)
    }

    fn host_folders(&self) -> Vec<PathBuf> {
        let origin = self.appears_at.as_deref().unwrap_or(&self.work);
        toolchains::host_path().iter().map(|folder| moved(folder, origin, self.cwd())).collect()
    }

    /// Runs a process to its end.
    pub fn run(&self, process: &Process, cancel: &Cancel) -> Result<Finished, Error> {
        self.spawn(process, cancel)?.finish()
    }

    /// Runs a process to its end, and hands over each line of its stdout as it comes.
    pub fn stream(
        &self,
        process: &Process,
        cancel: &Cancel,
        on_line: &mut dyn FnMut(&str),
    ) -> Result<Finished, Error> {
        let mut child = self.spawn(process, cancel)?;
        child.close_stdin();
        while let Some(line) = child.next_line()? {
            on_line(&line);
        }
        child.finish()
    }

    /// Starts a process to talk to. Its stdin stays open after `process.stdin` has been written.
    pub fn spawn(&self, process: &Process, cancel: &Cancel) -> Result<Child, Error> {
        fs::create_dir_all(&self.home)?;
        let launch = self.launch(process)?;
        let temporary = Scratch::new()?;
        let (command, leash) = match self.backend {
            Backend::Off => keeper::attach(launch.command(temporary.path()))?,
            #[cfg(target_os = "linux")]
            Backend::Bubblewrap => linux::bubblewrap::command(&launch, temporary.path())?,
            #[cfg(target_os = "linux")]
            Backend::Landlock => linux::landlock::command(&launch, temporary.path())?,
            #[cfg(not(target_os = "linux"))]
            Backend::Bubblewrap | Backend::Landlock => {
                return Err(Error::Unavailable(self.backend.probe().err().unwrap_or_default()));
            }
        };
        Child::start(command, leash, temporary, self.backend, process, cancel)
    }

    fn launch<'a>(&'a self, process: &'a Process) -> Result<Launch<'a>, Error> {
        let Some((name, arguments)) = process.argv.split_first() else {
            return Err(Error::NotFound { program: String::new() });
        };
        let cwd: PathBuf = self.cwd().join(&process.folder).components().collect();
        if !self.on_host(&cwd).is_dir() {
            let cause = format!("there is no folder `{}`", process.folder.display());
            return Err(Error::Start { program: name.clone(), cause });
        }
        let path = process.env.get("PATH").cloned().unwrap_or_else(|| self.search_path());
        let folders: Vec<PathBuf> = env::split_paths(&path).map(|folder| cwd.join(folder)).collect();
        let program = if name.contains('/') {
            Some(cwd.join(name).components().collect()).filter(|file: &PathBuf| self.on_host(file).exists())
        } else {
            folders
                .iter()
                .map(|folder| folder.join(name))
                .find(|file| which::which(self.on_host(file)).is_ok())
        };
        let program = program.ok_or_else(|| Error::NotFound { program: name.clone() })?;

        // Links that a process could have planted must not widen what the next one sees.
        let fixed = |path: &&PathBuf| {
            !self.write.iter().chain([&self.home]).any(|own| path.starts_with(own))
                && !path.starts_with(self.cwd())
        };
        // Only the user's own `PATH` grants anything, since a repository can name any program and any `PATH`.
        let host = self.host_folders();
        let own = host.iter().any(|folder| program.parent() == Some(folder)).then_some(&program);
        let found =
            toolchains::find(host.iter().filter(fixed), self.programs.iter().chain(own).filter(fixed));
        let mut env = environment::inherited(self.network);
        let mut tools = found.paths;
        tools.extend(environment::certificates(&env));
        tools.retain(|tool| !self.hide.iter().any(|hidden| tool.starts_with(hidden)));
        env.extend(found.env);
        env.extend([("HOME", &self.home), ("PWD", &cwd)].map(|(name, path)| (name.into(), path.into())));
        env.insert("PATH".into(), path.into());
        env.extend(
            self.env.iter().chain(&process.env).map(|(name, value)| (name.into(), OsString::from(value))),
        );
        if env
            .iter()
            .any(|(name, value)| [name, value].iter().any(|text| text.as_encoded_bytes().contains(&0)))
        {
            return Err(Error::Start { program: name.clone(), cause: "a variable holds a NUL byte".into() });
        }
        Ok(Launch { jail: self, program, arguments, cwd, env, tools })
    }

    fn on_host(&self, path: &Path) -> PathBuf {
        moved(path, self.cwd(), &self.work)
    }
}

fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from).map_or_else(|_| path.into(), |rest| to.join(rest))
}
