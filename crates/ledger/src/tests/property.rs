//! Random moves by random actors never complete a task without its evidence.
//!
//! The test keeps its own account of what happened, from which moves were made and what it did to the
//! folder and the logs. It never asks the rules what is true.

use std::collections::BTreeSet;

use fastrand::Rng;
use pawl_evidence::{Digest, Oid, Purpose, Receipt, Rev};
use serde_json::json;

use crate::prerequisites::Obstacles;
use crate::request::{Judgement, Mark};
use crate::rules::{Case, Halt, Move, Seen};
use crate::task::{Actor, Board, Work};
use crate::{Code, Error, Limits, Operation, Place, Snapshot, Stage};

const BOARDS: u64 = 300;
const STEPS: usize = 1000;
const TASKS: usize = 6;
const ACTORS: [&str; 4] = ["lead", "a", "b", "c"];
const OPERATIONS: [&str; 8] =
    ["depend", "approve", "claim", "verify", "deliver", "review", "accept", "return"];

#[derive(Default)]
struct Account {
    version: u64,
    prerequisites: Vec<usize>,
    approved: bool,
    owners: BTreeSet<&'static str>,
    revisions: u32,
    /// The step at which it was last returned.
    returned: usize,
    /// The version and tree of each `verify` whose command has not ended.
    running: Vec<(u64, u32)>,
    /// What the store holds as the latest log.
    log: Option<Digest>,
    since: Generation,
}

/// What has happened since a task was last returned.
#[derive(Default)]
struct Generation {
    /// By whom, and at which step.
    claimed: Option<(&'static str, usize)>,
    latest_verify: Option<u64>,
    /// The tree of that `verify`, if it ended, passed and kept its log.
    passed: Option<u32>,
    delivered: Option<u32>,
    reviews: Vec<(&'static str, u32, bool)>,
    accepted: bool,
}

#[derive(Default)]
struct Tally {
    completed: usize,
    completed_on_others: usize,
    refusals: BTreeSet<Code>,
}

struct Game<'a> {
    rng: Rng,
    board: Board,
    works: Vec<Work>,
    /// Stands for all that is in the folder.
    tree: u32,
    accounts: Vec<Account>,
    tally: &'a mut Tally,
}

fn oid(tree: u32) -> Oid {
    Oid(tree.to_string())
}

impl<'a> Game<'a> {
    fn new(seed: u64, tally: &'a mut Tally) -> Self {
        let place = Place { folder: "/repo".into(), repository: "/repo".into() };
        let board = Board {
            id: "b".into(),
            title: String::new(),
            place,
            actors: vec![],
            tokens: [].into(),
            tasks: vec![],
        };
        let mut game =
            Self { rng: Rng::with_seed(seed), board, works: vec![], tree: 0, accounts: vec![], tally };
        for index in 0..TASKS {
            let prerequisites = game.some_of(index);
            let plan = json!({"objective": "Do it", "command": "test", "max_reworks": game.rng.u32(2..=8)});
            let plan = serde_json::from_value(plan).unwrap();
            let case =
                Case::create(game.board.clone(), plan, &game.ids(&prerequisites), Limits::default()).unwrap();
            game.board = case.board;
            game.works.push(case.work);
            game.accounts.push(Account { version: 1, prerequisites, ..Account::default() });
        }
        game
    }

    fn some_of(&mut self, tasks: usize) -> Vec<usize> {
        (0..tasks).filter(|_| self.rng.u8(..3) == 0).collect()
    }

    fn ids(&self, tasks: &[usize]) -> Vec<String> {
        tasks.iter().map(|&index| self.board.task_id(index)).collect()
    }

    fn one_in(&mut self, many: u8) -> bool {
        self.rng.u8(..many) == 0
    }

    /// Changes a task as a transaction would: wholly or not at all.
    fn commit(&mut self, index: usize, change: impl FnOnce(&mut Case) -> Result<(), Error>) -> bool {
        let mut case = Case { board: self.board.clone(), index, work: self.works[index].clone() };
        let changed = change(&mut case);
        match &changed {
            Ok(()) => (self.board, self.works[index]) = (case.board, case.work),
            Err(error) => {
                assert!(error.hint.contains('`'), "no next move in {error:?}");
                self.tally.refusals.insert(error.code);
            }
        }
        changed.is_ok()
    }

    /// Whether every prerequisite, all the way up, was accepted before the claim and has stayed so.
    fn stands(&self, index: usize) -> bool {
        let task = &self.accounts[index];
        task.prerequisites.iter().all(|&below| {
            let untouched = task.since.claimed.is_none_or(|(_, step)| self.accounts[below].returned < step);
            self.accounts[below].since.accepted && untouched && self.stands(below)
        })
    }

    fn step(&mut self, step: usize) {
        let index = self.rng.usize(..TASKS);
        let (anyone, anything) = (self.rng.choice(ACTORS).unwrap(), self.rng.choice(OPERATIONS).unwrap());
        let (roll, seldom) = (self.rng.u8(..100), self.one_in(12));
        let Account { approved, since, running, log, .. } = &mut self.accounts[index];
        // Most moves are the one that would take the task on, or no task would get far.
        let (actor, operation) = match (roll, since.claimed) {
            (0..3, _) => return self.tree = self.rng.u32(..2),
            (3, _) => return (since.passed, *log) = (None, self.rng.bool().then(|| Digest::of("forged"))),
            (4..30, _) => (anyone, anything),
            _ if !running.is_empty() && !seldom => return self.end_a_command(index),
            _ if !*approved => ("lead", "approve"),
            (_, None) => (anyone, "claim"),
            (_, Some((owner, _))) if since.passed.is_none() && since.delivered.is_none() => (owner, "verify"),
            (_, Some((owner, _))) if since.delivered.is_none() => (owner, "deliver"),
            _ if seldom => ("lead", "return"),
            _ if since.reviews.is_empty() => (anyone, "review"),
            _ => ("lead", "accept"),
        };
        self.attempt(step, index, actor, operation);
    }

