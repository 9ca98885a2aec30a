//! Named places at which a test can have the process killed.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Signal, getpid, kill_process};

static ARMED: LazyLock<Option<(String, AtomicU64)>> = LazyLock::new(|| {
    let setting = std::env::var("PAWL_CRASH_AT").ok()?;
    let (name, hit) = setting.split_once(':')?;
    Some((name.to_owned(), AtomicU64::new(hit.parse().ok()?)))
});

/// With `PAWL_CRASH_AT=SIDE-NAME:N`, such as `after-answer:1`, the process gets SIGKILL the N-th time
/// that it passes that side of that commit.
pub fn crash_point(side: &str, name: &str) {
    if let Some((armed, left)) = &*ARMED
        && armed.split_once('-') == Some((side, name))
        && left.fetch_sub(1, Ordering::Relaxed) == 1
    {
        let _ = kill_process(getpid(), Signal::KILL);
    }
}
