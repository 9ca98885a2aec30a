//! The workflows that the manual shows.

use std::fs;
use std::path::Path;

use pawl_graph::{Code, yaml};
use serde_json::{Map, Value, json};

use crate::world::{Ran, World};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The language and the text of each fenced block.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = fs::read_to_string(page).unwrap();
    let fenced = text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(language, text)| (language.to_owned(), format!("{text}\n"))).collect()
}

/// The file that a block's opening comment names.
fn file_name(text: &str) -> Option<&str> {
    text.lines().next()?.strip_prefix("# ").filter(|name| name.ends_with(".yaml"))
}

#[test]
fn the_tutorial_prints_what_it_says() {
    let world = World::repository(&[]);
    fs::create_dir_all(world.path("bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_pawl"), world.path("bin/pawl")).unwrap();
    let mut commands = 0;
    for (language, text) in blocks(&Path::new(ROOT).join("docs/tutorial.md")) {
        if language == "yaml" {
            world.write(file_name(&text).unwrap(), &text);
        }
        for shown in format!("\n{text}").split("\n$ ").skip(1).filter(|_| language == "console") {
            let (command, said) = shown.split_once('\n').unwrap_or((shown, ""));
            assert_eq!(
                Ran::from(&mut world.command("sh", &["-c", command])).all().trim_end(),
                said.trim_end(),
                "{command}"
            );
            commands += 1;
        }
    }
    assert!(commands >= 6);
}

#[test]
fn every_other_workflow_that_is_shown_passes() {
    let pages = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages
        .chain([Path::new(ROOT).join("README.md")])
        .filter(|page| page.is_file() && !page.ends_with("tutorial.md"));
    let mut checked = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let world = World::new();
        for (_, text) in blocks(&page).into_iter().filter(|(language, _)| language == "yaml") {
            let Value::Object(keys) = yaml::from_str(&page.to_string_lossy(), &text).unwrap() else {
                continue;
            };
            if keys.contains_key("nodes") {
                let file = format!("{}.yaml", keys["name"].as_str().unwrap());
                world.write(&file, &text);
                world.pawl(&["check", &file]).exits(0);
            } else if keys.contains_key("scenarios") {
                world.write(file_name(&text).unwrap(), &text);
                world.pawl(&["test", file_name(&text).unwrap()]).exits(0);
            } else if keys.values().all(|node| node.get("next").is_some()) {
                check_excerpt(&world, keys);
            } else {
                continue;
            }
            checked += 1;
        }
    }
    assert!(checked >= 4);
}

/// A few nodes may name what lies outside them, and must be right in all else.
fn check_excerpt(world: &World, nodes: Map<String, Value>) {
    world.write("excerpt.json", &json!({"start": nodes.keys().next(), "nodes": nodes}).to_string());
    let report = world.pawl(&["check", "excerpt.json", "--json"]).json();
    for defect in report["defects"].as_array().unwrap() {
        let outside = [Code::UnknownNode, Code::BadReference, Code::UnapprovedApply, Code::UncheckedApply];
        assert!(outside.iter().any(|code| defect["code"] == code.as_str()), "{defect}");
    }
}

#[test]
fn the_reference_lists_every_defect_code_and_action() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/workflows.md")).unwrap();
    for code in Code::ALL {
        assert!(page.contains(&format!("\n| `{}` |", code.as_str())), "{code:?}");
    }
    let table = page.split("### Actions").nth(1).unwrap();
    for action in pawl_graph::Action::BUILT_IN {
        let row = table
            .lines()
            .find(|row| row.split('|').nth(1).is_some_and(|cell| cell.contains(action.name())))
            .unwrap();
        let signature = action.signature().unwrap();
        let fields = signature.with.fields().chain(signature.output.fields()).map(|(name, _)| name);
        for word in fields.chain(signature.outcomes.iter().map(String::as_str)) {
            assert!(row.contains(&format!("`{word}`")), "`{word}` is not in {row}");
        }
    }
}
