//! Takes every decision that needs no worker and no person, until none is left.

use std::sync::Arc;

use pawl_graph::{End, EvalError, Goal, Item, Kind, NodeId, Route, Values, order};
use serde_json::{Map, Value, json};

use crate::flow::Way;
use crate::items::{Fate, SKIPPED};
use crate::state::{GivenUp, Slot, State};
use crate::{Done, Ending, Fault, FaultKind, Path, Run, Then, Time, What};

impl From<EvalError> for Fault {
    fn from(error: EvalError) -> Self {
        Self::new(FaultKind::Configuration, error)
    }
}

impl Run {
    pub(crate) fn advance(&mut self, now: Time) {
        while let Some(path) = self.agenda.pop_front().or_else(|| self.stirred_lists.pop_first()) {
            let next = self.decide(&path).unwrap_or_else(|fault| Some(self.faulted(&path, fault)));
            if let Some(what) = next {
                self.emit(what, now);
                self.answer_in_advance(&path, now);
            }
        }
    }

    fn decide(&self, path: &Path) -> Result<Option<What>, Fault> {
        if self.cancelled || self.ending.is_some() {
            return Ok(None);
        }
        let Some(slot) = self.slots.get(path) else {
            return Ok(path.is_root().then(|| self.ended()).flatten().map(What::Ended));
        };
        match slot.state {
            State::Due => self.carry_out(path, slot).map(Some),
            State::Stuck => Ok(Some(self.block(path, slot))),
            State::Open if slot.is_list() => Ok(self.tend_list(path)),
            State::Open => Ok(self.close(path, slot)?.map(|done| self.decided(path, done))),
            _ => Ok(None),
        }
    }

    fn carry_out(&self, path: &Path, slot: &Slot) -> Result<What, Fault> {
        self.admissible(slot)?;
        let values = self.values(slot);
        if let Some(each) = slot.node().each.as_ref().filter(|_| slot.is_list()) {
            let Value::Array(items) = each.list.eval(&values)? else {
                return Err(Fault::new(
                    FaultKind::Configuration,
                    "`each` was given something other than a list",
                ));
            };
            return Ok(match order(&items, each.max).and_then(|items| self.check_held(path, &items)) {
                Ok(()) => What::Listed { path: path.clone(), items },
                Err(defects) => self.decided(path, invalid(&defects)),
            });
        }
        Ok(match &slot.node().kind {
            Kind::Gate(gate) => self.gate(path, slot, gate.question.render(&values)?),
            Kind::Switch(conditions) => {
                let mut chosen = conditions.len() - 1;
                for (index, condition) in conditions.iter().enumerate() {
                    if condition.as_ref().map_or(Ok(true), |condition| condition.holds(&values))? {
                        chosen = index;
                        break;
                    }
                }
                self.decided(path, Done::new(&slot.outcomes()[chosen], Value::Null))
            }
            Kind::Use(used) => {
                let inputs = used.workflow.bind_inputs(used.with.eval(&values)?);
                let inputs = inputs.map_err(|error| Fault::new(FaultKind::Configuration, error))?;
                What::Entered { path: path.clone(), inputs: Arc::new(inputs.into()) }
            }
            Kind::Do(set) => {
                self.decided(path, Done::new(&slot.outcomes()[0], set.with.eval(&values)?.into()))
            }
            Kind::Model(_) | Kind::Run(_) => unreachable!("a worker's node is queued, never due"),
        })
    }

    /// Refuses each resource that an item names and the holder around its list does not have.
    fn check_held(&self, list: &Path, items: &[Item]) -> Result<(), Vec<String>> {
        let Some(holder) = self.holder(list) else { return Ok(()) };
        let held = self.resources(holder);
        let named = items.iter().flat_map(|item| item.resources.iter().map(|name| (&item.id, name)));
        let defect = |(id, name)| {
            format!("`{id}` names the resource `{name}`, so `{holder}`, which holds others, must list it too")
        };
        let defects: Vec<_> = named.filter(|(_, name)| !held.contains(name)).map(defect).collect();
        if defects.is_empty() { Ok(()) } else { Err(defects) }
    }

    fn tend_list(&self, path: &Path) -> Option<What> {
        let list = &self.lists[path];
        if !list.is_over() {
            return list.next().map(|index| What::Admitted { list: path.clone(), index });
        }
        let mut faulted = list.entries.iter().filter(|entry| entry.fate == Fate::Faulted);
        Some(match faulted.find_map(|entry| self.slots[&entry.path].fault.clone()) {
            Some(fault) => self.faulted(path, fault),
            None => self.decided(path, list.result(|item| self.slots.get(item)?.result())),
        })
    }

