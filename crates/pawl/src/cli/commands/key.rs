//! `pawl key`

use serde_json::json;

use super::Ending;
use crate::cli::{Exit, Out, open};

/// Print the public key with which others can verify what you apply
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl key >> .pawl/keys.pem")]
pub(crate) struct Args {
    /// Replace the key first, for instance because your pawl home was copied
    #[arg(long)]
    replace: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let engine = open()?;
        let mut key = engine.public_key()?;
        if self.replace {
            out.warn(format!(
                "To verify what was signed before now, give `pawl verify --key` the old key:\n{key}"
            ));
            key = engine.replace_key()?;
        }
        out.content(&key.to_string());
        out.json(&json!({"id": key.id(), "pem": key.to_string()}));
        Ok(Exit::Done)
    }
}
