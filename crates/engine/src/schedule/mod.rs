//! Decides what starts, and commits it first. It has no thread, and is told the time and who is alive.
//!
//! Every change is one write transaction, a [`Turn`]: catch up with other processes, apply the change
//! and all results that have come in, claim what may start, commit. Only then are [`Orders`] given.
//! If the commit fails, every run in memory is dropped, and is read again from the store.
//!
//! One process at a time is a run's driver, and sees that it moves. Others may claim its work too, as
//! [`reach`] allows. Safety rests on neither: a claim is an event, and core takes one result for each attempt.

mod board;
mod load;
mod owners;
mod reach;
#[cfg(any(test, feature = "simulation"))]
pub(crate) mod sim;
mod turn;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

pub(crate) use board::Board;
pub use board::Slots;
pub(crate) use load::Load;
pub(crate) use owners::{Grace, Owners};
use pawl_core::{Attempt, AttemptId, Report, Time};
use pawl_sandbox::Cancel;
use pawl_store::{RunKey, Store, Tx, crash_point};
pub(crate) use reach::{Reach, Terms, home_of};
pub(crate) use turn::Turn;

use crate::pending::Pending;
use crate::stored::{Loaded, Loader, Pins};
use crate::{Error, QueuedView, Result, RunSummary};

pub(crate) type RunId = Arc<str>;

/// What the scheduler cannot work out by itself.
pub(crate) trait World {
    fn now(&self) -> Time;
    /// The owners whose processes still exist.
    fn present(&self, tx: &Tx) -> Result<HashSet<String>>;
    /// Lets a simulation fail a commit, before or after it is on disk.
    fn may_commit(&self, _is_on_disk: bool) -> Result<()> {
        Ok(())
    }
}

/// A claimed attempt.
pub(crate) struct Claim {
    pub run: RunId,
    pub key: RunKey,
    pub pins: Arc<Pins>,
    pub attempt: Attempt,
    pub cancel: Cancel,
    /// How many events its run had once it was claimed.
    pub after: u64,
}

/// An attempt's result, on its way to the store.
#[derive(Clone)]
pub(crate) struct Finished {
    pub run: RunId,
    pub attempt: AttemptId,
    pub report: Report,
    pub pending: Pending,
}

/// What a committed turn asks for.
#[derive(Default)]
pub(crate) struct Orders {
    pub claims: Vec<Claim>,
    /// Runs that have begun to wait or have ended, each with a line that says so.
    pub notices: Vec<(RunSummary, String)>,
    /// Whether some run came to rest, failed or was let go.
    pub settled: bool,
    stops: Vec<Cancel>,
    done_with: Vec<Loaded>,
}

/// A run that this process drives, works on or watches.
struct Tended {
    loaded: Loaded,
    queued: Vec<QueuedView>,
}

/// One process's share of the work.
pub(crate) struct Scheduler {
    owner: RunId,
    terms: Terms,
    loader: Arc<Loader>,
    /// How many callers want each run driven.
    wanted: BTreeMap<RunId, usize>,
    /// How many want every run driven.
    serving: usize,
    /// How many attempts it carries out at once, if it is a worker.
    capacity: Option<NonZeroUsize>,
    /// The process that started this one to take over its runs.
    predecessor: Option<String>,
    /// Runs to let go of once their attempts have reported.
    leaving: BTreeSet<RunId>,
    /// Runs that cannot be read, and why.
    broken: BTreeMap<RunId, String>,
    flights: BTreeMap<RunId, BTreeMap<AttemptId, Cancel>>,
    /// Results that are not yet committed.
    results: Vec<Finished>,
    known: Known,
    /// When the lease was last renewed.
    beat: Option<Time>,
    /// What the lease then said.
    was_worker: bool,
    last_turn: Option<Time>,
    reconnections: u64,
    grace: Grace,
}

