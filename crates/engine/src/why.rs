//! Traces a file or symbol back to the runs, nodes and requests that changed it.
//!
//! Commits name their run and its writers, so this works in any clone. Where the run is still in the
//! store, it also tells which of those writers changed this very place.

use std::collections::HashMap;
use std::path::Path;

use pawl_code::{Place, Repo, Revision, symbols};
use pawl_core::{Report, Verdict, What};
use serde::Serialize;

use crate::edit::editor;
use crate::symbols::locate;
use crate::{Engine, Error, Result};

/// The changes to one file or symbol, newest first.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Why {
    pub file: String,
    pub symbol: Option<String>,
    pub changes: Vec<Cause>,
}

/// One commit that changed it, and what lay behind that.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    pub commit: String,
    pub date: String,
    pub author: String,
    /// `added`, `changed`, `moved` or `renamed`.
    pub change: &'static str,
    /// What it was called before it was moved or renamed.
    pub from: Option<String>,
    /// The branch of pawl's that holds the commit, if the current branch does not.
    pub branch: Option<String>,
    pub subject: String,
    /// None for a commit that pawl did not make.
    pub run: Option<String>,
    pub nodes: Vec<String>,
    pub request: Option<String>,
}

/// A run, as a commit's message tells of it.
struct Mention {
    run: String,
    nodes: Vec<String>,
    request: String,
}

impl Mention {
    /// Each run that a message names. A squash gathers several messages, and indents them.
    fn all_in(message: &str) -> Vec<Self> {
        let (mut all, mut told, mut current) = (Vec::<Self>::new(), Vec::new(), 0);
        for line in message.lines() {
            if let Some(run) = line.trim().strip_prefix("Pawl-Run: ") {
                let request = std::mem::take(&mut told).join("\n").trim().to_owned();
                current = all.iter().position(|known| known.run == run).unwrap_or(all.len());
                all.extend((current == all.len()).then(|| Self {
                    run: run.into(),
                    nodes: Vec::new(),
                    request,
                }));
            } else if let Some((node, mention)) =
                line.trim().strip_prefix("Pawl-Node: ").zip(all.get_mut(current))
            {
                mention.nodes.push(node.into());
            } else {
                told.push(line);
            }
        }
        all
    }
}

impl Engine {
    /// The newest `limit` changes to `FILE` or `FILE::SYMBOL`, in the repository that holds `cwd`.
    pub fn why(&self, cwd: &Path, target: &str, limit: usize) -> Result<Why> {
        let repo = Repo::discover(cwd)?;
        let (file, name) = target.split_once("::").map_or((target, None), |(file, name)| (file, Some(name)));
        let file = locate(&repo, cwd, Path::new(file))?;
        if repo.root().join(&file).is_dir() {
            return Err(Error::usage(
                format!("`./{file}` is a folder"),
                "Name one file, as in `pawl why src/lib.rs`",
            ));
        }
        let symbol = name.map(|name| full_name(&repo, &file, name)).transpose()?;
        let place = Place { file, symbol };
        let history = repo.history(&place, &self.renames(&repo)?, limit)?;
        if history.is_empty() {
            return Err(uncommitted(&place.file));
        }
        let changes =
            history.into_iter().map(|revision| self.cause(&repo, revision)).collect::<Result<_>>()?;
        Ok(Why { file: place.file, symbol: place.symbol, changes })
    }

    fn cause(&self, repo: &Repo, revision: Revision) -> Result<Cause> {
        let Revision { commit, date, author, message, place, before } = revision;
        let mention = self.run_behind(&message, &place);
        let (change, from) = match before {
            None => ("added", None),
            Some(before) if before == place => ("changed", None),
            Some(Place { file, symbol }) if symbol == place.symbol => ("moved", Some(file)),
            Some(Place { file, symbol }) if file == place.file => ("renamed", symbol),
            Some(Place { file, symbol }) => {
                ("renamed", Some(format!("{file}::{}", symbol.unwrap_or_default())))
            }
        };
        Ok(Cause {
            branch: repo.unmerged_branch(&commit)?,
            commit: commit.0,
            date,
            author,
            change,
            from,
            subject: message.lines().take(1).collect(),
            run: mention.as_ref().map(|mention| mention.run.clone()),
            request: mention.as_ref().map(|mention| mention.request.clone()),
            nodes: mention.map(|mention| mention.nodes).unwrap_or_default(),
        })
    }

