//! Checks a person's own working folder, outside any run, with a run's snapshots and confinement.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pawl_code::project::{Command, Install, Part};
use pawl_code::runners::plain;
use pawl_code::{Purpose, Repo};
use pawl_evidence::Rev;
use pawl_sandbox::{Backend, Exit, Process};

use super::{Launch, load};
use crate::{Error, Host, Io, Setup, Steps};

/// What a person has said about the sandbox.
#[derive(Clone, Copy, Debug, Default)]
pub struct Confinement {
    /// Whether they agree to what the project asks of it.
    pub trust: bool,
    pub no_sandbox: bool,
}

/// A work tree, with the project settings of the same or another one.
pub struct WorkingFolder<'a> {
    steps: &'a Steps,
    settings: &'a Path,
    confinement: Confinement,
    setup: Setup,
}

/// How a command on a snapshot ended.
pub struct Ended {
    /// None if it was killed.
    pub exit: Option<i32>,
    /// With secrets redacted.
    pub log: String,
    pub backend: Backend,
}

impl Steps {
    /// The work tree at `work`, under the `.pawl/config.yaml` of the one at `settings`.
    pub fn working_folder<'a>(
        &'a self,
        work: &Path,
        settings: &'a Path,
        confinement: Confinement,
    ) -> Result<WorkingFolder<'a>, Error> {
        let (repo, declared) = (Repo::discover(work)?, load::read(settings)?.unwrap_or_default());
        // Only `setup` and the shares matter here, so a project with no clear test runner will do.
        let project =
            load::complete(&repo, declared.clone(), Install::IfMissing).map_or(declared, |(all, _)| all);
        let backend = confinement.no_sandbox.then_some(Backend::Off);
        let setup = Setup { repository: Some(repo.root().into()), project, backend, ..Setup::default() };
        Ok(WorkingFolder { steps: self, settings, confinement, setup })
    }
}

impl WorkingFolder<'_> {
    /// The folder as it is now, committed or not, and the paths of its files.
    pub fn snapshot(&self) -> Result<(Rev, Arc<[String]>), Error> {
        let workspace = self.steps.workspace(&self.setup)?;
        let rev = workspace.import_folder()?;
        let files = workspace.mirror.files(&rev)?;
        Ok((rev, files))
    }

    /// Runs a shell command on a clean checkout of a snapshot. A `setup` that fails is its failure.
    pub fn run(&self, rev: &Rev, script: &str, timeout: Duration, host: &dyn Host) -> Result<Ended, Error> {
        let (project, secrets) = (&self.setup.project, self.steps.secrets(&self.setup));
        self.steps.require_trust(self.settings, project, &[], self.confinement.trust)?;
        let backend = self.setup.backend.map_or_else(Backend::detect, Ok)?;
        let (io, workspace) = (Io::new(host, &secrets), self.steps.workspace(&self.setup)?);
        let ended = |exit, log: &str| Ended { exit, log: secrets.redact(&plain(log)).into_owned(), backend };
        let checkout = match workspace.checkout(rev, Purpose::Folder, &io) {
            Err(failed @ pawl_code::Error::Setup { .. }) => return Ok(ended(None, &failed.to_string())),
            checkout => checkout?,
        };
        let command = Command::from(script);
        let top = Part { name: "", root: "", commands: &project.commands, uses: &[] };
        let launch = Launch { timeout, ..Launch::new(checkout.jail(), top, &command) };
        let process = Process { merge_stderr: true, ..launch.process(&command.run) };
        let finished = launch.jail.stream(&process, io.cancel(), &mut |line| io.progress(line))?;
        let killed = |how: String| ended(None, &format!("{}\n[killed {how}]\n", finished.stdout));
        match finished.exit {
            Exit::Cancelled => Err(Error::Stopped),
            Exit::Code(code) => Ok(ended(Some(code), &finished.stdout)),
            Exit::Signal(signal) => Ok(killed(format!("by signal {signal}"))),
            Exit::TimedOut => Ok(killed(format!("after {}", pawl_graph::duration::format(timeout)))),
        }
    }
}
