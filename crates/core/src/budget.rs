//! What a run has spent, against what it may.

use std::time::Duration;

use pawl_graph::Budget;

use crate::{Time, Usage};

/// Without a `repeats` limit, a run may repeat this often, and ten times more for each item.
const REPEATS: u64 = 50;
const REPEATS_PER_ITEM: u64 = 10;

#[derive(Clone, Debug, Default)]
pub(crate) struct Meter {
    /// The limits that the run began with, which are also what each `retry` adds.
    allowed: Budget,
    limits: Budget,
    pub usage: Usage,
    pub repeats: u64,
    pub items: u64,
    /// Time with an attempt running. Waiting for a person or a quota is free.
    worked: Duration,
    last: Time,
}

impl Meter {
    pub(crate) fn new(allowed: Budget) -> Self {
        Self { limits: allowed, allowed, ..Self::default() }
    }

    pub(crate) fn tick(&mut self, now: Time, working: bool) {
        if working {
            self.worked += Duration::from_millis(now.0.saturating_sub(self.last.0));
        }
        self.last = self.last.max(now);
    }

    /// The limit that forbids another attempt. Only model calls are charged calls, tokens and money.
    pub(crate) fn spent(&self, calls_a_model: bool) -> Option<String> {
        let left = self.left();
        let limit = if self.repeats > self.repeats_limit() {
            format!("repeats ({})", self.repeats_limit())
        } else if left.time == Some(Duration::ZERO) {
            format!("time ({}s worked)", self.worked.as_secs())
        } else if !calls_a_model {
            return None;
        } else if left.calls == Some(0) {
            format!("calls ({} made)", self.usage.calls)
        } else if left.tokens == Some(0) {
            format!("tokens ({} used)", self.usage.tokens())
        } else if left.usd == Some(0.0) {
            format!("usd (${:.2} used)", self.usd())
        } else {
            return None;
        };
        Some(format!("the budget of {limit} is spent; `retry` adds as much again"))
    }

    /// The same for `time` alone, if work has gone on until `now`.
    pub(crate) fn out_of_time(&self, now: Time) -> Option<String> {
        let mut later = self.clone();
        later.tick(now, true);
        later.spent(false).filter(|_| later.left().time == Some(Duration::ZERO))
    }

    pub(crate) fn left(&self) -> Budget {
        Budget {
            calls: self.limits.calls.map(|limit| limit.saturating_sub(self.usage.calls)),
            tokens: self.limits.tokens.map(|limit| limit.saturating_sub(self.usage.tokens())),
            usd: self.limits.usd.map(|limit| (limit - self.usd()).max(0.0)),
            time: self.limits.time.map(|limit| limit.saturating_sub(self.worked)),
            repeats: Some(self.repeats_limit().saturating_sub(self.repeats)),
        }
    }

    /// Allows each spent limit as much again, and a limit of zero a little.
    pub(crate) fn renew(&mut self) {
        let (left, more) = (self.left(), self.allowed);
        if left.calls == Some(0) {
            self.limits.calls = more.calls.map(|more| self.usage.calls.saturating_add(more.max(1)));
        }
        if left.tokens == Some(0) {
            self.limits.tokens = more.tokens.map(|more| self.usage.tokens().saturating_add(more.max(1)));
        }
        if left.usd == Some(0.0) {
            self.limits.usd = more.usd.map(|more| self.usd() + more.max(0.01));
        }
        if left.time == Some(Duration::ZERO) {
            // An attempt that ran out starts over, so a fixed sum might never be enough for it.
            let more = more.time.map(|more| more.max(self.worked).max(Duration::from_secs(1)));
            self.limits.time = more.map(|more| self.worked.saturating_add(more));
        }
        if self.repeats > self.repeats_limit() {
            self.limits.repeats = Some(self.repeats.saturating_add(more.repeats.unwrap_or(REPEATS)));
        }
    }

    fn repeats_limit(&self) -> u64 {
        self.limits.repeats.unwrap_or(REPEATS + REPEATS_PER_ITEM * self.items)
    }

    fn usd(&self) -> f64 {
        self.usage.usd.unwrap_or(0.0)
    }
}
