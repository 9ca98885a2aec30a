//! The manual's links, its tutorial, and the workflows that it shows.

use std::fs;

use pawl_graph::{Code, yaml};
use pawl_testkit::manual::{Block, page, pages};
use serde_json::{Map, Value, json};

use crate::world::{Ran, World};

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    let (pages, mut from_readme) = (pages(), Vec::new());
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let target = target.canonicalize().unwrap_or_else(|_| panic!("{} links to {link}", page.name()));
            let mut anchors =
                pages.iter().filter(|other| other.path == target).flat_map(|other| &other.anchors);
            assert!(anchor.is_empty() || anchors.any(|own| own == anchor), "{} links to {link}", page.name());
            from_readme.extend((page.name() == "README.md").then_some(target));
        }
    }
    for page in pages.iter().filter(|page| page.name() != "README.md") {
        assert!(from_readme.contains(&page.path), "the README does not link to {}", page.name());
    }
}

/// The file that a block's opening comment names.
fn file_name(text: &str) -> Option<&str> {
    text.lines().next()?.strip_prefix("# ").filter(|name| name.ends_with(".yaml"))
}

#[test]
fn the_tutorial_prints_what_it_says() {
    let world = World::repository(&[]);
    world.install_pawl();
    let mut commands = 0;
    for block in page("tutorial.md").blocks {
        if block.language == "yaml" {
            world.write(file_name(&block.text).unwrap(), &block.text);
        }
        for (command, said) in block.typed().into_iter().filter(|_| block.language == "console") {
            let ran = Ran::from(&mut world.command("sh", &["-c", &command]));
            assert_eq!(ran.all().trim_end(), said, "{command}");
            commands += 1;
        }
    }
    assert!(commands >= 6);
}

#[test]
fn every_other_workflow_that_is_shown_passes() {
    let mut checked = 0;
    for page in pages().iter().filter(|page| page.name() != "tutorial.md") {
        let world = World::new();
        for Block { text, .. } in page.blocks.iter().filter(|block| block.language == "yaml") {
            let Value::Object(keys) = yaml::from_str(page.name(), text).unwrap() else {
                continue;
            };
            if keys.contains_key("nodes") {
                let file = format!("{}.yaml", keys["name"].as_str().unwrap());
                world.write(&file, text);
                world.pawl(&["check", &file]).exits(0);
            } else if keys.contains_key("scenarios") {
                world.write(file_name(text).unwrap(), text);
                world.pawl(&["test", file_name(text).unwrap()]).exits(0);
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
    let page = fs::read_to_string(page("workflows.md").path).unwrap();
    for code in Code::ALL {
        assert!(page.contains(&format!("\n| `{}` |", code.as_str())), "{code:?}");
    }
    let table = page.split("### Actions").nth(1).unwrap();
    let own =
        pawl_graph::Action::BUILT_IN.map(|action| (action.name().to_owned(), action.signature().unwrap()));
    for (action, signature) in own.into_iter().chain(pawl_steps::signatures()) {
        let row = table
            .lines()
            .find(|row| row.split('|').nth(1).is_some_and(|cell| cell.contains(&action)))
            .unwrap();
        let fields = signature.with.fields().chain(signature.output.fields()).map(|(name, _)| name);
        for word in fields.chain(signature.outcomes.iter().map(String::as_str)) {
            assert!(row.contains(&format!("`{word}`")), "`{word}` is not in {row}");
        }
    }
}
