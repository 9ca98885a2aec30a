//! Tries a project's commands inside and outside the sandbox, and explains each difference.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use pawl_code::project::{Install, Part};
use pawl_code::runners::Tests;
use pawl_code::{Project, Repo, Start};
use pawl_core::FaultKind;
use pawl_evidence::{Counts, Rev};
use pawl_sandbox::{Backend, Jail};
use serde::Serialize;

use super::clues::Clues;
use super::wording::{some_of, tail};
use super::{Bench, CHECKS, Launch, Ran, baseline, load};
use crate::steps::variables;
use crate::{Error, Host, Io, Setup, Steps};

/// What is known of a project before anything of it is run.
#[derive(Clone, Debug)]
pub struct Inspection {
    pub repo: Repo,
    pub project: Project,
    /// Whether it has its own file.
    pub has_file: bool,
    /// Whether its commands were found by looking at it.
    pub detected: bool,
}

/// How one command fared.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub name: String,
    pub command: String,
    pub inside: Side,
    /// None for a lint or type check that passed inside, which leaves nothing to find.
    pub outside: Option<Side>,
    pub differences: Vec<Difference>,
}

/// How a command fared on one side of the sandbox.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Side {
    pub passed: bool,
    pub counts: Option<Counts>,
    /// The first few tests that failed, and how many more did.
    pub failing: String,
    /// The end of what a failed lint or type check printed.
    pub log: String,
    /// Why there is no result to work from.
    pub fault: Option<String>,
    pub hint: Option<String>,
}

/// Tests, or a whole command, that pass only outside the sandbox, for one reason.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub tests: Vec<String>,
    /// What the first of them said.
    pub message: String,
    pub fix: String,
}

impl Difference {
    /// The first few of its tests, and how many more there are.
    pub fn summary(&self) -> String {
        some_of(&self.tests)
    }
}

impl Inspection {
    /// The project around `cwd`. Commands that its file lacks are detected.
    pub fn of(cwd: &Path, install: Install) -> Result<Self, Error> {
        let repo = Repo::discover(cwd)?;
        Self::completing(load::read(repo.root())?, repo, install)
    }

    /// The same as if it had no file.
    pub fn afresh(cwd: &Path) -> Result<Self, Error> {
        Self::completing(None, Repo::discover(cwd)?, Install::Always)
    }

    /// The programs that its commands start with, and that are nowhere to be found.
    pub fn missing_programs(&self) -> Vec<String> {
        let jail = Jail::new(Backend::Off, self.repo.root(), "");
        // `setup` may be what installs the others.
        let installs = self.project.parts().any(|part| part.commands.get("setup").is_some());
        let mut missing = BTreeSet::new();
        for part in self.project.parts() {
            for (_, command) in part.commands.iter().filter(|(name, _)| !installs || *name == "setup") {
                let path = Launch::new(jail.clone(), part, command).process(&command.run).env.remove("PATH");
                let program = command.run.words().into_iter().next().unwrap_or_default();
                let is_shell = program.contains(['=', '(', '$', '{'])
                    || ["cd", ".", "!", "export", "set", "if", "for", "exec"].contains(&&*program);
                if !is_shell && which::which_in(&program, path, self.repo.root().join(part.root)).is_err() {
                    missing.insert(program);
                }
            }
        }
        missing.into_iter().collect()
    }

    fn completing(declared: Option<Project>, repo: Repo, install: Install) -> Result<Self, Error> {
        let has_file = declared.is_some();
        let (project, detected) = load::complete(&repo, declared.unwrap_or_default(), install)?;
        if load::has_tests(&project) {
            Ok(Self { repo, project, has_file, detected })
        } else {
            Err(load::no_runner())
        }
    }
}

impl Steps {
    /// Runs each check on the working folder's files in the sandbox, and then in that folder as the user would.
    pub fn try_project(
        &self,
        inspection: &Inspection,
        backend: Backend,
        trust: bool,
        host: &dyn Host,
    ) -> Result<Vec<Trial>, Error> {
        let Inspection { repo, project, .. } = inspection;
        self.require_trust(repo.root(), project, &[], trust)?;
        let setup = Setup {
            repository: Some(repo.root().into()),
            project: project.clone(),
            backend: Some(backend),
            ..Setup::default()
        };
        let secrets = self.secrets(&setup);
        let io = Io::new(host, &secrets);
        let bench = Bench::new(self, &setup, &io)?;
        let (scope, _) = bench.workspace.start(Start { base: None, head: None, dirty: true })?;
        let mut trials = Vec::new();
        for part in project.parts() {
            for name in CHECKS.into_iter().filter(|name| part.commands.get(name).is_some()) {
                let mut trial = bench.trial(&scope.base, part, name)?;
                let sides = [&mut trial.inside].into_iter().chain(&mut trial.outside);
                sides
                    .flat_map(|side| side.fault.iter_mut().chain([&mut side.failing, &mut side.log]))
                    .chain(trial.differences.iter_mut().map(|it| &mut it.message))
                    .for_each(|text| secrets.redact_in_place(text));
                trials.push(trial);
            }
        }
        Ok(trials)
    }
}

