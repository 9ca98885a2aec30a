//! Keeps out of the store any value that could not be read back from it.

use std::io;

use serde_json::Value;

const MAX_BYTES: usize = 16 << 20;
/// The JSON reader stops at 128 levels, and events, lists and sub-workflows add their own.
const MAX_DEPTH: usize = 64;

/// Refuses an input, output or row that is too large or too deep. `what` names it.
pub(crate) fn check(what: &str, value: &Value) -> Result<(), String> {
    if is_deeper(value, MAX_DEPTH) {
        return Err(format!("{what} is nested more than {MAX_DEPTH} levels deep, which is the limit"));
    }
    serde_json::to_writer(Room(MAX_BYTES), value)
        .map_err(|_| format!("{what} is larger than {} MiB, which is the limit", MAX_BYTES >> 20))
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(fields) => levels == 0 || fields.values().any(|field| is_deeper(field, levels - 1)),
        _ => false,
    }
}

/// Takes this many bytes and no more.
struct Room(usize);

impl io::Write for Room {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
