//! What running attempts say. Listeners in this process get each line; others read the latest from the store.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use pawl_core::{AttemptId, Time, Verdict};
use pawl_store::{RunKey, Store, Tx};
use serde::{Deserialize, Serialize};

use crate::schedule::{Claim, RunId};
use crate::{Result, Update};

const PROGRESS: &str = "progress";
const MAX_LINE: usize = 2000;
const STORED_LINES: usize = 50;
/// A listener that falls further behind than this loses the oldest lines.
const UNREAD_LINES: usize = 2000;
/// How often the lines are stored, in milliseconds.
const STORE_EVERY: u64 = 1000;

/// An attempt's latest lines.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tail {
    /// How many it has said in all.
    pub total: u64,
    pub lines: VecDeque<String>,
}

impl Tail {
    /// What was last stored. These lines are only a courtesy, so damage reads as none.
    pub(crate) fn read(tx: &Tx, run: &str, attempt: AttemptId) -> Self {
        let entry = tx.get(PROGRESS, &name(run, attempt)).ok().flatten();
        entry.and_then(|entry| serde_json::from_slice(&entry.body).ok()).unwrap_or_default()
    }
}

/// News that is in no event. If it is about a run, it follows that many of the run's events.
pub(crate) struct Line {
    pub place: Option<(RunId, u64)>,
    pub update: Update,
}

pub(crate) type Mailbox = Mutex<VecDeque<Line>>;

#[derive(Default)]
pub(crate) struct Progress(Mutex<State>);

#[derive(Default)]
struct State {
    listeners: Vec<Weak<Mailbox>>,
    /// Each attempt's tail, and whether the store lacks some of it.
    tails: BTreeMap<(RunId, AttemptId), (RunKey, Tail, bool)>,
    /// When the oldest line that the store lacks was said.
    unstored_since: Option<Time>,
    /// Warnings that nobody was there to hear.
    unheard: VecDeque<Line>,
}

impl Progress {
    /// A mailbox that fills until it is dropped.
    pub(crate) fn listen(&self) -> Arc<Mailbox> {
        let mut state = self.0.lock();
        let mailbox = Arc::new(Mutex::new(std::mem::take(&mut state.unheard)));
        state.listeners.retain(|listener| listener.strong_count() > 0);
        state.listeners.push(Arc::downgrade(&mailbox));
        mailbox
    }

    pub(crate) fn say(&self, claim: &Claim, line: &str) {
        let line = &line[..line.floor_char_boundary(MAX_LINE)];
        let mut state = self.0.lock();
        state.send(|| Line {
            place: Some((claim.run.clone(), claim.after)),
            update: Update::Progress {
                run: claim.run.to_string(),
                path: claim.attempt.path.clone(),
                line: line.into(),
            },
        });
        state.unstored_since.get_or_insert_with(crate::now);
        let entry = state.tails.entry((claim.run.clone(), claim.attempt.id));
        let (_, tail, is_ahead) = entry.or_insert_with(|| (claim.key, Tail::default(), true));
        push(&mut tail.lines, line.into(), STORED_LINES);
        (tail.total, *is_ahead) = (tail.total + 1, true);
    }

    pub(crate) fn warn(&self, message: String) {
        let line = || Line { place: None, update: Update::Warning { message: message.clone() } };
        let mut state = self.0.lock();
        if !state.send(line) {
            push(&mut state.unheard, line(), 1);
        }
    }

    pub(crate) fn end(&self, claim: &Claim, verdict: &Verdict) {
        let result = || match verdict {
            Verdict::Done(done) => done.outcome.clone(),
            Verdict::Refused(_) => "refused".into(),
            Verdict::Fault(fault) => format!("fault: {}", fault.kind),
            Verdict::Deferred { .. } => "deferred".into(),
            Verdict::Stopped => "parked".into(),
        };
        let mut state = self.0.lock();
        state.tails.remove(&(claim.run.clone(), claim.attempt.id));
        state.send(|| Line {
            place: Some((claim.run.clone(), claim.after)),
            update: Update::Performed {
                run: claim.run.to_string(),
                path: claim.attempt.path.clone(),
                result: result(),
            },
        });
    }

    /// Stores the lines that have waited long enough.
    pub(crate) fn store(&self, store: &Store, now: Time) -> Result<()> {
        let mut due = Vec::new();
        {
            let mut state = self.0.lock();
            if state.unstored_since.take_if(|since| since.0.abs_diff(now.0) >= STORE_EVERY).is_none() {
                return Ok(());
            }
            for ((run, attempt), (key, tail, is_ahead)) in &mut state.tails {
                if std::mem::take(is_ahead) {
                    due.push((name(run, *attempt), *key, serde_json::to_vec(tail)?));
                }
            }
        }
        Ok(store.write(|tx| {
            due.iter().try_for_each(|(name, key, tail)| tx.set(PROGRESS, name, Some(*key), tail))
        })?)
    }
}

impl State {
    /// Whether anybody was listening.
    fn send(&self, line: impl Fn() -> Line) -> bool {
        let listeners = self.listeners.iter().filter_map(Weak::upgrade);
        listeners.map(|mailbox| push(&mut mailbox.lock(), line(), UNREAD_LINES)).count() > 0
    }
}

fn push<T>(latest: &mut VecDeque<T>, item: T, limit: usize) {
    if latest.len() >= limit {
        latest.pop_front();
    }
    latest.push_back(item);
}

fn name(run: &str, attempt: AttemptId) -> String {
    format!("{run}/{}", attempt.0)
}
