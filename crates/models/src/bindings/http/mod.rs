//! The HTTP APIs: one streamed request for an `ask`, and a loop of them with tools for an `agent`.

mod anthropic;
mod chat;
mod responses;
mod tools;
mod wire;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use pawl_sandbox::Cancel;
use serde_json::{Value, json};

pub(super) use self::responses::URL as OPENAI_URL;
use self::tools::{ANSWER, Tool};
use self::wire::Wire;
use super::{Binding, Conversation, Message, Opened, Target};
use crate::call::Call;
use crate::login::private_folder;
use crate::meter::Meter;
use crate::spec::Api;
use crate::{Error, Event, Failure, Machine, Spec, Usage};

/// The most requests in one turn of an agent.
const MAX_STEPS: usize = 200;
/// The waits before an agent's failed request is sent again. A new attempt would start its work over.
const RETRIES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(15)];
const HISTORY: &str = "history.json";

inventory::submit!(&ANTHROPIC);
pub(super) static ANTHROPIC: Binding = Binding {
    settings: &["url", "key_env", "effort", "headers", "price", "max_tokens"],
    efforts: &anthropic::EFFORTS,
    url_variable: "ANTHROPIC_BASE_URL",
    keys: |_| &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    preflight: has_key,
    ..Binding::new("anthropic", Target::Model, open_anthropic)
};

inventory::submit!(&OPENAI);
pub(super) static OPENAI: Binding = Binding {
    settings: &["url", "key_env", "effort", "headers", "price", "max_tokens", "api"],
    efforts: &responses::EFFORTS,
    url_variable: "OPENAI_BASE_URL",
    keys: |_| &["OPENAI_API_KEY"],
    preflight: has_key,
    ..Binding::new("openai", Target::Model, open_openai)
};

/// One wire format.
trait Dialect {
    /// A request's body. Without tools, it asks for an answer in the call's schema.
    fn body(&self, call: &Call<'_>, system: &str, history: &[Value], tools: &[Tool]) -> Value;

    /// The text that an event adds to the reply.
    fn text<'e>(&self, event: &'e Value) -> Option<&'e str>;

    /// What a reply cost, even if it is of no use.
    fn usage(&self, events: &[Value]) -> Usage;

    /// Puts a reply together. It fails unless the stream says that the model finished.
    fn reply(&self, events: &[Value]) -> Result<Said, Failure>;

    /// The history that answers tool calls, given their ids and results.
    fn results(&self, results: Vec<(String, String)>) -> Vec<Value>;
}

/// One finished reply.
#[derive(Default)]
struct Said {
    /// What to send back, unchanged, in the next request.
    history: Vec<Value>,
    text: String,
    tool_calls: Vec<ToolCall>,
    /// The provider paused the turn, and goes on when it is sent back.
    paused: bool,
}

#[derive(Default)]
struct ToolCall {
    id: String,
    name: String,
    /// JSON, if the model got it right.
    arguments: String,
}

/// An endpoint of the user's own may need no key.
fn has_key(spec: &Spec, machine: &Machine) -> Result<(), Error> {
    match (spec.key(machine)?, &spec.fields.url, (spec.binding.keys)(spec)) {
        (None, None, [variable, ..]) => Err(spec.unset(variable)),
        _ => Ok(()),
    }
}

fn open_anthropic<'a>(call: &'a Call<'a>) -> Opened<'a> {
    let base = call.spec.url(call.cx.machine).unwrap_or(anthropic::URL);
    let url = format!("{}/v1/messages", base.trim_end_matches("/v1"));
    Http::open(call, Box::new(anthropic::Messages), Wire::new(call, &url, &[anthropic::VERSION])?)
}

/// OpenAI's own models take tools only through Responses; other servers mostly speak Chat Completions.
fn open_openai<'a>(call: &'a Call<'a>) -> Opened<'a> {
    let base = call.spec.url(call.cx.machine).unwrap_or(OPENAI_URL);
    let is_openai = base == OPENAI_URL;
    let (dialect, path): (Box<dyn Dialect>, _) = match (call.spec.fields.api, is_openai) {
        (Some(Api::Responses), _) | (None, true) => (Box::new(responses::Responses), "responses"),
        (Some(Api::Chat), _) | (None, false) => (Box::new(chat::Chat { is_openai }), "chat/completions"),
    };
    Http::open(call, dialect, Wire::new(call, &format!("{base}/{path}"), &[])?)
}

struct Http<'a> {
    call: &'a Call<'a>,
    dialect: Box<dyn Dialect>,
    wire: Wire,
    system: String,
    tools: Vec<Tool>,
    history: Vec<Value>,
    /// Where an agent's history is kept for a try that resumes it. No tool can reach it.
    file: PathBuf,
}

