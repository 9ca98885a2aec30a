//! The one expression language: conditions, templates and the values under `with`.
//!
//! A value is only ever data. Nothing that an expression yields is parsed or rendered again.

mod eval;
pub(crate) mod parse;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::defect::Span;
use crate::limits;

/// What expressions can refer to.
#[derive(Clone, Debug, Default)]
pub struct Values {
    /// The run's id.
    pub run: String,
    pub inputs: Arc<Value>,
    /// The nodes that have an outcome. A reference to any other is null.
    pub nodes: BTreeMap<String, NodeValue>,
    pub item: Option<Arc<Value>>,
    pub round: u32,
    /// A list of `{node, outcome, output}`. Null counts as an empty one.
    pub feedback: Value,
    /// In a `require` check: the answer's output.
    pub output: Option<Value>,
    /// In a `require` check: the answer's decision.
    pub decision: Option<String>,
    /// In a `require` check of a node with `reviews` or `diff`: the diff that it was shown.
    pub diff: Option<String>,
}

/// What a node left behind.
#[derive(Clone, Debug, Default)]
pub struct NodeValue {
    pub outcome: String,
    pub output: Arc<Value>,
}

/// Why an expression has no value. Only a limit, or a value whose type was not known beforehand, can cause one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot evaluate `{expression}`: {cause}")]
pub struct EvalError {
    pub expression: String,
    pub cause: String,
}

/// A parsed expression. It displays as it was written.
#[derive(Clone, Debug)]
pub struct Expr {
    text: Arc<str>,
    pub(crate) term: Arc<Term>,
}

impl Expr {
    pub(crate) fn new(text: &str, term: Term) -> Self {
        Self { text: text.into(), term: Arc::new(term) }
    }

    /// Its value, which a run may store, and so must be within the [limits](crate::limits).
    pub fn eval(&self, values: &Values) -> Result<Value, EvalError> {
        let value = self.unchecked(values)?;
        limits::check(eval::RESULT, &value).map(|()| value).map_err(|cause| self.error(cause))
    }

    fn unchecked(&self, values: &Values) -> Result<Value, EvalError> {
        eval::eval(&self.term, values).map_err(|cause| self.error(cause))
    }

    /// Its value, which must be true or false.
    pub fn holds(&self, values: &Values) -> Result<bool, EvalError> {
        eval::truth(&self.eval(values)?).map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: String) -> EvalError {
        EvalError { expression: self.text.chars().take(200).collect(), cause }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Text with `{{ expression }}` in it. It displays as it was written.
#[derive(Clone, Debug)]
pub struct Template(pub(crate) Expr);

impl Template {
    /// The text with each value in its place: a string as it is, null as nothing, any other as JSON.
    pub fn render(&self, values: &Values) -> Result<String, EvalError> {
        self.0.unchecked(values).map(|value| eval::text(&value).into_owned())
    }

    /// Whether it places `feedback` itself.
    pub fn mentions_feedback(&self) -> bool {
        let mut found = false;
        self.0.term.walk(&mut |term| found |= matches!(&term.form, Form::Name(name) if name == "feedback"));
        found
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The arguments of a `use` or a `do`.
#[derive(Clone, Debug, Default)]
pub struct With(pub IndexMap<String, Expr>);

impl With {
    /// The value of each argument.
    pub fn eval(&self, values: &Values) -> Result<Map<String, Value>, EvalError> {
        self.0.iter().map(|(name, expr)| Ok((name.clone(), expr.eval(values)?))).collect()
    }
}

/// A part of an expression, and its place in the file.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub(crate) form: Form,
    pub(crate) span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    /// Stands in for what could not be parsed, in a workflow that is therefore refused.
    Broken,
    /// Null, a boolean, a number or a string.
    Literal(Value),
    List(Vec<Term>),
    Object(Vec<(String, Term)>),
    /// The parts of a template, joined as text.
    Text(Vec<Term>),
    Name(String),
    /// The span is that of the field's name.
    Field(Box<Term>, String, Span),
    Index(Box<Term>, Box<Term>),
    Not(Box<Term>),
    Binary(Operator, Box<Term>, Box<Term>),
    Len(Box<Term>),
    Unique(Box<Term>),
    /// A list, and the heading above it.
    Bullets(Box<Term>, Box<Term>),
    /// `all` or `any`, of a list and a condition on `it`.
    Quantified {
        all: bool,
        list: Box<Term>,
        condition: Box<Term>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Default,
    Add,
    Subtract,
}

impl Term {
    /// Visits this term and every term inside it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        match &self.form {
            Form::Broken | Form::Literal(_) | Form::Name(_) => {}
            Form::List(terms) | Form::Text(terms) => terms.iter().for_each(|term| term.walk(visit)),
            Form::Object(fields) => fields.iter().for_each(|(_, term)| term.walk(visit)),
            Form::Field(term, ..) | Form::Not(term) | Form::Len(term) | Form::Unique(term) => {
                term.walk(visit)
            }
            Form::Index(a, b)
            | Form::Bullets(a, b)
            | Form::Binary(_, a, b)
            | Form::Quantified { list: a, condition: b, .. } => {
                a.walk(visit);
                b.walk(visit);
            }
        }
    }

    /// The parts of `nodes.NAME.PART`, if that is what this is.
    pub(crate) fn node_reference(&self) -> Option<NodeReference<'_>> {
        let Form::Field(node, part, part_span) = &self.form else { return None };
        let Form::Field(root, name, name_span) = &node.form else { return None };
        root.is_name("nodes").then_some(NodeReference { name, name_span, part, part_span })
    }

    pub(crate) fn is_name(&self, name: &str) -> bool {
        matches!(&self.form, Form::Name(own) if own == name)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct NodeReference<'a> {
    pub(crate) name: &'a str,
    pub(crate) name_span: &'a Span,
    pub(crate) part: &'a str,
    pub(crate) part_span: &'a Span,
}
