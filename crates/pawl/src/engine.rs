//! The engine, as a program sees it. Each method is one call on the engine that the command line uses.

use std::collections::BTreeMap;
use std::io;
use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use pawl_engine::{Holder, Workflows};
use pawl_graph::{File, Library, Missing, Signature};

use crate::{Builder, Cancel, Checked, Job, Reply, Result, RunSummary, RunView, Update, Workflow};

/// An open home. Threads may share it, and other processes may open the same one.
///
/// Every method blocks. A `run` is an id, a unique prefix of one, or `last`.
#[derive(Clone)]
pub struct Engine {
    pub(crate) inner: Arc<pawl_engine::Engine>,
    pub(crate) folder: PathBuf,
}

impl Engine {
    /// Begins with the user's own home, the current folder, and nothing added.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Proves a workflow. The error lists every defect, as `pawl check` does.
    pub fn check(&self, workflow: &Workflow) -> Result<Checked> {
        self.check_text(&workflow.to_string())
    }

    /// Proves a workflow that is given as YAML or JSON.
    pub fn check_text(&self, text: &str) -> Result<Checked> {
        let library = Unfiled { text, files: self.inner.workflows(&self.folder) };
        Ok(Checked(pawl_graph::check(UNFILED, &library)?))
    }

    /// Finds a workflow by name or path, as `pawl run` does, and proves it.
    pub fn load(&self, name: &str) -> Result<Checked> {
        Ok(Checked(self.inner.workflows(&self.folder).check(name)?))
    }

    /// Stores a run and gives its id. [`drive`](Self::drive) or [`serve`](Self::serve) carries it out.
    pub fn start(&self, job: Job) -> Result<String> {
        Ok(self.start_all([job])?.remove(0))
    }

    /// Starts several runs in one commit, or none of them.
    pub fn start_all<'a>(&self, jobs: impl IntoIterator<Item = Job<'a>>) -> Result<Vec<String>> {
        let requests = jobs.into_iter().map(|job| job.request(&self.inner, &self.folder));
        let started =
            self.inner.start_all(requests.collect::<Result<Vec<_>>>()?, &Cancel::default(), &|_| {})?;
        Ok(started.into_iter().map(|run| run.id).collect())
    }

    /// Carries a run on until it has ended, is paused or has only waits left, and shows it.
    pub fn drive(&self, run: &str) -> Result<RunView> {
        let id = self.inner.resolve(run)?;
        self.drive_all(&[&id], &Cancel::default(), None)?;
        self.show(&id)
    }

    /// Drives runs side by side. `on` hears of their events and progress, and `stop` pauses them.
    pub fn drive_all(
        &self,
        runs: &[impl AsRef<str>],
        stop: &Cancel,
        on: Option<&mut dyn FnMut(Update)>,
    ) -> Result<()> {
        self.inner.drive(&runs.iter().map(AsRef::as_ref).collect::<Vec<_>>(), stop, on)
    }

    /// Answers a gate or a block. [`drive`](Self::drive) carries the run on.
    pub fn answer(&self, run: &str, reply: Reply) -> Result<()> {
        self.inner.answer(run, reply).map(drop)
    }

    /// Starts no more of a run's work. Commands finish, and agents are parked with their conversations.
    pub fn pause(&self, run: &str) -> Result<()> {
        self.inner.pause(run, None)
    }

    /// Undoes a pause, if there is one. [`drive`](Self::drive) carries the run on.
    pub fn resume(&self, run: &str) -> Result<()> {
        self.inner.resume(run, None)
    }

    /// Gives a run up, and stops all that is in flight.
    pub fn cancel(&self, run: &str) -> Result<()> {
        self.inner.cancel(run, None)
    }

    /// Where a run is, what it cost and what it asks.
    pub fn show(&self, run: &str) -> Result<RunView> {
        self.inner.show(run)
    }

    /// The latest runs, or all of them, newest first.
    pub fn runs(&self, limit: Option<usize>) -> Result<Vec<RunSummary>> {
        self.inner.runs(limit)
    }

    /// The token with which the person of this name uses the server. It is made on first use.
    pub fn token(&self, name: &str) -> Result<String> {
        self.inner.token(Holder { name: name.into(), is_agent: false })
    }

    /// Takes up to `slots` attempts at once from any run in the store, as `pawl worker` does, until `stop`.
    pub fn work(&self, slots: NonZeroUsize, stop: &Cancel) {
        self.inner.work(slots, stop, None);
    }

    /// Serves the pages, the HTTP API and MCP, and drives every unfinished run, until `stop`.
    ///
    /// `hosts` are the names by which it may be reached, beside those of loopback. `warn` hears of what
    /// goes wrong meanwhile.
    pub fn serve(
        &self,
        listener: TcpListener,
        hosts: &[&str],
        stop: &Cancel,
        warn: impl Fn(&str) + Sync,
    ) -> io::Result<()> {
        let hosts = hosts.iter().map(|&host| host.into()).collect();
        let options = pawl_server::Options { folder: self.folder.clone(), hosts, ..Default::default() };
        pawl_server::serve(self.inner.clone(), listener, options, stop, warn)
    }
}

/// What messages call a workflow that no file holds.
const UNFILED: &str = "<program>";

/// A program's workflow, and the files that it may name.
struct Unfiled<'a> {
    text: &'a str,
    files: Workflows,
}

impl Library for Unfiled<'_> {
    fn workflow(&self, name: &str, from: Option<&str>) -> Result<File, Missing> {
        match from {
            None => Ok(File { name: UNFILED.into(), text: self.text.into() }),
            Some(UNFILED) => self.files.workflow(name, None),
            Some(_) => self.files.workflow(name, from),
        }
    }

    fn prompt(&self, path: &str, from: &str) -> Result<File, Missing> {
        self.files.prompt(path, from)
    }

    fn actions(&self) -> &BTreeMap<String, Signature> {
        self.files.actions()
    }
}
