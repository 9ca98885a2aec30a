//! Runs a project's `setup` once for each state of its manifests, and shares out what that made.
//!
//! It runs in a tree of its own, with the network. Checkouts can only read the result. It can run any of
//! its tree's code, so what it makes of a tree that is not accepted serves no check of another tree.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pawl_evidence::{Digest, Rev};
use pawl_sandbox::{Exit, Jail, Process};

use super::disk::{self, Lock};
use super::objects::Listing;
use super::pool::{Purpose, Slot};
use super::python::Sources;
use super::shares::{self, Depth, Placing, Share};
use super::workspace::Survey;
use super::{Watch, Workspace, caches, corepack, registries};
use crate::project::{Command, Part};
use crate::tree::text_of;
use crate::{Error, Mode};

/// The files that say what a project depends on.
const MANIFESTS: &str = "**/{Cargo.toml,Cargo.lock,go.mod,go.sum,go.work,package.json,package-lock.json,\
    npm-shrinkwrap.json,pnpm-lock.yaml,pnpm-workspace.yaml,yarn.lock,bun.lock,bun.lockb,\
    bunfig.toml,.npmrc,.yarnrc,.yarnrc.yml,.pnpmfile.cjs,patches/*.patch,.nvmrc,.node-version,.tool-versions,mise.toml,\
    .python-version,uv.toml,poetry.toml,pyproject.toml,\
    setup.py,setup.cfg,uv.lock,poetry.lock,pdm.lock,Pipfile,Pipfile.lock,*requirements*.txt,requirements/*,\
    Gemfile,Gemfile.lock,composer.json,composer.lock,pom.xml,*.gradle,*.gradle.kts,*.csproj,mix.exs,mix.lock}";
const CARGO_SETTINGS: &str =
    "**/{.cargo,.cargo/config,.cargo/config.toml,rust-toolchain,rust-toolchain.toml}";
/// What a `setup` installs may be built for one version of these.
const INTERPRETERS: [&str; 6] = ["python3", "python", "node", "bun", "ruby", "php"];
/// Where in the downloads uv puts the interpreters that it installs.
pub(super) const PYTHONS: &str = "python";
/// Lists the shares of a `setup` that succeeded.
const MADE: &str = "made.json";
/// How much of a failed command's output goes into the error.
const LOG_BYTES: usize = 8 << 10;

/// What a `setup` left.
pub(super) struct Prepared {
    pub(super) slot: Slot,
    pub(super) shares: Vec<Share>,
}

impl Workspace {
    /// Where the `setup` of accepted trees keeps what it downloads.
    pub(super) fn downloads(&self) -> PathBuf {
        self.folder.join("setup/downloads")
    }

    /// The result of the project's `setup` for `rev`, if it has one. It runs now if it has not yet.
    pub(super) fn set_up(
        &self,
        rev: &Rev,
        purpose: Purpose,
        listing: &Listing,
        survey: &Survey,
        watch: &dyn Watch,
    ) -> Result<Option<Prepared>, Error> {
        let mut commands: Vec<_> =
            self.project.parts().filter_map(|part| Some((part, part.setup()?))).collect();
        if commands.iter().any(|(_, command)| command.lazy) && self.has_the_users_manifests(listing)? {
            let is_installed = |part: &Part| {
                survey.shares.iter().any(|share| {
                    share.is_environment() && Path::new(&share.path).parent() == Some(part.root.as_ref())
                })
            };
            commands.retain(|(part, command)| !(command.lazy && is_installed(part)));
        }
        if commands.is_empty() {
            return Ok(None);
        }
        // A default `setup` only downloads, and has no use for an environment.
        let installs = commands.iter().any(|(part, _)| part.installs());
        let shares: Vec<&Share> =
            survey.shares.iter().filter(|share| installs || !share.is_environment()).collect();
        let (all, key) = (self.folder.join("setup"), self.key(&commands, listing, &shares));
        let is_accepted =
            self.mirror.is_accepted(&rev.tree) || !installs && self.cargo_runs_nothing_of(listing)?;
        let own = match purpose {
            _ if is_accepted => key.clone(),
            Purpose::Check | Purpose::Command { .. } => format!("{key}-{}", rev.tree),
            Purpose::Agent | Purpose::Folder => format!("{key}-{}", purpose.pool()),
        };
        let recorded = || {
            [&key, &own].into_iter().find_map(|name| {
                let slot = Slot { folder: all.join(name) };
                let shares = serde_json::from_slice(&fs::read(slot.folder.join(MADE)).ok()?).ok()?;
                Some(Prepared { slot, shares })
            })
        };
        let _lock = loop {
            if let Some(prepared) = recorded() {
                return Ok(Some(prepared));
            }
            match Lock::try_take(&self.folder.join("setup.lock"))? {
                Some(lock) if recorded().is_none() => break lock,
                None if watch.cancel().wait(Duration::from_millis(20)) => return Err(Error::Cancelled),
                Some(_) | None => {}
            }
        };

        let slot = Slot { folder: all.join(&own) };
        disk::empty(&slot.folder)?;
        let tree = slot.work_tree(&self.mirror);
        tree.reset(&rev.tree)?;

        let mut jail = Jail { network: true, ..self.jail(&slot, survey)? };
        let placing = Placing { slot: &slot, listing, sources: &Sources::new(), depth: Depth::Copied };
        let placed = placing.place(&shares, &mut jail)?;
        let (downloads, stock) =
            if is_accepted { (self.downloads(), None) } else { (slot.cache(), Some(self.downloads())) };
        caches::provide(&downloads, listing, [slot.tree()].iter(), stock.as_slice(), &mut jail)?;
        corepack::provide(listing, None, &mut jail)?;
        registries::provide(&jail.home)?;
        for (name, folder) in
            [("XDG_CACHE_HOME", ""), ("npm_config_cache", "npm"), ("UV_PYTHON_INSTALL_DIR", PYTHONS)]
        {
            jail.env.insert(name.into(), downloads.join(folder).to_string_lossy().into_owned());
        }
        for name in ["POETRY_VIRTUALENVS_IN_PROJECT", "PIP_NO_INPUT"] {
            jail.env.insert(name.into(), "true".into());
        }
        tree.show_history(rev, &[])?;
        commands.iter().try_for_each(|(part, command)| run(&jail, part, command, watch))?;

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
        disk::replace(&slot.folder.join(MADE), serde_json::json!(made).to_string())?;
        Ok(Some(Prepared { slot, shares: made }))
    }

