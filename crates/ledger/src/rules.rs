//! The life of a task, as a pure state machine. It reads no file, clock or store.
//!
//! Each move checks again all the evidence that the moves before it did, so `accept` trusts no stage.

use pawl_evidence::{Digest, Oid, Receipt, Record, Review, independent, passing_receipts, passing_reviews};
use serde_json::json;

use crate::error::{Code, Error, Result, refuse};
use crate::prerequisites::{Obstacles, cycle};
use crate::request::{Judgement, Mark};
use crate::task::{Board, Claim, Task, Work};
use crate::{Limits, Place, Plan, Revision, Site, Snapshot, Stage};

/// One task, on its board.
#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) board: Board,
    pub(crate) index: usize,
    pub(crate) work: Work,
}

pub(crate) enum Move {
    Depend(Vec<String>),
    Approve,
    Claim(Place),
    Verify,
    Deliver,
    Review(Judgement),
    Accept,
    Return(String),
}

/// What is really in the task's folder, and in the store.
pub(crate) struct Seen<'a> {
    pub(crate) files: &'a Snapshot,
    /// The digest of what is kept as the latest receipt's log.
    pub(crate) log: Option<Digest>,
}

/// Why a move was not made.
pub(crate) enum Halt {
    Refused(Error),
    /// Nothing else stands against it: take a snapshot of the task's folder, and ask again.
    Look,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// What a move leaves in the task's history.
#[derive(Default)]
pub(crate) struct Made {
    pub(crate) note: Option<String>,
    pub(crate) evidence: Option<Record>,
}

impl Made {
    fn noting(note: String) -> Self {
        Self { note: Some(note), evidence: None }
    }
}

impl Case {
    /// Adds a task to `board`.
    pub(crate) fn create(
        mut board: Board,
        plan: Plan,
        prerequisites: &[String],
        limits: Limits,
    ) -> Result<Self> {
        let index = board.tasks.len();
        if index >= limits.tasks {
            let message = format!("a board holds at most {} tasks", limits.tasks);
            return refuse(Code::Limit, message, "`open` another board");
        }
        let title = plan.objective.trim().lines().next().unwrap_or_default().chars().take(100).collect();
        let task =
            Task { title, stage: Stage::Plan, version: 1, generation: 1, claim: None, prerequisites: vec![] };
        board.tasks.push(task);
        let work =
            Work { plan, owners: vec![], pending: None, evidence: vec![], deliveries: 0, revision: None };
        let mut case = Self { board, index, work };
        case.depend(prerequisites, limits)?;
        Ok(case)
    }

    /// Makes a move, if the task is at `version`. After a halt, the case must be dropped.
    pub(crate) fn decide(
        &mut self,
        actor: &str,
        version: u64,
        asked: &Move,
        seen: Option<&Seen>,
        limits: Limits,
    ) -> Result<Made, Halt> {
        let (id, current) = (self.id(), self.task().version);
        if version != current {
            let message = format!("task {id} is at version {current}, not {version}");
            return refuse(Code::Conflict, message, "Read its `state`, then decide again");
        }
        if current >= limits.decisions {
            let message = format!("task {id} has had {current} decisions, which is the most");
            return refuse(Code::Limit, message, "The lead can `create` a new task for this work");
        }
        let made = match asked {
            Move::Depend(prerequisites) => self.depend(prerequisites, limits)?,
            Move::Approve => self.approve()?,
            Move::Claim(place) => self.claim(actor, place)?,
            Move::Verify => self.verify(actor, seen)?,
            Move::Deliver => self.deliver(actor, seen)?,
            Move::Review(judgement) => self.review(actor, judgement, seen)?,
            Move::Accept => self.accept(seen)?,
            Move::Return(reason) => self.send_back(reason)?,
        };
        self.task_mut().version += 1;
        Ok(made)
    }

