//! Drives the real core, scheduler and store through a seeded storm of crashes, freezes and races.
//!
//! Only the clock, the processes and the steps are made up. The seed also picks how often each thing goes wrong.

mod promises;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use pawl_core::{
    Answer, Cause, Done, Fault, FaultKind, Refusal, Report, Run, Start, Time, Usage, Verdict, Wait,
};
use pawl_evidence::Digest;
use pawl_graph::{Kind, Workflow};
use pawl_store::{Store, Tx};
use serde::Serialize;

use self::promises::{Broken, Promises};
use super::{Claim, Finished, Load, RunId, Scheduler, Slots, Terms, Turn, World};
use crate::stored::{Loaded, Loader, Pins};
use crate::{Error, Result};

const LEASE: u64 = 60_000;
const STORM: usize = 120;
/// How many rounds the runs get to finish in, once nothing goes wrong any more.
const CALM: usize = 400;

static WORKFLOWS: LazyLock<Vec<(Digest, Arc<Workflow>)>> = LazyLock::new(|| {
    let check = |text| pawl_graph::check_str(text).unwrap_or_else(|defects| panic!("{defects}")).workflow;
    include_str!("workflows.yaml").split("===\n").map(|text| (Digest::of(text), check(text))).collect()
});

/// What one or more schedules went through.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub schedules: u64,
    pub events: u64,
    pub kills: u64,
    pub failed_commits: u64,
    /// Attempts that were taken from a process that was frozen past its lease.
    pub lost_leases: u64,
    /// Attempts that a process took from a run that another drove.
    pub helped: u64,
    pub late_or_repeated_results: u64,
    /// Answers, pauses and cancels that lost a race.
    pub refused_changes: u64,
}

/// Runs the schedule that `seed` picks, and names the promise that it broke, if any.
pub fn simulate(seed: u64, tally: &mut Tally) -> Result<(), String> {
    let mut rng = Rng::with_seed(seed);
    let [agents, sandboxes, runs] = [(); 3].map(|()| NonZeroUsize::MIN.saturating_add(rng.usize(..3)));
    let slots = Slots { agents, sandboxes, runs };
    let store = Store::in_memory().map_err(|error| error.to_string())?;
    let (trouble, promises) = (rng.f64() * 0.25, Promises::new(slots));
    let (machine, processes, runs, waits) = Default::default();
    let is_shared = rng.bool();
    let mut sim =
        Sim { rng, trouble, slots, is_shared, store, machine, processes, runs, waits, promises, tally };
    sim.run().map_err(|Broken(promise)| format!("seed {seed}: {promise}"))
}

#[derive(Default)]
struct Machine {
    now: Cell<u64>,
    present: RefCell<HashSet<String>>,
    spawned: Cell<u32>,
    /// Whether the next commit fails, and if so, whether it is on disk all the same.
    failure: Cell<Option<bool>>,
}

impl World for Machine {
    fn now(&self) -> Time {
        Time(self.now.get())
    }

    fn present(&self, _: &Tx) -> Result<HashSet<String>> {
        Ok(self.present.borrow().clone())
    }

    fn may_commit(&self, is_on_disk: bool) -> Result<()> {
        if self.failure.get() == Some(is_on_disk) {
            Err(pawl_store::Error::Full("the simulation".into()).into())
        } else {
            Ok(())
        }
    }
}

struct Process {
    scheduler: Scheduler,
    claims: Vec<Claim>,
    /// Results that it has already handed in.
    echoes: Vec<Finished>,
    is_frozen: bool,
}

struct Sim<'a> {
    rng: Rng,
    /// The chance that something goes wrong, wherever it can.
    trouble: f64,
    slots: Slots,
    /// Whether processes lie in two homes, as on Postgres, and not in one.
    is_shared: bool,
    store: Store,
    machine: Machine,
    processes: Vec<Process>,
    runs: Vec<RunId>,
    /// Every question that was ever asked, so that some answers are stale.
    waits: Vec<(RunId, Wait)>,
    promises: Promises,
    tally: &'a mut Tally,
}

fn loader() -> Arc<Loader> {
    let loader = Loader::default();
    WORKFLOWS.iter().for_each(|(digest, workflow)| loader.remember(digest, workflow));
    Arc::new(loader)
}

