//! Differences between texts by whole lines, and replacing or leaving out ranges of a text.

use std::borrow::Cow;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// Past this the comparison settles for larger hunks, which are still right.
const PATIENCE: Duration = Duration::from_secs(2);

/// Whole lines that differ, as byte ranges of each text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The places where `new` differs from `old`, in order.
pub(crate) fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let ops =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    let (mut old_lines, mut new_lines) = (old.iter(), new.iter());
    let (mut old_at, mut new_at) = (0, 0);
    let advance = |at: &mut usize, lines: &mut std::slice::Iter<&str>, count| {
        let start = *at;
        *at += lines.take(count).map(|line| line.len()).sum::<usize>();
        start..*at
    };
    let mut hunks = Vec::new();
    for op in ops {
        let old = advance(&mut old_at, &mut old_lines, op.old_range().len());
        let new = advance(&mut new_at, &mut new_lines, op.new_range().len());
        if op.tag() != DiffTag::Equal {
            hunks.push(Hunk { old, new });
        }
    }
    hunks
}

/// `text` with ranges replaced. A range that starts inside an earlier one is left out.
pub(crate) fn splice<'a>(text: &str, edits: impl IntoIterator<Item = (Range<usize>, &'a str)>) -> String {
    let mut edits: Vec<_> = edits.into_iter().collect();
    edits.sort_by_key(|(range, _)| range.start);
    let mut result = String::with_capacity(text.len());
    let mut at = 0;
    for (range, replacement) in edits {
        if let Some(kept) = text.get(at..range.start) {
            result.extend([kept, replacement]);
            at = range.end;
        }
    }
    result + text.get(at..).unwrap_or_default()
}

/// `range` with its indentation, its line end and the blank lines above it, if it stands on lines of its own.
pub(crate) fn with_its_lines(text: &str, range: Range<usize>) -> Range<usize> {
    let start = line_end(text, text[..range.start].trim_end().len());
    let start = if text[..range.start].trim().is_empty() { 0 } else { start };
    let end = line_end(text, range.end);
    if start <= range.start && text[range.end..end].trim().is_empty() { start..end } else { range }
}

/// At most `share` bytes of `text`, from both ends, since a log's verdict comes last.
pub fn cut(text: &str, share: usize) -> Cow<'_, str> {
    if text.len() <= share {
        return text.into();
    }
    let head = text.floor_char_boundary(share / 2);
    let tail = text.ceil_char_boundary(text.len() - share / 2);
    format!("{}\n[pawl cut {} bytes here]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// Just past the end of the line that holds `at`.
pub(crate) fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |offset| at + offset + 1)
}
