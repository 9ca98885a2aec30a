//! Names one place in a run.

use std::fmt;
use std::sync::Arc;

use pawl_graph::{Node, Workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A node or item, by the way down to it: `tasks[a]/implement`. The empty path is the run itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Path(Arc<str>);

impl Path {
    /// The path as a person types it.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is the run itself.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The last node's own name.
    pub fn node(&self) -> &str {
        self.nodes().last().unwrap_or_default()
    }

    /// The name of each node on the way down, without the items' ids.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        // An item's id may hold `/` or `[`, but never `]`.
        let between_ids = self.0.split(']').filter_map(|piece| piece.split('[').next());
        between_ids.flat_map(|names| names.split('/')).filter(|name| !name.is_empty())
    }

    /// The node that it leads to from `root`, through the workflows that `use` names.
    pub fn node_in<'a>(&self, root: &'a Workflow) -> Option<&'a Node> {
        let mut found: Option<&Node> = None;
        for name in self.nodes() {
            let inside = found.map_or(Some(root), |outer| outer.used().map(|used| &**used))?;
            found = Some(&inside[inside.find(name)?]);
        }
        found
    }

    /// Whether this is `other`, or lies inside it.
    pub fn is_within(&self, other: &Self) -> bool {
        let rest = self.0.strip_prefix(other.as_str());
        other.is_root() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '[']))
    }

    /// The innermost item that this is or lies in, or else the run itself.
    pub fn scope(&self) -> Self {
        self.0[..self.0.rfind(']').map_or(0, |end| end + 1)].into()
    }

    /// A node of the workflow that runs here.
    pub fn child(&self, name: &str) -> Self {
        if self.is_root() { name.into() } else { Self(format!("{self}/{name}").into()) }
    }

    /// An item of this `each`.
    pub(crate) fn item(&self, id: &str) -> Self {
        Self(format!("{self}[{id}]").into())
    }
}

impl From<&str> for Path {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_node_is_found_whatever_the_ids_hold() {
        for path in ["lint", "task/lint", "lint[src/a.rs]", "files[a/[b]/lint", "files[x]/sub/lint[a/[b]"] {
            assert_eq!(Path::from(path).node(), "lint", "{path}");
        }
    }

    #[test]
    fn a_longer_name_is_not_inside_a_shorter_one() {
        let task = Path::from("task");
        assert!(["task", "task/check", "task[a]"].into_iter().all(|path| Path::from(path).is_within(&task)));
        assert!(!Path::from("tasks").is_within(&task));
    }
}
