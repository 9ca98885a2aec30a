//! Steps as core drives them: real git and a real sandbox, with scripted answers and a host in memory.

mod answers;
mod applying;
mod carrying;
mod commands;
mod reviews;
mod writers;

use std::fs;
use std::process::Command;
use std::sync::Arc;

use pawl_core::{Answer, Attempt, Report, Run, Start, Time, Verdict};
use pawl_models::Roles;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Folders, Host, MemoryHost, Options, Setup, Shelf, Steps, spent_memo};

/// Later than any back-off.
const NOW: Time = Time(u64::MAX / 2);

/// A project, and one run in it.
struct Lab {
    _root: TempDir,
    steps: Steps,
    host: MemoryHost,
    setup: Setup,
    run: Run,
    reports: Vec<(String, Report)>,
    clock: u64,
}

impl Lab {
    /// A run of these nodes, of which the first is the start. With no files there is no repository.
    fn new(files: &[(&str, &str)], nodes: &str, script: &str) -> Self {
        let script = pawl_graph::yaml::from_str("script.yaml", script).unwrap();
        Self::with(files, nodes, Options { roles: Roles::scripted(script), ..Options::default() })
    }

    fn with(files: &[(&str, &str)], nodes: &str, options: Options) -> Self {
        let root = TempDir::new().unwrap();
        let project = root.path().join("project");
        fs::create_dir(&project).unwrap();
        for (path, text) in files {
            fs::create_dir_all(project.join(path).parent().unwrap()).unwrap();
            fs::write(project.join(path), text).unwrap();
        }
        for arguments in ["init -q", "add -A", "commit -qm start"].iter().filter(|_| !files.is_empty()) {
            let mut git = Command::new("git");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").args([
                "-c",
                "user.name=dev",
                "-c",
                "user.email=dev@example.com",
            ]);
            assert!(git.args(arguments.split(' ')).current_dir(&project).status().unwrap().success());
        }

        let start = nodes.trim_start().split(':').next().unwrap();
        let text = format!("name: lab\nstart: {start}\nnodes:{nodes}");
        let workflow = pawl_graph::check_str(&text).unwrap_or_else(|defects| panic!("{defects}")).workflow;
        let steps =
            Steps::new(Folders { cache: root.path().join("cache"), state: root.path().join("state") });
        let (host, budget) = (MemoryHost::default(), options.budget);
        let prepared =
            steps.prepare(&workflow, Options { cwd: project, trust: true, ..options }, &host).unwrap();
        let start = Start {
            id: "run".into(),
            inputs: Arc::new(json!({})),
            scope: prepared.scope,
            budget,
            ..Start::default()
        };
        let run = Run::begin(workflow, start, NOW);
        Self { _root: root, steps, host, setup: prepared.setup, run, reports: Vec::new(), clock: NOW.0 }
    }

    fn claim(&mut self) -> Option<Attempt> {
        let (ticket, due) = self.run.queue().next().map(|queued| (queued.ticket, queued.not_before))?;
        self.clock = self.clock.max(due.0);
        let attempt = self.run.claim(ticket, "lab", Time(self.clock))?;
        if attempt.resumes.is_none() {
            self.host.next_attempt();
        }
        Some(attempt)
    }

    /// Carries out attempts until only waits are left, and tells how each ended.
    fn drive(&mut self) -> String {
        let mut story = Vec::new();
        while let Some(attempt) = self.claim() {
            let report = self.steps.perform(&self.setup, &attempt, &self.host);
            story.push(format!("{} {}", attempt.path, tell(&report.verdict)).trim_end().to_owned());
            self.run.report(attempt.id, report.clone(), Time(self.clock)).unwrap();
            self.reports.push((attempt.path.to_string(), report));
        }
        story.join("\n")
    }

    /// Carries out the next attempt, and loses its report as a crash would.
    fn crash(&mut self) -> Report {
        let attempt = self.claim().unwrap();
        let report = self.steps.perform(&self.setup, &attempt, &self.host);
        let spent = self.host.kept(Shelf::Memo, &spent_memo(attempt.id)).unwrap().unwrap();
        self.run.lost(attempt.id, serde_json::from_value(spent).unwrap(), NOW).unwrap();
        report
    }

    fn answer(&mut self, choice: &str, comment: Option<&str>) {
        let wait = self.run.waits().next().unwrap().id;
        let answer =
            Answer { choice: choice.into(), comment: comment.map(String::from), ..Answer::default() };
        self.run.answer(wait, answer, Time(self.clock)).unwrap();
    }

    /// The latest report of a node.
    fn report(&self, node: &str) -> &Report {
        &self.reports.iter().rfind(|(path, _)| path == node).unwrap().1
    }

    fn artifact(&self, node: &str, name: &str) -> String {
        let artifact = self.report(node).artifacts.iter().find(|artifact| artifact.name == name).unwrap();
        String::from_utf8(self.host.blob(&artifact.digest).unwrap().unwrap()).unwrap()
    }

    fn output(&self, node: &str) -> Value {
        Value::clone(&self.run.node(&serde_json::from_value(json!(node)).unwrap()).unwrap().output)
    }

    /// A file in the run's code as it now stands.
    fn file(&self, path: &str) -> Option<String> {
        let mirror = &self.steps.workspace(&self.setup).unwrap().mirror;
        let file = mirror.read(&self.run.scope(None).unwrap().head, path).unwrap();
        file.map(|file| String::from_utf8(file.bytes).unwrap())
    }
}

/// Every role served by this shell script, as a `command` binding.
fn shell(script: &str) -> Options {
    let roles = serde_json::from_value(json!({"default": {"command": ["sh", "-c", script]}})).unwrap();
    Options { roles, ..Options::default() }
}

fn tell(verdict: &Verdict) -> String {
    let first = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    match verdict {
        Verdict::Done(done) => format!("{} {}", done.outcome, done.summary),
        Verdict::Refused(refusal) => format!("refused ({:?}): {}", refusal.cause, first(&refusal.reason)),
        Verdict::Fault(fault) => format!("fault ({}): {}", fault.kind, first(&fault.message)),
        Verdict::Deferred { reason, .. } => format!("deferred: {reason}"),
        Verdict::Stopped => "stopped".into(),
    }
}
