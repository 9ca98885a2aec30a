//! What a person does to a run: answer, pause, resume, cancel and steer.

use pawl_core::{Answer, Path, Rejected, Run, Time, Wait, WaitId, WaitKind};
use pawl_evidence::Writer;
use pawl_graph::Node;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::edit::editor;
use crate::memos::{Memos, STEERING};
use crate::operations::Operation;
use crate::schedule::{RunId, Turn};
use crate::stored::Loaded;
use crate::{Engine, Error, Result, limits};

/// Which wait is meant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Which {
    /// The only one.
    #[default]
    Only,
    /// The one at this path, at the only node of this name, or with this number.
    Node(String),
    /// This very question. If the run has moved on, the answer is refused.
    Wait(WaitId),
}

/// A person's answer.
#[derive(Clone, Debug, Serialize)]
pub struct Reply {
    pub to: Which,
    pub choice: String,
    pub comment: Option<String>,
    /// The fields that a gate asks for.
    pub output: Map<String, Value>,
    pub who: String,
    /// Also answer every other block that has the same cause.
    pub all: bool,
    /// With the same id, a repeated reply gives the first one's result.
    pub operation: Option<String>,
}

impl Reply {
    /// This process's user gives `choice` to the only wait.
    pub fn new(choice: impl Into<String>) -> Self {
        let (to, output) = Default::default();
        Self { to, choice: choice.into(), comment: None, output, who: user(), all: false, operation: None }
    }
}

/// The name of this process's user.
pub fn user() -> String {
    ["USER", "LOGNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or_else(|| "the user".into())
}

impl Engine {
    /// Answers a wait, and gives the places that were answered. [`drive`](Self::drive) carries the run on.
    pub fn answer(&self, run: &str, reply: Reply) -> Result<Vec<Path>> {
        let id = RunId::from(self.resolve(run)?);
        let operation = Operation::new(reply.operation.as_deref(), || json!(["answer", id, reply]));
        let mut earlier = None;
        let (pins, waits) = self.inner.view(&id, |tx, loaded| {
            earlier = operation.earlier(tx)?;
            let waits = if earlier.is_some() { Vec::new() } else { choose(loaded, &reply.to, reply.all)? };
            let waits = waits
                .iter()
                .map(|wait| (wait.id, wait.path.clone(), loaded.run.scope(Some(&wait.path)).cloned()));
            Ok((loaded.pins.clone(), waits.collect::<Vec<_>>()))
        })?;
        if let Some(paths) = earlier {
            return Ok(paths);
        }

        let setup = pins.setup(&self.inner.store, &id)?;
        let mut said = json!([reply.comment, reply.output]);
        limits::check("the answer", &said).map_err(|cause| Error::usage(cause, "Say less"))?;
        self.steps().secrets(&setup).redact_value(&mut said);
        let (comment, output) = serde_json::from_value(said)?;
        let answer = Answer { choice: reply.choice, who: reply.who, comment, output, ..Answer::default() };
        let mut answers = Vec::new();
        for (wait, path, scope) in waits {
            let writer = Writer { node: editor(&path), model: None, person: Some(answer.who.clone()) };
            let edits = self.edits(&id, wait, &setup, scope.as_ref(), writer)?;
            answers.push((wait, path, scope, Answer { edits, ..answer.clone() }));
        }

        let paths = self.inner.commit("answer", |turn| {
            if let Some(paths) = operation.earlier(turn.tx)? {
                return Ok(paths);
            }
            let (tx, now) = (turn.tx, turn.now);
            let loaded = self.touch(turn, &id)?;
            let mut paths = Vec::new();
            for (wait, path, seen, answer) in &answers {
                if answer.edits.is_some() && loaded.run.scope(Some(path)) != seen.as_ref() {
                    return Err(self.edits_outdated(&id, *wait));
                }
                match loaded.run.answer(*wait, answer.clone(), now) {
                    Ok(()) => paths.push(path.clone()),
                    // An earlier one of these answers has settled it.
                    Err(Rejected::MovedOn) if !paths.is_empty() => {}
                    Err(Rejected::Edits) => return Err(self.edits_refused(&id, *wait)),
                    Err(rejected) => return Err(rejected.into()),
                }
            }
            operation.record(tx, loaded.row.key, &paths)?;
            Ok(paths)
        })?;
        answers
            .iter()
            .filter(|(_, path, ..)| paths.contains(path))
            .for_each(|(wait, ..)| self.end_editing(&id, *wait));
        Ok(paths)
    }

    /// Starts no more work. Commands finish, and agents are parked with their conversations.
    pub fn pause(&self, run: &str, operation: Option<&str>) -> Result<()> {
        self.control("pause", run, operation, Run::pause)
    }

    /// Undoes a pause, if there is one. [`drive`](Self::drive) carries the run on.
    pub fn resume(&self, run: &str, operation: Option<&str>) -> Result<()> {
        self.control("resume", run, operation, Run::resume)
    }

    /// Gives the run up, and stops all that is in flight.
    pub fn cancel(&self, run: &str, operation: Option<&str>) -> Result<()> {
        self.control("cancel", run, operation, Run::cancel)
    }

    fn control(
        &self,
        name: &str,
        run: &str,
        operation: Option<&str>,
        change: fn(&mut Run, Time) -> Result<(), Rejected>,
    ) -> Result<()> {
        let id = RunId::from(self.resolve(run)?);
        let operation = Operation::new(operation, || json!([name, id]));
        self.inner.commit(name, |turn| {
            let (tx, now) = (turn.tx, turn.now);
            if operation.earlier::<()>(tx)?.is_some() {
                return Ok(());
            }
            let loaded = self.touch(turn, &id)?;
            change(&mut loaded.run, now)?;
            operation.record(tx, loaded.row.key, &())
        })
    }

    /// Interrupts the running agent at `node`, a path or a name, and continues its conversation with `text`.
    pub fn steer(&self, run: &str, node: &str, text: &str, operation: Option<&str>) -> Result<Path> {
        let id = self.resolve(run)?;
        let operation = Operation::new(operation, || json!(["steer", id, node, text]));
        limits::check("the text", &text.into()).map_err(|cause| Error::usage(cause, "Say less"))?;
        let text = self.steps().secrets(&*self.setup(&id)?).redact(text).to_string();
        self.inner.store.write(|tx| {
            if let Some(path) = operation.earlier(tx)? {
                return Ok(path);
            }
            let loaded = self.inner.loader.borrow(tx, &id)?;
            let is_agent = |path| loaded.run.definition(path).is_some_and(Node::is_agent);
            let agents: Vec<_> = loaded.run.running().filter(|running| is_agent(&running.path)).collect();
            let [agent] = named(&agents, node, |running| &running.path)[..] else {
                let paths: Vec<_> = agents.iter().map(|running| running.path.as_str()).collect();
                let hint = match &paths[..] {
                    [] => format!("No agent is running. `pawl show {id}` says where the run stands"),
                    paths => format!("Name one of {}", paths.join(", ")),
                };
                return Err(Error::usage(format!("`{node}` does not name one running agent"), hint));
            };
            let memos = Memos::of(&loaded.row, agent.id);
            let unread = memos.get(tx, STEERING)?.map(|unread| [unread, b"\n\n".into()].concat());
            memos.set(tx, STEERING, &[unread.unwrap_or_default(), text.into()].concat())?;
            operation.record(tx, loaded.row.key, &agent.path)?;
            Ok(agent.path.clone())
        })
    }

    /// A run to change, whose events from here on the next `drive` will tell.
    pub(crate) fn touch<'t>(&self, turn: &'t mut Turn, id: &RunId) -> Result<&'t mut Loaded> {
        let is_serving = turn.is_serving();
        let loaded = turn.run(id)?;
        if !is_serving {
            self.inner.untold.lock().entry(id.clone()).or_insert(loaded.length);
        }
        Ok(loaded)
    }
}

