//! Sends each run to an OpenTelemetry collector as a trace, with a span for each attempt.
//!
//! Spans are made from stored events, so they cover the work of every process. They hold names from the
//! workflow file and figures, and nothing that a user, a model or a command wrote.

use std::collections::HashMap;
use std::future;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use pawl_core::{AttemptId, Report, Time, Verdict, What};
use pawl_engine::Logged;
use pawl_evidence::Digest;
use serde_json::{Value, json};

use crate::site::Site;
use crate::stream;

const TIMEOUT: Duration = Duration::from_secs(10);
const ROUTE: &str = "/v1/traces";
/// OTLP's code for a span that failed.
const STATUS_ERROR: u8 = 2;

/// Exports the commits after `after` to `url`, as OTLP over HTTP with JSON. What cannot be sent is dropped.
pub(crate) async fn export(site: Arc<Site>, url: String, after: u64, warn: impl Fn(&str)) {
    let (client, mut started, mut is_failing) = (reqwest::Client::builder().build(), HashMap::new(), false);
    let Ok(client) = client.inspect_err(|error| warn(&format!("no traces can be sent: {error}"))) else {
        return future::pending().await;
    };
    let url = format!("{}{ROUTE}", url.trim_end_matches('/').trim_end_matches(ROUTE));
    let mut batches = pin!(stream::commits(site.clone(), after).ready_chunks(512));
    while let Some(commits) = batches.next().await {
        let mut spans = Vec::new();
        for event in commits.into_iter().flat_map(|commit| commit.events) {
            spans.extend(span(&site, &mut started, event).await);
        }
        if spans.is_empty() {
            continue;
        }
        let resource = json!({"attributes": attributes(json!({"service.name": "pawl"}))});
        let body = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]});
        let request = client.post(&url).timeout(TIMEOUT).json(&body);
        let failure = request.send().await.and_then(reqwest::Response::error_for_status).err();
        let was_failing = std::mem::replace(&mut is_failing, failure.is_some());
        if let Some(failure) = failure.filter(|_| !was_failing) {
            warn(&format!("traces are being dropped: {}", failure.without_url()));
        }
    }
}

async fn span(
    site: &Site,
    started: &mut HashMap<(String, AttemptId), Time>,
    logged: Logged,
) -> Option<Value> {
    let Logged { run, event, .. } = logged;
    let id = |of: &str, digits: usize| Digest::of(format!("{run}/{of}")).as_str()[..digits].to_owned();
    let is_fault =
        matches!(&event.what, What::Reported { report, .. } if matches!(report.verdict, Verdict::Fault(_)));
    let (name, from, ids, facts) = match event.what {
        What::Started { attempt, .. } => {
            started.insert((run, attempt), event.at);
            return None;
        }
        What::Reported { path, attempt, report, .. } => {
            let from = started.remove(&(run.clone(), attempt))?;
            // An item's id is left out, since a model may have chosen it.
            let name = path.nodes().collect::<Vec<_>>().join("/");
            (name, from, [id(&attempt.0.to_string(), 16), id("run", 16)], facts(&report))
        }
        What::Ended(_) | What::Cancelled => {
            let named = run.clone();
            let summary = site.ask(move |engine| engine.show(&named)).await.ok()?.summary;
            let facts = json!({"pawl.run": run, "pawl.result": summary.state()});
            (summary.workflow, summary.started, [id("run", 16), String::new()], facts)
        }
        _ => return None,
    };
    let nanoseconds = |time: Time| format!("{}000000", time.0);
    Some(json!({
        "traceId": id("trace", 32),
        "spanId": ids[0],
        "parentSpanId": ids[1],
        "name": name,
        "startTimeUnixNano": nanoseconds(from),
        "endTimeUnixNano": nanoseconds(event.at),
        "attributes": attributes(facts),
        "status": if is_fault { json!({"code": STATUS_ERROR}) } else { json!({}) },
    }))
}

fn facts(Report { verdict, usage, model, .. }: &Report) -> Value {
    let result = match verdict {
        Verdict::Done(done) => done.outcome.clone(),
        Verdict::Fault(fault) => fault.kind.to_string(),
        Verdict::Refused(_) => "refused".into(),
        Verdict::Deferred { .. } => "deferred".into(),
        Verdict::Stopped => "stopped".into(),
    };
    json!({
        "pawl.result": result,
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": usage.input,
        "gen_ai.usage.output_tokens": usage.output,
    })
}

fn attributes(facts: Value) -> Value {
    let attribute = |(key, value): (&String, &Value)| match value {
        Value::String(text) => Some(json!({"key": key, "value": {"stringValue": text}})),
        Value::Number(number) => Some(json!({"key": key, "value": {"intValue": number.to_string()}})),
        _ => None,
    };
    facts.as_object().into_iter().flatten().filter_map(attribute).collect()
}
