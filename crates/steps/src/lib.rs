//! Carries out one attempt of a pawl node.
