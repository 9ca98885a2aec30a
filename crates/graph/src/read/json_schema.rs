//! Reads `schema:`, keeping to the part of JSON Schema that every provider can enforce.
//!
//! Bounds and patterns are allowed too, since pawl validates every answer itself. References are
//! written out, so the result stands alone.

use std::fmt;

use serde_json::{Map, Value};

use super::Reader;
use crate::defect::{Code, Span, suggest};
use crate::yaml::Tree;
use crate::{Schema, Type};

const MAX_PARTS: usize = 5000;
const MAX_DEPTH: usize = 32;
/// Of all the schemas of a file: the bytes of their values, and [`PART_WEIGHT`] for each part.
const MAX_WEIGHT: usize = 16 << 20;
const PART_WEIGHT: usize = 256;

const TEXTS: [&str; 5] = ["type", "title", "description", "pattern", "format"];
const NUMBERS: [&str; 9] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];
const VALUES: [&str; 5] = ["enum", "const", "default", "examples", "uniqueItems"];
const STRUCTURE: [&str; 6] = ["properties", "required", "additionalProperties", "items", "anyOf", "$ref"];
const DROPPED: [&str; 5] = ["$schema", "$id", "$comment", "$defs", "definitions"];

impl Reader<'_, '_> {
    pub(super) fn json_schema(&mut self, tree: &Tree) -> Schema {
        let mut inliner = Inliner { reader: self, root: tree, parts: 0 };
        let schema = inliner.schema(tree, 0).map(|json| {
            let shape = Type::of_schema(&json);
            Schema::new(json, shape)
        });
        match schema.as_ref().map(Schema::validator) {
            Some(Ok(_)) => {}
            Some(Err(cause)) => {
                let defect = self.report.add(
                    Code::BadSchema,
                    &tree.span,
                    format_args!("this schema is not valid: {cause}"),
                );
                defect.help("it is read as JSON Schema, draft 2020-12");
            }
            None => {}
        }
        schema.unwrap_or_else(|| Type::Any.into())
    }
}

struct Inliner<'r, 'a, 'l> {
    reader: &'r mut Reader<'a, 'l>,
    root: &'r Tree,
    parts: usize,
}

impl Inliner<'_, '_, '_> {
    fn refuse<T>(&mut self, span: &Span, what: impl fmt::Display, help: impl fmt::Display) -> Option<T> {
        self.reader
            .report
            .add(Code::BadSchema, span, format_args!("providers cannot enforce {what}"))
            .help(help);
        None
    }

    /// Counts what is written out. Only the first part past the limit is reported.
    fn weigh(&mut self, weight: usize, span: &Span) -> Option<()> {
        let before = self.reader.schema_weight;
        self.reader.schema_weight += weight;
        if self.reader.schema_weight <= MAX_WEIGHT {
            return Some(());
        } else if before <= MAX_WEIGHT {
            let message = "with their references written out, this file's schemas pass the limit of 16 MiB";
            self.reader.report.add(Code::Limit, span, message).help("use fewer or smaller schemas");
        }
        None
    }

    fn schema(&mut self, tree: &Tree, depth: usize) -> Option<Value> {
        self.parts += 1;
        if depth > MAX_DEPTH || self.parts > MAX_PARTS {
            return self.refuse(
                &tree.span,
                "a recursive or huge schema",
                "flatten it, for instance into a list with ids",
            );
        }
        self.weigh(PART_WEIGHT, &tree.span)?;
        let entries = self.reader.map(tree, "JSON Schema keywords")?;
        let kinds = tree.listed("type");
        let is = |kind| kinds.iter().any(|tree| tree.text() == Some(kind));
        let literal = if is("string") { Type::String } else { Type::Any };
        let mut json = Map::new();
        for entry in entries {
            let (key, value) = (entry.name(), &entry.value);
            let value = match key {
                "$ref" => {
                    let target = self.referred(value)?;
                    json.extend(self.schema(&target, depth + 1)?.as_object().cloned()?);
                    continue;
                }
                "items" => self.schema(value, depth + 1)?,
                "anyOf" => value
                    .one_or_many()
                    .iter()
                    .map(|part| self.schema(part, depth + 1))
                    .collect::<Option<_>>()?,
                "properties" => (self.reader.map(value, "schemas by name")?.iter())
                    .map(|field| Some((field.name(), self.schema(&field.value, depth + 1)?)))
                    .collect::<Option<_>>()?,
                "additionalProperties" if value.boolean() == Some(false) => false.into(),
                "additionalProperties" => {
                    return self.refuse(
                        &value.span,
                        "properties that are not named",
                        "use a list of objects instead",
                    );
                }
                "type" if kinds.len() > 1 => kinds.iter().map(Tree::text).collect(),
                "type" => kinds.first().and_then(Tree::text).into(),
                "required" => value.json(&Type::String.list()),
                "enum" => value.json(&literal.clone().list()),
                "const" => value.json(&literal),
                _ if TEXTS.contains(&key) => value.json(&Type::String),
                _ if NUMBERS.contains(&key) => value.json(&Type::Number),
                _ if VALUES.contains(&key) => value.json(&Type::Any),
                _ if DROPPED.contains(&key) => continue,
                _ => {
                    let known = [&STRUCTURE[..], &VALUES, &TEXTS, &NUMBERS].concat();
                    let help = if key == "oneOf" { "use `anyOf`".to_owned() } else { suggest(key, known) };
                    return self.refuse(&entry.key.span, format_args!("`{key}`"), help);
                }
            };
            let own = match key {
                "items" | "anyOf" => 0,
                "properties" => entry.value.entries().iter().map(|field| field.name().len()).sum(),
                _ => value.to_string().len(),
            };
            self.weigh(own, &entry.key.span)?;
            json.insert(key.to_owned(), value);
        }
        let has = |key| json.contains_key(key);
        if !["type", "enum", "const", "anyOf"].into_iter().any(has) {
            return self.refuse(&tree.span, "a value without a `type`", "add `type:`");
        } else if is("object") && !has("properties") {
            return self.refuse(&tree.span, "an object without `properties`", "name its properties");
        } else if is("array") && !has("items") {
            return self.refuse(&tree.span, "an array without `items`", "give the schema of its elements");
        }
        Some(json.into())
    }

    fn referred(&mut self, reference: &Tree) -> Option<Tree> {
        let path = reference.text().and_then(|text| text.strip_prefix('#'));
        let target =
            path.and_then(|path| path.split('/').skip(1).try_fold(self.root, |tree, key| tree.get(key)));
        target.cloned().or_else(|| {
            self.refuse(
                &reference.span,
                "a reference that leads outside this schema",
                "refer to `#/$defs/NAME`",
            )
        })
    }
}
