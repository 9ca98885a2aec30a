//! Tells blocking work to stop.

use std::mem;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// A flag that is raised once. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    raised: Condvar,
    /// Held so that a grandchild still hears of it when the token between them is dropped.
    _parent: Option<Cancel>,
}

#[derive(Debug, Default)]
struct State {
    cancelled: bool,
    children: Vec<Weak<Shared>>,
}

impl Cancel {
    /// Raises the flag, here and in every child.
    pub fn cancel(&self) {
        let children =
            mem::replace(&mut *self.0.state.lock(), State { cancelled: true, children: Vec::new() });
        self.0.raised.notify_all();
        children.children.iter().filter_map(Weak::upgrade).for_each(|child| Self(child).cancel());
    }

    /// Whether the flag is up.
    pub fn is_cancelled(&self) -> bool {
        self.0.state.lock().cancelled
    }

    /// Sleeps for `timeout` or until cancelled, and says whether it was cancelled.
    pub fn wait(&self, timeout: Duration) -> bool {
        let mut state = self.0.state.lock();
        self.0.raised.wait_while_for(&mut state, |state| !state.cancelled, timeout);
        state.cancelled
    }

    /// A token that is cancelled with this one, and can also be cancelled alone.
    #[must_use]
    pub fn child(&self) -> Self {
        let mut state = self.0.state.lock();
        let child = Arc::new(Shared {
            state: Mutex::new(State { cancelled: state.cancelled, children: Vec::new() }),
            raised: Condvar::new(),
            _parent: Some(self.clone()),
        });
        state.children.retain(|child| child.strong_count() > 0);
        state.children.push(Arc::downgrade(&child));
        Self(child)
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn cancelling_reaches_descendants_and_never_ancestors() {
        let root = Cancel::default();
        let (sibling, grandchild) = (root.child(), root.child().child());
        sibling.cancel();
        assert!(!root.wait(Duration::ZERO) && !grandchild.is_cancelled());
        let waiter = thread::spawn(move || grandchild.wait(Duration::MAX));
        root.cancel();
        assert!(waiter.join().unwrap());
        assert!(root.child().is_cancelled());
    }
}
