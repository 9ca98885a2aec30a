//! The user's repository, pawl's mirror of it, and the checkouts made from that.
//!
//! Only `deliver` and `notes` write to the user's repository. Every other call that touches a checkout uses the
//! mirror as its git folder, so nothing that a process leaves in a checkout is ever run.

mod caches;
mod checkout;
mod command;
mod corepack;
mod deliver;
mod disk;
mod history;
mod import;
mod lfs;
mod merge;
mod mirror;
mod notes;
mod objects;
mod online;
mod pool;
mod prune;
mod python;
mod recent;
mod registries;
mod remote;
mod repo;
mod salvage;
mod seal;
mod setup;
mod shares;
mod snapshot;
#[cfg(test)]
mod tests;
mod work_tree;
mod workspace;

pub use checkout::{Checkout, Watch};
pub use deliver::{Delivery, Forward, PullRequest, Task};
pub use history::{Place, Revision};
pub use import::Start;
pub use merge::Merged;
pub use mirror::Mirror;
pub use online::REMOTE_TIMEOUT;
pub use pool::Purpose;
pub use registries::provide as provide_registries;
pub use remote::{Published, Remote, login_of, password_of};
pub use repo::Repo;
pub use workspace::Workspace;