impl Sim<'_> {
    fn run(&mut self) -> Result<(), Broken> {
        self.processes = (0..self.rng.usize(2..5)).map(|p| self.spawn(p)).collect();
        for _ in 0..STORM {
            let p = self.rng.usize(..self.processes.len());
            self.act(p)?;
        }
        self.trouble = 0.0;
        self.processes.iter_mut().for_each(|process| process.is_frozen = false);
        // One for each home.
        self.processes[..1 + usize::from(self.is_shared)].iter_mut().for_each(|p| p.scheduler.want(None));
        for _ in 0..CALM {
            if self.calm()? {
                self.tally.schedules += 1;
                return self.promises.at_rest(&self.store, &self.runs, &loader());
            }
        }
        let rows = self.store.read(|tx| tx.loaded_runs())?;
        let loads: Vec<_> = rows.iter().map(|row| (&row.id, &row.driver, Load::of(row))).collect();
        let queued: Vec<_> = self.processes.iter().flat_map(|process| process.scheduler.queued()).collect();
        Err(Broken(format!("a run never finished; the loads are {loads:?}, and queued are {queued:?}")))
    }

    fn spawn(&self, p: usize) -> Process {
        let home = self.is_shared.then(|| format!("h{}", p % 2));
        let prefix = home.as_ref().map(|home| format!("{home}.")).unwrap_or_default();
        let name = format!("{prefix}p{}", self.machine.spawned.replace(self.machine.spawned.get() + 1));
        let terms = Terms { slots: self.slots, lease: LEASE, home, actions: Default::default() };
        let scheduler = Scheduler::new(&name, None, terms, loader());
        self.machine.present.borrow_mut().insert(name);
        Process { scheduler, claims: Vec::new(), echoes: Vec::new(), is_frozen: false }
    }

    fn kill(&mut self, p: usize) {
        self.machine.present.borrow_mut().remove(&*self.processes[p].scheduler.owner);
        self.processes[p] = self.spawn(p);
        self.tally.kills += 1;
    }

    fn goes_wrong(&mut self) -> bool {
        self.rng.f64() < self.trouble
    }

    fn pass(&self, ms: u64) {
        self.machine.now.set(self.machine.now.get() + ms);
    }

    fn act(&mut self, p: usize) -> Result<(), Broken> {
        let ms = self.rng.u64(..300);
        self.pass(ms);
        if self.processes[p].is_frozen {
            self.processes[p].is_frozen = self.rng.u8(..8) > 0;
            return Ok(());
        }
        let Some(run) = self.rng.choice(&self.runs).cloned() else { return self.start(p) };
        match self.rng.u8(..40) {
            0..3 if self.runs.len() < 4 => self.start(p),
            3..7 => self.answer(p),
            7 => self.control(p, &run, Run::pause),
            8..11 => self.control(p, &run, Run::resume),
            11 if self.goes_wrong() => self.control(p, &run, Run::cancel),
            12..16 if self.goes_wrong() => self.freeze(p),
            16 | 18 | 19 => {
                let (scheduler, capacity) = (&mut self.processes[p].scheduler, self.rng.usize(..4));
                if scheduler.serving > 0 {
                    scheduler.unwant(None);
                    scheduler.work(None);
                } else {
                    scheduler.want(None);
                    scheduler.work(NonZeroUsize::new(capacity));
                }
                Ok(())
            }
            17 => {
                self.processes[p].scheduler.unwant(Some(&[run]));
                Ok(())
            }
            _ => {
                for _ in 0..self.rng.u8(..3) {
                    self.finish(p);
                }
                // A connection that breaks during a commit may leave it on disk.
                let is_on_disk = self.is_shared && self.rng.bool();
                self.commit(p, is_on_disk, |_| Ok(())).map(drop)
            }
        }
    }

    /// Freezes a process while a lease's time passes for the others.
    fn freeze(&mut self, p: usize) -> Result<(), Broken> {
        self.processes[p].is_frozen = true;
        self.promises.some_lease_may_have_lapsed = true;
        for _ in 0..4 {
            self.pass(LEASE / 3);
            for other in 0..self.processes.len() {
                if !self.processes[other].is_frozen {
                    self.turn(other, |_| Ok(()))?;
                }
            }
        }
        Ok(())
    }

    /// Commits a change, unless the commit fails or the process dies first. Gives its result if it is on disk.
    fn turn<T>(
        &mut self,
        p: usize,
        change: impl FnOnce(&mut Turn) -> Result<T>,
    ) -> Result<Option<T>, Broken> {
        self.commit(p, false, change)
    }

    fn commit<T>(
        &mut self,
        p: usize,
        failure_is_on_disk: bool,
        change: impl FnOnce(&mut Turn) -> Result<T>,
    ) -> Result<Option<T>, Broken> {
        let (fails, dies) = (self.goes_wrong() && self.rng.bool(), self.goes_wrong() && self.rng.bool());
        self.machine.failure.set(fails.then_some(failure_is_on_disk));
        if fails && failure_is_on_disk {
            self.promises.in_doubt.insert(self.processes[p].scheduler.owner.to_string());
        }
        let (value, claims) =
            match self.processes[p].scheduler.turn("sim", &self.store, &self.machine, change) {
                Ok((value, orders)) => (Some(value), orders.claims),
                Err(Error::Rejected(_)) => {
                    self.tally.refused_changes += 1;
                    (None, Vec::new())
                }
                Err(Error::Store(pawl_store::Error::Full(_))) => {
                    self.tally.failed_commits += 1;
                    (None, Vec::new())
                }
                Err(error) => return Err(error.into()),
            };
        self.promises.read(&self.store, &self.machine, &mut self.waits, self.tally)?;
        self.promises.memory_matches(&self.processes[p].scheduler, &self.store, self.rng.u8(..16) == 0)?;
        if dies {
            self.kill(p);
            return Ok(value);
        }
        for claim in claims {
            self.promises.may_start(&claim, self.processes.iter().flat_map(|process| &process.claims))?;
            let process = &mut self.processes[p];
            let driver = process.scheduler.held(&claim.run).and_then(|loaded| loaded.row.driver.as_deref());
            self.tally.helped += u64::from(driver != Some(&process.scheduler.owner));
            Promises::is_within_reach(&claim, &process.scheduler)?;
            process.claims.push(claim);
        }
        Ok(value)
    }

    fn start(&mut self, p: usize) -> Result<(), Broken> {
        let (digest, workflow) = WORKFLOWS[self.rng.usize(..WORKFLOWS.len())].clone();
        let id = RunId::from(format!("r{}", self.runs.len()));
        let inputs = Arc::new(workflow.bind_inputs(Default::default()).unwrap_or_default().into());
        let (job, repository, folder, sources, read_setup) = Default::default();
        let (home, stays) =
            (self.processes[p].scheduler.terms.home.clone(), self.is_shared && self.rng.u8(..4) == 0);
        let pins = Pins {
            workflow: digest.clone(),
            setup: digest,
            job,
            repository,
            folder,
            sources,
            home,
            stays,
            read_setup,
        };
        let started = self.turn(p, |turn| {
            let row =
                turn.tx.add_run(&id)?.ok_or(Error::Internal("a run that was not committed exists".into()))?;
            let run =
                Run::begin(workflow, Start { id: id.to_string(), inputs, ..Start::default() }, turn.now);
            turn.add(Loaded::begin(turn.tx, row, pins, run, turn.now)?);
            Ok(())
        })?;
        if started.is_some() {
            self.drive(p, &id);
            self.runs.push(id);
        }
        Ok(())
    }

    fn drive(&mut self, p: usize, run: &RunId) {
        let scheduler = &mut self.processes[p].scheduler;
        if !scheduler.wanted.contains_key(run) {
            scheduler.want(Some(std::slice::from_ref(run)));
        }
    }

    fn control(
        &mut self,
        p: usize,
        run: &RunId,
        change: fn(&mut Run, Time) -> Result<(), pawl_core::Rejected>,
    ) -> Result<(), Broken> {
        let changed = self.turn(p, |turn| {
            let now = turn.now;
            Ok(change(&mut turn.run(run)?.run, now)?)
        })?;
        if changed.is_some() {
            self.drive(p, run);
        }
        Ok(())
    }

    fn answer(&mut self, p: usize) -> Result<(), Broken> {
        let latest = &self.waits[self.waits.len().saturating_sub(3)..];
        let Some((run, wait)) = self.rng.choice(latest).cloned() else { return Ok(()) };
        let choice = wait.answers[self.rng.usize(..wait.answers.len()).min(self.rng.usize(..3))].clone();
        self.reply(p, &run, &wait, choice)
    }

    fn reply(&mut self, p: usize, run: &RunId, wait: &Wait, choice: String) -> Result<(), Broken> {
        let who = self.rng.u64(..).to_string();
        let answer = Answer { choice, who: who.clone(), ..Answer::default() };
        let accepted = self.turn(p, |turn| {
            let now = turn.now;
            Ok(turn.run(run)?.run.answer(wait.id, answer, now)?)
        })?;
        if accepted.is_some() {
            self.drive(p, run);
        }
        self.promises.answer_is_stored_if(accepted.is_some(), &who)
    }

    /// One of the process's attempts returns, or an old result comes in again.
    fn finish(&mut self, p: usize) {
        if self.goes_wrong()
            && let Some(echo) = self.rng.choice(&self.processes[p].echoes).cloned()
        {
            self.tally.late_or_repeated_results += 1;
            self.processes[p].scheduler.finish(echo);
        }
        if self.processes[p].claims.is_empty() {
            return;
        }
        let index = self.rng.usize(..self.processes[p].claims.len());
        let claim = self.processes[p].claims.swap_remove(index);
        self.tally.late_or_repeated_results += u64::from(!self.promises.is_running(&claim));
        let (report, pending) = (self.report(&claim), Default::default());
        let finished = Finished { run: claim.run, attempt: claim.attempt.id, report, pending };
        self.promises.returned(&finished);
        self.processes[p].echoes.push(finished.clone());
        self.processes[p].scheduler.finish(finished);
    }

    fn report(&mut self, claim: &Claim) -> Report {
        let node = claim.attempt.node();
        let verdict = match self.rng.u8(..4) {
            _ if claim.cancel.is_cancelled() && self.rng.bool() => Verdict::Stopped,
            _ if !self.goes_wrong() => Done::new(&node.item_outcomes[0], Default::default()).into(),
            0 => Verdict::Fault(Fault::new(FaultKind::Provider, "simulated")),
            1 => Verdict::Refused(Refusal { cause: Cause::Check, reason: "simulated".into(), draft: None }),
            2 => Verdict::Deferred { until: Time(self.machine.now.get() + 2000), reason: "simulated".into() },
            _ => Done::new(&node.item_outcomes[node.item_outcomes.len() - 1], Default::default()).into(),
        };
        let usage = if matches!(node.kind, Kind::Model(_)) {
            Usage::call(None, None, None)
        } else {
            Usage::default()
        };
        Report { usage, model: Some(self.rng.u64(..).to_string()), ..verdict.into() }
    }

    /// One round in which every process works, and a person answers all that is open. Whether all runs are over.
    fn calm(&mut self) -> Result<bool, Broken> {
        self.pass(1000);
        for p in 0..self.processes.len() {
            while !self.processes[p].claims.is_empty() {
                self.finish(p);
            }
            self.turn(p, |_| Ok(()))?;
        }
        for run in self.runs.clone() {
            if self.promises.is_paused(&run) {
                self.control(0, &run, Run::resume)?;
            }
        }
        for (run, wait) in std::mem::take(&mut self.waits) {
            self.reply(0, &run, &wait, wait.answers[0].clone())?;
        }
        // A process that has taken a run and does not drive it loses it when it exits.
        for p in 1..self.processes.len() {
            for run in self.runs.clone() {
                self.processes[p].scheduler.leave(&run);
            }
        }
        Ok(self.runs.iter().all(|run| self.promises.is_over(run)))
    }
}

#[test]
fn no_schedule_breaks_a_promise() {
    let first = std::env::var("PAWL_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(0);
    let mut tally = Tally::default();
    for seed in first..first + 50 {
        assert_eq!(simulate(seed, &mut tally), Ok(()), "replay it with PAWL_SEED={seed}");
    }
    let Tally {
        kills, failed_commits, lost_leases, helped, late_or_repeated_results, refused_changes, ..
    } = tally;
    let met = [helped, kills, failed_commits, lost_leases, late_or_repeated_results, refused_changes];
    assert!(met.iter().all(|&times| times > 0), "some trouble was never met: {tally:?}");
}
