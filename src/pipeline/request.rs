//! What an analysis is asked to do.

use std::path::Path;

use cufix_frontend::{Compiler, Unit};
use cufix_synthesize::{Jobs, Options};

use crate::cli::options::{Check, Common, Job};
use crate::project::baseline::Baseline;

pub struct Request<'a> {
    pub check: &'a Check,
    pub common: &'a Common,
    pub compiler: &'a Compiler,
    pub restrictions: &'a Restrictions<'a>,
}

/// What is neither reported nor changed.
pub struct Restrictions<'a> {
    pub baselines: Vec<Baseline>,
    pub may_change: &'a (dyn Fn(&Path) -> bool + Sync),
    /// A file that fails this is reported as failed, and nothing that it reads is changed.
    pub may_use: &'a (dyn Fn(&Unit) -> Result<(), String> + Sync),
}

impl Default for Restrictions<'_> {
    fn default() -> Self {
        Restrictions { baselines: Vec::new(), may_change: &|_| true, may_use: &|_| Ok(()) }
    }
}

impl Request<'_> {
    pub fn options(&self) -> Options {
        let jobs = match self.check.only {
            None => Jobs::Both,
            Some(Job::Bugs) => Jobs::Bugs,
            Some(Job::Redundant) => Jobs::Redundant,
        };
        Options { jobs, strict: self.common.strict, unsafe_fixes: self.check.unsafe_fixes, seed: self.common.seed }
    }
}
