//! What must hold at each place, as a set of bits, and a path that shows why a bit does not.
//!
//! Back routes carry nothing: the reset that follows one also resets whatever relied on a bit.

use fixedbitset::FixedBitSet;

use super::graph::{Exit, Graph};
use crate::defect::Report;
use crate::{End, Goal, Join, NodeId, Workflow};

/// How the bits change along the way.
pub(super) trait Rule {
    /// As `node` starts.
    fn enter(&self, _node: NodeId, _bits: &mut FixedBitSet) {}

    /// On the edge from `exit` to `target`, or to an end if there is none.
    fn leave(&self, exit: Exit, target: Option<NodeId>, bits: &mut FixedBitSet);
}

pub(super) struct Flow<'a, R> {
    workflow: &'a Workflow,
    graph: &'a Graph,
    rule: R,
    width: usize,
    /// The bits that hold whenever each node starts.
    starts: Vec<FixedBitSet>,
}

impl<'a, R: Rule> Flow<'a, R> {
    pub(super) fn new(workflow: &'a Workflow, graph: &'a Graph, width: usize, rule: R) -> Self {
        let mut flow =
            Self { workflow, graph, rule, width, starts: vec![FixedBitSet::new(); workflow.nodes.len()] };
        for &node in &graph.order {
            let from_each = graph.sources(node).map(|exits| flow.common(exits, Some(node)));
            let joined = match workflow[node].join {
                Join::All => from_each.reduce(|a, b| &a | &b),
                Join::Any => from_each.reduce(|a, b| &a & &b),
            };
            let mut bits = joined.unwrap_or_else(|| FixedBitSet::with_capacity(width));
            flow.rule.enter(node, &mut bits);
            flow.starts[node.0] = bits;
        }
        flow
    }

    /// The bits that hold on an edge.
    pub(super) fn along(&self, exit: Exit, target: Option<NodeId>) -> FixedBitSet {
        let mut bits = self.starts[exit.node.0].clone();
        self.rule.leave(exit, target, &mut bits);
        bits
    }

    /// The bits that hold whichever of `exits` is taken: all of them, if there is none.
    fn common(&self, exits: &[Exit], target: Option<NodeId>) -> FixedBitSet {
        let mut bits = FixedBitSet::with_capacity(self.width);
        bits.insert_range(..);
        exits.iter().for_each(|&exit| bits.intersect_with(&self.along(exit, target)));
        bits
    }

    pub(super) fn at_node(&self, node: NodeId) -> &FixedBitSet {
        &self.starts[node.0]
    }

    /// Nothing holds at `rejected`, since a person may abandon a workflow wherever it blocks.
    pub(super) fn at_end(&self, end: &End) -> FixedBitSet {
        match end {
            End::Rejected => FixedBitSet::with_capacity(self.width),
            _ => self.common(self.graph.arrivals(&Goal::End(end.clone())), None),
        }
    }

    /// A path to `goal` on which `bit` does not hold at the end.
    pub(super) fn without(&self, bit: usize, goal: &Goal, report: &Report) -> Vec<String> {
        path(self.workflow, self.graph, goal, report, |exit, target| !self.along(exit, target).contains(bit))
    }
}

/// A short path from the start to `goal`, found backwards. It keeps to `wanted` edges for as long as
/// there are any, and prefers outcomes to faults.
pub(super) fn path(
    workflow: &Workflow,
    graph: &Graph,
    goal: &Goal,
    report: &Report,
    wanted: impl Fn(Exit, Option<NodeId>) -> bool,
) -> Vec<String> {
    if report.is_flooded() {
        return Vec::new();
    }
    let mut steps = vec![workflow.goal_name(goal)];
    let mut target = if let Goal::Node(node) = goal { Some(*node) } else { None };
    let mut arrivals = graph.arrivals(goal);
    let mut keeping = true;
    loop {
        let ranked = arrivals.iter().map(|&exit| {
            let rank = (
                keeping && !wanted(exit, target),
                exit.outcome(workflow).is_none(),
                graph.distance[exit.node.0],
            );
            (rank, exit)
        });
        let Some(((strayed, ..), exit)) = ranked.min_by_key(|(rank, _)| *rank) else { break };
        keeping &= !strayed;
        steps.push(exit.step(workflow));
        (target, arrivals) = (Some(exit.node), &graph.incoming[exit.node.0]);
    }
    steps.reverse();
    steps
}
