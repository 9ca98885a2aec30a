//! Takes every expression of a workflow to the type checker, each with the names that it may use.

use std::sync::Arc;

use super::facts::{Demand, Place};
use super::graph::{Graph, exits};
use super::typing::{Typer, bounded};
use crate::defect::{Code, Report};
use crate::read::Draft;
use crate::{Action, Do, End, Goal, Kind, Model, NodeId, Program, Route, Template, Type, Use, With};

/// Returns the type of the workflow's `output`, and what its references demand. Fills in each node's `reads`.
pub(super) fn check(draft: &mut Draft, graph: &Graph, report: &mut Report) -> (Type, Vec<Demand>) {
    let workflow = &draft.workflow;
    let mut typer = Typer::new(draft, graph, report);
    let outside = workflow.iter().map(|(id, _)| id).filter(|&id| !graph.holds(id));
    let reads: Vec<_> = graph.order.iter().copied().chain(outside).map(|id| (id, typer.node(id))).collect();
    typer.place = Place::At(Goal::End(End::Accepted));
    let output = Type::object(workflow.output.iter().map(|(name, expr)| (name, typer.infer(&expr.term))));
    let demands = typer.demands;
    for (id, reads) in reads {
        let node = &mut draft.workflow.nodes[id.0];
        (node.reads, node.reads_feedback) = reads;
    }
    (bounded(output), demands)
}

impl Typer<'_> {
    /// Checks a node's expressions, and returns the nodes that they mention.
    fn node(&mut self, id: NodeId) -> (Vec<NodeId>, bool) {
        let draft = self.draft;
        let (node, written) = (&draft.workflow[id], &draft.written[id.0]);
        let outer = self.names.len();
        self.place = Place::At(Goal::Node(id));
        if let Some(each) = &node.each {
            let item = self.element(&each.list.term);
            self.names.push(("item", item));
        }
        let mut output = written.output.clone();
        match &node.kind {
            Kind::Model(model) => self.model(id, model),
            Kind::Gate(gate) => self.prompt(id, &gate.question),
            Kind::Run(command) => {
                let argv = if let Program::Argv(argv) = &command.program { &argv[..] } else { &[] };
                self.templates(argv.iter().chain(command.env.values()).chain(&command.stdin));
            }
            Kind::Switch(conditions) => conditions.iter().flatten().for_each(|it| self.condition(&it.term)),
            Kind::Do(Do { action: Action::Set, with, .. }) => {
                output = bounded(self.with(with, &written.with))
            }
            Kind::Do(Do { with, .. }) | Kind::Use(Use { with, .. }) => drop(self.with(with, &written.with)),
        }
        self.names.truncate(outer);
        if node.each.is_some() {
            output = Type::object([
                ("id", Type::String),
                ("outcome", Type::String),
                ("output", output.nullable()),
            ])
            .list();
        }
        self.outputs[id.0] = output;
        for (exit, route) in exits(&draft.workflow, id) {
            self.place = Place::Leaving(exit);
            for route in route.chain() {
                if let Route::Back { feedback: Some(feedback), .. } = route {
                    self.infer(&feedback.term);
                }
            }
        }
        (std::mem::take(&mut self.reads).into_iter().collect(), std::mem::take(&mut self.reads_feedback))
    }

    fn model(&mut self, id: NodeId, model: &Model) {
        self.prompt(id, &model.prompt);
        self.templates(&model.read);
        self.names.push(("output", self.draft.written[id.0].output.clone()));
        self.names.push(("decision", Type::one_of(&self.draft.workflow[id].item_outcomes)));
        self.names.extend((model.diff || model.reviews.is_some()).then_some(("diff", Type::String)));
        model
            .require
            .iter()
            .flat_map(|it| it.check.iter().chain(&it.when))
            .for_each(|check| self.condition(&check.term));
    }

    /// A prompt's defects lie in its own file, if it has one.
    fn prompt(&mut self, id: NodeId, prompt: &Template) {
        let source = Arc::clone(self.draft.written[id.0].prompt.as_ref().unwrap_or(&self.report.source));
        let outer = std::mem::replace(&mut self.report.source, source);
        self.templates([prompt]);
        self.report.source = outer;
    }

    fn templates<'t>(&mut self, templates: impl IntoIterator<Item = &'t Template>) {
        for Template(expr) in templates {
            self.infer(&expr.term);
        }
    }

    /// Checks arguments against their parameters, and returns their own type.
    fn with(&mut self, with: &With, wanted: &Type) -> Type {
        Type::object(with.0.iter().map(|(name, expr)| {
            let (given, wanted) = (self.infer(&expr.term), wanted.field(name));
            if !wanted.accepts(&given) {
                let help = match &given {
                    _ if wanted.accepts(given.present()) => "it may be null: give a default with `??`",
                    _ if *wanted.present() == Type::String => {
                        "a lone `{{ }}` keeps its type; with words around it, it is text"
                    }
                    _ => "pass a value of that type",
                };
                let message = format_args!("`{name}` must be `{wanted}`, but this is `{given}`");
                self.report.add(Code::TypeMismatch, &expr.term.span, message).help(help);
            }
            (name, given)
        }))
    }
}
