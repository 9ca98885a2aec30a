//! Plays a workflow's scenarios on the real core, with no store, repository or model.
//!
//! Scripted answers enter at the binding, so schemas, checks and validators all run. Commands, gates and
//! the actions that need code are given scripted outcomes instead.

mod edges;
mod play;

use std::sync::Arc;

use pawl_core::Run;
use pawl_graph::{Defects, End, File, Workflow, suggest, yaml};
use pawl_models::Script;
use pawl_steps::{Folders, Steps};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::edges::Edges;
use self::play::Play;

/// A `NAME.test.yaml`. Every scenario starts from its `inputs` and `script`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenarios {
    #[serde(default)]
    inputs: Map<String, Value>,
    #[serde(default)]
    script: Script,
    scenarios: Vec<Scenario>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    name: String,
    #[serde(default)]
    inputs: Map<String, Value>,
    #[serde(default)]
    script: Script,
    /// What a person answers where the run blocks.
    #[serde(default)]
    blocks: Script,
    expect: Expect,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Expect {
    end: Option<End>,
    /// The path of a gate or block at which the run is left.
    waiting: Option<String>,
    trace: Option<Vec<String>>,
    /// Fields that the workflow's output must have.
    #[serde(default)]
    output: Map<String, Value>,
}

/// How a workflow's scenarios went.
#[derive(Clone, Debug, Serialize)]
pub struct Tested {
    pub scenarios: Vec<Played>,
    /// The workflow's own edges that no scenario took, as `node.outcome`.
    pub untaken: Vec<String>,
}

/// How one scenario went.
#[derive(Clone, Debug, Serialize)]
pub struct Played {
    pub name: String,
    /// What was not as expected. Empty if it passed.
    pub problems: Vec<String>,
    /// Each result as `path=outcome`, in the order in which the nodes became ready.
    pub trace: Vec<String>,
}

impl Scenarios {
    /// Reads a file of scenarios.
    pub fn read(file: &File) -> Result<Self, Defects> {
        yaml::from_str(&file.name, &file.text)
    }

    /// Plays every scenario. It fails only if there is no room for a scratch folder.
    pub fn play(&self, workflow: &Arc<Workflow>) -> std::io::Result<Tested> {
        let scratch = pawl_sandbox::Scratch::new()?;
        let steps =
            Steps::new(Folders { cache: scratch.path().join("cache"), state: scratch.path().join("state") });
        let names: Vec<_> = workflow.all_nodes().iter().map(|(_, node)| node.name.as_str()).collect();
        let mut edges = Edges::of(workflow);
        let scenarios = self.scenarios.iter().map(|scenario| {
            let (mut script, mut inputs) = (self.script.clone(), self.inputs.clone());
            script.extend(scenario.script.clone());
            inputs.extend(scenario.inputs.clone());
            let mut play = Play::new(&steps, &script, &scenario.blocks, &mut edges);
            let mut problems: Vec<_> = script
                .keys()
                .chain(scenario.blocks.keys())
                .filter_map(|key| unknown_node(key, &names))
                .collect();
            match play.run(workflow, inputs) {
                Ok(run) => problems.extend(scenario.expect.problems(&run, &play.trace)),
                Err(problem) => problems.push(problem),
            }
            Played { name: scenario.name.clone(), problems, trace: play.trace }
        });
        Ok(Tested { scenarios: scenarios.collect(), untaken: edges.untaken() })
    }
}

impl Expect {
    fn problems(&self, run: &Run, trace: &[String]) -> Vec<String> {
        let mut problems = Vec::new();
        let found = match run.ending() {
            Some(ending) => format!("it ended `{}` ({})", ending.end, ending.reason),
            None => {
                let waits: Vec<_> =
                    run.waits().map(|wait| format!("`{}` ({})", wait.path, wait.reason.trim())).collect();
                format!("it waits at {}", waits.join(" and "))
            }
        };
        match (&self.end, &self.waiting) {
            (Some(end), None) if run.ending().is_none_or(|ending| ending.end != *end) => {
                problems.push(format!("expected the end `{end}`, but {found}"));
            }
            (None, Some(path)) if !run.waits().any(|wait| wait.path.as_str() == path) => {
                problems.push(format!("expected a wait at `{path}`, but {found}"));
            }
            (Some(_), None) | (None, Some(_)) => {}
            _ => problems.push(format!("`expect` needs either `end` or `waiting`; {found}")),
        }
        if let Some(expected) = self.trace.as_ref().filter(|expected| *expected != trace) {
            let at = expected.iter().zip(trace).take_while(|(expected, step)| expected == step).count();
            let [expected, step] = [expected, trace]
                .map(|steps| steps.get(at).map_or("no more".to_owned(), |step| format!("`{step}`")));
            problems.push(format!("step {} of the trace: expected {expected}, but found {step}", at + 1));
        }
        let output = run.ending().map(|ending| Arc::clone(&ending.output)).unwrap_or_default();
        for (name, expected) in
            self.output.iter().filter(|(name, expected)| output.get(name) != Some(expected))
        {
            let found = output.get(name).map_or("there is no such output".into(), |it| format!("it is {it}"));
            problems.push(format!("expected the output `{name}` to be {expected}, but {found}"));
        }
        problems
    }
}

/// A misspelt key would script nothing, and leave its node to take its first outcome.
fn unknown_node(key: &str, names: &[&str]) -> Option<String> {
    let path = pawl_core::Path::from(key);
    let name = path.node();
    (!names.contains(&name)).then(|| format!("there is no node `{name}` to script; {}", suggest(name, names)))
}
