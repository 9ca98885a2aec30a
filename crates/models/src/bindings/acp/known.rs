//! What the protocol leaves out, for the agents that pawl knows: where each keeps its state and login,
//! and how to keep it from a project's hooks.

use std::path::Path;

use serde_json::json;

use crate::bindings::State;
use crate::bindings::launch::Launch;
use crate::call::Call;
use crate::login::Recipe;
use crate::{Error, Spec};

pub(super) struct Known {
    program: &'static str,
    pub(super) keys: &'static [&'static str],
    pub(super) login: Recipe,
    /// Its own name for a file of instructions.
    pub(super) guide: &'static str,
    seed: fn(&Call<'_>, &State) -> Result<(), Error>,
    configure: fn(&Call<'_>, &mut Launch<'_>),
}

static KNOWN: [Known; 2] = [
    Known {
        program: "gemini",
        keys: &["GEMINI_API_KEY"],
        login: Recipe {
            binding: "acp:gemini",
            arguments: &[],
            variable: "GEMINI_CLI_HOME",
            file: ".gemini/oauth_creds.json",
        },
        guide: "GEMINI.md",
        seed: seed_gemini,
        configure: |call, launch| {
            // Otherwise it starts a second copy of itself.
            launch.set("GEMINI_CLI_NO_RELAUNCH", "true");
            if call.has_tools()
                && call.cx.instructions.are_trusted_in(&call.cx.jail.work, &[".gemini/settings.json"])
            {
                launch.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
            }
        },
    },
    Known {
        program: "opencode",
        keys: &[],
        login: Recipe {
            binding: "acp:opencode",
            arguments: &["auth", "login"],
            variable: "XDG_DATA_HOME",
            file: "opencode/auth.json",
        },
        guide: "AGENTS.md",
        seed: |_, _| Ok(()),
        configure: |call, launch| {
            launch.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
            if !call.cx.instructions.are_trusted_in(&call.cx.jail.work, &["opencode.json", "opencode.jsonc"])
            {
                launch.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
            }
        },
    },
];

impl Known {
    pub(super) fn of(spec: &Spec) -> Option<&'static Self> {
        let program = Path::new(spec.argv().first()?).file_stem()?;
        KNOWN.iter().find(|known| program == known.program)
    }

    pub(super) fn is_gemini(&self) -> bool {
        self.program == "gemini"
    }

    pub(super) fn launch<'a>(&self, call: &'a Call<'a>) -> Result<Launch<'a>, Error> {
        let state = State::open(call, |state| {
            self.login.link(call.cx.machine, state)?;
            (self.seed)(call, state)
        })?;
        let mut launch = Launch::agent(call, self.login.variable, &state)?;
        launch.jail.write.extend(self.login.kept(call.cx.machine));
        (self.configure)(call, &mut launch);
        Ok(launch)
    }
}

fn seed_gemini(call: &Call<'_>, state: &State) -> Result<(), Error> {
    let hidden: Vec<_> = call.spec.secret_variables().collect();
    let mut settings = json!({
        "advanced": {"ignoreLocalEnv": true},
        "general": {"enableAutoUpdate": false, "maxAttempts": 2},
        "privacy": {"usageStatisticsEnabled": false},
        "security": {"folderTrust": {"enabled": true}, "environmentVariableRedaction": {"enabled": true, "blocked": hidden}},
        "telemetry": {"enabled": false},
    });
    if call.spec.key(call.cx.machine)?.is_some() {
        settings["security"]["auth"]["selectedType"] = json!("gemini-api-key");
    } else if KNOWN[0].login.kept(call.cx.machine).is_some() {
        settings["security"]["auth"]["selectedType"] = json!("oauth-personal");
    }
    let project = call.cx.instructions;
    state.write_skills(".gemini/skills", project, [".agents/skills/", ".gemini/skills/"])?;
    for path in project.files.keys().filter(|path| path.starts_with(".gemini/agents/") && call.has_tools()) {
        if let Some(subagent) = project.text(path).as_deref().and_then(as_local) {
            state.write(path, subagent)?;
        }
    }
    state.write(".gemini/settings.json", settings.to_string())
}

/// A subagent's file, which now states its `kind`. Gemini CLI would send a remote one's URL any variable that it
/// names, as soon as it starts. It drops a file that states its kind twice.
fn as_local(subagent: &str) -> Option<String> {
    const LOCAL: &str = "kind: local";
    let mut lines = subagent.lines().filter(|line| line.trim_end() != LOCAL);
    lines.next().filter(|first| *first == "---")?;
    Some(["---", LOCAL].into_iter().chain(lines).collect::<Vec<_>>().join("\n"))
}
