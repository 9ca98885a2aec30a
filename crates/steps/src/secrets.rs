//! Keeps known secrets out of text, and spots what looks like an unknown one.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;

const MARK: &str = "[redacted]";

/// A shorter key is a local server's stand-in, such as `ollama`, and hiding it would garble honest text.
const SHORTEST_KEY: usize = 8;

/// A variable is only a suspect, so it must be longer than the likes of `POSTGRES_PASSWORD=postgres`.
const SHORTEST_SUSPECT: usize = 16;

const BREAKS: [char; 2] = ['\r', '\n'];

/// The secret values that pawl knows of.
#[derive(Default)]
pub struct Secrets(Option<Known>);

struct Known {
    /// Each way of writing each secret, less its line breaks.
    forms: Vec<String>,
    whole: AhoCorasick,
    /// Finds the first bytes of a form.
    beginnings: AhoCorasick,
}

impl Secrets {
    /// These keys, a proxy's password, and the value of each variable whose name says that it is a secret.
    pub fn new(
        keys: impl IntoIterator<Item = String>,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let suspects = variables.into_iter().filter_map(|(name, value)| {
            // A process that has the network is given the proxy's address whole.
            if name.to_ascii_uppercase().ends_with("_PROXY") {
                let address =
                    format!("proxy://{}", value.split_once("://").map_or(&*value, |(_, rest)| rest));
                let is_secret =
                    |word: &&str| word.len() >= SHORTEST_SUSPECT || address.contains(&format!(":{word}@"));
                return pawl_code::password_of(&address).filter(is_secret).map(Into::into);
            }
            let named = ["_KEY", "_TOKEN", "_SECRET", "PASSWORD"].iter().any(|end| name.ends_with(end));
            (named && value.len() >= SHORTEST_SUSPECT).then_some(value)
        });
        let forms = keys
            .into_iter()
            .chain(suspects)
            .filter(|key| key.len() >= SHORTEST_KEY)
            .flat_map(|key| forms(&key));
        let forms = forms.map(|form| form.replace(BREAKS, "")).filter(|form| form.len() >= SHORTEST_KEY);
        let forms = Vec::from_iter(BTreeSet::from_iter(forms));
        Self((!forms.is_empty()).then(|| {
            let small = "an environment is far smaller than the automaton's limits";
            let whole =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&forms).expect(small);
            let beginnings =
                AhoCorasick::new(forms.iter().map(|form| &form.as_bytes()[..SHORTEST_KEY])).expect(small);
            Known { forms, whole, beginnings }
        }))
    }

    /// `text`, with a mark in place of each secret.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.0.as_ref().map_or(text.into(), |known| marked(text, known.find(text)))
    }

    /// Whether each of these keys is one of them, or too short to be.
    pub(crate) fn include(&self, keys: &[String]) -> bool {
        keys.iter().all(|key| key.len() < SHORTEST_KEY || self.redact(key) == MARK)
    }

    /// Redacts the next line of a stream, which may have been cut inside a secret. `open` is the stream's
    /// state. Of a secret that a line only begins, less than [`SHORTEST_KEY`] is shown.
    pub(crate) fn redact_next<'t>(&self, open: &mut String, line: &'t str) -> Cow<'t, str> {
        let Some(known) = &self.0 else { return line.into() };
        let (before, text) = (open.len(), format!("{open}{line}"));
        let mut spans = known.find(&text);
        let rest = &text[spans.last().map_or(0, |span| span.end)..];
        let mut ends = known.beginnings.find_overlapping_iter(rest).map(|found| &rest[found.start()..]);
        let begun = ends.find(|end| known.forms.iter().any(|form| form.starts_with(end)));
        spans.extend(begun.map(|end| text.len() - end.len()..text.len()));
        *open = begun
            .unwrap_or(&rest[rest.floor_char_boundary(rest.len().saturating_sub(SHORTEST_KEY))..])
            .into();
        let in_line = spans.iter().filter(|span| span.end > before);
        marked(line, in_line.map(|span| span.start.saturating_sub(before)..span.end - before).collect())
    }

    /// Redacts every string in `value`, and every key.
    pub fn redact_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.redact_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_value(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.redact_value(field));
                if fields.keys().any(|name| self.redact(name) != **name) {
                    let redact = |(name, field): (String, Value)| (self.redact(&name).into_owned(), field);
                    *fields = std::mem::take(fields).into_iter().map(redact).collect();
                }
            }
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
        self.0.as_ref().is_some_and(|known| {
            let held = |bytes| -> HashSet<_> {
                let text = String::from_utf8_lossy(bytes).replace(BREAKS, "");
                known.whole.find_iter(&text).map(|found| found.pattern()).collect()
            };
            !held(new).is_subset(&held(old))
        })
    }
}

impl Known {
    /// Where the secrets are, in order. Programs wrap long lines, so a line break counts for nothing.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let joined = if text.contains(BREAKS) { Cow::Owned(text.replace(BREAKS, "")) } else { text.into() };
        let mut places = (0..)
            .zip(text.bytes())
            .filter(|(_, byte)| !BREAKS.contains(&char::from(*byte)))
            .map(|(place, _)| place);
        let mut passed = 0;
        let spans = self.whole.find_iter(&*joined).filter_map(|found| {
            let gap = found.start() - std::mem::replace(&mut passed, found.end());
            Some(places.nth(gap)?..places.nth(found.len() - 2)? + 1)
        });
        spans.collect()
    }
}

