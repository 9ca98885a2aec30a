//! One write transaction of the scheduler.

use std::collections::HashMap;
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pawl_core::{Attempt, Event, Run, Time, What};
use pawl_sandbox::Cancel;
use pawl_store::{Lease, RunRow, Tx};

use super::board::Plan;
use super::{Claim, Load, Orders, Owners, Reach, RunId, Scheduler, Tended, World, home_of};
use crate::memos::Memos;
use crate::stored::{Loaded, blame, read_events};
use crate::{Error, Result};

/// An open turn.
pub(crate) struct Turn<'a> {
    pub tx: &'a Tx<'a>,
    pub now: Time,
    scheduler: &'a mut Scheduler,
    me: &'a str,
    owners: Owners<'a>,
    orders: Orders,
    /// How many more attempts this turn may claim, if this process is a worker.
    room: Option<usize>,
    /// The runs that this process drove and others have changed, each with how many events it had before.
    driven_from: HashMap<RunId, u64>,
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
        let owners = Owners::new(tx, world, me, scheduler.grace);
        // A worker replaces the attempts that have finished, but grows by only one a turn, so that all get a share.
        let room = scheduler.spare().map(|spare| spare.min(scheduler.results.len().max(1)));
        let (changed, swept) = match scheduler.known.seen {
            Some((sequence, swept)) => (tx.changed_runs(sequence)?, Some(swept)),
            None => (Vec::new(), None),
        };
        let fresh =
            swept.filter(|swept| changed.is_empty() && now.0.abs_diff(swept.0) < scheduler.terms.sweep());
        let swept = fresh.unwrap_or(now);
        let mut turn = Self {
            tx,
            now,
            scheduler,
            me,
            owners,
            orders: Orders::default(),
            room,
            driven_from: HashMap::new(),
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
        self.scheduler.known.has_workers = self.owners.has_worker()?;
        for row in self.read_board()? {
            let load = Load::of(&row);
            let is_orphan = self.owners.needs_rescue(&row, &load)?;
            match self.scheduler.known.runs.get(row.id.as_str()) {
                Some(tended) if is_orphan || tended.loaded.row != row => stale.push(row.id),
                // A commit that seemed to fail has left claims in this process's name.
                None if load.crew().any(|owner| owner == self.me) => {
                    let id = RunId::from(row.id);
                    self.scheduler.leave(&id);
                    self.scheduler.known.dirty.insert(id);
                }
                None if is_orphan || row.driver.as_deref() == Some(self.me) => {
                    if self.scheduler.is_wanted(&row.id)
                        && !self.scheduler.broken.contains_key(row.id.as_str())
                    {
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
                    if tended.loaded.row.driver.as_deref() == Some(self.me) {
                        self.driven_from.insert(id.clone(), tended.loaded.length);
                    }
                    self.scheduler.loader.put_back(tended.loaded);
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
            None => Ok(Tended { loaded: self.scheduler.loader.borrow(self.tx, id)?, queued: Vec::new() }),
        }
    }

    /// Gives the orders, and whether any event was written.
    pub(super) fn close(mut self) -> Result<(Orders, bool)> {
        let mut dirty = take(&mut self.scheduler.known.dirty);
        dirty.extend(self.scheduler.results.iter().map(|finished| finished.run.clone()));
        dirty.iter().try_for_each(|id| self.tend(id))?;
        // Those that had to wait come second, so that they see what the others have just given up.
        take(&mut self.scheduler.known.blocked).iter().try_for_each(|(_, id)| self.tend(id))?;
        self.help_others()?;
        self.renew_lease()?;
        self.scheduler.known.seen = Some((self.tx.last_sequence()?, self.swept));
        Ok((self.orders, self.wrote))
    }

    /// Looks at the runs that other processes drive, and that have work which this one could take.
    fn help_others(&mut self) -> Result<()> {
        let Scheduler { known, broken, terms, serving, .. } = &*self.scheduler;
        let offers = known.board.offers().take_while(|_| *serving > 0 && self.room != Some(0));
        let offers = offers.filter(|&(id, is_open, home)| {
            let is_for_me =
                (is_open && self.room.is_some()) || (home.is_some() && home == terms.home.as_deref());
            is_for_me && !known.runs.contains_key(id) && !broken.contains_key(id)
        });
        for id in offers.map(|(id, ..)| RunId::from(id)).collect::<Vec<_>>() {
            if self.room != Some(0) {
                self.tend(&id)?;
            }
        }
        let has_spare = self.scheduler.spare().is_some_and(|spare| spare > self.orders.claims.len());
        self.scheduler.known.is_holding_back = self.room == Some(0) && has_spare;
        Ok(())
    }

    /// Moves one run on. A run that cannot be read is set aside, and loses all that it held. It stays on the board,
    /// since a newer pawl may be able to read it.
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
            self.tx.release_run(id, Load::of(&row).emptied().encode()?.as_deref())?;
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
        let is_inherited = is_wanted && loaded.row.driver == self.scheduler.predecessor;
        let is_mine = is_inherited
            || loaded.row.driver.as_deref() == Some(self.me)
            || !self.owners.is_driven(&loaded.row)?;
        let has_a_say = is_wanted && (is_mine || self.room.is_some() || self.scheduler.terms.home.is_some());

        // A place in the line for a resource is taken without an event, so only a board of this turn will do.
        if loaded.run.locks().next().is_some() && !self.is_board_fresh {
            self.read_board()?;
        }
        let mut load = self.scheduler.known.board.take(loaded.row.key);
        let mut claimed = Vec::new();
        let plan =
            if has_a_say { self.claim(loaded, is_mine, &mut load, &mut claimed) } else { Plan::default() };
        self.scheduler.known.board.refresh(&mut load, loaded);
        if is_mine || has_a_say {
            load.settle(&loaded.run, plan.starved);
        }
        load.advertise(loaded);
        let has_flights = self.scheduler.flights.contains_key(id) || !claimed.is_empty();
        let driver = match loaded.row.driver.clone() {
            _ if load.resting => None,
            theirs if !is_mine => theirs,
            _ if is_leaving && !has_flights => None,
            _ => Some(self.me.to_owned()),
        };
        let theirs = self.notice_of_others(id, loaded)?;
        let events = loaded.save(self.tx, driver.as_deref(), load.encode()?)?;
        self.orders.settled |= load.resting || is_leaving;
        self.scheduler.known.board.put(&loaded.row, load);
        self.wrote |= !events.is_empty();
        self.order(id, loaded, claimed)?;
        // The driver tells, whoever wrote the event, so that it is done once and where the user is.
        let own = events.iter().rev().filter(|_| is_mine).find_map(|event| notice(&loaded.run, event));
        self.orders.notices.extend(own.or(theirs).map(|line| (loaded.summary(), line)));

        tended.queued = plan.queued;
        if !has_flights {
            self.scheduler.leaving.remove(id);
        }
        // A worker with room keeps an eye on work that cannot start yet.
        let is_watched =
            self.scheduler.wanted.contains_key(id) || (!tended.queued.is_empty() && self.room > Some(0));
        if !(has_flights || is_watched || driver.as_deref() == Some(self.me)) {
            self.orders.done_with.push(tended.loaded);
            return Ok(());
        }
        if !tended.queued.is_empty() {
            self.scheduler.known.blocked.insert((tended.loaded.row.key, id.clone()));
        }
        self.scheduler.known.runs.insert(id.clone(), tended);
        Ok(())
    }

    /// The latest notice among the events that others have added to a run that this process drove.
    fn notice_of_others(&mut self, id: &RunId, loaded: &Loaded) -> Result<Option<String>> {
        let mut latest = None;
        if let Some(from) = self.driven_from.remove(id) {
            read_events(self.tx, &loaded.row, from, |event| {
                latest = notice(&loaded.run, &event).or(latest.take());
                Ok(())
            })?;
        }
        Ok(latest)
    }

    /// Reports the run's results, and then its attempts whose owner is dead.
    fn reap(&mut self, id: &RunId, loaded: &mut Loaded) -> Result<()> {
        let results = &self.scheduler.results;
        let from = results.partition_point(|finished| finished.run < *id);
        for finished in results[from..].iter().take_while(|finished| finished.run == *id) {
            // One that is late or repeated is refused, and that is all that need happen to it.
            if loaded.run.report(finished.attempt, finished.report.clone(), self.now).is_ok() {
                finished.pending.store(self.tx, loaded.row.key, self.now)?;
            }
        }
        let mut lost = Vec::new();
        let flights = self.scheduler.flights.get(id);
        let claimed_now =
            || self.orders.claims.iter().filter(|claim| claim.run == *id).map(|claim| claim.attempt.id).min();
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
    fn claim(
        &mut self,
        loaded: &mut Loaded,
        drives: bool,
        load: &mut Load,
        claimed: &mut Vec<Attempt>,
    ) -> Plan {
        let Scheduler { known, terms, .. } = &mut *self.scheduler;
        let is_driven_at_home = loaded.row.driver.as_deref().and_then(home_of) == terms.home.as_deref();
        let mut reach =
            Reach { terms, drives, is_driven_at_home, room: self.room, has_workers: known.has_workers };
        loop {
            known.board.refresh(load, loaded);
            let plan =
                known.board.plan(loaded, load, &terms.slots, self.now, |node| reach.take(&loaded.pins, node));
            if plan.grants.is_empty() && plan.claims.is_empty() {
                self.room = reach.room;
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
    fn order(&mut self, id: &RunId, loaded: &Loaded, claimed: Vec<Attempt>) -> Result<()> {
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
            self.orders.claims.push(Claim { run, key, pins, attempt, cancel, after });
        }
        Ok(())
    }

    fn renew_lease(&mut self) -> Result<()> {
        let Scheduler { beat, known, flights, terms, capacity, was_worker, .. } = &mut *self.scheduler;
        let drives =
            || known.runs.values().any(|tended| tended.loaded.row.driver.as_deref() == Some(self.me));
        let is_worker = capacity.is_some();
        let needs_one = || is_worker || !flights.is_empty() || !self.orders.claims.is_empty() || drives();
        let is_due = beat.is_none_or(|beat| self.now.0.abs_diff(beat.0) >= terms.beat());
        if !(is_due && needs_one()) && *was_worker == is_worker {
            return Ok(());
        }
        (*beat, *was_worker) = (Some(self.now), is_worker);
        self.owners.forget_dead()?;
        let until = self.now.0 + terms.lease;
        Ok(self.tx.renew(&Lease { owner: self.me.into(), until, is_worker })?)
    }
}

/// What a person would want to be told of an event, if anything.
fn notice(run: &Run, event: &Event) -> Option<String> {
    match &event.what {
        What::Ended(ending) => Some(format!("ended {}: {}", ending.end, ending.reason)),
        What::Cancelled => Some("was cancelled".into()),
        What::Waiting(wait) if run.waits().any(|open| open.id == wait.id) => {
            Some(format!("waits at {}: {}", wait.path, wait.reason))
        }
        _ => None,
    }
}
