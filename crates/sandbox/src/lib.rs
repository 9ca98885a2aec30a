//! Runs one process confined, with a deadline and capped output.
//!
//! A [`Jail`] says what a process may see and change, and a [`Process`] what to run. Under every
//! [`Backend`], nothing that the process started outlives it, its deadline, or the program that ran it.

mod address;
mod backend;
mod cancel;
mod capped;
mod child;
mod environment;
mod error;
mod installed;
mod jail;
mod keeper;
#[cfg(target_os = "linux")]
mod linux;
mod scratch;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod toolchains;

pub use address::without_logins;
pub use backend::Backend;
pub use cancel::Cancel;
pub use child::{Child, Exit, Finished};
pub use error::Error;
pub use installed::installed;
pub use jail::{Jail, Process};
pub use scratch::Scratch;
pub use toolchains::{is_foreign, needs_of};
