//! The event stream. Each client reads the store from its own place, so none can lose or repeat an event,
//! and a slow one holds up nobody.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{Stream, StreamExt, stream};
use pawl_engine::{Cancel, Commit, Engine};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;

use crate::guard::Pass;
use crate::problem::Problem;
use crate::routes::arguments;
use crate::site::Site;

/// How often the store is asked whether any process has committed.
const POLL: Duration = Duration::from_millis(10);
const BATCH: usize = 256;
/// The pause before a store that has failed is asked again.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Wanted {
    /// Start after this sequence number; by default, now. A `Last-Event-ID` header overrides it.
    after: Option<u64>,
    /// Only the commits of this run.
    run: Option<String>,
}

/// Publishes the latest sequence number until `stop`. The streams end when it returns. The store is left
/// alone while there are only the `standing` receivers, since no stream is waiting then.
pub(crate) fn announce(engine: &Engine, latest: watch::Sender<u64>, standing: usize, stop: &Cancel) {
    while !stop.wait(POLL) {
        if latest.receiver_count() > standing
            && let Ok(sequence) = engine.sequence()
        {
            latest.send_if_modified(|known| std::mem::replace(known, sequence) != sequence);
        }
    }
}

/// Each commit after `after`, as it happens. It ends only when the server does.
pub(crate) fn commits(site: Arc<Site>, after: u64) -> impl Stream<Item = Commit> {
    let batches = stream::unfold((site, after), async |(site, after)| {
        let known = *site.latest.clone().wait_for(|&latest| latest > after).await.ok()?;
        let Ok(commits) = site.ask(move |engine| engine.feed(after, BATCH)).await else {
            tokio::time::sleep(RETRY).await;
            return Some((Vec::new(), (site, after)));
        };
        let reached = commits.last().map_or(known, |commit| commit.sequence);
        Some((commits, (site, reached)))
    });
    batches.flat_map(stream::iter)
}

pub(crate) async fn events(
    State(site): State<Arc<Site>>,
    Extension(pass): Extension<Pass>,
    request: Request,
) -> Result<impl IntoResponse, Problem> {
    let resumed = request.headers().get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let Wanted { after, run } = arguments(request).await?;
    let run = site.ask(move |engine| run.map(|run| engine.resolve(&run)).transpose()).await?;
    let after = match resumed.or(after) {
        Some(after) => after,
        None => site.ask(Engine::sequence).await?,
    };
    let is_wanted = move |commit: &Commit| {
        ready(run.as_ref().is_none_or(|run| commit.events.iter().any(|event| event.run == *run)))
    };
    let event =
        |commit: Commit| Event::default().event("commit").id(commit.sequence.to_string()).json_data(&commit);
    // The first line lets a browser know that it is connected, and how soon to come back.
    let hello = stream::iter([Ok(Event::default().retry(Duration::from_millis(500)))]);
    let wanted = commits(site.clone(), after).filter(is_wanted);
    let is_not_revoked = move |_: &Commit| {
        let (site, pass) = (site.clone(), pass.clone());
        async move { matches!(pass.holder(&site).await, Ok(Some(_))) }
    };
    let events = Sse::new(hello.chain(wanted.take_while(is_not_revoked).map(event)));
    // nginx, and so many an ingress, would hold events back until its buffer is full.
    Ok(([("x-accel-buffering", "no")], events.keep_alive(KeepAlive::default())))
}
