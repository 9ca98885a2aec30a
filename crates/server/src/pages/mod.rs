//! The web pages. Each is rendered whole, with all text escaped; `assets/pawl.js` keeps it live.

mod drawing;
mod inbox;
mod jobs;
mod layout;
mod ledger;
mod patch;
mod run;
mod timeline;
mod usage;
mod wait;
mod workflows;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, header};
use axum::response::Html;
use axum::routing::{MethodRouter, get};
use maud::{Markup, html};
use pawl_engine::words::visible;
use serde::de::DeserializeOwned;

use self::layout::Page;
pub(crate) use self::patch::Diffs;
use crate::problem::Problem;
use crate::routes::{Call, Handler, blocking};
use crate::site::Site;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/", page(inbox::page))
        .route("/jobs", page(jobs::page))
        .route("/new/{workflow}", page(jobs::form))
        .route("/runs/{run}", page(run::page))
        .route("/runs/{run}/patch", part(&Method::GET, patch::part))
        .route("/blobs/{digest}", part(&Method::GET, timeline::blob))
        .route("/workflows", page(workflows::page))
        .route("/workflows/{workflow}", page(workflows::one))
        .route("/editor", page(workflows::editor).merge(part(&Method::POST, workflows::verdict)))
        .route("/ledger", page(ledger::page))
        .route("/usage", page(usage::page))
        .route("/pawl.css", asset("text/css", include_str!("../../assets/pawl.css")))
        .route("/pawl.js", asset("text/javascript", include_str!("../../assets/pawl.js")))
        .route("/pawl.svg", asset("image/svg+xml", include_str!("../../assets/pawl.svg")))
}

fn page<In: DeserializeOwned + Send + 'static>(render: Handler<In, Page>) -> MethodRouter<Arc<Site>> {
    blocking(&Method::GET, move |call: &Call, arguments| {
        // Read first, so that the page's stream repeats a commit rather than misses one.
        let sequence = call.site.engine.sequence().unwrap_or(0);
        match render(call, arguments) {
            Ok(page) => Ok(sent(page.framed(call, sequence))),
            Err(problem) => {
                Err((problem.status, sent(Page::new("Problem", trouble(&problem)).framed(call, sequence))))
            }
        }
    })
}

/// A piece of a page, which the script fetches.
fn part<In: DeserializeOwned + Send + 'static>(
    method: &Method,
    render: Handler<In, Markup>,
) -> MethodRouter<Arc<Site>> {
    blocking(method, move |call: &Call, arguments| {
        render(call, arguments).map(sent).map_err(|problem| (problem.status, sent(trouble(&problem))))
    })
}

/// Escaping stops markup. This stops the characters that would reorder or hide what a person reads.
fn sent(markup: Markup) -> Html<String> {
    Html(visible(&markup.0))
}

fn trouble(Problem { error, .. }: &Problem) -> Markup {
    html! { .stack.tight { pre.bad { (error.message) } @if let Some(hint) = &error.hint { p.soft { (hint) } } } }
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Arc<Site>> {
    get(async move || ([(header::CONTENT_TYPE, kind)], text))
}
