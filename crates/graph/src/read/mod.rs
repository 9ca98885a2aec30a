//! Turns a file's tree into a workflow, and finds every defect that can be seen without its graph.
//!
//! Reading never stops at a defect: a stand-in takes the broken part's place, so that the rest is
//! still checked and the defect is reported only once.

mod json_schema;
mod kind;
mod node;
mod route;
mod shape;
mod value;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

#[cfg(test)]
pub(crate) use self::node::keys as node_keys;
use crate::check::{Checker, UnitId};
use crate::defect::{Code, Report, Source, Span, suggest};
use crate::yaml::{Entry, Shape, Tree};
use crate::{Budget, End, Fact, Goal, Input, Loop, LoopId, NodeId, Proof, Type, Workflow};

pub(crate) const TOP_KEYS: [&str; 10] =
    ["name", "description", "inputs", "start", "nodes", "ends", "output", "prove", "budget", "ungated"];
const MAX_NODES: usize = 5000;
const MAX_ROUNDS: u32 = 10_000;

/// A workflow as it was read, with what the prover needs to know beyond the model.
#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) workflow: Workflow,
    /// One for each node.
    pub(crate) written: Vec<Written>,
    /// For each proof, the place of each of its needs.
    pub(crate) needs: Vec<Vec<Span>>,
    /// Whether a route or a node's kind could not be read, so that the graph is not the one meant.
    pub(crate) partial: bool,
}

/// How a node stands in its file.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) name: Span,
    /// One for each outcome, and then the fault's.
    pub(crate) exits: Vec<Span>,
    pub(crate) join: Option<Span>,
    pub(crate) rounds: Option<Span>,
    /// The file of its prompt, if it has one.
    pub(crate) prompt: Option<Arc<Source>>,
    /// The workflow that it uses. Until the check is over, the model holds an empty one instead.
    pub(crate) unit: Option<UnitId>,
    /// What its `with` must be.
    pub(crate) with: Type,
    /// The output of its kind.
    pub(crate) output: Type,
    /// Whether its outcomes are unknown, and were taken from `next`.
    pub(crate) broken: bool,
}

pub(crate) struct Reader<'a, 'l> {
    checker: &'a mut Checker<'l>,
    report: &'a mut Report,
    draft: Draft,
    heads: HashMap<NodeId, LoopId>,
    /// What the file's schemas have come to so far, with their references written out.
    schema_weight: usize,
}

/// Reads a workflow, unless the file is nothing like one.
pub(crate) fn read(tree: &Tree, checker: &mut Checker<'_>, report: &mut Report) -> Option<Draft> {
    let mut reader =
        Reader { checker, report, draft: Draft::default(), heads: HashMap::new(), schema_weight: 0 };
    reader.workflow(tree)?;
    Some(reader.draft)
}

impl Reader<'_, '_> {
    fn workflow(&mut self, tree: &Tree) -> Option<()> {
        if !matches!(tree.shape(), Shape::Map(_)) {
            // A `use` can name any file of the project, so the message quotes none of it.
            let defect = self.report.add(Code::BadValue, &tree.span, "this file is not a workflow");
            defect.help("a workflow is a map with `name`, `start` and `nodes`");
            return None;
        }
        self.only(tree, &TOP_KEYS);
        self.heading(tree);
        let nodes = self.required(tree, "nodes", "add `nodes:`, with each node under its name")?;
        let nodes = self.map(nodes, "nodes by name")?;
        if let Some(extra) = nodes.get(MAX_NODES) {
            let message =
                format_args!("this workflow has {} nodes, and the limit is {MAX_NODES}", nodes.len());
            self.report
                .add(Code::Limit, &extra.key.span, message)
                .help("move some into a workflow that it uses");
            return None;
        }
        self.declare(nodes);
        for entry in nodes {
            self.node(entry);
        }
        let start = self.required(tree, "start", "add `start:` with the node that runs first");
        self.draft.workflow.start = start.and_then(|start| self.node_list(start)).unwrap_or_default();
        self.draft.partial |= self.draft.workflow.start.is_empty();
        for entry in self.entries(tree, "output", "expressions by name") {
            let expr = self.expression(&entry.value);
            self.draft.workflow.output.insert(entry.name().to_owned(), expr);
        }
        for proof in tree.listed("prove") {
            self.proof(proof);
        }
        Some(())
    }

