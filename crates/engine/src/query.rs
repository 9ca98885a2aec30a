//! Reads runs. Each answer comes from one snapshot, and holds up no writer.

use std::collections::HashSet;
use std::sync::Arc;

use pawl_core::{Path, Wait, WaitKind};
use pawl_evidence::{Digest, Scope};
use pawl_graph::{Bundle, Kind, Node, Schema, Workflow};
use pawl_steps::{Diff, Setup};
use pawl_store::{RunRow, Tx};

use crate::engine::Inner;
use crate::progress::Tail;
use crate::schedule::{Grace, Owners, Reach, RunId, Terms, home_of};
use crate::stored::{Loaded, Pins, WAITING, events, pinned, read_events};
use crate::{
    Commit, Engine, Error, Logged, QueuedView, Result, RunSummary, RunView, RunningView, Status, WaitView,
    now,
};

/// How many runs are read at once in a search.
const PAGE: u64 = 20;

/// What a run fixed at its start.
pub struct Pinned {
    pub workflow: Arc<Workflow>,
    /// The text of the workflow and of all that it uses.
    pub bundle: Bundle,
    pub setup: Arc<Setup>,
}

impl Inner {
    /// Looks at a run as it stands.
    pub(crate) fn view<T>(&self, id: &str, look: impl FnOnce(&Tx, &Loaded) -> Result<T>) -> Result<T> {
        // A copy costs less than a replay.
        if !self.loader.has(id)
            && let Some(held) = self.scheduler.try_lock().and_then(|scheduler| scheduler.held(id).cloned())
        {
            self.loader.put_back(held);
        }
        self.store.read(|tx| {
            let loaded = self.loader.borrow(tx, id)?;
            let result = look(tx, &loaded);
            self.loader.put_back(loaded);
            result
        })
    }

    pub(crate) fn owners<'a>(&'a self, tx: &'a Tx) -> Owners<'a> {
        Owners::new(tx, &self.presence, self.presence.name(), Grace::default())
    }
}

impl Engine {
    /// The id that `run` stands for.
    pub fn resolve(&self, run: &str) -> Result<String> {
        self.inner.store.read(|tx| self.id(tx, run))
    }

    pub(crate) fn row(&self, tx: &Tx, run: &str) -> Result<RunRow> {
        tx.run(&self.id(tx, run)?)?.ok_or_else(|| Error::NoSuchRun(run.into()))
    }

    fn id(&self, tx: &Tx, run: &str) -> Result<String> {
        let mut ids = match run {
            "" => Vec::new(),
            "last" => Vec::from_iter(self.last(tx)?),
            prefix => tx.run_ids(prefix, 5)?,
        };
        if ids.len() > 1 {
            let cause = format!("several runs start with `{run}`, such as {}", ids.join(", "));
            return Err(Error::usage(cause, "Give more of the id"));
        }
        ids.pop().ok_or_else(|| Error::NoSuchRun(run.into()))
    }

    /// This home's newest run. Seen from inside a repository it is one of that repository's, or else an answer
    /// meant for one project could approve another's change.
    fn last(&self, tx: &Tx) -> Result<Option<String>> {
        let Some(here) = self.folder.as_deref().and_then(Self::repository_at) else {
            return self.newest(tx, |_| true);
        };
        if let Some(id) = self.edited_in(here.as_ref()) {
            return Ok(Some(id));
        }
        let is_here = |run: &RunSummary| run.repository.as_ref().or(run.folder.as_ref()) == Some(&here);
        if let Some(id) = self.newest(tx, is_here)? {
            return Ok(Some(id));
        }
        self.newest(tx, |_| true)?.map_or(Ok(None), |other| {
            let cause = format!("no run was started in {here}, so `last` names none");
            Err(Error::usage(cause, format!("Give an id. The newest run elsewhere is {other}")))
        })
    }

    /// The id of this home's newest run that is wanted. One that cannot be read may be.
    fn newest(&self, tx: &Tx, is_wanted: impl Fn(&RunSummary) -> bool) -> Result<Option<String>> {
        let (mut before, mut found) = (None, None);
        loop {
            let from = before;
            tx.summaries(from, PAGE, |row, bytes| {
                let fits = |run: RunSummary| run.home == self.inner.terms.home && is_wanted(&run);
                before = Some(row.key);
                if found.is_none() && decode_summary(bytes).is_none_or(fits) {
                    found = Some(row.id);
                }
            })?;
            if found.is_some() || before == from {
                return Ok(found);
            }
        }
    }

    pub(crate) fn resolve_all(&self, runs: &[&str]) -> Result<Vec<RunId>> {
        self.inner.store.read(|tx| runs.iter().map(|run| Ok(self.id(tx, run)?.into())).collect())
    }

