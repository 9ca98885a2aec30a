//! A program that embeds pawl, and the `pawl` command on the same home.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::{fs, thread};

use pawl::outcome::{Apply, Approval, Check, Done, Each, End, Get, Land, Measure, Mutate, Order, Put};
use pawl::{
    Action, Builder, Cancel, Engine, Fault, Job, Node, Outcome, Question, Reply, Route, Step, Workflow,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::world::{World, eventually};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Number {
    n: u8,
}

struct Halve;

impl Action for Halve {
    const NAME: &str = "halve";
    type With = Number;
    type Outcome = Done;
    type Output = Number;

    fn run(&self, Number { n }: Number, step: &Step) -> Result<(Done, Number), Fault> {
        if n % 2 == 1 {
            return Err(format!("{n} is odd, in {} within {:?}", step.id(), step.time_limit()).into());
        }
        Ok((Done::Done, Number { n: n / 2 }))
    }
}

fn four(_: &Question) -> Result<Value, Fault> {
    Ok(json!({"decision": "done", "output": {"n": 4}, "usage": {"input": 7, "output": 1}}))
}

fn bare(world: &World) -> Builder {
    Engine::builder().home(world.path("pawl")).folder(world.project())
}

fn program(world: &World) -> Engine {
    bare(world).action(Halve).binding("four", four).check("any", |_| Ok(())).open().unwrap()
}

fn only<O: Outcome>(node: Node<O>) -> Workflow {
    Workflow::new("test").node("it", node, |_| Route::accepted())
}

fn ask() -> Node<Done> {
    Node::ask("Pick one").output::<Number>()
}

#[test]
fn the_prover_judges_what_is_built() {
    let world = World::new();
    let halve = |n: Value| only(Node::action::<Halve>().with("n", n));
    for (workflow, defect) in [
        (halve(json!("{{ inputs.n }}")).input::<String>("n"), "type-mismatch"),
        (only(Node::action::<Halve>()), "`halve` needs `n`"),
        (halve(json!(2)).output("m", "nodes.it.output.m"), "bad-reference"),
        (halve(json!(2)).node("it", Node::set(), |_| Route::rejected()), "duplicate"),
        (only(Node::<Approval>::gate("Go?")).prove("end.accepted", &["it.approve"]), "it.approve"),
        (only(Node::apply()), "unapproved-apply"),
        (only(ask().rounds(2).fault(Route::back("it").feedback("nothing"))), "`nothing`"),
    ] {
        let error = program(&world).check(&workflow).unwrap_err().to_string();
        assert!(error.contains(defect), "{defect} is not in:\n{error}");
    }
}

#[test]
fn a_job_keeps_to_its_budget_and_can_be_paused() {
    let world = World::new();
    let engine = program(&world);
    let workflow = engine.check(&only(ask())).unwrap();
    let budget = pawl::Budget { calls: Some(0), ..Default::default() };
    let run = engine.start(Job::new(&workflow).model("custom:four").budget(budget)).unwrap();
    engine.pause(&run).unwrap();
    assert_eq!(engine.drive(&run).unwrap().summary.status, pawl::Status::Paused);
    engine.resume(&run).unwrap();
    assert!(engine.drive(&run).unwrap().waits[0].reason.starts_with("budget"));
}

#[test]
fn the_built_in_enums_have_their_actions_outcomes() {
    fn names<O: Outcome>() -> Vec<String> {
        O::ALL.iter().map(|outcome| outcome.name().into()).collect()
    }
    let enums = [
        names::<Measure>,
        names::<Check>,
        names::<Mutate>,
        names::<Land>,
        names::<Apply>,
        names::<Done>,
        names::<Put>,
        names::<Get>,
    ];
    assert_eq!(
        enums.map(|names| names()),
        pawl_graph::Action::BUILT_IN.map(|action| action.signature().unwrap().outcomes)
    );
    assert_eq!(names::<Order>(), pawl_steps::signatures()["order"].outcomes);
}

#[test]
fn a_built_workflow_is_a_file_that_the_command_runs() {
    pawl::outcomes! { enum Size { Many = "many", Few = "few" } }
    let world = World::new();
    world.write(
        ".pawl/workflows/inner.yaml",
        "name: inner\nstart: a\nnodes: {a: {do: set, next: end.accepted}}",
    );
    let size = Node::switch(|size| match size {
        Size::Many => "len(inputs.words) > 1",
        Size::Few => "else",
    });
    let workflow = Workflow::new("built")
        .key("ends", ["few"])
        .input::<Vec<String>>("words")
        .node("size", size, |size| match size {
            Size::Many => Route::all(&["echo", "inner"]),
            Size::Few => Route::end("few"),
        })
        .node("echo", Node::run(&["echo", "{{ item }}"]).each("inputs.words"), |each| match each {
            Each::Done => Route::to("join"),
            Each::Incomplete | Each::Invalid => Route::block(),
        })
        .node("inner", Node::workflow("inner").fault(Route::block()), |end| match end {
            End::Accepted => Route::to("join"),
            End::Rejected => Route::block(),
        })
        .node("join", Node::set().key("join", "all"), |_| Route::accepted())
        .start(&["size"]);
    world.write("built.json", &workflow.to_string());
    world.pawl(&["check", "built.json"]).exits(0);

    let engine = program(&world);
    let workflow = engine.check(&workflow).unwrap();
    let job = |words: &[&str]| Job::new(&workflow).input("words", words);
    let runs = engine.start_all([job(&["a", "b"]).operation("once"), job(&["a"])]).unwrap();
    engine.drive_all(&runs, &Cancel::default(), None).unwrap();
    let ends: Vec<_> = runs.iter().map(|run| engine.show(run).unwrap().summary.state()).collect();
    assert_eq!(ends, ["accepted", "few"]);
    assert_eq!(engine.start(job(&["a", "b"]).operation("once")).unwrap(), runs[0]);
}

#[test]
fn rust_types_become_the_provers() {
    #[derive(Serialize, JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Level {
        /// Its doc line changes the form of the schema.
        Low,
        High,
        Null,
        #[serde(rename = "low|high")]
        Either,
    }
    #[derive(Serialize, JsonSchema)]
    struct Ticket {
        r#type: Option<Level>,
        parts: Option<Vec<Option<Number>>>,
        extra: Value,
    }
    let world = World::new();
    let engine = program(&world);
    let workflow = engine.check(&only(Node::set()).input::<Ticket>("ticket")).unwrap();
    let start = |ticket| engine.start(Job::new(&workflow).input("ticket", ticket));
    for level in [None, Some(Level::Low), Some(Level::High), Some(Level::Null), Some(Level::Either)] {
        start(json!(Ticket {
            r#type: level,
            parts: Some(vec![None, Some(Number { n: 1 })]),
            extra: json!([1])
        }))
        .unwrap();
    }
    for (ticket, refusal) in
        [(json!({"type": "mid"}), "type` must be"), (json!({"parts": [{"n": "1"}]}), "must be `integer`")]
    {
        let error = start(ticket).unwrap_err().to_string();
        assert!(error.contains(refusal), "{error}");
    }
}

