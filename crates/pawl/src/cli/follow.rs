//! Carries a run on in the foreground or the background, and says where it stopped.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use pawl_core::{WaitId, What};
use pawl_engine::{Cancel, Engine, Status, Update};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::live::Live;
use super::row::Rows;
use super::{Exit, Failure, Out, ask, screen};

/// How long a run has to park once its terminal is gone. A prompt would go on reading that terminal for ever.
const HANG_UP_GRACE: Duration = Duration::from_secs(3);

/// How a command that moves a run goes on with it.
#[derive(clap::Args, Clone, Copy, Default)]
pub(crate) struct Follow {
    /// Leave the run to a process in the background, and return at once
    #[arg(long)]
    detach: bool,
}

/// Cancelled by the first Ctrl-C, so that the run is parked. A second one ends pawl at once.
pub(crate) fn interrupt() -> &'static Cancel {
    static STOP: OnceLock<Cancel> = OnceLock::new();
    STOP.get_or_init(|| {
        let stop = Cancel::default();
        // Under `nohup` there is no terminal, and a hang-up must stay ignored.
        let hang_up = (io::stdin().is_terminal() || io::stderr().is_terminal()).then_some(SIGHUP);
        if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up)) {
            let stop = stop.clone();
            thread::spawn(move || {
                for signal in &mut signals {
                    if !stop.is_cancelled() {
                        stop.cancel();
                        if signal != SIGHUP {
                            continue;
                        }
                        thread::sleep(HANG_UP_GRACE);
                    }
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
            });
        }
        stop
    })
}

/// What makes the program `pawl` drive a run in the background.
pub(crate) fn resume_command(pawl: &Path, run: &str) -> Command {
    let mut resume = Command::new(pawl);
    resume.args(["resume", run, "--quiet"]);
    resume
}

impl Follow {
    pub(crate) fn run(self, engine: &Engine, run: &str, out: &Out) -> Result<Exit, Failure> {
        if self.detach {
            engine.detach(run, resume_command(&std::env::current_exe().map_err(Failure::internal)?, run))?;
        } else {
            drive(engine, run, out)?;
        }
        let view = engine.show(run)?;
        out.json(&view);
        out.line(screen::headline(&view));
        screen::output(&view)
            .into_iter()
            .chain(screen::next_steps(engine, &view, false))
            .for_each(|line| out.line(line));
        Ok(if self.detach { Exit::Done } else { screen::exit(&view.summary) })
    }
}

fn drive(engine: &Engine, run: &str, out: &Out) -> Result<(), Failure> {
    let stop = interrupt();
    let mut live = Live::new(out, Rows::expecting(&engine.pinned(run)?.workflow));
    let mut asked = BTreeSet::new();
    loop {
        let mut on_update = |update: Update| {
            live.show(&update);
            if matches!(&update, Update::Event(logged) if matches!(logged.event.what, What::Waiting(_))) {
                live.aside(|| ask_new_waits(engine, run, out, &mut asked));
            }
        };
        engine.drive(&[run], stop, Some(&mut on_update))?;
        ask_new_waits(engine, run, out, &mut asked);
        let has_work = matches!(engine.show(run)?.summary.status, Status::Running | Status::Interrupted);
        if stop.is_cancelled() || !has_work {
            return Ok(());
        }
    }
}

fn ask_new_waits(engine: &Engine, run: &str, out: &Out, asked: &mut BTreeSet<WaitId>) {
    while out.is_interactive()
        && !interrupt().is_cancelled()
        && let Some(wait) =
            engine.show(run).ok().and_then(|view| view.waits.into_iter().find(|wait| asked.insert(wait.id)))
    {
        ask::ask(engine, run, &wait, out);
    }
}
