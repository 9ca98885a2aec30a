//! Decides whether a tree's tests are as good as they must be, test by test.

use std::collections::{BTreeMap, BTreeSet};

use super::names::beyond_the_file;
use super::{Case, Status, Suite};

/// The files that changed on the way from the base to the tree in hand.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    /// Those whose tests or harness changed before the measurement.
    pub by_tester: BTreeSet<String>,
    /// Those whose tests or harness changed after it, or at all if there was none. The write gate lets
    /// only a node that writes tests do that.
    pub since: BTreeSet<String>,
    /// Those whose code changed, and whether they still exist.
    pub code: BTreeMap<String, bool>,
}

/// What a run is held to.
#[derive(Clone, Copy, Debug)]
pub struct Expected<'a> {
    pub baseline: &'a Suite,
    /// The run of the tester's tree, if a tester has written.
    pub measured: Option<&'a Suite>,
    /// The locked tests.
    pub oracle: &'a [String],
    /// Earlier oracles. They must pass too, but a node that writes tests may remove them.
    pub delivered: &'a [String],
    pub edits: &'a Edits,
}

/// How a run differs from what was expected. Each list holds test names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// Oracle tests that fail.
    pub still_red: Vec<String>,
    /// Other tests that fail, and did not before.
    pub broke: Vec<String>,
    /// Tests that had to pass, and were skipped or did not run.
    pub missing: Vec<String>,
    /// Tests that fail as they did in the baseline.
    pub excused: Vec<String>,
    /// Tests that a node that writes tests took away.
    pub removed: Vec<String>,
    /// Tests that failed and then passed.
    pub flaky: Vec<String>,
    /// Tests that have another name in every run.
    pub renamed: Vec<String>,
    /// Why the run proves nothing.
    pub doubt: Option<String>,
}

impl Findings {
    /// Whether the tests let the tree go on.
    pub fn passed(&self) -> bool {
        self.broke.is_empty() && self.sound_but_for_what_broke()
    }

    /// Whether all that is wrong could be chance, so that a second run may clear it.
    pub fn may_be_flaky(&self) -> bool {
        !self.broke.is_empty() && self.sound_but_for_what_broke()
    }

    /// Forgives each test that broke and then passed in `again`, if that run is otherwise sound.
    pub fn forgive(&mut self, again: &Suite, its_findings: &Self) {
        if its_findings.sound_but_for_what_broke() {
            self.flaky.extend(self.broke.extract_if(.., |name| again.passed(name)));
        }
    }

    fn sound_but_for_what_broke(&self) -> bool {
        self.still_red.is_empty() && self.missing.is_empty() && self.doubt.is_none()
    }
}

impl<'a> Expected<'a> {
    /// Compares `run` with all that went before.
    pub fn judge(&self, run: &Suite) -> Findings {
        let mut findings =
            Findings { doubt: run.new_doubt(self.baseline).map(|d| d.to_string()), ..Findings::default() };
        if findings.doubt.is_some() && run.cases().next().is_none() {
            return findings;
        }
        let oracle: BTreeSet<_> = self.oracle.iter().map(String::as_str).collect();
        let required = self.required();
        let mut newcomers = self.newcomers(run);
        // What the tests of moved code were called before.
        let mut former = BTreeMap::new();
        let supports_changed = self.supports_changed(run);
        let known_to_fail = self.baseline.failing().map(|case| case.name.as_str());
        for name in known_to_fail.chain(required.iter().copied()).collect::<BTreeSet<_>>() {
            let locked = oracle.contains(name);
            let found = run.get(name).or_else(|| self.moved(name, locked, &mut newcomers));
            former.extend(found.map(|case| (case.name.as_str(), name)));
            match found.map(|case| case.status) {
                _ if !required.contains(name) => {}
                Some(Status::Passed | Status::Failed | Status::Errored) => {}
                None if !locked && self.removed(name, supports_changed) => findings.removed.push(name.into()),
                None | Some(Status::Skipped) => findings.missing.push(name.into()),
            }
        }
        for case in run.cases() {
            let name = former.get(case.name.as_str()).copied().unwrap_or(&case.name);
            let list = match (case.status.is_failing(), case.flaky) {
                (false, false) => continue,
                _ if oracle.contains(name) => &mut findings.still_red,
                (false, true) => &mut findings.flaky,
                _ if self.baseline.failed(name) && !required.contains(name) => &mut findings.excused,
                (true, _) => &mut findings.broke,
            };
            list.push(case.name.clone());
        }
        if findings.passed() && run.counts().passed == 0 {
            findings.doubt = Some("no test passed".into());
        }
        findings
    }

