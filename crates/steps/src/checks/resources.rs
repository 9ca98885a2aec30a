//! Named locks that keep commands apart, across all of one user's runs on a machine.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::time::Duration;

use pawl_evidence::Digest;

use super::load::undeclared;
use crate::{Context, Error, Io, Steps};

/// Takes these locks. They are held until the result is dropped.
pub(super) fn hold(steps: &Steps, resources: &[String], io: &Io) -> Result<Vec<File>, Error> {
    let folder = steps.folders.cache.join("resources");
    // All take them in one order, so that no two wait for each other.
    let take = |name: &String| {
        let lock =
            fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(Digest::of(name).as_str())));
        let lock = lock.map_err(Error::internal)?;
        let mut waiting = false;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(Error::internal(error)),
                Err(TryLockError::WouldBlock) if !waiting => io.progress(&format!("waiting for {name}")),
                Err(TryLockError::WouldBlock) if io.cancel().wait(Duration::from_millis(50)) => {
                    return Err(Error::Stopped);
                }
                Err(TryLockError::WouldBlock) => {}
            }
            waiting = true;
        }
    };
    BTreeSet::from_iter(resources).into_iter().map(take).collect()
}

/// Takes the node's own `resources`, and those of the command called `name`, for as long as one process runs.
///
/// The engine has kept other nodes away already, but knows nothing of the commands inside a check.
pub(crate) fn hold_for(cx: &Context, name: Option<&str>) -> Result<Vec<File>, Error> {
    let mut resources = cx.attempt.node().resources.clone();
    if let Some(name) = name {
        let (_, command) = cx.setup.project.command(name).ok_or_else(|| undeclared(name))?;
        resources.extend_from_slice(&command.resources);
    }
    hold(cx.steps, &resources, &cx.io)
}
