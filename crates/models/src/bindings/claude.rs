//! The user's Claude Code, run headless.
//!
//! It reads no settings from the checkout, which could name hooks, a URL or a key. The project's files
//! reach it as the user-level files of a state folder made for the attempt.

use std::time::{Duration, SystemTime};

use pawl_sandbox::Cancel;
use serde_json::{Value, json};

use super::launch::{Launch, as_task, last_words};
use super::{Binding, Conversation, Message, Opened, State, Target, http, is_signed_in};
use crate::call::Call;
use crate::login::Recipe;
use crate::meter::Meter;
use crate::{Error, Event, Failure, Usage};

inventory::submit!(&BINDING);
static BINDING: Binding = Binding {
    settings: &["url", "key_env", "effort", "headers", "price", "max_tokens", "program", "read", "env"],
    efforts: http::ANTHROPIC.efforts,
    program: "claude",
    url_variable: http::ANTHROPIC.url_variable,
    reports_cost: true,
    subagents: true,
    keys: |_| &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
    login: |_| Some(&LOGIN),
    preflight: is_signed_in,
    ..Binding::new("claude-code", Target::OptionalModel, open)
};

static LOGIN: Recipe = Recipe {
    binding: "claude-code",
    arguments: &["auth", "login"],
    variable: "CLAUDE_CONFIG_DIR",
    file: ".credentials.json",
};

const SWITCHES: [&str; 6] = [
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
];
/// Headless, a tool that is not allowed is denied in silence. The jail is what confines them.
const TOOLS: [&str; 10] =
    ["Agent", "Bash", "Edit", "Glob", "Grep", "NotebookEdit", "Read", "Skill", "WebFetch", "Write"];
const KEYLESS: &str = "without-keys";
/// The tool by which it answers.
const ANSWER: &str = "StructuredOutput";
/// The id of the question about what a resumed session had used before.
const OPENING: &str = "opening";

struct Claude<'a> {
    call: &'a Call<'a>,
    launch: Launch<'a>,
    state: State,
    session: Option<String>,
}

fn open<'a>(call: &'a Call<'a>) -> Opened<'a> {
    let (spec, machine) = (call.spec, call.cx.machine);
    let state = State::open(call, |state| seed(call, state))?;
    let mut launch = Launch::agent(call, LOGIN.variable, &state)?;
    SWITCHES.into_iter().for_each(|name| launch.set(name, "1"));
    // It sits out a short limit by itself. Ending it for one would lose its report of the cost.
    launch.set("CLAUDE_CODE_MAX_RETRIES", "3");
    // Its commands, hooks and servers all start through this, in the shell that it writes them for.
    launch.set("CLAUDE_CODE_SHELL_PREFIX", state.path(KEYLESS));
    launch
        .jail
        .env
        .extend(machine.program("bash").map(|bash| ("SHELL".into(), bash.to_string_lossy().into())));
    match spec.key(machine)? {
        Some(key) if (BINDING.keys)(spec).contains(&key.variable) => launch.set(key.variable, key.value),
        Some(key) => launch.set("ANTHROPIC_API_KEY", key.value),
        // It will not start without a key, even for a server that wants none.
        None if spec.fields.url.is_some() => launch.set("ANTHROPIC_API_KEY", "none"),
        // It replaces its credentials by renaming, so it needs their folder, from which it reads nothing else.
        None if LOGIN.kept(machine).is_some() => {
            launch.set("CLAUDE_SECURESTORAGE_CONFIG_DIR", LOGIN.folder(machine).to_string_lossy());
            launch.jail.write.push(LOGIN.folder(machine));
        }
        None => {}
    }
    if let Some(url) = spec.url(machine) {
        launch.set("ANTHROPIC_BASE_URL", url.trim_end_matches("/v1"));
    }
    let headers: Vec<_> =
        spec.headers(machine)?.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    if !headers.is_empty() {
        launch.set("ANTHROPIC_CUSTOM_HEADERS", headers.join("\n"));
    }
    if let Some(limit) = spec.fields.max_tokens {
        launch.set("CLAUDE_CODE_MAX_OUTPUT_TOKENS", limit.to_string());
    }
    Ok(Box::new(Claude { call, launch, state, session: call.request.resume.clone() }))
}

