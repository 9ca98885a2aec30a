//! `pawl run`

use std::fs::File;
use std::io::{self, Read};
use std::process::Command;

use pawl_engine::{Engine, Request};
use pawl_graph::Budget;
use serde::Deserialize;

use super::Ending;
use crate::cli::follow::{Follow, interrupt};
use crate::cli::live::while_spinning;
use crate::cli::text::{Text, bold, dim};
use crate::cli::{Failure, Out, open, pair, workflow};

/// The most that an input may hold.
const MAX_INPUT: usize = 16 << 20;

/// Start a run of a workflow
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl run fix \"fractional(-1.3) prints two minus signs\"
  pawl run fix --issue 42 --model reviewer=codex --budget usd=2
  pawl run feature --input request=@request.md --detach")]
pub(crate) struct Args {
    /// A name from `pawl workflows`, or a file
    workflow: String,
    /// What you want done: the input `request`
    request: Option<String>,
    /// Any input. `@FILE` reads it from a file, and `@-` from standard input
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = pair)]
    input: Vec<(String, String)>,
    /// Take the request from this GitHub issue, through `gh`
    #[arg(long, value_name = "NUMBER")]
    issue: Option<u64>,
    /// Start from this commit, not from HEAD
    #[arg(long, value_name = "REF", help_heading = "Code")]
    base: Option<String>,
    /// Start with this commit's changes already made, as for a review
    #[arg(long, value_name = "REF", help_heading = "Code")]
    head: Option<String>,
    /// Include uncommitted work
    #[arg(long, help_heading = "Code")]
    dirty: bool,
    #[command(flatten)]
    launch: Launch,
}

/// What every command that starts a run takes.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "The run")]
pub(crate) struct Launch {
    /// The model for every role, or for one: `claude-code`, `reviewer=codex`, `anthropic:MODEL`
    #[arg(long, value_name = "[ROLE=]BINDING")]
    pub model: Vec<String>,
    /// A limit on calls, tokens, usd, time or repeats
    #[arg(long, value_name = "KEY=VALUE")]
    pub budget: Vec<Budget>,
    /// Answer a gate in advance. Such an approval can make a branch, but never change your checkout
    #[arg(long, value_name = "GATE=ANSWER", value_parser = pair)]
    pub answer: Vec<(String, String)>,
    /// Call the models even where the journal has their answer
    #[arg(long)]
    pub fresh: bool,
    /// Agree to what the project asks of the sandbox
    #[arg(long)]
    pub trust: bool,
    /// Run agents and commands unconfined
    #[arg(long)]
    pub no_sandbox: bool,
    /// Any text of your choice: a repeat with the same one starts no second run
    #[arg(long, value_name = "ID")]
    pub operation: Option<String>,
    #[command(flatten)]
    pub follow: Follow,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let engine = open()?;
        let mut request = engine.request(workflow::load(&self.workflow)?);
        let issue = self.issue.map(issue).transpose()?;
        let asked = issue.into_iter().chain(self.request).reduce(|issue, more| format!("{issue}\n\n{more}"));
        if asked.as_ref().is_some_and(|asked| asked.trim().is_empty()) {
            return Err(Failure::usage("the request is empty").hint("Say what you want done, in quotes"));
        }
        let typed = self.input.into_iter().map(|(name, value)| Ok((name, read(value)?)));
        let typed: Vec<_> = typed.collect::<Result<_, Failure>>()?;
        for (name, text) in asked.map(|asked| ("request".into(), asked)).into_iter().chain(typed) {
            let value = request.workflow.workflow.parse_input(&name, &text)?;
            if request.inputs.insert(name.clone(), value).is_some() {
                return Err(Failure::usage(format!("the input `{name}` is given twice")).hint("Give it once"));
            }
        }
        let workflow = &request.workflow.workflow;
        let needs_request = workflow.inputs.get("request").is_some_and(|input| {
            input.default.is_none()
                || input.unless.as_ref().is_some_and(|other| !request.inputs.contains_key(other))
        });
        if needs_request && !request.inputs.contains_key("request") {
            let hint = format!("Say what you want done: pawl run {} \"...\"", self.workflow);
            return Err(Failure::usage(format!("`{}` needs a request", workflow.name)).hint(hint));
        }
        let options = &mut request.options;
        (options.base, options.head, options.dirty) = (self.base, self.head, self.dirty);
        self.launch.run(&engine, request, out)
    }
}

