//! Keeps known secrets out of text, and spots what looks like an unknown one.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;
use serde_json::Value;

const MARK: &str = "[redacted]";

/// A shorter key is a local server's stand-in, such as `ollama`, and hiding it would garble honest text.
const SHORTEST_KEY: usize = 8;

/// A variable is only a suspect, so it must be longer than the likes of `POSTGRES_PASSWORD=postgres`.
const SHORTEST_SUSPECT: usize = 16;

/// The secret values that pawl knows of.
#[derive(Default)]
pub struct Secrets(Option<AhoCorasick>);

impl Secrets {
    /// These keys, and the value of each variable whose name says that it is a secret.
    pub fn new(
        keys: impl IntoIterator<Item = String>,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let suspects = variables.into_iter().filter_map(|(name, value)| {
            let named = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"].iter().any(|end| name.ends_with(end));
            (named && value.len() >= SHORTEST_SUSPECT).then_some(value)
        });
        let values: Vec<_> =
            keys.into_iter().filter(|key| key.len() >= SHORTEST_KEY).chain(suspects).collect();
        Self((!values.is_empty()).then(|| {
            let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values);
            built.expect("an environment is far smaller than the automaton's limits")
        }))
    }

    /// `text`, with a mark in place of each secret.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.0 {
            Some(finder) if finder.is_match(text) => {
                finder.replace_all(text, &vec![MARK; finder.patterns_len()]).into()
            }
            _ => text.into(),
        }
    }

    /// Redacts every string in `value`.
    pub fn redact_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.redact_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.redact_value(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    pub(crate) fn redact_in_place(&self, text: &mut String) {
        if let Cow::Owned(redacted) = self.redact(text) {
            *text = redacted;
        }
    }

    /// Whether `new` holds a secret that `old` did not.
    pub(crate) fn added(&self, old: &[u8], new: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|finder| {
            let before: HashSet<_> = finder.find_iter(old).map(|found| found.pattern()).collect();
            finder.find_iter(new).any(|found| !before.contains(&found.pattern()))
        })
    }
}

static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY",
        r"\b(AKIA|ASIA)[A-Z0-9]{16}\b",
        r"\b(gh[pousr]_|github_pat_|glpat-|npm_|hf_|xox[abprs]-|AIza|sk-|[sr]k_live_)[A-Za-z0-9_-]{20,}",
        r"://[^/\s:@]+:[^/\s:@$\{]{8,}@",
        r#"(?i)(password|passwd|secret|token|api_?key)["']?(\s*:\s*[&\w]+)?\s*:?[:=]\s*["'][^"'\s$\{]{16,}["']"#,
    ];
    Regex::new(&shapes.join("|")).expect("the patterns are fixed")
});

/// The numbers of the lines that `new` adds to `old` and that look as if they hold a credential.
pub(crate) fn suspicious_lines(old: &str, new: &str) -> Vec<usize> {
    let before: HashSet<_> = old.lines().collect();
    let added = (1..).zip(new.lines()).filter(|(_, line)| !before.contains(line));
    added.filter(|(_, line)| CREDENTIAL.is_match(line)).map(|(number, _)| number).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secrets() -> Secrets {
        let variables = [
            ("GH_TOKEN", "a-token-of-some-length"),
            ("POSTGRES_PASSWORD", "postgres"),
            ("EDITOR", "a-long-path-to-an-editor"),
        ];
        Secrets::new(
            ["made-up-key".into(), "made-up-key-2".into(), "ollama".into()],
            variables.map(|(name, value)| (name.into(), value.into())),
        )
    }

    #[test]
    fn keys_and_secret_variables_are_redacted_at_any_depth() {
        let mut value = json!({"a": ["x made-up-key-2 y", {"b": "a-token-of-some-length"}], "n": 1});
        secrets().redact_value(&mut value);
        assert_eq!(value, json!({"a": ["x [redacted] y", {"b": "[redacted]"}], "n": 1}));
    }

    #[test]
    fn ordinary_words_are_left_alone() {
        let text = "ollama and postgres, a-long-path-to-an-editor";
        assert_eq!(secrets().redact(text), text);
    }

    #[test]
    fn only_a_secret_that_was_not_there_counts_as_added() {
        assert!(secrets().added(b"", b"key = made-up-key"));
        assert!(!secrets().added(b"made-up-key", b"key = made-up-key"));
    }

    #[test]
    fn new_lines_that_look_like_credentials_are_found() {
        let old = format!("old = \"ghp_{}\"\n", "a".repeat(36));
        let lines = [
            format!("id = 'AKIA{}'", "A".repeat(16)),
            "let token = next_token(&mut input);".into(),
            format!("const API_KEY: &str = \"{}\";", "x".repeat(24)),
            "url = \"postgres://app:${PASSWORD}@db/app\"".into(),
            "url = \"postgres://app:made-up-word@db/app\"".into(),
            "name = \"task-with-a-very-long-descriptive-name\"".into(),
        ];
        assert_eq!(suspicious_lines(&old, &format!("{old}{}", lines.join("\n"))), [2, 4, 6]);
    }
}
