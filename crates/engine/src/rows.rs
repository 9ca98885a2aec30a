//! The named rows that `put` and `get` keep across a repository's runs, with every version.

use std::path::Path;

use pawl_code::Repo;
use pawl_core::Time;
use pawl_evidence::Digest;
use pawl_store::{Entry, Tx};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Engine, Result};

const ROWS: &str = "rows";

/// One version of a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowView {
    pub table: String,
    pub id: String,
    /// Counts from 1.
    pub version: u64,
    pub value: Value,
    /// The run that wrote it.
    pub run: String,
    pub at: Time,
}

/// The rows of one repository, or of the runs that have none.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    /// On a shared store, the home that has the repository. The same path elsewhere is another one.
    pub home: Option<&'a str>,
    pub repository: Option<&'a str>,
}

impl Rows<'_> {
    /// That version of a row, or its latest.
    pub(crate) fn get(self, tx: &Tx, table: &str, id: &str, version: Option<u64>) -> Result<Option<RowView>> {
        match version {
            Some(version) => Ok(self.history(tx, table, id)?.into_iter().find(|row| row.version == version)),
            None => tx.get(ROWS, &self.name(&[table, id]))?.map(decode).transpose(),
        }
    }

    pub(crate) fn push(self, tx: &Tx, row: &RowView) -> Result<u64> {
        Ok(tx.push(ROWS, &self.name(&[&row.table, &row.id]), &serde_json::to_vec(row)?)?)
    }

    fn history(self, tx: &Tx, table: &str, id: &str) -> Result<Vec<RowView>> {
        tx.history(ROWS, &self.name(&[table, id]))?.into_iter().map(decode).collect()
    }

    /// Names are not encrypted, so they are made of digests.
    fn name(self, parts: &[&str]) -> String {
        let place = self.repository.map(|path| [self.home.unwrap_or_default(), path].concat());
        [place.as_deref().unwrap_or_default()]
            .iter()
            .chain(parts)
            .map(|part| format!("{}/", Digest::of(part)))
            .collect()
    }
}

fn decode(entry: Entry) -> Result<RowView> {
    Ok(serde_json::from_slice(&entry.body)?)
}

impl Engine {
    /// The name under which runs started in `folder` keep their rows, if it lies in a repository.
    pub fn repository_at(folder: &Path) -> Option<String> {
        Repo::discover(folder).ok().map(|repo| repo.root().to_string_lossy().into())
    }

    fn rows_of<'a>(&'a self, repository: Option<&'a str>) -> Rows<'a> {
        Rows { home: self.inner.terms.home.as_deref(), repository }
    }

    /// The latest version of each row of a repository, or of one of its tables, by table and id.
    pub fn rows(&self, repository: Option<&str>, table: Option<&str>) -> Result<Vec<RowView>> {
        let entries =
            self.inner.store.read(|tx| tx.list(ROWS, &self.rows_of(repository).name(table.as_slice())))?;
        let mut rows = entries.into_iter().map(decode).collect::<Result<Vec<_>>>()?;
        rows.sort_by(|a, b| (&a.table, &a.id).cmp(&(&b.table, &b.id)));
        Ok(rows)
    }

    /// Every version of one row, oldest first.
    pub fn row_history(&self, repository: Option<&str>, table: &str, id: &str) -> Result<Vec<RowView>> {
        self.inner.store.read(|tx| self.rows_of(repository).history(tx, table, id))
    }
}

#[test]
fn the_same_path_in_another_home_is_another_repository() {
    let name = |home, repository| Rows { home: Some(home), repository }.name(&["table", "id"]);
    assert_ne!(name("one", Some("/src/app")), name("two", Some("/src/app")));
    assert_eq!(name("one", None), name("two", None));
}
