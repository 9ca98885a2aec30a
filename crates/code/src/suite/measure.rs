//! Decides whether new tests fail for the right reason.

use std::collections::{BTreeMap, BTreeSet};

use super::{Case, Doubt, Status, Suite, resolve};

/// What `measure` found. Each list holds test names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measured {
    /// These tests are the oracle.
    Red(Vec<String>),
    Green,
    /// What is wrong, and the tests that it is wrong with.
    Broken(&'static str, Vec<String>),
    Indeterminate(String),
    Flaky(Vec<String>),
}

/// What is known before the tester's tree is run.
#[derive(Clone, Copy, Debug)]
pub struct Measurement<'a> {
    pub baseline: &'a Suite,
    /// The files that the tester changed.
    pub touched: &'a BTreeSet<String>,
    /// Whether some of those changes are not tests.
    pub stubs: bool,
    /// Tests that the tester says already fail.
    pub named: &'a [String],
}

impl Measurement<'_> {
    /// Judges the first run. `Red` is not final: its tests must be run again, for [`Self::confirm`].
    pub fn judge(&self, run: &Suite) -> Measured {
        match run.new_doubt(self.baseline) {
            Some(Doubt::NoReport) => {
                return Measured::Broken("the tests did not build, or ended without a report", Vec::new());
            }
            Some(doubt) => return Measured::Indeterminate(doubt.to_string()),
            None => {}
        }
        let unloaded = names(run.cases().filter(|case| case.status == Status::Errored).filter(|case| {
            self.baseline.status(&case.name) != Some(Status::Errored)
                || case.is_whole_file() && self.touched(case)
        }));
        if !unloaded.is_empty() {
            return Measured::Broken("did not compile, load, set up or finish", unloaded);
        }
        let named: BTreeSet<_> = self.named(run).map(|case| &case.name).collect();
        let red = names(
            run.failing().filter(|case| !self.baseline.failed(&case.name) || named.contains(&case.name)),
        );
        if red.is_empty() && run.counts().passed == 0 {
            return Measured::Indeterminate("no test ran".into());
        }
        let passed_before = || self.baseline.cases().filter(|case| case.status == Status::Passed);
        let skipped = names(passed_before().filter(|case| run.status(&case.name) == Some(Status::Skipped)));
        if !skipped.is_empty() {
            return Measured::Broken("passed before and would now be skipped", skipped);
        }
        // A file with as many passing tests as before may only name them anew in each run.
        let mut balance = BTreeMap::<_, isize>::new();
        for (suite, step) in [(self.baseline, -1), (run, 1)] {
            let passed = suite.cases().filter(|case| case.status == Status::Passed);
            passed.for_each(|case| *balance.entry(&case.file).or_default() += step);
        }
        let is_hidden = |case: &&Case| {
            self.stubs_alone(case) && run.get(&case.name).is_none() && balance.get(&case.file) < Some(&0)
        };
        let hidden = names(passed_before().filter(is_hidden));
        if !hidden.is_empty() && !run.partial {
            return Measured::Broken("no longer ran because of the stubs", hidden);
        }
        if red.is_empty() { Measured::Green } else { Measured::Red(red) }
    }

    /// Judges a second run of the tests that were `red` in the first.
    pub fn confirm(&self, red: &[String], first: &Suite, second: &Suite) -> Measured {
        let named: BTreeSet<_> = self.named(first).map(|case| &case.name).collect();
        let bystander = |case: &Case| self.baseline.passed(&case.name) && !named.contains(&case.name);
        let (steady, unsteady): (Vec<_>, Vec<_>) =
            red.iter().filter_map(|name| first.get(name)).partition(|case| second.failed(&case.name));
        // An old test that fails now and then, in a file that the tester left alone, is not theirs to mend.
        let theirs = |case: &&Case| !bystander(case) || case.file.is_none() || self.touched(case);
        let flaky = names(unsteady.iter().copied().filter(theirs));
        if !flaky.is_empty() {
            return Measured::Flaky(flaky);
        }
        let broke = names(steady.iter().copied().filter(|case| bystander(case) && self.stubs_alone(case)));
        if !broke.is_empty() {
            return Measured::Broken("passed before and failed because of the stubs", broke);
        }
        if steady.is_empty() { Measured::Flaky(names(unsteady)) } else { Measured::Red(names(steady)) }
    }

    /// The failing tests that the tester named.
    pub fn named<'s>(&self, run: &'s Suite) -> impl Iterator<Item = &'s Case> {
        let found = self.named.iter().flat_map(|given| resolve(given, run));
        found.filter(|case| case.status.is_failing() && !case.is_whole_file())
    }

    fn touched(&self, case: &Case) -> bool {
        case.file.as_ref().is_some_and(|file| self.touched.contains(file))
    }

    /// Whether what happened to this test must be laid to the stubs.
    fn stubs_alone(&self, case: &Case) -> bool {
        self.stubs && case.file.is_some() && !self.touched(case)
    }
}

