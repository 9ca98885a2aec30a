//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Dialect, Said, Tool, ToolCall, dropped, string};
use crate::call::Call;
use crate::{Failure, Usage};

pub(super) const URL: &str = "https://api.anthropic.com";
pub(super) const VERSION: (&str, &str) = ("anthropic-version", "2026-10-21");
pub(super) const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];
/// The counts that add up to a request's input.
const INPUT: [&str; 3] = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
/// The API needs a limit, and thinking counts towards it.
const MAX_TOKENS: u64 = 32_000;

pub(super) struct Messages;

impl Dialect for Messages {
    fn body(&self, call: &Call<'_>, system: &str, history: &[Value], tools: &[Tool]) -> Value {
        let mut body = json!({
            "model": call.spec.model(),
            "max_tokens": call.spec.fields.max_tokens.unwrap_or(MAX_TOKENS),
            "stream": true,
            "system": system,
            "messages": history,
        });
        if tools.is_empty() {
            body["output_config"]["format"] = json!({"type": "json_schema", "schema": call.schema});
        } else {
            let tool = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema, "strict": true});
            body["tools"] = tools.iter().map(tool).collect();
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        if let Some(effort) = &call.spec.fields.effort {
            body["output_config"]["effort"] = json!(effort);
        }
        body
    }

    fn text<'e>(&self, event: &'e Value) -> Option<&'e str> {
        event["delta"]["text"].as_str()
    }

    /// Each count is a running total, which a later event may restate or leave out.
    fn usage(&self, events: &[Value]) -> Usage {
        let reports = events
            .iter()
            .filter_map(|event| event["usage"].as_object().or(event["message"]["usage"].as_object()));
        let counts = reports.flatten().filter(|(_, count)| count.is_u64());
        Usage::read(&counts.map(|(name, count)| (name, count.clone())).collect(), &INPUT, "output_tokens")
    }

    fn reply(&self, events: &[Value]) -> Result<Said, Failure> {
        let closing = events
            .iter()
            .rev()
            .find(|event| event["delta"]["stop_reason"].is_string())
            .ok_or_else(dropped)?;
        let mut said = Said::default();
        match closing["delta"]["stop_reason"].as_str().unwrap_or_default() {
            "end_turn" | "stop_sequence" | "tool_use" => {}
            "pause_turn" => said.paused = true,
            "refusal" => {
                return Err(Failure::refused(&string(&closing["delta"]["stop_details"]["explanation"])));
            }
            reason => return Err(Failure::cut_off(reason)),
        }
        let mut blocks = Vec::new();
        for start in events.iter().filter(|event| event["content_block"].is_object()) {
            let mut block = start["content_block"].clone();
            let deltas = || {
                events.iter().filter(|event| event["index"] == start["index"]).map(|event| &event["delta"])
            };
            let joined = |field: &str| deltas().filter_map(|delta| delta[field].as_str()).collect::<String>();
            for field in ["text", "thinking", "signature"] {
                let more = joined(field);
                if !more.is_empty() {
                    block[field] = json!(string(&block[field]) + &more);
                }
            }
            if block["type"] == "tool_use" {
                let arguments = joined("partial_json");
                block["input"] = serde_json::from_str(&arguments).unwrap_or_else(|_| json!({}));
                said.tool_calls.push(ToolCall {
                    id: string(&block["id"]),
                    name: string(&block["name"]),
                    arguments,
                });
            }
            said.text += &string(&block["text"]);
            // The API refuses an empty text, even its own.
            blocks.extend(Some(block).filter(|block| block["text"] != ""));
        }
        said.history.extend((!blocks.is_empty()).then(|| json!({"role": "assistant", "content": blocks})));
        Ok(said)
    }

    fn results(&self, results: Vec<(String, String)>) -> Vec<Value> {
        let block = |(id, text)| json!({"type": "tool_result", "tool_use_id": id, "content": text});
        vec![json!({"role": "user", "content": results.into_iter().map(block).collect::<Value>()})]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_goes_back_whole_and_is_no_part_of_the_answer() {
        let start = |index, block| json!({"index": index, "content_block": block});
        let delta = |index, delta| json!({"index": index, "delta": delta});
        let events = [
            json!({"message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 2, "output_tokens": 1}}}),
            start(0, json!({"type": "thinking", "thinking": ""})),
            delta(0, json!({"thinking": "Let me "})),
            delta(0, json!({"thinking": "see."})),
            delta(0, json!({"signature": "signed"})),
            start(1, json!({"type": "text", "text": ""})),
            delta(1, json!({"text": "{"})),
            delta(1, json!({"text": "}"})),
            json!({"delta": {"stop_reason": "end_turn"}, "usage": {"input_tokens": null, "output_tokens": 9}}),
        ];
        let said = Messages.reply(&events).unwrap();
        assert_eq!(said.text, "{}");
        assert_eq!(
            said.history[0]["content"][0],
            json!({"type": "thinking", "thinking": "Let me see.", "signature": "signed"})
        );
        assert_eq!(Messages.usage(&events), Usage { input: Some(7), output: Some(9), usd: None });
    }
}
