//! Follows a symbol through edits, moves and renames, so that it keeps one id.
//!
//! A match is made only where it is the single candidate. A doubtful symbol gets a new id, never another's.

use std::collections::HashMap;
use std::hash::Hash;

use pawl_evidence::Digest;
use serde::{Deserialize, Serialize};

use super::{Kind, Outline};

/// Hex digits in an id or a fingerprint.
const DIGITS: usize = 12;

/// A symbol in one version of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub file: String,
    pub name: String,
    pub kind: Kind,
    pub public: bool,
    pub line: usize,
    /// A fingerprint of its text, without its own name and its layout.
    pub shape: String,
}

/// A statement that the symbol called `from` is now called `to`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rename {
    pub from: String,
    pub to: String,
}

impl Rename {
    /// The new name of the renamed symbol, or of one of its members.
    fn apply(&self, name: &str) -> Option<String> {
        let member =
            name.strip_prefix(&self.from).filter(|rest| rest.is_empty() || rest.starts_with("::"))?;
        Some(format!("{}{member}", self.to))
    }
}

impl Outline {
    /// Its symbols, described so that they can be compared with those of another version.
    pub fn definitions(&self, file: &str, text: &str) -> Vec<Definition> {
        let define = |symbol: &super::Symbol| {
            let own = symbol.name.rsplit("::").next().unwrap_or_default();
            let words = text
                .get(symbol.range.clone())
                .unwrap_or_default()
                .split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
            let nameless = words.map(|word| {
                word.strip_prefix(own)
                    .filter(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
                    .unwrap_or(word)
            });
            let shape = fingerprint(&nameless.map(str::trim).collect::<String>());
            Definition {
                file: file.into(),
                name: symbol.name.clone(),
                kind: symbol.kind,
                public: symbol.public,
                line: symbol.line,
                shape,
            }
        };
        self.symbols.iter().map(define).collect()
    }
}

pub(super) fn fingerprint(text: &str) -> String {
    Digest::of(text.as_bytes()).to_string().chars().take(DIGITS).collect()
}

/// For each of `new`, the index of the one in `old` that it continues.
pub(crate) fn predecessors(
    old: &[Definition],
    new: &[Definition],
    declared: &[Rename],
) -> Vec<Option<usize>> {
    let mut matching = Matching { old, new, found: vec![None; new.len()], taken: vec![false; old.len()] };
    let place = |it: &Definition| Some((it.file.clone(), it.name.clone()));
    let unchanged = |it: &Definition| Some((place(it), it.shape.clone()));
    matching.pair(unchanged, unchanged, false);
    matching.pair(place, place, false);
    matching.follow(declared);

    let moved = |it: &Definition| Some((it.name.clone(), it.shape.clone()));
    matching.pair(moved, moved, true);
    let moved_and_edited = |it: &Definition| Some((it.name.clone(), it.kind));
    matching.pair(moved_and_edited, moved_and_edited, true);
    let renamed = |it: &Definition| Some((it.kind, it.shape.clone()));
    matching.pair(renamed, renamed, true);

    // The members of a renamed type follow it, even if they were edited.
    let pairs = matching.found.iter().zip(new).filter_map(|(from, to)| Some((&old[(*from)?], to)));
    let seen = pairs
        .filter(|(from, to)| from.name != to.name)
        .map(|(from, to)| Rename { from: from.name.clone(), to: to.name.clone() });
    matching.follow(&seen.collect::<Vec<_>>());
    matching.found
}

struct Matching<'a> {
    old: &'a [Definition],
    new: &'a [Definition],
    found: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Matching<'_> {
    /// Pairs what is still unmatched by a key: in order, or only where the key is `unique` on both sides.
    fn pair<K: Hash + Eq>(
        &mut self,
        was: impl Fn(&Definition) -> Option<K>,
        is: impl Fn(&Definition) -> Option<K>,
        unique: bool,
    ) {
        let mut groups: HashMap<K, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for at in (0..self.old.len()).filter(|at| !self.taken[*at]) {
            if let Some(key) = was(&self.old[at]) {
                groups.entry(key).or_default().0.push(at);
            }
        }
        for at in (0..self.new.len()).filter(|at| self.found[*at].is_none()) {
            if let Some(key) = is(&self.new[at]) {
                groups.entry(key).or_default().1.push(at);
            }
        }
        for (old, new) in
            groups.into_values().filter(|(old, new)| !unique || old.len() == 1 && new.len() == 1)
        {
            for (from, to) in old.into_iter().zip(new) {
                (self.found[to], self.taken[from]) = (Some(from), true);
            }
        }
    }

    fn follow(&mut self, renames: &[Rename]) {
        let renamed = |it: &Definition| renames.iter().find_map(|rename| rename.apply(&it.name));
        self.pair(
            |it| Some((it.file.clone(), renamed(it)?)),
            |it| Some((it.file.clone(), it.name.clone())),
            false,
        );
        self.pair(renamed, |it| Some(it.name.clone()), true);
    }
}
