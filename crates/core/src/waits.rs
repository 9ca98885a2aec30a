//! Where a person decides: gates, which are planned, and blocks, which are not.

use std::sync::Arc;

use pawl_evidence::{Approval, Digest, Oid, Record, Review};
use pawl_graph::{End, Kind, Node, NodeId, Route, Schema, Type, Workflow};
use serde_json::{Map, Value, json};

use crate::apply::misfit;
use crate::flow::{Way, fallbacks};
use crate::state::{GivenUp, Slot, State, part};
use crate::{
    Answer, Damaged, Done, Fault, FaultKind, Note, Path, Rejected, Run, Then, Time, Wait, WaitId, WaitKind,
    What,
};

/// A wait, with what the person is being asked about.
#[derive(Clone, Debug)]
pub(crate) struct Asked {
    wait: Wait,
    tree: Option<Oid>,
    shown: Vec<Digest>,
}

/// An answer to a block.
#[derive(Clone, Copy)]
enum Remedy<'a> {
    Retry,
    Back(&'a str),
    Override(&'a str),
    Skip,
    Abandon,
}

impl<'a> Remedy<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        match text.split_once(':') {
            Some(("back", head)) => Some(Self::Back(head)),
            Some(("override", decision)) => Some(Self::Override(decision)),
            None if text == "retry" => Some(Self::Retry),
            None if text == "skip" => Some(Self::Skip),
            None if text == "abandon" => Some(Self::Abandon),
            _ => None,
        }
    }
}

/// Refuses an answer in advance that no gate of `workflow` could take. `gate` is a name or a path.
pub fn check_advance(workflow: &Workflow, gate: &str, answer: &str) -> Result<(), Rejected> {
    let nodes = workflow.all_nodes().into_iter().map(|(_, node)| node);
    let gates: Vec<_> = nodes.filter(|node| matches!(node.kind, Kind::Gate(_))).collect();
    let at_path = Path::from(gate).node_in(workflow);
    let is_meant = |node: &&&Node| node.name == gate || at_path.is_some_and(|at| std::ptr::eq(at, **node));
    let named = gates.iter().filter(is_meant);
    let offered: Vec<_> = named.flat_map(|node| node.outcomes.clone()).collect();
    if offered.is_empty() {
        let gates = gates.iter().map(|node| node.name.clone()).collect();
        return Err(Rejected::NoSuchGate { name: gate.into(), gates });
    }
    offered
        .iter()
        .any(|offer| offer == answer)
        .then_some(())
        .ok_or(Rejected::NotOffered { answer: answer.into(), offered })
}

