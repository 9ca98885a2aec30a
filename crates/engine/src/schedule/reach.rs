//! Which process may carry out which attempt.
//!
//! Workers take all that can be done anywhere. While there is none, a run's driver does. What acts on the
//! user's own repository or machine is done in the home that started the run.

use std::collections::BTreeSet;

use pawl_graph::{Action, Kind, Node};

use super::Slots;
use crate::QueueReason;
use crate::stored::Pins;

/// What is fixed about one process.
#[derive(Clone)]
pub(crate) struct Terms {
    pub slots: Slots,
    /// How long its lease lasts, in milliseconds.
    pub lease: u64,
    /// The name of its home, if other homes may share the store.
    pub home: Option<String>,
    /// The actions that it has beyond the language's own.
    pub actions: BTreeSet<String>,
}

impl Terms {
    /// How often the lease is renewed, in milliseconds.
    pub(crate) fn beat(&self) -> u64 {
        self.lease / 6
    }

    /// How often owners are checked, in milliseconds. Their deaths write no event.
    pub(crate) fn sweep(&self) -> u64 {
        if self.home.is_some() { 500 } else { 100 }
    }
}

/// The home of an owner on a shared store, with which its name begins.
pub(crate) fn home_of(owner: &str) -> Option<&str> {
    owner.split_once('.').map(|(home, _)| home)
}

/// Whether only the home that started the run can carry this node out.
pub(crate) fn is_bound(pins: &Pins, node: &Node) -> bool {
    pins.stays || node.action() == Some(&Action::Apply) || node.is_unconfined()
}

/// Where one process stands to one run, in one turn.
pub(crate) struct Reach<'a> {
    pub terms: &'a Terms,
    pub drives: bool,
    /// Whether the driver is in this home. Its environment is then the one that the user meant.
    pub is_driven_at_home: bool,
    /// How many more attempts it may take, if it is a worker.
    pub room: Option<usize>,
    pub has_workers: bool,
}

impl Reach<'_> {
    /// Counts an attempt as this process's, or says whose it is.
    pub(crate) fn take(&mut self, pins: &Pins, node: &Node) -> Result<(), QueueReason> {
        let custom = match &node.kind {
            Kind::Do(pawl_graph::Do { action: Action::Custom(name), .. }) => Some(name),
            _ => None,
        };
        let may = match (&pins.home, custom) {
            (Some(home), _) if is_bound(pins, node) && self.terms.home.as_ref() != Some(home) => {
                return Err(QueueReason::Home { name: home.clone() });
            }
            (Some(_), Some(name)) if !self.terms.actions.contains(name) => false,
            _ if is_bound(pins, node) => self.drives || !self.is_driven_at_home,
            _ if self.room.is_some() => true,
            // The driver and the workers may be of a program that lacks the action.
            _ => custom.is_some() || (self.drives && !self.has_workers),
        };
        if !may || self.room == Some(0) {
            return Err(QueueReason::Worker);
        }
        self.room = self.room.map(|room| room - 1);
        Ok(())
    }
}

#[test]
fn an_action_goes_to_whoever_has_it_whoever_drives() {
    let mut bundle = pawl_graph::Bundle::of([(
        "a.yaml",
        "{name: a, start: a, nodes: {a: {do: own, next: end.accepted}}}",
    )]);
    let (with, output) = Default::default();
    let signature = pawl_graph::Signature { outcomes: vec!["done".into()], with, output, uses_code: false };
    bundle.actions.insert("own".into(), signature);
    let workflow = bundle.check().unwrap().workflow;
    let pins = serde_json::json!({"workflow": pawl_evidence::Digest::of(""), "setup": pawl_evidence::Digest::of(""), "job": "", "sources": [], "home": "one", "stays": false});
    let pins: Pins = serde_json::from_value(pins).unwrap();
    let takes = |actions: &[&str], drives, room| {
        let actions = actions.iter().map(ToString::to_string).collect();
        let terms = &Terms { slots: Slots::default(), lease: 0, home: Some("one".into()), actions };
        Reach { terms, drives, is_driven_at_home: true, room, has_workers: true }
            .take(&pins, &workflow.nodes[0])
            .is_ok()
    };
    assert!(takes(&["own"], false, None));
    assert!(!takes(&[], true, None) && !takes(&[], false, Some(1)));
}
