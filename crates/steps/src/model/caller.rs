//! Makes an attempt's model calls: within its budget, watched as they run, and each one accounted for.

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use pawl_core::{FaultKind, Usage};
use pawl_models::{Event, Failure, Instructions, Kind, Request};
use pawl_sandbox::Jail;
use serde_json::Value;

use super::{journal, limit};
use crate::text::cut;
use crate::{Context, Error, Shelf};

const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The most of a transcript that is kept, as for any log.
const TRANSCRIPT_BYTES: usize = 16 << 20;

/// The most of a malformed answer that its fault shows. All of it is an artifact.
const SHOWN_BYTES: usize = 2_000;

/// What one call asks.
pub(super) struct Question<'a> {
    pub(super) kind: Kind,
    pub(super) role: &'a str,
    pub(super) system: String,
    pub(super) prompt: String,
    pub(super) schema: Value,
    /// Says what is wrong with an answer's shape, if anything.
    pub(super) accept: &'a (dyn Fn(&Value) -> Result<(), String> + Sync),
    pub(super) subagent: Option<String>,
}

/// The calls of one attempt.
pub(super) struct Caller<'a> {
    cx: &'a Context<'a>,
    /// The project's files for agents. Only the worker gets them.
    pub(super) instructions: Instructions,
    pub(super) usage: Usage,
    /// The binding and model that answered as the worker.
    pub(super) model: Option<String>,
    validations: u32,
}

impl<'a> Caller<'a> {
    pub(super) fn new(cx: &'a Context<'a>) -> Self {
        Self {
            cx,
            instructions: Instructions::default(),
            usage: Usage::default(),
            model: None,
            validations: 0,
        }
    }

    /// Where the bindings keep this attempt's conversations. An attempt that resumes it has the same folder.
    pub(super) fn state(&self) -> PathBuf {
        self.cx.steps.folders.conversations(&self.cx.attempt.values.run).join(self.cx.label())
    }

    /// The whole answer to a question.
    pub(super) fn call(&mut self, jail: &Jail, question: Question) -> Result<Value, Error> {
        let Context { attempt, io, .. } = self.cx;
        let spec = self.cx.setup.roles.get(question.role)?;
        limit::wait_out(self.cx, spec)?;
        let (tokens, usd) = self.allowance()?;

        let is_worker = question.kind != Kind::Validate;
        self.validations += u32::from(!is_worker);
        let prefix = if is_worker { String::new() } else { format!("validator-{}/", self.validations) };
        let redact = |text: &str| io.secrets().redact(text).into_owned();
        let request = Request {
            kind: question.kind,
            node: attempt.node().name.clone(),
            path: attempt.path.to_string(),
            role: question.role.into(),
            round: attempt.values.round,
            attempt: attempt.number,
            turn: attempt.turn,
            system: redact(&question.system),
            prompt: redact(&question.prompt),
            schema: question.schema,
            subagent: question.subagent,
            resume: if question.kind == Kind::Agent { io.kept(Shelf::Memo, "conversation")? } else { None },
            tokens,
            usd,
        };
        io.attach(&format!("{prefix}system"), &request.system)?;
        io.attach(&format!("{prefix}prompt"), &request.prompt)?;

        let transcript = Mutex::new(String::new());
        let on_event = |event: Event| match event {
            Event::Line(line) => {
                io.progress(line);
                note(&mut transcript.lock(), &redact(line));
            }
            // Without it, an interrupted agent starts a new conversation, which is no reason to stop this one.
            Event::Conversation(id) if question.kind == Kind::Agent => {
                drop(io.keep(Shelf::Memo, "conversation", &id))
            }
            Event::Conversation(_) => {}
        };
        let context = pawl_models::Context {
            jail,
            state: &self.state().join(if is_worker { "worker" } else { &prefix }),
            machine: &self.cx.steps.machine,
            instructions: if is_worker { &self.instructions } else { &Instructions::default() },
            cancel: io.cancel(),
            timeout: self.cx.timeout(USUAL_TIMEOUT),
            accept: question.accept,
            steering: &|| {
                let text = io.steering().ok()??;
                journal::note_steering(io).ok()?;
                Some(redact(&text))
            },
            on_event: &on_event,
        };
        let reply = pawl_models::call(spec, &request, &context);

        let used = Usage::call(reply.usage.input, reply.usage.output, reply.usage.usd);
        if used.tokens() > 0 || !matches!(reply.result, Err(Failure::Limited { .. })) {
            self.usage += used;
        }
        if is_worker {
            self.model = Some(reply.model);
        }
        let transcript = transcript.into_inner();
        if !transcript.is_empty() {
            io.attach(&format!("{prefix}transcript"), &cut(&transcript, TRANSCRIPT_BYTES))?;
        }
        let who = if is_worker { "" } else { "the validator failed: " };
        let fault = |kind, failure: &Failure| Err(Error::new(kind, format!("{who}{failure}")));
        match &reply.result {
            Ok(answer) => {
                let mut answer = answer.clone();
                io.secrets().redact_value(&mut answer);
                io.attach(&format!("{prefix}answer"), &format!("{answer:#}\n"))?;
                Ok(answer)
            }
            Err(Failure::Cancelled) => Err(Error::Stopped),
            Err(Failure::Limited { until, reason }) => Err(limit::met(self.cx, spec, *until, reason)?),
            Err(failure @ Failure::Provider(_)) => fault(FaultKind::Provider, failure),
            Err(failure @ Failure::Timeout) => fault(FaultKind::Timeout, failure),
            Err(failure @ Failure::Configuration(_)) => fault(FaultKind::Configuration, failure),
            Err(failure @ Failure::Budget) => fault(FaultKind::Budget, failure),
            Err(failure @ Failure::Malformed { text, .. }) => {
                io.attach(&format!("{prefix}answer"), text)?;
                let cause = format!("{who}{failure}\nThe answer was: {}", cut(&redact(text), SHOWN_BYTES));
                Err(Error::new(FaultKind::Schema, cause))
            }
        }
    }

    /// The tokens and dollars that the next call may use, if there may be one.
    fn allowance(&self) -> Result<(Option<u64>, Option<f64>), Error> {
        let allowed = self.cx.attempt.allowance;
        let tokens = allowed.tokens.map(|tokens| tokens.saturating_sub(self.usage.tokens()));
        let usd = allowed.usd.map(|usd| usd - self.usage.usd.unwrap_or(0.0));
        let spent = [
            ("calls", allowed.calls.is_some_and(|calls| self.usage.calls >= calls)),
            ("tokens", tokens == Some(0)),
            ("usd", usd.is_some_and(|usd| usd <= 0.0)),
        ];
        match spent.iter().find(|(_, is_spent)| *is_spent) {
            Some((limit, _)) => {
                let cause = format!("the budget of {limit} ran out before the answer was validated");
                Err(Error::new(FaultKind::Budget, cause).with_hint("`retry` adds as much again".to_owned()))
            }
            None => Ok((tokens, usd)),
        }
    }
}

/// Adds a line to a transcript, which keeps its head and tail however long the agent talks.
fn note(transcript: &mut String, line: &str) {
    transcript.extend([line, "\n"]);
    if transcript.len() > 2 * TRANSCRIPT_BYTES {
        *transcript = cut(transcript, TRANSCRIPT_BYTES).into_owned();
    }
}
