//! The bindings, each a [`Binding`] that opens a [`Conversation`]. All that they share is in `call`.
//!
//! A binding submits itself to the inventory, so its `mod` line is all that names it.

mod acp;
mod claude;
mod codex;
mod command;
pub(crate) mod custom;
mod http;
mod launch;
pub(crate) mod script;
mod state;

use pawl_sandbox::Cancel;

pub(crate) use self::state::State;
use crate::call::Call;
use crate::login::Recipe;
use crate::meter::Meter;
use crate::{Error, Failure, Machine, Spec};

inventory::collect!(&'static Binding);

/// Every binding, by name.
pub(crate) fn all() -> Vec<&'static Binding> {
    let mut all: Vec<_> = inventory::iter::<&Binding>().copied().collect();
    all.sort_by_key(|binding| binding.name);
    all
}

/// One way of reaching a model.
#[derive(Debug)]
pub(crate) struct Binding {
    pub(crate) name: &'static str,
    pub(crate) target: Target,
    /// The settings that it can enforce. Any other is refused.
    pub(crate) settings: &'static [&'static str],
    pub(crate) efforts: &'static [&'static str],
    /// The program that it starts unless another is named.
    pub(crate) program: &'static str,
    /// The variable in which users name another endpoint for its vendor's clients.
    pub(crate) url_variable: &'static str,
    pub(crate) reports_cost: bool,
    pub(crate) subagents: bool,
    /// The variables in which its vendor's key usually is, best first.
    pub(crate) keys: fn(&Spec) -> &'static [&'static str],
    pub(crate) login: fn(&Spec) -> Option<&'static Recipe>,
    /// Finds what is missing, without starting anything.
    pub(crate) preflight: fn(&Spec, &Machine) -> Result<(), Error>,
    pub(crate) open: for<'a> fn(&'a Call<'a>) -> Opened<'a>,
}

impl Binding {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        all().into_iter().find(|binding| binding.name == name)
    }

    /// How it is written, such as `codex[:MODEL]`.
    pub(crate) fn form(&self) -> String {
        let subject = match self.target {
            Target::OptionalModel => "[:MODEL]",
            Target::Model => ":MODEL",
            Target::Function => ":NAME",
            Target::Program => ":COMMAND",
            Target::File => ":FILE",
        };
        format!("{}{subject}", self.name)
    }

    /// A binding with no settings, key or login, for others to build on.
    const fn new(name: &'static str, target: Target, open: for<'a> fn(&'a Call<'a>) -> Opened<'a>) -> Self {
        Self {
            name,
            target,
            settings: &[],
            efforts: &[],
            program: "",
            url_variable: "",
            reports_cost: false,
            subagents: false,
            keys: |_| &[],
            login: |_| None,
            preflight: |spec, machine| spec.program(machine).map(drop),
            open,
        }
    }
}

/// The preflight of an agent that cannot work without a key or a login. The user's own `url` may need
/// neither, and their `env` may choose a cloud's sign-in.
fn is_signed_in(spec: &Spec, machine: &Machine) -> Result<(), Error> {
    spec.program(machine)?;
    let has_login = (spec.binding.login)(spec).is_some_and(|recipe| recipe.kept(machine).is_some());
    let is_set_up =
        has_login || spec.key(machine)?.is_some() || spec.fields.url.is_some() || !spec.fields.env.is_empty();
    match (spec.binding.keys)(spec) {
        [variable, ..] if !is_set_up => Err(Error::NoLogin {
            login: (spec.binding.login)(spec).map_or(spec.binding.name, |recipe| recipe.binding),
            variable,
        }),
        _ => Ok(()),
    }
}

pub(crate) type Opened<'a> = Result<Box<dyn Conversation + 'a>, Failure>;

/// The kind of thing that follows a binding's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    OptionalModel,
    Model,
    /// One that the embedding program has registered.
    Function,
    Program,
    File,
}

/// An exchange with one model. Dropping it ends whatever it started.
pub(crate) trait Conversation {
    /// Sends a message, and returns the text of the final answer.
    fn turn(&mut self, message: &Message, cancel: &Cancel, meter: &mut Meter) -> Result<String, Failure>;

    /// Whether this is an agent, which can be asked to say its answer again.
    fn can_restate(&self) -> bool;
}

/// What to say in a turn. An interrupted agent may have lost its history, so there are two forms.
pub(crate) struct Message {
    /// For a model that has heard nothing yet.
    pub(crate) whole: String,
    /// For one that remembers the earlier turns.
    pub(crate) next: String,
}

impl Message {
    fn text(&self, remembers: bool) -> &str {
        if remembers { &self.next } else { &self.whole }
    }
}
