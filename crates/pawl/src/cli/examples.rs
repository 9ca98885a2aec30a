//! Every command line that the help or the manual shows is one that pawl takes.

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use pawl_testkit::manual::{Block, invocations, pages};

use super::Cli;

#[track_caller]
fn assert_parses(place: &str, words: &[String]) {
    if let Err(error) = Cli::try_parse_from(words) {
        let is_answer = matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion);
        assert!(is_answer, "{place} shows `{}`: {error}", words.join(" "));
    }
}

#[test]
fn the_help_of_every_command_has_an_example_and_each_parses() {
    for command in Cli::command().get_subcommands() {
        let (name, help) = (command.get_name(), command.get_after_help().cloned().unwrap_or_default());
        let help = help.to_string();
        let examples = help.lines().skip_while(|line| !line.starts_with("Example"));
        let examples: Vec<_> = examples.filter(|line| line.starts_with(' ')).flat_map(invocations).collect();
        assert!(examples.iter().any(|words| words[1] == name), "`pawl {name} --help` has no example");
        examples.iter().for_each(|words| assert_parses(name, words));
    }
}

#[test]
fn so_does_the_help_of_every_ledger_operation() {
    for name in pawl_ledger::OPERATIONS.iter().map(|operation| operation.name) {
        let help = Cli::try_parse_from(["pawl", "ledger", name, "--help"]).err().unwrap().to_string();
        let examples = invocations(help.split_once("Example:").unwrap().1.trim());
        assert_eq!(examples[0][..3], ["pawl", "ledger", name]);
        assert_parses(name, &examples[0]);
    }
}

#[test]
fn every_command_in_a_block_of_the_manual_parses() {
    let mut parsed = 0;
    for page in pages() {
        for words in page.blocks.iter().flat_map(Block::typed).flat_map(|(line, _)| invocations(&line)) {
            assert_parses(page.name(), &words);
            parsed += 1;
        }
    }
    assert!(parsed >= 40, "only {parsed} commands were found");
}

/// Prose has placeholders and leaves arguments out, so only the names can be checked.
#[test]
fn the_prose_of_the_manual_names_only_real_commands_and_flags() {
    let mut root = Cli::command();
    root.build();
    for page in pages() {
        for span in page.spans.iter().filter(|span| span.starts_with("pawl ")) {
            let mut command = &root;
            let words = span.split(' ').skip(1).map(|word| word.trim_matches(['[', ']']));
            for word in words.take_while(|word| !["--", "=", ">", "|"].contains(word)) {
                if let Some(flag) = word.strip_prefix("--") {
                    let is_known = command.get_arguments().any(|argument| argument.get_long() == Some(flag));
                    assert!(is_known, "{} shows `{span}`, but there is no {word}", page.name());
                } else if command.has_subcommands() && word.starts_with(char::is_lowercase) {
                    let found = command.find_subcommand(word);
                    command = found.unwrap_or_else(|| panic!("{} shows `{span}`", page.name()));
                }
            }
        }
    }
}

#[test]
fn the_list_of_commands_is_complete() {
    let listed = pawl_testkit::manual::page("commands.md").spans;
    for command in Cli::command().get_subcommands().map(clap::Command::get_name) {
        assert!(listed.iter().any(|span| span == command), "docs/commands.md lacks `{command}`");
    }
}
