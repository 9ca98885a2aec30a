//! Counting and shortening, for summaries and prompts.

pub(crate) use pawl_code::cut;

/// `1 step`, `2 steps`.
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The first line of `text` that says anything, short enough for a summary.
pub(crate) fn headline(text: &str) -> String {
    const WIDTH: usize = 100;
    let line = text.trim_start().lines().next().unwrap_or_default().trim_end();
    match line.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.into(),
    }
}
