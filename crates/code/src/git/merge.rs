//! Three-way merges, with no checkout. Git goes first, then `keep_both`, and then one side wins.

use std::collections::BTreeMap;

use pawl_evidence::{Oid, Rev, Scope};

use super::command::{records, text};
use super::objects::{Entry, NewCommit};
use super::{Mirror, Workspace, disk};
use crate::gate::{self, Layout, Rules};
use crate::keep_both::keep_both;
use crate::{Change, Error, File, Mode};

/// The result of a merge. It never holds a conflict marker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Merged {
    /// On top of our side.
    pub rev: Rev,
    /// The paths in which some of their change had to give way to ours.
    pub conflicts: Vec<String>,
}

impl Mirror {
    /// Makes the change from `base` to `theirs` on top of `ours`. The three need share no history.
    pub fn merge(&self, base: &Rev, ours: &Rev, theirs: &Rev, message: &str) -> Result<Merged, Error> {
        if ours.tree == base.tree || theirs.tree == base.tree || ours.tree == theirs.tree {
            let tree = if ours.tree == base.tree { &theirs.tree } else { &ours.tree };
            return Ok(Merged { rev: self.commit_tree(ours, tree, message)?, conflicts: Vec::new() });
        }
        // Git 2.38 cannot be told the base, so each side is made a child of it.
        let sides = self.write(
            &[ours, theirs].map(|side| NewCommit::of(&base.commit, &side.tree, "One side of a merge")),
        )?;
        let git = self.git().set("merge.directoryRenames=false");
        let git = git.args(["merge-tree", "--write-tree", "-z", "--no-messages"]);
        let mut git = git.args(sides.iter().map(|side| side.commit.as_str()));
        let output = git.output()?;
        let mut rows = records(&output.stdout).map(text);
        let (Some(0 | 1), Some(tree)) = (output.status.code(), rows.next()) else {
            return Err(git.failure(&output.stderr));
        };

        let mut stages: BTreeMap<String, [Option<Entry>; 3]> = BTreeMap::new();
        for row in rows {
            if let Some((facts, path)) = row.split_once('\t')
                && let [mode, oid, stage] = facts.split(' ').collect::<Vec<_>>()[..]
                && let Ok(stage @ 1..=3) = stage.parse::<usize>()
            {
                stages.entry(path.into()).or_default()[stage - 1] = Entry::parse(mode, oid);
            }
        }
        let (mut edits, mut conflicts) = (Vec::new(), Vec::new());
        for (path, entries) in stages {
            // Where a file meets a folder, git moves the file aside under this name.
            let aside = sides.iter().find_map(|side| path.strip_suffix(&format!("~{}", side.commit)));
            if let Some(real) = aside {
                edits.push((path.clone(), None));
                edits.extend(self.read(ours, real)?.map(|file| (real.to_owned(), Some(file))));
                conflicts.push(real.into());
                continue;
            }
            let [old, our, their] = entries.each_ref().map(|entry| self.file(&path, entry.as_ref()));
            let (file, is_whole) = match (old?, our?, their?) {
                (old, Some(our), Some(their)) if is_plain(&our) && is_plain(&their) => {
                    let (file, is_whole) = self.merge_file(&path, old, our, &their)?;
                    (Some(file), is_whole)
                }
                _ => (self.read(ours, &path)?, false),
            };
            conflicts.extend((!is_whole).then(|| path.clone()));
            edits.push((path, file));
        }
        let rev =
            self.write_one(NewCommit { edits: &edits, ..NewCommit::of(&ours.commit, &Oid(tree), message) })?;
        Ok(Merged { rev: if rev.tree == ours.tree { ours.clone() } else { rev }, conflicts })
    }

    /// `to`, with whatever `rules` forbid among its `changes` to `from` put back.
    pub fn without_forbidden(
        &self,
        from: &Rev,
        to: &Rev,
        changes: &[Change],
        rules: &Rules,
        message: &str,
    ) -> Result<Rev, Error> {
        let verdict = self.with_tree(from, |before| gate::judge(changes, before, rules))?;
        self.commit(to, &verdict.err().map(|refused| refused.undo).unwrap_or_default(), message)
    }

    /// One file that git could not merge, and whether both changes are in it whole.
    fn merge_file(
        &self,
        path: &str,
        old: Option<File>,
        ours: File,
        theirs: &File,
    ) -> Result<(File, bool), Error> {
        let mode =
            if old.as_ref().is_some_and(|old| old.mode == ours.mode) { theirs.mode } else { ours.mode };
        let old = old.map(|old| old.bytes).unwrap_or_default();
        if let [Ok(old), Ok(ours), Ok(theirs)] =
            [&old, &ours.bytes, &theirs.bytes].map(|bytes| str::from_utf8(bytes))
            && let Some(both) = keep_both(path, old, ours, theirs)
        {
            return Ok((File { mode, bytes: both.into() }, true));
        }
        let scratch = disk::scratch()?;
        for (name, bytes) in [("ours", &ours.bytes), ("old", &old), ("theirs", &theirs.bytes)] {
            disk::create(&scratch.path().join(name), bytes)?;
        }
        let git = self.git().folder(scratch.path());
        let output = git.args(["merge-file", "--stdout", "--ours", "ours", "old", "theirs"]).output()?;
        // It refuses binary files, of which ours then stands whole.
        Ok((File { mode, bytes: if output.status.success() { output.stdout } else { ours.bytes } }, false))
    }
}

impl Workspace {
    /// A scope's code with a tester's new commit in it. The code wins over stubs, and the tests over the code.
    pub fn merge_tests(&self, scope: &Scope, tests: &Rev) -> Result<Rev, Error> {
        const MESSAGE: &str = "Merge the code with its new tests";
        let before = scope.tests.as_ref().unwrap_or(&scope.base);
        if scope.head == *before {
            return Ok(tests.clone());
        }
        let Merged { rev, conflicts } = self.mirror.merge(before, &scope.head, tests, MESSAGE)?;
        let (false, Ok(layout)) = (conflicts.is_empty(), Layout::new(&self.project)) else { return Ok(rev) };
        // Where the code won, it may have taken a test with it. The gate knows how to put that back.
        let mut changes = self.mirror.changes(tests, &rev)?;
        changes.retain(|change| conflicts.contains(&change.path));
        let writes = ["code".to_owned()];
        let rules =
            Rules { layout: &layout, writes: &writes, exports: None, locked: true, must_change: false };
        self.mirror.without_forbidden(tests, &rev, &changes, &rules, MESSAGE)
    }
}

fn is_plain(file: &File) -> bool {
    matches!(file.mode, Mode::Regular | Mode::Executable)
}
