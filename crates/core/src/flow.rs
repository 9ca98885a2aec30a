//! How one workflow moves: which nodes run, which die, and when a loop goes round again.
//!
//! Routing alone lives here, with no values, so that runs and the path explorer share it. Edges are
//! derived from the marks of their sources and never stored.

use std::collections::BTreeSet;

use pawl_graph::{End, Join, LoopId, Node, NodeId, Route, Workflow};

/// One of a node's routes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Way {
    /// The outcome's place in the node's list. None for the route of a fault.
    pub outcome: Option<usize>,
    /// How many spent loops were passed over by their `else`.
    pub spent: usize,
}

impl Way {
    pub(crate) fn route(self, node: &Node) -> &Route {
        fallbacks(node, self.outcome).nth(self.spent).unwrap_or(&Route::Block)
    }
}

/// An outcome's route, then its `else`, then that one's.
pub(crate) fn fallbacks(node: &Node, outcome: Option<usize>) -> impl Iterator<Item = &Route> {
    outcome.map_or(&node.fault, |outcome| &node.routes[outcome]).chain()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Waiting,
    /// Running, or parked for a person.
    Live,
    Took(Way),
    WentBack(LoopId),
    Dead,
}

/// What follows from a node's route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Move {
    Run(NodeId),
    /// The loop's nodes are waiting again. Its head's `Run` comes next.
    Reset(LoopId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    Pending,
    Satisfied,
    Dead,
}

#[derive(Clone, Copy, Debug, Default)]
struct Lap {
    /// Zero until the head runs.
    round: u32,
    live: usize,
    over: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Flow {
    marks: Vec<Mark>,
    laps: Vec<Lap>,
    live: usize,
    /// The node whose route stopped the workflow.
    stopped_by: Option<NodeId>,
}

impl Flow {
    pub(crate) fn begin(workflow: &Workflow) -> (Self, Vec<Move>) {
        let marks = vec![Mark::Waiting; workflow.nodes.len()];
        let laps = vec![Lap::default(); workflow.loops.len()];
        let mut flow = Self { marks, laps, live: 0, stopped_by: None };
        let moves = flow.settle(workflow, None, workflow.start.clone());
        (flow, moves)
    }

    pub(crate) fn mark(&self, node: NodeId) -> Mark {
        self.marks[node.0]
    }

    pub(crate) fn round(&self, of: LoopId) -> u32 {
        self.laps[of.0].round
    }

    /// The route that an outcome takes now: the first that is not a spent loop.
    pub(crate) fn way(&self, workflow: &Workflow, node: NodeId, outcome: Option<usize>) -> Way {
        let is_spent = |route: &&Route| matches!(route, Route::Back { to, .. } if self.round(*to) >= workflow[*to].rounds);
        Way { outcome, spent: fallbacks(&workflow[node], outcome).take_while(is_spent).count() }
    }

    /// Finishes a live node by one of its routes. A `block` leaves it live.
    pub(crate) fn take(&mut self, workflow: &Workflow, node: NodeId, way: Way) -> Vec<Move> {
        match way.route(&workflow[node]) {
            Route::Block => Vec::new(),
            Route::Back { to, .. } => self.go_back(workflow, node, *to),
            Route::To(_) | Route::End(End::Accepted) => {
                self.set(workflow, node, Mark::Took(way));
                self.settle(workflow, Some(node), workflow[node].targets.clone())
            }
            Route::End(End::Rejected | End::Named(_)) => {
                self.set(workflow, node, Mark::Took(way));
                self.stopped_by = Some(node);
                Vec::new()
            }
        }
    }

    /// Finishes a live node by asking for another round, whether or not one is left.
    pub(crate) fn go_back(&mut self, workflow: &Workflow, node: NodeId, to: LoopId) -> Vec<Move> {
        self.set(workflow, node, Mark::WentBack(to));
        self.settle(workflow, Some(node), Vec::new())
    }

    pub(crate) fn is_over(&self) -> bool {
        self.live == 0 || self.stopped_by.is_some()
    }

