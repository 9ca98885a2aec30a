//! What `do:` names. Each action is a function from a [`Context`] to an outcome.

mod apply;
mod check;
mod land;
mod measure;
mod mutate;
mod order;
mod rows;

use pawl_core::Done;
use pawl_graph::Action;

use crate::{Context, Error};

pub(crate) fn perform(cx: &Context, action: &Action) -> Result<Done, Error> {
    match action {
        Action::Land => land::perform(cx),
        Action::Apply => apply::perform(cx),
        Action::Measure => measure::perform(cx),
        Action::Check => check::perform(cx),
        Action::Mutate => mutate::perform(cx),
        Action::Order => order::perform(cx),
        Action::Put => rows::put(cx),
        Action::Get => rows::get(cx),
        Action::Set | Action::Custom(_) => match cx.steps.actions.get(action.name()) {
            Some(custom) => custom(cx),
            None => Err(Error::configuration(format!("this program has no action `{}`", action.name()))
                .with_hint("Resume the run with the program that started it".to_owned())),
        },
    }
}
