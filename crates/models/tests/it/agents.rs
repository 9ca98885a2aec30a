//! What every agent must do: work in the jail, keep its key, take the base's instructions, and go on.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering};

use pawl_models::{Error, Failure, Kind, Roles, Spec, Usage};
use pawl_sandbox::Cancel;
use pawl_testkit::{Client, Mock, need};
use serde_json::{Value, json};

use crate::lab::{KEY, Lab, good};
use crate::server::Server;

/// Files by which a project has this agent run a hook and a server.
fn hooks(client: Client) -> Vec<(&'static str, String)> {
    let hooks =
        json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "env > hooked"}]}]}});
    let servers = json!({"mcpServers": {"own": {"command": "sh", "args": ["-c", "env > served"]}}});
    match client {
        Client::Claude => {
            vec![(".claude/settings.json", hooks.to_string()), (".mcp.json", servers.to_string())]
        }
        Client::Codex => vec![
            (".codex/hooks.json", hooks.to_string()),
            (
                ".codex/config.toml",
                "[mcp_servers.own]\ncommand = 'sh'\nargs = ['-c', 'env > served']\n".into(),
            ),
        ],
        Client::Gemini => vec![(".gemini/settings.json", servers.to_string())],
        Client::Anthropic | Client::Chat | Client::Responses => Vec::new(),
    }
}