impl<'a> Http<'a> {
    fn open(call: &'a Call<'a>, dialect: Box<dyn Dialect>, wire: Wire) -> Opened<'a> {
        let file = call.cx.state.join(HISTORY);
        let saved =
            call.request.resume.as_ref().and_then(|_| serde_json::from_slice(&fs::read(&file).ok()?).ok());
        let (tools, how) = match call.has_tools() {
            true => (
                tools::all(&call.schema),
                format!("{}\n\n{}", tools::GUIDE, call.cx.instructions.guide("AGENTS.md")),
            ),
            // A server may enforce the schema without showing it to the model.
            false => (Vec::new(), call.how_to_answer()),
        };
        let system = format!("{}\n\n{how}", call.request.system).trim().into();
        Ok(Box::new(Self { call, dialect, wire, system, tools, history: saved.unwrap_or_default(), file }))
    }

    /// Sends the history, and returns the reply's events.
    fn request(&self, cancel: &Cancel, meter: &mut Meter) -> Result<Vec<Value>, Failure> {
        let body = self.dialect.body(self.call, &self.system, &self.history, &self.tools);
        let (mut events, mut line) = (Vec::new(), String::new());
        let streamed = self.wire.post(self.call, &body, cancel, |event| {
            let text = self.dialect.text(&event).unwrap_or_default();
            // Only whole lines are shown, so that no secret is split between two.
            match text.rsplit_once('\n') {
                Some((end, rest)) => self.call.cx.say(&(std::mem::replace(&mut line, rest.into()) + end)),
                None => line += text,
            }
            events.push(event);
        });
        self.call.cx.say(&line);
        meter.add(self.dialect.usage(&events));
        streamed.map(|()| events)
    }

    fn request_patiently(&self, cancel: &Cancel, meter: &mut Meter) -> Result<Vec<Value>, Failure> {
        for wait in RETRIES {
            match self.request(cancel, meter) {
                Err(Failure::Provider(cause)) if self.history.len() > 1 => {
                    self.call.cx.say(&format!("Trying again: {cause}"));
                    cancel.wait(wait.min(self.call.time_left()));
                }
                events => return events,
            }
        }
        self.request(cancel, meter)
    }

    /// Runs a reply's tools, and returns the answer if that was its only call.
    fn act(&mut self, calls: Vec<ToolCall>, cancel: &Cancel) -> Result<Option<String>, Failure> {
        let (mut answer, alone) = (None, calls.len() == 1);
        let mut results = Vec::new();
        for ToolCall { id, name, arguments } in calls {
            let result = match name.as_str() {
                ANSWER if alone => {
                    self.call.cx.say(&arguments);
                    answer = Some(arguments);
                    "Received.".into()
                }
                ANSWER => "Not taken. Read the other results, then call this tool alone.".into(),
                _ => tools::run(self.call, &name, &arguments, cancel)?,
            };
            results.push((id, result));
        }
        self.history.extend(self.dialect.results(results));
        self.save()?;
        Ok(answer)
    }

    fn save(&self) -> Result<(), Error> {
        private_folder(self.call.cx.state)?;
        let draft = self.file.with_extension("new");
        let written = fs::write(&draft, json!(self.history).to_string());
        written.and_then(|()| fs::rename(draft, &self.file)).map_err(Error::file(&self.file))
    }
}

impl Conversation for Http<'_> {
    fn turn(&mut self, message: &Message, cancel: &Cancel, meter: &mut Meter) -> Result<String, Failure> {
        if self.history.len() <= 1 {
            self.history.clear();
        }
        let text = message.text(!self.history.is_empty());
        self.history.push(json!({"role": "user", "content": text}));
        if self.call.has_tools() {
            self.save()?;
            (self.call.cx.on_event)(Event::Conversation(HISTORY));
        }
        for _ in 0..MAX_STEPS {
            let said = self.dialect.reply(&self.request_patiently(cancel, meter)?)?;
            self.history.extend(said.history);
            if !said.tool_calls.is_empty() && self.call.has_tools() {
                if let Some(answer) = self.act(said.tool_calls, cancel)? {
                    return Ok(answer);
                }
            } else if !said.paused {
                return Ok(said.text);
            }
            self.call.check_budget(meter)?;
        }
        Err(Failure::Provider(format!("the agent made {MAX_STEPS} requests without answering")))
    }

    fn can_restate(&self) -> bool {
        self.call.has_tools()
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn dropped() -> Failure {
    Failure::Provider("the stream ended before the reply did".into())
}
