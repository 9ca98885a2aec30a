//! Folds one event into a run. Replay calls only this, so it takes no decision: each was stored.

use std::sync::Arc;

use pawl_evidence::Scope;
use pawl_graph::{End, Kind, order};
use serde_json::Value;

use crate::attempt::FAULT;
use crate::budget::Meter;
use crate::flow::Way;
use crate::items::{Fate, List};
use crate::state::{GivenUp, Line, Seat, Slot, State, part};
use crate::{AttemptId, Done, Event, Feedback, Note, Path, Run, Running, Start, Then, Time, Verdict, What};

/// The events are not those of a run of this workflow.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damaged {
    #[error("the run's first event is missing")]
    NoBeginning,
    #[error("an event does not fit the state of `{0}`")]
    Misfit(Path),
}

pub(crate) fn misfit(path: &Path) -> Damaged {
    Damaged::Misfit(path.clone())
}

impl Run {
    pub(crate) fn fold(&mut self, Event { at, what }: &Event) -> Result<(), Damaged> {
        if self.frames.is_empty() != matches!(what, What::Began(_)) {
            return Err(Damaged::NoBeginning);
        }
        // Nobody knows when a lost attempt died, so the time since the last event is not charged.
        let lost = matches!(what, What::Reported { report, .. } if report.verdict.is_interruption());
        self.meter.tick(*at, !self.running.is_empty() && !lost);
        match what {
            What::Began(start) => self.began(start),
            What::Granted { path } => {
                self.slot_in(path, |state| state == State::Locking)?;
                part(&mut self.locks, path).granted = true;
                self.start_at(path, Time::default());
            }
            What::Entered { path, inputs } => {
                let slot = self.slot_in(path, |state| state == State::Due)?;
                let Kind::Use(used) = &slot.node().kind else { return Err(misfit(path)) };
                let (workflow, line) = (used.workflow.clone(), slot.line.clone());
                self.set(path, State::Open);
                self.enter(path, workflow, inputs.clone(), line);
            }
            What::Listed { path, items } => self.listed(path, items)?,
            What::Admitted { list, index } => self.admitted(list, *index)?,
            What::Started { path, attempt, owner } => self.started(path, *attempt, owner, *at)?,
            What::Reported { path, attempt, report, then } => {
                self.running
                    .remove(attempt)
                    .filter(|running| running.path == *path)
                    .ok_or_else(|| misfit(path))?;
                self.meter.usage += report.usage;
                self.reported(path, *attempt, &report.verdict, then)?;
            }
            What::Decided { path, done, then } => {
                self.slot_in(path, |state| matches!(state, State::Due | State::Open))?;
                self.keep(path, done);
                self.proceed(path, then)?;
            }
            What::Faulted { path, fault, then } => {
                self.slot_in(path, |state| matches!(state, State::Due | State::Open | State::Queued { .. }))?;
                part(&mut self.slots, path).fault = Some(fault.clone());
                self.proceed(path, then)?;
            }
            What::Waiting(wait) => self.asked(wait)?,
            What::Answered { wait, path, answer, then } => self.answered(*wait, path, answer, then)?,
            What::Paused => {
                self.paused = true;
                let agents =
                    self.running.values_mut().filter(|running| self.slots[&running.path].node().is_agent());
                agents.for_each(|running| running.stop = true);
            }
            What::Resumed => self.paused = false,
            What::Cancelled => {
                self.cancelled = true;
                self.halt(&Path::default());
            }
            What::Ended(ending) => self.ending = Some(ending.clone()),
        }
        Ok(())
    }

    pub(crate) fn slot_in(&self, path: &Path, expected: impl Fn(State) -> bool) -> Result<&Slot, Damaged> {
        self.slots.get(path).filter(|slot| expected(slot.state)).ok_or_else(|| misfit(path))
    }

