//! One write transaction of the scheduler.

use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pawl_core::{Attempt, Event, Run, Time, What};
use pawl_sandbox::Cancel;
use pawl_store::{RunRow, Tx};

use super::board::Plan;
use super::owners::{BEAT, LEASE};
use super::{Job, Load, Orders, Owners, RunId, Scheduler, Tended, World};
use crate::memos::Memos;
use crate::stored::{Loaded, blame};
use crate::{Error, Result};

/// How often owners are checked, in milliseconds. Their deaths write no event.
const SWEEP: u64 = 100;

/// An open turn.
pub(crate) struct Turn<'a> {
    pub tx: &'a Tx<'a>,
    pub now: Time,
    scheduler: &'a mut Scheduler,
    me: &'a str,
    owners: Owners<'a>,
    orders: Orders,
    swept: Time,
    is_board_fresh: bool,
    wrote: bool,
}

impl<'a> Turn<'a> {
    /// Begins by catching up with what other processes have done.
    pub(super) fn open(
        scheduler: &'a mut Scheduler,
        tx: &'a Tx<'a>,
        world: &'a dyn World,
        me: &'a str,
    ) -> Result<Self> {
        let now = world.now();
        if scheduler.last_turn.replace(now).is_some_and(|last| now.0.saturating_sub(last.0) > LEASE / 2) {
            scheduler.patient_until = Time(now.0 + BEAT);
        }
        let owners = Owners::new(tx, world, me, now < scheduler.patient_until);
        let (changed, swept) = match scheduler.known.seen {
            Some((sequence, swept)) => (tx.changed_runs(sequence)?, Some(swept)),
            None => (Vec::new(), None),
        };
        let fresh = swept.filter(|swept| changed.is_empty() && now.0.abs_diff(swept.0) < SWEEP);
        let swept = fresh.unwrap_or(now);
        let mut turn = Self {
            tx,
            now,
            scheduler,
            me,
            owners,
            orders: Orders::default(),
            swept,
            is_board_fresh: false,
            wrote: false,
        };
        if fresh.is_none() {
            turn.sweep(changed)?;
        }
        Ok(turn)
    }

    /// Reads the board, and notes each run that has changed or whose driver has.
    fn sweep(&mut self, changed: Vec<String>) -> Result<()> {
        let mut stale = changed;
        for row in self.read_board()? {
            let is_orphan = !self.owners.is_driven(&row)? && !Load::of(&row).resting;
            match self.scheduler.known.runs.get(row.id.as_str()) {
                Some(tended) if is_orphan || tended.loaded.row != row => stale.push(row.id),
                None if is_orphan || row.driver.as_deref() == Some(self.me) => {
                    if self.scheduler.is_wanted(&row.id) {
                        self.scheduler.known.dirty.insert(row.id.into());
                    }
                }
                Some(_) | None => {}
            }
        }
        // Each is read again when it is next needed, which costs only its new events.
        for id in stale {
            match self.scheduler.known.runs.remove_entry(id.as_str()) {
                Some((id, tended)) => {
                    self.scheduler.library.put_back(tended.loaded);
                    self.scheduler.known.dirty.insert(id);
                }
                None if self.scheduler.flights.contains_key(id.as_str()) => {
                    self.scheduler.known.dirty.insert(id.into());
                }
                None => {}
            }
        }
        Ok(())
    }

    fn read_board(&mut self) -> Result<Vec<RunRow>> {
        let rows = self.tx.loaded_runs()?;
        (self.scheduler.known.board, self.is_board_fresh) = (self.owners.board(&rows)?, true);
        Ok(rows)
    }

    /// Adds a run that has just begun.
    pub(crate) fn add(&mut self, loaded: Loaded) {
        let id = RunId::from(loaded.row.id.as_str());
        self.scheduler.known.runs.insert(id.clone(), Tended { loaded, queued: Vec::new() });
        self.scheduler.known.dirty.insert(id);
    }

    /// A run to change. If that leaves it with work and no driver, this process becomes its driver.
    pub(crate) fn run(&mut self, id: &RunId) -> Result<&mut Loaded> {
        let mut tended = self.take_run(id)?;
        self.reap(id, &mut tended.loaded)?;
        self.scheduler.known.dirty.insert(id.clone());
        Ok(&mut self.scheduler.known.runs.entry(id.clone()).or_insert(tended).loaded)
    }

    /// Whether another live process drives this run.
    pub(crate) fn is_driven_elsewhere(&mut self, id: &str) -> Result<bool> {
        let row = self.tx.run(id)?.filter(|row| row.driver.as_deref() != Some(self.me));
        row.map_or(Ok(false), |row| self.owners.is_driven(&row))
    }

