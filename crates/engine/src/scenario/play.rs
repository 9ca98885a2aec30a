//! Drives one run, one attempt at a time, until nothing is left that the scenario has an answer for.

use std::collections::BTreeMap;
use std::sync::Arc;

use pawl_core::{
    Answer, Attempt, Done, Fault, FaultKind, Lock, Path, Report, Run, Start, Then, Time, Verdict, WaitKind,
    What,
};
use pawl_graph::{Command, Kind, Schema, Type, Workflow};
use pawl_models::{Cue, Failure, Roles, Script};
use pawl_steps::{MemoryHost, Setup, Steps};
use serde_json::{Map, Value, json};

use super::edges::Edges;

pub(super) struct Play<'a> {
    steps: &'a Steps,
    script: &'a Script,
    blocks: &'a Script,
    edges: &'a mut Edges,
    setup: Setup,
    host: MemoryHost,
    /// It jumps to the end of each back-off.
    now: Time,
    /// How often each gate and each block has been answered.
    answered: BTreeMap<(Path, bool), u32>,
    pub(super) trace: Vec<String>,
}

impl<'a> Play<'a> {
    pub(super) fn new(
        steps: &'a Steps,
        script: &'a Script,
        blocks: &'a Script,
        edges: &'a mut Edges,
    ) -> Self {
        Self {
            steps,
            script,
            blocks,
            edges,
            setup: Setup::bare(Roles::scripted(script.clone())),
            host: MemoryHost::default(),
            now: Time::default(),
            answered: BTreeMap::new(),
            trace: Vec::new(),
        }
    }

    /// The run as it is left, or what is wrong with the scenario.
    pub(super) fn run(
        &mut self,
        workflow: &Arc<Workflow>,
        inputs: Map<String, Value>,
    ) -> Result<Run, String> {
        let inputs = Arc::new(workflow.bind_inputs(inputs).map_err(|error| error.to_string())?.into());
        let start = Start { id: "scenario".into(), inputs, ..Start::default() };
        let mut run = Run::begin(Arc::clone(workflow), start, self.now);
        loop {
            run.drain().into_iter().for_each(|event| self.note(workflow, event.what));
            if !(self.grant(&mut run) || self.work(&mut run)? || self.answer(&mut run)?) {
                return Ok(run);
            }
        }
    }

    fn grant(&self, run: &mut Run) -> bool {
        let is_held = |name: &String| run.locks().any(|lock| lock.granted && lock.names.contains(name));
        let is_free = |lock: &&Lock| !lock.granted && !lock.names.iter().any(is_held);
        let Some(path) = run.locks().find(is_free).map(|lock| lock.path.clone()) else { return false };
        run.grant(&path, self.now);
        true
    }

    fn work(&mut self, run: &mut Run) -> Result<bool, String> {
        let Some((ticket, due)) = run.queue().next().map(|queued| (queued.ticket, queued.not_before)) else {
            return Ok(false);
        };
        self.now = self.now.max(due);
        if let Some(attempt) = run.claim(ticket, "scenario", self.now) {
            let report =
                self.perform(&attempt).map_err(|problem| format!("`{}`: {problem}", attempt.path))?;
            run.report(attempt.id, report, self.now).map_err(|rejected| rejected.to_string())?;
        }
        Ok(true)
    }

