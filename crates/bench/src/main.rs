//! Benchmarks: `pawl-bench [NAME...]` runs the named ones, or all, and prints a JSON line for each.

#![allow(clippy::print_stdout)]

mod checkout;
mod client;
mod graph;
mod lab;
mod large;
mod ledger;
mod own_time;
mod parallel;
mod repository;
mod sandbox;
mod scene;
mod server;
mod server_large;
mod store;
mod throughput;
mod timing;
mod workers;

use std::error::Error;

use serde_json::Value;

/// A benchmark's figures. One whose results are wrong fails instead.
type Figures = Result<Value, Box<dyn Error>>;
type Benchmark = (&'static str, fn() -> Figures);

const BENCHMARKS: &[Benchmark] = &[
    ("chain", throughput::chain),
    ("many", throughput::many),
    ("many-postgres", throughput::many_on_postgres),
    ("fanout", throughput::fanout),
    ("cold", throughput::cold),
    ("workers", workers::run),
    ("runs", store::runs),
    ("resume", store::resume),
    ("flood", store::flood),
    ("simulation", store::simulation),
    ("check", graph::check),
    ("paths", graph::paths),
    ("each", graph::each),
    ("ready", ledger::ready),
    ("server", server::run),
    ("server-large", server_large::run),
    ("sandbox", sandbox::run),
    ("checkout", checkout::run),
    ("suite", large::suite),
    ("source", large::source),
    ("large-repo", repository::run),
    ("own-time", own_time::run),
    ("parallel", parallel::run),
];

fn main() -> Result<(), Box<dyn Error>> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let known: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("no benchmark is named {unknown}; choose from {}", known.join(", ")).into());
    }
    for (name, run) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            let mut figures = run()?;
            figures["benchmark"] = (*name).into();
            println!("{figures}");
        }
    }
    Ok(())
}