impl Run {
    /// The questions that are open, oldest first.
    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.waits.values().map(|asked| &asked.wait)
    }

    /// Takes a person's answer. One to a wait that is over is refused, so it cannot approve newer work.
    pub fn answer(&mut self, id: WaitId, answer: Answer, now: Time) -> Result<(), Rejected> {
        self.emit(self.judge(id, answer)?, now);
        self.advance(now);
        Ok(())
    }

    /// Gives a gate that has just been reached its answer in advance, if it has one that fits.
    pub(crate) fn answer_in_advance(&mut self, path: &Path, now: Time) {
        let Some(State::Waiting(id)) = self.slots.get(path).map(|slot| slot.state) else { return };
        let is_new_gate =
            self.waits[&id].wait.kind == WaitKind::Gate && !self.answered_in_advance.contains(path);
        let given = self.start.answers.get(path.as_str()).or(self.start.answers.get(path.node()));
        let Some(choice) = given.filter(|_| is_new_gate).cloned() else { return };
        let answer = Answer { choice, who: self.start.who.clone(), in_advance: true, ..Answer::default() };
        if let Ok(what) = self.judge(id, answer) {
            self.emit(what, now);
        }
    }

    pub(crate) fn gate(&self, path: &Path, slot: &Slot, question: String) -> What {
        self.wait(path, WaitKind::Gate, question, None, slot.outcomes().to_vec())
    }

    pub(crate) fn block(&self, path: &Path, slot: &Slot) -> What {
        let mut reason = match (&slot.fault, &slot.done) {
            (Some(fault), _) => format!("{}: {}", fault.kind, fault.message),
            (None, Some(done)) if !done.summary.is_empty() => format!("{}: {}", done.outcome, done.summary),
            (None, done) => done.iter().map(|done| format!("the outcome is {}", done.outcome)).collect(),
        };
        if let Some(Route::Back { to, .. }) = self.spent_way(slot).map(|way| way.route(slot.node())) {
            let (head, rounds) =
                (&slot.workflow[slot.workflow[*to].head].name, self.frames[&slot.frame].flow.round(*to));
            reason = format!(
                "`{head}` has had its {rounds} round{}; {reason}",
                if rounds == 1 { "" } else { "s" }
            );
        }
        self.wait(path, WaitKind::Block, reason, slot.fault.clone(), self.remedies(slot))
    }

    fn wait(
        &self,
        path: &Path,
        kind: WaitKind,
        reason: String,
        fault: Option<Fault>,
        answers: Vec<String>,
    ) -> What {
        let id = WaitId(self.last.2.0 + 1);
        What::Waiting(Box::new(Wait { id, path: path.clone(), kind, reason, fault, answers }))
    }

    fn remedies(&self, slot: &Slot) -> Vec<String> {
        let (node, workflow) = (slot.node(), &slot.workflow);
        let leads_on =
            |outcome: &str| self.after_outcome(slot, &Done::new(outcome, Value::Null)) != Then::Block;
        let mut answers = vec!["retry".to_owned()];
        if slot.item.is_none() {
            let heads = workflow.loops_around(slot.id).map(|of| &workflow[workflow[of].head].name);
            answers.extend(heads.map(|head| format!("back:{head}")));
        }
        if node.can_override && !slot.is_list() && matches!(node.kind, Kind::Model(_)) {
            let decisions = slot.outcomes().iter().filter(|decision| leads_on(decision));
            answers.extend(decisions.map(|decision| format!("override:{decision}")));
        }
        if !slot.line.is_root() || (node.can_skip && leads_on(&slot.outcomes()[0])) {
            answers.push("skip".into());
        }
        answers.push("abandon".into());
        answers
    }

    /// The `back` that a blocked slot would have taken, had its loop any rounds left.
    fn spent_way(&self, slot: &Slot) -> Option<Way> {
        let outcome = match (&slot.fault, &slot.done) {
            _ if slot.item.is_some() => return None,
            (Some(fault), _) if fault.always_blocks() => return None,
            (Some(_), _) => None,
            (None, done) => Some(slot.outcome_index(&done.as_ref()?.outcome)?),
        };
        let goes_back = matches!(fallbacks(slot.node(), outcome).next(), Some(Route::Back { .. }));
        let is_spent = self.frames[&slot.frame].flow.way(&slot.workflow, slot.id, outcome).spent > 0;
        (goes_back && is_spent).then_some(Way { outcome, spent: 0 })
    }

    fn judge(&self, id: WaitId, mut answer: Answer) -> Result<What, Rejected> {
        let wait = &self.waits.get(&id).ok_or(Rejected::MovedOn)?.wait;
        let choice = answer.choice.clone();
        let not_offered = || Rejected::NotOffered { answer: choice.clone(), offered: wait.answers.clone() };
        if !wait.answers.contains(&answer.choice) {
            return Err(not_offered());
        }
        let slot = &self.slots[&wait.path];
        let asked_for = slot.node().schema().filter(|_| wait.kind == WaitKind::Gate);
        let route = slot
            .outcome_index(&answer.choice)
            .filter(|_| wait.kind == WaitKind::Gate)
            .map(|at| &slot.node().routes[at]);
        // Nothing can read the fields of an answer that stops the workflow.
        let stops = matches!(route, Some(Route::End(end)) if *end != End::Accepted);
        match asked_for {
            _ if answer.output.is_empty() && (stops || asked_for.is_none()) => {}
            Some(fields) => answer.output = complete(answer.output, fields).map_err(Rejected::Fields)?,
            None => return Err(Rejected::Fields("this wait takes none".into())),
        }
        let then = match wait.kind {
            WaitKind::Gate => self.after_outcome(slot, &answer.as_result()),
            WaitKind::Block => {
                self.after_remedy(slot, Remedy::parse(&answer.choice).ok_or_else(not_offered)?)
            }
        };
        let in_its_loop =
            |&next: &NodeId| slot.workflow.loops_around(next).any(|of| Some(of) == slot.node().within);
        let leads_back = matches!(route, Some(Route::To(next)) if next.iter().all(in_its_loop));
        if answer.edits.is_some() && !leads_back && !matches!(then, Then::Back { .. }) {
            return Err(Rejected::Edits);
        }
        // Its result would take the place of the edits, or be about code that is no longer the scope's.
        if let Some(other) = self.running().find(|other| self.slots[&other.path].line.is_within(&slot.line))
            && answer.edits.is_some()
        {
            return Err(Rejected::Busy(other.path.clone()));
        }
        answer.comment = answer.comment.filter(|comment| !comment.trim().is_empty());
        Ok(What::Answered { wait: id, path: wait.path.clone(), answer: Box::new(answer), then })
    }

    fn after_remedy(&self, slot: &Slot, remedy: Remedy) -> Then {
        let result = || {
            slot.fault.as_ref().map(Fault::as_result).or(slot.done.as_deref().cloned()).unwrap_or_default()
        };
        match remedy {
            Remedy::Retry => match self.spent_way(slot) {
                Some(way) => self.along(slot, way, &result()),
                None => Then::Retry { after: Time::default() },
            },
            Remedy::Back(head) => Then::Back { head: head.into(), feedback: result().output },
            Remedy::Override(decision) => self.after_outcome(slot, &Done::new(decision, Value::Null)),
            Remedy::Skip if slot.line.is_root() => {
                self.after_outcome(slot, &Done::new(&slot.outcomes()[0], Value::Null))
            }
            Remedy::Skip | Remedy::Abandon => Then::Abandon,
        }
    }

    pub(crate) fn asked(&mut self, wait: &Wait) -> Result<(), Damaged> {
        let slot = self.slot_in(&wait.path, |state| matches!(state, State::Due | State::Stuck))?;
        let tree = self.lines[&slot.line].code.as_ref().map(|code| code.head.tree.clone());
        let evidence =
            if wait.kind == WaitKind::Gate { self.standing(&wait.path).evidence } else { Vec::new() };
        let shown = evidence.iter().map(|(_, record)| record.digest()).collect();
        self.last.2 = wait.id;
        self.set(&wait.path, State::Waiting(wait.id));
        self.waits.insert(wait.id, Asked { wait: wait.clone(), tree, shown });
        Ok(())
    }

    pub(crate) fn answered(
        &mut self,
        id: WaitId,
        path: &Path,
        answer: &Answer,
        then: &Then,
    ) -> Result<(), Damaged> {
        let scope = self.slot_in(path, |state| state == State::Waiting(id))?.line.clone();
        let Asked { wait, tree, shown } = self.waits[&id].clone();
        let remedy = Remedy::parse(&answer.choice).filter(|_| wait.kind == WaitKind::Block);
        let line = part(&mut self.lines, &scope);
        line.code = answer.edits.clone().map(Arc::new).or(line.code.take());
        if let Some(text) =
            answer.comment.clone().filter(|_| !matches!(remedy, Some(Remedy::Skip | Remedy::Abandon)))
        {
            line.comments.push(Note { path: path.clone(), text });
        }
        let Answer { who, comment, in_advance, .. } = answer.clone();
        match remedy {
            None => {
                if in_advance {
                    self.answered_in_advance.insert(path.clone());
                }
                let approval =
                    |tree| Approval { tree, who, answer: answer.choice.clone(), comment, in_advance, shown };
                let evidence = tree.map(approval).map(Record::Approval).into_iter().collect();
                self.keep(path, &Done { evidence, ..answer.as_result() });
            }
            Some(Remedy::Retry) if matches!(then, Then::Retry { .. }) => {
                self.try_again(path);
                return Ok(());
            }
            Some(Remedy::Retry | Remedy::Back(_)) => {}
            Some(Remedy::Override(decision)) => self.overridden(path, decision, who, tree),
            Some(Remedy::Skip) => return self.skip(path, comment.unwrap_or(wait.reason), then),
            Some(Remedy::Abandon) => {
                self.give_up(&scope, GivenUp::Abandoned { at: path.clone() });
                return Ok(());
            }
        }
        self.proceed(path, then)
    }

    fn try_again(&mut self, path: &Path) {
        let slot = part(&mut self.slots, path);
        let (fault, had_result) = (slot.fault.take().map(|fault| fault.kind), slot.done.take().is_some());
        match fault {
            Some(FaultKind::Budget) => self.meter.renew(),
            // Nobody saved the lost try's files, which only an attempt of the same turn can find.
            Some(FaultKind::Interrupted) if slot.tries.resumes.is_some() => {
                slot.tries.spent += 1;
                *part(&mut self.turns, path) -= 1;
            }
            _ => (slot.tries.spent, slot.tries.resumes) = (slot.tries.spent + 1, None),
        }
        (slot.tries.interruptions, slot.tries.escalated) = (0, slot.tries.escalated && !had_result);
        let (line, writes) = (slot.line.clone(), slot.node().writer);
        if let Some(list) = self.lists.get_mut(path) {
            list.reopen().iter().for_each(|item| self.forget(item));
            // What a writer has landed stays, and so does what was said of it.
            part(&mut self.lines, &line).standing.retain(|other| writes || self.slots.contains_key(other));
            self.set(path, State::Open);
            self.stirred_lists.insert(path.clone());
        } else {
            self.forget_inside(path);
            part(&mut self.lines, &line).standing.retain(|other| !other.is_within(path));
            self.lock_then_start(path);
        }
    }

    fn overridden(&mut self, path: &Path, decision: &str, who: String, tree: Option<Oid>) {
        let slot = &self.slots[path];
        let is_own = self.scope(Some(path)).is_some_and(|scope| scope.editors().any(|editor| editor == who));
        let mut notice = format!("{who} decided `{decision}` in the model's place");
        let reviews = matches!(&slot.node().kind, Kind::Model(model) if model.reviews.is_some());
        let approves = slot.node().approves(decision);
        let counts = reviews && !(approves && is_own);
        if reviews && !counts {
            notice += ". That is no review, since they wrote some of the code";
        }
        let review =
            |tree| Review { tree, reviewer: who, decision: decision.into(), approves, findings: Value::Null };
        let evidence = tree.filter(|_| counts).map(review).map(Record::Review).into_iter().collect();
        self.keep(path, &Done { evidence, notices: vec![notice], ..Done::new(decision, Value::Null) });
    }

    fn skip(&mut self, path: &Path, text: String, then: &Then) -> Result<(), Damaged> {
        let slot = part(&mut self.slots, path);
        (slot.done, slot.fault) = (None, None);
        let scope = slot.line.clone();
        if *then != Then::Abandon {
            part(&mut self.lines, &scope).standing.skipped.push(Note { path: path.clone(), text });
            return self.finish(path, then, State::Skipped);
        }
        let seat = self.lines[&scope].seat.clone().ok_or_else(|| misfit(path))?;
        let list = &self.lists[&seat.list];
        let ids: Vec<_> =
            list.dependents(seat.index).into_iter().map(|index| &*list.entries[index].item.id).collect();
        let text = match ids.as_slice() {
            [] => text,
            ids => format!("{text} (dropped with it, since they need it: {})", ids.join(", ")),
        };
        part(&mut self.lines, &seat.parent).standing.skipped.push(Note { path: scope.clone(), text });
        self.give_up(&scope, GivenUp::Skipped);
        Ok(())
    }

    fn give_up(&mut self, scope: &Path, how: GivenUp) {
        part(&mut self.lines, scope).given_up = Some(how);
        if !scope.is_root() {
            self.set(scope, State::Open);
        }
        self.halt(scope);
    }
}

/// A gate's fields, with null for each that was left out.
fn complete(mut given: Map<String, Value>, fields: &Schema) -> Result<Map<String, Value>, String> {
    for (name, schema) in fields.json()["properties"].as_object().into_iter().flatten() {
        if !given.contains_key(name) && !Type::of_schema(schema).admits_null() {
            return Err(format!("the field `{name}` is missing"));
        }
        given.entry(name).or_insert(Value::Null);
    }
    fields.validate(&given.clone().into()).map(|()| given)
}

impl Answer {
    /// The result that it gives a gate.
    pub fn as_result(&self) -> Done {
        let mut output = json!(self.output);
        output["comment"] = self.comment.as_deref().unwrap_or_default().into();
        let summary = format!("by {}{}", self.who, if self.in_advance { ", in advance" } else { "" });
        Done { summary, ..Done::new(&self.choice, output) }
    }
}