    /// Takes the receipt of the `verify` that gave the task `version`.
    pub(crate) fn finish(&mut self, version: u64, receipt: Receipt) -> Result<()> {
        if self.work.pending.take_if(|pending| *pending == version).is_none() {
            let message = "while the command ran, the task was returned or verified again";
            return refuse(Code::Conflict, message, self.next());
        }
        self.work.evidence = vec![Record::Receipt(receipt)];
        Ok(())
    }

    fn depend(&mut self, ids: &[String], limits: Limits) -> Result<Made> {
        if self.task().stage != Stage::Plan {
            let message = format!("the prerequisites of task {} froze when it was approved", self.id());
            return refuse(Code::Frozen, message, "`create` a new task with the prerequisites that it needs");
        }
        let mut prerequisites = ids.iter().map(|id| self.board.find(id)).collect::<Result<Vec<_>>>()?;
        prerequisites.sort_unstable();
        prerequisites.dedup();
        if prerequisites.len() > limits.prerequisites {
            let message = format!("a task has at most {} prerequisites", limits.prerequisites);
            return refuse(Code::Limit, message, "Leave out those that another prerequisite already needs");
        }
        if let Some(path) = cycle(&self.board.tasks, self.index, &prerequisites) {
            let path: Vec<_> = path.into_iter().map(|index| self.board.task_id(index)).collect();
            let message = format!("that would make a cycle: {}", path.join(" needs "));
            return refuse(
                Code::Cycle,
                message,
                "Leave that prerequisite out, or `depend` to drop another link",
            );
        }
        self.task_mut().prerequisites = prerequisites;
        Ok(Made::noting(ids.join(", ")))
    }

    fn approve(&mut self) -> Result<Made> {
        self.at(&[Stage::Plan])?;
        self.task_mut().stage = Stage::Implement;
        Ok(Made::default())
    }

    fn claim(&mut self, actor: &str, place: &Place) -> Result<Made> {
        self.at(&[Stage::Implement])?;
        if let Some(Claim { owner, .. }) = &self.task().claim {
            let message = format!("{owner} already owns task {}", self.id());
            return refuse(Code::Conflict, message, "`ready` lists the tasks that can be claimed");
        }
        self.current()?;
        if place.repository != self.board.place.repository {
            let message = format!("{} is not a work tree of the board's repository", place.folder.display());
            let hint = format!("Work in {}, or in a `git worktree` of it", self.board.place.folder.display());
            return refuse(Code::Invalid, message, hint);
        }
        let built_on =
            self.task().prerequisites.iter().map(|&below| self.board.tasks[below].generation).collect();
        self.task_mut().claim = Some(Claim { owner: actor.into(), folder: place.folder.clone(), built_on });
        self.work.owners.push(actor.into());
        Ok(Made::noting(place.folder.display().to_string()))
    }

    fn verify(&mut self, actor: &str, seen: Option<&Seen>) -> Result<Made, Halt> {
        self.open_to(actor)?;
        let seen = seen.ok_or(Halt::Look)?;
        if !seen.files.missing.is_empty() {
            let message =
                format!("the plan requires {}, which the folder lacks", seen.files.missing.join(", "));
            return refuse(
                Code::Unproven,
                message,
                "Put it back where git does not ignore it, then `verify`",
            );
        }
        // From here an earlier pass no longer counts, even if this command never ends.
        self.work.evidence.clear();
        self.work.pending = Some(self.task().version + 1);
        self.task_mut().stage = Stage::Test;
        Ok(Made::default())
    }

    fn deliver(&mut self, actor: &str, seen: Option<&Seen>) -> Result<Made, Halt> {
        self.open_to(actor)?;
        let tree = self.verified(seen)?;
        self.work.deliveries += 1;
        let note = format!("revision {}, tree {tree}", self.work.deliveries);
        self.work.revision = Some(Revision { number: self.work.deliveries, tree });
        self.task_mut().stage = Stage::Review;
        Ok(Made::noting(note))
    }

