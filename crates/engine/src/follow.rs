//! Tells a listener of runs. Events are read back from the store, so it makes no odds who wrote them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use pawl_core::{AttemptId, Path, What};
use pawl_sandbox::Cancel;
use pawl_store::Tx;

use crate::drive::TICK;
use crate::engine::Inner;
use crate::progress::{Line, Mailbox, Tail};
use crate::schedule::RunId;
use crate::stored::read_events;
use crate::{Engine, Error, Logged, QueueReason, Result, Update};

/// How far a listener has got in one run.
#[derive(Default)]
struct Place {
    events: u64,
    /// The attempts in flight in other processes, and how many of their lines have been told.
    elsewhere: BTreeMap<AttemptId, (Path, u64)>,
}

pub(crate) struct Follower<'a> {
    inner: &'a Inner,
    on: &'a mut dyn FnMut(Update),
    /// None for all runs, without their events.
    runs: Option<BTreeMap<RunId, Place>>,
    mailbox: Arc<Mailbox>,
    queued: HashMap<(RunId, Path), QueueReason>,
}

impl<'a> Follower<'a> {
    pub(crate) fn of_all(inner: &'a Inner, on: &'a mut dyn FnMut(Update)) -> Self {
        Self { inner, on, runs: None, mailbox: inner.progress.listen(), queued: HashMap::new() }
    }

    /// Follows each run from this engine's first untold change to it, or else from now.
    pub(crate) fn of_changes(inner: &'a Inner, ids: &[RunId], on: &'a mut dyn FnMut(Update)) -> Result<Self> {
        let places = ids.iter().map(|id| {
            let untold = inner.untold.lock().get(id).copied();
            let place = inner.view(id, |_, loaded| {
                let elsewhere = loaded.run.running().filter(|running| running.owner != inner.presence.name());
                let elsewhere = elsewhere.map(|running| (running.id, (running.path.clone(), 0))).collect();
                Ok(Place { events: untold.unwrap_or(loaded.length), elsewhere })
            });
            match place {
                Err(Error::Damaged { .. }) => {
                    Ok((id.clone(), Place { events: u64::MAX, ..Place::default() }))
                }
                place => Ok((id.clone(), place?)),
            }
        });
        Ok(Self { runs: Some(places.collect::<Result<_>>()?), ..Self::of_all(inner, on) })
    }

    /// Tells what is new. A store that fails is reported by whoever drives.
    pub(crate) fn poll(&mut self) {
        let _ = self.try_poll();
    }

    /// How many events it has told.
    pub(crate) fn told(&self) -> u64 {
        self.runs.iter().flatten().fold(0, |told, (_, place)| told.wrapping_add(place.events))
    }

    fn try_poll(&mut self) -> Result<()> {
        let (inner, mut read) = (self.inner, Vec::new());
        let result = inner.store.read(|tx| {
            let places = self.runs.iter_mut().flatten();
            places
                .map(|(id, place)| place.read(tx, id, inner.presence.name(), &mut read))
                .fold(Ok(()), Result::and)
        });
        // An attempt speaks before it reports, so its lines are here by now if its report was read.
        let mut lines = std::mem::take(&mut *self.mailbox.lock());
        for update in read {
            if let Update::Event(Logged { run, number, .. }) = &update {
                self.tell(&mut lines, |_, id, after| **id == **run && after < *number);
            }
            (self.on)(update);
        }
        self.tell(&mut lines, |runs, id, after| {
            runs.is_none_or(|runs| runs.get(id).is_some_and(|place| after <= place.events))
        });
        let is_followed = |id: &RunId| self.runs.as_ref().is_some_and(|runs| runs.contains_key(id));
        let early =
            lines.into_iter().filter(|line| line.place.as_ref().is_some_and(|(id, _)| is_followed(id)));
        let mut mailbox = self.mailbox.lock();
        early.rev().for_each(|line| mailbox.push_front(line));
        drop(mailbox);
        self.tell_queued();
        result
    }

    /// Tells the lines that are due, and leaves the rest.
    fn tell(
        &mut self,
        lines: &mut VecDeque<Line>,
        is_due: impl Fn(Option<&BTreeMap<RunId, Place>>, &RunId, u64) -> bool,
    ) {
        for line in std::mem::take(lines) {
            match &line.place {
                Some((id, after)) if !is_due(self.runs.as_ref(), id, *after) => lines.push_back(line),
                // Its event says more.
                Some(_) if self.runs.is_some() && matches!(line.update, Update::Performed { .. }) => {}
                _ => (self.on)(line.update),
            }
        }
    }

    fn tell_queued(&mut self) {
        let now: Vec<_> = {
            let scheduler = self.inner.scheduler.lock();
            let queued = scheduler
                .queued()
                .filter(|(id, _)| self.runs.as_ref().is_none_or(|runs| runs.contains_key(*id)));
            queued.map(|(id, queued)| ((id.clone(), queued.path.clone()), queued.reason.clone())).collect()
        };
        for ((id, path), reason) in
            now.iter().filter(|(place, reason)| self.queued.get(place) != Some(reason))
        {
            (self.on)(Update::Queued { run: id.to_string(), path: path.clone(), reason: reason.clone() });
        }
        self.queued = now.into_iter().collect();
    }
}

impl Place {
    fn read(&mut self, tx: &Tx, id: &str, me: &str, updates: &mut Vec<Update>) -> Result<()> {
        let row = tx.run(id)?.ok_or_else(|| Error::NoSuchRun(id.into()))?;
        read_events(tx, &row, self.events, |event| {
            match &event.what {
                What::Started { path, attempt, owner } if owner != me => {
                    drop(self.elsewhere.insert(*attempt, (path.clone(), 0)))
                }
                What::Reported { attempt, .. } => drop(self.elsewhere.remove(attempt)),
                _ => {}
            }
            self.events += 1;
            updates.push(Update::Event(Logged { run: id.into(), number: self.events, event }));
            Ok(())
        })?;
        for (attempt, (path, told)) in &mut self.elsewhere {
            let Tail { total, lines } = Tail::read(tx, id, *attempt);
            let old = lines.len().saturating_sub(total.saturating_sub(*told) as usize);
            updates.extend(lines.into_iter().skip(old).map(|line| Update::Progress {
                run: id.into(),
                path: path.clone(),
                line,
            }));
            *told = total;
        }
        Ok(())
    }
}

impl Engine {
    /// Tells all of a run's events, and then its news, until it is over or `stop`. It drives nothing.
    pub fn follow(&self, run: &str, stop: &Cancel, on: &mut dyn FnMut(Update)) -> Result<()> {
        let id = RunId::from(self.resolve(run)?);
        let runs = Some([(id.clone(), Place::default())].into());
        let mut follower = Follower { runs, ..Follower::of_all(&self.inner, on) };
        loop {
            let is_over = self.inner.view(&id, |_, loaded| Ok(loaded.summary().status.is_final()))?;
            follower.try_poll()?;
            if is_over || stop.wait(TICK) {
                return Ok(());
            }
        }
    }
}
