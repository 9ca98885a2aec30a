//! What a fork takes from its source, and which of the source's answers it must not replay.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use pawl_core::Path;
use pawl_graph::{NodeId, Workflow, suggest};
use serde::{Deserialize, Serialize};

use crate::Error;

/// How a run was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// Where it was started. The names of its workflow's files are relative to this.
    pub cwd: PathBuf,
    /// Its `--model` arguments.
    pub models: Vec<String>,
}

/// The nodes whose models are called whatever the journal holds, by their paths without items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AskAgain(Vec<String>);

impl AskAgain {
    /// The node `from` and all that comes after it. Of several with that name, the outermost is meant.
    pub fn starting_at(root: &Workflow, from: &str) -> Result<Self, Error> {
        let from = without_items(&from.into());
        let path = if from.contains('/') { from } else { locate(root, &from)? };
        let (mut paths, mut prefix, mut inside) = (vec![path.clone()], String::new(), Some(root));
        for name in path.split('/') {
            let found = inside.and_then(|workflow| Some((workflow, workflow.find(name)?)));
            let Some((workflow, node)) = found else {
                return Err(unknown(
                    name,
                    inside.into_iter().flat_map(|workflow| &workflow.nodes).map(|node| &node.name),
                ));
            };
            paths.extend(after(workflow, node).map(|later| format!("{prefix}{}", workflow[later].name)));
            prefix += &format!("{name}/");
            inside = workflow[node].used().map(|used| &**used);
        }
        Ok(Self(paths))
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        let path = Path::from(without_items(path).as_str());
        self.0.iter().any(|node| path.is_within(&node.as_str().into()))
    }
}

/// The path of the outermost node with this name.
fn locate(root: &Workflow, name: &str) -> Result<String, Error> {
    let (mut left, mut seen, mut names) =
        (VecDeque::from([(String::new(), root)]), HashSet::new(), Vec::new());
    while let Some((prefix, workflow)) = left.pop_front() {
        if workflow.find(name).is_some() {
            return Ok(prefix + name);
        }
        for node in &workflow.nodes {
            names.push(&node.name);
            let inner = node.used().filter(|inner| seen.insert(Arc::as_ptr(inner)));
            left.extend(inner.map(|inner| (format!("{prefix}{}/", node.name), &**inner)));
        }
    }
    Err(unknown(name, names))
}

/// The nodes that forward edges lead to from `node`.
fn after(workflow: &Workflow, node: NodeId) -> impl Iterator<Item = NodeId> {
    let (mut found, mut left) = (HashSet::new(), vec![node]);
    while let Some(node) = left.pop() {
        left.extend(workflow[node].targets.iter().filter(|target| found.insert(**target)));
    }
    (0..workflow.nodes.len()).map(NodeId).filter(move |node| found.contains(node))
}

fn without_items(path: &Path) -> String {
    path.nodes().collect::<Vec<_>>().join("/")
}

fn unknown<'a>(name: &str, known: impl IntoIterator<Item = &'a String>) -> Error {
    Error::configuration(format!("the workflow has no node `{name}`")).with_hint(suggest(name, known))
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKFLOWS: &str = "
name: outer
start: plan
nodes:
  plan: {ask: Plan., next: tasks}
  tasks: {each: '[1, 2]', use: inner, next: again}
  again: {use: inner, next: end.accepted}
---
name: inner
start: test
nodes:
  test: {ask: Test., next: code}
  code: {ask: Code., next: review}
  review: {ask: Review., next: end.accepted}
";

    #[test]
    fn a_node_and_all_after_it_are_asked_again() {
        let workflow = pawl_graph::check_str(WORKFLOWS).unwrap().workflow;
        let paths =
            ["plan", "tasks[a/b]/test", "tasks[a/b]/code", "tasks[2]/review", "again/test", "again/code"];
        let covered = |from| {
            let again = AskAgain::starting_at(&workflow, from).unwrap();
            paths.into_iter().filter(|path| again.covers(&Path::from(*path))).collect::<Vec<_>>()
        };
        assert_eq!(covered("code"), paths[2..]);
        assert_eq!(covered("tasks"), paths[1..]);
        assert_eq!(covered("again/code"), ["again/code"]);
        assert!(AskAgain::starting_at(&workflow, "plan/code").is_err());
    }
}
