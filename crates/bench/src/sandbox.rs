//! What it costs to start a process under each backend, and to read 10 GB from one.

use std::fs;
use std::time::Instant;

use pawl_sandbox::{Backend, Cancel, Jail, Process};
use serde_json::json;

use crate::Figures;
use crate::scene::Fallible;
use crate::timing::median;

const FLOOD: u64 = 10_000_000_000;

pub(crate) fn run() -> Figures {
    let (folder, cancel) = (tempfile::tempdir()?, Cancel::default());
    let mut figures = json!({});
    for backend in [Backend::Bubblewrap, Backend::Landlock, Backend::Off] {
        let jail = Jail::new(backend, folder.path(), folder.path());
        let start = |_| {
            let began = Instant::now();
            let succeeded = jail.run(&Process::new(["true"]), &cancel)?.exit.success();
            succeeded.then(|| began.elapsed().as_secs_f64() * 1000.0).ok_or("`true` failed".into())
        };
        figures[format!("{backend}_start_ms")] = json!(median((0..51).map(start).collect::<Fallible<_>>()?));
    }

    // From here on, the peak is that of the flood alone.
    fs::write("/proc/self/clear_refs", "5")?;
    let jail = Jail::new(Backend::detect()?, folder.path(), folder.path());
    let process = Process::new(["head", "-c", &FLOOD.to_string(), "/dev/zero"]);
    let finished = jail.run(&process, &cancel)?;
    if !finished.stdout.contains(&format!("[{} bytes left out]", FLOOD - process.cap as u64)) {
        return Err("not all of the flood was read".into());
    }
    figures["flood_s"] = json!(finished.elapsed.as_secs_f64());
    figures["flood_peak_mib"] = json!(crate::lab::peak_rss_kb().ok_or("no peak")? / 1024);
    Ok(figures)
}