#[test]
fn an_actions_error_is_tried_again_and_then_blocks() {
    let world = World::new();
    let engine = program(&world);
    let workflow = engine.check(&only(Node::action::<Halve>().with("n", 3).key("timeout", "9s"))).unwrap();
    let run = engine.start(Job::new(&workflow)).unwrap();
    let reason = engine.drive(&run).unwrap().waits.remove(0).reason;
    assert!(reason.contains(&format!("3 is odd, in {run}/it/2 within Some(9s)")), "{reason}");
    engine.cancel(&run).unwrap();
    assert_eq!(engine.drive(&run).unwrap().summary.state(), "cancelled");
}

#[test]
fn a_name_cannot_be_taken_twice() {
    struct Impostor;
    impl Action for Impostor {
        const NAME: &str = "check";
        type With = ();
        type Outcome = Check;
        type Output = ();

        fn run(&self, (): (), _: &Step) -> Result<(Check, ()), Fault> {
            Ok((Check::Passed, ()))
        }
    }
    let world = World::new();
    let refusal = |builder: Builder| builder.open().err().unwrap().to_string();
    assert_eq!(refusal(bare(&world).action(Impostor)), "the action `check` already exists");
    assert_eq!(refusal(bare(&world).binding("a", four).binding("a", four)), "the binding `a` already exists");
}

