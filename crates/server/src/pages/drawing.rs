//! A workflow's graph as authored, with one `use` opened beside it and, for a run, where things stand.

use std::collections::HashMap;

use maud::{Markup, PreEscaped, html};
use pawl_core::{NodeStatus, Path};
use pawl_engine::words::Tone;
use pawl_engine::{NodeView, RunView};
use pawl_graph::draw::{NodeMark, Overlay, svg};
use pawl_graph::{Kind, Node, Workflow};
use serde::Deserialize;

use super::layout::{class, link};
use super::timeline::History;

#[derive(Deserialize)]
pub(super) struct Opened {
    /// The path of the `use` to open.
    pub open: Option<Path>,
}

pub(super) fn of_workflow(workflow: &Workflow, opened: &Opened) -> Markup {
    panes(workflow, opened.open.as_ref(), |workflow, at| {
        let mark = |node: &Node| {
            (node.name.clone(), NodeMark { href: opener(node, &at.child(&node.name)), ..NodeMark::default() })
        };
        Overlay { nodes: workflow.nodes.iter().map(mark).collect(), ..Overlay::default() }
    })
}

pub(super) fn of_run(workflow: &Workflow, view: &RunView, history: &History, opened: &Opened) -> Markup {
    // Unless one was asked for, open the `use` in which the run is, or last was.
    let entered =
        view.nodes.windows(2).filter(|pair| pair[1].needs.is_none() && pair[1].path.is_within(&pair[0].path));
    let latest = entered.map(|pair| &pair[0]).max_by_key(|node| node.status.is_live()).map(|node| &node.path);
    let reached: HashMap<_, _> =
        view.nodes.iter().filter(|state| state.attempt > 0).map(|state| (&state.path, state)).collect();
    panes(workflow, opened.open.as_ref().or(latest), |workflow, at| {
        let mut overlay = Overlay::default();
        for node in &workflow.nodes {
            let path = at.child(&node.name);
            let taken = node
                .outcomes
                .iter()
                .filter(|&outcome| history.taken.contains(&(path.clone(), outcome.clone())));
            overlay.taken.extend(taken.map(|outcome| (node.name.clone(), outcome.clone())));
            overlay.nodes.insert(node.name.clone(), mark(workflow, node, &path, reached.get(&path).copied()));
        }
        overlay
    })
}

fn mark(workflow: &Workflow, node: &Node, path: &Path, state: Option<&NodeView>) -> NodeMark {
    let Some(state) = state else {
        // A blank line keeps the box the size that it will have, so the picture holds still.
        return NodeMark {
            class: "unreached".into(),
            caption: Some(String::new()),
            href: opener(node, path),
        };
    };
    let (tone, word) = Tone::of_node(state);
    let heads = node.within.is_some_and(|of| workflow[workflow[of].head].name == node.name);
    let caption = if heads { format!("{word}, round {}", state.round) } else { word };
    let class = if state.status == NodeStatus::Running {
        "reached running accent".into()
    } else {
        format!("reached {}", class(tone))
    };
    NodeMark { class, caption: Some(caption), href: opener(node, path) }
}

fn opener(node: &Node, path: &Path) -> Option<String> {
    matches!(node.kind, Kind::Use(_)).then(|| link("", &[("open", path.as_str())]) + "#graph")
}

fn panes(root: &Workflow, open: Option<&Path>, overlay: impl Fn(&Workflow, &Path) -> Overlay) -> Markup {
    let pane = |workflow: &Workflow, at: &Path| {
        html! { figure.drawing {
            figcaption { h3 { (workflow.name) @if !at.is_root() { ", at " (at) } } }
            @match svg(workflow, &overlay(workflow, at)) {
                Ok(picture) => (PreEscaped(picture)),
                Err(why) => p.soft { (why) },
            }
        } }
    };
    let inner = open.and_then(|at| Some(pane(at.node_in(root)?.used()?, at)));
    html! { #graph .card { .panes { (pane(root, &Path::default())) @if let Some(inner) = inner { (inner) } } } }
}
