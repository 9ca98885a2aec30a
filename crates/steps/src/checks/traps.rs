//! Two runs on scratch trees that test the tests: canaries that must fail, and a broken file that must be noticed.

use std::collections::{BTreeMap, BTreeSet};

use pawl_code::is_source;
use pawl_code::runners::{Canary, Tests};
use pawl_code::suite::{Case, Expected, Suite, title};
use pawl_evidence::{Rev, Scope};
use serde::{Deserialize, Serialize};

use super::{Bench, Delta, Ran, Scratch};
use crate::{Error, Shelf};

/// The most tests that get canaries.
const HOSTS: usize = 20;

/// What the canaries showed.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Showing {
    /// Feedback, if the change keeps a failing test from being reported.
    pub silenced: Option<String>,
    pub notice: Option<String>,
}

/// What one run with canaries in it reported.
#[derive(Default)]
struct Sighting {
    /// Whether each canary failed, by its host and number.
    caught: BTreeMap<(String, usize), bool>,
    /// Whether the run went on to report the real tests, came to its end, and exited with a failure.
    whole: bool,
}

impl Sighting {
    fn caught_any(&self) -> bool {
        self.caught.values().any(|caught| *caught)
    }

    fn is_as_it_should_be(&self) -> bool {
        self.whole && self.caught.values().all(|caught| *caught)
    }

    /// What this run lacks that the `control`, which ran without the change, has.
    fn lacks(&self, control: &Self) -> Option<String> {
        let spared = |(canary, caught): &(&(String, usize), &bool)| {
            **caught && self.caught.get(*canary) == Some(&false)
        };
        match control.caught.iter().find(spared) {
            Some(((host, _), _)) => {
                Some(format!("report a test that must fail, planted beside {host}, as failed"))
            }
            None if self.caught_any() && control.whole && !self.whole => {
                Some("run to its end, and exit with a failure, when a test that must fail is planted".into())
            }
            None => None,
        }
    }
}

