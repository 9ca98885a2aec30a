//! Counting, shortening and listing, for summaries and prompts.

pub(crate) use pawl_code::cut;
use serde_json::Value;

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

/// A Markdown list.
pub(crate) fn bullets<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!("- {}\n", item.as_ref().trim_end().replace('\n', "\n  "))).collect()
}

/// A value as an outline, in which a log keeps its lines and what is empty is left out.
pub fn outline(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim_end().into(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) => {
            bullets(items.iter().map(outline).filter(|text| !text.is_empty())).trim_end().into()
        }
        Value::Object(fields) => {
            let lines = fields.iter().filter_map(|(name, field)| match outline(field) {
                text if text.is_empty() => None,
                text if field.is_array() || field.is_object() || text.contains('\n') => {
                    Some(format!("{name}:\n  {}", text.replace('\n', "\n  ")))
                }
                text => Some(format!("{name}: {text}")),
            });
            lines.collect::<Vec<_>>().join("\n")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_outline_keeps_lines_and_drops_what_is_empty() {
        let output =
            json!({"counts": {"failed": 1}, "broke": ["a", "", "b"], "missing": [], "log": "one\ntwo\n"});
        assert_eq!(outline(&output), "counts:\n  failed: 1\nbroke:\n  - a\n  - b\nlog:\n  one\n  two");
    }
}