    /// Whether this run needed no driver when it was last saved.
    pub(crate) fn is_resting(&self, id: &str) -> Result<bool> {
        Ok(self.tx.run(id)?.is_none_or(|row| Load::of(&row).resting))
    }

    /// Whether this process drives every run.
    pub(crate) fn is_serving(&self) -> bool {
        self.scheduler.serving > 0
    }

    fn take_run(&mut self, id: &RunId) -> Result<Tended> {
        match self.scheduler.known.runs.remove(id) {
            Some(tended) => Ok(tended),
            None => Ok(Tended { loaded: self.scheduler.library.borrow(self.tx, id)?, queued: Vec::new() }),
        }
    }

    /// Gives the orders, and whether any event was written.
    pub(super) fn close(mut self) -> Result<(Orders, bool)> {
        let mut dirty = take(&mut self.scheduler.known.dirty);
        dirty.extend(self.scheduler.results.iter().map(|finished| finished.run.clone()));
        dirty.iter().try_for_each(|id| self.tend(id))?;
        // Those that had to wait come second, so that they see what the others have just given up.
        take(&mut self.scheduler.known.blocked).iter().try_for_each(|(_, id)| self.tend(id))?;
        self.renew_lease()?;
        self.scheduler.known.seen = Some((self.tx.last_sequence()?, self.swept));
        Ok((self.orders, self.wrote))
    }

    /// Moves one run on. A run that cannot be read is set aside, with all that it held.
    fn tend(&mut self, id: &RunId) -> Result<()> {
        let cause = match catch_unwind(AssertUnwindSafe(|| self.advance(id))) {
            Ok(Err(Error::Damaged { cause, .. })) => cause,
            Ok(Err(Error::NoSuchRun(_))) => "it was deleted".into(),
            Ok(other) => return other,
            Err(_) => "pawl failed while moving it on, which is a bug".into(),
        };
        if let Some(row) = self.tx.run(id)?.filter(|row| row.load.is_some())
            && !self.is_driven_elsewhere(id)?
        {
            self.scheduler.known.board.take(row.key);
            self.tx.release_run(id)?;
        }
        self.scheduler.stop_flights(id);
        self.scheduler.leaving.remove(id);
        self.scheduler.broken.insert(id.clone(), cause);
        self.orders.settled = true;
        Ok(())
    }

    fn advance(&mut self, id: &RunId) -> Result<()> {
        let mut tended = self.take_run(id)?;
        let loaded = &mut tended.loaded;
        self.reap(id, loaded)?;
        let is_wanted = self.scheduler.is_wanted(id);
        let is_leaving = !is_wanted && self.scheduler.leaving.contains(id);
        let is_mine = loaded.row.driver.as_deref() == Some(self.me) || !self.owners.is_driven(&loaded.row)?;

        // A place in the line for a resource is taken without an event, so only a board of this turn will do.
        if loaded.run.locks().next().is_some() && !self.is_board_fresh {
            self.read_board()?;
        }
        let mut load = self.scheduler.known.board.take(loaded.row.key);
        let mut claimed = Vec::new();
        let plan =
            if is_mine && is_wanted { self.claim(loaded, &mut load, &mut claimed) } else { Plan::default() };
        self.scheduler.known.board.refresh(&mut load, loaded);
        if is_mine {
            load.settle(&loaded.run, plan.starved);
        }
        let has_flights = self.scheduler.flights.contains_key(id);
        let driver = match loaded.row.driver.clone() {
            _ if load.resting => None,
            theirs if !is_mine => theirs,
            _ if is_leaving && !has_flights => None,
            _ => Some(self.me.to_owned()),
        };
        let events = loaded.save(self.tx, driver.as_deref(), load.encode()?)?;
        self.orders.settled |= load.resting || is_leaving;
        self.scheduler.known.board.put(&loaded.row, load);
        self.wrote |= !events.is_empty();
        self.order(id, loaded, claimed, &events)?;

        tended.queued = plan.queued;
        if !tended.queued.is_empty() {
            self.scheduler.known.blocked.insert((tended.loaded.row.key, id.clone()));
        }
        if !has_flights {
            self.scheduler.leaving.remove(id);
        }
        if has_flights || driver.as_deref() == Some(self.me) || self.scheduler.wanted.contains_key(id) {
            self.scheduler.known.runs.insert(id.clone(), tended);
        } else {
            self.orders.done_with.push(tended.loaded);
        }
        Ok(())
    }

