//! Runs one process confined, and ends all that it started.
