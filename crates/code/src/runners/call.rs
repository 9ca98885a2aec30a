//! Adds a runner's flags to the command line that a project wrote, wherever the runner is in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use crate::project::{Command, Line, Runner};

/// A test command on its way to being run.
#[derive(Debug)]
pub struct Call {
    text: String,
    /// The simple command in `text` that takes the arguments.
    taker: Range<usize>,
    /// Whether that command is the runner itself, and not a script around it.
    pub(super) direct: bool,
    /// A folder that the command may write, outside the checkout.
    folder: String,
    /// The variables to set.
    pub env: BTreeMap<String, String>,
    /// Files to write into the folder before it starts, by name.
    pub files: Vec<(&'static str, String)>,
}

impl Call {
    /// The report's name in the folder.
    pub(super) const REPORT: &str = "report.xml";

    pub(super) fn new(command: &Command, folder: &Path) -> Self {
        let text = command.to_string();
        let simple = simple_commands(&text);
        let starts_runner = |range: &&Range<usize>| {
            let words = Line::Shell(text[(*range).clone()].into()).words();
            command.runner().is_some() && Runner::named_in(&words) == command.runner()
        };
        let runner = simple.iter().rfind(starts_runner);
        let taker = runner.or(simple.last()).cloned().unwrap_or_default();
        let (direct, folder) = (runner.is_some(), folder.display().to_string());
        let mut call = Self { text, taker, direct, folder, env: command.env.clone(), files: Vec::new() };
        let report = call.path(Self::REPORT);
        for value in call.env.values_mut() {
            *value = value.replace("${PAWL_JUNIT}", &report).replace("$PAWL_JUNIT", &report);
        }
        if let Line::Argv(_) = command.run {
            // No shell would have expanded it, but nothing else can be meant.
            call.replace_all("$PAWL_JUNIT", &report);
        }
        call.set("PAWL_JUNIT", &report);
        call
    }

    /// The line for the shell.
    pub fn line(&self) -> Line {
        Line::Shell(self.text.clone())
    }

    /// The path of a file in the folder.
    pub(super) fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    /// Adds `flags` to a variable from which the runner reads more of them.
    pub(super) fn pass_through(&mut self, variable: &str, flags: &[impl AsRef<str>]) {
        let quoted = flags
            .iter()
            .map(AsRef::as_ref)
            .map(|flag| if flag.contains([' ', '\'']) { format!("\"{flag}\"") } else { flag.to_owned() });
        let all = Vec::from_iter(self.env.remove(variable).into_iter().chain(quoted));
        self.set(variable, &all.join(" "));
    }

    /// Adds each of `arguments` that is not there yet, after the project's own so that it wins.
    pub(super) fn pass(&mut self, arguments: &[impl AsRef<str>]) {
        let words = self.words();
        let mut new = Vec::from_iter(arguments.iter().map(|word| word.as_ref().to_owned()));
        new.retain(|argument| !words.contains(argument));
        let dashes = words.iter().any(|word| word == "--");
        if !self.direct && !dashes && words.iter().any(|word| word == "npm") {
            new.insert(0, "--".into());
        }
        // After `--`, cargo would hand them on to each test program.
        let own = format!("{} ", &self.text[self.taker.clone()]);
        let separator =
            own.rfind(" -- ").filter(|_| self.direct && words.iter().any(|w| w.contains("cargo")));
        let at = separator.map_or(self.taker.end, |offset| self.taker.start + offset);
        let added = format!(" {}", Line::Argv(new));
        self.text.insert_str(at, &added);
        self.taker.end += added.len();
    }

    /// Adds the arguments that choose some tests, and says whether it could: each test must have one.
    pub(super) fn choose(&mut self, arguments: impl Iterator<Item = Option<String>>) -> bool {
        let Some(arguments) = distinct(arguments) else { return false };
        self.pass(&arguments);
        true
    }

    /// The same, for arguments that go after `--`, to the test programs themselves.
    pub(super) fn choose_within(&mut self, arguments: impl Iterator<Item = Option<String>>) {
        let Some(arguments) = distinct(arguments) else { return };
        let dashes = if self.words().iter().any(|word| word == "--") { "" } else { " --" };
        let added = format!("{dashes} {}", Line::Argv(arguments));
        self.text.insert_str(self.taker.end, &added);
        self.taker.end += added.len();
    }

    /// Takes out each word that is `unwanted`, given the word before it.
    pub(super) fn drop_words(&mut self, unwanted: impl Fn(&str, &str) -> bool) {
        let words = self.text[self.taker.clone()].split(' ');
        let pairs = [""].into_iter().chain(words.clone()).zip(words);
        let kept = pairs.filter(|(before, word)| !unwanted(before, word)).map(|(_, word)| word);
        let kept = Vec::from_iter(kept).join(" ");
        self.text.replace_range(self.taker.clone(), &kept);
        self.taker.end = self.taker.start + kept.len();
    }

