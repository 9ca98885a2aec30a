//! Makes a subcommand of each ledger operation, and a flag of each of its arguments.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, Subcommand, value_parser};
use pawl_engine::Confinement;
use pawl_ledger::{OPERATIONS, Operation};
use serde_json::Value;

use super::Request;

/// The arguments that need no flag. No operation has two.
const POSITIONAL: [&str; 4] = ["task", "title", "name", "objective"];

/// Only a person at a terminal can loosen the sandbox, so these are no arguments of the operation.
const LOOSENING: [(&str, &str); 2] = [
    ("trust", "Agree to what the project asks of the sandbox"),
    ("no-sandbox", "Run the command unconfined"),
];

impl Subcommand for Request {
    fn augment_subcommands(ledger: Command) -> Command {
        ledger.defer(|ledger| ledger.subcommands(OPERATIONS.iter().map(subcommand)))
    }

    fn augment_subcommands_for_update(ledger: Command) -> Command {
        Self::augment_subcommands(ledger)
    }

    fn has_subcommand(name: &str) -> bool {
        Operation::find(name).is_some()
    }
}

impl FromArgMatches for Request {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let found = matches.subcommand().and_then(|(name, matches)| Some((Operation::find(name)?, matches)));
        let (operation, matches) = found.ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))?;
        let arguments = operation.arguments.fields().filter_map(|(name, field)| {
            let mut values = matches.get_many::<Value>(name)?.cloned();
            Some((name.clone(), if field["type"] == "array" { values.collect() } else { values.next()? }))
        });
        let [trust, no_sandbox] =
            LOOSENING.map(|(flag, _)| matches!(matches.try_get_one(flag), Ok(Some(true))));
        Ok(Self { operation, arguments: arguments.collect(), confinement: Confinement { trust, no_sandbox } })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|request| *self = request)
    }
}

fn subcommand(operation: &'static Operation) -> Command {
    let Operation { name, who, about, arguments, .. } = operation;
    let loosening =
        LOOSENING.map(|(flag, help)| Arg::new(flag).long(flag).help(help).action(ArgAction::SetTrue));
    Command::new(name)
        .about(about.split(". ").next().unwrap_or(about))
        .long_about(format!("{about}\n\n{who}"))
        .after_help(example(name))
        .args(arguments.fields().map(|(name, field)| flag(operation, name, field)))
        .args(loosening.into_iter().filter(|_| *name == "verify"))
}

fn example(operation: &str) -> String {
    let arguments = match operation {
        "open" => return "Example:\n  eval \"$(pawl ledger open)\"".into(),
        "invite" | "revoke" => " worker",
        "create" => " \"Accept negative numbers\" --command \"cargo test\" --files tests/parse.rs",
        "depend" => " 3fa9c1-2 --prerequisites 3fa9c1-1",
        "review" => " 3fa9c1-1 --revision 1 --requirements pass --quality pass",
        "return" => " 3fa9c1-1 --reason \"It fails on zero\"",
        "board" => " --stage review",
        "ready" => "",
        _ => " 3fa9c1-1",
    };
    format!("Example:\n  pawl ledger {operation}{arguments}")
}

fn flag(operation: &Operation, name: &'static str, field: &'static Value) -> Arg {
    let mut help = field["description"].as_str().unwrap_or_default().to_owned();
    if let Some(default) = field["default"].as_u64().filter(|&default| default > 0) {
        help += &format!(" (default: {default})");
    }
    let flag = Arg::new(name)
        .help(help)
        .value_name(&*name.to_uppercase().leak())
        .required(operation.arguments.requires(name));
    let flag = if POSITIONAL.contains(&name) { flag } else { flag.long(&*name.replace('_', "-").leak()) };
    let flag = match (&field["enum"], field["type"].as_str()) {
        (Value::Array(choices), _) => flag.value_parser(
            PossibleValuesParser::new(choices.iter().filter_map(Value::as_str)).map(Value::from),
        ),
        (_, Some("integer")) => flag.value_parser(value_parser!(u64).map(Value::from)),
        (_, Some("array")) => flag.value_parser(text).action(ArgAction::Append).num_args(1..),
        _ => flag.value_parser(text),
    };
    match name {
        // With the version left out, a retry would be another request.
        "key" if operation.arguments.requires("version") => flag.required(false).requires("version"),
        "key" | "version" => flag.required(false),
        _ => flag,
    }
}

fn text(typed: &str) -> Result<Value, std::convert::Infallible> {
    Ok(typed.into())
}
