//! Runs other programs within limits, and ends them when the run is interrupted.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

/// Address space for one child. A template that expands without end meets it before it harms the machine.
#[cfg(target_os = "linux")]
const MAX_BYTES: u64 = 8 << 30;

static STOPPING: AtomicBool = AtomicBool::new(false);
static BUSY: RwLock<()> = RwLock::new(());

/// [`stop`] waits for whoever holds this. It must not be taken twice.
pub fn uninterrupted() -> RwLockReadGuard<'static, ()> {
    BUSY.read().unwrap_or_else(PoisonError::into_inner)
}

/// Ends all children and waits for writes in progress. No other starts while the guard lives.
pub fn stop() -> RwLockWriteGuard<'static, ()> {
    STOPPING.store(true, Ordering::Relaxed);
    BUSY.write().unwrap_or_else(PoisonError::into_inner)
}

/// Gives `None` if the program had to be ended.
pub fn run_within(command: &mut Command, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let (busy, start) = (uninterrupted(), Instant::now());
    let mut child = command.spawn()?;
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Pid, Resource, Rlimit, prlimit};
        // This fails if the limit is lower already.
        _ = prlimit(
            Some(Pid::from_child(&child)),
            Resource::As,
            Rlimit { current: Some(MAX_BYTES), maximum: Some(MAX_BYTES) },
        );
    }
    let mut status = None;
    while status.is_none() && start.elapsed() < limit && !STOPPING.load(Ordering::Relaxed) {
        status = child.wait_timeout(Duration::from_millis(50))?;
    }
    if status.is_none() {
        child.kill()?;
        child.wait()?;
    }
    drop(busy);
    // The process is about to end, and a child that the interrupt killed is no result.
    while STOPPING.load(Ordering::Relaxed) {
        std::thread::park();
    }
    Ok(status)
}
