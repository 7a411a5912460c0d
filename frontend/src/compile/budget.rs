//! How much clang may spend on one file, so that a macro or template bomb is refused within seconds.
//!
//! A bomb is a short text that asks for endless work. So the budget grows with the text, and it counts processor
//! time, which a busy machine does not use up.

use std::time::Duration;

/// Replaces every budget below.
const VARIABLE: &str = "CUFIX_CLANG_SECONDS";
const LEAST_SECONDS: u64 = 10;
const PREPROCESSING_SECONDS: u64 = 7;
const MOST_SECONDS: u64 = 300;
const USER_BYTES_PER_SECOND: usize = 4_000;
const LIBRARY_BYTES_PER_SECOND: usize = 150_000;
/// With more text than this a template library is at work, and a few lines of a real file can take minutes.
const TEMPLATE_LIBRARY_BYTES: usize = 2_500_000;

/// All of PyTorch's headers come to a third of this.
pub const MOST_PREPROCESSED_BYTES: u64 = 48 << 20;
/// What macros may add to one line.
pub const MOST_EXPANDED_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub struct Budget {
    pub processor_seconds: u64,
    /// For a clang that waits, as on a pipe that a file includes.
    pub wait: Duration,
    pub output_bytes: u64,
}

impl Budget {
    fn new(seconds: u64, wait: u64, output_bytes: u64) -> Budget {
        let chosen = std::env::var(VARIABLE).ok().and_then(|text| text.parse().ok()).filter(|&seconds| seconds > 0);
        let processor_seconds = chosen.unwrap_or(seconds);
        Budget { processor_seconds, wait: Duration::from_secs(wait.max(processor_seconds)), output_bytes }
    }

    /// Real files take a second or two.
    pub fn for_preprocessing() -> Budget {
        Budget::new(PREPROCESSING_SECONDS, 60, MOST_PREPROCESSED_BYTES)
    }

    pub fn whole() -> Budget {
        Budget::new(MOST_SECONDS, 2 * MOST_SECONDS, u64::MAX)
    }

    /// By the size of the user's own files, and that of the preprocessed text of the others.
    pub fn for_compiling(user_bytes: usize, library_bytes: usize) -> Budget {
        if library_bytes > TEMPLATE_LIBRARY_BYTES {
            return Budget::whole();
        }
        let earned = user_bytes / USER_BYTES_PER_SECOND + library_bytes / LIBRARY_BYTES_PER_SECOND;
        Budget::new(MOST_SECONDS.min(LEAST_SECONDS + earned as u64), 2 * MOST_SECONDS, u64::MAX)
    }

    pub fn spent(self) -> String {
        format!(
            "clang did not finish in {} s of processor time, as if a macro or template expanded without end; \
             {VARIABLE} allows more",
            self.processor_seconds
        )
    }
}
