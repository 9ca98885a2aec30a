//! MCP over standard input and output, where one process serves one actor.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::{env, io};

use pawl_engine::{Cancel, Engine};
use pawl_ledger::TOKEN_VARIABLE;
use rmcp::ServiceExt;
use rmcp::model::Extensions;
use rmcp::service::ServerInitializeError;

use super::{Mcp, Transport};

struct Stdio {
    /// Once an actor, always that actor: a worker cannot make itself the lead of a board of its own.
    token: OnceLock<String>,
    resume: Box<dyn Fn(&str) -> Command + Send + Sync>,
}

impl Transport for Stdio {
    fn token(&self, _: &Extensions) -> Option<String> {
        self.token.get().cloned()
    }

    fn opened(&self, token: &str) {
        self.token.get_or_init(|| token.into());
    }

    /// A run must outlive the agent's session.
    fn carry_on(&self, engine: &Engine, run: &str) -> pawl_engine::Result<()> {
        let mut resume = (self.resume)(run);
        resume.env_remove(TOKEN_VARIABLE);
        engine.detach(run, resume)
    }
}

/// Serves one client until it closes standard input. `resume` makes the command that drives a run.
pub fn serve_stdio(
    engine: Engine,
    folder: PathBuf,
    read_only: bool,
    resume: impl Fn(&str) -> Command + Send + Sync + 'static,
) -> io::Result<()> {
    let token = env::var(TOKEN_VARIABLE).ok().filter(|token| !token.trim().is_empty());
    let transport = Stdio { token: token.map(OnceLock::from).unwrap_or_default(), resume: Box::new(resume) };
    let stop = Cancel::default();
    let mcp = Mcp {
        engine: Arc::new(engine),
        folder,
        read_only,
        stop: stop.clone(),
        transport: Arc::new(transport),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        match mcp.serve(rmcp::transport::stdio()).await {
            Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    });
    stop.cancel();
    served
}
