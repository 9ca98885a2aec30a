//! The one reader of YAML, and so of JSON.
//!
//! A scalar stays text until its reader asks for something else, so `no` and `1.10` are never
//! silently turned into `false` and `1.1`.

mod de;
mod load;

use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde_json::{Number, Value};

pub(crate) use load::{load, load_embedded};

use crate::Type;
use crate::defect::{Defects, Source, Span};

/// The size of the largest file that is read, in bytes.
pub const MAX_FILE: usize = 1 << 20;

/// Reads a file's text into a `T`. `file` names it in defects.
pub fn from_str<T: DeserializeOwned>(file: &str, text: &str) -> Result<T, Defects> {
    let source = Source::new(file, text);
    let tree = load(&source)?;
    T::deserialize(&tree).map_err(|error| error.into_defect(&source).into())
}

/// A value and its place. An alias shares the shape of its anchor.
#[derive(Clone, Debug)]
pub(crate) struct Tree {
    pub(crate) span: Span,
    shape: Rc<Shape>,
}

#[derive(Debug)]
pub(crate) enum Shape {
    /// `plain` is false where quotes or a block say that this is text.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Tree>),
    Map(Vec<Entry>),
}

/// One key of a map, which is always a scalar, and its value.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: Tree,
    pub(crate) value: Tree,
}

impl Entry {
    pub(crate) fn name(&self) -> &str {
        self.key.text().unwrap_or_default()
    }
}

impl Tree {
    pub(crate) fn shape(&self) -> &Shape {
        &self.shape
    }

    /// A scalar as it was written.
    pub(crate) fn text(&self) -> Option<&str> {
        match self.shape() {
            Shape::Scalar { text, .. } => Some(text),
            Shape::List(_) | Shape::Map(_) => None,
        }
    }

    fn plain(&self) -> Option<&str> {
        match self.shape() {
            Shape::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    pub(crate) fn boolean(&self) -> Option<bool> {
        match self.plain()? {
            "true" | "True" | "TRUE" => Some(true),
            "false" | "False" | "FALSE" => Some(false),
            _ => None,
        }
    }

    /// A number as JSON writes it, or a fraction such as `.5`. `010` and `0x10` are text.
    pub(crate) fn number(&self) -> Option<Number> {
        let text = self.plain()?;
        if text.starts_with('.') { format!("0{text}").parse().ok() } else { text.parse().ok() }
    }

    /// A map's entries. Any other value has none.
    pub(crate) fn entries(&self) -> &[Entry] {
        if let Shape::Map(entries) = self.shape() { entries } else { &[] }
    }

    /// The value under a key, if this is a map that has it.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|entry| entry.name() == key).map(|entry| &entry.value)
    }

    /// [`one_or_many`](Self::one_or_many) of the value under an optional key.
    pub(crate) fn listed(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::one_or_many)
    }

    /// The place of a key itself.
    pub(crate) fn key(&self, key: &str) -> Option<&Span> {
        self.entries().iter().find(|entry| entry.name() == key).map(|entry| &entry.key.span)
    }

    /// A list's items. A null has none, and any other value is its own only item.
    pub(crate) fn one_or_many(&self) -> &[Self] {
        match self.shape() {
            Shape::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// As JSON. A scalar is text where text is `wanted`, and wherever a number would lose its spelling
    /// without one being wanted.
    pub(crate) fn json(&self, wanted: &Type) -> Value {
        match self.shape() {
            Shape::List(items) => items.iter().map(|item| item.json(wanted.element())).collect(),
            Shape::Map(entries) => entries
                .iter()
                .map(|entry| (entry.name(), entry.value.json(wanted.field(entry.name()))))
                .collect(),
            _ if self.is_null() => Value::Null,
            Shape::Scalar { text, .. } => {
                let numeric = matches!(wanted.present(), Type::Number | Type::Integer);
                let number = self.number().filter(|number| numeric || number.to_string() == *text);
                let other = self.boolean().map(Value::Bool).or(number.map(Value::Number));
                other.filter(|_| !wanted.is_text()).unwrap_or_else(|| text.as_str().into())
            }
        }
    }

    /// What this is, for a message that expected something else.
    pub(crate) fn found(&self) -> String {
        match self.shape() {
            _ if self.is_null() => "nothing".to_owned(),
            Shape::Scalar { text, .. } if text.len() > 40 || text.contains('\n') => "text".to_owned(),
            Shape::Scalar { text, plain: true } => format!("`{text}`"),
            Shape::Scalar { text, plain: false } => format!("the text {}", Value::from(text.as_str())),
            Shape::List(_) => "a list".to_owned(),
            Shape::Map(_) => "a map".to_owned(),
        }
    }
}
