//! What it takes to complete a task, one refusal at a time.

use serde_json::json;

use super::{LIFE, World, refused};
use crate::{Code, Error};

#[test]
fn a_task_passes_through_every_stage_and_no_move_comes_early() {
    let world = World::new();
    let task = world.task(&[], "create");
    let mut stages = Vec::new();
    for (place, (actor, operation)) in LIFE.into_iter().enumerate() {
        for (early_actor, early) in &LIFE[place + 1..] {
            let error = world.step(early_actor, early, &task).unwrap_err();
            assert!(error.hint.contains(&format!("`{operation}`")), "{early} before {operation}: {error:?}");
        }
        stages.push(world.step(actor, operation, &task).unwrap()["stage"].clone());
    }
    assert_eq!(stages, ["implement", "implement", "test", "review", "acceptance", "completed"]);
    refused(world.step("lead", "accept", &task), Code::Stage, "`ready`");
}

#[test]
fn each_move_is_for_its_own_actor() {
    let world = World::new();
    let task = world.task(&[], "approve");
    for operation in ["invite", "create", "depend", "approve", "accept", "return"] {
        refused(world.call("worker", operation, json!({})), Code::Forbidden, "Ask the lead");
    }
    refused(world.step("lead", "claim", &task), Code::Forbidden, "`invite`");
    world.take(&task, "claim", "claim");
    refused(world.step("second", "claim", &task), Code::Conflict, "`ready`");
    world.take(&task, "verify", "verify");
    for (actor, operation) in [("second", "verify"), ("second", "deliver"), ("lead", "deliver")] {
        refused(world.step(actor, operation, &task), Code::Forbidden, "worker can `deliver`");
    }
}

#[test]
fn nobody_reviews_what_they_once_owned() {
    let world = World::new();
    let task = world.task(&[], "claim");
    world.step("lead", "return", &task).unwrap();
    for operation in ["claim", "verify", "deliver"] {
        world.step("second", operation, &task).unwrap();
    }
    for owner in ["worker", "second"] {
        refused(world.step(owner, "review", &task), Code::Forbidden, "never owned");
    }
    world.step("lead", "review", &task).unwrap();
}

#[test]
fn no_second_review_replaces_one_that_did_not_pass() {
    for (requirements, quality) in [("fail", "pass"), ("pass", "fail"), ("pass", "unverified")] {
        let world = World::new();
        let task = world.task(&[], "deliver");
        assert_eq!(world.review("reviewer", &task, requirements, quality).unwrap()["stage"], "review");
        for reviewer in ["reviewer", "second"] {
            refused(world.step(reviewer, "review", &task), Code::Frozen, "`return`");
        }
        refused(world.step("lead", "accept", &task), Code::Unproven, "`return`");

        world.step("lead", "return", &task).unwrap();
        world.take(&task, "claim", "accept");
    }
}

#[test]
fn a_review_is_of_one_revision_even_if_the_files_are_the_same() {
    let world = World::new();
    let task = world.task(&[], "deliver");
    world.step("lead", "return", &task).unwrap();
    world.take(&task, "claim", "deliver");
    let late = json!({"revision": 1, "requirements": "pass", "quality": "pass"});
    refused(world.act("reviewer", "review", &task, late), Code::Conflict, "`state`");
    assert_eq!(world.state(&task)["revision"], json!({"number": 2, "tree": "tree0"}));
}

#[test]
fn a_changed_file_voids_the_receipt_at_every_later_move() {
    for (last, actor, operation, next) in [
        ("verify", "worker", "deliver", "`verify` again"),
        ("deliver", "reviewer", "review", "`return`"),
        ("review", "lead", "accept", "`return`"),
    ] {
        let world = World::new();
        let task = world.task(&[], last);
        world.edit();
        refused(world.step(actor, operation, &task), Code::Changed, next);
        world.tree.set(0);
        world.step(actor, operation, &task).unwrap();
    }
}

#[test]
fn a_changed_or_missing_log_voids_the_receipt_at_every_later_move() {
    for log in [Some("all green"), None] {
        for (last, actor, operation, next) in [
            ("verify", "worker", "deliver", "`verify` again"),
            ("deliver", "reviewer", "review", "`return`"),
            ("review", "lead", "accept", "`return`"),
        ] {
            let world = World::new();
            let task = world.task(&[], last);
            world.tamper(&task, log);
            refused(world.step(actor, operation, &task), Code::Changed, next);
            assert_eq!(world.call("lead", "log", json!({"task": task})).unwrap_err().code, Code::Changed);
        }
    }
}

#[test]
fn only_the_latest_receipt_counts() {
    let world = World::new();
    let task = world.task(&[], "verify");
    for exit in [Some(1), None] {
        world.exit.set(exit);
        assert_eq!(world.step("worker", "verify", &task).unwrap()["receipt"]["passed"], false);
        refused(world.step("worker", "deliver", &task), Code::Unproven, "`verify` again");
    }
}

#[test]
fn a_verify_that_has_not_finished_hides_the_pass_before_it() {
    let world = World::new();
    let task = world.task(&[], "verify");
    let request = json!({"task": task, "version": world.state(&task)["version"], "key": "cut short"});
    world.meanwhile.replace(Some(Box::new(|_| Err(Error::internal("killed")))));
    world.call("worker", "verify", request.clone()).unwrap_err();
    refused(world.step("worker", "deliver", &task), Code::Unproven, "`verify` again");
    refused(world.call("worker", "verify", request), Code::Conflict, "new `key`");
    world.take(&task, "verify", "accept");
}

