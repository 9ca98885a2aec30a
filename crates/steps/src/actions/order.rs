//! `order`: names every defect of a plan, and the steps that cannot run side by side.
//!
//! A step need only be an item of an `each`. Its `observation`, `authority` and `touches` are checked if it has them.

use std::fmt::Write;
use std::path::{Component, Path};

use pawl_core::Done;
use pawl_graph::{Item, Signature, Type};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Definition;
use crate::demands::Reliance;
use crate::text::counted;
use crate::{Context, Error};

/// A shorter observation says too little to write a test from.
const SHORTEST_OBSERVATION: usize = 40;

/// As for an `each`.
const USUAL_MAX: usize = 100;

#[derive(Deserialize)]
struct Arguments {
    steps: Vec<Value>,
    max: Option<usize>,
}

inventory::submit!(Definition { name: "order", signature, needs: Reliance::Named, perform });

fn signature() -> Signature {
    let lines = || Type::String.list();
    Signature {
        outcomes: vec!["ordered".into(), "invalid".into()],
        with: Type::object([("steps", Type::Any.list()), ("max", Type::Integer.nullable())]),
        output: Type::object([("defects", lines()), ("overlaps", lines()), ("text", Type::String)]),
        uses_code: false,
    }
}

fn perform(cx: &Context) -> Result<Done, Error> {
    let Arguments { steps, max } = cx.with()?;
    let layout = cx.setup.layout()?;
    Ok(order(&steps, max.unwrap_or(USUAL_MAX), &|path| layout.is_protected(path)))
}

fn order(steps: &[Value], max: usize, is_protected: &dyn Fn(&str) -> bool) -> Done {
    let (items, mut defects) = match pawl_graph::order(steps, max) {
        Ok(items) if items.is_empty() => (items, vec!["the plan has no steps".to_owned()]),
        Ok(items) => (items, Vec::new()),
        Err(defects) => (Vec::new(), defects),
    };
    for (position, step) in (1..).zip(steps.iter().take(max)) {
        let id = step["id"].as_str().map_or_else(|| position.to_string(), String::from);
        defects.extend(flaws(step, is_protected).iter().map(|flaw| format!("`{id}` {flaw}")));
    }
    if !defects.is_empty() {
        let output = json!({"defects": defects, "overlaps": [], "text": ""});
        return Done { summary: defects.join("; "), ..Done::new("invalid", output) };
    }

    let overlaps = overlaps(&items);
    let mut summary = counted(items.len(), "step");
    if !overlaps.is_empty() {
        let _ = write!(summary, ", {}", counted(overlaps.len(), "overlap"));
    }
    let text = describe(steps, &items, &overlaps);
    Done { summary, ..Done::new("ordered", json!({"defects": [], "overlaps": overlaps, "text": text})) }
}

/// What is wrong with one step, whatever the others are.
fn flaws(step: &Value, is_protected: &dyn Fn(&str) -> bool) -> Vec<String> {
    let mut flaws = Vec::new();
    let length = |field| step[field].as_str().map(|text| text.trim().chars().count());
    if length("observation").is_some_and(|length| length < SHORTEST_OBSERVATION) {
        flaws.push(format!("has an observation of under {SHORTEST_OBSERVATION} characters"));
    }
    if length("authority") == Some(0) {
        flaws.push("has no authority".into());
    }
    let touches = step["touches"].as_array();
    if touches.is_some_and(Vec::is_empty) {
        flaws.push("has empty `touches`".into());
    }
    for touch in touches.into_iter().flatten().filter_map(Value::as_str) {
        let path = touch.split("::").next().unwrap_or(touch).trim();
        match inside(path) {
            _ if path.is_empty() => flaws.push("has an empty path in `touches`".into()),
            None => flaws.push(format!("touches `{touch}`, which is outside the repository")),
            // A folder is protected if whatever is put into it would be.
            Some(path) if is_protected(&path) || is_protected(&format!("{path}/any")) => {
                flaws.push(format!("touches `{touch}`, which is protected"));
            }
            Some(_) => {}
        }
    }
    flaws
}

