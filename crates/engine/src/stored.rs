//! A run as the store holds it: what it pinned at its start, and its events folded into core's state.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pawl_core::{Event, Path, Run, Time, Verdict, What};
use pawl_evidence::Digest;
use pawl_graph::{Action, Bundle, Node, Workflow};
use pawl_steps::Setup;
use pawl_store::{Batch, RunRow, Tx};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::rows::Rows;
use crate::{Error, Result, RunSummary, Status};

const PINS: &str = "pins";
/// Has an empty entry for each run with an open question.
pub(crate) const WAITING: &str = "waiting";
/// How many batches are in memory at once while a run is read.
const PAGE: u64 = 256;
const USUAL_EVENT_BYTES: usize = 256;
/// How much stays in memory while nobody needs it. The latest run stays whatever its size.
const KEPT_WORKFLOWS: usize = 32;
const KEPT_RUNS: usize = 256;
const KEPT_EVENTS: u64 = 20_000;

/// What a run fixed at its start, besides what its first event holds.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Pins {
    /// The workflow's [`Bundle`].
    pub workflow: Digest,
    /// Its [`Setup`].
    pub setup: Digest,
    pub job: String,
    pub repository: Option<String>,
    /// The project in which it was started, if it uses no repository.
    pub folder: Option<String>,
    /// The run that it is a fork of, then that run's source, and so on.
    pub sources: Vec<String>,
    /// The home that started it, if the store is shared.
    pub home: Option<String>,
    /// Whether no other home may work on it.
    pub stays: bool,
    #[serde(skip)]
    pub read_setup: OnceLock<Arc<Setup>>,
}

impl Pins {
    pub(crate) fn read(tx: &Tx, id: &str) -> Result<Self> {
        let entry = tx.get(PINS, id).map_err(|error| blame(id, error))?;
        decode(id, &entry.ok_or_else(|| Error::damaged(id, "its settings are missing"))?.body)
    }

    /// The rows that the run's `put` and `get` see.
    pub(crate) fn rows(&self) -> Rows<'_> {
        Rows { home: self.home.as_deref(), repository: self.repository.as_deref() }
    }

    pub(crate) fn setup(&self, store: &pawl_store::Store, id: &str) -> Result<Arc<Setup>> {
        if let Some(setup) = self.read_setup.get() {
            return Ok(setup.clone());
        }
        let setup = store.read(|tx| pinned(tx, id, &self.setup))?;
        Ok(self.read_setup.get_or_init(|| Arc::new(setup)).clone())
    }
}

/// A run in memory.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub row: RunRow,
    pub pins: Arc<Pins>,
    /// Boxed, since the whole is moved at every step.
    pub run: Box<Run>,
    /// How many of its events are in the store.
    pub length: u64,
    pub updated: Time,
    /// Why each node that met a rate limit is put off.
    pub limited: HashMap<Path, String>,
    /// Whether a node or a person has changed the code, and nothing has been applied.
    pub is_unapplied: bool,
    started: Time,
    branch: Option<String>,
    /// The summary that the store holds.
    saved: Option<Box<RunSummary>>,
}

impl Loaded {
    /// A run that has just begun. Its first events are stored by the first `save`.
    pub(crate) fn begin(tx: &Tx, row: RunRow, pins: Pins, run: Run, now: Time) -> Result<Self> {
        tx.set(PINS, &row.id, Some(row.key), &serde_json::to_vec(&pins)?)?;
        Ok(Self::new(row, pins, run, now))
    }

    fn new(row: RunRow, pins: Pins, run: Run, started: Time) -> Self {
        let (pins, limited) = (Arc::new(pins), HashMap::new());
        Self {
            row,
            pins,
            run: Box::new(run),
            length: 0,
            updated: started,
            limited,
            is_unapplied: false,
            started,
            branch: None,
            saved: None,
        }
    }

    /// The run as it was after its first event.
    pub(crate) fn at_start(tx: &Tx, row: RunRow, loader: &Loader) -> Result<Self> {
        let pins = Pins::read(tx, &row.id)?;
        let workflow = loader.workflow(tx, &row.id, &pins.workflow)?;
        let batch = tx.batches(&row, 0, 1).map_err(|error| blame(&row.id, error))?.pop();
        let first = batch.map(events).transpose()?.into_iter().flatten().next();
        let started = first.as_ref().map(|event| event.at).unwrap_or_default();
        let run = Run::replay(workflow, first).map_err(|cause| Error::damaged(&row.id, cause))?;
        Ok(Self::new(row, pins, run, started))
    }

