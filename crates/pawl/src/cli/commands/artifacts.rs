//! `pawl artifacts`

use pawl_core::Path;
use pawl_engine::words::{Told, Tone, brief};
use pawl_engine::{ArtifactView, Engine, RowView, local_time};
use serde_json::json;

use super::Ending;
use crate::cli::row::Rows;
use crate::cli::text::{Text, bold, caution, command, dim};
use crate::cli::{Exit, Failure, Out, cwd, open};

/// Read any version of a run's outputs, prompts, diffs and logs, or of this repository's rows
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl artifacts last\n  pawl artifacts last implement@1 prompt\n  \
                        pawl artifacts --table roadmaps --id search")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`. Without one, the rows that `put` has stored are listed
    run: Option<String>,
    /// A node's path or name, for its latest version, or NODE@VERSION
    node: Option<String>,
    /// Print this file of it, or its `output`
    file: Option<String>,
    /// List only this table's rows
    #[arg(long, conflicts_with = "run")]
    table: Option<String>,
    /// Print every version of this row
    #[arg(long, requires = "table")]
    id: Option<String>,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let engine = open()?;
        let Some(run) = self.run else {
            return rows(&engine, self.table.as_deref(), self.id.as_deref(), out);
        };
        let id = engine.resolve(&run)?;
        let versions = engine.artifacts(&id)?;
        match (self.node, self.file) {
            (None, _) => list(&id, &versions, out),
            (Some(node), None) => describe(&id, find(&id, &versions, &node)?, out),
            (Some(node), Some(file)) => print(&engine, find(&id, &versions, &node)?, &file, out)?,
        }
        Ok(Exit::Done)
    }
}

fn name(version: &ArtifactView) -> Path {
    format!("{}@{}", version.path, version.version).as_str().into()
}

fn find<'a>(run: &str, versions: &'a [ArtifactView], wanted: &str) -> Result<&'a ArtifactView, Failure> {
    let numbered =
        wanted.rsplit_once('@').and_then(|(node, number)| Some((node, number.parse::<u32>().ok()?)));
    let (node, number) = numbered.map_or((wanted, None), |(node, number)| (node, Some(number)));
    let is_path = versions.iter().any(|version| version.path.as_str() == node);
    let of_node = versions
        .iter()
        .filter(|version| node == if is_path { version.path.as_str() } else { version.path.node() });
    let found: Vec<_> =
        of_node.filter(|version| number.is_none_or(|number| version.version == number)).collect();
    let cause = match found.last() {
        Some(last) if found.iter().all(|version| version.path == last.path) => return Ok(last),
        Some(_) => format!("several nodes are named `{node}`; give a path"),
        None => format!("run {run} has no artifact `{wanted}`"),
    };
    Err(Failure::usage(cause).hint(format!("`pawl artifacts {run}` lists them")))
}

fn mark(version: &ArtifactView) -> Text {
    match (version.replaced_by, &version.stale) {
        (Some(by), _) => dim(format!("  replaced by @{by}")),
        (None, Some(cause)) => caution(format!("  stale: built on {cause}")),
        (None, None) => Text::default(),
    }
}

fn list(run: &str, versions: &[ArtifactView], out: &Out) {
    out.json(&versions);
    let names: Vec<_> = versions.iter().map(name).collect();
    let mut rows = Rows::fitting(&names);
    for (version, name) in versions.iter().zip(&names) {
        let files: Vec<_> = version.files.iter().map(|file| file.name.as_str()).collect();
        let files = if files.is_empty() { String::new() } else { format!("  [{}]", files.join(", ")) };
        let told = Told::new(
            name,
            Tone::Quiet,
            version.outcome.as_deref().unwrap_or("-"),
            &brief(&version.summary, 60),
        );
        out.line(rows.row(&told) + dim(files) + mark(version));
    }
    match versions.is_empty() {
        true => out.note("No node of this run has a result yet."),
        false => out.note(Text::from("  ") + command(format!("pawl artifacts {run} NODE@VERSION [FILE]"))),
    }
}

fn describe(run: &str, version: &ArtifactView, out: &Out) {
    out.json(version);
    let outcome = version.outcome.as_deref().unwrap_or("no outcome");
    let when = dim(format!("  round {}, {}", version.round, local_time(version.at)));
    out.line(bold(name(version)) + "  " + outcome + when + mark(version));
    let given: Vec<_> = version.given.iter().map(ToString::to_string).collect();
    let files: Vec<_> =
        version.files.iter().map(|file| format!("{} ({} bytes)", file.name, file.size)).collect();
    let model = version.model.as_ref().map(|model| format!("{model}, {}", version.usage));
    let output =
        (!version.output.is_null()).then(|| format!("{:#}", version.output).replace('\n', "\n           "));
    let facts = [
        ("summary", version.summary.clone()),
        ("model", model.unwrap_or_default()),
        ("given", given.join(", ")),
        ("files", files.join(", ")),
        ("output", output.unwrap_or_default()),
    ];
    for (label, fact) in facts.iter().filter(|(_, fact)| !fact.is_empty()) {
        out.line(dim(format!("  {label:<9}")) + fact);
    }
    if !files.is_empty() {
        out.note(Text::from("  ") + command(format!("pawl artifacts {run} '{}' FILE", name(version))));
    }
}

fn print(engine: &Engine, version: &ArtifactView, wanted: &str, out: &Out) -> Result<(), Failure> {
    let Some(file) = version.files.iter().find(|file| file.name == wanted) else {
        if wanted == "output" {
            out.json(&version.output);
            out.content(&format!("{:#}\n", version.output));
            return Ok(());
        }
        let names: Vec<_> =
            ["output"].into_iter().chain(version.files.iter().map(|file| file.name.as_str())).collect();
        let cause = format!("{} has no file `{wanted}`", name(version));
        return Err(Failure::usage(cause).hint(format!("Choose from {}", names.join(", "))));
    };
    let bytes = engine
        .blob(&file.digest)?
        .ok_or_else(|| Failure::internal(format!("`{wanted}` is no longer in the store")))?;
    let text = String::from_utf8_lossy(&bytes);
    out.json(&json!({"name": file.name, "digest": file.digest, "text": text}));
    out.content(&text);
    Ok(())
}

fn rows(engine: &Engine, table: Option<&str>, id: Option<&str>, out: &Out) -> Ending {
    let repository = Engine::repository_at(&cwd()?);
    let rows = match table.zip(id) {
        Some((table, id)) => engine.row_history(repository.as_deref(), table, id)?,
        None => engine.rows(repository.as_deref(), table)?,
    };
    out.json(&rows);
    for RowView { table, id: row, version, value, run, at } in &rows {
        let head = bold(format!("{table} {row}"))
            + dim(format!("  version {version}, by run {run}, {}", local_time(*at)));
        let value = if id.is_some() {
            format!("\n{value:#}")
        } else {
            format!("  {}", brief(&value.to_string(), 60))
        };
        out.line(head + value);
    }
    if rows.is_empty() {
        out.note(
            Text::from("No rows are stored here. For a run's artifacts: ") + command("pawl artifacts last"),
        );
    }
    Ok(Exit::Done)
}
