//! The rules for when a receipt, review or approval counts.
