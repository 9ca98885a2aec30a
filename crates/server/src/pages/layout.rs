//! The frame around every page, and the small pieces that several pages use.

use maud::{DOCTYPE, Markup, html};
use pawl_engine::RunSummary;
use pawl_engine::words::Tone;
use serde_json::Value;

use crate::routes::Call;

const SECTIONS: [(&str, &str); 5] = [
    ("Inbox", "/"),
    ("Jobs", "/jobs"),
    ("Workflows", "/workflows"),
    ("Ledger", "/ledger"),
    ("Usage", "/usage"),
];

pub(crate) struct Page {
    title: String,
    section: &'static str,
    body: Markup,
    is_live: bool,
}

impl Page {
    /// A page that stays as it was loaded.
    pub(crate) fn new(section: &'static str, body: Markup) -> Self {
        Self { title: section.into(), section, body, is_live: false }
    }

    /// A page that is brought up to date after each commit. Its parts keep their place by their ids.
    pub(crate) fn live(section: &'static str, body: Markup) -> Self {
        Self { is_live: true, ..Self::new(section, body) }
    }

    pub(crate) fn titled(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    pub(crate) fn framed(self, call: &Call, sequence: u64) -> Markup {
        let waiting = call.site.engine.waiting().map_or(0, |runs| runs.len());
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { @if waiting > 0 { "(" (waiting) ") " } (self.title) " · pawl" }
                    link rel="icon" href="/pawl.svg";
                    link rel="stylesheet" href="/pawl.css";
                    script src="/pawl.js" defer {}
                }
                body data-events={ "/api/events?after=" (sequence) } {
                    header { nav {
                        a.brand href="/" { "pawl" }
                        @for (name, link) in SECTIONS {
                            a href=(link) aria-current=[(name == self.section).then_some("page")] {
                                (name)
                                @if link == "/" { " " span #open-waits .pill.accent hidden[waiting == 0] { (waiting) } }
                            }
                        }
                        span.who { (call.who) }
                    } }
                    main id=[self.is_live.then_some("live")] data-parts { (self.body) }
                }
            }
        }
    }
}

pub(crate) fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Caution => "caution",
        Tone::Bad => "bad",
        Tone::Quiet => "soft",
    }
}

pub(crate) fn pill(tone: Tone, word: &str) -> Markup {
    html! { span.pill.(class(tone)) { (word) } }
}

pub(crate) fn state(run: &RunSummary) -> Markup {
    pill(Tone::of_run(run), &run.state())
}

pub(crate) fn empty(title: &str, advice: Markup) -> Markup {
    html! { #empty .card { .empty { h2 { (title) } p { (advice) } } } }
}

/// Any JSON, laid out for a person.
pub(crate) fn value(of: &Value) -> Markup {
    match of {
        Value::String(text) => html! { span.words { (text) } },
        Value::Array(values) => html! { ul.stack.tight { @for one in values { li { (value(one)) } } } },
        Value::Object(fields) => html! {
            dl.facts { @for (name, field) in fields.iter().filter(|(_, field)| says_something(field)) {
                dt { (name) } dd { (value(field)) }
            } }
        },
        Value::Null | Value::Bool(_) | Value::Number(_) => html! { code { (of) } },
    }
}

pub(crate) fn says_something(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(values) => !values.is_empty(),
        Value::Object(fields) => fields.values().any(says_something),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// A form's field for a value of this JSON Schema. The script reads all but text as JSON.
pub(crate) fn field(name: &str, schema: &Value, default: Option<&Value>) -> Markup {
    let (schema, required) = (schema.pointer("/anyOf/0").unwrap_or(schema), default.is_none());
    let booleans = (schema["type"] == "boolean").then(|| vec![false.into(), true.into()]);
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let (is_json, hint) =
        (schema["type"] != "string", default.filter(|default| !default.is_null()).map(text));
    html! {
        @if let Some(choices) = schema["enum"].as_array().or(booleans.as_ref()) {
            select name=(name) data-json[is_json] {
                @if default == Some(&Value::Null) { option {} }
                @for choice in choices { option selected[default == Some(choice)] { (text(choice)) } }
            }
        } @else {
            textarea.roomy[required && !is_json] name=(name) rows="1" data-json[is_json] required[required]
                placeholder=[hint.or(is_json.then(|| "As JSON".into()))] {}
        }
    }
}

/// `path`, with a query.
pub(crate) fn link(path: &str, query: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::for_suffix(format!("{path}?"), path.len() + 1).extend_pairs(query).finish()
}

#[test]
fn an_optional_choice_starts_blank() {
    let schema = serde_json::json!({"anyOf": [{"type": "boolean"}, {"type": "null"}]});
    let drawn = field("urgent", &schema, Some(&Value::Null)).into_string();
    assert!(drawn.contains("<option></option><option>false"), "{drawn}");
}
