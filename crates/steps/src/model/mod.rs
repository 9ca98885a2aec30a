//! An `ask` or `agent` node. An answer is bought once, stored, and then judged, cheapest stage first.

mod brief;
mod caller;
mod carry;
pub(crate) mod custom;
mod instructions;
mod journal;
mod limit;
mod material;
mod prompt;
mod review;
mod steering;
mod validator;

use pawl_code::{Purpose, edits};
use pawl_core::{Cause, Done, FaultKind, Report, Verdict};
use pawl_evidence::Rev;
use pawl_graph::{Decision, Model, Requirement, Values};
use pawl_models::Kind;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::caller::spent_memo;
use self::caller::{Caller, Question};
use self::carry::Carry;
use self::material::Material;
use crate::change::{Code, Passed};
use crate::checks::hold_for;
use crate::desk::Desk;
use crate::text::{counted, headline};
use crate::{Context, Error};

/// The role that judges requirements that have no `check`.
pub(crate) const VALIDATOR: &str = "validator";

/// A worker's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Answered {
    answer: Value,
    /// The binding and model that gave it.
    model: String,
    /// The code as a writer left it.
    work: Option<Rev>,
}

/// A requirement that an answer breaks, with what its check said.
type Broken<'a> = (&'a Requirement, Option<String>);

/// Where an answer came from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Worker,
    Journal,
    /// The same reviewer's refusal of the same tree.
    Repeat,
}

/// One attempt of a model node.
struct Step<'a> {
    cx: &'a Context<'a>,
    model: &'a Model,
    /// None if the node uses no code, or the run has none.
    code: Option<Code<'a>>,
    material: Material<'a>,
}

/// Whether the node has a requirement that only a validator can judge.
pub(crate) fn is_validated(model: &Model) -> bool {
    model.require.iter().any(custom::is_for_validator)
}

/// Whether the node makes no sense without a repository.
pub(crate) fn needs_code(model: &Model) -> bool {
    model.writes.is_some() || model.reviews.is_some() || model.diff || !model.read.is_empty()
}

pub(crate) fn perform<'a>(cx: &'a Context<'a>, model: &'a Model) -> Report {
    let mut caller = Caller::new(cx);
    let result = Step::new(cx, model).and_then(|step| step.run(&mut caller));
    let replayed = matches!(result, Ok((_, Source::Journal)));
    let verdict = result.map_or_else(Verdict::from, |(done, _)| done.into());
    if !matches!(verdict, Verdict::Stopped | Verdict::Deferred { .. }) {
        caller.forget();
    }
    Report { usage: caller.usage, model: caller.model, replayed, ..verdict.into() }
}

impl<'a> Step<'a> {
    fn new(cx: &'a Context<'a>, model: &'a Model) -> Result<Self, Error> {
        custom::admit(cx.steps, model)?;
        let code = if model.agent || needs_code(model) { Code::open(cx)? } else { None };
        Ok(Self { cx, model, material: Material::gather(cx, model, code.as_ref())?, code })
    }

    fn run(&self, caller: &mut Caller) -> Result<(Done, Source), Error> {
        let mut carry = Carry::read(self)?;
        let result = self.decide(caller, &mut carry);
        match &result {
            // These two are about the work itself, so another attempt must not start from it.
            Err(Error::Fault { kind: FaultKind::NotMet | FaultKind::Policy, .. }) => {}
            Err(Error::Fault { .. } | Error::Binding(_) | Error::Defects(_)) => carry.hand_on()?,
            Ok(_) | Err(Error::Stopped | Error::Refused(_) | Error::Deferred { .. }) => {}
        }
        result
    }

    fn decide(&self, caller: &mut Caller, carry: &mut Carry) -> Result<(Done, Source), Error> {
        let key = journal::key(self)?;
        let (answered, source) = self.answer(caller, carry, &key)?;
        caller.model = Some(answered.model.clone());
        let mut done = self.judge(caller, &answered, source)?;

        if let (Some(_), Some(code)) = (self.model.reviews, &self.code) {
            done.notices.extend_from_slice(&self.material.notices);
            done.evidence.push(review::record(self.cx, code.scope, &answered, &done)?);
        }
        if source == Source::Repeat {
            done.summary = "the same tree as before, so the same answer".into();
        }
        journal::record(self, &key, &answered)?;
        Ok((done, source))
    }

