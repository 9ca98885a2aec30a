//! A workflow engine for coding agents that moves forward only on evidence.
//!
//! A program builds a [`Workflow`] or loads a file, adds its own [actions](Action),
//! [checks](Builder::check) and [bindings](Builder::binding), and embeds the [`Engine`] or its
//! [server](Engine::serve). The prover, the store and the runs are those of the `pawl` command.
//!
//! ```
//! use pawl::outcome::Approval;
//! use pawl::{Engine, Job, Node, Reply, Route, Workflow};
//!
//! let release = Workflow::new("release").input::<String>("version").node(
//!     "sign-off",
//!     Node::gate("Release {{ inputs.version }}?"),
//!     |answer| match answer {
//!         Approval::Approve => Route::accepted(),
//!         Approval::Reject => Route::rejected(),
//!     },
//! );
//!
//! # let home = tempfile::tempdir()?;
//! let engine = Engine::builder().home(&home).open()?;
//! let run = engine.start(Job::new(&engine.check(&release)?).input("version", "1.2"))?;
//! assert_eq!(engine.drive(&run)?.waits[0].reason, "Release 1.2?");
//!
//! engine.answer(&run, Reply::new("approve"))?;
//! assert!(engine.drive(&run)?.summary.is_accepted());
//! # Ok::<(), pawl::Fault>(())
//! ```

#![warn(missing_docs)]

mod action;
mod builder;
mod engine;
mod job;
mod node;
pub mod outcome;
mod shape;
mod workflow;

pub use action::{Action, Fault, Step};
pub use builder::Builder;
pub use engine::Engine;
pub use job::{Checked, Job};
pub use node::{Node, Route};
pub use outcome::Outcome;
pub use pawl_engine::{Cancel, Error, Reply, Result, RunSummary, RunView, Status, Update, WaitView, Which};
pub use pawl_graph::Budget;
pub use pawl_models::{Kind, Question, Request};
pub use pawl_steps::Answer;
pub use workflow::Workflow;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
