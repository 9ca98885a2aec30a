//! Where workflows come from. The checker does no I/O: it asks a library.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Signature;

/// A file that a library found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Names the file in messages and to the library. Two files with one name are the same.
    pub name: String,
    pub text: String,
}

/// Why a library has no file to give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing {
    pub message: String,
    pub help: String,
}

/// Finds what a workflow names. `from` is the [`File::name`] of the file that names it.
pub trait Library {
    /// The workflow with this name or path.
    fn workflow(&self, name: &str, from: Option<&str>) -> Result<File, Missing>;

    /// The prompt at this path.
    fn prompt(&self, path: &str, from: &str) -> Result<File, Missing>;

    /// The actions beyond the built-in ones, by name.
    fn actions(&self) -> &BTreeMap<String, Signature>;
}

/// The text of a workflow and of all that it uses. A run pins it, so later edits change nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bundle {
    /// The name of the workflow's own file.
    pub root: String,
    /// Each file's text, by its name.
    pub files: BTreeMap<String, String>,
    /// For each file, which file each of its `use` and `file` values stands for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub actions: BTreeMap<String, Signature>,
}

impl Bundle {
    /// A bundle of files that name each other by these names. The first is the root.
    pub fn of<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut files = files.into_iter().map(|(name, text)| (name.to_owned(), text.to_owned())).peekable();
        let root = files.peek().map(|(name, _)| name.clone()).unwrap_or_default();
        Self { root, files: files.collect(), ..Self::default() }
    }

    fn file(&self, name: &str, from: Option<&str>) -> Result<File, Missing> {
        let name = from.and_then(|from| self.links.get(from)?.get(name)).map_or(name, String::as_str);
        match self.files.get(name) {
            Some(text) => Ok(File { name: name.to_owned(), text: text.clone() }),
            None => Err(Missing {
                message: format!("there is no file `{name}`"),
                help: crate::suggest(name, self.files.keys()),
            }),
        }
    }
}

impl Library for Bundle {
    fn workflow(&self, name: &str, from: Option<&str>) -> Result<File, Missing> {
        self.file(name, from)
    }

    fn prompt(&self, path: &str, from: &str) -> Result<File, Missing> {
        self.file(path, Some(from))
    }

    fn actions(&self) -> &BTreeMap<String, Signature> {
        &self.actions
    }
}
