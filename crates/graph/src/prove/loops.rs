//! Finds each loop's members. Since a head lies on every path to its `back`, loops always nest.

use std::cmp::Reverse;

use super::flow::path;
use super::graph::{Exit, Graph, exits, reach, returns};
use crate::defect::{Code, Report};
use crate::read::Draft;
use crate::{LoopId, NodeId, Route};

/// Fills in each loop's `members` and `parent`, and each node's `within`.
pub(super) fn nest(draft: &mut Draft, graph: &Graph, report: &mut Report) {
    let mut returns = returns(&draft.workflow);
    let count = returns.len();
    let before = report.defects.len();
    for head in draft.workflow.loops.iter().map(|looped| looped.head) {
        if let Some(rounds) =
            draft.written[head.0].rounds.as_ref().filter(|_| returns[head.0].is_empty() && !draft.partial)
        {
            let name = draft.name(head);
            let defect =
                report.add(Code::UnusedRounds, rounds, format_args!("nothing goes back to `{name}`"));
            defect.help(format_args!(
                "route an outcome to `{{back: {name}}}`, or remove `rounds`; `attempts` retries a fault"
            ));
        }
        returns[head.0].retain(|exit| graph.holds(exit.node));
        check_head(draft, graph, head, &returns[head.0], report);
    }
    if report.defects[before..].iter().any(|defect| defect.code == Code::HeadAvoided) {
        return;
    }
    let workflow = &mut draft.workflow;
    for looped in &mut workflow.loops {
        let head = looped.head;
        let earlier = |node: NodeId| {
            let exits = graph.incoming[node.0].iter().chain(&returns[node.0]);
            exits.take_while(move |_| node != head).map(|exit| exit.node)
        };
        let backs = returns[head.0].iter().map(|exit| exit.node).chain([head]).collect();
        looped.members = reach(count, backs, earlier).ones().map(NodeId).collect();
    }
    let mut outermost_first: Vec<_> = (0..workflow.loops.len()).collect();
    outermost_first.sort_by_key(|&at| Reverse(workflow.loops[at].members.len()));
    for at in outermost_first {
        let looped = &mut workflow.loops[at];
        looped.parent = workflow.nodes[looped.head.0].within;
        looped.members.iter().for_each(|member| workflow.nodes[member.0].within = Some(LoopId(at)));
    }
    check_else(draft, graph, report);
}

/// Reports each `back` to `head` that some path reaches without passing through it.
fn check_head(draft: &Draft, graph: &Graph, head: NodeId, backs: &[Exit], report: &mut Report) {
    let workflow = &draft.workflow;
    let onward = |node: NodeId| workflow[node].targets.iter().copied().filter(|&next| next != head);
    let start = workflow.start.iter().copied().filter(|&node| node != head).collect();
    let avoiding = reach(workflow.nodes.len(), start, onward);
    for back in backs.iter().filter(|back| avoiding[back.node.0]) {
        let (from, to) = (draft.name(back.node), draft.name(head));
        let steps =
            path(workflow, graph, &crate::Goal::Node(back.node), report, |exit, _| avoiding[exit.node.0]);
        let message = format_args!("`{from}` goes back to `{to}`, but can be reached without it");
        let defect = report.add(Code::HeadAvoided, back.span(draft), message);
        defect.also(draft.span(head), "the loop's head").path = steps;
        defect.help(format_args!("go back to a node that lies on every path to `{from}`"));
    }
}

/// An `else` that goes back must go further out, to a loop that may still have rounds.
fn check_else(draft: &Draft, graph: &Graph, report: &mut Report) {
    let workflow = &draft.workflow;
    for (exit, route) in graph.order.iter().flat_map(|&node| exits(workflow, node)) {
        for pair in route.chain().zip(route.chain().skip(1)) {
            let (Route::Back { to: inner, .. }, Route::Back { to: outer, .. }) = pair else { continue };
            let (inner, head) = (workflow[*inner].head, workflow[*outer].head);
            if !workflow.loops_around(inner).skip(1).any(|around| around == *outer) {
                let (inner, head) = (draft.name(inner), draft.name(head));
                let message = format_args!(
                    "`else` goes back to `{head}`, whose loop does not lie around that of `{inner}`"
                );
                report.add(Code::BadRoute, exit.span(draft), message).help("name the head of an outer loop");
            }
        }
    }
}
