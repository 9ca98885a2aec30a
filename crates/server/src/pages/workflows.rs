//! The workflows that can be run, each with its graph and proofs; an editor; and the project's rules.

use maud::{Markup, html};
use pawl_engine::{Error, Rule};
use pawl_graph::{Checked, Defects};
use serde::Deserialize;

use super::drawing::{self, Opened};
use super::layout::{Page, link};
use crate::problem::Problem;
use crate::routes::{Call, Nothing};

const BLANK: &str = "\
name: mine
inputs:
  request: string
start: think
nodes:
  think:
    ask: \"Think this through: {{ inputs.request }}\"
    next: end.accepted
";

pub(super) fn page(call: &Call, _: Nothing) -> Result<Page, Problem> {
    let (workflows, rules) =
        (call.site.workflows().catalogue(), Rule::of(&call.site.folder).map_err(Error::from)?);
    let body = html! {
        .row { h1 { "Workflows" } a.button.end href="/editor" { "New workflow" } }
        .card { .flush { table {
            thead { tr { th { "Name" } th { "What it does" } th { "From" } th.figure { "Proofs" } th.figure { "Calls at most" } } }
            tbody { @for listed in &workflows { tr {
                td.whole { a href={ "/workflows/" (listed.name) } { strong { (listed.name) } } }
                td.wide { @if listed.ok { (listed.description) } @else { span.bad { "It has defects." } } }
                td.whole.soft { (listed.origin) }
                td.figure { @if let Some(checked) = &listed.checked { (checked.workflow.proofs.len()) } }
                td.figure { @if let Some(checked) = &listed.checked { (checked.worst_case.calls) } }
            } } }
        } } }
        .card {
            h2 { "Rules" }
            @if rules.is_empty() { p.soft { "None yet. Each Markdown file in " code { ".pawl/rules/" } " is added to the models' prompts." } }
            @for rule in &rules {
                @let limits = [&rule.limits.roles, &rule.limits.workflows, &rule.limits.paths];
                details {
                    summary { code { (rule.name) } @for limit in limits.into_iter().flatten() { " " span.pill.soft { (limit) } } }
                    pre.inset { (rule.text) }
                }
            }
        }
    };
    Ok(Page::new("Workflows", body))
}

pub(super) fn one(call: &Call, opened: Opened) -> Result<Page, Problem> {
    let checked = call.site.workflow(&call.name)?;
    let body = html! {
        .row {
            h1 { (call.name) }
            a.button.end href=(link("/editor", &[("from", &call.name)])) { "Open in the editor" }
            a.button.primary href={ "/new/" (call.name) } { "New job" }
        }
        p.words { (checked.workflow.description) }
        (proven(&checked, &opened))
    };
    Ok(Page::new("Workflows", body).titled(&call.name))
}

fn proven(Checked { workflow, worst_case, .. }: &Checked, opened: &Opened) -> Markup {
    html! {
        .card { dl.facts {
            dt { "Proven" }
            dd { ul {
                li { span.good { "✓ " } "Every outcome has a route, and every loop a bound" }
                @for proof in &workflow.proofs { li {
                    span.good { "✓ " } "No path reaches " code { (workflow.goal_name(&proof.reaching)) } " without "
                    @for (place, fact) in proof.needs.iter().enumerate() { @if place > 0 { ", " } code { (fact) } }
                } }
            } }
            dt { "At worst" }
            dd { (worst_case.calls) " model calls and " (worst_case.commands) " commands, before a person buys more" }
        } }
        (drawing::of_workflow(workflow, opened))
    }
}

#[derive(Deserialize)]
pub(super) struct Draft {
    /// The workflow whose text the editor starts with.
    from: Option<String>,
    #[serde(default)]
    source: String,
}

pub(super) fn editor(call: &Call, Draft { from, .. }: Draft) -> Result<Page, Problem> {
    let source =
        from.as_ref().map(|name| call.site.source(name)).transpose()?.unwrap_or_else(|| BLANK.into());
    let body = html! {
        .row { h1 { "Editor" } span.soft.end { "Checked as you type. To use it, save it in " code { ".pawl/workflows/" } "." } }
        .split {
            textarea.source aria-label="The workflow" spellcheck="false" data-from=[&from] { (source) }
            #verdict .stack aria-live="polite" { (verdict(call, Draft { from, source })?) }
        }
    };
    Ok(Page::new("Workflows", body).titled("Editor"))
}

pub(super) fn verdict(call: &Call, Draft { from, source }: Draft) -> Result<Markup, Problem> {
    let defects = |defects: Defects| html! { .card { pre.defects { (defects) } } };
    let checked = call.site.workflows().check_text(from.as_deref().unwrap_or("workflow"), &source);
    Ok(checked.map_or_else(defects, |checked| proven(&checked, &Opened { open: None })))
}
