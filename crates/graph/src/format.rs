//! The file format as JSON Schema, for editors.

use serde_json::Value;

use crate::yaml;

/// The JSON Schema of a workflow file.
pub fn format_schema() -> Value {
    yaml::from_str("format.yaml", include_str!("format.yaml")).expect("a test reads this file")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::read::{TOP_KEYS, node_keys};
    use crate::{Action, Budget};

    fn keys(object: &Value) -> BTreeSet<&str> {
        object["properties"].as_object().unwrap().keys().map(String::as_str).collect()
    }

    #[test]
    fn the_schema_names_exactly_the_keys_that_are_read() {
        let schema = format_schema();
        let node = &schema["$defs"]["node"];
        assert_eq!(keys(&schema), TOP_KEYS.into());
        assert_eq!(keys(node), node_keys(None).collect());
        assert_eq!(keys(&schema["properties"]["budget"]), Budget::KEYS.into());
        let actions = node["properties"]["do"]["examples"].as_array().unwrap();
        assert!(Action::BUILT_IN.iter().all(|action| actions.contains(&Value::from(action.name()))));
    }

    #[test]
    fn the_schema_tells_the_example_from_a_misspelt_one() {
        let validator = jsonschema::validator_for(&format_schema()).unwrap();
        let example = include_str!("../../../examples/quick-fix.yaml");
        let fits = |text: &str| validator.is_valid(&yaml::from_str("example", text).unwrap());
        assert!(fits(example));
        assert!(!fits(&example.replace("rounds:", "round:")));
    }
}