    /// The answer from wherever it costs least.
    fn answer(&self, caller: &mut Caller, carry: &mut Carry, key: &str) -> Result<(Answered, Source), Error> {
        let Self { cx, model, code, .. } = self;
        if let Some(answered) = carry.answer() {
            return Ok((answered, Source::Worker));
        }
        let spec = cx.setup.roles.get(self.role())?;
        if let (Some(reviews), Some(code)) = (model.reviews, code) {
            review::admit(reviews, code.scope, &spec.label())?;
            if let Some(answered) = review::earlier_refusal(cx, code.scope)? {
                return Ok((answered, Source::Repeat));
            }
        }
        if let Some(answered) = journal::recall(self, key)? {
            cx.io.attach("prompt", &brief::prompt(cx, model, &self.material, &[])?)?;
            return Ok((answered, Source::Journal));
        }
        limit::wait_out(cx, spec)?;
        Ok((self.ask(caller, carry)?, Source::Worker))
    }

    fn role(&self) -> &'a str {
        self.model.role_for(self.cx.attempt.escalated)
    }

    fn schema(&self) -> Value {
        let mut schema = self.cx.attempt.node().answer_schema();
        if self.gives_edits() {
            schema["properties"]["edits"] = json!({"type": "array", "items": edits::schema()});
            schema["required"] = json!(["decision", "output", "edits"]);
        }
        schema
    }

    fn gives_edits(&self) -> bool {
        !self.model.agent && self.model.writes.is_some() && self.code.is_some()
    }

    /// Calls the worker, and stores its answer before anything judges it.
    fn ask(&self, caller: &mut Caller, carry: &mut Carry) -> Result<Answered, Error> {
        let Self { cx, model, code, material } = self;
        let node = cx.attempt.node();
        let mut question = Question {
            kind: if model.agent { Kind::Agent } else { Kind::Ask },
            role: self.role(),
            system: brief::system(cx, model),
            prompt: brief::prompt(cx, model, material, &cx.attempt.refusals)?,
            schema: self.schema(),
            accept: &|answer| node.read_answer(answer).map(drop),
            subagent: model.subagent.clone(),
        };
        let drafts = code.as_ref().filter(|_| model.agent && model.writes.is_some());
        let mut desk = match code {
            Some(code) => {
                caller.instructions = instructions::at_base(cx, code)?;
                if drafts.is_some() { carry.desk(code)? } else { code.desk(code.draft(), Purpose::Agent)? }
            }
            None => Desk::empty(cx)?,
        };
        let is_unfinished = carry.has_draft();
        if is_unfinished {
            question.prompt += brief::UNFINISHED;
        }
        let jail = desk.jail(!model.agent || model.reviews.is_some());
        let result = hold_for(cx, None).and_then(|_held| caller.call(&jail, question));
        if let (Some(code), Err(_)) = (drafts, &result) {
            carry.keep_draft(code, &mut desk)?;
        }
        let answer = result?;
        // No history may lead to a draft, which the gate has not seen.
        let finish = |code: &Code| {
            code.snapshot(&mut desk).and_then(|work| if is_unfinished { code.redo(&work) } else { Ok(work) })
        };
        let work = drafts.map(finish).transpose()?;

        let answered = Answered { answer, model: caller.model.clone().unwrap_or_default(), work };
        carry.keep_answer(&answered).map(|()| answered)
    }

    fn judge(&self, caller: &mut Caller, answered: &Answered, source: Source) -> Result<Done, Error> {
        let Self { cx, model, code, .. } = self;
        let mut done = match cx.attempt.node().read_answer(&answered.answer) {
            Ok(Decision::Made { outcome, output }) => {
                Done { summary: summary(&output), ..Done::new(outcome, output) }
            }
            Ok(Decision::NotMet { reason }) => {
                return Err(Error::new(
                    FaultKind::NotMet,
                    format!("the agent says that it cannot do this: {reason}"),
                ));
            }
            Err(why) => {
                let cause =
                    format!("the answer does not fit the schema: {why}\nThe answer was: {}", answered.answer);
                return Err(Error::new(FaultKind::Schema, cause));
            }
        };
        if let (Some(reviews), Some(code)) = (model.reviews, code) {
            review::admit(reviews, code.scope, &answered.model)?;
        }
        let work = match (code, &answered.work) {
            (Some(code), None) if self.gives_edits() => Some(code.edit(&answered.answer["edits"])?),
            (_, work) => work.clone(),
        };

        let mut unchecked = self.check(&done, work.as_ref())?;
        let change = match (code, &model.writes, &work) {
            (Some(code), Some(writes), Some(work)) => Some(code.gate(writes, work, Some(&done.outcome))?),
            _ => None,
        };
        let diff = change.as_ref().map_or(&self.material.diff, |change| &change.patch);
        self.refuse(custom::broken(cx, &unchecked, &done, diff)?, &done, work.as_ref())?;
        unchecked.retain(|requirement| custom::is_for_validator(requirement));
        if source == Source::Worker && !unchecked.is_empty() {
            self.validate(caller, unchecked, answered, change.as_ref())?;
        }
        if let (Some(code), Some(change)) = (code, change) {
            code.accept(change, Some(&answered.model), &mut done)?;
        }
        Ok(done)
    }

    /// Refuses an answer that fails a requirement's `check`.
    /// Gives the requirements that are left for a custom check or a validator.
    fn check(&self, done: &Done, draft: Option<&Rev>) -> Result<Vec<&'a Requirement>, Error> {
        let values = Values {
            output: Some(Value::clone(&done.output)),
            decision: Some(done.outcome.clone()),
            diff: Some(self.material.diff.clone()),
            ..self.cx.attempt.values.clone()
        };
        let asked = self.model.require.iter().filter(|requirement| requirement.applies(&values));
        let broken =
            asked.clone().filter_map(|requirement| match requirement.check.as_ref()?.holds(&values) {
                Ok(true) => None,
                Ok(false) => Some((requirement, None)),
                Err(error) => Some((requirement, Some(error.to_string()))),
            });
        self.refuse(broken.collect(), done, draft)?;
        Ok(asked.filter(|requirement| requirement.check.is_none()).collect())
    }

    /// Refuses an answer that breaks any requirement, naming every one.
    fn refuse(&self, broken: Vec<Broken>, done: &Done, draft: Option<&Rev>) -> Result<(), Error> {
        if broken.is_empty() {
            return Ok(());
        }
        let lines = broken.into_iter().map(|(Requirement { id, rule, .. }, why)| {
            format!("it breaks `{id}`: {rule}{}\n", why.map(|why| format!(" ({why})")).unwrap_or_default())
        });
        let answer = json!({"decision": done.outcome, "output": done.output});
        let draft = self.code.as_ref().zip(draft).map(|(code, draft)| code.scrub(draft)).transpose()?;
        let reason = format!("{}The answer was: {answer}", lines.collect::<String>());
        Err(Error::refused(Cause::Check, reason, draft.as_ref()))
    }

    /// Refuses an answer in which the validator finds a break of one of these requirements.
    fn validate(
        &self,
        caller: &mut Caller,
        requirements: Vec<&Requirement>,
        answered: &Answered,
        change: Option<&Passed>,
    ) -> Result<(), Error> {
        let Self { cx, model, code, material } = self;
        let draft = change.map(|change| &change.work);
        let patch = cx.io.secrets().redact(change.map_or("", |change| &change.patch));
        material::fits_whole(&patch)?;
        let case = validator::Case {
            requirements,
            prompt: &brief::prompt(cx, model, material, &[])?,
            shown: if change.is_some() { "" } else { &material.diff },
            answer: &answered.answer,
            diff: &patch,
        };
        let desk = match code {
            Some(code) => code.desk(draft.unwrap_or(code.start), Purpose::Agent)?,
            None => Desk::empty(cx)?,
        };
        match validator::validate(caller, &desk.jail(true), &case)? {
            Some(reason) => Err(Error::refused(Cause::Validator, reason, draft)),
            None => Ok(()),
        }
    }
}

/// One line about an output, where its fields have the usual names.
fn summary(output: &Value) -> String {
    match output["findings"].as_array().map(Vec::len) {
        Some(0) => "no findings".into(),
        Some(count) => counted(count, "finding"),
        None => ["summary", "reason"]
            .iter()
            .find_map(|field| output[field].as_str())
            .map(headline)
            .unwrap_or_default(),
    }
}
