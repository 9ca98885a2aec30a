//! Tells at once whether an owner on this machine has died: each holds a lock on a file of its name,
//! which the kernel drops with the process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;

use parking_lot::Mutex;
use pawl_core::Time;

use crate::home::make_private;
use crate::schedule::World;
use crate::{Result, now};

/// This process among the others that share a home.
pub(crate) struct Presence {
    folder: PathBuf,
    name: String,
    lock: Mutex<Option<File>>,
}

impl Presence {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, name: format!("{}-{}", std::process::id(), random_id()), lock: Mutex::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Becomes visible to other processes. It must come before this owner is named in the store.
    pub(crate) fn announce(&self) -> Result<()> {
        let mut lock = self.lock.lock();
        if lock.is_none() {
            make_private(&self.folder)?;
            let path = self.folder.join(&self.name);
            // It gets its name only once it is locked, or another process could take it for a dead one's.
            let draft = self.folder.join(format!(".{}", self.name));
            let locked = File::create(&draft)
                .and_then(|file| file.lock().and(fs::rename(&draft, &path)).map(|()| file));
            *lock = Some(locked.map_err(|error| pawl_store::Error::io(path, &error))?);
        }
        Ok(())
    }

    /// Whether no other process has announced itself and still lives.
    pub(crate) fn is_alone(&self) -> bool {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let others = files
            .map(|file| file.file_name().to_string_lossy().into_owned())
            .filter(|name| *name != self.name);
        others.filter(|name| self.is_present(name)).count() == 0
    }
}

impl World for Presence {
    fn now(&self) -> Time {
        now()
    }

    /// When in doubt it says yes, and leaves the matter to the lease.
    fn is_present(&self, owner: &str) -> bool {
        if !owner.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return false;
        }
        let path = self.folder.join(owner);
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                let _ = fs::remove_file(path);
                false
            }
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if self.lock.get_mut().is_some() {
            let _ = fs::remove_file(self.folder.join(&self.name));
        }
    }
}

/// Eight characters that are easy to read and type. Without `l`, none can begin like `last`.
pub(crate) fn random_id() -> String {
    const ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
    // A letter first, so that nothing takes an id for a number.
    (0..8)
        .map(|place| char::from(ALPHABET[fastrand::usize(..if place == 0 { 23 } else { ALPHABET.len() })]))
        .collect()
}
