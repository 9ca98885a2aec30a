//! The threads that carry out attempts.
//!
//! None is set aside to commit. One that finds no claim commits the results that have gathered
//! and takes the first claim that follows, so steps in sequence never change thread, and steps that
//! finish together share a sync. Before a thread starts a claim that may be long, it makes sure that
//! one other is looking at whatever is left. That one joins in only once nothing finishes, so quick claims
//! stay on one thread, with its caches, and slow ones get one each.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::engine::Inner;
use crate::schedule::{Claim, Finished};

const MAX_THREADS: usize = 1024;
const STACK: usize = 8 << 20;
/// How long no claim must have finished for another thread to join in.
const STALL: Duration = Duration::from_micros(250);
const IDLE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Pool {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    claims: VecDeque<Claim>,
    results: Vec<Finished>,
    threads: Vec<JoinHandle<()>>,
    /// How many threads are at a claim or a commit.
    at_work: usize,
    finished: u64,
    /// What `finished` was when it last stood still.
    stalled_at: Option<u64>,
    /// A thread has been woken or started, and has not yet joined in.
    is_coming: bool,
    is_committing: bool,
    is_closed: bool,
}

impl State {
    fn has_work(&self) -> bool {
        !self.claims.is_empty() || !(self.results.is_empty() || self.is_committing)
    }

    /// Keeps a thread that was called waiting for as long as the others get along without it.
    fn join_in(state: &mut MutexGuard<Self>) {
        while state.at_work > 0 && state.has_work() && state.stalled_at != Some(state.finished) {
            let before = state.finished;
            MutexGuard::unlocked(state, || thread::sleep(STALL));
            state.stalled_at = Some(before);
        }
        state.is_coming = false;
        state.at_work += 1;
    }
}

impl Pool {
    pub(crate) fn add(&self, claims: Vec<Claim>) {
        self.state.lock().claims.extend(claims);
    }

    pub(crate) fn take_results(&self) -> Vec<Finished> {
        take(&mut self.state.lock().results)
    }

    /// Ends the threads.
    pub(crate) fn close(&self) {
        let threads = {
            let mut state = self.state.lock();
            state.is_closed = true;
            take(&mut state.threads)
        };
        self.wake.notify_all();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

impl Inner {
    /// Sees to it that some thread will look at the claims and results.
    pub(crate) fn call_for_help(self: &Arc<Self>) {
        self.summon(&mut self.pool.state.lock());
    }

    fn summon(self: &Arc<Self>, state: &mut State) {
        if state.is_coming || !state.has_work() {
            return;
        }
        state.is_coming = self.pool.wake.notify_one();
        if state.is_coming {
            return;
        }
        state.threads.retain(|thread| !thread.is_finished());
        // Without a new thread, the work waits for a busy one or for the next tick.
        if state.threads.len() < MAX_THREADS {
            let inner = self.clone();
            let thread = thread::Builder::new()
                .name("pawl-attempts".into())
                .stack_size(STACK)
                .spawn(move || inner.work());
            state.is_coming = thread.is_ok();
            state.threads.extend(thread);
        }
    }

    fn work(self: &Arc<Self>) {
        let mut state = self.pool.state.lock();
        State::join_in(&mut state);
        while !state.is_closed {
            if let Some(claim) = state.claims.pop_front() {
                self.summon(&mut state);
                let finished = MutexGuard::unlocked(&mut state, move || self.perform(&claim));
                state.results.push(finished);
                state.finished += 1;
            } else if !state.results.is_empty() && !state.is_committing {
                state.is_committing = true;
                // The scheduler keeps results that it could not commit. The next tick tries again, and reports.
                let _ = MutexGuard::unlocked(&mut state, || {
                    self.commit_with(&mut self.scheduler.lock(), "step", |_| Ok(()))
                });
                state.is_committing = false;
            } else {
                state.at_work -= 1;
                if self.pool.wake.wait_for(&mut state, IDLE).timed_out() {
                    return;
                }
                State::join_in(&mut state);
            }
        }
    }
}
