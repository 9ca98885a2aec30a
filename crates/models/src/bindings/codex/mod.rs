//! The user's Codex, run headless.
//!
//! Its own sandbox is off, since it cannot always nest inside the jail. The checkout is marked
//! untrusted, so it reads no settings from there. It would still read skills, so each is turned off by name.

mod records;
mod settings;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use pawl_sandbox::{Cancel, Finished, Jail, Process};
use serde_json::{Value, json};

use self::records::Records;
use self::settings::{SECRET, SKILLS, provider, seed, unwritable};
use super::launch::{Events, Launch, as_task, ended_by_itself, last_words};
use super::{Binding, Conversation, Message, Opened, State, Target, http, is_signed_in};
use crate::call::{Call, polling};
use crate::login::Recipe;
use crate::meter::Meter;
use crate::{Error, Event, Failure, Usage};

inventory::submit!(&BINDING);
static BINDING: Binding = Binding {
    settings: &["url", "key_env", "effort", "headers", "price", "program", "read", "env"],
    efforts: http::OPENAI.efforts,
    program: "codex",
    url_variable: http::OPENAI.url_variable,
    keys: |_| &["OPENAI_API_KEY", "CODEX_API_KEY"],
    login: |_| Some(&LOGIN),
    preflight: |spec, machine| {
        is_signed_in(spec, machine)?;
        if spec.fields.headers.is_empty() || spec.fields.url.is_some() || spec.key(machine)?.is_some() {
            return Ok(());
        }
        Err(Error::Invalid("`codex` can send `headers` only with a key or a `url`".into()))
    },
    ..Binding::new("codex", Target::OptionalModel, open)
};

static LOGIN: Recipe =
    Recipe { binding: "codex", arguments: &["login"], variable: "CODEX_HOME", file: "auth.json" };

struct Codex<'a> {
    call: &'a Call<'a>,
    launch: Launch<'a>,
    state: State,
    records: Records,
    thread: Option<String>,
}

fn open<'a>(call: &'a Call<'a>) -> Opened<'a> {
    let (spec, machine) = (call.spec, call.cx.machine);
    let state = State::open(call, |state| seed(call, state))?;
    let mut launch = Launch::agent(call, LOGIN.variable, &state)?;
    // It gives a limit's reset as a time of day, with no zone.
    launch.jail.env.insert("TZ".into(), "UTC".into());
    match spec.key(machine)? {
        Some(key) => launch.set(&format!("{SECRET}KEY"), key.value),
        None if spec.fields.url.is_none() => launch.jail.write.extend(LOGIN.kept(machine)),
        None => {}
    }
    for (index, value) in spec.headers(machine)?.into_values().enumerate() {
        launch.set(&format!("{SECRET}{index}"), value);
    }
    let records = Records::open(state.folder());
    Ok(Box::new(Codex { call, launch, state, records, thread: call.request.resume.clone() }))
}

impl Codex<'_> {
    /// The skills that it would find in the checkout. The search is in the jail, so that links lead where they do for it.
    fn skills_in_checkout(&self, cancel: &Cancel) -> Result<Vec<PathBuf>, Failure> {
        let jail = Jail { env: BTreeMap::new(), network: false, ..self.launch.jail.clone() };
        let is_there = |folder: &str| {
            jail.work.join(folder.split('/').next().unwrap_or(folder)).symlink_metadata().is_ok()
        };
        if !SKILLS.into_iter().any(is_there) {
            return Ok(Vec::new());
        }
        let search =
            [&["find", "-L"][..], &SKILLS, &["-maxdepth", "8", "-iname", "SKILL.md", "-print0"]].concat();
        let found = jail.run(&Process { timeout: self.call.time_left(), ..Process::new(search) }, cancel)?;
        ended_by_itself(&found)?;
        if found.truncated || found.stdout.contains(char::REPLACEMENT_CHARACTER) {
            let cause = "the checkout has skills that cannot be kept from Codex: too many, or named in other than UTF-8";
            return Err(Failure::Configuration(cause.into()));
        }
        Ok(found.stdout.split_terminator('\0').map(|path| jail.cwd().join(path)).collect())
    }

    fn arguments(&self, cancel: &Cancel) -> Result<Vec<String>, Failure> {
        let mut arguments = ["exec", "--json", "--skip-git-repo-check"].map(String::from).to_vec();
        // These may differ for a try that resumes another, so they cannot be in the file.
        let folder = self.launch.jail.cwd().to_string_lossy();
        let mut settings = vec![("projects", json!({folder: {"trust_level": "untrusted"}}))];
        let off = self
            .skills_in_checkout(cancel)?
            .into_iter()
            .map(|path| json!({"path": path.to_string_lossy(), "enabled": false}));
        settings.push(("skills.config", off.collect()));
        if let Some(provider) = provider(self.call)? {
            settings.extend([("model_provider", json!("pawl")), ("model_providers.pawl", provider)]);
        }
        for (key, value) in settings {
            arguments.push(format!("--config={key}={}", toml::Value::try_from(value).map_err(unwritable)?));
        }
        arguments.extend(self.call.spec.model().map(|model| format!("--model={model}")));
        if self.call.cx.instructions.trusted {
            arguments.push("--dangerously-bypass-hook-trust".into());
        }
        arguments.extend(self.thread.iter().flat_map(|thread| ["resume".into(), thread.clone()]));
        arguments.extend([format!("--output-schema={}", self.state.path("schema.json")), "-".into()]);
        Ok(arguments)
    }
}

