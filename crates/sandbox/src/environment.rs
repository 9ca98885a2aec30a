//! The host's variables that a process inherits. Whatever is not listed here is left out.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::without_logins;

pub(crate) type Variables = BTreeMap<OsString, OsString>;

const ALWAYS: &[&str] = &[
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "USER",
    "LOGNAME",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "JAVA_HOME",
    "GOROOT",
];

/// These name certificates, which must be readable too.
const CERTIFICATES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
];

/// There may be no way out without these.
const PROXIES: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

/// Where packages come from. They are passed on without any login.
const INDEXES: &[&str] = &[
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "NPM_CONFIG_REGISTRY",
    "COREPACK_NPM_REGISTRY",
    "YARN_NPM_REGISTRY_SERVER",
];

/// What a process inherits, and what tells its tools that there is no network.
pub(crate) fn inherited(network: bool) -> Variables {
    let mut variables: Variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.clone(), passed(&name, value, network)?)))
        .collect();
    variables.insert("RUSTUP_AUTO_INSTALL".into(), "0".into());
    if !network {
        let offline = [("CARGO_NET_OFFLINE", "true"), ("UV_OFFLINE", "1"), ("npm_config_offline", "true")];
        variables.extend(offline.map(|(name, value)| (name.into(), value.into())));
    }
    variables
}

/// The files and folders of certificates that `variables` name.
pub(crate) fn certificates(variables: &Variables) -> impl Iterator<Item = PathBuf> {
    let named = CERTIFICATES.iter().filter_map(|name| variables.get(OsStr::new(name)));
    named.map(PathBuf::from).filter(|path| path.is_absolute())
}

fn passed(name: &OsStr, value: OsString, network: bool) -> Option<OsString> {
    let among = |names: &[&str]| names.iter().any(|known| name.eq_ignore_ascii_case(known));
    if network && among(INDEXES) {
        return Some(without_logins(value.to_str()?).into());
    }
    (among(ALWAYS) || network && (among(CERTIFICATES) || among(PROXIES))).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_variables_pass() {
        for (name, value, offline, online) in [
            ("LANG", "C.UTF-8", true, true),
            ("https_proxy", "http://proxy", false, true),
            ("PIP_INDEX_URL", "https://index", false, true),
            ("ANTHROPIC_API_KEY", "secret", false, false),
            ("SSH_AUTH_SOCK", "/run/agent", false, false),
        ] {
            let verdicts =
                [false, true].map(|network| passed(name.as_ref(), value.into(), network).is_some());
            assert_eq!(verdicts, [offline, online], "{name}={value}");
        }
        let index = passed("PIP_INDEX_URL".as_ref(), "https://me:secret@index".into(), true);
        assert_eq!(index.unwrap(), "https://index");
    }
}
