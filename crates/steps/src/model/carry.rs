//! What an attempt has paid for, and so leaves to the one that follows it: its draft and its answer.
//!
//! The next takes the draft if it resumes this one or starts from the same code, and the answer if it is also
//! asked the same. Both are judged as any others are.

use pawl_code::Purpose;
use pawl_core::Artifact;
use pawl_evidence::{Digest, Rev};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Answered, Step, brief};
use crate::change::Code;
use crate::desk::Desk;
use crate::{Context, Error, Shelf};

const MEMO: &str = "carried";

#[derive(Clone, Default, Serialize, Deserialize)]
struct Held {
    /// An agent's files, finished or not.
    draft: Option<Rev>,
    answer: Option<Bought>,
    /// Whether the draft is on a shared remote.
    is_pushed: bool,
    /// Of the attempt that stored it.
    number: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Bought {
    /// Of the prompt.
    asked: Digest,
    answered: Answered,
    artifacts: Vec<Artifact>,
}

pub(super) struct Carry<'a> {
    step: &'a Step<'a>,
    held: Held,
}

impl<'a> Carry<'a> {
    /// What earlier tries have left.
    pub(super) fn read(step: &'a Step<'a>) -> Result<Self, Error> {
        let Step { cx, code, .. } = step;
        let mut held: Held = match cx.io.kept(Shelf::Memo, MEMO)? {
            // A retry after too many crashes buys a new answer, since judging this one may be their cause.
            Some(held @ Held { number, .. }) if number != cx.attempt.number => Held { answer: None, ..held },
            Some(held) => held,
            None => cx.io.kept(Shelf::Cache, &bequest(step, cx.attempt.turn))?.unwrap_or_default(),
        };
        if held.answer.is_some() {
            let asked = asked(step)?;
            held.answer.take_if(|bought| bought.asked != asked);
        }
        cx.fetch(held.draft.iter().filter(|_| held.is_pushed))?;
        // Code that this mirror lacks has to be written again, which is no fault.
        if let (Some(code), Some(draft)) = (code, &held.draft)
            && code.workspace.mirror.files(draft).is_err()
        {
            held = Held::default();
        }
        Ok(Self { step, held })
    }

    /// The answer that has been bought already, if one has. Its artifacts become this attempt's.
    pub(super) fn answer(&self) -> Option<Answered> {
        let (Bought { answered, mut artifacts, .. }, io) = (self.held.answer.clone()?, &self.step.cx.io);
        let own = io.artifacts();
        artifacts.retain(|artifact| own.iter().all(|own| own.name != artifact.name));
        io.adopt(artifacts);
        Some(answered)
    }

    /// Stores an answer before anything judges it.
    pub(super) fn keep_answer(&mut self, answered: &Answered) -> Result<(), Error> {
        let bought = Bought {
            asked: asked(self.step)?,
            answered: answered.clone(),
            artifacts: self.step.cx.io.artifacts(),
        };
        self.keep(answered.work.clone(), Some(bought))
    }

    /// A checkout whose files outlive a crash, with those that an earlier try left.
    pub(super) fn desk<'c>(&mut self, code: &'c Code) -> Result<Desk<'c>, Error> {
        let Context { attempt, io, .. } = self.step.cx;
        // Files that cannot be salvaged cost the agent its draft, which is no reason to stop it.
        if attempt.resumes.is_some()
            && let Ok(Some(salvaged)) = code.workspace.salvage(&self.label(), &code.message())
        {
            self.keep(Some(salvaged), None)?;
        }
        let draft = self.held.draft.as_ref().unwrap_or(code.draft());
        let mut checkout = code.workspace.checkout(draft, Purpose::Agent, io)?;
        checkout.hold(&self.label())?;
        Ok(Desk::Checkout(Box::new(checkout)))
    }

    /// Whether the files hold work that no refusal tells of.
    pub(super) fn has_draft(&self) -> bool {
        self.held.draft.iter().zip(&self.step.code).any(|(draft, code)| draft.tree != code.draft().tree)
    }

    /// Stores the files of an agent that gave no answer.
    pub(super) fn keep_draft(&mut self, code: &Code, desk: &mut Desk) -> Result<(), Error> {
        let draft = match code.snapshot(desk) {
            Err(Error::Refused(refusal)) => refusal.draft,
            other => Some(other?),
        };
        self.keep(draft, None)
    }

    /// Leaves it all to the attempt that follows this one's fault.
    pub(super) fn hand_on(&self) -> Result<(), Error> {
        let cx = self.step.cx;
        match &self.held {
            Held { draft: None, answer: None, .. } => Ok(()),
            held => cx.io.keep(Shelf::Cache, &bequest(self.step, cx.attempt.turn + 1), held),
        }
    }

    /// Names the files that grow from the present draft, so that those of an older one never take its place.
    fn label(&self) -> String {
        let draft = self.held.draft.as_ref().map(|draft| draft.tree.as_str());
        format!("{} {}", self.step.cx.label(), draft.unwrap_or_default())
    }

    fn keep(&mut self, work: Option<Rev>, answer: Option<Bought>) -> Result<(), Error> {
        let Step { cx, code, .. } = self.step;
        let draft = code.as_ref().zip(work.as_ref()).map(|(code, work)| code.scrub(work)).transpose()?;
        // The gate would refuse an answer whose work had to be scrubbed.
        let (answer, is_pushed) =
            (answer.filter(|_| draft == work), draft.as_ref().is_some_and(|draft| cx.try_publish(draft)));
        self.held = Held { draft, answer, is_pushed, number: cx.attempt.number };
        cx.io.keep(Shelf::Memo, MEMO, &self.held)
    }
}

/// The key of what is left to that turn of this node, if it is in this round and starts from this code.
fn bequest(Step { cx, code, .. }: &Step, turn: u32) -> String {
    let (attempt, trees) = (cx.attempt, code.as_ref().map(|code| [&code.start.tree, &code.draft().tree]));
    json!([MEMO, attempt.values.run, attempt.path, attempt.values.round, turn, trees]).to_string()
}

fn asked(Step { cx, model, material, .. }: &Step) -> Result<Digest, Error> {
    brief::prompt(cx, model, material, &cx.attempt.refusals).map(Digest::of)
}
