//! Reads and writes git objects in bulk, with one process for many.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout};
use std::time::{SystemTime, UNIX_EPOCH};

use pawl_evidence::{Oid, Rev};

use super::command::{Git, records, text};
use crate::tree::split;
use crate::{Error, File, Mode};

/// Who signs the commits that stay in the mirror.
pub(super) const PAWL: &str = "pawl <pawl@localhost>";
const MAX_FILE_MIB: usize = 256;

/// What a tree holds at a path, by id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) mode: Mode,
    pub(super) oid: Oid,
}

impl Entry {
    /// None for the zeroes that stand for no entry.
    pub(super) fn parse(mode: &str, oid: &str) -> Option<Self> {
        let mode = match mode {
            "100755" => Mode::Executable,
            "120000" => Mode::Link,
            "160000" => Mode::Submodule,
            "000000" => return None,
            _ => Mode::Regular,
        };
        Some(Self { mode, oid: Oid(oid.into()) })
    }
}

/// Every entry of a tree, sorted by path.
#[derive(Debug, Default)]
pub(super) struct Listing {
    pub(super) paths: std::sync::Arc<[String]>,
    entries: Vec<Entry>,
}

impl Listing {
    pub(super) fn read(git: Git, tree: &Oid) -> Result<Self, Error> {
        let output = git.args(["ls-tree", "-r", "-z", tree.as_str()]).bytes()?;
        let parse = |record| {
            let record = String::from_utf8_lossy(record);
            let (facts, path) = record.split_once('\t')?;
            Some((path.to_owned(), Entry::parse(facts.get(..6)?, facts.rsplit_once(' ')?.1)?))
        };
        let mut rows: Vec<_> = records(&output).filter_map(parse).collect();
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        let (paths, entries): (Vec<_>, _) = rows.into_iter().unzip();
        Ok(Self { paths: paths.into(), entries })
    }

    pub(super) fn get(&self, path: &str) -> Option<&Entry> {
        self.paths.binary_search_by(|held| held.as_str().cmp(path)).ok().map(|at| &self.entries[at])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.paths.iter().map(String::as_str).zip(&self.entries)
    }

    /// The top and every folder below it whose name is UTF-8, each before those inside it.
    pub(super) fn folders(&self) -> BTreeSet<&Path> {
        let mut parents = Vec::from_iter(self.paths.iter().map(|path| split(path).0));
        parents.dedup();
        let folders = parents.into_iter().chain([""]).flat_map(|parent| Path::new(parent).ancestors());
        folders.filter(|folder| !folder.to_string_lossy().contains(char::REPLACEMENT_CHARACTER)).collect()
    }

    /// Each submodule, and the commit that it is at.
    pub(super) fn submodules(&self) -> impl Iterator<Item = (&str, &Oid)> {
        self.iter().filter(|(_, entry)| entry.mode == Mode::Submodule).map(|(path, entry)| (path, &entry.oid))
    }
}

/// A `git cat-file` that stays running. It ends when its input closes, as it does if pawl dies.
#[derive(Debug)]
pub(super) struct Reader {
    child: Child,
    pipes: Option<(ChildStdin, BufReader<ChildStdout>)>,
}

impl Reader {
    pub(super) fn start(git: Git) -> Result<Self, Error> {
        let mut child = git.args(["cat-file", "--batch-command"]).spawn()?;
        child.stderr = None;
        let pipes = child.stdin.take().zip(child.stdout.take().map(BufReader::new));
        Ok(Self { child, pipes })
    }

    /// The id that `name` stands for, if the object is there.
    pub(super) fn find(&mut self, name: &str) -> Result<Option<Oid>, Error> {
        Ok(self.ask("info", name).map_err(broken)?.map(|(oid, _)| oid))
    }

    /// The file that `entry` stands for. After an error the reader is of no more use.
    pub(super) fn file(&mut self, path: &str, entry: &Entry) -> Result<File, Error> {
        if entry.mode == Mode::Submodule {
            return Ok(File { mode: entry.mode, bytes: entry.oid.as_str().into() });
        }
        let found = self.ask("contents", entry.oid.as_str()).map_err(broken)?;
        let (Some((_, size)), Some((_, answers))) = (found, &mut self.pipes) else {
            return Err(broken(io::Error::other(format!("the mirror lacks `{path}`"))));
        };
        if size > MAX_FILE_MIB << 20 {
            return Err(Error::TooLarge { path: path.into(), limit_mib: MAX_FILE_MIB });
        }
        let mut bytes = vec![0; size + 1];
        answers.read_exact(&mut bytes).map_err(broken)?;
        bytes.pop();
        Ok(File { mode: entry.mode, bytes })
    }

