//! Runs a project's checks on trees, for the baseline, the write gate and the actions that measure.
//!
//! Every command gets a clean checkout to itself, so nothing that one leaves can reach the next.

mod baseline;
mod cache;
mod clues;
mod delta;
mod folder;
mod inspect;
mod launch;
mod load;
mod resources;
mod traps;
mod tree;
mod trust;
mod verify;
pub(crate) mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, panic, thread};

use pawl_code::gate::Layout;
use pawl_code::project::{Folder, Part};
use pawl_code::runners::{Runner, Tests, plain};
use pawl_code::suite::{Case, Doubt, Suite};
use pawl_code::{Checkout, Project, Workspace};
use pawl_evidence::{Digest, Purpose, Receipt, Record, Rev};
use serde::{Deserialize, Serialize};

pub(crate) use baseline::{none_passes, unusable};
pub(crate) use delta::Delta;
pub use folder::{Confinement, Ended, WorkingFolder};
pub use inspect::{Difference, Inspection, Side, Trial};
use launch::Launch;
pub(crate) use launch::{declared, started};
pub(crate) use load::project;
pub(crate) use resources::hold_for;
pub(crate) use trust::needs_trust;
pub use trust::{Request, is_projects};

use crate::{Context, Error, Io, Setup, Steps};

/// The commands that make up a check, cheapest first.
pub(crate) const CHECKS: [&str; 3] = ["typecheck", "lint", "test"];

/// One run of one command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ran {
    pub command: String,
    pub exit: Option<i32>,
    pub log: String,
    /// Empty unless it is the `test` command.
    pub suite: Suite,
    pub elapsed: Duration,
    /// `command` is the project's `setup`, which failed, so the one that was asked for never ran.
    pub in_setup: bool,
}

impl Ran {
    pub(crate) fn is_clean(&self) -> bool {
        self.exit == Some(0) && self.suite.is_clean()
    }

    /// A line that says that it failed, and then what it printed.
    fn complaint(&self, label: &str) -> String {
        let label = if self.in_setup { "setup" } else { label };
        format!("{label} failed (`{}`)\n{}", self.command, wording::excerpt(&self.log))
    }
}

/// How a run departs from the whole command on the tree as it is. It is no evidence about that tree.
#[derive(Default)]
pub(crate) struct Scratch<'a> {
    /// A few words for the progress line.
    pub why: &'a str,
    /// New text for files of the tree.
    pub files: BTreeMap<String, String>,
    /// The tests that must run. Empty means all.
    pub only: Vec<&'a Case>,
    pub timeout: Option<Duration>,
}

/// A workspace, and what it takes to run the project's commands in it.
pub(crate) struct Bench<'a> {
    steps: &'a Steps,
    setup: &'a Setup,
    io: &'a Io<'a>,
    /// The attempt whose time limit applies, once a run has begun.
    cx: Option<&'a Context<'a>>,
    workspace: Arc<Workspace>,
    layout: Layout,
    /// Names what is installed on this machine and in the shared folders.
    environment: Digest,
}

impl<'a> Bench<'a> {
    pub(crate) fn new(steps: &'a Steps, setup: &'a Setup, io: &'a Io<'a>) -> Result<Self, Error> {
        let workspace = steps.workspace(setup)?;
        let (layout, environment) = (setup.layout()?, cache::environment(&workspace)?);
        Ok(Self { steps, setup, io, cx: None, workspace, layout, environment })
    }

    pub(crate) fn of(cx: &'a Context<'a>) -> Result<Self, Error> {
        Ok(Self { cx: Some(cx), ..Self::new(cx.steps, cx.setup, &cx.io)? })
    }

    pub(crate) fn project(&self) -> &Project {
        &self.workspace.project
    }

    /// Runs one of a part's commands on a tree.
    pub(crate) fn run(&self, rev: &Rev, part: Part, name: &str) -> Result<Ran, Error> {
        self.run_scratch(rev, part, name, &Scratch::default())
    }

