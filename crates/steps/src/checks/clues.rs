//! Guesses, from a failure's words, what a command lacks in the sandbox.

use std::collections::BTreeSet;
use std::path::Path;

/// What a failure's words are compared with.
pub(super) struct Clues<'a> {
    pub root: &'a Path,
    /// The files that the sandbox has.
    pub files: &'a [String],
    pub label: &'a str,
}

impl Clues<'_> {
    /// The likeliest cure for a failure that said this. It is a guess from the words, most telling first.
    pub(super) fn fix(&self, message: &str) -> String {
        const OFFLINE: [&str; 7] = [
            "Network is unreachable",
            "name resolution",
            "Connection refused",
            "ECONNREFUSED",
            "ENOTFOUND",
            "EAI_AGAIN",
            "dial tcp",
        ];
        // Lines that only locate a stack frame name files that are no part of the trouble.
        let said = Vec::from_iter(
            message.lines().filter(|line| !line.contains(": in ") && !line.trim_start().starts_with("at ")),
        );
        let words = said
            .iter()
            .flat_map(|line| line.split(|c: char| c.is_whitespace() || "'\"`()[]{}<>,:;=".contains(c)));
        let words =
            BTreeSet::from_iter(words.map(|word| word.trim_end_matches('.')).filter(|word| word.len() > 2));
        if let Some(file) = words.iter().find_map(|word| self.ignored(word)) {
            return format!("It needs {file}, which git ignores. List it under `share`");
        }
        let shouted =
            |word: &str| word.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        if let Some(name) = words.iter().find(|word| {
            shouted(word) && !["HOME", "PATH"].contains(word) && std::env::var_os(word).is_some()
        }) {
            return format!(
                "It needs the variable {name}. Set it in the command's `env`, or pass yours on with `sandbox: {{env: [{name}]}}`"
            );
        }
        if OFFLINE.iter().any(|words| message.contains(words)) {
            return format!(
                "It needs the network, or a server on this machine. Give `{}` `network: true`",
                self.label
            );
        }
        let outside = |path: &&Path| {
            path.is_absolute()
                && path.exists()
                && !path.starts_with(self.root)
                && !["/usr", "/bin", "/dev"].iter().any(|system| path.starts_with(system))
        };
        if let Some(path) = words.iter().map(Path::new).find(outside) {
            return format!(
                "It needs {0}. Allow it with `sandbox: {{read: [{0}]}}`, or `write`",
                path.display()
            );
        }
        "Give it what it lacks: an ignored file under `share`, a dependency through `setup`, or a path or variable under `sandbox`".into()
    }

    /// The file or folder of the project that `word` names, if only the user's checkout has it.
    fn ignored(&self, word: &str) -> Option<String> {
        let module = word.replace('.', "/");
        let spellings = [word.to_owned(), format!("{module}.py"), format!("src/{module}.py")];
        spellings.iter().find_map(|spelling| {
            let path = self.root.join(spelling).canonicalize().ok()?;
            let inside = path.strip_prefix(self.root).ok()?;
            let shared = inside
                .iter()
                .any(|name| [".venv", "node_modules", "target", ".git"].iter().any(|usual| name == *usual));
            (!shared && !self.files.iter().any(|file| Path::new(file).starts_with(inside)))
                .then(|| inside.display().to_string())
        })
    }
}
