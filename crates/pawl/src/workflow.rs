//! Builds the document that a workflow's file would hold, so one reader and one prover judge both.

use std::fmt;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::node::Body;
use crate::{Node, Outcome, Route, shape};

/// A workflow that is not yet [checked](crate::Engine::check). It displays as a file that `pawl` can read.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Workflow {
    #[serde(flatten)]
    keys: Entries<Value>,
    #[serde(skip_serializing_if = "Entries::is_empty")]
    inputs: Entries<Value>,
    start: Vec<String>,
    nodes: Entries<Body>,
    #[serde(skip_serializing_if = "Entries::is_empty")]
    output: Entries<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    prove: Vec<Value>,
}

impl Workflow {
    /// A workflow with no nodes.
    pub fn new(name: &str) -> Self {
        Self::default().key("name", name)
    }

    /// Declares an input of the type `T`. An `Option` may be left out.
    pub fn input<T: JsonSchema>(mut self, name: &str) -> Self {
        self.inputs.add(name, json!({"type": shape::written(&shape::taken::<T>())}));
        self
    }

    /// Adds a node, and its route table: a function from each of its outcomes to where that leads.
    ///
    /// ```
    /// # use pawl::{Node, Route, Workflow};
    /// pawl::outcomes! { enum Answer { Yes = "yes", No = "no", Later = "later" } }
    ///
    /// let _ = Workflow::new("ship").node("ask", Node::gate("Ship it?"), |answer| match answer {
    ///     Answer::Yes => Route::accepted(),
    ///     Answer::No => Route::rejected(),
    ///     Answer::Later => Route::block(),
    /// });
    /// ```
    ///
    /// A table that misses an outcome does not compile:
    ///
    /// ```compile_fail,E0004
    /// # use pawl::{Node, Route, Workflow};
    /// pawl::outcomes! { enum Answer { Yes = "yes", No = "no", Later = "later" } }
    ///
    /// let _ = Workflow::new("ship").node("ask", Node::gate("Ship it?"), |answer| match answer {
    ///     Answer::Yes => Route::accepted(),
    ///     Answer::No => Route::rejected(),
    /// });
    /// ```
    pub fn node<O: Outcome>(mut self, name: &str, node: Node<O>, next: impl Fn(O) -> Route) -> Self {
        if self.start.is_empty() {
            self.start.push(name.into());
        }
        self.nodes.add(name, node.routed(next));
        self
    }

    /// Starts at these nodes, and not at the first that was added.
    pub fn start(self, nodes: &[&str]) -> Self {
        Self { start: nodes.iter().map(|&node| node.into()).collect(), ..self }
    }

    /// Gives the value of an expression as a field of an accepted run's output.
    pub fn output(mut self, name: &str, expression: &str) -> Self {
        self.output.add(name, expression.into());
        self
    }

    /// Asks the prover to show that every path to a node or an end has each `NODE.OUTCOME` in `needs`.
    pub fn prove(mut self, reaching: &str, needs: &[&str]) -> Self {
        self.prove.push(json!({"reaching": reaching, "needs": needs}));
        self
    }

    /// Sets any other key of the format, such as `description`, `ends` or `budget`.
    pub fn key(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.keys.add(key, value.into());
        self
    }
}

impl fmt::Display for Workflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string_pretty(self).map_err(|_| fmt::Error)?)
    }
}

/// A map that keeps a repeated key, for the reader to report.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entries<T>(Vec<(String, T)>);

impl<T> Entries<T> {
    pub(crate) fn add(&mut self, key: &str, value: T) {
        self.0.push((key.into(), value));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T: Serialize> Serialize for Entries<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}
