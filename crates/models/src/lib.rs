//! Bindings to coding agents and model APIs.