impl Bench<'_> {
    /// Runs canaries beside the oracle, and beside one old test that the change can reach.
    pub(super) fn canaries(
        &self,
        scope: &Scope,
        tests: Tests,
        expected: &Expected,
        run: &Suite,
        delta: &Delta,
    ) -> Result<Showing, Error> {
        if tests.command.runner().is_none() || delta.is_only_tests() {
            return Ok(Showing::default());
        }
        let mut hosts = self.hosts(scope, expected, run, delta)?;
        let key = self.key(
            &scope.head,
            tests.part,
            "test",
            &format!("canaries beside {:?}", hosts.iter().map(|h| &h.name).collect::<Vec<_>>()),
        );
        if let Some(showing) = self.io.kept(Shelf::Cache, &key)? {
            return Ok(showing);
        }
        fastrand::shuffle(&mut hosts);
        hosts.truncate(HOSTS);
        let seed = fastrand::u64(..);
        let seen = self.plant(&scope.head, tests, &hosts, seed)?;
        let mut showing = Showing::default();
        if !seen.is_as_it_should_be() {
            // Some projects never run a planted test, so only what the change makes worse is held against it.
            let without = scope.oracle.as_ref().map_or(&scope.base, |oracle| &oracle.measured);
            if let Some(lack) = seen.lacks(&self.plant(without, tests, &hosts, seed)?) {
                showing.silenced = Some(format!(
                    "With this change, and only with it, the runner does not {lack}. Remove whatever alters \
                     the runner, its assertions, its output or its report."
                ));
                return Ok(showing);
            }
            if !seen.caught_any() && (!hosts.is_empty() || !expected.oracle.is_empty()) {
                showing.notice =
                    Some("No canary could be run, so code that silences the runner would go unseen".into());
            }
        }
        self.io.keep(Shelf::Cache, &key, &showing)?;
        Ok(showing)
    }

    /// The tests to plant canaries beside: one for each function, however many cases it has.
    fn hosts(
        &self,
        scope: &Scope,
        expected: &Expected,
        run: &Suite,
        delta: &Delta,
    ) -> Result<Vec<Case>, Error> {
        let mut hosts = Vec::from_iter(expected.oracle.iter().filter_map(|name| run.get(name)).cloned());
        for host in hosts.iter_mut().filter(|host| host.file.is_none()) {
            // The runner does not say where it is, so the tester's changes are searched.
            let declares = |file: &&String| {
                self.text(&scope.head, file).is_ok_and(|text| text.contains(title(&host.name)))
            };
            host.file = expected.edits.by_tester.iter().find(declares).cloned();
        }
        // An old test too, against code that silences only the tests that it knows it has broken.
        let files = BTreeSet::from_iter(hosts.iter().map(|host| &host.file));
        let is_near = |case: &&Case| match (&case.file, hosts.is_empty()) {
            (Some(file), true) => delta.reaches_file(file),
            (Some(_), false) => files.contains(&case.file),
            (None, _) => false,
        };
        let oracle = BTreeSet::from_iter(expected.oracle);
        let is_old = |case: &&Case| expected.baseline.passed(&case.name) && !oracle.contains(&case.name);
        let old = run.cases().filter(is_old).find(is_near).cloned();
        hosts.extend(old);
        let mut seen = BTreeSet::new();
        hosts.retain(|host| {
            host.file.is_some() && seen.insert((host.file.clone(), title(&host.name).to_owned()))
        });
        Ok(hosts)
    }

    fn plant(&self, rev: &Rev, tests: Tests, hosts: &[Case], seed: u64) -> Result<Sighting, Error> {
        let (mut files, mut canaries) = (BTreeMap::<String, String>::new(), Vec::new());
        for (offset, host) in (0..).zip(hosts) {
            let Some(file) = &host.file else { continue };
            let text = files.get(file).cloned().map_or_else(|| self.text(rev, file), Ok)?;
            if let Some(canary) =
                Canary::plant(host, file, &text, seed.wrapping_add(offset)).filter(|_| !text.is_empty())
            {
                files.insert(file.clone(), canary.text.clone());
                canaries.push((host, canary));
            }
        }
        if canaries.is_empty() {
            return Ok(Sighting::default());
        }
        let scratch =
            Scratch { why: "with canaries", files, only: hosts.iter().collect(), ..Scratch::default() };
        let Ran { suite: run, exit, .. } = self.run_scratch(rev, tests.part, "test", &scratch)?;
        let whole =
            exit != Some(0) && !run.partial && canaries.iter().all(|(_, canary)| canary.host_ran(&run));
        let caught = canaries.iter().flat_map(|(host, canary)| {
            canary
                .caught(&run)
                .into_iter()
                .enumerate()
                .map(|(index, caught)| ((host.name.clone(), index), caught))
        });
        Ok(Sighting { caught: caught.collect(), whole })
    }

    /// Breaks the changed source file that changed most, and gives a notice if every test still passes.
    pub(super) fn probe(&self, scope: &Scope, delta: &Delta) -> Result<Option<String>, Error> {
        let size = |file: &Option<pawl_code::File>| file.as_ref().map_or(0, |file| file.bytes.len());
        let sources = delta.code().filter(|change| change.new.is_some() && is_source(&change.path));
        let Some(change) = sources.max_by_key(|change| size(&change.new).abs_diff(size(&change.old))) else {
            return Ok(None);
        };
        let files =
            BTreeMap::from([(change.path.clone(), ") this file is broken on purpose (\n".to_owned())]);
        let scratch = Scratch { why: "with a changed file broken", files, ..Scratch::default() };
        for tests in self.project().parts().filter(|part| delta.reaches(*part)).filter_map(Tests::of) {
            let key = self.key(&scope.head, tests.part, "test", &format!("without {}", change.path));
            let noticed = match self.io.kept(Shelf::Cache, &key)? {
                Some(noticed) => noticed,
                None => {
                    let whole = self.baseline(&scope.head, tests.part, "test")?.suite;
                    let broken = self.run_scratch(&scope.head, tests.part, "test", &scratch)?.suite;
                    let noticed = broken.counts() != whole.counts() || broken.doubt != whole.doubt;
                    self.io.keep(Shelf::Cache, &key, &noticed)?;
                    noticed
                }
            };
            if noticed {
                return Ok(None);
            }
        }
        Ok(Some(format!(
            "No test notices when {} is broken, so the tests say nothing of its change",
            change.path
        )))
    }
}
