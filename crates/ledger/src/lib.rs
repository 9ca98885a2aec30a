//! Boards of tasks that move forward only on evidence.
