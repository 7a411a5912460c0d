//! The kernels that may depend on a macro of an absent header, and so cannot be analysed.

use std::collections::BTreeMap;

use cufix_ir::{Inst, Kernel, Op, SpanId, Unmodelled};
use cufix_rewrite::{Dependents, Expansion, Source};

use crate::compile::generated::Template;
use crate::compile::preprocessed::Preprocessed;
use crate::flags::Flags;

/// A macro that only the build knows.
#[derive(Clone, Copy)]
pub struct OpenMacro<'a> {
    pub name: &'a str,
    /// `None` for one that stopped the preprocessor and that no template has.
    pub template: Option<&'a Template>,
}

#[derive(Default)]
pub(super) struct OpenMacros {
    templates: BTreeMap<String, Option<Template>>,
    dependents: Dependents,
}

impl OpenMacros {
    pub fn new(text: &Preprocessed, flags: &Flags) -> OpenMacros {
        // Names such as `_WIN32` are the compiler's, and no header of the project changes them.
        let tested = text.skipped_directives.iter().flat_map(|it| &it.tested).filter(|name| !name.starts_with('_'));
        let tested = tested.map(|name| (name.clone(), None));
        let blanks = text.templates.iter().flat_map(|it| it.open.iter().map(|name| (name.clone(), Some(it.clone()))));
        let is_given = |name: &str| flags.macros.iter().any(|(given, _)| given.split(['=', '(']).next() == Some(name));
        let templates = BTreeMap::from_iter(tested.chain(blanks.filter(|(name, _)| !is_given(name))));
        if templates.is_empty() {
            return OpenMacros::default();
        }
        let stand_ins = Vec::from_iter(text.templates.iter().map(|template| {
            let active = (1..).zip(template.stand_in.lines()).map(|(line, _)| line).collect();
            Source::new(
                template.path.clone(),
                template.stand_in.clone().into(),
                Expansion { active, ..Expansion::default() },
            )
        }));
        let sources = Vec::from_iter(text.sources.values().map(|source| &**source).chain(&stand_ins));
        let dependents = Dependents::new(&sources, templates.keys().map(String::as_str));
        OpenMacros { templates, dependents }
    }

    pub fn in_kernel(&self, kernel: &Kernel) -> Option<OpenMacro<'_>> {
        let name = kernel.spans.frames().iter().find_map(|frame| self.dependents.macro_at(&frame.location))?;
        Some(OpenMacro { name, template: self.templates.get(name)?.as_ref() })
    }

    /// Has every thread stop at the start of a kernel that may depend on one.
    pub fn block(&self, kernel: &mut Kernel) {
        if self.in_kernel(kernel).is_some() {
            let stop =
                Inst { op: Op::Unsupported(Unmodelled::CompileError), result: None, args: Vec::new(), span: SpanId(0) };
            kernel.blocks[0].insts.insert(0, stop);
        }
    }
}
