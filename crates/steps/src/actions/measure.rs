//! `do: measure`: runs the tester's tree, without the implementation, and locks the tests that fail on it twice.

use std::collections::BTreeSet;

use pawl_code::runners::Tests;
use pawl_code::suite::{Measured, Measurement, Suite, resolve};
use pawl_core::Done;
use pawl_evidence::{Oracle, Purpose, Record, Rev, Scope};
use serde::Deserialize;
use serde_json::json;

use crate::checks::wording::{capped, excerpt, failures, some_of};
use crate::checks::{Bench, Delta, Ran, Scratch, none_passes, unusable};
use crate::text::counted;
use crate::{Context, Error, Shelf};

#[derive(Deserialize)]
struct With {
    /// Tests that already fail, and are to be the oracle all the same.
    tests: Option<Vec<String>>,
}

/// What one part showed.
struct Shown {
    measured: Measured,
    ran: Ran,
    receipt: Record,
}

pub(super) fn perform(cx: &Context) -> Result<Done, Error> {
    let (bench, scope) = (Bench::of(cx)?, cx.scope()?);
    let named = cx.with::<With>()?.tests.unwrap_or_default();
    let rev = scope.tests.as_ref().unwrap_or(&scope.base);
    let delta = bench.delta(&scope.base, rev)?;
    let mut parts = Vec::new();
    for tests in
        bench.project().parts().filter(|part| delta.reaches(*part) || !named.is_empty()).filter_map(Tests::of)
    {
        parts.push(measure(&bench, scope, rev, tests, &delta, &named)?);
    }
    let oracle = Vec::from_iter(
        parts
            .iter()
            .flat_map(|part| match &part.measured {
                Measured::Red(tests) => tests.as_slice(),
                Measured::Green | Measured::Broken(..) | Measured::Indeterminate(_) | Measured::Flaky(_) => {
                    &[]
                }
            })
            .cloned(),
    );
    let decisive = parts.iter().min_by_key(|part| match part.measured {
        Measured::Broken(..) => 0,
        Measured::Flaky(_) => 1,
        // A part that has no tests must not speak for those that do.
        Measured::Indeterminate(_) if part.ran.suite.is_empty() => 5,
        Measured::Indeterminate(_) => 2,
        Measured::Red(_) => 3,
        Measured::Green => 4,
    });
    let (outcome, reason, log) = match decisive {
        Some(part) => describe(part, &oracle, &named),
        None => ("green", "no test command covers the changed files".into(), String::new()),
    };
    let oracle = if outcome == "red" { oracle } else { Vec::new() };
    let mut done = Done::new(outcome, json!({"oracle": capped(&oracle), "reason": reason, "log": log}));
    done.summary = reason;
    if outcome == "red" {
        // A node that writes code and tests may have changed them where this measurement does not look.
        let outdated = bench.delta(rev, &scope.head)?.rewritten(&oracle, &suites(&parts));
        if !outdated.is_empty() {
            done.summary = format!("not locked, since the code has other versions of {}", some_of(&outdated));
        }
        let oracle = Oracle { tests: oracle, measured: rev.clone(), locked: outdated.is_empty() };
        done.notices = revisions(cx, &bench, scope.oracle.as_ref(), &oracle, &parts)?;
        done.scope = Some(Scope { oracle: Some(oracle), ..scope.clone() });
    }
    done.evidence = parts.into_iter().map(|part| part.receipt).collect();
    Ok(done)
}

