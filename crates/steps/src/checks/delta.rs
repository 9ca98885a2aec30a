//! What changed between two trees, and which parts and tests that can reach.

use std::cell::{LazyCell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};

use pawl_code::gate::{self, Classified};
use pawl_code::project::Part;
use pawl_code::runners::Tests;
use pawl_code::suite::{Case, Suite};
use pawl_code::{Change, Rewrite, impact};
use pawl_evidence::Rev;

use super::Bench;
use crate::Error;

/// The changes from one tree to another.
pub(crate) struct Delta<'a> {
    bench: &'a Bench<'a>,
    to: Rev,
    /// By path.
    changes: Vec<(Change, Classified)>,
    /// The test files that they reach, or None for all. Reading the imports is left until it matters.
    impact: OnceCell<Option<Vec<String>>>,
}

impl Bench<'_> {
    pub(crate) fn delta(&self, from: &Rev, to: &Rev) -> Result<Delta<'_>, Error> {
        let mirror = &self.workspace.mirror;
        let changes = if from.tree == to.tree { Vec::new() } else { mirror.changes(from, to)? };
        let classified = mirror.with_tree(from, |before| gate::classify(&changes, before, &self.layout))?;
        let mut changes = Vec::from_iter(changes.into_iter().zip(classified));
        changes.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
        Ok(Delta { bench: self, to: to.clone(), changes, impact: OnceCell::new() })
    }
}

impl Delta<'_> {
    pub(crate) fn changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().map(|(change, _)| change)
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().map(|(change, _)| change.path.as_str())
    }

    /// The changes to code.
    pub(crate) fn code(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|(_, class)| class.touches_code()).map(|(change, _)| change)
    }

    /// Whether nothing but tests and harness changed. A lock file or a comment is more than that.
    pub(super) fn is_only_tests(&self) -> bool {
        self.changes.iter().all(|(_, class)| class.touches_tests() && !class.touches_code())
    }

    /// The files whose tests or harness changed.
    pub(crate) fn tests(&self) -> BTreeSet<String> {
        self.changes
            .iter()
            .filter(|(_, class)| class.touches_tests())
            .map(|(change, _)| change.path.clone())
            .collect()
    }

    /// Those of these tests that have been altered, or may have. `suites` say which file holds each.
    pub(crate) fn rewritten(&self, tests: &[String], suites: &[&Suite]) -> Vec<String> {
        let edited =
            self.changes.iter().filter(|(change, class)| class.touches_tests() && change.old.is_some());
        let edited = BTreeMap::from_iter(edited.map(|(change, class)| {
            (change.path.as_str(), LazyCell::new(|| Rewrite::of(change, class.touches_code())))
        }));
        let is_rewritten = |name: &&String| {
            let case = suites.iter().find_map(|suite| suite.get(name));
            match case.and_then(|case| case.file.as_deref()) {
                Some(path) => edited
                    .get(path)
                    .is_some_and(|file| file.as_ref().and_then(|file| file.alters(name)).unwrap_or(true)),
                // Any of them may hold it.
                None => edited.values().any(|file| {
                    file.as_ref().is_none_or(|file| file.alters(name).unwrap_or(!file.only_adds()))
                }),
            }
        };
        tests.iter().filter(is_rewritten).cloned().collect()
    }

    /// Whether the part's checks could come out differently. A file in no part's folder may matter to any.
    /// Where nothing changed, all are asked for.
    pub(crate) fn reaches(&self, part: Part) -> bool {
        let under = |folder: &str, path: &str| std::path::Path::new(path).starts_with(folder);
        let in_a_part = |path| {
            self.bench.project().parts().any(|other| !other.root.is_empty() && under(other.root, path))
        };
        let own = |path| under(part.root, path) || part.uses.iter().any(|folder| under(folder, path));
        if self.changes.is_empty() || self.paths().any(|path| own(path) || !in_a_part(path)) {
            return true;
        }
        self.impact().is_none_or(|files| files.iter().any(|file| under(part.root, file)))
    }

    /// Whether the tests in that file could come out differently.
    pub(super) fn reaches_file(&self, file: &str) -> bool {
        self.impact().is_none_or(|files| files.binary_search_by(|reached| reached.as_str().cmp(file)).is_ok())
            || self.changes.binary_search_by(|(change, _)| change.path.as_str().cmp(file)).is_ok()
    }

    /// One case for each file of `known`, a run of `tests`, that the changes reach. Empty means all of them.
    pub(crate) fn selection(&self, tests: Tests, known: &Suite) -> Vec<Case> {
        let with_tests = BTreeSet::from_iter(known.cases().map(|case| case.file.as_deref()));
        let whole_file = |file: &Option<&str>| Case { file: file.map(String::from), ..Case::default() };
        let mut files = Vec::from_iter(with_tests.iter().map(whole_file));
        // A file of tests that `known` has not seen may or may not be one that the runner would pick up.
        let is_known = |file: &String| with_tests.contains(&Some(file));
        // If any has no file, the first has none.
        let can_select = files.first().is_some_and(|first| tests.can_select(&[first]));
        if !can_select || !self.tests().iter().all(is_known) || self.impact().is_none() {
            return Vec::new();
        }
        files.retain(|case| case.file.as_ref().is_some_and(|file| self.reaches_file(file)));
        files
    }

    fn impact(&self) -> Option<&[String]> {
        let read = || {
            let (paths, bench) = (Vec::from_iter(self.paths().map(String::from)), self.bench);
            bench.workspace.mirror.with_tree(&self.to, |tree| impact(&paths, tree, &bench.layout)).ok()?
        };
        self.impact.get_or_init(read).as_deref()
    }
}