impl Bench<'_> {
    fn trial(&self, rev: &Rev, part: Part, name: &str) -> Result<Trial, Error> {
        let within = self.run(rev, part, name);
        if let Some(ran) = within.as_ref().ok().filter(|ran| ran.in_setup) {
            // It would fail for every command, and has no counterpart outside.
            baseline::usable(part, name, ran)?;
        }
        let (mut inside, within) = side(part, name, within)?;
        if inside.passed {
            // It is the baseline of a run that starts from these files.
            self.keep(rev, part, name, &within)?;
        }
        let (label, command) =
            (part.label(name), part.commands.get(name).map(ToString::to_string).unwrap_or_default());
        if inside.passed && name != "test" {
            return Ok(Trial { name: label, command, inside, outside: None, differences: Vec::new() });
        }
        if inside.fault.is_some() && self.workspace.project.parts().all(|part| part.setup().is_none()) {
            let advice = "If it lacks packages, add a command that installs them, such as `setup: npm ci` or `setup: uv sync`";
            inside.hint = Some(inside.hint.map_or(advice.into(), |hint| format!("{hint}. {advice}")));
        }
        let (outside, without) = side(part, name, self.run_outside(part, name))?;
        let mut lost = Vec::new();
        if inside.fault.is_some() && outside.fault.is_none()
            || name != "test" && outside.passed && !inside.passed
        {
            lost.push((label.clone(), inside.fault.clone().unwrap_or(within.log)));
        } else {
            let unloaded = within.suite.failing().filter(|case| case.is_whole_file());
            let unloaded = BTreeMap::from_iter(unloaded.map(|case| (&case.file, case)));
            for case in without
                .suite
                .cases()
                .filter(|case| without.suite.passed(&case.name) && !within.suite.passed(&case.name))
            {
                let its_file = unloaded.get(&case.file).copied();
                let said = within.suite.get(&case.name).or(its_file).map(|case| case.message.clone());
                lost.push((case.name.clone(), said.unwrap_or_default()));
            }
        }
        let clues = Clues {
            root: self.workspace.repo.root(),
            files: &self.workspace.mirror.files(rev)?,
            label: &label,
        };
        let (mut differences, mut fixes) = (BTreeMap::new(), BTreeMap::new());
        for (test, message) in lost {
            let fix: &String = fixes.entry(message.clone()).or_insert_with(|| clues.fix(&message));
            let new = || Difference {
                tests: Vec::new(),
                message: tail(&message).trim_start_matches('\n').into(),
                fix: fix.clone(),
            };
            differences.entry(fix.clone()).or_insert_with(new).tests.push(test);
        }
        Ok(Trial {
            name: label,
            command,
            inside,
            outside: Some(outside),
            differences: differences.into_values().collect(),
        })
    }

    fn run_outside(&self, part: Part, name: &str) -> Result<Ran, Error> {
        let command = part.commands.get(name).ok_or_else(|| load::undeclared(name))?;
        self.io.progress(&format!("{command} outside the sandbox"));
        let (repo, reports) = (&self.workspace.repo, pawl_sandbox::Scratch::new().map_err(Error::internal)?);
        let mut jail = Jail { network: true, ..Jail::new(Backend::Off, repo.root(), reports.path()) };
        jail.env.extend(
            variables().filter(|(name, _)| name != "PWD" && !crate::OWN_VARIABLES.contains(&name.as_str())),
        );
        jail.env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        // Or `npx` would download a program that is not installed, and run it unconfined.
        jail.env.insert("npm_config_yes".into(), "false".into());
        let launch = Launch::new(jail, part, command);
        match Tests::of(part).filter(|_| name == "test") {
            Some(tests) => launch.tests(tests, &load::working_folder(repo)?, &[], self.io),
            None => launch.plain(self.io),
        }
    }
}

fn side(part: Part, name: &str, ran: Result<Ran, Error>) -> Result<(Side, Ran), Error> {
    match ran.and_then(|ran| baseline::usable(part, name, &ran).map(|()| ran)) {
        Ok(ran) => {
            let counts = (name == "test").then(|| ran.suite.counts());
            let failing = some_of(&Vec::from_iter(ran.suite.failing().map(|case| case.name.clone())));
            let log = if name == "test" || ran.is_clean() { String::new() } else { tail(&ran.log) };
            Ok((Side { passed: ran.is_clean(), counts, failing, log, ..Side::default() }, ran))
        }
        Err(Error::Fault { kind: FaultKind::Configuration | FaultKind::Timeout, cause, hint }) => {
            let hint = hint.filter(|hint| !hint.contains("pawl init"));
            Ok((Side { fault: Some(cause), hint, ..Side::default() }, Ran::default()))
        }
        Err(error) => Err(error),
    }
}
