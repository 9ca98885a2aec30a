//! `pawl serve`, over real sockets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::world::{World, eventually};

pub const GATES: &str = "
name: gates
inputs: {request: string}
start: first
nodes:
  first: {gate: 'First: {{ inputs.request }}', next: second}
  second: {gate: Second?, next: end.accepted}
";

/// A running `pawl serve`, which is killed when this is dropped.
pub struct Server {
    process: Child,
    pub url: String,
    pub token: String,
}

struct Reply {
    status: u16,
    head: String,
    body: String,
}

impl Server {
    pub fn start(world: &World, port: &str) -> Self {
        Self::with(world, &["--port", port])
    }

    fn with(world: &World, options: &[&str]) -> Self {
        let mut process = world
            .pawl_command(&[&["serve", "--json"], options].concat())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let said: Value = serde_json::from_str(&line).unwrap();
        let text = |name: &str| said[name].as_str().unwrap_or_else(|| panic!("{said}")).to_owned();
        Self { process, url: text("url"), token: text("token") }
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// HTTP/1.0, so that a body is never chunked. `headers` take the place of the usual ones of their name.
    fn open(&self, line: &str, headers: &[(&str, &str)], body: &str) -> TcpStream {
        let (bearer, length) = (format!("Bearer {}", self.token), body.len().to_string());
        let usual = [
            ("host", self.address()),
            ("authorization", &bearer),
            ("content-type", "application/json"),
            ("content-length", &length),
        ];
        let usual = usual.into_iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let head: String = usual
            .chain(headers.iter().copied())
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let mut stream = TcpStream::connect(self.address()).unwrap();
        // The server may refuse a body before all of it is sent.
        let _ = write!(stream, "{line} HTTP/1.0\r\n{head}\r\n{body}");
        stream
    }

    fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let mut bytes = Vec::new();
        let _ = self.open(line, headers, body).read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    #[track_caller]
    fn json(&self, line: &str, body: Value, status: u16) -> Value {
        let reply = self.send(line, &[], &body.to_string());
        assert_eq!(reply.status, status, "{}", reply.body);
        serde_json::from_str(&reply.body).unwrap()
    }

    fn show(&self, run: &str) -> Value {
        self.json(&format!("GET /api/runs/{run}"), Value::Null, 200)
    }

    fn start_run(&self, workflow: &str, inputs: Value) -> String {
        self.json("POST /api/runs", json!({"workflow": workflow, "inputs": inputs}), 201)["id"]
            .as_str()
            .unwrap()
            .into()
    }

    /// Each commit from the one after `after`.
    fn commits(&self, after: &Value) -> impl Iterator<Item = Value> + use<> {
        let stream = self.open("GET /api/events?after=0", &[("last-event-id", &after.to_string())], "");
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        lines.filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn a_read_only_server_shows_a_run_and_changes_nothing() {
    let world = World::new();
    world.write(".pawl/workflows/gates.yaml", GATES);
    world.pawl(&["run", "gates", "Go?"]).exits(3);
    let server = Server::with(&world, &["--port", "0", "--read-only"]);
    for line in ["POST /api/runs", "POST /api/runs/last/cancel", "POST /api/ledger/open"] {
        assert_eq!(server.json(line, json!({}), 403)["error"]["message"], "this server is read-only");
    }
    assert_eq!(server.show("last")["status"], "waiting");
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
    let tools = server.send("POST /mcp", &[("accept", "application/json, text/event-stream")], &list).body;
    assert!(tools.contains("\"list_runs\"") && !tools.contains("\"start_run\""), "{tools}");
}

fn serve_gates() -> (World, Server) {
    let world = World::new();
    world.write(".pawl/workflows/gates.yaml", GATES);
    let server = Server::start(&world, "0");
    (world, server)
}

#[test]
fn strangers_are_turned_away() {
    let (_world, server) = serve_gates();
    let status = |line, header| server.send(line, &[header], "{}").status;
    for line in ["GET /", "GET /pawl.js", "GET /api/runs", "GET /api/events", "POST /mcp", "GET /nowhere"] {
        assert_eq!(status(line, ("authorization", "")), 401, "{line}");
        assert_eq!(status(line, ("authorization", "Bearer guess")), 401, "{line}");
        assert_eq!(status(line, ("host", "rebound.example")), 403, "{line}");
        assert_eq!(status(line, ("origin", "http://127.0.0.1:1")), 403, "{line}");
    }
    assert_eq!(status("GET /api/runs", ("origin", &server.url)), 200);
    assert_eq!(status("GET /api/runs", ("authorization", &format!("bearer {}", server.token))), 200);
    assert!(server.send("GET /", &[("authorization", "")], "").head.contains("www-authenticate: Bearer"));
    let huge = json!({"source": "x".repeat(18 << 20)}).to_string();
    assert_eq!(server.send("POST /api/check", &[], &huge).status, 413);
}

#[test]
fn behind_a_proxy_it_answers_to_its_names_and_says_what_is_amiss() {
    let world = World::new();
    let server = Server::with(&world, &["--port", "0", "--host", "pawl.example", "--host", "fd00::1"]);
    let get = |headers: &[(&str, &str)]| server.send("GET /api/runs", headers, "");
    let origin = ("origin", "https://pawl.example:8443");
    assert_eq!(get(&[("host", "pawl.example:8443"), origin]).status, 200);
    assert_eq!(get(&[("host", "[fd00::1]:7295")]).status, 200);
    assert!(get(&[("host", "other.example:8443")]).body.contains("--host other.example`"));
    assert!(get(&[origin]).body.contains("pass on the browser's `Host`"));

    let link = format!("GET /?token={}", server.token);
    let is_secure =
        |scheme| server.send(&link, &[("x-forwarded-proto", scheme)], "").head.contains("; Secure");
    assert_eq!(["https", "http"].map(is_secure), [true, false]);
    let stream = BufReader::new(server.open("GET /api/events", &[], "")).lines().map(Result::unwrap);
    assert!(stream.take_while(|line| !line.is_empty()).any(|line| line == "x-accel-buffering: no"));
}

#[test]
fn every_refusal_has_one_shape() {
    let (_world, server) = serve_gates();
    for (line, status) in [
        ("POST /api/runs", 400),
        ("GET /api/events?after=x", 400),
        ("GET /api/events?run=nothing", 404),
        ("DELETE /api/runs", 405),
    ] {
        assert!(server.json(line, json!({}), status)["error"]["message"].is_string(), "{line}");
    }
}

#[test]
fn runs_started_through_mcp_carry_the_tokens_name_and_page_by_id() {
    let (world, server) = serve_gates();
    let agent = format!("Bearer {}", world.pawl(&["token", "helper", "--agent"]).exits(0).stdout.trim());
    let tool = |name: &str, arguments: Value| {
        let params = json!({"name": name, "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let headers = [("authorization", &*agent), ("accept", "application/json, text/event-stream")];
        let reply = server.send("POST /mcp", &headers, &call.to_string()).body;
        serde_json::from_str::<Value>(&reply).unwrap()["result"]["structuredContent"].take()
    };
    let start = || tool("start_run", json!({"workflow": "gates", "inputs": {"request": "x"}}))["id"].take();
    let runs = [(); 3].map(|()| start());
    assert!(server.send("GET /api/runs/last/log", &[], "").body.contains("helper (through MCP)"));

    let first = tool("list_runs", json!({"limit": 2}));
    assert_eq!((&first["runs"][0]["id"], &first["next_before"]), (&runs[2], &runs[1]));
    start();
    let rest = tool("list_runs", json!({"limit": 1, "before": runs[1]}));
    assert_eq!((&rest["runs"][0]["id"], &rest["next_before"]), (&runs[0], &Value::Null));
}

#[test]
fn the_cookie_reads_and_cannot_act() {
    let (_world, server) = serve_gates();
    let run = server.start_run("gates", json!({"request": "\u{202e}x"}));
    let signed_in = server.send(&format!("GET /?token={}", server.token), &[("authorization", "")], "");
    let cookie =
        signed_in.head.lines().find_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next()).unwrap();
    let (with_cookie, answer) =
        ([("authorization", ""), ("cookie", cookie)], format!("POST /api/runs/{run}/answer"));
    let page = server.send("GET /", &with_cookie, "");
    assert!(page.status == 200 && page.body.contains(r"First: \u{202e}x"), "{}", page.body);
    assert!(
        page.head.contains("content-security-policy: default-src 'none'")
            && !page.body.contains(&server.token)
    );
    let approve = r#"{"wait": 1, "answer": "approve"}"#;
    assert_eq!(server.send(&answer, &with_cookie, approve).status, 401);
    let as_bearer = format!("Bearer {}", cookie.split_once('=').unwrap().1);
    assert_eq!(server.send(&answer, &[("authorization", &as_bearer)], approve).status, 401);
}

#[test]
fn an_approval_carries_the_name_on_its_token_and_an_agent_gives_none() {
    let (world, server) = serve_gates();
    let run = server.start_run("gates", json!({"request": "x"}));
    let bearer = |args: &[&str]| format!("Bearer {}", world.pawl(args).exits(0).stdout.trim());
    let (person, agent) = (bearer(&["token", "second-user"]), bearer(&["token", "helper", "--agent"]));
    let approve = |token: &str, wait: u32| {
        let body = json!({"wait": wait, "answer": "approve"}).to_string();
        server.send(&format!("POST /api/runs/{run}/answer"), &[("authorization", token)], &body).status
    };
    assert_eq!([approve(&agent, 1), approve(&person, 1), approve(&person, 1)], [403, 200, 409]);
    assert_eq!(server.show(&run)["nodes"][0]["summary"], "by second-user");
    let mut stream =
        BufReader::new(server.open("GET /api/events", &[("authorization", &person)], "")).lines();
    stream.find(|line| line.as_ref().unwrap().starts_with("retry:"));
    world.pawl(&["token", "second-user", "--revoke"]).exits(0);
    server.start_run("gates", json!({"request": "x"}));
    assert!(stream.all(|line| !line.unwrap().starts_with("data:")));
    assert_eq!(approve(&person, 2), 401);
}

#[test]
fn the_command_line_and_the_server_answer_each_other() {
    let (world, server) = serve_gates();
    let from_cli = world.pawl(&["run", "gates", "x", "--json"]).exits(3).json();
    let line = format!("POST /api/runs/{}/answer", from_cli["id"].as_str().unwrap());
    assert_eq!(server.json(&line, json!({"wait": 1, "answer": "reject"}), 200)["end"], "rejected");

    let run = server.start_run("gates", json!({"request": "x"}));
    for exit in [3, 0] {
        world.pawl(&["answer", &run, "approve"]).exits(exit);
        let results = server.json(&format!("GET /api/runs/{run}/artifacts"), Value::Null, 200);
        assert_eq!(results, world.pawl(&["artifacts", &run, "--json"]).json());
    }
    assert_eq!(server.show(&run), world.pawl(&["show", &run, "--json"]).json());
}

#[test]
fn the_inbox_has_the_oldest_run_first() {
    let (_world, server) = serve_gates();
    let runs = [(); 6].map(|()| server.start_run("gates", json!({"request": "x"})));
    let page = server.send("GET /", &[], "").body;
    assert!(runs.map(|run| page.find(&format!("wait-{run}")).unwrap()).is_sorted());
}

#[test]
fn a_killed_server_carries_on_and_its_stream_loses_and_repeats_nothing() {
    let world = World::new();
    world.write(
        ".pawl/workflows/slow.yaml",
        "{name: slow, start: a, nodes: {a: {run: sleep 1, next: b}, b: {run: 'true', next: end.accepted}}}",
    );
    let server = Server::start(&world, "0");
    let runs = [(); 2].map(|()| server.start_run("slow", json!({})));
    let mut seen: Vec<_> = server.commits(&json!(0)).take(2).collect();
    drop(server);

    let server = Server::start(&world, "0");
    eventually("both runs ended", || runs.iter().all(|run| server.show(run)["end"] == "accepted"));
    let events = |seen: &[Value]| {
        seen.iter().flat_map(|commit| commit["events"].as_array().unwrap().clone()).collect::<Vec<_>>()
    };
    let mut rest = server.commits(&seen[1]["sequence"]);
    while events(&seen).iter().filter(|event| event["what"].get("ended").is_some()).count() < 2 {
        seen.extend(rest.next());
    }
    for run in runs {
        let streamed: String = events(&seen)
            .iter()
            .filter(|event| event["run"] == *run)
            .map(|event| format!("{event}\n"))
            .collect();
        assert_eq!(streamed, server.send(&format!("GET /api/runs/{run}/log"), &[], "").body);
    }
}

#[test]
fn no_request_can_read_a_file_outside_the_project() {
    let (world, server) = serve_gates();
    let secret = world.write("../home/secret.yaml", "planted: marker");
    let source =
        format!("{{name: x, start: a, nodes: {{a: {{use: {}, next: end.accepted}}}}}}", secret.display());
    let replies = [
        server.json("POST /api/runs", json!({"workflow": secret}), 404),
        server.json("POST /api/check", json!({"source": source}), 200),
    ];
    assert!(
        replies.iter().all(|reply| !reply.to_string().contains("planted") && reply["ok"] != true),
        "{replies:?}"
    );
}

#[test]
fn every_route_in_the_description_is_served() {
    let (_world, server) = serve_gates();
    let run = server.start_run("gates", json!({"request": "x"}));
    let document = server.json("GET /api/openapi.json", Value::Null, 200);
    for (path, methods) in
        document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/api/events")
    {
        for method in methods.as_object().unwrap().keys() {
            let reply = server.send(
                &format!("{} {}", method.to_uppercase(), path.replace("{run}", &run).replace(['{', '}'], "")),
                &[],
                "{}",
            );
            assert!(
                reply.status < 500 && reply.status != 405 && !reply.body.contains("such page"),
                "{path}: {}",
                reply.body
            );
        }
    }
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference}");
    }
}

#[test]
fn the_ledger_and_mcp_take_an_agents_token() {
    let world = World::repository(&[("a.txt", "a")]);
    let server = Server::start(&world, "0");
    let agent = format!("Bearer {}", world.pawl(&["token", "helper", "--agent"]).exits(0).stdout.trim());
    let opened =
        server.send("POST /api/ledger/open", &[("authorization", &agent)], r#"{"title": "<b>Board</b>"}"#);
    let lead: Value = serde_json::from_str(&opened.body).unwrap();
    assert_eq!(server.json("POST /api/ledger/ready", json!({}), 401)["error"]["code"], "token");

    let headers = [
        ("authorization", &*agent),
        ("pawl-token", lead["token"].as_str().unwrap()),
        ("accept", "application/json, text/event-stream"),
    ];
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "board", "arguments": {}}});
    let reply = server.send("POST /mcp", &headers, &call.to_string());
    assert!(reply.body.contains(r#""you":"lead""#), "{} {}", reply.status, reply.body);
    assert!(server.send("GET /ledger", &[], "").body.contains("&lt;b&gt;Board"));
}

#[test]
fn a_runs_page_stays_small_whatever_a_node_gives() {
    let world = World::new();
    let copy = "{inputs: {text: string}, start: a, nodes: {a: {do: set, with: {x: '{{ inputs.text }}'}, next: end.accepted}}}";
    world.write(".pawl/workflows/copy.yaml", copy);
    let server = Server::start(&world, "0");
    let run = server.start_run("copy", json!({"text": "x".repeat(1 << 20)}));
    let page = server.send(&format!("GET /runs/{run}"), &[], "").body;
    assert!(page.contains("too long for this page") && page.len() < 100_000, "{}", page.len());
}

#[test]
fn the_usage_page_counts_the_runs_beside_a_damaged_one() {
    let world = World::new();
    world.write("asks.yaml", "{start: guess, nodes: {guess: {ask: Well?, next: end.accepted}}}");
    world.write("answers.yaml", "guess: done");
    let run = || world.pawl(&["run", "asks.yaml", "--model", "script:answers.yaml", "--fresh"]).exits(0);
    run();
    let store = rusqlite::Connection::open(world.path("pawl/pawl.db")).unwrap();
    store.execute_batch("UPDATE events SET body = substr(body, 2)").unwrap();
    run();
    let page = Server::start(&world, "0").send("GET /usage", &[], "");
    assert!(page.status == 200 && page.body.contains(">of 1<"), "{}", page.body);
}

#[test]
fn a_feature_needs_a_request_or_a_roadmap() {
    let (_world, server) = serve_gates();
    let reply = server.send("POST /api/runs", &[], r#"{"workflow": "feature"}"#);
    assert!(reply.body.contains("`request` or `roadmap` is missing"), "{}", reply.body);
}

#[test]
fn traces_name_the_nodes_and_hold_no_content() {
    let (world, collector) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let echo = "{name: echo, inputs: {words: [{id: string}]}, start: say, nodes: {say: {run: [echo, '{{ item.id }}'], each: inputs.words, next: hang}, hang: {run: sleep 600, timeout: 1s, attempts: 1, fault: end.rejected, next: end.accepted}}}";
    world.write(".pawl/workflows/echo.yaml", echo);
    let server = Server::with(
        &world,
        &["--port", "0", "--otlp", &format!("http://{}", collector.local_addr().unwrap())],
    );
    server.start_run("echo", json!({"words": [{"id": "confidential"}]}));
    let mut spans = Vec::new();
    while spans.len() < 3 {
        let mut request = BufReader::new(collector.accept().unwrap().0);
        let head: Vec<_> =
            request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let body: Value =
            serde_json::Deserializer::from_reader(&mut request).into_iter().next().unwrap().unwrap();
        write!(request.get_mut(), "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
            .unwrap();
        assert!(
            head[0].starts_with("POST /v1/traces ") && !body.to_string().contains("confidential"),
            "{body}"
        );
        spans.extend(body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone());
    }
    assert_eq!(spans.iter().map(|span| &span["name"]).collect::<Vec<_>>(), ["say", "hang", "echo"]);
    assert_eq!([&spans[0]["status"], &spans[1]["status"]], [&json!({}), &json!({"code": 2})]);
    assert_eq!(
        [&spans[0]["traceId"], &spans[0]["parentSpanId"]],
        [&spans[2]["traceId"], &spans[2]["spanId"]]
    );
}
