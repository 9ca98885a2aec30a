//! The bindings that can be pointed at the mock model, and how the mock speaks to each.

use serde_json::{Value, json};

/// A binding that talks to a model's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Anthropic,
    Chat,
    Responses,
    Claude,
    Codex,
    Gemini,
}

impl Client {
    /// Its binding, pointed at `url`, unless its program is not installed. The key is in `TEST_KEY`.
    pub fn binding(self, url: &str) -> Option<Value> {
        let v1 = format!("{url}/v1");
        let mut binding = match self {
            Self::Anthropic => json!({"anthropic": "mock", "url": url}),
            Self::Chat => json!({"openai": "mock", "url": v1}),
            Self::Responses => json!({"openai": "mock", "url": v1, "api": "responses"}),
            Self::Claude => {
                let program = crate::agent("claude")?;
                json!({"claude-code": null, "url": url, "program": program, "env": {"CLAUDE_CODE_MAX_RETRIES": "1"}})
            }
            Self::Codex => json!({"codex": null, "url": v1, "program": crate::agent("codex")?}),
            Self::Gemini => {
                let argv = json!([crate::agent("gemini")?, "--acp", "--model", "gemini-2.5-pro"]);
                return Some(
                    json!({"acp": argv, "env": {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "${TEST_KEY}"}}),
                );
            }
        };
        binding["key_env"] = json!("TEST_KEY");
        Some(binding)
    }

    /// The mock's step that gives this answer.
    pub fn says(self, answer: Value) -> Value {
        if self == Self::Claude {
            json!({"tool": "StructuredOutput", "input": answer})
        } else {
            json!({"json": answer})
        }
    }

    /// The mock's step that has the agent run a command.
    pub fn runs(self, command: &str) -> Value {
        match self {
            Self::Anthropic | Self::Chat | Self::Responses => {
                json!({"tool": "run", "input": {"command": command}})
            }
            Self::Claude => json!({"tool": "Bash", "input": {"command": command}}),
            Self::Codex => json!({"tool": "exec_command", "input": {"cmd": command}}),
            Self::Gemini => json!({"tool": "run_shell_command", "input": {"command": command}}),
        }
    }
}
