//! Bindings to coding agents and model APIs: one request in, one checked answer and its usage out.
//!
//! [`Roles`] says which [`Spec`] serves a role, and [`call`] carries out a [`Request`] with it. An answer
//! is returned only if the caller's own check accepts it, whatever the provider or its exit code claims.

mod bindings;
mod call;
mod error;
mod failure;
mod instructions;
mod login;
mod machine;
mod meter;
mod reply;
mod request;
mod roles;
mod schema;
mod spec;

pub use bindings::custom::Question;
pub use bindings::script::{Cue, Script};
pub use call::call;
pub use error::Error;
pub use failure::Failure;
pub use instructions::Instructions;
pub use machine::Machine;
pub use reply::{Reply, Usage};
pub use request::{Context, Event, Kind, Request};
pub use roles::Roles;
pub use spec::{Needs, Spec};
