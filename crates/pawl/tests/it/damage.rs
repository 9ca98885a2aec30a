//! A machine that lets pawl down. Each case gives a clear error, and afterwards the run is as it was.

use std::fs;

use pawl_testkit::{need, skip};
use serde_json::Value;

use crate::crashes::Fix;
use crate::world::{Ran, World};

const WORKFLOW: &str = "
name: gated
start: ask
nodes:
  ask: {gate: Go on?, next: work}
  work: {run: 'head -c 300000 /dev/urandom | od', next: end.accepted}";

const OTHER: &str = "{name: other, start: ask, nodes: {ask: {gate: Go on?, next: end.accepted}}}";

fn waiting() -> World {
    let world = World::new();
    world.write("gated.yaml", WORKFLOW);
    world.write("other.yaml", OTHER);
    for workflow in ["other.yaml", "gated.yaml"] {
        world.pawl(&["run", workflow, "--no-sandbox"]).exits(3);
    }
    world
}

/// The id of the run that `waiting` starts first.
fn other(world: &World) -> String {
    world.pawl(&["runs", "--json"]).json()[1]["id"].as_str().unwrap().into()
}

fn sql(world: &World, sql: &str) {
    rusqlite::Connection::open(world.path("pawl/pawl.db")).unwrap().execute_batch(sql).unwrap();
}

/// Runs a script in which `$0` is pawl, with mounts that nothing else sees.
fn with_own_mounts(world: &World, script: &str) -> Option<Ran> {
    let unshare =
        |script| world.command("unshare", &["-Urm", "sh", "-c", script, env!("CARGO_BIN_EXE_pawl")]);
    match unshare("mount -t tmpfs none ../home").output().is_ok_and(|probe| probe.status.success()) {
        true => Some(Ran::from(&mut unshare(script))),
        false => skip("user and mount namespaces"),
    }
}

#[test]
fn a_full_disk_stops_the_run_until_there_is_room() {
    let script = r#"mkdir ../small && mount -t tmpfs -o size=8m none ../small && cp -a ../pawl/. ../small || exit
        export PAWL_HOME=../small
        fill() { cat /dev/zero > ../small/filler 2>/dev/null; truncate -s "-$1" ../small/filler; }
        fill 0;    "$0" answer last approve -q; echo "no room: $?"
        fill 200K; "$0" answer last approve -q >&2; echo "too little room: $?"
        truncate -s -100K ../small/filler; "$0" answer "$OTHER" approve -q >&2; echo "the other run: $?"
        rm ../small/filler
        "$0" answer last retry -q >&2; echo "room: $?""#;
    let mut world = waiting();
    let other = other(&world);
    let ran =
        need!(with_own_mounts(world.set("OTHER", other), script)).says("is full").says("Free some space");
    assert_eq!(ran.stdout, "no room: 4\ntoo little room: 3\nthe other run: 0\nroom: 0\n", "{}", ran.all());
    ran.says("work is blocked: configuration: the disk that holds");
}

#[test]
fn gc_needs_no_room_for_a_copy_of_the_store() {
    let script = r#"mkdir ../small && mount -t tmpfs -o size=8m none ../small && cp -a ../pawl/. ../small || exit
        cat /dev/zero > ../small/filler 2>/dev/null; truncate -s -60K ../small/filler
        PAWL_HOME=../small "$0" gc"#;
    need!(with_own_mounts(&waiting(), script)).exits(0);
}

#[test]
fn a_read_only_home_is_named() {
    let world = waiting();
    let script =
        r#"mount --bind ../pawl ../pawl && mount -o remount,bind,ro ../pawl && "$0" answer last approve"#;
    need!(with_own_mounts(&world, script)).exits(2).says("cannot write to").says("PAWL_HOME");
    world.pawl(&["answer", "last", "approve"]).exits(0);
    world.pawl(&["answer", &other(&world), "approve"]).exits(0);
}

#[test]
fn a_wrong_or_lost_key_changes_nothing() {
    let mut world = waiting();
    let (path, store) = (world.path("pawl/key"), fs::read(world.path("pawl/pawl.db")).unwrap());
    let key = fs::read_to_string(&path).unwrap();
    let with = |key: &str| Ran::from(world.pawl_command(&["answer", "last", "approve"]).env("PAWL_KEY", key));
    with(&"0".repeat(64)).exits(2).says("the key in PAWL_KEY is not the one");
    fs::remove_file(&path).unwrap();
    world.pawl(&["run", "gated.yaml"]).exits(2).says("key is missing").says("Nothing was changed");
    assert!(!path.exists() && fs::read(world.path("pawl/pawl.db")).unwrap() == store);
    with(&key).exits(0);
    world.set("PAWL_KEY", &key);
    world.pawl(&["answer", &other(&world), "approve"]).exits(0);
}

#[test]
fn a_newer_schema_is_refused() {
    let world = waiting();
    sql(&world, "PRAGMA user_version = 1000");
    world.pawl(&["runs"]).exits(2).says("schema version 1000").says("Upgrade pawl");
    sql(&world, "PRAGMA user_version = 1");
    world.pawl(&["answer", "last", "approve"]).exits(0);
    world.pawl(&["answer", &other(&world), "approve"]).exits(0);
}

#[test]
fn a_damaged_row_stops_one_run_only() {
    let world = waiting();
    let damaged = other(&world);
    sql(&world, "UPDATE events SET body = substr(body, 2) WHERE sequence = 1");
    for command in ["show", "resume", "log", "cancel"] {
        world
            .pawl(&[command, &damaged])
            .exits(4)
            .says(&format!("run {damaged} cannot be read"))
            .says("Other runs");
    }
    world.pawl(&["answer", "last", "approve"]).exits(0);
    world.pawl(&["runs"]).exits(0).says(&damaged).says("accepted");
    world.pawl(&["gc", &damaged]).exits(2).says("--force");
    world.pawl(&["gc", &damaged, "--force"]).exits(0).says("Deleted 1 run");
}

#[test]
fn deleted_checkouts_are_made_again() {
    let fix = Fix::new();
    fix.world.pawl(fix.next().unwrap()).exits(3);
    fs::remove_dir_all(fix.world.path("pawl/cache")).unwrap();
    fix.world.pawl(&["diff", "last"]).exits(0).says("+hello");
    fix.finish();
}

#[test]
fn a_deleted_repository_blocks_the_run_until_it_is_back() {
    let fix = Fix::new();
    let (project, away) = (fix.world.project(), fix.world.path("away"));
    fix.world.pawl(fix.next().unwrap()).exits(3);
    fs::rename(&project, &away).unwrap();
    let mut answer = fix.world.pawl_command(&["answer", "last", "approve", "--json"]);
    let view: Value = Ran::from(answer.current_dir(fix.world.path(""))).exits(3).json();
    assert_eq!(view["waits"][0]["fault"], "configuration", "{view}");
    assert!(view["waits"][0]["reason"].as_str().unwrap().contains(project.to_str().unwrap()), "{view}");
    fs::write(away.join("../other.yaml"), OTHER).unwrap();
    let mut other = fix.world.pawl_command(&["run", "other.yaml", "--answer", "ask=approve"]);
    Ran::from(other.current_dir(fix.world.path(""))).exits(0);
    fs::rename(&away, &project).unwrap();
    fix.world.pawl(&["gc", fix.world.pawl(&["runs", "--json"]).json()[0]["id"].as_str().unwrap()]).exits(0);
    fix.world.pawl(&["answer", "last", "retry"]).exits(0);
    fix.finish();
}
