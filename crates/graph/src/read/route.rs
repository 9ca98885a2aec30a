//! Reads `next` and `fault`. A route that cannot be read becomes `block`.

use std::collections::{HashMap, HashSet};

use super::{Reader, Written};
use crate::defect::{Code, quoted, suggest};
use crate::yaml::{Shape, Tree};
use crate::{End, Kind, Node, NodeId, Route};

const TARGETS: &str = "a target is a node, a list of nodes, `end.NAME`, `block` or `{back: NODE}`";

impl Reader<'_, '_> {
    /// Gives the node one route for each outcome, and one for its fault.
    pub(super) fn routes(&mut self, tree: &Tree, node: &mut Node, written: &mut Written, listed: bool) {
        node.routes = vec![Route::Block; node.outcomes.len()];
        written.exits = vec![written.name.clone(); node.outcomes.len() + 1];
        if let Some(fault) = tree.get("fault") {
            node.fault = self.route(fault);
            written.exits[node.outcomes.len()] = fault.span.clone();
        }
        let (Some(next), Some(key)) = (tree.get("next"), tree.key("next")) else {
            self.draft.partial = true;
            if !written.broken {
                let message = format_args!("`{}` has no `next`", node.name);
                let help = format_args!("add `next:` with a target for {}", quoted(&node.outcomes));
                self.report.add(Code::UnroutedOutcome, &written.name, message).help(help);
            }
            return;
        };
        let goes_back = next.get("back").is_some() && !node.outcomes.iter().any(|outcome| outcome == "back");
        let unrouted: Vec<usize> = if matches!(next.shape(), Shape::Map(_)) && !goes_back {
            self.table(next, node, written)
        } else {
            node.routes[0] = self.route(next);
            written.exits[..node.outcomes.len()].fill(next.span.clone());
            if matches!(node.kind, Kind::Gate(_)) && tree.get("answers").is_none() {
                node.routes[1] = Route::End(End::Rejected);
            }
            if listed { (1..node.outcomes.len()).collect() } else { Vec::new() }
        };
        if let Some(&first) = unrouted.first() {
            self.draft.partial = true;
            let names = quoted(unrouted.iter().map(|&at| &node.outcomes[at]));
            let defect = self.report.add(
                Code::UnroutedOutcome,
                key,
                format_args!("`{}` has no route for {names}", node.name),
            );
            let first = &node.outcomes[first];
            defect.help(format_args!("route every outcome by name; `{first}: block` leaves it to a person"));
        }
    }

    /// Reads routes by outcome, and returns the outcomes that have none.
    fn table(&mut self, table: &Tree, node: &mut Node, written: &mut Written) -> Vec<usize> {
        let mut open: HashMap<&str, usize> = node.outcomes.iter().map(String::as_str).zip(0..).collect();
        for entry in table.entries() {
            let route = self.route(&entry.value);
            if let Some(at) = open.remove(entry.name()) {
                (node.routes[at], written.exits[at]) = (route, entry.value.span.clone());
            } else if !written.broken {
                self.draft.partial = true;
                let message = format_args!("`{}` has no outcome `{}`", node.name, entry.name());
                let help = match entry.name() {
                    "fault" | crate::NOT_MET => {
                        "that is a fault: route it with `fault:`, beside `next`".to_owned()
                    }
                    name => suggest(name, &node.outcomes),
                };
                self.report.add(Code::UnknownOutcome, &entry.key.span, message).help(help);
            }
        }
        let mut open: Vec<usize> = open.into_values().collect();
        open.sort_unstable();
        open
    }

    fn route(&mut self, tree: &Tree) -> Route {
        let route = match tree.shape() {
            Shape::Map(_) => self.back(tree),
            Shape::Scalar { text, .. } if text == "block" => Some(Route::Block),
            _ => match tree.text().and_then(|text| text.strip_prefix("end.")) {
                Some(name) => self.end(name, &tree.span).map(Route::End),
                None => self.node_list(tree).map(Route::To),
            },
        };
        self.draft.partial |= route.is_none();
        route.unwrap_or(Route::Block)
    }

    fn back(&mut self, tree: &Tree) -> Option<Route> {
        self.only(tree, &["back", "feedback", "else"]);
        let feedback = tree.get("feedback").map(|feedback| self.expression(feedback));
        let otherwise = tree.get("else").map_or(Route::Block, |tree| self.route(tree));
        if let (Route::End(End::Accepted), Some(tree)) = (&otherwise, tree.get("else")) {
            let defect = self.report.add(Code::BadRoute, &tree.span, "a spent loop is never a success");
            defect.help("let `else` name a node, an outer `back`, `block` or another end");
        }
        let name = self.required(tree, "back", TARGETS)?;
        let head = self.node_id(name)?;
        let Some(&to) = self.heads.get(&head) else {
            let head = name.text().unwrap_or_default();
            let defect = self.report.add(
                Code::MissingRounds,
                &name.span,
                format_args!("the loop at `{head}` has no bound"),
            );
            defect.help(format_args!("give `{head}` the most times that it may run, such as `rounds: 3`"));
            return None;
        };
        Some(Route::Back { to, feedback, otherwise: Box::new(otherwise) })
    }

    /// A node, or several that run side by side.
    pub(super) fn node_list(&mut self, tree: &Tree) -> Option<Vec<NodeId>> {
        if tree.one_or_many().is_empty() {
            return self.expected(tree, "a node", TARGETS);
        }
        let mut seen = HashSet::new();
        let listed = |tree: &Tree| {
            let node = self.node_id(tree)?;
            if !seen.insert(node) {
                let message = format_args!("`{}` is listed twice", tree.text().unwrap_or_default());
                self.report
                    .add(Code::Duplicate, &tree.span, message)
                    .help("a node runs once; `each` runs it for every item");
                return None;
            }
            Some(node)
        };
        // Every entry is read before one can fail the list, so that all its defects are reported.
        tree.one_or_many().iter().map(listed).collect::<Vec<_>>().into_iter().collect()
    }

    pub(super) fn node_id(&mut self, tree: &Tree) -> Option<NodeId> {
        let Some(name) = tree.text() else { return self.expected(tree, "a node's name", TARGETS) };
        let workflow = &self.draft.workflow;
        let node = workflow.find(name);
        if node.is_none() {
            let help = match name {
                "end" => "an end has a name, as in `end.accepted`".to_owned(),
                _ if name == "block" || name.starts_with("end.") => "only a node can stand here".to_owned(),
                _ if workflow.all_ends().any(|end| end.name() == name) => {
                    format!("did you mean `end.{name}`?")
                }
                _ => self.report.suggest(name, workflow.ids.keys()),
            };
            self.report
                .add(Code::UnknownNode, &tree.span, format_args!("there is no node `{name}`"))
                .help(help);
        }
        node
    }
}
