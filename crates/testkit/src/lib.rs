//! Finds the outside tools that the wider tests need.
//!
//! A test that lacks one skips loudly. With `PAWL_TEST_STRICT` set, as it is in CI, it fails instead.
//! Tools come only from `PAWL_TEST_TOOLS`, so no test picks up an agent that the machine already has.

mod client;
pub mod manual;
mod mock;
mod postgres;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io, thread};

pub use client::Client;
pub use mock::Mock;
pub use postgres::Postgres;

/// Unwraps what [`tool`], [`agent`] or [`file`] found, or leaves the test.
#[macro_export]
macro_rules! need {
    ($found:expr) => {
        match $found {
            Some(found) => found,
            None => return,
        }
    };
}

/// The folder of installed tools, to put first on a test's `PATH`.
pub fn tools() -> Option<PathBuf> {
    installed("bin")
}

/// A test runner, toolchain or other program.
pub fn tool(name: &str) -> Option<PathBuf> {
    installed(&format!("bin/{name}")).or_else(|| skip(name))
}

/// An agent's CLI. These are kept off `PATH`, so that pawl's own search finds none.
pub fn agent(name: &str) -> Option<PathBuf> {
    installed(&format!("agents/{name}")).or_else(|| skip(name))
}

/// The file or folder that an environment variable names.
pub fn file(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.exists()).or_else(|| skip(variable))
}

/// Reports that the current test cannot run without `what`.
pub fn skip<T>(what: &str) -> Option<T> {
    assert!(env::var_os("PAWL_TEST_STRICT").is_none(), "this test needs {what}, which is missing");
    let test = thread::current();
    // The test harness would swallow `eprintln!`.
    let _ = writeln!(io::stderr(), "SKIPPED {}: needs {what}; see .ci/run", test.name().unwrap_or("a test"));
    None
}

/// The names of the files below `folder` that hold `text`, one on each line.
pub fn files_holding(folder: &Path, text: &str) -> String {
    let found = Command::new("grep").args(["-rlF", "-e", text]).arg(folder).output().expect("grep starts");
    String::from_utf8_lossy(&found.stdout).into()
}

fn installed(path: &str) -> Option<PathBuf> {
    Some(PathBuf::from(env::var_os("PAWL_TEST_TOOLS")?).join(path)).filter(|path| path.exists())
}