    fn perform(&self, attempt: &Attempt) -> Result<Report, String> {
        let node = attempt.node();
        let cue = self.script.cue(&node.name, attempt.path.as_str(), attempt.turn);
        let shape = match (&node.kind, &cue) {
            (Kind::Model(_), None) => {
                return Err("this calls a model, and the script has no answer for it".into());
            }
            (Kind::Model(_), Some(_)) => None,
            (Kind::Do(call), None) if !call.uses_code => None,
            (Kind::Do(call), _) => {
                let added = || self.steps.signatures().get(call.action.name()).cloned();
                Some(call.action.signature().or_else(added).map(|it| it.output).unwrap_or_default())
            }
            (Kind::Run(Command { decides: false, .. }), _) => Some(Command::plain_output()),
            _ => Some(node.schema().map_or(Type::Null, |schema| schema.shape().clone())),
        };
        let Some(shape) = shape else {
            self.host.next_attempt();
            return Ok(self.steps.perform(&self.setup, attempt, &self.host));
        };
        let Cue { decision, output, fault, .. } = cue.unwrap_or_default();
        if let Some(failure) = fault {
            let kind = match failure {
                Failure::Timeout => FaultKind::Timeout,
                Failure::Configuration(_) => FaultKind::Configuration,
                _ => FaultKind::Provider,
            };
            return Ok(Verdict::Fault(Fault::new(kind, "a scripted failure")).into());
        }
        let outcome = decision.unwrap_or_else(|| node.item_outcomes[0].clone());
        if !node.item_outcomes.contains(&outcome) {
            return Err(format!(
                "it has no outcome `{outcome}`; {}",
                pawl_graph::suggest(&outcome, &node.item_outcomes)
            ));
        }
        let output = completed(&shape, output.unwrap_or_default());
        shape.check(&"output", &output)?;
        Ok(Verdict::from(Done::new(outcome, output)).into())
    }

    /// Answers the oldest wait that is scripted. A block's last answer is not repeated, or `retry` would never end.
    fn answer(&mut self, run: &mut Run) -> Result<bool, String> {
        let cued = run.waits().find_map(|wait| {
            let is_gate = wait.kind == WaitKind::Gate;
            let turn = self.answered.get(&(wait.path.clone(), is_gate)).map_or(1, |turns| turns + 1);
            let script = if is_gate { self.script } else { self.blocks };
            let cue = script
                .cue(wait.path.node(), wait.path.as_str(), turn)
                .filter(|cue| is_gate || !cue.is_repeat)?;
            Some((wait.clone(), is_gate, turn, cue))
        });
        let Some((wait, is_gate, turn, cue)) = cued else { return Ok(false) };
        let fields = run.definition(&wait.path).and_then(|node| node.schema()).filter(|_| is_gate);
        let output =
            completed(fields.map_or(&Type::Any, Schema::shape), cue.output.unwrap_or_else(|| json!({})));
        let mut output = output.as_object().cloned().unwrap_or_default();
        let comment = output.remove("comment").and_then(|comment| comment.as_str().map(str::to_owned));
        let choice = cue.decision.unwrap_or_else(|| wait.answers[0].clone());
        let answer = Answer { choice, who: "the script".into(), comment, output, ..Answer::default() };
        run.answer(wait.id, answer, self.now).map_err(|rejected| format!("`{}`: {rejected}", wait.path))?;
        self.answered.insert((wait.path, is_gate), turn);
        Ok(true)
    }

    fn note(&mut self, workflow: &Workflow, what: What) {
        let (path, word, then) = match what {
            What::Reported { path, report, then, .. } => match (report.verdict, then) {
                (Verdict::Done(done), then) => (path, done.outcome, then),
                (Verdict::Refused(_), then @ Then::Retry { .. }) => (path, "refused".to_owned(), then),
                (_, then) => (path, "fault".to_owned(), then),
            },
            What::Decided { path, done, then } => (path, done.outcome, then),
            What::Faulted { path, then, .. } => (path, "fault".to_owned(), then),
            What::Answered { path, answer, then, .. } => (path, answer.choice, then),
            _ => return,
        };
        self.edges.take(workflow, &path, &word, &then);
        self.trace.push(format!("{path}={word}"));
    }
}

/// The value with an empty one in place of each part that a script left out.
fn completed(shape: &Type, value: Value) -> Value {
    match (shape, value) {
        (Type::Object(fields), value @ (Value::Null | Value::Object(_))) => {
            let mut given = value.as_object().cloned().unwrap_or_default();
            for (name, field) in fields.iter() {
                let part = given.entry(name).or_insert(Value::Null);
                *part = completed(field, part.take());
            }
            given.into()
        }
        (Type::List(element), Value::Array(values)) => {
            values.into_iter().map(|value| completed(element, value)).collect()
        }
        (Type::List(_), Value::Null) => json!([]),
        (Type::String, Value::Null) => json!(""),
        (Type::Enum(words), Value::Null) => json!(words.first()),
        (Type::Integer | Type::Number, Value::Null) => json!(0),
        (Type::Boolean, Value::Null) => json!(false),
        (_, value) => value,
    }
}
