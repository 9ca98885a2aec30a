//! Tokens, request keys, versions, arguments and limits.

use pawl_store::{KeySource, Store};
use serde_json::{Value, json};

use super::{World, refused};
use crate::{Code, Excerpt, OPERATIONS};

#[test]
fn a_repeated_request_gives_its_first_result_whatever_has_happened_since() {
    let world = World::new();
    let task = world.task(&[], "claim");
    let request = json!({"task": task, "version": 3, "key": "once"});
    let first = world.call("worker", "verify", request.clone()).unwrap();
    world.take(&task, "deliver", "accept");
    let reordered = json!({"key": "once", "version": 3, "task": task});
    assert_eq!(world.call("worker", "verify", reordered).unwrap(), first);
    assert_eq!((world.commands.get(), &world.state(&task)["stage"]), (1, &json!("completed")));

    let plan = json!({"key": "plan", "files": ["a"]});
    let created = world.create(plan.clone()).unwrap();
    world.deleted.set(true);
    assert_eq!(world.create(plan).unwrap(), created);
}

#[test]
fn a_key_with_other_content_another_actor_or_another_operation_is_a_conflict() {
    let world = World::new();
    let (task, other) = (world.task(&[], "approve"), world.task(&[], "approve"));
    let request = |task: &str| json!({"task": task, "version": 2, "key": "mine"});
    world.call("worker", "claim", request(&task)).unwrap();
    refused(world.call("worker", "claim", request(&other)), Code::Conflict, "new `key`");
    refused(world.call("second", "claim", request(&task)), Code::Conflict, "new `key`");
    refused(world.call("worker", "verify", request(&task)), Code::Conflict, "new `key`");
    assert_eq!(world.ready(), [other]);
}

#[test]
fn a_refused_request_changes_nothing_and_leaves_its_key_free() {
    let world = World::new();
    let task = world.task(&[], "create");
    let before = world.state(&task);
    let approve =
        |version| world.call("lead", "approve", json!({"task": task, "version": version, "key": "k"}));
    refused(approve(7), Code::Conflict, "`state`");
    assert_eq!(world.state(&task), before);
    approve(1).unwrap();
}

