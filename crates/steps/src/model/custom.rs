//! Requirements that the embedding program judges. One that it cannot judge is never passed on to a model.

use pawl_core::{Cause, Done};
use pawl_evidence::Rev;
use pawl_graph::{Model, Requirement};
use serde_json::{Value, json};

use crate::{Context, Error, Steps};

/// A requirement with no `check`, whose id is this and then a name, is judged by the custom check of that name.
pub const CUSTOM_CHECK: &str = "custom-";

/// An answer, as a custom check sees it.
#[non_exhaustive]
pub struct Answer<'a> {
    pub decision: &'a str,
    /// It fits the node's `output`.
    pub output: &'a Value,
    /// The inputs of the workflow that holds the node.
    pub inputs: &'a Value,
    /// What the node changed, or else the diff that it was shown, if any.
    pub diff: &'a str,
}

pub(crate) type Check = dyn Fn(&Answer) -> Result<(), String> + Send + Sync;

/// The name of the custom check that judges a requirement, if one does.
fn name(requirement: &Requirement) -> Option<&str> {
    requirement.id.strip_prefix(CUSTOM_CHECK).filter(|_| requirement.check.is_none())
}

/// Whether no software judges a requirement.
pub(super) fn is_for_validator(requirement: &Requirement) -> bool {
    requirement.check.is_none() && name(requirement).is_none()
}

fn find<'a>(steps: &'a Steps, name: &str) -> Result<&'a Check, Error> {
    steps.checks.get(name).map(Box::as_ref).ok_or_else(|| {
        Error::configuration(format!("this program has no check `{name}`")).with_hint(format!(
            "Use the program that registers it. To have a model judge the rule, drop `{CUSTOM_CHECK}` from its id"
        ))
    })
}

/// Fails if this program lacks a check that the node names.
pub(crate) fn admit(steps: &Steps, model: &Model) -> Result<(), Error> {
    model.require.iter().filter_map(name).try_for_each(|name| find(steps, name).map(drop))
}

/// Refuses an answer that fails a custom check among these requirements, naming every one that it fails.
pub(super) fn judge(
    cx: &Context,
    requirements: &[&Requirement],
    done: &Done,
    diff: &str,
    draft: Option<&Rev>,
) -> Result<(), Error> {
    let answer =
        Answer { decision: &done.outcome, output: &done.output, inputs: &cx.attempt.values.inputs, diff };
    let mut broken = String::new();
    for requirement in requirements {
        if let Some(name) = name(requirement)
            && let Err(why) = find(cx.steps, name)?(&answer)
        {
            broken += &format!("it breaks `{}`: {} ({why})\n", requirement.id, requirement.rule);
        }
    }
    if broken.is_empty() {
        return Ok(());
    }
    let answer = json!({"decision": done.outcome, "output": done.output});
    Err(Error::refused(Cause::Check, format!("{broken}The answer was: {answer}"), draft))
}
