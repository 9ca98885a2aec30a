//! Keeps what a person tells a running agent, so that it outlasts the call which it interrupts.

use serde_json::json;

use crate::{Context, Error, Shelf};

/// What the person has said to this attempt since it last asked, if anything.
pub(super) fn take(cx: &Context) -> Result<Option<String>, Error> {
    let Some(text) = cx.io.steering()? else { return Ok(None) };
    let mut said = said(cx)?;
    said.push(format!("To `{}`: {text}", cx.attempt.node().name));
    cx.io.keep(Shelf::Cache, &key(cx), &said)?;
    Ok(Some(cx.io.secrets().redact(&text).into_owned()))
}

/// All that has been said to the agents of this attempt's scope, oldest first.
pub(super) fn said(cx: &Context) -> Result<Vec<String>, Error> {
    Ok(cx.io.kept(Shelf::Cache, &key(cx))?.unwrap_or_default())
}

fn key(cx: &Context) -> String {
    json!(["steering", cx.attempt.values.run, cx.attempt.path.scope()]).to_string()
}
