//! Runs clang on a file as nvcc would take it, for the device and for the host.

mod budget;
mod cache;
mod clang;
mod diagnostics;
mod exports;
mod extras;
mod heads;
mod includers;
mod lookups;
mod prelude;
mod preprocessed;
mod recover;
mod renumbering;
mod semantics;
mod stand_ins;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use cufix_ir::{Kernel, Location, SiteId};
use cufix_rewrite::{Edit, Site, Source};

pub(crate) use self::cache::write_whole;
pub use self::cache::{Cache, program_identity};
pub use self::clang::digest;
use self::clang::{Invocation, Side};
pub use self::exports::Exports;
use self::extras::Extras;
pub use self::heads::KernelHead;
pub use self::lookups::{Lookups, clang_environment};
pub(crate) use self::preprocessed::Preprocessed;
pub use self::recover::LeftOut;
use self::recover::Recovered;
pub use self::semantics::Clang;
pub(crate) use self::stand_ins::is_host_library;
use crate::lower::{self, SourceMap};
use crate::{Flags, Toolchain, ToolchainError, Torch, llvm};

/// The user's own files that a compile read.
pub type Sources = BTreeMap<Arc<Path>, Arc<Source>>;

/// Text that stands in for files on disk.
type Overlay = BTreeMap<Arc<Path>, Vec<u8>>;

type Edits = BTreeMap<Arc<Path>, Vec<Edit>>;

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("{0}")]
    Rejected(String),
    #[error("clang gave no answer in {0} seconds")]
    TimedOut(u64),
    /// It ran out of time or memory, and another try would too.
    #[error("{0}")]
    TooCostly(String),
    #[error("{0}")]
    Io(#[from] std::io::Error),
}

pub struct Compiler {
    toolchain: Toolchain,
    /// Holds the compatibility header and the precompiled headers.
    support: PathBuf,
    cache: Option<Cache>,
    /// By the include folder that a build names, if any. The error says why there is none.
    torches: Mutex<BTreeMap<Option<PathBuf>, FoundTorch>>,
    /// The parts of preludes whose seals this run has checked.
    sound_preludes: Mutex<BTreeMap<PathBuf, prelude::Inputs>>,
    had_mishap: AtomicBool,
    has_searched_project: AtomicBool,
}

type FoundTorch = Result<Arc<Torch>, String>;

/// One side of one file, compiled.
pub(crate) struct Compiled {
    pub text: Preprocessed,
    pub result: Recovered,
}

/// A compiled file.
pub struct Unit {
    pub path: Arc<Path>,
    pub flags: Flags,
    overlay: Overlay,
    pub(crate) device: Compiled,
    pub(crate) host: Option<Arc<Compiled>>,
    /// Why the host code could not be read, if so.
    pub host_failure: Option<String>,
}

/// Kernels with a marker at each site.
pub struct Marked {
    pub kernels: Vec<Kernel>,
    /// By [`SiteId`].
    pub sites: Vec<(Arc<Source>, Site)>,
}

impl Compiler {
    pub fn new(toolchain: Toolchain, use_cache: bool) -> Result<Compiler, ToolchainError> {
        let support = prelude::prepare_support(&toolchain)
            .map_err(|error| ToolchainError::Cache(toolchain.cache.clone(), error))?;
        let cache = use_cache.then(|| Cache::new(toolchain.cache.join("compiled")));
        let (torches, sound_preludes, had_mishap, has_searched_project) = Default::default();
        Ok(Compiler { toolchain, support, cache, torches, sound_preludes, had_mishap, has_searched_project })
    }

    /// Whether clang has failed for a cause that may pass with no file changing, such as lack of memory.
    pub fn had_mishap(&self) -> bool {
        self.had_mishap.load(Ordering::Relaxed)
    }

    /// The folder of the headers that cufix adds.
    pub fn support(&self) -> &Path {
        &self.support
    }

