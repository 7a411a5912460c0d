//! Leaves no child process, temporary file or half-made patch behind when a signal ends the run.

use std::path::Path;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{console, write};

pub const SIGNALS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];

/// All temporary files of `work` go into `scratch`.
pub fn with_cleanup<T>(scratch: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (mut signals, path) = (Signals::new(SIGNALS)?, scratch.to_owned());
    _ = tempfile::env::override_temp_dir(&path);
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            let _stopped = cufix_frontend::process::stop();
            // Other threads may add a file while the folder is being emptied.
            _ = (0..20).find(|_| std::fs::remove_dir_all(&path).is_ok());
            console::notice(format_args!("interrupted; {}", write::changed_files()));
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    work()
}
