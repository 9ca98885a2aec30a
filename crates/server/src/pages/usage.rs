//! What each node and model has cost, and how often its first attempt was accepted.

use std::collections::{BTreeMap, HashSet};

use maud::html;
use pawl_core::{Then, Usage, Verdict, What};

use super::layout::{Page, empty};
use crate::problem::Problem;
use crate::routes::{Call, Nothing};

/// How many of the latest runs are counted.
const RUNS: usize = 100;

#[derive(Default)]
struct Tally {
    usage: Usage,
    first_attempts: u64,
    accepted: u64,
}

pub(super) fn page(call: &Call, _: Nothing) -> Result<Page, Problem> {
    let (engine, mut tallies) = (&call.site.engine, BTreeMap::<(String, String), Tally>::new());
    for run in engine.runs(Some(RUNS))?.iter().filter(|run| run.usage.calls > 0) {
        let mut trying_again = HashSet::new();
        // A damaged run counts as far as it can be read.
        let _ = engine.log(&run.id, |logged| {
            let What::Reported { path, report, then, .. } = logged.event.what else { return };
            let Some(model) = report.model.filter(|_| !report.replayed) else { return };
            let tally = tallies.entry((path.node().into(), model)).or_default();
            tally.usage += report.usage;
            if matches!(then, Then::Resume { .. } | Then::Discard) {
                return;
            }
            let (is_first, is_accepted) =
                (!trying_again.remove(&path), matches!(report.verdict, Verdict::Done(_)));
            tally.first_attempts += u64::from(is_first);
            tally.accepted += u64::from(is_first && is_accepted);
            if !is_accepted && matches!(then, Then::Retry { .. } | Then::Block) {
                trying_again.insert(path);
            }
        });
    }
    let known = |figure: Option<u64>| figure.map_or("unknown".into(), |figure| figure.to_string());
    let body = html! {
        .row { h1 { "Usage" } span.soft.end { "Over the latest " (RUNS) " runs" } }
        @if tallies.is_empty() { (empty("No model has been called", html! { "Costs appear here by node and model." })) } @else {
            .card { .flush { table {
                thead { tr {
                    th { "Node" } th { "Model" }
                    @for name in ["First attempt accepted", "Calls", "Tokens in", "Tokens out", "Cost"] { th.figure { (name) } }
                } }
                tbody { @for ((node, model), Tally { usage, first_attempts, accepted }) in &tallies { tr {
                    td { code { (node) } }
                    td.wide { (model) }
                    td.figure { @if let Some(share) = (accepted * 100).checked_div(*first_attempts) { (share) "% " span.soft { "of " (first_attempts) } } }
                    td.figure { (usage.calls) }
                    td.figure { (known(usage.input)) }
                    td.figure { (known(usage.output)) }
                    td.figure { (usage.money().unwrap_or_else(|| "unknown".into())) }
                } } }
            } } }
        }
    };
    Ok(Page::new("Usage", body))
}
