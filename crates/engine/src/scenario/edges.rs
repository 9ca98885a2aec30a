//! Which of a workflow's own edges its scenarios have taken. What it uses has scenarios of its own.

use std::collections::HashSet;

use pawl_core::{Path, Then};
use pawl_graph::{End, Node, Route, Workflow};

/// Edges are named as `pawl paths` names them.
pub(super) struct Edges {
    /// In file order.
    all: Vec<String>,
    taken: HashSet<String>,
}

impl Edges {
    /// Every outcome's route, and each `else` and `fault` that does more than block.
    pub(super) fn of(workflow: &Workflow) -> Self {
        let mut edges = Vec::new();
        for node in &workflow.nodes {
            for (outcome, route) in node.exits().filter(|(outcome, _)| !is_formality(node, *outcome)) {
                for (spent, route) in route.chain().enumerate() {
                    if !matches!(route, Route::Block) || (spent == 0 && outcome.is_some()) {
                        edges.push(name(&node.name, outcome.unwrap_or("fault"), spent));
                    }
                }
            }
        }
        Self { all: edges, taken: HashSet::new() }
    }

    /// Notes where an outcome, or `fault`, led.
    pub(super) fn take(&mut self, workflow: &Workflow, path: &Path, outcome: &str, then: &Then) {
        let Some(node) = workflow.find(path.as_str()).map(|id| &workflow[id]) else { return };
        let Some((_, route)) = node.exits().find(|(own, _)| own.unwrap_or("fault") == outcome) else {
            return;
        };
        let spent = match then {
            Then::Route | Then::Otherwise { .. } => Some(route.chain().count() - 1),
            Then::Back { head, .. } => route.chain().position(
                |route| matches!(route, Route::Back { to, .. } if workflow[workflow[*to].head].name == *head),
            ),
            Then::Block => matches!(route, Route::Block).then_some(0),
            Then::Retry { .. } | Then::Resume { .. } | Then::Abandon | Then::Discard => None,
        };
        self.taken.extend(spent.map(|spent| name(&node.name, outcome, spent)));
    }

    pub(super) fn untaken(self) -> Vec<String> {
        self.all.into_iter().filter(|edge| !self.taken.contains(edge)).collect()
    }
}

fn name(node: &str, outcome: &str, spent: usize) -> String {
    format!("{node}.{outcome}{}", " else".repeat(spent))
}

/// A `use` must route `rejected` even where its workflow has no route there.
fn is_formality(node: &Node, outcome: Option<&str>) -> bool {
    let Some(used) = node.used() else { return false };
    let mut routes = used.nodes.iter().flat_map(Node::exits);
    outcome == Some(End::Rejected.name())
        && !routes.any(|(_, route)| matches!(route.last(), Route::End(End::Rejected)))
}
