//! OpenAI's Chat Completions API, which most other servers speak too.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Dialect, Said, Tool, ToolCall, dropped, string};
use crate::call::Call;
use crate::{Failure, Usage};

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
        let mut calls = BTreeMap::<_, ToolCall>::new();
        let parts = choices().filter_map(|choice| choice["delta"]["tool_calls"].as_array()).flatten();
        for (position, part) in (0..).zip(parts) {
            let call = calls.entry(part["index"].as_u64().unwrap_or(position)).or_default();
            if call.name.is_empty() {
                (call.id, call.name) = (string(&part["id"]), string(&part["function"]["name"]));
            }
            call.arguments += &string(&part["function"]["arguments"]);
        }
        let text = joined("content");
        let mut message = json!({"role": "assistant", "content": text});
        if !calls.is_empty() {
            let sent = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}});
            message["tool_calls"] = calls.values().map(sent).collect();
        }
        Ok(Said { history: vec![message], text, tool_calls: calls.into_values().collect(), paused: false })
    }

    fn results(&self, results: Vec<(String, String)>) -> Vec<Value> {
        results
            .into_iter()
            .map(|(id, text)| json!({"role": "tool", "tool_call_id": id, "content": text}))
            .collect()
    }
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
}