/// What is known of the store. All of it can be read again.
#[derive(Default)]
struct Known {
    runs: BTreeMap<RunId, Tended>,
    /// Runs to look at in the next turn.
    dirty: BTreeSet<RunId>,
    /// Runs with work that could not start, oldest first.
    blocked: BTreeSet<(RunKey, RunId)>,
    board: Board,
    has_workers: bool,
    /// Whether this worker has left work for others that it will take itself if they do not.
    is_holding_back: bool,
    /// The last sequence number that was seen, and when owners were last checked.
    seen: Option<(u64, Time)>,
}

impl Scheduler {
    pub(crate) fn new(owner: &str, predecessor: Option<String>, terms: Terms, loader: Arc<Loader>) -> Self {
        Self {
            owner: owner.into(),
            terms,
            loader,
            wanted: BTreeMap::new(),
            serving: 0,
            capacity: None,
            predecessor,
            leaving: BTreeSet::new(),
            broken: BTreeMap::new(),
            flights: BTreeMap::new(),
            results: Vec::new(),
            known: Known::default(),
            beat: None,
            was_worker: false,
            last_turn: None,
            reconnections: 0,
            grace: Grace::default(),
        }
    }

    /// Runs one turn, with `change` inside it. `name` is its crash point.
    pub(crate) fn turn<T>(
        &mut self,
        name: &str,
        store: &Store,
        world: &dyn World,
        change: impl FnOnce(&mut Turn) -> Result<T>,
    ) -> Result<(T, Orders)> {
        let owner = self.owner.clone();
        self.results.sort_by(|a, b| a.run.cmp(&b.run));
        let committed: Result<_> = store.write(|tx| {
            self.grant_grace(world.now(), store.reconnections());
            let mut turn = Turn::open(self, tx, world, &owner)?;
            let value = change(&mut turn)?;
            let (orders, wrote) = turn.close()?;
            if wrote {
                crash_point("before", name);
            }
            world.may_commit(false)?;
            Ok((value, orders, wrote))
        });
        let committed = committed.and_then(|committed| world.may_commit(true).map(|()| committed));
        let (value, mut orders, wrote) = committed.inspect_err(|_| self.forget())?;
        if wrote {
            crash_point("after", name);
        }
        self.results.clear();
        orders.stops.drain(..).for_each(|cancel| cancel.cancel());
        orders.done_with.drain(..).for_each(|loaded| self.loader.put_back(loaded));
        for claim in &orders.claims {
            self.flights.entry(claim.run.clone()).or_default().insert(claim.attempt.id, claim.cancel.clone());
        }
        Ok((value, orders))
    }

    /// Whether a turn could do anything. Asking holds up no writer, as a turn would.
    pub(crate) fn is_due(&self, store: &Store, now: Time) -> bool {
        let Known { dirty, seen, is_holding_back, .. } = &self.known;
        let is_quiet = |(sequence, swept): (u64, Time)| {
            now.0.abs_diff(swept.0) < self.terms.sweep()
                // A worker that is full could take nothing, and learns of a pause or a cancel at its next sweep.
                && (self.spare() == Some(0) || store.read(|tx| tx.last_sequence()) == Ok(sequence))
        };
        *is_holding_back || !dirty.is_empty() || !self.results.is_empty() || !seen.is_some_and(is_quiet)
    }

    fn grant_grace(&mut self, now: Time, reconnections: u64) {
        let lease = self.terms.lease;
        if self.last_turn.replace(now).is_some_and(|last| now.0.saturating_sub(last.0) > lease / 2) {
            self.grace.lapsed = Time(now.0 + self.terms.beat());
        }
        if std::mem::replace(&mut self.reconnections, reconnections) != reconnections {
            self.grace.absent = Time(now.0 + lease / 2);
        }
    }

    fn forget(&mut self) {
        let dirty =
            self.wanted.keys().chain(self.leaving.iter()).chain(self.flights.keys()).cloned().collect();
        self.known = Known { dirty, ..Known::default() };
        self.beat = None;
    }

