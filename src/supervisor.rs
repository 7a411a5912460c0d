//! Keeps a lack of memory, or a crash in LLVM or Z3, inside the file or kernel that caused it.
//!
//! Neither can be caught in the process that suffers it. So a forked worker runs the command, and marks each piece of
//! work that it has in hand. If it dies, another starts and does without that piece; the cache has the finished ones.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::Hash;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};

use crate::{interrupt, work};

/// What a worker is told about those before it. A library caller has none.
static PLAN: OnceLock<Plan> = OnceLock::new();

#[derive(Clone, Default)]
struct Plan {
    marks: PathBuf,
    /// How the worker ended, by the piece that it had in hand.
    lost: BTreeMap<String, ExitStatus>,
    is_serial: bool,
}

/// Gives the command's exit status. The process must have no other thread.
pub fn run(command: impl FnOnce(&Path) -> u8) -> Result<u8> {
    let (mut plan, signals) = (Plan::default(), HeldSignals::new());
    loop {
        let scratch = tempfile::Builder::new().prefix("cufix-").tempdir().context("cannot make a temporary folder")?;
        let folder = std::path::absolute(scratch.path())?;
        plan.marks = folder.join("marks");
        fs::create_dir(&plan.marks)?;
        // SAFETY: there is one thread, so the child inherits no lock that is held.
        let status = match unsafe { libc::fork() } {
            -1 => return Err(std::io::Error::last_os_error()).context("cannot start a worker process"),
            0 => {
                signals.release();
                cufix_frontend::process::end_with_parent();
                _ = PLAN.set(plan);
                std::process::exit(command(&folder).into());
            }
            worker => signals.forward_to(worker),
        };
        let names = fs::read_dir(&plan.marks).into_iter().flatten().flatten().map(|mark| mark.file_name());
        let mut in_hand: BTreeSet<String> =
            names.filter_map(|it| Some(it.to_str()?.split_once('.')?.0.into())).collect();
        drop(scratch);
        if let Some(signal) = status.signal().filter(|signal| interrupt::SIGNALS.contains(signal)) {
            signals.release();
            signal_hook::low_level::emulate_default_handler(signal)?;
        }
        match (in_hand.len(), status.code()) {
            (0, Some(code @ 0..=3)) => return Ok(code as u8),
            (1, _) => {
                plan.lost.extend(in_hand.pop_first().map(|piece| (piece, status)));
                plan.is_serial = false;
            }
            // One piece at a time shows which is at fault, and takes less memory.
            _ if !plan.is_serial && !in_hand.is_empty() => plan.is_serial = true,
            _ => bail!(loss(status)),
        }
    }
}

fn loss(status: ExitStatus) -> String {
    format!("cufix ran out of memory, or crashed ({status})")
}

/// As [`work::contained`], also against the death of the process. `piece` must be the same in each worker.
pub fn guarded<T>(piece: impl Hash, work: impl FnOnce() -> T) -> Result<T, String> {
    let Some(plan) = PLAN.get() else { return work::contained(work) };
    let name = format!("{:032x}", cufix_frontend::digest(&piece));
    if let Some(&status) = plan.lost.get(&name) {
        return Err(loss(status));
    }
    let _mark = tempfile::Builder::new().prefix(&format!("{name}.")).tempfile_in(&plan.marks);
    work::contained(work)
}

pub fn has_lost_work() -> bool {
    PLAN.get().is_some_and(|plan| !plan.lost.is_empty())
}

pub fn is_serial() -> bool {
    PLAN.get().is_some_and(|plan| plan.is_serial)
}

/// Interrupts and `SIGCHLD` stay pending until they are asked for, so none falls between two workers.
struct HeldSignals {
    held: libc::sigset_t,
    inherited: libc::sigset_t,
}

impl HeldSignals {
    fn new() -> HeldSignals {
        // SAFETY: a `sigset_t` is plain bits, and both sets are filled before they are read.
        unsafe {
            let mut signals = HeldSignals { held: std::mem::zeroed(), inherited: std::mem::zeroed() };
            libc::sigemptyset(&mut signals.held);
            for signal in interrupt::SIGNALS.into_iter().chain([libc::SIGCHLD]) {
                libc::sigaddset(&mut signals.held, signal);
            }
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &signals.held, &mut signals.inherited);
            signals
        }
    }

    fn release(&self) {
        // SAFETY: the set is one that the system gave.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.inherited, std::ptr::null_mut()) };
    }

    /// Until the worker ends.
    fn forward_to(&self, worker: libc::pid_t) -> ExitStatus {
        let (mut signal, mut status) = (0, 0);
        // SAFETY: the pointers are to live values, and the id is the worker's until it has been waited for.
        unsafe {
            while libc::waitpid(worker, &mut status, libc::WNOHANG) == 0 {
                if libc::sigwait(&self.held, &mut signal) == 0 && signal != libc::SIGCHLD {
                    libc::kill(worker, signal);
                }
            }
        }
        ExitStatus::from_raw(status)
    }
}
