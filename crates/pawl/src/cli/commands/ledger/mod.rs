//! `pawl ledger`

mod flags;
mod print;

use std::env;
use std::path::Path;

use pawl_engine::Confinement;
use pawl_ledger::{Ledger, Operation, Reply, TOKEN_VARIABLE};
use serde_json::{Map, Value};

use super::Ending;
use crate::cli::follow::interrupt;
use crate::cli::live::while_spinning;
use crate::cli::{Exit, Out, open};

/// Keep a board of tasks for people or agents whom pawl does not drive, behind the same gates
#[derive(clap::Args)]
#[command(after_help = "You are whoever PAWL_TOKEN says. Each reply and each refusal names the next move.

Example:
  eval \"$(pawl ledger open)\"
  pawl ledger create \"Accept negative numbers\" --command \"cargo test\"
  pawl ledger invite worker")]
pub(crate) struct Args {
    #[command(subcommand)]
    request: Request,
}

/// An operation, as it was typed.
struct Request {
    operation: &'static Operation,
    arguments: Map<String, Value>,
    confinement: Confinement,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let engine = open()?;
        let Request { operation, arguments, confinement } = self.request;
        let token = env::var(TOKEN_VARIABLE).ok();
        let reply = while_spinning(out, operation.name, |progress| {
            let ledger = engine.ledger(Path::new("."), confinement, interrupt(), progress);
            ledger.call(
                operation.name,
                token.as_deref(),
                complete(&ledger, operation, token.as_deref(), arguments)?,
            )
        })?;
        out.json(&reply);
        print::reply(operation.name, &reply, out);
        let failed =
            |task: &pawl_ledger::TaskView| task.receipt.as_ref().is_some_and(|receipt| !receipt.passed);
        Ok(if matches!(&reply, Reply::Task(task) if failed(task)) { Exit::No } else { Exit::Done })
    }
}

/// Someone at a terminal does not retry blindly, so they may leave out the key and the version.
fn complete(
    ledger: &Ledger,
    operation: &Operation,
    token: Option<&str>,
    mut arguments: Map<String, Value>,
) -> Result<Map<String, Value>, pawl_ledger::Error> {
    if operation.arguments.requires("version") && !arguments.contains_key("version") {
        let task =
            arguments.iter().filter(|(name, _)| *name == "task").map(|(name, id)| (name.clone(), id.clone()));
        if let Reply::State(state) = ledger.call("state", token, task.collect())? {
            arguments.insert("version".into(), state.task.summary.version.into());
        }
    }
    if operation.arguments.requires("key") {
        arguments.entry("key").or_insert_with(|| format!("{:032x}", fastrand::u128(..)).into());
    }
    Ok(arguments)
}
