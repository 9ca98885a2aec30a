//! Lets a run's attempts be carried out in other homes: code is fetched before each, and pushed after.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use pawl_code::{Published, REMOTE_TIMEOUT, Remote, Repo, Workspace};
use pawl_core::{Attempt, Verdict};
use pawl_evidence::{Digest, Rev, Scope};
use pawl_sandbox::{Backend, Cancel};
use serde::{Deserialize, Serialize};

use crate::{Context, Error, Prepared, Setup, Steps};

/// How long an attempt is put off when the remote fails.
const PAUSE: Duration = Duration::from_secs(10);
/// How long a call may take that the run can do without.
const SHORT: Duration = Duration::from_secs(20);

/// This home's place among those that share a store.
#[derive(Clone)]
pub struct Sharing {
    /// Its name.
    pub home: String,
    /// The git URL through which the homes pass code.
    pub remote: Option<String>,
    /// Those in that URL and in the store's.
    pub passwords: Vec<String>,
}

/// Where a run on a shared store comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shared {
    home: String,
    /// None if it has no code, or if that home has no remote.
    code: Option<Published>,
}

impl Steps {
    /// Says that the store is shared with other homes.
    pub fn share(&mut self, sharing: Sharing) {
        self.sharing = Some(sharing);
    }

    /// Offers a run that is about to start to the other homes, or says why it stays in this one.
    pub(crate) fn offer_run(&self, prepared: &mut Prepared, cancel: &Cancel) -> Result<(), Error> {
        let Some(Sharing { home, remote, .. }) = &self.sharing else { return Ok(()) };
        let (mut code, mut obstacle) = (None, None);
        match (&prepared.scope, remote) {
            (Some(scope), Some(url)) => {
                let (workspace, label) = (self.workspace(&prepared.setup)?, uuid::Uuid::new_v4().simple());
                code = Some(workspace.publish_start(url, label.to_string(), scope, cancel)?);
                obstacle = workspace.local_need(&scope.head)?;
            }
            (Some(_), None) => obstacle = Some("your file names no `remote` to carry its code".into()),
            (None, _) => {}
        }
        if prepared.setup.backend == Some(Backend::Off) {
            obstacle = Some("it has no sandbox".into());
        }
        prepared.stays = obstacle.is_some();
        prepared.notes.extend(obstacle.map(|why| format!("No other machine can work on this run: {why}")));
        prepared.setup.shared = Some(Shared { home: home.clone(), code });
        Ok(())
    }

    /// A run's setup as it holds here. The sandbox that another machine found says nothing of this one's.
    pub(crate) fn adapt<'a>(&self, setup: &'a Setup) -> Cow<'a, Setup> {
        match self.foreign(setup) {
            Some(_) => Cow::Owned(Setup { backend: None, ..setup.clone() }),
            None => Cow::Borrowed(setup),
        }
    }

    /// For a run that another home started: an empty repository in place of its own.
    pub(crate) fn placeholder(&self, setup: &Setup) -> Result<Option<Repo>, Error> {
        let (Some(Shared { home, code }), Some(root)) = (self.foreign(setup), setup.repository()) else {
            return Ok(None);
        };
        let published = code.as_ref().ok_or_else(|| {
            Error::configuration(format!("the code of this run is only on {home}, which has no `remote`"))
        })?;
        let place = Digest::of(format!("{home}:{}", root.display()));
        let folder = self.folders.cache.join("placeholders").join(&place.as_str()[..16]);
        Ok(Some(Repo::placeholder(&folder.join(root.file_name().unwrap_or("project".as_ref())), published)?))
    }

    /// Brings these commits of a run to this home.
    pub fn fetch<'a>(&self, setup: &Setup, revs: impl IntoIterator<Item = &'a Rev>) -> Result<(), Error> {
        self.exchange(setup, &Cancel::default(), REMOTE_TIMEOUT, |code, remote| code.fetch(remote, revs))
    }

    /// Makes these commits of a run available to the other homes. It must come before they are recorded.
    pub fn publish<'a>(&self, setup: &Setup, revs: impl IntoIterator<Item = &'a Rev>) -> Result<(), Error> {
        self.exchange(setup, &Cancel::default(), REMOTE_TIMEOUT, |code, remote| code.publish(remote, revs))
    }

    /// Takes the commits of a run that is about to be deleted off the remote.
    pub fn withdraw(&self, setup: &Setup) -> Result<(), Error> {
        let withdrawn = self.exchange(setup, &Cancel::default(), REMOTE_TIMEOUT, Workspace::withdraw);
        // An open mirror is not pruned.
        self.close_idle_workspaces();
        withdrawn
    }

    /// Makes a call on the run's part of the remote, if it has one.
    fn exchange<E: Into<Error>>(
        &self,
        setup: &Setup,
        cancel: &Cancel,
        timeout: Duration,
        call: impl FnOnce(&Workspace, Remote) -> Result<(), E>,
    ) -> Result<(), Error> {
        let Some(published) = setup.shared.as_ref().and_then(|shared| shared.code.as_ref()) else {
            return Ok(());
        };
        let url = self.sharing.as_ref().and_then(|sharing| sharing.remote.as_deref()).ok_or_else(|| {
            Error::configuration("the code of this run is on a git remote, and this machine names none")
                .with_hint(
                    "Set `remote` in its file, or PAWL_REMOTE, to the one that the others use".to_owned(),
                )
        })?;
        call(&*self.workspace(setup)?, Remote { url, published, cancel, timeout }).map_err(Into::into)
    }

    /// Tells apart the placeholders that a run of another home may need.
    pub(crate) fn placeholder_key(&self, setup: &Setup) -> Option<String> {
        let Shared { home, code } = self.foreign(setup)?;
        Some(format!("{home} {:?}", code.as_ref().map(Published::layout)))
    }

    /// Where a run comes from, if that is another home.
    fn foreign<'a>(&self, setup: &'a Setup) -> Option<&'a Shared> {
        let own = self.sharing.as_ref().map(|sharing| &sharing.home);
        setup.shared.as_ref().filter(|shared| Some(&shared.home) != own)
    }
}

