//! Makes an attempt's model calls: within its budget, watched as they run, and each one accounted for.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use pawl_core::{AttemptId, FaultKind, Usage};
use pawl_models::{Event, Failure, Instructions, Kind, Request};
use pawl_sandbox::Jail;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{limit, steering};
use crate::text::cut;
use crate::{Context, Error, Shelf};

const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The most of a transcript that is kept, as for any log.
const TRANSCRIPT_BYTES: usize = 16 << 20;

/// The most of a malformed answer that its fault shows. All of it is an artifact.
const SHOWN_BYTES: usize = 2_000;

const CONVERSATION: &str = "conversation";

/// The key of the memo that holds what an attempt has used so far, for the report of one that is lost.
pub fn spent_memo(attempt: AttemptId) -> String {
    format!("spent/{}", attempt.0)
}

/// An agent's conversation, which only the machine that holds its folder can carry on.
#[derive(Serialize, Deserialize)]
struct Conversation {
    folder: String,
    name: String,
    /// The number of its attempt. A retry starts a new conversation.
    number: u32,
}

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
    /// What the memo says that the attempt has used.
    noted: Mutex<Usage>,
}

impl<'a> Caller<'a> {
    pub(super) fn new(cx: &'a Context<'a>) -> Self {
        Self {
            cx,
            instructions: Instructions::default(),
            usage: Usage::default(),
            model: None,
            validations: 0,
            noted: Mutex::default(),
        }
    }

    /// Where the bindings keep this attempt's conversations. An attempt that resumes it has the same folder.
    fn state(&self) -> PathBuf {
        self.cx.steps.folders.conversations(&self.cx.attempt.values.run).join(self.cx.label())
    }

    /// Removes the conversations. There is no folder unless a binding kept one.
    pub(super) fn forget(&self) {
        let _ = fs::remove_dir_all(self.state());
    }

    /// The folder for a call's conversation, and the name of the one there that it is to carry on.
    fn conversation(&self, kind: Kind) -> Result<(String, Option<String>), Error> {
        let kept: Option<Conversation> =
            if kind == Kind::Agent { self.cx.io.kept(Shelf::Memo, CONVERSATION)? } else { None };
        let goes_on = |kept: &Conversation| {
            kept.number == self.cx.attempt.number && self.state().join(&kept.folder).exists()
        };
        Ok(match kept.filter(goes_on) {
            Some(Conversation { folder, name, .. }) => (folder, Some(name)),
            None => (format!("{}-{}", self.cx.attempt.id.0, self.validations), None),
        })
    }

    fn note_spent(&self, usage: Usage) -> Result<(), Error> {
        if std::mem::replace(&mut *self.noted.lock(), usage) == usage {
            return Ok(());
        }
        self.cx.io.keep(Shelf::Memo, &spent_memo(self.cx.attempt.id), &usage)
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
        let (folder, resume) = self.conversation(question.kind)?;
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
            resume,
            tokens,
            usd,
        };
        io.attach(&format!("{prefix}system"), &request.system)?;
        io.attach(&format!("{prefix}prompt"), &request.prompt)?;

        let transcript = Mutex::new(String::new());
        let on_event = |event: Event| match event {
            Event::Line(line) => note(&mut transcript.lock(), &io.show(line)),
            // Each note is only for an attempt that is cut short, so its loss is no reason to stop this one.
            Event::Conversation(name) if question.kind == Kind::Agent => drop(io.keep(
                Shelf::Memo,
                CONVERSATION,
                &Conversation { folder: folder.clone(), name: name.into(), number: attempt.number },
            )),
            Event::Conversation(_) => {}
            Event::Used(used) => drop(self.note_spent(with_call(self.usage, used))),
        };
        let context = pawl_models::Context {
            jail,
            state: &self.state().join(&folder),
            machine: &self.cx.steps.machine,
            instructions: if is_worker { &self.instructions } else { &Instructions::default() },
            cancel: io.cancel(),
            timeout: self.cx.timeout(USUAL_TIMEOUT),
            accept: question.accept,
            steering: &|| steering::take(self.cx).ok().flatten(),
            on_event: &on_event,
        };
        let reply = pawl_models::call(spec, &request, &context);

        let total = with_call(self.usage, reply.usage);
        if total.tokens() > self.usage.tokens() || !matches!(reply.result, Err(Failure::Limited { .. })) {
            self.usage = total;
            self.note_spent(total)?;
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
            Ok(_) if usd.is_some() && reply.usage.usd.is_none() => {
                let cause =
                    format!("{who}`{}` reported no cost, so the `usd` budget cannot be kept", spec.label());
                let hint =
                    "Have it report its cost, or its tokens with a `price`; or run without that budget";
                Err(Error::configuration(cause).with_hint(hint.to_owned()))
            }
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

fn with_call(mut total: Usage, used: pawl_models::Usage) -> Usage {
    total += Usage::call(used.input, used.output, used.usd);
    total
}

/// Adds a line to a transcript, which keeps its head and tail however long the agent talks.
fn note(transcript: &mut String, line: &str) {
    transcript.extend([line, "\n"]);
    if transcript.len() > 2 * TRANSCRIPT_BYTES {
        *transcript = cut(transcript, TRANSCRIPT_BYTES).into_owned();
    }
}
