//! Makes one call with a scratch folder, a cleared environment and a made-up key.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use pawl_models::{Context, Event, Instructions, Kind, Machine, Reply, Request, Spec, Usage, call};
use pawl_sandbox::{Backend, Cancel, Jail};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const KEY: &str = "made-up-key-5f1c9a7e";

/// The one answer that a lab accepts.
pub(crate) fn good() -> Value {
    json!({"decision": "yes", "output": {"count": 1}})
}

pub(crate) struct Lab {
    folder: TempDir,
    pub(crate) made: SystemTime,
    pub(crate) jail: Jail,
    pub(crate) request: Request,
    pub(crate) instructions: Instructions,
    pub(crate) variables: Vec<(&'static str, String)>,
    pub(crate) timeout: Duration,
    pub(crate) cancel: Cancel,
    pub(crate) conversation: Mutex<Option<String>>,
    pub(crate) transcript: Mutex<String>,
    /// What the call has told of its usage while it ran.
    pub(crate) used: Mutex<Usage>,
}

impl Lab {
    pub(crate) fn new(kind: Kind) -> Self {
        let folder = tempfile::Builder::new().prefix("a lab ").tempdir().unwrap();
        let [work, home] = ["work", "home"].map(|name| folder.path().join(name));
        [&work, &home].into_iter().for_each(|path| fs::create_dir(path).unwrap());
        let output =
            json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]});
        let properties = json!({"decision": {"enum": ["yes", "no"]}, "output": output});
        let request = Request {
            kind,
            node: "count".into(),
            path: "count".into(),
            system: "Be exact.".into(),
            prompt: "Count the sheep.".into(),
            schema: json!({"type": "object", "properties": properties, "required": ["decision", "output"]}),
            ..Request::default()
        };
        Self {
            jail: Jail::new(Backend::detect().unwrap(), work, home),
            folder,
            made: SystemTime::now(),
            request,
            instructions: Instructions::default(),
            variables: vec![("PATH", env::var("PATH").unwrap()), ("TEST_KEY", KEY.into())],
            timeout: Duration::from_secs(300),
            cancel: Cancel::default(),
            conversation: Mutex::default(),
            transcript: Mutex::default(),
            used: Mutex::default(),
        }
    }

    /// A path in the lab. Only `work` and `home` are in the jail.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name))
            .unwrap_or_else(|error| panic!("{name}: {error}\n{:?}", self.transcript))
    }

    pub(crate) fn machine(&self) -> Machine {
        Machine::new(
            self.variables.iter().map(|(name, value)| ((*name).into(), value.clone())),
            self.path("logins"),
        )
    }

    pub(crate) fn call(&self, binding: &Value) -> Reply {
        self.call_steered(binding, &|| None)
    }

    pub(crate) fn call_steered(
        &self,
        binding: &Value,
        steering: &(dyn Fn() -> Option<String> + Sync),
    ) -> Reply {
        let spec: Spec = serde_json::from_value(binding.clone()).unwrap();
        let context = Context {
            jail: &self.jail,
            state: &self.path("state"),
            machine: &self.machine(),
            instructions: &self.instructions,
            cancel: &self.cancel,
            timeout: self.timeout,
            accept: &|answer| if *answer == good() { Ok(()) } else { Err("`count` must be 1".into()) },
            steering,
            on_event: &|event| match event {
                Event::Line(line) => *self.transcript.lock().unwrap() += &format!("{line}\n"),
                Event::Used(usage) => *self.used.lock().unwrap() = usage,
                Event::Conversation(name) => *self.conversation.lock().unwrap() = Some(name.into()),
            },
        };
        call(&spec, &self.request, &context)
    }
}