    pub(crate) fn read_pins(&self, run: &str) -> Result<(String, Pins)> {
        self.inner.store.read(|tx| self.id(tx, run).and_then(|id| Ok((id.clone(), Pins::read(tx, &id)?))))
    }

    pub(crate) fn setup(&self, run: &str) -> Result<Arc<Setup>> {
        let (id, pins) = self.read_pins(run)?;
        pins.setup(&self.inner.store, &id)
    }

    /// Where a run stands, why, and what it has cost.
    pub fn show(&self, run: &str) -> Result<RunView> {
        self.inner.view(&self.resolve(run)?, |tx, loaded| {
            let (run, id) = (&loaded.run, &loaded.row.id);
            let summary = with_liveness(loaded.summary(), &loaded.row, &mut self.inner.owners(tx))?;
            let running = run.running().map(|running| RunningView {
                path: running.path.clone(),
                attempt: running.id,
                since: running.since,
                home: home_of(&running.owner).map(String::from),
                agent: run.definition(&running.path).is_some_and(Node::is_agent),
                progress: Tail::read(tx, id, running.id).lines.into(),
            });
            Ok(RunView {
                reason: run.ending().map(|ending| ending.reason.clone()),
                inputs: run.start().inputs.clone(),
                output: run.ending().map(|ending| ending.output.clone()).unwrap_or_default(),
                budget: run.start().budget.lowest(run.workflow().budget),
                scope: run.scope(None).cloned(),
                waits: run.waits().map(|wait| self.wait_view(loaded, wait)).collect(),
                running: running.collect(),
                queued: if summary.status == Status::Running { self.queued(tx, loaded)? } else { Vec::new() },
                nodes: run.nodes(),
                updated: loaded.updated,
                events: loaded.length,
                summary,
            })
        })
    }

    fn wait_view(&self, loaded: &Loaded, wait: &Wait) -> WaitView {
        let standing = loaded.run.standing(&wait.path);
        let fields = match loaded.run.definition(&wait.path).map(|node| &node.kind) {
            Some(Kind::Gate(gate)) if wait.kind == WaitKind::Gate => gate.output.as_ref().map(Schema::json),
            _ => None,
        };
        let folder = self.edit_folder(&loaded.row.id, wait.id);
        let mut said = HashSet::new();
        WaitView {
            id: wait.id,
            node: wait.path.clone(),
            kind: wait.kind,
            reason: wait.reason.clone(),
            fault: wait.fault.as_ref().map(|fault| fault.kind),
            answers: wait.answers.clone(),
            fields: fields.cloned(),
            scope: loaded.run.scope(Some(&wait.path)).cloned(),
            evidence: standing.evidence.into_iter().map(|(_, record)| record).collect(),
            notices: standing.notices.into_iter().filter(|note| said.insert(note.text.clone())).collect(),
            skipped: standing.skipped,
            editing: folder.exists().then(|| folder.to_string_lossy().into()),
        }
    }

    /// Asks what the run's driver asks, so the reasons that are shown are the ones that count.
    fn queued(&self, tx: &Tx, loaded: &Loaded) -> Result<Vec<QueuedView>> {
        let mut owners = self.inner.owners(tx);
        let mut board = owners.board(&tx.loaded_runs()?)?;
        let mut load = board.take(loaded.row.key);
        board.refresh(&mut load, loaded);
        let home = loaded.row.driver.as_deref().and_then(home_of).map(String::from);
        let (terms, has_workers) = (&Terms { home, ..self.inner.terms.clone() }, owners.has_worker()?);
        let mut reach = Reach { terms, drives: true, is_driven_at_home: true, room: None, has_workers };
        Ok(board.plan(loaded, &load, &terms.slots, now(), |node| reach.take(&loaded.pins, node)).queued)
    }

    /// The newest `limit` runs, or all, newest first. One that cannot be read is listed as `damaged`.
    pub fn runs(&self, limit: Option<usize>) -> Result<Vec<RunSummary>> {
        self.runs_before(None, limit)
    }