fn measure(
    bench: &Bench,
    scope: &Scope,
    rev: &Rev,
    tests: Tests,
    delta: &Delta,
    named: &[String],
) -> Result<Shown, Error> {
    let part = tests.part;
    let baseline = bench.baseline(&scope.base, part, "test")?;
    let touched = delta.paths().map(String::from).collect();
    let measurement = Measurement {
        baseline: &baseline.suite,
        touched: &touched,
        stubs: delta.code().next().is_some(),
        named,
    };
    if none_passes(&baseline.suite) && measurement.named(&baseline.suite).next().is_none() {
        return Err(unusable(&baseline, "no test passes"));
    }
    // Where the tester only named tests, the baseline is the first run.
    let ran = if rev.tree == scope.base.tree {
        baseline.clone()
    } else {
        let ran = bench.run(rev, part, "test")?;
        bench.keep(rev, part, "test", &ran)?;
        ran
    };
    let mut measured = measurement.judge(&ran.suite);
    if let Measured::Red(red) = &measured {
        let only = red.iter().filter_map(|name| ran.suite.get(name)).collect();
        let again =
            bench.run_scratch(rev, part, "test", &Scratch { why: "again", only, ..Scratch::default() })?;
        measured = measurement.confirm(red, &ran.suite, &again.suite);
    }
    let is_red = matches!(measured, Measured::Red(_));
    let receipt = bench.receipt(rev, Purpose::Measure, &part.label("test"), &ran, is_red)?;
    Ok(Shown { measured, ran, receipt })
}

/// The outcome, a line that says why, and the detail for the tester.
fn describe(
    Shown { measured, ran, .. }: &Shown,
    oracle: &[String],
    named: &[String],
) -> (&'static str, String, String) {
    match measured {
        Measured::Red(tests) => {
            let verb = if oracle.len() == 1 { "fails" } else { "fail" };
            let reason = format!("{} {verb} without the change; locked", counted(oracle.len(), "test"));
            ("red", reason, failures("These tests fail", tests, &ran.suite))
        }
        Measured::Green => ("green", green(named, &ran.suite), String::new()),
        Measured::Broken(what, tests) if tests.is_empty() => ("broken", (*what).into(), excerpt(&ran.log)),
        Measured::Broken(what, tests) => (
            "broken",
            format!("{} {what}", some_of(tests)),
            failures(&format!("These {what}"), tests, &ran.suite),
        ),
        Measured::Indeterminate(why) => ("indeterminate", why.clone(), excerpt(&ran.log)),
        Measured::Flaky(tests) => {
            let log = failures("These failed in the whole suite, and not when run again", tests, &ran.suite);
            ("flaky", format!("{} failed once, and not again", some_of(tests)), log)
        }
    }
}

fn green(named: &[String], run: &Suite) -> String {
    match named.iter().find(|given| resolve(given, run).is_empty()) {
        Some(unknown) => format!("no new test fails, and none is called {unknown}"),
        None => {
            "no new test fails without the change: the code already does this, or the tests miss it".into()
        }
    }
}

/// What has become of tests that were locked before, in this round and in all earlier ones.
fn revisions(
    cx: &Context,
    bench: &Bench,
    old: Option<&Oracle>,
    new: &Oracle,
    parts: &[Shown],
) -> Result<Vec<String>, Error> {
    let Some(old) = old else { return Ok(Vec::new()) };
    // A loop forgets a node's notices, so they are carried from one measurement to the next.
    let key = |oracle: &Oracle| format!("revisions {} {}", cx.attempt.values.run, oracle.measured.commit);
    let mut notices: Vec<String> = cx.io.kept(Shelf::Cache, &key(old))?.unwrap_or_default();
    let locked = BTreeSet::from_iter(&new.tests);
    let (kept, dropped): (Vec<_>, Vec<_>) = old.tests.iter().cloned().partition(|name| locked.contains(name));
    let changed = bench.delta(&old.measured, &new.measured)?.rewritten(&kept, &suites(parts));
    for (tests, what) in [(dropped, "Dropped from the oracle"), (changed, "Changed")] {
        let notice = format!("{what} after being locked: {}", tests.join(", "));
        if !tests.is_empty() && !notices.contains(&notice) {
            notices.push(notice);
        }
    }
    cx.io.keep(Shelf::Cache, &key(new), &notices)?;
    Ok(notices)
}

fn suites(parts: &[Shown]) -> Vec<&Suite> {
    parts.iter().map(|part| &part.ran.suite).collect()
}
