//! One compiled file, for the device and for the host.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use cufix_ir::{Kernel, Target};
use cufix_rewrite::Macros;

use super::open_macros::{OpenMacro, OpenMacros};
use crate::compile::files::{Overlay, Sources};
use crate::compile::generated::Template;
use crate::compile::heads::KernelHead;
use crate::compile::lookups::Lookups;
use crate::compile::preprocessed::Preprocessed;
use crate::compile::recover::{Compiled, LeftOut};
use crate::compile::stand_ins;
use crate::error::CompileError;
use crate::flags::Flags;
use crate::toolchain::is_toolkit_folder;
use crate::{llvm, lower};

/// A compiled file.
pub struct Unit {
    pub path: Arc<Path>,
    pub flags: Flags,
    pub(super) overlay: Overlay,
    pub(crate) device: Compiled,
    pub(crate) host: Option<Arc<Compiled>>,
    /// Why the host code could not be read, if so.
    pub host_failure: Option<String>,
    pub(super) open_macros: OpenMacros,
}

impl Unit {
    pub fn sources(&self) -> &Sources {
        &self.device.text.sources
    }

    /// Every file that a compile read, and the names of those that it did not find.
    pub fn dependencies(&self) -> (BTreeSet<&Path>, BTreeSet<&str>) {
        let read = self.texts().flat_map(|text| &text.read).map(PathBuf::as_path);
        (read.collect(), self.texts().flat_map(|text| &text.absent).map(String::as_str).collect())
    }

    /// The toolkit's and the system's headers that were precompiled.
    pub fn precompiled_headers(&self) -> impl Iterator<Item = &Path> {
        self.texts().flat_map(|text| text.prelude_read.iter()).map(PathBuf::as_path)
    }

    /// For each side.
    pub fn lookups(&self) -> impl Iterator<Item = &Lookups> {
        self.texts().map(|text| &text.lookups)
    }

    fn texts(&self) -> impl Iterator<Item = &Preprocessed> {
        std::iter::once(&self.device).chain(self.host.as_deref()).map(|side| &side.text)
    }

    /// The kernels that the user's own files define, with code or without.
    pub fn kernel_heads(&self) -> &[KernelHead] {
        &self.device.text.heads
    }

    /// The headers that were not found, but for those of libraries that are known to define no kernel.
    pub fn unknown_headers(&self) -> BTreeSet<&str> {
        self.dependencies().1.into_iter().filter(|name| !stand_ins::is_host_library(name)).collect()
    }

    /// The template from which the build would generate an absent header.
    pub fn template_of(&self, header: &str) -> Option<&Template> {
        self.texts().flat_map(|text| &text.templates).find(|template| template.header == header)
    }

