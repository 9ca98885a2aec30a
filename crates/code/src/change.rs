//! A file's contents, and how one path differs between two trees.

/// What kind of entry a path is in a git tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Regular,
    Executable,
    /// A symbolic link. Its bytes are its target.
    Link,
    /// Its bytes are the id of a commit.
    Submodule,
}

/// What a tree holds at one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub mode: Mode,
    pub bytes: Vec<u8>,
}

/// One path that differs. A rename is two of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// From the top of the repository, with `/` between names.
    pub path: String,
    /// None if the file was added.
    pub old: Option<File>,
    /// None if it was deleted.
    pub new: Option<File>,
}
