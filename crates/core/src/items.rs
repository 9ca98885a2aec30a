//! The items of an `each`: which may start, and what they come to.

use std::collections::BTreeSet;
use std::sync::Arc;

use pawl_graph::{Item, overlaps};
use serde_json::{Value, json};

use crate::attempt::FAULT;
use crate::state::State;
use crate::{Done, Path};

/// How many ready items are searched for one whose leases are free, so that a long list of clashing
/// items does not take quadratic time.
const LOOKAHEAD: usize = 256;

/// The outcome of an item that a person dropped, or that needs one.
pub(crate) const SKIPPED: &str = "skipped";

#[derive(Clone, Debug)]
pub(crate) struct List {
    pub entries: Vec<Entry>,
    parallel: usize,
    /// Pending items whose needs have all succeeded.
    ready: BTreeSet<usize>,
    live: BTreeSet<usize>,
    /// How many items get on without a person. A blocked one leaves its place to another.
    busy: usize,
    running: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub path: Path,
    pub item: Item,
    pub value: Arc<Value>,
    pub fate: Fate,
    needed_by: Vec<usize>,
    unmet: usize,
    /// How many of its slots are busy, and how many of those run.
    busy: usize,
    running: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Pending,
    Live,
    Succeeded,
    Failed,
    Faulted,
    Dropped,
}

impl List {
    pub(crate) fn new(path: &Path, items: Vec<Item>, values: &[Value], parallel: usize) -> Self {
        let mut needed_by = vec![Vec::new(); items.len()];
        for (index, item) in items.iter().enumerate() {
            item.needs.iter().for_each(|&need| needed_by[need].push(index));
        }
        let ready = (0..items.len()).filter(|&index| items[index].needs.is_empty()).collect();
        let entries = items.into_iter().zip(values).zip(needed_by).map(|((item, value), needed_by)| Entry {
            path: path.item(&item.id),
            value: Arc::new(value.clone()),
            fate: Fate::Pending,
            unmet: item.needs.len(),
            item,
            needed_by,
            busy: 0,
            running: 0,
        });
        Self { entries: entries.collect(), parallel, ready, live: BTreeSet::new(), busy: 0, running: 0 }
    }

    pub(crate) fn resources(&self, index: usize) -> &[String] {
        &self.entries[index].item.resources
    }

    /// The next item to start. Items whose leases overlap run one at a time, in list order.
    pub(crate) fn next(&self) -> Option<usize> {
        if self.busy >= self.parallel {
            return None;
        }
        let is_free = |&index: &usize| {
            let item = &self.entries[index].item;
            let mut ahead = self.live.iter().chain(self.ready.range(..index));
            (item.touches.is_empty() && item.resources.is_empty())
                || !ahead.any(|&other| clash(item, &self.entries[other].item))
        };
        self.ready.iter().copied().take(LOOKAHEAD).find(is_free)
    }

    pub(crate) fn is_ready(&self, index: usize) -> bool {
        self.ready.contains(&index)
    }

    pub(crate) fn admit(&mut self, index: usize) {
        self.ready.remove(&index);
        self.live.insert(index);
        self.entries[index].fate = Fate::Live;
    }

    /// Counts a change of state inside an item.
    pub(crate) fn note(&mut self, index: usize, was: State, is: State) {
        let entry = &mut self.entries[index];
        recount(&mut entry.busy, &mut self.busy, was.is_busy(), is.is_busy());
        recount(&mut entry.running, &mut self.running, was.is_running(), is.is_running());
    }

    /// Whether an attempt may start in this item. One that comes back from a block may find no room.
    pub(crate) fn has_room_for(&self, index: usize) -> bool {
        self.entries[index].running > 0 || self.running < self.parallel
    }

    pub(crate) fn finish(&mut self, index: usize, fate: Fate) {
        self.live.remove(&index);
        self.entries[index].fate = fate;
        if fate == Fate::Dropped {
            self.dependents(index).into_iter().for_each(|index| self.entries[index].fate = Fate::Dropped);
        } else if fate == Fate::Succeeded {
            for index in self.entries[index].needed_by.clone() {
                self.entries[index].unmet -= 1;
                if self.entries[index].unmet == 0 {
                    self.ready.insert(index);
                }
            }
        }
    }

    /// The items that need this one, however indirectly.
    pub(crate) fn dependents(&self, index: usize) -> BTreeSet<usize> {
        let (mut found, mut next) = (BTreeSet::new(), vec![index]);
        while let Some(index) = next.pop() {
            next.extend(self.entries[index].needed_by.iter().filter(|&&index| found.insert(index)));
        }
        found
    }

    /// Lets the items that failed run again, and returns their paths. The others keep their results.
    pub(crate) fn reopen(&mut self) -> Vec<Path> {
        let entries = self.entries.iter_mut().enumerate();
        let failed = entries.filter(|(_, entry)| matches!(entry.fate, Fate::Failed | Fate::Faulted));
        let reopen = |(index, entry): (usize, &mut Entry)| {
            entry.fate = Fate::Pending;
            self.ready.insert(index);
            entry.path.clone()
        };
        failed.map(reopen).collect()
    }

    pub(crate) fn is_over(&self) -> bool {
        self.live.is_empty() && self.ready.is_empty()
    }

    /// The result of the `each`, given those of its items.
    pub(crate) fn result<'a>(&self, result: impl Fn(&Path) -> Option<&'a Done>) -> Done {
        let row = |entry: &Entry| {
            let (outcome, output) = match (result(&entry.path), entry.fate) {
                (Some(done), _) => (done.outcome.as_str(), &*done.output),
                (None, Fate::Dropped) => (SKIPPED, &Value::Null),
                (None, Fate::Faulted) => (FAULT, &Value::Null),
                (None, _) => ("held", &Value::Null),
            };
            json!({"id": entry.item.id, "outcome": outcome, "output": output})
        };
        let count = |fate: Fate| self.entries.iter().filter(|entry| entry.fate == fate).count();
        let (total, succeeded, dropped) = (self.entries.len(), count(Fate::Succeeded), count(Fate::Dropped));
        let outcome = if succeeded + dropped == total { "done" } else { "incomplete" };
        let skipped = if dropped > 0 { format!(", {dropped} skipped") } else { String::new() };
        let summary = format!("{succeeded} of {total} succeeded{skipped}");
        Done { summary, ..Done::new(outcome, self.entries.iter().map(row).collect()) }
    }
}

fn clash(a: &Item, b: &Item) -> bool {
    a.resources.iter().any(|name| b.resources.contains(name))
        || a.touches.iter().any(|a| b.touches.iter().any(|b| overlaps(a, b)))
}

/// Keeps an item's count of slots, and the list's count of items that have any.
fn recount(slots: &mut usize, items: &mut usize, was: bool, is: bool) {
    let had_any = *slots > 0;
    *slots = *slots + usize::from(is) - usize::from(was);
    *items = *items + usize::from(*slots > 0) - usize::from(had_any);
}
