//! The table of operations, from which the command line, MCP and HTTP are all made.

use std::fmt;
use std::sync::LazyLock;

use pawl_evidence::Digest;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::arguments::{Arguments, Page};
use crate::error::{Code, Result, refuse};
use crate::ledger::Call;
use crate::request::{
    Claim, Create, Depend, Invite, Log, Named, Open, Return, Review, Revoke, Target, Tasks,
};
use crate::rules::Move;
use crate::task::Actor;
use crate::{Ledger, Reply};

/// Every operation, in the order of a task's life.
pub static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(|| {
    vec![
        Operation {
            name: "open",
            who: Who::Anyone,
            about: "Open a board of tasks for this git repository, and become its lead. The reply holds the lead's \
                    token, which is shown only once.",
            arguments: Arguments::of::<Open>(),
            handle: Box::new(|operation, ledger, _, given| ledger.open(operation.arguments.parse(given)?)),
        },
        Operation::new(
            "invite",
            Who::Lead,
            "Issue a token to a new worker or reviewer. Give each actor their own: whoever holds two can \
             review their own work.",
            |call, invite: Invite| call.invite(invite),
        ),
        Operation::new(
            "revoke",
            Who::Lead,
            "Make an actor's token worthless, at once. Their claims and reviews stand, and `invite` with the \
             same name gives them a new token. If you name yourself, the reply holds your new one.",
            |call, revoke: Revoke| call.revoke(revoke),
        ),
        Operation::new(
            "create",
            Who::Lead,
            "Add a task, at the stage `plan`. Nobody can claim it until you `approve` it.",
            |call, create: Create| call.create(create),
        ),
        Operation::new(
            "depend",
            Who::Lead,
            "Replace a task's prerequisites. This works only before `approve`, and never makes a cycle.",
            |call, depend: Depend| call.change(&depend.target, &Move::Depend(depend.prerequisites)),
        ),
        Operation::new(
            "approve",
            Who::Lead,
            "Approve a ledger task's plan, so that it can be claimed. The task moves to `implement` and its \
             prerequisites freeze. This has nothing to do with the gates of a run.",
            |call, target: Target| call.change(&target, &Move::Approve),
        ),
        Operation::new(
            "claim",
            Who::Worker,
            "Become the owner of a task that `ready` lists. Read its plan with `state`, do the work in the \
             folder, then `verify`. You can never review a task that you have claimed.",
            |call, claim: Claim| call.change(&claim.target, &Move::Claim(call.ledger.locate(&claim.folder)?)),
        ),
        Operation::new(
            "verify",
            Who::Owner,
            "Run the task's command on a snapshot of your folder, and keep the receipt. Uncommitted files are \
             included. It returns when the command ends; `receipt.passed` is the result. If the call \
             times out, the command goes on, and `state` will have the receipt. Repeat it until it \
             passes, then `deliver`.",
            |call, target: Target| call.change(&target, &Move::Verify),
        ),
        Operation::new(
            "deliver",
            Who::Owner,
            "Hand in the work that last passed `verify`, as a new revision. The task moves to `review`. Change \
             no file in the folder from now until it is accepted or returned.",
            |call, target: Target| call.change(&target, &Move::Deliver),
        ),
        Operation::new(
            "review",
            Who::Independent,
            "Judge a delivery. First read the plan with `state`, and the files in the task's folder. Two passes \
             move the task to `acceptance`; anything else is final for this revision, and the lead must \
             `return` it.",
            |call, review: Review| call.change(&review.target, &Move::Review(review.judgement)),
        ),
        Operation::new(
            "accept",
            Who::Lead,
            "Complete a reviewed task. The files, the log, the review and the prerequisites are all checked \
             again. Nothing is committed or merged.",
            |call, target: Target| call.change(&target, &Move::Accept),
        ),
        Operation::new(
            "return",
            Who::Lead,
            "Send a task back to be claimed afresh, even a completed one. This spends a rework and voids its \
             evidence; work that was built on it goes stale and must be returned too.",
            |call, back: Return| call.change(&back.target, &Move::Return(back.reason)),
        ),
        Operation::new(
            "state",
            Who::Reader,
            "Show one task. It gives the stage, version, plan, evidence, the latest 20 records and the next move.",
            |call, named: Named| call.state(&named.task),
        ),
        Operation::new(
            "ready",
            Who::Reader,
            "List the tasks that can be claimed now. They are approved and unowned, and every prerequisite is \
             accepted and current.",
            |call, page: Page| call.ready(page),
        ),
        Operation::new(
            "board",
            Who::Reader,
            "List the board's tasks and actors, and say who you are. The stage `review` finds work for a \
             reviewer, and `acceptance` for the lead.",
            |call, tasks: Tasks| call.board(&tasks),
        ),
        Operation::new(
            "log",
            Who::Reader,
            "Read what a task's command printed. It comes 16 KiB at a time.",
            |call, log: Log| call.log(&log),
        ),
    ]
});

type Handler = dyn Fn(&Operation, &Ledger, Option<&str>, Map<String, Value>) -> Result<Reply> + Send + Sync;

/// Something that a caller can ask of the ledger.
pub struct Operation {
    pub name: &'static str,
    pub who: Who,
    /// What it does, for someone who has read nothing else. The first sentence stands alone.
    pub about: &'static str,
    pub arguments: Arguments,
    pub(crate) handle: Box<Handler>,
}

/// Who may ask. It displays as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Who {
    /// No token is needed.
    Anyone,
    Lead,
    /// Any actor but the lead, who would go on to accept their own work.
    Worker,
    Owner,
    /// Any actor who never owned the task.
    Independent,
    /// Any actor. Nothing changes.
    Reader,
}

impl Who {
    /// Settles what follows from an actor's role. What follows from owning a task is for the rules.
    pub(crate) fn admit(self, actor: &Actor, operation: &str) -> Result<()> {
        match (self, actor.leads) {
            (Self::Lead, false) => {
                let message = format!("only the lead can `{operation}`, and you are {}", actor.name);
                refuse(Code::Forbidden, message, format!("Ask the lead to `{operation}`"))
            }
            (Self::Worker, true) => {
                let message = format!("the lead accepts work, and so cannot `{operation}` it");
                refuse(Code::Forbidden, message, format!("`invite` a worker, who can `{operation}`"))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Anyone => "Needs no token.",
            Self::Lead => "For the lead only.",
            Self::Worker => "For any actor but the lead.",
            Self::Owner => "For the task's owner only.",
            Self::Independent => "For any actor who never owned the task.",
            Self::Reader => "For any actor of the board.",
        })
    }
}

impl Operation {
    /// The operation with this name.
    pub fn find(name: &str) -> Option<&'static Self> {
        OPERATIONS.iter().find(|operation| operation.name == name)
    }

    /// An operation for the actors of a board.
    fn new<A: JsonSchema + DeserializeOwned + 'static>(
        name: &'static str,
        who: Who,
        about: &'static str,
        act: fn(&Call, A) -> Result<Reply>,
    ) -> Self {
        let handle =
            move |operation: &Self, ledger: &Ledger, token: Option<&str>, given: Map<String, Value>| {
                let actor = ledger.identify(token)?;
                who.admit(&actor, name)?;
                let mut request = serde_json::json!([name, actor.name, given]);
                request.sort_all_objects();
                let call =
                    Call { ledger, operation: name, actor, fingerprint: Digest::of(request.to_string()) };
                act(&call, operation.arguments.parse(given)?)
            };
        Self { name, who, about, arguments: Arguments::of::<A>(), handle: Box::new(handle) }
    }
}
