//! What operations give back. The JSON of these types is a contract: fields are added, never renamed.

use std::path::PathBuf;

use pawl_evidence::{Receipt, Review};
use serde::{Deserialize, Serialize};

use crate::prerequisites::Obstacles;
use crate::rules::Case;
use crate::task::Board;
use crate::{Decision, Plan, Revision, Stage};

/// The most bytes in an [`Excerpt`].
const EXCERPT: usize = 16 << 10;

/// The result of an operation.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Reply {
    Grant(Grant),
    Revoked(Revoked),
    Task(Box<TaskView>),
    State(Box<State>),
    Listing(Listing),
    Log(Excerpt),
}

/// A new actor's token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub board: String,
    pub folder: PathBuf,
    pub actor: String,
    pub token: String,
}

/// The actor whose token no longer works.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revoked {
    pub revoked: String,
}

/// One line in a list of tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub task: String,
    pub title: String,
    pub stage: Stage,
    /// What the next change must name.
    pub version: u64,
    pub owner: Option<String>,
    /// Whether it can be claimed now.
    pub ready: bool,
    /// Whether its work was built on something that has been returned since.
    pub stale: bool,
}

impl Summary {
    fn of(board: &Board, index: usize, obstacles: &mut Obstacles) -> Self {
        let task = &board.tasks[index];
        Self {
            task: board.task_id(index),
            title: task.title.clone(),
            stage: task.stage,
            version: task.version,
            owner: task.claim.as_ref().map(|claim| claim.owner.clone()),
            ready: obstacles.is_ready(index),
            stale: obstacles.is_stale(index),
        }
    }
}

/// Where a task stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskView {
    #[serde(flatten)]
    pub summary: Summary,
    pub generation: u32,
    pub reworks_left: u32,
    pub prerequisites: Vec<String>,
    /// Where the work is.
    pub folder: PathBuf,
    /// Of the latest `verify` in this generation, once it has finished.
    pub receipt: Option<Receipt>,
    pub revision: Option<Revision>,
    pub review: Option<Review>,
    /// The end of what the command printed. Only `verify` gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// Who is to do what.
    pub next: String,
}

impl TaskView {
    pub(crate) fn of(case: &Case) -> Self {
        Self {
            summary: Summary::of(&case.board, case.index, &mut Obstacles::new(&case.board.tasks)),
            generation: case.task().generation,
            reworks_left: case.reworks_left(),
            prerequisites: case.task().prerequisites.iter().map(|&below| case.board.task_id(below)).collect(),
            folder: case.site().work,
            receipt: case.work.receipt().cloned(),
            revision: case.work.revision.clone(),
            review: case.work.review().cloned(),
            output: None,
            next: case.next(),
        }
    }
}

/// All about one task.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct State {
    #[serde(flatten)]
    pub task: TaskView,
    pub plan: Plan,
    /// The latest decisions, oldest first.
    pub records: Vec<Decision>,
    /// Whether there are earlier ones.
    pub truncated: bool,
}

/// A page of a board's tasks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Listing {
    pub board: String,
    pub title: String,
    pub folder: PathBuf,
    /// The caller's name, if they are an actor.
    pub you: Option<String>,
    pub actors: Vec<String>,
    /// Those of them who have no token.
    pub revoked: Vec<String>,
    pub tasks: Vec<Summary>,
    /// How many there are on all pages.
    pub total: usize,
    pub next_offset: Option<usize>,
}

impl Listing {
    pub(crate) fn of(board: Board) -> Self {
        let (mut obstacles, total) = (Obstacles::new(&board.tasks), board.tasks.len());
        let tasks = (0..total).map(|index| Summary::of(&board, index, &mut obstacles)).collect();
        let Board { id, title, place, actors, tokens, .. } = board;
        let revoked = actors.iter().filter(|actor| !tokens.contains_key(*actor)).cloned().collect();
        Self {
            board: id,
            title,
            folder: place.folder,
            you: None,
            actors,
            revoked,
            tasks,
            total,
            next_offset: None,
        }
    }
}

/// A page of a long text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Excerpt {
    pub text: String,
    /// The bytes in the whole.
    pub size: usize,
    pub next_offset: Option<usize>,
}

impl Excerpt {
    /// The page of `whole` that starts at the byte `offset`.
    pub fn of(whole: &str, offset: usize) -> Self {
        let start = whole.floor_char_boundary(offset);
        let end = whole.floor_char_boundary(start + EXCERPT);
        Self {
            text: whole[start..end].into(),
            size: whole.len(),
            next_offset: (end < whole.len()).then_some(end),
        }
    }
}
