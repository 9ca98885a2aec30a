//! The little that the store needs of a database. The SQL of all other modules is portable, with `$n` parameters.

use crate::Result;

/// A parameter or a column.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cell<'a> {
    Null,
    Number(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

// A column of the wrong type reads as empty. Its row then fails to open, and is reported by name.
impl<'a> Cell<'a> {
    pub(crate) fn number(self) -> u64 {
        if let Self::Number(number) = self { number.cast_unsigned() } else { 0 }
    }

    pub(crate) fn text(self) -> Option<&'a str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Bytes(bytes) => str::from_utf8(bytes).ok(),
            Self::Null | Self::Number(_) => None,
        }
    }

    pub(crate) fn bytes(self) -> &'a [u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }
}

impl From<u64> for Cell<'_> {
    fn from(number: u64) -> Self {
        Self::Number(number.try_into().unwrap_or(i64::MAX))
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a Vec<u8>> for Cell<'a> {
    fn from(bytes: &'a Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// The columns of one row, by position.
pub(crate) type Row<'a> = &'a dyn Fn(usize) -> Cell<'a>;

/// A copy of a text column.
pub(crate) fn text(row: Row, column: usize) -> String {
    row(column).text().unwrap_or_default().into()
}

/// What a transaction may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// See one snapshot, and hold up no writer.
    Read,
    /// Be the only writer, among all processes.
    Write,
}

/// One open connection.
pub(crate) trait Connection: Send {
    fn begin(&self, access: Access) -> Result<()>;

    fn commit(&self, access: Access) -> Result<()>;

    /// Ends a transaction that failed, if the database has not already.
    fn roll_back(&self);

    /// Runs one statement, and hands over each row that it gives.
    fn run(&self, sql: &str, params: &[Cell], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;

    /// Runs one whose rows are not wanted. Its failure may come out of a later call, by `commit` at the latest.
    fn send(&self, sql: &str, params: &[Cell]) -> Result<()> {
        self.run(sql, params, &mut |_| Ok(()))
    }

    /// The schema's version, which is 0 in an empty database.
    fn version(&self) -> Result<u32>;

    /// Runs a migration, whose types `TEXT`, `BYTES` and `NUMBER_KEY` each database spells its own way.
    fn migrate(&self, script: &str, version: u32) -> Result<()>;

    /// Frees the space of deleted rows. No transaction may be open.
    fn compact(&mut self) -> Result<()>;

    /// The names of the processes that are connected to a server.
    fn sessions(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// False once a server has hung up.
    fn is_open(&self) -> bool {
        true
    }
}