fn seed(call: &Call<'_>, state: &State) -> Result<(), Error> {
    let project = call.cx.instructions;
    for (path, bytes) in project.below(".claude/") {
        state.write(path, bytes)?;
    }
    let trusted = |path| project.json(path).map(|file| file.filter(|_| call.has_tools()).unwrap_or_default());
    let servers = trusted(".mcp.json")?["mcpServers"].as_object().cloned().unwrap_or_default();
    let allowed: Vec<_> = TOOLS
        .map(String::from)
        .into_iter()
        .chain(servers.keys().map(|name| format!("mcp__{name}")))
        .collect();
    let mut settings = json!({"permissions": {"allow": allowed}});
    match trusted(".claude/settings.json")?.get("hooks") {
        Some(hooks) => settings["hooks"] = hooks.clone(),
        // A skill or subagent can carry hooks too.
        None => settings["disableAllHooks"] = json!(true),
    }
    let secrets: Vec<_> = call.spec.secret_variables().chain(["ANTHROPIC_CUSTOM_HEADERS"]).collect();
    state.write(
        KEYLESS,
        format!("#!/bin/sh\nunset {}\nexec \"${{SHELL:-sh}}\" -c \"$1\"\n", secrets.join(" ")),
    )?;
    state.write("settings.json", settings.to_string())?;
    state.write("servers.json", json!({"mcpServers": servers}).to_string())?;
    state.write("CLAUDE.md", project.guide("CLAUDE.md"))?;
    state.write("system.md", &call.request.system)
}

impl Claude<'_> {
    fn arguments(&self, meter: &Meter) -> Vec<String> {
        let Call { spec, request, schema, .. } = self.call;
        let fixed = "--print --verbose --input-format stream-json --output-format stream-json \
                     --include-partial-messages --setting-sources user --strict-mcp-config";
        let mut arguments: Vec<String> = fixed.split(' ').map(String::from).collect();
        let mut add = |flag: &str, value: Option<&str>| {
            arguments.extend(value.map(|value| format!("--{flag}={value}")))
        };
        add("json-schema", Some(&schema.to_string()));
        add("mcp-config", Some(&self.state.path("servers.json")));
        if self.call.has_tools() {
            add("permission-mode", Some("acceptEdits"));
            add("append-system-prompt-file", Some(&self.state.path("system.md")));
        } else {
            add("tools", Some(""));
            add("system-prompt-file", Some(&self.state.path("system.md")));
        }
        add("model", spec.model());
        add("effort", spec.fields.effort.as_deref());
        add("agent", request.subagent.as_deref());
        add("resume", self.session.as_deref());
        // It counts by its own prices.
        let left = request
            .usd
            .filter(|_| spec.fields.price.is_none())
            .map(|usd| usd - meter.usage().usd.unwrap_or(0.0));
        add("max-budget-usd", left.filter(|usd| *usd > 0.0).map(|usd| usd.to_string()).as_deref());
        arguments
    }
}

impl Conversation for Claude<'_> {
    fn turn(&mut self, message: &Message, cancel: &Cancel, meter: &mut Meter) -> Result<String, Failure> {
        let resumed = self.session.is_some();
        let mut seen = Seen { opening: (!resumed).then(Usage::default), ..Seen::default() };
        let (before, mut agent) = (meter.usage(), self.launch.start(&self.arguments(meter), cancel)?);
        if resumed {
            agent.send(&usage_question(OPENING));
        }
        let content = as_task(message.text(resumed));
        agent.send(&json!({"type": "user", "message": {"role": "user", "content": content}}));
        while let Some(event) = agent.next()? {
            // It states its cost only as it ends, which a pause or a crash would not let it do.
            if seen.follows_a_reply(&event) {
                agent.send(&usage_question("running"));
            }
            seen.read(self.call, event, meter);
            meter.set(before + seen.used);
            if self.session != seen.session && seen.session.is_some() {
                self.session.clone_from(&seen.session);
                (self.call.cx.on_event)(Event::Conversation(self.session.as_deref().unwrap_or_default()));
            }
            if seen.result.is_some() {
                agent.0.close_stdin();
            }
        }
        let finished = agent.finish()?;
        if resumed && !seen.started {
            self.session = None;
            return self.turn(message, cancel, meter);
        }
        seen.answer().unwrap_or_else(|| Err(Failure::Configuration(last_words("Claude Code", &finished))))
    }

    fn can_restate(&self) -> bool {
        true
    }
}

