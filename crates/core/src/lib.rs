//! A pawl run as a pure function.