    /// A macro of an absent header that the kernel may depend on. Such a kernel cannot be run.
    pub fn open_macro_in(&self, kernel: &Kernel) -> Option<OpenMacro<'_>> {
        self.open_macros.in_kernel(kernel)
    }

    /// The file and line of a kernel in a system header other than those of CUDA, CUB, Thrust and PyTorch.
    pub fn system_kernel(&self) -> Option<(Arc<Path>, u32)> {
        let torch: Vec<PathBuf> = self.torch_folders().iter().filter_map(|it| it.canonicalize().ok()).collect();
        let is_library = |folder: &Path| {
            is_toolkit_folder(folder)
                || torch.iter().any(|it| it == folder)
                || ["cub", "thrust", "rocprim"].iter().any(|it| folder.ends_with(it))
        };
        let context = inkwell::context::Context::create();
        let module = llvm::load(&context, &self.device.result.bitcode).ok()?;
        llvm::functions(&module).into_iter().filter(|function| function.is_kernel()).find_map(|kernel| {
            let (header, line) = kernel.definition()?;
            let header = Path::new(&header).canonicalize().ok()?;
            (!header.ancestors().any(is_library)).then(|| (crate::paths::display_path(&header), line))
        })
    }

    /// The folders of PyTorch's headers and of those that they need, if the file uses them.
    pub fn torch_folders(&self) -> Vec<PathBuf> {
        self.device.text.extras.torch.iter().flat_map(|torch| torch.folders()).collect()
    }

    /// The number in the architecture's name, if the user or the build gave one.
    pub(crate) fn arch(&self) -> Option<u64> {
        self.flags.arch.as_ref()?.trim_end_matches(char::is_alphabetic).parse().ok()
    }

    pub fn target(&self) -> Target {
        self.device.text.extras.target
    }

    /// With one stream and no memory that both sides use, everything is in order. This looks at names alone.
    pub fn may_have_stream_race(&self) -> bool {
        static NAMES: LazyLock<[regex::bytes::Regex; 2]> = LazyLock::new(|| {
            let calls = "cudaStreamCreate|cudaMallocManaged|cudaMallocHost|cudaHostAlloc|cudaHostRegister|MPI_";
            [calls, "__managed__"].map(|pattern| regex::bytes::Regex::new(pattern).expect("a fixed pattern"))
        });
        self.host.as_ref().is_some_and(|host| {
            NAMES[0].is_match(&host.result.bitcode)
                || host.text.sources.values().any(|it| NAMES[1].is_match(&it.text.bytes))
        })
    }

    /// nvcc includes the runtime's header ahead of the file, so only a flag can ask for this.
    pub(crate) fn has_per_thread_default_stream(&self) -> bool {
        let names = ["CUDA_API_PER_THREAD_DEFAULT_STREAM", "HIP_API_PER_THREAD_DEFAULT_STREAM"];
        let mut own = self.flags.macros.iter().filter(|(text, _)| names.iter().any(|name| text.starts_with(name)));
        own.next_back().is_some_and(|(_, is_defined)| *is_defined)
    }

    /// What follows `sm_` in the architecture that was taken from the instructions, since no flag names one.
    pub fn inferred_arch(&self) -> Option<&str> {
        self.device.text.extras.arch
    }

    /// What had to be left out for the rest to compile.
    pub fn left_out(&self) -> Vec<&LeftOut> {
        let sides = std::iter::once(&self.device).chain(self.host.as_deref());
        sides.flat_map(|side| &side.result.left_out).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// How many pieces of the device side did not compile.
    pub fn device_errors(&self) -> usize {
        self.device.result.left_out.iter().filter(|it| matches!(it, LeftOut::Code(..))).count()
    }

    /// Whether the kernel is named in code that had to be left out.
    pub(crate) fn hides_launch_of(&self, kernel: &Kernel) -> bool {
        let name = regex::bytes::Regex::new(&format!(r"\b{}\b", regex::escape(kernel.plain_name()))).expect("escaped");
        let sides = std::iter::once(&self.device).chain(self.host.as_deref());
        let mut edits =
            sides.flat_map(|side| side.result.edits.iter().map(|(path, edits)| (&side.text.sources[path], edits)));
        edits.any(|(source, edits)| edits.iter().any(|edit| name.is_match(&source.text.bytes[edit.range.clone()])))
    }

    /// The kernels that the user's own files define and that `wanted` accepts by symbol and name.
    pub fn kernels(&self, wanted: &dyn Fn(&str, &str) -> bool) -> Result<Vec<Kernel>, CompileError> {
        let context = inkwell::context::Context::create();
        let mut kernels =
            lower::kernels(&llvm::load(&context, &self.device.result.bitcode)?, &self.device.source_map(), wanted)?;
        kernels.iter_mut().for_each(|kernel| self.open_macros.block(kernel));
        Ok(kernels)
    }
}

pub(super) fn macros_of(units: &[&Unit]) -> Macros {
    let sources: BTreeMap<_, _> = units.iter().flat_map(|unit| unit.sources()).collect();
    let flags = units.iter().flat_map(|unit| &unit.flags.macros).filter(|(_, is_defined)| *is_defined);
    Macros::new(sources.into_values().map(|source| &**source), flags.map(|(text, _)| text.as_str()))
}
