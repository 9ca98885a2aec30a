//! `do: check`: typecheck, lint and the whole suite, on a clean checkout of the scope.

use std::sync::Arc;

use pawl_core::Done;

use crate::checks::Bench;
use crate::{Context, Error};

pub(super) fn perform(cx: &Context) -> Result<Done, Error> {
    let scope = cx.scope()?;
    let mut done = Bench::of(cx)?.check(scope)?;
    let changed = cx.workspace()?.mirror.changed_paths(&scope.base, &scope.head)?;
    Arc::make_mut(&mut done.output)["changed"] = changed.len().into();
    Ok(done)
}
