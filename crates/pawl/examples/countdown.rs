//! A loop around an action of the program's own, and a gate that outlives the engine that reached it.

#![allow(clippy::print_stdout)]

use pawl::outcome::Approval;
use pawl::{Action, Engine, Fault, Job, Node, Reply, Route, Step, Workflow};
use schemars::JsonSchema;
use serde::Deserialize;

pawl::outcomes! {
    enum Count { Zero = "zero", More = "more" }
}

#[derive(Deserialize, JsonSchema)]
struct Start {
    from: u64,
}

struct Tick;

impl Action for Tick {
    const NAME: &str = "tick";
    type With = Start;
    type Outcome = Count;
    type Output = u64;

    fn run(&self, Start { from }: Start, step: &Step) -> Result<(Count, u64), Fault> {
        let before = step.feedback().next().and_then(|left| left.as_u64()).unwrap_or(from);
        println!("{before}");
        let left = before.saturating_sub(1);
        Ok((if left == 0 { Count::Zero } else { Count::More }, left))
    }
}

fn countdown() -> Workflow {
    let tick = Node::action::<Tick>().with("from", "{{ inputs.from }}").rounds(10);
    Workflow::new("countdown")
        .input::<u64>("from")
        .node("tick", tick, |count| match count {
            Count::Zero => Route::to("launch"),
            Count::More => Route::back_or("tick", Route::rejected()),
        })
        .node("launch", Node::gate("Launch?"), |answer| match answer {
            Approval::Approve => Route::accepted(),
            Approval::Reject => Route::rejected(),
        })
        .prove("end.accepted", &["tick.zero", "launch.approve"])
}

fn main() -> Result<(), Fault> {
    let home = tempfile::tempdir()?;
    let open = || Engine::builder().home(&home).action(Tick).open();

    let engine = open()?;
    let run = engine.start(Job::new(&engine.check(&countdown())?).input("from", 3))?;
    let waiting = engine.drive(&run)?;
    println!("{}", waiting.waits[0].reason);
    assert_eq!(waiting.nodes[0].round, 3);
    drop(engine);

    let engine = open()?;
    engine.answer(&run, Reply::new("approve"))?;
    let ended = engine.drive(&run)?.summary;
    println!("{}", ended.state());
    assert!(ended.is_accepted());
    Ok(())
}

#[test]
fn it_counts_down_and_launches() -> Result<(), Fault> {
    main()
}