    /// The keys that do not depend on the nodes.
    fn heading(&mut self, tree: &Tree) {
        let file = self.report.source.file.rsplit(['/', ':']).next().unwrap_or_default();
        let stem = file.split('.').next().unwrap_or_default().to_owned();
        self.draft.workflow.name = tree.get("name").and_then(|name| self.line(name)).unwrap_or(stem);
        self.draft.workflow.description = self.description(tree);
        self.draft.workflow.ungated = self.flag(tree, "ungated");
        self.draft.workflow.inputs = self.inputs(tree);
        if let Some(ends) = tree.get("ends") {
            self.draft.workflow.ends = self.names(ends.one_or_many(), "an end", &["accepted", "rejected"]);
        }
        match tree.get("budget").map(Budget::deserialize) {
            Some(Ok(budget)) => self.draft.workflow.budget = budget,
            Some(Err(error)) => self.report.defects.push(error.into_defect(&self.report.source)),
            None => {}
        }
    }

    /// Numbers the nodes and the loops, so that a route can name what comes later in the file.
    fn declare(&mut self, nodes: &[Entry]) {
        for (at, entry) in nodes.iter().enumerate() {
            let head = NodeId(at);
            self.name(&entry.key, "a node", &["block"]);
            self.draft.workflow.ids.insert(entry.name().to_owned(), head);
            if entry.value.get("rounds").is_some() {
                let rounds = self.count(&entry.value, "rounds", MAX_ROUNDS).unwrap_or(1);
                self.heads.insert(head, LoopId(self.heads.len()));
                self.draft.workflow.loops.push(Loop { head, rounds, parent: None, members: Vec::new() });
            }
        }
    }

    fn inputs(&mut self, tree: &Tree) -> IndexMap<String, Input> {
        let entries = self.entries(tree, "inputs", "types by name");
        entries.iter().map(|entry| (entry.name().to_owned(), self.input(entry, entries))).collect()
    }

    fn input(&mut self, Entry { key, value }: &Entry, all: &[Entry]) -> Input {
        self.name(key, "an input", &[]);
        let Some(shape) = value.get("type") else {
            let shape = self.shape(value);
            return Input {
                default: shape.optional().then_some(().into()),
                shape,
                unless: None,
                description: String::new(),
            };
        };
        self.only(value, &["type", "default", "unless", "description"]);
        let shape = self.shape(shape);
        let default = value.get("default").map(|tree| {
            let default = tree.json(&shape);
            if let Err(problem) = shape.check(&"default", &default) {
                self.report
                    .add(Code::TypeMismatch, &tree.span, problem)
                    .help("change the default or the type");
            }
            default
        });
        let default = default.or(shape.optional().then_some(().into()));
        let unless = value.get("unless").and_then(|tree| {
            let other = self.text(tree)?;
            if !shape.optional() || all.iter().all(|input| input.name() != other) {
                self.report
                    .add(Code::BadValue, &tree.span, "`unless` must name an input, on one that may be null")
                    .help("write `{type: string | null, unless: OTHER}`");
            }
            Some(other.to_owned())
        });
        Input { shape, default, unless, description: self.description(value) }
    }

    fn proof(&mut self, tree: &Tree) -> Option<()> {
        const FORM: &str = "write `{reaching: NODE, needs: [NODE.OUTCOME]}`";
        self.map(tree, "`reaching` and `needs`")?;
        self.only(tree, &["reaching", "needs"]);
        let (reaching, needs) = (self.required(tree, "reaching", FORM), self.required(tree, "needs", FORM));
        let reaching = reaching.and_then(|tree| match self.text(tree)?.strip_prefix("end.") {
            Some(name) => self.end(name, &tree.span).map(Goal::End),
            None => self.node_id(tree).map(Goal::Node),
        });
        let (needs, spans) = needs?
            .one_or_many()
            .iter()
            .filter_map(|need| Some((self.fact(need)?, need.span.clone())))
            .unzip();
        self.draft.workflow.proofs.push(Proof { reaching: reaching?, needs });
        self.draft.needs.push(spans);
        Some(())
    }

    fn fact(&mut self, tree: &Tree) -> Option<Fact> {
        let Some((path, outcome)) = self.text(tree)?.rsplit_once('.') else {
            return self.expected(tree, "NODE.OUTCOME", "name the outcome too, as in `check.passed`");
        };
        Some(Fact { path: path.split('/').map(str::to_owned).collect(), outcome: outcome.to_owned() })
    }

    fn end(&mut self, name: &str, span: &Span) -> Option<End> {
        let workflow = &self.draft.workflow;
        let end = workflow.all_ends().find(|end| end.name() == name);
        if end.is_none() {
            let known = suggest(&format!("end.{name}"), workflow.all_ends().map(|end| format!("end.{end}")));
            let defect = self.report.add(Code::UnknownEnd, span, format_args!("there is no end `{name}`"));
            defect.label(known).help("an end of your own must be listed under `ends`");
        }
        end
    }
}