    /// Once it is over: the end, and the node whose route named it, if one did.
    pub(crate) fn end(&self, workflow: &Workflow) -> (End, Option<NodeId>) {
        let named = |node: NodeId| match self.route(workflow, node)? {
            Route::End(end) => Some((end.clone(), Some(node))),
            Route::To(_) | Route::Back { .. } | Route::Block => None,
        };
        self.stopped_by.into_iter().chain(self.nodes()).find_map(named).unwrap_or((End::Rejected, None))
    }

    /// A `join: all` that one source reached and another did not.
    pub(crate) fn starved(&self, workflow: &Workflow) -> Option<NodeId> {
        self.nodes().find(|&node| {
            self.mark(node) == Mark::Dead && self.edges(workflow, node).any(|edge| edge == Edge::Satisfied)
        })
    }

    pub(crate) fn first_live(&self) -> Option<NodeId> {
        self.nodes().find(|&node| self.mark(node) == Mark::Live)
    }

    /// All that decides how the workflow goes on from here. It leaves out how it got here, so that a
    /// row of choices has one state for each choice and not one for each path.
    pub(crate) fn future(&self, workflow: &Workflow) -> Box<[Trait]> {
        let is_open = |&of: &LoopId| self.round(of) > 0 && !self.laps[of.0].over;
        let open = (0..self.laps.len()).map(LoopId).filter(is_open);
        let mut traits: Vec<_> = open.map(|of| Trait::Round(of, self.round(of))).collect();
        for node in self.nodes() {
            let unless = || workflow.loops_around(node).find(is_open);
            match (self.mark(node), traits.last_mut()) {
                (Mark::Waiting, _) => {}
                (Mark::Live, Some(Trait::Live { last, .. })) if last.0 + 1 == node.0 => *last = node,
                (Mark::Live, _) => traits.push(Trait::Live { first: node, last: node }),
                (Mark::WentBack(to), _) => traits.push(Trait::WentBack(node, to)),
                (Mark::Took(_) | Mark::Dead, _) => {
                    if matches!(self.route(workflow, node), Some(Route::End(_))) {
                        traits.push(Trait::Accepted { unless: unless() });
                    }
                    for &to in workflow[node].targets.iter().filter(|&&to| self.mark(to) == Mark::Waiting) {
                        let satisfied = self.names(workflow, node, to);
                        if satisfied || workflow[to].join == Join::All {
                            traits.push(Trait::Arrived { to, satisfied, unless: unless() });
                        }
                    }
                }
            }
        }
        traits.sort_unstable();
        traits.dedup();
        traits.into()
    }

    /// Moves until nothing changes: nodes first, then one loop, innermost first.
    fn settle(
        &mut self,
        workflow: &Workflow,
        finished: Option<NodeId>,
        mut unsure: Vec<NodeId>,
    ) -> Vec<Move> {
        // A loop can fall idle only if its last live node has finished, or if its head dies.
        let by_size = |of: LoopId| (workflow[of].members.len(), of);
        let around = finished.into_iter().flat_map(|node| workflow.loops_around(node));
        let mut quiet: BTreeSet<_> = around.take_while(|of| self.laps[of.0].live == 0).map(by_size).collect();
        let mut moves = Vec::new();
        loop {
            let mut ready = Vec::new();
            while let Some(node) = unsure.pop() {
                match self.runs(workflow, node) {
                    None => {}
                    Some(true) => {
                        self.run(workflow, node);
                        ready.push(node);
                    }
                    Some(false) => {
                        self.set(workflow, node, Mark::Dead);
                        unsure.extend(&workflow[node].targets);
                        quiet.extend(workflow.headed_by(node).map(by_size));
                    }
                }
            }
            ready.sort_unstable();
            moves.extend(ready.into_iter().map(Move::Run));

            let mut innermost_first = std::iter::from_fn(|| quiet.pop_first()).map(|(_, of)| of);
            let Some(idle) = innermost_first.find(|&of| self.is_idle(workflow, of)) else { return moves };
            let members = &workflow[idle].members;
            if members.iter().any(|&node| self.mark(node) == Mark::WentBack(idle)) {
                self.reset(workflow, idle);
                moves.extend([Move::Reset(idle), Move::Run(workflow[idle].head)]);
            } else {
                self.laps[idle.0].over = true;
                unsure.extend(members.iter().flat_map(|&node| &workflow[node].targets));
            }
        }
    }

