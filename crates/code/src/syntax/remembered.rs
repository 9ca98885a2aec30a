//! What has been worked out from source files, kept for the life of the process.
//!
//! A run looks at nearly the same files at each of its steps, and parsing them each time would be most of pawl's
//! own time.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use pawl_evidence::Digest;

use super::{Family, Source};

/// How many values of one kind are kept. Most take a few hundred bytes.
const MOST: usize = 100_000;

/// Values by a file's extension and the digest of its text.
pub(crate) struct Remembered<T>(Mutex<BTreeMap<(String, Digest), T>>);

impl<T: Clone> Remembered<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// What `read` makes of this text, now or earlier. None for a file that is not parsed.
    pub(crate) fn get(&self, path: &str, text: &str, read: fn(&Source) -> T) -> Option<T> {
        Family::of(path)?;
        let key = (path.rsplit_once('.')?.1.to_owned(), Digest::of(text));
        if let Some(known) = self.0.lock().get(&key) {
            return Some(known.clone());
        }
        let value = read(&Source::parse(path, text)?);
        let mut known = self.0.lock();
        if known.len() >= MOST {
            known.clear();
        }
        known.insert(key, value.clone());
        Some(value)
    }
}