    /// Takes a result, for the next turn to commit.
    pub(crate) fn finish(&mut self, finished: Finished) {
        if let Some(flights) = self.flights.get_mut(&finished.run) {
            flights.remove(&finished.attempt);
            if flights.is_empty() {
                self.flights.remove(&finished.run);
            }
        }
        self.results.push(finished);
    }

    /// Asks for these runs to be driven, or with None, for all.
    pub(crate) fn want(&mut self, runs: Option<&[RunId]>) {
        let Some(runs) = runs else {
            self.serving += 1;
            return self.known.dirty.extend(self.known.runs.keys().cloned());
        };
        for id in runs {
            *self.wanted.entry(id.clone()).or_default() += 1;
            self.broken.remove(id);
            self.known.dirty.insert(id.clone());
        }
    }

    /// Becomes a worker that carries out this many attempts at once, or with None stops being one.
    pub(crate) fn work(&mut self, capacity: Option<NonZeroUsize>) {
        self.capacity = capacity;
    }

    /// How many more attempts it has room for, if it is a worker.
    fn spare(&self) -> Option<usize> {
        let in_flight = || self.flights.values().map(BTreeMap::len).sum();
        self.capacity.map(|capacity| capacity.get().saturating_sub(in_flight()))
    }

    /// Undoes `want`. Attempts that nobody wants any more are stopped, and their runs let go.
    pub(crate) fn unwant(&mut self, runs: Option<&[RunId]>) {
        let Some(runs) = runs else {
            self.serving -= 1;
            let held: Vec<_> = self.known.runs.keys().chain(self.flights.keys()).cloned().collect();
            return held.iter().for_each(|id| self.leave(id));
        };
        for id in runs {
            if let Some(callers) = self.wanted.remove(id).filter(|&callers| callers > 1) {
                self.wanted.insert(id.clone(), callers - 1);
            }
            self.leave(id);
        }
    }

    /// Lets a run go, unless it is wanted.
    pub(crate) fn leave(&mut self, id: &RunId) {
        if !self.is_wanted(id) {
            self.stop_flights(id);
            self.leaving.insert(id.clone());
            // Another process may have taken it over, which writes no event.
            self.known.seen = self.known.seen.map(|(sequence, _)| (sequence, Time::default()));
            self.known.dirty.insert(id.clone());
        }
    }

    fn stop_flights(&self, id: &str) {
        self.flights.get(id).into_iter().flat_map(BTreeMap::values).for_each(Cancel::cancel);
    }

    fn is_wanted(&self, id: &str) -> bool {
        self.serving > 0 || self.wanted.contains_key(id)
    }

    /// Whether a wanted run needs nothing more of any process.
    pub(crate) fn is_settled(&self, id: &str) -> bool {
        let is_resting = self.known.runs.get(id).is_some_and(|tended| !tended.loaded.is_busy());
        self.broken.contains_key(id) || (is_resting && !self.known.dirty.contains(id))
    }

    /// A run that it holds, as it was last committed.
    pub(crate) fn held(&self, id: &str) -> Option<&Loaded> {
        self.known.runs.get(id).map(|tended| &tended.loaded)
    }

    /// Whether it drives nothing.
    pub(crate) fn is_idle(&self) -> bool {
        self.serving == 0 && self.known.runs.is_empty()
    }

    /// Whether an attempt that nobody wants has yet to return.
    pub(crate) fn is_draining(&self) -> bool {
        self.flights.keys().any(|id| !self.is_wanted(id))
    }

    /// The runs that could not be read.
    pub(crate) fn broken(&self) -> impl Iterator<Item = (&RunId, Error)> {
        self.broken.iter().map(|(id, cause)| (id, Error::damaged(id, cause)))
    }

    /// The work that this process would start if it could.
    pub(crate) fn queued(&self) -> impl Iterator<Item = (&RunId, &QueuedView)> {
        let runs = self.known.blocked.iter().filter_map(|(_, id)| self.known.runs.get_key_value(id));
        runs.flat_map(|(id, tended)| tended.queued.iter().map(move |queued| (id, queued)))
    }
}
