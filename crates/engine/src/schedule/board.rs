//! What runs share: slots and named resources.
//!
//! Each run's row carries its [`Load`], which is worked out from its state whenever it is saved, so
//! nothing has to be released and nothing can leak. A run with no live driver holds no slot.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZeroUsize;

use pawl_core::{Path, Run, Status, Ticket, Time};
use pawl_graph::{Action, Kind, Node};
use pawl_store::{RunKey, RunRow};
use serde::{Deserialize, Serialize};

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

/// The kinds of slot that an attempt can take. They index a [`Load`]'s arrays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Agent,
    Sandbox,
}

impl Lane {
    pub(crate) fn of(node: &Node) -> Option<Self> {
        match &node.kind {
            Kind::Model(_) => Some(Self::Agent),
            Kind::Run(_) => Some(Self::Sandbox),
            Kind::Do(does) => {
                matches!(does.action, Action::Measure | Action::Check | Action::Mutate | Action::Land)
                    .then_some(Self::Sandbox)
            }
            Kind::Gate(_) | Kind::Switch(_) | Kind::Use(_) => None,
        }
    }
}

/// What one run holds and wants.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Load {
    /// It needs no driver, and is listed only for what it holds.
    pub resting: bool,
    /// It holds a run slot.
    seated: bool,
    used: [usize; 2],
    /// It waits for a slot of that lane, and has none.
    starved: [bool; 2],
    holds: Vec<Hold>,
}

/// A node's `resources`, held or asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Hold {
    path: Path,
    names: Vec<String>,
    /// Its place in the line.
    ticket: u64,
    held: bool,
    /// It spans the steps of a `use`, so it is kept even while its run waits, is paused or has no driver.
    lasting: bool,
}

impl Load {
    /// A load that cannot be read counts as busy, so that its run is looked at and saved again.
    pub(crate) fn of(row: &RunRow) -> Self {
        match &row.load {
            Some(bytes) => serde_json::from_slice(bytes).unwrap_or_default(),
            None => Self { resting: true, ..Self::default() },
        }
    }

    pub(crate) fn encode(&self) -> serde_json::Result<Option<Vec<u8>>> {
        (!self.is_empty()).then(|| serde_json::to_vec(self)).transpose()
    }

    fn is_empty(&self) -> bool {
        self.resting && self.holds.is_empty()
    }

    /// What is left of it without a live driver. The commands of one that is only frozen may still be running.
    pub(crate) fn orphaned(mut self, is_frozen: bool) -> Self {
        self.holds.retain(|hold| hold.lasting || (hold.held && is_frozen));
        Self { resting: self.resting, holds: self.holds, ..Self::default() }
    }

    pub(crate) fn grant(&mut self, path: &Path) {
        self.holds.iter_mut().filter(|hold| hold.path == *path).for_each(|hold| hold.held = true);
    }

    /// Gives up the run slot, unless an attempt is in flight. Between two steps a run keeps it.
    pub(crate) fn settle(&mut self, run: &Run, starved: [bool; 2]) {
        (self.seated, self.starved) = (run.running().next().is_some(), starved);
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

    /// Decides for a run whose fresh `load` is off the board.
    pub(crate) fn plan(&self, loaded: &Loaded, load: &Load, slots: &Slots, now: Time) -> Plan {
        let mut plan = Plan::default();
        self.plan_resources(&loaded.row.id, load, &mut plan);
        let unheld: HashSet<_> = load.holds.iter().filter(|hold| !hold.held).map(|hold| &hold.path).collect();
        let is_seated = load.seated || self.seated < slots.runs.get();
        let mut used = load.used;
        for work in loaded.run.queue().filter(|work| !unheld.contains(work.path)) {
            let reason = if work.not_before > now {
                let until = work.not_before;
                let cause = loaded.limited.get(work.path).cloned();
                cause.map_or(QueueReason::BackOff { until }, |cause| QueueReason::RateLimit { until, cause })
            } else if !is_seated {
                QueueReason::RunSlot { limit: slots.runs.get() }
            } else if let Some(reason) =
                Lane::of(work.node).and_then(|lane| self.admit(lane, slots, &mut used, &mut plan))
            {
                reason
            } else {
                plan.claims.push(work.ticket);
                continue;
            };
            plan.queue(work.path, reason);
        }
        plan
    }

    /// Counts one more slot as used, or says why not.
    fn admit(
        &self,
        lane: Lane,
        slots: &Slots,
        used: &mut [usize; 2],
        plan: &mut Plan,
    ) -> Option<QueueReason> {
        let (limit, reason) = match lane {
            Lane::Agent => (slots.agents.get(), QueueReason::AgentSlot { limit: slots.agents.get() }),
            Lane::Sandbox => {
                (slots.sandboxes.get(), QueueReason::SandboxSlot { limit: slots.sandboxes.get() })
            }
        };
        let lane = lane as usize;
        // A run that has a slot leaves one for each run that has none, so a wide run starves nobody.
        let reserved = if used[lane] > 0 { self.starved[lane] } else { 0 };
        if self.used[lane] + used[lane] + reserved < limit {
            used[lane] += 1;
            return None;
        }
        plan.starved[lane] = used[lane] == 0;
        Some(reason)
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
                // Those ahead may be waiting for what the `use` around this node holds, so it goes first.
                let is_inner =
                    load.holds.iter().any(|outer| outer.lasting && hold.path.is_within(&outer.path));
                let ahead = |name| held.get(name).or(asked.get(name).filter(|_| !is_inner));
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
        let load = Load { holds: vec![hold], ..Load::default() };
        let grants = [(&a, &b), (&b, &a)].map(|(own, other)| {
            let (mut board, mut plan) = (Board::default(), Plan::default());
            board.put(other, load.clone());
            board.plan_resources(&own.id, &load, &mut plan);
            plan.grants.len()
        });
        assert_eq!(grants, [1, 0]);
    }
}
