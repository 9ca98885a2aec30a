//! Checkouts, symbols, the write gate, test reports, merging and applying.
