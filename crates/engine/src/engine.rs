//! The engine's parts, and the one way in which they commit.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use pawl_steps::{Folders, Sharing, Steps};
use pawl_store::Store;

use crate::drive::PREDECESSOR;
use crate::pool::Pool;
use crate::presence::Presence;
use crate::progress::Progress;
use crate::schedule::{RunId, Scheduler, Terms, Turn};
use crate::stored::Loader;
use crate::{Config, Home, Result, Workflows};

/// An open home. Threads may share it.
///
/// Wherever a method takes a `run`, that is an id, a unique prefix of one, or `last`.
pub struct Engine {
    pub(crate) inner: Arc<Inner>,
    /// Where its user is, which decides what they mean by `last`.
    pub(crate) folder: Option<PathBuf>,
}

/// What the engine shares with its threads.
pub(crate) struct Inner {
    pub home: Home,
    pub config: Config,
    pub terms: Terms,
    pub store: Store,
    pub steps: Steps,
    pub presence: Presence,
    pub loader: Arc<Loader>,
    pub scheduler: Mutex<Scheduler>,
    /// Wakes those who wait on the scheduler for a run to come to rest.
    pub settled: Condvar,
    pub pool: Pool,
    pub progress: Progress,
    /// For each run that this engine has changed, how many events it had before. `drive` tells from there.
    pub untold: Mutex<HashMap<RunId, u64>>,
}

impl Engine {
    /// Reads the user's file and opens the store, which is made on first use.
    pub fn open(home: Home) -> Result<Self> {
        Self::open_with(home, |_| {})
    }

    /// The same, for a program that registers actions of its own.
    pub fn open_with(home: Home, register: impl FnOnce(&mut Steps)) -> Result<Self> {
        let config = home.config()?;
        let name = config.store.as_ref().map(|_| home.name()).transpose()?;
        let presence = Presence::new(home.data().join("owners"), name.as_deref());
        let store = home.store(&config, presence.name())?;
        let mut steps = Steps::new(Folders { cache: home.cache().into(), state: home.data().into() });
        if let Some(name) = &name {
            steps.share(Sharing {
                home: name.clone(),
                remote: config.remote.clone(),
                passwords: config.passwords(),
            });
        }
        register(&mut steps);
        let (lease, actions) =
            (config.lease().as_millis() as u64, steps.custom_actions().map(Into::into).collect());
        let (terms, loader) =
            (Terms { slots: config.slots, lease, home: name, actions }, Arc::<Loader>::default());
        let predecessor = std::env::var(PREDECESSOR).ok();
        let scheduler =
            Mutex::new(Scheduler::new(presence.name(), predecessor, terms.clone(), loader.clone()));
        let (settled, pool, progress, untold) = Default::default();
        let inner = Inner {
            home,
            config,
            terms,
            store,
            steps,
            presence,
            loader,
            scheduler,
            settled,
            pool,
            progress,
            untold,
        };
        Ok(Self { inner: Arc::new(inner), folder: None })
    }

    /// The same engine, for a user in `folder`. If that lies in a repository, `last` is one of its runs.
    pub fn seen_from(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Its folders.
    pub fn home(&self) -> &Home {
        &self.inner.home
    }

    /// This process's name among the owners of work.
    pub fn owner(&self) -> &str {
        self.inner.presence.name()
    }

    /// The user's file, as it was when the engine opened.
    pub fn config(&self) -> &Config {
        &self.inner.config
    }

    /// The workflows that can be found from `folder`.
    pub fn workflows(&self, folder: &Path) -> Workflows {
        Workflows::new(folder, self.home().workflows()).with_actions(self.steps().signatures().clone())
    }

    /// What carries out its attempts.
    pub fn steps(&self) -> &Steps {
        &self.inner.steps
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.inner.pool.close();
    }
}

impl Inner {
    /// Commits a change, together with every result that has come in, and then starts what follows.
    pub(crate) fn commit<T>(
        self: &Arc<Self>,
        name: &str,
        change: impl FnOnce(&mut Turn) -> Result<T>,
    ) -> Result<T> {
        let value = self.commit_with(&mut self.scheduler.lock(), name, change);
        self.call_for_help();
        value
    }

    /// The same under a lock that the caller holds. The caller sees to it that a thread is awake.
    pub(crate) fn commit_with<T>(
        &self,
        scheduler: &mut Scheduler,
        name: &str,
        change: impl FnOnce(&mut Turn) -> Result<T>,
    ) -> Result<T> {
        self.pool.take_results().into_iter().for_each(|finished| scheduler.finish(finished));
        self.presence.announce()?;
        let (value, orders) = scheduler.turn(name, &self.store, &self.presence, change)?;
        self.pool.add(orders.claims);
        if let Some(notify) = &self.config.notify {
            let failures = orders.notices.iter().filter_map(|(run, line)| notify.send(run, line).err());
            failures.for_each(|message| self.progress.warn(message));
        }
        if orders.settled {
            self.settled.notify_all();
        }
        Ok(value)
    }
}
