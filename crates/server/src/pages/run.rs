//! One run, live: its questions, what is running, its graph, its items and its history.

use std::collections::HashMap;

use maud::{Markup, html};
use pawl_core::{NodeStatus, Path};
use pawl_engine::words::{Tone, findings, project, span};
use pawl_engine::{NodeView, RunView, Status, now};

use super::drawing::{self, Opened};
use super::layout::{Page, pill, says_something, state, value};
use super::timeline::History;
use super::{patch, wait};
use crate::problem::Problem;
use crate::routes::Call;

/// The most running attempts, queued nodes and items of one list that are shown.
const SHOWN: usize = 100;

pub(super) fn page(call: &Call, opened: Opened) -> Result<Page, Problem> {
    let (site, view) = (&call.site, call.site.engine.show(&call.name)?);
    let (run, history) = (&view.summary, History::read(&site.engine, &view.summary.id)?);
    let workflow = site.engine.pinned(&run.id)?.workflow;
    let change =
        view.scope.as_ref().filter(|scope| view.waits.is_empty() && scope.head.tree != scope.base.tree);
    let graph = drawing::of_run(&workflow, &view, &history, &opened);
    let found = findings(&view).into();
    let body = html! {
        (head(&view))
        @for open in view.waits.iter().take(SHOWN) { (wait::card(site, &view, open, false)) }
        (activity(&view))
        @if says_something(&view.output) { #output .card { h2 { "Result" } div { (value(&view.output)) } } }
        @if says_something(&found) { #findings .card { h2 { "Findings" } div { (value(&found)) } } }
        (items(&view))
        // The graph is tall, and once a run is over, what it did matters more than where it is.
        @if !run.status.is_final() { (graph) }
        @if let Some(scope) = change {
            .card id={ "change-" (scope.head.tree) } data-fixed { h2 { "Change" } (patch::section(site, &run.id, scope, &Path::default(), true)) }
        }
        (history.timeline(&view))
        @if run.status.is_final() { (graph) }
        (super::timeline::artifacts(&site.engine.artifacts(&run.id)?))
    };
    Ok(Page::live("Jobs", body).titled(format!("{} {}", run.workflow, run.id)))
}

fn head(view: &RunView) -> Markup {
    let run = &view.summary;
    let action = |verb: &str| format!("/api/runs/{}/{verb}", run.id);
    let request = view.inputs["request"].as_str().filter(|request| request.trim() != run.title);
    html! {
        #head .stack.tight data-parts {
            h1 #title { (if run.title.is_empty() { &run.workflow } else { &run.title }) }
            #standing .row.soft data-parts {
                span #facts .row {
                    (state(run))
                    span { strong { (project(run)) } " " (run.workflow) " " code { (run.id) } " · " (run.usage) " · " (view.took()) }
                    @if let Some(branch) = &run.branch { span { "· on branch " code.good { (branch) } } }
                    @else if let Some(reason) = &view.reason { span { "· " (reason) } }
                }
                form.row.end id={ "controls-" (run.status) } method="post" data-fixed {
                    @if matches!(run.status, Status::Paused | Status::Pausing) {
                        button.primary formaction=(action("resume")) { "Resume" }
                    } @else if !run.status.is_final() {
                        button formaction=(action("pause")) { "Pause" }
                    }
                    @if !run.status.is_final() {
                        button formaction=(action("cancel")) data-confirm="Cancel this run? That cannot be undone." { "Cancel" }
                    }
                    button formaction=(action("fork")) title="Run it again, paying only for what has changed" { "Fork" }
                    a.button href=(action("log")) download={ (run.id) ".jsonl" } { "Export" }
                    output {}
                }
            }
            @if let Some(request) = request { p #request .words { (request) } }
        }
    }
}

fn activity(view: &RunView) -> Markup {
    html! {
        @for running in view.running.iter().take(SHOWN) {
            .card.running id={ "attempt-" (running.attempt.0) } data-parts data-poll {
                #{ "doing-" (running.attempt.0) } .stack.tight {
                    .row { span.pill.accent { "running" } code { (running.path) } span.soft.end { (span(running.since, now())) } }
                    @if !running.progress.is_empty() { pre data-tail { (running.progress.join("\n")) } }
                }
                @if running.agent {
                    form.row id={ "steer-" (running.attempt.0) } method="post" action={ "/api/runs/" (view.summary.id) "/steer" } data-fixed {
                        input type="hidden" name="node" value=(running.path);
                        input.grow name="text" required aria-label="Words for the agent" placeholder="Interrupt the agent, and tell it something";
                        button { "Steer" }
                        output {}
                    }
                }
            }
        }
        @if !view.queued.is_empty() {
            #queued .card data-poll { ul.stack.tight { @for queued in view.queued.iter().take(SHOWN) {
                li.row { (pill(Tone::Quiet, "queued")) code { (queued.path) } span.soft { (queued.reason) } }
            } } }
        }
    }
}

/// The items of each `each`, every one beneath the last item that it needs.
fn items(view: &RunView) -> Markup {
    let mut beneath = HashMap::<Option<&Path>, Vec<usize>>::new();
    let items = view.nodes.iter().enumerate().filter(|(_, node)| node.needs.is_some()).take(SHOWN);
    items
        .for_each(|(place, item)| beneath.entry(item.needs.iter().flatten().last()).or_default().push(place));
    html! { @if !beneath.is_empty() { #items .card { h2 { "Items" } .tree { (branch(view, &beneath, None)) } } } }
}

fn branch(view: &RunView, beneath: &HashMap<Option<&Path>, Vec<usize>>, needed: Option<&Path>) -> Markup {
    let places = beneath.get(&needed).map(Vec::as_slice).unwrap_or_default();
    html! {
        @if !places.is_empty() { ul { @for &place in places {
            @let item = &view.nodes[place];
            @let inside = view.nodes[place + 1..].iter().take_while(|node| node.path.is_within(&item.path));
            @let now = inside.filter(|node| node.status.is_live()).last();
            li {
                .row {
                    (status(now.filter(|node| node.status == NodeStatus::Waiting).unwrap_or(item)))
                    a href={ (super::layout::link("", &[("open", item.path.as_str())])) "#graph" } { code { (item.path) } }
                    @if let Some(node) = now { span.soft { "at " (node.path.node()) } }
                    @if let Some(needs) = item.needs.as_ref().filter(|needs| needs.len() > 1) {
                        span.soft { "needs " (needs.iter().map(Path::as_str).collect::<Vec<_>>().join(", ")) }
                    }
                }
                (branch(view, beneath, Some(&item.path)))
            }
        } } }
    }
}

fn status(node: &NodeView) -> Markup {
    let (tone, word) = Tone::of_node(node);
    pill(tone, &word)
}
