//! Keeps runs moving: it ticks the scheduler, so that timers fire and other processes' changes are seen.

use std::collections::HashSet;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use pawl_sandbox::Cancel;

use crate::follow::Follower;
use crate::schedule::{RunId, Scheduler};
use crate::{Engine, Error, Result, Update, now};

/// The longest that a change by another process goes unseen.
pub(crate) const TICK: Duration = Duration::from_millis(20);
/// How long a server waits before it tries a failed store again.
const RETRY: Duration = Duration::from_secs(1);

impl Engine {
    /// Carries runs on until each has ended, is paused or has only waits left.
    ///
    /// A run that another process drives is followed, and taken over if that process dies. `on` gets
    /// every event since this engine last changed the run. It is called on this thread and may block or
    /// call the engine; the runs go on meanwhile. On `stop`, the runs that this process drives are paused.
    /// If one run cannot be read, the others go on, and its error is given at the end.
    pub fn drive(&self, runs: &[&str], stop: &Cancel, on: Option<&mut dyn FnMut(Update)>) -> Result<()> {
        let ids = self.resolve_all(runs)?;
        let mut follower = on.map(|on| Follower::of_changes(&self.inner, &ids, on)).transpose()?;
        let is_done = |scheduler: &Scheduler| ids.iter().all(|id| scheduler.is_settled(id));
        let wish = Wish::new(self, Some(&ids));
        let mut result = loop {
            let result = beside(follower.as_mut(), || {
                self.tick_until(|scheduler| stop.is_cancelled() || is_done(scheduler))
            });
            // The listener may have answered a wait that it was told of.
            if result.is_err() || stop.is_cancelled() || is_done(&self.inner.scheduler.lock()) {
                break result;
            }
        };
        if result.is_ok() && stop.is_cancelled() {
            result = self.park(&ids);
        }
        let damage =
            self.inner.scheduler.lock().broken().find(|(id, _)| ids.contains(id)).map(|(_, error)| error);
        drop(wish);
        follower.iter_mut().for_each(Follower::poll);
        self.inner.untold.lock().retain(|id, _| !ids.contains(id));
        result.and(damage.map_or(Ok(()), Err))
    }

    /// Drives every unfinished run that no other process does, until `stop`, and then leaves them to the
    /// next process that wants them. It outlasts a failing store. `on` gets all but events, which
    /// [`feed`](Self::feed) has.
    pub fn serve(&self, stop: &Cancel, on: Option<&mut dyn FnMut(Update)>) {
        let mut follower = on.map(|on| Follower::of_all(&self.inner, on));
        let _wish = Wish::new(self, None);
        let mut told = HashSet::new();
        beside(follower.as_mut(), || {
            let mut tell = |error: Error| {
                if told.insert(error.to_string()) {
                    self.inner.progress.warn(error.to_string());
                }
            };
            while let Err(error) = self.tick_until(|scheduler| {
                scheduler.broken().for_each(|(_, error)| tell(error));
                stop.is_cancelled()
            }) {
                tell(error);
                if stop.wait(RETRY) {
                    break;
                }
            }
        });
    }

    /// Hands a run to `command`, which must [`drive`](Self::drive) it, and which outlives this process.
    pub fn detach(&self, run: &str, mut command: Command) -> Result<()> {
        let id = RunId::from(self.resolve(run)?);
        self.inner.scheduler.lock().leave(&id);
        let is_taken = || {
            self.inner.commit("detach", |turn| Ok(turn.is_driven_elsewhere(&id)? || turn.is_resting(&id)?))
        };
        if is_taken()? {
            return Ok(());
        }
        // A group of its own spares it the terminal's Ctrl-C, and the hang-up that a shell sends its jobs.
        let command =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let mut child = command.spawn().map_err(|error| Error::Detach(error.to_string()))?;
        loop {
            let exit = child.try_wait().map_err(|error| Error::Detach(error.to_string()))?;
            match exit {
                _ if is_taken()? => return Ok(()),
                Some(exit) => return Err(Error::Detach(format!("its process ended early ({exit})"))),
                None => thread::sleep(TICK / 10),
            }
        }
    }

    fn tick_until(&self, mut is_done: impl FnMut(&Scheduler) -> bool) -> Result<()> {
        let inner = &self.inner;
        let mut scheduler = inner.scheduler.lock();
        loop {
            inner.commit_with(&mut scheduler, "step", |_| Ok(()))?;
            inner.call_for_help();
            inner.progress.store(&inner.store, now())?;
            if is_done(&scheduler) {
                return Ok(());
            }
            inner.settled.wait_for(&mut scheduler, TICK);
        }
    }

    fn park(&self, ids: &[RunId]) -> Result<()> {
        self.inner.commit("pause", |turn| {
            for id in ids {
                if !turn.is_driven_elsewhere(id)? && !turn.is_resting(id)? {
                    let now = turn.now;
                    // It is refused only if the run is already being cancelled.
                    let _ = turn.run(id)?.run.pause(now);
                }
            }
            Ok(())
        })
    }
}

/// Runs are driven while this lives. Its end stops the attempts that nobody else wants, and awaits them.
struct Wish<'a> {
    engine: &'a Engine,
    runs: Option<&'a [RunId]>,
}

impl<'a> Wish<'a> {
    fn new(engine: &'a Engine, runs: Option<&'a [RunId]>) -> Self {
        engine.inner.scheduler.lock().want(runs);
        Self { engine, runs }
    }
}

impl Drop for Wish<'_> {
    fn drop(&mut self) {
        let inner = &self.engine.inner;
        inner.scheduler.lock().unwant(self.runs);
        // If the store fails now, the attempts count as interrupted when their runs are next driven.
        while self.engine.tick_until(|scheduler| !scheduler.is_draining()).is_err()
            && inner.scheduler.lock().is_draining()
        {
            inner.call_for_help();
            thread::sleep(TICK);
        }
    }
}

/// Does `work`, and meanwhile keeps a listener informed on this thread.
fn beside<T: Send>(follower: Option<&mut Follower>, work: impl FnOnce() -> T + Send) -> T {
    let Some(follower) = follower else { return work() };
    let done = Cancel::default();
    let result = thread::scope(|scope| {
        let worker = scope.spawn(|| (work(), done.cancel()).0);
        while !worker.is_finished() {
            follower.poll();
            if done.wait(TICK) {
                break;
            }
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    follower.poll();
    result
}
