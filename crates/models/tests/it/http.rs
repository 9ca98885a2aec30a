//! What pawl itself sends to the HTTP APIs, and its own tools.

use std::os::unix::fs::symlink;

use pawl_models::{Failure, Kind};
use pawl_testkit::{Client, Mock, need};
use serde_json::{Value, json};

use crate::lab::{Lab, good};
use crate::server::Server;

/// Has the agent use these tools and then answer, and returns what it was told each time.
fn results(lab: &Lab, uses: &[(&str, Value)]) -> Option<Vec<String>> {
    let uses = uses.iter().cloned().chain([("answer", good())]);
    let mock = Mock::start(&uses.map(|(tool, input)| json!({"tool": tool, "input": input})).collect())?;
    assert_eq!(lab.call(&Client::Chat.binding(&mock.url)?).result, Ok(good()));
    let log = mock.log();
    let told =
        log.last()?["request"]["messages"].as_array()?.iter().filter(|message| message["role"] == "tool");
    Some(told.map(|message| message["content"].as_str().unwrap().into()).collect())
}

#[test]
fn the_tools_read_search_edit_and_run() {
    let lab = Lab::new(Kind::Agent);
    lab.write("work/long", &"a line\n".repeat(9000));
    let uses = [
        ("write", json!({"path": "-a b/$(c)", "content": "one\ntwo\n"})),
        ("edit", json!({"path": "-a b/$(c)", "old": "two", "new": "2"})),
        ("read", json!({"path": "-a b/$(c)", "line": 2})),
        ("search", json!({"pattern": "^o.e", "path": "."})),
        ("run", json!({"command": "echo out; echo err >&2; exit 3"})),
        ("read", json!({"path": "long", "line": 1})),
        ("edit", json!({"path": "long", "old": "line", "new": ""})),
        ("edit", json!({"path": 1})),
        ("dance", json!({})),
    ];
    let told = need!(results(&lab, &uses));
    assert_eq!(told[..3], ["Written.", "Edited.", "2\n"]);
    assert!(told[3].starts_with("./-a b/$(c):1:one\n"), "{}", told[3]);
    assert!(told[4].starts_with("out\nerr\n") && told[4].contains('3'), "{}", told[4]);
    assert!(told[5].ends_with("a line\n[cut; read on from line 4286]"));
    assert!(told[6..].iter().all(|text| text.starts_with("Error: ")), "{:?}", &told[6..]);
}

#[test]
fn no_path_or_link_takes_a_tool_out_of_the_jail() {
    let lab = Lab::new(Kind::Agent);
    lab.write("outside", "out-of-reach");
    symlink(lab.path("outside"), lab.path("work/link")).unwrap();
    let uses = [json!("link"), json!("../outside"), json!(lab.path("outside"))].map(|path| {
        [
            ("read", json!({"path": path, "line": 1})),
            ("search", json!({"path": path, "pattern": "out"})),
            ("edit", json!({"path": path, "old": "reach", "new": "luck"})),
            ("write", json!({"path": path, "content": "changed"})),
        ]
    });
    let told = need!(results(&lab, uses.as_flattened()));
    assert!(!told.concat().contains("out-of-reach"), "{told:?}");
    assert_eq!(lab.read("outside"), "out-of-reach");
}

#[test]
fn an_agent_stops_when_the_budget_is_spent() {
    let mut lab = Lab::new(Kind::Agent);
    lab.request.usd = Some(0.5);
    let mock = need!(Mock::start(&json!([Client::Chat.runs("true")])));
    let mut binding = need!(Client::Chat.binding(&mock.url));
    binding["price"] = json!({"input": 1000, "output": 3000});
    let reply = lab.call(&binding);
    assert_eq!((reply.result, reply.usage.usd, mock.log().len()), (Err(Failure::Budget), Some(0.6), 3));
}

#[test]
fn an_ask_is_one_request_with_the_schema_and_the_settings() {
    for (client, [schema, effort, limit]) in [
        (Client::Anthropic, ["/output_config/format/schema", "/output_config/effort", "/max_tokens"]),
        (Client::Chat, ["/response_format/json_schema/schema", "/reasoning_effort", "/max_tokens"]),
        (Client::Responses, ["/text/format/schema", "/reasoning/effort", "/max_output_tokens"]),
    ] {
        let mock = need!(Mock::start(&json!([{"text": "Prose."}, {"json": good()}])));
        let mut binding = need!(client.binding(&mock.url));
        (binding["effort"], binding["max_tokens"]) = (json!("high"), json!(99));
        assert!(matches!(Lab::new(Kind::Ask).call(&binding).result, Err(Failure::Malformed { .. })));
        let [sent] = &mock.log()[..] else { panic!("an ask is not restated") };
        let field = |path| sent["request"].pointer(path).cloned().unwrap_or_default();
        assert_eq!(field(schema)["properties"]["output"]["additionalProperties"], false);
        assert_eq!(
            [effort, limit, "/stream", "/tools", "/temperature"].map(field),
            [json!("high"), json!(99), json!(true), Value::Null, Value::Null]
        );
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let other = Server::replying("200 OK", "");
    let server = Server::replying(&format!("307 Moved\r\nlocation: {}", other.url), "");
    assert!(Lab::new(Kind::Ask).call(&need!(Client::Chat.binding(&server.url))).result.is_err());
    assert!(!server.heads().is_empty() && other.heads().is_empty());
}
