//! Each job with its runs, and the form that starts one.

use indexmap::IndexMap;
use maud::{Markup, html};
use pawl_core::Usage;
use pawl_engine::words::{project, span};
use pawl_engine::{RunSummary, now};
use serde::Deserialize;

use super::layout::{Page, empty, field, state};
use crate::problem::Problem;
use crate::routes::{Call, Nothing};

const PAGE: usize = 50;

#[derive(Deserialize)]
pub(super) struct Older {
    before: Option<String>,
}

pub(super) fn page(call: &Call, Older { before }: Older) -> Result<Page, Problem> {
    let runs = call.site.engine.runs_before(before.as_deref(), Some(PAGE))?;
    let mut jobs = IndexMap::<&str, Vec<&RunSummary>>::new();
    runs.iter().for_each(|run| jobs.entry(&run.job).or_default().push(run));
    let body = html! {
        #head .row { h1 { "Jobs" } a.button.primary.end href="/new/fix" { "New job" } }
        @if runs.is_empty() {
            (empty("No jobs yet", html! { "Start one here, or with " code { "pawl run fix \"what is wrong\"" } "." }))
        } @else {
            #jobs .card { .flush { table {
                thead { tr { th { "State" } th { "Request" } th { "Project" } th { "Workflow" } th { "Runs" } th.figure { "Cost" } th.figure { "Started" } } }
                tbody { @for runs in jobs.values() { (job(runs)) } }
            } } }
        }
        @if let Some(last) = runs.get(PAGE - 1) { #older { a.button href={ "/jobs?before=" (last.id) } { "Older" } } }
    };
    Ok(Page::live("Jobs", body))
}

/// `runs` is newest first, and never empty.
fn job(runs: &[&RunSummary]) -> Markup {
    let (latest, mut usage) = (runs[0], Usage::default());
    runs.iter().for_each(|run| usage += run.usage);
    html! {
        tr {
            td { (state(latest)) }
            td.wide { a href={ "/runs/" (latest.id) } { (if latest.title.is_empty() { &latest.workflow } else { &latest.title }) } }
            td.soft.whole title=[&latest.repository] { (project(latest)) }
            td.soft { (latest.workflow) }
            td.soft { @for run in runs { a.whole href={ "/runs/" (run.id) } title=(run.state()) { code { (run.id) } } " " } }
            td.figure.soft { (usage) }
            td.figure.soft { (span(latest.started, now())) " ago" }
        }
    }
}

pub(super) fn form(call: &Call, _: Nothing) -> Result<Page, Problem> {
    let checked = call.site.workflow(&call.name)?;
    let body = html! {
        h1 { "New job" }
        .row { @for name in call.site.workflows().names().into_keys() {
            a.button.primary[name == call.name] href={ "/new/" (name) } { (name) }
        } }
        form.card method="post" action="/api/runs" {
            .stack {
                input type="hidden" name="workflow" value=(call.name);
                p.words { (checked.workflow.description) }
                @for (name, input) in &checked.workflow.inputs {
                    label {
                        span { strong { (name) } " " span.soft { (input.description) } }
                        (field(&format!("inputs.{name}"), &input.shape.json_schema(), input.default.as_ref()))
                    }
                }
            }
            .row {
                button.primary { "Start" }
                span.soft { "In " code { (call.site.folder.display()) } ", with at most " (checked.worst_case.calls) " model calls." }
                output {}
            }
        }
    };
    Ok(Page::new("Jobs", body).titled("New job"))
}