impl Context<'_> {
    /// Fetches commits that the attempt needs.
    pub(crate) fn fetch<'a>(&self, revs: impl IntoIterator<Item = &'a Rev>) -> Result<(), Error> {
        self.insist(|workspace, remote| workspace.fetch(remote, revs))
    }

    /// Pushes the commits that its result names.
    pub(crate) fn publish<'a>(&self, revs: impl IntoIterator<Item = &'a Rev>) -> Result<(), Error> {
        self.insist(|workspace, remote| workspace.publish(remote, revs))
    }

    /// Fetches a commit that may be gone, and that the attempt can do without.
    pub(crate) fn look_for(&self, rev: &Rev) {
        let _ = self
            .steps
            .exchange(self.setup, self.io.cancel(), SHORT, |code, remote| code.fetch(remote, [rev]));
    }

    /// Tries to push a draft, even once the attempt has been told to stop. Whether other homes can have it.
    pub(crate) fn try_publish(&self, draft: &Rev) -> bool {
        let pushed = self
            .steps
            .exchange(self.setup, &Cancel::default(), SHORT, |code, remote| code.publish(remote, [draft]));
        self.setup.shared.is_some() && pushed.is_ok()
    }

    /// A remote that fails puts the attempt off, which keeps what it has paid for. A command outside the sandbox
    /// may have acted, so it is not run again unasked.
    fn insist(
        &self,
        call: impl FnOnce(&Workspace, Remote) -> Result<(), pawl_code::Error>,
    ) -> Result<(), Error> {
        self.steps.exchange(self.setup, self.io.cancel(), REMOTE_TIMEOUT, |code, remote| {
            match call(code, remote) {
                Err(error @ pawl_code::Error::SharedRemote(_)) if !self.attempt.node().is_unconfined() => {
                    Err(Error::Deferred {
                        until: (SystemTime::now() + PAUSE).into(),
                        reason: error.to_string(),
                    })
                }
                result => Ok(result?),
            }
        })
    }
}

/// The commits that an attempt works from.
pub(crate) fn given(attempt: &Attempt) -> Vec<&Rev> {
    let scopes = attempt.scope.iter().chain(attempt.landing.iter().map(|landing| &landing.parent));
    scopes
        .flat_map(Scope::revs)
        .chain(attempt.refusals.iter().filter_map(|refusal| refusal.draft.as_ref()))
        .collect()
}

/// The commits that its verdict names.
pub(crate) fn made(verdict: &Verdict) -> Vec<&Rev> {
    match verdict {
        Verdict::Done(done) => done.scope.iter().chain(&done.parent).flat_map(Scope::revs).collect(),
        Verdict::Refused(refusal) => refusal.draft.iter().collect(),
        Verdict::Fault(_) | Verdict::Deferred { .. } | Verdict::Stopped => Vec::new(),
    }
}