#[test]
fn a_program_that_lacks_a_check_or_binding_starts_no_run() {
    let world = World::new();
    world.write("checked.json", &only(ask().require("any", "Anything.")).to_string());
    world.write("plain.json", &only(ask()).to_string());
    world.pawl(&["run", "checked.json", "--model", "command:true"]).says("this program has no check `any`");
    world
        .pawl(&["run", "plain.json", "--model", "custom:four"])
        .says("this program has no binding `custom:four`");
    assert_eq!(program(&world).runs(None).unwrap(), []);
}

#[test]
fn a_program_that_lacks_what_a_run_names_blocks_it_for_one_that_has_it() {
    for (workflow, lack, tokens) in [
        (only(Node::action::<Halve>().with("n", 8)), "no action `halve`", 0),
        (only(ask()), "no binding `custom:four`", 8),
        (only(ask().require("any", "Anything.")), "no check `any`", 8),
    ] {
        let world = World::new();
        let workflow = workflow.node("go", Node::<Approval>::gate("Go?"), |_| Route::to("it")).start(&["go"]);
        let run = {
            let engine = program(&world);
            let run = engine.start(Job::new(&engine.check(&workflow).unwrap()).model("custom:four")).unwrap();
            engine.drive(&run).unwrap().summary.id
        };
        world.pawl(&["answer", &run, "approve"]).says(lack);

        let engine = program(&world);
        assert_eq!(engine.show(&run).unwrap().summary.end, None);
        engine.answer(&run, Reply::new("retry")).unwrap();
        let summary = engine.drive(&run).unwrap().summary;
        assert_eq!((summary.is_accepted(), summary.usage.tokens()), (true, tokens));
    }
}

#[test]
fn a_custom_agents_edits_meet_the_gate_and_the_custom_check() {
    let world = World::repository(&[("README", "A project")]);
    let agent = |question: &Question| {
        let (path, text) = [("README", "mine"), ("notes.txt", "secret"), ("notes.txt", "fine")]
            [question.request.attempt as usize - 1];
        fs::write(question.folder.join(path), text)?;
        Ok(json!({"decision": "done", "output": null}))
    };
    let discreet =
        |answer: &pawl::Answer| if answer.diff.contains("+fine") { Ok(()) } else { Err("it tells".into()) };
    let engine = bare(&world).binding("agent", agent).check("discreet", discreet).open().unwrap();
    let write = Node::<Done>::agent("Take notes").key("writes", "notes.txt").key("attempts", 3);
    let workflow = engine.check(&only(write.require("discreet", "It tells nothing."))).unwrap();
    let run = engine.drive(&engine.start(Job::new(&workflow).model("custom:agent")).unwrap()).unwrap();
    assert_eq!((run.summary.is_accepted(), run.summary.usage.calls), (true, 3), "{run:?}");
    assert!(!world.pawl(&["diff", "last"]).says("+fine").all().contains("mine"));
}

#[test]
fn the_embedded_server_runs_a_file_that_names_the_programs_action() {
    let world = World::new();
    let file = "name: half\nstart: a\nnodes: {a: {do: halve, with: {n: 8}, next: end.accepted}}\noutput: {n: nodes.a.output.n}";
    world.write(".pawl/workflows/half.yaml", file);
    world.pawl(&["check", "half"]).says("there is no action `halve`");
    let (engine, stop) = (program(&world), Cancel::default());
    engine.load("half").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let server = thread::spawn({
        let (engine, stop) = (engine.clone(), stop.clone());
        move || engine.serve(listener, &[], &stop, |_| {})
    });

    let (token, body, mut response) =
        (engine.token("dev").unwrap(), r#"{"workflow": "half"}"#, String::new());
    let head = format!(
        "Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\nConnection: close"
    );
    write!(client, "POST /api/runs HTTP/1.1\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    client.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 20"), "{response}");
    eventually("the run ended", || engine.show("last").unwrap().summary.status.is_final());
    assert_eq!(*engine.show("last").unwrap().output, json!({"n": 4}));
    stop.cancel();
    server.join().unwrap().unwrap();
}
