//! A repository's symbols with their ids, kept from one look to the next.
//!
//! An id is made from a symbol's file and name when it is first seen, and then stays with the symbol.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::identity::fingerprint;
use super::{Definition, Rename, outline, predecessors};

/// How many files are held in memory, to be parsed side by side.
const BATCH: usize = 256;

/// The symbols of a repository as they were last seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    files: BTreeMap<String, Seen>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Seen {
    fingerprint: String,
    /// Whether it has been parsed.
    is_read: bool,
    error_line: Option<usize>,
    symbols: Vec<(String, Definition)>,
}

impl Inventory {
    /// Takes these paths and texts as the whole repository, and says whether anything is new.
    ///
    /// A file is parsed when it is first wanted, and when it changes, since a symbol may have moved into it.
    pub fn update(
        &mut self,
        files: impl IntoIterator<Item = (String, String)>,
        is_wanted: impl Fn(&str) -> bool + Sync,
        declared: &[Rename],
    ) -> bool {
        let mut outdated = std::mem::take(&mut self.files);
        let is_first = outdated.is_empty();
        // The definitions that may continue old ones, and those of files that were there all along.
        let (mut changed, mut unchanged, mut any_read) = (Vec::new(), Vec::new(), false);
        let mut files = files.into_iter().peekable();
        while files.peek().is_some() {
            let look = |(path, text): (String, String)| {
                let fingerprint = fingerprint(&text);
                let same = outdated.get(&path).filter(|seen| seen.fingerprint == fingerprint);
                let is_due = match same {
                    Some(seen) => !seen.is_read && is_wanted(&path),
                    None => !is_first || is_wanted(&path),
                };
                let read = is_due.then(|| outline(&path, &text)).flatten();
                let read = read.map(|outline| (outline.error_line, outline.definitions(&path, &text)));
                (path, fingerprint, same.is_some(), read)
            };
            let looks: Vec<_> =
                Vec::from_iter(files.by_ref().take(BATCH)).into_par_iter().map(look).collect();
            for (path, fingerprint, is_same, read) in looks {
                let known = if is_same { outdated.remove(&path) } else { None };
                let mut seen = known.unwrap_or(Seen { fingerprint, ..Seen::default() });
                if let Some((error_line, definitions)) = read {
                    (seen.is_read, seen.error_line, any_read) = (true, error_line, true);
                    if is_same { &mut unchanged } else { &mut changed }.extend(definitions);
                }
                self.files.insert(path, seen);
            }
        }
        let is_new = any_read || !outdated.is_empty();
        let (ids, old): (Vec<_>, Vec<_>) = outdated.into_values().flat_map(|seen| seen.symbols).unzip();
        let kept =
            Vec::from_iter(predecessors(&old, &changed, declared).iter().map(|at| Some(ids[(*at)?].clone())));
        if any_read {
            self.name(changed.into_iter().chain(unchanged), kept);
        }
        is_new
    }

    /// Files each definition under the id that it has `kept`, or else under a new one.
    fn name(&mut self, definitions: impl Iterator<Item = Definition>, kept: Vec<Option<String>>) {
        let mut used = HashSet::<String>::from_iter(
            self.symbols().map(|(id, _)| id).chain(kept.iter().flatten()).cloned(),
        );
        for (definition, kept) in definitions.zip(kept.into_iter().chain(std::iter::repeat(None))) {
            let id = kept.unwrap_or_else(|| {
                let mut id = fingerprint(&format!("{}::{}", definition.file, definition.name));
                while !used.insert(id.clone()) {
                    id = fingerprint(&id);
                }
                id
            });
            if let Some(seen) = self.files.get_mut(&definition.file) {
                seen.symbols.push((id, definition));
            }
        }
    }

    /// Each symbol after its id, by file and then in text order.
    pub fn symbols(&self) -> impl Iterator<Item = &(String, Definition)> {
        self.files.values().flat_map(|seen| &seen.symbols)
    }

    /// Each file that does not parse, and its first bad line. Some of its symbols may be missing.
    pub fn errors(&self) -> impl Iterator<Item = (&str, usize)> {
        self.files.iter().filter_map(|(path, seen)| Some((path.as_str(), seen.error_line?)))
    }
}
