//! Every result of a run as a numbered version, with the versions that it was built on.
//!
//! Both follow from the events and the pinned workflow, so they are worked out by replay and not stored twice.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use pawl_core::{Artifact, Event, Path, Report, Run, Time, Usage, Verdict, WaitKind, What};
use pawl_graph::{Kind, Node, NodeId, Workflow};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::stored::Loaded;
use crate::{Engine, Result};

/// One result of one node.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ArtifactView {
    pub path: Path,
    /// Counts this node's results from 1, over all rounds, refused ones included.
    pub version: u32,
    pub round: u32,
    pub at: Time,
    /// None if the attempt was refused or faulted, or the gate is still open.
    pub outcome: Option<String>,
    /// One line about the result, or about why there is none.
    pub summary: String,
    pub output: Arc<Value>,
    /// Its prompt, transcript, diff, log and reports.
    pub files: Vec<Artifact>,
    pub model: Option<String>,
    pub usage: Usage,
    /// The versions that it was given.
    pub given: Vec<Given>,
    /// The version of this node that took its place.
    pub replaced_by: Option<u32>,
    /// A version that it was given and that has since been replaced or gone stale.
    pub stale: Option<Given>,
}

/// Names one version of one node's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Given {
    pub path: Path,
    pub version: u32,
}

impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.path, self.version)
    }
}

impl Engine {
    /// Every version of every result of a run, oldest first.
    pub fn artifacts(&self, run: &str) -> Result<Vec<ArtifactView>> {
        self.inner.store.read(|tx| {
            let (row, loader) = (self.row(tx, run)?, &self.inner.loader);
            let kept = loader
                .replay
                .lock()
                .take_if(|kept| (kept.loaded.row.key, &kept.loaded.row.id) == (row.key, &row.id));
            let Replay { mut loaded, mut versions } = match kept {
                Some(kept) => kept,
                None => Replay { loaded: Loaded::at_start(tx, row, loader)?, versions: Versions::default() },
            };
            loaded.catch_up(tx, |run, event| versions.note(run, event))?;
            let all = versions.all.clone();
            *loader.replay.lock() = Some(Replay { loaded, versions });
            Ok(all)
        })
    }
}

/// The run whose results were asked for last. A live page asks at each commit, which then costs only that.
pub(crate) struct Replay {
    loaded: Loaded,
    versions: Versions,
}

/// Versions name each other by their place in `all`.
#[derive(Default)]
struct Versions {
    all: Vec<ArtifactView>,
    /// For each version, those that were given it.
    users: Vec<Vec<usize>>,
    places: HashMap<Path, Place>,
}

#[derive(Default)]
struct Place {
    /// What the attempt under way was given, and its round.
    given: Option<(Vec<usize>, u32)>,
    /// How many versions it has.
    versions: u32,
    /// The latest version that has an outcome.
    current: Option<usize>,
    /// The version of a gate that is open.
    asking: Option<usize>,
}

impl Versions {
    /// Takes in an event, with the run as that event left it.
    fn note(&mut self, run: &Run, Event { at, what }: &Event) {
        match what {
            What::Started { path, .. } | What::Entered { path, .. } | What::Listed { path, .. } => {
                self.place(path).given = Some(self.given(run, path));
            }
            What::Reported { path, report, .. } => self.reported(run, path, *at, report),
            What::Decided { path, done, .. } => {
                self.reported(run, path, *at, &Verdict::Done(done.clone()).into())
            }
            What::Waiting(wait) if wait.kind == WaitKind::Gate => {
                let version = self.add(run, &wait.path, *at, "not answered");
                self.place(&wait.path).asking = Some(version);
            }
            What::Answered { path, answer, .. } => {
                let Some(version) = self.place(path).asking.take() else { return };
                let done = answer.as_result();
                self.all[version].summary = done.summary;
                self.settle(version, &done.outcome, done.output);
            }
            _ => {}
        }
    }

    fn reported(&mut self, run: &Run, path: &Path, at: Time, report: &Report) {
        let summary = match &report.verdict {
            Verdict::Done(done) => done.summary.clone(),
            Verdict::Refused(refusal) => format!("refused: {}", refusal.reason),
            Verdict::Fault(fault) => format!("{}: {}", fault.kind, fault.message),
            Verdict::Deferred { .. } | Verdict::Stopped if report.artifacts.is_empty() => return,
            Verdict::Deferred { .. } | Verdict::Stopped => "cut short".into(),
        };
        let version = self.add(run, path, at, summary.lines().next().unwrap_or_default());
        let view = &mut self.all[version];
        (view.files, view.model, view.usage) = (report.artifacts.clone(), report.model.clone(), report.usage);
        if let Verdict::Done(done) = &report.verdict {
            self.settle(version, &done.outcome, done.output.clone());
        }
    }

