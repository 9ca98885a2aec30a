//! Runs a project's `setup` once for each state of its manifests, and shares out what that made.
//!
//! It runs in a tree of its own, with the network. Checkouts can only read the result.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pawl_evidence::{Digest, Rev};
use pawl_sandbox::{Cancel, Exit, Jail, Process};

use super::disk::{self, Lock};
use super::objects::Listing;
use super::pool::Slot;
use super::python::Sources;
use super::shares::{self, Depth, Placing, Share};
use super::workspace::Survey;
use super::{Workspace, caches};
use crate::Error;
use crate::error::At;
use crate::project::{Command, Part};

/// The files that say what a project depends on.
const MANIFESTS: &str = "**/{Cargo.toml,Cargo.lock,go.mod,go.sum,go.work,package.json,package-lock.json,\
    npm-shrinkwrap.json,pnpm-lock.yaml,pnpm-workspace.yaml,yarn.lock,bun.lock,bun.lockb,.npmrc,pyproject.toml,\
    setup.py,setup.cfg,uv.lock,poetry.lock,pdm.lock,Pipfile,Pipfile.lock,*requirements*.txt,requirements/*,\
    Gemfile,Gemfile.lock,composer.json,composer.lock,pom.xml,*.gradle,*.gradle.kts,*.csproj,mix.exs,mix.lock}";
/// Where in the downloads uv puts the interpreters that it installs.
pub(super) const PYTHONS: &str = "python";
/// How much of a failed command's output goes into the error.
const LOG_BYTES: usize = 8 << 10;

/// What a `setup` left.
pub(super) struct Prepared {
    pub(super) tree: PathBuf,
    pub(super) shares: Vec<Share>,
}

impl Workspace {
    /// Where `setup` keeps what it downloads.
    pub(super) fn downloads(&self) -> PathBuf {
        self.folder.join("setup/downloads")
    }

    /// The result of the project's `setup` for `rev`, if it has one. It runs now if it has not yet.
    pub(super) fn set_up(
        &self,
        rev: &Rev,
        listing: &Listing,
        survey: &Survey,
        cancel: &Cancel,
    ) -> Result<Option<Prepared>, Error> {
        let commands: Vec<_> = self.project.parts().filter_map(|part| Some((part, part.setup()?))).collect();
        if commands.is_empty() {
            return Ok(None);
        }
        // A default `setup` only downloads, and has no use for an environment.
        let installs = self.project.parts().any(|part| part.commands.get("setup").is_some());
        let shares: Vec<&Share> =
            survey.shares.iter().filter(|share| installs || !share.is_environment()).collect();
        let slot = Slot { folder: self.folder.join("setup").join(self.key(&commands, listing, &shares)) };
        let record = slot.folder.join("made.json");
        let recorded = || {
            let shares = serde_json::from_slice(&fs::read(&record).ok()?).ok()?;
            Some(Prepared { tree: slot.tree(), shares })
        };
        let _lock = loop {
            if let Some(prepared) = recorded() {
                return Ok(Some(prepared));
            }
            match Lock::try_take(&self.folder.join("setup.lock"))? {
                Some(lock) if recorded().is_none() => break lock,
                None if cancel.wait(Duration::from_millis(20)) => return Err(Error::Cancelled),
                Some(_) | None => {}
            }
        };

        disk::empty(&slot.folder)?;
        let tree = slot.work_tree(&self.mirror);
        tree.reset(&rev.tree)?;

        let mut jail = Jail { network: true, ..self.jail(&slot, survey)? };
        let placing = Placing { slot: &slot, listing, sources: &Sources::new(), depth: Depth::Copied };
        let placed = placing.place(&shares, &mut jail)?;
        let downloads = self.downloads();
        caches::provide(&downloads, listing, [slot.tree()].iter(), None, &mut jail)?;
        for (name, folder) in
            [("XDG_CACHE_HOME", ""), ("npm_config_cache", "npm"), ("UV_PYTHON_INSTALL_DIR", PYTHONS)]
        {
            jail.env.insert(name.into(), downloads.join(folder).to_string_lossy().into_owned());
        }
        jail.env.insert("POETRY_VIRTUALENVS_IN_PROJECT".into(), "true".into());
        self.show_history(&slot, rev, &[], &mut jail)?;
        commands.iter().try_for_each(|(part, command)| run(&jail, part, command, cancel))?;

        let share = |path: &str| Share {
            path: path.trim_end_matches('/').into(),
            origin: slot.tree(),
            seen_at: jail.cwd().into(),
        };
        let mut made: Vec<Share> = tree.untracked()?.iter().map(|path| share(path)).collect();
        // Plain files keep coming from the user, who may have generated them again since.
        made.retain(|made| made.is_environment() || !placed.iter().any(|given| given.path == made.path));
        // pawl reads these outside the sandbox, so none may be a link to something else.
        made.retain(|made| !made.source().is_symlink() && !made.path.ends_with("__pycache__"));
        let draft = record.with_extension("new");
        disk::create(&draft, serde_json::json!(made).to_string())?;
        fs::rename(&draft, &record).at(&record)?;
        Ok(Some(Prepared { tree: slot.tree(), shares: made }))
    }

