//! JSON-RPC with a child process, one message on each line and one request at a time.

use pawl_sandbox::Cancel;
use serde_json::{Value, json};

use crate::Failure;
use crate::bindings::launch::{Events, Launch, last_words};

const METHOD_NOT_FOUND: i64 = -32601;

pub(super) struct Peer {
    /// None once it has ended.
    child: Option<Events>,
    sent: u64,
}

impl Peer {
    /// Starts a peer that lasts until `cancel`, or the call's deadline.
    pub(super) fn start(launch: &Launch<'_>, arguments: &[String], cancel: &Cancel) -> Result<Self, Failure> {
        Ok(Self { child: Some(launch.start(arguments, cancel)?), sent: 0 })
    }

    /// Sends a request and waits for its result or error. Meanwhile `serve` is given the method and
    /// parameters of all that the peer sends, and answers the requests that it knows.
    pub(super) fn request(
        &mut self,
        method: &str,
        params: Value,
        mut serve: impl FnMut(&str, &Value) -> Option<Value>,
    ) -> Result<Result<Value, Value>, Failure> {
        let mut child = self.child.take().ok_or(Failure::Cancelled)?;
        self.sent += 1;
        send(&mut child, json!({"id": self.sent, "method": method, "params": params}));
        while let Some(message) = child.next()? {
            if let Some(method) = message["method"].as_str() {
                let result = serve(method, &message["params"]);
                match (message.get("id"), result) {
                    (Some(id), Some(result)) => send(&mut child, json!({"id": id, "result": result})),
                    (Some(id), None) => {
                        let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                        send(&mut child, json!({"id": id, "error": error}));
                    }
                    (None, _) => {}
                }
            } else if message["id"] == self.sent {
                self.child = Some(child);
                return Ok(message.get("error").cloned().map_or_else(|| Ok(message["result"].clone()), Err));
            }
        }
        let words = last_words("the agent", &child.finish()?);
        // One that never shook hands will not the next time either.
        Err(if self.sent == 1 {
            Failure::Configuration(format!("{words}. Check that the command starts it in ACP mode"))
        } else {
            Failure::Provider(words)
        })
    }
}

fn send(child: &mut Events, mut message: Value) {
    message["jsonrpc"] = json!("2.0");
    child.send(&message);
}
