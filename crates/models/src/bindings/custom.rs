//! A function of the embedding program as a model. It answers as a `command` does, but nothing confines it.

use std::path::Path;
use std::time::Duration;

use pawl_sandbox::Cancel;
use serde_json::Value;

use super::command::metered;
use super::{Binding, Conversation, Message, Opened, Target};
use crate::call::Call;
use crate::meter::Meter;
use crate::{Error, Failure, Machine, Request, Spec};

inventory::submit!(&BINDING);
static BINDING: Binding = Binding {
    settings: &["price"],
    reports_cost: true,
    preflight: |spec, machine| find(spec, machine).map(drop),
    ..Binding::new("custom", Target::Function, open)
};

/// What a custom binding is asked.
#[non_exhaustive]
pub struct Question<'a> {
    /// The prompt, the schema of the answer, and where in the run they come from.
    pub request: Request,
    /// Where an `agent` node does its work.
    pub folder: &'a Path,
    /// How long the answer may take.
    pub time_limit: Duration,
    /// Says when the answer is no longer wanted.
    pub cancel: &'a Cancel,
}

pub(crate) type Function = dyn Fn(&Question) -> Result<Value, Failure> + Send + Sync;

struct Custom<'a> {
    call: &'a Call<'a>,
    function: &'a Function,
}

fn find<'a>(spec: &Spec, machine: &'a Machine) -> Result<&'a Function, Error> {
    spec.model().and_then(|name| machine.binding(name)).ok_or_else(|| Error::Unregistered(spec.label()))
}

fn open<'a>(call: &'a Call<'a>) -> Opened<'a> {
    Ok(Box::new(Custom { call, function: find(call.spec, call.cx.machine)? }))
}

impl Conversation for Custom<'_> {
    fn turn(&mut self, message: &Message, cancel: &Cancel, meter: &mut Meter) -> Result<String, Failure> {
        let Self { call, function } = self;
        let request = Request { prompt: message.whole.clone(), ..call.request.clone() };
        let question = Question { request, folder: &call.cx.jail.work, time_limit: call.time_left(), cancel };
        let answer = function(&question).map(|answer| metered(answer, meter));
        call.check(cancel).and(answer)
    }

    fn can_restate(&self) -> bool {
        false
    }
}
