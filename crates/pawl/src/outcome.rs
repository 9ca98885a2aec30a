//! Outcomes as enums: the trait, and those of the built-in kinds and actions.

/// The closed set of a node's results. [`outcomes!`](crate::outcomes) declares one.
pub trait Outcome: Copy + 'static {
    /// Every one. The first is the one on which the node has succeeded.
    const ALL: &'static [Self];

    /// What files, models and people call it.
    fn name(self) -> &'static str;
}

pub(crate) fn names<O: Outcome>() -> Vec<String> {
    O::ALL.iter().map(|outcome| outcome.name().into()).collect()
}

/// Declares enums that are an [`Outcome`], with the name of each variant.
///
/// ```
/// use pawl::Outcome;
///
/// pawl::outcomes! {
///     pub enum Review { Approve = "approve", NeedsWork = "needs-work" }
/// }
/// assert_eq!(Review::ALL[1].name(), "needs-work");
/// ```
#[macro_export]
macro_rules! outcomes {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis enum $outcome:ident { $($(#[$own:meta])* $variant:ident = $name:literal),+ $(,)? }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $outcome {
            $($(#[$own])* #[doc = concat!("`", $name, "`")] $variant),+
        }

        impl $crate::Outcome for $outcome {
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }
    )+};
}

outcomes! {
    /// Of a node that has nothing to decide.
    pub enum Done { Done = "done" }
    /// Of a plain gate.
    pub enum Approval { Approve = "approve", Reject = "reject" }
    /// Of a workflow that declares no ends of its own.
    pub enum End { Accepted = "accepted", Rejected = "rejected" }
    /// Of a node that runs once for each item.
    pub enum Each { Done = "done", Incomplete = "incomplete", Invalid = "invalid" }
    /// Of `check`, and of a command.
    pub enum Check { Passed = "passed", Failed = "failed" }
    /// Of `measure`.
    pub enum Measure {
        Red = "red", Green = "green", Broken = "broken", Indeterminate = "indeterminate", Flaky = "flaky",
    }
    /// Of `mutate`.
    pub enum Mutate { Killed = "killed", Survived = "survived" }
    /// Of `land`.
    pub enum Land { Landed = "landed", Conflict = "conflict", Failed = "failed" }
    /// Of `apply`.
    pub enum Apply { Applied = "applied", Moved = "moved" }
    /// Of `order`.
    pub enum Order { Ordered = "ordered", Invalid = "invalid" }
    /// Of `put`.
    pub enum Put { Stored = "stored", Conflict = "conflict" }
    /// Of `get`.
    pub enum Get { Found = "found", Missing = "missing" }
}