    /// Applies the events that it has not seen, and shows each to `seen` with the state that it led to.
    pub(crate) fn catch_up(&mut self, tx: &Tx, mut seen: impl FnMut(&Run, &Event)) -> Result<()> {
        let row = self.row.clone();
        read_events(tx, &row, self.length, |event| {
            if self.length > 0 {
                self.run.apply(&event).map_err(|cause| Error::damaged(&row.id, cause))?;
            }
            self.note(&event);
            seen(&self.run, &event);
            Ok(())
        })?;
        self.saved = Some(self.summary().into());
        Ok(())
    }

    /// Stores the run's new events, and its row if that has changed. Gives the events.
    pub(crate) fn save(
        &mut self,
        tx: &Tx,
        driver: Option<&str>,
        load: Option<Vec<u8>>,
    ) -> Result<Vec<Event>> {
        let events = self.run.drain();
        if !events.is_empty() {
            let mut body = Vec::with_capacity(events.len() * USUAL_EVENT_BYTES);
            serde_json::to_writer(&mut body, &events)?;
            tx.append(&self.row, self.length, &body)?;
            events.iter().for_each(|event| self.note(event));
        }
        let summary = self.summary();
        match (self.saved.as_ref().map_or(0, |saved| saved.open_waits), summary.open_waits) {
            (0, 1..) => tx.set(WAITING, &self.row.id, Some(self.row.key), &[])?,
            (1.., 0) => tx.remove(WAITING, &self.row.id)?,
            _ => {}
        }
        if self.saved.as_deref() != Some(&summary)
            || self.row.driver.as_deref() != driver
            || self.row.load != load
        {
            (self.row.driver, self.row.load) = (driver.map(Into::into), load);
            tx.save_run(&self.row, &serde_json::to_vec(&summary)?)?;
            self.saved = Some(summary.into());
        }
        Ok(events)
    }

    fn note(&mut self, event: &Event) {
        self.length += 1;
        self.updated = event.at;
        self.is_unapplied |= matches!(&event.what, What::Answered { answer, .. } if answer.edits.is_some());
        let What::Reported { path, report, .. } = &event.what else { return };
        self.limited.remove(path);
        match &report.verdict {
            Verdict::Deferred { reason, .. } => drop(self.limited.insert(path.clone(), reason.clone())),
            Verdict::Done(done) => {
                self.is_unapplied |= done.scope.as_ref().is_some_and(|scope| !scope.writers.is_empty());
                if self.run.definition(path).and_then(Node::action) == Some(&Action::Apply) {
                    (self.branch, self.is_unapplied) = (
                        done.output["branch"].as_str().filter(|name| !name.is_empty()).map(Into::into),
                        false,
                    );
                }
            }
            Verdict::Refused(_) | Verdict::Fault(_) | Verdict::Stopped => {}
        }
    }

    /// Whether it needs a process to drive it.
    pub(crate) fn is_busy(&self) -> bool {
        self.run.status() == pawl_core::Status::Running || self.run.running().next().is_some()
    }

    /// Its summary, which cannot tell whether it is interrupted.
    pub(crate) fn summary(&self) -> RunSummary {
        let status = Status::from(self.run.status());
        let request = self.run.start().inputs["request"].as_str().unwrap_or_default();
        RunSummary {
            id: self.row.id.clone(),
            job: self.pins.job.clone(),
            workflow: self.run.workflow().name.clone(),
            title: crate::words::brief(request, 100),
            status,
            end: self.run.ending().map(|ending| ending.end.name().into()),
            branch: self.branch.clone(),
            usage: self.run.usage(),
            open_waits: self.run.waits().count(),
            repository: self.pins.repository.clone(),
            folder: self.pins.folder.clone(),
            home: self.pins.home.clone(),
            started: self.started,
            finished: status.is_final().then_some(self.updated),
        }
    }
}

/// Reads runs, and keeps the latest few so that reading one again costs only its new events.
#[derive(Default)]
pub(crate) struct Loader {
    workflows: Mutex<HashMap<Digest, Arc<Workflow>>>,
    runs: Mutex<VecDeque<Loaded>>,
    pub replay: Mutex<Option<crate::artifacts::Replay>>,
}

