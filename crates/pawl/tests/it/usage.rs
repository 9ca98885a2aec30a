//! The conventions that every command keeps.

use crate::world::World;

#[test]
fn bad_usage_exits_2_and_is_json_when_asked() {
    let ran = World::new().pawl(&["frobnicate", "--json"]).exits(2);
    assert_eq!(ran.json()["error"]["message"], "unrecognized subcommand 'frobnicate'");
}

#[test]
fn each_command_has_a_man_page_with_its_flags_and_example() {
    let world = World::new();
    world.pawl(&["man", "share/man1"]).exits(0);
    let page = |name| std::fs::read_to_string(world.project().join("share/man1").join(name)).unwrap();
    assert!(page("pawl.1").contains(r"pawl\-run(1)"));
    assert!(page("pawl-run.1").contains(r"\-\-budget") && page("pawl-run.1").contains("  pawl run fix"));
    assert!(page("pawl-ledger-claim.1").contains("pawl ledger claim"));
    world.pawl(&["man", "share/man1/pawl.1"]).exits(2).says("cannot write");
}

#[test]
fn a_feature_with_no_request_and_no_roadmap_starts_no_run() {
    let world = World::new();
    world.pawl(&["run", "feature", "--input", "thorough=true"]).exits(2).says("`feature` needs a request");
    world.pawl(&["workflows", "feature"]).exits(0).says("required without `roadmap`");
}
