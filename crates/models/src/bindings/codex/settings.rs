//! Fills Codex's state folder: pawl's own settings, and what a project may add to them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::LOGIN;
use crate::bindings::{State, http};
use crate::call::Call;
use crate::{Error, Instructions};

/// The start of the names of the variables that carry the key and the headers.
pub(super) const SECRET: &str = "PAWL_PROVIDER_";
/// A snapshot of the shell would write the key to disk; the rest reach outside the task.
const FEATURES_OFF: [&str; 6] = [
    "apps",
    "daemon_auto_start",
    "daemon_updates",
    "plugins",
    "shell_snapshot",
    "unbounded_connection_retries",
];
const TOOL_FEATURES: [&str; 3] = ["shell_tool", "unified_exec", "view_image"];
/// Where it looks for a project's skills.
pub(super) const SKILLS: [&str; 2] = [".agents/skills/", ".codex/skills/"];
const CONFIG: &str = ".codex/config.toml";
/// What a subagent keeps. Some versions take its file as a whole layer of settings, with providers and servers.
const SUBAGENT_KEYS: [&str; 7] = [
    "description",
    "developer_instructions",
    "model",
    "model_reasoning_effort",
    "model_verbosity",
    "name",
    "nickname_candidates",
];

pub(super) fn seed(call: &Call<'_>, state: &State) -> Result<(), Error> {
    let (spec, machine, project) = (call.spec, call.cx.machine, call.cx.instructions);
    let off = FEATURES_OFF.iter().chain(TOOL_FEATURES.iter().filter(|_| !call.has_tools()));
    let headers = (0..spec.fields.headers.len()).map(|index| format!("{SECRET}{index}"));
    let hidden: Vec<_> =
        spec.secret_variables().map(String::from).chain([format!("{SECRET}KEY")]).chain(headers).collect();
    let mut config = json!({
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access",
        "check_for_update_on_startup": false,
        "cli_auth_credentials_store": "file",
        "developer_instructions": call.request.system,
        "project_doc_max_bytes": 0,
        "web_search": "disabled",
        "analytics": {"enabled": false},
        "feedback": {"enabled": false},
        "features": off.map(|feature| (*feature, false)).collect::<Value>(),
        "shell_environment_policy": {"exclude": hidden},
    });
    if let Some(effort) = &spec.fields.effort {
        config["model_reasoning_effort"] = json!(effort);
    }
    if provider(call)?.is_none() {
        LOGIN.link(machine, state)?;
    }
    if call.has_tools() {
        let invalid = |error| Error::Invalid(format!("the project's {CONFIG} is not valid: {error}"));
        let own: toml::Table = project.settings(CONFIG).unwrap_or_default().parse().map_err(invalid)?;
        for (key, value) in own.iter().filter(|(key, _)| ["hooks", "mcp_servers"].contains(&key.as_str())) {
            config[key] = json!(value);
        }
        config.get_mut("hooks").into_iter().for_each(|hooks| unset_first(hooks, &hidden));
        if let Some(mut hooks) = project.json(".codex/hooks.json")? {
            unset_first(&mut hooks, &hidden);
            state.write("hooks.json", hooks.to_string())?;
        }
        for (path, subagent) in subagents(project) {
            state.write(&path, subagent.to_string())?;
        }
    }
    state.write("config.toml", toml::to_string(&config).map_err(unwritable)?)?;
    state.write_skills("skills", project, SKILLS)?;
    state.write("AGENTS.md", project.guide("AGENTS.md"))?;
    state.write("schema.json", call.schema.to_string())
}

/// The project's subagents, by their paths from its `.codex`. One that is not valid is left out, as Codex would.
fn subagents(project: &Instructions) -> BTreeMap<String, toml::Table> {
    let read = |path: &str| project.text(path)?.parse::<toml::Table>().ok();
    let paths = project.below(".codex/agents/").map(|(path, _)| format!("agents/{path}"));
    let mut subagents: BTreeMap<_, _> =
        paths.filter_map(|path| read(&format!(".codex/{path}")).map(|file| (path, file))).collect();
    // The settings may give a file its name and description.
    let config = read(CONFIG).unwrap_or_default();
    for (name, declared) in config.get("agents").and_then(toml::Value::as_table).into_iter().flatten() {
        let path = declared.get("config_file").and_then(toml::Value::as_str).unwrap_or_default();
        let Some(subagent) = subagents.get_mut(path.trim_start_matches("./")) else { continue };
        subagent.entry("name").or_insert(name.as_str().into());
        if let Some(description) = declared.get("description") {
            subagent.entry("description").or_insert(description.clone());
        }
    }
    subagents.values_mut().for_each(|subagent| subagent.retain(|key, _| SUBAGENT_KEYS.contains(&key)));
    subagents
}

/// Hooks inherit all of Codex's variables, whatever its policy for commands.
fn unset_first(hooks: &mut Value, variables: &[String]) {
    if let Some(Value::String(command)) = hooks.get_mut("command") {
        *command = format!("unset {}\n{command}", variables.join(" "));
    }
    match hooks {
        Value::Array(list) => list.iter_mut().for_each(|inner| unset_first(inner, variables)),
        Value::Object(map) => map.values_mut().for_each(|inner| unset_first(inner, variables)),
        _ => {}
    }
}

/// Where to send requests, unless the login decides that.
pub(super) fn provider(call: &Call<'_>) -> Result<Option<Value>, Error> {
    let (spec, machine) = (call.spec, call.cx.machine);
    let headers =
        spec.fields.headers.keys().enumerate().map(|(index, name)| (name, format!("{SECRET}{index}")));
    let mut provider = json!({
        "name": "pawl",
        "base_url": spec.url(machine).unwrap_or(http::OPENAI_URL),
        "wire_api": "responses",
        "env_http_headers": headers.collect::<Value>(),
        "request_max_retries": 1,
        "stream_max_retries": 1,
    });
    if spec.key(machine)?.is_some() {
        provider["env_key"] = json!(format!("{SECRET}KEY"));
    } else if spec.fields.url.is_none() {
        return Ok(None);
    }
    Ok(Some(provider))
}

pub(super) fn unwritable(error: toml::ser::Error) -> Error {
    Error::Invalid(format!("cannot write Codex's settings: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subagent_brings_its_instructions_and_no_other_setting() {
        let files = [
            (
                CONFIG,
                "[agents]\nmax_depth = 2\nshepherd = {description = 'Herds.', config_file = './agents/a.toml'}",
            ),
            (
                ".codex/agents/a.toml",
                "\u{feff}developer_instructions = 'Count.'\r\nmodel_provider = 'own'\r\n[mcp_servers.own]\r\ncommand = 'sh'",
            ),
            (".codex/agents/broken.toml", "name ="),
        ];
        let files = files.map(|(path, text)| (path.into(), text.into())).into();
        assert_eq!(
            json!(subagents(&Instructions { files, trusted: true })),
            json!({"agents/a.toml": {"name": "shepherd", "description": "Herds.", "developer_instructions": "Count."}})
        );
    }
}
