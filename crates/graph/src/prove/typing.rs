//! The types of expressions. After a defect a term is `any`, so one mistake is reported once.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::facts::{Demand, Had, Place, Reason};
use super::graph::Graph;
use crate::defect::{Code, Report, Span, suggest};
use crate::expr::{Form, NodeReference, Operator, Term};
use crate::limits::MAX_DEPTH;
use crate::read::Draft;
use crate::{End, Goal, Kind, NodeId, Type};

/// The most parts that an inferred type may have.
const MAX_INFERRED: usize = 1000;

pub(super) struct Typer<'a> {
    pub(super) draft: &'a Draft,
    graph: &'a Graph,
    pub(super) report: &'a mut Report,
    /// The output of each node that has been checked.
    pub(super) outputs: Vec<Type>,
    /// The names in scope. A later one hides an earlier.
    pub(super) names: Vec<(&'static str, Type)>,
    /// When the expression is evaluated.
    pub(super) place: Place,
    pub(super) reads: BTreeSet<NodeId>,
    pub(super) reads_feedback: bool,
    pub(super) demands: Vec<Demand>,
}

impl<'a> Typer<'a> {
    pub(super) fn new(draft: &'a Draft, graph: &'a Graph, report: &'a mut Report) -> Self {
        let inputs = draft.workflow.inputs.iter().map(|(name, input)| (name, input.shape.clone()));
        let feedback =
            Type::object([("node", Type::String), ("outcome", Type::String), ("output", Type::Any)]);
        Self {
            draft,
            graph,
            report,
            outputs: vec![Type::Any; draft.written.len()],
            names: vec![
                ("inputs", Type::object(inputs)),
                ("run", Type::object([("id", Type::String)])),
                ("round", Type::Integer),
                ("feedback", feedback.list()),
            ],
            place: Place::At(Goal::End(End::Accepted)),
            reads: BTreeSet::new(),
            reads_feedback: false,
            demands: Vec::new(),
        }
    }

    pub(super) fn infer(&mut self, term: &Term) -> Type {
        self.term(term, false)
    }

    pub(super) fn condition(&mut self, term: &Term) {
        self.expect(term, "true or false", |shape| *shape == Type::Boolean);
    }

    /// The type of the elements of a term that must be a list.
    pub(super) fn element(&mut self, term: &Term) -> Type {
        self.expect(term, "a list", |shape| matches!(shape, Type::List(_))).element().clone()
    }

    fn expect(&mut self, term: &Term, what: &str, fits: impl Fn(&Type) -> bool) -> Type {
        let shape = self.infer(term);
        if shape == Type::Any || fits(&shape) {
            return shape;
        }
        let help = match &shape {
            _ if fits(shape.present()) => "it may be null: give a default with `??`",
            _ if fits(&Type::Boolean) => "compare it with something, as in `x != null` or `len(x) > 0`",
            _ => "no value is converted to another type",
        };
        self.mismatch(&term.span, format!("expected {what}, but this is `{shape}`"), help)
    }

    fn mismatch(&mut self, span: &Span, message: String, help: &str) -> Type {
        self.report.add(Code::TypeMismatch, span, message).help(help);
        Type::Any
    }

    fn unknown(&mut self, span: &Span, message: String, help: impl std::fmt::Display) -> Type {
        self.report.add(Code::BadReference, span, message).help(help);
        Type::Any
    }

