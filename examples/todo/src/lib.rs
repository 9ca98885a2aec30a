//! A to-do list. `complete` and `remove` are left unwritten, for pawl to deliver.

/// One thing to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub id: u32,
    pub title: String,
    pub done: bool,
}

/// No item has this id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotFound(pub u32);

/// Items in the order in which they were added. An id is never used twice.
#[derive(Debug, Default)]
pub struct List {
    items: Vec<Item>,
    last_id: u32,
}

impl List {
    /// Adds an open item, and returns its id.
    pub fn add(&mut self, title: &str) -> u32 {
        self.last_id += 1;
        self.items.push(Item { id: self.last_id, title: title.into(), done: false });
        self.last_id
    }

    /// Every item, oldest first.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// Marks an item as done.
    pub fn complete(&mut self, id: u32) -> Result<(), NotFound> {
        unimplemented!("completing item {id}")
    }

    /// Takes an item off the list, and returns it.
    pub fn remove(&mut self, id: u32) -> Result<Item, NotFound> {
        unimplemented!("removing item {id}")
    }
}
