//! The types of values: what may be assigned to what, and whether a value has one.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The most words or fields that unifying gathers, and the longest word. It keeps long literals linear.
const MAX_CHOICE: usize = 100;

/// The type of an input, an output or an expression. Clones are cheap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Type {
    /// Known only at run time.
    #[default]
    Any,
    Null,
    Boolean,
    Integer,
    Number,
    String,
    /// One of these strings.
    Enum(Arc<[String]>),
    List(Arc<Type>),
    /// At least these fields. One that may be null may also be absent.
    Object(Arc<IndexMap<String, Type>>),
    Nullable(Arc<Type>),
}

impl Type {
    /// The types that a file writes as one word.
    pub(crate) const NAMED: [(&str, Self); 5] = [
        ("string", Self::String),
        ("integer", Self::Integer),
        ("number", Self::Number),
        ("boolean", Self::Boolean),
        ("any", Self::Any),
    ];

    /// A list of this type.
    #[must_use]
    pub fn list(self) -> Self {
        Self::List(Arc::new(self))
    }

    /// This type, or null.
    #[must_use]
    pub fn nullable(self) -> Self {
        if self.admits_null() { self } else { Self::Nullable(Arc::new(self)) }
    }

    /// An object with these fields.
    pub fn object<S: Into<String>>(fields: impl IntoIterator<Item = (S, Self)>) -> Self {
        Self::Object(Arc::new(fields.into_iter().map(|(name, field)| (name.into(), field)).collect()))
    }

    /// One of these strings.
    pub fn one_of<S: Into<String>>(names: impl IntoIterator<Item = S>) -> Self {
        Self::Enum(names.into_iter().map(Into::into).collect())
    }

    /// This type without its null.
    pub fn present(&self) -> &Self {
        if let Self::Nullable(inner) = self { inner } else { self }
    }

    /// Whether null is a value of this type.
    pub fn admits_null(&self) -> bool {
        matches!(self, Self::Any | Self::Null | Self::Nullable(_))
    }

    /// Whether its values, null aside, are strings.
    pub fn is_text(&self) -> bool {
        matches!(self.present(), Self::String | Self::Enum(_))
    }

    /// Whether it was declared as `T | null`, so that a value may be left out.
    pub(crate) fn optional(&self) -> bool {
        matches!(self, Self::Nullable(_))
    }

    /// The type of a list's elements; `Any` if this is no list.
    pub(crate) fn element(&self) -> &Self {
        if let Self::List(element) = self.present() { element } else { &Self::Any }
    }

