//! A scratch repository with a home of its own, and the `pawl` that was built beside this program.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::lab;

pub(crate) type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

pub(crate) struct Scene(TempDir);

impl Scene {
    pub(crate) fn new() -> Fallible<Self> {
        let scene = Self(lab::folder()?);
        fs::create_dir(scene.project())?;
        Ok(scene)
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub(crate) fn project(&self) -> PathBuf {
        self.path("project")
    }

    /// Writes a file, from the project's folder.
    pub(crate) fn write(&self, path: &str, text: impl ToString) -> Fallible<()> {
        let path = self.project().join(path);
        fs::create_dir_all(path.parent().ok_or("no folder")?)?;
        Ok(fs::write(path, text.to_string())?)
    }

    fn pawl() -> Fallible<PathBuf> {
        Ok(env::current_exe()?.with_file_name("pawl"))
    }

    /// A program, ready to run in the project.
    fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.project()).env("PAWL_HOME", self.path("pawl"));
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").stdin(Stdio::null());
        command
    }

    /// What a program printed in the project. It must succeed.
    pub(crate) fn run(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Fallible<String> {
        let output = self.command(program, arguments).output()?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if output.status.success() {
            Ok(stdout.trim().into())
        } else {
            Err(format!("{arguments:?}: {stderr}{stdout}").into())
        }
    }

    /// What a `pawl` command cost by GNU `time`, and its JSON. It must exit with `code`.
    pub(crate) fn cost(&self, words: &str, code: i32) -> Fallible<(Value, Value)> {
        let (mut command, cost) =
            (self.command("time", &["-qf", "[%e, %U, %S, %M]", "-o"]), self.path("cost"));
        let output = command.arg(&cost).arg(Self::pawl()?).args(words.split(' ')).arg("--json").output()?;
        if output.status.code() != Some(code) {
            let printed = [output.stderr, output.stdout].concat();
            return Err(format!("{words}: {}", String::from_utf8_lossy(&printed)).into());
        }
        let [seconds, user, system, peak_kb]: [f64; 4] = serde_json::from_slice(&fs::read(cost)?)?;
        let cpu = ((user + system) * 100.0).round() / 100.0;
        let cost = json!({"s": seconds, "cpu_s": cpu, "peak_mb": (peak_kb / 1024.0).round()});
        Ok((cost, serde_json::from_slice(&output.stdout)?))
    }

    pub(crate) fn sh(&self, script: &str) -> Fallible<String> {
        self.run("sh", &["-ec", script])
    }

    pub(crate) fn git(&self, arguments: &[&str]) -> Fallible<String> {
        self.run("git", arguments)
    }

    /// Makes the project a repository with one commit.
    pub(crate) fn commit(&self) -> Fallible<String> {
        self.sh("git init -q; git config user.name dev; git config user.email dev@example.com
                 git config gc.auto 0; git add -A; git commit -qm Start")
    }

    /// Runs a workflow to its acceptance with scripted answers, and gives its JSON.
    pub(crate) fn accept(&self, script: &Value, arguments: &[&str]) -> Fallible<Value> {
        self.write("../script.yaml", script)?;
        let common = ["run", "--json", "--trust", "--fresh", "--model", "script:../script.yaml"];
        Ok(serde_json::from_str(&self.run(Self::pawl()?, &[&common, arguments].concat())?)?)
    }
}
