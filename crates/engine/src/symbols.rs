//! Lists the symbols in a working folder. Their ids are kept in the store, for each repository.

use std::fs;
use std::path::{Component, Path, PathBuf};

use pawl_code::Repo;
pub use pawl_code::symbols::Rename;
use pawl_code::symbols::{self, Inventory, Kind};
use pawl_evidence::Digest;
use serde::Serialize;

use crate::{Engine, Error, Result};

const INVENTORIES: &str = "symbols";

/// A larger source file is taken to be generated.
const MAX_SOURCE_MIB: u64 = 2;

/// The symbols that were asked for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Symbols {
    pub symbols: Vec<SymbolView>,
    /// Files whose symbols are missing, or may be.
    pub unread: Vec<Unread>,
}

/// One named definition.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SymbolView {
    /// Stays the same through edits, moves and renames.
    pub id: String,
    pub file: String,
    pub name: String,
    pub kind: Kind,
    pub public: bool,
    pub line: usize,
}

/// A source file that could not be read whole.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unread {
    pub file: String,
    pub reason: String,
}

impl Engine {
    /// The symbols under `paths`, or all, in the repository that holds `cwd`, uncommitted work included.
    pub fn symbols(&self, cwd: &Path, paths: &[PathBuf], renames: &[Rename]) -> Result<Symbols> {
        let repo = Repo::discover(cwd)?;
        let mut files = repo.files()?;
        files.sort();
        files.dedup();
        files.retain(|file| symbols::supported(file));
        let wanted = paths.iter().map(|path| locate(&repo, cwd, path)).collect::<Result<Vec<_>>>()?;
        let within = |file: &str, path: &String| Path::new(file).starts_with(path);
        if let Some(path) = wanted.iter().find(|path| !files.iter().any(|file| within(file, path))) {
            let hint =
                "pawl reads the Rust, Python, TypeScript, JavaScript and Go files that git does not ignore";
            return Err(Error::usage(format!("there is no source file at `./{path}`"), hint));
        }

        let known = self.inventory(&repo)?;
        let mut unread = Vec::new();
        let texts = files.into_iter().filter_map(|file| match read(&repo.root().join(&file)) {
            Ok(text) => Some((file, text?)),
            Err(reason) => {
                unread.push(Unread { file, reason });
                None
            }
        });
        let mut inventory = known.clone();
        inventory.update(texts, renames);
        for Rename { from, to } in renames {
            let has = |inventory: &Inventory, name: &str| inventory.symbols().any(|(_, it)| it.name == name);
            let missing = [(&known, from, "was seen before"), (&inventory, to, "exists now")]
                .into_iter()
                .find(|(at, name, _)| !has(at, name));
            if let Some((_, name, when)) = missing {
                let hint = "Give both names in full, as in `--renamed Stack::push=Stack::add`, the first time that you list symbols after the rename";
                return Err(Error::usage(format!("no symbol `{name}` {when}"), hint));
            }
        }
        if inventory != known {
            let body = serde_json::to_vec(&inventory)?;
            self.inner.store.write(|tx| tx.set(INVENTORIES, &entry(&repo), None, &body))?;
        }

        let is_wanted = |file: &str| wanted.is_empty() || wanted.iter().any(|path| within(file, path));
        unread.extend(inventory.errors().map(|(file, line)| Unread {
            file: file.into(),
            reason: format!("it does not parse at line {line}"),
        }));
        unread.retain(|it| is_wanted(&it.file));
        let listed = inventory.symbols().filter(|(_, it)| is_wanted(&it.file)).cloned();
        let symbols = listed.map(|(id, it)| SymbolView {
            id,
            file: it.file,
            name: it.name,
            kind: it.kind,
            public: it.public,
            line: it.line,
        });
        Ok(Symbols { symbols: symbols.collect(), unread })
    }

    pub(crate) fn inventory(&self, repo: &Repo) -> Result<Inventory> {
        let stored = self.inner.store.read(|tx| tx.get(INVENTORIES, &entry(repo)))?;
        Ok(stored.map(|entry| serde_json::from_slice(&entry.body)).transpose()?.unwrap_or_default())
    }
}

/// The names of entries are not encrypted.
fn entry(repo: &Repo) -> String {
    Digest::of(repo.id()).to_string()
}

/// A source file's text. None if it was deleted, or is a link.
fn read(file: &Path) -> Result<Option<String>, String> {
    match fs::symlink_metadata(file).ok().filter(fs::Metadata::is_file) {
        Some(facts) if facts.len() > MAX_SOURCE_MIB << 20 => {
            Err(format!("it is larger than {MAX_SOURCE_MIB} MiB"))
        }
        Some(_) => fs::read(file)
            .map(|bytes| Some(String::from_utf8_lossy(&bytes).into_owned()))
            .map_err(|error| error.to_string()),
        None => Ok(None),
    }
}

/// A path as the user typed it in `cwd`, from the top of the repository. It need not exist.
pub(crate) fn locate(repo: &Repo, cwd: &Path, typed: &Path) -> Result<String> {
    let mut path = cwd.canonicalize().map_err(|cause| Error::Unreadable { path: cwd.into(), cause })?;
    for component in typed.components() {
        if component == Component::ParentDir {
            path.pop();
        } else {
            path.push(component);
        }
    }
    let outside = |_| {
        Error::usage(
            format!("{} is outside the repository", typed.display()),
            format!("Name a path under {}", repo.root().display()),
        )
    };
    Ok(path
        .components()
        .collect::<PathBuf>()
        .strip_prefix(repo.root())
        .map_err(outside)?
        .to_string_lossy()
        .into_owned())
}