/// What one run's events have said.
#[derive(Default)]
struct Seen {
    started: bool,
    /// Known once the model has replied, since only then is there something to resume.
    session: Option<String>,
    /// The class of the last error from the API.
    error: Option<String>,
    /// The last answer that it tried to give.
    tried: Option<String>,
    until: Option<SystemTime>,
    /// Whether the latest reply was such a try, which the result follows at once.
    is_answering: bool,
    /// What the session had used before this run, once that is known.
    opening: Option<Usage>,
    /// What this run has used.
    used: Usage,
    result: Option<Value>,
}

impl Seen {
    /// Whether the model has just finished a reply. A subagent's are not streamed, so its tools' results tell.
    fn follows_a_reply(&self, event: &Value) -> bool {
        let of_subagent = event["type"] == "user" && event["parent_tool_use_id"].is_string();
        of_subagent || (event["event"]["type"] == "message_stop" && !self.is_answering)
    }

    fn read(&mut self, call: &Call<'_>, event: Value, meter: &mut Meter) {
        match (event["type"].as_str().unwrap_or_default(), event["subtype"].as_str()) {
            ("system", Some("init")) => {
                self.started = true;
                meter.model = event["model"].as_str().map(String::from);
            }
            ("system", Some("api_retry")) => {
                call.cx.say(&format!("Trying again after status {}", event["error_status"]))
            }
            ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
                let reset = event["rate_limit_info"]["resetsAt"].as_u64().map(Duration::from_secs);
                self.until = reset.and_then(|reset| SystemTime::UNIX_EPOCH.checked_add(reset));
            }
            ("assistant", _) => {
                self.error = event["error"].as_str().map(String::from);
                if self.error.is_none() {
                    self.session = event["session_id"].as_str().map(String::from);
                }
                for block in event["message"]["content"].as_array().into_iter().flatten() {
                    self.is_answering = block["name"] == ANSWER;
                    match block["name"].as_str() {
                        Some(ANSWER) => call.cx.say(self.tried.insert(block["input"].to_string())),
                        Some(tool) => call.cx.say_tool(tool, &block["input"]),
                        None => call.cx.say(block["text"].as_str().unwrap_or_default()),
                    }
                }
            }
            ("control_response", _) if self.result.is_none() => {
                let response = &event["response"];
                let Some(total) = response["response"]["session"].get("model_usage").map(usage) else {
                    return;
                };
                match self.opening {
                    Some(opening) => self.used = total.since(opening),
                    None => self.opening = Some(total).filter(|_| response["request_id"] == OPENING),
                }
            }
            ("result", _) => {
                // After a resume the totals cover the whole session, and the plain `usage` never covers subagents.
                self.used = usage(event.get("model_usage_since_last_result").unwrap_or(&event["modelUsage"]));
                self.result = Some(event);
            }
            _ => {}
        }
    }

    /// Its exit code and `subtype` both claim success for some failures, so neither is trusted.
    fn answer(self) -> Option<Result<String, Failure>> {
        let Some(result) = self.result else {
            return self
                .started
                .then(|| Err(Failure::Provider("Claude Code ended before it answered".into())));
        };
        let text = result["result"].as_str().map_or_else(|| result["errors"].to_string(), String::from);
        let status = result["api_error_status"].as_u64();
        Some(match (result["terminal_reason"].as_str(), self.error.as_deref()) {
            _ if result["stop_reason"] == "refusal" => Err(Failure::refused(&text)),
            _ if result["is_error"] == false => {
                Ok(result.get("structured_output").map_or(text, Value::to_string))
            }
            (Some("structured_output_retry_exhausted"), _) => Ok(self.tried.unwrap_or(text)),
            (Some("budget_exhausted"), _) => Err(Failure::Budget),
            (_, Some("authentication_failed")) => Err(Failure::classify(status.or(Some(401)), &text, None)),
            (_, Some("billing_error")) => Err(Failure::classify(Some(402), &text, None)),
            _ => Err(Failure::classify(status, &text, self.until)),
        })
    }
}

/// Asks for the session's totals. Its "behaviors" would take a scan of its transcripts.
fn usage_question(id: &str) -> Value {
    json!({"type": "control_request", "request_id": id, "request": {"subtype": "get_usage", "skip_behaviors": true}})
}

/// The sum of the figures for each model.
fn usage(models: &Value) -> Usage {
    let input = ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
    let of = |model: &Value| Usage {
        usd: model["costUSD"].as_f64(),
        ..Usage::read(model, &input, "outputTokens")
    };
    models.as_object().into_iter().flatten().fold(Usage::default(), |total, (_, model)| total + of(model))
}
