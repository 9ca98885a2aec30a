//! The ledger's replies, for a person.

use pawl_core::Time;
use pawl_engine::local_time;
use pawl_evidence::{Receipt, Record, Review};
use pawl_ledger::{
    Decision, Grant, Listing, Reply, Revoked, Stage, State, Summary, TOKEN_VARIABLE, TaskView,
};

use crate::cli::Out;
use crate::cli::text::{Text, bad, bold, caution, command, dim, good};

pub(super) fn reply(operation: &str, reply: &Reply, out: &Out) {
    match reply {
        Reply::Grant(grant) => token(grant, out),
        Reply::Revoked(Revoked { revoked }) => {
            out.line(format!("The token of {revoked} no longer works."));
            out.note(
                Text::from("To give them a new one: ") + command(format!("pawl ledger invite {revoked}")),
            );
        }
        Reply::Task(view) => {
            view.output
                .iter()
                .filter(|text| !text.is_empty())
                .for_each(|text| out.note(dim(text.trim_end())));
            task(view, out);
            field("next", &view.next, out);
        }
        Reply::State(whole) => state(whole, out),
        Reply::Listing(listing) => list(operation, listing, out),
        Reply::Log(excerpt) => {
            out.content(&excerpt.text);
            more(excerpt.next_offset, out);
        }
    }
}

/// Standard output holds only what a shell can evaluate.
fn token(Grant { board, folder, actor, token }: &Grant, out: &Out) {
    out.note(format!(
        "The token of {actor} on board {board}, for {}. It is not shown again.",
        folder.display()
    ));
    out.line(format!("export {TOKEN_VARIABLE}={token}"));
}

fn task(view: &TaskView, out: &Out) {
    out.line(row(&view.summary, 0));
    field("version", format!("{}; reworks left: {}", view.summary.version, view.reworks_left), out);
    if !view.prerequisites.is_empty() {
        field("needs", view.prerequisites.join(", "), out);
    }
    if view.summary.owner.is_some() {
        field("folder", view.folder.display().to_string(), out);
    }
    if let Some(found) = &view.receipt {
        field("receipt", receipt(found), out);
    }
    if let Some(revision) = &view.revision {
        field("revision", revision.number.to_string(), out);
    }
    if let Some(found) = &view.review {
        field("review", review(found) + format!(", by {}", found.reviewer), out);
        let findings = found.findings["findings"].as_array().into_iter().flatten();
        findings.filter_map(|finding| finding.as_str()).for_each(|finding| field("finding", finding, out));
    }
}

fn state(State { task: view, plan, records, truncated }: &State, out: &Out) {
    task(view, out);
    let one = std::slice::from_ref;
    let lists = [
        ("objective", one(&plan.objective)),
        ("scope", one(&plan.scope)),
        ("non-goal", &plan.non_goals),
        ("deliver", &plan.deliverables),
        ("file", &plan.files),
        ("command", one(&plan.command)),
    ];
    for (label, items) in lists {
        let items = items.iter().filter(|item| !item.is_empty() && **item != view.summary.title);
        items.for_each(|item| field(label, item.trim().replace('\n', "\n             "), out));
    }
    field("next", &view.next, out);
    out.line(if *truncated { dim("\n  (earlier records are left out)") } else { Text::default() });
    records.iter().for_each(|decision| out.line(record(decision)));
}

fn record(Decision { version, operation, actor, at, note, evidence, .. }: &Decision) -> Text {
    let detail = match evidence {
        Some(Record::Receipt(found)) => receipt(found),
        Some(Record::Review(found)) => review(found),
        Some(Record::Approval(_)) | None => note.as_deref().unwrap_or_default().into(),
    };
    dim(format!("  {version:>3}  {}  ", local_time(Time(*at))))
        + format!("{operation:8} {actor:10} ")
        + detail
}

fn list(operation: &str, listing: &Listing, out: &Out) {
    if operation == "board" {
        out.line(bold(format!("board {} {}", listing.board, listing.title).trim_end()));
        field("folder", listing.folder.display().to_string(), out);
        let name = |actor: &String| match listing.revoked.contains(actor) {
            _ if listing.you.as_ref() == Some(actor) => format!("{actor} (you)"),
            true => format!("{actor} (revoked)"),
            false => actor.clone(),
        };
        field("actors", listing.actors.iter().map(name).collect::<Vec<_>>().join(", "), out);
    }
    let width = listing.tasks.iter().map(|task| task.task.len()).max().unwrap_or(0);
    listing.tasks.iter().for_each(|task| out.line(row(task, width)));
    if listing.total == 0 {
        out.note(if operation == "ready" { "No task can be claimed now." } else { "No tasks." });
    }
    more(listing.next_offset, out);
}

fn row(task: &Summary, width: usize) -> Text {
    let stage = format!("{:10}", task.stage.to_string());
    let stage = if task.stage == Stage::Completed && !task.stale { good(stage) } else { stage.into() };
    let standing = match &task.owner {
        Some(owner) => dim(format!("  ({owner})")),
        None => good(if task.ready { "  ready" } else { "" }),
    };
    let stale = caution(if task.stale { "  stale" } else { "" });
    bold(format!("{:width$}", task.task)) + "  " + stage + "  " + &task.title + standing + stale
}

fn receipt(receipt: &Receipt) -> Text {
    let verdict = match receipt.exit {
        _ if receipt.passed => good("passed"),
        Some(code) => bad(format!("failed (exit {code})")),
        None => bad("failed (killed)"),
    };
    verdict + format!(" on tree {} ", receipt.tree.short()) + dim(format!("(sandbox: {})", receipt.sandbox))
}

fn review(review: &Review) -> Text {
    let mark = |name: &str| format!("{name} {}", review.findings[name].as_str().unwrap_or_default());
    let marks = format!("{}, {}", mark("requirements"), mark("quality"));
    if review.approves { good(marks) } else { bad(marks) }
}

fn field(label: &str, value: impl Into<Text>, out: &Out) {
    out.line(dim(format!("  {label:10} ")) + value);
}

fn more(next_offset: Option<usize>, out: &Out) {
    if let Some(offset) = next_offset {
        out.warn(Text::from("There is more: add ") + command(format!("--offset {offset}")));
    }
}
