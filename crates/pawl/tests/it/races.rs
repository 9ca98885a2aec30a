//! Many processes change the same runs at once.

use std::process::Stdio;

use serde_json::Value;

use crate::world::World;

const WORKFLOW: &str = "
name: gated
start: ask
nodes:
  ask: {gate: Go on?, next: work}
  work: {run: ['true'], next: hold}
  hold: {gate: Done?, next: end.accepted}";

/// Starts eight of each command at the same time, and counts for each how many were not refused.
fn race<const N: usize>(world: &World, commands: [&[&str]; N]) -> [usize; N] {
    let spawn = |args| world.pawl_command(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let racers: Vec<_> = (0..8).flat_map(|_| commands.map(spawn)).collect();
    let mut winners = [0; N];
    for (index, racer) in racers.into_iter().enumerate() {
        let ended = racer.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        let lost_fairly =
            ["is not waiting", "that wait is over", "the run is over"].iter().any(|why| said.contains(why));
        match ended.status.code() {
            Some(0 | 1 | 3) => winners[index % N] += 1,
            code => assert!(code == Some(2) && lost_fairly, "{code:?}: {said}"),
        }
    }
    winners
}

fn count(world: &World, run: &str, kind: &str) -> usize {
    let log = world.pawl(&["log", run, "--json"]).exits(0).stdout;
    let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter(|event| event["what"] == kind || event["what"][kind].is_object()).count()
}

#[test]
fn each_change_has_one_winner_and_nobody_finds_the_store_locked() {
    let world = World::new();
    world.write("gated.yaml", WORKFLOW);
    assert_eq!(race(&world, [&["run", "gated.yaml"]]), [8], "they also race to make the store");
    let runs = world.pawl(&["runs", "--json"]).json();
    let [a, b, c] = [0, 1, 2].map(|place| runs[place]["id"].as_str().unwrap());
    world.pawl(&["pause", b]).exits(0);
    world.pawl(&["answer", b, "approve"]).exits(3);

    let [answers, resumes, cancels] =
        race(&world, [&["answer", a, "ask", "approve"], &["resume", b], &["cancel", c]]);
    assert_eq!((answers, resumes, cancels), (1, 8, 1), "a resume that loses follows the run");
    assert_eq!(
        [count(&world, a, "answered"), count(&world, b, "resumed"), count(&world, c, "cancelled")],
        [1; 3]
    );
    assert_eq!([count(&world, a, "started"), count(&world, b, "started")], [1; 2]);

    let [answers, _, cancels] = race(&world, [&["answer", a, "approve"], &["resume", a], &["cancel", a]]);
    assert_eq!(answers + cancels, 1);
    assert_eq!((count(&world, a, "ended"), count(&world, a, "cancelled")), (answers, cancels));
}
