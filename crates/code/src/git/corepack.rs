//! Lends a jail the versions of pnpm and Yarn that Corepack has downloaded, since a check cannot download one.

use std::env;
use std::path::{Path, PathBuf};

use pawl_sandbox::Jail;

use super::disk;
use super::objects::Listing;
use crate::Error;
use crate::tree::split;

/// Where Corepack keeps them, from a home.
const FOLDER: &str = ".cache/node/corepack";
/// Names the version for a project that names none.
const DEFAULTS: &str = "lastKnownGood.json";

/// Gives `jail` the versions in the home of the `setup` that served it, and the user's own. It can change none.
pub(super) fn provide(listing: &Listing, setups_home: Option<&Path>, jail: &mut Jail) -> Result<(), Error> {
    if !listing.paths.iter().any(|path| split(path).1 == "package.json") {
        return Ok(());
    }
    let own = jail.home.join(FOLDER);
    // pawl reads these outside the sandbox, so none may be a link that the `setup` left.
    let downloaded =
        setups_home.filter(|home| disk::is_real_folder(home, FOLDER)).map(|home| home.join(FOLDER));
    for stock in downloaded.into_iter().chain(users().and_then(|folder| folder.canonicalize().ok())) {
        let below =
            |folder: PathBuf| disk::names(&stock.join(&folder)).into_iter().map(move |it| folder.join(it));
        for version in below("v1".into()).flat_map(below) {
            if disk::is_real_folder(&stock, &version) && !own.join(&version).is_symlink() {
                disk::link(&own.join(&version), &stock.join(&version))?;
                jail.read.push(stock.join(&version));
            }
        }
        let is_file = stock.join(DEFAULTS).symlink_metadata().is_ok_and(|found| found.is_file());
        if is_file && !own.join(DEFAULTS).exists() {
            disk::copy(&stock.join(DEFAULTS), &jail.home, &Path::new(FOLDER).join(DEFAULTS))?;
        }
    }
    jail.env.insert("COREPACK_HOME".into(), own.to_string_lossy().into_owned());
    Ok(())
}

fn users() -> Option<PathBuf> {
    let in_cache = || Some(Path::new(&env::var_os("XDG_CACHE_HOME")?).join("node/corepack"));
    env::var_os("COREPACK_HOME")
        .map(PathBuf::from)
        .or_else(in_cache)
        .or_else(|| Some(env::home_dir()?.join(FOLDER)))
}
