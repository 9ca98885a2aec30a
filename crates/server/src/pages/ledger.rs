//! Each board of the ledger, with its tasks by stage.

use maud::{Markup, html};
use pawl_ledger::{Listing, Stage};

use super::layout::{Page, empty};
use crate::problem::Problem;
use crate::routes::{Call, Nothing};

const STAGES: [Stage; 6] =
    [Stage::Plan, Stage::Implement, Stage::Test, Stage::Review, Stage::Acceptance, Stage::Completed];

pub(super) fn page(call: &Call, _: Nothing) -> Result<Page, Problem> {
    let boards = call.site.ledger().boards()?;
    let body = html! {
        h1 #head { "Ledger" }
        @for one in &boards { (board(one)) }
        @if boards.is_empty() {
            (empty("No boards yet", html! { "The ledger gates work that pawl does not drive. Begin with " code { "pawl ledger open" } "." }))
        }
    };
    Ok(Page::live("Ledger", body))
}

fn board(board: &Listing) -> Markup {
    html! {
        .card id={ "board-" (board.board) } data-poll {
            .row { h2 { (board.title) } code.soft.end { (board.folder.display()) } }
            .stages { @for stage in STAGES { .stack.tight {
                h3 { (stage) }
                @for task in board.tasks.iter().filter(|task| task.stage == stage) { .task {
                    p.words { (task.title) }
                    .row.soft {
                        code { (task.task) }
                        @if let Some(owner) = &task.owner { (owner) }
                        @if task.ready { span.pill.good { "ready" } }
                        @if task.stale { span.pill.caution { "stale" } }
                    }
                } }
            } } }
        }
    }
}
