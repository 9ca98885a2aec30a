//! `pawl why`

use std::num::NonZeroUsize;
use std::path::Path;

use pawl_engine::words::brief;

use super::Ending;
use crate::cli::text::{Text, bold, caution, dim};
use crate::cli::{Exit, Out, open};

/// A request is cut to this many characters. JSON has it whole.
const REQUEST_WIDTH: usize = 200;

/// Show the run, node and request behind each change to a file or symbol
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl why src/stack.rs::Stack::push")]
pub(crate) struct Args {
    #[arg(value_name = "FILE[::SYMBOL]")]
    target: String,
    /// Show at most this many changes, newest first
    #[arg(long, short = 'n', default_value = "20")]
    limit: NonZeroUsize,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let why = open()?.why(Path::new("."), &self.target, self.limit.get())?;
        out.json(&why);
        out.line(bold(why.symbol.iter().fold(why.file.clone(), |file, symbol| format!("{file}::{symbol}"))));
        for cause in &why.changes {
            let change = cause
                .from
                .iter()
                .fold(cause.change.to_owned(), |change, from| format!("{change} from {from}"));
            let by = match &cause.run {
                Some(run) if cause.nodes.is_empty() => format!("in run {run}"),
                Some(run) => format!("by {} in run {run}", cause.nodes.join(", ")),
                None => format!("by {}", cause.author),
            };
            let unmerged = cause.branch.as_ref().map(|branch| caution(format!("  (only on {branch})")));
            out.line(
                dim(format!("  {:.10}  {}  ", cause.commit, cause.date))
                    + format!("{change} {by}")
                    + unmerged.unwrap_or_default(),
            );
            out.line(
                Text::from("      ") + brief(cause.request.as_ref().unwrap_or(&cause.subject), REQUEST_WIDTH),
            );
        }
        if why.changes.len() == self.limit.get()
            && why.changes.last().is_some_and(|last| last.change != "added")
        {
            out.note(dim("There are earlier changes; --limit shows more."));
        }
        Ok(Exit::Done)
    }
}
