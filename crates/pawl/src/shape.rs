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
    Type::of_schema(generator.into_root_schema_for::<T>().as_value())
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
        _ => shape.to_string().into(),
    }
}
