//! A model step with a binding and a check of the program's own. The binding's answers are scripted.

#![allow(clippy::print_stdout)]

use pawl::{Answer, Engine, Fault, Job, Node, Question, Route, Workflow};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pawl::outcomes! {
    enum Report { Bug = "bug", Question = "question" }
}

#[derive(Deserialize, JsonSchema)]
struct Finding {
    line: usize,
}

/// A real binding would send `question.request` to a model. This one errs until it is told why it was refused.
fn scripted(question: &Question) -> Result<Value, Fault> {
    let line = if question.request.prompt.contains("the report has 2 lines") { 2 } else { 7 };
    println!("attempt {}: line {line} (scripted)", question.request.attempt);
    Ok(json!({"decision": "bug", "output": {"line": line}}))
}

fn line_exists(answer: &Answer) -> Result<(), String> {
    let Finding { line } = Finding::deserialize(answer.output).map_err(|error| error.to_string())?;
    let lines = answer.inputs["report"].as_str().unwrap_or_default().lines().count();
    if (1..=lines).contains(&line) { Ok(()) } else { Err(format!("the report has {lines} lines")) }
}

fn triage() -> Workflow {
    let classify = Node::ask("Classify this report, and name the line that decides it: {{ inputs.report }}")
        .output::<Finding>()
        .require("line-exists", "The line is one of the report's, counted from 1.");
    Workflow::new("triage")
        .input::<String>("report")
        .node("classify", classify, |report| match report {
            Report::Bug => Route::accepted(),
            Report::Question => Route::rejected(),
        })
        .output("line", "nodes.classify.output.line")
}

fn main() -> Result<(), Fault> {
    let home = tempfile::tempdir()?;
    let engine = Engine::builder()
        .home(&home)
        .binding("scripted", scripted)
        .check("line-exists", line_exists)
        .open()?;

    let triage = engine.check(&triage())?;
    let job = Job::new(&triage).input("report", "I saved a file.\nIt was empty.").model("custom:scripted");
    let run = engine.drive(&engine.start(job)?)?;
    println!("{}: {} ({})", run.summary.state(), run.output, run.summary.usage);
    assert_eq!((&*run.output, run.summary.usage.calls), (&json!({"line": 2}), 2));
    Ok(())
}

#[test]
fn the_check_refuses_the_first_answer() -> Result<(), Fault> {
    main()
}
