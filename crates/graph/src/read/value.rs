//! Reads the small values that every key is made of. `None` means that a defect was reported.

use std::collections::HashSet;

use serde_json::Value;

use super::Reader;
use crate::defect::{Code, Report, Span, suggest};
use crate::expr::parse::{self, Malformed, in_name};
use crate::expr::{Form, Term};
use crate::yaml::{Entry, Shape, Tree};
use crate::{Expr, Template, Type};

type Parse = fn(&str, &dyn Fn(usize) -> usize) -> Result<Term, Malformed>;

impl Reader<'_, '_> {
    pub(super) fn expected<T>(&mut self, tree: &Tree, what: &str, help: &str) -> Option<T> {
        let message = format_args!("expected {what}, found {}", tree.found());
        self.report.add(Code::BadValue, &tree.span, message).help(help);
        None
    }

    pub(super) fn map<'t>(&mut self, tree: &'t Tree, of: &str) -> Option<&'t [Entry]> {
        match tree.shape() {
            Shape::Map(entries) => Some(entries),
            _ => self.expected(tree, &format!("a map of {of}"), "write one `KEY: VALUE` on each line"),
        }
    }

    /// The entries of the map under an optional key.
    pub(super) fn entries<'t>(&mut self, tree: &'t Tree, key: &str, of: &str) -> &'t [Entry] {
        tree.get(key).filter(|tree| !tree.is_null()).and_then(|tree| self.map(tree, of)).unwrap_or_default()
    }

    /// Refuses every key of a map but these.
    pub(super) fn only(&mut self, tree: &Tree, known: &[&str]) {
        for entry in tree.entries().iter().filter(|entry| !known.contains(&entry.name())) {
            let message = format_args!("unknown key `{}`", entry.name());
            self.report.add(Code::UnknownKey, &entry.key.span, message).help(suggest(entry.name(), known));
        }
    }

    pub(super) fn required<'t>(&mut self, tree: &'t Tree, key: &str, help: &str) -> Option<&'t Tree> {
        tree.get(key).or_else(|| {
            self.report.add(Code::MissingKey, &tree.span, format_args!("`{key}` is missing")).help(help);
            None
        })
    }

    pub(super) fn text<'t>(&mut self, tree: &'t Tree) -> Option<&'t str> {
        let text = tree.text().filter(|_| !tree.is_null());
        text.or_else(|| self.expected(tree, "text", "write it after the key, in quotes if it holds brackets"))
    }

    /// Text that is fit to print as part of a line.
    pub(super) fn line(&mut self, tree: &Tree) -> Option<String> {
        match self.text(tree)? {
            text if !text.is_empty() && !text.contains(char::is_control) => Some(text.to_owned()),
            _ => {
                self.expected(tree, "one line of text", "it may be neither empty nor hold control characters")
            }
        }
    }

    /// One line, or a list of them, under an optional key.
    pub(super) fn lines(&mut self, tree: &Tree, key: &str) -> Option<Vec<String>> {
        Some(tree.get(key)?.one_or_many().iter().filter_map(|item| self.line(item)).collect())
    }

    pub(super) fn description(&mut self, tree: &Tree) -> String {
        let text = tree.get("description").filter(|tree| !tree.is_null()).and_then(|tree| self.text(tree));
        text.unwrap_or_default().trim().to_owned()
    }

    pub(super) fn flag(&mut self, tree: &Tree, key: &str) -> bool {
        let Some(tree) = tree.get(key) else { return false };
        let help = "only `true` and `false` are booleans; `yes` and `no` are text";
        tree.boolean().or_else(|| self.expected(tree, "`true` or `false`", help)).unwrap_or(false)
    }

    /// A whole number from 1 to `most`, under an optional key.
    pub(super) fn count(&mut self, tree: &Tree, key: &str, most: u32) -> Option<u32> {
        let tree = tree.get(key)?;
        match tree.number().and_then(|number| number.as_u64()) {
            Some(count) if count > u64::from(most) => {
                let message = format_args!("`{key}` is {count}, and the limit is {most}");
                self.report.add(Code::Limit, &tree.span, message).help("lower it");
                None
            }
            Some(count @ 1..) => u32::try_from(count).ok(),
            _ => self.expected(tree, "a whole number", &format!("`{key}` goes from 1 to {most}")),
        }
    }

    pub(super) fn choice<T: Copy>(&mut self, tree: &Tree, choices: &[(&str, T)]) -> Option<T> {
        let names = || choices.iter().map(|(name, _)| *name);
        let word = tree.boolean().map(|truth| if truth { "true" } else { "false" }).or(tree.text());
        let chosen = choices.iter().find(|(name, _)| word == Some(name)).map(|(_, value)| *value);
        chosen.or_else(|| {
            let what = format!("one of {}", crate::defect::quoted(names()));
            self.expected(tree, &what, &suggest(tree.text().unwrap_or_default(), names()))
        })
    }

    /// The name of `what`. A bad one is still returned, so that what refers to it is not reported too.
    pub(super) fn name(&mut self, tree: &Tree, what: &str, reserved: &[&str]) -> Option<String> {
        let name = self.text(tree)?;
        let help = if reserved.contains(&name) {
            "that word already has a meaning here; choose another"
        } else if name.is_empty() || name.len() > 100 || name.starts_with('-') || !name.chars().all(in_name) {
            "a name is up to 100 letters, digits, `-` and `_`, such as `write-test`"
        } else {
            return Some(name.to_owned());
        };
        self.report.add(Code::BadName, &tree.span, format_args!("`{name}` cannot name {what}")).help(help);
        Some(name.to_owned())
    }

    pub(super) fn names(&mut self, trees: &[Tree], what: &str, reserved: &[&str]) -> Vec<String> {
        let mut seen = HashSet::new();
        let mut names = Vec::new();
        for tree in trees {
            let Some(name) = self.name(tree, what, reserved) else { continue };
            if seen.insert(name.clone()) {
                names.push(name);
            } else {
                let message = format_args!("`{name}` is listed twice");
                self.report.add(Code::Duplicate, &tree.span, message).help("remove one of them");
            }
        }
        names
    }

    pub(super) fn template(&mut self, tree: &Tree) -> Template {
        Template(self.parsed(tree, parse::template))
    }

    /// An expression, or a list or map that is written out in YAML.
    pub(super) fn expression(&mut self, tree: &Tree) -> Expr {
        if tree.text().is_some() { self.parsed(tree, parse::expression) } else { self.data(tree, &Type::Any) }
    }

    fn parsed(&mut self, tree: &Tree, parse: Parse) -> Expr {
        match self.text(tree) {
            Some(text) => Expr::new(text, term(self.report, text, &tree.span, parse)),
            None => Expr::new("", Term { form: Form::Broken, span: tree.span.clone() }),
        }
    }

    /// A value in YAML whose strings are templates. Where text is `wanted`, `1.10` is text.
    pub(super) fn data(&mut self, tree: &Tree, wanted: &Type) -> Expr {
        let term = self.data_term(tree, wanted);
        Expr::new(&tree.text().map_or_else(|| tree.json(wanted).to_string(), str::to_owned), term)
    }

    fn data_term(&mut self, tree: &Tree, wanted: &Type) -> Term {
        let form = match tree.shape() {
            Shape::List(items) => {
                Form::List(items.iter().map(|item| self.data_term(item, wanted.element())).collect())
            }
            Shape::Map(entries) => Form::Object(
                (entries.iter())
                    .map(|entry| {
                        (entry.name().to_owned(), self.data_term(&entry.value, wanted.field(entry.name())))
                    })
                    .collect(),
            ),
            Shape::Scalar { .. } => match tree.json(wanted) {
                Value::String(text) => return term(self.report, &text, &tree.span, parse::template),
                value => Form::Literal(value),
            },
        };
        Term { form, span: tree.span.clone() }
    }
}

/// Parses `text`, which is what the report's file says at `span`.
pub(super) fn term(report: &mut Report, text: &str, span: &Span, parse: Parse) -> Term {
    let written = report.source.text.get(span.clone()).unwrap_or_default();
    let parsed = match written.find(text) {
        Some(skipped) => parse(text, &|offset| span.start + skipped + offset),
        None => {
            let offsets = align(text, written);
            parse(text, &|offset| span.start + offsets.get(offset).or(offsets.last()).unwrap_or(&0))
        }
    };
    parsed.unwrap_or_else(|Malformed { span, message, help }| {
        report.add(Code::BadExpression, &span, message).help(help);
        Term { form: Form::Broken, span }
    })
}

/// Where each byte of a scalar was written, given that YAML removed quotes, escapes and indentation.
fn align(text: &str, written: &str) -> Vec<usize> {
    let mut rest = written.bytes().enumerate();
    let mut at = 0;
    let place = |byte: u8| {
        if !byte.is_ascii_whitespace() {
            at = rest.find(|(_, other)| *other == byte).map_or(at, |(at, _)| at);
        }
        at
    };
    text.bytes().map(place).collect()
}
