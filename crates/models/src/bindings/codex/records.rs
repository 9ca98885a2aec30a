//! What Codex has spent, from the record of each reply that it writes in its state folder.
//!
//! Its events state usage only when a turn completes, and then for the whole of one thread, without
//! its subagents.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Usage;

const RECORD: &str = "token_usage_record";
/// A thread's file is in a folder for its year, its month and its day.
const DEPTH: usize = 3;
/// The most that is read of one file at a time.
const MAX_BYTES: u64 = 128 << 20;

#[derive(Default)]
pub(super) struct Records {
    folder: PathBuf,
    /// How far each file has been read.
    read: HashMap<PathBuf, u64>,
    /// The replies that have been counted. A subagent's thread may repeat its parent's.
    replies: HashSet<String>,
    /// Of the replies since it was opened.
    pub(super) usage: Usage,
    /// Of the first of those.
    pub(super) model: Option<String>,
}

impl Records {
    /// What is there already belongs to an earlier try, which has reported it.
    pub(super) fn open(state: &Path) -> Self {
        let mut earlier = Self { folder: state.join("sessions"), ..Self::default() };
        earlier.catch_up();
        Self { usage: Usage::default(), model: None, ..earlier }
    }

    /// Counts the records that are new. A file that cannot be read has none.
    pub(super) fn catch_up(&mut self) {
        for path in files(&self.folder, DEPTH) {
            let _ = self.read_on(path);
        }
    }

    fn read_on(&mut self, path: PathBuf) -> io::Result<()> {
        // The agent's commands can write here, so this may have become a link or a pipe.
        let mut file =
            File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path)?;
        let place = self.read.entry(path).or_default();
        file.seek(SeekFrom::Start(*place))?;
        let (mut lines, mut line) = (BufReader::new(file.take(MAX_BYTES)), Vec::new());
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            *place += line.len() as u64;
            let entry: Value = serde_json::from_slice(&line).unwrap_or_default();
            let record = &entry["payload"];
            if entry["type"] == RECORD && self.replies.insert(record["response_id"].to_string()) {
                self.usage = self.usage + usage(&record["usage"]);
                self.model = self.model.take().or(record["model"].as_str().map(String::from));
            }
            line.clear();
        }
        Ok(())
    }
}

pub(super) fn usage(counts: &Value) -> Usage {
    Usage::read(counts, &["input_tokens"], "output_tokens")
}

fn files(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let below = |entry: fs::DirEntry| match (entry.file_type(), depth.checked_sub(1)) {
        (Ok(kind), Some(depth)) if kind.is_dir() => files(&entry.path(), depth),
        (Ok(kind), None) if kind.is_file() => vec![entry.path()],
        _ => Vec::new(),
    };
    let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().flat_map(below).collect();
    // Names start with the time, so the first is the main thread's.
    files.sort();
    files
}