    fn ask(&mut self, verb: &str, name: &str) -> io::Result<Option<(Oid, usize)>> {
        let (questions, answers) = self.pipes.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        questions.write_all(format!("{verb} {name}\n").as_bytes())?;
        let mut header = String::new();
        if answers.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(match header.split_whitespace().collect::<Vec<_>>()[..] {
            [oid, _, size] => size.parse().ok().map(|size| (Oid(oid.into()), size)),
            _ => None,
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn broken(error: io::Error) -> Error {
    Error::Git { command: "cat-file".into(), message: error.to_string() }
}

/// A commit to write.
#[derive(Clone, Copy)]
pub(super) struct NewCommit<'a> {
    /// None for the commit that is written just before it.
    pub(super) parent: Option<&'a Oid>,
    /// None for its parent's.
    pub(super) tree: Option<&'a Oid>,
    /// Made over that tree.
    pub(super) edits: &'a [(String, Option<File>)],
    pub(super) author: &'a str,
    pub(super) message: &'a str,
}

impl<'a> NewCommit<'a> {
    /// One of pawl's own, with exactly this tree.
    pub(super) fn of(parent: &'a Oid, tree: &'a Oid, message: &'a str) -> Self {
        Self { parent: Some(parent), tree: Some(tree), edits: &[], author: PAWL, message }
    }
}

/// Writes commits with one `git fast-import`, and moves no ref.
pub(super) fn write(git: Git, commits: &[NewCommit<'_>]) -> Result<Vec<Rev>, Error> {
    const BRANCH: &str = "refs/pawl/unborn";
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let mut stream = Vec::new();
    let data = |bytes: &[u8]| [format!("data {}\n", bytes.len()).as_bytes(), bytes, b"\n"].concat();
    for (mark, commit) in (1..).zip(commits) {
        stream.extend(
            format!("commit {BRANCH}\nmark :{mark}\ncommitter {} {now} +0000\n", commit.author).bytes(),
        );
        stream.extend(data(format!("{}\n", commit.message.replace('\0', "").trim()).as_bytes()));
        stream.extend(commit.parent.iter().flat_map(|parent| format!("from {parent}\n").into_bytes()));
        stream.extend(commit.tree.iter().flat_map(|tree| format!("M 040000 {tree} \"\"\n").into_bytes()));
        // Deletions go first, so that a file can take the place of a folder, or a folder that of a file.
        for (path, _) in commit.edits.iter().filter(|(_, file)| file.is_none()) {
            stream.extend(format!("D {}\n", quoted(path)?).bytes());
        }
        for (path, File { mode, bytes }) in
            commit.edits.iter().filter_map(|(path, file)| Some((path, file.as_ref()?)))
        {
            let (source, contents) = match mode {
                Mode::Regular => ("100644 inline".into(), data(bytes)),
                Mode::Executable => ("100755 inline".into(), data(bytes)),
                Mode::Link => ("120000 inline".into(), data(bytes)),
                Mode::Submodule => (format!("160000 {}", bytes.escape_ascii()), Vec::new()),
            };
            stream.extend(format!("M {source} {}\n", quoted(path)?).bytes().chain(contents));
        }
        stream.extend(format!("\nget-mark :{mark}\nls :{mark} \"\"\n").bytes());
    }
    stream.extend(format!("reset {BRANCH}\n\ndone\n").bytes());
    let output = git.args(["fast-import", "--quiet", "--done"]).input(stream).bytes()?;
    let output = text(&output);
    let words: Vec<&str> = output.split_whitespace().collect();
    // Each commit printed its id, and then `040000 tree ID`.
    Ok(words
        .chunks_exact(4)
        .map(|row| Rev { commit: Oid(row[0].into()), tree: Oid(row[3].into()) })
        .collect())
}

fn quoted(path: &str) -> Result<String, Error> {
    let unfit = |name: &str| matches!(name, "" | "." | "..") || name.eq_ignore_ascii_case(".git");
    if path.contains('\0') || path.split('/').any(unfit) {
        return Err(Error::BadPath(path.into()));
    }
    Ok(format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")))
}
