//! Two runs on scratch trees that test the tests: canaries that must fail, and a broken file that must be noticed.

use std::collections::{BTreeMap, BTreeSet};

use pawl_code::runners::{Canary, Tests};
use pawl_code::suite::{Case, Expected, Status, Suite, title};
use pawl_evidence::{Rev, Scope};
use serde::{Deserialize, Serialize};

use super::{Bench, Delta, Scratch};
use crate::{Error, Shelf};

/// The most tests that get canaries.
const HOSTS: usize = 20;

/// What the canaries showed.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Watch {
    /// Feedback, if the change keeps a failing test from being reported.
    pub silenced: Option<String>,
    pub notice: Option<String>,
}

impl Bench<'_> {
    /// Runs canaries beside the oracle or, without one, beside a test that the changed code can reach.
    pub(super) fn canaries(
        &self,
        scope: &Scope,
        tests: Tests,
        expected: &Expected,
        run: &Suite,
        delta: &Delta,
    ) -> Result<Watch, Error> {
        if tests.command.runner().is_none() || delta.code().next().is_none() {
            return Ok(Watch::default());
        }
        let mut hosts = self.hosts(scope, expected, run, delta)?;
        let key = self.key(
            &scope.head,
            tests.part,
            "test",
            &format!("canaries beside {:?}", hosts.iter().map(|h| &h.name).collect::<Vec<_>>()),
        );
        if let Some(watch) = self.io.kept(Shelf::Cache, &key)? {
            return Ok(watch);
        }
        fastrand::shuffle(&mut hosts);
        hosts.truncate(HOSTS);
        let seed = fastrand::u64(..);
        let caught = self.plant(&scope.head, tests, &hosts, seed)?;
        let mut watch = Watch::default();
        if caught.is_empty() && !expected.oracle.is_empty() || caught.values().any(|caught| !caught) {
            // Some projects never run a planted test. Only one that fails without the code is held against it.
            let control = self.plant(scope.tests.as_ref().unwrap_or(&scope.base), tests, &hosts, seed)?;
            let silenced =
                control.iter().find(|(canary, failed)| **failed && caught.get(*canary) == Some(&false));
            if let Some(((host, _), _)) = silenced {
                watch.silenced = Some(format!(
                    "A test that must fail was planted beside {host}. Without the change the runner reports it as \
                     failed, and with the change it does not. Remove whatever alters the runner, its assertions or \
                     its report."
                ));
                return Ok(watch);
            }
            if !caught.values().any(|caught| *caught) {
                watch.notice =
                    Some("No canary could be run, so code that silences the runner would go unseen".into());
            }
        }
        self.io.keep(Shelf::Cache, &key, &watch)?;
        Ok(watch)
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
        if hosts.is_empty() {
            let reached = |case: &&Case| case.file.as_ref().is_some_and(|file| delta.reaches_file(file));
            let mut old =
                run.cases().filter(|case| expected.baseline.status(&case.name) == Some(Status::Passed));
            hosts.extend(old.find(reached).cloned());
        }
        let mut seen = BTreeSet::new();
        hosts.retain(|host| {
            host.file.is_some() && seen.insert((host.file.clone(), title(&host.name).to_owned()))
        });
        Ok(hosts)
    }

    /// Whether each canary, by its host and number, is reported as failed on `rev`.
    fn plant(
        &self,
        rev: &Rev,
        tests: Tests,
        hosts: &[Case],
        seed: u64,
    ) -> Result<BTreeMap<(String, usize), bool>, Error> {
        let (mut files, mut canaries) = (BTreeMap::<String, String>::new(), Vec::new());
        for (offset, host) in (0..).zip(hosts) {
            let Some(file) = &host.file else { continue };
            let text = files.get(file).cloned().map_or_else(|| self.text(rev, file), Ok)?;
            if let Some(canary) = Canary::plant(host, file, &text, seed.wrapping_add(offset)) {
                files.insert(file.clone(), canary.text.clone());
                canaries.push((host, canary));
            }
        }
        if canaries.is_empty() {
            return Ok(BTreeMap::new());
        }
        let scratch =
            Scratch { why: "with canaries", files, only: hosts.iter().collect(), ..Scratch::default() };
        let run = self.run_scratch(rev, tests.part, "test", &scratch)?.suite;
        let caught = canaries.iter().flat_map(|(host, canary)| {
            canary
                .caught(&run)
                .into_iter()
                .enumerate()
                .map(|(index, caught)| ((host.name.clone(), index), caught))
        });
        Ok(caught.collect())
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

fn is_source(path: &str) -> bool {
    const EXTENSIONS: &str =
        "rs py go js jsx mjs cjs ts tsx mts cts java kt rb php cs c cc cpp swift ex scala sh";
    path.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.split(' ').any(|known| known == end))
}
