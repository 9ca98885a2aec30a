//! `pawl token`

use pawl_engine::Holder;
use serde_json::json;

use super::Ending;
use crate::cli::text::{Text, dim};
use crate::cli::{Exit, Out, open};

/// Give someone their own token for `pawl serve`, so that approvals carry their name
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pawl token reviewer-1\n  pawl token assistant --agent\n  pawl token reviewer-1 --revoke"
)]
pub(crate) struct Args {
    /// Whose token to print. Without one, lists who has a token
    name: Option<String>,
    /// For an agent: it opens MCP and the ledger, and can answer no gate
    #[arg(long, requires = "name")]
    agent: bool,
    /// Make the token worthless, at once
    #[arg(long, requires = "name", conflicts_with = "agent")]
    revoke: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let engine = open()?;
        match self.name {
            None => {
                let holders = engine.holders()?;
                out.json(&holders);
                holders.iter().for_each(|one| {
                    out.line(Text::from(&one.name) + dim(if one.is_agent { " (agent)" } else { "" }))
                });
            }
            Some(name) if self.revoke => {
                engine.revoke(&name)?;
                out.json(&json!({"revoked": name}));
                out.line(format!("The token of {name} no longer works."));
            }
            Some(name) => {
                let token = engine.token(Holder { name: name.clone(), is_agent: self.agent })?;
                out.json(&json!({"name": name, "token": token}));
                out.line(token);
            }
        }
        Ok(Exit::Done)
    }
}
