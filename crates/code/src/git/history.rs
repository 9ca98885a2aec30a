//! The commits that changed a file or one symbol in it, followed back through moves and renames.

use pawl_evidence::{Oid, Rev};

use super::command::{records, text};
use super::mirror::raw_diff;
use super::objects::{Entry, Reader};
use super::{Mirror, Repo};
use crate::symbols::{self, Definition, Rename, predecessors};
use crate::tree::text_of;
use crate::{Error, Mode};

const OUR_BRANCHES: &str = "--branches=pawl/*";

/// A file, or a symbol in it by its full name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub symbol: Option<String>,
}

/// One commit that changed a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub commit: Oid,
    /// As `2027-01-31`.
    pub date: String,
    pub author: String,
    pub message: String,
    /// What the place was called after this commit.
    pub place: Place,
    /// What it was called before. None if this commit added it.
    pub before: Option<Place>,
}

impl Repo {
    /// The newest `limit` changes to `place`, on `HEAD` and on pawl's branches.
    pub fn history(&self, place: &Place, renames: &[Rename], limit: usize) -> Result<Vec<Revision>, Error> {
        self.resolve("HEAD")?;
        Walk::start(self, renames)?.follow(place, limit)
    }

    /// Each text that `file` has on `HEAD` and on pawl's branches, in that order.
    pub fn versions(&self, file: &str) -> Result<Vec<String>, Error> {
        let mut walk = Walk::start(self, &[])?;
        let branches = self.git().args(["rev-parse", OUR_BRANCHES]).line()?;
        ["HEAD"]
            .into_iter()
            .chain(branches.lines())
            .filter_map(|tip| walk.text(tip, file).transpose())
            .collect()
    }

    /// The branch of pawl's that holds `commit`, unless `HEAD` holds it too.
    pub fn unmerged_branch(&self, commit: &Oid) -> Result<Option<String>, Error> {
        if self.contains("HEAD", commit)? {
            return Ok(None);
        }
        let holding = [
            "for-each-ref",
            "--count=1",
            "--format=%(refname:short)",
            "--contains",
            commit.as_str(),
            "refs/heads/pawl/",
        ];
        Ok(Some(self.git().args(holding).line()?).filter(|name| !name.is_empty()))
    }
}

impl Mirror {
    /// Whether `place` differs between two commits.
    pub fn differs(&self, from: &Rev, to: &Rev, place: &Place) -> Result<bool, Error> {
        let (old, new) = (self.read(from, &place.file)?, self.read(to, &place.file)?);
        let shapes = |file| place.shapes(&text_of(file));
        Ok(old != new && (place.symbol.is_none() || shapes(old.as_ref()) != shapes(new.as_ref())))
    }
}

impl Place {
    /// The fingerprint of each symbol of this name in one text of the file.
    fn shapes(&self, text: &str) -> Vec<String> {
        let named =
            definitions(&self.file, text).into_iter().filter(|it| Some(&it.name) == self.symbol.as_ref());
        named.map(|it| it.shape).collect()
    }
}

fn definitions(file: &str, text: &str) -> Vec<Definition> {
    symbols::outline(file, text).map(|outline| outline.definitions(file, text)).unwrap_or_default()
}

/// Reads the history of the user's repository.
struct Walk<'a> {
    repo: &'a Repo,
    reader: Reader,
    renames: &'a [Rename],
}

impl<'a> Walk<'a> {
    fn start(repo: &'a Repo, renames: &'a [Rename]) -> Result<Self, Error> {
        Ok(Self { repo, reader: Reader::start(repo.git())?, renames })
    }

    fn follow(&mut self, place: &Place, limit: usize) -> Result<Vec<Revision>, Error> {
        let mut found = Vec::new();
        let mut next = Some((vec!["HEAD".to_owned(), OUR_BRANCHES.to_owned()], place.clone()));
        while let Some((tips, place)) = next.take() {
            let options = [
                "rev-list",
                "--no-merges",
                "--date-order",
                "--no-commit-header",
                "--format=%H%n%as%n%an%n%B%x00",
            ];
            let git = self.repo.git().env("GIT_LITERAL_PATHSPECS", "1").args(options).args(tips);
            let log = git.args(["--", &place.file]).bytes()?;
            for record in records(&log).map(text) {
                let [commit, date, author, message] =
                    record.trim_start().splitn(4, '\n').collect::<Vec<_>>()[..]
                else {
                    continue;
                };
                if found.len() == limit {
                    break;
                }
                let Some(before) = self.change(commit, &place)? else { continue };
                let moved = before.clone().filter(|before| *before != place);
                let [date, author, message] = [date, author, message.trim_end()].map(str::to_owned);
                found.push(Revision {
                    commit: Oid(commit.into()),
                    date,
                    author,
                    message,
                    place: place.clone(),
                    before,
                });
                if let Some(earlier) = moved {
                    next = Some((vec![format!("{commit}^")], earlier));
                    break;
                }
            }
        }
        Ok(found)
    }

    /// If `commit` changed `place`, what that was called before, or None if it is new.
    fn change(&mut self, commit: &str, place: &Place) -> Result<Option<Option<Place>>, Error> {
        let parent = format!("{commit}^");
        let Some(name) = &place.symbol else {
            if self.find(&parent, &place.file)?.is_some() {
                return Ok(Some(Some(place.clone())));
            }
            let options =
                ["diff-tree", "-r", "-z", "-M", "--no-commit-id", "--name-status", "--diff-filter=R", commit];
            let fields: Vec<_> = records(&self.repo.git().args(options).bytes()?).map(text).collect();
            let renamed = fields.chunks_exact(3).find(|row| row[2] == place.file);
            return Ok(Some(renamed.map(|row| Place { file: row[1].clone(), symbol: None })));
        };
        let mut shapes =
            |commit| self.text(commit, &place.file).map(|text| place.shapes(&text.unwrap_or_default()));
        let (was, is) = (shapes(&parent)?, shapes(commit)?);
        if is.is_empty() || !was.is_empty() {
            return Ok((!is.is_empty() && was != is).then(|| Some(place.clone())));
        }
        let changed = self.repo.git().args(["diff-tree", "-r", "-z", "--no-commit-id", commit]).bytes()?;
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for path in raw_diff(&changed).map(|(path, _)| text(path)).filter(|path| symbols::supported(path)) {
            old.extend(definitions(&path, &self.text(&parent, &path)?.unwrap_or_default()));
            new.extend(definitions(&path, &self.text(commit, &path)?.unwrap_or_default()));
        }
        let at = new.iter().position(|it| it.file == place.file && it.name == *name);
        let from = at.and_then(|at| predecessors(&old, &new, self.renames)[at]).map(|at| old.swap_remove(at));
        Ok(Some(from.map(|it| Place { file: it.file, symbol: Some(it.name) })))
    }

    fn text(&mut self, commit: &str, file: &str) -> Result<Option<String>, Error> {
        let read =
            self.find(commit, file)?.map(|oid| self.reader.file(file, &Entry { mode: Mode::Regular, oid }));
        Ok(read.transpose()?.map(|file| text(&file.bytes)))
    }

    fn find(&mut self, commit: &str, file: &str) -> Result<Option<Oid>, Error> {
        // The reader takes one name on each line.
        if file.contains('\n') { Ok(None) } else { self.reader.find(&format!("{commit}:{file}")) }
    }
}
