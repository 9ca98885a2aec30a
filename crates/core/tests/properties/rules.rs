//! Judges a run by what really happens in it, with none of the prover's reasoning.

use std::collections::{BTreeMap, BTreeSet};

use pawl_core::{Attempt, FaultKind, NodeState, NodeStatus, Path, Run, Verdict, WaitKind, What};
use pawl_graph::{Action, End, Goal, Join, Kind, Node, Route};

use crate::drive::Watch;

/// Panics at the first rule that a run breaks, and counts how often each was put to the test.
pub struct Rules<'a> {
    text: &'a str,
    seen: &'a mut BTreeMap<&'static str, usize>,
    /// The scopes with a passed check since their last write, and those with a write since their last landing.
    checked: BTreeSet<String>,
    unlanded: BTreeSet<String>,
    has_applied: bool,
    /// The node of each attempt.
    nodes: BTreeMap<Path, Node>,
}

/// The item that holds a place, or nothing for the run's own scope.
fn scope(path: &str) -> &str {
    &path[..path.rfind(']').map_or(0, |end| end + 1)]
}

fn uses_code(node: &Node) -> bool {
    !matches!(&node.kind, Kind::Model(model) if !model.agent)
}

fn is_final(node: &Node) -> bool {
    matches!(node.action(), Some(Action::Land | Action::Apply))
}

/// The state of a node in the same workflow as an attempt's, by its name or a path from there.
fn sibling(run: &Run, attempt: &Attempt, name: &str) -> Option<NodeState> {
    let frame = attempt.path.as_str().rfind('/').map_or("", |end| &attempt.path.as_str()[..=end]);
    run.node(&format!("{frame}{name}").as_str().into())
}

impl<'a> Rules<'a> {
    pub fn new(text: &'a str, seen: &'a mut BTreeMap<&'static str, usize>) -> Self {
        let (checked, unlanded) = Default::default();
        Self { text, seen, checked, unlanded, has_applied: false, nodes: BTreeMap::new() }
    }

    #[track_caller]
    fn require(&mut self, rule: &'static str, path: &Path, holds: bool) {
        assert!(holds, "`{path}` broke the rule of {rule} in\n{}", self.text);
        *self.seen.entry(rule).or_default() += 1;
    }

    fn rendered(&mut self, path: &Path, text: &str) {
        if text.contains('<') {
            self.require("references", path, !text.contains("<>"));
        }
    }

    fn wrote(&mut self, scope: &str) {
        self.checked.remove(scope);
        self.unlanded.insert(scope.to_owned());
    }

    /// The sources whose routes led to this attempt's node, each with its outcome.
    fn arrivals<'w>(run: &Run, attempt: &'w Attempt) -> Vec<(&'w Node, Option<&'w str>)> {
        let arrived = |source: &'w Node| {
            let state = sibling(run, attempt, &source.name)?;
            let (outcome, route) = match state.status {
                NodeStatus::Skipped => source.exits().next()?,
                NodeStatus::Done if state.fault.is_some() => source.exits().last()?,
                NodeStatus::Done => {
                    source.exits().find(|(outcome, _)| *outcome == state.outcome.as_deref())?
                }
                _ => return None,
            };
            matches!(route.last(), Route::To(targets) if targets.contains(&attempt.node))
                .then_some((source, outcome))
        };
        attempt.node().sources.iter().filter_map(|&source| arrived(&attempt.workflow[source])).collect()
    }

    fn check_join(&mut self, run: &Run, attempt: &Attempt) {
        let (node, arrivals) = (attempt.node(), Self::arrivals(run, attempt).len());
        let own = self
            .text
            .split("---\n")
            .find(|text| text.starts_with(&format!("name: {}", attempt.workflow.name)));
        let keys = own
            .unwrap()
            .split(&format!("\n  {}:\n", node.name))
            .nth(1)
            .unwrap()
            .split("\n  n")
            .next()
            .unwrap();
        if node.sources.len() > 1 {
            let fits = match node.join {
                Join::All => arrivals == node.sources.len(),
                Join::Any => arrivals == 1 || (arrivals > 1 && keys.contains("join: any")),
            };
            self.require("joins", &attempt.path, fits);
        }
    }
}