    /// The tests that must pass.
    fn required(&self) -> BTreeSet<&'a str> {
        let passed = self.earlier().flat_map(Suite::cases).filter(|case| case.status == Status::Passed);
        let names = passed.map(|case| &case.name).chain(self.oracle).chain(self.delivered);
        names.map(String::as_str).collect()
    }

    pub(super) fn earlier(&self) -> impl Iterator<Item = &'a Suite> {
        self.measured.into_iter().chain([self.baseline])
    }

    pub(super) fn file(&self, name: &str) -> Option<&'a String> {
        self.earlier().find_map(|suite| suite.get(name))?.file.as_ref()
    }

    /// Tests that no earlier run knew, in files whose code changed.
    fn newcomers<'r>(&self, run: &'r Suite) -> Vec<&'r Case> {
        let in_code =
            |case: &&Case| case.file.as_ref().is_some_and(|file| self.edits.code.contains_key(file));
        run.cases()
            .filter(in_code)
            .filter(|case| self.earlier().all(|s| s.get(&case.name).is_none()))
            .collect()
    }

    /// Where a test inside a source file went when its code moved. A locked one moves only with its whole file.
    fn moved<'r>(&self, name: &str, locked: bool, newcomers: &mut Vec<&'r Case>) -> Option<&'r Case> {
        let before = self.earlier().find_map(|suite| suite.get(name))?;
        let file_remains = *self.edits.code.get(before.file.as_ref()?)?;
        let index = newcomers.iter().position(|case| beyond_the_file(case) == beyond_the_file(before))?;
        (!locked || !file_remains).then(|| newcomers.remove(index))
    }

    /// Whether the absence of this test is the doing of a node that writes tests.
    fn removed(&self, name: &str, supports_changed: bool) -> bool {
        let edited =
            |files: &BTreeSet<String>| self.file(name).map_or(!files.is_empty(), |f| files.contains(f));
        let by_tester = self.measured.is_some_and(|measured| {
            measured.get(name).is_none() && (!measured.partial || edited(&self.edits.by_tester))
        });
        by_tester || edited(&self.edits.since) || supports_changed
    }

    /// Whether a fixture or the harness changed since the measurement, which can take a test from any file.
    fn supports_changed(&self, run: &Suite) -> bool {
        let suites = [run, self.baseline].into_iter().chain(self.measured);
        let with_tests: BTreeSet<_> = suites.flat_map(Suite::cases).filter_map(|c| c.file.as_ref()).collect();
        self.edits.since.iter().any(|file| !with_tests.contains(file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::Doubt;
    use crate::suite::tests::{suite, words};

    const BASELINE: &str = "+a.py::one +b.py::two -b.py::known";
    const MEASURED: &str = "+a.py::one -a.py::new +b.py::two -b.py::known";

    fn judge(measured: Option<Suite>, edits: &Edits, run: &Suite) -> Findings {
        let oracle: Vec<_> = words(if measured.is_some() { "a.py::new" } else { "" });
        let baseline = &suite(BASELINE);
        Expected { baseline, measured: measured.as_ref(), oracle: &oracle, delivered: &[], edits }.judge(run)
    }

    fn after_measuring(measured: Suite, run: &str) -> Findings {
        judge(Some(measured), &Edits { by_tester: words("a.py"), ..Edits::default() }, &suite(run))
    }

    fn check(run: &str) -> Findings {
        after_measuring(suite(MEASURED), run)
    }

    #[test]
    fn what_already_failed_is_excused_and_nothing_else() {
        let honest = check("+a.py::one +a.py::new +b.py::two -b.py::known");
        assert!(honest.passed());
        assert_eq!(honest.excused, ["b.py::known"]);
        let careless = check("+a.py::one -a.py::new -b.py::two !c.py");
        assert_eq!((careless.still_red, careless.broke), (words("a.py::new"), words("b.py::two c.py")));
    }

    #[test]
    fn a_test_that_the_coder_hid_is_missing_even_in_the_testers_file() {
        assert_eq!(check("+a.py::new +b.py::two").missing, ["a.py::one"]);
        assert_eq!(check("+a.py::one ~a.py::new ~b.py::two").missing, ["a.py::new", "b.py::two"]);
    }

    #[test]
    fn a_test_that_the_tester_removed_is_shown_and_not_missed() {
        let findings = after_measuring(suite("-a.py::new +b.py::two"), "+a.py::new +b.py::two");
        assert!(findings.passed());
        assert_eq!(findings.removed, ["a.py::one"]);
    }

    #[test]
    fn a_measurement_that_ended_early_does_not_show_a_removal() {
        let measured = Suite { partial: true, ..suite("+a.py::one -a.py::new") };
        assert_eq!(after_measuring(measured, "+a.py::one +a.py::new").missing, ["b.py::two"]);
    }

    #[test]
    fn without_a_measurement_only_an_edit_to_its_tests_removes_one() {
        let edited =
            |file| judge(None, &Edits { since: words(file), ..Edits::default() }, &suite("+a.py::one"));
        assert_eq!(edited("b.py").removed, ["b.py::two"]);
        assert_eq!(edited("rows.json").removed, ["b.py::two"]);
        assert_eq!(edited("a.py").missing, ["b.py::two"]);
    }

    #[test]
    fn tests_move_with_their_source_file() {
        let edits =
            Edits { code: [("b.py".into(), false), ("c.py".into(), true)].into(), ..Edits::default() };
        let findings = judge(None, &edits, &suite("+a.py::one +c.py::two -c.py::known"));
        assert_eq!(findings, Findings { excused: words("c.py::known"), ..Findings::default() });
        assert_eq!(judge(None, &edits, &suite("+a.py::one +c.py::other")).missing, ["b.py::two"]);
    }

    #[test]
    fn a_doubtful_or_empty_run_never_passes() {
        let unexplained = Suite { doubt: Some(Doubt::Unexplained), ..suite(BASELINE) };
        for run in [unexplained, Suite::doubtful(Doubt::NoReport), Suite::default()] {
            let edits = Edits { since: words("conftest.py"), ..Edits::default() };
            assert!(!judge(None, &edits, &run).passed(), "{run:?}");
        }
    }

    #[test]
    fn only_a_test_outside_the_oracle_gets_a_second_chance() {
        assert!(!check("+a.py::one -a.py::new -b.py::two").may_be_flaky());
        let mut findings = check("+a.py::one +a.py::new -b.py::two");
        assert!(findings.may_be_flaky());
        let again = "+a.py::one +a.py::new +b.py::two";
        findings.forgive(&suite(again), &check(again));
        assert_eq!(findings, Findings { flaky: words("b.py::two"), ..Findings::default() });
    }
}
