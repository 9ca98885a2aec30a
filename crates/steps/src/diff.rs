//! A scope's change, file by file, in the categories that the write gate tells apart.

use std::collections::BTreeMap;
use std::fmt;

use pawl_code::gate::{self, Category, Classified};
use pawl_evidence::{Rev, Scope};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Setup, Steps};

/// A change, as reviewer and approver are shown it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Diff {
    /// Together, their patches turn the base into the head.
    pub files: Vec<FileDiff>,
    /// What the tester wrote outside the tests, as it was before the code was written over it.
    pub stubs: Vec<FileDiff>,
}

/// The change to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct FileDiff {
    pub path: String,
    /// What the change touches, such as `tests` or `tests and code`.
    pub category: String,
    pub added: usize,
    pub removed: usize,
    pub patch: String,
}

/// What a line of a patch is. A number is the line's place in the new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    /// It only names the file or its versions.
    Header,
    /// The start of a hunk, or word of a new mode, a rename or binary content.
    Note,
    Added(usize),
    Removed,
    Kept(usize),
}

impl Steps {
    /// The change in a scope: tests first, then harness, then code.
    pub fn diff(&self, setup: &Setup, Scope { base, head, tests, .. }: &Scope) -> Result<Diff, Error> {
        let (workspace, layout) = (self.workspace(setup)?, setup.layout()?);
        let mirror = &workspace.mirror;
        let classified = |to: &Rev| -> Result<Vec<Classified>, Error> {
            let changes = mirror.changes(base, to)?;
            Ok(mirror.with_tree(base, |before| gate::classify(&changes, before, &layout))?)
        };
        let mut categories = BTreeMap::<Vec<Category>, Vec<String>>::new();
        classified(head)?
            .into_iter()
            .for_each(|file| categories.entry(file.categories).or_default().push(file.path));
        let mut diff = Diff::default();
        for (categories, paths) in categories {
            diff.files.extend(FileDiff::split(&mirror.diff_of(base, head, &paths)?, &name(&categories)));
        }
        if let Some(tests) = tests {
            let stubs: Vec<_> = classified(tests)?
                .into_iter()
                .filter(Classified::touches_code)
                .map(|file| file.path)
                .collect();
            diff.stubs = FileDiff::split(&mirror.diff_of(base, tests, &stubs)?, "stubs");
        }
        Ok(diff)
    }
}

fn name(categories: &[Category]) -> String {
    let name = |category: &Category| match category {
        Category::Tests => "tests",
        Category::Harness => "harness",
        Category::Code => "code",
        Category::Instructions => "instructions",
    };
    if categories.is_empty() {
        "other".into()
    } else {
        categories.iter().map(name).collect::<Vec<_>>().join(" and ")
    }
}

impl FileDiff {
    /// Splits what `git diff` printed.
    fn split(patch: &str, category: &str) -> Vec<Self> {
        // Within a hunk every line has a sign, so only a header can start like this.
        let starts = patch.match_indices("\ndiff --git ").map(|(at, _)| at + 1);
        let bounds: Vec<_> = [0].into_iter().chain(starts).chain([patch.len()]).collect();
        let pieces = bounds.windows(2).map(|bounds| &patch[bounds[0]..bounds[1]]);
        pieces.filter(|piece| !piece.is_empty()).map(|piece| Self::new(piece, category)).collect()
    }

    fn new(patch: &str, category: &str) -> Self {
        let renamed = patch.lines().find_map(|line| line.strip_prefix("rename to "));
        // Unless it was renamed, the header holds the same name twice: `a/NAME b/NAME`.
        let names = patch.lines().next().unwrap_or_default().trim_start_matches("diff --git ");
        let named = names.get(names.len() / 2 + 1..).unwrap_or(names).replacen("b/", "", 1);
        let path = renamed.map_or(named, String::from);
        let mut file = Self { path, category: category.into(), added: 0, removed: 0, patch: patch.into() };
        let count = |is: fn(Line) -> bool| file.lines().filter(|(line, _)| is(*line)).count();
        (file.added, file.removed) =
            (count(|line| matches!(line, Line::Added(_))), count(|line| line == Line::Removed));
        file
    }

    /// What befell the file, where its counts of lines do not tell.
    pub fn fate(&self) -> Option<String> {
        let mut notes = self.lines().filter(|(line, _)| *line == Line::Note).map(|(_, text)| text);
        notes.find_map(|note| match note.strip_prefix("rename from ") {
            Some(old) => Some(format!("was {old}")),
            None => note.starts_with("deleted file").then(|| "deleted".into()),
        })
    }

    /// Each line of the patch, with what it is.
    pub fn lines(&self) -> impl Iterator<Item = (Line, &str)> {
        let mut next = None::<usize>;
        self.patch.lines().map(move |text| {
            let mut numbered =
                |kind: fn(usize) -> Line| next.as_mut().map(|next| kind(std::mem::replace(next, *next + 1)));
            let kind = match text.bytes().next() {
                Some(b'+') => numbered(Line::Added).unwrap_or(Line::Header),
                Some(b' ') => numbered(Line::Kept).unwrap_or(Line::Header),
                Some(b'-') if next.is_some() => Line::Removed,
                Some(b'@') => {
                    next =
                        text.split('+').nth(1).and_then(|range| range.split([',', ' ']).next()?.parse().ok());
                    Line::Note
                }
                _ if ["diff ", "index ", "--- "].iter().any(|start| text.starts_with(start)) => Line::Header,
                _ => Line::Note,
            };
            (kind, text)
        })
    }
}

/// The patch from the base to the head.
impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|file| f.write_str(&file.patch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "\
diff --git a/a b/x.rs b/a b/x.rs
index 1..2 100644
--- a/a b/x.rs
+++ b/a b/x.rs
@@ -7,2 +9,2 @@ fn x()
 diff --git a/y b/y
--- gone
+++ new
diff --git a/old b/new
similarity index 100%
rename from old
rename to new
";

    #[test]
    fn content_that_looks_like_a_header_is_content() {
        let [edited, renamed] = &FileDiff::split(PATCH, "code")[..] else { panic!("not two files") };
        assert_eq!((&*edited.path, edited.added, edited.removed, &*renamed.path), ("a b/x.rs", 1, 1, "new"));
        let kinds: Vec<_> = edited.lines().map(|(kind, _)| kind).skip(3).collect();
        assert_eq!(kinds, [Line::Header, Line::Note, Line::Kept(9), Line::Removed, Line::Added(10)]);
    }
}
