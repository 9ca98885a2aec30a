//! A workflow that has passed every check. Its ids index it, and all its names are resolved.

mod answer;
mod node;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::ops::Index;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use answer::{Decision, NOT_MET};
pub use node::{
    Command, Do, Each, Gate, Join, Kind, Model, Node, Program, Requirement, Reviews, Use, Verify, Writes,
};

use crate::defect::Source;
use crate::{Budget, Expr, Type, suggest, yaml};

/// A node's position in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

impl From<NodeId> for usize {
    fn from(id: NodeId) -> Self {
        id.0
    }
}

/// A loop's position in [`Workflow::loops`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(pub usize);

/// A checked graph.
#[derive(Debug, Default)]
pub struct Workflow {
    pub name: String,
    pub description: String,
    pub inputs: IndexMap<String, Input>,
    /// No forward route leads to these.
    pub start: Vec<NodeId>,
    /// In file order.
    pub nodes: Vec<Node>,
    /// In the file order of their heads.
    pub loops: Vec<Loop>,
    /// The names in `ends`, without `accepted` and `rejected`.
    pub ends: Vec<String>,
    /// Evaluated when the workflow ends `accepted`.
    pub output: IndexMap<String, Expr>,
    pub proofs: Vec<Proof>,
    pub budget: Budget,
    /// Whether a `sandbox: off` command may run without a person's approval.
    pub ungated: bool,
    /// Those that its nodes name, and the nodes of every workflow that it uses.
    pub resources: BTreeSet<String>,
    pub(crate) ids: HashMap<String, NodeId>,
}

/// One of a workflow's inputs.
#[derive(Clone, Debug)]
pub struct Input {
    pub shape: Type,
    /// `None` if it must be given. An input that may be null defaults to null.
    pub default: Option<Value>,
    /// Another input. This one may be null only if that one is not.
    pub unless: Option<String>,
    pub description: String,
}

/// A head, and the nodes that can lead back to it.
#[derive(Clone, Debug)]
pub struct Loop {
    pub head: NodeId,
    /// The most times that the head may run.
    pub rounds: u32,
    pub parent: Option<LoopId>,
    /// Sorted. It holds the head, and the members of inner loops.
    pub members: Vec<NodeId>,
}

/// Where an outcome leads.
#[derive(Clone, Debug)]
pub enum Route {
    /// On to these nodes, side by side.
    To(Vec<NodeId>),
    End(End),
    Block,
    /// Another round, or `otherwise` once the rounds are spent.
    Back {
        to: LoopId,
        feedback: Option<Expr>,
        otherwise: Box<Route>,
    },
}

impl Route {
    /// This route, and then each `else` behind it.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |route| match route {
            Self::Back { otherwise, .. } => Some(otherwise),
            Self::To(_) | Self::End(_) | Self::Block => None,
        })
    }

    /// Where it leads once every loop is spent.
    pub fn last(&self) -> &Self {
        self.chain().last().unwrap_or(self)
    }
}

/// How a workflow ends. Every end but `Accepted` stops what is still running.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum End {
    Accepted,
    Rejected,
    Named(String),
}

impl End {
    /// The name after `end.`.
    pub fn name(&self) -> &str {
        match self {
            Self::Accepted => "accepted",
            Self::Rejected => "rejected",
            Self::Named(name) => name,
        }
    }
}

impl From<String> for End {
    fn from(name: String) -> Self {
        match name.as_str() {
            "accepted" => Self::Accepted,
            "rejected" => Self::Rejected,
            _ => Self::Named(name),
        }
    }
}

impl From<End> for String {
    fn from(end: End) -> Self {
        end.name().to_owned()
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// An entry of `prove`: what must have happened, and still stand, on reaching a place.
#[derive(Clone, Debug)]
pub struct Proof {
    pub reaching: Goal,
    pub needs: Vec<Fact>,
}

/// The place that a proof speaks of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    Node(NodeId),
    End(End),
}

/// That a node had an outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    /// The names of the `use` nodes around it, outermost first, and then its own.
    pub path: Vec<String>,
    pub outcome: String,
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.path.join("/"), self.outcome)
    }
}