impl Loader {
    /// The run as this transaction sees it.
    pub(crate) fn borrow(&self, tx: &Tx, id: &str) -> Result<Loaded> {
        let row = tx.run(id)?.ok_or_else(|| Error::NoSuchRun(id.into()))?;
        let kept = {
            let mut runs = self.runs.lock();
            runs.iter().position(|kept| kept.row.id == id).and_then(|place| runs.remove(place))
        };
        let mut loaded = match kept {
            Some(kept) => Loaded { row, ..kept },
            None => Loaded::at_start(tx, row, self)?,
        };
        loaded.catch_up(tx, |_, _| {})?;
        Ok(loaded)
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.runs.lock().iter().any(|kept| kept.row.id == id)
    }

    /// Takes back a run, all of whose events are committed.
    pub(crate) fn put_back(&self, loaded: Loaded) {
        let mut runs = self.runs.lock();
        let mut events = loaded.length;
        let fitting = runs.iter().take(KEPT_RUNS - 1).take_while(|kept| {
            events += kept.length;
            events <= KEPT_EVENTS
        });
        let fitting = fitting.count();
        runs.truncate(fitting);
        runs.push_front(loaded);
    }

    fn workflow(&self, tx: &Tx, id: &str, digest: &Digest) -> Result<Arc<Workflow>> {
        if let Some(workflow) = self.workflows.lock().get(digest) {
            return Ok(workflow.clone());
        }
        let bundle: Bundle = pinned(tx, id, digest)?;
        let checked = bundle
            .check()
            .map_err(|defects| Error::damaged(id, format!("this pawl refuses its workflow\n{defects}")))?;
        self.remember(digest, &checked.workflow);
        Ok(checked.workflow)
    }

    /// Keeps a workflow under the digest of its bundle.
    pub(crate) fn remember(&self, digest: &Digest, workflow: &Arc<Workflow>) {
        let mut workflows = self.workflows.lock();
        if workflows.len() >= KEPT_WORKFLOWS {
            workflows.clear();
        }
        workflows.insert(digest.clone(), workflow.clone());
    }
}

/// Hands over a run's events in order, from the batch that starts at event `from`.
pub(crate) fn read_events(
    tx: &Tx,
    row: &RunRow,
    mut from: u64,
    mut each: impl FnMut(Event) -> Result<()>,
) -> Result<()> {
    loop {
        let page = tx.batches(row, from, PAGE).map_err(|error| blame(&row.id, error))?;
        let is_last = (page.len() as u64) < PAGE;
        for batch in page {
            if batch.first != from {
                return Err(Error::damaged(&row.id, format!("event {} is missing", from + 1)));
            }
            let events = events(batch)?;
            from += events.len() as u64;
            events.into_iter().try_for_each(&mut each)?;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Hands over every batch of every run.
pub(crate) fn each_batch(tx: &Tx, mut each: impl FnMut(Batch)) -> Result<()> {
    let mut page = tx.feed(0, PAGE)?;
    while let Some(last) = page.last().map(|batch| batch.sequence) {
        page.into_iter().for_each(&mut each);
        page = tx.feed(last, PAGE)?;
    }
    Ok(())
}

pub(crate) fn events(batch: Batch) -> Result<Vec<Event>> {
    decode(&batch.run, &batch.body.map_err(|error| blame(&batch.run, error))?)
}

pub(crate) fn pinned<T: DeserializeOwned>(tx: &Tx, id: &str, digest: &Digest) -> Result<T> {
    let bytes = tx.blob(digest.as_str()).map_err(|error| blame(id, error))?;
    decode(id, &bytes.ok_or_else(|| Error::damaged(id, "what it pinned at its start is missing"))?)
}

fn decode<T: DeserializeOwned>(id: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|cause| Error::damaged(id, cause))
}

/// Damage that was met while reading one run concerns that run, and not the whole store.
pub(crate) fn blame(id: &str, error: pawl_store::Error) -> Error {
    match error {
        pawl_store::Error::Damaged(_) | pawl_store::Error::Corrupt { .. } => Error::damaged(id, error),
        other => other.into(),
    }
}

impl From<pawl_core::Status> for Status {
    fn from(status: pawl_core::Status) -> Self {
        use pawl_core::Status as Core;
        match status {
            Core::Running => Self::Running,
            Core::Waiting => Self::Waiting,
            Core::Pausing => Self::Pausing,
            Core::Paused => Self::Paused,
            Core::Cancelling => Self::Cancelling,
            Core::Cancelled => Self::Cancelled,
            Core::Ended => Self::Ended,
        }
    }
}
