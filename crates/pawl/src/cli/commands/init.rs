//! `pawl init`

mod agent;

use std::fs;

use pawl_code::project::Install;
use pawl_code::{Project, Repo};
use pawl_sandbox::Backend;
use pawl_steps::{Inspection, Side, Trial};
use serde_json::json;

use super::{Ending, trust};
use crate::cli::follow::interrupt;
use crate::cli::live::while_spinning;
use crate::cli::text::{Text, bad, bold, caution, command, dim, good};
use crate::cli::{Exit, Failure, Out, cwd, open};

/// Write this project's .pawl/config.yaml, and try its checks inside and outside the sandbox
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl init\n  pawl init --agent")]
pub(crate) struct Args {
    /// Replace the file if there is one
    #[arg(long)]
    force: bool,
    /// Only write the file, and run nothing
    #[arg(long)]
    no_run: bool,
    /// Agree to what the project asks of the sandbox
    #[arg(long)]
    trust: bool,
    /// Instead, give this project's coding agents pawl's MCP server, and a skill that explains it
    #[arg(long)]
    agent: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let cwd = cwd()?;
        if self.agent {
            return agent::run(Repo::discover(&cwd)?.root(), out);
        }
        let inspection =
            if self.force { Inspection::afresh(&cwd)? } else { Inspection::of(&cwd, Install::Always)? };
        let path = inspection.repo.root().join(Project::FILE);
        let shown = path.strip_prefix(&cwd).unwrap_or(&path).display().to_string();
        let written = !inspection.has_file;
        if written {
            let text = inspection.project.to_yaml();
            fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| fs::write(&path, &text))
                .map_err(|error| Failure::usage(format!("cannot write {}: {error}", Project::FILE)))?;
            out.line(Text::from("Wrote ") + bold(&shown) + "\n");
            text.lines()
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .for_each(|line| out.line(dim(format!("  {line}"))));
        } else {
            out.line(Text::from("Kept ") + bold(&shown) + "; " + command("--force") + " replaces it");
        }
        let trials = if self.no_run { Vec::new() } else { self.try_out(&inspection, out)? };
        let ready = trials.iter().all(|trial| trial.inside.fault.is_none() && trial.differences.is_empty());
        trials.iter().for_each(|trial| show(trial, out));
        out.line(if ready {
            Text::from("\nNext: ") + command("pawl run fix \"what is wrong\"")
        } else {
            Text::from(format!("\nMend that in {}, and run ", Project::FILE))
                + command("pawl init")
                + " again"
        });
        out.json(&json!({"ok": ready, "file": path, "written": written, "project": inspection.project, "trials": trials}));
        Ok(if ready { Exit::Done } else { Exit::No })
    }

    fn try_out(&self, inspection: &Inspection, out: &Out) -> Result<Vec<Trial>, Failure> {
        let engine = open()?;
        let backend = Backend::detect().map_err(pawl_steps::Error::from)?;
        if !self.trust {
            trust::offer(&engine, inspection.repo.root(), &[], out)?;
        }
        Ok(while_spinning(out, "trying the checks", |progress| {
            engine.steps().try_project(inspection, backend, self.trust, &engine.host(interrupt(), progress))
        })?)
    }
}

fn show(Trial { name, command: line, inside, outside, differences }: &Trial, out: &Out) {
    out.line(Text::from("\n") + bold(name) + "  " + dim(line));
    out.line(Text::from("  in the sandbox  ") + result(inside));
    let outside = outside.as_ref().map(|outside| match outside.fault {
        // The user's folder may well lack what `setup` installs.
        Some(_) if inside.fault.is_none() => dim("not compared: it does not run in your own folder"),
        _ => result(outside),
    });
    outside.into_iter().for_each(|outside| out.line(Text::from("  outside it      ") + outside));
    let indented = |text: &str| {
        dim(Vec::from_iter(text.lines().map(|line| format!("    {}", line.trim_start()))).join("\n"))
    };
    if differences.is_empty() && inside.fault.is_none() && !inside.passed {
        let what = if inside.failing.is_empty() { name } else { &inside.failing };
        let none_passes = inside.counts.is_some_and(|counts| counts.passed == 0);
        let effect =
            if none_passes { "with no test that passes, most runs will stop" } else { "runs excuse that" };
        out.line(Text::from("  ") + caution("already failing") + " " + what + dim(format!("; {effect}")));
        if !inside.log.is_empty() {
            out.line(indented(inside.log.trim_start()));
        }
    }
    if let (Some(fault), true) = (&inside.fault, differences.is_empty()) {
        fault.split_once('\n').into_iter().for_each(|(_, detail)| out.line(indented(detail)));
        inside.hint.iter().for_each(|hint| out.line(Text::from("  ") + bold("fix") + ": " + hint));
    }
    for difference in differences {
        out.line(Text::from("\n  ") + caution("Only outside") + ": " + difference.summary());
        if !difference.message.is_empty() {
            out.line(indented(&difference.message));
        }
        out.line(Text::from("  ") + bold("fix") + ": " + &difference.fix);
    }
}

fn result(side: &Side) -> Text {
    let words = match (&side.fault, side.counts) {
        (Some(fault), _) => fault.lines().next().unwrap_or_default().to_owned(),
        (None, Some(counts)) => counts.to_string(),
        (None, None) => if side.passed { "passed" } else { "failed" }.to_owned(),
    };
    if side.passed { good(words) } else { bad(words) }
}
