//! `pawl man`

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use serde_json::json;

use super::Ending;
use crate::cli::{Cli, Exit, Failure, Out};

/// Write a man page for pawl and for each of its commands
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pawl man ~/.local/share/man/man1")]
pub(crate) struct Args {
    /// The folder for the pages. It is made if it is missing
    dir: PathBuf,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let folder = self.dir.display().to_string();
        let written =
            fs::create_dir_all(&self.dir).and_then(|()| clap_mangen::generate_to(Cli::command(), &self.dir));
        written.map_err(|error| {
            Failure::usage(format!("cannot write {folder}: {error}")).hint("Name a folder that you can write")
        })?;
        out.json(&json!({"folder": folder}));
        out.line(format!("The man pages are in {folder}"));
        Ok(Exit::Done)
    }
}
