//! One file for each command: its arguments, and a `run` that carries it out.

mod completions;

use super::{Exit, Failure, Out};

/// What a command comes to.
type Outcome = Result<Exit, Failure>;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Completions(completions::Args),
}

impl Command {
    pub(super) fn run(self, out: &Out) -> Outcome {
        match self {
            Self::Completions(args) => args.run(out),
        }
    }
}
