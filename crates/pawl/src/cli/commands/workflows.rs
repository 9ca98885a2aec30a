//! `pawl workflows`

use pawl_engine::{Listed, Workflows};
use serde_json::json;

use super::Outcome;
use crate::cli::text::{Text, bad, bold, command, dim};
use crate::cli::{Exit, Out, workflow};

/// List the workflows that you can run, or copy a built-in one to change it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl workflows --copy task")]
pub(crate) struct Args {
    /// Copy a built-in workflow and its scenarios into .pawl/workflows, where they take its place
    #[arg(long, value_name = "NAME")]
    copy: Option<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Outcome {
        let library = workflow::library()?;
        match self.copy {
            Some(name) => {
                let copied = library.copy(&name)?;
                copied.iter().for_each(|file| out.line(format!("Wrote {file}")));
                out.note(Text::from("Edit it, then run ") + command(format_args!("pawl check {name}")));
                out.json(&json!({"copied": copied}));
            }
            None => list(&library, out),
        }
        Ok(Exit::Done)
    }
}

fn list(library: &Workflows, out: &Out) {
    let all = library.catalogue();
    let width = all.iter().map(|listed| listed.name.chars().count()).max().unwrap_or(0);
    for Listed { name, origin, ok, description, .. } in &all {
        let defects = || bad("has defects") + ": see " + command(format_args!("pawl check {name}"));
        let about = if *ok { Text::from(description.lines().next().unwrap_or_default()) } else { defects() };
        out.line(bold(format_args!("{name:width$}")) + "  " + dim(format_args!("{origin:8}")) + "  " + about);
    }
    out.json(&all);
}
