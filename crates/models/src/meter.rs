//! What a call has used so far. Each change is passed on at once, since the call may never return.

use crate::Usage;

/// What a binding has learnt about a call so far.
pub(crate) struct Meter<'a> {
    usage: Usage,
    /// The model that really answered.
    pub(crate) model: Option<String>,
    on_change: &'a (dyn Fn(Usage) + Sync),
}

impl<'a> Meter<'a> {
    pub(crate) fn new(on_change: &'a (dyn Fn(Usage) + Sync)) -> Self {
        Self { usage: Usage::default(), model: None, on_change }
    }

    pub(crate) fn usage(&self) -> Usage {
        self.usage
    }

    pub(crate) fn add(&mut self, more: Usage) {
        self.set(self.usage + more);
    }

    /// Replaces the figures for the whole call.
    pub(crate) fn set(&mut self, usage: Usage) {
        if std::mem::replace(&mut self.usage, usage) != usage {
            (self.on_change)(usage);
        }
    }
}
