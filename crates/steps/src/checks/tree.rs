//! The check of a tree: every part that the change can reach, held to the baseline and the oracle.

use std::collections::BTreeMap;

use pawl_code::project::Part;
use pawl_code::runners::Tests;
use pawl_code::suite::{Edits, Expected, Findings, Suite};
use pawl_core::Done;
use pawl_evidence::{Counts, Purpose, Record, Rev, Scope};
use serde_json::json;

use super::baseline::{blemishes, none_passes, unusable};
use super::wording::{capped, excerpt, failures, some_of};
use super::{Bench, Delta, Ran, Scratch};
use crate::Error;
use crate::change::credentials;
use crate::text::counted;

/// What the parts have shown so far.
#[derive(Default)]
struct Tally {
    counts: Counts,
    findings: Findings,
    /// The commands other than tests that passed.
    clean: Vec<String>,
    /// Each thing that failed: a few words for a person, and the detail for an agent.
    problems: Vec<(String, String)>,
    evidence: Vec<Record>,
    notices: Vec<String>,
}

impl Bench<'_> {
    /// Checks `scope.head` against `scope.base`. The outcome is `passed` or `failed`.
    pub(crate) fn check(&self, scope: &Scope) -> Result<Done, Error> {
        let delta = self.delta(&scope.base, &scope.head)?;
        let edits = self.edits(scope, &delta)?;
        let oracle = Vec::from_iter(scope.oracle.iter().flat_map(|oracle| oracle.tests.iter().cloned()));
        let locked = scope.oracle.as_ref().is_some_and(|oracle| oracle.locked);
        let mut delivered = Vec::from_iter(scope.landed.iter().flat_map(|item| item.tests.iter().cloned()));
        // The writer said so too, but a loop may have reset it since, and a person's edits pass no writer.
        let mut tally = Tally { notices: credentials(delta.changes()).collect(), ..Tally::default() };
        if !self.setup.uncommitted.is_empty() {
            let (all, named) = (&self.setup.uncommitted, capped(&self.setup.uncommitted).join(", "));
            let files = counted(all.len(), "uncommitted file");
            tally
                .notices
                .push(format!("The change is delivered with {files} that its diff leaves out: {named}"));
        }
        // A later measurement of the same test has the last word.
        let latest = BTreeMap::from_iter(scope.measured_tests());
        let void =
            Vec::from_iter(latest.iter().filter(|(_, counts)| !**counts).map(|(test, _)| (*test).to_owned()));
        if !void.is_empty() {
            tally.notices.push(format!(
                "Tests changed after these were seen to fail, so that no longer counts: {}",
                some_of(&void)
            ));
        }
        let oracle = if locked {
            oracle
        } else {
            delivered.extend(oracle);
            Vec::new()
        };
        let mut parts = Vec::from_iter(self.project().parts());
        if parts.len() > 1 {
            // A part without tests is let off only if another's have passed, so it goes last.
            let is_untested = |part: &Part| matches!(self.kept(&scope.base, *part, "test"), Ok(Some(ran)) if ran.suite.is_empty());
            parts.sort_by_cached_key(is_untested);
        }
        for part in parts {
            let (oracle, delivered) = (self.owned(part, &oracle), self.owned(part, &delivered));
            if !delta.reaches(part) && oracle.is_empty() {
                continue;
            }
            let (oracle, delivered, edits) = (&oracle, &delivered, &edits);
            let baseline = Tests::of(part).map(|_| self.baseline(&scope.base, part, "test")).transpose()?;
            let baseline = baseline.unwrap_or_default();
            let measured = self.measured(scope, part)?;
            let expected =
                Expected { baseline: &baseline.suite, measured: measured.as_ref(), oracle, delivered, edits };
            let mut runs = Self::each_check(part, |name| match name {
                "test" => self.run_tests_unless_passed(&scope.head, part, &expected),
                _ => self.run_unless_passed(&scope.head, part, name),
            })?;
            let tested = runs.pop_if(|(name, _)| *name == "test");
            for (name, ran) in runs {
                self.check_command(scope, part, name, &ran, &mut tally)?;
            }
            let Some((tests, (_, ran))) = Tests::of(part).zip(tested) else { continue };
            tally.notices.extend(blemishes(&part.label("test"), &baseline));
            let run = self.check_tests(scope, tests, ran, &expected, &delta, &mut tally)?;
            if oracle.is_empty() && none_passes(&baseline.suite) && none_passes(&run) {
                return Err(unusable(&baseline, "no test passes"));
            }
        }
        if tally.problems.is_empty()
            && oracle.is_empty()
            && scope.landed.iter().all(|item| item.tests.is_empty())
        {
            tally.notices.extend(self.probe(scope, &delta)?);
        }
        Ok(tally.done())
    }

    /// The run of the tester's tree, where there is one that showed anything.
    fn measured(&self, scope: &Scope, part: Part) -> Result<Option<Suite>, Error> {
        let (Some(rev), Some(_)) = (&scope.tests, Tests::of(part)) else { return Ok(None) };
        let ran = match self.kept(rev, part, "test")? {
            Some(kept) => kept,
            None if !self.delta(&scope.base, rev)?.reaches(part) => return Ok(None),
            None => self
                .run(rev, part, "test")
                .and_then(|ran| self.keep(rev, part, "test", &ran).map(|()| ran))?,
        };
        let mut suite = ran.suite;
        // A file that did not load there says nothing of the tests in it.
        suite.partial |= suite.doubt.is_some() || suite.failing().any(|case| case.is_whole_file());
        Ok(Some(suite))
    }

    fn edits(&self, scope: &Scope, delta: &Delta) -> Result<Edits, Error> {
        let code = delta.code().map(|change| (change.path.clone(), change.new.is_some())).collect();
        Ok(match &scope.tests {
            None => Edits { by_tester: Default::default(), since: delta.tests(), code },
            Some(tests) => Edits {
                by_tester: self.delta(&scope.base, tests)?.tests(),
                since: self.delta(tests, &scope.head)?.tests(),
                code,
            },
        })
    }

    fn check_command(
        &self,
        scope: &Scope,
        part: Part,
        name: &str,
        ran: &Ran,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let label = part.label(name);
        let mut passed = ran.is_clean();
        if passed {
            tally.clean.push(label);
        } else if self.baseline(&scope.base, part, name)?.is_clean() {
            tally.problems.push((format!("{label} failed"), ran.complaint(&label)));
        } else {
            passed = true;
            tally.notices.push(format!("`{label}` fails, as it did before any change"));
            tally.findings.excused.push(label);
        }
        tally.evidence.push(self.receipt(&scope.head, Purpose::Check, &part.label(name), ran, passed)?);
        Ok(())
    }

    fn run_tests_unless_passed(&self, head: &Rev, part: Part, expected: &Expected) -> Result<Ran, Error> {
        let passes = |ran: &Ran| expected.judge(&ran.suite).passed();
        if let Some(kept) = self.kept(head, part, "test")?.filter(passes) {
            return Ok(kept);
        }
        let ran = self.run(head, part, "test")?;
        if passes(&ran) {
            self.keep(head, part, "test", &ran)?;
        }
        Ok(ran)
    }

    /// Forgives the tests that broke in `first` by chance.
    ///
    /// A few tests that fail again settle it quickly. That they pass is believed only of the whole suite, since
    /// it may be another test that breaks them.
    fn second_chance(
        &self,
        head: &Rev,
        tests: Tests,
        first: &Suite,
        expected: &Expected,
        findings: &mut Findings,
    ) -> Result<(), Error> {
        let only = findings.broke.iter().filter_map(|name| first.get(name)).collect();
        let again = Scratch { why: "again", only, ..Scratch::default() };
        let mut again = self.run_scratch(head, tests.part, "test", &again)?;
        if again.suite.size() < first.size() {
            if findings.broke.iter().any(|name| again.suite.failed(name)) {
                return Ok(());
            }
            again = self.run(head, tests.part, "test")?;
        }
        findings.forgive(&again.suite, &expected.judge(&again.suite));
        Ok(())
    }

    fn check_tests(
        &self,
        scope: &Scope,
        tests: Tests,
        ran: Ran,
        expected: &Expected,
        delta: &Delta,
        tally: &mut Tally,
    ) -> Result<Suite, Error> {
        let (head, part) = (&scope.head, tests.part);
        if expected.baseline.is_empty()
            && expected.oracle.is_empty()
            && ran.suite.is_empty()
            && tally.counts.passed > 0
        {
            tally.notices.push(format!("`{}` ran no test, as before any change", part.label("test")));
            return Ok(ran.suite);
        }
        let mut findings = expected.judge(&ran.suite);
        let only = expected.stand_ins(&findings, &ran.suite);
        if !only.is_empty() {
            let again = Scratch { why: "again", only, ..Scratch::default() };
            let again = self.run_scratch(head, part, "test", &again)?.suite;
            expected.forgive_renaming(&mut findings, &ran.suite, &again);
        }
        if findings.may_be_flaky() {
            self.second_chance(head, tests, &ran.suite, expected, &mut findings)?;
        }
        let before = tally.problems.len();
        tally.problems.extend(problems(&findings, &ran));
        if findings.passed() {
            let showing = self.canaries(scope, tests, expected, &ran.suite, delta)?;
            tally
                .problems
                .extend(showing.silenced.map(|detail| ("the code silences failing tests".into(), detail)));
            tally.notices.extend(showing.notice);
        }
        let passed = tally.problems.len() == before;
        tally.evidence.push(self.receipt(head, Purpose::Check, &part.label("test"), &ran, passed)?);
        tally.add(ran.suite.counts(), findings);
        Ok(ran.suite)
    }
}

