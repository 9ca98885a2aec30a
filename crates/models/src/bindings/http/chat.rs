//! OpenAI's Chat Completions API, which most other servers speak too.

use serde_json::{Value, json};

use super::{Dialect, Said, Tool, ToolCall, dropped, string};
use crate::call::Call;
use crate::{Failure, Usage};

/// Servers refuse a history without the reasoning that led to a tool call. DeepSeek and Kimi give it as text,
/// OpenRouter as a list, and Gemini as a signature on the call itself.
const REASONING: &str = "reasoning_content";
const DETAILS: &str = "reasoning_details";
const SIGNATURE: &str = "extra_content";

pub(super) struct Chat {
    /// OpenAI has renamed the limit on tokens, and other servers may not know the new name.
    pub(super) is_openai: bool,
}

impl Dialect for Chat {
    fn body(&self, call: &Call<'_>, system: &str, history: &[Value], tools: &[Tool]) -> Value {
        let messages = [&[json!({"role": "system", "content": system})], history].concat();
        let mut body = json!({"model": call.spec.model(), "stream": true, "stream_options": {"include_usage": true}, "messages": messages});
        if tools.is_empty() {
            body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": call.schema}});
        } else {
            body["tools"] =
                tools.iter().map(|tool| json!({"type": "function", "function": tool.function()})).collect();
        }
        if let Some(effort) = &call.spec.fields.effort {
            body["reasoning_effort"] = json!(effort);
        }
        if let Some(limit) = call.spec.fields.max_tokens {
            body[if self.is_openai { "max_completion_tokens" } else { "max_tokens" }] = json!(limit);
        }
        body
    }

    fn text<'e>(&self, event: &'e Value) -> Option<&'e str> {
        event["choices"][0]["delta"]["content"].as_str()
    }

    fn usage(&self, events: &[Value]) -> Usage {
        let last = events.iter().rev().map(|event| &event["usage"]).find(|usage| usage.is_object());
        let Some(counts) = last else { return Usage::default() };
        let stated = Usage::read(counts, &["prompt_tokens"], "completion_tokens");
        // Some servers count thinking in the total alone, though it is paid for as output.
        let rest =
            counts["total_tokens"].as_u64().zip(stated.input).map(|(all, input)| all.saturating_sub(input));
        Usage { output: stated.output.max(rest), ..stated }
    }

    fn reply(&self, events: &[Value]) -> Result<Said, Failure> {
        let choices = || events.iter().map(|event| &event["choices"][0]);
        let joined =
            |field: &str| choices().filter_map(|choice| choice["delta"][field].as_str()).collect::<String>();
        let refusal = joined("refusal");
        let mut reasons = choices().filter_map(|choice| choice["finish_reason"].as_str());
        match reasons.rfind(|reason| !reason.is_empty()).ok_or_else(dropped)? {
            reason if reason == "content_filter" || !refusal.is_empty() => {
                return Err(Failure::refused(&refusal));
            }
            "stop" | "tool_calls" => {}
            reason => return Err(Failure::cut_off(reason)),
        }
        let parts = |field| choices().filter_map(move |choice| choice["delta"][field].as_array()).flatten();
        let (calls, details) = (join_calls(parts("tool_calls")), join_details(parts(DETAILS)));
        let text = joined("content");
        let mut message = json!({"role": "assistant", "content": text});
        if !details.is_empty() {
            message[DETAILS] = details.into();
        }
        if !calls.is_empty() && choices().any(|choice| choice["delta"][REASONING].is_string()) {
            message[REASONING] = joined(REASONING).into();
        }
        let read = |call: &Value| {
            let [name, arguments] = ["name", "arguments"].map(|field| string(&call["function"][field]));
            ToolCall { id: string(&call["id"]), name, arguments }
        };
        let tool_calls = calls.iter().map(read).collect();
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        Ok(Said { history: vec![message], text, tool_calls, paused: false })
    }

    fn results(&self, results: Vec<(String, String)>) -> Vec<Value> {
        results
            .into_iter()
            .map(|(id, text)| json!({"role": "tool", "tool_call_id": id, "content": text}))
            .collect()
    }
}

