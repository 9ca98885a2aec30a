//! The two backends that confine, and the one list of paths that both enforce.

pub(crate) mod bubblewrap;
pub(crate) mod landlock;
mod namespaces;
mod seccomp;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::jail::Launch;
use crate::toolchains::{self, SYSTEM};

/// What programs need of `/etc`, by the start of its name. The rest may hold secrets that root could read.
const SETTINGS: &[&str] = &[
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "gai.conf",
    "gitconfig",
    "group",
    "host.conf",
    "hosts",
    "java",
    "ld-musl",
    "ld.so.",
    "localtime",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "protocols",
    "python",
    "resolv.conf",
    "services",
    "timezone",
];
const OTHERS: &[&str] = &[
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/openssl.cnf",
    "/sys/devices/system/cpu",
];

/// What a process may do with a path and, unless an inner path says otherwise, all beneath it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Right {
    Hidden,
    Read,
    Write,
}

/// Each existing path that a launch names, outermost first. The work folder is not among them.
fn rights(launch: &Launch<'_>) -> BTreeMap<PathBuf, Right> {
    // Listed each time, since a JDK or a Python that is installed under a running worker adds its own.
    let settings = fs::read_dir("/etc").into_iter().flatten().flatten().filter(|entry| {
        let name = entry.file_name();
        SETTINGS.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    });
    let common = SYSTEM.iter().chain(OTHERS).map(PathBuf::from).chain(settings.map(|entry| entry.path()));
    let jail = launch.jail;
    let mut rights = BTreeMap::new();
    rights.extend(common.chain(launch.tools.iter().cloned()).map(|path| (path, Right::Read)));
    rights.extend(
        toolchains::credentials(&launch.tools).chain(jail.hide.clone()).map(|path| (path, Right::Hidden)),
    );
    rights.extend(jail.read.iter().map(|path| (path.clone(), Right::Read)));
    rights.extend(jail.write.iter().chain([&jail.home]).map(|path| (path.clone(), Right::Write)));

    let mut needed: BTreeMap<PathBuf, Right> = BTreeMap::new();
    for (path, right) in rights {
        let inherited =
            path.ancestors().find_map(|outer| needed.get(outer)).copied().unwrap_or(Right::Hidden);
        // A link needs an entry of its own, since what it leads to may lie anywhere.
        if (right != inherited || right != Right::Hidden && path.is_symlink()) && path.exists() {
            needed.insert(path, right);
        }
    }
    needed
}