    /// Reports the run's results, and then its attempts whose owner is dead.
    fn reap(&mut self, id: &RunId, loaded: &mut Loaded) -> Result<()> {
        let results = &self.scheduler.results;
        let from = results.partition_point(|finished| finished.run < *id);
        for finished in results[from..].iter().take_while(|finished| finished.run == *id) {
            // One that is late or repeated is refused, and that is all that need happen to it.
            let _ = loaded.run.report(finished.attempt, finished.report.clone(), self.now);
        }
        let mut lost = Vec::new();
        let flights = self.scheduler.flights.get(id);
        let claimed_now =
            || self.orders.jobs.iter().filter(|job| job.run == *id).map(|job| job.attempt.id).min();
        let mut first_new = None;
        for running in loaded.run.running() {
            let is_lost = match running.owner == self.me {
                true if flights.is_some_and(|flights| flights.contains_key(&running.id)) => false,
                true => first_new.get_or_insert_with(claimed_now).is_none_or(|first| running.id < first),
                false => !self.owners.is_alive(&running.owner)?,
            };
            lost.extend(is_lost.then_some(running.id));
        }
        for attempt in lost {
            Memos::of(&loaded.row, attempt).fence(self.tx)?;
            loaded.run.lost(attempt, Memos::of(&loaded.row, attempt).spent(self.tx), self.now)?;
        }
        Ok(())
    }

    /// Grants and claims until nothing more may start.
    fn claim(&mut self, loaded: &mut Loaded, load: &mut Load, claimed: &mut Vec<Attempt>) -> Plan {
        loop {
            self.scheduler.known.board.refresh(load, loaded);
            let plan = self.scheduler.known.board.plan(loaded, load, &self.scheduler.slots, self.now);
            if plan.grants.is_empty() && plan.claims.is_empty() {
                return plan;
            }
            for path in &plan.grants {
                load.grant(path);
                loaded.run.grant(path, self.now);
            }
            claimed.extend(
                plan.claims.into_iter().filter_map(|ticket| loaded.run.claim(ticket, self.me, self.now)),
            );
        }
    }

    /// Notes what must happen once this turn is committed.
    fn order(&mut self, id: &RunId, loaded: &Loaded, claimed: Vec<Attempt>, events: &[Event]) -> Result<()> {
        let wanted: Vec<_> =
            loaded.run.running().filter(|running| !running.stop).map(|running| running.id).collect();
        let is_wanted = |attempt| wanted.binary_search(&attempt).is_ok();
        let flights = self.scheduler.flights.get(id).into_iter().flatten();
        self.orders
            .stops
            .extend(flights.filter(|(attempt, _)| !is_wanted(**attempt)).map(|(_, cancel)| cancel.clone()));
        for attempt in claimed {
            if let Some(earlier) = attempt.resumes {
                Memos::of(&loaded.row, earlier)
                    .hand_on(self.tx, attempt.id)
                    .map_err(|error| blame(id, error))?;
            }
            let cancel = Cancel::default();
            self.orders.stops.extend((!is_wanted(attempt.id)).then(|| cancel.clone()));
            let (run, key, pins, after) = (id.clone(), loaded.row.key, loaded.pins.clone(), loaded.length);
            self.orders.jobs.push(Job { run, key, pins, attempt, cancel, after });
        }
        if let Some(line) = notice(&loaded.run, events) {
            self.orders.notices.push((loaded.summary(), line));
        }
        Ok(())
    }

    fn renew_lease(&mut self) -> Result<()> {
        let Scheduler { beat, known, flights, .. } = &mut *self.scheduler;
        let drives =
            || known.runs.values().any(|tended| tended.loaded.row.driver.as_deref() == Some(self.me));
        if beat.is_some_and(|beat| self.now.0.abs_diff(beat.0) < BEAT) || (flights.is_empty() && !drives()) {
            return Ok(());
        }
        if beat.replace(self.now).is_none() {
            self.owners.forget_dead()?;
        }
        Ok(self.tx.beat(self.me, self.now.0)?)
    }
}

/// What a person would want to be told of these events, if anything.
fn notice(run: &Run, events: &[Event]) -> Option<String> {
    events.iter().rev().find_map(|event| match &event.what {
        What::Ended(ending) => Some(format!("ended {}: {}", ending.end, ending.reason)),
        What::Cancelled => Some("was cancelled".into()),
        What::Waiting(wait) if run.waits().any(|open| open.id == wait.id) => {
            Some(format!("waits at {}: {}", wait.path, wait.reason))
        }
        _ => None,
    })
}
