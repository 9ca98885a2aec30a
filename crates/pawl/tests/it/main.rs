//! Tests of the real binary. They share one test program, because each would take as long to link.

#![allow(clippy::unwrap_used, unreachable_pub)]

mod applying;
mod attestations;
mod checks;
mod confinement;
mod journal;
mod landing;
mod ledger;
mod mcp;
mod projects;
mod symbols;
mod usage;
mod world;