    /// Takes out `--bail`, with its number, which ends a run at its first failures.
    pub(super) fn drop_bail(&mut self) {
        self.drop_words(|before, word| {
            word.split('=').next() == Some("--bail") || before == "--bail" && word.parse::<u32>().is_ok()
        });
    }

    pub(super) fn words(&self) -> Vec<String> {
        Line::Shell(self.text[self.taker.clone()].into()).words()
    }

    fn replace_all(&mut self, from: &str, to: &str) {
        let words = self.line().words().iter().map(|word| word.replace(from, to)).collect();
        self.text = Line::Argv(words).to_string();
        self.taker = 0..self.text.len();
    }
}

/// Each argument once, if none is missing and they fit into the one argument that `sh` is given.
fn distinct(arguments: impl Iterator<Item = Option<String>>) -> Option<Vec<String>> {
    let arguments: BTreeSet<_> = arguments.collect::<Option<_>>()?;
    (arguments.iter().map(String::len).sum::<usize>() < 50_000).then(|| Vec::from_iter(arguments))
}

/// The stretches of a shell line between its operators, each without its redirections or a comment.
fn simple_commands(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut start, mut quote, mut previous) = (Vec::new(), Some(0), None, ' ');
    let mut characters = text.char_indices().chain([(text.len(), '\n')]);
    while let Some((at, character)) = characters.next() {
        let ends = match (quote, character) {
            (Some(open), _) if open == character => quote.take().is_none(),
            (None | Some('"'), '\\') => characters.next().is_none(),
            (None, '\'' | '"') => quote.replace(character).is_some(),
            (None, '|' | '&' | ';' | '\n' | '<' | '>') => true,
            (None, '#') => previous.is_whitespace(),
            (None, ')') => start.is_some_and(|start| !text[start..at].contains("$(")),
            _ => false,
        };
        if ends {
            if let Some(start) = start {
                let own = &text[start..at];
                let own = own.strip_suffix(" 2").filter(|_| character == '>').unwrap_or(own).trim_end();
                found.extend((!own.is_empty()).then_some(start..start + own.len()));
            }
            let redirects = matches!(character, '<' | '>' | '#') || character == '&' && previous == '>';
            start = (!redirects).then_some(at + 1);
        }
        previous = character;
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Project;
    use crate::runners::Tests;
    use crate::suite::Case;

    fn passed(command: Value) -> String {
        let mut call = Call::new(&serde_json::from_value(command).unwrap(), Path::new("/out"));
        call.pass(&["-x", "a b"]);
        call.text
    }

    #[test]
    fn arguments_go_to_the_runner_wherever_it_is() {
        for (line, expected) in [
            ("pytest -x", "pytest -x 'a b'"),
            ("cd api && pytest -k 'a|b' 2>&1 | tee log", "cd api && pytest -k 'a|b' -x 'a b' 2>&1 | tee log"),
            ("(cd api; pytest) # all", "(cd api; pytest -x 'a b') # all"),
            ("cargo test --all -- --nocapture", "cargo test --all -x 'a b' -- --nocapture"),
            ("go test $(go list ./...) > log", "go test $(go list ./...) -x 'a b' > log"),
        ] {
            assert_eq!(passed(json!(line)), expected);
        }
    }

    #[test]
    fn a_selection_takes_the_place_of_what_would_run_more_or_stop_early() {
        let (file, target) = (Some("tests/a.py".into()), Some("--lib sums::".into()));
        let case = Case { file, target, ..Case::default() };
        for (line, start, end) in [
            ("pytest -q tests/ --cov tests", "pytest -q --cov tests ", " ./tests/a.py"),
            ("pytest docs ./tests", "pytest docs ", " ./tests/a.py"),
            ("vitest --bail 1 run", "vitest run ", " ./tests/a.py"),
            ("bun test --bail=3", "bun test '--reporter", " ./tests/a.py"),
            ("cargo test", "cargo test ", " --lib -- sums::"),
            ("cargo test -- --skip slow", "cargo test ", " --lib -- --skip slow sums::"),
        ] {
            let project: Project = serde_json::from_value(json!({"commands": {"test": line}})).unwrap();
            let text = project
                .parts()
                .find_map(Tests::of)
                .unwrap()
                .call(Path::new("/out"), &Default::default(), &[&case])
                .text;
            assert!(text.starts_with(start) && text.ends_with(end), "{text}");
        }
    }

    #[test]
    fn a_package_script_is_asked_to_hand_them_on() {
        assert_eq!(passed(json!({"runner": "vitest", "run": "npm test"})), "npm test -- -x 'a b'");
        assert_eq!(passed(json!({"runner": "vitest", "run": "pnpm test"})), "pnpm test -x 'a b'");
    }

    #[test]
    fn an_argument_list_can_name_the_report() {
        assert_eq!(passed(json!(["rspec", "$PAWL_JUNIT", "; ls"])), "rspec /out/report.xml '; ls' -x 'a b'");
    }
}
