//! What `do:` names. Each action is a function from a [`Context`] to an outcome.

mod apply;
mod check;
mod measure;
mod mutate;
mod order;
mod rows;

use pawl_core::Done;
use pawl_graph::Action;

use crate::{Context, Error};

pub(crate) fn perform(cx: &Context, action: &Action) -> Result<Done, Error> {
    match action {
        Action::Apply => apply::perform(cx),
        Action::Measure => measure::perform(cx),
        Action::Check => check::perform(cx),
        Action::Mutate => mutate::perform(cx),
        Action::Order => order::perform(cx),
        Action::Put => rows::put(cx),
        Action::Get => rows::get(cx),
        other => match cx.steps.actions.get(other.name()) {
            Some(custom) => custom(cx),
            None => Err(Error::configuration(format!("this program has no action `{}`", other.name()))
                .with_hint("Resume the run with the program that started it".to_owned())),
        },
    }
}