impl Launch {
    /// Starts the run and follows it.
    pub(crate) fn run(self, engine: &Engine, request: Request, out: &Out) -> Ending {
        let follow = self.follow;
        follow.run(engine, &self.start(engine, request, out)?, out)
    }

    /// Starts the run, and gives its id.
    pub(crate) fn start(self, engine: &Engine, mut request: Request, out: &Out) -> Result<String, Failure> {
        let (workflow, options) = (&request.workflow.workflow, &mut request.options);
        let roles = pawl_steps::roles_of(workflow);
        if let Some(role) = pawl_models::Roles::unused(&self.model, &roles) {
            let cause = format!("`--model` names the role `{role}`, which `{}` does not use", workflow.name);
            return Err(
                Failure::usage(cause).hint(pawl_graph::suggest(role, roles.into_iter().chain(["default"])))
            );
        }
        options.roles.apply(&self.model).map_err(|error| Failure::usage(&error).hints(error.hint()))?;
        options.fresh |= self.fresh;
        options.trust |= self.trust;
        options.no_sandbox |= self.no_sandbox;
        if !options.trust {
            let is_projects = pawl_steps::is_projects(&options.cwd, &options.files);
            super::trust::offer(
                engine,
                &options.cwd,
                Some(&*request.workflow.workflow).filter(|_| is_projects).as_slice(),
                out,
            )?;
        }
        request.budget = self.budget.into_iter().fold(Budget::default(), Budget::lowest).or(request.budget);
        request.answers.extend(self.answer);
        request.operation = self.operation;
        let name = request.workflow.workflow.name.clone();
        let start = || {
            while_spinning(out, "preparing", |progress| engine.start(request.clone(), interrupt(), progress))
        };
        let started = loop {
            match start() {
                Ok(started) => break started,
                Err(error) => super::login::offer(engine, error, out)?,
            }
        };
        out.note(bold(format!("{name} {}", started.id)));
        started.notes.iter().for_each(|note| out.note(Text::from("  ") + dim(note.replace('\n', "\n  "))));
        Ok(started.id)
    }
}

/// An input's text: as typed, or from the file that follows `@`.
pub(super) fn read(value: String) -> Result<String, Failure> {
    let Some(path) = value.strip_prefix('@') else { return Ok(value) };
    let source: io::Result<Box<dyn Read>> = if path == "-" {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    let unreadable = |why: String| {
        Failure::usage(format!("cannot read {path}: {why}")).hint("Name a UTF-8 text file of at most 16 MiB")
    };
    let mut bytes = Vec::new();
    let size = source.and_then(|source| source.take(MAX_INPUT as u64 + 1).read_to_end(&mut bytes));
    if size.map_err(|error| unreadable(error.to_string()))? > MAX_INPUT {
        return Err(unreadable("it is too large".into()));
    }
    let text = String::from_utf8(bytes).map_err(|error| unreadable(error.to_string()))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn issue(number: u64) -> Result<String, Failure> {
    #[derive(Deserialize)]
    struct Issue {
        title: String,
        body: String,
    }
    let failed = |why: String| {
        let failure = Failure::usage(format!("`gh` cannot read issue {number}: {}", why.trim()));
        failure.hint("Install the GitHub CLI and run `gh auth login`, or type the request")
    };
    let gh = Command::new("gh").args(["issue", "view", &number.to_string(), "--json", "title,body"]).output();
    let gh = gh.map_err(|error| failed(error.to_string()))?;
    let issue = serde_json::from_slice(&gh.stdout).ok().filter(|_| gh.status.success());
    let Issue { title, body } = issue.ok_or_else(|| failed(String::from_utf8_lossy(&gh.stderr).into()))?;
    Ok(format!("{title}\n\n{}", body.replace("\r\n", "\n")).trim().to_owned())
}
