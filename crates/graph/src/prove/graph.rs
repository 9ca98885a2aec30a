//! The forward edges of a workflow, in an order that every pass can follow, and the defects of their shape.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use crate::defect::{Code, Report, Span};
use crate::read::Draft;
use crate::sort::sort;
use crate::{End, Goal, NodeId, Route, Workflow};

/// The prover's memory grows with the square of this.
const MAX_EDGES: usize = 50_000;

/// One way out of a node: an outcome by its position, or after those the fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Exit {
    pub(super) node: NodeId,
    pub(super) index: usize,
}

impl Exit {
    pub(super) fn route(self, workflow: &Workflow) -> &Route {
        workflow[self.node].routes.get(self.index).unwrap_or(&workflow[self.node].fault)
    }

    /// `None` for the fault.
    pub(super) fn outcome(self, workflow: &Workflow) -> Option<&str> {
        workflow[self.node].outcomes.get(self.index).map(String::as_str)
    }

    pub(super) fn span(self, draft: &Draft) -> &Span {
        &draft.written[self.node.0].exits[self.index]
    }

    /// As a step of a path that goes forward, and so by an `else` if this goes back.
    pub(super) fn step(self, workflow: &Workflow) -> String {
        let spent = if matches!(self.route(workflow), Route::Back { .. }) { " (rounds spent)" } else { "" };
        format!("{}={}{spent}", workflow[self.node].name, self.outcome(workflow).unwrap_or("fault"))
    }
}

/// Every exit of a node, with its route.
pub(super) fn exits(workflow: &Workflow, node: NodeId) -> impl Iterator<Item = (Exit, &Route)> {
    workflow[node].exits().enumerate().map(move |(index, (_, route))| (Exit { node, index }, route))
}

/// The part of a workflow that its start leads to.
#[derive(Default)]
pub(crate) struct Graph {
    /// Whether the edges are few enough and form no cycle. If not, the other fields are empty.
    pub(super) sound: bool,
    /// Each node comes after its sources.
    pub(super) order: Vec<NodeId>,
    /// For each node, the exits that lead to it; those of one source are together.
    pub(super) incoming: Vec<Vec<Exit>>,
    pub(super) endings: BTreeMap<End, Vec<Exit>>,
    /// For each node, those that lead to it by any number of edges. All are settled when it starts.
    pub(super) ancestors: Vec<FixedBitSet>,
    /// For each node, the fewest edges from the start.
    pub(super) distance: Vec<usize>,
}

impl Graph {
    /// Also fills in each node's `sources` and `targets`.
    pub(super) fn new(draft: &mut Draft, report: &mut Report) -> Self {
        if !connect(draft, report) {
            return Self::default();
        }
        let workflow = &draft.workflow;
        let count = workflow.nodes.len();
        let reachable = reach(count, workflow.start.clone(), |node| workflow[node].targets.clone());
        if !draft.partial {
            check_reach(draft, &reachable, report);
        }
        let sorted = sort(count, |node| &workflow.nodes[node].sources);
        if !sorted.cycles.is_empty() {
            sorted.cycles.into_iter().for_each(|cycle| report_cycle(draft, cycle, report));
            return Self::default();
        }
        let mut graph = Self {
            sound: true,
            order: sorted.order.into_iter().filter(|&node| reachable[node]).map(NodeId).collect(),
            incoming: vec![Vec::new(); count],
            endings: BTreeMap::new(),
            ancestors: vec![FixedBitSet::new(); count],
            distance: vec![0; count],
        };
        for at in 0..graph.order.len() {
            graph.add(workflow, graph.order[at]);
        }
        for &node in &workflow.start {
            if let Some(exit) = graph.incoming[node.0].first() {
                let message =
                    format_args!("`{}` is a start node, so no route may lead on to it", draft.name(node));
                let help = "take it out of `start`, so that it waits for this node";
                report.add(Code::BadRoute, exit.span(draft), message).help(help);
            }
        }
        graph
    }

    fn add(&mut self, workflow: &Workflow, node: NodeId) {
        let mut ancestors = FixedBitSet::with_capacity(workflow.nodes.len());
        for source in self.sources(node) {
            ancestors.union_with(&self.ancestors[source[0].node.0]);
            ancestors.insert(source[0].node.0);
        }
        self.ancestors[node.0] = ancestors;
        let distances = self.incoming[node.0].iter().map(|exit| self.distance[exit.node.0] + 1);
        self.distance[node.0] = distances.min().unwrap_or(0);
        for (exit, route) in exits(workflow, node) {
            match route.last() {
                Route::To(targets) => targets.iter().for_each(|target| self.incoming[target.0].push(exit)),
                Route::End(end) => self.endings.entry(end.clone()).or_default().push(exit),
                Route::Block | Route::Back { .. } => {}
            }
        }
    }