    /// The run behind a commit's change to `place`. Of several in a squash, none is named by guess.
    fn run_behind(&self, message: &str, place: &Place) -> Option<Mention> {
        let mentions = Mention::all_in(message);
        let is_alone = mentions.len() == 1;
        mentions.into_iter().find_map(|mut mention| {
            // The run may be from another machine, or collected since.
            let stored = self.show(&mention.run).ok().filter(|view| view.summary.id == mention.run);
            if let Some(request) = stored.as_ref().and_then(|view| view.inputs["request"].as_str()) {
                mention.request = request.into();
            }
            let writers = stored.and_then(|_| self.writers_of(&mention.run, place).ok());
            mention.nodes.retain(|node| writers.as_ref().map_or(is_alone, |writers| writers.contains(node)));
            (is_alone || !mention.nodes.is_empty()).then_some(mention)
        })
    }

    /// The nodes of a run whose accepted work changed `place`.
    fn writers_of(&self, run: &str, place: &Place) -> Result<Vec<String>> {
        let (mut heads, mut steps) = (HashMap::new(), Vec::new());
        self.log(run, |logged| {
            let (path, node, scope, parent) = match logged.event.what {
                What::Reported { path, report: Report { verdict: Verdict::Done(done), .. }, .. } => {
                    (path.clone(), path.to_string(), done.scope, done.parent)
                }
                What::Answered { path, answer, .. } => (path.clone(), editor(&path), answer.edits, None),
                _ => return,
            };
            let own = path.scope();
            if let Some(parent) = parent {
                let list = pawl_core::Path::from(own.as_str().rsplit_once('[').unwrap_or_default().0);
                heads.insert(list.scope(), parent.head);
            }
            if let Some(scope) = scope {
                let before = heads.insert(own, scope.head.clone()).unwrap_or(scope.base);
                steps.push((node, before, scope.head));
            }
        })?;
        let (setup, revs) =
            (self.pinned(run)?.setup, steps.iter().flat_map(|(_, before, after)| [before, after]));
        self.steps().fetch(&setup, revs)?;
        let workspace = self.steps().workspace(&setup)?;
        let mut writers = Vec::new();
        for (node, before, after) in steps {
            writers.extend(workspace.mirror.differs(&before, &after, place)?.then_some(node));
        }
        Ok(writers)
    }
}

/// The symbol that `name` stands for in the current branch's `file`, or else in that of one of pawl's branches.
fn full_name(repo: &Repo, file: &str, name: &str) -> Result<String> {
    let mut unclear = None;
    for text in repo.versions(file)? {
        let Some(outline) = symbols::outline(file, &text) else {
            return Err(Error::usage(
                format!("pawl reads no symbols in {file}"),
                format!("Ask about the whole file: `pawl why {file}`"),
            ));
        };
        match outline.find(name) {
            Ok(symbol) => return Ok(symbol.name.clone()),
            // Overloads, and the versions of a function for each platform, have one history.
            Err(_) if outline.symbols.iter().any(|symbol| symbol.name == name) => return Ok(name.into()),
            Err(error) => drop(unclear.get_or_insert(error)),
        }
    }
    Err(unclear.map_or_else(
        || uncommitted(file),
        |error| {
            Error::usage(
                error,
                format!("`pawl symbols {file}` lists them; only what is committed has a history"),
            )
        },
    ))
}

fn uncommitted(file: &str) -> Error {
    Error::usage(format!("no commit holds {file}"), "Check the path, or commit the file first")
}
