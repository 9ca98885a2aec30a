//! Every wait, oldest run first, each with all that is needed to answer it.

use maud::html;

use super::layout::{Page, empty};
use super::wait;
use crate::problem::Problem;
use crate::routes::{Call, Nothing};

/// More than a person will read at a sitting. The next come up as these are answered.
const SHOWN: usize = 20;

pub(super) fn page(call: &Call, _: Nothing) -> Result<Page, Problem> {
    let (engine, mut views, mut open) = (&call.site.engine, Vec::new(), 0);
    let mut waiting = engine.waiting()?.into_iter();
    while open < SHOWN
        && let Some(run) = waiting.next()
    {
        // One run that cannot be read must not hide the others' questions.
        let Ok(view) = engine.show(&run) else { continue };
        open += view.waits.len();
        views.push(view);
    }
    views.sort_by_key(|view| view.summary.started);
    let cards = views
        .iter()
        .flat_map(|view| view.waits.iter().take(SHOWN).map(|open| wait::card(&call.site, view, open, true)));
    let cards: Vec<_> = cards.collect();
    let body = html! {
        #head .row {
            h1 { "Inbox" }
            span.soft.end.roomy-only hidden[cards.is_empty()] { kbd { "j" } " " kbd { "k" } " move, " kbd { "c" } " comments, " kbd { "Tab" } " reaches the answers" }
        }
        @for card in &cards { (card) }
        @if cards.is_empty() {
            (empty("Nothing waits for you", html! { "A run that needs a decision will appear here. " a href="/jobs" { "Start one" } "." }))
        }
        @if waiting.len() > 0 { p #more .soft { (waiting.len()) " more runs are waiting behind these." } }
    };
    Ok(Page::live("Inbox", body))
}