    /// `defaulted` says that a `??` stands ready, should the term refer to a node that has not run.
    fn term(&mut self, term: &Term, defaulted: bool) -> Type {
        if let Some(reference) = term.node_reference() {
            return self.reference(&reference, &term.span, defaulted);
        }
        match &term.form {
            Form::Broken => Type::Any,
            Form::Literal(value) => Type::of(value),
            Form::List(terms) => {
                let shapes: Vec<_> = terms.iter().map(|term| self.infer(term)).collect();
                shapes.into_iter().reduce(|a, b| a.unify(&b).unwrap_or_default()).unwrap_or_default().list()
            }
            Form::Object(fields) => Type::object(fields.iter().map(|(name, term)| (name, self.infer(term)))),
            Form::Text(parts) => {
                parts.iter().for_each(|part| drop(self.infer(part)));
                Type::String
            }
            Form::Name(name) => self.name(name, &term.span),
            Form::Field(of, name, _) if of.is_name("nodes") => {
                let help = format!("write `nodes.{name}.output` or `nodes.{name}.outcome`");
                self.unknown(&term.span, "a node is not a value".to_owned(), help)
            }
            Form::Field(of, name, span) => {
                let shape = self.term(of, defaulted);
                field(&shape, name).unwrap_or_else(|holder| self.no_field(of, holder, name, span))
            }
            Form::Index(list, at) => {
                self.expect(at, "an integer", |shape| *shape == Type::Integer);
                match self.term(list, defaulted).present() {
                    list @ (Type::List(_) | Type::Any) => list.element().clone().nullable(),
                    other => self.mismatch(
                        &list.span,
                        format!("expected a list, but this is `{other}`"),
                        "remove the index",
                    ),
                }
            }
            Form::Not(term) => {
                self.condition(term);
                Type::Boolean
            }
            Form::Len(term) => {
                self.expect(term, "a list or text", |shape| {
                    matches!(shape, Type::List(_) | Type::String | Type::Enum(_))
                });
                Type::Integer
            }
            Form::Unique(list) => {
                self.element(list);
                Type::Boolean
            }
            Form::Bullets(list, heading) => {
                self.element(list);
                self.expect(heading, "text", Type::is_text);
                Type::String
            }
            Form::Quantified { list, condition, .. } => {
                let it = bounded(self.element(list));
                self.names.push(("it", it));
                self.condition(condition);
                self.names.pop();
                Type::Boolean
            }
            Form::Binary(Operator::Default, left, right) => {
                let (a, b) = (self.term(left, true), self.term(right, defaulted));
                let a = if a == Type::Null { &b } else { a.present() };
                combined(a, &b, right).unwrap_or_else(|| {
                    let message = format!("the default is `{b}`, but the value is `{a}`");
                    self.mismatch(&right.span, message, "give a default of the same type, or `null`")
                })
            }
            Form::Binary(operator, left, right) => self.binary(*operator, left, right, &term.span),
        }
    }

    fn binary(&mut self, operator: Operator, left: &Term, right: &Term, span: &Span) -> Type {
        use Operator::{Add, And, Equal, In, NotEqual, Or, Subtract};
        if matches!(operator, And | Or) {
            self.condition(left);
            self.condition(right);
            return Type::Boolean;
        }
        let (a, b) = (self.infer(left), self.infer(right));
        let result = |a: &Type, b: &Type| {
            let both = |wanted: Type| wanted.accepts(a) && wanted.accepts(b);
            match operator {
                Equal | NotEqual => a.unify(b).map(|_| Type::Boolean),
                In if matches!(b, Type::List(_) | Type::Any) => a.unify(b.element()).map(|_| Type::Boolean),
                In => both(Type::String).then_some(Type::Boolean),
                Add | Subtract if both(Type::Number) => a.unify(b),
                Add if both(Type::String) => Some(Type::String),
                Add if both(Type::Any.list()) => combined(a, b, right),
                Add | Subtract => None,
                _ => (both(Type::Number) || both(Type::String)).then_some(Type::Boolean),
            }
        };
        let Some(shape) = result(&a, &b) else {
            let help = match result(a.present(), b.present()) {
                Some(_) => "it may be null: give a default with `??`",
                None => "no value is converted to another type",
            };
            return self.mismatch(span, format!("`{}` cannot take `{a}` and `{b}`", operator.symbol()), help);
        };
        match (operator, &right.form) {
            (Equal | NotEqual, _) => {
                self.check_choice(left, &a, right);
                self.check_choice(right, &b, left);
            }
            (In, Form::List(choices)) => {
                choices.iter().for_each(|choice| self.check_choice(left, &a, choice))
            }
            _ => {}
        }
        shape
    }

    /// Refuses to compare one of a few words with a word that is not among them.
    fn check_choice(&mut self, chosen: &Term, shape: &Type, other: &Term) {
        if let (Type::Enum(words), Form::Literal(Value::String(word))) = (shape.present(), &other.form)
            && (words.len() > 1 || chosen.node_reference().is_some())
            && !words.contains(word)
        {
            self.mismatch(&other.span, format!("the value is never `{word}`"), &suggest(word, words.iter()));
        }
    }

    fn name(&mut self, name: &str, span: &Span) -> Type {
        self.reads_feedback |= name == "feedback";
        if let Some((_, shape)) = self.names.iter().rfind(|(known, _)| *known == name) {
            return shape.clone();
        }
        let workflow = &self.draft.workflow;
        let help = match name {
            "nodes" => "write `nodes.NAME.output` or `nodes.NAME.outcome`".to_owned(),
            "item" => "only a node with `each` has an `item`".to_owned(),
            "it" => "`it` is the element in the condition of `all` or `any`".to_owned(),
            "output" | "decision" => format!("only the `check` of a requirement sees the answer's `{name}`"),
            "diff" => {
                "only the `check` of a requirement sees `diff`, on a node with `reviews` or `diff`".to_owned()
            }
            _ if workflow.inputs.contains_key(name) => format!("did you mean `inputs.{name}`?"),
            _ if workflow.find(name).is_some() => format!("did you mean `nodes.{name}`?"),
            _ => with_minus(name, self.names.iter().map(|(known, _)| *known).chain(["nodes"])),
        };
        self.unknown(span, format!("`{name}` is not known here"), help)
    }

