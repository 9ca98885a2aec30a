//! The bindings, with real agent CLIs in the real sandbox, against servers that play the model.

#![allow(clippy::unwrap_used)]

mod agents;
mod conformance;
mod http;
mod lab;
mod server;
