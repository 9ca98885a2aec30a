//! Results in words: short lists for people, and failures in enough detail for an agent to mend them.

use pawl_code::cut;
use pawl_code::suite::Suite;

/// How many tests a list names, and how many failures are shown in full.
const SHOWN: usize = 5;

/// How many names an output holds.
const LISTED: usize = 200;

/// The most of a command's output that goes into feedback, in bytes.
const EXCERPT: usize = 6000;

/// The first few names, and how many more there are.
pub(crate) fn some_of(names: &[String]) -> String {
    let more = names.len().saturating_sub(SHOWN);
    let shown = names[..names.len() - more].join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

/// A list for a node's output, which ends up in prompts. The report has the rest.
pub(crate) fn capped(names: &[String]) -> &[String] {
    &names[..names.len().min(LISTED)]
}

/// The end of a log, to follow a one-line cause.
pub(crate) fn tail(log: &str) -> String {
    let lines = Vec::from_iter(log.lines().filter(|line| !line.trim().is_empty()));
    let last = &lines[lines.len().saturating_sub(12)..];
    last.iter().map(|line| format!("\n  {}", cut(line, 300).replace('\n', " "))).collect()
}

/// How the lines start in which cargo, npm and yarn speak of their own doings.
const CHATTER: [&str; 6] =
    ["   Compiling ", "    Checking ", "npm warn ", "npm notice", "warning package.json: ", "info Visit "];

/// A command's output, without what its launcher says of itself.
pub(crate) fn excerpt(log: &str) -> String {
    let lines = log.lines().filter(|line| !CHATTER.iter().any(|start| line.starts_with(start)));
    cut(Vec::from_iter(lines).join("\n").trim_end(), EXCERPT).into()
}

/// Why each of the first few `tests` failed in `run`, and the names of the rest.
pub(crate) fn failures(heading: &str, tests: &[String], run: &Suite) -> String {
    let (shown, rest) = tests.split_at(tests.len().min(SHOWN));
    let mut text = format!("{heading}:");
    for name in shown {
        text += &format!("\n- {name}");
        let message = run.get(name).map_or("", |case| &case.message);
        text.extend(
            message.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("\n    {line}")),
        );
    }
    text.extend(rest.iter().take(SHOWN).map(|name| format!("\n- {name}")));
    if rest.len() > SHOWN {
        text += &format!("\n- and {} more", rest.len() - SHOWN);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_named_test_has_a_line_of_its_own() {
        let tests = Vec::from_iter((1..=12).map(|number| number.to_string()));
        assert!(failures("Missing", &tests, &Suite::default()).ends_with("\n- 9\n- 10\n- and 2 more"));
    }
}
