//! Nodes and routes. A node's type names its outcomes, so its route table can be a `match`.

use std::marker::PhantomData;

use pawl_steps::CUSTOM_CHECK;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::workflow::Entries;
use crate::{Action, Outcome, outcome, shape};

/// What one place in a [`Workflow`](crate::Workflow) does. `O` is its outcomes.
///
/// Prompts, questions and arguments are templates: they may hold `{{ expression }}`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Node<O> {
    body: Body,
    outcomes: PhantomData<O>,
}

/// A node as a file writes it.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Body {
    #[serde(flatten)]
    keys: Entries<Value>,
    #[serde(skip_serializing_if = "Entries::is_empty")]
    with: Entries<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    require: Vec<Value>,
    next: Entries<Value>,
}

impl<O: Outcome> Node<O> {
    fn new(kind: &str, value: impl Into<Value>) -> Self {
        Self { body: Body::default(), outcomes: PhantomData }.key(kind, value)
    }

    /// One answer from a model, which decides among `O`.
    pub fn ask(prompt: &str) -> Self {
        Self::new("ask", prompt).key("decide", outcome::names::<O>())
    }

    /// A coding agent in a checkout, which decides among `O`.
    pub fn agent(prompt: &str) -> Self {
        Self::new("agent", prompt).key("decide", outcome::names::<O>())
    }

    /// Waits for a person to answer with one of `O`.
    pub fn gate(question: &str) -> Self {
        Self::new("gate", question).key("answers", outcome::names::<O>())
    }

    /// Takes the first outcome whose condition holds. The last one's must be `else`.
    pub fn switch<'a>(condition: impl Fn(O) -> &'a str) -> Self {
        Self::new("switch", Value::from_iter(O::ALL.iter().map(|&case| (case.name(), condition(case)))))
    }

    /// Runs the workflow with this name or path. `O` is its ends.
    pub fn workflow(name: &str) -> Self {
        Self::new("use", name)
    }

    /// Calls an action of the program's own.
    pub fn action<A: Action<Outcome = O>>() -> Self {
        Self::new("do", A::NAME)
    }

    /// Gives an argument to an action or a workflow.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.body.with.add(name, value.into());
        self
    }

    /// Asks a model or a person for an output of the type `T`.
    pub fn output<T: JsonSchema>(self) -> Self {
        self.key("output", shape::written(&shape::taken::<T>()))
    }

    /// Has the program's [check](crate::Builder::check) of this name judge a model's answer. The model is told `rule`.
    pub fn require(mut self, check: &str, rule: &str) -> Self {
        self.body.require.push(json!({"id": format!("{CUSTOM_CHECK}{check}"), "rule": rule}));
        self
    }

    /// Makes it the head of a loop, which may run this many times.
    pub fn rounds(self, most: u32) -> Self {
        self.key("rounds", most)
    }

    /// Routes a fault that outlasts its attempts, which would otherwise block.
    pub fn fault(self, route: Route) -> Self {
        self.key("fault", route.0)
    }

    /// Runs it once for each `item` of the list that an expression gives.
    pub fn each(self, list: &str) -> Node<outcome::Each> {
        Node { body: self.key("each", list).body, outcomes: PhantomData }
    }

    /// Sets any other key of the format, such as `role`, `writes`, `join` or `attempts`.
    pub fn key(mut self, key: &str, value: impl Into<Value>) -> Self {
        match (key, value.into()) {
            ("require", Value::Array(requirements)) => self.body.require.extend(requirements),
            (_, value) => self.body.keys.add(key, value),
        }
        self
    }

    pub(crate) fn routed(mut self, next: impl Fn(O) -> Route) -> Body {
        O::ALL.iter().for_each(|&outcome| self.body.next.add(outcome.name(), next(outcome).0));
        self.body
    }
}

impl Node<outcome::Check> {
    /// Runs a program with its arguments, in the sandbox.
    pub fn run(argv: &[&str]) -> Self {
        Self::new("run", argv)
    }
}

macro_rules! built_in {
    ($($action:ident: $outcome:ident),+) => {$(
        impl Node<outcome::$outcome> {
            #[doc = concat!("The built-in action `", stringify!($action), "`.")]
            pub fn $action() -> Self {
                Self::new("do", stringify!($action))
            }
        }
    )+};
}

built_in! {
    measure: Measure, check: Check, mutate: Mutate, land: Land, apply: Apply,
    order: Order, set: Done, put: Put, get: Get
}

/// Where an outcome leads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Route(Value);

impl Route {
    /// On to a node.
    pub fn to(node: &str) -> Self {
        Self::all(&[node])
    }

    /// On to several nodes, which run side by side.
    pub fn all(nodes: &[&str]) -> Self {
        Self(nodes.into())
    }

    /// Back to the head of a loop. With its rounds spent, the run blocks.
    pub fn back(head: &str) -> Self {
        Self(json!({"back": head}))
    }

    /// Back to the head of a loop, or with its rounds spent, along `otherwise`.
    pub fn back_or(head: &str, otherwise: Self) -> Self {
        Self(json!({"back": head, "else": otherwise.0}))
    }

    /// Tells the next round the value of this expression, in place of the node's output. It is for a route back.
    pub fn feedback(self, expression: &str) -> Self {
        // The reader refuses the key on any other route.
        let mut route = if self.0.is_object() { self.0 } else { json!({"to": self.0}) };
        route["feedback"] = expression.into();
        Self(route)
    }

    /// To the end `accepted`.
    pub fn accepted() -> Self {
        Self::end("accepted")
    }

    /// To the end `rejected`.
    pub fn rejected() -> Self {
        Self::end("rejected")
    }

    /// To an end that the workflow lists under `ends`.
    pub fn end(name: &str) -> Self {
        Self(format!("end.{name}").into())
    }

    /// Parks this branch for a person.
    pub fn block() -> Self {
        Self("block".into())
    }
}