    fn no_field(&mut self, of: &Term, holder: &Type, name: &str, span: &Span) -> Type {
        let known = || with_minus(name, holder.fields().map(|(name, _)| name));
        match (of.node_reference(), holder) {
            _ if of.is_name("inputs") && holder.fields().next().is_none() => self.unknown(
                span,
                format!("there is no input `{name}`"),
                format_args!("declare `inputs: {{{name}: string}}`"),
            ),
            _ if of.is_name("inputs") => self.unknown(span, format!("there is no input `{name}`"), known()),
            (Some(node), Type::Null) => {
                let help = format_args!("give `{}` an `output` with `{name}` in it", node.name);
                self.unknown(span, format!("`{}` has no output", node.name), help)
            }
            (_, Type::Object(_)) => self.unknown(span, format!("there is no field `{name}`"), known()),
            _ => self.unknown(span, format!("`{holder}` has no field `{name}`"), "only an object has fields"),
        }
    }

    fn reference(&mut self, reference: &NodeReference, span: &Span, defaulted: bool) -> Type {
        let NodeReference { name, name_span, part, part_span } = *reference;
        let workflow = &self.draft.workflow;
        let Some(id) = workflow.find(name) else {
            let help = self.report.suggest(name, workflow.ids.keys());
            return self.unknown(name_span, format!("there is no node `{name}`"), help);
        };
        let (node, output) = (&workflow[id], part == "output");
        if !output && part != "outcome" {
            let help = match field(&self.outputs[id.0], part) {
                Ok(shape) if shape != Type::Any => format!("did you mean `output.{part}`?"),
                _ => suggest(part, ["output", "outcome"]),
            };
            return self.unknown(part_span, format!("a node has no `{part}`"), help);
        }
        let reader = match self.place {
            Place::At(Goal::Node(reader)) => Some(reader),
            Place::Leaving(exit) => Some(exit.node).filter(|&reader| reader != id),
            Place::At(Goal::End(_)) => None,
        };
        // Even with a default, the value of a node that may still be running would depend on timing.
        if let Some(reader) =
            reader.filter(|&reader| self.graph.holds(reader) && !self.graph.leads(id, reader))
        {
            if !self.draft.partial {
                let help = "refer to a node that leads here; what an earlier round found is in `feedback`";
                self.unknown(span, format!("`{name}` does not run before `{}`", workflow[reader].name), help);
            }
            return Type::Any;
        }
        self.reads.insert(id);
        if !defaulted {
            // A workflow has an output only once it is accepted.
            let accepted = output && node.each.is_none() && matches!(node.kind, Kind::Use(_));
            self.demands.push(Demand {
                had: Had::any_of(id, if accepted { 1 } else { node.outcomes.len() }),
                place: self.place.clone(),
                reason: Reason::Reference { output },
                source: Arc::clone(&self.report.source),
                span: span.clone(),
            });
        }
        match output {
            _ if self.draft.written[id.0].broken => Type::Any,
            true => self.outputs[id.0].clone(),
            false => Type::one_of(&node.outcomes),
        }
    }
}

/// An inferred type that others will be built from, or `any` if it is huge. A chain of `set` nodes or of
/// `all` could otherwise double or deepen it at every step.
pub(super) fn bounded(shape: Type) -> Type {
    let is_huge = shape.parts().enumerate().any(|(at, (_, depth))| at >= MAX_INFERRED || depth > MAX_DEPTH);
    if is_huge { Type::Any } else { shape }
}

/// The type of a field, taken from each element of a list, or else the type that lacks it.
fn field<'t>(of: &'t Type, name: &str) -> Result<Type, &'t Type> {
    match of {
        Type::Any => Ok(Type::Any),
        Type::Object(fields) => fields.get(name).cloned().ok_or(of),
        Type::List(element) => field(element, name).map(Type::list),
        Type::Nullable(inner) => field(inner, name).map(Type::nullable),
        _ => Err(of),
    }
}

/// The type that covers both operands. An empty list on the right says nothing about the elements.
fn combined(a: &Type, b: &Type, right: &Term) -> Option<Type> {
    let empty = matches!(&right.form, Form::List(terms) if terms.is_empty());
    if empty && matches!(a, Type::List(_)) { Some(a.clone()) } else { a.unify(b) }
}

/// As [`suggest`], but knows that `round-1` was meant as a subtraction.
fn with_minus<'k>(name: &str, known: impl Iterator<Item = &'k str>) -> String {
    let known: Vec<_> = known.collect();
    match name.rsplit_once('-').filter(|(left, _)| known.contains(left)) {
        Some((left, right)) => format!("names may hold hyphens, so minus needs spaces: `{left} - {right}`"),
        None => suggest(name, known),
    }
}
