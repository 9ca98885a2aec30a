//! `pawl workflows`

use pawl_engine::words::brief;
use pawl_engine::{Listed, ListedInput, Workflows};
use pawl_graph::Workflow;
use serde_json::{Map, json};

use super::Ending;
use crate::cli::text::{Text, bad, bold, command, dim};
use crate::cli::{Exit, Out, workflow};

/// List the workflows that you can run, show the inputs of one, or copy a built-in one to change it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl workflows fix\n  pawl workflows --copy task")]
pub(crate) struct Args {
    /// Show this one's inputs
    #[arg(conflicts_with = "copy")]
    workflow: Option<String>,
    /// Copy a built-in workflow and its scenarios into .pawl/workflows, where they take its place
    #[arg(long, value_name = "NAME")]
    copy: Option<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let library = workflow::library()?;
        match (self.copy, self.workflow) {
            (Some(name), _) => {
                let copied = library.copy(&name)?;
                copied.iter().for_each(|file| out.line(format!("Wrote {file}")));
                out.note(Text::from("Edit it, then run ") + command(format_args!("pawl check {name}")));
                out.json(&json!({"copied": copied}));
            }
            (None, Some(name)) => inputs(&library.check(&name)?.workflow, out),
            (None, None) => list(&library, out),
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

fn inputs(workflow: &Workflow, out: &Out) {
    let inputs: Map<_, _> =
        workflow.inputs.iter().map(|(name, input)| (name.clone(), json!(ListedInput::from(input)))).collect();
    out.json(&json!({"name": workflow.name, "description": workflow.description, "inputs": inputs}));
    out.line(bold(&workflow.name) + "  " + workflow.description.trim_end());
    for (name, input) in &workflow.inputs {
        let default = match (&input.unless, &input.default) {
            (Some(other), _) => format!("required without `{other}`"),
            (None, Some(value)) => format!("default {}", brief(&value.to_string(), 60)),
            (None, None) => "required".into(),
        };
        out.line(Text::from("\n  ") + command(name) + dim(format!("  {}; {default}", input.shape)));
        input.description.lines().for_each(|line| out.line(format!("    {line}")));
    }
}
