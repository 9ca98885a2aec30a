//! The files by which a project instructs and configures agents, as they were at the run's base.
//!
//! Agents get them from here rather than from their checkout, so no node can instruct a later one.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::Error;

/// Files of instructions, which count at any depth.
const GUIDES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];
/// Folders of skills, subagents and the like.
const FOLDERS: [&str; 9] = [
    ".agents/skills/",
    ".claude/agents/",
    ".claude/commands/",
    ".claude/rules/",
    ".claude/skills/",
    ".codex/agents/",
    ".codex/skills/",
    ".gemini/agents/",
    ".gemini/skills/",
];
/// Files that can name hooks and MCP servers.
const SETTINGS: [&str; 7] = [
    ".claude/settings.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
];
/// Past this much, the guides of deeper folders are only named.
const GUIDE_BYTES: usize = 64 * 1024;

/// A project's files for agents.
#[derive(Clone, Debug, Default)]
pub struct Instructions {
    /// By path from the repository's root: those that [`Instructions::wants`].
    pub files: BTreeMap<String, Vec<u8>>,
    /// Whether the user has agreed to run the hooks and MCP servers that they name.
    pub trusted: bool,
}

impl Instructions {
    /// Whether this file of a repository belongs in [`Instructions::files`].
    pub fn wants(path: &str) -> bool {
        GUIDES.contains(&split(path).1)
            || FOLDERS.iter().any(|folder| path.starts_with(folder))
            || Self::needs_trust(path)
    }

    /// Whether such files are kept at or below this path, so that a link there stands for them.
    pub fn wants_below(path: &str) -> bool {
        Self::wants(path)
            || FOLDERS.iter().filter_map(|folder| folder.strip_prefix(path)).any(|rest| rest.starts_with('/'))
    }

    /// Whether this file can make an agent run a program, and so is used only with the user's trust.
    pub fn needs_trust(path: &str) -> bool {
        SETTINGS.contains(&path)
    }

    /// The project's instructions as one text. Of the guides in one folder, the agent's `own` is taken
    /// if it is there.
    pub(crate) fn guide(&self, own: &str) -> String {
        let mut chosen = BTreeMap::new();
        for (path, bytes) in &self.files {
            let (folder, name) = split(path);
            let key = (folder.matches('/').count(), folder);
            if GUIDES.contains(&name) && (name == own || !chosen.contains_key(&key)) {
                chosen.insert(key, (path, bytes));
            }
        }
        let mut guide = String::new();
        for ((depth, folder), (path, bytes)) in chosen {
            let _ = if depth > 0 && guide.len() + bytes.len() > GUIDE_BYTES {
                writeln!(guide, "Read {path} before you work in {folder}\n")
            } else {
                writeln!(guide, "# The project's {path}\n\n{}\n", self.with_imports(folder, bytes))
            };
        }
        guide
    }

    /// Replaces a line such as `@AGENTS.md`, by which one guide includes another.
    fn with_imports(&self, folder: &str, bytes: &[u8]) -> String {
        let import = |line: &str| self.files.get(&format!("{folder}{}", line.trim().strip_prefix('@')?));
        let lines = text(bytes)
            .lines()
            .map(|line| import(line).map_or(line.into(), |file| text(file)))
            .collect::<Vec<_>>();
        lines.join("\n")
    }

    /// The files below a folder, by their paths from it.
    pub(crate) fn below<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let files = self.files.iter().filter(|(path, _)| !Self::needs_trust(path));
        files.filter_map(move |(path, bytes)| Some((path.strip_prefix(folder)?, bytes.as_slice())))
    }

    /// A file's text, whether or not the user trusts it.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        self.files.get(path).map(|bytes| text(bytes))
    }

    /// A file of settings, if the user trusts it.
    pub(crate) fn settings(&self, path: &str) -> Option<String> {
        self.text(path).filter(|_| self.trusted)
    }

    /// Whether an agent that reads these files from `checkout` would find some, and only what the user trusts.
    pub(crate) fn are_trusted_in(&self, checkout: &Path, paths: &[&str]) -> bool {
        let is_same = |path: &&str| match (checkout.join(path).symlink_metadata(), self.files.get(*path)) {
            (Ok(found), Some(base)) => {
                found.is_file() && fs::read(checkout.join(path)).is_ok_and(|bytes| bytes == *base)
            }
            (found, base) => found.is_err() && base.is_none(),
        };
        paths.iter().any(|path| self.settings(path).is_some()) && paths.iter().all(is_same)
    }

    /// A file of settings as JSON, if the user trusts it.
    pub(crate) fn json(&self, path: &str) -> Result<Option<Value>, Error> {
        let invalid = |error| Error::Invalid(format!("the project's {path} is not valid: {error}"));
        self.settings(path).map(|text| serde_json::from_str(&text).map_err(invalid)).transpose()
    }
}

/// A path's folder, with its last slash, and its name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project(files: &[(&str, &str)]) -> Instructions {
        assert!(files.iter().all(|(path, _)| Instructions::wants(path)));
        Instructions {
            files: files.iter().map(|&(path, text)| (path.into(), text.into())).collect(),
            trusted: false,
        }
    }

    #[test]
    fn an_agent_gets_its_own_guide_or_else_anothers() {
        let project = project(&[
            ("AGENTS.md", "\u{feff}Use tabs."),
            ("CLAUDE.md", "@AGENTS.md\r\nBe brief."),
            ("Api/AGENTS.md", "No panics."),
        ]);
        assert_eq!(
            project.guide("CLAUDE.md"),
            "# The project's CLAUDE.md\n\nUse tabs.\nBe brief.\n\n# The project's Api/AGENTS.md\n\nNo panics.\n\n"
        );
        assert!(!project.guide("AGENTS.md").contains("Be brief"));
    }

    #[test]
    fn trust_in_the_bases_settings_does_not_cover_a_checkouts() {
        let (checkout, paths) = (tempfile::tempdir().unwrap(), ["opencode.json", "opencode.jsonc"]);
        let project = Instructions { trusted: true, ..project(&[(paths[0], "{}")]) };
        let after = |path, text| {
            fs::write(checkout.path().join(path), text).unwrap();
            project.are_trusted_in(checkout.path(), &paths)
        };
        assert_eq!(
            [after(paths[0], "{ }"), after(paths[0], "{}"), after(paths[1], "{}")],
            [false, true, false]
        );
    }

    #[test]
    fn settings_are_withheld_until_trusted() {
        let mut project = project(&[(".claude/settings.json", "{}"), (".claude/agents/a.md", "")]);
        assert_eq!(project.settings(".claude/settings.json"), None);
        assert_eq!(project.below(".claude/").map(|(path, _)| path).collect::<Vec<_>>(), ["agents/a.md"]);
        project.trusted = true;
        assert_eq!(project.settings(".claude/settings.json").as_deref(), Some("{}"));
    }
}
