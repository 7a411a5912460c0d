//! Runs clang on preprocessed text for its bitcode, unless the cache has the answer.

use std::fs;

use super::diagnostics;
use super::files::{Overlay, SYSTEM_HEADER};
use super::invocation::{Answer, Invocation, joined, plain};
use super::preamble::Preamble;
use super::prelude::{self, Prelude};
use super::preprocessed::Preprocessed;
use crate::cache::digest;
use crate::error::CompileError;

impl Invocation<'_> {
    /// `overlay` is `text`'s with edits; `stubs` is declared before the file.
    pub fn compile(&self, text: &Preprocessed, overlay: &Overlay, stubs: &str) -> Result<Answer, CompileError> {
        let prelude = Prelude::of(self);
        let key = digest(&(text.digest, self.prelude_identity(), prelude.inputs()?.stamp, self.path, overlay, stubs));
        // Headers that come from a preamble have absolute paths in the bitcode.
        let key = digest(&(key, self.shows_undefined(), std::env::current_dir()?));
        if let Some((_, answer)) = self.last_answer.borrow().as_ref().filter(|(known, _)| *known == key) {
            return Ok(answer.clone());
        }
        let cache = self.environment.cache.as_ref();
        match cache.and_then(|cache| cache.get(key)).as_deref() {
            Some([0, bitcode @ ..]) => return Ok(Ok(bitcode.to_vec())),
            Some([1, diagnostics @ ..]) => return Ok(Err(String::from_utf8_lossy(diagnostics).into_owned())),
            _ => {}
        }
        let _span = tracing::debug_span!("clang").entered();
        let stubs_file = self.scratch().join("cufix_stubs.h");
        fs::write(&stubs_file, format!("{SYSTEM_HEADER}{stubs}"))?;
        let attempt = || -> Result<(Answer, bool), CompileError> {
            let header = prelude.precompiled()?;
            let mut command = self.command(&prelude::including(&header), overlay, &text.absent, &text.templates)?;
            command.args(["-c", "-emit-llvm"]).arg(joined("--include=", &stubs_file));
            let answer = self.run(command, &plain(self.path), text.budget)?;
            let blames_prelude = answer.as_ref().is_err_and(|stderr| stderr.contains(&*header.to_string_lossy()));
            Ok((answer, blames_prelude))
        };
        let preamble = Preamble::of(self, text, overlay, (&stubs_file, stubs))?;
        // With a header absent the first attempts mostly fail, and a preamble is built only once one has not.
        let is_promising = text.absent.is_empty() && self.last_answer.borrow().is_none();
        let (quick, unbuilt) = match preamble {
            Some(preamble) if preamble.is_built() || is_promising && preamble.build()? => (preamble.compile()?, None),
            other => (None, other.filter(|_| !is_promising)),
        };
        let (mut answer, mut blames_prelude) = quick.map_or_else(attempt, |bitcode| Ok((Ok(bitcode), false)))?;
        if blames_prelude {
            prelude.discard();
            (answer, blames_prelude) = attempt()?;
        }
        if let Some(preamble) = unbuilt.filter(|_| answer.is_ok()) {
            preamble.build()?;
        }
        match (cache, &answer) {
            (Some(cache), Ok(bitcode)) => cache.put(key, &[&[0], &bitcode[..]].concat()),
            (_, Err(stderr)) if blames_prelude || !diagnostics::blames_source(stderr) => self.note_transient_failure(),
            (Some(cache), Err(stderr)) => cache.put(key, &[&[1], stderr.as_bytes()].concat()),
            (None, _) => {}
        }
        self.last_answer.replace(Some((key, answer.clone())));
        Ok(answer)
    }
}