    /// An object's fields. Any other type has none.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        let fields = if let Self::Object(fields) = self.present() { Some(fields.iter()) } else { None };
        fields.into_iter().flatten().map(|(name, field)| (name.as_str(), field))
    }

    /// The type of an object's field; `Any` if there is no such field.
    pub(crate) fn field(&self, name: &str) -> &Self {
        let field = if let Self::Object(fields) = self.present() { fields.get(name) } else { None };
        field.unwrap_or(&Self::Any)
    }

    /// This type and every type inside it, lazily, each with the number of lists and objects around it.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (&Self, usize)> {
        let mut open = vec![(self, 0)];
        std::iter::from_fn(move || {
            let (next, depth) = open.pop()?;
            match next {
                Self::Nullable(inner) => open.push((inner, depth)),
                Self::List(inner) => open.push((inner, depth + 1)),
                Self::Object(fields) => open.extend(fields.values().map(|field| (field, depth + 1))),
                _ => {}
            }
            Some((next, depth))
        })
    }

    /// The type of a literal. A short string is a choice of one, so that it fits a choice that holds it.
    pub(crate) fn of(literal: &Value) -> Self {
        match literal {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_f64() => Self::Number,
            Value::Number(_) => Self::Integer,
            Value::String(text) if text.len() <= MAX_CHOICE => Self::one_of([text]),
            Value::String(_) => Self::String,
            Value::Array(_) | Value::Object(_) => Self::Any,
        }
    }

    /// The type of the values that a JSON Schema allows. What has none, such as a map, is `any`.
    pub fn of_schema(json: &Value) -> Self {
        let either = |shapes: &mut dyn Iterator<Item = Self>| {
            shapes.reduce(|a, b| a.unify(&b).unwrap_or_default()).unwrap_or_default()
        };
        if let Some(values) = json["enum"].as_array() {
            return either(&mut values.iter().map(Self::of));
        } else if let Some(value) = json.get("const") {
            return Self::of(value);
        } else if let Some(parts) = json["anyOf"].as_array().filter(|_| json.get("type").is_none()) {
            return either(&mut parts.iter().map(Self::of_schema));
        } else if let Some(parts) = json["oneOf"].as_array() {
            // An object with the fields of them all would fit none.
            let merged = either(&mut parts.iter().map(Self::of_schema));
            return if matches!(merged, Self::Object(_)) { Self::Any } else { merged };
        }
        let field = |(name, field): (&String, &Value)| {
            let is_required =
                json["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
            (
                name.clone(),
                if is_required { Self::of_schema(field) } else { Self::of_schema(field).nullable() },
            )
        };
        let kinds = json["type"].as_array().map_or(std::slice::from_ref(&json["type"]), Vec::as_slice);
        either(&mut kinds.iter().map(|kind| match (kind.as_str(), &json["properties"]) {
            (Some("string"), _) => Self::String,
            (Some("integer"), _) => Self::Integer,
            (Some("number"), _) => Self::Number,
            (Some("boolean"), _) => Self::Boolean,
            (Some("null"), _) => Self::Null,
            (Some("array"), _) => Self::of_schema(&json["items"]).list(),
            (Some("object"), Value::Object(fields)) => Self::object(fields.iter().map(field)),
            _ => Self::Any,
        }))
    }

    /// The narrowest type that covers both, unless they have nothing in common.
    pub(crate) fn unify(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Any, _) | (_, Self::Any) => Self::Any,
            (Self::Null, rest) | (rest, Self::Null) => rest.clone().nullable(),
            (Self::Nullable(_), _) | (_, Self::Nullable(_)) => {
                self.present().unify(other.present())?.nullable()
            }
            (Self::Enum(a), Self::Enum(b)) if a.len() + b.len() <= MAX_CHOICE => {
                Self::one_of(a.iter().chain(b.iter().filter(|word| !a.contains(word))))
            }
            (Self::List(a), Self::List(b)) => a.unify(b)?.list(),
            (Self::Object(a), Self::Object(b)) if a.len() + b.len() > MAX_CHOICE && a != b => Self::Any,
            (Self::Object(a), Self::Object(b)) => {
                let names = a.keys().chain(b.keys().filter(|name| !a.contains_key(*name)));
                let fields = names.map(|name| {
                    Some((
                        name,
                        a.get(name).unwrap_or(&Self::Null).unify(b.get(name).unwrap_or(&Self::Null))?,
                    ))
                });
                Self::object(fields.collect::<Option<Vec<_>>>()?)
            }
            _ if self == other => self.clone(),
            _ if self.is_text() && other.is_text() => Self::String,
            (Self::Integer, Self::Number) | (Self::Number, Self::Integer) => Self::Number,
            _ => return None,
        })
    }

    /// Whether a value of type `given` may stand where this one is wanted.
    pub(crate) fn accepts(&self, given: &Self) -> bool {
        match (self, given) {
            (Self::Any, _) | (_, Self::Any) | (Self::Nullable(_), Self::Null) => true,
            (Self::Nullable(wanted), given) => wanted.accepts(given.present()),
            (Self::Number, Self::Integer) | (Self::String, Self::Enum(_)) => true,
            (Self::Enum(wanted), Self::Enum(given)) => given.iter().all(|name| wanted.contains(name)),
            (Self::List(wanted), Self::List(given)) => wanted.accepts(given),
            (Self::Object(wanted), Self::Object(given)) => {
                wanted.iter().all(|(name, field)| field.accepts(given.get(name).unwrap_or(&Self::Null)))
            }
            _ => self == given,
        }
    }

    /// Checks a value, naming the first part that does not fit. `place` is the value's own name.
    pub fn check(&self, place: &dyn fmt::Display, value: &Value) -> Result<(), String> {
        let fits = match (self.present(), value) {
            (_, Value::Null) => self.admits_null(),
            (Self::List(element), Value::Array(values)) => {
                return (values.iter().enumerate())
                    .try_for_each(|(at, value)| element.check(&format_args!("{place}[{at}]"), value));
            }
            (Self::Object(fields), Value::Object(_)) => {
                return (fields.iter()).try_for_each(|(name, field)| {
                    field.check(&format_args!("{place}.{name}"), &value[name])
                });
            }
            (Self::Enum(names), Value::String(text)) => names.contains(text),
            (Self::Integer, Value::Number(number)) => {
                // Beyond this, a number that is no 64-bit integer has been rounded.
                let is_exact = |float: f64| float.fract() == 0.0 && float.abs() <= 2_f64.powi(53);
                !number.is_f64() || number.as_f64().is_some_and(is_exact)
            }
            (Self::Any, _)
            | (Self::Boolean, Value::Bool(_))
            | (Self::Number, Value::Number(_))
            | (Self::String, Value::String(_)) => true,
            _ => false,
        };
        if fits { Ok(()) } else { Err(format!("`{place}` must be `{self}`, but is {}", brief(value))) }
    }

    /// The JSON Schema of this type, in the strict form that providers enforce.
    pub fn json_schema(&self) -> Value {
        match self {
            Self::Any => json!({}),
            Self::Null | Self::Boolean | Self::Integer | Self::Number | Self::String => {
                json!({"type": self.to_string()})
            }
            Self::Enum(names) => json!({"type": "string", "enum": names}),
            Self::List(element) => json!({"type": "array", "items": element.json_schema()}),
            Self::Object(fields) => {
                closed_object(fields.iter().map(|(name, field)| (name.as_str(), field.json_schema())))
            }
            Self::Nullable(inner) => json!({"anyOf": [inner.json_schema(), {"type": "null"}]}),
        }
    }
}

