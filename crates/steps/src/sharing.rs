//! Lets a run's attempts be carried out in other homes: code is fetched before each, and pushed after.

use std::borrow::Cow;
use std::time::Duration;

use pawl_code::{Published, Remote, Repo, Workspace};
use pawl_core::{Attempt, Verdict};
use pawl_evidence::{Digest, Rev, Scope};
use pawl_sandbox::{Backend, Cancel};
use serde::{Deserialize, Serialize};

use crate::{Error, Prepared, Setup, Steps};

/// The pauses between tries at a remote that fails, in seconds. Work that was paid for is at stake.
const PAUSES: [u64; 3] = [1, 3, 10];

/// This home's place among those that share a store.
#[derive(Clone)]
pub struct Sharing {
    /// Its name.
    pub home: String,
    /// The git URL through which the homes pass code.
    pub remote: Option<String>,
}

/// Where a run on a shared store comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shared {
    pub home: String,
    /// None if it has no code, or if that home has no remote.
    code: Option<Published>,
}

impl Steps {
    /// Says that the store is shared with other homes.
    pub fn share(&mut self, sharing: Sharing) {
        self.sharing = Some(sharing);
    }

    /// Offers a run that is about to start to the other homes, or says why it stays in this one.
    pub(crate) fn offer(&self, prepared: &mut Prepared, cancel: &Cancel) -> Result<(), Error> {
        let Some(Sharing { home, remote }) = &self.sharing else { return Ok(()) };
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

    /// For a run that another home started: what stands in for its repository here.
    pub(crate) fn stand_in(&self, setup: &Setup) -> Result<Option<Repo>, Error> {
        let (Some(Shared { home, code }), Some(root)) = (self.foreign(setup), setup.repository()) else {
            return Ok(None);
        };
        let published = code.as_ref().ok_or_else(|| {
            Error::configuration(format!("the code of this run is only on {home}, which has no `remote`"))
        })?;
        let place = Digest::of(format!("{home}:{}", root.display()));
        let folder = self.folders.cache.join("stand-ins").join(&place.as_str()[..16]);
        Ok(Some(Repo::stand_in(&folder.join(root.file_name().unwrap_or("project".as_ref())), published)?))
    }

    /// Brings these commits of a run to this home.
    pub fn fetch<'a>(
        &self,
        setup: &Setup,
        revs: impl IntoIterator<Item = &'a Rev>,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        let revs: Vec<_> = revs.into_iter().collect();
        self.exchange(setup, cancel, &PAUSES, |workspace, remote| {
            workspace.fetch(remote, revs.iter().copied())
        })
    }

    /// Fetches a commit that may be gone, and that the run can do without.
    pub(crate) fn look_for(&self, setup: &Setup, rev: &Rev, cancel: &Cancel) {
        let _ = self.exchange(setup, cancel, &[], |workspace, remote| workspace.fetch(remote, [rev]));
    }

    /// Makes these commits of a run available to the other homes. It must come before they are recorded.
    pub fn publish<'a>(
        &self,
        setup: &Setup,
        revs: impl IntoIterator<Item = &'a Rev>,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        let revs: Vec<_> = revs.into_iter().collect();
        self.exchange(setup, cancel, &PAUSES, |workspace, remote| {
            workspace.publish(remote, revs.iter().copied())
        })
    }

    /// Takes the commits of a run that has been deleted off the remote.
    pub fn withdraw(&self, setup: &Setup) -> Result<(), Error> {
        self.exchange(setup, &Cancel::default(), &[], Workspace::withdraw)
    }

    fn exchange(
        &self,
        setup: &Setup,
        cancel: &Cancel,
        pauses: &[u64],
        call: impl Fn(&Workspace, Remote) -> Result<(), pawl_code::Error>,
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
        let (workspace, mut pauses) = (self.workspace(setup)?, pauses.iter());
        loop {
            match (call(&workspace, Remote { url, published, cancel }), pauses.next()) {
                (Err(pawl_code::Error::SharedRemote(_)), Some(&pause))
                    if !cancel.wait(Duration::from_secs(pause)) => {}
                (result, _) => return Ok(result?),
            }
        }
    }

    /// Where a run comes from, if that is another home.
    pub(crate) fn foreign<'a>(&self, setup: &'a Setup) -> Option<&'a Shared> {
        let own = self.sharing.as_ref().map(|sharing| &sharing.home);
        setup.shared.as_ref().filter(|shared| Some(&shared.home) != own)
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
