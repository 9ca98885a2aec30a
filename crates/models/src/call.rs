//! One call, whatever the binding: its turns, deadline, steering, budget, and the check of its answer.

use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};
use std::{iter, thread};

use pawl_sandbox::Cancel;
use serde_json::Value;

use crate::bindings::{Conversation, Message};
use crate::meter::Meter;
use crate::schema::{provider_safe, read_answer};
use crate::spec::Price;
use crate::{Context, Event, Failure, Kind, Needs, Reply, Request, Spec, Usage};

/// How many turns an agent gets to restate an answer that is outside the schema.
const RESTATEMENTS: u32 = 2;
const POLL: Duration = Duration::from_millis(200);

/// Asks a binding, and waits for its answer. No process that it starts outlives it.
pub fn call(spec: &Spec, request: &Request, context: &Context<'_>) -> Reply {
    let call =
        Call { spec, request, cx: *context, schema: provider_safe(&request.schema), start: Instant::now() };
    let on_change = |usage| (context.on_event)(Event::Used(call.priced(usage)));
    let mut meter = Meter::new(&on_change);
    let result = call.converse(&mut meter);
    let model = spec.label_with(meter.model.as_deref().or(spec.model()));
    Reply { result, usage: call.priced(meter.usage()), model }
}

/// A call in progress, as a binding sees it.
pub(crate) struct Call<'a> {
    pub(crate) spec: &'a Spec,
    pub(crate) request: &'a Request,
    pub(crate) cx: Context<'a>,
    /// The answer's schema, in the form that providers accept.
    pub(crate) schema: Value,
    start: Instant,
}

impl Call<'_> {
    pub(crate) fn has_tools(&self) -> bool {
        self.request.kind == Kind::Agent
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.cx.timeout.saturating_sub(self.start.elapsed())
    }

    /// Fails if the call is to stop.
    pub(crate) fn check(&self, cancel: &Cancel) -> Result<(), Failure> {
        if cancel.is_cancelled() {
            return Err(Failure::Cancelled);
        }
        if self.time_left().is_zero() { Err(Failure::Timeout) } else { Ok(()) }
    }

    /// Fails if what the call has used so far leaves nothing for another request.
    pub(crate) fn check_budget(&self, meter: &Meter) -> Result<(), Failure> {
        let used = self.priced(meter.usage());
        let tokens = self.request.tokens.is_some_and(|left| used.tokens() >= left);
        let usd = self.request.usd.zip(used.usd).is_some_and(|(left, used)| used >= left);
        if tokens || usd { Err(Failure::Budget) } else { Ok(()) }
    }

    /// The user's price outranks an agent's estimate, which assumes its vendor's.
    fn priced(&self, usage: Usage) -> Usage {
        let cost = |price: Price| {
            Some((usage.input? as f64 * price.input + usage.output? as f64 * price.output) / 1e6)
        };
        Usage { usd: self.spec.fields.price.and_then(cost).or(usage.usd), ..usage }
    }

    fn converse(&self, meter: &mut Meter) -> Result<Value, Failure> {
        self.spec
            .preflight(self.cx.machine, Needs { subagent: self.request.subagent.is_some(), usd: false })?;
        let mut conversation = (self.spec.binding.open)(self)?;
        let mut restatements = if conversation.can_restate() { RESTATEMENTS } else { 0 };
        let mut message = Message {
            whole: self.request.prompt.clone(),
            next: "You were interrupted. Carry on from where you stopped, in the current folder.".into(),
        };
        loop {
            self.check(self.cx.cancel)?;
            let (said, steered) = self.turn(&mut *conversation, &message, meter);
            if let Some(text) = steered {
                self.cx.say(&format!("A person says: {text}"));
                message.next = format!("The person who asked for this work adds:\n\n{text}");
                message.whole = format!("{}\n\n{}", message.whole, message.next);
                self.check_budget(meter)?;
                continue;
            }
            match read_answer(&said?, &self.request.schema, self.cx.accept) {
                Err(Failure::Malformed { why, .. }) if restatements > 0 => {
                    restatements -= 1;
                    self.check_budget(meter)?;
                    self.cx.say(&format!("Asked to restate the answer: {why}"));
                    message.next = format!(
                        "Your answer cannot be used: {why}. Do no more work. {}",
                        self.how_to_answer()
                    );
                }
                answer => return answer,
            }
        }
    }

    /// Tells a model what nothing else may hold it to.
    pub(crate) fn how_to_answer(&self) -> String {
        format!(
            "Give your final answer as one JSON object, and nothing else, that fits this schema:\n{}",
            self.schema
        )
    }

    /// One turn, and what a person said to interrupt it.
    fn turn(
        &self,
        conversation: &mut dyn Conversation,
        message: &Message,
        meter: &mut Meter,
    ) -> (Result<String, Failure>, Option<String>) {
        if !self.has_tools() {
            return (conversation.turn(message, self.cx.cancel, meter), None);
        }
        let turn = self.cx.cancel.child();
        let listen = || (self.cx.steering)().inspect(|_| turn.cancel());
        polling(listen, || conversation.turn(message, &turn, meter))
    }
}

/// Does `work`. Meanwhile another thread calls `poll` several times a second, until that gives something.
pub(crate) fn polling<T, Found: Send>(
    mut poll: impl FnMut() -> Option<Found> + Send,
    work: impl FnOnce() -> T,
) -> (T, Option<Found>) {
    let over = Cancel::default();
    thread::scope(|scope| {
        let poller = scope.spawn(|| iter::from_fn(|| (!over.wait(POLL)).then(&mut poll)).flatten().next());
        // The scope waits for the poller, so it must be stopped even by a panic.
        let result = panic::catch_unwind(AssertUnwindSafe(work));
        over.cancel();
        (result.unwrap_or_else(|cause| panic::resume_unwind(cause)), poller.join().ok().flatten())
    })
}
