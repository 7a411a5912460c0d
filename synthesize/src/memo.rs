//! The answers of earlier runs about a kernel, so that a change to one file costs only its own kernels.
//!
//! The search and the prover repeat exactly. So an answer is keyed on the question alone: the kernel's IR with its
//! places, its launches, the options, and the builds of cufix and Z3.

use std::hash::Hash;

use cufix_frontend::{Cache, Compiler, digest};
use cufix_ir::{InstId, Kernel, LaunchFacts};
use cufix_prove::Pointers;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Examined, Options};

#[derive(Clone, Copy)]
pub struct Memo<'a> {
    /// With what identifies the programs that answer.
    store: Option<(&'a Cache, u128)>,
}

impl<'a> Memo<'a> {
    /// Keeps nothing if the compiler does not.
    pub fn new(compiler: &'a Compiler) -> Memo<'a> {
        let program = || Some(digest(&(cufix_frontend::program_identity().ok()?, cufix_prove::solver_version())));
        Memo { store: compiler.cache().and_then(|cache| Some((cache, program()?))) }
    }

    /// As [`crate::examine`].
    pub fn examine(self, kernel: Kernel, facts: Vec<LaunchFacts>, options: &Options) -> Examined {
        let question = ("examine", &kernel, &facts, options.strict, options.seed);
        let (exploration, verdict) = self.answer(&question, || crate::search_and_prove(&kernel, &facts, options));
        Examined { kernel, facts, exploration, verdict }
    }

    pub(crate) fn idle(
        self,
        kernel: &Kernel,
        facts: &[LaunchFacts],
        barriers: &[InstId],
        pointers: Pointers,
    ) -> cufix_prove::Verdict {
        self.answer(&("idle", kernel, facts, barriers, pointers), || {
            cufix_prove::idle(kernel, facts, barriers, pointers)
        })
    }

    /// `question` must hold all that `work` depends on.
    pub(crate) fn answer<T: Serialize + DeserializeOwned>(self, question: &impl Hash, work: impl FnOnce() -> T) -> T {
        let Some((cache, program)) = self.store else { return work() };
        let key = digest(&(program, question));
        cache.get(key).and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_else(|| {
            let answer = work();
            if let Ok(bytes) = serde_json::to_vec(&answer) {
                cache.put(key, &bytes);
            }
            answer
        })
    }
}
