//! A scratch repository with a home of its own, and the `pawl` that was built beside this program.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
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

    /// What a program printed in the project. It must succeed.
    pub(crate) fn run(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Fallible<String> {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.project()).env("PAWL_HOME", self.path("pawl"));
        let output = command.env("GIT_CONFIG_GLOBAL", "/dev/null").output()?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if output.status.success() {
            Ok(stdout.trim().into())
        } else {
            Err(format!("{arguments:?}: {stderr}{stdout}").into())
        }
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
        let pawl = env::current_exe()?.with_file_name("pawl");
        Ok(serde_json::from_str(&self.run(pawl, &[&common, arguments].concat())?)?)
    }
}
