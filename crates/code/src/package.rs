//! The name that a manifest gives its crate, npm package or Go module.

use serde_json::Value;

use crate::tree::split;

/// None if the file at `path` is no such manifest, or names nothing.
pub(crate) fn name(path: &str, text: &str) -> Option<String> {
    let text = text.trim_start_matches('\u{feff}');
    match split(path).1 {
        "Cargo.toml" => Some(text.parse::<toml::Table>().ok()?.get("package")?.get("name")?.as_str()?.into()),
        "package.json" => Some(serde_json::from_str::<Value>(text).ok()?["name"].as_str()?.into()),
        "go.mod" => {
            let name =
                text.lines().find_map(|line| line.strip_prefix("module"))?.split_whitespace().next()?;
            Some(name.trim_matches('"').into())
        }
        _ => None,
    }
}