fn marked(text: &str, spans: Vec<Range<usize>>) -> Cow<'_, str> {
    if spans.is_empty() {
        return text.into();
    }
    let (mut marked, mut from) = (String::new(), 0);
    for span in spans {
        marked.extend([&text[from..span.start], MARK]);
        from = span.end;
    }
    (marked + &text[from..]).into()
}

/// A secret as it is, and as JSON, a URL and base64 have it.
fn forms(secret: &str) -> Vec<String> {
    const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    const IN_PATH: &AsciiSet = &IN_URL.remove(b'/');
    let quoted = Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let ascii = json.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    let mut forms = vec![secret.into(), json.into(), json.replace('/', "\\/"), ascii.collect()];
    for escaped in [IN_URL, IN_PATH, NON_ALPHANUMERIC].map(|set| utf8_percent_encode(secret, set)) {
        let lower = |piece: &str| if piece.starts_with('%') { piece.to_lowercase() } else { piece.into() };
        let upper = escaped.to_string();
        forms.extend([upper.replace("%20", "+"), upper, escaped.map(lower).collect()]);
    }
    // It may start at any of three places in a group. The digits that it shares with a neighbour are left out.
    for (lead, shared) in [(0, 0), (1, 2), (2, 3)] {
        let bytes = [&[0; 2][..lead], secret.as_bytes()].concat();
        forms.extend(
            [STANDARD_NO_PAD, URL_SAFE_NO_PAD]
                .map(|base64| base64.encode(&bytes)[shared..bytes.len() * 4 / 3].into()),
        );
    }
    forms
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
    fn a_proxys_password_is_one() {
        let shown =
            |proxy: &str| Secrets::new([], [("https_proxy".into(), proxy.into())]).redact(proxy).into_owned();
        assert_eq!(shown("http://me:made-up-word@proxy:3128"), "http://me:[redacted]@proxy:3128");
        assert_eq!(shown("me:made-up-word@proxy:3128"), "me:[redacted]@proxy:3128");
        assert_eq!(shown("http://administrator@proxy"), "http://administrator@proxy");
    }

    #[test]
    fn keys_and_secret_variables_are_redacted_at_any_depth() {
        let mut value =
            json!({"a": ["x made-up-key-2 y", {"b": "a-token-of-some-length"}], "made-up-key": 1});
        secrets().redact_value(&mut value);
        assert_eq!(value, json!({"a": ["x [redacted] y", {"b": "[redacted]"}], "[redacted]": 1}));
    }

    #[test]
    fn a_secret_is_known_in_its_usual_encodings() {
        let key = "made/up+\"k\u{e9}y\" 0123456789?>?>?>";
        let secrets = Secrets::new([key.into()], []);
        for written in [
            r#"made/up+\"k\u00e9y\" 0123456789?>?>?>"#,
            r#"made\/up+\"kéy\" 0123456789?>?>?>"#,
            "made%2Fup%2B%22k%C3%A9y%22%200123456789%3F%3E%3F%3E%3F%3E",
            "made%2Fup%2B%22k%C3%A9y%22+0123456789%3F%3E%3F%3E%3F%3E",
            "made/up%2b%22k%c3%a9y%22%200123456789%3f%3e%3f%3e%3f%3e",
        ] {
            assert_eq!(secrets.redact(&format!("é={written}\n")), "é=[redacted]\n");
        }
        for (user, base64) in
            ["", "a", "a:"].iter().flat_map(|user| [(user, STANDARD_NO_PAD), (user, URL_SAFE_NO_PAD)])
        {
            let mut wrapped = base64.encode(format!("{user}{key}\n"));
            wrapped.insert_str(20, "\r\n");
            let shown = secrets.redact(&wrapped);
            assert!(shown.contains(MARK) && shown.len() <= MARK.len() + 6, "{shown}");
            assert!(secrets.added(b"", wrapped.as_bytes()));
        }
    }

    #[test]
    fn a_stream_shows_next_to_nothing_of_a_secret_wherever_it_is_cut() {
        let key = "0123456789ABCDEFGHIJKLMNOP";
        let (secrets, text) = (Secrets::new([key.into()], []), format!("so {key} é {key}."));
        let cuts = || (0..=text.len()).filter(|&cut| text.is_char_boundary(cut));
        for (first, second) in cuts().flat_map(|first| {
            cuts().filter(move |&second| second >= first).map(move |second| (first, second))
        }) {
            let mut open = String::new();
            let lines = [&text[..first], &text[first..second], &text[second..]];
            let shown = lines.map(|line| secrets.redact_next(&mut open, line)).concat();
            let harmless = |c: char| key[..SHORTEST_KEY - 1].contains(c);
            assert_eq!(shown.replace(MARK, "").replace(harmless, ""), "so  é .", "{lines:?}");
        }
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
