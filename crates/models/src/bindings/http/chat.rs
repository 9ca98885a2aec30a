//! OpenAI's Chat Completions API, which most other servers speak too.

use serde_json::{Value, json};

use super::{Dialect, Said, Tool, ToolCall, dropped, string};
use crate::call::Call;
use crate::{Failure, Usage};

const REASONING: &str = "reasoning_content";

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
        last.map(|usage| Usage::read(usage, &["prompt_tokens"], "completion_tokens")).unwrap_or_default()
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
        let calls =
            join_calls(choices().filter_map(|choice| choice["delta"]["tool_calls"].as_array()).flatten());
        let text = joined("content");
        let mut message = json!({"role": "assistant", "content": text});
        // DeepSeek and Kimi refuse a history without the reasoning that led to a tool call.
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
    let mut calls: Vec<(&Value, String)> = Vec::new();
    for part in parts {
        // Some servers give every call the same index, or none, so a new id also starts one.
        let id = part["id"].as_str().filter(|id| !id.is_empty());
        let goes_on =
            |first: &Value| first["index"] == part["index"] && id.is_none_or(|id| first["id"] == id);
        let more = string(&part["function"]["arguments"]);
        match calls.iter_mut().rfind(|(first, _)| goes_on(first)) {
            Some((_, arguments)) => *arguments += &more,
            None => calls.push((part, more)),
        }
    }
    let whole = |(first, arguments): (&Value, String)| {
        let function = json!({"name": string(&first["function"]["name"]), "arguments": arguments});
        let mut call = json!({"id": string(&first["id"]), "type": "function", "function": function});
        // Gemini's signature of its thinking, which it too demands back.
        if let Some(extra) = first.get("extra_content") {
            call["extra_content"] = extra.clone();
        }
        call
    };
    calls.into_iter().map(whole).collect()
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
}
