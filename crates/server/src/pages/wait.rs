//! One wait as a card: what was asked, the evidence, the change, and a button for each answer.

use maud::{Markup, html};
use pawl_core::WaitKind;
use pawl_engine::words::{Tone, count, meaning, project, question};
use pawl_engine::{RunView, WaitView};
use pawl_evidence::{Purpose, Record, Review};
use serde_json::Value;

use super::layout::{field, pill, says_something, value};
use super::patch;
use crate::site::Site;

/// More tests than this are folded away.
const TESTS_SHOWN: usize = 6;

/// The card is fixed: the page never redraws it, and its answer names this very wait.
pub(super) fn card(site: &Site, view: &RunView, wait: &WaitView, names_run: bool) -> Markup {
    let (run, is_gate) = (&view.summary, wait.kind == WaitKind::Gate);
    let (question, detail) = question(&wait.reason);
    let request = view.inputs["request"].as_str().filter(|_| names_run);
    html! {
        article.card.wait id={ "wait-" (run.id) "-" (wait.id) } tabindex="-1" data-fixed {
            header.stack.tight {
                .row.soft {
                    (if is_gate { pill(Tone::Quiet, wait.node.as_str()) } else { pill(Tone::Bad, &format!("{} is blocked", wait.node)) })
                    @if names_run { a href={ "/runs/" (run.id) } { strong { (project(run)) } " " (run.workflow) " " code { (run.id) } } }
                    span.end { (run.usage) }
                }
                h2 { (question) }
                @if !detail.is_empty() { p.words { (detail) } }
            }
            @let facts = facts(request, wait);
            @if !facts.0.is_empty() || !wait.notices.is_empty() || !wait.skipped.is_empty() {
                section.stack {
                    @if !facts.0.is_empty() { dl.facts { (facts) } }
                    @for note in &wait.notices { p.notice.words { (note.text) " " span.soft { (note.path) } } }
                    @for note in &wait.skipped { p.notice.words { "Skipped " code { (note.path) } ": " (note.text) } }
                }
            }
            @if !is_gate {
                dl.facts.answers { @for answer in &wait.answers { dt { (answer) } dd { (meaning(wait, answer).unwrap_or_default()) } } }
            }
            @if let Some(scope) = &wait.scope { (patch::section(site, &run.id, scope, &wait.node, is_gate)) }
            (form(&run.id, wait))
        }
    }
}

fn facts(request: Option<&str>, wait: &WaitView) -> Markup {
    let current: Vec<_> = wait.current_evidence().collect();
    let checks = current.iter().filter_map(|record| match record {
        Record::Receipt(receipt) if receipt.purpose != Purpose::Measure => Some(receipt),
        Record::Receipt(_) | Record::Review(_) | Record::Approval(_) => None,
    });
    let checks: Vec<_> = checks.collect();
    let tests = wait.proven_tests();
    html! {
        @if let Some(request) = request { dt { "Request" } dd.words { (request) } }
        @if !tests.is_empty() {
            dt { "Red to green" }
            dd {
                @let list = html! { ul { @for test in &tests { li { (mark(true)) code { (test) } } } } };
                @if tests.len() > TESTS_SHOWN { details { summary { (count(tests.len(), "test")) } (list) } } @else { (list) }
            }
        }
        @if !checks.is_empty() {
            dt { "Checks" }
            dd { ul { @for receipt in checks { li {
                (mark(receipt.passed)) (receipt.name)
                @if let Some(counts) = receipt.counts { ": " (counts) }
                span.soft { " · " (receipt.sandbox) " · " a href={ "/api/blobs/" (receipt.log) } { "log" } }
            } } } }
        }
        @for record in current { @match record {
            Record::Review(found) => { dt { "Review" } dd.stack.tight { (review(found)) } }
            Record::Approval(answer) => { dt { "Answered" } dd { (mark(answer.approves())) (answer) } }
            Record::Receipt(_) => {}
        } }
    }
}

fn review(review: &Review) -> Markup {
    let findings = review.findings.get("findings").unwrap_or(&review.findings);
    html! {
        span { (mark(review.approves)) (review.decision) span.soft { " · " (review.reviewer) } }
        @if says_something(findings) { (value(findings)) }
    }
}

fn mark(passed: bool) -> Markup {
    html! { @if passed { span.mark.good aria-label="passed" { "✓" } } @else { span.mark.bad aria-label="failed" { "✗" } } }
}

fn form(run: &str, wait: &WaitView) -> Markup {
    let fields = wait.fields.iter().filter_map(|schema| schema["properties"].as_object()).flatten();
    html! {
        form.row method="post" action={ "/api/runs/" (run) "/answer" } {
            input type="hidden" name="wait" value=(wait.id) data-json;
            @for (name, schema) in fields {
                @let optional = schema.get("anyOf").map(|_| &Value::Null);
                label { (name) (field(&format!("fields.{name}"), schema, optional)) }
            }
            textarea name="comment" rows="1" aria-label="Comment" placeholder="Comment, for the models that run next" {}
            @for (place, answer) in wait.answers.iter().enumerate() {
                @let ends = matches!(answer.as_str(), "reject" | "abandon").then(|| format!("This cannot be undone. Really {answer}?"));
                button.primary[place == 0] name="answer" value=(answer) data-confirm=[ends] { (answer) }
            }
            output {}
        }
    }
}
