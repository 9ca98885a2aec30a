//! Serves pawl to people and to other programs: web pages, an HTTP API, and MCP.
//!
//! Every route calls the same engine as the command line, and holds no state of its own about a run.

mod agents;
mod api;
mod guard;
pub mod mcp;
mod pages;
mod problem;
mod routes;
mod site;
mod stream;
mod traces;

pub use site::{Options, serve};