    fn review(&mut self, actor: &str, judgement: &Judgement, seen: Option<&Seen>) -> Result<Made, Halt> {
        if independent(actor, &self.work.owners).is_err() {
            let message = format!("you have owned task {}, so you cannot review it", self.id());
            return refuse(Code::Forbidden, message, "Ask an actor who never owned it to `review`");
        }
        if let Some(Review { reviewer, decision, .. }) = self.work.review() {
            let message =
                format!("{reviewer} has reviewed this delivery ({decision}), and no review replaces that");
            return refuse(Code::Frozen, message, self.next());
        }
        self.at(&[Stage::Review])?;
        if judgement.revision != self.work.deliveries {
            let message =
                format!("the delivery is revision {}, not {}", self.work.deliveries, judgement.revision);
            return refuse(
                Code::Conflict,
                message,
                "Read the task's `state` and its files, then `review` those",
            );
        }
        self.current()?;
        let tree = self.verified(seen)?;
        let Judgement { requirements, quality, findings, .. } = judgement;
        let mark = *requirements.max(quality);
        let review = Record::Review(Review {
            tree,
            reviewer: actor.into(),
            decision: mark.to_string(),
            approves: mark == Mark::Pass,
            findings: json!({"requirements": requirements, "quality": quality, "findings": findings}),
        });
        self.work.evidence.push(review.clone());
        if mark == Mark::Pass {
            self.task_mut().stage = Stage::Acceptance;
        }
        Ok(Made { note: None, evidence: Some(review) })
    }

    fn accept(&mut self, seen: Option<&Seen>) -> Result<Made, Halt> {
        self.at(&[Stage::Review, Stage::Acceptance])?;
        self.current()?;
        let tree = self.verified(seen)?;
        if let Err(why) = passing_reviews(&tree, &self.work.evidence, &self.work.owners) {
            return refuse(Code::Unproven, why, self.next());
        }
        self.task_mut().stage = Stage::Completed;
        Ok(Made::default())
    }

    fn send_back(&mut self, reason: &str) -> Result<Made> {
        if self.reworks_left() == 0 {
            let message = format!("task {} has no rework left, of {}", self.id(), self.work.plan.max_reworks);
            return refuse(Code::Limit, message, "`create` a new task for this work");
        }
        (self.work.pending, self.work.revision) = (None, None);
        self.work.evidence.clear();
        let task = self.task_mut();
        // A plan that was never approved still has to be.
        task.stage = task.stage.min(Stage::Implement);
        task.generation += 1;
        task.claim = None;
        Ok(Made::noting(reason.into()))
    }

    fn at(&self, stages: &[Stage]) -> Result<()> {
        let stage = self.task().stage;
        if stages.contains(&stage) {
            return Ok(());
        }
        refuse(Code::Stage, format!("task {} is at the stage `{stage}`", self.id()), self.next())
    }

    /// Whether `actor` may still change what is to be delivered.
    fn open_to(&self, actor: &str) -> Result<()> {
        if self.work.revision.is_some() {
            let message = format!("the delivery of task {} is frozen", self.id());
            return refuse(Code::Frozen, message, self.redo());
        }
        self.at(&[Stage::Implement, Stage::Test])?;
        if self.task().claim.as_ref().is_none_or(|claim| claim.owner != actor) {
            return refuse(Code::Forbidden, format!("you do not own task {}", self.id()), self.next());
        }
        self.current()
    }

    /// Whether every prerequisite, all the way up, is accepted and is the one that the work was built on.
    fn current(&self) -> Result<()> {
        let Some(below) = Obstacles::new(&self.board.tasks).of(self.index) else { return Ok(()) };
        let (id, below) = (self.id(), self.board.task_id(below));
        if self.task().claim.is_some() {
            let message =
                format!("task {id} was built on {below}, which was returned since or is stale itself");
            refuse(Code::Stale, message, self.next())
        } else {
            refuse(
                Code::Blocked,
                format!("task {id} needs {below}, which is not accepted and current"),
                self.next(),
            )
        }
    }

