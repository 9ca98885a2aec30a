//! Requirements that the embedding program judges. One that it cannot judge is never passed on to a model.

use pawl_core::Done;
use pawl_graph::{Model, Requirement};
use serde_json::Value;

use super::Broken;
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

/// Those of these requirements whose custom check an answer fails.
pub(super) fn broken<'a>(
    cx: &Context,
    requirements: &[&'a Requirement],
    done: &Done,
    diff: &str,
) -> Result<Vec<Broken<'a>>, Error> {
    let answer =
        Answer { decision: &done.outcome, output: &done.output, inputs: &cx.attempt.values.inputs, diff };
    let mut broken = Vec::new();
    for requirement in requirements {
        if let Some(name) = name(requirement)
            && let Err(why) = find(cx.steps, name)?(&answer)
        {
            broken.push((*requirement, Some(why)));
        }
    }
    Ok(broken)
}
