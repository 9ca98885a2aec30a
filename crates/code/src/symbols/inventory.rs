//! A repository's symbols with their ids, kept from one look to the next.
//!
//! An id is made from a symbol's file and name when it is first seen, and then stays with the symbol.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::identity::fingerprint;
use super::{Definition, Rename, outline, predecessors};

/// The symbols of a repository as they were last seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    files: BTreeMap<String, Seen>,
    /// Every rename that was declared, oldest first.
    pub renames: Vec<Rename>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Seen {
    fingerprint: String,
    error_line: Option<usize>,
    symbols: Vec<(String, Definition)>,
}

impl Inventory {
    /// Takes these paths and texts as the whole repository. Only files that changed are parsed.
    pub fn update(&mut self, files: impl IntoIterator<Item = (String, String)>, declared: &[Rename]) {
        let mut outdated = std::mem::take(&mut self.files);
        let mut new = Vec::new();
        for (path, text) in files {
            let fingerprint = fingerprint(&text);
            if outdated.get(&path).is_some_and(|seen| seen.fingerprint == fingerprint) {
                self.files.extend(outdated.remove_entry(&path));
            } else if let Some(outline) = outline(&path, &text) {
                new.extend(outline.definitions(&path, &text));
                self.files
                    .insert(path, Seen { fingerprint, error_line: outline.error_line, symbols: Vec::new() });
            }
        }
        let (ids, old): (Vec<_>, Vec<_>) = outdated.into_values().flat_map(|seen| seen.symbols).unzip();
        let from = predecessors(&old, &new, declared);
        let mut used: BTreeSet<_> = self
            .symbols()
            .map(|(id, _)| id)
            .chain(from.iter().flatten().map(|at| &ids[*at]))
            .cloned()
            .collect();
        for (definition, from) in new.into_iter().zip(from) {
            let id = from.map(|at| ids[at].clone()).unwrap_or_else(|| {
                let mut id = fingerprint(&format!("{}::{}", definition.file, definition.name));
                while !used.insert(id.clone()) {
                    id = fingerprint(&id);
                }
                id
            });
            self.files.entry(definition.file.clone()).and_modify(|seen| seen.symbols.push((id, definition)));
        }
        self.renames.extend_from_slice(declared);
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
