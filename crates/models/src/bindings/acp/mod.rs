//! Any agent that speaks the Agent Client Protocol, version 1.
//!
//! The protocol has no schema and no system prompt, so both go in the message. pawl offers the agent no
//! files or terminal: it uses its own tools, inside the jail.

mod counts;
mod known;
mod rpc;

use pawl_sandbox::Cancel;
use serde_json::{Value, json};

use self::counts::Counts;
use self::known::Known;
use self::rpc::Peer;
use super::launch::{Launch, as_task};
use super::{Binding, Conversation, Message, Opened, Target, is_signed_in};
use crate::call::Call;
use crate::meter::Meter;
use crate::{Event, Failure, Usage};

inventory::submit!(&BINDING);
static BINDING: Binding = Binding {
    settings: &["key_env", "price", "read", "env"],
    keys: |spec| Known::of(spec).map_or(&[], |known| known.keys),
    login: |spec| Known::of(spec).map(|known| &known.login),
    preflight: is_signed_in,
    ..Binding::new("acp", Target::Program, open)
};

const VERSION: u64 = 1;
/// The protocol's code for an agent that is not signed in.
const AUTH_REQUIRED: i64 = -32000;

struct Agent<'a> {
    call: &'a Call<'a>,
    launch: Launch<'a>,
    /// Started by the first turn, and again after that turn's token has ended it.
    peer: Option<(Peer, Cancel)>,
    /// What its earlier processes used.
    before: Usage,
    counts: Counts,
    session: Option<String>,
    /// Whether the model has replied in that session.
    remembers: bool,
}

fn open<'a>(call: &'a Call<'a>) -> Opened<'a> {
    let mut launch = Known::of(call.spec).map_or_else(|| Launch::new(call), |known| known.launch(call))?;
    launch.jail.read_only |= !call.has_tools();
    launch.pass_key()?;
    let session = call.request.resume.clone();
    let (before, counts) = Default::default();
    Ok(Box::new(Agent { call, launch, peer: None, before, counts, remembers: session.is_some(), session }))
}

impl Agent<'_> {
    /// Starts the agent in the earlier session if it can load that, or else in a new one.
    fn start(&mut self, cancel: &Cancel, meter: &mut Meter) -> Result<Peer, Failure> {
        let mut peer = Peer::start(&self.launch, &self.call.spec.arguments(self.call.cx.machine), cancel)?;
        (self.before, self.counts) =
            (meter.usage(), Counts::new(Known::of(self.call.spec).is_some_and(Known::is_gemini)));
        let mut ask = |method, params| peer.request(method, params, |_, _| None);
        let client = json!({"name": "pawl", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": client});
        let unfit =
            |error| Failure::Configuration(format!("the program does not speak ACP: {}", failure(error)));
        let agent = ask("initialize", hello)?.map_err(unfit)?;
        if agent["protocolVersion"] != VERSION {
            return Err(Failure::Configuration(format!(
                "the agent speaks version {} of ACP, and pawl speaks {VERSION}",
                agent["protocolVersion"]
            )));
        }
        let place = json!({"cwd": self.launch.jail.cwd(), "mcpServers": []});
        if self.remembers && agent["agentCapabilities"]["loadSession"] == true {
            let mut earlier = place.clone();
            earlier["sessionId"] = json!(self.session);
            if ask("session/load", earlier)?.is_ok() {
                return Ok(peer);
            }
        }
        let session = ask("session/new", place)?.map_err(failure)?;
        (self.session, self.remembers) = (session["sessionId"].as_str().map(String::from), false);
        meter.model = session["models"]["currentModelId"].as_str().map(String::from);
        Ok(peer)
    }

    fn opening(&self, task: &str) -> String {
        let own = Known::of(self.call.spec).map_or("AGENTS.md", |known| known.guide);
        let guide = self.call.cx.instructions.guide(own);
        let tools = if self.call.has_tools() { "" } else { "Use no tools." };
        let parts = [self.call.request.system.as_str(), &guide, task, tools, &self.call.how_to_answer()];
        parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

impl Conversation for Agent<'_> {
    fn turn(&mut self, message: &Message, cancel: &Cancel, meter: &mut Meter) -> Result<String, Failure> {
        let alive = self.peer.take().filter(|(_, until)| !until.is_cancelled());
        let mut peer = alive.map(|(peer, _)| peer).map_or_else(|| self.start(cancel, meter), Ok)?;
        let text = as_task(&if self.remembers { message.next.clone() } else { self.opening(&message.whole) });
        let prompt = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]});
        let (cx, mut said) = (self.call.cx, String::new());
        let response = peer.request("session/prompt", prompt, |method, params| {
            let update = &params["update"];
            match (method, update["sessionUpdate"].as_str()) {
                ("session/request_permission", _) => cx.say(&std::mem::take(&mut said)),
                (_, Some("tool_call")) => {
                    cx.say(&format!("{said}\n> {}", update["title"].as_str().unwrap_or_default()))
                }
                (_, Some("agent_message_chunk")) => {
                    // Gemini CLI starts a reply over when its stream has broken off.
                    if update["_meta"]["reset"] == true {
                        cx.say(&std::mem::take(&mut said));
                    }
                    said += update["content"]["text"].as_str().unwrap_or_default()
                }
                (_, Some("usage_update")) => {
                    self.counts.update(update);
                    meter.set(self.before + self.counts.usage());
                    return None;
                }
                _ => return None,
            }
            // What it says before using a tool is not its answer.
            if update["sessionUpdate"] == "tool_call" {
                said.clear();
            }
            if !std::mem::replace(&mut self.remembers, true) {
                (cx.on_event)(Event::Conversation(self.session.as_deref().unwrap_or_default()));
            }
            params.get("options").map(|options| permission(options, self.call.has_tools()))
        });
        cx.say(&said);
        let response = response?.map_err(failure)?;
        self.peer = Some((peer, cancel.clone()));
        self.counts.end_turn(&response["usage"]);
        meter.set(self.before + self.counts.usage());
        match response["stopReason"].as_str().unwrap_or("no reason given") {
            "end_turn" => Ok(said),
            "refusal" => Err(Failure::refused(&said)),
            reason => Err(Failure::cut_off(reason)),
        }
    }

    fn can_restate(&self) -> bool {
        true
    }
}

/// Agents name their options as they like, so one is chosen by its kind.
fn permission(options: &Value, allow: bool) -> Value {
    let kinds = if allow { ["allow_once", "allow_always"] } else { ["reject_once", "reject_always"] };
    match kinds.iter().find_map(|kind| options.as_array()?.iter().find(|option| option["kind"] == *kind)) {
        Some(option) => json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}),
        None => json!({"outcome": {"outcome": "cancelled"}}),
    }
}

/// Some agents give the HTTP status as the code.
fn failure(error: Value) -> Failure {
    let status = match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => Some(401),
        code => code.and_then(|code| u64::try_from(code).ok()).or(error["data"]["statusCode"].as_u64()),
    };
    let detail = error.get("data").map(Value::to_string).unwrap_or_default();
    Failure::classify(status, &format!("{} {detail}", error["message"].as_str().unwrap_or_default()), None)
}
