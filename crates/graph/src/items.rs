//! The items of an `each`, or the steps of a plan: their ids, and what each must wait for.

use std::collections::HashMap;

use serde_json::Value;

/// One element of a list, as the scheduler sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Item {
    /// Its `id`, or else its position, counted from 1.
    pub id: String,
    /// The positions of the items that must succeed first, counted from 0, sorted and distinct.
    pub needs: Vec<usize>,
    pub touches: Vec<String>,
    pub resources: Vec<String>,
}

/// Reads a list's items, in list order, or names each of its defects. It takes linear time.
pub fn order(items: &[Value], max: usize) -> Result<Vec<Item>, Vec<String>> {
    if items.len() > max {
        return Err(vec![format!("there are {} items, and at most {max} are allowed", items.len())]);
    }
    let mut defects = Vec::new();
    let ids: Vec<String> =
        items.iter().enumerate().map(|(at, item)| id(item, at + 1, &mut defects)).collect();
    let mut positions = HashMap::new();
    for (at, id) in ids.iter().enumerate() {
        if positions.insert(id.as_str(), at).is_some() {
            defects.push(format!("the id `{id}` is repeated"));
        }
    }
    let mut read = Vec::with_capacity(items.len());
    for (item, id) in items.iter().zip(&ids) {
        let [wanted, touches, resources] = ["needs", "touches", "resources"].map(|key| {
            names(&item[key]).unwrap_or_else(|| {
                defects.push(format!("`{key}` of `{id}` is not a list of names"));
                Vec::new()
            })
        });
        let mut needs = Vec::new();
        for need in wanted {
            match positions.get(need.as_str()) {
                Some(&at) => needs.push(at),
                None => defects.push(format!("`{id}` needs `{need}`, which is an unknown id")),
            }
        }
        needs.sort_unstable();
        needs.dedup();
        read.push(Item { id: id.clone(), needs, touches, resources });
    }
    for cycle in crate::sort::sort(read.len(), |at| &read[at].needs).cycles {
        let ids: Vec<&str> = cycle.iter().chain(cycle.first()).map(|&at| ids[at].as_str()).collect();
        defects.push(format!("the needs form a cycle: {}", ids.join(" -> ")));
    }
    if defects.is_empty() { Ok(read) } else { Err(defects) }
}

fn name(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn names(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::Array(values) => values.iter().map(name).collect(),
        _ => Some(vec![name(value)?]),
    }
}

/// An id goes between the brackets of a path such as `tasks[a]/implement`.
fn id(item: &Value, position: usize, defects: &mut Vec<String>) -> String {
    let given = &item["id"];
    let usable =
        name(given).filter(|id| !id.is_empty() && !id.contains(|c: char| c == ']' || c.is_control()));
    if usable.is_none() && !given.is_null() {
        defects.push(format!("item {position} has the id {given}; an id is one line of text without `]`"));
    }
    usable.unwrap_or_else(|| position.to_string())
}

/// Whether two `touches` can name the same code. Each is a file, a folder or `path::symbol`.
pub fn overlaps(a: &str, b: &str) -> bool {
    /// From a glob's first wildcard on it may match anything, so only what comes before counts.
    fn parts(touch: &str) -> impl Iterator<Item = &str> {
        let (path, symbol) = touch.trim().split_once("::").unwrap_or((touch.trim(), ""));
        (path.split('/').chain(symbol.split([':', '.'])))
            .filter(|part| !matches!(*part, "" | "."))
            .take_while(|part| !part.contains(['*', '?', '{']))
    }
    parts(a).zip(parts(b)).all(|(a, b)| a == b)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn items_without_an_id_take_their_position() {
        let items = order(&[json!("x"), json!({"id": "b", "needs": [1, "1"], "touches": "src"})], 2).unwrap();
        assert_eq!(items[0].id, "1");
        assert_eq!(
            items[1],
            Item { id: "b".into(), needs: vec![0], touches: vec!["src".into()], ..Item::default() }
        );
    }

    #[test]
    fn every_defect_of_a_list_is_named() {
        let items = [
            json!({"id": "a", "needs": ["b"]}),
            json!({"id": "b", "needs": ["a", "z"]}),
            json!({"id": "c", "touches": [{}]}),
            json!({"id": "c"}),
            json!({"id": "x]"}),
        ];
        insta::assert_snapshot!(order(&items, 5).unwrap_err().join("\n"), @r#"
        item 5 has the id "x]"; an id is one line of text without `]`
        the id `c` is repeated
        `b` needs `z`, which is an unknown id
        `touches` of `c` is not a list of names
        the needs form a cycle: a -> b -> a
        "#);
        assert_eq!(order(&items, 4).unwrap_err(), ["there are 5 items, and at most 4 are allowed"]);
    }

    #[test]
    fn touches_overlap_when_one_holds_the_other() {
        for (a, b, expected) in [
            ("src", "./src/lib.rs", true),
            ("src/lib.rs", "src/lib.rs::List::add", true),
            ("a.py::List", "a.py::List.add", true),
            ("src/*.rs", "src/lib.rs", true),
            (".", "docs", true),
            ("src/lib.rs::add", "src/lib.rs::remove", false),
            ("src/a", "src/ab", false),
        ] {
            assert_eq!((overlaps(a, b), overlaps(b, a)), (expected, expected), "{a} and {b}");
        }
    }
}
