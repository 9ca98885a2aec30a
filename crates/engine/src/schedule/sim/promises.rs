//! What must hold in every schedule. It is judged from the stored events alone, with no help from core.

use std::collections::{HashMap, HashSet};

use pawl_core::{AttemptId, FaultKind, Path, Report, Then, Verdict, Wait, WaitId, What};
use pawl_store::Store;

use super::{Machine, Tally, loader};
use crate::Error;
use crate::schedule::load::Lane;
use crate::schedule::{Claim, Finished, RunId, Scheduler, Slots};
use crate::stored::{Loader, events};

/// A promise that did not hold.
pub(super) struct Broken(pub String);

impl<E: Into<Error>> From<E> for Broken {
    fn from(error: E) -> Self {
        Self(format!("nothing should fail here: {}", error.into()))
    }
}

fn promise(holds: bool, what: &str) -> Result<(), Broken> {
    if holds { Ok(()) } else { Err(Broken(format!("it is not so that {what}"))) }
}

#[derive(Default)]
struct History {
    length: u64,
    running: HashMap<AttemptId, (Path, String)>,
    claimed: HashSet<AttemptId>,
    handed_out: HashSet<AttemptId>,
    returned: HashMap<AttemptId, Report>,
    /// The nodes that have their result, and that no loop or person has since sent back.
    recorded: HashSet<Path>,
    answered: HashSet<WaitId>,
    is_paused: bool,
    is_over: bool,
}

pub(super) struct Promises {
    /// A frozen process's slots go to others, so once it thaws the limits may be passed for a while.
    pub some_lease_may_have_lapsed: bool,
    /// The owners that were told of a failed commit which is on disk. They give up the claims that it held.
    pub in_doubt: HashSet<String>,
    slots: Slots,
    sequence: u64,
    runs: HashMap<RunId, History>,
    /// Each answer has a `who` of its own.
    answers: HashSet<String>,
}

impl Promises {
    pub(super) fn new(slots: Slots) -> Self {
        Self {
            some_lease_may_have_lapsed: false,
            in_doubt: HashSet::new(),
            slots,
            sequence: 0,
            runs: HashMap::new(),
            answers: HashSet::new(),
        }
    }