/// The waits that `which` means. With `all`, that is every block with its cause.
pub(crate) fn choose<'a>(loaded: &'a Loaded, which: &Which, all: bool) -> Result<Vec<&'a Wait>> {
    let open: Vec<_> = loaded.run.waits().filter(|wait| !all || wait.kind == WaitKind::Block).collect();
    let numbered = |id| open.iter().copied().find(|wait| wait.id == id).ok_or(Rejected::MovedOn);
    let (run, mut node) = (loaded.row.id.clone(), None);
    let meant = match which {
        Which::Only => open.clone(),
        Which::Wait(id) => vec![numbered(*id)?],
        Which::Node(name) => match (named(&open, node.insert(name.clone()), |wait| &wait.path), name.parse())
        {
            (none, Ok(number)) if none.is_empty() => vec![numbered(WaitId(number))?],
            (some, _) => some,
        },
    };
    match meant[..] {
        [] => Err(Error::NotWaiting { run, node }),
        [first, ..] if all && meant.iter().all(|wait| cause(wait) == cause(first)) => {
            Ok(open.into_iter().filter(|wait| cause(wait) == cause(first)).collect())
        }
        [_] => Ok(meant),
        _ => Err(Error::SeveralWaits { run, nodes: meant.iter().map(|wait| wait.path.clone()).collect() }),
    }
}

/// A block's class of fault; without one, its node and the outcome that its reason opens with.
fn cause(wait: &Wait) -> String {
    match &wait.fault {
        Some(fault) => fault.kind.to_string(),
        None => format!("{} {}", wait.path.node(), wait.reason.split(':').next().unwrap_or_default()),
    }
}

/// The one whose path is `name`, or else all whose node has that name.
fn named<'a, T>(among: &[&'a T], name: &str, path: impl Fn(&T) -> &Path) -> Vec<&'a T> {
    match among.iter().find(|one| path(one).as_str() == name) {
        Some(one) => vec![one],
        None => among.iter().copied().filter(|one| path(one).node() == name).collect(),
    }
}