impl Watch for Rules<'_> {
    fn claimed(&mut self, run: &Run, attempt: &Attempt) {
        let (path, node) = (&attempt.path, attempt.node());
        self.nodes.insert(path.clone(), node.clone());
        self.check_join(run, attempt);
        if let Kind::Model(model) = &node.kind {
            self.rendered(path, &model.prompt.render(&attempt.values).unwrap());
        }
        let proofs =
            attempt.workflow.proofs.iter().filter(|proof| proof.reaching == Goal::Node(attempt.node));
        for fact in proofs.flat_map(|proof| &proof.needs) {
            let outcome = sibling(run, attempt, &fact.path.join("/")).and_then(|state| state.outcome);
            let rule = if fact.path.len() > 1 { "proofs through a use" } else { "proofs" };
            self.require(rule, path, outcome.as_ref() == Some(&fact.outcome));
        }
        let live = run
            .running()
            .filter(|other| !other.stop)
            .map(|other| &other.path)
            .chain(run.queue().map(|queued| queued.path));
        let others: Vec<_> =
            live.filter(|other| *other != path && other.is_within(&scope(path.as_str()).into())).collect();
        for other in others.into_iter().map(|other| run.definition(other).unwrap()) {
            let clash = is_final(node) || (node.writer && uses_code(other));
            self.require("one user of the code", path, !clash);
        }
        if node.action() == Some(&Action::Apply) {
            let approves = |(source, outcome): &(&Node, _)| {
                matches!(source.kind, Kind::Gate(_)) && *outcome == Some("approve")
            };
            let approved = Self::arrivals(run, attempt).iter().all(approves);
            self.require(
                "apply",
                path,
                approved && self.checked.contains("") && scope(path.as_str()).is_empty(),
            );
        }
        if matches!(&node.kind, Kind::Run(command) if command.sandbox_off) {
            self.require(
                "the sandbox",
                path,
                run.nodes().iter().any(|state| state.outcome.as_deref() == Some("approve")),
            );
        }
    }

    fn happened(&mut self, run: &Run, what: &What) {
        match what {
            What::Waiting(wait) if wait.kind == WaitKind::Gate => self.rendered(&wait.path, &wait.reason),
            What::Faulted { path, fault, .. } => self.require(
                "core's own checks",
                path,
                fault.kind == FaultKind::NotMet
                    || fault.kind == FaultKind::Timeout
                    || fault.kind == FaultKind::Exhausted,
            ),
            What::Answered { answer, .. } => {
                let kinds = ["retry", "back", "override", "skip", "abandon"];
                kinds
                    .into_iter()
                    .filter(|kind| answer.choice.starts_with(kind))
                    .for_each(|kind| *self.seen.entry(kind).or_default() += 1);
            }
            What::Entered { path, .. } => drop(self.unlanded.remove(path.as_str())),
            What::Decided { path, done, .. } if done.outcome == "accepted" => {
                self.require("outputs", path, !done.output["v"].is_null());
                if scope(path.as_str()) == path.as_str() {
                    self.require("landing", path, !self.unlanded.contains(path.as_str()));
                }
            }
            What::Ended(ending) => {
                let has_output = ending.end != End::Accepted || !ending.output["v"].is_null();
                self.require("ends", &Path::default(), has_output && !ending.reason.contains("`prove`"));
                let reached = Goal::End(ending.end.clone());
                let proofs = run.workflow().proofs.iter().filter(|proof| proof.reaching == reached);
                for fact in proofs.flat_map(|proof| &proof.needs) {
                    let path = fact.path.join("/").as_str().into();
                    let outcome = run.node(&path).and_then(|state| state.outcome);
                    self.require("proofs of an end", &path, outcome.as_ref() == Some(&fact.outcome));
                }
            }
            What::Reported { path, report, then, .. } if *then != pawl_core::Then::Discard => {
                let Verdict::Done(done) = &report.verdict else { return };
                let (node, own) = (&self.nodes[path], scope(path.as_str()));
                match (node.action(), done.outcome.as_str()) {
                    (Some(Action::Check), "passed") => drop(self.checked.insert(own.to_owned())),
                    // A `retry` after a block finds what was already done.
                    (Some(Action::Apply), "applied") if *then != pawl_core::Then::Block => {
                        let is_first = !std::mem::replace(&mut self.has_applied, true);
                        self.require("applying once", path, is_first);
                    }
                    (Some(Action::Land), "landed") if !own.is_empty() && self.unlanded.remove(own) => {
                        self.wrote(scope(&own[..own.len() - 1]));
                    }
                    _ if node.writer => self.wrote(own),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
