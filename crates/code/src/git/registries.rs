//! Tells a `setup` where the user's package managers get their packages, as at a company's mirror.
//!
//! A `setup` runs the project's code and its dependencies', so it is given addresses and never a login.

use std::path::{Path, PathBuf};
use std::{env, fs};

use pawl_sandbox::without_logins;

use super::disk;
use crate::Error;

/// One package manager's settings.
struct Settings {
    /// The variable that names the user's file in place of those in their home.
    variable: Option<&'static str>,
    /// From a home. The tool reads all of them, and the later ones win.
    files: &'static [&'static str],
    /// Gives the part of a file that may be passed on.
    keep: fn(&str) -> String,
}

const ALL: [Settings; 4] = [
    // pnpm, Bun and Yarn 1 read this too.
    Settings { variable: Some("NPM_CONFIG_USERCONFIG"), files: &[".npmrc"], keep: npm },
    Settings { variable: None, files: &[".yarnrc.yml"], keep: yarn },
    Settings {
        variable: Some("PIP_CONFIG_FILE"),
        files: &[".pip/pip.conf", ".config/pip/pip.conf"],
        keep: pip,
    },
    Settings { variable: Some("UV_CONFIG_FILE"), files: &[".config/uv/uv.toml"], keep: uv },
];

/// Writes the user's settings into the empty folder `home`.
pub fn provide(home: &Path) -> Result<(), Error> {
    for Settings { variable, files, keep } in ALL {
        let named = variable.and_then(env::var_os).map(PathBuf::from);
        for file in files {
            let text = named.clone().or_else(|| users(file)).and_then(|own| fs::read_to_string(own).ok());
            if let Some(text) = text {
                disk::create(&home.join(file), passed(&text, keep))?;
            }
        }
    }
    Ok(())
}

fn users(file: &str) -> Option<PathBuf> {
    match (file.strip_prefix(".config/"), env::var_os("XDG_CONFIG_HOME")) {
        (Some(rest), Some(folder)) => Some(Path::new(&folder).join(rest)),
        _ => Some(env::home_dir()?.join(file)),
    }
}

fn passed(text: &str, keep: fn(&str) -> String) -> String {
    keep(&without_logins(text.trim_start_matches('\u{feff}')))
}

/// The lines that are wanted, each without its comment.
fn lines(text: &str, mut is_wanted: impl FnMut(&str) -> bool) -> String {
    let lines = text.lines().filter_map(|line| line.split(['#', ';']).next()).map(str::trim_end);
    lines.filter(|line| !line.is_empty() && is_wanted(line)).map(|line| format!("{line}\n")).collect()
}

fn npm(text: &str) -> String {
    let is_registry = |key: &str| key == "registry" || key.starts_with('@') && key.ends_with(":registry");
    lines(text, |line| line.split_once('=').is_some_and(|(key, _)| is_registry(key.trim())))
}

fn yarn(text: &str) -> String {
    lines(text, |line| line.starts_with("npmRegistryServer:"))
}

fn pip(text: &str) -> String {
    // A value goes on in the lines that are indented further than its key.
    let mut last_key: Option<(usize, bool)> = None;
    lines(text, |line| {
        let depth = line.len() - line.trim_start().len();
        if let Some((_, is_wanted)) = last_key.filter(|(key_depth, _)| depth > *key_depth) {
            return is_wanted;
        }
        let key = line.split(['=', ':']).next().unwrap_or_default().trim().replace('_', "-");
        let (is_section, is_wanted) =
            (key.starts_with('['), ["index-url", "extra-index-url", "trusted-host"].contains(&key.as_str()));
        last_key = (!is_section).then_some((depth, is_wanted));
        is_section || is_wanted
    })
}

fn uv(text: &str) -> String {
    let mut settings: toml::Table = text.parse().unwrap_or_default();
    settings.retain(|key, _| matches!(key, "index" | "index-url" | "extra-index-url" | "index-strategy"));
    settings.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_passed_on_and_no_login_is() {
        let npmrc = "\u{feff}registry = https://me:se;c@ret@mirror/npm/\r\n//mirror/:_authToken=secret\r\n\
            _auth=secret\r\n@own:registry=https://own/@own/?key=secret ; was secret\r\n";
        assert_eq!(passed(npmrc, npm), "registry = https://mirror/npm/\n@own:registry=https://own/@own/\n");

        let yarnrc = "npmAuthToken: secret\nnpmRegistryServer: \"https://me:secret@mirror\"\n";
        assert_eq!(passed(yarnrc, yarn), "npmRegistryServer: \"https://mirror\"\n");

        let conf = "[global]\n  index_url = https://secret@mirror/simple\n  proxy =\n    secret\n\
            [install]\nextra-index-url =\n  https://a/\n  # secret\n  https://me:secret@b/\nclient-cert = secret\n";
        assert_eq!(
            passed(conf, pip),
            "[global]\n  index_url = https://mirror/simple\n[install]\nextra-index-url =\n  https://a/\n  https://b/\n"
        );

        let toml = "publish-url = 'secret'\n[[index]]\nurl = 'https://me:secret@mirror/'\n";
        assert_eq!(passed(toml, uv), "[[index]]\nurl = \"https://mirror/\"\n");
    }
}
