//! Lists the symbols in a working folder. Their ids are kept in the store, for each repository.

use std::fs;
use std::path::{Component, Path, PathBuf};

use pawl_code::Repo;
pub use pawl_code::symbols::Rename;
use pawl_code::symbols::{self, Inventory, Kind, SIZE_LIMIT_MIB};
use pawl_evidence::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Engine, Error, Result};

const INVENTORIES: &str = "symbols";
/// Every rename that was declared, oldest first.
const RENAMES: &str = "renames";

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

        let mut inventory: Inventory = self.kept_for(&repo, INVENTORIES)?;
        let mut unread = Vec::new();
        let texts = files.into_iter().filter_map(|file| match read(&repo.root().join(&file)) {
            Ok(text) => Some((file, text?)),
            Err(reason) => {
                unread.push(Unread { file, reason });
                None
            }
        });
        let has = |inventory: &Inventory, name: &str| inventory.symbols().any(|(_, it)| it.name == name);
        let missing = |name: &str, when: &str| {
            let hint = "Give both names in full, as in `--renamed Stack::push=Stack::add`, the first time that you list symbols after the rename";
            Err(Error::usage(format!("no symbol `{name}` {when}"), hint))
        };
        if let Some(rename) = renames.iter().find(|rename| !has(&inventory, &rename.from)) {
            return missing(&rename.from, "was seen before");
        }
        let is_wanted = |file: &str| wanted.is_empty() || wanted.iter().any(|path| within(file, path));
        let is_new = inventory.update(texts, is_wanted, renames);
        if let Some(rename) = renames.iter().find(|rename| !has(&inventory, &rename.to)) {
            return missing(&rename.to, "exists now");
        }
        if is_new || !renames.is_empty() {
            let all = serde_json::to_vec(&[&self.renames(&repo)?, renames].concat())?;
            let body = serde_json::to_vec(&inventory)?;
            self.inner.store.write(|tx| {
                tx.set(INVENTORIES, &entry(&repo), None, &body)?;
                tx.set(RENAMES, &entry(&repo), None, &all)
            })?;
        }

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

    pub(crate) fn renames(&self, repo: &Repo) -> Result<Vec<Rename>> {
        self.kept_for(repo, RENAMES)
    }

    fn kept_for<T: DeserializeOwned + Default>(&self, repo: &Repo, space: &str) -> Result<T> {
        let stored = self.inner.store.read(|tx| tx.get(space, &entry(repo)))?;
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
        Some(facts) if facts.len() > (SIZE_LIMIT_MIB << 20) as u64 => {
            Err(format!("it is larger than {SIZE_LIMIT_MIB} MiB"))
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
