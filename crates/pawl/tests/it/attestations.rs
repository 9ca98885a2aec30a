//! What `apply` signs, and what `pawl verify` makes of it.

use pawl_testkit::{need, tool};
use serde_json::{Value, json};

use crate::greeter::{add_remote, greeter};
use crate::world::{Ran, World};

const BRANCH: &str = "pawl/greet";
const NOTES: &str = "refs/notes/pawl";

fn apply(world: &World, more: &[&str]) -> Ran {
    world.pawl(&[&["run", "greet", "Greet"], more].concat()).exits(3);
    world.pawl(&["answer", "last", "approve", "-m", "private"]).exits(0)
}

fn note(world: &World) -> String {
    world.git(&["notes", "--ref", NOTES, "show", &format!("{BRANCH}^{{tree}}")])
}

fn put_note(world: &World, commit: &str, note: &str) {
    world.git(&["notes", "--ref", NOTES, "add", "--force", "--message", note, &format!("{commit}^{{tree}}")]);
}

/// The envelope with one character of its statement changed.
fn edited(note: &str) -> String {
    let mut envelope: Value = serde_json::from_str(note).unwrap();
    let mut payload = envelope["payload"].as_str().unwrap().to_owned();
    payload.replace_range(400..401, if &payload[400..401] == "A" { "B" } else { "A" });
    envelope["payload"] = payload.into();
    envelope.to_string()
}

#[test]
fn it_holds_after_a_squash_and_in_a_clone_and_for_no_other_bytes_key_or_statement() {
    let mut world = greeter();
    apply(&world, &[]);
    world.pawl(&["verify"]).exits(1).says("no attestation");
    world.pawl(&["verify", BRANCH]).exits(0).says("test      passed").says("approve, by dev");

    world.git(&["merge", "--quiet", "--squash", BRANCH]);
    world.commit();
    assert_ne!(world.git(&["rev-parse", "HEAD"]), world.git(&["rev-parse", BRANCH]));
    let verdict = world.pawl(&["verify", "--json"]).exits(0).json();
    assert_eq!((&verdict["ok"], &verdict["attestation"]["workflow"]), (&json!(true), &json!("greet")));
    assert!(!verdict.to_string().contains("private"));

    // Someone else, on a machine where pawl has never run.
    let key = world.write("../key.pem", &world.pawl(&["key"]).exits(0).stdout);
    let (key, elsewhere) = (key.to_str().unwrap(), world.path("elsewhere"));
    world.set("PAWL_HOME", &elsewhere).git(&["clone", "--quiet", "--no-local", ".", "../clone"]);
    let in_clone = |args: &[&str]| Ran::from(world.pawl_command(args).current_dir(world.path("clone")));
    in_clone(&["verify", "--key", key]).exits(1).says("git fetch origin refs/notes/pawl:refs/notes/pawl");
    world.git(&["-C", "../clone", "fetch", "--quiet", "origin", "refs/notes/pawl:refs/notes/pawl"]);
    in_clone(&["verify", "--key", key]).exits(0);
    assert!(!elsewhere.exists());
    in_clone(&["verify"]).exits(1).says("not signed by a trusted key");
    in_clone(&["verify", "--key", "greeting.txt"]).exits(2).says("pawl key");

    world.write("greeting.txt", "hellO\n");
    world.commit();
    world.pawl(&["verify", "--key", key]).exits(1).says("no attestation");
    put_note(&world, "HEAD", &note(&world));
    world.pawl(&["verify", "--key", key]).exits(1).says("another tree");
    put_note(&world, BRANCH, &edited(&note(&world)));
    world.pawl(&["verify", BRANCH, "--key", key]).exits(1).says("changed after it was signed");
}

#[test]
fn an_approval_in_advance_counts_only_if_allowed_and_a_replaced_key_only_if_given() {
    let world = greeter();
    world.pawl(&["run", "greet", "Greet", "--answer", "sign-off=approve"]).exits(0);
    world.pawl(&["verify", BRANCH]).exits(1).says("--allow-advance");
    world.pawl(&["verify", BRANCH, "--allow-advance"]).exits(0).says("in advance");

    world.write("../old.pem", &world.pawl(&["key", "--replace"]).exits(0).stderr);
    world.pawl(&["verify", BRANCH, "--allow-advance"]).exits(1).says("trusted key");
    world.pawl(&["verify", BRANCH, "--allow-advance", "--key", "../old.pem"]).exits(0);
}

#[test]
fn an_apply_that_is_tried_again_signs_once() {
    let world = greeter();
    world.pawl(&["run", "greet", "Greet", "--input", "to=pr"]).exits(3);
    for answer in ["approve", "retry"] {
        world.pawl(&["answer", "last", answer]).exits(3).says("no remote");
        assert_eq!(note(&world).lines().count(), 1);
    }
}

#[test]
fn a_pull_request_pushes_the_note_and_keeps_those_of_others() {
    let world = greeter();
    add_remote(&world);
    let remote =
        |args: &[&str]| world.git(&[&["-C", "../remote.git", "notes", "--ref", NOTES], args].concat());
    remote(&["add", "--message", "theirs", "HEAD^{tree}"]);

    apply(&world, &["--input", "to=pr"]);
    assert_eq!(remote(&["show", &format!("{BRANCH}^{{tree}}")]), note(&world));
    assert_eq!(remote(&["show", "HEAD^{tree}"]), "theirs");

    // A host that refuses notes costs the attestation, not the pull request.
    world.git(&["-C", "../remote.git", "config", "receive.hideRefs", "refs/notes"]);
    apply(&world, &["--input", "to=pr"])
        .says("https://example.com/pull/1")
        .says("attestation was not pushed");
}

#[test]
fn an_independent_library_accepts_the_envelope() {
    let python = need!(tool("python-clients"));
    let world = greeter();
    apply(&world, &[]);
    world.write("../key.pem", &world.pawl(&["key"]).stdout);
    let check = |envelope: &str| {
        world.write("../envelope.json", envelope);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/check_envelope.py");
        Ran::from(&mut world.command(&python, &[script, "../key.pem", "../envelope.json"]))
    };
    let statement = check(&note(&world)).exits(0).json();
    assert_eq!(statement["_type"], "https://in-toto.io/Statement/v1");
    assert_eq!(statement["subject"][0]["digest"]["gitTree"], world.git(&["rev-parse", "pawl/greet^{tree}"]));
    assert_eq!(statement["predicate"]["base"]["commit"], world.git(&["rev-parse", "HEAD"]));
    check(&edited(&note(&world))).exits(1).says("VerificationError");
}