/// Why inputs do not fit a workflow.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the inputs do not fit `{workflow}`: {}", problems.join("; "))]
pub struct InputError {
    pub workflow: String,
    pub problems: Vec<String>,
}

impl Workflow {
    /// The node with this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied()
    }

    /// The nodes with their ids, in file order.
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(at, node)| (NodeId(at), node))
    }

    /// Its nodes and those of all that it uses, once each, with the workflow that holds them.
    pub fn all_nodes(&self) -> Vec<(&Self, &Node)> {
        let (mut nodes, mut left, mut seen) = (Vec::new(), vec![self], HashSet::new());
        while let Some(workflow) = left.pop() {
            nodes.extend(workflow.nodes.iter().map(|node| (workflow, node)));
            let used = workflow.nodes.iter().filter_map(Node::used).map(|used| &**used);
            left.extend(used.filter(|used| seen.insert(std::ptr::from_ref(*used))));
        }
        nodes
    }

    /// The loops that hold a node, innermost first.
    pub fn loops_around(&self, node: NodeId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self[node].within, |&inner| self[inner].parent)
    }

    /// The loop whose head this node is.
    pub fn headed_by(&self, node: NodeId) -> Option<LoopId> {
        self[node].within.filter(|&of| self[of].head == node)
    }

    /// `accepted`, `rejected` and then the declared ends: the outcomes of a node that uses this workflow.
    pub fn all_ends(&self) -> impl Iterator<Item = End> {
        [End::Accepted, End::Rejected].into_iter().chain(self.ends.iter().cloned().map(End::Named))
    }

    /// A goal as a file writes it.
    pub fn goal_name(&self, goal: &Goal) -> String {
        match goal {
            Goal::Node(node) => self[*node].name.clone(),
            Goal::End(end) => format!("end.{end}"),
        }
    }

    /// Checks inputs against their types and fills in the defaults.
    pub fn bind_inputs(&self, mut given: Map<String, Value>) -> Result<Map<String, Value>, InputError> {
        let mut problems: Vec<_> = (given.keys().filter(|name| !self.inputs.contains_key(*name)))
            .map(|name| format!("there is no input `{name}` ({})", suggest(name, self.inputs.keys())))
            .collect();
        let mut bound = Map::new();
        for (name, input) in &self.inputs {
            let Some(value) = given.remove(name).or_else(|| input.default.clone()) else {
                problems.push(format!("`{name}` ({}) is missing", input.shape));
                continue;
            };
            problems.extend(input.shape.check(name, &value).err());
            bound.insert(name.clone(), value);
        }
        let is_null = |name: &String| bound.get(name).is_some_and(Value::is_null);
        for (name, input) in self.inputs.iter().filter(|(name, _)| is_null(name)) {
            let other = input.unless.as_ref().filter(|other| is_null(other));
            problems.extend(other.map(|other| format!("`{name}` or `{other}` is missing")));
        }
        if problems.is_empty() {
            Ok(bound)
        } else {
            Err(InputError { workflow: self.name.clone(), problems })
        }
    }

    /// Reads an input as it is typed on a command line: text as it stands, any other type as YAML or JSON.
    pub fn parse_input(&self, name: &str, text: &str) -> Result<Value, crate::Defects> {
        let Some(input) = self.inputs.get(name).filter(|input| !input.shape.is_text()) else {
            return Ok(text.into());
        };
        // JSON is tried first because an input may be larger than a YAML file.
        serde_json::from_str(text)
            .or_else(|_| Ok(yaml::load(&Source::new(&format!("input {name}"), text))?.json(&input.shape)))
    }
}

impl Index<NodeId> for Workflow {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Index<LoopId> for Workflow {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.0]
    }
}
