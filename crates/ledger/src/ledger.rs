//! The way in: boards, tokens and who is calling. Identity comes from the token and from nothing else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pawl_evidence::Digest;
use pawl_store::Store;
use serde_json::{Map, Value};

use crate::error::{Code, Error, Result, refuse};
use crate::request::{Invite, Open, Revoke};
use crate::storage::{self, Space};
use crate::task::{Actor, Board};
use crate::{Grant, OPERATIONS, Operation, Place, Reply, Revoked, Workshop};

/// The arguments that would mean something else with a secret taken out.
const ACTED_ON: [&str; 3] = ["command", "files", "folder"];

/// The variable in which a process is given its token.
pub const TOKEN_VARIABLE: &str = "PAWL_TOKEN";

const LEAD: &str = "lead";

/// The ledger in one store. It holds no state of its own, so any number of processes may share one.
pub struct Ledger<'a> {
    pub store: &'a Store,
    pub workshop: Box<dyn Workshop + 'a>,
    /// The caller's working folder.
    pub folder: PathBuf,
    pub limits: Limits,
}

/// The most that the ledger takes.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// On a board.
    pub tasks: usize,
    /// On a board, the lead included.
    pub actors: usize,
    /// Of a task.
    pub prerequisites: usize,
    /// On a task, its `create` included.
    pub decisions: u64,
    /// Of a request's arguments, as JSON.
    pub bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { tasks: 256, actors: 256, prerequisites: 64, decisions: 512, bytes: 32 << 10 }
    }
}

/// One request by a known actor.
pub(crate) struct Call<'a> {
    pub(crate) ledger: &'a Ledger<'a>,
    pub(crate) operation: &'static str,
    pub(crate) actor: Actor,
    /// Of the operation, the actor and the arguments.
    pub(crate) fingerprint: Digest,
}

impl Ledger<'_> {
    /// Carries out one of [`OPERATIONS`] for whoever holds `token`.
    pub fn call(&self, name: &str, token: Option<&str>, mut arguments: Map<String, Value>) -> Result<Reply> {
        let Some(operation) = Operation::find(name) else {
            let names: Vec<_> = OPERATIONS.iter().map(|operation| operation.name).collect();
            let hint = format!("Choose from {}", names.join(", "));
            return refuse(Code::NotFound, "the ledger has no such operation", hint);
        };
        let size = serde_json::to_vec(&arguments).map_err(Error::internal)?.len();
        if size > self.limits.bytes {
            let message = format!("the request has {size} bytes, and the most is {}", self.limits.bytes);
            return refuse(Code::Limit, message, "Put long text in a file in the repository, and name that");
        }
        for (name, value) in &mut arguments {
            let given = value.clone();
            self.workshop.redact(value);
            if *value != given && ACTED_ON.contains(&name.as_str()) {
                let hint = "Leave it out. A command can be given a variable under `sandbox.env`";
                return refuse(Code::Invalid, format!("`{name}` holds a secret, and would be stored"), hint);
            }
        }
        (operation.handle)(operation, self, token, arguments)
    }

    pub(crate) fn identify(&self, token: Option<&str>) -> Result<Actor> {
        let hint = "Set PAWL_TOKEN to the token that the board's lead gave you, or `open` a board";
        let Some(token) = token.map(str::trim).filter(|token| !token.is_empty()) else {
            return refuse(Code::Token, "this needs a ledger token, and none was given", hint);
        };
        let actor = self.store.read(|tx| storage::actor(tx, token))?;
        actor.map_or_else(
            || refuse(Code::Token, "no board in this store knows that token, or it was revoked", hint),
            Ok,
        )
    }

    pub(crate) fn locate(&self, folder: &Path) -> Result<Place> {
        self.workshop.locate(&self.folder.join(folder))
    }

    /// The caller names no folder: a board's commands read its files, and a caller may be an agent or remote.
    pub(crate) fn open(&self, Open { title }: Open) -> Result<Reply> {
        let place = self.workshop.locate(&self.folder)?;
        self.store.write(|tx| {
            let mut id = random::<3>()?;
            while Space::of(tx, &id).exists()? {
                id = random::<3>()?;
            }
            let board =
                Board { id, title, place, actors: Vec::new(), tokens: BTreeMap::new(), tasks: Vec::new() };
            admit(&Space::of(tx, &board.id), board, LEAD).map(Reply::Grant)
        })
    }
}

impl Call<'_> {
    pub(crate) fn invite(&self, Invite { name, keyed }: Invite) -> Result<Reply> {
        let grant = self.once(&keyed.key, |space| {
            let (board, most) = (space.board()?, self.ledger.limits.actors);
            if let Some(name) = board.actor(&name).cloned() {
                if !board.tokens.contains_key(&name) {
                    return admit(space, board, &name);
                }
                let message = format!("the board already has an actor named {name}");
                return refuse(
                    Code::Conflict,
                    message,
                    "`invite` with another name, or first `revoke` that actor's token",
                );
            }
            if board.actors.len() >= most {
                return refuse(
                    Code::Limit,
                    format!("a board has at most {most} actors"),
                    "`open` another board",
                );
            }
            admit(space, board, &name)
        });
        grant.map(Reply::Grant)
    }

    /// A board cannot do without its lead, so the lead's own token is replaced.
    pub(crate) fn revoke(&self, Revoke { name, keyed }: Revoke) -> Result<Reply> {
        let take_away = |space: &Space| {
            let mut board = space.board()?;
            let Some(actor) = board.actor(&name).cloned() else {
                return refuse(
                    Code::NotFound,
                    format!("the board has no actor named {name}"),
                    "`board` lists them",
                );
            };
            board.tokens.remove(&actor).map_or(Ok(()), |token| space.remove_actor(&token))?;
            space.put_board(&board).map(|()| (board, actor))
        };
        if name.eq_ignore_ascii_case(&self.actor.name) {
            let replace =
                |space: &Space| take_away(space).and_then(|(board, actor)| admit(space, board, &actor));
            return self.once(&keyed.key, replace).map(Reply::Grant);
        }
        self.once(&keyed.key, |space| take_away(space).map(|(_, revoked)| Revoked { revoked }))
            .map(Reply::Revoked)
    }
}

/// Gives a token to an actor, who may be new.
fn admit(space: &Space, mut board: Board, name: &str) -> Result<Grant> {
    let token = format!("pawl_{}", random::<24>()?);
    let actor = Actor { board: board.id.clone(), name: name.into(), leads: name == LEAD };
    if board.actor(name).is_none() {
        board.actors.push(name.into());
    }
    board.tokens.insert(name.into(), Digest::of(&token));
    space.put_actor(&Digest::of(&token), &actor)?;
    space.put_board(&board)?;
    Ok(Grant { board: board.id, folder: board.place.folder, actor: actor.name, token })
}

fn random<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(hex::encode(bytes))
}
