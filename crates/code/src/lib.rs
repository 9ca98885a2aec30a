//! Checkouts, symbols, the write gate, test reports, merging and applying.

pub mod project;

pub use project::Project;
