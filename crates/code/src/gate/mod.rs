//! The write gate: whether a node may keep the changes that it made.
//!
//! Everything here is a pure function of the changes and the tree that they start from. The same
//! classification judges a diff and shows it, so a reviewer sees the categories that the gate saw.

mod classify;
mod commands;
mod crates;
#[cfg(test)]
mod evasions;
mod inline;
mod layout;
mod links;
mod manifest;
#[cfg(test)]
mod property;
mod reading;
mod shadows;
mod structure;
mod tasks;
mod undo;

use classify::{Classifier, Touch};
pub(crate) use layout::is_harness_file;
pub use layout::{BadGlob, Globs, Layout};
use rayon::prelude::*;

use crate::{Change, File, Tree};

/// What one node may write.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub layout: &'a Layout,
    /// The node's `writes`: `code`, `tests`, `stubs` or globs.
    pub writes: &'a [String],
    /// If given, the only public symbols that it may add or remove.
    pub exports: Option<&'a [String]>,
    /// Whether an oracle is locked. A glob then opens no test, and nothing of the harness.
    pub locked: bool,
    /// Whether to refuse an empty diff.
    pub must_change: bool,
}

/// Why changes were not kept.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", reasons.join("\n"))]
pub struct Refused {
    /// One sentence each, for the next attempt and for the user.
    pub reasons: Vec<String>,
    /// Files to write, or delete, over the refused tree to make the next attempt's draft.
    pub undo: Vec<(String, Option<File>)>,
}

/// The categories into which a diff falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    Tests,
    /// Whatever decides which checks run and how they judge.
    Harness,
    /// From a node that writes `stubs`, these are its stubs.
    Code,
    /// Agents' instruction files, and `.pawl/`.
    Instructions,
}

/// The categories that the change to one file touches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Classified {
    pub path: String,
    /// Sorted. Empty for what any writer may change: comments, lock files, development dependencies.
    pub categories: Vec<Category>,
}

impl Classified {
    /// Whether the file's tests changed, or what runs them.
    pub fn touches_tests(&self) -> bool {
        self.categories.iter().any(|category| matches!(category, Category::Tests | Category::Harness))
    }

    /// Whether its code changed.
    pub fn touches_code(&self) -> bool {
        self.categories.contains(&Category::Code)
    }
}

/// Sorts each change to `before` into its categories.
pub fn classify(changes: &[Change], before: &dyn Tree, layout: &Layout) -> Vec<Classified> {
    let classifier = Classifier::new(layout, before, changes);
    let classify = |change: &Change| {
        let mut categories: Vec<_> = classifier.touches(change).iter().map(|touch| touch.category).collect();
        categories.sort();
        categories.dedup();
        Classified { path: change.path.clone(), categories }
    };
    changes.iter().map(classify).collect()
}

/// Passes `changes` to `before` through the `scope` and `structure` stages.
pub fn judge(changes: &[Change], before: &dyn Tree, rules: &Rules) -> Result<(), Refused> {
    let refuse = |reasons: Vec<String>, undo| {
        if reasons.is_empty() { Ok(()) } else { Err(Refused { reasons, undo }) }
    };
    if changes.is_empty() && rules.must_change {
        return refuse(vec!["it changed no file".into()], Vec::new());
    }
    let rights = match Rights::new(rules) {
        Ok(rights) => rights,
        Err(error) => return refuse(vec![error.to_string()], Vec::new()),
    };
    let classifier = Classifier::new(rules.layout, before, changes);
    let (mut reasons, mut undo) = (Vec::new(), Vec::new());
    for change in changes {
        let path = &change.path;
        let forbidden = |change: &Change| -> Vec<Touch> {
            classifier
                .touches(change)
                .into_iter()
                .filter(|touch| !rights.allow(path, touch.category))
                .collect()
        };
        let outright = if rules.layout.is_protected(path) {
            Some(format!("it changed {path}, which the project protects"))
        } else if !rights.reach(path) {
            Some(format!("it changed {path}, but may write only {}", rules.writes.join(", ")))
        } else {
            links::fault(change, &classifier.after)
        };
        if let Some(reason) = outright {
            reasons.push(reason);
            undo.push((path.clone(), change.old.clone()));
        } else if let touches @ [_, ..] = &forbidden(change)[..] {
            reasons.extend(touches.iter().map(|touch| explain(touch, path, rules)));
            undo.push((path.clone(), undo::permitted_part(change, &forbidden)));
        }
    }
    reasons.dedup();
    refuse(reasons, undo)?;

    let mut reasons: Vec<_> = changes.par_iter().filter_map(structure::broken).collect();
    if let (Some(listed), true) = (rules.exports, reasons.is_empty()) {
        reasons = structure::unlisted_exports(changes.iter().filter(|c| !classifier.is_test_file(c)), listed);
    }
    refuse(reasons, Vec::new())
}

/// A node's `writes`, read.
struct Rights {
    code: bool,
    tests: bool,
    globs: layout::Globs,
    locked: bool,
}

impl Rights {
    fn new(rules: &Rules) -> Result<Self, BadGlob> {
        let has = |word: &str| rules.writes.iter().any(|entry| entry == word);
        let globs = rules.writes.iter().filter(|entry| !matches!(entry.as_str(), "code" | "tests" | "stubs"));
        Ok(Self {
            code: has("code") || has("stubs") && has("tests"),
            tests: has("tests"),
            globs: layout::Globs::new(globs)?,
            locked: rules.locked,
        })
    }

    /// Whether the node may change anything at all in this file.
    fn reach(&self, path: &str) -> bool {
        self.code || self.tests || self.globs.cover(path)
    }

    fn allow(&self, path: &str, category: Category) -> bool {
        match category {
            Category::Code => self.code || self.globs.cover(path),
            Category::Tests | Category::Harness => self.tests || !self.locked && self.globs.cover(path),
            Category::Instructions => self.globs.cover(path),
        }
    }
}

fn explain(touch: &Touch, path: &str, rules: &Rules) -> String {
    let what = touch.piece.as_ref().map_or_else(|| path.to_owned(), |piece| format!("{piece} in {path}"));
    let why = match touch.category {
        Category::Tests if rules.locked => "the tests are locked",
        Category::Tests => "only a node that writes `tests` may change tests",
        Category::Harness => "that decides which checks run or how they judge, so it needs `writes: tests`",
        Category::Code => "that is code, which this node may not write",
        Category::Instructions => "that instructs agents or pawl, so it needs a glob in `writes`",
    };
    format!("it {} {what}: {why}", touch.verb)
}

#[cfg(test)]
mod tests;
