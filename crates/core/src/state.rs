//! The parts of a run, and the bookkeeping that keeps its queue, waits and locks true to them.
//!
//! Parts name each other by path. A path held by one part always names another that exists, so they
//! are looked up by indexing; only paths from outside are checked.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::sync::Arc;

use pawl_evidence::Scope;
use pawl_graph::{Action, Kind, LoopId, Node, NodeId, Workflow};
use serde_json::Value;

use crate::flow::{Flow, Move};
use crate::{
    AttemptId, Done, Fault, Feedback, Lock, Note, Path, Refusal, Run, Standing, Ticket, Time, WaitId,
};

/// A workflow under way: the run's own, or one that a `use` entered.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub workflow: Arc<Workflow>,
    pub flow: Flow,
    pub inputs: Arc<Value>,
    pub line: Path,
    /// Why each loop began its present round.
    pub feedback: BTreeMap<LoopId, Vec<Feedback>>,
    /// What the nodes that have gone back will say, once their loop resets.
    pub sent: BTreeMap<NodeId, (LoopId, Feedback)>,
}

/// A scope: one line of commits, and what is known about it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    pub code: Option<Arc<Scope>>,
    /// For an item: where it sits.
    pub seat: Option<Seat>,
    pub comments: Vec<Note>,
    pub standing: Standing,
    pub given_up: Option<GivenUp>,
    /// Whether its code has gone into the scope around it.
    pub has_landed: bool,
}

/// An item's place in its list.
#[derive(Clone, Debug)]
pub(crate) struct Seat {
    pub list: Path,
    pub index: usize,
    /// The scope around it.
    pub parent: Path,
}

/// A person's decision to go no further with a scope.
#[derive(Clone, Debug)]
pub(crate) enum GivenUp {
    Abandoned { at: Path },
    Skipped,
}

/// One node, or one item of a node, in the present round.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub frame: Path,
    pub workflow: Arc<Workflow>,
    pub id: NodeId,
    pub line: Path,
    pub item: Option<Seat>,
    pub state: State,
    pub tries: Tries,
    /// The latest result. It counts as the node's outcome only once the state is `Finished`.
    pub done: Option<Box<Done>>,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// It waits for its `resources`.
    Locking,
    /// Core itself carries it out, before the present call returns.
    Due,
    Queued {
        ticket: Ticket,
        not_before: Time,
    },
    Running,
    /// Still running, but its result is no longer wanted.
    Stopping,
    /// Its workflow or its items are under way.
    Open,
    /// A person is about to be asked.
    Stuck,
    Waiting(WaitId),
    Finished,
    Skipped,
    Stopped,
}

impl State {
    /// Whether it gets on without a person.
    pub(crate) fn is_busy(self) -> bool {
        matches!(self, Self::Locking | Self::Due | Self::Queued { .. } | Self::Running | Self::Stopping)
    }

    pub(crate) fn is_running(self) -> bool {
        matches!(self, Self::Running | Self::Stopping)
    }

    fn is_over(self) -> bool {
        matches!(self, Self::Finished | Self::Skipped | Self::Stopped)
    }
}

/// What a node's attempts in this round have come to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tries {
    pub spent: u32,
    pub interruptions: u32,
    pub escalated: bool,
    pub resumes: Option<AttemptId>,
    pub refusals: Vec<Refusal>,
}

impl Slot {
    pub(crate) fn node(&self) -> &Node {
        &self.workflow[self.id]
    }

    /// Whether this is an `each` itself, and not one of its items.
    pub(crate) fn is_list(&self) -> bool {
        self.item.is_none() && self.node().each.is_some()
    }

    pub(crate) fn outcomes(&self) -> &[String] {
        if self.item.is_some() { &self.node().item_outcomes } else { &self.node().outcomes }
    }

    pub(crate) fn outcome_index(&self, name: &str) -> Option<usize> {
        self.outcomes().iter().position(|outcome| outcome == name)
    }

