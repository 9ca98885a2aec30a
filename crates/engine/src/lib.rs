//! Commits the events of pawl runs, then hands out their work.

mod workflows;

pub use workflows::{Origin, Workflows};