    fn add(&mut self, run: &Run, path: &Path, at: Time, summary: &str) -> usize {
        let (given, round) = self.place(path).given.take().unwrap_or_else(|| self.given(run, path));
        let index = self.all.len();
        given.iter().for_each(|&earlier| self.users[earlier].push(index));
        self.place(path).versions += 1;
        self.users.push(Vec::new());
        self.all.push(ArtifactView {
            path: path.clone(),
            version: self.places[path].versions,
            round,
            at,
            outcome: None,
            summary: summary.into(),
            output: Arc::default(),
            files: Vec::new(),
            model: None,
            usage: Usage::default(),
            given: given.iter().map(|&earlier| self.name(earlier)).collect(),
            replaced_by: None,
            stale: None,
        });
        index
    }

    /// Makes a version the current one, and marks all that was built on the one before.
    fn settle(&mut self, version: usize, outcome: &str, output: Arc<Value>) {
        (self.all[version].outcome, self.all[version].output) = (Some(outcome.into()), output);
        let Given { path, version: number } = self.name(version);
        let Some(replaced) = self.place(&path).current.replace(version) else { return };
        self.all[replaced].replaced_by = Some(number);
        let mut causes = vec![replaced];
        while let Some(cause) = causes.pop() {
            for user in std::mem::take(&mut self.users[cause]) {
                if self.all[user].stale.is_none() {
                    self.all[user].stale = Some(self.name(cause));
                    causes.push(user);
                }
            }
        }
    }

    /// The results that lead to a node or that it refers to; for a gate, all that come before it.
    /// An item, and a node that nothing leads to, have what was given to the node around them.
    fn given(&self, run: &Run, path: &Path) -> (Vec<usize>, u32) {
        let (around, prefix) = around(path);
        let mut given = Vec::new();
        let workflow = run.definition(&around).and_then(Node::used).unwrap_or(run.workflow());
        let node = prefix.and(workflow.find(path.node()));
        for id in node.map(|id| earlier(workflow, id)).unwrap_or_default() {
            let sibling = Path::from(format!("{}{}", prefix.unwrap_or_default(), workflow[id].name).as_str());
            let current = self.places.get(&sibling).and_then(|place| place.current);
            given.extend(current.filter(|&version| sibling != *path && self.all[version].stale.is_none()));
        }
        if node.is_none_or(|id| workflow[id].sources.is_empty()) {
            let outer = self.places.get(&around).and_then(|place| place.given.as_ref());
            given.extend(outer.into_iter().flat_map(|(given, _)| given));
        }
        // A switch that went back has been reset by its own event, and its round with it.
        let round = run.node(path).map(|node| node.round).filter(|&round| round > 0);
        let round = round.or(given.iter().map(|&version| self.all[version].round).max());
        (given, round.unwrap_or(1))
    }

    fn place(&mut self, path: &Path) -> &mut Place {
        self.places.entry(path.clone()).or_default()
    }

    fn name(&self, version: usize) -> Given {
        Given { path: self.all[version].path.clone(), version: self.all[version].version }
    }
}

/// The `use` or `each` around a path and, unless the path is an item's, what its siblings' paths begin with.
fn around(path: &Path) -> (Path, Option<&str>) {
    let text = path.as_str();
    if let Some(item) = text.strip_suffix(']') {
        let last = item.rfind(']').unwrap_or(0);
        return (text[..last + item[last..].find('[').unwrap_or(0)].into(), None);
    }
    let prefix = text.strip_suffix(path.node()).unwrap_or_default();
    (prefix.strip_suffix('/').unwrap_or(prefix).into(), Some(prefix))
}

fn earlier(workflow: &Workflow, id: NodeId) -> BTreeSet<NodeId> {
    let node = &workflow[id];
    let mut found: BTreeSet<_> = node.sources.iter().copied().collect();
    let mut open = if matches!(node.kind, Kind::Gate(_)) { node.sources.clone() } else { Vec::new() };
    while let Some(next) = open.pop() {
        open.extend(workflow[next].sources.iter().filter(|&&source| found.insert(source)));
    }
    found.extend(&node.reads);
    found
}
