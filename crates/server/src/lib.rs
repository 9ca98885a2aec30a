//! Serves pawl to other programs.
