//! Decides who is asking, and turns away all others, before any handler runs.
//!
//! A browser sends a host's cookies to every port of it, and an agent may be serving on one. So the
//! cookie holds only a digest of the token, and is good only for reading. Whatever changes something
//! needs the token itself, in a header, which also leaves nothing for a forged form to use.

use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use pawl_engine::Holder;
use pawl_evidence::Digest;
use pawl_ledger::{OPERATIONS, Who};
use serde::Deserialize;

use crate::problem::Problem;
use crate::site::Site;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// All that an agent's token opens. No gate can be answered through these.
const FOR_AGENTS: [&str; 2] = ["/mcp", "/api/ledger/"];

#[derive(Deserialize)]
struct SignIn {
    token: String,
}

pub(crate) async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let mut response = match admit(&site, &head).await {
        Ok(Admitted::As(holder, pass)) => {
            head.extensions.insert(pass);
            head.extensions.insert(holder);
            next.run(Request::from_parts(head, body)).await
        }
        Ok(Admitted::SignedIn(response)) => response,
        Err(problem) => problem.into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// The digest of the token that let a request in, so that a long reply can ask again.
#[derive(Clone)]
pub(crate) struct Pass(String);

impl Pass {
    /// Whose it is, unless it is unknown or has been revoked.
    pub(crate) async fn holder(self, site: &Site) -> Result<Option<Holder>, Problem> {
        site.ask(move |engine| engine.holder(&self.0)).await
    }
}

enum Admitted {
    As(Holder, Pass),
    SignedIn(Response),
}

async fn admit(site: &Site, request: &Parts) -> Result<Admitted, Problem> {
    let (headers, path) = (&request.headers, request.uri.path());
    let host = known_host(site, headers)?;
    let cookie_name = format!("pawl-{}", host.port_u16().unwrap_or_default());
    let link = Query::<SignIn>::try_from_uri(&request.uri).ok().filter(|_| path == "/");
    let bearer = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer =
        bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    let cookies = text(headers, header::COOKIE).filter(|_| request.method == Method::GET).unwrap_or_default();
    let cookie = cookies.split("; ").find_map(|pair| pair.strip_prefix(&cookie_name)?.strip_prefix('='));

    let token = link.as_ref().map(|link| link.token.as_str()).or(bearer);
    let digest =
        token.map(|token| Digest::of(token).to_string()).or(cookie.map(String::from)).unwrap_or_default();
    let Some(holder) = Pass(digest.clone()).holder(site).await? else {
        let hint =
            "Open the link that `pawl serve` printed, or send its token as `Authorization: Bearer TOKEN`";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "this needs a valid token", Some(hint.into())));
    };
    if holder.is_agent && !FOR_AGENTS.iter().any(|open| path.starts_with(open)) {
        return Err(forbidden("an agent's token opens only /mcp and /api/ledger", None));
    }
    if site.read_only && request.method != Method::GET && !only_reads(path) {
        return Err(forbidden("this server is read-only", Some("Start it without `--read-only`")));
    }
    Ok(match link {
        None => Admitted::As(holder, Pass(digest)),
        Some(link) => {
            let secure = if text(headers, "x-forwarded-proto") == Some("https") { "; Secure" } else { "" };
            let cookie =
                format!("{cookie_name}={digest}; Path=/; HttpOnly; SameSite=Lax; Max-Age=31536000{secure}");
            let onward = Redirect::to(&format!("/#token={}", link.token));
            Admitted::SignedIn(([(header::SET_COOKIE, cookie)], onward).into_response())
        }
    })
}

/// Whether a POST to this path changes nothing. MCP sees to that itself.
fn only_reads(path: &str) -> bool {
    let reads =
        |name| OPERATIONS.iter().any(|operation| operation.name == name && operation.who == Who::Reader);
    ["/mcp", "/api/check", "/editor"].contains(&path) || path.strip_prefix("/api/ledger/").is_some_and(reads)
}

/// The host that was asked for. Checking it stops a site whose name has been pointed at this machine.
fn known_host(site: &Site, headers: &HeaderMap) -> Result<Authority, Problem> {
    let host = text(headers, header::HOST).filter(|host| !host.contains('@'));
    let Some(host) = host.and_then(|host| host.parse::<Authority>().ok()) else {
        return Err(forbidden("this request has no valid `Host`", None));
    };
    let asked = unbracketed(host.host());
    let mut names = LOOPBACK.into_iter().chain(site.hosts.iter().map(|name| unbracketed(name)));
    if !names.any(|name| name.eq_ignore_ascii_case(asked)) {
        let hint = format!("If that is its name, start it as `pawl serve --host {asked}`");
        return Err(forbidden(&format!("this server does not go by the name `{asked}`"), Some(&hint)));
    }
    let is_own =
        |origin: &HeaderValue| ["http", "https"].iter().any(|scheme| *origin == format!("{scheme}://{host}"));
    if headers.get(header::ORIGIN).is_some_and(|origin| !is_own(origin)) {
        let hint = format!(
            "If a proxy is in front, have it pass on the browser's `Host`, port and all; it sent `{host}`"
        );
        return Err(forbidden("requests from other sites are refused", Some(&hint)));
    }
    Ok(host)
}

/// An IPv6 address has brackets in a URL, and none as `--bind` gives it.
fn unbracketed(name: &str) -> &str {
    name.trim_matches(['[', ']'])
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn forbidden(message: &str, hint: Option<&str>) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, message, hint.map(String::from))
}
