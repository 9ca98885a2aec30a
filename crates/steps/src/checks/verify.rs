//! The write gate's last stage: the checks that a node lists, run on its draft.

use std::collections::BTreeSet;

use pawl_code::runners::Tests;
use pawl_code::suite::Doubt;
use pawl_evidence::{Rev, Scope};
use pawl_graph::Verify;

use super::wording::{excerpt, failures, some_of};
use super::{Bench, Delta, Scratch};
use crate::Error;

impl Bench<'_> {
    /// Why `draft` is refused, if a listed check fails on it that did not in the baseline.
    pub(crate) fn verify(
        &self,
        scope: &Scope,
        draft: &Rev,
        checks: &[Verify],
    ) -> Result<Option<String>, Error> {
        let delta = self.delta(&scope.base, draft)?;
        for (check, name) in
            [(Verify::Typecheck, "typecheck"), (Verify::Lint, "lint"), (Verify::Tests, "test")]
        {
            let parts = self.project().parts().filter(|part| checks.contains(&check) && delta.reaches(*part));
            for part in parts.filter(|part| part.commands.get(name).is_some()) {
                let reason = match Tests::of(part).filter(|_| check == Verify::Tests) {
                    Some(tests) => self.verify_tests(scope, draft, tests, &delta)?,
                    None if !self.baseline(&scope.base, part, name)?.is_clean() => None,
                    None => {
                        let ran = self.run_unless_passed(draft, part, name)?;
                        (!ran.is_clean()).then(|| ran.complaint(&part.label(name)))
                    }
                };
                if reason.is_some() {
                    return Ok(reason);
                }
            }
        }
        Ok(None)
    }

    fn verify_tests(
        &self,
        scope: &Scope,
        draft: &Rev,
        tests: Tests,
        delta: &Delta,
    ) -> Result<Option<String>, Error> {
        let baseline = self.baseline(&scope.base, tests.part, "test")?.suite;
        let only = delta.selection(tests, &baseline);
        let scratch = Scratch { only: only.iter().collect(), ..Scratch::default() };
        let ran = self.run_scratch(draft, tests.part, "test", &scratch)?;
        // A part of the suite may well miss a coverage target.
        let is_fair = |doubt: &Doubt| only.is_empty() || *doubt != Doubt::Unexplained;
        if let Some(doubt) = ran.suite.new_doubt(&baseline).filter(is_fair) {
            return Ok(Some(format!("{doubt}\n{}", excerpt(&ran.log))));
        }
        let oracle = BTreeSet::from_iter(scope.oracle.iter().flat_map(|oracle| &oracle.tests));
        let failing = ran.suite.failing().map(|case| case.name.clone());
        let mut broke =
            Vec::from_iter(failing.filter(|name| !baseline.failed(name) || oracle.contains(name)));
        if !broke.is_empty() && ran.suite.size() < baseline.size() {
            // A test may need the rest of the suite, and then it fails on its own before the change too.
            let control = self.run_scratch(&scope.base, tests.part, "test", &scratch)?.suite;
            broke.retain(|name| !control.failed(name) || oracle.contains(name));
        }
        Ok((!broke.is_empty()).then(|| {
            format!("tests fail: {}\n{}", some_of(&broke), failures("In detail", &broke, &ran.suite))
        }))
    }
}
