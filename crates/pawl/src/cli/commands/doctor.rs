//! `pawl doctor`

use std::fmt::Display;

use pawl_code::project::Install;
use pawl_code::{Project, Repo};
use pawl_engine::{Engine, Home};
use pawl_sandbox::Backend;
use pawl_steps::{Inspection, Rule};
use serde::Serialize;
use serde_json::json;

use super::{Ending, trust};
use crate::cli::text::{Text, bad, bold, caution, dim, good};
use crate::cli::{Exit, Out, cwd};

/// Say what is in force on this machine and in this project, and what is missing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl doctor")]
pub(crate) struct Args {}

/// What was found out about one thing that a run needs.
#[derive(Serialize)]
struct Finding {
    name: &'static str,
    state: State,
    summary: String,
    details: Vec<String>,
    hint: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Ok,
    /// Some workflows can run without it.
    Warning,
    Error,
}

impl Finding {
    fn ok(name: &'static str, summary: impl Display, details: Vec<String>) -> Self {
        Self { name, state: State::Ok, summary: summary.to_string(), details, hint: None }
    }

    fn amiss(name: &'static str, state: State, cause: impl Display, hint: Option<String>) -> Self {
        let cause = cause.to_string();
        let mut lines = cause.lines().map(String::from);
        Self { name, state, summary: lines.next().unwrap_or_default(), details: lines.collect(), hint }
    }
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (cwd, backend) = (cwd()?, Backend::detect());
        let mut findings = vec![match Repo::git_version(&cwd) {
            Ok(version) => Finding::ok("git", version.trim_start_matches("git version "), Vec::new()),
            Err(error) => Finding::amiss("git", State::Error, &error, error.hint()),
        }];
        findings.push(match &backend {
            Ok(backend) => {
                Finding::ok("sandbox", backend, backend.limits().into_iter().map(String::from).collect())
            }
            Err(error) => Finding::amiss("sandbox", State::Error, error, error.hint()),
        });
        match Home::locate().and_then(Engine::open) {
            Ok(engine) => {
                findings.push(Finding::ok("store", engine.home().data().display(), Vec::new()));
                findings.push(match engine.steps().bindings(&engine.config().models) {
                    Ok(roles) => Finding::ok("models", roles.join(", "), Vec::new()),
                    Err(error) => Finding::amiss("models", State::Warning, &error, error.hint()),
                });
                findings.extend(untrusted(&engine));
            }
            Err(error) => findings.push(Finding::amiss("store", State::Error, &error, error.hint())),
        }
        findings.push(project(&cwd));
        findings.iter().for_each(|finding| show(finding, out));
        let ok = findings.iter().all(|finding| finding.state != State::Error);
        out.json(&json!({"ok": ok, "sandbox": backend.ok(), "findings": findings}));
        Ok(if ok { Exit::Done } else { Exit::No })
    }
}

fn project(cwd: &std::path::Path) -> Finding {
    if let Err(error) = Rule::of(cwd) {
        return Finding::amiss("project", State::Error, &error, error.hint());
    }
    let inspection = match Inspection::of(cwd, Install::IfMissing) {
        Ok(inspection) => inspection,
        Err(error) => {
            let has_file = cwd.ancestors().any(|folder| folder.join(Project::FILE).exists());
            let state = if has_file { State::Error } else { State::Warning };
            return Finding::amiss("project", state, &error, error.hint());
        }
    };
    let commands = inspection.project.parts().flat_map(|part| {
        part.commands.iter().map(move |(name, command)| format!("{}: {command}", part.label(name)))
    });
    let source = if inspection.detected { "as found; `pawl init` writes that down" } else { Project::FILE };
    let finding = Finding::ok("project", source, commands.collect());
    match inspection.missing_programs().as_slice() {
        [] => finding,
        missing => Finding {
            state: State::Error,
            summary: format!("not installed: {}", missing.join(", ")),
            hint: Some("Install it, in the project's environment or on PATH".into()),
            ..finding
        },
    }
}

fn untrusted(engine: &Engine) -> Option<Finding> {
    let open = trust::requests(engine, &[]).ok()?.into_iter().filter(|request| !request.trusted);
    let details = Vec::from_iter(open.map(|request| request.words));
    let hint = Some("Agree with `pawl trust`".into());
    (!details.is_empty())
        .then(|| Finding { details, ..Finding::amiss("trust", State::Warning, "the project asks to:", hint) })
}

fn show(finding: &Finding, out: &Out) {
    let state = match finding.state {
        State::Ok => good("ok     "),
        State::Warning => caution("warning"),
        State::Error => bad("error  "),
    };
    out.line(bold(format!("{:9}", finding.name)) + state + "  " + &finding.summary);
    let margin = " ".repeat(18);
    finding.details.iter().for_each(|detail| out.line(Text::from(&margin) + dim(detail)));
    finding.hint.iter().for_each(|hint| out.line(Text::from(&margin) + bold("hint") + ": " + hint));
}