    /// Calls `run` with the name of each check that a part has, and gives the results, cheapest first.
    ///
    /// The tests run beside the others, unless each would have to build the code in a checkout of its own.
    fn each_check<T: Send>(
        part: Part,
        run: impl Fn(&'static str) -> Result<T, Error> + Sync,
    ) -> Result<Vec<(&'static str, T)>, Error> {
        let names = Vec::from_iter(CHECKS.into_iter().filter(|name| part.commands.get(name).is_some()));
        let in_turn = |names: &[&'static str]| -> Result<Vec<_>, Error> {
            names.iter().map(|&name| Ok((name, run(name)?))).collect()
        };
        let builds = part.commands.get("test").and_then(|test| test.runner()).is_some_and(Runner::builds);
        let ([others @ .., "test"], false, 2..) = (&names[..], builds, names.len()) else {
            return in_turn(&names);
        };
        thread::scope(|scope| {
            let beside = scope.spawn(|| in_turn(others));
            let tests = run("test");
            let mut all = beside.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
            all.push(("test", tests?));
            Ok(all)
        })
    }

    pub(crate) fn run_scratch(
        &self,
        rev: &Rev,
        part: Part,
        name: &str,
        scratch: &Scratch,
    ) -> Result<Ran, Error> {
        let label = part.label(name);
        let command = part.commands.get(name).ok_or_else(|| load::undeclared(&label))?;
        let _held = resources::hold(self.steps, &command.resources, self.io)?;
        // Whatever comes of it, the check itself builds what is missing.
        let build = |accepted: &Checkout| {
            if CHECKS.contains(&name) {
                self.io.progress(&format!("{command} to build the code as it was"));
                drop(Launch::new(accepted.jail(), part, command).plain(self.io));
            }
        };
        let checkout = match self.workspace.warm_checkout(rev, &label, build, self.io) {
            Err(pawl_code::Error::Setup { command, log }) => {
                let suite = Suite::doubtful(Doubt::NoReport);
                return Ok(Ran { command, log: plain(&log), suite, in_setup: true, ..Ran::default() });
            }
            checkout => checkout?,
        };
        self.io.progress(format!("{command} {}", scratch.why).trim_end());
        for (file, text) in &scratch.files {
            // It is removed first in case it is a link.
            let path = checkout.path().join(file);
            fs::remove_file(&path).and_then(|()| fs::write(&path, text)).map_err(Error::internal)?;
        }
        let timeout = scratch
            .timeout
            .unwrap_or_else(|| self.cx.map_or(command.timeout(), |cx| cx.timeout(command.timeout())));
        let launch = Launch { timeout, ..Launch::new(checkout.jail(), part, command) };
        let ran = match Tests::of(part).filter(|_| name == "test") {
            Some(tests) => {
                let folder = Folder::new(
                    checkout.path(),
                    launch.jail.cwd(),
                    self.workspace.mirror.files(rev)?.iter().cloned(),
                );
                let mut ran = launch.tests(tests, &folder, &scratch.only, self.io)?;
                if scratch.files.is_empty() {
                    self.watch_for_rewriting(&checkout, &mut ran.suite)?;
                }
                ran
            }
            None => launch.plain(self.io)?,
        };
        self.watch_for_a_full_disk(rev, &ran)?;
        Ok(ran)
    }

    /// Code under test could otherwise weaken a test just before it runs, and put it back afterwards.
    fn watch_for_rewriting(&self, checkout: &Checkout, suite: &mut Suite) -> Result<(), Error> {
        let with_tests = BTreeSet::from_iter(suite.cases().filter_map(|case| case.file.as_deref()));
        let is_of_tests = |file: &str| self.layout.is_test_file(file) || with_tests.contains(file);
        suite.rewritten = checkout.rewritten(is_of_tests)?.into_iter().collect();
        Ok(())
    }

    /// A full disk looks like a failing test, except where the test itself speaks of one.
    fn watch_for_a_full_disk(&self, rev: &Rev, ran: &Ran) -> Result<(), Error> {
        let full = |text: &str| {
            ["No space left on device", "no space left on device", "Disk quota exceeded"]
                .iter()
                .any(|words| text.contains(words))
        };
        let staged = |case: &Case| {
            let text = case.file.as_ref().and_then(|file| self.text(rev, file).ok()).unwrap_or_default();
            full(&text) || text.contains("ENOSPC")
        };
        let mut failing = ran.suite.failing().peekable();
        let is_full = match failing.peek() {
            Some(_) => failing.any(|case| full(&case.message) && !staged(case)),
            None => !ran.is_clean() && full(&ran.log),
        };
        if is_full {
            let error = Error::configuration(format!("the disk filled up while `{}` ran", ran.command));
            return Err(error.with_hint("Free some space, as `pawl gc` does, and try again".to_owned()));
        }
        Ok(())
    }

    /// The text of a file in a tree, or nothing.
    pub(crate) fn text(&self, rev: &Rev, path: &str) -> Result<String, Error> {
        let file = self.workspace.mirror.read(rev, path)?;
        Ok(file.and_then(|file| String::from_utf8(file.bytes).ok()).unwrap_or_default())
    }

    /// The tests among `names` that are this part's.
    fn owned(&self, part: Part, names: &[String]) -> Vec<String> {
        let owner = |name: &&String| {
            let prefixed = self
                .project()
                .parts()
                .filter_map(Tests::of)
                .filter(|tests| name.starts_with(&tests.prefix()));
            prefixed.last().is_some_and(|tests| tests.part.name == part.name)
        };
        names.iter().filter(owner).cloned().collect()
    }

    /// The record of a run, whose log and results become artifacts.
    pub(crate) fn receipt(
        &self,
        rev: &Rev,
        purpose: Purpose,
        label: &str,
        ran: &Ran,
        passed: bool,
    ) -> Result<Record, Error> {
        let has_tests = ran.suite.cases().next().is_some();
        let results = || {
            let cases = serde_json::to_string(&Vec::from_iter(ran.suite.cases())).map_err(Error::internal)?;
            self.io.attach(&format!("{label}.json"), &cases)
        };
        Ok(Record::Receipt(Receipt {
            tree: rev.tree.clone(),
            purpose,
            name: label.into(),
            command: ran.command.clone(),
            exit: ran.exit,
            passed,
            counts: has_tests.then(|| ran.suite.counts()),
            log: self.io.attach(&format!("{label}.log"), &ran.log)?,
            report: has_tests.then(results).transpose()?,
            sandbox: self.workspace.backend.to_string(),
        }))
    }
}
