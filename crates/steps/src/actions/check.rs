//! `do: check`: typecheck, lint and the whole suite, on a clean checkout of the scope.

use pawl_core::Done;

use crate::checks::Bench;
use crate::{Context, Error};

pub(crate) fn perform(cx: &Context) -> Result<Done, Error> {
    Bench::of(cx)?.check(cx.scope()?)
}
