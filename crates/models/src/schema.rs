//! The one schema that every provider can enforce, and the way back from an answer to it.
//!
//! Providers get a subset: closed objects with every property required, and no bounds. The answer is
//! always checked against the full schema.

use serde_json::{Map, Value, json};

use crate::Failure;

/// Keywords that providers take as they are.
const KEPT: [&str; 5] = ["$ref", "const", "description", "enum", "type"];
/// Keywords that say nothing about the answer.
const DROPPED: [&str; 7] =
    ["$comment", "$id", "$schema", "additionalProperties", "default", "required", "title"];
/// How many `$ref`s and alternatives are followed, so that a cycle ends.
const MAX_DEPTH: usize = 64;
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// The subset of `schema` that providers accept. What it cannot hold is told in a description.
pub(crate) fn provider_safe(schema: &Value) -> Value {
    let mut safe = Map::new();
    let mut told = Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let each = |map: &Value, lower: &dyn Fn(&str, &Value) -> Value| -> Value {
            map.as_object()
                .into_iter()
                .flatten()
                .map(|(name, inner)| (name.clone(), lower(name, inner)))
                .collect()
        };
        let (name, lowered) = match keyword.as_str() {
            "properties" => ("properties", each(value, &|name, inner| property(schema, name, inner))),
            name @ ("$defs" | "definitions") => (name, each(value, &|_, inner| provider_safe(inner))),
            "items" => ("items", provider_safe(value)),
            "anyOf" | "oneOf" => {
                ("anyOf", value.as_array().into_iter().flatten().map(provider_safe).collect())
            }
            name if KEPT.contains(&name) => (name, value.clone()),
            name if DROPPED.contains(&name) => continue,
            name => {
                told.insert(name.into(), value.clone());
                continue;
            }
        };
        safe.insert(name.into(), lowered);
    }
    if safe.contains_key("anyOf") {
        safe.retain(|keyword, _| !["type", "properties"].contains(&keyword.as_str()));
    } else if safe.contains_key("properties") || has_type(schema, "object") {
        let properties = safe.entry("properties").or_insert(json!({}));
        let names: Value = properties.as_object().into_iter().flat_map(Map::keys).cloned().collect();
        safe.entry("type").or_insert("object".into());
        safe.extend([("required".into(), names), ("additionalProperties".into(), false.into())]);
    } else if let Some(Value::Array(choices)) = safe.get("enum")
        && choices.iter().all(Value::is_string)
    {
        safe.entry("type").or_insert("string".into());
    }
    if safe.contains_key("$ref") {
        safe.retain(|keyword, _| keyword == "$ref");
    } else if !told.is_empty() {
        let before = schema["description"].as_str().map(|text| format!("{text} ")).unwrap_or_default();
        safe.insert("description".into(), format!("{before}Must meet: {}", Value::Object(told)).into());
    }
    safe.into()
}

/// A property that may be left out becomes one that may be null.
fn property(object: &Value, name: &str, schema: &Value) -> Value {
    let safe = provider_safe(schema);
    if is_required(object, name) || has_type(schema, "null") {
        safe
    } else {
        json!({"anyOf": [safe, {"type": "null"}]})
    }
}

fn is_required(object: &Value, name: &str) -> bool {
    object["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name
        || schema["type"].as_array().is_some_and(|names| names.iter().any(|one| one == name))
}

/// The answer in `text`: JSON alone, or in the one fenced block that ends the text.
pub(crate) fn read_answer(
    text: &str,
    schema: &Value,
    accept: impl Fn(&Value) -> Result<(), String>,
) -> Result<Value, Failure> {
    if text.len() > MAX_ANSWER_BYTES {
        return Err(Failure::Malformed { text: String::new(), why: "it is over the limit of 16 MiB".into() });
    }
    let malformed = |why| Failure::Malformed { text: text.into(), why };
    let bare = text.trim_start_matches('\u{feff}').trim();
    let mut answer = serde_json::from_str(fenced(bare).unwrap_or(bare))
        .map_err(|error| malformed(format!("it is not JSON ({error})")))?;
    for repair in [drop_nulls, respell] {
        if accept(&answer).is_ok() {
            return Ok(answer);
        }
        walk(schema, schema, &mut answer, 0, repair);
    }
    accept(&answer).map(|()| answer).map_err(malformed)
}

/// Shows `repair` each part of a value, with each schema that it may have to fit.
fn walk(root: &Value, schema: &Value, value: &mut Value, depth: usize, repair: fn(&Value, &mut Value)) {
    if depth > MAX_DEPTH {
        return;
    }
    let target = schema["$ref"].as_str().and_then(|link| root.pointer(link.strip_prefix('#')?));
    let choices = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    let descend = |schema, value: &mut Value| walk(root, schema, value, depth + 1, repair);
    target.into_iter().chain(choices).for_each(|inner| descend(inner, value));
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| descend(&schema["items"], item)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| descend(&schema["properties"][name], field))
        }
        _ => {}
    }
    repair(schema, value);
}