fn names<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Vec<String> {
    cases.into_iter().map(|case| case.name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::tests::{suite, words};

    const BASELINE: &str = "+new.py::a +old.py::b -old.py::known !db.py::c";

    /// The tester touched `new.py`. Both runs are given as what differs from the baseline.
    fn measure(stubs: bool, named: &str, first: &str, second: &str) -> Measured {
        let over_baseline = |changes: &str| {
            let kept = BASELINE.split(' ').filter(|word| !changes.contains(&word[1..]));
            let changed = changes.split_whitespace().filter(|word| !word.starts_with('?'));
            suite(&Vec::from_iter(kept.chain(changed)).join(" "))
        };
        let (baseline, named) = (suite(BASELINE), words::<Vec<_>>(named));
        let measurement =
            Measurement { baseline: &baseline, touched: &words("new.py"), stubs, named: &named };
        let first = over_baseline(first);
        match measurement.judge(&first) {
            Measured::Red(red) => measurement.confirm(&red, &first, &over_baseline(second)),
            other => other,
        }
    }

    fn twice(stubs: bool, run: &str) -> Measured {
        measure(stubs, "", run, run)
    }

    fn broken(measured: Measured) -> Vec<String> {
        let Measured::Broken(_, tests) = measured else { panic!("{measured:?}") };
        tests
    }

    #[test]
    fn the_oracle_is_what_newly_fails() {
        assert_eq!(twice(true, "-new.py::x +new.py::y"), Measured::Red(words("new.py::x")));
        assert_eq!(twice(true, "-new.py::a"), Measured::Red(words("new.py::a")));
        assert_eq!(twice(true, "+new.py::x"), Measured::Green);
    }

    #[test]
    fn a_test_that_already_fails_counts_only_by_name() {
        assert_eq!(measure(false, "", "", ""), Measured::Green);
        assert_eq!(measure(false, "known", "", ""), Measured::Red(words("old.py::known")));
        assert_eq!(measure(false, "old.py::b", "", ""), Measured::Green);
    }

    #[test]
    fn a_changed_fixture_may_turn_an_untouched_test_red_but_a_stub_may_not() {
        assert_eq!(twice(false, "-old.py::b"), Measured::Red(words("old.py::b")));
        assert_eq!(broken(twice(true, "-new.py::x -old.py::b")), ["old.py::b"]);
        assert_eq!(broken(twice(true, "-new.py::x ?old.py::b")), ["old.py::b"]);
        assert_eq!(twice(true, "-new.py::x ?old.py::b +old.py::z"), Measured::Red(words("new.py::x")));
    }

    #[test]
    fn what_does_not_load_or_is_newly_skipped_is_broken() {
        assert_eq!(broken(twice(false, "-new.py::x !new.py::y")), ["new.py::y"]);
        assert_eq!(broken(twice(false, "-new.py::x ~new.py::a")), ["new.py::a"]);
    }

    #[test]
    fn runs_that_differ_are_flaky_unless_only_a_bystander_does() {
        assert_eq!(measure(true, "", "-new.py::x", "+new.py::x"), Measured::Flaky(words("new.py::x")));
        assert_eq!(
            measure(true, "", "-new.py::x -old.py::b", "-new.py::x"),
            Measured::Red(words("new.py::x"))
        );
        assert_eq!(measure(true, "", "+new.py::x -old.py::b", ""), Measured::Flaky(words("old.py::b")));
    }
}
