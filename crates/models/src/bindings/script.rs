//! Answers and edits from a file, for tests and the demo.
//!
//! The answer depends on the request alone, so a script serves parallel items and survives a restart.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fmt, fs};

use pawl_sandbox::Cancel;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::state::place;
use super::{Binding, Conversation, Message, Opened, Target};
use crate::call::Call;
use crate::meter::Meter;
use crate::spec::{Source, Subject};
use crate::{Error, Failure, Kind, Request, Usage};

inventory::submit!(&BINDING);
pub(crate) static BINDING: Binding = Binding {
    reports_cost: true,
    subagents: true,
    preflight: |_, _| Ok(()),
    ..Binding::new("script", Target::File, open)
};

/// Scripted answers: for each node or path, one turn or a list whose last turn repeats.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Script(BTreeMap<String, Turns>);

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Turns(Vec<Turn>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Turn {
    /// By default the node's first.
    decision: Option<String>,
    output: Option<Value>,
    edits: Vec<Edit>,
    /// What the validator says of this turn. By default it passes.
    validator: Option<Turns>,
    /// Said in place of an answer.
    text: Option<String>,
    fault: Option<Fault>,
    /// Seconds to wait first.
    delay: f64,
    usage: Option<Usage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Fault {
    Provider,
    Timeout,
    Configuration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    file: String,
    write: Option<String>,
    append: Option<String>,
    replace: Option<String>,
    with: Option<String>,
    #[serde(default)]
    delete: bool,
}

impl Script {
    /// The nodes and paths that it answers for.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Adds another script's answers, which win over its own.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// What it says for a turn, counted from 1, of a node that calls no model.
    pub fn cue(&self, node: &str, path: &str, turn: u32) -> Option<Cue> {
        let request = Request { node: node.into(), path: path.into(), turn, ..Request::default() };
        let is_repeat = self.turns(&request)?.len() < turn as usize;
        let Turn { decision, output, fault, .. } = self.turn(&request)?.clone();
        Some(Cue { decision, output, fault: fault.map(Fault::failure), is_repeat })
    }

    fn turns(&self, request: &Request) -> Option<&[Turn]> {
        let matching = self.0.iter().filter(|(key, _)| **key == request.node || names(key, &request.path));
        let (_, Turns(turns)) = matching.max_by_key(|(key, _)| (key.matches('[').count(), key.len()))?;
        Some(turns)
    }

    fn turn(&self, request: &Request) -> Option<&Turn> {
        let turns = self.turns(request)?;
        turns.get((request.turn as usize).saturating_sub(1)).or(turns.last())
    }
}

/// The part of a turn that also makes sense for a command, an action or a person.
#[derive(Debug, Default)]
pub struct Cue {
    pub decision: Option<String>,
    pub output: Option<Value>,
    pub fault: Option<Failure>,
    /// Whether the list has run out, so that this is its last turn again.
    pub is_repeat: bool,
}

impl Fault {
    fn failure(self) -> Failure {
        match self {
            Self::Provider => Failure::Provider("a scripted failure".into()),
            Self::Configuration => Failure::Configuration("a scripted failure".into()),
            Self::Timeout => Failure::Timeout,
        }
    }
}

/// Whether `key` ends as `path` does, and has no step that `path` lacks. A step may omit its item.
fn names(key: &str, path: &str) -> bool {
    let fits = |wanted: &str, step: &str| {
        step == wanted || step.split_once('[').is_some_and(|(node, _)| node == wanted)
    };
    let (mut wanted, mut steps) = (steps(key).into_iter().rev(), steps(path).into_iter().rev());
    wanted.next().zip(steps.next()).is_some_and(|(wanted, step)| fits(wanted, step))
        && wanted.all(|wanted| steps.any(|step| fits(wanted, step)))
}

/// An item's id may hold a slash.
fn steps(path: &str) -> Vec<&str> {
    let mut in_id = false;
    let splits = |c| {
        in_id = c == '[' || (in_id && c != ']');
        c == '/' && !in_id
    };
    path.split(splits).collect()
}

impl Edit {
    fn apply(&self, root: &Path) -> Result<(), Error> {
        let path = place(root, &self.file)?;
        let read = || fs::read_to_string(&path).map_err(Error::file(&path));
        let text = match (&self.write, &self.append, &self.replace, &self.with, self.delete) {
            (None, None, None, None, true) => return fs::remove_file(&path).map_err(Error::file(&path)),
            (Some(text), None, None, None, false) => text.clone(),
            (None, Some(more), None, None, false) => read()? + more,
            (None, None, Some(old), Some(new), false) => replace_once(&read()?, old, new)
                .map_err(|why| Error::Invalid(format!("the script cannot edit {}: {why}", self.file)))?,
            _ => {
                let forms = "`write`, `append`, `replace` and `with`, or `delete`";
                return Err(Error::Invalid(format!(
                    "the script's edit of {} needs just one of {forms}",
                    self.file
                )));
            }
        };
        fs::write(&path, text).map_err(Error::file(&path))
    }
}

/// Replaces text that occurs exactly once. In a file with CRLF line endings, it has them too.
pub(super) fn replace_once(text: &str, old: &str, new: &str) -> Result<String, String> {
    let ending = if text.contains("\r\n") && !old.contains('\r') { "\r\n" } else { "\n" };
    let (old, new) = (old.replace('\n', ending), new.replace('\n', ending));
    match text.matches(&old).count() {
        1 => Ok(text.replacen(&old, &new, 1)),
        0 => Err("the text to replace is not there".into()),
        times => Err(format!("the text to replace is there {times} times")),
    }
}

struct Scripted<'a> {
    call: &'a Call<'a>,
    turn: Option<&'a Turn>,
}

fn open<'a>(call: &'a Call<'a>) -> Opened<'a> {
    let request = call.request;
    let turn = match &call.spec.subject {
        Subject::Script(Source::Pinned(script)) => script.turn(request),
        Subject::Script(Source::File(_)) | Subject::Name(_) | Subject::Program(_) => None,
    };
    let turn = turn
        .ok_or_else(|| Failure::Configuration(format!("the script has no answer for `{}`", request.path)))?;
    let turn = match request.kind {
        Kind::Validate => turn.validator.as_ref().and_then(|turns| turns.0.first()),
        Kind::Ask | Kind::Agent => Some(turn),
    };
    Ok(Box::new(Scripted { call, turn }))
}

impl Conversation for Scripted<'_> {
    fn turn(&mut self, _: &Message, cancel: &Cancel, meter: &mut Meter) -> Result<String, Failure> {
        let Self { call, turn } = *self;
        let plain = Turn::default();
        let turn = turn.unwrap_or(&plain);
        cancel.wait(Duration::try_from_secs_f64(turn.delay).unwrap_or_default().min(call.time_left()));
        call.check(cancel)?;
        meter.add(turn.usage.unwrap_or(Usage { input: Some(0), output: Some(0), usd: Some(0.0) }));
        if !turn.edits.is_empty() && !call.has_tools() {
            return Err(Failure::Configuration(format!(
                "the script edits files for `{}`, which is no agent",
                call.request.path
            )));
        }
        // A review's checkout is read-only to a real agent too.
        for edit in turn.edits.iter().filter(|_| !call.cx.jail.read_only) {
            call.cx.say(&format!("> scripted edit {}", edit.file));
            edit.apply(&call.cx.jail.work)?;
        }
        match turn.fault {
            Some(fault) => Err(fault.failure()),
            None => Ok(turn.text.clone().unwrap_or_else(|| turn.answer(call.request).to_string())),
        }
    }

    fn can_restate(&self) -> bool {
        false
    }
}