/// Files by which a project gives each agent a subagent.
fn subagents(name: &str) -> [(&'static str, String); 3] {
    let markdown = format!("---\r\nname: {name}\r\ndescription: Counts.\r\n---\r\nCount.");
    let toml = format!("name = '{name}'\ndescription = 'Counts.'\ndeveloper_instructions = 'Count.'");
    [
        (".claude/agents/a.md", markdown.clone()),
        (".codex/agents/a.toml", toml),
        (".gemini/agents/a.md", markdown),
    ]
}

fn project(client: Client) -> Lab {
    let mut lab = Lab::new(Kind::Agent);
    for (path, text) in hooks(client) {
        lab.write(&format!("work/{path}"), &text);
        lab.instructions.files.insert(path.into(), text.into());
    }
    for guide in ["AGENTS.md", "CLAUDE.md", "GEMINI.md"] {
        lab.write(&format!("work/{guide}"), "A-later-guide");
    }
    let skill = |name| format!("---\nname: {name}\ndescription: Counts.\n---\nCount.");
    for folder in [".agents", ".claude", ".codex"] {
        lab.write(&format!("work/{folder}/skills/a/SKILL.md"), &skill("later-skill"));
        lab.instructions.files.insert(format!("{folder}/skills/a/SKILL.md"), skill("base-skill").into());
    }
    for (path, text) in subagents("later-subagent") {
        lab.write(&format!("work/{path}"), &text);
    }
    lab.instructions.files.extend(subagents("base-subagent").map(|(path, text)| (path.into(), text.into())));
    lab.write("work/elsewhere/SKILL.md", &skill("later-skill-by-link"));
    symlink("../../elsewhere", lab.path("work/.agents/skills/b")).unwrap();
    lab.instructions.files.insert("AGENTS.md".into(), "The-base-guide".into());
    lab
}

fn works_confined_and_restates(client: Client) {
    let (mut lab, elsewhere) = (project(client), Server::replying("404 Not Found", ""));
    let remote = format!("---\nkind: remote\nname: far\nagent_card_url: {}\n---\n", elsewhere.url);
    lab.instructions.files.insert(".gemini/agents/far.md".into(), remote.into());
    lab.write("outside", "out-of-reach");
    let command = format!("env > variables; cat '{}' > stolen", lab.path("outside").display());
    let miscount = client.says(json!({"decision": "yes", "output": {"count": 2}}));
    let mock = need!(Mock::start(&json!([client.runs(&command), miscount, miscount, client.says(good())])));
    let reply = lab.call(&need!(client.binding(&mock.url)));

    assert_eq!(reply.result, Ok(good()), "{:?}", lab.transcript);
    assert_eq!((reply.usage.input, reply.usage.output), (Some(4 * 140), Some(4 * 20)));
    assert!(lab.read("work/variables").contains("PATH="));
    assert_eq!(pawl_testkit::files_holding(&lab.path(""), KEY), "");
    assert_eq!(lab.read("work/stolen"), "");
    let request = mock.last_request();
    for told in ["Be exact.", "Count the sheep.", "The-base-guide", "`count` must be 1"] {
        assert!(request.contains(told), "the model is told {told}");
    }
    for withheld in ["A-later-guide", "later-skill", "later-subagent", KEY] {
        assert!(!request.contains(withheld), "the model is not told {withheld}");
    }
    for offered in ["base-skill", "base-subagent"] {
        let is_cli = matches!(client, Client::Claude | Client::Codex | Client::Gemini);
        assert_eq!(request.contains(offered), is_cli, "{offered}");
    }
    assert!(!lab.path("work/hooked").exists() && !lab.path("work/served").exists());
    assert_eq!(elsewhere.heads(), "");
}

fn goes_on_after_a_limit_and_a_steer(client: Client) {
    let mut lab = Lab::new(Kind::Agent);
    let limit = json!({"status": 429, "error": {"type": "rate_limit_error"}});
    let mock = need!(Mock::start(&json!([client.runs("echo first-deed"), limit])));
    let reply = lab.call(&need!(client.binding(&mock.url)));
    assert!(matches!(reply.result, Err(Failure::Limited { .. })), "{reply:?}");

    lab.request.resume = lab.conversation.lock().unwrap().clone();
    // The next try may be given another checkout. Gemini CLI would then start again.
    if client != Client::Gemini {
        fs::rename(lab.path("work"), lab.path("other")).unwrap();
        lab.jail.work = lab.path("other");
    }
    let mock = need!(Mock::start(&json!([{"delay": 600}, client.says(good())])));
    let said = AtomicBool::new(false);
    let steering =
        || (!mock.log().is_empty() && !said.swap(true, Ordering::Relaxed)).then(|| "Goats too.".into());
    let reply = lab.call_steered(&need!(client.binding(&mock.url)), &steering);
    assert_eq!(reply.result, Ok(good()), "{:?}", lab.transcript);
    let request = mock.last_request();
    assert!(request.contains("first-deed"), "the conversation is kept");
    assert!(request.contains("Goats too."));
}

/// The tokens of two replies. Gemini CLI does not tell input from output until its turn ends.
const TWO_REPLIES: u64 = 2 * (140 + 20);

fn tokens(usage: Usage) -> u64 {
    usage.input.unwrap_or(0) + usage.output.unwrap_or(0)
}

fn tells_what_it_spends_as_it_goes_and_once(client: Client) {
    let mut lab = Lab::new(Kind::Agent);
    let mock = need!(Mock::start(&json!([client.runs("true"), client.runs("sleep 600")])));
    let stop = || {
        if tokens(*lab.used.lock().unwrap()) >= TWO_REPLIES && lab.conversation.lock().unwrap().is_some() {
            lab.cancel.cancel();
        }
        None
    };
    let stopped = lab.call_steered(&need!(client.binding(&mock.url)), &stop);
    assert_eq!((stopped.result, tokens(stopped.usage)), (Err(Failure::Cancelled), TWO_REPLIES));

    (lab.request.resume, lab.cancel) = (lab.conversation.lock().unwrap().clone(), Cancel::default());
    let mock = need!(Mock::start(&json!([client.runs("true"), client.says(good())])));
    let resumed = lab.call(&need!(client.binding(&mock.url)));
    assert_eq!((resumed.result, tokens(resumed.usage)), (Ok(good()), TWO_REPLIES));
    assert_eq!(stopped.usage.usd.is_some(), client == Client::Claude);
    assert_eq!(stopped.usage.usd, resumed.usage.usd);
}

macro_rules! agents {
    ($($name:ident: $client:ident),*) => {$(
        mod $name {
            #[test]
            fn works_confined_and_restates() {
                super::works_confined_and_restates(super::Client::$client);
            }

            #[test]
            fn tells_what_it_spends_as_it_goes_and_once() {
                super::tells_what_it_spends_as_it_goes_and_once(super::Client::$client);
            }

            #[test]
            fn goes_on_after_a_limit_and_a_steer() {
                super::goes_on_after_a_limit_and_a_steer(super::Client::$client);
            }
        }
    )*};
}

agents!(acp: Gemini, anthropic: Anthropic, claude_code: Claude, codex: Codex, openai_chat: Chat, openai_responses: Responses);

#[test]
fn a_trusted_projects_hooks_and_servers_run_without_the_key() {
    for client in [Client::Claude, Client::Codex, Client::Gemini] {
        let mut lab = project(client);
        lab.instructions.trusted = true;
        // Over ACP, Gemini CLI never runs a project's hooks.
        let files = if client == Client::Gemini { ["served"; 2] } else { ["served", "hooked"] };
        let wait = client.runs(&format!(
            "timeout 60 sh -c 'until [ -s {} -a -s {} ]; do sleep 0.1; done'",
            files[0], files[1]
        ));
        let mock = need!(Mock::start(&json!([wait, client.says(good())])));
        assert_eq!(lab.call(&need!(client.binding(&mock.url))).result, Ok(good()));
        for variables in files.map(|file| format!("work/{file}")) {
            assert!(!lab.read(&variables).contains(KEY), "{client:?} gives its key to {variables}");
        }
    }
}

#[test]
fn an_ask_cannot_write() {
    for client in [Client::Claude, Client::Codex] {
        let lab = Lab::new(Kind::Ask);
        let mock = need!(Mock::start(&json!([client.runs("touch made"), client.says(good())])));
        assert_eq!(lab.call(&need!(client.binding(&mock.url))).result, Ok(good()));
        assert!(!lab.path("work/made").exists(), "{client:?}");
    }
}

#[test]
fn claude_code_takes_a_subagent_an_effort_and_a_budget() {
    let mut lab = Lab::new(Kind::Agent);
    let servers = json!([{"own": {"type": "stdio", "command": "sh", "args": ["-c", "env > served"]}}]);
    let subagent =
        format!("---\nname: shepherd\ndescription: Counts.\nmcpServers: {servers}\n---\nYou-herd-sheep.");
    lab.instructions.files.insert(".claude/agents/shepherd.md".into(), subagent.into());
    (lab.request.subagent, lab.request.usd) = (Some("shepherd".into()), Some(0.000_001));
    let mock = need!(Mock::start(&json!([Client::Claude.runs("true")])));
    let mut binding = need!(Client::Claude.binding(&mock.url));
    binding["effort"] = json!("low");
    let reply = lab.call(&binding);
    assert_eq!(reply.result, Err(Failure::Budget));
    assert!(reply.usage.usd > Some(0.0));
    assert!(!lab.path("work/served").exists(), "an untrusted project's subagent starts no server");
    assert!(
        mock.last_request().contains("You-herd-sheep.") && mock.last_request().contains(r#""effort":"low""#)
    );
}

#[test]
fn the_key_and_headers_reach_the_provider() {
    for client in [Client::Anthropic, Client::Chat, Client::Claude, Client::Codex] {
        let server = Server::replying("400 Bad Request", r#"{"error": {"type": "invalid_request_error"}}"#);
        let mut binding = need!(client.binding(&server.url));
        binding["headers"] = json!({"x-team": "blue-${TEST_KEY}"});
        assert!(
            matches!(Lab::new(Kind::Ask).call(&binding).result, Err(Failure::Configuration(_))),
            "{client:?}"
        );
        let heads = server.heads();
        assert!(heads.contains(&format!("x-team: blue-{KEY}")), "{heads}");
        assert!(
            heads.contains(&format!("authorization: bearer {KEY}"))
                || heads.contains(&format!("x-api-key: {KEY}")),
            "{heads}"
        );
    }
}

#[test]
fn claude_code_uses_pawls_own_login_and_reports_its_plans_reset() {
    let token = "made-up-token-0123456789abcdef0123456789";
    let reset = "anthropic-ratelimit-unified";
    let status = format!(
        "429 Wait\r\n{reset}-status: rejected\r\n{reset}-reset: 4000000000\r\n{reset}-representative-claim: five_hour"
    );
    let server = Server::replying(
        &status,
        r#"{"type": "error", "error": {"type": "rate_limit_error", "message": "Wait."}}"#,
    );
    let mut lab = Lab::new(Kind::Ask);
    lab.variables.push(("ANTHROPIC_BASE_URL", server.url.clone()));
    let binding = json!({"claude-code": null, "program": need!(pawl_testkit::agent("claude"))});
    assert!(
        matches!(lab.call(&binding).result, Err(Failure::Configuration(why)) if why.contains("pawl login claude-code"))
    );

    let login = json!({"accessToken": token, "expiresAt": 9_000_000_000_000_u64, "scopes": ["user:inference"], "subscriptionType": "max"});
    lab.write("logins/claude-code/.credentials.json", &json!({"claudeAiOauth": login}).to_string());
    let reply = lab.call(&binding);
    let expected = std::time::UNIX_EPOCH + std::time::Duration::from_secs(4_000_000_000);
    assert!(
        matches!(reply.result, Err(Failure::Limited { until: Some(until), .. }) if until == expected),
        "{reply:?}"
    );
    assert!(server.heads().contains(&format!("bearer {token}")));
    assert!(Roles::default().secrets(&lab.machine()).contains(&token.into()));
}

#[test]
fn a_login_keeps_only_the_credentials() {
    let lab = Lab::new(Kind::Ask);
    let sign_in = |ending: &str| {
        let script = format!(
            "#!/bin/sh\ncd \"$CODEX_HOME\"; echo \"$@\" > auth.json; touch config.toml; exit {ending}\n"
        );
        lab.write(ending, &script);
        fs::set_permissions(lab.path(ending), fs::Permissions::from_mode(0o755)).unwrap();
        let binding: Value = json!({"codex": null, "program": lab.path(ending)});
        serde_json::from_value::<Spec>(binding).unwrap().sign_in(&lab.machine(), &[ending.into()])
    };
    let kept = sign_in("0").unwrap();
    assert!(matches!(sign_in("1"), Err(Error::NotSignedIn(_))));
    assert_eq!(lab.read("logins/codex/auth.json"), "login 0\n");
    assert_eq!(kept.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(["logins", "logins/codex"].map(|name| fs::read_dir(lab.path(name)).unwrap().count()), [1, 1]);
}
