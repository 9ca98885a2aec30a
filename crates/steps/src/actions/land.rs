//! `do: land`: merges an item into its parent scope, if the merged code passes.
//!
//! Core lets one item land at a time. The parent changes only through this step's result, so a
//! landing that is cut short has changed nothing and simply runs again.

use pawl_code::runners::Tests;
use pawl_code::{Merged, Mirror};
use pawl_core::{Done, Landing};
use pawl_evidence::{Landed, Oracle, Rev, Scope};
use serde::Deserialize;
use serde_json::json;

use super::apply::describe;
use crate::checks::Bench;
use crate::text::cut;
use crate::{Context, Error};

/// How much of the change that was lost goes back as feedback.
const FEEDBACK_BYTES: usize = 32 << 10;

#[derive(Deserialize)]
struct With {
    message: Option<String>,
}

pub(super) fn perform(cx: &Context) -> Result<Done, Error> {
    let result = |outcome: &str, conflicts: &[String], log: &str, summary: String| Done {
        summary,
        ..Done::new(outcome, json!({"conflicts": conflicts, "log": log}))
    };
    let Some(Landing { parent, item }) = &cx.attempt.landing else {
        return Ok(result("landed", &[], "", "nothing to merge".into()));
    };
    let (scope, workspace) = (cx.scope()?, cx.workspace()?);
    let (mirror, message) = (&workspace.mirror, describe(cx, cx.with::<With>()?.message));
    let Merged { rev: merged, conflicts } = mirror.merge(&scope.base, &parent.head, &scope.head, &message)?;
    if !conflicts.is_empty() {
        let log = format!(
            "Other work has landed in the same lines, and this task now starts from it. Its change was kept \
             wherever it applied. Make the rest again; in the files that clashed, the change was:\n\n{}",
            cut(&mirror.diff_of(&scope.base, &scope.head, &conflicts)?, FEEDBACK_BYTES)
        );
        let done = result("conflict", &conflicts, &log, conflicts.join(", "));
        return Ok(Done { scope: Some(moved(mirror, scope, &parent.head, merged)?), ..done });
    }

    let landed = [&parent.landed[..], &scope.landed].concat();
    let trial =
        Scope { base: parent.head.clone(), head: merged.clone(), tests: None, landed, ..scope.clone() };
    let bench = Bench::of(cx)?;
    let checked = bench.check(&trial)?;
    if checked.outcome != "passed" {
        let log = format!(
            "This task passed alone, but fails together with other work that has landed. It now starts from \
             that work, with its own change kept.\n\n{}",
            checked.output["log"].as_str().unwrap_or_default()
        );
        let done = result("failed", &[], &log, checked.summary);
        return Ok(Done { scope: Some(moved(mirror, scope, &parent.head, merged)?), ..done });
    }

    let mut parent =
        Scope { head: merged.clone(), landed: after(&bench, parent, &merged)?, ..parent.clone() };
    parent.landed.push(Landed {
        item: item.clone(),
        message,
        rev: merged,
        tests: scope.measured_tests().map(|(test, _)| test.into()).collect(),
        is_void: scope.measured_tests().any(|(_, counts)| !counts),
    });
    scope.writers.iter().for_each(|writer| parent.add_writer(writer.clone()));
    let done = result("landed", &[], "", checked.summary);
    Ok(Done { parent: Some(parent), evidence: checked.evidence, notices: checked.notices, ..done })
}

/// What has landed in `parent`, each item void if the step to `merged` rewrites one of its tests.
fn after(bench: &Bench, parent: &Scope, merged: &Rev) -> Result<Vec<Landed>, Error> {
    let (delta, mut landed) = (bench.delta(&parent.head, merged)?, parent.landed.clone());
    let parts = bench.project().parts().filter(|part| Tests::of(*part).is_some() && delta.reaches(*part));
    for part in parts.take_while(|_| !parent.landed.is_empty()) {
        let suite = bench.baseline(&parent.head, part, "test")?.suite;
        for item in &mut landed {
            let own = Vec::from_iter(item.tests.iter().filter(|test| suite.get(test).is_some()).cloned());
            item.is_void |= !delta.rewritten(&own, &[&suite]).is_empty();
        }
    }
    Ok(landed)
}

/// An item on a new base. Its tests were never seen to fail there, so its oracle is void.
fn moved(mirror: &Mirror, scope: &Scope, base: &Rev, head: Rev) -> Result<Scope, Error> {
    let carried =
        |tests| mirror.merge(&scope.base, base, tests, "Move the tests onto the work that has landed");
    let tests = scope.tests.as_ref().map(carried).transpose()?.map(|merged| merged.rev);
    let oracle = scope.oracle.clone().map(|oracle| Oracle { locked: false, ..oracle });
    Ok(Scope { base: base.clone(), head, tests, oracle, ..scope.clone() })
}
