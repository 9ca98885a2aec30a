//! Writes a project as the file that a person would have written.

use serde_json::{Map, Value};

use super::Project;
use super::command::KNOWN;

const HEAD: &str = "# How pawl checks this project. `pawl init` tries these commands again.\n";

const TAIL: &str = "
# protect: [\"migrations/**\"]   # no node may write these
# share: [.venv, .env.test]    # ignored files that the tests need, in place of the defaults
";

impl Project {
    /// The text of its file.
    pub fn to_yaml(&self) -> String {
        let mut text = HEAD.to_owned();
        if let Value::Object(keys) = serde_json::json!(self) {
            block(&keys, "", &mut text);
        }
        text + TAIL
    }
}

fn block(map: &Map<String, Value>, indent: &str, text: &mut String) {
    let mut entries = Vec::from_iter(map);
    // Commands stand in the order in which they run.
    entries.sort_by_key(|(key, _)| KNOWN.iter().position(|known| known == key));
    for (key, value) in entries {
        *text += &format!("{indent}{}:", scalar(key));
        // A command with nothing but `run` has a short form.
        match value
            .as_object()
            .filter(|inner| inner.len() == 1)
            .and_then(|inner| inner.get("run"))
            .unwrap_or(value)
        {
            Value::Object(inner) if !inner.is_empty() => {
                text.push('\n');
                block(inner, &format!("{indent}  "), text);
            }
            Value::String(words) => *text += &format!(" {}\n", scalar(words)),
            other => *text += &format!(" {other}\n"),
        }
    }
}

/// `words` as they are where YAML can only read them as text, and otherwise quoted as in JSON.
fn scalar(words: &str) -> String {
    let is_plain = words.starts_with(|c: char| c.is_ascii_alphabetic())
        && words.chars().all(|c| c.is_ascii_alphanumeric() || " ./_=-&".contains(c))
        && !words.ends_with(' ')
        && !["true", "false", "null"].contains(&words.to_lowercase().as_str());
    if is_plain { words.to_owned() } else { Value::from(words).to_string() }
}
