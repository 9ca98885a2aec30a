//! Replays an accepted answer at no cost. The key covers all that could have changed the answer.

use pawl_evidence::Digest;
use pawl_graph::Model;
use serde_json::json;

use super::{Answered, Step, VALIDATOR, brief, is_validated, steering};
use crate::{Error, Shelf};

/// The key of this node's answer. It leaves refusals out: they led to the answer, and a replay needs none.
pub(super) fn key(step: &Step) -> Result<String, Error> {
    let Step { cx, model, code, material } = step;
    let Model { agent, role, escalate, require, subagent, .. } = model;
    let roles = [Some(role.as_str()), escalate.as_deref(), is_validated(model).then_some(VALIDATOR)];
    let bindings = roles
        .into_iter()
        .flatten()
        .map(|role| cx.setup.roles.get(role).map(|spec| spec.fingerprint(&cx.steps.machine)));
    let conditions = require.iter().flat_map(|requirement| [&requirement.check, &requirement.when]);
    let checks: Vec<_> = conditions.map(|condition| condition.as_ref().map(ToString::to_string)).collect();
    let covered = json!({
        "node": [cx.attempt.path, cx.attempt.values.round, agent, subagent],
        "system": brief::system(cx, model),
        "prompt": brief::prompt(cx, model, material, &[])?,
        "schema": step.schema(),
        "checks": checks,
        "bindings": bindings.collect::<Result<Vec<_>, _>>()?,
        // The base holds the instructions that an agent is given.
        "trees": code.as_ref().map(|code| [&code.scope.base.tree, &code.start.tree]),
        "trusted": cx.setup.agent_settings,
    });
    Ok(Digest::of(covered.to_string()).to_string())
}

/// Keeps an answer that has passed, for later runs, unless its agent was told something that the key lacks.
pub(super) fn record(
    Step { cx, model, material, .. }: &Step,
    key: &str,
    answered: &Answered,
) -> Result<(), Error> {
    if model.agent && steering::said(cx)? != material.steering {
        return Ok(());
    }
    cx.io.keep(Shelf::Journal, key, answered)
}

/// The answer to replay, with its edits made again on this run's code.
pub(super) fn recall(step: &Step, key: &str) -> Result<Option<Answered>, Error> {
    let Step { cx, code, .. } = step;
    if cx.setup.fresh || cx.setup.ask_again.covers(&cx.attempt.path) || !cx.attempt.refusals.is_empty() {
        return Ok(None);
    }
    let Some(mut answered) = cx.io.kept::<Answered>(Shelf::Journal, key)? else { return Ok(None) };
    if let (Some(code), Some(work)) = (code, &answered.work) {
        cx.look_for(work);
        // The edits may be in another repository's mirror, or have been collected since.
        let Ok(work) = code.redo(work) else { return Ok(None) };
        answered.work = Some(work);
    }
    Ok(Some(answered))
}
