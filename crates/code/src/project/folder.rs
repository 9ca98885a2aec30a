//! The files of a folder in a checkout, for finding out what a project is and where its tests are.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The files that git knows under one folder. Paths are relative to that folder.
#[derive(Clone, Debug, Default)]
pub struct Folder {
    folder: PathBuf,
    /// Where a confined process sees the folder.
    seen_at: PathBuf,
    files: BTreeSet<String>,
    /// Each file's path backwards, so that those with one ending lie together.
    endings: OnceLock<BTreeSet<String>>,
}

impl Folder {
    /// The `files` in `folder`, which a confined process sees at `seen_at`.
    pub fn new(folder: &Path, seen_at: &Path, files: impl IntoIterator<Item = String>) -> Self {
        let files = files.into_iter().collect();
        Self { folder: folder.into(), seen_at: seen_at.into(), files, endings: OnceLock::new() }
    }

    /// The files under one of its folders, or all of them for an empty name.
    pub fn below(&self, folder: &str) -> Self {
        let prefix = join(folder, "");
        let files = self.files.iter().filter_map(|file| file.strip_prefix(&prefix)).map(String::from);
        Self::new(&self.folder.join(folder), &self.seen_at.join(folder), files)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    /// The files in one of its folders, without those in folders below that.
    pub(crate) fn directly_in(&self, folder: &str) -> impl Iterator<Item = &str> + use<'_> {
        let prefix = join(folder, "");
        let length = prefix.len();
        starting_with(&self.files, prefix).filter(move |file| !file[length..].contains('/'))
    }

    pub(crate) fn has(&self, file: &str) -> bool {
        self.files.contains(file)
    }

    /// Where a path is on disk, whether git knows it or not.
    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.folder.join(path)
    }

    /// A file's text, or nothing. Code under test may have put a link in its place, so none is followed out.
    pub(crate) fn read(&self, file: &str) -> String {
        let inside = |path: &PathBuf| self.folder.canonicalize().is_ok_and(|top| path.starts_with(top));
        let path = self.path(file).canonicalize().ok().filter(|path| path.is_file() && inside(path));
        let text = path.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
        text.trim_start_matches('\u{feff}').to_owned()
    }

    /// A path that a tool printed, made relative so that it is the same in every checkout.
    pub(crate) fn relative<'p>(&self, printed: &'p str) -> &'p str {
        let within = Path::new(printed).strip_prefix(&self.seen_at).ok().and_then(Path::to_str);
        within.unwrap_or(printed).trim_start_matches("./")
    }

    /// `text` with every path in this folder made relative.
    pub(crate) fn without_its_place(&self, text: &str) -> String {
        match self.seen_at.to_str().filter(|place| place.len() > 1) {
            Some(place) => text.replace(&format!("{place}/"), ""),
            None => text.to_owned(),
        }
    }

    /// The file that a tool means by `printed`. Tools with a root of their own leave out the folders above it.
    pub(crate) fn find(&self, printed: &str) -> Option<String> {
        let path = self.relative(printed);
        if self.has(path) {
            return Some(path.to_owned());
        }
        let backwards = |path: &str| String::from_iter(path.chars().rev());
        let endings = self.endings.get_or_init(|| self.files().map(backwards).collect());
        let mut deeper = starting_with(endings, backwards(&format!("/{path}")));
        deeper.next().filter(|_| deeper.next().is_none()).map(backwards)
    }
}

fn starting_with(set: &BTreeSet<String>, start: String) -> impl Iterator<Item = &str> {
    set.range(start.clone()..).map(String::as_str).take_while(move |text| text.starts_with(&start))
}

/// `path` under `folder`, which may be empty.
pub(crate) fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") }
}
