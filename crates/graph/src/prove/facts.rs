//! Settles what references and proofs demand: that a node has had an outcome by the time of some place.
//!
//! Each demand is settled twice, the second time as if a person had skipped its node. Where that
//! would break it, the node loses that answer.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;

use super::flow::{Flow, Rule};
use super::graph::{Exit, Graph};
use crate::check::{Unit, UnitId};
use crate::defect::{Code, Report, Source, Span, suggest};
use crate::read::Draft;
use crate::{End, Goal, NodeId};

/// That a node has had one of some outcomes, which are given by position.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Had {
    node: NodeId,
    /// As ranges, since every reference keeps one and most are to all the outcomes.
    outcomes: Vec<Range<usize>>,
}

impl Had {
    /// One of the first `count` outcomes.
    pub(super) fn any_of(node: NodeId, count: usize) -> Self {
        Self { node, outcomes: std::iter::once(0..count).collect() }
    }

    fn outcomes(&self) -> impl Iterator<Item = usize> {
        self.outcomes.iter().cloned().flatten()
    }

    /// A skip takes the first outcome's route, and does not count as that outcome.
    fn unskipped(&self) -> Self {
        Self { node: self.node, outcomes: self.outcomes.iter().map(|at| at.start.max(1)..at.end).collect() }
    }
}

/// When something is needed.
#[derive(Clone)]
pub(super) enum Place {
    At(Goal),
    /// As this exit is taken.
    Leaving(Exit),
}

pub(super) enum Reason {
    /// A reference to the node's outcome, or with `output` to its output.
    Reference { output: bool },
    /// An entry of `needs`, as it was written.
    Proof(String),
}

pub(super) struct Demand {
    pub(super) had: Had,
    pub(super) place: Place,
    pub(super) reason: Reason,
    pub(super) source: Arc<Source>,
    pub(super) span: Span,
}

/// For each node and exit, the bits that taking it sets.
struct Gives(Vec<BTreeMap<usize, Vec<usize>>>);

impl Rule for Gives {
    fn leave(&self, exit: Exit, _: Option<NodeId>, bits: &mut FixedBitSet) {
        bits.extend(self.0[exit.node.0].get(&exit.index).into_iter().flatten().copied());
    }
}

fn flow<'a>(draft: &'a Draft, graph: &'a Graph, facts: &[&Had]) -> Flow<'a, Gives> {
    let mut gives = vec![BTreeMap::<_, Vec<_>>::new(); draft.workflow.nodes.len()];
    for (bit, had) in facts.iter().enumerate() {
        had.outcomes().for_each(|exit| gives[had.node.0].entry(exit).or_default().push(bit));
    }
    Flow::new(&draft.workflow, graph, facts.len(), Gives(gives))
}

/// Reports the demands that some path breaks, and withdraws the answers that would break the others.
pub(super) fn settle(draft: &mut Draft, graph: &Graph, demands: &[Demand], report: &mut Report) {
    let mut facts = IndexSet::new();
    let bits: Vec<_> = (demands.iter())
        .map(|demand| [demand.had.clone(), demand.had.unskipped()].map(|had| facts.insert_full(had).0))
        .collect();
    let flow = flow(draft, graph, &facts.iter().collect::<Vec<_>>());
    let ends: BTreeMap<_, _> =
        draft.workflow.all_ends().map(|end| (end.clone(), flow.at_end(&end))).collect();
    let mut unskippable = Vec::new();
    for (demand, [had, unskipped]) in demands.iter().zip(bits) {
        let goal = match &demand.place {
            Place::At(goal) => goal.clone(),
            Place::Leaving(exit) => Goal::Node(exit.node),
        };
        let held = match &demand.place {
            _ if matches!(goal, Goal::Node(node) if !graph.holds(node)) => continue,
            Place::At(Goal::Node(node)) => flow.at_node(*node),
            Place::At(Goal::End(end)) => &ends[end],
            Place::Leaving(exit) => &flow.along(*exit, None),
        };
        if !held[had] {
            let path = flow.without(had, &goal, report);
            refuse(draft, demand, &goal, path, report);
        } else if !held[unskipped] {
            unskippable.push(demand.had.node);
        }
    }
    let nodes = &mut draft.workflow.nodes;
    unskippable.into_iter().for_each(|node| nodes[node.0].can_skip = false);
    for demand in demands.iter().filter(|demand| matches!(demand.reason, Reason::Reference { output: true }))
    {
        // The output of an `each` already allows for items that have none.
        let node = &mut nodes[demand.had.node.0];
        node.can_override &= node.each.is_some();
    }
}