    /// The result of a `use` or an item, once nothing runs inside it.
    fn close(&self, path: &Path, slot: &Slot) -> Result<Option<Done>, Fault> {
        if slot.item.is_some() && matches!(self.lines[path].given_up, Some(GivenUp::Skipped)) {
            return Ok(self.is_quiet(path).then(|| Done::new(SKIPPED, Value::Null)));
        }
        let done =
            |ending: Ending| Done { summary: ending.reason, ..Done::with(ending.end.name(), ending.output) };
        Ok(self.ending_of(path)?.map(done))
    }

    fn ended(&self) -> Option<Ending> {
        self.ending_of(&Path::default()).unwrap_or_else(|fault| Some(rejected(fault.message)))
    }

    fn ending_of(&self, path: &Path) -> Result<Option<Ending>, Fault> {
        if let Some(GivenUp::Abandoned { at }) = self.lines.get(path).and_then(|line| line.given_up.as_ref())
        {
            return Ok(self.is_quiet(path).then(|| rejected(format!("abandoned at {at}"))));
        }
        let frame = &self.frames[path];
        if !frame.flow.is_over() || !self.is_quiet(path) {
            return Ok(None);
        }
        let workflow = &frame.workflow;
        let (end, Some(by)) = frame.flow.end(workflow) else {
            return Ok(Some(rejected(match frame.flow.starved(workflow) {
                Some(join) => {
                    format!("`{}` needs all of its sources, and one went elsewhere", workflow[join].name)
                }
                None => "no route reached an end".into(),
            })));
        };
        if let Some(fault) = self.disproof(path, &Goal::End(end.clone())) {
            return Err(fault);
        }
        let output = if end == End::Accepted && !workflow.output.is_empty() {
            let values = self.frame_values(path, (0..workflow.nodes.len()).map(NodeId));
            let fields = workflow.output.iter().map(|(name, value)| Ok((name.clone(), value.eval(&values)?)));
            fields.collect::<Result<Map<_, _>, Fault>>()?.into()
        } else {
            Value::Null
        };
        let last = &self.slots[&path.child(&workflow[by].name)];
        let said = last
            .result()
            .map_or(if last.fault.is_some() { "a fault" } else { SKIPPED }, |done| &done.outcome);
        Ok(Some(Ending { end, reason: format!("{}: {said}", workflow[by].name), output: Arc::new(output) }))
    }

    fn is_quiet(&self, path: &Path) -> bool {
        !self.running.values().any(|running| running.path.is_within(path))
    }

    fn decided(&self, path: &Path, done: Done) -> What {
        let then = self.after_outcome(&self.slots[path], &done);
        What::Decided { path: path.clone(), done: Box::new(done), then }
    }

    pub(crate) fn faulted(&self, path: &Path, fault: Fault) -> What {
        let then = self.after_fault(&self.slots[path], &fault);
        What::Faulted { path: path.clone(), fault, then }
    }

    /// Where an outcome leads.
    pub(crate) fn after_outcome(&self, slot: &Slot, done: &Done) -> Then {
        if slot.item.is_some() {
            return Then::Route;
        }
        let way =
            self.frames[&slot.frame].flow.way(&slot.workflow, slot.id, slot.outcome_index(&done.outcome));
        self.along(slot, way, done)
    }

    /// Where a lasting fault leads.
    pub(crate) fn after_fault(&self, slot: &Slot, fault: &Fault) -> Then {
        if fault.always_blocks() || matches!(slot.node().fault, Route::Block) {
            Then::Block
        } else if slot.item.is_some() {
            Then::Route
        } else {
            self.along(
                slot,
                self.frames[&slot.frame].flow.way(&slot.workflow, slot.id, None),
                &fault.as_result(),
            )
        }
    }

    pub(crate) fn along(&self, slot: &Slot, way: Way, done: &Done) -> Then {
        match way.route(slot.node()) {
            Route::Block => Then::Block,
            Route::To(_) | Route::End(_) if way.spent == 0 => Then::Route,
            Route::To(_) | Route::End(_) => Then::Otherwise { spent: way.spent },
            Route::Back { to, feedback, .. } => {
                // The node's own result is not stored yet, and the edge may refer to it.
                let with_result = |mut values: Values| {
                    values.nodes.insert(slot.node().name.clone(), done.value());
                    values
                };
                let written =
                    feedback.as_ref().and_then(|text| text.eval(&with_result(self.values(slot))).ok());
                let head = slot.workflow[slot.workflow[*to].head].name.clone();
                Then::Back { head, feedback: written.map_or_else(|| done.output.clone(), Arc::new) }
            }
        }
    }
}

fn rejected(reason: String) -> Ending {
    Ending { end: End::Rejected, reason, output: Arc::default() }
}

fn invalid(defects: &[String]) -> Done {
    let rows = defects.iter().map(|defect| json!({"id": "", "outcome": "invalid", "output": defect}));
    Done { summary: defects.join("; "), ..Done::new("invalid", rows.collect()) }
}
