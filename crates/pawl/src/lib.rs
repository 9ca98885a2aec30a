//! A workflow engine for coding agents that moves forward only on evidence.