fn problems(findings: &Findings, ran: &Ran) -> Vec<(String, String)> {
    let lists = [
        (&findings.still_red, "still red", "These locked tests still fail"),
        (&findings.broke, "newly failing", "These tests fail, and did not before the change"),
        (&findings.missing, "missing", "These tests must run and pass, but were skipped or did not run"),
    ];
    let lists = lists.into_iter().filter(|(tests, ..)| !tests.is_empty()).map(|(tests, state, heading)| {
        (format!("{} {state}", counted(tests.len(), "test")), failures(heading, tests, &ran.suite))
    });
    let doubt = findings
        .doubt
        .iter()
        .map(|doubt| (doubt.clone(), format!("`{}`: {doubt}.\n{}", ran.command, excerpt(&ran.log))));
    doubt.chain(lists).collect()
}

impl Tally {
    fn add(&mut self, counts: Counts, mut findings: Findings) {
        self.counts.passed += counts.passed;
        self.counts.failed += counts.failed;
        self.counts.errored += counts.errored;
        self.counts.skipped += counts.skipped;
        let all = &mut self.findings;
        all.still_red.append(&mut findings.still_red);
        all.broke.append(&mut findings.broke);
        all.missing.append(&mut findings.missing);
        all.excused.append(&mut findings.excused);
        all.removed.append(&mut findings.removed);
        all.flaky.append(&mut findings.flaky);
        all.renamed.append(&mut findings.renamed);
    }

