//! What one run holds and wants of all that runs share.
//!
//! Each run's row carries its [`Load`], which is worked out from its state whenever it is saved, so
//! nothing has to be released and nothing can leak.

use std::collections::BTreeSet;

use pawl_core::{Path, Run};
use pawl_graph::{Action, Kind, Node};
use pawl_store::RunRow;
use serde::{Deserialize, Serialize};

use super::reach::is_bound;
use crate::stored::Loaded;

/// The kinds of slot that an attempt can take. They index a [`Load`]'s arrays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Agent,
    Sandbox,
}

impl Lane {
    pub(crate) fn of(node: &Node) -> Option<Self> {
        match &node.kind {
            Kind::Model(_) => Some(Self::Agent),
            Kind::Run(_) => Some(Self::Sandbox),
            Kind::Do(does) => {
                matches!(does.action, Action::Measure | Action::Check | Action::Mutate | Action::Land)
                    .then_some(Self::Sandbox)
            }
            Kind::Gate(_) | Kind::Switch(_) | Kind::Use(_) => None,
        }
    }
}

/// What one run holds and wants.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Load {
    /// It needs no driver, and is listed only for what it holds.
    pub resting: bool,
    /// It holds a run slot.
    pub(super) seated: bool,
    pub(super) used: [usize; 2],
    /// It waits for a slot of that lane, and has none.
    pub(super) starved: [bool; 2],
    pub(super) holds: Vec<Hold>,
    /// The owners of its attempts in flight.
    crew: BTreeSet<String>,
    /// It has work that a worker could start.
    pub(super) open: bool,
    /// It has work that only this home can start.
    pub(super) awaits: Option<String>,
}

/// A node's `resources`, held or asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hold {
    pub(super) path: Path,
    pub(super) names: Vec<String>,
    /// Its place in the line.
    pub(super) ticket: u64,
    pub(super) held: bool,
    /// It spans the steps of a `use`, so it is kept even while its run waits, is paused or has no driver.
    pub(super) lasting: bool,
}

impl Load {
    /// A load that cannot be read counts as busy, so that its run is looked at and saved again.
    pub(crate) fn of(row: &RunRow) -> Self {
        match &row.load {
            Some(bytes) => serde_json::from_slice(bytes).unwrap_or_default(),
            None => Self { resting: true, ..Self::default() },
        }
    }

    pub(crate) fn crew(&self) -> impl Iterator<Item = &str> {
        self.crew.iter().map(String::as_str)
    }

    pub(crate) fn encode(&self) -> serde_json::Result<Option<Vec<u8>>> {
        (!self.is_empty()).then(|| serde_json::to_vec(self)).transpose()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.resting && self.holds.is_empty()
    }

    /// What is left of it without a live process. The commands of one that is only frozen may still be running.
    pub(crate) fn orphaned(mut self, is_frozen: bool) -> Self {
        self.holds.retain(|hold| hold.lasting || (hold.held && is_frozen));
        Self { resting: self.resting, holds: self.holds, ..Self::default() }
    }

    /// It holds nothing and offers nothing, and only says whether its run needs a driver.
    pub(super) fn emptied(self) -> Self {
        Self { resting: self.resting, ..Self::default() }
    }

    pub(crate) fn grant(&mut self, path: &Path) {
        self.holds.iter_mut().filter(|hold| hold.path == *path).for_each(|hold| hold.held = true);
    }

    /// Gives up the run slot, unless an attempt is in flight. Between two steps a run keeps it.
    pub(crate) fn settle(&mut self, run: &Run, starved: [bool; 2]) {
        (self.seated, self.starved) = (run.running().next().is_some(), starved);
    }

    /// Says who is at work on the run, and who could be.
    pub(crate) fn advertise(&mut self, Loaded { run, pins, .. }: &Loaded) {
        let crew: BTreeSet<_> = run.running().map(|running| &running.owner).collect();
        if !crew.iter().copied().eq(&self.crew) {
            self.crew = crew.into_iter().cloned().collect();
        }
        let has_work = |bound| run.queue().any(|work| is_bound(pins, work.node) == bound);
        self.open = has_work(false) || self.holds.iter().any(|hold| !hold.held);
        self.awaits = pins.home.as_ref().filter(|_| has_work(true)).cloned();
    }
}
