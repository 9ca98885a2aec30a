//! The caches that a checkout keeps between uses: downloaded dependencies, and what cargo and Go built.
//!
//! Each belongs to one slot, whose files get the current time whenever they change, so neither tool can
//! take an old result for a new one. Settings lie in the scratch home and are written afresh each time.

use std::path::{Path, PathBuf};
use std::{env, fs};

use pawl_sandbox::{Jail, without_logins};
use serde::Deserialize;

use super::disk;
use super::objects::Listing;
use crate::Error;
use crate::tree::split;

/// The tables of the user's cargo settings that say where crates come from.
const CARGO_TABLES: &[&str] = &["source", "registries", "http", "net"];

/// Go's build cache, which is of use at any path. It holds the standard library, which takes long to build.
pub(super) const PORTABLE: &str = "go-build";

/// Gives `jail` its caches in `cache`, stocked from the user's and from `downloads`, which are earlier such caches.
///
/// The lock files in `trees` say what is needed.
pub(super) fn provide<'a>(
    cache: &Path,
    listing: &Listing,
    trees: impl Iterator<Item = &'a PathBuf>,
    downloads: &[PathBuf],
    jail: &mut Jail,
) -> Result<(), Error> {
    let holding = |name| {
        listing.paths.iter().map(|path| split(path)).filter(move |file| file.1 == name).map(|file| file.0)
    };
    let cache = disk::real_folder(cache.parent().unwrap_or(cache), cache.file_name().unwrap_or_default())?;
    jail.write.push(cache.clone());
    if holding("Cargo.toml").next().is_some() {
        let locks =
            trees.flat_map(|tree| holding("Cargo.toml").map(|folder| tree.join(folder).join("Cargo.lock")));
        cargo(&cache, locks, downloads, jail)?;
    }
    if holding("go.mod").next().is_some() {
        go(&cache, downloads, jail);
    }
    Ok(())
}

/// Whether a tree has code that is built into them.
pub(super) fn are_used(listing: &Listing) -> bool {
    listing.paths.iter().any(|path| matches!(split(path).1, "Cargo.toml" | "go.mod"))
}

/// Makes cargo and Go build their test programs, and start `true` in place of each.
pub(super) fn build_only(jail: &mut Jail) -> Result<(), Error> {
    jail.env.insert("GOFLAGS".into(), "-exec=true".into());
    let path = jail.home.join(".cargo/config.toml");
    let settings = fs::read_to_string(&path).unwrap_or_default();
    disk::replace(&path, settings + "\n[target.'cfg(all())']\nrunner = 'true'\n")
}

fn set(jail: &mut Jail, name: &str, path: &Path) {
    jail.env.insert(name.into(), path.to_string_lossy().into_owned());
}

/// The folder that a variable names, or else `usual` in the user's home.
fn users(variable: &str, usual: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual)))
}

#[derive(Deserialize)]
struct CargoLock {
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<String>,
}

fn cargo(
    cache: &Path,
    locks: impl Iterator<Item = PathBuf>,
    downloads: &[PathBuf],
    jail: &mut Jail,
) -> Result<(), Error> {
    let (home, own) = (jail.home.join(".cargo"), users("CARGO_HOME", ".cargo"));
    for store in ["registry", "git"] {
        disk::link(&home.join(store), &disk::real_folder(cache, Path::new("cargo").join(store))?)?;
    }
    if let Some(settings) = own.as_deref().and_then(cargo_settings) {
        disk::create(&home.join("config.toml"), settings)?;
    }
    set(jail, "CARGO_HOME", &home);
    set(jail, "CARGO_TARGET_DIR", &cache.join("target"));

    let locks = locks.filter(|lock| !lock.is_symlink());
    let locks = locks.filter_map(|lock| toml::from_str::<CargoLock>(&fs::read_to_string(lock).ok()?).ok());
    let packages: Vec<Package> = locks.flat_map(|lock| lock.package).collect();
    for stock in downloads.iter().map(|downloads| downloads.join("cargo")).chain(own) {
        let stock = Stock {
            registries: disk::names(&stock.join("registry/cache")),
            from: stock,
            to: cache.join("cargo"),
        };
        packages.iter().try_for_each(|package| stock.supply(package))?;
    }
    Ok(())
}

/// Where the user's cargo gets crates from, without any login.
fn cargo_settings(home: &Path) -> Option<String> {
    // If both are there, cargo reads the older name.
    let text = ["config", "config.toml"].iter().find_map(|name| fs::read_to_string(home.join(name)).ok())?;
    let mut settings: toml::Table = text.parse().ok()?;
    settings.retain(|table, _| CARGO_TABLES.contains(&table));
    let registries = settings.get_mut("registries").and_then(toml::Value::as_table_mut);
    for (_, registry) in registries.into_iter().flatten() {
        registry.as_table_mut()?.retain(|key, _| matches!(key, "index" | "protocol"));
    }
    if let Some(http) = settings.get_mut("http") {
        // A proxy's address needs no scheme.
        http.as_table_mut()?.retain(|_, value| !value.as_str().is_some_and(|text| text.contains('@')));
    }
    Some(without_logins(&settings.to_string()))
}

