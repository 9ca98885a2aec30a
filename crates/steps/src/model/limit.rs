//! One rate or plan limit holds back every call to that account, in every branch and every run.

use std::time::SystemTime;

use pawl_core::Time;
use pawl_models::Spec;
use serde::{Deserialize, Serialize};

use crate::{Context, Error, Shelf};

/// The first pause where the provider names no time. It doubles while the limit lasts.
const FIRST_PAUSE_MS: u64 = 2_000;
const LONGEST_PAUSE_MS: u64 = 10 * 60 * 1_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Limit {
    until: Time,
    pause_ms: u64,
    reason: String,
}

impl From<Limit> for Error {
    fn from(Limit { until, reason, .. }: Limit) -> Self {
        Self::Deferred { until, reason }
    }
}

/// Puts the attempt off if this binding is known to be limited.
pub(super) fn wait_out(cx: &Context, spec: &Spec) -> Result<(), Error> {
    match cx.io.kept::<Limit>(Shelf::Cache, &key(cx, spec))? {
        Some(limit) if limit.until > SystemTime::now().into() => Err(limit.into()),
        _ => Ok(()),
    }
}

/// Records a limit that a call has met, and gives the error that puts its attempt off.
pub(super) fn met(
    cx: &Context,
    spec: &Spec,
    until: Option<SystemTime>,
    reason: &str,
) -> Result<Error, Error> {
    let known = cx.io.kept(Shelf::Cache, &key(cx, spec))?.unwrap_or_default();
    let reason = format!("{}: {reason}", spec.label());
    let limit = Limit { reason, ..extend(&known, until.map(Time::from), SystemTime::now().into()) };
    cx.io.keep(Shelf::Cache, &key(cx, spec), &limit)?;
    Ok(limit.into())
}

fn extend(known: &Limit, stated: Option<Time>, now: Time) -> Limit {
    let stated = stated.filter(|stated| *stated > now);
    // Calls that were in flight together meet the same limit, which must not double for each of them.
    if known.until > now {
        return Limit { until: known.until.max(stated.unwrap_or(now)), ..known.clone() };
    }
    let lasts = now.0 - known.until.0 < LONGEST_PAUSE_MS;
    let pause_ms = if lasts { known.pause_ms * 2 } else { 0 }.clamp(FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    Limit { until: stated.unwrap_or(Time(now.0 + pause_ms)), pause_ms, reason: String::new() }
}

fn key(cx: &Context, spec: &Spec) -> String {
    format!("limit/{}", pawl_evidence::Digest::of(spec.account(&cx.steps.machine)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: u64 = 1_000_000_000;

    #[test]
    fn the_pause_doubles_once_for_each_time_that_it_ran_out() {
        let first = extend(&Limit::default(), None, Time(NOON));
        assert_eq!(first.until, Time(NOON + 2_000));
        assert_eq!(extend(&first, None, Time(NOON + 5)), first);
        assert_eq!(extend(&first, None, first.until).until, Time(NOON + 6_000));
        assert_eq!(extend(&first, None, Time(2 * NOON)).until, Time(2 * NOON + 2_000));
    }

    #[test]
    fn a_stated_time_is_obeyed_unless_it_is_past() {
        let after = |stated| extend(&Limit::default(), Some(Time(stated)), Time(NOON)).until;
        assert_eq!(after(NOON + 500), Time(NOON + 500));
        assert_eq!(after(NOON - 500), Time(NOON + 2_000));
    }
}
