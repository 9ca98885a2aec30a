//! Any program as a model: the request as JSON on its stdin, the answer as JSON on its stdout.

use pawl_sandbox::{Cancel, Exit};
use serde_json::{Value, json};

use super::launch::{Launch, ended_by_itself, last_words};
use super::{Binding, Conversation, Message, Opened, Target};
use crate::call::Call;
use crate::meter::Meter;
use crate::{Failure, Request, Usage};

inventory::submit!(&BINDING);
static BINDING: Binding = Binding {
    settings: &["key_env", "price", "read", "env"],
    reports_cost: true,
    ..Binding::new("command", Target::Program, open)
};

struct Command<'a> {
    call: &'a Call<'a>,
    launch: Launch<'a>,
}

fn open<'a>(call: &'a Call<'a>) -> Opened<'a> {
    let mut launch = Launch::new(call)?;
    launch.pass_key()?;
    Ok(Box::new(Command { call, launch }))
}

impl Conversation for Command<'_> {
    fn turn(&mut self, message: &Message, cancel: &Cancel, meter: &mut Meter) -> Result<String, Failure> {
        let request = json!(Request { prompt: message.whole.clone(), ..self.call.request.clone() });
        let process =
            self.launch.process(&self.call.spec.arguments(self.call.cx.machine), &format!("{request}\n"));
        let finished = self.launch.jail.run(&process, cancel)?;
        self.call.cx.say(&finished.stderr);
        ended_by_itself(&finished)?;
        if finished.exit != Exit::Code(0) {
            return Err(Failure::Provider(last_words(&self.call.spec.label(), &finished)));
        }
        Ok(serde_json::from_str(&finished.stdout).map_or(finished.stdout, |answer| metered(answer, meter)))
    }

    fn can_restate(&self) -> bool {
        false
    }
}

/// The text of an answer, less its `usage`, which goes on the meter.
pub(super) fn metered(mut answer: Value, meter: &mut Meter) -> String {
    if let Some(usage) = answer.as_object_mut().and_then(|answer| answer.shift_remove("usage")) {
        let usd = usage["usd"].as_f64().filter(|usd| *usd >= 0.0);
        meter.add(Usage { usd, ..Usage::read(&usage, &["input"], "output") });
    }
    answer.to_string()
}