/// One of Go's settings: from the environment, or else as `go env -w` wrote it.
fn go_setting(name: &str) -> Option<String> {
    let written = || {
        let usual = || Some(users("XDG_CONFIG_HOME", ".config")?.join("go/env"));
        let text = fs::read_to_string(env::var_os("GOENV").map(PathBuf::from).or_else(usual)?).ok()?;
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=').map(String::from))
    };
    env::var(name).ok().filter(|value| !value.is_empty()).or_else(written)
}

/// Copies from one cargo home to another, so that what is already on this machine needs no network.
struct Stock {
    from: PathBuf,
    to: PathBuf,
    registries: Vec<String>,
}

impl Stock {
    fn supply(&self, Package { name, version, source }: &Package) -> Result<(), Error> {
        let is_plain =
            |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte));
        let (Some(source), true) = (source, is_plain(name) && is_plain(version)) else { return Ok(()) };
        if let Some(address) = source.strip_prefix("git+") {
            let repository =
                split(address.split(['?', '#']).next().unwrap_or_default()).1.trim_end_matches(".git");
            let clones = disk::names(&self.from.join("git/db"));
            let is_it = |clone: &&String| {
                clone.rsplit_once('-').is_some_and(|(n, _)| n.eq_ignore_ascii_case(repository))
            };
            return clones
                .iter()
                .filter(is_it)
                .try_for_each(|clone| self.copy_missing(&Path::new("git/db").join(clone)));
        }
        let lower = name.to_lowercase();
        let shard = match lower.len() {
            length @ 0..=2 => length.to_string(),
            3 => format!("3/{}", &lower[..1]),
            _ => format!("{}/{}", &lower[..2], &lower[2..4]),
        };
        for registry in &self.registries {
            let archive = PathBuf::from(format!("registry/cache/{registry}/{name}-{version}.crate"));
            if !self.to.join(&archive).exists() && self.has(&archive) {
                let index = Path::new("registry/index").join(registry);
                let files =
                    [index.join("config.json"), index.join(format!(".cache/{shard}/{lower}")), archive];
                for file in files.iter().filter(|file| self.has(file)) {
                    disk::copy(&self.from.join(file), &self.to, file)?;
                }
            }
        }
        Ok(())
    }

    fn copy_missing(&self, path: &Path) -> Result<(), Error> {
        let source = self.from.join(path);
        if disk::is_real_folder(&source, "") {
            disk::real_folder(&self.to, path)?;
            disk::names(&source).iter().try_for_each(|name| self.copy_missing(&path.join(name)))
        } else if self.has(path) && !self.to.join(path).exists() {
            disk::copy(&source, &self.to, path)
        } else {
            Ok(())
        }
    }

    /// Whether there is a file at `path`. One that a link leads to is not the stock's to give.
    fn has(&self, path: &Path) -> bool {
        let store = self.from.canonicalize().unwrap_or_default();
        self.from.join(path).canonicalize().is_ok_and(|file| file.is_file() && file.starts_with(store))
    }
}

/// Go reads a module cache as it would a proxy, and checks what it takes against `go.sum`.
fn go(cache: &Path, downloads: &[PathBuf], jail: &mut Jail) {
    let first_path = go_setting("GOPATH").and_then(|paths| env::split_paths(&paths).next());
    let path = first_path.or_else(|| Some(env::home_dir()?.join("go")));
    let own = go_setting("GOMODCACHE").map(PathBuf::from).or(path.map(|path| path.join("pkg/mod")));
    let downloaded = downloads.iter().map(|downloads| downloads.join("go/cache/download"));
    let downloaded = downloaded.filter(|path| path.canonicalize().is_ok_and(|real| real == *path));
    let stocks = downloaded.chain(own.map(|own| own.join("cache/download"))).filter(|stock| stock.is_dir());
    let mut proxies = Vec::new();
    for stock in stocks {
        proxies.push(format!("file://{}", stock.display()));
        jail.read.push(stock);
    }
    let remote = go_setting("GOPROXY").map(|proxy| without_logins(&proxy));
    proxies.push(remote.unwrap_or_else(|| "https://proxy.golang.org,direct".into()));
    jail.env.insert("GOPROXY".into(), proxies.join(","));
    set(jail, "GOMODCACHE", &cache.join("go"));
    set(jail, "GOCACHE", &cache.join(PORTABLE));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargos_settings_are_passed_on_without_a_login() {
        let home = tempfile::tempdir().unwrap();
        let settings = "[source.open]\nregistry = 'sparse+https://open/'\n[registry]\ntoken = 'secret'\n\
            [source.shut]\nregistry = 'https://me:secret@shut/'\n\
            [http]\nproxy = 'me:secret@proxy:3128'\n\
            [registries.own]\nindex = 'ssh://git@own/'\ntoken = 'secret'\n";
        fs::write(home.path().join("config"), settings).unwrap();
        let passed = cargo_settings(home.path()).unwrap();
        assert!(
            passed.contains("//open/") && passed.contains("git@own") && !passed.contains("secret"),
            "{passed}"
        );
    }
}