impl Conversation for Codex<'_> {
    fn turn(&mut self, message: &Message, cancel: &Cancel, meter: &mut Meter) -> Result<String, Failure> {
        let resumed = self.thread.is_some();
        let mut agent = self.launch.start(&self.arguments(cancel)?, cancel)?;
        agent.0.send(as_task(message.text(resumed)).as_bytes());
        agent.0.close_stdin();

        let (mut seen, Self { call, records, thread, .. }) = (Seen::default(), &mut *self);
        let mut count = || {
            records.catch_up();
            meter.model.clone_from(&records.model);
            if records.model.is_some() {
                meter.set(records.usage);
            }
            None::<()>
        };
        let (finished, _) = polling(&mut count, || seen.follow(call, agent, thread));
        count();
        if let (Some(usage), None) = (seen.usage, &records.model) {
            meter.set(usage);
        }
        let finished = finished?;
        match seen.ending {
            Some(ending) => ending.map(|()| seen.answer),
            None if resumed && seen.thread.is_none() => {
                self.thread = None;
                self.turn(message, cancel, meter)
            }
            None => Err(Failure::classify(None, &last_words("Codex", &finished), None)),
        }
    }

    fn can_restate(&self) -> bool {
        true
    }
}

/// What one run's events have said.
#[derive(Default)]
struct Seen {
    thread: Option<String>,
    answer: String,
    /// Of the whole thread. It counts where there are no records.
    usage: Option<Usage>,
    ending: Option<Result<(), Failure>>,
}

impl Seen {
    /// Reads the events to their end. `resumable` gets the thread once the model has replied in it.
    fn follow(
        &mut self,
        call: &Call<'_>,
        mut agent: Events,
        resumable: &mut Option<String>,
    ) -> Result<Finished, Failure> {
        while let Some(event) = agent.next()? {
            self.read(call, &event);
            let is_reply = event["item"].is_object() && event["item"]["type"] != "error";
            if let (Some(thread), None, true) = (&self.thread, &resumable, is_reply) {
                (call.cx.on_event)(Event::Conversation(resumable.insert(thread.clone())));
            }
        }
        agent.finish()
    }

    fn read(&mut self, Call { cx, .. }: &Call<'_>, event: &Value) {
        let item = &event["item"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match (event["type"].as_str().unwrap_or_default(), item["type"].as_str()) {
            ("thread.started", _) => self.thread = Some(text(&event["thread_id"])),
            ("item.started", Some("command_execution")) => cx.say_tool("run", item),
            ("item.completed", Some("file_change")) => {
                item["changes"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .for_each(|change| cx.say_tool("edit", change));
            }
            ("item.completed", Some("agent_message")) => {
                self.answer = text(&item["text"]);
                cx.say(&self.answer);
            }
            ("error", _) => cx.say(&text(&event["message"])),
            ("turn.completed", _) => {
                (self.usage, self.ending) = (Some(records::usage(&event["usage"])), Some(Ok(())))
            }
            ("turn.failed", _) => self.ending = Some(Err(failure(&text(&event["error"]["message"])))),
            _ => {}
        }
    }
}

/// Codex gives no codes, only words.
fn failure(message: &str) -> Failure {
    let status = message
        .split("status")
        .skip(1)
        .find_map(|rest| rest.trim_start_matches([':', ' ', '"']).get(..3)?.parse().ok());
    Failure::classify(status, message, reset_time(message, Timestamp::now()))
}

/// Reads `try again at 3:04 PM`, or the same after a date such as `Jan 5th, 2027`.
fn reset_time(message: &str, now: Timestamp) -> Option<SystemTime> {
    let when = message.split_once("again at ")?.1.split('.').next()?;
    let when =
        ["st,", "nd,", "rd,", "th,"].iter().fold(when.to_owned(), |when, ordinal| when.replace(ordinal, ","));
    let today = || {
        Some(now.to_zoned_datetime(TimeZone::UTC).date().to_datetime(Time::strptime("%I:%M %p", &when).ok()?))
    };
    let minute = DateTime::strptime("%b %d, %Y %I:%M %p", &when)
        .ok()
        .or_else(today)?
        .to_zoned_datetime(TimeZone::UTC)
        .ok()?;
    // The seconds are cut off, so the limit may last until that minute's end.
    minute.timestamp().checked_add(SignedDuration::from_mins(1)).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plans_reset_is_read_from_the_message() {
        let now = "2027-01-02T10:00:00Z".parse().unwrap();
        let reset =
            |message| reset_time(message, now).map(|time| Timestamp::try_from(time).unwrap().to_string());
        assert_eq!(reset("Upgrade, or try again at 3:04 PM.").unwrap(), "2027-01-02T15:05:00Z");
        assert_eq!(reset("Try again at Jan 3rd, 2027 12:30 AM.").unwrap(), "2027-01-03T00:31:00Z");
        assert_eq!(reset("Try again later."), None);
    }
}
