//! What runs share: slots and named resources. A run that no live process attends holds no slot.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZeroUsize;

use pawl_core::{Path, Status, Ticket, Time};
use pawl_graph::{Kind, Node};
use pawl_store::{RunKey, RunRow};
use serde::Deserialize;

use super::load::{Hold, Lane, Load};
use crate::stored::Loaded;
use crate::{QueueReason, QueuedView};

/// How many of a run's queue reasons are worked out. The rest would say the same.
const REASONS: usize = 100;

/// How much may happen at once, among all the processes that share a store.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slots {
    /// `ask` and `agent` attempts.
    pub agents: NonZeroUsize,
    /// Commands, and the actions that run a project's checks.
    pub sandboxes: NonZeroUsize,
    /// Runs with an attempt in flight.
    pub runs: NonZeroUsize,
}

impl Default for Slots {
    fn default() -> Self {
        let [agents, sandboxes, runs] =
            [16, 16, 256].map(|n| NonZeroUsize::new(n).unwrap_or(NonZeroUsize::MIN));
        Self { agents, sandboxes, runs }
    }
}

/// What a run may start now, and why the rest must wait.
#[derive(Default)]
pub(crate) struct Plan {
    pub grants: Vec<Path>,
    pub claims: Vec<Ticket>,
    pub queued: Vec<QueuedView>,
    pub starved: [bool; 2],
}

/// The loads of all runs. One is taken off while its own run is planned.
#[derive(Default)]
pub(crate) struct Board {
    loads: BTreeMap<RunKey, (String, Load)>,
    seated: usize,
    used: [usize; 2],
    starved: [usize; 2],
    last_ticket: u64,
}

impl Board {
    pub(crate) fn put(&mut self, row: &RunRow, load: Load) {
        if !load.is_empty() {
            self.count(&load, usize::saturating_add);
            self.last_ticket = load.holds.iter().map(|hold| hold.ticket).fold(self.last_ticket, u64::max);
            self.loads.insert(row.key, (row.id.clone(), load));
        }
    }

    /// The runs that have work to start, oldest first, each with whether a worker could, and which home must.
    pub(crate) fn offers(&self) -> impl Iterator<Item = (&str, bool, Option<&str>)> {
        let offering = self.loads.values().filter(|(_, load)| load.open || load.awaits.is_some());
        offering.map(|(id, load)| (id.as_str(), load.open, load.awaits.as_deref()))
    }

    pub(crate) fn take(&mut self, run: RunKey) -> Load {
        let (_, load) = self.loads.remove(&run).unwrap_or_default();
        self.count(&load, usize::saturating_sub);
        load
    }

    fn count(&mut self, load: &Load, change: fn(usize, usize) -> usize) {
        self.seated = change(self.seated, load.seated.into());
        for lane in 0..2 {
            self.used[lane] = change(self.used[lane], load.used[lane]);
            self.starved[lane] = change(self.starved[lane], load.starved[lane].into());
        }
    }

    /// Brings a load up to date with its run. New requests go to the end of the line.
    pub(crate) fn refresh(&mut self, load: &mut Load, loaded: &Loaded) {
        let run = &loaded.run;
        load.resting = !loaded.is_busy();
        load.used = [0; 2];
        for lane in run.running().filter_map(|running| Lane::of(run.definition(&running.path)?)) {
            load.used[lane as usize] += 1;
        }
        // A `use` that is stopped gives up its lock at once, though the attempts inside it have yet to return.
        let is_unwinding = |hold: &Hold| {
            hold.lasting
                && run.locks().all(|lock| lock.path != hold.path)
                && run.running().any(|running| running.path.is_within(&hold.path))
        };
        let before = load.holds.extract_if(.., |hold| !is_unwinding(hold));
        let before: HashMap<_, _> = before.map(|hold| (hold.path, (hold.ticket, hold.held))).collect();
        if run.locks().next().is_none() {
            return;
        }
        let running: HashSet<_> = run.running().map(|running| &running.path).collect();
        for lock in run.locks() {
            let lasting = lock.granted
                && run.definition(&lock.path).is_some_and(|node| matches!(node.kind, Kind::Use(_)));
            let in_use = lasting || running.contains(&lock.path);
            // A lock that was held and is now asked for belongs to a new round.
            let (ticket, held) = match before.get(&lock.path) {
                _ if !in_use && run.status() != Status::Running => continue,
                Some(&(ticket, held)) if lock.granted || !held => (ticket, held),
                _ => {
                    self.last_ticket += 1;
                    (self.last_ticket, false)
                }
            };
            let (path, names) = (lock.path.clone(), lock.names.clone());
            load.holds.push(Hold { path, names, ticket, held: held || in_use, lasting });
        }
    }

