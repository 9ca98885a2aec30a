//! Commits the events of pawl runs, then hands out their work.
