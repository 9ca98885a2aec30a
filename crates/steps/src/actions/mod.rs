//! What `do:` names. Each action is a function from a [`Context`] to an outcome.
//!
//! The language has its own, such as `check` and `apply`, whose meaning the prover relies on. Any other is one file
//! that submits a [`Definition`], and its `mod` line below.

mod apply;
mod check;
mod land;
mod measure;
mod mutate;
mod order;
mod rows;

use std::collections::BTreeMap;

use pawl_core::Done;
use pawl_graph::{Action, Signature};

use crate::demands::Reliance;
use crate::{Context, Error};

inventory::collect!(Definition);

/// All that there is to know of an action.
pub(crate) struct Definition {
    name: &'static str,
    signature: fn() -> Signature,
    /// What a run must prepare for it.
    pub(crate) needs: Reliance,
    perform: fn(&Context) -> Result<Done, Error>,
}

/// The actions that pawl adds to the language's own, for the checker.
pub fn signatures() -> BTreeMap<String, Signature> {
    inventory::iter::<Definition>().map(|action| (action.name.to_owned(), (action.signature)())).collect()
}

pub(crate) fn added(name: &str) -> Option<&'static Definition> {
    inventory::iter::<Definition>().find(|action| action.name == name)
}

pub(crate) fn perform(cx: &Context, action: &Action) -> Result<Done, Error> {
    match action {
        Action::Land => land::perform(cx),
        Action::Apply => apply::perform(cx),
        Action::Measure => measure::perform(cx),
        Action::Check => check::perform(cx),
        Action::Mutate => mutate::perform(cx),
        Action::Put => rows::put(cx),
        Action::Get => rows::get(cx),
        Action::Custom(name) if let Some(added) = added(name) => (added.perform)(cx),
        Action::Set | Action::Custom(_) => match cx.steps.actions.get(action.name()) {
            Some(custom) => custom(cx),
            None => Err(Error::configuration(format!("this program has no action `{}`", action.name()))
                .with_hint("Resume the run with the program that started it".to_owned())),
        },
    }
}
