//! Reads and checks pawl workflows.
