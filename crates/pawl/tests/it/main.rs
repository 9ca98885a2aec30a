//! Tests of the real binary. They share one test program, because each would take as long to link.

#![allow(clippy::unwrap_used, unreachable_pub)]

mod agents;
mod applying;
mod attestations;
mod bindings;
mod builtins;
mod cheats;
mod checks;
mod confinement;
mod crashes;
mod damage;
mod demo;
mod docs;
mod drafts;
mod fix;
mod honest;
mod journal;
mod landing;
mod ledger;
mod library;
mod manual;
mod mcp;
mod operating;
mod pages;
mod projects;
mod races;
mod running;
mod sample;
mod server;
mod staged;
mod symbols;
mod team;
mod usage;
mod workflows;
mod world;
