//! OpenAI's Responses API. Nothing is stored at the provider, so each request carries the history.

use serde_json::{Value, json};

use super::wire::describe;
use super::{Dialect, Said, Tool, ToolCall, dropped, string};
use crate::call::Call;
use crate::{Failure, Usage};

pub(crate) const URL: &str = "https://api.openai.com/v1";
pub(super) const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

pub(super) struct Responses;

impl Dialect for Responses {
    fn body(&self, call: &Call<'_>, system: &str, history: &[Value], tools: &[Tool]) -> Value {
        let mut body = json!({"model": call.spec.model(), "stream": true, "store": false, "instructions": system, "input": history});
        if tools.is_empty() {
            body["text"]["format"] =
                json!({"type": "json_schema", "name": "answer", "strict": true, "schema": call.schema});
        } else {
            let tool = |tool: &Tool| {
                let mut function = tool.function();
                function["type"] = json!("function");
                function
            };
            body["tools"] = tools.iter().map(tool).collect();
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        if let Some(effort) = &call.spec.fields.effort {
            body["reasoning"]["effort"] = json!(effort);
        }
        if let Some(limit) = call.spec.fields.max_tokens {
            body["max_output_tokens"] = json!(limit);
        }
        body
    }

    fn text<'e>(&self, event: &'e Value) -> Option<&'e str> {
        event["delta"].as_str().filter(|_| event["type"] == "response.output_text.delta")
    }

    fn usage(&self, events: &[Value]) -> Usage {
        latest(events)
            .map(|response| Usage::read(&response["usage"], &["input_tokens"], "output_tokens"))
            .unwrap_or_default()
    }

    fn reply(&self, events: &[Value]) -> Result<Said, Failure> {
        let response = latest(events).ok_or_else(dropped)?;
        match (response["status"].as_str(), response["incomplete_details"]["reason"].as_str()) {
            (Some("completed"), _) => {}
            (Some("failed"), _) => return Err(Failure::classify(None, &describe(&response["error"]), None)),
            (Some("incomplete"), Some("content_filter")) => return Err(Failure::refused("")),
            (Some("incomplete"), reason) => return Err(Failure::cut_off(reason.unwrap_or("incomplete"))),
            _ => return Err(dropped()),
        }
        let mut said = Said::default();
        for item in response["output"].as_array().into_iter().flatten() {
            let parts = || item["content"].as_array().into_iter().flatten();
            if let Some(words) = parts().find_map(|part| part["refusal"].as_str()) {
                return Err(Failure::refused(words));
            }
            if item["type"] == "message" {
                said.text = parts().filter_map(|part| part["text"].as_str()).collect();
            } else if item["type"] == "function_call" {
                let [id, name, arguments] =
                    ["call_id", "name", "arguments"].map(|field| string(&item[field]));
                said.tool_calls.push(ToolCall { id, name, arguments });
            }
            said.history.push(item.clone());
        }
        Ok(said)
    }

    fn results(&self, results: Vec<(String, String)>) -> Vec<Value> {
        results
            .into_iter()
            .map(|(id, text)| json!({"type": "function_call_output", "call_id": id, "output": text}))
            .collect()
    }
}

fn latest(events: &[Value]) -> Option<&Value> {
    events.iter().rev().find_map(|event| event.get("response"))
}
