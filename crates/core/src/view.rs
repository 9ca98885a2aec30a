//! Reads where a run stands.

use std::fmt;
use std::sync::Arc;

use pawl_evidence::Scope;
use pawl_graph::{Node, NodeId, Workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::flow::Mark;
use crate::items::Fate;
use crate::state::{Slot, State};
use crate::{Ending, FaultKind, Lock, Path, Run, Start, Usage};

/// Where a run stands as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Running,
    /// Only a person can move it.
    Waiting,
    Pausing,
    Paused,
    Cancelling,
    Cancelled,
    Ended,
}

/// Where one node or item stands in the present round.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct NodeState {
    pub path: Path,
    pub status: NodeStatus,
    pub outcome: Option<String>,
    pub fault: Option<FaultKind>,
    pub round: u32,
    /// Zero until it begins.
    pub attempt: u32,
    pub output: Arc<Value>,
    /// One line about its result, or what its fault was.
    pub summary: String,
    /// For an item, and for nothing else: the items that it needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Vec<Path>>,
}

/// What a node or item is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NodeStatus {
    /// It may yet run.
    Pending,
    Queued,
    Running,
    /// For a person.
    Waiting,
    Done,
    /// A person skipped it, or what it needs.
    Skipped,
    /// It was cut short.
    Stopped,
    /// No route led to it.
    Dead,
}

impl NodeStatus {
    /// Whether it has begun and is not over.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }
}

impl fmt::Display for NodeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Run {
    /// Where the run stands as a whole.
    pub fn status(&self) -> Status {
        let is_quiet = self.running.is_empty();
        match (self.cancelled, self.paused) {
            _ if self.ending.is_some() => Status::Ended,
            (true, _) if is_quiet => Status::Cancelled,
            (true, _) => Status::Cancelling,
            (_, true) if is_quiet => Status::Paused,
            (_, true) => Status::Pausing,
            _ if is_quiet && self.queue.is_empty() && self.locks().all(|lock| self.is_settled(lock)) => {
                Status::Waiting
            }
            _ => Status::Running,
        }
    }

    /// Whether a lock is held, or can be had only once a person lets this run's own holder go on.
    fn is_settled(&self, lock: &Lock) -> bool {
        let is_in_the_way =
            |held: &Lock| held.granted && held.names.iter().any(|name| lock.names.contains(name));
        lock.granted || (!self.waits.is_empty() && self.locks().any(is_in_the_way))
    }

    /// How it ended, if it has.
    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    /// What its model calls have used.
    pub fn usage(&self) -> Usage {
        self.meter.usage
    }

    /// What it began with.
    pub fn start(&self) -> &Start {
        &self.start
    }

    /// The workflow that it runs.
    pub fn workflow(&self) -> &Arc<Workflow> {
        &self.workflow
    }

    /// The code that the node at `path` works on, or else the run's own.
    pub fn scope(&self, path: Option<&Path>) -> Option<&Scope> {
        let root = Path::default();
        let line = path.and_then(|path| self.slots.get(path)).map_or(&root, |slot| &slot.line);
        self.lines[line].code.as_deref()
    }

    /// The node or item at `path`, if it has begun in the present round.
    pub fn node(&self, path: &Path) -> Option<NodeState> {
        self.slots.contains_key(path).then(|| self.state(path, NodeStatus::Pending))
    }

    /// What the workflow says of that node.
    pub fn definition(&self, path: &Path) -> Option<&Node> {
        self.slots.get(path).map(Slot::node)
    }

    /// Every node in file order, each followed by its items and by the nodes that it uses.
    pub fn nodes(&self) -> Vec<NodeState> {
        let mut nodes = Vec::new();
        self.list_frame(&Path::default(), &mut nodes);
        nodes
    }

    fn list_frame(&self, at: &Path, nodes: &mut Vec<NodeState>) {
        let Some(frame) = self.frames.get(at) else { return };
        let is_over = frame.flow.is_over() || self.cancelled || self.ending.is_some();
        for (index, node) in frame.workflow.nodes.iter().enumerate() {
            let is_dead = is_over || frame.flow.mark(NodeId(index)) == Mark::Dead;
            self.list(
                at.child(&node.name),
                if is_dead { NodeStatus::Dead } else { NodeStatus::Pending },
                nodes,
            );
        }
    }

    fn state(&self, path: &Path, unbegun: NodeStatus) -> NodeState {
        let slot = self.slots.get(path);
        let done = slot.and_then(|slot| slot.done.as_deref());
        let fault = slot.and_then(|slot| Some(&slot.fault.as_ref()?.message));
        NodeState {
            path: path.clone(),
            status: slot.map_or(unbegun, status),
            outcome: done.map(|done| done.outcome.clone()),
            fault: slot.and_then(|slot| Some(slot.fault.as_ref()?.kind)),
            round: slot.map_or(0, |slot| self.round(slot)),
            attempt: slot.map_or(0, |slot| slot.tries.spent + 1),
            output: done.map(|done| done.output.clone()).unwrap_or_default(),
            summary: fault.or(done.map(|done| &done.summary)).cloned().unwrap_or_default(),
            needs: None,
        }
    }

    fn list(&self, path: Path, unbegun: NodeStatus, nodes: &mut Vec<NodeState>) {
        nodes.push(self.state(&path, unbegun));
        self.list_frame(&path, nodes);
        let is_open = self.slots.get(&path).is_some_and(|slot| slot.state == State::Open);
        let entries = self.lists.get(&path).map_or(&[][..], |list| &list.entries);
        for entry in entries {
            let unbegun = match entry.fate {
                Fate::Dropped => NodeStatus::Skipped,
                _ if is_open => NodeStatus::Pending,
                _ => NodeStatus::Dead,
            };
            let place = nodes.len();
            self.list(entry.path.clone(), unbegun, nodes);
            nodes[place].needs =
                Some(entry.item.needs.iter().map(|&need| entries[need].path.clone()).collect());
        }
    }
}

fn status(slot: &Slot) -> NodeStatus {
    match slot.state {
        State::Locking | State::Due | State::Queued { .. } => NodeStatus::Queued,
        State::Running | State::Stopping | State::Open => NodeStatus::Running,
        State::Stuck | State::Waiting(_) => NodeStatus::Waiting,
        State::Finished => NodeStatus::Done,
        State::Skipped => NodeStatus::Skipped,
        State::Stopped => NodeStatus::Stopped,
    }
}
