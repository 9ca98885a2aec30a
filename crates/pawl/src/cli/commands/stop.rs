//! `pawl pause` and `pawl cancel`

use std::thread;
use std::time::{Duration, Instant};

use pawl_engine::{Engine, Status};

use super::Ending;
use crate::cli::{Exit, Out, open_run, screen};

/// How long the process that drives the run gets to end its work, before the run is shown as `cancelling`.
const PATIENCE: Duration = Duration::from_secs(5);

/// `Engine::pause` or `Engine::cancel`.
type Stop<T> = fn(&Engine, &str, Option<&str>) -> Result<T, pawl_engine::Error>;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    run: String,
    /// Any text of your choice: a repeat with the same one changes nothing
    #[arg(long, value_name = "ID")]
    operation: Option<String>,
}

impl Args {
    pub(super) fn run<T>(self, stop: Stop<T>, out: &Out) -> Ending {
        let (engine, id) = open_run(&self.run)?;
        stop(&engine, &id, self.operation.as_deref())?;
        let (began, mut view) = (Instant::now(), engine.show(&id)?);
        while view.summary.status == Status::Cancelling && began.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(10));
            view = engine.show(&id)?;
        }
        out.json(&view);
        out.line(screen::headline(&view));
        view.running.iter().for_each(|running| out.line(format!("  {} has yet to stop", running.path)));
        screen::next_steps(&engine, &view, false).into_iter().for_each(|line| out.line(line));
        Ok(Exit::Done)
    }
}