#[test]
fn a_pass_that_was_overtaken_while_it_ran_does_not_count() {
    for (actor, operation) in [("worker", "verify"), ("lead", "return")] {
        let world = World::new();
        let task = world.task(&[], "claim");
        let same = task.clone();
        world.meanwhile.replace(Some(Box::new(move |world| {
            world.exit.set(Some(1));
            world.step(actor, operation, &same).map(drop)
        })));
        assert_eq!(world.step("worker", "verify", &task).unwrap_err().code, Code::Conflict);
        assert_ne!(world.state(&task)["receipt"]["passed"], true);
    }
}

#[test]
fn a_delivery_is_frozen_and_no_command_runs_for_it() {
    for last in ["deliver", "review", "accept"] {
        let world = World::new();
        let task = world.task(&[], last);
        for operation in ["verify", "deliver"] {
            refused(world.step("worker", operation, &task), Code::Frozen, "`return`");
        }
        assert_eq!(world.commands.get(), 1);
    }
}

#[test]
fn required_files_must_exist_when_planned_and_when_verified() {
    let world = World::new();
    let plan = json!({"files": ["tests/parse.rs"]});
    let task = world.create(plan.clone()).unwrap();
    world.take(&task, "approve", "claim");
    world.deleted.set(true);
    refused(world.create(plan), Code::Invalid, "`deliverables`");
    refused(world.step("worker", "verify", &task), Code::Unproven, "Put it back");
    assert_eq!(world.commands.get(), 0);
}

#[test]
fn work_is_claimed_only_in_the_boards_repository() {
    let world = World::new();
    let task = world.task(&[], "approve");
    refused(world.act("worker", "claim", &task, json!({"folder": "/other"})), Code::Invalid, "git worktree");
    assert_eq!(
        world.act("worker", "claim", &task, json!({"folder": "side"})).unwrap()["folder"],
        "/repo/side"
    );
}

#[test]
fn reworks_run_out_and_refusals_then_point_to_a_new_task() {
    let world = World::new();
    let task = world.create(json!({"max_reworks": 1})).unwrap();
    assert_eq!(world.step("lead", "return", &task).unwrap()["stage"], "plan");
    refused(world.step("worker", "claim", &task), Code::Stage, "`approve`");
    world.take(&task, "approve", "review");
    world.edit();
    refused(world.step("lead", "accept", &task), Code::Changed, "`create`");
    refused(world.step("lead", "return", &task), Code::Limit, "`create`");
}

#[test]
fn a_task_waits_for_its_prerequisites_which_freeze_on_approval() {
    let world = World::new();
    let below = world.task(&[], "review");
    let above = world.task(&[&below], "approve");
    assert!(world.ready().is_empty());
    refused(world.step("worker", "claim", &above), Code::Blocked, &below);
    world.step("lead", "return", &above).unwrap();
    refused(world.step("lead", "depend", &above), Code::Frozen, "`create`");
    world.take(&below, "accept", "accept");
    assert_eq!(world.ready(), [above]);
}

#[test]
fn work_on_a_prerequisite_that_was_accepted_again_stays_stale() {
    for (last, actor, operation) in [
        ("claim", "worker", "verify"),
        ("verify", "worker", "deliver"),
        ("deliver", "reviewer", "review"),
        ("review", "lead", "accept"),
    ] {
        let world = World::new();
        let below = world.task(&[], "accept");
        let above = world.task(&[&below], last);
        world.step("lead", "return", &below).unwrap();
        world.take(&below, "claim", "accept");
        refused(world.step(actor, operation, &above), Code::Stale, "`return`");

        world.step("lead", "return", &above).unwrap();
        world.take(&above, "claim", "accept");
    }
}

#[test]
fn staleness_reaches_all_the_way_up() {
    let world = World::new();
    let bottom = world.task(&[], "accept");
    let middle = world.task(&[&bottom], "accept");
    let (reviewed, unclaimed) = (world.task(&[&middle], "review"), world.task(&[&middle], "approve"));
    world.step("lead", "return", &bottom).unwrap();
    world.take(&bottom, "claim", "accept");

    assert_eq!(world.state(&middle)["stale"], true);
    assert!(world.ready().is_empty());
    refused(world.step("lead", "accept", &reviewed), Code::Stale, "`return`");
    refused(world.step("worker", "claim", &unclaimed), Code::Blocked, &format!("{middle} is stale"));
}

#[test]
fn a_cycle_is_refused_and_spelled_out() {
    let world = World::new();
    let a = world.task(&[], "create");
    let b = world.task(&[&a], "create");
    let c = world.task(&[&b], "create");
    let depend = |on: &str| world.act("lead", "depend", &a, json!({"prerequisites": [on]}));
    let error = refused(depend(&c), Code::Cycle, "`depend`");
    assert!(error.message.ends_with(&format!("{a} needs {c} needs {b} needs {a}")), "{error}");
    refused(depend(&a), Code::Cycle, "`depend`");
    refused(world.create(json!({"prerequisites": [format!("{}-4", world.board)]})), Code::Cycle, "Leave");
}
