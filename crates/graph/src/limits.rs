//! Keeps out of a run any value that could not be stored and read back.

use std::io;

use serde_json::Value;

pub(crate) const MAX_BYTES: usize = 16 << 20;
/// The JSON reader stops at 128 levels, and events, lists and sub-workflows add their own.
pub(crate) const MAX_DEPTH: usize = 64;

/// Refuses an input, output or row that is too large or too deep. `what` names it.
pub fn check(what: &str, value: &Value) -> Result<(), String> {
    if is_deeper(value, MAX_DEPTH) {
        return Err(format!("{what} is nested more than {MAX_DEPTH} levels deep, which is the limit"));
    }
    Room::default().take(what, value)
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(fields) => levels == 0 || fields.values().any(|field| is_deeper(field, levels - 1)),
        _ => false,
    }
}

/// The bytes that one value's JSON has taken so far.
#[derive(Default)]
pub(crate) struct Room(usize);

impl Room {
    /// Counts a part of the value, unless that makes it too large.
    pub(crate) fn take(&mut self, what: &str, part: &Value) -> Result<(), String> {
        serde_json::to_writer(self, part).map_err(|_| too_large(what))
    }
}

pub(crate) fn too_large(what: &str) -> String {
    format!("{what} is larger than {} MiB, which is the limit", MAX_BYTES >> 20)
}

impl io::Write for Room {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        if self.0 > MAX_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