/// Puts tool calls together from their parts, as they are to be sent back.
fn join_calls<'a>(parts: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let mut calls: Vec<(&Value, String, Option<&Value>)> = Vec::new();
    for part in parts {
        // Some servers give every call the same index, or none, so a new id also starts one.
        let id = part["id"].as_str().filter(|id| !id.is_empty());
        let goes_on =
            |first: &Value| first["index"] == part["index"] && id.is_none_or(|id| first["id"] == id);
        let more = string(&part["function"]["arguments"]);
        let signed = part.get(SIGNATURE).filter(|signature| !signature.is_null());
        match calls.iter_mut().rfind(|(first, ..)| goes_on(first)) {
            Some((_, arguments, signature)) => {
                *arguments += &more;
                *signature = signature.or(signed);
            }
            None => calls.push((part, more, signed)),
        }
    }
    let whole = |(first, arguments, signature): (&Value, String, Option<&Value>)| {
        let function = json!({"name": string(&first["function"]["name"]), "arguments": arguments});
        let mut call = json!({"id": string(&first["id"]), "type": "function", "function": function});
        if let Some(signature) = signature {
            call[SIGNATURE] = signature.clone();
        }
        call
    };
    calls.into_iter().map(whole).collect()
}

/// Puts OpenRouter's reasoning together. A text comes in pieces, and the last brings a signature of the whole.
fn join_details<'a>(parts: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let is_text = |detail: &Value| detail["type"] == "reasoning.text";
    let is_signed =
        |detail: &Value| detail["signature"].as_str().is_some_and(|signature| !signature.is_empty());
    let mut details: Vec<Value> = Vec::new();
    for part in parts {
        match details.last_mut().filter(|last| is_text(part) && is_text(last) && !is_signed(last)) {
            Some(last) => {
                last["text"] = (string(&last["text"]) + &string(&part["text"])).into();
                if is_signed(part) {
                    last["signature"] = part["signature"].clone();
                }
            }
            None => details.push(part.clone()),
        }
    }
    details
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tool_calls_are_joined_from_their_parts() {
        let part = |part| json!({"choices": [{"delta": {"tool_calls": [part]}, "finish_reason": null}]});
        let events = [
            part(json!({"index": 0, "id": "a", "function": {"name": "read", "arguments": "{"}})),
            part(json!({"index": 1, "id": "b", "function": {"name": "run", "arguments": "{}"}})),
            part(json!({"index": 0, "function": {"arguments": "}"}})),
            json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
        ];
        let calls = Chat { is_openai: false }.reply(&events).unwrap().tool_calls;
        let calls: Vec<_> =
            calls.iter().map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect();
        assert_eq!(calls, ["a read {}", "b run {}"]);
    }

    #[test]
    fn what_other_servers_add_to_a_tool_call_goes_back() {
        let call = |id| json!({"index": 0, "id": id, "function": {"name": "run", "arguments": "{}"}, "extra_content": id});
        let events = [
            json!({"choices": [{"delta": {"reasoning_content": "Let me "}}]}),
            json!({"choices": [{"delta": {"reasoning_content": "see.", "tool_calls": [call("a")]}}]}),
            json!({"choices": [{"delta": {"tool_calls": [call("b")]}, "finish_reason": "stop"}]}),
        ];
        let Said { history, tool_calls, .. } = Chat { is_openai: false }.reply(&events).unwrap();
        assert_eq!(tool_calls.iter().map(|call| &call.arguments).collect::<Vec<_>>(), ["{}", "{}"]);
        assert_eq!(
            [&history[0][REASONING], &history[0]["tool_calls"][1]["extra_content"]],
            ["Let me see.", "b"]
        );
    }

    #[test]
    fn signed_reasoning_goes_back_whole() {
        let delta = |delta| json!({"choices": [{"delta": delta, "finish_reason": "tool_calls"}]});
        let text = |text, signature| json!({"type": "reasoning.text", "text": text, "signature": signature});
        let sealed = json!({"type": "reasoning.encrypted", "id": "a", "data": "sealed"});
        let signature = json!({"google": {"thought_signature": "signed"}});
        let events = [
            delta(json!({DETAILS: [text("Let me ", "")]})),
            delta(json!({DETAILS: [text("see.", ""), text("", "signed"), sealed]})),
            delta(json!({"tool_calls": [{"id": "a", "function": {"name": "run"}, SIGNATURE: null}]})),
            delta(json!({"tool_calls": [{"function": {"arguments": "{}"}, SIGNATURE: signature}]})),
        ];
        let message = &Chat { is_openai: false }.reply(&events).unwrap().history[0];
        assert_eq!(message[DETAILS], json!([text("Let me see.", "signed"), sealed]));
        assert_eq!(message["tool_calls"][0][SIGNATURE], signature);
    }

    #[test]
    fn thinking_that_only_the_total_shows_is_output() {
        let usage = json!({"usage": {"prompt_tokens": 20, "completion_tokens": 198, "total_tokens": 623}});
        assert_eq!(
            Chat { is_openai: false }.usage(&[usage]),
            Usage { input: Some(20), output: Some(603), usd: None }
        );
    }
}
