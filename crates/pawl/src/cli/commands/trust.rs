//! `pawl trust`

use std::path::Path;

use pawl_engine::{Engine, Origin};
use pawl_graph::{Checked, Workflow};
use pawl_steps::Request;
use serde_json::json;

use super::Ending;
use crate::cli::text::{Text, caution, good};
use crate::cli::{Exit, Failure, Out, cwd, open, workflow};

/// Agree to what this project asks of the sandbox
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl trust --show\n  pawl trust")]
pub(crate) struct Args {
    /// Workflow files to cover, beside those in .pawl/workflows
    workflows: Vec<String>,
    /// Only list the requests
    #[arg(long, conflicts_with = "revoke")]
    show: bool,
    /// Take back all that you have agreed to for this project
    #[arg(long)]
    revoke: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (engine, cwd) = (open()?, cwd()?);
        if self.revoke {
            engine.steps().distrust(&cwd)?;
            out.line("This project is now trusted with nothing");
            out.json(&json!({"requests": []}));
            return Ok(Exit::Done);
        }
        let mut requests = requests(&engine, &self.workflows)?;
        if !self.show {
            engine.steps().trust(&cwd, &requests)?;
            requests.iter_mut().for_each(|request| request.trusted = true);
        }
        out.line(if requests.is_empty() {
            "This project asks for nothing beyond the sandbox"
        } else {
            "This project asks to:"
        });
        for Request { words, trusted, .. } in &requests {
            out.line(
                Text::from("  ")
                    + if *trusted { good("trusted    ") } else { caution("not trusted") }
                    + "  "
                    + words,
            );
        }
        out.json(&json!({"requests": requests}));
        Ok(Exit::Done)
    }
}

/// What the project asks for in its file, its own workflows and those named.
pub(super) fn requests(engine: &Engine, named: &[String]) -> Result<Vec<Request>, Failure> {
    let library = workflow::library()?;
    let own = library.names().into_iter().filter(|(_, origin)| *origin == Origin::Project);
    // One that does not check cannot run, so it asks for nothing.
    let mut workflows: Vec<Checked> = own.filter_map(|(name, _)| library.check(&name).ok()).collect();
    for name in named {
        workflows.push(library.check(name)?);
    }
    Ok(engine
        .steps()
        .requests(&cwd()?, &Vec::from_iter(workflows.iter().map(|checked| &*checked.workflow)))?)
}

/// On a terminal, asks about the requests without which a run of these workflows could not start.
pub(super) fn offer(
    engine: &Engine,
    folder: &Path,
    workflows: &[&Workflow],
    out: &Out,
) -> Result<(), Failure> {
    if !out.is_interactive() {
        return Ok(());
    }
    let mut open = engine.steps().requests(folder, workflows)?;
    open.retain(|request| request.required && !request.trusted);
    if open.is_empty() {
        return Ok(());
    }
    out.warn("This project asks to:");
    open.iter().for_each(|request| out.warn(Text::from("  ") + caution(&request.words)));
    if inquire::Confirm::new("Trust it with that?").with_default(false).prompt().unwrap_or(false) {
        engine.steps().trust(folder, &open)?;
    }
    Ok(())
}
