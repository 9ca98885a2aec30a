//! The ledger on this engine's store, with the snapshots and the sandbox that runs use.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pawl_code::Repo;
use pawl_core::FaultKind;
use pawl_evidence::Rev;
use pawl_ledger::{Code, Error, Ledger, Limits, Place, Ran, Site, Snapshot, Workshop};
use pawl_sandbox::Cancel;
use pawl_steps::{Confinement, Ended, Host, Setup, Steps, WorkingFolder};

use crate::Engine;

struct Machine<'a, H> {
    steps: &'a Steps,
    confinement: Confinement,
    host: H,
}

impl Engine {
    /// The ledger, for a caller who works in `folder`. `progress` gets the lines that a command prints.
    pub fn ledger<'a>(
        &'a self,
        folder: &Path,
        confinement: Confinement,
        cancel: &'a Cancel,
        progress: &'a (dyn Fn(&str) + Sync),
    ) -> Ledger<'a> {
        let workshop =
            Box::new(Machine { steps: self.steps(), confinement, host: self.host(cancel, progress) });
        Ledger { store: &self.inner.store, workshop, folder: folder.into(), limits: Limits::default() }
    }
}

impl<H> Machine<'_, H> {
    fn open<'a>(&'a self, site: &'a Site) -> Result<WorkingFolder<'a>, Error> {
        let work =
            folder(&site.work, "Put it back, or have the lead `return` the task to be claimed elsewhere")?;
        self.steps.working_folder(&work, &site.board, self.confinement).map_err(refusal)
    }
}

impl<H: Host> Workshop for Machine<'_, H> {
    fn locate(&self, path: &Path) -> Result<Place, Error> {
        let path = folder(path, "Give a folder of the repository as `folder`")?;
        let repo =
            Repo::discover(&path).and_then(|repo| repo.resolve("HEAD").map(|_| repo)).map_err(refusal)?;
        Ok(Place { folder: repo.root().into(), repository: repo.git_dir().into() })
    }

    fn snapshot(&self, site: &Site, files: &[String]) -> Result<Snapshot, Error> {
        let (rev, present) = self.open(site)?.snapshot().map_err(refusal)?;
        let is_there = |file: &&String| present.iter().any(|path| path == file.trim_start_matches("./"));
        Ok(Snapshot { rev, missing: files.iter().filter(|file| !is_there(file)).cloned().collect() })
    }

    fn run(&self, site: &Site, rev: &Rev, command: &str, timeout: Duration) -> Result<Ran, Error> {
        let Ended { exit, log, backend } =
            self.open(site)?.run(rev, command, timeout, &self.host).map_err(refusal)?;
        Ok(Ran { exit, log, sandbox: backend.to_string() })
    }

    fn redact(&self, value: &mut serde_json::Value) {
        self.steps.secrets(&Setup::default()).redact_value(value);
    }
}

fn folder(path: &Path, hint: &str) -> Result<PathBuf, Error> {
    let found = path.canonicalize().ok().filter(|path| path.is_dir());
    found.ok_or_else(|| Error::new(Code::Workshop, format!("there is no folder {}", path.display()), hint))
}

fn refusal(error: impl Into<pawl_steps::Error>) -> Error {
    match error.into() {
        error @ pawl_steps::Error::Fault { kind: FaultKind::Internal, .. } => Error::internal(error),
        pawl_steps::Error::Stopped => Error::new(Code::Workshop, "the command was stopped", "`verify` again"),
        error => {
            Error::new(Code::Workshop, &error, error.hint().unwrap_or("Put that right, and try again".into()))
        }
    }
}