    /// The same, of the runs that are older than `before`.
    pub fn runs_before(&self, before: Option<&str>, limit: Option<usize>) -> Result<Vec<RunSummary>> {
        self.inner.store.read(|tx| {
            let before = before.map(|run| self.row(tx, run)).transpose()?.map(|row| row.key);
            let (mut runs, mut unsure) = (Vec::new(), Vec::new());
            tx.summaries(before, limit.map_or(u64::MAX, |limit| limit as u64), |row, bytes| {
                let summary = decode_summary(bytes);
                if summary.as_ref().is_none_or(|summary| summary.status.needs_a_driver()) {
                    unsure.push((runs.len(), row.clone()));
                }
                runs.push(summary.unwrap_or_else(|| RunSummary::damaged(row.id)));
            })?;
            let mut owners = self.inner.owners(tx);
            for (place, row) in unsure {
                // A summary is only a copy of what the events say.
                let is_damaged = runs[place].status == Status::Damaged;
                let remade = is_damaged.then(|| self.inner.loader.borrow(tx, &row.id).ok()).flatten();
                let summary = remade.map_or_else(|| runs[place].clone(), |loaded| loaded.summary());
                runs[place] = with_liveness(summary, &row, &mut owners)?;
            }
            Ok(runs)
        })
    }

    /// The ids of the runs that have a question open.
    pub fn waiting(&self) -> Result<Vec<String>> {
        Ok(self.inner.store.read(|tx| tx.names(WAITING))?)
    }

    /// Hands over a run's events in order. On damage, it gives the error after those that came before.
    pub fn log(&self, run: &str, mut each: impl FnMut(Logged)) -> Result<()> {
        self.inner.store.read(|tx| {
            let (row, mut number) = (self.row(tx, run)?, 0);
            read_events(tx, &row, 0, |event| {
                number += 1;
                each(Logged { run: row.id.clone(), number, event });
                Ok(())
            })
        })
    }

    /// Up to `limit` commits of any run after the sequence number `after`. A damaged one has no events.
    pub fn feed(&self, after: u64, limit: usize) -> Result<Vec<Commit>> {
        let batches = self.inner.store.read(|tx| tx.feed(after, limit as u64))?;
        let commits = batches.into_iter().map(|batch| {
            let (sequence, run, numbers) = (batch.sequence, batch.run.clone(), batch.first + 1..);
            let logged = |(event, number)| Logged { run: run.clone(), number, event };
            Commit {
                sequence,
                events: events(batch).unwrap_or_default().into_iter().zip(numbers).map(logged).collect(),
            }
        });
        Ok(commits.collect())
    }

    /// The sequence number of the latest commit, from which [`feed`](Self::feed) gives only what is new.
    pub fn sequence(&self) -> Result<u64> {
        Ok(self.inner.store.read(|tx| tx.last_sequence())?)
    }

    /// The workflow and the settings with which a run began.
    pub fn pinned(&self, run: &str) -> Result<Pinned> {
        let id = self.resolve(run)?;
        let (workflow, bundle, pins) = self.inner.view(&id, |tx, loaded| {
            Ok((loaded.run.workflow().clone(), pinned(tx, &id, &loaded.pins.workflow)?, loaded.pins.clone()))
        })?;
        Ok(Pinned { workflow, bundle, setup: pins.setup(&self.inner.store, &id)? })
    }

    /// The code that the node at `path` works on, or else the run's own.
    pub fn scope(&self, run: &str, path: Option<&Path>) -> Result<Option<Scope>> {
        self.inner.view(&self.resolve(run)?, |_, loaded| Ok(loaded.run.scope(path).cloned()))
    }

    /// The change that the node at `path` works on, or else the run's own.
    pub fn diff(&self, run: &str, path: Option<&Path>) -> Result<Diff> {
        let id = self.resolve(run)?;
        let scope = self.inner.view(&id, |_, loaded| match path {
            Some(path) if !path.is_root() && loaded.run.definition(path).is_none() => Err(Error::usage(
                format!("run {id} has begun nothing at `{path}`"),
                format!("`pawl show {id}` lists its nodes and items"),
            )),
            _ => Ok(loaded.run.scope(path).cloned()),
        })?;
        scope.map_or(Ok(Diff::default()), |scope| self.diff_of(&id, &scope))
    }

    /// The change in a scope that a view of the run gave.
    pub fn diff_of(&self, run: &str, scope: &Scope) -> Result<Diff> {
        let setup = self.setup(run)?;
        self.steps().fetch(&setup, scope.revs())?;
        Ok(self.steps().diff(&setup, scope)?)
    }

    /// The log, report, prompt or diff that has this digest.
    pub fn blob(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        Ok(self.inner.store.read(|tx| tx.blob(digest.as_str()))?)
    }
}

fn with_liveness(mut summary: RunSummary, row: &RunRow, owners: &mut Owners) -> Result<RunSummary> {
    if summary.status.needs_a_driver() && !owners.is_attended(row)? {
        summary.status = Status::Interrupted;
    }
    Ok(summary)
}

fn decode_summary(bytes: pawl_store::Result<Vec<u8>>) -> Option<RunSummary> {
    serde_json::from_slice(&bytes.ok()?).ok()
}
