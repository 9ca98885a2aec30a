//! pawl as an MCP server, apart from any transport.
//!
//! An agent may keep the ledger, and start and read runs. No tool answers a gate, now or in advance,
//! grants trust, chooses a model or loosens the sandbox: those are for a person.

mod runs;
mod stdio;
mod tools;
mod workflows;

use std::path::PathBuf;
use std::sync::Arc;

use pawl_engine::{Cancel, Engine};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Extensions, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;

pub use self::stdio::serve_stdio;
use self::tools::{Call, TOOLS, Tool};

/// How to use the tools together. It is also the body of the skill that `pawl init --agent` writes.
pub const GUIDE: &str = include_str!("guide.md");

/// The tools, for one project.
#[derive(Clone)]
pub(crate) struct Mcp {
    pub engine: Arc<Engine>,
    /// Where workflows are found, runs start and boards open.
    pub folder: PathBuf,
    /// Whether the tools that change anything are left out.
    pub read_only: bool,
    /// Ends the commands in flight.
    pub stop: Cancel,
    pub transport: Arc<dyn Transport>,
}

/// What depends on how the tools are reached.
pub(crate) trait Transport: Send + Sync {
    /// The ledger token of the request that has these extensions.
    fn token(&self, request: &Extensions) -> Option<String>;

    /// Who sent that request, unless it is the user whom pawl runs as.
    fn who(&self, _request: &Extensions) -> Option<String> {
        None
    }

    /// Is told the lead's token, when the caller opens a board.
    fn opened(&self, _token: &str) {}

    /// Sees to it that a run that has just been started is driven.
    fn carry_on(&self, engine: &Engine, run: &str) -> pawl_engine::Result<()>;
}

impl Mcp {
    fn tools(&self) -> impl Iterator<Item = &'static Tool> {
        TOOLS.iter().filter(|tool| tool.reads || !self.read_only)
    }
}

impl ServerHandler for Mcp {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pawl", env!("CARGO_PKG_VERSION")))
            .with_instructions(GUIDE)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let described = self.tools().map(|tool| {
            let schema = tool.arguments.schema().as_object().cloned().unwrap_or_default();
            let hints = ToolAnnotations::new().read_only(tool.reads);
            rmcp::model::Tool::new(tool.name, tool.about.as_str(), schema).with_annotations(hints)
        });
        Ok(ListToolsResult::with_all_items(described.collect()))
    }

    /// Work goes on when a client gives up on its call: many do so sooner than a test suite ends.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools().find(|tool| tool.name == request.name) else {
            return Err(ErrorData::invalid_params(
                format!("this server has no tool `{}`", request.name),
                None,
            ));
        };
        let (token, who) =
            (self.transport.token(&context.extensions), self.transport.who(&context.extensions));
        let call = Call { mcp: self.clone(), token, who };
        let result =
            tokio::task::spawn_blocking(move || (tool.handle)(&call, request.arguments.unwrap_or_default()));
        let result = match result.await.map_err(|bug| ErrorData::internal_error(bug.to_string(), None))? {
            Ok(reply) => CallToolResult::structured(reply),
            Err(refusal) => CallToolResult::structured_error(json!({"error": refusal})),
        };
        Ok(result.into())
    }
}