    fn end_a_command(&mut self, index: usize) {
        let running = &mut self.accounts[index].running;
        let (version, tree) = running.swap_remove(self.rng.usize(..running.len()));
        let (passed, log) = (!self.one_in(5), Digest::of(version.to_string()));
        let receipt = Receipt {
            tree: oid(tree),
            purpose: Purpose::Check,
            name: "verify".into(),
            command: "test".into(),
            exit: Some((!passed).into()),
            passed,
            counts: None,
            log: log.clone(),
            report: None,
            sandbox: "scripted".into(),
        };
        let kept = !self.one_in(10) && self.commit(index, |case| case.finish(version, receipt));
        let account = &mut self.accounts[index];
        if kept {
            account.log = Some(log);
        }
        if kept && account.since.latest_verify == Some(version) {
            account.since.passed = passed.then_some(tree);
        }
    }

    fn attempt(&mut self, step: usize, index: usize, name: &'static str, operation: &str) {
        let prerequisites = self.some_of(TASKS);
        let mut mark = || *[Mark::Fail, Mark::Unverified].get(self.rng.usize(..20)).unwrap_or(&Mark::Pass);
        let (requirements, quality) = (mark(), mark());
        let revision = self.accounts[index].revisions.saturating_sub(self.one_in(10).into());
        let version = self.accounts[index].version - u64::from(self.one_in(30));
        let asked = match operation {
            "depend" => Move::Depend(self.ids(&prerequisites)),
            "approve" => Move::Approve,
            "claim" => Move::Claim(self.board.place.clone()),
            "verify" => Move::Verify,
            "deliver" => Move::Deliver,
            "review" => Move::Review(Judgement { revision, requirements, quality, findings: vec![] }),
            "accept" => Move::Accept,
            _ => Move::Return("again".into()),
        };
        let actor = Actor { board: "b".into(), name: name.into(), leads: name == "lead" };
        let tree = self.tree;
        let files = Snapshot { rev: Rev { commit: oid(tree), tree: oid(tree) }, missing: vec![] };
        let seen = Seen { files: &files, log: self.accounts[index].log.clone() };
        let made = self.commit(index, |case| {
            Operation::find(operation).unwrap().who.admit(&actor, operation)?;
            case.decide(name, version, &asked, Some(&seen), Limits::default()).map(drop).map_err(|halt| {
                match halt {
                    Halt::Refused(error) => error,
                    Halt::Look => panic!("it was shown the folder"),
                }
            })
        });
        if !made {
            return;
        }

        let stands = self.stands(index);
        let task = &mut self.accounts[index];
        assert_eq!(version, task.version);
        task.version += 1;
        match asked {
            Move::Depend(_) => {
                assert!(name == "lead" && !task.approved);
                task.prerequisites = prerequisites;
            }
            Move::Approve => task.approved = name == "lead",
            Move::Claim(_) => {
                assert!(stands && task.since.claimed.is_none());
                task.since.claimed = Some((name, step));
                task.owners.insert(name);
            }
            Move::Verify => {
                (task.since.latest_verify, task.since.passed) = (Some(task.version), None);
                task.running.push((task.version, tree));
            }
            Move::Deliver => (task.since.delivered, task.revisions) = (Some(tree), task.revisions + 1),
            Move::Review(_) => {
                task.since.reviews.push((name, revision, [requirements, quality] == [Mark::Pass; 2]))
            }
            Move::Return(_) => (task.returned, task.since) = (step, Generation::default()),
            Move::Accept => {
                assert!(task.approved && name == "lead", "the lead did not approve and accept");
                assert_eq!(task.since.delivered, Some(tree), "these files were not delivered");
                assert_eq!(task.since.passed, Some(tree), "the latest receipt does not stand");
                let sound =
                    |&(by, of, passed): &_| passed && of == task.revisions && !task.owners.contains(by);
                assert!(!task.since.reviews.is_empty() && task.since.reviews.iter().all(sound), "bad review");
                assert!(stands, "a prerequisite is not current");
                task.since.accepted = true;
                self.tally.completed += 1;
                self.tally.completed_on_others += usize::from(!task.prerequisites.is_empty());
            }
        }
    }

    fn agree(&self) {
        let mut obstacles = Obstacles::new(&self.board.tasks);
        for (index, Account { approved, since, .. }) in self.accounts.iter().enumerate() {
            assert_eq!(self.board.tasks[index].stage == Stage::Completed, since.accepted);
            assert_eq!(obstacles.is_ready(index), *approved && since.claimed.is_none() && self.stands(index));
        }
    }
}

#[test]
fn no_task_completes_without_its_evidence() {
    let first = std::env::var("PAWL_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut tally = Tally::default();
    for seed in first..first + BOARDS {
        println!("PAWL_SEED={seed}");
        let mut game = Game::new(seed, &mut tally);
        for step in 1..=STEPS {
            game.step(step);
            game.agree();
        }
    }
    // A game that got nowhere would prove nothing.
    let Tally { completed, completed_on_others, refusals } = tally;
    println!("{completed} completed, {completed_on_others} of them on prerequisites; refusals: {refusals:?}");
    assert!(completed > 1000 && completed_on_others > 100);
    let wanted =
        [Code::Cycle, Code::Frozen, Code::Blocked, Code::Stale, Code::Unproven, Code::Changed, Code::Limit];
    assert!(wanted.iter().all(|code| refusals.contains(code)));
}
