//! `pawl answer`

use pawl_core::WaitId;
use pawl_engine::{Reply, WaitView, Which};

use super::Ending;
use crate::cli::follow::Follow;
use crate::cli::{Out, ask, open_run, pair};

/// Answer a gate or a block, and carry the run on
#[derive(clap::Args)]
#[command(
    override_usage = "pawl answer [OPTIONS] <RUN> [NODE] <ANSWER>",
    after_help = "Examples:\n  pawl answer last approve\n  pawl answer last sign-off revise -m \"Keep the old name\"\n  pawl answer last retry --all"
)]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    run: String,
    /// The answer, after the node if several are waiting
    #[arg(value_name = "[NODE] ANSWER", required = true, num_args = 1..=2)]
    words: Vec<String>,
    /// A comment, which the models that run next will read
    #[arg(short = 'm', long, value_name = "COMMENT")]
    message: Option<String>,
    /// Answer only the wait with this id, so that the answer cannot reach newer work
    #[arg(long, value_name = "ID")]
    wait: Option<u64>,
    /// Answer every block that has the same cause
    #[arg(long)]
    all: bool,
    /// A field that the gate asks for
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    field: Vec<(String, String)>,
    /// Any text of your choice: a repeat with the same one changes nothing
    #[arg(long, value_name = "ID")]
    operation: Option<String>,
    #[command(flatten)]
    follow: Follow,
}

impl Args {
    pub(super) fn run(mut self, out: &Out) -> Ending {
        let (engine, id) = open_run(&self.run)?;
        let view = engine.show(&id)?;
        let (choice, node) = (self.words.pop().unwrap_or_default(), self.words.pop());
        let field = |(name, typed): &(String, String)| {
            let asked = view.waits.iter().flat_map(WaitView::fields).find(|(asked, _)| *asked == name);
            (
                name.clone(),
                asked.map_or_else(|| typed.as_str().into(), |(_, shape)| ask::field(&shape, typed)),
            )
        };
        let reply = Reply {
            to: self.wait.map(WaitId).map(Which::Wait).or(node.map(Which::Node)).unwrap_or(Which::Only),
            comment: self.message,
            output: self.field.iter().map(field).collect(),
            all: self.all,
            operation: self.operation,
            ..Reply::new(choice)
        };
        engine.answer(&id, reply)?;
        self.follow.run(&engine, &id, out)
    }
}
