//! pawl's git notes in the user's repository. A note is on a tree, and is a set of lines.
//!
//! Lines are only ever added, so two histories of notes always merge, and neither loses one.

use pawl_evidence::Oid;
use pawl_sandbox::Cancel;

use super::command::{FETCH, Git};
use super::disk::Lock;
use super::{Repo, Workspace};
use crate::Error;

const NOTES: &str = "refs/notes/pawl";
/// How often a push is tried again after someone else's notes got there first.
const MERGES: usize = 3;

impl Repo {
    /// The note on `tree`. Empty if it has none.
    pub fn note(&self, tree: &Oid) -> Result<String, Error> {
        Ok(self.git().args(["notes", "--ref", NOTES, "show", tree.as_str()]).answer()?.unwrap_or_default())
    }

    /// `git notes`, as someone whom git will let commit.
    fn write_notes(&self) -> Result<Git, Error> {
        let author = self.author()?;
        let (name, address) = author.trim_end_matches('>').rsplit_once(" <").unwrap_or((&author, ""));
        let git = self.git().set(format!("user.name={name}")).set(format!("user.email={address}"));
        Ok(git.args(["notes", "--ref", NOTES]))
    }
}

impl Workspace {
    /// Adds a line to the note on `tree`, unless it is there.
    pub fn add_note(&self, tree: &Oid, line: &str) -> Result<(), Error> {
        let _lock = self.lock_notes()?;
        if self.repo.note(tree)?.lines().any(|known| known == line) {
            return Ok(());
        }
        self.repo.write_notes()?.args(["append", "--file=-", tree.as_str()]).input(line).run()
    }

    /// Pushes the notes, after taking in any that the remote has and this repository lacks.
    pub fn push_notes(&self, cancel: &Cancel) -> Result<(), Error> {
        let (repo, remote) = (&self.repo, self.repo.remote()?);
        let push = || repo.online(&["git", "push", "--quiet", "--", &remote, NOTES], "", cancel);
        for _ in 0..MERGES {
            let Err(refused) = push() else { return Ok(()) };
            let listed = repo.online(&["git", "ls-remote", "--", &remote, NOTES], "", cancel)?;
            let Some(theirs) = listed.split_whitespace().next() else { return Err(refused) };
            repo.online(&[&["git"], FETCH, &["--refmap=", "--", &remote, NOTES]].concat(), "", cancel)?;
            if repo.contains(NOTES, &Oid(theirs.into()))? {
                return Err(refused);
            }
            let _lock = self.lock_notes()?;
            repo.write_notes()?.args(["merge", "--quiet", "--strategy=cat_sort_uniq", theirs]).run()?;
        }
        push().map(drop)
    }

    /// Git moves a notes ref without checking where it was, so of two writers one would be lost.
    /// Work trees share their notes but not their mirrors, hence one lock beside all mirrors.
    fn lock_notes(&self) -> Result<Lock, Error> {
        Lock::take(&self.mirror.git_dir.with_file_name("notes.lock"))
    }
}
