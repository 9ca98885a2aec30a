//! `pawl fork`

use super::Ending;
use super::run::{Launch, read};
use crate::cli::text::caution;
use crate::cli::{Out, open_run, pair};

/// Run a job again with today's workflow file, and pay only for the answers that changed
///
/// The fork has the code, inputs, budget and --model arguments that its source started with.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl fork last\n  pawl fork last --from implement --model coder=codex")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    run: String,
    /// Ask the models again from this node on, whatever has changed
    #[arg(long, value_name = "NODE")]
    from: Option<String>,
    /// Start from this commit, not from where the source did
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Change an input. `@FILE` reads it from a file, and `@-` from standard input
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = pair)]
    input: Vec<(String, String)>,
    #[command(flatten)]
    launch: Launch,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let (engine, id) = open_run(&self.run)?;
        let mut request = engine.fork(&id, self.from.as_deref())?;
        if engine.scope(&id, None)?.is_some_and(|scope| scope.editors().next().is_some()) {
            out.warn(
                caution("warning")
                    + format!(": a fork does not have the edits made by hand; `pawl diff {id}` does")
                        .as_str(),
            );
        }
        for (name, typed) in self.input {
            let value = request.workflow.workflow.parse_input(&name, &read(typed)?)?;
            request.inputs.insert(name, value);
        }
        if self.base.is_some() {
            (request.options.base, request.options.scope) = (self.base, None);
        }
        self.launch.run(&engine, request, out)
    }
}
