//! A user's machine in a scratch folder: a home, a project, and an environment with no key and no agent.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

/// The programs that pawl looks for when no model is configured.
const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

pub struct World {
    root: TempDir,
    env: BTreeMap<OsString, OsString>,
}

/// What a command printed, and its exit code.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    /// An empty project folder that is not yet a repository.
    pub fn new() -> Self {
        let mut world = Self { root: TempDir::new().unwrap(), env: BTreeMap::new() };
        let (home, pawl_home, path) = (world.path("home"), world.path("pawl"), world.search_path());
        for folder in [&home, &pawl_home, &world.project()] {
            fs::create_dir_all(folder).unwrap();
        }
        fs::write(
            home.join(".gitconfig"),
            "[user]\nname = dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        let rustup = env::var_os("RUSTUP_HOME")
            .map(PathBuf::from)
            .or(env::home_dir().map(|home| home.join(".rustup")));
        world
            .set("HOME", home)
            .set("PAWL_HOME", pawl_home)
            .set("PATH", path)
            .set("RUSTUP_HOME", rustup.unwrap());
        world.set("USER", "dev").set("LANG", "C.UTF-8").set("TZ", "UTC").set("GIT_CONFIG_NOSYSTEM", "1");
        world
    }

    /// A repository whose one commit holds these files.
    pub fn repository(files: &[(&str, &str)]) -> Self {
        let world = Self::new();
        for (path, text) in files {
            world.write(path, text);
        }
        world.git(&["init", "--quiet"]);
        world.commit();
        world
    }

    /// Sets a variable for every later command.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    /// A path in the scratch folder, which holds `home`, `pawl`, `project` and `bin`, the first on `PATH`.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(path)
    }

    pub fn project(&self) -> PathBuf {
        self.path("project")
    }

    /// Writes a file, from the project's folder: `../pawl/config.yaml` is the user's configuration.
    pub fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.project().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path.canonicalize().unwrap()
    }

    /// Puts pawl on `PATH`, for lines of shell.
    pub fn install_pawl(&self) {
        fs::create_dir_all(self.path("bin")).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_pawl"), self.path("bin/pawl")).unwrap();
    }

    pub fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", "Change the project"]);
    }

    /// Any program, ready to run in the project.
    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(&self.env).current_dir(self.project()).stdin(Stdio::null());
        command
    }

    pub fn pawl_command(&self, args: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_pawl"), args)
    }

    pub fn pawl(&self, args: &[&str]) -> Ran {
        Ran::from(&mut self.pawl_command(args))
    }

    /// Sends a signal, such as `TERM`, to a process that the test started.
    pub fn signal(&self, process: &Child, signal: &str) {
        Ran::from(&mut self.command("sh", &["-c", &format!("kill -{signal} {}", process.id())])).exits(0);
    }

    /// What git printed, trimmed. It must succeed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::from(&mut self.command("git", args)).exits(0).stdout.trim().to_owned()
    }

    /// The branches that pawl has made.
    pub fn branches(&self) -> Vec<String> {
        self.git(&["branch", "--list", "pawl/*", "--format=%(refname:short)"])
            .lines()
            .map(String::from)
            .collect()
    }

    /// The processes whose arguments or variables name this world's folder.
    pub fn processes(&self) -> Vec<String> {
        let root = self.root.path().file_name().unwrap().to_str().unwrap();
        let described = fs::read_dir("/proc").unwrap().flatten().map(|process| {
            let parts =
                ["cmdline", "environ"].map(|part| fs::read(process.path().join(part)).unwrap_or_default());
            String::from_utf8_lossy(&parts.concat()).replace('\0', " ")
        });
        described.filter(|process| process.contains(root)).collect()
    }

    /// The installed tools, Rust, git and the system, less any agent that this machine has.
    fn search_path(&self) -> OsString {
        let real: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
        let holding = |program: &str| real.iter().find(|folder| folder.join(program).exists()).cloned();
        let folders = [
            pawl_testkit::tools(),
            holding("cargo"),
            holding("git"),
            Some("/usr/bin".into()),
            Some("/bin".into()),
        ];
        let folders = folders.into_iter().flatten().enumerate().map(|(index, folder)| {
            let has_agent = AGENTS.iter().any(|agent| folder.join(agent).exists());
            if has_agent { without_agents(&folder, self.path(&format!("system/{index}"))) } else { folder }
        });
        env::join_paths([self.path("bin")].into_iter().chain(folders)).unwrap()
    }
}

fn without_agents(folder: &Path, links: PathBuf) -> PathBuf {
    fs::create_dir_all(&links).unwrap();
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    for name in names.filter(|name| !AGENTS.iter().any(|agent| name == agent)) {
        std::os::unix::fs::symlink(folder.join(&name), links.join(&name)).unwrap();
    }
    links
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}", self.all());
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.all().contains(text), "{text:?} is not in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.all()))
    }

    pub fn all(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }
}

/// Waits until `condition` holds. The limit is only there to end a test that has failed.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(180), "never saw that {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