/// The plain spelling of a path, if it stays inside the repository.
fn inside(path: &str) -> Option<String> {
    let names =
        Path::new(path).components().filter(|part| *part != Component::CurDir).map(|part| match part {
            Component::Normal(name) if name != "~" => name.to_str(),
            _ => None,
        });
    Some(names.collect::<Option<Vec<_>>>()?.join("/"))
}

/// For each step that must wait for an earlier one's lease, the last such step.
fn overlaps(items: &[Item]) -> Vec<String> {
    let overlap = |(at, later): (usize, &Item)| {
        items[..at].iter().rev().find_map(|earlier| {
            let shared =
                |touch: &&String| earlier.touches.iter().any(|other| pawl_graph::overlaps(touch, other));
            Some(format!(
                "`{}` and `{}` both touch {}",
                earlier.id,
                later.id,
                later.touches.iter().find(shared)?
            ))
        })
    };
    items.iter().enumerate().filter_map(overlap).collect()
}

/// The plan, for a person or a model to read.
fn describe(steps: &[Value], items: &[Item], overlaps: &[String]) -> String {
    let mut text = String::new();
    for (step, item) in steps.iter().zip(items) {
        let field = |name| step[name].as_str().unwrap_or_default().trim().to_owned();
        let needs: Vec<_> = item.needs.iter().map(|&at| items[at].id.as_str()).collect();
        let _ = writeln!(text, "- {}: {}", item.id, field("observation"));
        let details = [
            ("needs", needs.join(", ")),
            ("touches", item.touches.join(", ")),
            ("authority", field("authority")),
        ];
        for (name, detail) in details.iter().filter(|(_, detail)| !detail.is_empty()) {
            let _ = writeln!(text, "    {name}: {detail}");
        }
    }
    for overlap in overlaps {
        let _ = writeln!(text, "{overlap}, so they run one after the other.");
    }
    text.trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(id: &str, needs: &[&str], touches: &[&str]) -> Value {
        let observation = "A user can see that this step has been done";
        json!({"id": id, "observation": observation, "needs": needs, "authority": "the request", "touches": touches})
    }

    fn judge(steps: &[Value]) -> Done {
        order(steps, 4, &|path| path.starts_with("migrations/"))
    }

    #[test]
    fn every_defect_is_named_at_once() {
        let vague = json!({"id": "c", "observation": "It works", "authority": " ", "touches": []});
        let done = judge(&[
            step("a", &["b"], &["./migrations", "../x", "/etc/hosts", "::f"]),
            step("b", &["a", "z"], &["migrations/1.sql::up"]),
            vague,
        ]);
        assert_eq!(done.outcome, "invalid");
        insta::assert_snapshot!(done.summary.replace("; ", "\n"), @"
        `b` needs `z`, which is an unknown id
        the needs form a cycle: a -> b -> a
        `a` touches `./migrations`, which is protected
        `a` touches `../x`, which is outside the repository
        `a` touches `/etc/hosts`, which is outside the repository
        `a` has an empty path in `touches`
        `b` touches `migrations/1.sql::up`, which is protected
        `c` has an observation of under 40 characters
        `c` has no authority
        `c` has empty `touches`
        ");
    }

    #[test]
    fn an_empty_or_oversized_plan_is_invalid() {
        assert_eq!(judge(&[]).output["defects"], json!(["the plan has no steps"]));
        let steps = ["a", "b", "c", "d", "e"].map(|id| step(id, &[], &[id]));
        assert_eq!(judge(&steps).output["defects"], json!(["there are 5 items, and at most 4 are allowed"]));
    }

    #[test]
    fn steps_that_overlap_are_named_but_allowed() {
        let done = judge(&[
            step("a", &[], &["src/a.rs::f"]),
            step("b", &["a"], &["src/a.rs::g"]),
            step("c", &[], &["src"]),
        ]);
        assert_eq!((done.outcome.as_str(), done.summary.as_str()), ("ordered", "3 steps, 1 overlap"));
        assert_eq!(done.output["overlaps"], json!(["`b` and `c` both touch src"]));
    }
}
