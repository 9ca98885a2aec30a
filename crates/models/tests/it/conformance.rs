//! One set of cases for every binding. Each must end as the table says, and never in a false success.

use std::time::{Duration, SystemTime};

use pawl_models::{Failure, Kind, Reply};
use pawl_testkit::{Client, Mock, need};
use serde_json::{Value, json};

use crate::lab::{KEY, Lab, good};
use crate::server::Server;

/// Over the limit on one argument, and on a pipe's buffer.
const LARGE_BYTES: usize = 300_000;
const RESET: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Case {
    Good,
    Prose,
    WrongShape,
    Refusal,
    CutOff,
    BadKey,
    Limit,
    LimitWithTime,
    SpentCredit,
    ServerError,
    Hang,
    DroppedStream,
    Slash,
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ending {
    Answer,
    Malformed,
    Provider,
    Configuration,
    Limited,
    LimitedUntilReset,
    Timeout,
}

impl Case {
    fn ending(self) -> Ending {
        match self {
            Self::Good | Self::Slash | Self::Large => Ending::Answer,
            Self::Prose | Self::WrongShape => Ending::Malformed,
            Self::Refusal | Self::CutOff | Self::ServerError | Self::DroppedStream => Ending::Provider,
            Self::BadKey | Self::SpentCredit => Ending::Configuration,
            Self::Limit => Ending::Limited,
            Self::LimitWithTime => Ending::LimitedUntilReset,
            Self::Hang => Ending::Timeout,
        }
    }

    fn lab(self) -> Lab {
        let mut lab = Lab::new(Kind::Ask);
        match self {
            Self::Slash => {
                (lab.request.system, lab.request.prompt) = (String::new(), "/help with sheep".into())
            }
            Self::Large => lab.request.prompt = "sheep ".repeat(LARGE_BYTES / 6) + "counted",
            Self::Hang => lab.timeout = Duration::from_secs(2),
            _ => {}
        }
        lab
    }

    /// What the mock does. Where the provider says that a reply is bad, the reply looks good.
    fn step(self, client: Client) -> Value {
        let is_anthropic = matches!(client, Client::Anthropic | Client::Claude);
        let with = |key: &str, value| {
            let mut step = json!({"json": good()});
            step[key] = value;
            step
        };
        let limit = json!({"type": "rate_limit_error"});
        match (self, client) {
            (Self::Good | Self::Slash | Self::Large, _) => client.says(good()),
            (Self::Prose, _) => json!({"text": "There is one sheep, so yes."}),
            (Self::WrongShape, _) => client.says(wrong()),
            (Self::Refusal, Client::Chat) => json!({"refusal": "I will not."}),
            (Self::Refusal, Client::Gemini) => json!({"text": "I will not.", "stop": "SAFETY"}),
            (Self::Refusal, _) => with("stop", json!("refusal")),
            (Self::CutOff, Client::Gemini) => json!({"text": good().to_string()[..30], "stop": "MAX_TOKENS"}),
            (Self::CutOff, Client::Chat) => with("stop", json!("length")),
            (Self::CutOff, _) => with("stop", json!("max_tokens")),
            (Self::BadKey, _) => json!({"status": 401, "error": {"type": "authentication_error"}}),
            (Self::Limit, _) => json!({"status": 429, "error": limit}),
            (Self::LimitWithTime, Client::Codex) => {
                let reset =
                    (SystemTime::now() + RESET).duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
                json!({"status": 429, "error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}})
            }
            (Self::LimitWithTime, _) => {
                json!({"status": 429, "error": limit, "headers": {"retry-after": RESET.as_secs()}})
            }
            (Self::SpentCredit, _) if is_anthropic => {
                json!({"status": 400, "error": {"type": "invalid_request_error", "message": "Your credit balance is too low"}})
            }
            (Self::SpentCredit, Client::Gemini) => json!({"status": 402, "error": {"code": 402}}),
            (Self::SpentCredit, _) => {
                json!({"status": 429, "error": {"type": "insufficient_quota", "code": "insufficient_quota"}})
            }
            (Self::ServerError, _) => json!({"status": 500}),
            (Self::Hang, _) => with("delay", json!(600)),
            // The client stops reading where this says that the stream ends.
            (Self::DroppedStream, _) => with("headers", json!({"content-length": 100})),
        }
    }

    /// The mock cannot refuse or stop short in the Responses format.
    fn responses_events(self) -> Option<[Value; 2]> {
        let reason = match self {
            Self::Refusal => "content_filter",
            Self::CutOff => "max_output_tokens",
            _ => return None,
        };
        let item = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": good().to_string()}]});
        let response = json!({"id": "r", "status": "incomplete", "incomplete_details": {"reason": reason}, "output": [item]});
        Some([
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.incomplete", "response": response}),
        ])
    }
}

fn wrong() -> Value {
    json!({"decision": "perhaps", "output": {"count": "one"}})
}

fn expect(ending: Ending, reply: &Reply, lab: &Lab) {
    // Codex tells the time only to the minute.
    let near = lab.made + RESET..SystemTime::now() + RESET + Duration::from_secs(61);
    let seen = match &reply.result {
        Ok(answer) if *answer == good() => Ending::Answer,
        Err(Failure::Malformed { text, .. }) if !text.is_empty() => Ending::Malformed,
        Err(Failure::Provider(_)) => Ending::Provider,
        Err(Failure::Configuration(_)) => Ending::Configuration,
        Err(Failure::Limited { until: Some(until), .. }) if near.contains(until) => Ending::LimitedUntilReset,
        Err(Failure::Limited { until: None, .. }) => Ending::Limited,
        Err(Failure::Timeout) => Ending::Timeout,
        other => panic!("no case ends in {other:?}"),
    };
    let shown = format!("{reply:?}\n{}", lab.transcript.lock().unwrap());
    assert_eq!(seen, ending, "{shown}");
    assert!(!shown.contains(KEY), "{shown}");
}

fn over_the_wire(client: Client, case: Case) {
    let lab = case.lab();
    if let (Client::Responses | Client::Codex, Some(events)) = (client, case.responses_events()) {
        let server = Server::streaming(&events);
        return expect(case.ending(), &lab.call(&need!(client.binding(&server.url))), &lab);
    }
    let mock = need!(Mock::start(&json!([case.step(client)])));
    let reply = lab.call(&need!(client.binding(&mock.url)));
    let ending = match (client, case) {
        // These pass on no `retry-after`. Claude Code does tell when a plan resets.
        (Client::Claude | Client::Gemini, Case::LimitWithTime) => Ending::Limited,
        // It does not say why its model stopped.
        (Client::Gemini, Case::Refusal | Case::CutOff) => Ending::Malformed,
        _ => case.ending(),
    };
    expect(ending, &reply, &lab);
    assert!(case == Case::Hang || !mock.log().is_empty(), "the case comes from the provider: {reply:?}");
    if case.ending() == Ending::Answer {
        assert!(mock.last_request().contains(&lab.request.prompt), "the whole prompt reaches the model");
        assert_eq!((reply.usage.input, reply.usage.output), (Some(140), Some(20)));
        assert_eq!(reply.usage.usd.is_some(), client == Client::Claude);
    }
}

/// A command has no way to say more than that it failed.
fn command(case: Case) {
    let answer = format!("echo '{}'", good());
    let (script, ending) = match case {
        Case::Good | Case::Slash | Case::Large => (format!("cat > request; {answer}"), case.ending()),
        Case::Prose | Case::Refusal => ("echo I will not.".into(), Ending::Malformed),
        Case::WrongShape => (format!("echo '{}'", wrong()), Ending::Malformed),
        Case::CutOff => (format!("{answer} | head -c 30"), Ending::Malformed),
        Case::Hang => (format!("{answer}; sleep 600"), Ending::Timeout),
        Case::DroppedStream => (format!("{answer}; kill -9 $$"), Ending::Provider),
        Case::BadKey | Case::Limit | Case::LimitWithTime | Case::SpentCredit | Case::ServerError => {
            (format!("{answer}; echo {case:?} >&2; exit 1"), Ending::Provider)
        }
    };
    let lab = case.lab();
    expect(ending, &lab.call(&json!({"command": ["sh", "-c", script]})), &lab);
    if ending == Ending::Answer {
        let request: Value = serde_json::from_str(&lab.read("work/request")).unwrap();
        assert_eq!([&request["kind"], &request["prompt"]], [&json!("ask"), &json!(lab.request.prompt)]);
    }
}

/// A script has no provider to limit it, so it can only play a limit as a failure.
fn script(case: Case) {
    let (turn, ending) = match case {
        Case::Good | Case::Slash | Case::Large => (good(), Ending::Answer),
        Case::Prose | Case::Refusal => (json!({"text": "I will not."}), Ending::Malformed),
        Case::WrongShape => (wrong(), Ending::Malformed),
        Case::CutOff => (json!({"text": good().to_string()[..30]}), Ending::Malformed),
        Case::Hang => (json!({"delay": 600}), Ending::Timeout),
        Case::BadKey | Case::SpentCredit => (json!({"fault": "configuration"}), Ending::Configuration),
        Case::Limit | Case::LimitWithTime | Case::ServerError | Case::DroppedStream => {
            (json!({"fault": "provider"}), Ending::Provider)
        }
    };
    let lab = case.lab();
    let reply = lab.call(&json!({"script": {"count": turn}}));
    expect(ending, &reply, &lab);
    assert_eq!(reply.model, "scripted");
}

macro_rules! suite {
    ($($binding:ident: $run:expr;)*) => {$(
        mod $binding {
            use super::*;

            suite!(@cases $run; good_answer Good, prose Prose, wrong_shape WrongShape, refusal Refusal, cut_off CutOff,
                bad_key BadKey, limit Limit, limit_with_time LimitWithTime, spent_credit SpentCredit,
                server_error ServerError, hang Hang, dropped_stream DroppedStream, slash Slash, large Large);
        }
    )*};
    (@cases $run:expr; $($name:ident $case:ident),*) => {$(
        #[test]
        fn $name() {
            let run: fn(Case) = $run;
            run(Case::$case);
        }
    )*};
}

suite! {
    acp: |case| over_the_wire(Client::Gemini, case);
    anthropic: |case| over_the_wire(Client::Anthropic, case);
    claude_code: |case| over_the_wire(Client::Claude, case);
    codex: |case| over_the_wire(Client::Codex, case);
    command: command;
    openai_chat: |case| over_the_wire(Client::Chat, case);
    openai_responses: |case| over_the_wire(Client::Responses, case);
    script: script;
}
