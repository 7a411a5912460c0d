//! Spreads work over threads, shows its progress, and keeps a panic inside the piece that raised it.

use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

/// Generated code nests deeply, and LLVM, Z3 and the expression walks all recurse. Unused stack costs nothing.
const STACK_BYTES: usize = 256 << 20;
const LEAST_STACK_BYTES: usize = 8 << 20;
const MAX_THREADS: usize = 256;

pub fn on_threads<T: Send>(jobs: Option<NonZeroUsize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let jobs = jobs.or(std::thread::available_parallelism().ok()).filter(|_| !crate::supervisor::is_serial());
    let threads = jobs.map_or(1, |jobs| jobs.get().min(MAX_THREADS));
    // Under `ulimit -v` unused stack does count.
    let share = cufix_frontend::process::address_space().map_or(usize::MAX, |all| all as usize / 16 / threads);
    let stack = share.clamp(LEAST_STACK_BYTES, STACK_BYTES);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(stack).build();
    let pool = pool.context("cannot start the worker threads (--jobs sets how many)")?;
    contained(|| pool.install(work)).map_err(|reason| anyhow!(reason))?
}

/// The error is a reason fit for the report.
pub fn contained<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        format!("internal error in cufix: {}", text.unwrap_or("no message"))
    })
}

/// Results keep the order of the items. The progress bar is drawn only on a terminal.
pub fn each<T: Send, R: Send>(doing: &'static str, items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    let style = ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}").expect("a fixed template");
    let progress = ProgressBar::new(items.len() as u64).with_style(style).with_message(doing);
    progress.tick();
    let results = items.into_par_iter().with_max_len(1).map(work).inspect(|_| progress.inc(1)).collect();
    progress.finish_and_clear();
    results
}

pub fn with_spinner<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(doing);
    spinner.enable_steady_tick(Duration::from_millis(120));
    let result = work();
    spinner.finish_and_clear();
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_loses_only_its_own_piece() {
        let results = each("testing", vec![1, 0, 2], |n: u32| contained(|| if n == 0 { panic!("zero") } else { n }));
        assert_eq!(results, [Ok(1), Err("internal error in cufix: zero".to_owned()), Ok(2)]);
    }
}