    fn began(&mut self, start: &Start) {
        let root = Path::default();
        self.start = start.clone();
        self.meter = Meter::new(start.budget.lowest(self.workflow.budget));
        self.lines.insert(root.clone(), Line { code: start.scope.clone().map(Arc::new), ..Line::default() });
        self.enter(&root, self.workflow.clone(), start.inputs.clone(), root.clone());
    }

    fn listed(&mut self, path: &Path, values: &[Value]) -> Result<(), Damaged> {
        let each = self.slot_in(path, |state| state == State::Due)?.node().each.as_ref();
        let each = each.ok_or_else(|| misfit(path))?;
        let items = order(values, each.max).map_err(|_| misfit(path))?;
        self.lists.insert(path.clone(), List::new(path, items, values, each.parallel));
        self.meter.items += values.len() as u64;
        self.set(path, State::Open);
        self.stirred_lists.insert(path.clone());
        Ok(())
    }

    fn admitted(&mut self, at: &Path, index: usize) -> Result<(), Damaged> {
        let list = self.lists.get_mut(at).filter(|list| list.is_ready(index)).ok_or_else(|| misfit(at))?;
        list.admit(index);
        let (path, slot) = (list.entries[index].path.clone(), &self.slots[at]);
        let own = |code: &Arc<Scope>| {
            if slot.node().writer { Scope::at(code.head.clone()).into() } else { code.clone() }
        };
        let code = self.lines[&slot.line].code.as_ref().map(own);
        let (seat, frame, id) =
            (Seat { list: at.clone(), index, parent: slot.line.clone() }, slot.frame.clone(), slot.id);
        self.lines.insert(path.clone(), Line { code, seat: Some(seat.clone()), ..Line::default() });
        self.open(path.clone(), &frame, id, path, Some(seat));
        Ok(())
    }

    fn started(&mut self, path: &Path, id: AttemptId, owner: &str, since: Time) -> Result<(), Damaged> {
        let calls = self.calls_for(self.slot_in(path, |state| matches!(state, State::Queued { .. }))?);
        self.last.1 = id;
        self.running
            .insert(id, Running { id, path: path.clone(), owner: owner.into(), since, stop: false, calls });
        part(&mut self.slots, path).fault = None;
        self.set(path, State::Running);
        Ok(())
    }

    fn reported(
        &mut self,
        path: &Path,
        attempt: AttemptId,
        verdict: &Verdict,
        then: &Then,
    ) -> Result<(), Damaged> {
        let slot = part(&mut self.slots, path);
        slot.fault = verdict.fault();
        let resumes = matches!(then, Then::Resume { .. });
        slot.tries.resumes = (resumes || verdict.is_interruption()).then_some(attempt);
        *self.turns.entry(path.clone()).or_default() += u32::from(!resumes);
        slot.tries.interruptions += u32::from(verdict.is_interruption());
        match verdict {
            // A cancelled run may have got as far as its `apply`, and must be able to say so.
            Verdict::Done(done) if *then == Then::Discard => slot.done = Some(done.clone()),
            Verdict::Done(done) => self.keep(path, done),
            Verdict::Refused(refusal) => slot.tries.refusals.push(refusal.clone()),
            Verdict::Fault(_) | Verdict::Deferred { .. } | Verdict::Stopped => {}
        }
        self.proceed(path, then)
    }

    /// Takes in a node's result, and what it did to the code.
    pub(crate) fn keep(&mut self, path: &Path, done: &Done) {
        let slot = part(&mut self.slots, path);
        slot.fault = None;
        let kept = Done { summary: done.summary.clone(), ..Done::with(&done.outcome, done.output.clone()) };
        slot.done = Some(kept.into());
        let line = part(&mut self.lines, &slot.line);
        line.code = done.scope.clone().map(Arc::new).or(line.code.take());
        line.standing.evidence.extend(done.evidence.iter().map(|record| (path.clone(), record.clone())));
        line.standing
            .notices
            .extend(done.notices.iter().map(|text| Note { path: path.clone(), text: text.clone() }));
        if let (Some(code), Some(seat)) = (&done.parent, line.seat.clone()) {
            line.has_landed = true;
            part(&mut self.lines, &seat.parent).code = Some(code.clone().into());
        }
    }

