//! Parses the command line, runs one command, and turns its result into an exit code.

mod ask;
mod commands;
#[cfg(test)]
mod examples;
mod failure;
mod follow;
mod live;
mod menu;
mod out;
mod row;
mod screen;
mod text;
mod workflow;

use std::process::ExitCode;

use clap::Parser;
use pawl_engine::{Engine, Home};

use self::failure::{Exit, Failure};
use self::out::Out;

/// Runs coding agents inside workflows that move forward only on evidence.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = "Start with `pawl demo`. It needs no key.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Print only JSON on standard output
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    /// Print no progress
    #[arg(long, short, global = true, help_heading = "Output")]
    quiet: bool,
}

pub(crate) fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            let message = error.to_string();
            let message = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
            Out::new(true, true).json(&Failure::usage(message).json());
        }
        error.exit()
    });
    let out = Out::new(cli.json, cli.quiet);
    // The panic hook has said where; a script still deserves the documented code.
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| cli.command.run(&out)));
    let result = result.unwrap_or_else(|_| {
        Err(Failure::internal("pawl hit a bug").hint("Please report it. Runs are kept."))
    });
    let result = result.and_then(|exit| {
        out.lost().map_or(Ok(exit), |error| {
            let failure = Failure::internal(format!("cannot write to standard output: {error}"));
            Err(failure.hint("What it holds is incomplete. All else that the command did stands"))
        })
    });
    let exit = result.unwrap_or_else(|failure| failure.report(&out));
    ExitCode::from(exit as u8)
}

/// The engine, on the user's home.
fn open() -> Result<Engine, Failure> {
    Ok(Engine::open(Home::locate()?)?.seen_from("."))
}

/// The engine, and the id of the run that the user names.
fn open_run(named: &str) -> Result<(Engine, String), Failure> {
    let engine = open()?;
    let id = engine.resolve(named)?;
    Ok((engine, id))
}

/// The folder that pawl was started in.
fn cwd() -> Result<std::path::PathBuf, Failure> {
    std::env::current_dir()
        .map_err(|error| Failure::usage(format!("cannot find the working folder: {error}")))
}

/// Reads an argument of the form `NAME=VALUE`.
fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it needs an `=`")
}
