//! What sets a review apart from other answers: who may give it, and that it is evidence.

use pawl_core::Done;
use pawl_evidence::{Digest, Record, Review, Scope};
use pawl_graph::Reviews;
use serde_json::{Value, json};

use super::Answered;
use crate::{Context, Error, Shelf};

/// Refuses a reviewer that may be the same model as one that wrote the code, where the node forbids that.
pub(super) fn admit(reviews: Reviews, scope: &Scope, reviewer: &str) -> Result<(), Error> {
    let mut writers = scope.writers.iter().filter(|_| reviews == Reviews::OtherModel);
    match writers.find(|writer| writer.model.as_deref().is_some_and(|model| may_be_same(model, reviewer))) {
        Some(writer) => Err(Error::policy(format!(
            "this review needs another model than the writers', but `{reviewer}` wrote for `{}`",
            writer.node
        ))
        .with_hint("Name another model for the reviewer's role, as in `--model reviewer=codex`".to_owned())),
        None => Ok(()),
    }
}

/// Compares two `BINDING[:MODEL]`. One model is the same through any binding, and a binding that
/// names none may use any of its own.
fn may_be_same(a: &str, b: &str) -> bool {
    match (a.split_once(':'), b.split_once(':')) {
        (Some((_, a)), Some((_, b))) => a == b,
        _ => a.split(':').next() == b.split(':').next(),
    }
}

/// The refusal that this node has already given to this tree. Asking again until a model relents is no review.
pub(super) fn earlier_refusal(cx: &Context, scope: &Scope) -> Result<Option<Answered>, Error> {
    cx.io.kept(Shelf::Cache, &key(cx, scope))
}

/// The evidence of a review that stands.
pub(super) fn record(cx: &Context, scope: &Scope, answered: &Answered, done: &Done) -> Result<Record, Error> {
    let approves = cx.attempt.node().approves(&done.outcome);
    if !approves {
        cx.io.keep(Shelf::Cache, &key(cx, scope), answered)?;
    }
    Ok(Record::Review(Review {
        tree: scope.head.tree.clone(),
        reviewer: answered.model.clone(),
        decision: done.outcome.clone(),
        approves,
        findings: Value::clone(done.output.get("findings").unwrap_or(&done.output)),
    }))
}

fn key(cx: &Context, scope: &Scope) -> String {
    let attempt = cx.attempt;
    let seen = json!([attempt.values.run, attempt.path, scope.base.tree, scope.head.tree, attempt.comments]);
    format!("review/{}", Digest::of(seen.to_string()))
}

#[cfg(test)]
mod tests {
    use super::may_be_same;

    #[test]
    fn a_model_is_another_only_if_that_is_certain() {
        assert!(may_be_same("claude-code:opus", "anthropic:opus"));
        assert!(may_be_same("claude-code:opus", "claude-code"));
        assert!(!may_be_same("claude-code:opus", "claude-code:sonnet"));
        assert!(!may_be_same("claude-code:opus", "codex"));
    }
}