/// The schema of an object that has exactly these properties.
pub(crate) fn closed_object<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: serde_json::Map<_, _> =
        properties.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect();
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// A value in a few words, however large it is.
pub(crate) fn brief(value: &Value) -> String {
    match value {
        Value::Null => "missing or null".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) if text.len() > 60 => "text".to_owned(),
        _ => value.to_string(),
    }
}

/// Whether a word of a choice reads as itself without quotes.
fn is_bare(word: &str) -> bool {
    let is_taken = matches!(word, "" | "null") || Type::NAMED.iter().any(|(name, _)| *name == word);
    !is_taken && word.trim() == word && !word.starts_with(['"', '[', '{']) && !word.contains('|')
}

/// The shorthand in which a file would write it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any"),
            Self::Null => f.write_str("null"),
            Self::Boolean => f.write_str("boolean"),
            Self::Integer => f.write_str("integer"),
            Self::Number => f.write_str("number"),
            Self::String => f.write_str("string"),
            Self::Enum(words) => {
                let spelt = |word: &String| match words.len() > 1 && is_bare(word) {
                    true => word.clone(),
                    false => json!(word).to_string(),
                };
                f.write_str(&words.iter().map(spelt).collect::<Vec<_>>().join(" | "))
            }
            Self::List(element) => write!(f, "[{element}]"),
            Self::Object(fields) => {
                let fields: Vec<_> = fields.iter().map(|(name, field)| format!("{name}: {field}")).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
            Self::Nullable(inner) => write!(f, "{inner} | null"),
        }
    }
}
