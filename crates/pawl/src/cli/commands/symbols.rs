//! `pawl symbols`

use std::path::{Path, PathBuf};

use pawl_engine::Rename;

use super::Ending;
use crate::cli::text::{Text, bold, dim};
use crate::cli::{Exit, Out, open, pair};

/// List the functions, types and other definitions in this repository, with their ids
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl symbols src --public")]
pub(crate) struct Args {
    /// Files or folders to list [default: the whole repository]
    paths: Vec<PathBuf>,
    /// List only public symbols
    #[arg(long)]
    public: bool,
    /// Declare a rename, so that the symbol keeps its id although its text changed too
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    renamed: Vec<(String, String)>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let renames: Vec<_> = self.renamed.into_iter().map(|(from, to)| Rename { from, to }).collect();
        let mut found = open()?.symbols(Path::new("."), &self.paths, &renames)?;
        found.symbols.retain(|symbol| symbol.public || !self.public);
        out.json(&found);
        for file in found.symbols.chunk_by(|a, b| a.file == b.file) {
            out.line(bold(&file[0].file));
            for symbol in file {
                let facts = format!("  {}  {:>5}  {:<8}  ", symbol.id, symbol.line, symbol.kind);
                out.line(
                    dim(facts)
                        + Text::from(&symbol.name)
                        + dim(if symbol.public { "" } else { " (private)" }),
                );
            }
        }
        if found.symbols.is_empty() {
            out.note("No symbols. pawl reads them in Rust, Python, TypeScript, JavaScript and Go.");
        }
        for unread in &found.unread {
            out.warn(format!("symbols may be missing from {}: {}", unread.file, unread.reason));
        }
        Ok(Exit::Done)
    }
}
