//! What a node can see from where it stands: values, feedback and evidence.

use pawl_evidence::Record;
use pawl_graph::{Fact, Goal, NodeId, Values};
use serde_json::json;

use crate::state::Slot;
use crate::{Fault, FaultKind, Feedback, Note, Path, Run};

/// What is known in a scope and has not been reset since, oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    /// Each record, with the node that made it.
    pub evidence: Vec<(Path, Record)>,
    pub notices: Vec<Note>,
    pub skipped: Vec<Note>,
}

impl Standing {
    pub(crate) fn retain(&mut self, keep: impl Fn(&Path) -> bool) {
        self.evidence.retain(|(path, _)| keep(path));
        self.notices.retain(|note| keep(&note.path));
        self.skipped.retain(|note| keep(&note.path));
    }

    pub(crate) fn extend(&mut self, later: Self) {
        self.evidence.extend(later.evidence);
        self.notices.extend(later.notices);
        self.skipped.extend(later.skipped);
    }

    pub(crate) fn records(&self) -> Vec<Record> {
        self.evidence.iter().map(|(_, record)| record.clone()).collect()
    }
}

impl Run {
    /// What stands in the scope of the node at `path`; for any other path, in the run's own.
    pub fn standing(&self, path: &Path) -> Standing {
        let root = Path::default();
        let line = &self.lines[self.slots.get(path).map_or(&root, |slot| &slot.line)];
        // An item that cannot write looks at the code of the scope around it, and so at its evidence.
        let shared = line.seat.as_ref().filter(|seat| !self.slots[&seat.list].node().writer);
        let mut standing = shared.map(|seat| self.standing(&seat.list)).unwrap_or_default();
        standing.extend(line.standing.clone());
        standing
    }

    /// What the expressions of a slot's node refer to.
    pub(crate) fn values(&self, slot: &Slot) -> Values {
        Values {
            item: slot.item.as_ref().map(|seat| self.lists[&seat.list].entries[seat.index].value.clone()),
            round: self.round(slot),
            feedback: json!(slot.node().reads_feedback.then(|| self.feedback(slot, true))),
            ..self.frame_values(&slot.frame, slot.node().reads.iter().copied())
        }
    }

    /// The round of the innermost loop around a slot.
    pub(crate) fn round(&self, slot: &Slot) -> u32 {
        let round = |(frame, node): (&Path, NodeId)| {
            let frame = &self.frames[frame];
            frame.workflow[node].within.map(|of| frame.flow.round(of))
        };
        self.places(slot).find_map(round).unwrap_or(1)
    }

    pub(crate) fn frame_values(&self, at: &Path, reads: impl Iterator<Item = NodeId>) -> Values {
        let frame = &self.frames[at];
        let value = |node: NodeId| {
            let name = &frame.workflow[node].name;
            let done = self.slots.get(&at.child(name))?.result()?;
            Some((name.clone(), done.value()))
        };
        let (run, inputs) = (self.start.id.clone(), frame.inputs.clone());
        Values { run, inputs, nodes: reads.filter_map(value).collect(), round: 1, ..Values::default() }
    }

    /// The feedback of the loops around a slot, outermost first: of `all`, or only of those that it heads.
    pub(crate) fn feedback(&self, slot: &Slot, all: bool) -> Vec<Feedback> {
        let mut found = Vec::new();
        // The first node of a used workflow stands in for a `use` that heads a loop.
        let mut leads = true;
        for (frame, node) in self.places(slot) {
            let frame = &self.frames[frame];
            let loops = frame.workflow.loops_around(node);
            let loops = loops.filter(|&of| all || (leads && frame.workflow[of].head == node));
            found.extend(loops.filter_map(|of| frame.feedback.get(&of)));
            leads &= frame.workflow.start.contains(&node);
        }
        found.into_iter().rev().flatten().cloned().collect()
    }

    /// Asks a frame's `prove` entries for `goal` of what really happened.
    pub(crate) fn disproof(&self, at: &Path, goal: &Goal) -> Option<Fault> {
        let (_, broken) = self.needs(at, goal).find(|(path, fact)| {
            self.slots.get(path).and_then(Slot::result).is_none_or(|done| done.outcome != fact.outcome)
        })?;
        Some(Fault::new(FaultKind::Policy, format!("`prove` needs {broken}, which has not happened")))
    }

    /// What those entries need, each fact with the path of its node.
    pub(crate) fn needs(&self, at: &Path, goal: &Goal) -> impl Iterator<Item = (Path, &Fact)> {
        let proofs = self.frames[at].workflow.proofs.iter().filter(move |proof| proof.reaching == *goal);
        proofs.flat_map(|proof| &proof.needs).map(|fact| (at.child(&fact.path.join("/")), fact))
    }

    /// A slot's frame and node, then those of each `use` around it.
    fn places<'a>(&'a self, slot: &'a Slot) -> impl Iterator<Item = (&'a Path, NodeId)> {
        std::iter::successors(Some(slot), |slot| self.slots.get(&slot.frame))
            .map(|slot| (&slot.frame, slot.id))
    }
}
