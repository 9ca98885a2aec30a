//! The project's standing instructions: Markdown files in `.pawl/rules/`, read once when a run starts.

use std::path::Path;
use std::{fs, io};

use pawl_code::gate::Globs;
use serde::{Deserialize, Serialize};

use crate::Error;

const FOLDER: &str = ".pawl/rules";

/// One rule, and where it applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// Its file's name.
    pub name: String,
    pub text: String,
    pub limits: Limits,
}

/// A rule's front matter. An empty list limits nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub roles: Vec<String>,
    pub workflows: Vec<String>,
    pub paths: Vec<String>,
}

impl Rule {
    /// The rules of the project that holds `folder`, in the order of their names.
    pub fn of(folder: &Path) -> Result<Vec<Self>, Error> {
        let root = crate::prepare::project_root(folder);
        let unreadable =
            |name: &str, error| Error::configuration(format!("cannot read {FOLDER}/{name}: {error}"));
        let entries = match fs::read_dir(root.join(FOLDER)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>),
        };
        let mut paths: Vec<_> =
            entries.map_err(|error| unreadable("", error))?.iter().map(fs::DirEntry::path).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        paths.sort();
        let read = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // A link in a cloned repository could otherwise put any of the user's files into a prompt.
            let real = path.canonicalize().map_err(|error| unreadable(&name, error))?;
            if !root.canonicalize().is_ok_and(|root| real.starts_with(root)) {
                return Err(Error::policy(format!("{FOLDER}/{name} is a link that leaves the project"))
                    .with_hint("Copy the rule into the project".to_owned()));
            }
            Self::parse(&name, &fs::read_to_string(real).map_err(|error| unreadable(&name, error))?)
        };
        paths.iter().map(|path| read(path)).collect()
    }

    fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let file = format!("{FOLDER}/{name}");
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n") + "\n";
        let (front, body) = match text.strip_prefix("---").filter(|rest| rest.starts_with('\n')) {
            None => ("", text.as_str()),
            Some(rest) => rest.split_once("\n---\n").ok_or_else(|| {
                Error::configuration(format!("the front matter of {file} does not end"))
                    .with_hint("Close it with a line of `---`".to_owned())
            })?,
        };
        let limits: Limits = match front.trim() {
            "" => Limits::default(),
            _ => pawl_graph::yaml::from_str(&file, front)?,
        };
        Globs::new(&limits.paths).map_err(|error| Error::configuration(format!("{file}: {error}")))?;
        Ok(Self { name: name.into(), text: body.trim().into(), limits })
    }

    /// Whether it applies to this role, in one of these workflows, with these files in play.
    pub(crate) fn applies(&self, role: &str, workflows: [&str; 2], files: &[String]) -> Result<bool, Error> {
        let Limits { roles, workflows: named, paths } = &self.limits;
        let globs = Globs::new(paths)?;
        Ok((roles.is_empty() || roles.iter().any(|name| name == role))
            && (named.is_empty() || named.iter().any(|name| workflows.contains(&name.as_str())))
            && (paths.is_empty() || files.iter().any(|file| globs.cover(file))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_saved_on_windows_reads_like_a_clean_one() {
        let clean = Rule::parse("a.md", "---\nroles: [coder]\n---\nBe brief.\nBe kind.").unwrap();
        let saved = Rule::parse("a.md", "\u{feff}---\r\nroles: [coder]\r\n---\r\nBe brief.\r\nBe kind.\r\n");
        assert_eq!(saved.unwrap(), clean);
        assert_eq!((clean.text.as_str(), clean.limits.roles), ("Be brief.\nBe kind.", vec!["coder".into()]));
    }

    #[test]
    fn bad_front_matter_is_refused() {
        for text in ["---\nrole: [coder]\n---\nx", "---\nroles: [coder]\nx", "---\npaths: ['a[']\n---\nx"] {
            let error = Rule::parse("a.md", text).unwrap_err().to_string();
            assert!(error.contains(".pawl/rules/a.md"), "{error}");
        }
    }

    #[test]
    fn every_limit_must_fit() {
        let rule =
            Rule::parse("a.md", "---\nroles: [coder]\nworkflows: [fix]\npaths: [web/**]\n---\nx").unwrap();
        let applies = |role, root, file: &str| rule.applies(role, [root, "task"], &[file.into()]).unwrap();
        assert!(applies("coder", "fix", "web/a.ts"));
        assert!(!applies("tester", "fix", "web/a.ts"));
        assert!(!applies("coder", "feature", "web/a.ts"));
        assert!(!applies("coder", "fix", "src/a.rs"));
    }
}