/// Undoes [`property`].
fn drop_nulls(schema: &Value, value: &mut Value) {
    let was_optional = |name: &str| {
        schema["properties"]
            .get(name)
            .is_some_and(|inner| !is_required(schema, name) && !has_type(inner, "null"))
    };
    if let Value::Object(fields) = value {
        fields.retain(|name, field| !(field.is_null() && was_optional(name)));
    }
}

/// Anthropic's API may change the case of a choice. Where that leaves no doubt, it is put back.
fn respell(schema: &Value, value: &mut Value) {
    let Some(given) = value.as_str() else { return };
    let choices = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    let mut alike =
        choices.filter(|choice| choice.as_str().is_some_and(|choice| choice.eq_ignore_ascii_case(given)));
    if let (Some(choice), None) = (alike.next(), alike.next()) {
        *value = choice.clone();
    }
}

/// With two blocks there is no telling which is the answer.
fn fenced(text: &str) -> Option<&str> {
    let (before, block) = text.strip_suffix("```")?.split_once("```")?;
    (before.is_empty() || before.ends_with('\n')).then(|| block.strip_prefix("json").unwrap_or(block))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema() -> Value {
        json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "properties": {
                "decision": {"enum": ["yes", "no"]},
                "output": {"type": "array", "maxItems": 2, "items": {"$ref": "#/$defs/row", "description": "One."}},
            },
            "required": ["decision", "output"],
            "$defs": {"row": {"properties": {"title": {"oneOf": [{"type": "integer", "minimum": 1}]}}}},
        })
    }

    #[test]
    fn providers_get_closed_objects_and_no_bounds() {
        let title = json!({"anyOf": [{"type": "integer", "description": "Must meet: {\"minimum\":1}"}]});
        let expected = json!({
            "type": "object",
            "properties": {
                "decision": {"type": "string", "enum": ["yes", "no"]},
                "output": {"type": "array", "items": {"$ref": "#/$defs/row"}, "description": "Must meet: {\"maxItems\":2}"},
            },
            "required": ["decision", "output"],
            "additionalProperties": false,
            "$defs": {"row": {
                "type": "object",
                "properties": {"title": {"anyOf": [title, {"type": "null"}]}},
                "required": ["title"],
                "additionalProperties": false,
            }},
        });
        assert_eq!(provider_safe(&schema()), expected);
    }

    #[test]
    fn an_answer_is_read_only_where_it_is_plainly_the_answer() {
        let wanted = json!({"decision": "yes", "output": [{}, {"title": 2}]});
        let read = |text: &str| {
            read_answer(text, &schema(), |answer| (*answer == wanted).then_some(()).ok_or("no".into()))
        };
        let good = r#"{"decision": "yes", "output": [{"title": null}, {"title": 2}]}"#;
        assert_eq!(read(good).as_ref(), Ok(&wanted));
        assert_eq!(read(&format!("Done.\r\n```json\r\n{good}\r\n```\r\n")), read(good));
        assert_eq!(read(&good.replace("yes", "Yes")), read(good));
        for bad in [
            r#"{"decision": "yes", "output": []}"#,
            &format!("I could say {good} but will not."),
            &format!("```json\n{good}\n```\nor\n```json\n{good}\n```"),
        ] {
            assert!(matches!(read(bad), Err(Failure::Malformed { text, .. }) if text == bad), "{bad}");
        }
    }
}
