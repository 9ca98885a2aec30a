//! A run's state, and the calls that concern it as a whole.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use pawl_graph::Workflow;

use crate::budget::Meter;
use crate::items::List;
use crate::state::{Frame, Line, Slot};
use crate::waits::Asked;
use crate::{AttemptId, Damaged, Ending, Event, Lock, Path, Running, Start, Ticket, Time, WaitId, What};

/// One execution of a workflow.
#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) workflow: Arc<Workflow>,
    pub(crate) start: Start,
    /// Every node and item that has begun and has not been reset.
    pub(crate) slots: BTreeMap<Path, Slot>,
    /// The workflows under way, by the `use` that entered each.
    pub(crate) frames: BTreeMap<Path, Frame>,
    /// The items of each `each`.
    pub(crate) lists: BTreeMap<Path, List>,
    /// The scopes: the run's own, and one for each item.
    pub(crate) lines: BTreeMap<Path, Line>,
    pub(crate) queue: BTreeMap<Ticket, Path>,
    pub(crate) running: BTreeMap<AttemptId, Running>,
    pub(crate) waits: BTreeMap<WaitId, Asked>,
    pub(crate) locks: BTreeMap<Path, Lock>,
    /// How many attempts each place has had, over all rounds.
    pub(crate) turns: BTreeMap<Path, u32>,
    /// The gates that have had their answer in advance.
    pub(crate) answered_in_advance: BTreeSet<Path>,
    pub(crate) meter: Meter,
    /// The last ticket, attempt and wait that were handed out.
    pub(crate) last: (Ticket, AttemptId, WaitId),
    pub(crate) paused: bool,
    pub(crate) cancelled: bool,
    pub(crate) ending: Option<Ending>,
    /// Places where a decision may be due. Lists go last, once their items have settled.
    pub(crate) agenda: VecDeque<Path>,
    pub(crate) stirred_lists: BTreeSet<Path>,
    outbox: Vec<Event>,
}

/// Why a call changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejected {
    #[error("that attempt is no longer running")]
    Stale,
    #[error("that wait is over: it was answered, or the run has moved on")]
    MovedOn,
    #[error("`{answer}` is not an answer here; choose from {}", .offered.join(", "))]
    NotOffered { answer: String, offered: Vec<String> },
    #[error("no gate is named `{name}`{}", list_gates(.gates))]
    NoSuchGate { name: String, gates: Vec<String> },
    #[error("the answer's fields do not fit: {0}")]
    Fields(String),
    #[error("edits enter only with an answer that goes back, so that they are checked again")]
    Edits,
    #[error("edits cannot enter while `{0}` is at work on the same code; answer once it has finished")]
    Busy(Path),
    #[error("the run is over")]
    Over,
}

fn list_gates(gates: &[String]) -> String {
    if gates.is_empty() {
        "; this workflow has none".into()
    } else {
        format!("; choose from {}", gates.join(", "))
    }
}

impl Run {
    /// Begins a run.
    pub fn begin(workflow: Arc<Workflow>, start: Start, now: Time) -> Self {
        let mut run = Self::empty(workflow);
        run.emit(What::Began(Box::new(start)), now);
        run.advance(now);
        run
    }

    /// Rebuilds a run from its events.
    pub fn replay(workflow: Arc<Workflow>, events: impl IntoIterator<Item = Event>) -> Result<Self, Damaged> {
        let mut run = Self::empty(workflow);
        events.into_iter().try_for_each(|event| run.apply(&event))?;
        if run.frames.is_empty() { Err(Damaged::NoBeginning) } else { Ok(run) }
    }

    /// Catches up with an event that another process committed.
    pub fn apply(&mut self, event: &Event) -> Result<(), Damaged> {
        self.fold(event)?;
        // Whoever made the event also took the decisions that follow from it.
        self.agenda.clear();
        self.stirred_lists.clear();
        Ok(())
    }

    /// The events added since the last call. Commit them before acting on them.
    pub fn drain(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.outbox)
    }

    /// Starts no more work, and asks running agents to stop.
    pub fn pause(&mut self, now: Time) -> Result<(), Rejected> {
        self.control(!self.paused, What::Paused, now)
    }

    /// Undoes a pause.
    pub fn resume(&mut self, now: Time) -> Result<(), Rejected> {
        self.control(self.paused, What::Resumed, now)
    }

    /// Gives the run up, and asks all that is running to stop.
    pub fn cancel(&mut self, now: Time) -> Result<(), Rejected> {
        self.control(true, What::Cancelled, now)
    }

    fn control(&mut self, changes: bool, what: What, now: Time) -> Result<(), Rejected> {
        if self.cancelled || self.ending.is_some() {
            return Err(Rejected::Over);
        }
        if changes {
            self.emit(what, now);
        }
        Ok(())
    }

    pub(crate) fn emit(&mut self, what: What, at: Time) {
        let event = Event { at, what };
        self.fold(&event).expect("core makes only events that fit the run");
        self.outbox.push(event);
    }

    fn empty(workflow: Arc<Workflow>) -> Self {
        Self {
            workflow,
            start: Start::default(),
            slots: BTreeMap::new(),
            frames: BTreeMap::new(),
            lists: BTreeMap::new(),
            lines: BTreeMap::new(),
            queue: BTreeMap::new(),
            running: BTreeMap::new(),
            waits: BTreeMap::new(),
            locks: BTreeMap::new(),
            turns: BTreeMap::new(),
            answered_in_advance: BTreeSet::new(),
            meter: Meter::default(),
            last: (Ticket(0), AttemptId(0), WaitId(0)),
            paused: false,
            cancelled: false,
            ending: None,
            agenda: VecDeque::new(),
            stirred_lists: BTreeSet::new(),
            outbox: Vec::new(),
        }
    }
}