    /// Whether a tree's cargo settings are the accepted ones, and those name no program to stand in for `rustc`.
    fn cargo_runs_nothing_of(&self, listing: &Listing) -> Result<bool, Error> {
        let (settings, base) =
            (shares::globs([CARGO_SETTINGS.to_owned()].into_iter()), self.mirror.last_accepted());
        for (path, entry) in listing.iter().filter(|(path, _)| settings.is_match(path)) {
            let accepted = base.as_ref().map(|base| self.mirror.read(base, path)).transpose()?.flatten();
            let file = self.mirror.file(path, Some(entry))?;
            if file != accepted || entry.mode == Mode::Link || text_of(file.as_ref()).contains("rustc") {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether each manifest reads as it does in the user's folder, so that what they installed fits this tree too.
    fn has_the_users_manifests(&self, listing: &Listing) -> Result<bool, Error> {
        let manifests = shares::globs([MANIFESTS.to_owned()].into_iter());
        let plain = |bytes: Vec<u8>| Vec::from_iter(bytes.into_iter().filter(|byte| *byte != b'\r'));
        for (path, entry) in listing.iter().filter(|(path, _)| manifests.is_match(path)) {
            let own = self.mirror.file(path, Some(entry))?.map(|file| plain(file.bytes));
            if own != fs::read(self.repo.root().join(path)).ok().map(plain) {
                return Ok(false);
            }
        }
        Ok(true)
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
        let manifests = shares::globs([MANIFESTS, CARGO_SETTINGS].into_iter().map(String::from));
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
        let interpreters = commands.iter().any(|(part, _)| part.installs()).then(interpreters);
        let commands: Vec<_> = commands.iter().map(|(part, command)| (part.root, command)).collect();
        let shares: Vec<_> = shares.iter().map(|share| (&share.path, contents(share))).collect();
        let facts = serde_json::json!([self.backend, commands, inputs, shares, interpreters]);
        Digest::of(facts.to_string()).as_str()[..16].to_owned()
    }
}

/// A text that changes when an interpreter on the `PATH` does. Every checkout asks, so it is kept for a moment.
fn interpreters() -> String {
    static LAST: Mutex<Option<(Instant, String)>> = Mutex::new(None);
    let mut last = LAST.lock();
    last.take_if(|(at, _)| at.elapsed() > Duration::from_secs(5));
    last.get_or_insert_with(|| (Instant::now(), describe_interpreters())).1.clone()
}

fn describe_interpreters() -> String {
    let mut text = String::new();
    for program in INTERPRETERS.iter().flat_map(which::which) {
        let (Ok(real), Ok(file)) = (program.canonicalize(), program.metadata()) else { continue };
        // A version manager's stand-in stays the same, so only all that is installed can tell.
        if program.parent().is_some_and(|folder| folder.ends_with("shims")) || real.ends_with("volta-shim") {
            return pawl_sandbox::installed(&[]);
        }
        text += &format!("{} {} {:?}\n", real.display(), file.len(), file.modified().ok());
    }
    text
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

fn run(jail: &Jail, part: &Part<'_>, command: &Command, watch: &dyn Watch) -> Result<(), Error> {
    let mut env = command.env.clone();
    env.entry("PATH".into()).or_insert_with(|| {
        format!("{}:{}", jail.cwd().join(part.root).join(".venv/bin").display(), jail.search_path())
    });
    let process = Process {
        env,
        timeout: command.timeout().min(watch.time_left()),
        folder: part.root.into(),
        merge_stderr: true,
        cap: LOG_BYTES,
        ..Process::new(command.run.argv())
    };
    watch.progress(&command.to_string());
    let finished = jail.run(&process, watch.cancel())?;
    let ending = match finished.exit {
        Exit::Code(0) => return Ok(()),
        Exit::Cancelled => return Err(Error::Cancelled),
        Exit::TimedOut if watch.time_left().is_zero() => return Err(Error::OutOfTime),
        Exit::TimedOut => "\nIt ran out of time.",
        Exit::Code(_) | Exit::Signal(_) => "",
    };
    Err(Error::Setup { command: command.to_string(), log: format!("{}{ending}", finished.stdout.trim_end()) })
}