    /// The result that later nodes may rely on.
    pub(crate) fn result(&self) -> Option<&Done> {
        self.done.as_deref().filter(|_| self.state == State::Finished)
    }

    pub(crate) fn does(&self, action: &Action) -> bool {
        self.node().action() == Some(action)
    }

    fn needs_worker(&self) -> bool {
        let works = matches!(self.node().kind, Kind::Model(_) | Kind::Run(_) | Kind::Do(_));
        works && !self.is_list() && !self.does(&Action::Set)
    }
}

/// The part at a path that another part holds.
pub(crate) fn part<'a, T>(parts: &'a mut BTreeMap<Path, T>, path: &Path) -> &'a mut T {
    parts.get_mut(path).expect("a run's parts name only parts that exist")
}

impl Run {
    /// Starts `workflow` at `path`.
    pub(crate) fn enter(&mut self, path: &Path, workflow: Arc<Workflow>, inputs: Arc<Value>, line: Path) {
        let (flow, moves) = Flow::begin(&workflow);
        let frame = Frame { workflow, flow, inputs, line, feedback: BTreeMap::new(), sent: BTreeMap::new() };
        self.frames.insert(path.clone(), frame);
        self.follow(path, moves);
    }

    /// Carries out what a frame's flow has decided.
    pub(crate) fn follow(&mut self, at: &Path, moves: Vec<Move>) {
        let (workflow, line) = (self.frames[at].workflow.clone(), self.frames[at].line.clone());
        for step in moves {
            match step {
                Move::Run(id) => self.open(at.child(&workflow[id].name), at, id, line.clone(), None),
                Move::Reset(of) => self.reset(at, of),
            }
        }
        if self.frames[at].flow.is_over() {
            self.halt(at);
        }
    }

    /// Gives a node or item its slot, and starts it.
    pub(crate) fn open(&mut self, path: Path, frame: &Path, id: NodeId, line: Path, item: Option<Seat>) {
        let (frame, workflow) = (frame.clone(), self.frames[frame].workflow.clone());
        let (state, tries) = (State::Stopped, Tries::default());
        self.slots.insert(
            path.clone(),
            Slot { frame, workflow, id, line, item, state, tries, done: None, fault: None },
        );
        self.lock_then_start(&path);
    }

    pub(crate) fn lock_then_start(&mut self, path: &Path) {
        // The holder around this node has all that it names, and those inside take turns with that.
        let holder = self.holder(path);
        let lock_name = |name: &String| match holder {
            Some(holder) => format!("{name}, in {holder} of run {}", self.start.id),
            None => name.clone(),
        };
        let names: Vec<_> = self.resources(path).into_iter().map(lock_name).collect();
        if names.is_empty() {
            return self.start_at(path, Time::default());
        }
        self.locks.insert(path.clone(), Lock { path: path.clone(), names, granted: false });
        self.set(path, State::Locking);
    }

    /// The `resources` that a slot takes. A `use` that takes any also takes all that are named inside it,
    /// so nobody waits for one while holding another, and no two can wait for each other.
    pub(crate) fn resources(&self, path: &Path) -> BTreeSet<&String> {
        let slot = &self.slots[path];
        let of_node = slot.node().resources.iter().filter(|_| !slot.is_list());
        let of_item = slot.item.iter().flat_map(|seat| self.lists[&seat.list].resources(seat.index));
        let mut names: BTreeSet<_> = of_node.chain(of_item).collect();
        if let Kind::Use(used) = &slot.node().kind
            && !names.is_empty()
        {
            names.extend(&used.workflow.resources);
        }
        names
    }

    /// The innermost `use` around a slot that holds `resources`.
    pub(crate) fn holder(&self, path: &Path) -> Option<&Path> {
        self.around(path).find(|around| self.locks.contains_key(around))
    }

