//! Hands attempts to workers, and decides what their reports lead to.

use pawl_evidence::{Record, admit};
use pawl_graph::{Action, Budget, Goal, Kind, Node};

use crate::state::{Slot, State};
use crate::{
    Attempt, AttemptId, Fault, FaultKind, Landing, Path, Rejected, Report, Run, Standing, Then, Time, Usage,
    Verdict, What,
};

/// How often an attempt runs again after its owner died. More suggests that it is the cause.
const MAX_INTERRUPTIONS: u32 = 3;
const FIRST_BACK_OFF_MS: u64 = 1_000;
const MAX_BACK_OFF_MS: u64 = 60_000;

/// A place in a run's queue. It is good until the run next changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(crate) u64);

/// Work that may be claimed.
#[derive(Clone, Copy, Debug)]
pub struct Queued<'a> {
    pub ticket: Ticket,
    pub path: &'a Path,
    pub node: &'a Node,
    /// The role that a model node will call.
    pub role: Option<&'a str>,
    /// The end of its back-off.
    pub not_before: Time,
}

/// A claimed attempt that has not reported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Running {
    pub id: AttemptId,
    pub path: Path,
    pub owner: String,
    pub since: Time,
    /// Whether its owner should stop it, and report whatever it then returns.
    pub stop: bool,
    /// The model calls set aside for it, so that attempts side by side cannot overspend.
    pub(crate) calls: u64,
}

/// The `resources` that a node or item holds or waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    pub path: Path,
    pub names: Vec<String>,
    pub granted: bool,
}

