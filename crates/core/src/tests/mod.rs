//! Scenarios: inputs go in, and a readable picture of the run comes out.

mod answers;
mod faults;
mod items;
mod routing;

use std::sync::Arc;

use pawl_evidence::{Oid, Rev, Scope};
use serde_json::{Value, json};

use crate::*;

struct Scenario {
    run: Run,
    events: Vec<Event>,
    now: Time,
}

fn rev(name: &str) -> Rev {
    Rev { commit: Oid(name.into()), tree: Oid(name.into()) }
}

fn fault(kind: FaultKind) -> Verdict {
    Verdict::Fault(Fault::new(kind, "scripted"))
}

fn refusal() -> Verdict {
    Verdict::Refused(Refusal { cause: Cause::Write, reason: "it edited a test".into(), draft: None })
}

impl Scenario {
    fn new(workflow: &str) -> Self {
        Self::with(workflow, Start::default())
    }

    /// Further workflows, for `use`, follow the first after a `---`.
    fn with(workflows: &str, start: Start) -> Self {
        let workflow =
            pawl_graph::check_str(workflows).unwrap_or_else(|defects| panic!("{defects}")).workflow;
        let inputs = start.inputs.as_object().cloned().unwrap_or_default();
        let inputs = Arc::new(workflow.bind_inputs(inputs).unwrap().into());
        let start = Start { inputs, scope: Some(Scope::at(rev("base"))), who: "dev".into(), ..start };
        let mut scenario =
            Self { run: Run::begin(workflow, start, Time(0)), events: Vec::new(), now: Time(0) };
        scenario.crash();
        scenario
    }

    /// Every step ends with this, so that each scenario also shows that replay rebuilds the run.
    fn crash(&mut self) -> &mut Self {
        let stored = |event: Event| serde_json::from_value::<Event>(json!(event)).unwrap();
        self.events.extend(self.run.drain().into_iter().map(stored));
        let replayed = Run::replay(self.run.workflow().clone(), self.events.clone()).unwrap();
        assert_eq!(format!("{replayed:?}"), format!("{:?}", self.run));
        self.run = replayed;
        self
    }

    fn try_claim(&mut self, path: &str) -> Option<Attempt> {
        let queued = self.run.queue().find(|queued| queued.path.as_str() == path)?;
        self.now = self.now.max(queued.not_before);
        let attempt = self.run.claim(queued.ticket, "worker", self.now);
        self.crash();
        attempt
    }

    #[track_caller]
    fn claim(&mut self, path: &str) -> Attempt {
        let Some(attempt) = self.try_claim(path) else { panic!("{path} cannot start: {}", self.picture()) };
        attempt
    }

    #[track_caller]
    fn report(&mut self, path: &str, report: impl Into<Report>) -> &mut Self {
        let running =
            self.run.running().find(|running| running.path.as_str() == path).map(|running| running.id);
        let id = running.unwrap_or_else(|| self.claim(path).id);
        self.run.report(id, report.into(), self.now).unwrap();
        self.crash()
    }

    #[track_caller]
    fn finish(&mut self, path: &str, outcome: &str) -> &mut Self {
        self.output(path, outcome, Value::Null)
    }

    #[track_caller]
    fn output(&mut self, path: &str, outcome: &str, output: Value) -> &mut Self {
        self.report(path, Verdict::from(Done::new(outcome, output)))
    }

    #[track_caller]
    fn wait(&self, path: &str) -> &Wait {
        let Some(wait) = self.run.waits().find(|wait| wait.path.as_str() == path) else {
            panic!("{path} is not waiting: {}", self.picture())
        };
        wait
    }

    #[track_caller]
    fn answer(&mut self, path: &str, choice: &str) -> &mut Self {
        self.say(path, choice, "")
    }

    #[track_caller]
    fn say(&mut self, path: &str, choice: &str, comment: &str) -> &mut Self {
        let answer = Answer {
            choice: choice.into(),
            who: "dev".into(),
            comment: Some(comment.into()),
            ..Answer::default()
        };
        self.run.answer(self.wait(path).id, answer, self.now).unwrap();
        self.crash()
    }

    /// What is queued, running and waiting; or how the run ended.
    fn picture(&self) -> String {
        if let Some(ending) = self.run.ending() {
            return format!("{} ({})", ending.end, ending.reason);
        }
        let queued = self.run.queue().map(|queued| queued.path.to_string());
        let running = self
            .run
            .running()
            .map(|at| format!("{} {}", at.path, if at.stop { "stopping" } else { "running" }));
        let waits = self.run.waits().map(|wait| format!("{}? {}", wait.path, wait.answers.join("/")));
        queued.chain(running).chain(waits).collect::<Vec<_>>().join(", ")
    }

    #[track_caller]
    fn shows(&mut self, picture: &str) -> &mut Self {
        assert_eq!(self.picture(), picture);
        self
    }
}
