//! The four workloads on which durable workflow engines are compared.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Instant;

use serde_json::json;

use crate::Figures;
use crate::lab::{self, Apart, EXECUTED, PARALLEL, SEQUENCE};

const ON_POSTGRES: &str = "many-postgres";

struct Workload {
    name: &'static str,
    workflow: &'static str,
    runs: usize,
    steps: usize,
}

/// One run of 1,000 steps in a loop.
pub(crate) fn chain() -> Figures {
    Workload { name: "chain", workflow: SEQUENCE, runs: 1, steps: 1000 }.measure()
}

/// 200 runs at once, of 10 steps each.
pub(crate) fn many() -> Figures {
    Workload { name: "many", workflow: SEQUENCE, runs: 200, steps: 10 }.measure()
}

/// The same, on a Postgres with its default durability. Its memory is not counted.
pub(crate) fn many_on_postgres() -> Figures {
    Workload { name: ON_POSTGRES, workflow: SEQUENCE, runs: 200, steps: 10 }.measure()
}

/// One run of 200 steps side by side, and a join.
pub(crate) fn fanout() -> Figures {
    Workload { name: "fanout", workflow: PARALLEL, runs: 1, steps: 200 }.measure()
}

/// One run of 3 steps, timed from the start of its process.
pub(crate) fn cold() -> Figures {
    Workload { name: "cold", workflow: SEQUENCE, runs: 1, steps: 3 }.measure()
}

impl Workload {
    fn measure(&self) -> Figures {
        let (report, whole) = match lab::apart(self.name, |home| self.work(home))? {
            Apart::Inside(report) => return Ok(report),
            Apart::Outside(report, whole) => (report, whole.as_secs_f64()),
        };
        let seconds =
            if self.name == "cold" { whole } else { report["seconds"].as_f64().ok_or("no time")? };
        let steps = self.runs * self.steps;
        let store = if self.name == ON_POSTGRES {
            "Postgres, synchronous_commit=on"
        } else {
            "SQLite WAL, synchronous=FULL"
        };
        Ok(json!({
            "peer": "pawl",
            "version": env!("CARGO_PKG_VERSION"),
            "workload": self.name,
            "steps": steps,
            "seconds": (seconds * 1e4).round() / 1e4,
            "steps_per_s": (steps as f64 / seconds * 10.0).round() / 10.0,
            "peak_rss_mb": report["peak_rss_mb"],
            "durability": format!("{store}, encrypted"),
        }))
    }

    fn work(&self, home: &Path) -> Figures {
        let postgres = (self.name == ON_POSTGRES).then(lab::postgres).transpose()?;
        if let Some(postgres) = &postgres {
            std::fs::write(home.join("config.yaml"), json!({"store": postgres.url()}).to_string())?;
        }
        let engine = lab::open(home)?;
        let workflow = engine.check_text(self.workflow)?;
        let inputs = |steps| {
            if self.workflow == PARALLEL { json!({"items": vec![0; steps]}) } else { json!({"steps": steps}) }
        };
        if self.name != "cold" {
            lab::run(&engine, &workflow, &inputs(3), 1)?;
            EXECUTED.store(0, Ordering::Relaxed);
        }
        let began = Instant::now();
        let runs = lab::run(&engine, &workflow, &inputs(self.steps), self.runs)?;
        let counts = runs.iter().map(|run| Ok(engine.show(run)?.output["count"].clone()));
        let counts = counts.collect::<pawl::Result<Vec<_>>>()?;
        let seconds = began.elapsed().as_secs_f64();

        let executed = EXECUTED.load(Ordering::Relaxed);
        if counts.iter().any(|count| *count != self.steps) || executed != (self.runs * self.steps) as u64 {
            return Err(format!("{executed} steps ran, and the runs counted to {counts:?}").into());
        }
        Ok(json!({"seconds": seconds}))
    }
}
