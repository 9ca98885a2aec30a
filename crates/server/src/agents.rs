//! MCP and the ledger over HTTP. The server's token opens the door; `Pawl-Token` says who is on the board.

use std::sync::Arc;

use axum::Router;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use pawl_engine::{Engine, Holder};
use rmcp::model::Extensions;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use crate::mcp::{Mcp, Transport};
use crate::site::Site;

pub(crate) fn mcp(site: &Site) -> Router<Arc<Site>> {
    let (engine, folder, stop) = (site.engine.clone(), site.folder.clone(), site.stop.clone());
    let tools = Mcp { engine, folder, read_only: site.read_only, stop, transport: Arc::new(Http) };
    // The guard has checked `Host` and `Origin`. Without sessions, a restart costs a client nothing.
    let mut config = StreamableHttpServerConfig::default().disable_allowed_hosts();
    (config.legacy_session_mode, config.json_response) = (false, true);
    let service = StreamableHttpService::new(
        move || Ok(tools.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Router::new().route_service("/mcp", service)
}

pub(crate) fn ledger_token(headers: &HeaderMap) -> Option<&str> {
    headers.get("pawl-token")?.to_str().ok()
}

struct Http;

impl Transport for Http {
    fn token(&self, request: &Extensions) -> Option<String> {
        ledger_token(&request.get::<Parts>()?.headers).map(String::from)
    }

    fn who(&self, request: &Extensions) -> Option<String> {
        Some(request.get::<Parts>()?.extensions.get::<Holder>()?.name.clone())
    }

    /// The server drives every run already.
    fn carry_on(&self, _: &Engine, _: &str) -> pawl_engine::Result<()> {
        Ok(())
    }
}
