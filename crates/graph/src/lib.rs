//! Reads and checks pawl workflows.
//!
//! It knows nothing of runs and does no I/O. A [`Workflow`] exists only once it has passed every check.

mod action;
mod budget;
mod check;
mod defect;
pub mod draw;
mod expr;
mod format;
mod items;
mod library;
pub mod limits;
mod model;
mod prove;
mod read;
mod schema;
mod sort;
mod types;
pub mod yaml;

pub use action::{Action, Signature};
pub use budget::{Budget, duration};
pub use check::{Checked, check, check_str};
pub use defect::{Code, Defect, Defects, suggest};
pub use expr::{EvalError, Expr, NodeValue, Template, Values, With};
pub use format::format_schema;
pub use items::{Item, order, overlaps};
pub use library::{Bundle, File, Library, Missing};
pub use model::*;
pub use prove::WorstCase;
pub use schema::Schema;
pub use types::Type;
