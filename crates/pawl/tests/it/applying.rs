//! `apply` to a branch, the checkout and a pull request.

use std::fs;

use crate::greeter::{add_remote, greeter};
use crate::world::{Ran, World};

fn start(world: &World, to: &str, more: &[&str]) -> Ran {
    world.pawl(&[&["run", "greet", "Greet the user", "--input", &format!("to={to}")], more].concat())
}

fn approve(world: &World) -> Ran {
    world.pawl(&["answer", "last", "approve"])
}

#[test]
fn the_users_repository_gains_one_branch_at_the_approval_and_is_otherwise_untouched() {
    let world = greeter();
    world.write("staged.txt", "staged\n");
    world.git(&["add", "staged.txt"]);
    world.write("notes.txt", "edited\n");
    let state = || {
        let list = "find . -type f ! -path './.git/objects/*' ! -path '*/heads/pawl/*' ! -path '*/notes/pawl' | sort | xargs cksum";
        Ran::from(&mut world.command("sh", &["-c", list])).exits(0).stdout
    };
    let (before, objects) = (state(), world.git(&["count-objects", "-v"]));

    start(&world, "branch", &[]).exits(3).says("notes.txt, staged.txt");
    assert_eq!(
        (world.branches().len(), state(), world.git(&["count-objects", "-v"])),
        (0, before.clone(), objects)
    );
    approve(&world).exits(0).says("pawl/greet-user");
    assert_eq!(state(), before);
    let commit = world.git(&[
        "log",
        "--format=%an <%ae>: %s; %(trailers:key=Pawl-Node)",
        "--name-only",
        "main..pawl/greet-user",
    ]);
    assert_eq!(commit, "dev <dev@example.com>: Greet the user; Pawl-Node: write\n\n\ngreeting.txt");
}

#[test]
fn the_checkout_moves_only_when_nothing_of_the_users_is_in_the_way() {
    let world = greeter();
    start(&world, "checkout", &[]).exits(3);
    let mine = world.write("greeting.txt", "mine\n");
    approve(&world).exits(3).says("left on branch pawl/greet-user: it would overwrite your greeting.txt");
    assert_eq!(fs::read_to_string(&mine).unwrap(), "mine\n");

    fs::remove_file(&mine).unwrap();
    assert_eq!(world.pawl(&["answer", "last", "retry", "--json"]).exits(0).json()["branch"], "main");
    assert_eq!(fs::read_to_string(&mine).unwrap(), "hello\n");
    assert_eq!((world.git(&["status", "--short"]).as_str(), world.branches().len()), ("", 1));
}

#[test]
fn an_approval_in_advance_never_reaches_the_checkout() {
    let world = greeter();
    let head = world.git(&["rev-parse", "HEAD"]);
    start(&world, "checkout", &["--answer", "sign-off=approve"]).exits(3).says("given in advance");
    assert_eq!(world.git(&["rev-parse", "HEAD"]), head);
    assert!(!world.project().join("greeting.txt").exists());
}

#[test]
fn a_crash_while_applying_makes_one_branch() {
    for point in ["before-cache:1", "after-cache:1", "before-step:1"] {
        let world = greeter();
        start(&world, "branch", &[]).exits(3);
        Ran::from(world.pawl_command(&["answer", "last", "approve"]).env("PAWL_CRASH_AT", point)).exits(-1);
        world.pawl(&["resume", "last"]).exits(0);
        assert_eq!(world.branches(), ["pawl/greet-user"], "{point}");
    }
}

#[test]
fn a_pull_request_is_opened_once() {
    let world = greeter();
    start(&world, "pr", &[]).exits(3);
    approve(&world).exits(3).says("no remote");

    add_remote(&world);
    world.write("../fail", "");
    world.pawl(&["answer", "last", "retry"]).exits(3).says("connection lost");
    world.pawl(&["answer", "last", "retry"]).exits(0).says("https://example.com/pull/1");

    assert_eq!(world.git(&["-C", "../remote.git", "show", "pawl/greet-user:greeting.txt"]), "hello");
    let opened = fs::read_to_string(world.path("opened")).unwrap();
    let (command, body) = opened.split_once('\n').unwrap();
    assert_eq!(command, "pr create --head pawl/greet-user --title Greet the user --body-file - --base main");
    assert!(body.contains("- `test` passed (1 test)") && !body.contains("pr create"), "{body}");
}
