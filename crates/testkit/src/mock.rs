//! The mock model: a script that plays every provider's API on loopback.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A running mock. It ends when dropped.
pub struct Mock {
    /// Its address, with no path.
    pub url: String,
    process: Child,
    folder: TempDir,
}

impl Mock {
    /// Starts a mock that gives each request the next of `steps`, and repeats the last.
    pub fn start(steps: &Value) -> Option<Self> {
        let program = crate::file("PAWL_TEST_MOCK_MODEL")?;
        let folder = tempfile::tempdir().expect("a folder for the mock");
        fs::write(folder.path().join("steps.json"), steps.to_string()).expect("the mock's steps are written");
        let mut command = Command::new("python3");
        command.arg("-S").arg(program).args(["steps.json", "--log", "log"]).current_dir(&folder);
        let mut process = command.stdout(Stdio::piped()).spawn().expect("python3 starts");
        let stdout = BufReader::new(process.stdout.take().expect("stdout is piped"));
        let url = stdout.lines().next().and_then(Result::ok).expect("the mock prints its address");
        Some(Self { url, process, folder })
    }

    /// The model requests so far, each as `{time, path, request, step}`.
    pub fn log(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries.filter(|entry| !entry["step"].is_null()).collect()
    }

    /// The body of the latest model request, as text.
    pub fn last_request(&self) -> String {
        self.log().last().map(|entry| entry["request"].to_string()).unwrap_or_default()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