    /// Judges the events that have been committed since the last call, and adds their questions to `waits`.
    pub(super) fn read(
        &mut self,
        store: &Store,
        machine: &Machine,
        waits: &mut Vec<(RunId, Wait)>,
        tally: &mut Tally,
    ) -> Result<(), Broken> {
        for batch in store.read(|tx| tx.feed(self.sequence, u64::MAX))? {
            let id = RunId::from(batch.run.as_str());
            let run = self.runs.entry(id.clone()).or_default();
            promise(batch.first == run.length, "events follow each other without gap or overlap")?;
            self.sequence = batch.sequence;
            for event in events(batch)? {
                (run.length, tally.events) = (run.length + 1, tally.events + 1);
                match event.what {
                    What::Started { path, attempt, owner } => run.started(path, attempt, owner)?,
                    What::Reported { attempt, report, then, .. } => {
                        let never_began = !run.handed_out.contains(&attempt);
                        if let Some(owner) = run.reported(attempt, &report, &then)?
                            && machine.present.borrow().contains(&owner)
                            && !(never_began && self.in_doubt.contains(&owner))
                        {
                            promise(
                                self.some_lease_may_have_lapsed,
                                &format!("{owner} keeps its work while it lives"),
                            )?;
                            tally.lost_leases += 1;
                        }
                    }
                    What::Waiting(wait) => waits.push((id.clone(), *wait)),
                    What::Answered { wait, answer, then, .. } => {
                        promise(run.answered.insert(wait), "a wait takes one answer")?;
                        promise(!run.is_over, "a run that is over takes no answer")?;
                        self.answers.insert(answer.who);
                        if matches!(then, Then::Back { .. } | Then::Retry { .. }) {
                            run.recorded.clear();
                        }
                    }
                    What::Paused | What::Resumed => run.is_paused = event.what == What::Paused,
                    What::Cancelled | What::Ended(_) => {
                        promise(!std::mem::replace(&mut run.is_over, true), "a run is over once")?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Judges a claim as a process is about to act on it, beside the claims that are under way anywhere.
    pub(super) fn may_start<'a>(
        &mut self,
        claim: &Claim,
        others: impl Iterator<Item = &'a Claim>,
    ) -> Result<(), Broken> {
        promise(self.is_running(claim), "a claim is on disk before it is acted on")?;
        let is_first =
            self.runs.get_mut(&claim.run).is_some_and(|run| run.handed_out.insert(claim.attempt.id));
        promise(is_first, "an attempt is handed out once")?;
        let (node, others): (_, Vec<_>) =
            (claim.attempt.node(), others.filter(|other| self.is_running(other)).collect());
        // Every step of an item runs under that item's `port`.
        let resources = |claim: &Claim| {
            let of_item = claim.attempt.path.as_str().starts_with("all[").then(|| "port".to_owned());
            claim.attempt.node().resources.iter().cloned().chain(of_item).collect::<HashSet<_>>()
        };
        promise(
            others.iter().all(|other| resources(other).is_disjoint(&resources(claim))),
            "a resource has one user",
        )?;
        if self.some_lease_may_have_lapsed {
            return Ok(());
        }
        let lane = Lane::of(node);
        let limit = if lane == Some(Lane::Agent) { self.slots.agents } else { self.slots.sandboxes };
        let in_lane = others.iter().filter(|other| Lane::of(other.attempt.node()) == lane).count();
        let runs: HashSet<_> = others.iter().map(|other| &other.run).chain([&claim.run]).collect();
        promise(in_lane < limit.get() && runs.len() <= self.slots.runs.get(), "slots bound the work")
    }

    /// Judges a claim that this process has just been given.
    pub(super) fn is_within_reach(claim: &Claim, scheduler: &Scheduler) -> Result<(), Broken> {
        promise(
            !claim.pins.stays || claim.pins.home == scheduler.terms.home,
            "a run that stays is worked on at home",
        )?;
        let in_flight: usize = scheduler.flights.values().map(|flights| flights.len()).sum();
        promise(
            scheduler.capacity.is_none_or(|most| in_flight <= most.get()),
            "a worker keeps to its capacity",
        )
    }

    pub(super) fn returned(&mut self, finished: &Finished) {
        let run = self.runs.entry(finished.run.clone()).or_default();
        run.returned.insert(finished.attempt, finished.report.clone());
    }

    pub(super) fn answer_is_stored_if(&self, accepted: bool, who: &str) -> Result<(), Broken> {
        promise(self.answers.contains(who) == accepted, "an answer is stored if and only if it was accepted")
    }

    /// Judges a process straight after its turn. Replay is slow, so it is compared only now and then.
    pub(super) fn memory_matches(
        &self,
        scheduler: &Scheduler,
        store: &Store,
        replay: bool,
    ) -> Result<(), Broken> {
        promise(scheduler.broken.is_empty(), "every run can be read and moved on")?;
        for (id, tended) in &scheduler.known.runs {
            promise(tended.loaded.length == self.runs[id].length, "a process has caught up after its turn")?;
            if replay {
                let stored = store.read(|tx| loader().borrow(tx, id))?;
                let is_same = stored.run.nodes() == tended.loaded.run.nodes()
                    && stored.summary() == tended.loaded.summary();
                promise(is_same, "replay gives the state that is in memory")?;
            }
        }
        Ok(())
    }

    pub(super) fn at_rest(&self, store: &Store, runs: &[RunId], loader: &Loader) -> Result<(), Broken> {
        store.read(|tx| {
            promise(tx.loaded_runs()?.is_empty(), "runs that are over hold nothing")?;
            for id in runs {
                let summary = loader.borrow(tx, id)?.summary();
                promise(summary.status.is_final(), "core agrees that the run is over")?;
                promise(
                    tx.summary(id)? == Some(serde_json::to_vec(&summary)?),
                    "the list agrees with the events",
                )?;
            }
            Ok(())
        })
    }

    pub(super) fn is_running(&self, claim: &Claim) -> bool {
        self.runs.get(&claim.run).is_some_and(|run| run.running.contains_key(&claim.attempt.id))
    }

    pub(super) fn is_paused(&self, run: &str) -> bool {
        self.runs[run].is_paused && !self.runs[run].is_over
    }

    pub(super) fn is_over(&self, run: &str) -> bool {
        self.runs[run].is_over && self.runs[run].running.is_empty()
    }
}

impl History {
    fn started(&mut self, path: Path, attempt: AttemptId, owner: String) -> Result<(), Broken> {
        promise(!self.is_paused && !self.is_over, "nothing starts in a run that is paused or over")?;
        promise(!self.recorded.contains(&path), "a recorded step never runs again")?;
        promise(self.running.values().all(|(other, _)| *other != path), "a node has one attempt at a time")?;
        promise(self.claimed.insert(attempt), "no attempt's number is used twice")?;
        self.running.insert(attempt, (path, owner));
        Ok(())
    }

    /// Gives the attempt's owner, if it was given up for lost.
    fn reported(
        &mut self,
        attempt: AttemptId,
        report: &Report,
        then: &Then,
    ) -> Result<Option<String>, Broken> {
        let Some((path, owner)) = self.running.remove(&attempt) else {
            return promise(false, "an attempt has one result").map(|()| None);
        };
        match (&report.verdict, then) {
            (_, Then::Back { .. }) => self.recorded.clear(),
            (Verdict::Done(_), _) => drop(self.recorded.insert(path)),
            _ => {}
        }
        // Each made-up result has a `model` of its own.
        if report.model.is_some() {
            let is_its_own =
                self.returned.get(&attempt).is_some_and(|returned| returned.model == report.model);
            return promise(is_its_own, "a result is stored under the attempt that gave it").map(|()| None);
        }
        let is_lost =
            matches!(&report.verdict, Verdict::Fault(fault) if fault.kind == FaultKind::Interrupted);
        promise(is_lost, "no result is made up").map(|()| Some(owner))
    }
}
