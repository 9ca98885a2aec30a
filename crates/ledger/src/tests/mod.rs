//! A ledger in memory, over a folder whose content and test results the test sets.

mod evidence;
mod property;
mod requests;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use pawl_evidence::{Oid, Rev};
use pawl_store::Store;
use serde_json::{Value, json};

use crate::{Code, Error, Ledger, Limits, Operation, Place, Ran, Site, Snapshot, Workshop};

/// Something that happens while a command runs.
type Meanwhile = Box<dyn FnOnce(&World) -> Result<(), Error>>;

struct World {
    store: Store,
    limits: Limits,
    board: String,
    tokens: BTreeMap<&'static str, String>,
    /// Stands for all that is in the folder.
    tree: Cell<u32>,
    deleted: Cell<bool>,
    exit: Cell<Option<i32>>,
    meanwhile: RefCell<Option<Meanwhile>>,
    commands: Cell<u32>,
    requests: Cell<u32>,
}

impl Workshop for &World {
    fn locate(&self, folder: &Path) -> Result<Place, Error> {
        Ok(Place { folder: folder.into(), repository: folder.iter().take(2).collect() })
    }

    fn snapshot(&self, _: &Site, files: &[String]) -> Result<Snapshot, Error> {
        let tree = Oid(format!("tree{}", self.tree.get()));
        let missing = files.iter().filter(|_| self.deleted.get()).cloned().collect();
        Ok(Snapshot { rev: Rev { commit: tree.clone(), tree }, missing })
    }

    fn run(&self, _: &Site, _: &Rev, _: &str, _: Duration) -> Result<Ran, Error> {
        self.commands.set(self.commands.get() + 1);
        let (exit, log) = (self.exit.get(), format!("command {}", self.commands.get()));
        self.meanwhile.take().map_or(Ok(()), |meanwhile| meanwhile(self))?;
        Ok(Ran { exit, log, sandbox: "scripted".into() })
    }
}

impl World {
    /// A board with the actors `lead`, `worker`, `second` and `reviewer`.
    fn new() -> Self {
        Self::on(Store::in_memory().unwrap())
    }

    fn on(store: Store) -> Self {
        let mut world = Self {
            store,
            limits: Limits::default(),
            board: String::new(),
            tokens: BTreeMap::new(),
            tree: Cell::new(0),
            deleted: Cell::new(false),
            exit: Cell::new(Some(0)),
            meanwhile: RefCell::default(),
            commands: Cell::new(0),
            requests: Cell::new(0),
        };
        world.board = world.join("lead", "open", json!({}));
        for name in ["worker", "second", "reviewer"] {
            world.join(name, "invite", json!({"name": name}));
        }
        world
    }

    /// Keeps the token that an operation grants, and gives its board.
    fn join(&mut self, name: &'static str, operation: &str, arguments: Value) -> String {
        let grant = self.call("lead", operation, arguments).unwrap();
        self.tokens.insert(name, grant["token"].as_str().unwrap().into());
        grant["board"].as_str().unwrap().into()
    }

    fn ledger(&self) -> Ledger<'_> {
        Ledger { store: &self.store, workshop: Box::new(self), folder: "/repo".into(), limits: self.limits }
    }

    /// Sends these arguments, with a new key if they need one and have none.
    fn call(&self, actor: &str, operation: &str, arguments: Value) -> Result<Value, Error> {
        let Value::Object(mut arguments) = arguments else { panic!("not an object") };
        if Operation::find(operation).is_some_and(|operation| operation.arguments.requires("key")) {
            self.requests.set(self.requests.get() + 1);
            arguments.entry("key").or_insert(self.requests.get().to_string().into());
        }
        self.ledger()
            .call(operation, self.tokens.get(actor).map(String::as_str), arguments)
            .map(|reply| json!(reply))
    }

    /// Changes a task at its current version.
    fn act(&self, actor: &str, operation: &str, task: &str, mut arguments: Value) -> Result<Value, Error> {
        arguments["task"] = task.into();
        arguments["version"] = self.state(task)["version"].clone();
        self.call(actor, operation, arguments)
    }

    /// Makes a move with the arguments that it usually has.
    fn step(&self, actor: &str, operation: &str, task: &str) -> Result<Value, Error> {
        match operation {
            "review" => self.review(actor, task, "pass", "pass"),
            "return" => self.act(actor, operation, task, json!({"reason": "not yet"})),
            _ => self.act(actor, operation, task, json!({})),
        }
    }

    fn review(&self, actor: &str, task: &str, requirements: &str, quality: &str) -> Result<Value, Error> {
        let revision = self.state(task)["revision"]["number"].as_u64().unwrap_or(0);
        self.act(
            actor,
            "review",
            task,
            json!({"revision": revision, "requirements": requirements, "quality": quality}),
        )
    }

    fn state(&self, task: &str) -> Value {
        self.call("lead", "state", json!({"task": task})).unwrap()
    }

    fn create(&self, mut arguments: Value) -> Result<String, Error> {
        for (name, value) in [("objective", "Do it"), ("command", "make test")] {
            arguments.as_object_mut().unwrap().entry(name).or_insert(value.into());
        }
        Ok(self.call("lead", "create", arguments)?["task"].as_str().unwrap().into())
    }

    /// A new task, taken as far as `last`.
    fn task(&self, prerequisites: &[&str], last: &str) -> String {
        let task = self.create(json!({"prerequisites": prerequisites})).unwrap();
        if last != "create" {
            self.take(&task, "approve", last);
        }
        task
    }

    /// Makes the usual moves from `first` to `last`.
    fn take(&self, task: &str, first: &str, last: &str) {
        for (actor, operation) in LIFE.into_iter().skip_while(|(_, operation)| *operation != first) {
            self.step(actor, operation, task).unwrap();
            if operation == last {
                return;
            }
        }
    }

    fn ready(&self) -> Vec<String> {
        let listing = self.call("worker", "ready", json!({})).unwrap();
        listing["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["task"].as_str().unwrap().into())
            .collect()
    }

    fn edit(&self) {
        self.tree.set(self.tree.get() + 1);
    }

    /// Replaces or deletes the log of a task's receipt, behind the ledger's back.
    fn tamper(&self, task: &str, log: Option<&str>) {
        let space = format!("ledger/board/{}", self.board);
        let name = format!("log/{}", self.state(task)["receipt"]["log"].as_str().unwrap());
        let tampered = self.store.write(|tx| match log {
            Some(log) => tx.set(&space, &name, None, log.as_bytes()),
            None => tx.remove(&space, &name),
        });
        tampered.unwrap();
    }
}

const LIFE: [(&str, &str); 6] = [
    ("lead", "approve"),
    ("worker", "claim"),
    ("worker", "verify"),
    ("worker", "deliver"),
    ("reviewer", "review"),
    ("lead", "accept"),
];

/// Asserts a refusal of this kind, whose hint names this next move.
#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, Error>, code: Code, next: &str) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.code, code, "{error:?}");
    assert!(error.hint.contains(next), "{error:?}");
    error
}
