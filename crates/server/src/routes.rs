//! Registers plain, blocking functions as routes. One registration gives the route and its OpenAPI entry.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use pawl_engine::Holder;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::problem::Problem;
use crate::site::Site;

/// What a handler knows of its request, beside the arguments.
pub(crate) struct Call {
    pub site: Arc<Site>,
    /// Whose token came with it.
    pub who: String,
    /// The variable part of its path, if that has one.
    pub name: String,
    pub headers: HeaderMap,
}

/// The arguments of a handler that takes none.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Nothing {}

pub(crate) type Handler<In, Out> = fn(&Call, In) -> Result<Out, Problem>;

/// Serves `handler` off the async threads. A GET takes its arguments from the query, a POST from a JSON body.
pub(crate) fn blocking<In, Out>(
    method: &Method,
    handler: impl Fn(&Call, In) -> Out + Clone + Send + Sync + 'static,
) -> MethodRouter<Arc<Site>>
where
    In: DeserializeOwned + Send + 'static,
    Out: IntoResponse + 'static,
{
    let serve = async move |State(site): State<Arc<Site>>,
                            Extension(holder): Extension<Holder>,
                            request: Request| {
        let (mut head, body) = request.into_parts();
        let name = Path::from_request_parts(&mut head, &()).await.map(|Path(name)| name).unwrap_or_default();
        let call = Call { site, who: holder.name, name, headers: head.headers.clone() };
        let arguments = arguments(Request::from_parts(head, body)).await?;
        let work = tokio::task::spawn_blocking(move || handler(&call, arguments).into_response());
        work.await.map_err(Problem::from)
    };
    let serve = move |site, holder, request| serve.clone()(site, holder, request);
    if method == Method::POST { post(serve) } else { get(serve) }
}

/// What a request gives its handler.
pub(crate) async fn arguments<In: DeserializeOwned>(request: Request) -> Result<In, Problem> {
    let refused = |status, why| {
        let status =
            if status == StatusCode::UNPROCESSABLE_ENTITY { StatusCode::BAD_REQUEST } else { status };
        Problem::new(status, why, Some("/api/openapi.json describes each request".into()))
    };
    if request.method() == Method::POST {
        let body = Json::from_request(request, &()).await;
        body.map(|Json(body)| body).map_err(|why| refused(why.status(), why.body_text()))
    } else {
        let query = Query::try_from_uri(request.uri());
        query.map(|Query(query)| query).map_err(|why| refused(why.status(), why.body_text()))
    }
}

/// The routes under `/api`, and their description.
pub(crate) struct Api {
    router: Router<Arc<Site>>,
    paths: Value,
    schemas: SchemaGenerator,
}

impl Api {
    pub(crate) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    /// A route that answers JSON with `status`.
    pub(crate) fn json<In, Out>(
        mut self,
        route: &str,
        status: StatusCode,
        summary: &str,
        handler: Handler<In, Out>,
    ) -> Self
    where
        In: DeserializeOwned + JsonSchema + Send + 'static,
        Out: Serialize + JsonSchema + 'static,
    {
        let reply = json!({"application/json": {"schema": self.schemas.subschema_for::<Out>()}});
        let method = self.describe::<In>(route, summary, status, reply);
        self.serve(
            route,
            blocking(&method, move |call, arguments| handler(call, arguments).map(|out| (status, Json(out)))),
        )
    }

    /// A GET that answers with something else, which `serve` makes.
    pub(crate) fn other<In: JsonSchema>(
        mut self,
        route: &str,
        kind: &str,
        summary: &str,
        serve: MethodRouter<Arc<Site>>,
    ) -> Self {
        self.describe::<In>(route, summary, StatusCode::OK, json!({kind: {}}));
        self.serve(route, serve)
    }

    fn serve(mut self, route: &str, serve: MethodRouter<Arc<Site>>) -> Self {
        self.router = self.router.route(split(route).1, serve);
        self
    }

    /// `route` is a method and a path, such as `GET /api/runs/{run}`.
    fn describe<In: JsonSchema>(
        &mut self,
        route: &str,
        summary: &str,
        status: StatusCode,
        reply: Value,
    ) -> Method {
        let (method, path) = split(route);
        let problem = json!({"application/json": {"schema": self.schemas.subschema_for::<Problem>()}});
        let mut entry = json!({"summary": summary, "responses": {
            status.as_str(): {"description": status.canonical_reason(), "content": reply},
            "default": {"description": "Refused, or failed", "content": problem},
        }});
        let variable = path.split(['{', '}']).nth(1);
        let variable = variable
            .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        let mut parameters = Vec::from_iter(variable);
        let arguments = In::json_schema(&mut self.schemas).to_value();
        if method == Method::POST {
            entry["requestBody"] =
                json!({"required": true, "content": {"application/json": {"schema": arguments}}});
        } else {
            let fields = arguments["properties"].as_object().into_iter().flat_map(Map::iter);
            parameters
                .extend(fields.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})));
        }
        entry["parameters"] = parameters.into();
        self.paths[path][method.as_str().to_lowercase()] = entry;
        method
    }

    /// The routes, with their description at `/api/openapi.json`.
    pub(crate) fn finish(mut self) -> Router<Arc<Site>> {
        let document = Json(json!({
            "openapi": "3.1.0",
            "info": {"title": "pawl", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }));
        self.router.route("/api/openapi.json", get(async move || -> Response { document.into_response() }))
    }
}

fn split(route: &str) -> (Method, &str) {
    match route.strip_prefix("POST ") {
        Some(path) => (Method::POST, path),
        None => (Method::GET, route.trim_start_matches("GET ")),
    }
}
