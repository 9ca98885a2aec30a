//! Tests whose names differ from run to run, as when a parameter is a random number or the time.
//!
//! Such a test always seems to be missing. It is let off only once two runs of one tree have shown its file to
//! name its tests anew, and no fewer of them pass.

use std::collections::{BTreeMap, BTreeSet};

use super::{Case, Expected, Findings, Status, Suite};

impl Expected<'_> {
    /// The tests in `run` that no earlier run knew, and that passed in a file from which others are missing.
    pub fn stand_ins<'r>(&self, findings: &Findings, run: &'r Suite) -> Vec<&'r Case> {
        let files = BTreeSet::from_iter(findings.missing.iter().map(|name| self.file(name)));
        let is_new = |case: &Case| self.earlier().all(|suite| suite.get(&case.name).is_none());
        let passed = run.cases().filter(|case| case.status == Status::Passed);
        passed.filter(|case| files.contains(&case.file.as_ref()) && is_new(case)).collect()
    }

    /// Lets off one missing test for each of its file's stand-ins that `again` calls something else yet.
    pub fn forgive_renaming(&self, findings: &mut Findings, first: &Suite, again: &Suite) {
        let mut fleeting = BTreeMap::<_, [usize; 2]>::new();
        for case in self.stand_ins(findings, first).iter().filter(|case| again.get(&case.name).is_none()) {
            fleeting.entry(case.file.as_ref()).or_default()[0] += 1;
        }
        for case in self.stand_ins(findings, again).iter().filter(|case| first.get(&case.name).is_none()) {
            fleeting.entry(case.file.as_ref()).or_default()[1] += 1;
        }
        let mut take = |name: &mut String| {
            let is_absent = first.get(name).is_none() && !self.oracle.contains(name);
            let counts =
                fleeting.get_mut(&self.file(name)).filter(|counts| is_absent && !counts.contains(&0));
            counts.map(|counts| *counts = counts.map(|count| count - 1)).is_some()
        };
        findings.renamed.extend(findings.missing.extract_if(.., &mut take));
        // The baseline's names for them were gone from the measurement too, and that was not the tester's doing.
        for file in findings.renamed.iter().map(|name| self.file(name)) {
            let is_untouched = file.is_some_and(|file| !self.edits.by_tester.contains(file));
            let former = findings.removed.iter().position(|name| self.file(name) == file);
            if let Some(at) = former.filter(|_| is_untouched) {
                findings.removed.remove(at);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::Edits;
    use crate::suite::tests::{suite, words};

    fn missing(first: &str, again: &str) -> Vec<String> {
        let (baseline, edits) = (&suite("+a.py::t[1] +a.py::u +b.py::v"), &Edits::default());
        let expected = Expected { baseline, measured: None, oracle: &[], delivered: &[], edits };
        let mut findings = expected.judge(&suite(first));
        expected.forgive_renaming(&mut findings, &suite(first), &suite(again));
        findings.missing
    }

    #[test]
    fn only_a_name_that_changes_again_on_one_tree_is_let_off() {
        let first = "+a.py::t[2] +a.py::u +b.py::v";
        assert!(missing(first, "+a.py::t[3] +a.py::u").is_empty());
        for again in ["+a.py::t[2] +a.py::u", "-a.py::t[3] +a.py::u", "+a.py::u", ""] {
            assert_eq!(missing(first, again), ["a.py::t[1]"], "{again}");
        }
    }

    #[test]
    fn it_covers_for_no_other_test() {
        let others: Vec<_> = words("a.py::u b.py::v");
        assert_eq!(missing("+a.py::t[2]", "+a.py::t[3]"), others);
        assert_eq!(missing("+a.py::t[2] ~a.py::u", "+a.py::t[3] ~a.py::u"), others);
    }
}
