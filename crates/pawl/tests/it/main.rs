//! Tests of the real binary. They share one test program, because each would take as long to link.

#![allow(clippy::unwrap_used, unreachable_pub)]

mod symbols;
mod journal;
mod checks;
mod projects;
mod usage;
mod world;
