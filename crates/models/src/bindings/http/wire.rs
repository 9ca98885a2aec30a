//! Posts one request and reads its stream of events, until it ends or the call must.

use std::error::Error;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use pawl_sandbox::Cancel;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, Url, redirect};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::runtime::{self, Runtime};

use crate::Failure;
use crate::call::Call;

const MAX_STREAM_BYTES: usize = 128 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const CANCEL_POLL: Duration = Duration::from_millis(50);

pub(super) struct Wire {
    url: Url,
    headers: HeaderMap,
    client: Client,
    /// Taken when it is dropped.
    runtime: Option<Runtime>,
}

impl Wire {
    /// The binding's own `headers` replace those given here, and its key's.
    pub(super) fn new(call: &Call<'_>, url: &str, headers: &[(&str, &str)]) -> Result<Self, Failure> {
        let (spec, machine) = (call.spec, call.cx.machine);
        let url = Url::parse(url)
            .map_err(|error| Failure::Configuration(format!("the binding's URL is not valid: {error}")))?;
        let key = spec.key(machine)?.map(|key| (AUTHORIZATION.to_string(), format!("Bearer {}", key.value)));
        let usual = headers.iter().map(|&(name, value)| (name.into(), value.into()));
        let mut headers = HeaderMap::new();
        for (name, value) in usual.chain(key).chain(spec.headers(machine)?) {
            let (Ok(header), Ok(value)) = (HeaderName::try_from(&name), HeaderValue::try_from(value)) else {
                return Err(Failure::Configuration(format!(
                    "the header `{name}` has a character that HTTP does not allow"
                )));
            };
            headers.insert(header, value);
        }
        // A redirect would carry the headers to another host.
        let mut client =
            Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        if is_local(&url) {
            client = client.no_proxy();
        }
        if url.scheme() == "http" {
            // Reading the system's roots is slow, and fails where there are none.
            client = client.tls_certs_only([]);
        }
        let client =
            client.user_agent(concat!("pawl/", env!("CARGO_PKG_VERSION"))).build().map_err(broken)?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build().map_err(broken)?;
        Ok(Self { url, headers, client, runtime: Some(runtime) })
    }

    pub(super) fn post(
        &self,
        call: &Call<'_>,
        body: &Value,
        cancel: &Cancel,
        on_event: impl FnMut(Value),
    ) -> Result<(), Failure> {
        let stopped = async {
            loop {
                call.check(cancel)?;
                tokio::time::sleep(CANCEL_POLL).await;
            }
        };
        let runtime = self.runtime.as_ref().ok_or(Failure::Cancelled)?;
        runtime.block_on(async {
            tokio::select! {
                biased;
                stopped = stopped => stopped,
                streamed = self.stream(body, on_event) => streamed,
            }
        })
    }

    async fn stream(&self, body: &Value, mut on_event: impl FnMut(Value)) -> Result<(), Failure> {
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).json(body);
        let response = request.send().await.map_err(|error| {
            let host = self.url.origin().ascii_serialization();
            Failure::Provider(format!("cannot reach {host}: {}", root_cause(&error)))
        })?;
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        let mut size = 0;
        let bytes = response.bytes_stream().take_while(|chunk| {
            size += chunk.as_ref().map_or(0, |chunk| chunk.len());
            std::future::ready(size <= MAX_STREAM_BYTES)
        });
        let mut events = std::pin::pin!(SseStream::from_bytes_stream(bytes));
        while let Some(event) = events.next().await {
            let Some(data) = event.map_err(broken)?.data.filter(|data| !data.is_empty()) else { continue };
            if data == "[DONE]" {
                break;
            }
            let event: Value = serde_json::from_str(&data).map_err(broken)?;
            if event["type"] == "error" || !event["error"].is_null() {
                return Err(Failure::classify(None, &describe(&event), None));
            }
            on_event(event);
        }
        Ok(())
    }
}

impl Drop for Wire {
    /// A look-up of a name cannot be cancelled, and must not be waited for.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn broken(error: impl Error) -> Failure {
    Failure::Provider(format!("the request broke off: {}", root_cause(&error)))
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

async fn refusal(mut response: Response) -> Failure {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.ok().flatten().filter(|_| bytes.len() < MAX_ERROR_BYTES) {
        bytes.extend(chunk);
    }
    let body =
        serde_json::from_slice(&bytes).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&bytes)));
    let until = reset_time(response.headers(), SystemTime::now());
    Failure::classify(Some(response.status().as_u16().into()), &describe(&body), until)
}

/// An error's message and codes, wherever the provider puts them.
pub(super) fn describe(body: &Value) -> String {
    let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
    let Some(message) = error["message"].as_str().or(error.as_str()) else { return error.to_string() };
    let mut codes: Vec<_> = [&error["type"], &error["code"], &error["details"]["error_code"]]
        .into_iter()
        .filter_map(Value::as_str)
        .collect();
    codes.dedup();
    if codes.is_empty() { message.into() } else { format!("{message} ({})", codes.join(", ")) }
}

fn reset_time(headers: &HeaderMap, now: SystemTime) -> Option<SystemTime> {
    let header = |name| headers.get(name)?.to_str().ok();
    let after = |name, unit: f64| {
        now.checked_add(Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()?)
    };
    let date = || jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?.timestamp().try_into().ok();
    after("retry-after-ms", 0.001).or_else(|| after("retry-after", 1.0)).or_else(date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_is_read_in_each_form() {
        let read = |name: &str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            let time = reset_time(&headers, SystemTime::UNIX_EPOCH)?;
            Some(time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis())
        };
        assert_eq!(read("retry-after", "2"), Some(2000));
        assert_eq!(read("retry-after-ms", "250"), Some(250));
        assert_eq!(read("retry-after", "Thu, 01 Jan 1970 00:01:00 GMT"), Some(60_000));
        assert_eq!(["-1", "1e99", "soon"].map(|value| read("retry-after", value)), [None; 3]);
    }
}