    pub(crate) fn start_at(&mut self, path: &Path, not_before: Time) {
        if self.slots[path].needs_worker() {
            self.last.0.0 += 1;
            self.set(path, State::Queued { ticket: self.last.0, not_before });
        } else {
            self.set(path, State::Due);
        }
    }

    /// The one place where a slot changes state.
    pub(crate) fn set(&mut self, path: &Path, state: State) {
        let slot = part(&mut self.slots, path);
        let was = std::mem::replace(&mut slot.state, state);
        let mut line = &self.lines[&slot.line];
        while let Some(seat) = &line.seat {
            part(&mut self.lists, &seat.list).note(seat.index, was, state);
            self.stirred_lists.insert(seat.list.clone());
            line = &self.lines[&seat.parent];
        }
        match was {
            State::Queued { ticket, .. } => drop(self.queue.remove(&ticket)),
            State::Waiting(id) => drop(self.waits.remove(&id)),
            _ => {}
        }
        match state {
            State::Queued { ticket, .. } => drop(self.queue.insert(ticket, path.clone())),
            State::Due | State::Stuck => self.agenda.push_back(path.clone()),
            _ => {}
        }
        if state.is_over() || state == State::Stuck {
            self.locks.remove(path);
        }
    }

    /// Stops all that is under way inside `path`, which closes once its attempts have reported.
    pub(crate) fn halt(&mut self, path: &Path) {
        for inner in inside(&self.slots, path) {
            match self.slots[&inner].state {
                state if state.is_running() => self.set(&inner, State::Stopping),
                state if !state.is_over() => self.set(&inner, State::Stopped),
                _ => {}
            }
        }
        self.running
            .values_mut()
            .filter(|running| running.path.is_within(path))
            .for_each(|running| running.stop = true);
        self.agenda.push_back(path.clone());
    }

    fn reset(&mut self, at: &Path, of: LoopId) {
        let frame = part(&mut self.frames, at);
        let (workflow, line) = (frame.workflow.clone(), frame.line.clone());
        let members = &workflow[of].members;
        let sent = members.iter().filter_map(|member| frame.sent.remove(member));
        let feedback = sent.filter(|(to, _)| *to == of).map(|(_, feedback)| feedback).collect();
        frame.feedback.retain(|&other, _| members.binary_search(&workflow[other].head).is_err());
        frame.feedback.insert(of, feedback);
        for &member in members {
            self.forget(&at.child(&workflow[member].name));
        }
        part(&mut self.lines, &line).standing.retain(|path| self.slots.contains_key(path));
    }

    /// Removes a slot that is at rest, with all inside it.
    pub(crate) fn forget(&mut self, path: &Path) {
        self.forget_inside(path);
        self.slots.remove(path);
        self.lines.remove(path);
    }

    pub(crate) fn forget_inside(&mut self, path: &Path) {
        self.frames.remove(path);
        self.lists.remove(path);
        inside(&self.slots, path).iter().for_each(|inner| self.forget(inner));
    }

    /// The `use` nodes, items and `each` nodes around a slot, innermost first, and then the run itself.
    pub(crate) fn around(&self, path: &Path) -> impl Iterator<Item = &Path> {
        let up = |path: &Path| {
            self.slots.get(path).map(|slot| slot.item.as_ref().map_or(&slot.frame, |seat| &seat.list))
        };
        iter::successors(up(path), move |path| up(path))
    }

    /// A scope and those around it, innermost first.
    pub(crate) fn lines_from(&self, line: &Path) -> impl Iterator<Item = &Line> {
        iter::successors(self.lines.get(line), |line| {
            line.seat.as_ref().map(|seat| &self.lines[&seat.parent])
        })
    }
}

fn inside(slots: &BTreeMap<Path, Slot>, path: &Path) -> Vec<Path> {
    let alike = slots
        .range(path..)
        .map(|(other, _)| other)
        .take_while(|other| other.as_str().starts_with(path.as_str()));
    alike.filter(|other| *other != path && other.is_within(path)).cloned().collect()
}
