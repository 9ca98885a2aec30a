//! `pawl show`

use super::Ending;
use crate::cli::text::dim;
use crate::cli::{Exit, Out, open_run, screen};

/// Show where a run stands, why, what it has cost and what to type next
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl show last")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// List every node and every wait
    #[arg(long)]
    all: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (engine, id) = open_run(&self.run)?;
        let view = engine.show(&id)?;
        out.json(&view);
        if !out.is_json() {
            let title = Some(&view.summary.title)
                .filter(|title| !title.is_empty())
                .map(|title| dim(format!("  {title}")));
            let head = [screen::headline(&view)].into_iter().chain(title);
            let body = screen::nodes(&view, self.all).into_iter().chain(screen::output(&view));
            head.chain(body)
                .chain(screen::next_steps(&engine, &view, self.all))
                .for_each(|line| out.line(line));
        }
        Ok(Exit::Done)
    }
}