    /// Decides for a run whose fresh `load` is off the board. `take` has the last word on each attempt.
    pub(crate) fn plan(
        &self,
        loaded: &Loaded,
        load: &Load,
        slots: &Slots,
        now: Time,
        mut take: impl FnMut(&Node) -> Result<(), QueueReason>,
    ) -> Plan {
        let mut plan = Plan::default();
        self.plan_resources(&loaded.row.id, load, &mut plan);
        let unheld: HashSet<_> = load.holds.iter().filter(|hold| !hold.held).map(|hold| &hold.path).collect();
        let is_seated = load.seated || self.seated < slots.runs.get();
        let mut used = load.used;
        for work in loaded.run.queue().filter(|work| !unheld.contains(work.path)) {
            let lane = Lane::of(work.node);
            let reason = if work.not_before > now {
                let until = work.not_before;
                let cause = loaded.limited.get(work.path).cloned();
                cause.map_or(QueueReason::BackOff { until }, |cause| QueueReason::RateLimit { until, cause })
            } else if !is_seated {
                QueueReason::RunSlot { limit: slots.runs.get() }
            } else if let Some((lane, reason)) =
                lane.and_then(|lane| Some((lane, self.full(lane, slots, used)?)))
            {
                plan.starved[lane as usize] = used[lane as usize] == 0;
                reason
            } else if let Err(reason) = take(work.node) {
                reason
            } else {
                lane.into_iter().for_each(|lane| used[lane as usize] += 1);
                plan.claims.push(work.ticket);
                continue;
            };
            plan.queue(work.path, reason);
        }
        plan
    }

    /// Why a run that has `used` slots gets no more of this lane, if it does not.
    fn full(&self, lane: Lane, slots: &Slots, used: [usize; 2]) -> Option<QueueReason> {
        let (limit, reason) = match lane {
            Lane::Agent => (slots.agents.get(), QueueReason::AgentSlot { limit: slots.agents.get() }),
            Lane::Sandbox => {
                (slots.sandboxes.get(), QueueReason::SandboxSlot { limit: slots.sandboxes.get() })
            }
        };
        let lane = lane as usize;
        // A run that has a slot leaves one for each run that has none, so a wide run starves nobody.
        let reserved = if used[lane] > 0 { self.starved[lane] } else { 0 };
        (self.used[lane] + used[lane] + reserved >= limit).then_some(reason)
    }

    /// A request gets all of its names at once, when none is held or was asked for earlier.
    fn plan_resources(&self, id: &str, load: &Load, plan: &mut Plan) {
        if load.holds.iter().all(|hold| hold.held) {
            return;
        }
        let others = self.loads.values().map(|(id, load)| (id.as_str(), load));
        let runs = others.chain([(id, load)]);
        let mut line: Vec<_> =
            runs.flat_map(|(id, load)| load.holds.iter().map(move |hold| (id, hold))).collect();
        // A ticket can be given out again while its run has no driver, so every run must break ties alike.
        line.sort_by_key(|&(run, hold)| (!hold.held, hold.ticket, run));
        let (mut held, mut asked) = (HashMap::new(), HashMap::new());
        for (run, hold) in line {
            let mut is_held = hold.held;
            if run == id && !is_held {
                let ahead = |name| held.get(name).or(asked.get(name));
                match hold.names.iter().find_map(|name| Some((name.clone(), *ahead(name)?))) {
                    Some((name, run)) => {
                        plan.queue(&hold.path, QueueReason::Resource { name, run: String::from(run) })
                    }
                    None => {
                        plan.grants.push(hold.path.clone());
                        is_held = true;
                    }
                }
            }
            for name in &hold.names {
                if is_held { &mut held } else { &mut asked }.entry(name).or_insert(run);
            }
        }
    }
}

impl Plan {
    fn queue(&mut self, path: &Path, reason: QueueReason) {
        if self.queued.len() < REASONS {
            self.queued.push(QueuedView { path: path.clone(), reason });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_two_runs_with_one_ticket_exactly_one_goes_first() {
        let store = pawl_store::Store::in_memory().unwrap();
        let [a, b] = ["a", "b"].map(|id| store.write(|tx| tx.add_run(id)).unwrap().unwrap());
        let hold =
            Hold { path: "test".into(), names: vec!["db".into()], ticket: 1, held: false, lasting: false };
        let mut load = Load::default();
        load.holds.push(hold);
        let grants = [(&a, &b), (&b, &a)].map(|(own, other)| {
            let (mut board, mut plan) = (Board::default(), Plan::default());
            board.put(other, load.clone());
            board.plan_resources(&own.id, &load, &mut plan);
            plan.grants.len()
        });
        assert_eq!(grants, [1, 0]);
    }
}
