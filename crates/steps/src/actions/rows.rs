//! `put` and `get`: named, versioned JSON rows that outlive a run.

use pawl_core::Done;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Context, Error, Put, Row, Shelf};

#[derive(Deserialize)]
struct Arguments {
    table: String,
    id: String,
    #[serde(default)]
    value: Value,
    version: Option<u64>,
}

pub(super) fn put(cx: &Context) -> Result<Done, Error> {
    let Arguments { table, id, mut value, version: expected } = cx.with()?;
    cx.io.secrets().redact_value(&mut value);

    // A crash can come between the write and its report. The version that the first try saw tells a
    // later one whether the write was made, so it is neither repeated nor taken for a conflict.
    let written = match cx.io.kept::<u64>(Shelf::Memo, "before")? {
        Some(before) => cx.io.row(&table, &id, Some(before + 1))?.filter(|row| row.value == value),
        None => {
            let before = cx.io.row(&table, &id, None)?.map_or(0, |row| row.version);
            cx.io.keep(Shelf::Memo, "before", &before)?;
            None
        }
    };
    let put = match written {
        Some(row) => Put::Stored(row.version),
        None => cx.io.put_row(&table, &id, value, expected)?,
    };
    let (outcome, version, summary) = match put {
        Put::Stored(version) => ("stored", version, format!("{table}/{id}, version {version}")),
        Put::Conflict(version) => ("conflict", version, format!("{table}/{id} is at version {version}")),
    };
    Ok(Done { summary, ..Done::new(outcome, json!({"version": version})) })
}

pub(super) fn get(cx: &Context) -> Result<Done, Error> {
    let Arguments { table, id, version, .. } = cx.with()?;
    Ok(match cx.io.row(&table, &id, version)? {
        Some(Row { value, version }) => Done {
            summary: format!("{table}/{id}, version {version}"),
            ..Done::new("found", json!({"value": value, "version": version}))
        },
        None => Done {
            summary: format!("{table}/{id}"),
            ..Done::new("missing", json!({"value": null, "version": 0}))
        },
    })
}