fn refuse(draft: &Draft, demand: &Demand, goal: &Goal, path: Vec<String>, report: &mut Report) {
    let (node, place) = (&draft.workflow[demand.had.node], draft.workflow.goal_name(goal));
    let name = &node.name;
    let (code, message, help) = match &demand.reason {
        Reason::Reference { .. } => {
            let done =
                if demand.had.outcomes().count() < node.outcomes.len() { "been accepted" } else { "run" };
            let help = "give a default, as in `... ?? \"\"`, or route every path through it".to_owned();
            (Code::MayNotHaveRun, format!("`{name}` may not have {done} by `{place}`"), help)
        }
        Reason::Proof(fact) => {
            let help = match goal {
                Goal::End(End::Rejected) => {
                    "a person can abandon a run wherever it blocks, so prove another end".into()
                }
                _ if fact.contains('/') && demand.had.outcomes.is_empty() => {
                    format!("the workflow that `{name}` uses can reach each of its ends without it")
                }
                _ => format!("change the routes so that this path, and any like it, passes through `{fact}`"),
            };
            (Code::ProofFailed, format!("`{place}` can be reached without `{fact}`"), help)
        }
    };
    let defect = report.defects.push_mut(demand.source.defect(code, &demand.span, message));
    defect.help(help).path = path;
}

/// The demands of the `prove` entries.
pub(super) fn of_proofs(draft: &Draft, units: &mut [Unit], report: &mut Report) -> Vec<Demand> {
    let mut demands = Vec::new();
    for (proof, spans) in draft.workflow.proofs.iter().zip(&draft.needs) {
        for (fact, span) in proof.needs.iter().zip(spans) {
            match resolve(draft, units, &fact.path, &fact.outcome) {
                Ok(had) => demands.extend(had.map(|had| Demand {
                    had,
                    place: Place::At(proof.reaching.clone()),
                    reason: Reason::Proof(fact.to_string()),
                    source: Arc::clone(&report.source),
                    span: span.clone(),
                })),
                Err((code, message, help)) => drop(report.add(code, span, message).help(help)),
            }
        }
    }
    demands
}

/// A fact in terms of the workflow's own nodes, or `None` if it concerns one that could not be read.
type Resolved = Result<Option<Had>, (Code, String, String)>;

fn resolve(draft: &Draft, units: &mut [Unit], path: &[String], outcome: &str) -> Resolved {
    let workflow = &draft.workflow;
    let Some((name, inner)) = path.split_first() else { return Ok(None) };
    let Some(node) = workflow.find(name) else {
        let help = suggest(name, workflow.nodes.iter().map(|node| &node.name));
        return Err((Code::UnknownNode, format!("there is no node `{name}` in `{}`", workflow.name), help));
    };
    let outcomes = &workflow[node].outcomes;
    let outcomes = match (&draft.written[node.0], inner) {
        (written, _) if written.broken => None,
        (_, []) => Some(vec![outcomes.iter().position(|other| other == outcome).ok_or_else(|| {
            (Code::UnknownOutcome, format!("`{name}` has no outcome `{outcome}`"), suggest(outcome, outcomes))
        })?]),
        (written, _) => match written.unit.filter(|_| workflow[node].each.is_none()) {
            Some(unit) => rely(units, unit, inner, outcome)?,
            None => {
                let help =
                    "only a `use` without `each` has nodes inside it; prove the rest in its own workflow";
                return Err((Code::UnknownNode, format!("no fact leaves `{name}`"), help.to_owned()));
            }
        },
    };
    Ok(outcomes.map(|outcomes| Had { node, outcomes: outcomes.into_iter().map(|at| at..at + 1).collect() }))
}

/// The ends of a used workflow at which a fact holds. No skip inside it can then break the fact there.
fn rely(
    units: &mut [Unit],
    unit: UnitId,
    path: &[String],
    outcome: &str,
) -> Result<Option<Vec<usize>>, (Code, String, String)> {
    let (earlier, rest) = units.split_at_mut(unit);
    let Unit { draft, graph, .. } = &mut rest[0];
    let Some(had) = resolve(draft, earlier, path, outcome)?.filter(|_| graph.sound) else { return Ok(None) };
    let flow = flow(draft, graph, &[&had, &had.unskipped()]);
    let held: Vec<_> = draft.workflow.all_ends().map(|end| flow.at_end(&end)).collect();
    draft.workflow.nodes[had.node.0].can_skip &= held.iter().all(|held| held[0] == held[1]);
    Ok(Some((0..held.len()).filter(|&end| held[end][0]).collect()))
}