    /// The tree of the latest receipt, if that passed, its log is whole and the folder still matches it.
    fn verified(&self, seen: Option<&Seen>) -> Result<Oid, Halt> {
        let Some(receipt) = self.work.receipt() else {
            let why = if self.work.pending.is_some() { "has not finished" } else { "has yet to be run" };
            return refuse(Code::Unproven, format!("`verify` {why}"), self.next());
        };
        if let Err(why) = passing_receipts(&receipt.tree, &self.work.evidence) {
            return refuse(Code::Unproven, why, self.next());
        }
        let seen = seen.ok_or(Halt::Look)?;
        let again = || if self.work.revision.is_some() { self.redo() } else { "`verify` again".into() };
        if seen.files.rev.tree != receipt.tree {
            let (then, now) = (receipt.tree.short(), seen.files.rev.tree.short());
            let message =
                format!("the files have changed since they were verified: tree {then} is now {now}");
            return refuse(Code::Changed, message, format!("Undo the change. Or: {}", again()));
        }
        if seen.log.as_ref() != Some(&receipt.log) {
            return refuse(
                Code::Changed,
                "the receipt's log is gone, or no longer matches its digest",
                again(),
            );
        }
        Ok(receipt.tree.clone())
    }

    /// Who is to do what, as the task stands.
    pub(crate) fn next(&self) -> String {
        let (task, work) = (self.task(), &self.work);
        let obstacle = Obstacles::new(&self.board.tasks).of(self.index);
        let Some(Claim { owner, .. }) = &task.claim else {
            return match obstacle.map(|below| (self.board.task_id(below), self.board.tasks[below].stage)) {
                _ if task.stage == Stage::Plan => "The lead must `approve` the plan".into(),
                None => "A worker can `claim` it".into(),
                Some((id, Stage::Completed)) => format!("Task {id} is stale: the lead must `return` it"),
                Some((id, _)) => format!("Finish task {id} first; `ready` lists what can be claimed"),
            };
        };
        match task.stage {
            _ if obstacle.is_some() => self.redo(),
            Stage::Plan | Stage::Implement => format!("{owner} must do the work, then `verify`"),
            Stage::Test => match work.receipt() {
                None => format!("{owner} must wait for the command to end, or `verify` again"),
                Some(receipt) if receipt.passed => format!("{owner} can `deliver`"),
                Some(_) => format!("{owner} must read the `log`, fix the work and `verify` again"),
            },
            Stage::Review if work.review().is_some() => self.redo(),
            Stage::Review => {
                format!("An actor who never owned it must `review` revision {}", work.deliveries)
            }
            Stage::Acceptance => "The lead can `accept` it".into(),
            Stage::Completed => "Nothing is left to do; `ready` lists what can be claimed".into(),
        }
    }

    /// The only way past a frozen or stale delivery.
    fn redo(&self) -> String {
        match self.reworks_left() {
            0 => "No rework is left, so the lead must `create` a new task".into(),
            left => format!(
                "The lead must `return` the task (reworks left: {left}); then `claim`, `verify`, `deliver` and \
                 `review` again"
            ),
        }
    }

    pub(crate) fn reworks_left(&self) -> u32 {
        (self.work.plan.max_reworks + 1).saturating_sub(self.task().generation)
    }

    pub(crate) fn site(&self) -> Site {
        let board = self.board.place.folder.clone();
        Site { work: self.task().claim.as_ref().map_or(&board, |claim| &claim.folder).clone(), board }
    }

    pub(crate) fn id(&self) -> String {
        self.board.task_id(self.index)
    }

    pub(crate) fn task(&self) -> &Task {
        &self.board.tasks[self.index]
    }

    fn task_mut(&mut self) -> &mut Task {
        &mut self.board.tasks[self.index]
    }
}