impl Turn {
    fn answer(&self, request: &Request) -> Value {
        let first = &request.schema["properties"]["decision"]["enum"][0];
        let empty = if request.kind == Kind::Validate { json!({"objections": []}) } else { Value::Null };
        json!({
            "decision": self.decision.as_deref().map_or_else(|| first.clone(), Value::from),
            "output": self.output.clone().unwrap_or(empty),
        })
    }
}

impl<'de> Deserialize<'de> for Turns {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Forms;

        impl<'de> Visitor<'de> for Forms {
            type Value = Vec<Turn>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a decision, a turn, or a list of them")
            }

            fn visit_str<E: de::Error>(self, decision: &str) -> Result<Vec<Turn>, E> {
                Ok(vec![Turn { decision: Some(decision.into()), ..Turn::default() }])
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<Turn>, A::Error> {
                Ok(vec![Turn::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<Turn>, A::Error> {
                let lists = Vec::<Turns>::deserialize(SeqAccessDeserializer::new(list))?;
                Ok(lists.into_iter().flat_map(|turns| turns.0).collect())
            }
        }

        from.deserialize_any(Forms).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_key_answers_and_its_last_turn_repeats() {
        let script: Script = serde_json::from_value(json!({
            "review": ["first", {"decision": "later"}],
            "all-the-tasks/review": "any-item",
            "all-the-tasks[a/b]/review": "this-item",
        }))
        .unwrap();
        let decision = |path: &str, turn| {
            let request = Request { path: path.into(), turn, ..Request::default() };
            script.turn(&request).and_then(|turn| turn.decision.as_deref())
        };
        assert_eq!([1, 2, 9].map(|turn| decision("task/review", turn).unwrap()), ["first", "later", "later"]);
        assert_eq!(decision("review[3]", 1), Some("first"));
        assert_eq!(decision("all-the-tasks[a]/task/review", 1), Some("any-item"));
        assert_eq!(decision("all-the-tasks[a/b]/task/review", 1), Some("this-item"));
        assert_eq!(decision("review/implement", 1), None);
    }

    #[test]
    fn edits_change_only_what_they_name_inside_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let apply = |edit| {
            serde_json::from_value::<Edit>(edit).unwrap().apply(folder.path()).map_err(|e| e.to_string())
        };
        apply(json!({"file": "src/a", "write": "one\r\ntwo\r\n"})).unwrap();
        apply(json!({"file": "src/a", "replace": "one\ntwo", "with": "1\n1"})).unwrap();
        apply(json!({"file": "src/a", "append": "end"})).unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("src/a")).unwrap(), "1\r\n1\r\nend");
        assert!(apply(json!({"file": "src/a", "replace": "1", "with": ""})).unwrap_err().contains("2 times"));
        assert!(
            apply(json!({"file": "src/a", "write": "", "delete": true})).unwrap_err().contains("just one")
        );
        assert!(
            apply(json!({"file": "src/../../b", "write": ""})).unwrap_err().contains("inside the folder")
        );
        apply(json!({"file": "src/a", "delete": true})).unwrap();
        assert!(!folder.path().join("src/a").exists());
    }
}