    /// The exits that lead to a node, in one slice for each source.
    pub(super) fn sources(&self, node: NodeId) -> impl Iterator<Item = &[Exit]> + Clone {
        self.incoming[node.0].chunk_by(|a, b| a.node == b.node)
    }

    /// The exits that lead to a goal.
    pub(super) fn arrivals(&self, goal: &Goal) -> &[Exit] {
        match goal {
            Goal::Node(node) => &self.incoming[node.0],
            Goal::End(end) => self.endings.get(end).map_or(&[], Vec::as_slice),
        }
    }

    /// Whether the start leads to this node.
    pub(super) fn holds(&self, node: NodeId) -> bool {
        self.sound && !self.ancestors[node.0].is_empty()
    }

    pub(super) fn leads(&self, from: NodeId, to: NodeId) -> bool {
        self.ancestors[to.0].contains(from.0)
    }
}

/// Fills in `sources` and `targets`, unless there are too many edges.
fn connect(draft: &mut Draft, report: &mut Report) -> bool {
    let nodes = &mut draft.workflow.nodes;
    let mut edges = 0;
    for at in 0..nodes.len() {
        let mut targets = Vec::new();
        for (_, route) in nodes[at].exits() {
            match route.last() {
                Route::To(next) => targets.extend(next),
                Route::End(_) => edges += 1,
                Route::Block | Route::Back { .. } => {}
            }
        }
        edges += targets.len();
        if edges > MAX_EDGES {
            let message = format_args!("this workflow has more edges than the limit of {MAX_EDGES}");
            report
                .add(Code::Limit, &draft.written[at].name, message)
                .help("move some into a workflow that it uses");
            return false;
        }
        targets.sort_unstable();
        targets.dedup();
        targets.iter().for_each(|target: &NodeId| nodes[target.0].sources.push(NodeId(at)));
        nodes[at].targets = targets;
    }
    true
}

/// The nodes that `next` leads to from `open`, those included.
pub(super) fn reach<I: IntoIterator<Item = NodeId>>(
    count: usize,
    mut open: Vec<NodeId>,
    next: impl Fn(NodeId) -> I,
) -> FixedBitSet {
    let mut seen = FixedBitSet::with_capacity(count);
    while let Some(node) = open.pop() {
        if !seen.put(node.0) {
            open.extend(next(node));
        }
    }
    seen
}

/// For each node, the exits that go back to it, at once or by an `else`.
pub(super) fn returns(workflow: &Workflow) -> Vec<Vec<Exit>> {
    let mut returns = vec![Vec::new(); workflow.nodes.len()];
    for (exit, route) in workflow.iter().flat_map(|(node, _)| exits(workflow, node)) {
        for route in route.chain() {
            if let Route::Back { to, .. } = route {
                returns[workflow[*to].head.0].push(exit);
            }
        }
    }
    returns
}

fn check_reach(draft: &Draft, reachable: &FixedBitSet, report: &mut Report) {
    let workflow = &draft.workflow;
    let returns = returns(workflow);
    let last = workflow
        .iter()
        .filter(|(_, node)| node.exits().any(|(_, route)| matches!(route.last(), Route::End(_))));
    let ending = reach(workflow.nodes.len(), last.map(|(id, _)| id).collect(), |node| {
        workflow[node].sources.iter().copied().chain(returns[node.0].iter().map(|exit| exit.node))
    });
    for (id, node) in workflow.iter() {
        if !reachable[id.0] {
            let defect =
                report.add(Code::Unreachable, draft.span(id), format_args!("`{}` can never run", node.name));
            defect.label("no path from `start` leads here").help("route an outcome to it, or remove it");
        } else if !ending[id.0] && node.targets.is_empty() {
            // The nodes that lead only here are mended by the same fix.
            let message = format_args!("no end can be reached from `{}`", node.name);
            report
                .add(Code::NoEnd, draft.span(id), message)
                .help("route one of its outcomes onward, or to `end.accepted`");
        }
    }
}

fn report_cycle(draft: &Draft, mut cycle: Vec<usize>, report: &mut Report) {
    let workflow = &draft.workflow;
    // It was found by following sources; the node that comes first in the file is the likely head.
    cycle.reverse();
    let first = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
    cycle.rotate_left(first);
    let (head, tail) = (NodeId(cycle[0]), NodeId(cycle[cycle.len() - 1]));
    let closing =
        exits(workflow, tail).find(|(_, route)| matches!(route.last(), Route::To(to) if to.contains(&head)));
    let span = closing.map_or(draft.span(tail), |(exit, _)| exit.span(draft));
    let name = draft.name(head);
    let defect = report.add(Code::Cycle, span, format_args!("this route repeats `{name}` without a bound"));
    defect.help(format_args!("write `{{back: {name}}}` here, and give `{name}` a bound such as `rounds: 3`"));
    defect.path = cycle.iter().chain(&cycle[..1]).map(|&node| draft.name(NodeId(node)).to_owned()).collect();
}
