//! `pawl init --agent`: tells the project's coding agents about pawl. It replaces nothing that is there.

use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

use crate::cli::commands::Ending;
use crate::cli::text::{Text, bold, command};
use crate::cli::{Exit, Failure, Out};

const SERVERS: &str = ".mcp.json";
const SKILL: &str = ".claude/skills/pawl/SKILL.md";
const FRONT_MATTER: &str = "---
name: pawl
description: Hand a bug fix or a feature to pawl, or work on a task from its ledger, through the pawl MCP tools. \
Use it when the user mentions pawl, a pawl run, or a ledger task.
---
";

pub(super) fn run(root: &Path, out: &Out) -> Ending {
    let servers = match fs::read_to_string(root.join(SERVERS)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.map_err(|error| Failure::usage(format!("cannot read {SERVERS}: {error}")))?,
    };
    let skill = (!root.join(SKILL).exists()).then(|| format!("{FRONT_MATTER}\n{}", pawl_server::mcp::GUIDE));
    let mut files = Vec::new();
    for (file, text) in [(SERVERS, with_pawl(&servers)?), (SKILL, skill)] {
        if let Some(text) = &text {
            let path = root.join(file);
            let written = fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(&path, text));
            written.map_err(|error| Failure::usage(format!("cannot write {file}: {error}")))?;
        }
        out.line(Text::from(if text.is_some() { "Wrote " } else { "Kept " }) + bold(file));
        files.push(json!({"file": root.join(file), "written": text.is_some()}));
    }
    out.note(
        Text::from("\nClaude Code reads these when it next starts. For Codex, run ")
            + command("codex mcp add pawl -- pawl mcp"),
    );
    out.json(&json!({"ok": true, "files": files}));
    Ok(Exit::Done)
}

/// The file with pawl among its servers. None if it is there already.
fn with_pawl(text: &str) -> Result<Option<String>, Failure> {
    let unfit = |why: &dyn std::fmt::Display| {
        Failure::usage(format!("cannot add to {SERVERS}: {why}"))
            .hint("Mend it or move it away. Nothing was changed")
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    let mut file: Value =
        serde_json::from_str(if text.is_empty() { "{}" } else { text }).map_err(|why| unfit(&why))?;
    let servers =
        file.as_object_mut().and_then(|file| file.entry("mcpServers").or_insert(json!({})).as_object_mut());
    let servers = servers.ok_or_else(|| unfit(&"it and its `mcpServers` must be objects"))?;
    if servers.contains_key("pawl") {
        return Ok(None);
    }
    servers.insert("pawl".into(), json!({"command": "pawl", "args": ["mcp"]}));
    Ok(Some(format!("{file:#}\n")))
}
