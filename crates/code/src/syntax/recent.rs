//! The latest parses. One change is sorted into its parts by the gate, each check, the reviewer and the
//! approver, and parsing its files each time would be most of pawl's own time in a run.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tree_sitter::Tree;

use super::Embedded;

/// How much source is remembered. Its trees are many times larger.
const MOST_BYTES: usize = 1 << 20;
const MOST_FILES: usize = 64;

static RECENT: Mutex<VecDeque<Arc<Parsed>>> = Mutex::new(VecDeque::new());

pub(super) struct Parsed {
    path: String,
    text: String,
    pub tree: Tree,
    pub embedded: OnceLock<Vec<Embedded>>,
}

/// The parse of this very text, from memory or else from `parse`.
pub(super) fn parsed(path: &str, text: &str, parse: impl FnOnce() -> Option<Tree>) -> Option<Arc<Parsed>> {
    if let Some(known) = RECENT.lock().iter().find(|known| known.path == path && known.text == text) {
        return Some(known.clone());
    }
    let parsed =
        Arc::new(Parsed { path: path.into(), text: text.into(), tree: parse()?, embedded: OnceLock::new() });
    let mut recent = RECENT.lock();
    recent.push_front(parsed.clone());
    while recent.len() > MOST_FILES || recent.iter().map(|known| known.text.len()).sum::<usize>() > MOST_BYTES
    {
        recent.pop_back();
    }
    Some(parsed)
}
