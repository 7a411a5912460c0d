//! LLVM IR to cufix's own.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cufix_ir::Kernel;
use cufix_rewrite::Edit;

use crate::CompileError;
use crate::compile::Preprocessed;

pub struct SourceMap;

impl SourceMap {
    pub fn new(_: &Preprocessed, _: &BTreeMap<Arc<Path>, Vec<Edit>>) -> SourceMap {
        todo!()
    }
}

pub fn kernels(_: &[u8], _: &SourceMap, _: &dyn Fn(&str, &str) -> bool) -> Result<Vec<Kernel>, CompileError> {
    todo!()
}
