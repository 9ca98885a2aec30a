//! Checkouts, symbols, the write gate, test reports, merging and applying.

mod change;
pub mod edits;
mod error;
pub mod gate;
mod git;
mod impact;
mod keep_both;
mod mutants;
mod package;
pub mod project;
mod rewrites;
pub mod runners;
pub mod suite;
pub mod symbols;
mod syntax;
mod text;
mod tree;

pub use change::{Change, File, Mode};
pub use error::Error;
pub use git::{
    Checkout, Delivery, Forward, Merged, Mirror, Place, Published, PullRequest, Purpose, REMOTE_TIMEOUT,
    Remote, Repo, Revision, Start, Task, Watch, Workspace, login_of, password_of, provide_registries,
};
pub use impact::impact;
pub use mutants::{Mutant, mutants};
pub use project::Project;
pub use rewrites::Rewrite;
pub use syntax::is_source;
pub use text::cut;
pub use tree::Tree;
