//! Counting and shortening, for summaries and prompts.

use std::borrow::Cow;

/// `1 step`, `2 steps`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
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

/// At most `share` bytes of `text`, from both ends, since a log's verdict comes last.
pub(crate) fn cut(text: &str, share: usize) -> Cow<'_, str> {
    if text.len() <= share {
        return text.into();
    }
    let head = text.floor_char_boundary(share / 2);
    let tail = text.ceil_char_boundary(text.len() - share / 2);
    format!("{}\n[pawl cut {} bytes here]\n{}", &text[..head], tail - head, &text[tail..]).into()
}
