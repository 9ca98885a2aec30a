//! Carries out changes to tasks. A decision, its history and its request key commit together or not at all.
//!
//! Snapshots are taken and commands run between transactions, so that neither holds up the store. The
//! transaction that follows checks everything again.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pawl_evidence::{Digest, Purpose, Receipt, Record};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::error::{Code, Error, Result, refuse};
use crate::ledger::Call;
use crate::request::{Create, Target};
use crate::rules::{Case, Halt, Made, Move, Seen};
use crate::storage::{Space, Used};
use crate::{Decision, Reply, Site, Snapshot, TaskView};

/// How much of the end of its log a `verify` gives back, in bytes.
const TAIL: usize = 4096;

/// Where one transaction on a task got to.
enum Progress {
    Replayed(Box<TaskView>),
    Look(Site, Vec<String>),
    Made(Box<(Case, Decision)>),
}

impl Call<'_> {
    pub(crate) fn create(&self, Create { plan, prerequisites, keyed }: Create) -> Result<Reply> {
        let mut missing = Vec::new();
        if !plan.files.is_empty() && self.read(|space| space.used(&keyed.key))?.is_none() {
            let board = self.read(|space| space.board())?.place.folder;
            missing =
                self.ledger.workshop.snapshot(&Site { work: board.clone(), board }, &plan.files)?.missing;
        }
        if !missing.is_empty() {
            let message = format!("the board's folder has no file {}, or git ignores it", missing.join(", "));
            let hint = "List only files that exist now in `files`, and those to come in `deliverables`";
            return refuse(Code::Invalid, message, hint);
        }
        let view = self.once(&keyed.key, |space| {
            let case = Case::create(space.board()?, plan, &prerequisites, self.ledger.limits)?;
            space.put_case(&case, &self.decision(&case, Made::default()))?;
            Ok(Box::new(TaskView::of(&case)))
        });
        view.map(Reply::Task)
    }

    pub(crate) fn change(&self, target: &Target, asked: &Move) -> Result<Reply> {
        let mut files = None;
        let view = loop {
            match (self.advance(target, asked, files.as_ref())?, files) {
                (Progress::Replayed(view), _) => break view,
                (Progress::Look(site, required), _) => {
                    files = Some(self.ledger.workshop.snapshot(&site, &required)?);
                }
                (Progress::Made(made), Some(files)) if matches!(asked, Move::Verify) => {
                    break self.run(target, &made.0, made.1, &files)?;
                }
                (Progress::Made(made), _) => break Box::new(TaskView::of(&made.0)),
            }
        };
        Ok(Reply::Task(view))
    }

    fn advance(&self, target: &Target, asked: &Move, files: Option<&Snapshot>) -> Result<Progress> {
        self.write(|space| {
            if let Some(view) = self.replay(space, &target.keyed.key)? {
                return Ok(Progress::Replayed(view));
            }
            let mut case = space.case(&target.named.task)?;
            let log = match files.and(case.work.receipt()) {
                Some(receipt) => space.log(&receipt.log)?.map(Digest::of),
                None => None,
            };
            let seen = files.map(|files| Seen { files, log });
            let made =
                match case.decide(&self.actor.name, target.version, asked, seen.as_ref(), self.ledger.limits)
                {
                    Ok(made) => made,
                    Err(Halt::Refused(refusal)) => return Err(refusal),
                    Err(Halt::Look) => return Ok(Progress::Look(case.site(), case.work.plan.files)),
                };
            let decision = self.decision(&case, made);
            space.put_case(&case, &decision)?;
            let reply = (!matches!(asked, Move::Verify)).then(|| TaskView::of(&case));
            self.remember(space, &target.keyed.key, reply.as_ref())?;
            Ok(Progress::Made(Box::new((case, decision))))
        })
    }

    /// Runs the command of a `verify` that is on record as pending, and keeps its receipt.
    fn run(
        &self,
        target: &Target,
        begun: &Case,
        decision: Decision,
        files: &Snapshot,
    ) -> Result<Box<TaskView>> {
        let plan = &begun.work.plan;
        let timeout = Duration::from_secs(plan.timeout);
        let ran = self.ledger.workshop.run(&begun.site(), &files.rev, &plan.command, timeout)?;
        let receipt = Receipt {
            tree: files.rev.tree.clone(),
            purpose: Purpose::Check,
            name: "verify".into(),
            command: plan.command.clone(),
            exit: ran.exit,
            passed: ran.exit == Some(0),
            counts: None,
            log: Digest::of(&ran.log),
            report: None,
            sandbox: ran.sandbox,
        };
        self.write(|space| {
            let mut case = space.case(&target.named.task)?;
            case.finish(decision.version, receipt.clone())?;
            space.put_log(&receipt.log, &ran.log)?;
            space.put_case(&case, &Decision { evidence: Some(Record::Receipt(receipt)), ..decision })?;
            let tail = &ran.log[ran.log.ceil_char_boundary(ran.log.len().saturating_sub(TAIL))..];
            let view = TaskView { output: Some(tail.into()), ..TaskView::of(&case) };
            self.remember(space, &target.keyed.key, Some(&view))?;
            Ok(Box::new(view))
        })
    }

    /// Does `work` in one transaction, unless this very request has been carried out before.
    pub(crate) fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        work: impl FnOnce(&Space) -> Result<T>,
    ) -> Result<T> {
        self.write(|space| match self.replay(space, key)? {
            Some(reply) => Ok(reply),
            None => work(space).and_then(|reply| self.remember(space, key, Some(&reply)).map(|()| reply)),
        })
    }

    fn replay<T: DeserializeOwned>(&self, space: &Space, key: &str) -> Result<Option<T>> {
        match space.used(key)? {
            None => Ok(None),
            Some(used) if used.fingerprint != self.fingerprint => {
                let message = "that request key was used for another request, or by another actor";
                refuse(Code::Conflict, message, "Send this request with a new `key`")
            }
            Some(Used { reply: Some(reply), .. }) => serde_json::from_value(reply).map_err(Error::internal),
            Some(Used { reply: None, .. }) => {
                let message = "the `verify` with that request key is still running, or was cut short";
                refuse(Code::Conflict, message, "Read the task's `state`, or `verify` with a new `key`")
            }
        }
    }

    fn remember(&self, space: &Space, key: &str, reply: Option<&impl Serialize>) -> Result<()> {
        space.put_used(
            key,
            &Used { fingerprint: self.fingerprint.clone(), reply: reply.map(|reply| json!(reply)) },
        )
    }

    fn decision(&self, case: &Case, Made { note, evidence }: Made) -> Decision {
        Decision {
            version: case.task().version,
            generation: case.task().generation,
            operation: self.operation.into(),
            actor: self.actor.name.clone(),
            at: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64),
            note,
            evidence,
        }
    }

    fn write<T>(&self, work: impl FnOnce(&Space) -> Result<T>) -> Result<T> {
        self.ledger.store.write(|tx| work(&Space::of(tx, &self.actor.board)))
    }
}
