//! Starts and stops the server: its routes, and the threads that drive runs and watch the store.

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::{io, thread};

use axum::extract::DefaultBodyLimit;
use axum::http::{Method, StatusCode};
use axum::{Router, middleware};
use futures_util::future::OptionFuture;
use pawl_engine::{Cancel, Confinement, Engine, Update, Workflows};
use pawl_graph::{Checked, Missing};
use pawl_ledger::Ledger;
use tokio::sync::watch;

use crate::problem::Problem;
use crate::{agents, api, guard, pages, stream, traces};

/// Room for the largest input, and for the JSON around it.
const MAX_BODY: usize = 17 << 20;

/// How a server is set up.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where the runs that it starts find their repository, workflows and rules.
    pub folder: PathBuf,
    /// The names by which it may be reached, beside those of loopback.
    pub hosts: Vec<String>,
    /// The URL of an OpenTelemetry collector that takes OTLP over HTTP.
    pub otlp: Option<String>,
    /// Whether it only shows things: it drives no run, and refuses every change.
    pub read_only: bool,
}

/// What all requests share.
pub(crate) struct Site {
    pub engine: Arc<Engine>,
    pub folder: PathBuf,
    pub hosts: Vec<String>,
    pub read_only: bool,
    /// The sequence number of the latest commit.
    pub latest: watch::Receiver<u64>,
    pub stop: Cancel,
    pub diffs: pages::Diffs,
}

impl Site {
    /// Asks the engine from async code. It may wait for its store, and must not hold up other requests.
    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Engine) -> pawl_engine::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let engine = self.engine.clone();
        Ok(tokio::task::spawn_blocking(move || question(&engine)).await??)
    }

    pub(crate) fn workflows(&self) -> Workflows {
        self.engine.workflows(&self.folder)
    }

    pub(crate) fn workflow(&self, name: &str) -> Result<Checked, Problem> {
        Ok(self.source(name).map(|_| self.workflows().check(name))??)
    }

    pub(crate) fn source(&self, name: &str) -> Result<String, Problem> {
        let missing = |Missing { message, help }| Problem::new(StatusCode::NOT_FOUND, message, Some(help));
        Ok(self.workflows().by_name(name).map_err(missing)?.text)
    }

    pub(crate) fn ledger(&self) -> Ledger<'_> {
        self.engine.ledger(&self.folder, Confinement::default(), &self.stop, &|_| {})
    }

    pub(crate) fn blob(&self, digest: &str) -> Result<Vec<u8>, Problem> {
        self.engine.blob(&digest.into())?.ok_or_else(|| Problem::not_found("such artifact"))
    }
}

/// Serves on `listener` and drives every unfinished run, until `stop`. `warn` hears of what goes wrong meanwhile.
pub fn serve(
    engine: Arc<Engine>,
    listener: TcpListener,
    options: Options,
    stop: &Cancel,
    warn: impl Fn(&str) + Sync,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let (sequence, latest) = watch::channel(engine.sequence().map_err(io::Error::other)?);
    let (Options { folder, hosts, otlp, read_only }, stop) = (options, stop.child());
    let site = Site {
        engine: engine.clone(),
        folder,
        hosts,
        read_only,
        latest,
        stop: stop.clone(),
        diffs: pages::Diffs::default(),
    };
    let mut on_update = |update| {
        if let Update::Warning { message } = update {
            warn(&message);
        }
    };
    thread::scope(|scope| {
        let (mut watched, first) = (site.latest.clone(), *site.latest.borrow());
        let site = Arc::new(site);
        if !read_only {
            scope.spawn(|| engine.serve(&stop, Some(&mut on_update)));
        }
        let (standing, engine, stop) = (sequence.receiver_count(), &engine, &stop);
        scope.spawn(move || stream::announce(engine, sequence, standing, stop));
        let served = runtime.block_on(async {
            let server = axum::serve(tokio::net::TcpListener::from_std(listener)?, router(site.clone()));
            let traced = OptionFuture::from(otlp.map(|url| traces::export(site, url, first, &warn)));
            // All that was acknowledged is on disk, so there is nothing to wait for at the end.
            tokio::select! {
                served = server => served,
                Some(()) = traced => Ok(()),
                _ = watched.wait_for(|_| false) => Ok(()),
            }
        });
        stop.cancel();
        served
    })
}

fn router(site: Arc<Site>) -> Router {
    api::routes()
        .merge(pages::routes())
        .merge(agents::mcp(&site))
        .fallback(async || Problem::not_found("such page"))
        .method_not_allowed_fallback(async |method: Method| {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes no {method}"), None)
        })
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::from_fn_with_state(site.clone(), guard::guard))
        .with_state(site)
}
