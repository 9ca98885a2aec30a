//! What has happened in a run: each attempt with its cause and cost, and each version of each result.

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use pawl_core::{AttemptId, Path, Time, Usage, What};
use pawl_engine::words::{Told, is_routine, span};
use pawl_engine::{ArtifactView, Engine, Logged, RunView};

use super::layout::{class, pill, says_something, value};
use crate::problem::Problem;
use crate::routes::{Call, Nothing};

/// The most rows that are shown. The export has all.
const ROWS: usize = 200;
/// The most bytes of an output that are laid out. A page is drawn again at each commit.
const OUTPUT_BYTES: usize = 64 << 10;
const TRACK: u64 = 140;

struct Row {
    number: u64,
    from: Time,
    to: Time,
    told: Told,
    model: Option<String>,
    usage: Usage,
}

#[derive(Default)]
pub(super) struct History {
    rows: Vec<Row>,
    /// Each outcome that a node has had, in any round.
    pub taken: HashSet<(Path, String)>,
}

impl History {
    pub(super) fn read(engine: &Engine, run: &str) -> Result<Self, Problem> {
        let (mut history, mut started) = (Self::default(), HashMap::<AttemptId, Time>::new());
        engine.log(run, |Logged { number, event, .. }| {
            let (mut from, mut model, mut usage) = (event.at, None, Usage::default());
            match &event.what {
                What::Started { attempt, .. } => drop(started.insert(*attempt, event.at)),
                What::Reported { attempt, report, .. } => {
                    (from, model, usage) =
                        (started.remove(attempt).unwrap_or(from), report.model.clone(), report.usage);
                }
                _ => {}
            }
            if let Some(told) = Told::of(&event.what) {
                history.taken.insert((told.path.clone(), told.word.clone()));
                history.rows.extend((!is_routine(&event.what)).then_some(Row {
                    number,
                    from,
                    to: event.at,
                    told,
                    model,
                    usage,
                }));
            }
        })?;
        Ok(history)
    }

    pub(super) fn timeline(&self, view: &RunView) -> Markup {
        let (began, length) =
            (view.summary.started.0, view.updated.0.saturating_sub(view.summary.started.0).max(1));
        let place = |time: Time| (time.0.saturating_sub(began) * (TRACK - 2) / length).min(TRACK - 2);
        let left_out = self.rows.len().saturating_sub(ROWS);
        html! {
            #timeline .card hidden[self.rows.is_empty()] {
                h2 { "Timeline" @if left_out > 0 { span.soft { " · the latest " (ROWS) "; Export has all" } } }
                .flush { table.timeline { tbody { @for row in &self.rows[left_out..] {
                    tr data-event=(row.number) {
                        td { code { (row.told.path) } }
                        td { (pill(row.told.tone, &row.told.word)) }
                        td.wide { (row.told.detail) @if let Some(model) = &row.model { div.soft.roomy-only { (model) ", " (row.usage) } } }
                        td.figure.soft { @if row.to > row.from { (span(row.from, row.to)) } }
                        td.roomy-only { svg.track.(class(row.told.tone)) aria-hidden="true" {
                            rect.rail width=(TRACK) height="8" rx="2" {}
                            rect x=(place(row.from)) width=(place(row.to).saturating_sub(place(row.from)) + 2) height="8" rx="1" {}
                        } }
                    }
                } } } }
            }
        }
    }
}

pub(super) fn artifacts(all: &[ArtifactView]) -> Markup {
    let has_content =
        |artifact: &&ArtifactView| !artifact.files.is_empty() || says_something(&artifact.output);
    let all: Vec<_> = all.iter().filter(has_content).collect();
    html! {
        #artifacts .card hidden[all.is_empty()] data-parts {
            h2 #artifacts-title { "Artifacts" }
            @for (place, artifact) in all.iter().enumerate().skip(all.len().saturating_sub(ROWS)) {
                @let is_old = artifact.replaced_by.is_some() || artifact.stale.is_some();
                details id={ "artifact-" (place) "-" (is_old) } data-fixed {
                    summary {
                        code.stale[is_old] { (artifact.path) } " "
                        span.soft { "v" (artifact.version) " · " (artifact.outcome.as_deref().unwrap_or("no outcome")) } " "
                        @if let Some(version) = artifact.replaced_by { span.pill.soft { "replaced by v" (version) } }
                        @else if let Some(given) = &artifact.stale { span.pill.caution { "stale: built on " (given.path) " v" (given.version) } }
                    }
                    .stack.tight.inset {
                        @if !artifact.given.is_empty() {
                            p.soft { "Given " @for given in &artifact.given { code { (given.path) " v" (given.version) } " " } }
                        }
                        @if artifact.output.to_string().len() > OUTPUT_BYTES {
                            p.soft { "Its output is too long for this page. " code { "pawl artifacts" } " prints it." }
                        } @else if says_something(&artifact.output) { (value(&artifact.output)) }
                        @for file in &artifact.files {
                            details.file data-load={ "/blobs/" (file.digest) } { summary { (file.name) " " span.soft { (file.size) " bytes" } } }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn blob(call: &Call, _: Nothing) -> Result<Markup, Problem> {
    Ok(html! { pre { (String::from_utf8_lossy(&call.site.blob(&call.name)?)) } })
}
