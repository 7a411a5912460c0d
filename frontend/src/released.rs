//! Names from earlier releases.

use crate::driver::compiler::Compiler;

impl Compiler {
    #[deprecated = "use `had_transient_failure`"]
    pub fn had_mishap(&self) -> bool {
        self.had_transient_failure()
    }
}