#[test]
fn a_token_reaches_its_own_board_and_learns_nothing_of_another() {
    let mut world = World::new();
    let task = world.task(&[], "create");
    world.join("stranger", "open", json!({}));
    let own = json!({"objective": "Mine", "command": "true", "key": "1"});
    world.call("stranger", "create", own).unwrap();

    let approve = |task: &str| world.call("stranger", "approve", json!({"task": task, "version": 1}));
    let real = refused(approve(&task), Code::Token, "`invite`");
    let imagined = refused(approve("zzzzzz-9"), Code::Token, "`invite`");
    assert_eq!(real.message.replace(&task, "zzzzzz-9"), imagined.message);
    for operation in ["state", "log"] {
        refused(world.call("stranger", operation, json!({"task": task})), Code::Token, "`invite`");
    }
    let leaning = json!({"objective": "Lean", "command": "true", "prerequisites": [task]});
    refused(world.call("stranger", "create", leaning), Code::Token, "`invite`");
    let listing = world.call("stranger", "board", json!({})).unwrap();
    assert_eq!((&listing["total"], &listing["tasks"][0]["title"]), (&json!(1), &json!("Mine")));
    assert_eq!(world.ledger().boards().unwrap().iter().map(|board| board.total).collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn no_caller_reaches_the_files_of_another_repository() {
    refused(World::new().call("stranger", "open", json!({"folder": "/other"})), Code::Invalid, "title");
}

#[test]
fn all_but_open_need_a_known_token() {
    let mut world = World::new();
    world.tokens.insert("forger", "pawl_00".into());
    for operation in OPERATIONS.iter().filter(|operation| operation.name != "open") {
        for actor in ["nobody", "forger"] {
            refused(world.call(actor, operation.name, json!({})), Code::Token, "PAWL_TOKEN");
        }
    }
    refused(world.call("lead", "invite", json!({"name": "Worker"})), Code::Conflict, "another name");
}

#[test]
fn a_revoked_token_opens_nothing_and_a_new_one_is_the_same_actor() {
    let mut world = World::new();
    let task = world.task(&[], "deliver");
    let revoke = |world: &World, actor, name: &str| world.call(actor, "revoke", json!({"name": name}));
    refused(revoke(&world, "worker", "reviewer"), Code::Forbidden, "lead");
    refused(revoke(&world, "lead", "nobody"), Code::NotFound, "`board`");
    assert_eq!(revoke(&world, "lead", "Worker").unwrap(), json!({"revoked": "worker"}));
    refused(world.call("worker", "ready", json!({})), Code::Token, "PAWL_TOKEN");
    assert_eq!(world.call("reviewer", "board", json!({})).unwrap()["revoked"], json!(["worker"]));

    world.join("again", "invite", json!({"name": "WORKER"}));
    refused(world.step("again", "review", &task), Code::Forbidden, "never owned");
    refused(world.call("worker", "ready", json!({})), Code::Token, "PAWL_TOKEN");

    world.join("new lead", "revoke", json!({"name": "lead"}));
    refused(revoke(&world, "lead", "second"), Code::Token, "PAWL_TOKEN");
    revoke(&world, "new lead", "second").unwrap();
}

#[test]
fn no_argument_supplies_an_identity_a_receipt_or_a_waiver() {
    let world = World::new();
    let task = world.task(&[], "verify");
    for name in ["actor", "token", "receipt", "exit", "tree", "force"] {
        refused(
            world.act("worker", "deliver", &task, json!({name: "x"})),
            Code::Invalid,
            "task, version, key",
        );
    }
}

#[test]
fn a_bad_argument_is_named() {
    let world = World::new();
    for (name, value) in [
        ("max_reworks", json!(9)),
        ("max_reworks", json!(-1)),
        ("objective", json!(" \n")),
        ("command", json!("")),
        ("files", json!([1])),
        ("timeout", json!("soon")),
    ] {
        let error = refused(world.create(json!({name: value})), Code::Invalid, name);
        assert!(error.message.contains(name), "{error}");
    }
    refused(world.create(json!({"command": null})), Code::Invalid, "command");
    refused(world.call("lead", "state", json!({"task": "1"})), Code::NotFound, "`board`");
    refused(world.call("lead", "ready", json!({"limit": 101})), Code::Invalid, "up to 100");
    refused(world.call("lead", "answer", json!({})), Code::NotFound, "accept");
}

#[test]
fn every_argument_is_described() {
    for operation in OPERATIONS.iter() {
        for (name, field) in operation.arguments.fields() {
            assert!(field["description"].is_string() && field["type"].is_string(), "{name}: {field}");
        }
    }
}

#[test]
fn each_limit_admits_its_number_and_refuses_one_more() {
    let mut world = World::new();
    (world.limits.tasks, world.limits.prerequisites, world.limits.decisions, world.limits.actors) =
        (4, 2, 3, 4);
    let tasks = [(); 3].map(|()| world.task(&[], "create"));
    refused(world.create(json!({"prerequisites": tasks})), Code::Limit, "Leave out");
    world.task(&[&tasks[0], &tasks[1], &tasks[1]], "create");
    refused(world.create(json!({})), Code::Limit, "`open`");
    world.take(&tasks[0], "approve", "claim");
    refused(world.step("worker", "verify", &tasks[0]), Code::Limit, "`create`");
    refused(world.call("lead", "invite", json!({"name": "fifth"})), Code::Limit, "`open`");
}

#[test]
fn a_request_is_measured_in_bytes() {
    let world = World::new();
    world.create(json!({"objective": "é".repeat(16_000)})).unwrap();
    refused(world.create(json!({"objective": "é".repeat(16_400)})), Code::Limit, "file");
}

#[test]
fn history_outlives_a_return_and_state_shows_its_latest_twenty() {
    let world = World::new();
    let task = world.task(&[], "claim");
    (0..17).for_each(|_| world.take(&task, "verify", "verify"));
    assert_eq!(world.state(&task)["truncated"], false);
    world.step("lead", "return", &task).unwrap();

    let state = world.state(&task);
    let records = state["records"].as_array().unwrap();
    assert_eq!((records.len(), &state["truncated"], &state["receipt"]), (20, &json!(true), &Value::Null));
    assert_eq!((&records[0]["operation"], &records[19]["note"]), (&json!("approve"), &json!("not yet")));
    assert_eq!(world.call("second", "log", json!({"task": task, "record": 4})).unwrap()["text"], "command 1");
    refused(world.call("second", "log", json!({"task": task})), Code::NotFound, "`record`");
}

#[test]
fn lists_and_logs_come_in_pages() {
    let world = World::new();
    let tasks = [(); 3].map(|()| world.task(&[], "approve"));
    let page = |offset| world.call("worker", "ready", json!({"limit": 2, "offset": offset})).unwrap();
    assert_eq!((&page(0)["total"], &page(0)["next_offset"]), (&json!(3), &json!(2)));
    assert_eq!((&page(2)["tasks"][0]["task"], &page(2)["next_offset"]), (&json!(tasks[2]), &Value::Null));
    assert_eq!(world.call("worker", "board", json!({"stage": "review"})).unwrap()["total"], 0);

    let log = "€".repeat(12_000);
    let pages =
        std::iter::successors(Some(Excerpt::of(&log, 0)), |page| Some(Excerpt::of(&log, page.next_offset?)));
    assert_eq!(pages.map(|page| page.text).collect::<String>(), log);
    assert_eq!(Excerpt::of(&log, usize::MAX).text, "");
}

#[test]
fn a_board_is_whole_after_a_restart_and_no_token_is_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let open =
        || Store::open(&folder.path().join("store"), &KeySource::File(folder.path().join("key"))).unwrap();
    let mut world = World::on(open());
    let task = world.task(&[], "review");
    for file in std::fs::read_dir(folder.path()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(&world.tokens["worker"]));
    }
    world.store = open();
    world.take(&task, "accept", "accept");
}

#[test]
fn a_board_that_has_lost_a_task_is_not_read() {
    let world = World::new();
    let [first, _] = [(); 2].map(|()| world.task(&[], "create"));
    world.store.write(|tx| tx.remove(&format!("ledger/board/{}", world.board), "task/000000")).unwrap();
    refused(world.call("lead", "state", json!({"task": first})), Code::Internal, "doctor");
}