    /// Whether a waiting node runs or dies. None while that is still open.
    fn runs(&self, workflow: &Workflow, node: NodeId) -> Option<bool> {
        if self.mark(node) != Mark::Waiting || self.edges(workflow, node).any(|edge| edge == Edge::Pending) {
            return None;
        }
        let has = |wanted: Edge| self.edges(workflow, node).any(|edge| edge == wanted);
        let reached = has(Edge::Satisfied) || workflow.start.contains(&node);
        Some(reached && !(workflow[node].join == Join::All && has(Edge::Dead)))
    }

    /// Last first: sources tend to settle in file order, so a pending one is found at once.
    fn edges(&self, workflow: &Workflow, to: NodeId) -> impl Iterator<Item = Edge> {
        workflow[to].sources.iter().rev().map(move |&from| {
            let leaves_open = |of: LoopId| !self.laps[of.0].over && !holds(workflow, of, to);
            match self.mark(from) {
                Mark::Waiting | Mark::Live | Mark::WentBack(_) => Edge::Pending,
                Mark::Took(_) | Mark::Dead if workflow.loops_around(from).any(leaves_open) => Edge::Pending,
                Mark::Took(_) if self.names(workflow, from, to) => Edge::Satisfied,
                Mark::Took(_) | Mark::Dead => Edge::Dead,
            }
        })
    }

    /// Whether a loop has begun, has nothing live, and is not left to an outer one.
    fn is_idle(&self, workflow: &Workflow, of: LoopId) -> bool {
        let goes_further = |&node: &NodeId| match self.mark(node) {
            Mark::WentBack(to) => !holds(workflow, of, workflow[to].head),
            Mark::Waiting | Mark::Live | Mark::Took(_) | Mark::Dead => false,
        };
        let lap = self.laps[of.0];
        !lap.over
            && lap.live == 0
            && self.mark(workflow[of].head) != Mark::Waiting
            && !workflow[of].members.iter().any(goes_further)
    }

    fn reset(&mut self, workflow: &Workflow, of: LoopId) {
        for &node in &workflow[of].members {
            self.marks[node.0] = Mark::Waiting;
            if let Some(inner) = workflow[node].within.filter(|&inner| inner != of) {
                self.laps[inner.0] = Lap::default();
            }
        }
        self.run(workflow, workflow[of].head);
    }

    fn run(&mut self, workflow: &Workflow, node: NodeId) {
        self.set(workflow, node, Mark::Live);
        if let Some(headed) = workflow.headed_by(node) {
            self.laps[headed.0].round += 1;
        }
    }

    fn set(&mut self, workflow: &Workflow, node: NodeId, mark: Mark) {
        let (was, is) = (usize::from(self.mark(node) == Mark::Live), usize::from(mark == Mark::Live));
        self.marks[node.0] = mark;
        self.live = self.live + is - was;
        for of in workflow.loops_around(node) {
            self.laps[of.0].live = self.laps[of.0].live + is - was;
        }
    }

    fn route<'w>(&self, workflow: &'w Workflow, node: NodeId) -> Option<&'w Route> {
        let Mark::Took(way) = self.mark(node) else { return None };
        Some(way.route(&workflow[node]))
    }

    fn names(&self, workflow: &Workflow, from: NodeId, to: NodeId) -> bool {
        matches!(self.route(workflow, from), Some(Route::To(targets)) if targets.contains(&to))
    }

    fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.marks.len()).map(NodeId)
    }
}

fn holds(workflow: &Workflow, of: LoopId, node: NodeId) -> bool {
    workflow[of].members.binary_search(&node).is_ok()
}

/// One fact about a flow that bears on its future. `unless` is the open loop whose reset would undo it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Trait {
    /// A row of nodes, so that a wide fork takes little room.
    Live {
        first: NodeId,
        last: NodeId,
    },
    WentBack(NodeId, LoopId),
    Round(LoopId, u32),
    Arrived {
        to: NodeId,
        satisfied: bool,
        unless: Option<LoopId>,
    },
    Accepted {
        unless: Option<LoopId>,
    },
}
