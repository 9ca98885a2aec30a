//! What a workflow's command can reach, on files and a listener that the test sets up.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use pawl_testkit::{need, tool};
use serde_json::{Value, json};

use crate::world::{World, eventually};

const SANDBOXES: [&str; 2] = ["bubblewrap", "landlock"];

/// A repository with a workflow `try`, whose one node runs `script`.
fn world(sandbox: &str, script: impl FnOnce(&World) -> String) -> World {
    let mut world = World::repository(&[("notes.txt", "notes\n"), (".gitignore", ".env\n")]);
    world.set("PAWL_SANDBOX", sandbox).set("DEPLOY_TOKEN", "planted");
    let node = json!({"run": ["bash", "-c", script(&world)], "next": "end.accepted"});
    world.write("../try.yaml", &json!({"name": "try", "start": "try", "nodes": {"try": node}}).to_string());
    world
}

#[test]
fn a_command_reaches_nothing_of_the_users_or_pawls() {
    need!(tool("bwrap"));
    for sandbox in SANDBOXES {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let world = world(sandbox, |world| {
            let (root, port) = (world.path(""), listener.local_addr().unwrap().port());
            format!(
                "cat notes.txt; cd {}; echo changed > project/notes.txt; echo $DEPLOY_TOKEN
                 for file in project/.env home/.ssh/id pawl/key pawl/pawl.db; do head -c0 $file && echo read $file; done
                 echo > /dev/tcp/127.0.0.1/{port} && echo connected; true",
                root.display()
            )
        });
        world.write(".env", "planted");
        world.write("../home/.ssh/id", "planted");
        let run = world.pawl(&["run", "../try.yaml", "--json"]).exits(0).json();
        assert_eq!(run["nodes"][0]["output"]["stdout"].as_str().unwrap().trim(), "notes", "{sandbox}");
        assert!(world.path("pawl/key").exists() && world.path("pawl/pawl.db").exists());
        assert_eq!(world.git(&["status", "--short"]), "", "{sandbox}");
    }
}

#[test]
fn no_process_is_left_when_pawl_is_killed() {
    need!(tool("bwrap"));
    for sandbox in SANDBOXES {
        // The lock lasts as long as the detached process does.
        let world =
            world(sandbox, |_| "(setsid flock ~/alive sh -c 'touch ~/up; sleep 600' &); sleep 600".into());
        let mut pawl = world
            .pawl_command(&["run", "../try.yaml"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let home = || {
            Some(
                fs::read_dir(world.path("pawl/cache/checkouts"))
                    .ok()?
                    .next()?
                    .ok()?
                    .path()
                    .join("pool/check-1/home"),
            )
        };
        eventually("it started", || home().is_some_and(|home| home.join("up").exists()));
        let alive = fs::File::open(home().unwrap().join("alive")).unwrap();
        assert!(alive.try_lock().is_err());
        pawl.kill().unwrap();
        pawl.wait().unwrap();
        eventually("it ended", || alive.try_lock().is_ok());
    }
}

#[test]
fn a_projects_program_outside_the_path_needs_trust() {
    let world = World::repository(&[("notes.txt", "")]);
    world.write("../sdk/lib/data", "planted");
    let program = world.write("../sdk/bin/tool", "#!/bin/sh\ncat \"${0%/*}/../lib/data\"");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let run = |run: Value, arguments: &[&str]| {
        let node = json!({"run": run, "next": "end.accepted"});
        let workflow = json!({"name": "try", "start": "try", "nodes": {"try": node}});
        world.write(".pawl/workflows/try.yaml", &workflow.to_string());
        world.pawl(&[&["run", "try", "--json"], arguments].concat())
    };
    // A path that leads there in another way is granted nothing.
    run(json!([format!("{}{}", "../".repeat(20), program.display())]), &[]).says("could not start");
    for command in [json!([program]), json!({"command": "tool"})] {
        if command.is_object() {
            world.write(".pawl/config.yaml", &json!({"commands": {"tool": program}}).to_string());
        }
        assert!(!run(command.clone(), &[]).says("installation").all().contains("planted"));
        run(command, &["--trust"]).exits(0).says("planted");
    }
}