    /// Does what was decided for a slot that has its result or its fault.
    pub(crate) fn proceed(&mut self, path: &Path, then: &Then) -> Result<(), Damaged> {
        match then {
            Then::Route | Then::Back { .. } | Then::Otherwise { .. } => {
                return self.finish(path, then, State::Finished);
            }
            Then::Retry { after } => {
                let slot = part(&mut self.slots, path);
                slot.tries.spent += 1;
                slot.tries.escalated = slot.tries.spent >= slot.node().attempts;
                self.meter.repeats += 1;
                self.start_at(path, *after);
            }
            Then::Resume { after } => self.start_at(path, *after),
            Then::Block => self.set(path, State::Stuck),
            Then::Abandon => return Err(misfit(path)),
            Then::Discard => {
                self.set(path, State::Stopped);
                let around: Vec<_> = self.around(path).cloned().collect();
                self.agenda.extend(around);
            }
        }
        Ok(())
    }

    /// Ends a slot, and moves its list or its frame on.
    pub(crate) fn finish(&mut self, path: &Path, then: &Then, state: State) -> Result<(), Damaged> {
        self.set(path, state);
        let slot = &self.slots[path];
        if let Some(seat) = slot.item.clone() {
            self.finish_item(path, &seat);
            return Ok(());
        }
        let outcome = match &slot.done {
            _ if state == State::Skipped => Some(0),
            Some(done) => Some(slot.outcome_index(&done.outcome).ok_or_else(|| misfit(path))?),
            None => None,
        };
        let frame = part(&mut self.frames, &slot.frame);
        let moves = if let Then::Back { head, feedback } = then {
            let mut loops = slot.workflow.loops_around(slot.id);
            let to = loops
                .find(|&of| slot.workflow[slot.workflow[of].head].name == *head)
                .ok_or_else(|| misfit(path))?;
            let said = slot.done.as_ref().map_or(FAULT, |done| &done.outcome);
            let feedback = Feedback {
                node: slot.node().name.clone(),
                outcome: said.into(),
                output: Arc::clone(feedback),
            };
            frame.sent.insert(slot.id, (to, feedback));
            self.meter.repeats += u64::from(outcome.is_none());
            frame.flow.go_back(&slot.workflow, slot.id, to)
        } else {
            let spent = if let Then::Otherwise { spent } = then { *spent } else { 0 };
            frame.flow.take(&slot.workflow, slot.id, Way { outcome, spent })
        };
        self.follow(&slot.frame.clone(), moves);
        Ok(())
    }

    fn finish_item(&mut self, path: &Path, seat: &Seat) {
        let (slot, line) = (&self.slots[path], part(&mut self.lines, path));
        let succeeds = |done: &Done| match &slot.node().kind {
            Kind::Model(_) => true,
            Kind::Use(_) => done.outcome == End::Accepted.name(),
            Kind::Run(_) | Kind::Do(_) | Kind::Gate(_) | Kind::Switch(_) => {
                slot.outcome_index(&done.outcome) == Some(0)
            }
        };
        let fate = match (&line.given_up, &slot.done) {
            (Some(GivenUp::Skipped), _) => Fate::Dropped,
            (None, Some(done)) if succeeds(done) => Fate::Succeeded,
            (None, None) => Fate::Faulted,
            (Some(GivenUp::Abandoned { .. }), _) | (None, Some(_)) => Fate::Failed,
        };
        // Whoever approves the whole must be shown all that was found in it, by a failed item too.
        // Only what speaks of code that was thrown away goes with that code.
        let standing = std::mem::take(&mut line.standing);
        if fate == Fate::Succeeded || line.has_landed || !slot.node().writer {
            part(&mut self.lines, &seat.parent).standing.extend(standing);
        }
        part(&mut self.lists, &seat.list).finish(seat.index, fate);
    }
}
