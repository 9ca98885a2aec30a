//! A read-only view of the files in one commit, for code that must not know where they are kept.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::{Change, File, Mode};

/// The files of a commit. Contents are read only when asked for.
pub trait Tree {
    /// Every path, sorted.
    fn paths(&self) -> &[String];

    /// The file at `path`, if there is one.
    fn file(&self, path: &str) -> Option<File>;

    /// The text of the file at `path`.
    fn text(&self, path: &str) -> Option<String> {
        self.file(path).map(|file| text_of(Some(&file)).into_owned())
    }

    /// The paths under a folder, at any depth.
    fn under(&self, folder: &str) -> &[String] {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let rest = &self.paths()[self.paths().partition_point(|path| *path < prefix)..];
        &rest[..rest.partition_point(|path| path.starts_with(&prefix))]
    }

    /// The path that the link at `path` points to, if it is a link that stays in the tree.
    fn target(&self, path: &str) -> Option<String> {
        join(split(path).0, &link_target(self.file(path).as_ref())?)
    }

    /// Whether there is a file at `path`.
    fn holds(&self, path: &str) -> bool {
        self.paths().binary_search_by(|held| held.as_str().cmp(path)).is_ok()
    }
}

/// A tree with some changes made.
pub(crate) struct After<'a> {
    before: &'a dyn Tree,
    changed: HashMap<&'a str, &'a Option<File>>,
}

impl<'a> After<'a> {
    pub(crate) fn new(before: &'a dyn Tree, changes: &'a [Change]) -> Self {
        Self { before, changed: changes.iter().map(|change| (change.path.as_str(), &change.new)).collect() }
    }

    pub(crate) fn file(&self, path: &str) -> Option<File> {
        self.changed.get(path).map_or_else(|| self.before.file(path), |&file| file.clone())
    }
}

/// A file's contents as text. A missing file is an empty one.
pub(crate) fn text_of(file: Option<&File>) -> Cow<'_, str> {
    file.map_or(Cow::Borrowed(""), |file| String::from_utf8_lossy(&file.bytes))
}

/// Where a symbolic link points.
pub(crate) fn link_target(file: Option<&File>) -> Option<Cow<'_, str>> {
    file.is_some_and(|file| file.mode == Mode::Link).then(|| text_of(file))
}

/// A path's folder, which is empty at the top, and its last name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The folders that hold `path`, innermost first, ending with the top.
pub(crate) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(split(path).0), |folder| (!folder.is_empty()).then(|| split(folder).0))
}

/// `relative` as seen from `folder`, with `.` and `..` worked out. None if that is outside the tree.
pub(crate) fn join(folder: &str, relative: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in folder.split('/').chain(relative.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            name => names.push(name),
        }
    }
    (!relative.starts_with('/')).then(|| names.join("/"))
}

#[cfg(test)]
pub(crate) mod fixture {
    use std::collections::BTreeMap;

    use super::*;

    /// A tree in memory. Text that starts with `-> ` makes a link.
    pub(crate) struct Files {
        paths: Vec<String>,
        files: BTreeMap<String, File>,
    }

    /// In place of a file's text: the file is deleted.
    pub(crate) const GONE: &str = "<deleted>";

    fn file(text: &str) -> Option<File> {
        let (mode, text) =
            text.strip_prefix("-> ").map_or((Mode::Regular, text), |target| (Mode::Link, target));
        (text != GONE).then(|| File { mode, bytes: text.into() })
    }

    impl Files {
        pub(crate) fn of(files: &[(&str, &str)]) -> Self {
            let files: BTreeMap<_, _> =
                files.iter().filter_map(|(path, text)| Some((path.to_string(), file(text)?))).collect();
            Self { paths: files.keys().cloned().collect(), files }
        }

        pub(crate) fn change(&self, path: &str, text: &str) -> Change {
            Change { path: path.into(), old: self.file(path), new: file(text) }
        }
    }

    impl Tree for Files {
        fn paths(&self) -> &[String] {
            &self.paths
        }

        fn file(&self, path: &str) -> Option<File> {
            self.files.get(path).cloned()
        }
    }
}
