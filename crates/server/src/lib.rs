//! Serves pawl to other programs.

pub mod mcp;
