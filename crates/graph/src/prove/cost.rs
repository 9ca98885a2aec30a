//! The most that a run can spend before a person buys more.

use num_bigint::BigUint;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::check::Unit;
use crate::read::Draft;
use crate::{Action, Kind, Node};

/// An upper bound on the work of one run. Its JSON holds decimal strings, since loops multiply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorstCase {
    /// Model calls, those of validators included.
    pub calls: BigUint,
    /// Attempts of `run` nodes, of `verify` entries and of the actions that run the project's checks.
    pub commands: BigUint,
}

impl Serialize for WorstCase {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("calls", &self.calls.to_string())?;
        map.serialize_entry("commands", &self.commands.to_string())?;
        map.end()
    }
}

impl WorstCase {
    /// A bound for a run of either workflow.
    #[must_use]
    pub fn highest(self, other: Self) -> Self {
        Self { calls: self.calls.max(other.calls), commands: self.commands.max(other.commands) }
    }

    fn add(&mut self, other: &Self, times: usize) {
        self.calls += &other.calls * times;
        self.commands += &other.commands * times;
    }
}

/// The sum of each node's cost, times its `max` items and the `rounds` of every loop around it.
pub(super) fn worst_case(draft: &Draft, units: &[Unit]) -> WorstCase {
    let workflow = &draft.workflow;
    // One round of each loop, and last the workflow itself.
    let mut totals = vec![WorstCase::default(); workflow.loops.len() + 1];
    let slot = |within: Option<crate::LoopId>| within.map_or(workflow.loops.len(), |within| within.0);
    for (node, written) in workflow.nodes.iter().zip(&draft.written) {
        let once = written.unit.map_or_else(|| own_cost(node), |unit| units[unit].summary.cost.clone());
        totals[slot(node.within)].add(&once, node.each.as_ref().map_or(1, |each| each.max));
    }
    let mut innermost_first: Vec<_> = workflow.loops.iter().enumerate().collect();
    innermost_first.sort_by_key(|(_, looped)| looped.members.len());
    for (at, looped) in innermost_first {
        let round = std::mem::take(&mut totals[at]);
        totals[slot(looped.parent)].add(&round, looped.rounds as usize);
    }
    totals.pop().unwrap_or_default()
}

fn own_cost(node: &Node) -> WorstCase {
    let verified = node.writes().map_or(0, |writes| writes.verify.len() as u64);
    let (escalations, calls, commands) = match &node.kind {
        Kind::Model(model) => (model.escalate.is_some().into(), model.calls_per_attempt(), verified),
        Kind::Run(_) => (0, 0, 1 + verified),
        Kind::Do(call) => (
            0,
            0,
            matches!(call.action, Action::Measure | Action::Check | Action::Mutate | Action::Land).into(),
        ),
        Kind::Gate(_) | Kind::Switch(_) | Kind::Use(_) => (0, 0, 0),
    };
    let attempts = u64::from(node.attempts) + escalations;
    WorstCase { calls: (attempts * calls).into(), commands: (attempts * commands).into() }
}
