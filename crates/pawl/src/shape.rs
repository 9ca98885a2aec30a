//! Rust types as the prover's. What it has no type for, such as a map or an enum with fields, is `any`.

use pawl_graph::Type;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

/// The type of the values that a `T` can be read from.
pub(crate) fn taken<T: JsonSchema>() -> Type {
    described::<T>(SchemaSettings::default().for_deserialize())
}

/// The type of the values that a `T` is written as.
pub(crate) fn given<T: JsonSchema>() -> Type {
    described::<T>(SchemaSettings::default().for_serialize())
}

fn described<T: JsonSchema>(settings: SchemaSettings) -> Type {
    let generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    read(generator.into_root_schema_for::<T>().as_value())
}

fn read(schema: &Value) -> Type {
    let listed = |key| match schema.get(key)? {
        Value::Array(many) => Some(many.iter()),
        one => Some(std::slice::from_ref(one).iter()),
    };
    if let Some(values) = listed("enum").or(listed("const")) {
        return either(values.map(|value| match value {
            Value::String(word) => Type::one_of([word]),
            Value::Null => Type::Null,
            _ => Type::Any,
        }));
    }
    if let Some(choices) = listed("anyOf").or(listed("oneOf")) {
        return either(choices.map(read));
    }
    let field = |(name, field): (&String, &Value)| {
        let is_required = listed("required").is_some_and(|mut names| names.any(|other| other == name));
        (name.clone(), if is_required { read(field) } else { read(field).nullable() })
    };
    either(listed("type").into_iter().flatten().map(|kind| match (kind.as_str(), &schema["properties"]) {
        (Some("null"), _) => Type::Null,
        (Some("boolean"), _) => Type::Boolean,
        (Some("integer"), _) => Type::Integer,
        (Some("number"), _) => Type::Number,
        (Some("string"), _) => Type::String,
        (Some("array"), _) => read(&schema["items"]).list(),
        (Some("object"), Value::Object(fields)) => Type::object(fields.iter().map(field)),
        _ => Type::Any,
    }))
}

fn either(choices: impl Iterator<Item = Type>) -> Type {
    let both = |a, b| match (a, b) {
        (Type::Null, other) | (other, Type::Null) => Type::nullable(other),
        (Type::Enum(a), Type::Enum(b)) => Type::one_of(a.iter().chain(b.iter())),
        _ => Type::Any,
    };
    choices.reduce(both).unwrap_or_default()
}

/// A type as a file writes it.
pub(crate) fn written(shape: &Type) -> Value {
    match shape {
        Type::List(element) => json!([written(element)]),
        Type::Object(_) => shape.fields().map(|(name, field)| (name, written(field))).collect(),
        Type::Nullable(inner) => match written(inner) {
            Value::String(word) => format!("{word} | null").into(),
            bracketed => format!("{bracketed} | null").into(),
        },
        // One word alone would be read as the name of a type.
        Type::Enum(words) if words.len() == 1 => format!("{0} | {0}", words[0]).into(),
        _ => shape.to_string().into(),
    }
}
