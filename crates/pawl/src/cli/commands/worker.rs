//! `pawl worker`

use std::num::NonZeroUsize;

use pawl_engine::{Update, local_time, now};
use serde_json::json;

use super::Ending;
use crate::cli::follow::interrupt;
use crate::cli::text::{caution, dim};
use crate::cli::{Exit, Out, open};

/// Carry out the steps of every run in the store, beside the workers on other machines
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl worker\n  pawl worker --slots 8")]
pub(crate) struct Args {
    /// How many attempts to carry out at once
    #[arg(long, value_name = "N", default_value = "4")]
    slots: NonZeroUsize,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (engine, stop) = (open()?, interrupt());
        let warn = |message: &str| out.warn(caution("warning") + ": " + message);
        match (&engine.config().store, &engine.config().remote) {
            (None, _) => warn("your file names no `store`, so this worker serves only the runs of this home"),
            (Some(_), None) => warn("your file names no `remote`, so steps that need code will block here"),
            (Some(_), Some(_)) => {}
        }
        out.json(&json!({"worker": engine.owner(), "slots": self.slots}));
        out.line(format!("Worker {} takes up to {} attempts at once", engine.owner(), self.slots));
        // What steps say stays in the store, where it is encrypted, and out of a cluster's logs.
        let mut tell = |update| match update {
            Update::Performed { run, path, result } => {
                out.note(dim(local_time(now())) + format!("  {run}  {path}  {result}").as_str());
            }
            Update::Warning { message } => warn(&message),
            Update::Event(_) | Update::Progress { .. } | Update::Queued { .. } => {}
        };
        engine.work(self.slots, stop, Some(&mut tell));
        Ok(Exit::Done)
    }
}