    /// Names the state of what checkouts take from the user's folder. It changes when they install a package.
    pub fn environment(&self) -> Result<Digest, Error> {
        let survey = self.survey(false)?;
        let state = |share: &Share| {
            let is_file = share.source().is_file();
            (share.path.clone(), if is_file { digest(share) } else { contents(share) })
        };
        Ok(Digest::of(serde_json::json!(survey.shares.iter().map(state).collect::<Vec<_>>()).to_string()))
    }

    /// Names all that the result depends on.
    fn key(&self, commands: &[(Part<'_>, Command)], listing: &Listing, shares: &[&Share]) -> String {
        let manifests = shares::globs([MANIFESTS.to_owned()].into_iter());
        let scripts: Vec<PathBuf> = commands
            .iter()
            .flat_map(|(part, command)| {
                command
                    .run
                    .words()
                    .into_iter()
                    .map(|word| Path::new(part.root).join(word.trim_start_matches("./")))
            })
            .collect();
        let inputs = listing.iter().filter(|(path, _)| {
            manifests.is_match(path) || scripts.iter().any(|script| script == Path::new(path))
        });
        let inputs: Vec<_> = inputs.map(|(path, entry)| (path, &entry.oid)).collect();
        let commands: Vec<_> = commands.iter().map(|(part, command)| (part.root, command)).collect();
        let shares: Vec<_> = shares.iter().map(|share| (&share.path, contents(share))).collect();
        let facts = serde_json::json!([self.backend, commands, inputs, shares]);
        Digest::of(facts.to_string()).as_str()[..16].to_owned()
    }
}

/// What tells one state of a share from another: the packages in an environment, or a lock file's digest.
fn contents(share: &Share) -> Vec<String> {
    let source = share.source();
    if share.path.ends_with(".lock") {
        return digest(share);
    }
    // A folder in `node_modules` does not carry its version in its name, but npm and pnpm keep a list.
    let lists = [".package-lock.json", ".pnpm/lock.yaml"].map(|list| fs::read(source.join(list)).ok());
    let versions_of_node = lists.into_iter().flatten().map(|list| Digest::of(list).to_string());
    let versions = disk::names(&source.join("lib")).into_iter();
    let packages =
        versions.flat_map(|version| disk::names(&source.join("lib").join(version).join("site-packages")));
    packages
        .chain(disk::names(&source))
        .filter(|name| !name.starts_with(['.', '_']))
        .chain(versions_of_node)
        .collect()
}

fn digest(share: &Share) -> Vec<String> {
    vec![Digest::of(fs::read(share.source()).unwrap_or_default()).to_string()]
}

fn run(jail: &Jail, part: &Part<'_>, command: &Command, cancel: &Cancel) -> Result<(), Error> {
    let mut env = command.env.clone();
    env.entry("PATH".into()).or_insert_with(|| {
        format!("{}:{}", jail.cwd().join(part.root).join(".venv/bin").display(), jail.search_path())
    });
    let process = Process {
        env,
        timeout: command.timeout(),
        folder: part.root.into(),
        merge_stderr: true,
        cap: LOG_BYTES,
        ..Process::new(command.run.argv())
    };
    let finished = jail.run(&process, cancel)?;
    let ending = match finished.exit {
        Exit::Code(0) => return Ok(()),
        Exit::Cancelled => return Err(Error::Cancelled),
        Exit::TimedOut => "\nIt ran out of time.",
        Exit::Code(_) | Exit::Signal(_) => "",
    };
    Err(Error::Setup { command: command.to_string(), log: format!("{}{ending}", finished.stdout.trim_end()) })
}