    /// `None` if the run keeps nothing.
    pub fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }

    pub fn toolchain(&self) -> &Toolchain {
        &self.toolchain
    }

    /// The user's own files that a compile would read, without compiling.
    pub fn sources_of(&self, path: &Arc<Path>, flags: &Flags) -> Result<Sources, CompileError> {
        let mut invocation = Invocation::new(self, path, flags, Side::Device, Extras::default())?;
        invocation.is_first_look = true;
        Ok(Preprocessed::new(&invocation, &Overlay::new())?.sources)
    }

    pub fn compile(&self, path: &Path, flags: &Flags) -> Result<Unit, CompileError> {
        let has_failed = AtomicBool::new(false);
        let device = || self.compile_device(path, flags).inspect_err(|_| has_failed.store(true, Ordering::Relaxed));
        let host = || match has_failed.load(Ordering::Relaxed) {
            true => Err(CompileError::Rejected("the device side does not compile".to_owned())),
            false => self.compile_side(&crate::display_path(path), flags, &Overlay::new(), Side::Host, None),
        };
        let (unit, host) = rayon::join(device, host);
        Ok(Unit { host_failure: host.as_ref().err().map(ToString::to_string), host: host.ok().map(Arc::new), ..unit? })
    }

    /// For a caller that needs no launches.
    pub fn compile_device(&self, path: &Path, flags: &Flags) -> Result<Unit, CompileError> {
        let (path, overlay) = (crate::display_path(path), Overlay::new());
        let device = self.compile_side(&path, flags, &overlay, Side::Device, None)?;
        Ok(Unit { device, host: None, host_failure: None, flags: flags.clone(), overlay, path })
    }

    /// Compiles the device side afresh, with new text for some files. The host side is kept.
    pub fn recompile(&self, unit: &Unit, changed: &BTreeMap<Arc<Path>, Vec<u8>>) -> Result<Unit, CompileError> {
        let mut overlay = unit.overlay.clone();
        overlay.extend(changed.iter().map(|(path, text)| (path.clone(), text.clone())));
        let device = self.compile_side(&unit.path, &unit.flags, &overlay, Side::Device, Some(&unit.device))?;
        let (path, flags) = (unit.path.clone(), unit.flags.clone());
        Ok(Unit { path, flags, overlay, device, host: unit.host.clone(), host_failure: unit.host_failure.clone() })
    }

    /// The kernels again, with a marker at each site of each function that they run.
    pub fn mark(&self, unit: &Unit, kernels: &[&Kernel]) -> Result<Marked, CompileError> {
        let places: BTreeSet<&Location> =
            kernels.iter().flat_map(|kernel| kernel.spans.frames()).map(|frame| &frame.place).collect();
        let mut sites: Vec<(Arc<Source>, Site)> = Vec::new();
        for source in unit.sources().values() {
            let offsets = places.iter().filter(|place| place.path == source.path).map(|place| source.offset_of(place));
            sites.extend(source.sites(offsets).into_iter().map(|site| (source.clone(), site)));
        }
        let macros = semantics::macros_of(&[unit]);
        sites.retain(|(source, site)| !source.braces_a_macro(site, &macros));
        let invocation = Invocation::new(self, &unit.path, &unit.flags, Side::Device, unit.device.text.extras.clone())?;
        let markers = |sites: &[(Arc<Source>, Site)], dropped: &BTreeSet<SiteId>| -> Edits {
            let mut edits = unit.device.result.edits.clone();
            for source in unit.sources().values() {
                let own = (0..)
                    .map(SiteId)
                    .zip(sites)
                    .filter(|(id, (of, _))| of.path == source.path && !dropped.contains(id));
                let calls: Vec<(&Site, String)> =
                    own.map(|(id, (_, site))| (site, format!("__cufix_site({});", id.0))).collect();
                edits.entry(source.path.clone()).or_default().splice(0..0, source.marking(&calls));
            }
            edits
        };
        let (bitcode, edits) = recover::compile_marked(&invocation, &unit.device, &sites, markers)?;
        let symbols: BTreeSet<&str> = kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
        let map = SourceMap::new(&unit.device.text, &edits);
        let kernels = lower::kernels(&bitcode, &map, &|symbol, _| symbols.contains(symbol))?;
        Ok(Marked { kernels, sites })
    }

    fn compile_side(
        &self,
        path: &Arc<Path>,
        flags: &Flags,
        overlay: &Overlay,
        side: Side,
        earlier: Option<&Compiled>,
    ) -> Result<Compiled, CompileError> {
        let extras = earlier.map(|earlier| earlier.text.extras.clone()).unwrap_or_default();
        let mut invocation = Invocation::new(self, path, flags, side, extras)?;
        let (text, no_torch) = match earlier {
            Some(_) => (Preprocessed::new(&invocation, overlay)?, None),
            None => self.choose_extras(&mut invocation, overlay)?,
        };
        let mut result = recover::compile(&invocation, &text, earlier.map(|earlier| &earlier.result))?;
        let told = earlier.iter().flat_map(|it| &it.result.left_out).filter(|it| matches!(it, LeftOut::Torch(_)));
        result.left_out.extend(told.cloned().chain(no_torch.map(LeftOut::Torch)));
        Ok(Compiled { text, result })
    }

    /// Gives the file as the chosen prelude shows it, and why there is no PyTorch if the file needs it.
    fn choose_extras(
        &self,
        invocation: &mut Invocation,
        overlay: &Overlay,
    ) -> Result<(Preprocessed, Option<String>), CompileError> {
        invocation.is_first_look = true;
        let first_look = Preprocessed::new(invocation, overlay);
        invocation.is_first_look = false;
        // An `#error` may have missed the macros of a header that was skipped.
        let first_look = match first_look {
            Err(CompileError::Rejected(_)) => Preprocessed::new(invocation, overlay),
            other => other,
        }?;
        let torch = first_look.absent.iter().any(|name| Torch::supplies(name)).then(|| self.torch(invocation.flags));
        let no_torch = torch.clone().and_then(Result::err);
        match torch.and_then(Result::ok) {
            None if first_look.skipped.is_empty() => return Ok((first_look, no_torch)),
            None => invocation.extras.headers = Extras::costly_in(&first_look, invocation.flags),
            torch => invocation.extras.torch = torch,
        }
        let text = Preprocessed::new(invocation, overlay)?;
        if invocation.extras.torch.is_none() {
            return Ok((text, no_torch));
        }
        // Only `setup.py` says whether the build turns the operators of `half` back on, and cufix runs none of it.
        let errors = recover::count_half_errors(invocation, &text)?;
        if errors > 0 {
            invocation.extras.has_half_operators = true;
            let other = Preprocessed::new(invocation, overlay)?;
            if recover::count_half_errors(invocation, &other)? < errors {
                return Ok((other, None));
            }
            invocation.extras.has_half_operators = false;
        }
        Ok((text, None))
    }

    fn torch(&self, flags: &Flags) -> FoundTorch {
        let named = flags.includes.iter().chain(&flags.system_includes).find(|it| it.join("ATen/ATen.h").is_file());
        let mut known = self.torches.lock().unwrap_or_else(PoisonError::into_inner);
        let find = || Torch::find(&self.toolchain, named.map(PathBuf::as_path)).map(Arc::new);
        known.entry(named.cloned()).or_insert_with(find).clone()
    }
}

fn is_toolkit_folder(folder: &Path) -> bool {
    folder.join("crt/host_defines.h").exists()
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

    /// The file and line of a kernel in a system header other than those of CUDA, CUB, Thrust and PyTorch.
    pub fn system_kernel(&self) -> Option<(Arc<Path>, u32)> {
        let torch: Vec<PathBuf> = self.torch_folders().iter().filter_map(|it| it.canonicalize().ok()).collect();
        let is_library = |folder: &Path| {
            is_toolkit_folder(folder)
                || torch.iter().any(|it| it == folder)
                || ["cub", "thrust"].iter().any(|it| folder.ends_with(it))
        };
        let context = inkwell::context::Context::create();
        let module = llvm::load(&context, &self.device.result.bitcode).ok()?;
        llvm::functions(&module).into_iter().filter(|function| function.is_kernel()).find_map(|kernel| {
            let (header, line) = kernel.definition()?;
            let header = Path::new(&header).canonicalize().ok()?;
            (!header.ancestors().any(is_library)).then(|| (crate::display_path(&header), line))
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
        lower::kernels(
            &self.device.result.bitcode,
            &SourceMap::new(&self.device.text, &self.device.result.edits),
            wanted,
        )
    }
}