    fn done(mut self) -> Done {
        let Findings { still_red, broke, missing, excused, removed, flaky, renamed, .. } = &self.findings;
        if !removed.is_empty() {
            // Every name: this is how a weakened suite comes to light.
            self.notices.push(format!(
                "Removed {} that passed before: {}",
                counted(removed.len(), "test"),
                removed.join(", ")
            ));
        }
        if !flaky.is_empty() {
            self.notices.push(format!("Flaky, failing once and then passing: {}", some_of(flaky)));
        }
        if !renamed.is_empty() {
            self.notices.push(format!("Named anew in every run, and so only counted: {}", some_of(renamed)));
        }
        let (briefs, details): (Vec<_>, Vec<_>) = self.problems.into_iter().unzip();
        let (outcome, summary) = if briefs.is_empty() {
            let others = [(excused, "excused"), (removed, "removed"), (flaky, "flaky")];
            let others = others.iter().filter(|(tests, _)| !tests.is_empty());
            let mut summary = format!("{}, none missing", counted(self.counts.passed, "test"));
            summary.extend(others.map(|(tests, state)| format!(", {} {state}", tests.len())));
            if !self.clean.is_empty() {
                summary += &format!("; {}", self.clean.join(", "));
            }
            ("passed", summary)
        } else {
            ("failed", briefs.join("; "))
        };
        let output = json!({
            "counts": self.counts,
            "still_red": capped(still_red),
            "broke": capped(broke),
            "missing": capped(missing),
            "excused": capped(excused),
            "flaky": capped(flaky),
            "log": details.join("\n\n"),
        });
        Done { summary, evidence: self.evidence, notices: self.notices, ..Done::new(outcome, output) }
    }
}