impl Run {
    /// The work that may be claimed, oldest first.
    pub fn queue(&self) -> impl Iterator<Item = Queued<'_>> {
        self.queue.values().take_while(|_| !self.paused).filter_map(|path| self.queued(path))
    }

    /// Starts queued work for `owner`. None if it must wait, or has blocked instead.
    pub fn claim(&mut self, ticket: Ticket, owner: &str, now: Time) -> Option<Attempt> {
        let queued = self
            .queued(self.queue.get(&ticket)?)
            .filter(|queued| queued.not_before <= now && !self.paused)?;
        let (path, slot) = (queued.path.clone(), &self.slots[queued.path]);
        let spent = self.meter.spent(queued.role.is_some()).map(|why| Fault::new(FaultKind::Budget, why));
        if let Some(fault) = self.admissible(slot).err().or(spent) {
            self.emit(self.faulted(&path, fault), now);
            self.advance(now);
            return None;
        }
        let id = AttemptId(self.last.1.0 + 1);
        self.emit(What::Started { path, attempt: id, owner: owner.into() }, now);
        self.advance(now);
        Some(self.attempt(&self.running[&id]))
    }

    /// Takes the result of a running attempt. A late or repeated one is refused.
    pub fn report(&mut self, attempt: AttemptId, mut report: Report, now: Time) -> Result<(), Rejected> {
        let path = self.running.get(&attempt).ok_or(Rejected::Stale)?.path.clone();
        let slot = &self.slots[&path];
        if let Verdict::Done(done) = &report.verdict
            && slot.outcome_index(&done.outcome).is_none()
        {
            let why = format!("`{}` is not one of this node's outcomes", done.outcome);
            report.verdict = Verdict::Fault(Fault::new(FaultKind::Schema, why));
        }
        if slot.node().is_unconfined()
            && (report.verdict == Verdict::Stopped || report.verdict.is_interruption())
        {
            let why = "it was cut short outside the sandbox, so it may have acted; look before you `retry`";
            report.verdict = Verdict::Fault(Fault::new(FaultKind::Interrupted, why));
        }
        // The budget set its deadline, and no `fault` route may catch that.
        if matches!(&report.verdict, Verdict::Fault(fault) if fault.kind == FaultKind::Timeout)
            && let Some(why) = self.meter.out_of_time(now)
        {
            report.verdict = Verdict::Fault(Fault::new(FaultKind::Budget, why));
        }
        let then = self.after(slot, &report.verdict, now);
        self.emit(What::Reported { path, attempt, report, then }, now);
        self.advance(now);
        Ok(())
    }

    /// Takes the news that an attempt's owner has died, and what it is known to have used by then.
    pub fn lost(&mut self, attempt: AttemptId, usage: Usage, now: Time) -> Result<(), Rejected> {
        let fault = Fault::new(FaultKind::Interrupted, "pawl stopped while this was running");
        self.report(attempt, Report { usage, ..Verdict::Fault(fault).into() }, now)
    }

    /// The attempts that have been claimed and have not reported.
    pub fn running(&self) -> impl Iterator<Item = &Running> {
        self.running.values()
    }

    /// The `resources` that are held or waited for.
    pub fn locks(&self) -> impl Iterator<Item = &Lock> {
        self.locks.values()
    }

    /// Gives a node the `resources` that it waits for.
    pub fn grant(&mut self, path: &Path, now: Time) {
        if self.locks.get(path).is_some_and(|lock| !lock.granted) {
            self.emit(What::Granted { path: path.clone() }, now);
            self.advance(now);
        }
    }

    fn queued<'a>(&'a self, path: &'a Path) -> Option<Queued<'a>> {
        let slot = &self.slots[path];
        let State::Queued { ticket, not_before } = slot.state else { return None };
        let role = match &slot.node().kind {
            Kind::Model(model) => Some(model.role_for(slot.tries.escalated)),
            _ => None,
        };
        (!self.must_wait(slot)).then_some(Queued { ticket, path, node: slot.node(), role, not_before })
    }

    /// Whether other attempts of this run have to finish first.
    fn must_wait(&self, slot: &Slot) -> bool {
        let mut seats = self.lines_from(&slot.line).filter_map(|line| line.seat.as_ref());
        let lands_in = |slot: &Slot| {
            self.lines[&slot.line].seat.as_ref().filter(|_| slot.does(&Action::Land)).map(|seat| &seat.parent)
        };
        let is_landing =
            |parent| self.running().any(|other| lands_in(&self.slots[&other.path]) == Some(parent));
        let calls_are_taken = || self.calls_for(slot) == 0 && self.running().any(|other| other.calls > 0);
        seats.any(|seat| !self.lists[&seat.list].has_room_for(seat.index))
            || lands_in(slot).is_some_and(is_landing)
            || (matches!(slot.node().kind, Kind::Model(_)) && calls_are_taken())
    }

    /// The most calls that an attempt of this slot may make now.
    pub(crate) fn calls_for(&self, slot: &Slot) -> u64 {
        let Kind::Model(model) = &slot.node().kind else { return 0 };
        let free = |left: u64| left.saturating_sub(self.running().map(|other| other.calls).sum());
        model.calls_per_attempt().min(self.meter.left().calls.map_or(u64::MAX, free))
    }

    /// Asks the prover's questions again, of what really happened.
    pub(crate) fn admissible(&self, slot: &Slot) -> Result<(), Fault> {
        if let Some(fault) = self.disproof(&slot.frame, &Goal::Node(slot.id)) {
            return Err(fault);
        }
        let line = &self.lines[&slot.line];
        let Some(code) = line.code.as_ref().filter(|_| slot.does(&Action::Apply)) else { return Ok(()) };
        let unproven = admit(&code.head.tree, &line.standing.records()).err().map(|why| why.to_string());
        let unreviewed = || {
            let needed: Vec<_> =
                self.needs(&slot.frame, &Goal::Node(slot.id)).map(|(path, _)| path).collect();
            let mut reviews = line
                .standing
                .evidence
                .iter()
                .filter(|(path, record)| matches!(record, Record::Review(_)) && needed.contains(path));
            let (path, _) = reviews.find(|(_, review)| *review.tree() != code.head.tree)?;
            Some(format!("`prove` needs the review by {path}, and the code has changed since"))
        };
        match unproven.or_else(unreviewed) {
            Some(why) => Err(Fault::new(FaultKind::Policy, format!("nothing can be applied: {why}"))),
            None => Ok(()),
        }
    }

    fn attempt(&self, running: &Running) -> Attempt {
        let slot = &self.slots[&running.path];
        let line = &self.lines[&slot.line];
        let judges = slot.does(&Action::Apply)
            || matches!(&slot.node().kind, Kind::Model(model) if model.reviews.is_some());
        let standing = if judges { self.standing(&running.path) } else { Standing::default() };
        let mut lines: Vec<_> = self.lines_from(&slot.line).collect();
        lines.reverse();
        let landing = line.seat.as_ref().filter(|_| slot.does(&Action::Land)).and_then(|seat| {
            let item = self.lists[&seat.list].entries[seat.index].item.id.clone();
            Some(Landing { parent: self.lines[&seat.parent].code.as_deref()?.clone(), item })
        });
        let left = self.meter.left();
        Attempt {
            id: running.id,
            path: running.path.clone(),
            workflow: slot.workflow.clone(),
            node: slot.id,
            number: slot.tries.spent + 1,
            turn: self.turns.get(&running.path).map_or(1, |turns| turns + 1),
            escalated: slot.tries.escalated,
            resumes: slot.tries.resumes,
            values: self.values(slot),
            run_inputs: self.start.inputs.clone(),
            feedback: self.feedback(slot, slot.node().writer),
            comments: lines.iter().flat_map(|line| line.comments.clone()).collect(),
            skipped: lines.iter().flat_map(|line| line.standing.skipped.clone()).collect(),
            refusals: slot.tries.refusals.clone(),
            scope: line.code.as_deref().cloned(),
            landing,
            evidence: standing.records(),
            notices: standing.notices,
            allowance: Budget { calls: left.calls.map(|_| running.calls), ..left },
        }
    }

    fn after(&self, slot: &Slot, verdict: &Verdict, now: Time) -> Then {
        let (node, number) = (slot.node(), slot.tries.spent + 1);
        let escalates =
            number == node.attempts && matches!(&node.kind, Kind::Model(model) if model.escalate.is_some());
        let lasting = || verdict.fault().map_or(Then::Block, |fault| self.after_fault(slot, &fault));
        match verdict {
            _ if slot.state == State::Stopping => Then::Discard,
            Verdict::Done(done) => self.after_outcome(slot, done),
            Verdict::Deferred { until, .. } => Then::Resume { after: *until },
            Verdict::Stopped => Then::Resume { after: now },
            Verdict::Refused(_) if number < node.attempts || escalates => Then::Retry { after: now },
            Verdict::Refused(_) => lasting(),
            Verdict::Fault(fault) => match fault.kind {
                FaultKind::Provider | FaultKind::Timeout | FaultKind::Internal if number < node.attempts => {
                    let pause = FIRST_BACK_OFF_MS.saturating_mul(2_u64.saturating_pow(number - 1));
                    Then::Retry { after: Time(now.0 + pause.min(MAX_BACK_OFF_MS)) }
                }
                FaultKind::Interrupted if slot.node().is_unconfined() => Then::Block,
                FaultKind::Interrupted if slot.tries.interruptions < MAX_INTERRUPTIONS => {
                    Then::Resume { after: now }
                }
                _ => lasting(),
            },
        }
    }
}
