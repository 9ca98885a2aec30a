//! Keeps runs moving: it ticks the scheduler, so that timers fire and other processes' changes are seen.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use parking_lot::MutexGuard;
use pawl_sandbox::Cancel;

use crate::follow::Follower;
use crate::schedule::{RunId, Scheduler};
use crate::{Engine, Error, Result, Update, now};

/// The longest that a change by another process goes unseen.
pub(crate) const TICK: Duration = Duration::from_millis(20);
/// How long to wait before a store that failed is tried again.
pub(crate) const RETRY: Duration = Duration::from_millis(250);
/// Tells a detached process whose run it is to take over.
pub(crate) const PREDECESSOR: &str = "PAWL_DETACHED_FROM";

impl Engine {
    /// Carries runs on until each has ended, is paused or has only waits left.
    ///
    /// A run that another process drives is followed, and taken over if that process dies. `on` gets
    /// every event since this engine last changed the run. It is called on this thread and may block or
    /// call the engine; the runs go on meanwhile. On `stop`, the runs that this process drives are paused.
    /// It outlasts a server that is away. If one run cannot be read, the others go on, and its error is
    /// given at the end.
    pub fn drive(&self, runs: &[&str], stop: &Cancel, on: Option<&mut dyn FnMut(Update)>) -> Result<()> {
        let ids = self.resolve_all(runs)?;
        let mut follower = on.map(|on| Follower::of_changes(&self.inner, &ids, on)).transpose()?;
        let is_done = |scheduler: &Scheduler| ids.iter().all(|id| scheduler.is_settled(id));
        let wish = Wish::new(self, Some(&ids));
        let mut result = self.attend(follower.as_mut(), stop, is_done);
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
        let mut tell = |error: Error| {
            if told.insert(error.to_string()) {
                self.inner.progress.warn(error.to_string());
            }
        };
        while let Err(error) = self.attend(follower.as_mut(), stop, |scheduler| {
            scheduler.broken().for_each(|(_, error)| tell(error));
            false
        }) {
            tell(error);
            if stop.wait(RETRY) {
                break;
            }
        }
    }

    /// Serves as a worker, which takes up to `capacity` attempts at once from any run, whoever drives it.
    pub fn work(&self, capacity: NonZeroUsize, stop: &Cancel, on: Option<&mut dyn FnMut(Update)>) {
        self.inner.scheduler.lock().work(Some(capacity));
        self.serve(stop, on);
        self.inner.scheduler.lock().work(None);
        // Should this fail, the lease runs out.
        let _ = self.inner.commit("step", |_| Ok(()));
    }

    /// Hands a run to `command`, which must [`drive`](Self::drive) it, and which outlives this process.
    pub fn detach(&self, run: &str, command: Command) -> Result<()> {
        let id = RunId::from(self.resolve(run)?);
        // Until the other process has the run, this one keeps it from any server, whose environment differs.
        let handed = self.hand_over(&id, command);
        self.inner.scheduler.lock().leave(&id);
        handed.and(self.inner.commit("detach", |_| Ok(())))
    }

    fn hand_over(&self, id: &str, mut command: Command) -> Result<()> {
        let look =
            || self.inner.commit("detach", |turn| Ok((turn.is_resting(id)?, turn.is_driven_elsewhere(id)?)));
        let (is_resting, is_driven) = look()?;
        // A driver in another home could not apply the change.
        if is_resting || (is_driven && !self.inner.store.is_shared()) {
            return Ok(());
        }
        command.env(PREDECESSOR, self.inner.presence.name());
        // A group of its own spares it the terminal's Ctrl-C, and the hang-up that a shell sends its jobs.
        let command =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let mut child = command.spawn().map_err(|error| Error::Detach(error.to_string()))?;
        loop {
            let exit = child.try_wait().map_err(|error| Error::Detach(error.to_string()))?;
            match exit {
                _ if look()? != (false, false) => {
                    // A caller that lives long, such as an MCP server, would collect zombies.
                    thread::spawn(move || child.wait());
                    return Ok(());
                }
                Some(exit) => return Err(Error::Detach(format!("its process ended early ({exit})"))),
                None => thread::sleep(TICK / 10),
            }
        }
    }

    /// Ticks until `stop` or `is_done`. With a listener, another thread ticks, so the listener may take its time.
    fn attend(
        &self,
        follower: Option<&mut Follower>,
        stop: &Cancel,
        mut is_done: impl FnMut(&Scheduler) -> bool,
    ) -> Result<()> {
        let Some(follower) = follower else {
            return self.tick_until(|scheduler| is_done(scheduler) || stop.is_cancelled());
        };
        let is_dismissed = AtomicBool::new(false);
        thread::scope(|scope| {
            let ticker = scope.spawn(|| self.tick_until(|_| is_dismissed.load(Ordering::Relaxed)));
            let dismissal = Dismissal { engine: self, is_given: &is_dismissed };
            // It is over once a look after the end brings no event, since the listener may answer a wait.
            let mut done_at = None;
            while !ticker.is_finished() && !stop.is_cancelled() {
                follower.poll();
                let mut scheduler = self.inner.scheduler.lock();
                if !is_done(&scheduler) {
                    self.inner.settled.wait_for(&mut scheduler, TICK);
                } else if done_at.replace(follower.told()) == Some(follower.told()) {
                    break;
                }
            }
            drop(dismissal);
            ticker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn tick_until(&self, mut is_done: impl FnMut(&Scheduler) -> bool) -> Result<()> {
        let inner = &self.inner;
        let (mut scheduler, mut is_away) = (inner.scheduler.lock(), false);
        loop {
            // Results are left to the pool, which commits them when it has no more to do, and so all together.
            if scheduler.is_due(&inner.store, now()) {
                match inner.commit_with(&mut scheduler, "step", |_| Ok(())) {
                    Err(error) if error.is_outage() && !is_done(&scheduler) => {
                        if !std::mem::replace(&mut is_away, true) {
                            inner.progress.warn(format!("{error}; trying again until it is back"));
                        }
                        MutexGuard::unlocked(&mut scheduler, || thread::sleep(RETRY));
                        continue;
                    }
                    result => is_away = result.map(|()| false)?,
                }
            }
            inner.call_for_help();
            // These lines are a courtesy, and no reason to stop a run.
            let _ = inner.progress.store(&inner.store, now());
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

/// Ends a ticking thread, even if the listener beside it panics.
struct Dismissal<'a> {
    engine: &'a Engine,
    is_given: &'a AtomicBool,
}

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        let _scheduler = self.engine.inner.scheduler.lock();
        self.is_given.store(true, Ordering::Relaxed);
        self.engine.inner.settled.notify_all();
    }
}
