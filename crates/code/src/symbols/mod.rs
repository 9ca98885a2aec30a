//! The named definitions in source files, and which of them are the same one at two times.

mod identity;
mod inventory;

pub(crate) use identity::predecessors;
pub use identity::{Definition, Rename};
pub use inventory::Inventory;

use crate::syntax::{Family, Source};
pub use crate::syntax::{Kind, SIZE_LIMIT_MIB, Symbol};

/// A message lists no more names than this.
const MAX_NAMED: usize = 20;

/// What one file defines.
#[derive(Clone, Debug)]
pub struct Outline {
    /// In text order, each before its members.
    pub symbols: Vec<Symbol>,
    /// The first line that does not parse. Symbols may then be missing.
    pub error_line: Option<usize>,
}

/// A name that does not pick out one symbol.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unclear {
    #[error("there is no symbol `{name}`; the file has {known}")]
    Missing { name: String, known: String },
    #[error("`{name}` could be {candidates}")]
    Several { name: String, candidates: String },
}

/// Whether pawl reads symbols in files of this name.
pub fn supported(path: &str) -> bool {
    Family::of(path).is_some()
}

/// The symbols of a file. None for a language that works by file, and past [`SIZE_LIMIT_MIB`].
pub fn outline(path: &str, text: &str) -> Option<Outline> {
    Source::parse(path, text)
        .map(|source| Outline { symbols: source.symbols(), error_line: source.error_line() })
}

impl Outline {
    /// The symbol with this name, or the one whose name ends in it. `.` may stand for `::`.
    pub fn find(&self, name: &str) -> Result<&Symbol, Unclear> {
        let wanted = name.replace('.', "::");
        let matching = |test: &dyn Fn(&str) -> bool| {
            self.symbols.iter().filter(|symbol| test(&symbol.name)).collect::<Vec<_>>()
        };
        let mut found = matching(&|known| known == name || known == wanted);
        if found.is_empty() {
            found = matching(&|known| known.ends_with(&format!("::{wanted}")));
        }
        let name = name.to_owned();
        match found[..] {
            [symbol] => Ok(symbol),
            [] if self.symbols.is_empty() => Err(Unclear::Missing { name, known: "none".into() }),
            [] => {
                let known: Vec<_> =
                    self.symbols.iter().take(MAX_NAMED).map(|symbol| symbol.name.as_str()).collect();
                let more = if self.symbols.len() > MAX_NAMED { " and more" } else { "" };
                Err(Unclear::Missing { name, known: known.join(", ") + more })
            }
            _ => {
                let places: Vec<_> = found
                    .iter()
                    .take(MAX_NAMED)
                    .map(|it| format!("{} at line {}", it.name, it.line))
                    .collect();
                Err(Unclear::Several { name, candidates: places.join(" or ") })
            }
        }
    }
}

#[cfg(test)]
mod tests;
