//! Real repositories, real git and real sandboxes.

mod caches;
mod changes;
mod checkouts;
mod delivery;
mod environments;
mod merges;
mod pruning;
mod starts;

use std::fs;
use std::path::{Path, PathBuf};

use pawl_evidence::Rev;
use pawl_sandbox::{Backend, Cancel, Process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Checkout, Delivery, Purpose, Repo, Start, Task, Workspace};
use crate::{File, Mode};

/// A user's repository with one commit, and a home for pawl beside it.
struct User {
    folder: TempDir,
}

impl User {
    fn with(files: &[(&str, &str)]) -> Self {
        let user = Self { folder: tempfile::tempdir().unwrap() };
        user.write(files);
        user.sh("git init -qb main && git config user.name Dev && git config user.email dev@example.com");
        user.commit();
        user
    }

    fn root(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join("my project")
    }

    fn write(&self, files: &[(&str, &str)]) {
        write(&self.root(), files);
    }

    /// Commits another repository, which holds `lib.txt`, as a submodule.
    fn add_submodule(&self, path: &str) {
        let library = Self::with(&[("lib.txt", "library\n")]);
        self.sh(&format!(
            "git -c protocol.file.allow=always submodule -q add '{}' {path}",
            library.root().display()
        ));
        self.commit();
    }

    fn commit(&self) {
        self.sh("git add -A && git commit -qm Work");
    }

    /// Runs a script in the repository, outside any sandbox.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut command = std::process::Command::new("sh");
        command.args(["-ec", script]).current_dir(self.root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = command.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    fn open(&self, backend: Backend, project: Value) -> (Workspace, Rev) {
        let (repo, home) = (Repo::discover(&self.root()).unwrap(), self.folder.path().join("pawl home"));
        let project = serde_json::from_value(project).unwrap();
        let workspace = Workspace::open(repo, &home, &home, backend, project, Vec::new()).unwrap();
        let base = workspace.start(Start::default()).unwrap().0.base;
        (workspace, base)
    }

    fn workspace(&self) -> (Workspace, Rev) {
        self.open(Backend::Off, json!({}))
    }
}

fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

impl Workspace {
    fn take(&self, rev: &Rev, purpose: Purpose) -> Checkout<'_> {
        self.checkout(rev, purpose, &Cancel::default()).unwrap()
    }

    fn edit(&self, parent: &Rev, files: &[(&str, &str)]) -> Rev {
        let file = |text: &str| Some(File { mode: Mode::Regular, bytes: text.into() });
        let edits: Vec<_> = files.iter().map(|(path, text)| (path.to_string(), file(text))).collect();
        self.mirror.commit(parent, &edits, "Edit").unwrap()
    }

    fn deliver(&self, head: &Rev) -> Delivery {
        let delivery =
            self.compose(head, &[Task { tree: head.tree.clone(), message: "Deliver".into() }]).unwrap();
        self.send(&delivery).unwrap();
        delivery
    }

    fn text(&self, rev: &Rev, path: &str) -> String {
        String::from_utf8(self.mirror.read(rev, path).unwrap().unwrap().bytes).unwrap()
    }
}

impl Checkout<'_> {
    /// What a script printed in the jail, as `Ok` if it succeeded.
    fn try_sh(&self, script: &str) -> Result<String, String> {
        let process = Process { merge_stderr: true, ..Process::new(["sh", "-ec", script]) };
        let finished = self.jail().run(&process, &Cancel::default()).unwrap();
        let output = finished.stdout.trim_end().to_owned();
        if finished.exit.success() { Ok(output) } else { Err(output) }
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.try_sh(script).unwrap_or_else(|output| panic!("{script}: {output}"))
    }
}

/// The sandboxes that work here.
fn backends() -> impl Iterator<Item = Backend> {
    let works = |backend: &Backend| backend.probe().map_err(|cause| pawl_testkit::skip::<()>(&cause)).is_ok();
    [Backend::Bubblewrap, Backend::Landlock]
        .into_iter()
        .filter(works)
        .inspect(|backend| eprintln!("under {backend}"))
}

fn lfs() -> Option<()> {
    let installed = std::process::Command::new("git-lfs").arg("version").output();
    installed.ok().map(drop).or_else(|| pawl_testkit::skip("git-lfs"))
}
